//! The least and the greatest value of a column chunk, by which readers skip row groups.

use parquet::{
    basic::{LogicalType, Type as Physical},
    data_type::ByteArray,
    file::statistics::{Statistics, ValueStatistics},
    schema::types::ColumnDescriptor,
};

/// Of a string's bound, so that a footer stays small.
const MAX_BYTES: usize = 64;

/// Values are given as a page holds them, less a string's length.
pub(super) struct Bounds {
    order: Order,
    ends: Option<[Vec<u8>; 2]>,
}

#[derive(Clone, Copy)]
enum Order {
    Bytes,
    Signed,
    Unsigned,
    Float,
    BigEndian,
}

impl Bounds {
    /// Readers skip no row group by the least and greatest item of a list, or of JSON texts.
    pub fn new(column: &ColumnDescriptor) -> Option<Self> {
        let order = match (column.physical_type(), column.logical_type_ref()) {
            _ if column.max_rep_level() > 0 => return None,
            (_, Some(LogicalType::Json)) | (Physical::INT96, _) => return None,
            (_, Some(logical)) if *logical == LogicalType::integer(64, false) => Order::Unsigned,
            (Physical::BOOLEAN | Physical::INT32 | Physical::INT64, _) => Order::Signed,
            (Physical::FLOAT | Physical::DOUBLE, _) => Order::Float,
            (Physical::FIXED_LEN_BYTE_ARRAY, _) => Order::BigEndian,
            (Physical::BYTE_ARRAY, _) => Order::Bytes,
        };
        Some(Self { order, ends: None })
    }

    #[inline]
    pub fn see<'a>(&mut self, values: impl Iterator<Item = &'a [u8]>) {
        let known = self.ends.iter().flatten().map(Vec::as_slice);
        let ends = match self.order {
            // One byte more tells that it was cut. The first byte settles most comparisons.
            Order::Bytes => {
                ends_by(values, known, |it| (it.first(), &it[..it.len().min(MAX_BYTES + 1)]))
            }
            Order::Signed => ends_by(values, known, signed),
            Order::Unsigned => ends_by(values, known, |it| signed(it).cast_unsigned()),
            // IEEE 754's total order, in which a NaN is at either end.
            Order::Float => ends_by(values, known, |it| match signed(it) {
                bits @ ..0 => i64::MIN - bits - 1,
                bits => bits,
            }),
            Order::BigEndian => ends_by(values, known, |it| (it[0].cast_signed(), it)),
        };
        self.ends = ends;
    }

    pub fn statistics(self, physical: Physical, nulls: u64) -> Statistics {
        let (ends, nulls) = (self.ends, Some(nulls));
        match physical {
            Physical::BOOLEAN => Statistics::Boolean(typed(ends, nulls, |it| Some(it == [1]))),
            Physical::INT32 => Statistics::Int32(typed(ends, nulls, |it| Some(signed(&it) as i32))),
            Physical::INT64 | Physical::INT96 => {
                Statistics::Int64(typed(ends, nulls, |it| Some(signed(&it))))
            }
            // Engines disagree about where a NaN is in the order, so a chunk with one has no bounds.
            Physical::FLOAT => Statistics::Float(without_nan(typed(ends, nulls, |it| {
                Some(f32::from_bits(signed(&it) as u32)).filter(|it| !it.is_nan())
            }))),
            Physical::DOUBLE => Statistics::Double(without_nan(typed(ends, nulls, |it| {
                Some(f64::from_bits(signed(&it).cast_unsigned())).filter(|it| !it.is_nan())
            }))),
            Physical::FIXED_LEN_BYTE_ARRAY => {
                Statistics::FixedLenByteArray(typed(ends, nulls, |it| {
                    Some(ByteArray::from(it).into())
                }))
            }
            Physical::BYTE_ARRAY => {
                let is_cut =
                    |end: usize| ends.as_ref().is_some_and(|ends| ends[end].len() > MAX_BYTES);
                let (is_min_cut, is_max_cut) = (is_cut(0), is_cut(1));
                let ends =
                    ends.and_then(|[min, max]| Some([shortened(min, 0)?, shortened(max, 1)?]));
                let statistics = typed(ends, nulls, |it| Some(it.into()));
                let is_there = statistics.min_opt().is_some();
                Statistics::ByteArray(
                    statistics
                        .with_min_is_exact(is_there && !is_min_cut)
                        .with_max_is_exact(is_there && !is_max_cut),
                )
            }
        }
    }
}

/// Of the values and the ends that are known already.
#[inline(always)]
fn ends_by<'a: 'k, 'k, Key: Ord + Copy>(
    mut values: impl Iterator<Item = &'a [u8]>,
    known: impl Iterator<Item = &'k [u8]>,
    key: impl Fn(&'k [u8]) -> Key,
) -> Option<[Vec<u8>; 2]> {
    let mut known: Vec<&[u8]> = known.collect();
    if let Some(first) = values.next() {
        known.push(first);
    }
    let mut least = known.iter().map(|&it| (key(it), it)).min_by_key(|it| it.0)?;
    let mut greatest = known.iter().map(|&it| (key(it), it)).max_by_key(|it| it.0)?;
    for value in values {
        let key = key(value);
        if key > greatest.0 {
            greatest = (key, value);
        } else if key < least.0 {
            least = (key, value);
        }
    }
    Some([least.1, greatest.1].map(|end| end[..end.len().min(MAX_BYTES + 1)].to_vec()))
}

#[inline(always)]
fn signed(bytes: &[u8]) -> i64 {
    match *bytes {
        [byte] => byte.into(),
        [a, b, c, d] => i32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.first_chunk().copied().map_or(0, i64::from_le_bytes),
    }
}

/// A long string up to one of its ASCII characters, which is raised by `step`. Cut there, text is still valid UTF-8.
fn shortened(mut end: Vec<u8>, step: u8) -> Option<Vec<u8>> {
    if end.len() > MAX_BYTES {
        let last = end[..MAX_BYTES].iter().rposition(|byte| *byte < 0x7F)?;
        end.truncate(last + 1);
        end[last] += step;
    }
    Some(end)
}

fn typed<T>(
    ends: Option<[Vec<u8>; 2]>,
    nulls: Option<u64>,
    read: impl Fn(Vec<u8>) -> Option<T>,
) -> ValueStatistics<T> {
    let (min, max) = ends.and_then(|[min, max]| read(min).zip(read(max))).unzip();
    ValueStatistics::new(min, max, None, nulls, false)
}

fn without_nan<T>(statistics: ValueStatistics<T>) -> ValueStatistics<T> {
    let nans = statistics.min_opt().map(|_| 0);
    statistics.with_nan_count(nans)
}

//! One column's values and levels, kept flat until they become a column chunk.

use bytes::Bytes;
use parquet::{
    basic::Type as Physical,
    column::writer::{ColumnWriter, ColumnWriterImpl},
    data_type::{ByteArray, DataType},
    errors::Result,
    schema::types::ColumnDescriptor,
};

/// The writer takes values as a vector of wide structs, so it gets about this many at a time.
const VALUES_AT_ONCE: usize = 4096;

/// Where a value stands, in Parquet's terms.
#[derive(Clone, Copy, Default)]
pub(super) struct Levels {
    /// How many of the optional and repeated nodes above it are present.
    pub definition: i16,
    /// The depth of the list that it continues. Zero starts a row.
    pub repetition: i16,
}

pub(super) struct Column {
    /// The values end to end. Numbers are little-endian.
    data: Vec<u8>,
    /// Where each value ends, if they have no fixed `width`.
    ends: Vec<usize>,
    width: Option<usize>,
    definitions: Vec<i16>,
    /// Empty unless the column `is_repeated`.
    repetitions: Vec<i16>,
    is_repeated: bool,
    /// The definition level of a value that is there.
    present: i16,
    rows: usize,
}

impl Column {
    pub fn new(descriptor: &ColumnDescriptor) -> Self {
        let width = match descriptor.physical_type() {
            Physical::BOOLEAN => Some(1),
            Physical::INT32 | Physical::FLOAT => Some(4),
            Physical::INT64 | Physical::DOUBLE => Some(8),
            Physical::FIXED_LEN_BYTE_ARRAY => Some(descriptor.type_length() as usize),
            Physical::BYTE_ARRAY | Physical::INT96 => None,
        };
        Self {
            data: Vec::new(),
            ends: Vec::new(),
            width,
            definitions: Vec::new(),
            repetitions: Vec::new(),
            is_repeated: descriptor.max_rep_level() > 0,
            present: descriptor.max_def_level(),
            rows: 0,
        }
    }

    #[inline]
    pub fn push(&mut self, value: &[u8], repetition: i16) {
        debug_assert!(self.width.is_none_or(|width| width == value.len()));
        self.data.extend_from_slice(value);
        if self.width.is_none() {
            self.ends.push(self.data.len());
        }
        self.push_levels(Levels { definition: self.present, repetition });
    }

    /// The digits of a decimal, in the form that the column's width calls for.
    pub fn push_unscaled(&mut self, unscaled: i128, repetition: i16) {
        match self.width {
            Some(width @ (4 | 8)) => self.push(&unscaled.to_le_bytes()[..width], repetition),
            _ => self.push(&unscaled.to_be_bytes(), repetition),
        }
    }

    /// On its own, marks a null or an empty list at or above this column.
    #[inline]
    pub fn push_levels(&mut self, levels: Levels) {
        self.definitions.push(levels.definition);
        if self.is_repeated {
            self.repetitions.push(levels.repetition);
        }
        self.rows += usize::from(levels.repetition == 0);
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Takes back whatever was pushed after the first `rows` rows.
    pub fn truncate(&mut self, rows: usize) {
        while self.rows > rows {
            if self.definitions.pop() == Some(self.present) {
                self.ends.pop();
                let previous_end = self.ends.last().copied().unwrap_or(0);
                self.data
                    .truncate(self.width.map_or(previous_end, |width| self.data.len() - width));
            }
            self.rows -= usize::from(self.repetitions.pop().unwrap_or(0) == 0);
        }
        // A large row that did not fit must not leave its memory behind.
        self.data.shrink_to(2 * self.data.len());
        self.ends.shrink_to(2 * self.ends.len());
        self.definitions.shrink_to(2 * self.definitions.len());
        self.repetitions.shrink_to(2 * self.repetitions.len());
    }

    pub fn memory(&self) -> usize {
        let levels = self.definitions.capacity() + self.repetitions.capacity();
        size_of::<Self>()
            + self.data.capacity()
            + self.ends.capacity() * size_of::<usize>()
            + levels * size_of::<i16>()
    }

    pub fn write(mut self, writer: &mut ColumnWriter<'_>) -> Result<()> {
        let data = Bytes::from(std::mem::take(&mut self.data));
        let (fours, eights) = (data.as_chunks::<4>().0, data.as_chunks::<8>().0);
        let sliced = |at: usize| {
            ByteArray::from(match self.width {
                Some(width) => data.slice(at * width..(at + 1) * width),
                None => data
                    .slice(at.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[at]),
            })
        };
        match writer {
            ColumnWriter::BoolColumnWriter(to) => self.write_as(to, |at| data[at] != 0),
            ColumnWriter::Int32ColumnWriter(to) => {
                self.write_as(to, |at| i32::from_le_bytes(fours[at]))
            }
            ColumnWriter::Int64ColumnWriter(to) => {
                self.write_as(to, |at| i64::from_le_bytes(eights[at]))
            }
            ColumnWriter::FloatColumnWriter(to) => {
                self.write_as(to, |at| f32::from_le_bytes(fours[at]))
            }
            ColumnWriter::DoubleColumnWriter(to) => {
                self.write_as(to, |at| f64::from_le_bytes(eights[at]))
            }
            ColumnWriter::ByteArrayColumnWriter(to) => self.write_as(to, sliced),
            ColumnWriter::FixedLenByteArrayColumnWriter(to) => {
                self.write_as(to, |at| sliced(at).into())
            }
            ColumnWriter::Int96ColumnWriter(_) => unreachable!("no layout has such a column"),
        }
    }

    fn write_as<T: DataType>(
        &self,
        writer: &mut ColumnWriterImpl<'_, T>,
        value: impl Fn(usize) -> T::T,
    ) -> Result<()> {
        let (mut start, mut written, mut values) = (0, 0, Vec::new());
        while start < self.definitions.len() {
            let mut end = self.definitions.len().min(start + VALUES_AT_ONCE);
            // A batch must end with a row.
            while self.repetitions.get(end).is_some_and(|level| *level > 0) {
                end += 1;
            }
            let definitions = &self.definitions[start..end];
            let count = definitions.iter().filter(|level| **level == self.present).count();
            values.clear();
            values.extend((written..written + count).map(&value));
            writer.write_batch(&values, Some(definitions), self.repetitions.get(start..end))?;
            (start, written) = (end, written + count);
        }
        Ok(())
    }
}

//! Takes values straight from a decoder. An array takes a typed value only where its JSON would give the same entry.

use foldhash::HashSet;
use penstock_codec::direct::{Container, Target, Typed};

use crate::{Array, Scalar, array::Form, from_json};

/// Up to this many keys of a map are compared in pairs.
const FEW_KEYS: usize = 8;

impl Target for Array {
    #[inline(always)]
    fn put(&mut self, value: Typed<'_>) -> bool {
        if let Typed::Null = value {
            self.push_null();
            return true;
        }
        let Form::Scalar(ty) = self.form else { return false };
        match (value, ty) {
            (Typed::Text(bytes), Scalar::Text | Scalar::Enum | Scalar::Uuid)
            | (Typed::Bytes(bytes), Scalar::Bytes) => self.push(bytes),
            (Typed::Boolean(value), Scalar::Boolean) => self.push(&[value.into()]),
            (Typed::Integer(value), Scalar::Int32) if let Ok(value) = i32::try_from(value) => {
                self.push(&value.to_le_bytes());
            }
            (Typed::Integer(value), Scalar::Int64) if let Ok(value) = i64::try_from(value) => {
                self.push(&value.to_le_bytes());
            }
            (Typed::Integer(value), Scalar::UInt64) if let Ok(value) = u64::try_from(value) => {
                self.push(&value.to_le_bytes());
            }
            // JSON has only one NaN.
            (Typed::Float32(value), Scalar::Float32) if !value.is_nan() => {
                self.push(&value.to_le_bytes());
            }
            (Typed::Float64(value), Scalar::Float64) if !value.is_nan() => {
                self.push(&value.to_le_bytes());
            }
            (Typed::Decimal { unscaled, scale: given }, Scalar::Decimal { precision, scale })
                if given == scale && unscaled.unsigned_abs() < 10_u128.pow(precision) =>
            {
                self.push(&unscaled.to_le_bytes());
            }
            (Typed::Date(days), Scalar::Date) => return self.push_moment(days).is_ok(),
            (Typed::Timestamp { seconds, nanos }, Scalar::Timestamp { unit, .. }) => {
                let step = 10_u32.pow(9 - unit.digits());
                let count = seconds
                    .checked_mul(unit.per_second())
                    .and_then(|whole| whole.checked_add((nanos / step).into()))
                    .filter(|_| nanos.is_multiple_of(step));
                return count.is_some_and(|count| self.push_moment(count).is_ok());
            }
            _ => return false,
        }
        true
    }

    fn put_json(&mut self, json: &[u8]) -> bool {
        from_json::push(self, json).is_ok_and(|misfits| misfits.is_empty())
    }

    #[inline(always)]
    fn opens(&self, container: Container) -> bool {
        match (container, &self.form) {
            (Container::Record { fields }, Form::Struct(_)) => fields == self.children.len(),
            (Container::List, Form::List) | (Container::Map, Form::Map) => true,
            _ => false,
        }
    }

    #[inline(always)]
    fn child(&mut self, place: usize) -> &mut Self {
        &mut self.children[place]
    }

    #[inline(always)]
    fn close(&mut self, container: Container) -> bool {
        match container {
            Container::Record { .. } => self.close_struct(),
            Container::List | Container::Map => self.close_list(),
        }
        !matches!(container, Container::Map) || self.has_distinct_keys()
    }
}

impl Array {
    /// Of the last map.
    #[inline]
    fn has_distinct_keys(&self) -> bool {
        let (keys, mut entries) =
            (&self.children[0], self.span(self.len() - 1).unwrap_or_default());
        let key = |at| &keys.bytes[keys.span(at).unwrap_or_default()];
        if entries.len() <= FEW_KEYS {
            let first = entries.start;
            return entries.all(|at| (first..at).all(|earlier| key(earlier) != key(at)));
        }
        let mut seen = HashSet::default();
        entries.all(|at| seen.insert(key(at)))
    }
}

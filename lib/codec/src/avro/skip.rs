//! Steps over Avro values that the reader does not want, or not yet.

use penstock_schema::avro::{AvroSchema, Body, Type};

use crate::error::Result;
use crate::input::Input;
use crate::write::deeper;
use crate::{DecodeError, MAX_DECODED_BYTES};

pub(super) const NO_SUCH_BRANCH: &str = "a union's branch index is out of range";

pub(super) struct Skipper<'a> {
    pub(super) writer: &'a AvroSchema,
    /// How many more values may be stepped over. A value can take no bytes, so the input's size does not bound them.
    allowance: usize,
}

impl<'a> Skipper<'a> {
    pub(super) fn new(writer: &'a AvroSchema) -> Self {
        Self { writer, allowance: MAX_DECODED_BYTES }
    }

    pub(super) fn skip(&mut self, ty: &Type, input: &mut Input<'_>, depth: usize) -> Result {
        self.allowance = self.allowance.checked_sub(1).ok_or_else(DecodeError::too_large)?;
        match ty {
            Type::Null => Ok(()),
            Type::Boolean => input.take(1).map(drop),
            Type::Int(_) | Type::Long(_) => input.varint().map(drop),
            Type::Float => input.take(4).map(drop),
            Type::Double => input.take(8).map(drop),
            Type::Bytes(_) | Type::String(_) => input.bytes().map(drop),
            Type::Array(items) => self.blocks(items, false, input, deeper(depth)?),
            Type::Map(values) => self.blocks(values, true, input, deeper(depth)?),
            Type::Union(branches) => self.skip(input.pick(branches, NO_SUCH_BRANCH)?, input, depth),
            Type::Named(id) => match &self.writer[*id].body {
                Body::Fixed { size } => input.take(*size).map(drop),
                Body::Enum { .. } => input.varint().map(drop),
                Body::Record(fields) => {
                    let depth = deeper(depth)?;
                    fields.iter().try_for_each(|field| self.skip(&field.ty, input, depth))
                }
            },
        }
    }

    fn blocks(&mut self, ty: &Type, keyed: bool, input: &mut Input<'_>, depth: usize) -> Result {
        while let count @ 1.. = block_count(input, self.allowance)? {
            for _ in 0..count {
                if keyed {
                    input.bytes()?;
                }
                self.skip(ty, input, depth)?;
            }
        }
        Ok(())
    }
}

/// How many items an array's or map's next block holds; 0 at the end.
#[inline]
pub(super) fn block_count(input: &mut Input<'_>, most: usize) -> Result<usize> {
    let count = input.long()?;
    if count < 0 {
        // The block's size in bytes.
        input.long()?;
    }
    usize::try_from(count.unsigned_abs())
        .ok()
        .filter(|count| *count <= most)
        .ok_or_else(DecodeError::too_large)
}

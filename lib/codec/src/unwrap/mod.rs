//! Takes a record out of the envelopes of Kafka Connect and Debezium.

mod connect;
mod debezium;
mod placeholder;

use std::sync::Arc;

use penstock_schema::{JsonStyle, Shape};

use crate::error::Result;
use crate::json::without_half_pairs;
use crate::{Decoded, Format, Options, Part, Unwrap};

/// Does nothing but pass records on where `unwrap` is not set.
#[derive(Debug, Clone)]
pub(crate) struct Unwrapper {
    connect: Option<Arc<connect::Schemas>>,
    /// Whether records are change events. A Debezium key is not one.
    debezium: bool,
    part: Part,
    style: JsonStyle,
}

/// How a topic's records have been written as JSON.
#[derive(Clone, Copy)]
struct Style {
    /// An Avro union's value is wrapped in an object.
    tagged: bool,
    quotes_big_numbers: bool,
}

impl Unwrapper {
    pub(crate) fn new(part: Part, options: &Options) -> Self {
        let debezium = part == Part::Value && options.unwrap == Some(Unwrap::Debezium);
        Self {
            connect: options.unwrap.map(|_| Arc::default()),
            debezium,
            part,
            style: options.style,
        }
    }

    /// Whether it changes what Avro and Protobuf decode to.
    pub(crate) fn reads_envelopes(&self) -> bool {
        self.debezium
    }

    /// The shape that records of `shape` have once they are unwrapped.
    pub(crate) fn shape(&self, shape: Arc<Shape>, format: Format) -> Option<Arc<Shape>> {
        if self.debezium {
            debezium::row_shape(&shape, self.is_tagged(format))
        } else {
            Some(shape)
        }
    }

    /// Appends valid JSON, unwrapped. `shape` has been through [`Self::shape`].
    pub(crate) fn json(
        &self,
        json: &[u8],
        mut shape: Option<Arc<Shape>>,
        out: &mut Vec<u8>,
    ) -> Result<Decoded> {
        let Some(schemas) = &self.connect else {
            out.extend_from_slice(json);
            return Ok(Decoded::new(Format::Json, shape));
        };
        let (start, readable) = (out.len(), without_half_pairs(json));
        match connect::split(&readable) {
            Some((_, b"null")) if self.part == Part::Value => {
                return Ok(Decoded { tombstone: true, ..Decoded::new(Format::Json, None) });
            }
            Some((schema, payload)) => {
                let plan =
                    schemas.plan(schema, self.style, |shape| self.shape(shape, Format::Json))?;
                plan.convert(payload, out)?;
                shape = plan.shape.clone();
            }
            None if self.debezium => out.extend_from_slice(&readable),
            None => out.extend_from_slice(json),
        }
        self.in_place(Decoded::new(Format::Json, shape), out, start)
    }

    /// Unwraps the JSON that has been decoded to `out[start..]`.
    #[inline]
    pub(crate) fn in_place(
        &self,
        decoded: Decoded,
        out: &mut Vec<u8>,
        start: usize,
    ) -> Result<Decoded> {
        if !self.debezium {
            return Ok(decoded);
        }
        let is_flat = decoded.shape.as_ref().is_some_and(|shape| shape.is_flat_row());
        let style = Style {
            tagged: self.is_tagged(decoded.format),
            quotes_big_numbers: self.style.big_numbers_as_strings || self.style.canonical_protobuf,
        };
        let event = debezium::unwrap(out, start, is_flat, style)?;
        Ok(Decoded { tombstone: out.len() == start, event: Some(Box::new(event)), ..decoded })
    }

    fn is_tagged(&self, format: Format) -> bool {
        self.style.tagged_unions && format == Format::Avro
    }
}

//! Confluent's framing: a schema id before the payload or in a header. Also names the framings that are not supported.

use std::fmt;

use uuid::Uuid;

use crate::error::Result;
use crate::guess::PREFIX_BYTES;
use crate::{DecodeError, Format};

const ID_MAGIC: u8 = 0;
const GUID_MAGIC: u8 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Id(u32),
    Guid(Uuid),
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Guid(guid) => guid.fmt(f),
        }
    }
}

/// A key or value that names its schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Frame<'a> {
    pub id: SchemaId,
    pub(crate) payload: &'a [u8],
    /// If a header held the id, the rest of that header, where Protobuf's message indexes then are.
    pub(crate) header_rest: Option<&'a [u8]>,
}

impl Frame<'_> {
    /// Whether these are eight bytes with the id in front, which a 64-bit number could be too.
    pub fn may_be_a_long(&self) -> bool {
        self.header_rest.is_none() && PREFIX_BYTES + self.payload.len() == size_of::<i64>()
    }
}

pub(crate) fn detect<'a>(
    format: Format,
    header: Option<&'a [u8]>,
    bytes: &'a [u8],
) -> Result<Option<Frame<'a>>> {
    if matches!(format, Format::Text | Format::Binary | Format::Int | Format::Long) {
        return Ok(None);
    }
    if let Some(header) = header {
        let (id, rest) = split_id(header)
            .ok_or_else(|| DecodeError::new("the schema id header is malformed"))?;
        return Ok(Some(Frame { id, payload: bytes, header_rest: Some(rest) }));
    }
    // No common producer puts a GUID in front, and under `Auto` any binary data starting with 1 would look like one.
    let framed =
        split_id(bytes).filter(|(id, _)| format != Format::Auto || matches!(id, SchemaId::Id(_)));
    Ok(framed.map(|(id, payload)| Frame { id, payload, header_rest: None }))
}

fn split_id(bytes: &[u8]) -> Option<(SchemaId, &[u8])> {
    match bytes.split_first()? {
        (&ID_MAGIC, rest) => {
            rest.split_first_chunk().map(|(id, rest)| (SchemaId::Id(u32::from_be_bytes(*id)), rest))
        }
        (&GUID_MAGIC, rest) => {
            rest.split_first_chunk().map(|(id, rest)| (SchemaId::Guid(Uuid::from_bytes(*id)), rest))
        }
        _ => None,
    }
}

/// Says what bytes with no usable frame appear to be, if they look like anything.
pub(crate) fn explain(bytes: &[u8]) -> Option<DecodeError> {
    const GLUE_HEADER_BYTES: usize = 18;
    Some(DecodeError::unrecognised(match bytes {
        [] => "the record is empty, which is neither a tombstone nor JSON",
        [ID_MAGIC, ..] => "the record starts with a zero byte but is too short to hold a schema id",
        [3, 0 | 5, ..] if bytes.len() >= GLUE_HEADER_BYTES => {
            "the record has AWS Glue Schema Registry's framing, which is not supported"
        }
        [0xC3, 0x01, ..] => "the record has Avro's single-object encoding, which is not supported",
        [b'O', b'b', b'j', 1, ..] => "the record is an Avro container file, which is not supported",
        _ => return None,
    }))
}

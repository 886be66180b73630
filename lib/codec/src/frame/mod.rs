//! Finds the schema that a key or value names: in Confluent's framing, in Apicurio's, or in AWS Glue's.

mod apicurio;
mod glue;
mod id;

use uuid::Uuid;

use crate::error::Result;
use crate::guess::PREFIX_BYTES;
use crate::{DecodeError, Format, Options, Part, RegistryKind};
pub(crate) use glue::inflate;
pub use id::{ArtifactVersion, SchemaId};

const ID_MAGIC: u8 = 0;
const GUID_MAGIC: u8 = 1;

/// A record's header. A null one has no value.
pub type Header<'a> = (&'a str, Option<&'a [u8]>);

/// A key or value that names its schema.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Frame<'a> {
    pub id: SchemaId,
    pub(crate) payload: &'a [u8],
    pub(crate) framing: Framing<'a>,
    pub(crate) packing: Packing,
}

/// Where the id was, which also says where a Protobuf record names its message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Framing<'a> {
    /// Four bytes or a GUID in front, then Confluent's message indexes or Apicurio's message name.
    Prefix,
    /// Apicurio's eight bytes in front, then the same.
    LongPrefix,
    /// Confluent's header, whose `rest` holds the message indexes.
    Header { rest: &'a [u8] },
    /// Apicurio's headers, of which another holds the message's name.
    ApicurioHeaders { message: Option<&'a [u8]> },
    /// In front, then the message's place among all those of the file.
    Glue,
}

/// What must be undone before the payload is in its format's binary encoding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Packing {
    None,
    Zlib,
    /// Avro's JSON encoding.
    AvroJson,
}

impl<'a> Frame<'a> {
    fn new(id: SchemaId, payload: &'a [u8], framing: Framing<'a>) -> Self {
        Self { id, payload, framing, packing: Packing::None }
    }

    /// Whether these are eight bytes with the id in front, which a 64-bit number could be too.
    #[inline]
    pub fn may_be_a_long(&self) -> bool {
        self.framing == Framing::Prefix && PREFIX_BYTES + self.payload.len() == size_of::<i64>()
    }

    /// Whether other binary data could start in the same way by chance.
    pub(crate) fn may_be_chance(&self) -> bool {
        matches!(self.framing, Framing::Prefix | Framing::LongPrefix)
    }

    pub(crate) fn is_packed(&self) -> bool {
        self.packing != Packing::None
    }
}

/// A deserializer believes such a header before the bytes, so it must not outlive the bytes that it described.
pub fn names_schema(header: &str, part: Part) -> bool {
    header == part.header_name() || apicurio::field_of(part, header).is_some()
}

#[inline]
pub(crate) fn detect<'a>(
    part: Part,
    options: &Options,
    headers: impl Iterator<Item = Header<'a>>,
    bytes: &'a [u8],
) -> Result<Option<Frame<'a>>> {
    let Options { format, registry, .. } = *options;
    if matches!(format, Format::Text | Format::Binary | Format::Int | Format::Long) {
        return Ok(None);
    }
    if registry == RegistryKind::Glue {
        return Ok(glue::detect(bytes));
    }
    let mut headers = headers.peekable();
    if headers.peek().is_some()
        && let Some(frame) = in_headers(part, registry, headers, bytes)?
    {
        return Ok(Some(frame));
    }
    // No common producer puts a GUID in front, and under `Auto` any binary data starting with 1 would look like one.
    let framed =
        split_id(bytes).filter(|(id, _)| format != Format::Auto || matches!(id, SchemaId::Id(_)));
    Ok(framed.map(|(id, payload)| match (id, registry) {
        (SchemaId::Id(id), RegistryKind::Apicurio(ids)) => {
            apicurio::prefixed(id, payload, ids, part == Part::Key && format == Format::Auto)
        }
        (id, _) => Frame::new(id, payload, Framing::Prefix),
    }))
}

#[inline(never)]
fn in_headers<'a>(
    part: Part,
    registry: RegistryKind,
    headers: impl Iterator<Item = Header<'a>>,
    bytes: &'a [u8],
) -> Result<Option<Frame<'a>>> {
    let (mut header, mut of_apicurio) = (None, apicurio::Headers::default());
    for (name, value) in headers {
        if name == part.header_name() {
            header = value;
        } else if registry != RegistryKind::Confluent {
            of_apicurio.note(part, name, value);
        }
    }
    let Some(header) = header else { return of_apicurio.frame(bytes) };
    let (id, rest) =
        split_id(header).ok_or_else(|| DecodeError::new("the schema id header is malformed"))?;
    Ok(Some(Frame::new(id, bytes, Framing::Header { rest })))
}

#[inline]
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

/// Whether a key or value seems to have one of Apicurio's own framings.
pub(crate) fn looks_like_apicurio<'a>(
    part: Part,
    headers: impl Iterator<Item = Header<'a>>,
    bytes: &[u8],
) -> bool {
    let mut of_apicurio = apicurio::Headers::default();
    headers.for_each(|(name, value)| of_apicurio.note(part, name, value));
    !matches!(of_apicurio.frame(&[]), Ok(None))
        || matches!(bytes, [0, 0, 0, 0, 0, rest @ ..] if apicurio::long_id(rest).is_some())
}

/// Says what bytes with no usable frame appear to be, if they look like anything.
pub(crate) fn explain(bytes: &[u8]) -> Option<DecodeError> {
    Some(DecodeError::unrecognised(match bytes {
        [] => "the record is empty, which is neither a tombstone nor JSON",
        [ID_MAGIC, _, _, _, _, ..] => {
            "the record has Confluent's framing, but the registry is AWS Glue"
        }
        [ID_MAGIC, ..] => "the record starts with a zero byte but is too short to hold a schema id",
        _ if glue::detect(bytes).is_some() => {
            "the record has AWS Glue Schema Registry's framing: set registry.glue to read it"
        }
        [0xC3, 0x01, ..] => "the record has Avro's single-object encoding, which is not supported",
        [b'O', b'b', b'j', 1, ..] => "the record is an Avro container file, which is not supported",
        _ => return None,
    }))
}

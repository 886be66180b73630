//! The framings of Apicurio's serializers: an id in headers, or in four or eight bytes in front.

use std::sync::Arc;

use super::{ArtifactVersion, Frame, Framing, Packing, SchemaId};
use crate::error::Result;
use crate::{ApicurioIds, DecodeError, Part};

/// The longest group, artifact or version that Apicurio takes.
const MAX_NAME_BYTES: usize = 512;

const MESSAGE: &str = "protobuf.type";

/// What a header of Apicurio's says about this part of a record, such as `globalId`.
pub(super) fn field_of(part: Part, header: &str) -> Option<&str> {
    match (part, header.strip_prefix("apicurio.")?) {
        (Part::Key, "protobuf.type.key") | (Part::Value, MESSAGE) => Some(MESSAGE),
        (_, name) => name.strip_prefix(part.name())?.strip_prefix('.'),
    }
}

/// The last of each header that concerns one part of a record.
#[derive(Default)]
pub(super) struct Headers<'a> {
    global_id: Option<&'a [u8]>,
    content_id: Option<&'a [u8]>,
    content_hash: Option<&'a [u8]>,
    group: Option<&'a [u8]>,
    artifact: Option<&'a [u8]>,
    version: Option<&'a [u8]>,
    encoding: Option<&'a [u8]>,
    message: Option<&'a [u8]>,
}

impl<'a> Headers<'a> {
    pub fn note(&mut self, part: Part, name: &str, value: Option<&'a [u8]>) {
        let Some(name) = field_of(part, name) else { return };
        let slot = match name {
            MESSAGE => &mut self.message,
            "globalId" => &mut self.global_id,
            "contentId" => &mut self.content_id,
            "contentHash" => &mut self.content_hash,
            "groupId" => &mut self.group,
            "artifactId" => &mut self.artifact,
            "version" => &mut self.version,
            "encoding" => &mut self.encoding,
            _ => return,
        };
        *slot = value;
    }

    #[inline]
    pub fn frame(&self, payload: &'a [u8]) -> Result<Option<Frame<'a>>> {
        let id = match *self {
            Self { global_id: Some(id), .. } => number(id).map(SchemaId::GlobalId),
            Self { content_id: Some(id), .. } => number(id).map(SchemaId::ContentId),
            Self { content_hash: Some(hash), .. } => text(hash)
                .filter(|hash| hash.len() == 64 && hash.bytes().all(|it| it.is_ascii_hexdigit()))
                .map(|hash| SchemaId::ContentHash(hash.into())),
            // The latest version may be newer than the record.
            Self { artifact: Some(_), version: None | Some(b"latest"), .. } => {
                return Err(DecodeError::new(
                    "Apicurio's headers name an artifact, but not which version wrote the record",
                ));
            }
            Self { artifact: Some(artifact), version: Some(version), group, .. } => {
                artifact_version(group, artifact, version)
            }
            _ => return Ok(None),
        };
        let id = id.ok_or_else(|| DecodeError::new("Apicurio's schema id header is malformed"))?;
        let packing =
            if self.encoding == Some(b"JSON") { Packing::AvroJson } else { Packing::None };
        Ok(Some(Frame {
            id,
            payload,
            framing: Framing::ApicurioHeaders { message: self.message },
            packing,
        }))
    }
}

/// Ids are eight bytes, or four from Apicurio 3's default handler.
fn number(bytes: &[u8]) -> Option<u64> {
    let short = || bytes.try_into().ok().map(|bytes| u32::from_be_bytes(bytes).into());
    bytes.try_into().ok().map(u64::from_be_bytes).or_else(short)
}

fn text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| (1..=MAX_NAME_BYTES).contains(&text.len()))
}

fn artifact_version(group: Option<&[u8]>, artifact: &[u8], version: &[u8]) -> Option<SchemaId> {
    let group = match group.filter(|group| !group.is_empty()) {
        Some(group) => Some(text(group)?.into()),
        None => None,
    };
    let (artifact, version) = (text(artifact)?.into(), text(version)?.into());
    Some(SchemaId::Artifact(Arc::new(ArtifactVersion { group, artifact, version })))
}

/// `first` is the four bytes after the magic byte. No schema has id 0, so zeros there are the first half of eight.
pub(super) fn prefixed(
    first: u32,
    rest: &[u8],
    ids: Option<ApicurioIds>,
    is_guess: bool,
) -> Frame<'_> {
    // Without the setting an eight-byte id can only hold its partition, which a binary key must not do by chance.
    let long = long_id(rest).filter(|_| first == 0 && (ids.is_some() || !is_guess));
    let (number, payload, framing) = match long {
        Some((id, payload)) => (id, payload, Framing::LongPrefix),
        None => (first, rest, Framing::Prefix),
    };
    let is_confluents = number == 0 || (ids.is_none() && long.is_none());
    let id = if is_confluents {
        SchemaId::Id(number)
    } else {
        SchemaId::GlobalOrContentId(number.into())
    };
    Frame::new(id, payload, framing)
}

/// The second half of an eight-byte id, and what follows it.
pub(super) fn long_id(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (id, payload) = bytes.split_first_chunk()?;
    Some((u32::from_be_bytes(*id), payload)).filter(|(id, _)| *id != 0)
}

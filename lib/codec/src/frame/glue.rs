//! AWS Glue's framing: a version byte, a compression byte, and a schema version's UUID.

use flate2::{Decompress, FlushDecompress, Status};
use uuid::Uuid;

use super::{Frame, Framing, Packing, SchemaId};
use crate::error::Result;
use crate::{DecodeError, MAX_DECODED_BYTES};

const VERSION: u8 = 3;
const PLAIN: u8 = 0;
const ZLIB: u8 = 5;

pub(super) fn detect(bytes: &[u8]) -> Option<Frame<'_>> {
    let (packing, rest) = match bytes {
        [VERSION, PLAIN, rest @ ..] => (Packing::None, rest),
        [VERSION, ZLIB, rest @ ..] => (Packing::Zlib, rest),
        _ => return None,
    };
    let (id, payload) = rest.split_first_chunk()?;
    Some(Frame {
        id: SchemaId::Glue(Uuid::from_bytes(*id)),
        payload,
        framing: Framing::Glue,
        packing,
    })
}

/// Stops at the size limit, however far the data would inflate.
pub(crate) fn inflate(compressed: &[u8]) -> Result<Vec<u8>> {
    let (mut zlib, mut out) = (Decompress::new(true), Vec::new());
    loop {
        let wanted = (2 * out.len()).max(4 * compressed.len()).clamp(1024, MAX_DECODED_BYTES + 1);
        out.reserve_exact(wanted - out.len());
        let before = (zlib.total_in(), zlib.total_out());
        let status =
            zlib.decompress_vec(&compressed[before.0 as usize..], &mut out, FlushDecompress::None);
        match status {
            _ if out.len() > MAX_DECODED_BYTES => return Err(DecodeError::too_large()),
            Ok(Status::StreamEnd) if zlib.total_in() == compressed.len() as u64 => return Ok(out),
            Ok(Status::Ok | Status::BufError) if (zlib.total_in(), zlib.total_out()) != before => {}
            _ => return Err(DecodeError::new("the record's zlib data is damaged")),
        }
    }
}

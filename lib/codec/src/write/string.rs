//! JSON strings. Most text is plain ASCII, which one branch-free scan proves, and is then copied whole.

use crate::error::Result;
use crate::{DecodeError, MAX_DECODED_BYTES};

const BLOCK: usize = 16;

/// Writes `text` in quotes, or writes nothing and fails if it is not UTF-8.
#[inline]
pub(crate) fn string(out: &mut Vec<u8>, text: &[u8]) -> Result {
    if !is_plain(text) {
        return escaped(out, text);
    }
    out.reserve(text.len() + 2);
    out.push(b'"');
    out.extend_from_slice(text);
    out.push(b'"');
    Ok(())
}

/// Whether `text` is ASCII and needs no escape. Its ends are read twice sooner than byte by byte.
#[inline]
fn is_plain(text: &[u8]) -> bool {
    if let Some(last) = text.last_chunk::<BLOCK>() {
        text.as_chunks::<BLOCK>().0.iter().all(block_is_plain) && block_is_plain(last)
    } else if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
        word_is_plain(u64::from_le_bytes(*first)) & word_is_plain(u64::from_le_bytes(*last))
    } else if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
        word_is_plain(
            u64::from(u32::from_le_bytes(*first)) << 32 | u64::from(u32::from_le_bytes(*last)),
        )
    } else {
        text.iter().all(|&byte| byte.is_ascii() && !needs_escape(byte))
    }
}

/// With no early exit, this compiles to a few vector instructions.
#[inline]
fn block_is_plain(block: &[u8; BLOCK]) -> bool {
    !block.iter().fold(false, |found, &byte| {
        found | (byte.cast_signed() < 0x20) | (byte == b'"') | (byte == b'\\')
    })
}

/// Subtracting sets a byte's top bit if the byte was smaller; a byte that `^` has cleared is smaller than one.
#[inline]
fn word_is_plain(word: u64) -> bool {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    let equals = |byte| (word ^ each(byte)).wrapping_sub(each(1));
    (word | word.wrapping_sub(each(0x20)) | equals(b'"') | equals(b'\\')) & each(0x80) == 0
}

#[inline]
fn needs_escape(byte: u8) -> bool {
    byte < 0x20 || byte == b'"' || byte == b'\\'
}

fn escaped(out: &mut Vec<u8>, mut text: &[u8]) -> Result {
    simdutf8::basic::from_utf8(text)
        .map_err(|_| DecodeError::new("a string is not valid UTF-8"))?;
    let start = out.len();
    out.push(b'"');
    while let Some(at) = next_escape(text) {
        out.extend_from_slice(&text[..at]);
        match text[at] {
            byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            0x08 => out.extend_from_slice(b"\\b"),
            0x0C => out.extend_from_slice(b"\\f"),
            byte => {
                let low = b"0123456789abcdef"[usize::from(byte & 0xF)];
                out.extend_from_slice(&[b'\\', b'u', b'0', b'0', b'0' + (byte >> 4), low]);
            }
        }
        text = &text[at + 1..];
        if out.len() - start > MAX_DECODED_BYTES {
            out.truncate(start);
            return Err(DecodeError::too_large());
        }
    }
    out.extend_from_slice(text);
    out.push(b'"');
    Ok(())
}

fn next_escape(text: &[u8]) -> Option<usize> {
    let is_clean =
        |block: &&[u8; BLOCK]| !block.iter().fold(false, |found, &byte| found | needs_escape(byte));
    let clean = text.as_chunks::<BLOCK>().0.iter().take_while(is_clean).count() * BLOCK;
    text[clean..].iter().position(|&byte| needs_escape(byte)).map(|at| clean + at)
}

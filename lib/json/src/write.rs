//! Appends JSON to a buffer.

use crate::Member;
use crate::scan::next_special;

/// Writes an object or a list, an entry at a time.
pub struct Writer<'o> {
    out: &'o mut Vec<u8>,
    close: u8,
    is_empty: bool,
}

impl<'o> Writer<'o> {
    #[inline]
    pub fn object(out: &'o mut Vec<u8>) -> Self {
        out.push(b'{');
        Self { out, close: b'}', is_empty: true }
    }

    #[inline]
    pub fn list(out: &'o mut Vec<u8>) -> Self {
        out.push(b'[');
        Self { out, close: b']', is_empty: true }
    }

    /// Starts an item, which the caller then writes.
    #[inline]
    pub fn item(&mut self) -> &mut Vec<u8> {
        if !std::mem::take(&mut self.is_empty) {
            self.out.push(b',');
        }
        self.out
    }

    /// Starts a member under another's name, whose value the caller then writes.
    #[inline]
    pub fn like(&mut self, member: &Member<'_>) -> &mut Vec<u8> {
        self.item().extend_from_slice(member.name);
        self.out.push(b':');
        self.out
    }

    /// Starts a member, whose value the caller then writes.
    pub fn named(&mut self, name: &str) -> &mut Vec<u8> {
        write_text(name, self.item());
        self.out.push(b':');
        self.out
    }

    #[inline]
    pub fn copy(&mut self, member: &Member<'_>) {
        self.like(member).extend_from_slice(member.value.bytes());
    }

    #[inline]
    pub fn finish(self) {
        self.out.push(self.close);
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unwritable {
    NotUtf8,
    TooLong,
}

/// Writes `text` in quotes. For text from a record, whose escapes may take six times its length, use [`write_string`].
pub fn write_text(text: &str, out: &mut Vec<u8>) {
    write_string(text.as_bytes(), usize::MAX, out).expect("it is UTF-8, and has no limit");
}

/// Writes `text` in quotes. Writes nothing if it is not UTF-8, or if escapes take it past `most` bytes.
///
/// Most text is short, and plain ASCII. Its start and its end are checked and copied as two blocks of a fixed size that
/// overlap, which takes no loop and no call.
#[inline]
pub fn write_string(text: &[u8], most: usize, out: &mut Vec<u8>) -> Result<(), Unwritable> {
    let is_written = match text.len() {
        0..4 => write_tiny(text, out),
        4..8 => write_ends::<4, 16>(text, out),
        8..16 => write_ends::<8, 32>(text, out),
        16..32 => write_ends::<16, 48>(text, out),
        32..63 => write_ends::<32, 64>(text, out),
        _ => false,
    };
    if is_written { Ok(()) } else { write_any(text, most, out) }
}

#[inline(always)]
fn write_tiny(text: &[u8], out: &mut Vec<u8>) -> bool {
    let (mut quoted, end) = ([b'"'; 8], out.len() + text.len() + 2);
    for (to, &byte) in quoted[1..4].iter_mut().zip(text) {
        if !is_plain_byte(byte) {
            return false;
        }
        *to = byte;
    }
    out.extend_from_slice(&quoted);
    out.truncate(end);
    true
}

/// For text of one to two `BLOCK`s, which with its quotes fits `ROOM`.
#[inline(always)]
fn write_ends<const BLOCK: usize, const ROOM: usize>(text: &[u8], out: &mut Vec<u8>) -> bool {
    let (Some(first), Some(last)) = (text.first_chunk::<BLOCK>(), text.last_chunk::<BLOCK>())
    else {
        return false;
    };
    if !(is_plain(first) & is_plain(last)) {
        return false;
    }
    let start = out.len();
    out.extend_from_slice(&[b'"'; ROOM]);
    let room = &mut out[start..][..ROOM];
    room[1..][..BLOCK].copy_from_slice(first);
    room[1 + text.len() - BLOCK..][..BLOCK].copy_from_slice(last);
    out.truncate(start + text.len() + 2);
    true
}

/// Whether the bytes are ASCII, and need no escape.
#[inline(always)]
fn is_plain<const N: usize>(block: &[u8; N]) -> bool {
    // With no early exit, this compiles to a few vector instructions.
    block.iter().fold(true, |all, &byte| all & is_plain_byte(byte))
}

/// One comparison rules out the control characters, the quote and all beyond ASCII, once the second bit is flipped.
#[inline(always)]
fn is_plain_byte(byte: u8) -> bool {
    ((byte ^ 2).cast_signed() > 0x20) & (byte != b'\\')
}

#[inline(never)]
fn write_any(mut text: &[u8], most: usize, out: &mut Vec<u8>) -> Result<(), Unwritable> {
    let start = out.len();
    let is_all_plain = text
        .last_chunk::<16>()
        .is_some_and(|last| text.as_chunks::<16>().0.iter().all(is_plain) && is_plain(last));
    if !is_all_plain {
        simdutf8::basic::from_utf8(text).or(Err(Unwritable::NotUtf8))?;
    }
    out.reserve(text.len() + 2);
    out.push(b'"');
    while !is_all_plain && let (plain, [special, rest @ ..]) = text.split_at(next_special(text, 0))
    {
        out.extend_from_slice(plain);
        write_escape(*special, out);
        text = rest;
        if out.len() - start > most {
            out.truncate(start);
            return Err(Unwritable::TooLong);
        }
    }
    out.extend_from_slice(text);
    out.push(b'"');
    Ok(())
}

fn write_escape(byte: u8, out: &mut Vec<u8>) {
    match byte {
        b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
        b'\n' => out.extend_from_slice(b"\\n"),
        b'\r' => out.extend_from_slice(b"\\r"),
        b'\t' => out.extend_from_slice(b"\\t"),
        0x08 => out.extend_from_slice(b"\\b"),
        0x0C => out.extend_from_slice(b"\\f"),
        _ => {
            let low = b"0123456789abcdef"[usize::from(byte & 0xF)];
            out.extend_from_slice(&[b'\\', b'u', b'0', b'0', b'0' + (byte >> 4), low]);
        }
    }
}

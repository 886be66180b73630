//! Appends JSON tokens to a buffer. All formats write through here, so the same value gives the same JSON.

mod decimal;
mod time;

use base64::prelude::{BASE64_STANDARD, Engine};
use penstock_json::Unwritable;

use crate::error::Result;
use crate::{DecodeError, MAX_DECODED_BYTES, MAX_DEPTH};
pub(crate) use decimal::Decimal;
pub(crate) use time::{Temporal, fraction, shortest_digits, timestamp};

/// Text that is known when a plan is compiled, such as `,"name":`.
#[derive(Debug, Clone)]
pub(crate) struct Literal {
    text: Box<[u8]>,
    /// `text` padded to a fixed length: copying that and cutting it back beats a call to `memcpy`.
    padded: [u8; Self::SHORT],
}

impl Literal {
    const SHORT: usize = 32;

    pub(crate) fn new(text: impl Into<Vec<u8>>) -> Self {
        let text = text.into().into_boxed_slice();
        Self { padded: std::array::from_fn(|at| text.get(at).copied().unwrap_or(0)), text }
    }

    /// `text` as a JSON string, between two pieces of punctuation.
    pub(crate) fn quoted(before: &str, text: &str, after: &str) -> Self {
        Self::new(format!("{before}{}{after}", serde_json::Value::from(text)))
    }

    #[inline]
    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.text
    }

    #[inline]
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        if self.text.len() <= Self::SHORT {
            let end = out.len() + self.text.len();
            out.extend_from_slice(&self.padded);
            out.truncate(end);
        } else {
            out.extend_from_slice(&self.text);
        }
    }
}

#[inline]
pub(crate) fn check_size(out: &[u8], limit: usize) -> Result {
    if out.len() > limit { Err(DecodeError::too_large()) } else { Ok(()) }
}

/// The depth inside one more array or object.
#[inline]
pub(crate) fn deeper(depth: usize) -> Result<usize> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(DecodeError::too_deep()) }
}

/// Ends an array or object whose items were each followed by a comma.
#[inline]
pub(crate) fn close(out: &mut Vec<u8>, bracket: u8) {
    match out.last_mut() {
        Some(last @ b',') => *last = bracket,
        _ => out.push(bracket),
    }
}

#[inline]
pub(crate) fn quote_if(quoted: bool, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    if quoted {
        out.push(b'"');
    }
    write(out);
    if quoted {
        out.push(b'"');
    }
}

/// Writes `text` in quotes, or writes nothing and fails.
#[inline]
pub(crate) fn string(out: &mut Vec<u8>, text: &[u8]) -> Result {
    penstock_json::write_string(text, MAX_DECODED_BYTES, out).map_err(|reason| match reason {
        Unwritable::NotUtf8 => DecodeError::new("a string is not valid UTF-8"),
        Unwritable::TooLong => DecodeError::too_large(),
    })
}

#[inline]
pub(crate) fn boolean(out: &mut Vec<u8>, value: bool) {
    if value { out.extend_from_slice(b"true") } else { out.extend_from_slice(b"false") }
}

#[inline]
pub(crate) fn integer(out: &mut Vec<u8>, value: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// The shortest digits that read back as `value` at its own width.
#[inline]
pub(crate) fn float<F: zmij::Float + Into<f64> + Copy>(out: &mut Vec<u8>, value: F) {
    let mut buffer = zmij::Buffer::new();
    let text = match value.into() {
        wide if wide.is_finite() => buffer.format_finite(value),
        f64::INFINITY => "\"Infinity\"",
        f64::NEG_INFINITY => "\"-Infinity\"",
        _ => "\"NaN\"",
    };
    out.extend_from_slice(text.as_bytes());
}

pub(crate) fn base64(out: &mut Vec<u8>, bytes: &[u8]) {
    let start = out.len() + 1;
    out.resize(start + bytes.len().div_ceil(3) * 4 + 1, b'"');
    BASE64_STANDARD.encode_slice(bytes, &mut out[start..]).expect("the buffer was sized for it");
}

#[inline]
pub(crate) fn integer_quoted_if(quoted: bool, out: &mut Vec<u8>, value: impl itoa::Integer) {
    quote_if(quoted, out, |out| integer(out, value));
}

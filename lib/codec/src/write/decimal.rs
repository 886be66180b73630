//! Exact decimals, never through a float.

use std::iter::repeat_n;

use num_bigint::{BigInt, Sign};

use super::{base64, integer, quote_if};
use crate::DecodeError;
use crate::direct::Typed;
use crate::error::Result;

/// About 2,400 digits. Turning bytes into digits takes quadratic time.
const MAX_BYTES: usize = 1024;
/// Past this many zeros of padding, a number is written with an exponent.
const MAX_ZEROS: i64 = 400;

/// `unscaled` × 10^-`scale`.
#[derive(Clone, Copy)]
pub(crate) struct Decimal<'a> {
    /// Big-endian two's complement.
    unscaled: &'a [u8],
    scale: i64,
}

impl<'a> Decimal<'a> {
    pub(crate) fn new(unscaled: &'a [u8], scale: impl Into<i64>) -> Result<Self> {
        if unscaled.len() > MAX_BYTES {
            return Err(DecodeError::new(format!("a decimal is longer than {MAX_BYTES} bytes")));
        }
        Ok(Self { unscaled, scale: scale.into() })
    }

    #[inline]
    fn small(self) -> Option<i128> {
        let sign = self.unscaled.first().map_or(0, |first| i128::from(first.cast_signed() >> 7));
        (self.unscaled.len() <= size_of::<i128>())
            .then(|| self.unscaled.iter().fold(sign, |value, &byte| value << 8 | i128::from(byte)))
    }

    /// The number, if it fits 128 bits and has the scale that is shown already.
    #[inline]
    pub(crate) fn typed(self, shown_scale: Option<u32>) -> Option<Typed<'static>> {
        let is_own = |scale: &u32| i64::from(*scale) == self.scale && *scale <= i128::MAX.ilog10();
        Some(Typed::Decimal { unscaled: self.small()?, scale: shown_scale.filter(is_own)? })
    }

    /// Writes the number with `shown_scale` fraction digits, or its own. Digits that are not zero are always kept.
    pub(crate) fn write(self, out: &mut Vec<u8>, shown_scale: Option<u32>, quoted: bool) {
        let (mut small, large);
        let digits = if let Some(value) = self.small() {
            small = itoa::Buffer::new();
            match i64::try_from(value) {
                Ok(narrow) => small.format(narrow),
                Err(_) => small.format(value),
            }
        } else {
            large = BigInt::from_signed_bytes_be(self.unscaled).to_string();
            &large
        };
        let shown = shown_scale.map_or(self.scale.max(0), i64::from);
        quote_if(quoted, out, |out| place_point(out, digits.as_bytes(), self.scale, shown));
    }

    /// Writes, in base64, the bytes that carry this number at `scale`: `size` of them, or as few as it takes.
    pub(crate) fn write_raw(self, out: &mut Vec<u8>, scale: u32, size: Option<usize>) -> Result {
        let mismatch = || {
            DecodeError::new(
                "a decimal cannot be given exactly at the reader schema's scale and size",
            )
        };
        let shift = i64::from(scale) - self.scale;
        if shift.abs() > MAX_ZEROS || size > Some(MAX_BYTES) {
            return Err(mismatch());
        }
        let (value, factor) = (
            BigInt::from_signed_bytes_be(self.unscaled),
            BigInt::from(10).pow(shift.unsigned_abs() as u32),
        );
        if shift < 0 && &value % &factor != BigInt::ZERO {
            return Err(mismatch());
        }
        let value = if shift < 0 { value / factor } else { value * factor };
        let bytes = value.to_signed_bytes_be();
        let padding = size.unwrap_or(bytes.len()).checked_sub(bytes.len()).ok_or_else(mismatch)?;
        let sign = if value.sign() == Sign::Minus { 0xFF } else { 0 };
        base64(out, &repeat_n(sign, padding).chain(bytes).collect::<Vec<_>>());
        Ok(())
    }
}

fn place_point(out: &mut Vec<u8>, mut digits: &[u8], mut scale: i64, shown: i64) {
    if let [b'-', rest @ ..] = digits {
        out.push(b'-');
        digits = rest;
    }
    if digits == b"0" {
        scale = shown;
    }
    while let (true, [rest @ .., b'0']) = (scale > shown, digits) {
        (digits, scale) = (rest, scale - 1);
    }
    let whole = digits.len() as i64 - scale;
    if whole < -MAX_ZEROS || shown - scale > MAX_ZEROS {
        out.extend_from_slice(digits);
        out.push(b'e');
        return integer(out, -scale);
    }
    let zeros = |count: i64| repeat_n(b'0', count.max(0) as usize);
    let (before, after) = digits.split_at(whole.clamp(0, digits.len() as i64) as usize);
    out.extend_from_slice(if before.is_empty() { b"0" } else { before });
    out.extend(zeros(-scale));
    if scale.max(shown) > 0 {
        out.push(b'.');
        out.extend(zeros(-whole));
        out.extend_from_slice(after);
        out.extend(zeros(shown - scale.max(0)));
    }
}

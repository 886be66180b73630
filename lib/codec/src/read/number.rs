//! Numbers from their text, with no digit lost.

use std::fmt::LowerExp;
use std::str::FromStr;

use num_bigint::{BigInt, Sign};
use smallvec::SmallVec;

use super::Problem;

/// Turning digits into binary takes quadratic time, and `1e999999999` is short to write.
const MAX_DIGITS: usize = 4096;
/// Every number of this many digits fits an `i128`.
const I128_DIGITS: usize = 38;

/// `digits` × 10<sup>-`scale`</sup>.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decimal {
    negative: bool,
    /// Each from 0 to 9, with no leading zero. Zero has none.
    digits: SmallVec<[u8; 40]>,
    scale: i32,
}

impl Decimal {
    pub(crate) fn parse(text: &str) -> Result<Self, Problem> {
        const MALFORMED: Problem = Problem::Malformed("a number");
        let unsigned = text.strip_prefix('-');
        let magnitude = unsigned.unwrap_or(text);
        let (mantissa, exponent) = magnitude.split_once(['e', 'E']).unwrap_or((magnitude, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let written = || whole.bytes().chain(fraction.bytes());
        if whole.is_empty() || !written().all(|byte| byte.is_ascii_digit()) {
            return Err(MALFORMED);
        }
        let exponent: i128 = exponent.parse().or(Err(MALFORMED))?;
        let scale = (fraction.len() as i128).saturating_sub(exponent);
        let digits: SmallVec<_> =
            written().skip_while(|byte| *byte == b'0').map(|byte| byte - b'0').collect();
        if digits.len() > MAX_DIGITS {
            return Err(Problem::OutOfRange);
        }
        let scale = scale.try_into().or(Err(Problem::OutOfRange))?;
        Ok(Self { negative: unsigned.is_some(), digits, scale })
    }

    pub(crate) fn scale(&self) -> i32 {
        self.scale
    }

    pub(crate) fn precision(&self) -> usize {
        self.digits.len().max(1)
    }

    /// The same number with exactly `scale` digits after the point, and at most `precision` in all.
    pub fn fit(mut self, precision: Option<u32>, scale: u32) -> Result<Self, Problem> {
        let scale = i32::try_from(scale).or(Err(Problem::OutOfRange))?;
        if !self.digits.is_empty() {
            let length = self.digits.len() as i64 + i64::from(scale) - i64::from(self.scale);
            let length = usize::try_from(length).or(Err(Problem::Inexact))?;
            if self.digits.iter().skip(length).any(|digit| *digit != 0) {
                return Err(Problem::Inexact);
            }
            if length > precision.map_or(MAX_DIGITS, |digits| MAX_DIGITS.min(digits as usize)) {
                return Err(Problem::OutOfRange);
            }
            self.digits.resize(length, 0);
        }
        Ok(Self { scale, ..self })
    }

    /// The nearest number with at most `scale` digits after the point. A half goes away from zero, as in SQL.
    pub fn round(mut self, scale: u32) -> Self {
        let Ok(surplus @ 1..) = usize::try_from(i64::from(self.scale) - i64::from(scale)) else {
            return self;
        };
        let kept = self.digits.len().checked_sub(surplus);
        let goes_up = kept.is_some_and(|kept| self.digits[kept] >= 5);
        self.digits.truncate(kept.unwrap_or(0));
        if goes_up {
            let nines = self.digits.iter().rev().take_while(|digit| **digit == 9).count();
            let before = self.digits.len() - nines;
            self.digits[before..].fill(0);
            match before.checked_sub(1) {
                Some(last) => self.digits[last] += 1,
                None => self.digits.insert(0, 1),
            }
        }
        Self { scale: scale as i32, ..self }
    }

    /// The digits as an integer, with the point left out.
    pub fn unscaled(&self) -> Result<i128, Problem> {
        if self.digits.len() > I128_DIGITS {
            return Err(Problem::OutOfRange);
        }
        let magnitude = self.digits.iter().fold(0, |sum, digit| sum * 10 + i128::from(*digit));
        Ok(if self.negative { -magnitude } else { magnitude })
    }

    /// [`Self::unscaled`] at any size, in the shortest big-endian two's complement.
    pub(crate) fn unscaled_bytes(&self) -> Vec<u8> {
        let sign = if self.negative { Sign::Minus } else { Sign::Plus };
        BigInt::from_radix_be(sign, &self.digits, 10).unwrap_or_default().to_signed_bytes_be()
    }

    fn without_trailing_zeros(mut self) -> Self {
        while self.digits.last() == Some(&0) {
            self.digits.pop();
            self.scale = self.scale.saturating_sub(1);
        }
        self
    }
}

pub(super) fn whole(text: &str) -> Result<i128, Problem> {
    match Decimal::parse(text)?.fit(None, 0) {
        Err(Problem::Inexact) => Err(Problem::Malformed("a whole number")),
        fitted => fitted?.unscaled(),
    }
}

/// A float keeps a number if it prints as that number again: in its shortest form, or at as many digits as were given.
/// Every number of at most `safe_digits` does, unless it is near the ends of the range.
pub(super) fn float<F>(text: &str, safe_digits: u32) -> Result<F, Problem>
where
    F: FromStr + LowerExp + zmij::Float + Into<f64> + Copy,
{
    let float: F = text.parse().or(Err(Problem::Malformed("a number")))?;
    let is_plain = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-'));
    if is_plain && text.len() <= safe_digits as usize
        || matches!(text, "NaN" | "Infinity" | "-Infinity")
    {
        return Ok(float);
    }
    let mut buffer = zmij::Buffer::new();
    let shortest = float.into().is_finite().then(|| buffer.format_finite(float));
    if shortest == Some(text) {
        return Ok(float);
    }
    let given = Decimal::parse(text)?.without_trailing_zeros();
    let shortest = shortest.ok_or(Problem::OutOfRange)?;
    let is_given = |printed: &str| {
        Decimal::parse(printed).is_ok_and(|it| it.without_trailing_zeros() == given)
    };
    let kept = given.digits.is_empty()
        || is_given(shortest)
        // Two shortest forms can be equally near, and this printer picks the other.
        || is_given(&format!("{float:e}"))
        || is_given(&format!("{float:.*e}", given.digits.len() - 1));
    if kept { Ok(float) } else { Err(Problem::Inexact) }
}

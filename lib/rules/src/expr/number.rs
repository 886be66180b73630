//! One kind of number for ints, doubles and decimals, with exact decimal arithmetic.
//!
//! JSON does not say whether `7` was an int or a double, so no result may depend on it.

use std::{borrow::Cow, cmp::Ordering, num::NonZeroU64};

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};

use super::fault::{Result, fault};

/// Bounds a number's digits and its exponent alike, so that `1e999999999 + 1` allocates nothing.
pub(super) const MAX_DIGITS: usize = 1000;
/// What a quotient that never ends is rounded to: the precision of IEEE 754's decimal128.
const QUOTIENT_DIGITS: NonZeroU64 = NonZeroU64::new(34).unwrap();

#[derive(Clone)]
pub(crate) enum Number<'a> {
    Int(i64),
    /// Any other JSON number, as written.
    Digits(Cow<'a, str>),
    /// One that the record holds in quotes, which a copy keeps.
    Quoted(Cow<'a, str>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl<'a> Number<'a> {
    pub(super) fn from_json(digits: impl Into<Cow<'a, str>>) -> Self {
        let digits = digits.into();
        match digits.parse() {
            Ok(int) if digits != "-0" => Self::Int(int),
            _ => Self::Digits(digits),
        }
    }

    pub(super) fn from_decimal(decimal: &BigDecimal) -> Self {
        Self::from_json(decimal.normalized().to_plain_string())
    }

    pub(super) fn digits(&self) -> Cow<'a, str> {
        match self {
            Self::Int(int) => int.to_string().into(),
            Self::Digits(digits) | Self::Quoted(digits) => digits.clone(),
        }
    }

    pub(super) fn decimal(&self) -> Result<BigDecimal> {
        match self {
            Self::Int(int) => Ok((*int).into()),
            Self::Digits(digits) | Self::Quoted(digits) => parse_decimal(digits)
                .ok_or_else(|| fault(format!("a number has more than {MAX_DIGITS} digits"))),
        }
    }

    /// `None` unless it is whole and fits 64 bits.
    pub(super) fn whole(&self) -> Option<i64> {
        match self {
            Self::Int(int) => Some(*int),
            Self::Digits(_) | Self::Quoted(_) => {
                self.decimal().ok().filter(BigDecimal::is_integer)?.to_i64()
            }
        }
    }

    pub(super) fn compare(&self, other: &Self) -> Result<Ordering> {
        if let (Self::Int(a), Self::Int(b)) = (self, other) {
            return Ok(a.cmp(b));
        }
        // Rounding keeps order, so doubles that differ settle it.
        match self.rounded().partial_cmp(&other.rounded()) {
            Some(Ordering::Equal) | None => Ok(self.decimal()?.cmp(&other.decimal()?)),
            Some(order) => Ok(order),
        }
    }

    fn rounded(&self) -> f64 {
        match self {
            Self::Int(int) => *int as f64,
            Self::Digits(digits) | Self::Quoted(digits) => digits.parse().unwrap_or(f64::NAN),
        }
    }

    pub(super) fn apply(&self, operation: Arithmetic, other: &Self) -> Result<Self> {
        if let (&Self::Int(a), &Self::Int(b)) = (self, other) {
            let exact = match operation {
                Arithmetic::Add => a.checked_add(b),
                Arithmetic::Subtract => a.checked_sub(b),
                Arithmetic::Multiply => a.checked_mul(b),
                Arithmetic::Divide => a.checked_div(b).filter(|quotient| quotient * b == a),
                Arithmetic::Remainder => a.checked_rem(b),
            };
            if let Some(result) = exact {
                return Ok(Self::Int(result));
            }
        }
        let (a, b) = (self.decimal()?, other.decimal()?);
        Ok(Self::from_decimal(&match operation {
            Arithmetic::Add => a + b,
            Arithmetic::Subtract => a - b,
            Arithmetic::Multiply => a * b,
            _ if b.is_zero() => return Err(fault("division by zero")),
            Arithmetic::Remainder => a % b,
            Arithmetic::Divide => {
                let quotient = &a / &b;
                if &quotient * b == a {
                    quotient
                } else {
                    quotient.with_precision_round(QUOTIENT_DIGITS, RoundingMode::HalfUp)
                }
            }
        }))
    }
}

pub(super) fn parse_decimal(text: &str) -> Option<BigDecimal> {
    let decimal: BigDecimal = Some(text).filter(|text| text.len() <= MAX_DIGITS)?.parse().ok()?;
    (decimal.fractional_digit_count().unsigned_abs() <= MAX_DIGITS as u64).then_some(decimal)
}

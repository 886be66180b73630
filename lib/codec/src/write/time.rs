//! Dates and times as text. Every 64-bit count has a form, since producers use the extremes to mean "never".

use penstock_schema::TimeUnit;
use penstock_schema::avro::Logical;

use super::integer;
use crate::DecodeError;
use crate::error::Result;

const SECONDS_PER_DAY: i64 = 86_400;
const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// Turns a count of days or time units into a date, time or timestamp, which may be of another unit.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Temporal {
    /// `None` for days.
    written: Option<TimeUnit>,
    shown: Logical,
}

impl Temporal {
    /// `None` unless what was `written` keeps its meaning as `shown`.
    pub(crate) fn new(written: Logical, shown: Logical) -> Option<Self> {
        match (written, shown) {
            (Logical::Date, Logical::Date | Logical::Timestamp { .. }) => {
                Some(Self { written: None, shown })
            }
            (Logical::Time(unit), Logical::Time(_))
            | (Logical::Timestamp { unit, .. }, Logical::Timestamp { .. }) => {
                Some(Self { written: Some(unit), shown })
            }
            _ => None,
        }
    }

    /// A finer unit than is shown keeps its digits, unless they are zero.
    #[inline]
    pub(crate) fn write(self, out: &mut Vec<u8>, count: i64) {
        let (seconds, nanos) = self.split(count);
        let digits = |unit: TimeUnit| match self.written > Some(unit) {
            true => unit.digits().max(shortest_digits(nanos)),
            false => unit.digits(),
        };
        match self.shown {
            Logical::Timestamp { unit, utc } => timestamp(out, seconds, nanos, digits(unit), utc),
            Logical::Time(unit) => time(out, seconds, nanos, digits(unit)),
            _ => {
                out.push(b'"');
                date(out, seconds.div_euclid(SECONDS_PER_DAY));
                out.push(b'"');
            }
        }
    }

    /// The count in the unit that is shown.
    pub(crate) fn convert(self, count: i64) -> Result<i64> {
        let (Logical::Time(unit) | Logical::Timestamp { unit, .. }) = self.shown else {
            return Ok(count);
        };
        let (seconds, nanos) = self.split(count);
        let total = i128::from(seconds) * i128::from(NANOS_PER_SECOND) + i128::from(nanos);
        let step = i128::from(NANOS_PER_SECOND / unit.per_second());
        let exact = i64::try_from(total / step).ok().filter(|_| total % step == 0);
        exact.ok_or_else(|| {
            DecodeError::new("a time cannot be given exactly in the reader schema's unit")
        })
    }

    #[inline]
    fn split(self, count: i64) -> (i64, u32) {
        // One arm for each unit, so that each divides by a constant.
        let by = |per_second: i64| {
            (
                count.div_euclid(per_second),
                (count.rem_euclid(per_second) * (NANOS_PER_SECOND / per_second)) as u32,
            )
        };
        match self.written {
            None => (count.saturating_mul(SECONDS_PER_DAY), 0),
            Some(TimeUnit::Millis) => by(1_000),
            Some(TimeUnit::Micros) => by(1_000_000),
            Some(TimeUnit::Nanos) => by(NANOS_PER_SECOND),
        }
    }
}

/// The fewest of 0, 3, 6 or 9 fraction digits that show `nanos` exactly.
pub(crate) fn shortest_digits(nanos: u32) -> u32 {
    [0, 3, 6].into_iter().find(|digits| nanos.is_multiple_of(10_u32.pow(9 - digits))).unwrap_or(9)
}

pub(crate) fn timestamp(out: &mut Vec<u8>, seconds: i64, nanos: u32, digits: u32, utc: bool) {
    out.push(b'"');
    date(out, seconds.div_euclid(SECONDS_PER_DAY));
    out.push(b'T');
    clock(out, seconds.rem_euclid(SECONDS_PER_DAY).unsigned_abs());
    fraction(out, nanos, digits);
    if utc {
        out.push(b'Z');
    }
    out.push(b'"');
}

/// A decimal point and the first `digits` of nine; nothing for none.
pub(crate) fn fraction(out: &mut Vec<u8>, nanos: u32, digits: u32) {
    if digits > 0 {
        let nanos = u64::from(nanos);
        let ([a, b], [c, d], [e, f], [g, h]) =
            (pair(nanos / 10_000_000), pair(nanos / 100_000), pair(nanos / 1000), pair(nanos / 10));
        let end = out.len() + 1 + digits as usize;
        out.extend_from_slice(&[b'.', a, b, c, d, e, f, g, h, pair(nanos)[1]]);
        out.truncate(end);
    }
}

/// A database's time is an interval: MySQL's runs from -838:59:59 to 838:59:59.
fn time(out: &mut Vec<u8>, seconds: i64, nanos: u32, digits: u32) {
    out.extend_from_slice(if seconds < 0 { b"\"-" } else { b"\"" });
    let (seconds, nanos) = match seconds < 0 && nanos > 0 {
        true => (seconds + 1, NANOS_PER_SECOND as u32 - nanos),
        false => (seconds, nanos),
    };
    clock(out, seconds.unsigned_abs());
    fraction(out, nanos, digits);
    out.push(b'"');
}

fn clock(out: &mut Vec<u8>, seconds: u64) {
    let hours = seconds / 3600;
    if hours > 99 {
        integer(out, hours / 100);
    }
    let ([a, b], [c, d], [e, f]) = (pair(hours), pair(seconds / 60 % 60), pair(seconds % 60));
    out.extend_from_slice(&[a, b, b':', c, d, b':', e, f]);
}

/// The Gregorian date, by counting 400-year cycles of years that start in March, so that a leap day comes last.
fn date(out: &mut Vec<u8>, days_since_1970: i64) {
    const DAYS_PER_CYCLE: i64 = 146_097;
    const MARCH_OF_YEAR_0_TO_1970: i64 = 719_468;
    let days = days_since_1970 + MARCH_OF_YEAR_0_TO_1970;
    let in_cycle = days.rem_euclid(DAYS_PER_CYCLE).unsigned_abs();
    let years = (in_cycle - in_cycle / 1460 + in_cycle / 36_524 - in_cycle / 146_096) / 365;
    let in_year = in_cycle - (365 * years + years / 4 - years / 100);
    let from_march = (5 * in_year + 2) / 153;
    let (month, day) = ((from_march + 2) % 12 + 1, in_year - (153 * from_march + 2) / 5 + 1);
    let year = days.div_euclid(DAYS_PER_CYCLE) * 400 + years as i64 + i64::from(month <= 2);

    let size = year.unsigned_abs();
    if !(0..=9999).contains(&year) {
        out.push(if year < 0 { b'-' } else { b'+' });
        if size > 9999 {
            integer(out, size / 10_000);
        }
    }
    let ([a, b], [c, d], [e, f], [g, h]) = (pair(size / 100), pair(size), pair(month), pair(day));
    out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
}

/// The last two decimal digits.
#[inline]
fn pair(value: u64) -> [u8; 2] {
    let value = (value % 100) as u8;
    [b'0' + value / 10, b'0' + value % 10]
}

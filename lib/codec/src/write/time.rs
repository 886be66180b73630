//! Dates and times as text. Every 64-bit count has a form, since producers use the extremes to mean "never".

use penstock_schema::TimeUnit;
use penstock_schema::avro::Logical;
use penstock_schema::debezium::Infinity;

use super::integer;
use crate::DecodeError;
use crate::direct::Typed;
use crate::error::Result;

const SECONDS_PER_DAY: i64 = 86_400;
const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// Every count that stands for infinity is further than this from 1970, and no ordinary one is.
const DISTANT_SECONDS: u64 = 1 << 43;
/// Appended whole, filled in and cut to length, which is quicker than appending each part.
const TEMPLATE: [u8; 32] = *b"\"0000-00-00T00:00:00.000000000Z\"";
/// Where the template's date ends, and its seconds.
const DATE: usize = 11;
const CLOCK: usize = 20;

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
        if seconds.unsigned_abs() > DISTANT_SECONDS && self.write_infinity(out, count) {
            return;
        }
        let digits = |unit: TimeUnit| match self.written > Some(unit) {
            true => unit.digits().max(shortest_digits(nanos)),
            false => unit.digits(),
        };
        match self.shown {
            Logical::Timestamp { unit, utc, .. } => {
                timestamp(out, seconds, nanos, digits(unit), utc)
            }
            Logical::Time(unit) => time(out, seconds, nanos, digits(unit)),
            _ => {
                let end = start_with_date(out, seconds.div_euclid(SECONDS_PER_DAY)) + DATE;
                out[end] = b'"';
                out.truncate(end + 1);
            }
        }
    }

    /// Says whether the count was one that stands for infinity.
    #[cold]
    fn write_infinity(self, out: &mut Vec<u8>, count: i64) -> bool {
        let infinity = match (self.written, self.shown) {
            (_, Logical::Time(_)) => None,
            (Some(unit), _) => Infinity::of_count(count, unit),
            (None, _) => Infinity::of_days(count),
        };
        let Some(infinity) = infinity else { return false };
        out.extend([b"\"", infinity.as_str().as_bytes(), b"\""].concat());
        true
    }

    #[inline]
    pub(crate) fn typed(self, count: i64) -> Option<Typed<'static>> {
        let (seconds, nanos) = self.split(count);
        match self.shown {
            Logical::Timestamp { .. } => Some(Typed::Timestamp { seconds, nanos }),
            Logical::Date => Some(Typed::Date(count)),
            _ => None,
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
    let start = start_with_date(out, seconds.div_euclid(SECONDS_PER_DAY));
    let text = &mut out[start..][..TEMPLATE.len()];
    let in_day = seconds.rem_euclid(SECONDS_PER_DAY) as u32;
    put_clock(&mut text[DATE + 1..], in_day / 3600, in_day % 3600);
    let mut end = CLOCK + put_fraction(&mut text[CLOCK..], nanos, digits);
    text[end] = b'Z';
    end += usize::from(utc);
    text[end] = b'"';
    out.truncate(start + end + 1);
}

/// A decimal point and the first `digits` of nine; nothing for none.
pub(crate) fn fraction(out: &mut Vec<u8>, nanos: u32, digits: u32) {
    let mut text = [b'.'; 10];
    let length = put_fraction(&mut text, nanos, digits);
    out.extend_from_slice(&text[..length]);
}

/// `text` starts with the point. Returns how much of it counts.
#[inline(always)]
fn put_fraction(text: &mut [u8], nanos: u32, digits: u32) -> usize {
    let mut put_three = |at: usize, value: u32| {
        text[at] = b'0' + (value / 100) as u8;
        put_pair(text, at + 1, value % 100);
    };
    put_three(1, nanos / 1_000_000);
    if digits > 3 {
        put_three(4, nanos / 1000 % 1000);
        put_three(7, nanos % 1000);
    }
    if digits == 0 { 0 } else { 1 + digits.min(9) as usize }
}

/// A database's time is an interval: MySQL's runs from -838:59:59 to 838:59:59.
fn time(out: &mut Vec<u8>, seconds: i64, nanos: u32, digits: u32) {
    out.extend_from_slice(if seconds < 0 { b"\"-" } else { b"\"" });
    let (seconds, nanos) = match seconds < 0 && nanos > 0 {
        true => (seconds + 1, NANOS_PER_SECOND as u32 - nanos),
        false => (seconds, nanos),
    };
    let (hours, in_hour) = (seconds.unsigned_abs() / 3600, seconds.unsigned_abs() % 3600);
    if hours > 99 {
        integer(out, hours / 100);
    }
    let mut text = *b"00:00:00";
    put_clock(&mut text, (hours % 100) as u32, in_hour as u32);
    out.extend_from_slice(&text);
    fraction(out, nanos, digits);
    out.push(b'"');
}

#[inline(always)]
fn put_clock(text: &mut [u8], hours: u32, seconds: u32) {
    put_pair(text, 0, hours);
    put_pair(text, 3, seconds / 60);
    put_pair(text, 6, seconds % 60);
}

/// Appends the template with its date filled in, and returns where it starts.
#[inline(always)]
fn start_with_date(out: &mut Vec<u8>, days_since_1970: i64) -> usize {
    let (year, month, day) = civil(days_since_1970);
    let (mut opening, mut digits) = (b'"', year as u32);
    if !(0..=9999).contains(&year) {
        (opening, digits) =
            (start_of_distant_year(out, year), (year.unsigned_abs() % 10_000) as u32);
    }
    let start = out.len();
    out.extend_from_slice(&TEMPLATE);
    let text = &mut out[start..][..DATE];
    text[0] = opening;
    put_pair(text, 1, digits / 100);
    put_pair(text, 3, digits % 100);
    put_pair(text, 6, month);
    put_pair(text, 9, day);
    start
}

/// Writes what comes before the year's last four digits, but for one byte that takes the place of the template's quote.
#[cold]
fn start_of_distant_year(out: &mut Vec<u8>, year: i64) -> u8 {
    out.extend_from_slice(if year < 0 { b"\"-" } else { b"\"+" });
    if year.unsigned_abs() > 9999 {
        integer(out, year.unsigned_abs() / 10_000);
    }
    out.pop().expect("a sign was written")
}

/// The Gregorian year, month and day. It counts 400-year cycles of years that start in March, so that a leap day comes
/// last, and finds the month by one multiplication, after Neri and Schneider.
#[inline(always)]
fn civil(days_since_1970: i64) -> (i64, u32, u32) {
    const DAYS_PER_CYCLE: i64 = 146_097;
    const DAYS_PER_FOUR_YEARS: u32 = 1461;
    const MARCH_OF_YEAR_0_TO_1970: i64 = 719_468;
    let days = days_since_1970 + MARCH_OF_YEAR_0_TO_1970;
    // In quarters of a day, every century is equally long, and so is every year of a century.
    let in_cycle = 4 * days.rem_euclid(DAYS_PER_CYCLE) as u32 + 3;
    let (centuries, in_century) =
        (in_cycle / DAYS_PER_CYCLE as u32, (in_cycle % DAYS_PER_CYCLE as u32) | 3);
    let (years, in_year) = (in_century / DAYS_PER_FOUR_YEARS, in_century % DAYS_PER_FOUR_YEARS / 4);
    let month_and_day = 2141 * in_year + 197_913;
    let (month, day) = (month_and_day >> 16, (month_and_day & 0xFFFF) / 2141 + 1);
    let (month, years) = if month > 12 { (month - 12, years + 1) } else { (month, years) };
    (days.div_euclid(DAYS_PER_CYCLE) * 400 + i64::from(100 * centuries + years), month, day)
}

/// `value` is below 100.
#[inline(always)]
fn put_pair(text: &mut [u8], at: usize, value: u32) {
    // Longer than it need be, so that a mask stands in for the bounds check.
    const PAIRS: [[u8; 2]; 128] = {
        let (mut pairs, mut value) = ([[0; 2]; 128], 0);
        while value < 100 {
            pairs[value as usize] = [b'0' + value / 10, b'0' + value % 10];
            value += 1;
        }
        pairs
    };
    text[at..at + 2].copy_from_slice(&PAIRS[value as usize & 127]);
}

//! Dates and times from their text. Avro's years and databases' times reach further than calendar libraries do.

use std::ops::RangeInclusive;

use penstock_schema::TimeUnit;
use penstock_schema::debezium::Infinity;

use super::Problem;

pub(super) const NANOS_PER_SECOND: i128 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = 86_400;

pub(super) fn date(text: &str) -> Result<i128, Problem> {
    let mut scanner = Scanner(text.as_bytes());
    let days = scanner.date().filter(|_| scanner.0.is_empty());
    let days = days.or_else(|| Some(Infinity::of_text(text)?.days().into()));
    days.map(i128::from).ok_or(Problem::Malformed("a date such as 2026-01-31"))
}

pub(super) fn time(text: &str, unit: TimeUnit) -> Result<i128, Problem> {
    let mut scanner = Scanner(text.as_bytes());
    let sign = if scanner.take(b"-").is_some() { -1 } else { 1 };
    let clock = scanner.clock(2..=10).filter(|_| scanner.0.is_empty());
    let (seconds, fraction) = clock.ok_or(Problem::Malformed("a time such as 09:47:25.000"))?;
    Ok(sign * in_units(seconds.into(), fraction, unit)?)
}

pub(super) fn timestamp(text: &str, unit: TimeUnit, utc: bool) -> Result<i128, Problem> {
    let mut scanner = Scanner(text.as_bytes());
    let mut read = || {
        let days = scanner.date()?;
        scanner.take(b"Tt ")?;
        let (seconds, fraction) = scanner.clock(2..=2).filter(|clock| clock.0 < SECONDS_PER_DAY)?;
        let ahead = if utc { scanner.zone()? } else { 0 };
        let seconds = i128::from(days) * i128::from(SECONDS_PER_DAY) + i128::from(seconds - ahead);
        scanner.0.is_empty().then_some((seconds, fraction))
    };
    let moment = read();
    if let (None, Some(infinity)) = (moment, Infinity::of_text(text)) {
        return infinity.count(unit).map(i128::from).ok_or(Problem::OutOfRange);
    }
    let (seconds, fraction) = moment.ok_or(Problem::Malformed(if utc {
        "a timestamp with a zone, such as 2026-01-31T09:47:25Z"
    } else {
        "a timestamp without a zone, such as 2026-01-31T09:47:25"
    }))?;
    in_units(seconds, fraction, unit)
}

fn in_units(seconds: i128, fraction: &[u8], unit: TimeUnit) -> Result<i128, Problem> {
    let (kept, beyond) = fraction.split_at(fraction.len().min(unit.digits() as usize));
    if beyond.iter().any(|digit| *digit != b'0') {
        return Err(Problem::Inexact);
    }
    let units = value_of(kept) * 10_i64.pow(unit.digits() - kept.len() as u32);
    Ok(seconds * i128::from(unit.per_second()) + i128::from(units))
}

fn value_of(digits: &[u8]) -> i64 {
    digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'))
}

struct Scanner<'a>(&'a [u8]);

impl<'a> Scanner<'a> {
    fn take(&mut self, any_of: &[u8]) -> Option<u8> {
        let (first, rest) = self.0.split_first().filter(|(first, _)| any_of.contains(first))?;
        self.0 = rest;
        Some(*first)
    }

    fn digits(&mut self, count: RangeInclusive<usize>) -> Option<&'a [u8]> {
        let length = self.0.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, rest) = self.0.split_at(length);
        self.0 = rest;
        count.contains(&length).then_some(digits)
    }

    fn two_digits(&mut self, after: &[u8], allowed: RangeInclusive<i64>) -> Option<i64> {
        self.take(after)?;
        self.digits(2..=2).map(value_of).filter(|value| allowed.contains(value))
    }

    /// Days since 1970.
    fn date(&mut self) -> Option<i64> {
        let year = match self.take(b"+-") {
            None => value_of(self.digits(4..=4)?),
            Some(b'+') => value_of(self.digits(4..=12)?),
            Some(_) => -value_of(self.digits(4..=12)?),
        };
        let month = self.two_digits(b"-", 1..=12)?;
        let day = self.two_digits(b"-", 1..=31)?;
        // The calendar repeats every 400 years, which brings any year within the library's range.
        const DAYS_PER_CYCLE: i64 = 146_097;
        let within_cycle =
            jiff::civil::Date::new(year.rem_euclid(400) as i16, month as i8, day as i8).ok()?;
        let days = within_cycle.duration_since(jiff::civil::date(1970, 1, 1)).as_hours() / 24;
        Some(year.div_euclid(400) * DAYS_PER_CYCLE + days)
    }

    /// Whole seconds, and the digits of the fraction.
    fn clock(&mut self, hour_digits: RangeInclusive<usize>) -> Option<(i64, &'a [u8])> {
        let hours = value_of(self.digits(hour_digits)?);
        let minutes = hours * 60 + self.two_digits(b":", 0..=59)?;
        let seconds = minutes * 60 + self.two_digits(b":", 0..=59)?;
        let fraction = if self.take(b".").is_some() { self.digits(1..=usize::MAX)? } else { &[] };
        Some((seconds, fraction))
    }

    /// Seconds ahead of UTC.
    fn zone(&mut self) -> Option<i64> {
        if self.take(b"Zz").is_some() {
            return Some(0);
        }
        let sign = if self.0.starts_with(b"-") { -1 } else { 1 };
        Some(sign * (self.two_digits(b"+-", 0..=23)? * 60 + self.two_digits(b":", 0..=59)?) * 60)
    }
}

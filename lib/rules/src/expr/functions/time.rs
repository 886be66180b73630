//! Parsing and formatting of times. The zone database is built in, so a laptop and a pod agree.

use std::fmt::Write;

use chrono::{
    DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Utc,
    format::{Fixed, Item, Parsed, StrftimeItems},
};
use chrono_tz::Tz;
use penstock_schema::debezium::Infinity;

use super::Call;
use crate::expr::{
    fault::{Result, expected, fault, fault_with},
    value::Value,
};

/// A timestamp, or a string as Penstock writes timestamps and dates. One with no zone is in UTC. An infinite
/// one is the first or last time that there is.
pub(in crate::expr) fn to_time(value: &Value<'_>) -> Result<DateTime<Utc>> {
    match value {
        Value::Time(time) => Ok(*time),
        Value::Text(text) if let Some(infinity) = Infinity::of_text(text) => Ok(match infinity {
            Infinity::Past => DateTime::<Utc>::MIN_UTC,
            Infinity::Future => DateTime::<Utc>::MAX_UTC,
        }),
        Value::Text(text) => text
            .parse::<DateTime<Utc>>()
            .or_else(|_| text.parse::<NaiveDateTime>().map(|local| local.and_utc()))
            .or_else(|_| {
                text.parse::<NaiveDate>().map(|date| date.and_time(NaiveTime::MIN).and_utc())
            })
            .map_err(|_| fault_with("the string is not an RFC 3339 time", text)),
        _ => Err(expected("a time", value)),
    }
}

pub(in crate::expr) fn infinity(time: DateTime<Utc>) -> Option<Infinity> {
    let past = (time == DateTime::<Utc>::MIN_UTC).then_some(Infinity::Past);
    past.or((time == DateTime::<Utc>::MAX_UTC).then_some(Infinity::Future))
}

/// For a result that is a number or a duration, neither of which can be infinite.
pub(in crate::expr) fn to_finite_time(value: &Value<'_>) -> Result<DateTime<Utc>> {
    let time = to_time(value)?;
    infinity(time).map_or(Ok(time), |it| Err(fault_with("the time is infinite", it.as_str())))
}

/// The time that a string holds, if it is an RFC 3339 timestamp. Most other strings are told by one byte.
#[inline]
pub(in crate::expr) fn instant(text: &str) -> Option<DateTime<Utc>> {
    const DATE_LENGTH: usize = "2026-01-31".len();
    let text = Some(text).filter(|text| text.as_bytes().get(DATE_LENGTH) == Some(&b'T'))?;
    DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc())
}

pub(in crate::expr) fn zone(name: &str) -> Result<Tz> {
    name.parse()
        .map_err(|_| fault_with("the zone is not a name such as UTC or Europe/Madrid", name))
}

pub(in crate::expr) fn layout(text: &str) -> Result<Vec<Item<'_>>> {
    let items = StrftimeItems::new(text).parse().ok().filter(|_| text.contains('%'));
    items.ok_or_else(|| fault_with("the layout is not strftime's, such as %Y-%m-%d %H:%M:%S", text))
}

fn from_millis<'a>(millis: Option<i64>) -> Result<Value<'a>> {
    millis
        .and_then(DateTime::from_timestamp_millis)
        .map(Value::Time)
        .ok_or_else(|| fault("the time is out of range"))
}

/// A number counts seconds, as in CEL.
pub(super) fn timestamp<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    /// The end of the year 9999. Any present time in milliseconds lies beyond it.
    const MAX_SECONDS: i64 = 253_402_300_799;
    match &call.arguments[0] {
        number @ Value::Number(_) => match number.as_whole()? {
            ..=MAX_SECONDS => from_millis(number.as_whole()?.checked_mul(1000)),
            _ => Err(fault(
                "the number is too large for seconds; for milliseconds use fromUnixMillis",
            )),
        },
        other => to_time(other).map(Value::Time),
    }
}

pub(super) fn from_unix_millis<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    from_millis(Some(call.arguments[0].as_whole()?))
}

pub(super) fn to_unix_millis<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    Ok(Value::int(to_finite_time(&call.arguments[0])?.timestamp_millis()))
}

pub(super) fn parse<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let (text, items) = (call.text(0)?, layout(call.text(1)?)?);
    let zone = call.optional_text(2)?.map(zone).transpose()?;
    let mut parsed = Parsed::new();
    let fits = chrono::format::parse(&mut parsed, text, items.iter()).is_ok();
    let skips_zone = items.contains(&Item::Fixed(Fixed::TimezoneName));
    if fits && skips_zone && zone.is_none() && parsed.offset().is_none() {
        return Err(fault("a name that %Z reads, such as CST, is ambiguous; give the zone too"));
    }
    let time = fits.then(|| to_instant(parsed, zone.unwrap_or(Tz::UTC))).flatten();
    time.map(Value::Time).ok_or_else(|| fault_with("the string does not fit the layout", text))
}

fn to_instant(mut parsed: Parsed, zone: Tz) -> Option<DateTime<Utc>> {
    if parsed.timestamp().is_none() {
        // A layout may stop at the day or the hour. A part that it did give refuses to be set again.
        if parsed.hour_mod_12().is_none() {
            parsed.set_hour(0).ok()?;
        }
        let _ = parsed.set_minute(0);
    }
    if parsed.offset().is_some() || parsed.timestamp().is_some() {
        return parsed.to_datetime().ok().map(|time| time.to_utc());
    }
    // Of an hour that comes twice the first is taken, and one that is skipped runs on as if the clocks had not changed.
    let local = parsed.to_naive_datetime_with_offset(0).ok()?;
    let at = |local: NaiveDateTime| {
        zone.from_local_datetime(&local).earliest().map(|time| time.to_utc())
    };
    at(local).or_else(|| at(local.checked_add_signed(TimeDelta::hours(1))?))
}

pub(super) fn format<'a>(call: &Call<'_, 'a>) -> Result<Value<'a>> {
    let items = layout(call.text(1)?)?;
    let time = to_time(&call.arguments[0])?;
    if let Some(infinity) = infinity(time) {
        return Ok(Value::text(infinity.as_str()));
    }
    let time = time.with_timezone(&call.optional_text(2)?.map_or(Ok(Tz::UTC), zone)?);
    let mut text = String::new();
    write!(text, "{}", time.format_with_items(items.iter()))
        .map_err(|_| fault("the layout is for parsing only"))?;
    Ok(Value::text(text))
}

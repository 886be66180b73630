//! Writes a JSON value as the text that a column's type reads.
//!
//! A database rounds a number or a time that has too many digits, cuts a string's trailing spaces, and guesses what
//! `01/02/03` means, all with no error. So each of those is refused here.

use std::borrow::Cow;

use penstock_codec::read::{Problem, Reader, SchemaMismatch, Token};
use penstock_schema::TimeUnit;

use super::{Base, Dialect, SqlType, types::REDSHIFT_TEXT_BYTES};

type Result<T = ()> = std::result::Result<T, SchemaMismatch>;

const MICROS_PER_DAY: i64 = 86_400_000_000;
const INFINITE_TIMES: [&str; 2] = ["infinity", "-infinity"];
const NOT_NUMBERS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// What the schema says of a value, where its JSON leaves a doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A string is base64 in a `bytea` column, and a JSON string in a JSON column.
    Any,
    /// A string is its own bytes in a `bytea` column, and holds the document in a JSON column.
    Text,
}

/// The value must not be null. After a mismatch, `out` may hold part of it.
#[inline]
pub fn write_value(
    json: &mut Reader<'_>,
    source: Source,
    ty: &SqlType,
    dialect: Dialect,
    out: &mut Vec<u8>,
) -> Result {
    if ty.is_array {
        return array(json, source, &ty.base, dialect, out);
    }
    let mut ahead = json.clone();
    match as_it_is(&mut ahead, &ty.base) {
        Some(text) => {
            out.extend_from_slice(text.as_bytes());
            *json = ahead;
            Ok(())
        }
        None => scalar(json, source, &ty.base, dialect, out),
    }
}

/// Most numbers and timestamps show by their form alone that they fit, and need not be parsed.
#[inline]
fn as_it_is<'j>(json: &mut Reader<'j>, base: &Base) -> Option<&'j str> {
    let (most, has_fraction) = match base {
        Base::Integer => (9, false),
        Base::BigInt => (18, false),
        Base::Double => (f64::DIGITS as usize, true),
        Base::Timestamp(6) | Base::TimestampTz(6) => {
            let text = json.raw().ok()?.strip_prefix('"')?.strip_suffix('"')?;
            return is_plain_utc(text.as_bytes()).then_some(text);
        }
        _ => return None,
    };
    let text = json.raw().ok()?;
    // A negative integer takes the long way, which writes -0 as 0.
    let is_plain =
        |byte: u8| byte.is_ascii_digit() || (has_fraction && matches!(byte, b'.' | b'-'));
    (text.len() <= most && text.bytes().all(is_plain)).then_some(text)
}

/// The database refuses a day that its month lacks, but would carry an hour 24 or a second 60 over.
fn is_plain_utc(text: &[u8]) -> bool {
    const FORM: &[u8; 19] = b"9999-19-39T29:59:59";
    let Some((start, rest)) = text.split_first_chunk::<19>() else { return false };
    let fits = |(byte, most): (&u8, &u8)| {
        byte == most || (most.is_ascii_digit() && (b'0'..*most).contains(byte))
    };
    let is_exact = match rest {
        b"Z" => true,
        [b'.', digits @ .., b'Z'] => {
            (1..=6).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit)
        }
        _ => false,
    };
    is_exact
        && start.iter().zip(FORM).all(fits)
        && !start.starts_with(b"0000")
        && [start[11], start[12]] < *b"24"
}

fn array(
    json: &mut Reader<'_>,
    source: Source,
    base: &Base,
    dialect: Dialect,
    out: &mut Vec<u8>,
) -> Result {
    out.push(b'{');
    json.array(|json, index| {
        if index > 0 {
            out.push(b',');
        }
        if json.null()? {
            out.extend(b"NULL");
            return Ok(());
        }
        out.push(b'"');
        let start = out.len();
        scalar(json, source, base, dialect, out)?;
        if out[start..].iter().any(|byte| matches!(byte, b'"' | b'\\')) {
            for byte in out.split_off(start) {
                out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
                out.push(byte);
            }
        }
        out.push(b'"');
        Ok(())
    })?;
    out.push(b'}');
    Ok(())
}

fn scalar(
    json: &mut Reader<'_>,
    source: Source,
    base: &Base,
    dialect: Dialect,
    out: &mut Vec<u8>,
) -> Result {
    let is_number = matches!(
        base,
        Base::SmallInt
            | Base::Integer
            | Base::BigInt
            | Base::Real
            | Base::Double
            | Base::Numeric(_)
    );
    // A postcode or a phone number, which as a number would lose its start.
    if is_number
        && json.peek()? == Token::String
        && matches!(json.clone().string()?.as_bytes(), [b'0' | b'+', b'0'..=b'9', ..])
    {
        return Err(Problem::Malformed("a number without a leading 0 or +").into());
    }
    let mut integer = itoa::Buffer::new();
    let text: Cow<'_, str> = match *base {
        Base::Boolean => if json.boolean()? { "true" } else { "false" }.into(),
        Base::SmallInt => integer.format(json.integer::<i16>()?).into(),
        Base::Integer => integer.format(json.integer::<i32>()?).into(),
        Base::BigInt => integer.format(json.integer::<i64>()?).into(),
        Base::Real => json.clone().float32().and_then(|_| json.plain_text())?,
        Base::Double => json.clone().float64().and_then(|_| json.plain_text())?,
        Base::Numeric(digits) => numeric(json, digits, dialect)?,
        Base::Text => string(json, None, dialect)?,
        Base::Varchar(length) | Base::Char(length) => string(json, Some(length), dialect)?,
        Base::Uuid => uuid(json.string()?)?,
        Base::Bytea => return bytes(json, source, out),
        Base::Date | Base::Timestamp(_) | Base::TimestampTz(_) => moment(json, base, dialect)?,
        Base::Time(digits) => {
            let text = json.clone().string()?;
            if !(0..=MICROS_PER_DAY).contains(&json.time(TimeUnit::Micros)?) {
                return Err(Problem::OutOfRange.into());
            }
            fraction_fits(&text, digits)?;
            text
        }
        Base::Json | Base::Jsonb if source == Source::Text => string(json, None, dialect)?,
        Base::Json | Base::Jsonb => json.raw()?.into(),
        Base::Other(ref name) => other(json, name, dialect)?,
    };
    out.extend_from_slice(text.as_bytes());
    Ok(())
}

#[inline]
fn string<'j>(json: &mut Reader<'j>, most: Option<u32>, dialect: Dialect) -> Result<Cow<'j, str>> {
    let text = json.plain_text()?;
    // In JSON a NUL is always escaped, and text that had no escape is borrowed.
    if matches!(&text, Cow::Owned(text) if text.contains('\0')) {
        return Err(Problem::Malformed("text without NUL").into());
    }
    let (limit, unit) = match dialect {
        Dialect::Postgres => (most.unwrap_or(u32::MAX) as usize, "characters"),
        Dialect::Redshift => (most.unwrap_or(REDSHIFT_TEXT_BYTES) as usize, "bytes"),
    };
    if text.len() > limit && (dialect == Dialect::Redshift || text.chars().count() > limit) {
        return Err(Problem::TooLarge { limit, unit }.into());
    }
    Ok(text)
}

fn numeric<'j>(
    json: &mut Reader<'j>,
    digits: Option<(u32, i32)>,
    dialect: Dialect,
) -> Result<Cow<'j, str>> {
    let mut again = json.clone();
    let text = json.plain_text()?;
    let unsigned = text.strip_prefix('-').unwrap_or(&text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let is_plain =
        !whole.is_empty() && whole.bytes().chain(fraction.bytes()).all(|it| it.is_ascii_digit());
    let is_short = digits.is_none_or(|(precision, scale)| {
        let (precision, scale) = (i64::from(precision), i64::from(scale));
        fraction.len() as i64 <= scale && whole.len() as i64 <= precision - scale
    });
    if (is_plain && is_short) || (dialect == Dialect::Postgres && NOT_NUMBERS.contains(&&*text)) {
        return Ok(text);
    }
    let number = again.decimal()?;
    if let Some((precision, scale)) = digits {
        // A negative scale rounds to tens, hundreds and so on.
        let zeros = scale.min(0).unsigned_abs();
        let number = number.fit(Some(precision + zeros), scale.max(0).unsigned_abs())?;
        if zeros > 0 && number.unscaled()? % 10_i128.saturating_pow(zeros) != 0 {
            return Err(Problem::Inexact.into());
        }
    }
    Ok(text)
}

/// In lower case, so that one key has one text.
fn uuid(text: Cow<'_, str>) -> Result<Cow<'_, str>> {
    let digits = || text.bytes().filter(|byte| *byte != b'-');
    if digits().count() != 32 || !digits().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Problem::Malformed("a UUID").into());
    }
    let has_capitals = digits().any(|byte| byte.is_ascii_uppercase());
    Ok(if has_capitals { text.to_ascii_lowercase().into() } else { text })
}

fn bytes(json: &mut Reader<'_>, source: Source, out: &mut Vec<u8>) -> Result {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    let bytes = match source {
        Source::Any => json.bytes()?,
        Source::Text => json.string()?.into_owned().into_bytes(),
    };
    out.extend(b"\\x");
    out.extend(bytes.iter().flat_map(|it| [HEX[usize::from(it >> 4)], HEX[usize::from(it & 15)]]));
    Ok(())
}

/// A bare number is refused, since nothing says what it counts.
fn moment<'j>(json: &mut Reader<'j>, base: &Base, dialect: Dialect) -> Result<Cow<'j, str>> {
    let mut again = json.clone();
    let text = json.string()?;
    if INFINITE_TIMES.contains(&&*text) {
        return if dialect == Dialect::Postgres {
            Ok(text)
        } else {
            Err(Problem::OutOfRange.into())
        };
    }
    match *base {
        Base::TimestampTz(digits) => {
            again.timestamp(TimeUnit::Micros, true)?;
            fraction_fits(&text, digits)?;
        }
        Base::Timestamp(digits) => {
            let clock = text.split_once(':').map_or("", |(_, clock)| clock);
            let has_offset = clock.contains(['+', '-']);
            let micros =
                again.timestamp(TimeUnit::Micros, has_offset || clock.ends_with(['Z', 'z']))?;
            fraction_fits(&text, digits)?;
            // The database would drop the offset, and keep the clock's time.
            if has_offset {
                let in_utc = jiff::Timestamp::from_microsecond(micros).ok();
                let in_utc = in_utc.filter(|it| it.to_zoned(jiff::tz::TimeZone::UTC).year() > 0);
                return Ok(in_utc.ok_or(Problem::OutOfRange)?.to_string().into());
            }
        }
        _ => drop(again.date()?),
    }
    Ok(with_era(text))
}

/// SQL has no signed year and no year 0: the year before 1 is 1 BC.
fn with_era(text: Cow<'_, str>) -> Cow<'_, str> {
    if !text.starts_with(['+', '-']) && !text.starts_with("0000") {
        return text;
    }
    let (year, rest) = text.split_at(text[1..].find('-').map_or(0, |at| at + 1));
    match year.parse::<i64>().unwrap_or_default() {
        year @ 1.. => format!("{year:04}{rest}").into(),
        year => format!("{:04}{rest} BC", 1 - year).into(),
    }
}

fn fraction_fits(text: &str, digits: u32) -> Result {
    let fraction = text.rsplit_once('.').map_or("", |(_, fraction)| fraction);
    let mut beyond = fraction.bytes().take_while(u8::is_ascii_digit).skip(digits as usize);
    if beyond.any(|digit| digit != b'0') { Err(Problem::Inexact.into()) } else { Ok(()) }
}

/// The database judges these, but for the few that it would round or cut.
fn other<'j>(json: &mut Reader<'j>, name: &str, dialect: Dialect) -> Result<Cow<'j, str>> {
    let is_string = json.peek()? == Token::String;
    let text = string(json, None, dialect)?;
    let digits = name.split_once('(').and_then(|(_, rest)| rest.chars().next()?.to_digit(10));
    match name.split([' ', '(']).next().unwrap_or_default() {
        "super" | "varbyte" | "binary" if dialect == Dialect::Redshift => {
            return Err(Problem::Malformed("of a type that can be written to this column").into());
        }
        // A bare number would count seconds, and Debezium's counts microseconds.
        "interval" if !is_string => {
            return Err(Problem::Malformed("a duration such as P1DT2H, which Debezium sends with `interval.handling.mode: string`").into());
        }
        "time" if !text.contains(['+', '-']) && !text.ends_with(['Z', 'z']) => {
            return Err(Problem::Malformed("a time with its offset from UTC").into());
        }
        "interval" | "time" => fraction_fits(&text, digits.unwrap_or(6))?,
        "money" => fraction_fits(&text, 2)?,
        "name" if text.len() > 63 => {
            return Err(Problem::TooLarge { limit: 63, unit: "bytes" }.into());
        }
        "\"char\"" if text.len() > 1 => {
            return Err(Problem::TooLarge { limit: 1, unit: "byte" }.into());
        }
        _ => {}
    }
    Ok(text)
}

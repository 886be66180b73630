//! The messages whose JSON is not an object of their fields.

use std::ops::{Range, RangeInclusive};

use penstock_schema::protobuf::WellKnown;

use super::Message;
use super::run::Run;
use crate::DecodeError;
use crate::error::Result;
use crate::write::{self, Decimal, deeper};

/// The years 1 to 9999.
const TIMESTAMP_SECONDS: RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;
/// Ten thousand years.
const MAX_DURATION_SECONDS: u64 = 315_576_000_000;
const MAX_NANOS: u32 = 999_999_999;

impl Run<'_> {
    pub(super) fn well_known(
        &mut self,
        kind: WellKnown,
        message: &Message,
        found: Range<usize>,
        depth: usize,
    ) -> Result {
        match kind {
            WellKnown::Wrapper => self.field(&message.fields[0], found, depth),
            WellKnown::Value => match self.scanner.found[found.clone()].first() {
                Some(member) => self.field(&message.fields[member.slot as usize], found, depth),
                None => {
                    self.out.extend_from_slice(b"null");
                    Ok(())
                }
            },
            WellKnown::Any => self.any(self.scalars(found), deeper(depth)?),
            WellKnown::Timestamp => self.timestamp(self.scalars(found)),
            WellKnown::Duration => self.duration(self.scalars(found)),
            WellKnown::FieldMask => self.field_mask(found),
            WellKnown::Decimal => self.decimal(self.scalars(found)),
        }
    }

    /// The bits of a message's first few fields.
    pub(super) fn scalars<const N: usize>(&self, mut found: Range<usize>) -> [u64; N] {
        std::array::from_fn(|slot| {
            self.scanner.last(self.scanner.split_slot(&mut found, slot as u32))
        })
    }

    fn any(&mut self, [url, value]: [u64; 2], depth: usize) -> Result {
        let (url, bytes) = (self.scanner.bytes(url), self.scanner.bytes(value));
        if url.is_empty() && bytes.is_empty() {
            self.out.extend_from_slice(b"{}");
            return Ok(());
        }
        self.out.extend_from_slice(br#"{"@type":"#);
        write::string(self.out, url)?;
        self.out.push(b',');
        let name = url.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        let part = self.scanner.push_part(value);
        match self.plan.by_name.get(name).map(|&index| (index, &self.plan.messages[index])) {
            Some((_, message @ Message { well_known: None, .. })) => {
                let found = self.scanner.scan(message, part, depth)?;
                return self.members(message, found, depth);
            }
            Some((index, _)) => {
                self.out.extend_from_slice(br#""value":"#);
                self.message(index, part, depth)?;
            }
            None => {
                self.out.extend_from_slice(br#""value":"#);
                write::base64(self.out, bytes);
            }
        }
        self.out.push(b'}');
        Ok(())
    }

    fn timestamp(&mut self, fields: [u64; 2]) -> Result {
        let (seconds, nanos) = instant(fields)?;
        write::timestamp(self.out, seconds, nanos, write::shortest_digits(nanos), true);
        Ok(())
    }

    fn duration(&mut self, [seconds, nanos]: [u64; 2]) -> Result {
        let (seconds, nanos) = (seconds.cast_signed(), nanos as i32);
        let signs_differ = seconds.signum() * i64::from(nanos.signum()) < 0;
        if signs_differ
            || seconds.unsigned_abs() > MAX_DURATION_SECONDS
            || nanos.unsigned_abs() > MAX_NANOS
        {
            return Err(DecodeError::new("a Duration is out of range"));
        }
        self.out.extend_from_slice(if seconds < 0 || nanos < 0 { b"\"-" } else { b"\"" });
        write::integer(self.out, seconds.unsigned_abs());
        write::fraction(
            self.out,
            nanos.unsigned_abs(),
            write::shortest_digits(nanos.unsigned_abs()),
        );
        self.out.extend_from_slice(b"s\"");
        Ok(())
    }

    /// Its paths in lowerCamelCase, joined by commas.
    fn field_mask(&mut self, found: Range<usize>) -> Result {
        let mut text = Vec::new();
        for path in &self.scanner.found[found] {
            for (at, word) in self.scanner.bytes(path.bits).split(|&byte| byte == b'_').enumerate()
            {
                let (first, rest) = word.split_at(word.len().min(usize::from(at > 0)));
                text.extend(first.iter().map(u8::to_ascii_uppercase).chain(rest.iter().copied()));
            }
            text.push(b',');
        }
        text.pop();
        write::string(self.out, &text)
    }

    fn decimal(&mut self, [unscaled, _precision, scale]: [u64; 3]) -> Result {
        let decimal = Decimal::new(self.scanner.bytes(unscaled), scale as i32)?;
        decimal.write(self.out, None, self.plan.style.big_numbers_as_strings);
        Ok(())
    }
}

/// A `Timestamp`'s seconds and nanoseconds.
#[inline]
pub(super) fn instant([seconds, nanos]: [u64; 2]) -> Result<(i64, u32)> {
    let (seconds, nanos) = (seconds.cast_signed(), nanos as u32);
    if !TIMESTAMP_SECONDS.contains(&seconds) || nanos > MAX_NANOS {
        return Err(DecodeError::new("a Timestamp is out of range"));
    }
    Ok((seconds, nanos))
}

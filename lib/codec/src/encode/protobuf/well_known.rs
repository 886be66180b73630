//! The messages whose JSON is not an object of their fields.

use std::ops::RangeInclusive;

use penstock_schema::JsonStyle;
use penstock_schema::protobuf::WellKnown;
use prost_reflect::{FieldDescriptor, MessageDescriptor};

use super::{Wire, Writer};
use crate::encode::varint;
use crate::read::{Decimal, Problem, Reader, SchemaMismatch, Token};

/// The years 1 to 9999.
const TIMESTAMP_SECONDS: RangeInclusive<i128> = -62_135_596_800..=253_402_300_799;
const DURATION_SECONDS: RangeInclusive<i128> = -315_576_000_000..=315_576_000_000;
const NANOS_PER_SECOND: i128 = 1_000_000_000;
const TYPE_MEMBER: &str = "@type";

impl Writer<'_> {
    pub(super) fn well_known(
        &mut self,
        known: WellKnown,
        message: &MessageDescriptor,
        holder: Option<&FieldDescriptor>,
        json: &mut Reader<'_>,
    ) -> Result<(), SchemaMismatch> {
        match known {
            WellKnown::Any => self.any(message, json),
            WellKnown::Timestamp => self.seconds_and_nanos(json.instant()?, TIMESTAMP_SECONDS),
            WellKnown::Duration => {
                let text = json.string()?;
                let seconds =
                    text.strip_suffix('s').ok_or(Problem::Malformed("a duration such as 1.5s"))?;
                let nanos = Decimal::parse(seconds)?.fit(None, 9)?.unscaled()?;
                let parts = (nanos / NANOS_PER_SECOND, nanos % NANOS_PER_SECOND);
                self.seconds_and_nanos(parts, DURATION_SECONDS)
            }
            WellKnown::FieldMask => {
                for path in json.string()?.split(',').filter(|path| !path.is_empty()) {
                    self.bytes(1, snake_case(path).as_bytes());
                }
                Ok(())
            }
            WellKnown::Wrapper => self.numbered(message, 1, json),
            WellKnown::Value => {
                let number = match json.peek()? {
                    Token::Null => 1,
                    Token::Number => 2,
                    Token::String => 3,
                    Token::Boolean => 4,
                    Token::Object => 5,
                    Token::Array => 6,
                };
                self.numbered(message, number, json)
            }
            WellKnown::Decimal => self.decimal(holder, json),
        }
    }

    fn numbered(
        &mut self,
        message: &MessageDescriptor,
        number: u32,
        json: &mut Reader<'_>,
    ) -> Result<(), SchemaMismatch> {
        self.field(&message.get_field(number).ok_or(Problem::UnknownField)?, json)
    }

    fn seconds_and_nanos(
        &mut self,
        (seconds, nanos): (i128, i128),
        range: RangeInclusive<i128>,
    ) -> Result<(), SchemaMismatch> {
        if !range.contains(&seconds) {
            return Err(Problem::OutOfRange.into());
        }
        self.unless_zero(1, seconds as i64);
        self.unless_zero(2, nanos as i64);
        Ok(())
    }

    fn decimal(
        &mut self,
        holder: Option<&FieldDescriptor>,
        json: &mut Reader<'_>,
    ) -> Result<(), SchemaMismatch> {
        let param = |name| self.schema.param(holder?, name)?.parse::<u32>().ok();
        let (precision, mut decimal) = (param("precision"), json.decimal()?);
        if let Some(scale) = param("scale") {
            decimal = decimal.fit(precision, scale)?;
        }
        // Confluent's readers round to this precision, so it is never less than the value's own.
        let precision = (decimal.precision() as i64).max(precision.unwrap_or(0).into());
        self.bytes(1, &decimal.unscaled_bytes());
        self.unless_zero(2, precision);
        self.unless_zero(3, decimal.scale().into());
        Ok(())
    }

    fn any(
        &mut self,
        any: &MessageDescriptor,
        json: &mut Reader<'_>,
    ) -> Result<(), SchemaMismatch> {
        let mut url = None;
        let members = json.clone().object(|json, name| {
            match &*name {
                TYPE_MEMBER => url = Some(json.string()?),
                _ => drop(json.raw()?),
            }
            Ok(())
        })?;
        if members == 0 {
            return json.raw().map(drop);
        }
        let url =
            url.ok_or_else(|| SchemaMismatch::from(Problem::Missing).in_field(TYPE_MEMBER))?;
        let packed = any.parent_pool().get_message_by_name(url.rsplit('/').next().unwrap_or(&url));
        self.bytes(1, url.as_bytes());
        self.sized(2, |this| match &packed {
            Some(message) if WellKnown::of(message, JsonStyle::default()).is_none() => {
                this.members(message, Some(TYPE_MEMBER), json)
            }
            _ => json
                .object(|json, name| match (&*name, &packed) {
                    (TYPE_MEMBER, _) => json.raw().map(drop),
                    ("value", Some(message)) => this.message(message, None, json),
                    ("value", None) => json.bytes().map(|bytes| this.out.extend(bytes)),
                    _ => Err(SchemaMismatch::unknown_field(&name)),
                })
                .map(drop),
        })
    }

    fn unless_zero(&mut self, number: u32, value: i64) {
        if value != 0 {
            self.tag(number, Wire::Varint);
            varint(value as u64, self.out);
        }
    }
}

fn snake_case(path: &str) -> String {
    let mut snake = String::with_capacity(path.len());
    for letter in path.chars() {
        snake.extend(letter.is_ascii_uppercase().then_some('_'));
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

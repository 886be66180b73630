//! Quantities that users write with a unit.

use std::{borrow::Cow, fmt, marker::PhantomData, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};

/// Units from the largest down, each with its worth in the smallest.
type Units = [(&'static str, u64)];

const MILLISECONDS: &Units = &[("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)];
const BYTES: &Units = &[("Gi", 1 << 30), ("Mi", 1 << 20), ("Ki", 1 << 10), ("B", 1)];
const MAX_DIGITS: usize = 9;

/// A length of time, such as `250ms`, `30s`, `5m` or `2h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "String")]
pub struct Duration(pub std::time::Duration);

/// A number of bytes, such as `512Ki` or `32Mi`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "String")]
pub struct ByteSize(pub usize);

fn parse(text: &str, units: &Units) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let (_, worth) = units.iter().find(|(name, _)| *name == unit)?;
    (number.len() <= MAX_DIGITS).then_some(())?;
    Some(number.parse::<u64>().ok()? * worth)
}

fn write_in_largest_unit(out: &mut fmt::Formatter<'_>, amount: u64, units: &Units) -> fmt::Result {
    let fits = |(_, worth): &&(&str, u64)| amount >= *worth && amount.is_multiple_of(*worth);
    let (name, worth) = units.iter().find(fits).unwrap_or(&units[units.len() - 1]);
    write!(out, "{}{name}", amount / worth)
}

fn schema(units: &Units) -> Schema {
    let names: Vec<_> = units.iter().map(|(name, _)| *name).collect();
    json_schema!({"type": "string", "pattern": format!("^[0-9]{{1,{MAX_DIGITS}}}({})$", names.join("|"))})
}

impl FromStr for Duration {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let milliseconds = parse(text, MILLISECONDS)
            .ok_or("write a whole number and ms, s, m or h, such as 30s")?;
        Ok(Self(std::time::Duration::from_millis(milliseconds)))
    }
}

impl FromStr for ByteSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = parse(text, BYTES).and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or("write a whole number and B, Ki, Mi or Gi, such as 32Mi")
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_in_largest_unit(out, self.0.as_millis() as u64, MILLISECONDS)
    }
}

impl fmt::Display for ByteSize {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_in_largest_unit(out, self.0 as u64, BYTES)
    }
}

/// Reads a quantity, and answers a bare number with an example.
struct WithUnit<T> {
    example: &'static str,
    quantity: PhantomData<T>,
}

impl<T: FromStr<Err = &'static str>> de::Visitor<'_> for WithUnit<T> {
    type Value = T;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "an amount with its unit, such as {}", self.example)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

macro_rules! written_as_text {
    ($quantity:ident, $units:expr, $example:literal) => {
        impl<'de> Deserialize<'de> for $quantity {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(WithUnit { example: $example, quantity: PhantomData })
            }
        }

        impl From<$quantity> for String {
            fn from(quantity: $quantity) -> Self {
                quantity.to_string()
            }
        }

        impl JsonSchema for $quantity {
            fn schema_name() -> Cow<'static, str> {
                stringify!($quantity).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                schema($units)
            }
        }
    };
}

written_as_text!(Duration, MILLISECONDS, "30s");
written_as_text!(ByteSize, BYTES, "32Mi");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_written_back_in_their_largest_whole_unit() {
        for (typed, written) in [("250ms", "250ms"), ("120s", "2m"), ("90m", "90m"), ("0s", "0ms")]
        {
            assert_eq!(typed.parse::<Duration>().unwrap().to_string(), written);
        }
        assert_eq!("2048Ki".parse(), Ok(ByteSize(2 << 20)));
        assert_eq!(ByteSize(2 << 20).to_string(), "2Mi");
    }

    #[test]
    fn a_quantity_needs_one_whole_number_and_one_known_unit() {
        for text in ["", "30", "s", "-1s", "1.5s", "1h30m", "30 s", "99999999999999999999h"] {
            assert!(text.parse::<Duration>().is_err(), "{text}");
        }
        assert!("32MB".parse::<ByteSize>().is_err());
    }
}

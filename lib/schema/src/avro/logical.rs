//! Logical types: Avro's own, and those that Kafka Connect and Debezium mark with `connect.name`.

use serde_json::{Map, Value};

use crate::TimeUnit::{self, Micros, Millis, Nanos};
use crate::debezium::Debezium;
use crate::shape::{Field, Kind, Record, Shape};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Logical {
    /// On bytes or fixed. Only Kafka Connect leaves the precision out.
    Decimal {
        precision: Option<u32>,
        scale: u32,
    },
    /// On bytes that hold an unscaled value and a scale.
    BigDecimal,
    /// Debezium's record of `scale` (int) and `value` (bytes).
    VariableScaleDecimal,
    /// On a string, or a fixed of 16.
    Uuid,
    Date,
    Time(TimeUnit),
    Timestamp {
        unit: TimeUnit,
        utc: bool,
        /// Debezium's: a database's timestamp without a time zone, counted as if it were in UTC.
        zoneless: bool,
    },
    /// Debezium's, on a string.
    ZonedTimestamp,
    /// On a fixed of 12: months, days and milliseconds.
    Duration,
}

/// The type that would carry a logical type.
#[derive(Clone, Copy)]
pub(super) enum Base {
    Int,
    Long,
    Bytes,
    String,
    Fixed(usize),
}

impl Logical {
    /// The meaning of a Kafka Connect or Debezium date or time type, by its schema name.
    pub fn of_connect_time(name: &str) -> Option<Self> {
        let of_debezium = name.strip_prefix("io.debezium.time.");
        let timestamp = |unit| Self::Timestamp { unit, utc: true, zoneless: of_debezium.is_some() };
        Some(match of_debezium.or(name.strip_prefix("org.apache.kafka.connect.data."))? {
            "Date" => Self::Date,
            "Time" => Self::Time(Millis),
            "MicroTime" => Self::Time(Micros),
            "NanoTime" => Self::Time(Nanos),
            "Timestamp" => timestamp(Millis),
            "MicroTimestamp" => timestamp(Micros),
            "NanoTimestamp" => timestamp(Nanos),
            "ZonedTimestamp" => Self::ZonedTimestamp,
            _ => return None,
        })
    }

    /// What its values look like in JSON.
    pub fn shape(self) -> Shape {
        let debezium = match self {
            Self::Timestamp { zoneless: true, .. } => Some(Debezium::Zoneless),
            Self::ZonedTimestamp => Some(Debezium::Zoned),
            _ => None,
        };
        Shape { kind: self.kind(), debezium, ..Shape::NOTHING }
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Decimal { precision, scale } => Kind::Decimal { precision, scale: Some(scale) },
            Self::BigDecimal | Self::VariableScaleDecimal => {
                Kind::Decimal { precision: None, scale: None }
            }
            Self::Uuid => Kind::Uuid,
            Self::Date => Kind::Date,
            Self::Time(unit) => Kind::Time(unit),
            Self::Timestamp { unit, utc, .. } => Kind::Timestamp { unit, utc },
            Self::ZonedTimestamp => Kind::Timestamp { unit: Micros, utc: true },
            Self::Duration => {
                let fields = ["months", "days", "milliseconds"]
                    .map(|name| Field::new(name, Shape::of(Kind::Int64)));
                Kind::Record(Record { fields: fields.into(), ..Record::default() })
            }
        }
    }

    pub(super) fn read(attributes: &Map<String, Value>, base: Base) -> Option<Self> {
        let text = |name| attributes.get(name).and_then(Value::as_str);
        let own = text("logicalType").and_then(|name| Self::of_avro(name, attributes, base));
        own.or_else(|| Self::of_connect(text("connect.name")?, attributes, base))
    }

    fn of_avro(name: &str, attributes: &Map<String, Value>, base: Base) -> Option<Self> {
        Some(match (name, base) {
            ("decimal", Base::Bytes | Base::Fixed(_)) => {
                let precision = whole_number(attributes.get("precision")?)?;
                let scale = attributes.get("scale").map_or(Some(0), whole_number)?;
                let fits =
                    !matches!(base, Base::Fixed(size) if f64::from(precision) > digits_in(size));
                (precision > 0 && scale <= precision && fits).then_some(())?;
                Self::Decimal { precision: Some(precision), scale }
            }
            ("big-decimal", Base::Bytes) => Self::BigDecimal,
            ("uuid", Base::String | Base::Fixed(16)) => Self::Uuid,
            ("duration", Base::Fixed(12)) => Self::Duration,
            ("date", Base::Int) => Self::Date,
            ("time-millis", Base::Int) => Self::Time(Millis),
            ("time-micros", Base::Long) => Self::Time(Micros),
            (_, Base::Long) => {
                let unit = match name.strip_prefix("local-").unwrap_or(name) {
                    "timestamp-millis" => Millis,
                    "timestamp-micros" => Micros,
                    "timestamp-nanos" => Nanos,
                    _ => return None,
                };
                Self::Timestamp { unit, utc: !name.starts_with("local-"), zoneless: false }
            }
            _ => return None,
        })
    }

    fn of_connect(name: &str, attributes: &Map<String, Value>, base: Base) -> Option<Self> {
        if let ("org.apache.kafka.connect.data.Decimal", Base::Bytes) = (name, base) {
            let scale =
                attributes.get("connect.parameters")?.get("scale")?.as_str()?.parse().ok()?;
            return Some(Self::Decimal { precision: None, scale });
        }
        let logical = Self::of_connect_time(name)?;
        match (logical, base) {
            (Self::Date | Self::Time(Millis), Base::Int) => Some(logical),
            (Self::Time(_) | Self::Timestamp { .. }, Base::Long) => Some(logical),
            (Self::ZonedTimestamp, Base::String) => Some(logical),
            _ => None,
        }
    }
}

fn whole_number(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

/// How many decimal digits always fit in a two's complement number of `size` bytes.
fn digits_in(size: usize) -> f64 {
    ((8.0 * size as f64 - 1.0) * std::f64::consts::LOG10_2).floor()
}

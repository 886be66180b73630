//! What Debezium's change events mean beyond their types. The decoders, the rules and the tables all go by this.

use std::sync::Arc;

use crate::shape::{Field, Kind, Shape, TimeUnit};

/// Stands for a column that the database left out of its log. Debezium's own placeholder differs with the column's
/// type, and the decoders turn each into this string.
pub const PLACEHOLDER: &str = "__debezium_unavailable_value";
/// The same, as JSON.
pub const PLACEHOLDER_JSON: &[u8] = br#""__debezium_unavailable_value""#;

/// What Debezium says of a value, which its [`Kind`] does not.
#[derive(Debug, Clone, PartialEq)]
pub enum Debezium {
    /// A timestamp without a time zone. Its JSON gives the clock's reading as if that were UTC.
    Zoneless,
    /// A timestamp that is written as text, and is passed on as it came.
    Zoned,
    /// A table's row, with the shape of what rules see as `change`. It `is_flat` if it came with no event around it.
    Row { change: Arc<Shape>, is_flat: bool },
}

/// What a record says besides its row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    pub operation: Operation,
    /// Whether a column of the row, or of `before`, is [`PLACEHOLDER`].
    pub has_placeholders: bool,
    /// JSON objects, or empty where the event has none.
    pub before: Vec<u8>,
    pub source: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Create,
    Update,
    Delete,
    /// A row of a snapshot.
    Read,
    Truncate,
    /// Text that an application put into the database's log.
    Message,
    Heartbeat,
    /// The beginning or end of one.
    Transaction,
}

/// A date or timestamp before or after all others, as PostgreSQL has them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Infinity {
    Past,
    Future,
}

impl Operation {
    /// Those that have an `op`, with that letter.
    pub const LETTERS: [(Self, &str); 6] = [
        (Self::Create, "c"),
        (Self::Update, "u"),
        (Self::Delete, "d"),
        (Self::Read, "r"),
        (Self::Truncate, "t"),
        (Self::Message, "m"),
    ];

    pub fn letter(self) -> Option<&'static str> {
        Self::LETTERS.into_iter().find(|(it, _)| *it == self).map(|(_, letter)| letter)
    }
}

impl Event {
    pub fn new(operation: Operation) -> Self {
        Self { operation, has_placeholders: false, before: Vec::new(), source: Vec::new() }
    }
}

/// The shape of `change`, for events with such a row and such a `source`.
pub fn change_shape(row: &Arc<Shape>, source: &Arc<Shape>) -> Arc<Shape> {
    let time = Shape::of(Kind::Timestamp { unit: TimeUnit::Micros, utc: true });
    Shape::record(vec![
        Field::new("op", Shape::of(Kind::String)),
        Field::new("before", row.with_nullable(true)),
        Field::new("source", source.with_nullable(true)),
        Field::new("time", time.with_nullable(true)),
    ])
}

impl Shape {
    /// The shape of `change`, if this is the shape of a Debezium row or of what `map` made of one.
    pub fn change(&self) -> Option<&Arc<Self>> {
        if let Some(Debezium::Row { change, .. }) = &self.debezium { Some(change) } else { None }
    }

    /// Whether it is a Debezium row that was taken out of its event before it reached Kafka.
    pub fn is_flat_row(&self) -> bool {
        matches!(self.debezium, Some(Debezium::Row { is_flat: true, .. }))
    }

    /// Whether it is a timestamp that names no instant, so that its column should have no time zone.
    pub fn is_zoneless(&self) -> bool {
        matches!(self.kind, Kind::Timestamp { utc: false, .. })
            || self.debezium == Some(Debezium::Zoneless)
    }
}

impl Infinity {
    const BOTH: [Self; 2] = [Self::Past, Self::Future];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Past => "-infinity",
            Self::Future => "infinity",
        }
    }

    #[inline]
    pub fn of_text(text: &str) -> Option<Self> {
        Self::BOTH.into_iter().find(|infinity| infinity.as_str() == text)
    }

    /// What Debezium writes for such a date. Its count overflows, so both are far in the past.
    pub fn days(self) -> i32 {
        match self {
            Self::Past => -2_147_472_691,
            Self::Future => -2_147_472_692,
        }
    }

    /// What Debezium writes for such a timestamp. In nanoseconds it would be an ordinary time.
    pub fn count(self, unit: TimeUnit) -> Option<i64> {
        let micros = match self {
            Self::Past => -9_223_372_036_832_400_000,
            Self::Future => 9_223_372_036_825_200_000,
        };
        match unit {
            TimeUnit::Millis => Some(micros / 1000),
            TimeUnit::Micros => Some(micros),
            TimeUnit::Nanos => None,
        }
    }

    pub fn of_days(days: i64) -> Option<Self> {
        match days {
            // Within an array, the count overflows in another way.
            -625_821_272 => Some(Self::Past),
            -622_191_234 => Some(Self::Future),
            _ => Self::BOTH.into_iter().find(|infinity| i64::from(infinity.days()) == days),
        }
    }

    pub fn of_count(count: i64, unit: TimeUnit) -> Option<Self> {
        Self::BOTH.into_iter().find(|infinity| infinity.count(unit) == Some(count))
    }
}

//! One record, as fetched and as ready to send.

use std::{fmt, sync::Arc};

use penstock_rules::Placement;
use penstock_schema::Shape;

use crate::assignment::Assignment;

/// A record as the broker holds it.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct RawRecord {
    pub offset: i64,
    /// Milliseconds since the epoch.
    pub timestamp: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<Header>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Header {
    /// Bytes that are not UTF-8 are replaced, as Java's clients replace them.
    pub name: String,
    pub value: Option<Vec<u8>>,
}

/// A record that has been through decoding and the rules.
pub struct Record {
    /// The partition that `raw` was read from. In a redrive, that is one of the dead-letter topic.
    pub assignment: Arc<Assignment>,
    /// In a redrive, its timestamp and headers are the original record's again. Once it is admitted, it keeps its
    /// value only if there are dead letters.
    pub raw: RawRecord,
    /// In a redrive, where the record stood before it became a dead letter.
    pub redriven_from: Option<Box<Position<String>>>,
    /// What the sinks send. `None` is a tombstone.
    pub json: Option<Vec<u8>>,
    /// Kept only for Parquet.
    pub shape: Option<Arc<Shape>>,
    /// Decoded only if a sink or a rule reads the key.
    pub key_json: Option<Vec<u8>>,
    /// By sink, or empty if the Pipe has no placement expression.
    pub placements: Vec<Placement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position<Topic> {
    pub topic: Topic,
    pub partition: i32,
    pub offset: i64,
}

impl RawRecord {
    /// The last header of that name, as Kafka's own clients choose.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.iter().rfind(|header| header.name == name)?.value.as_deref()
    }

    pub fn header_pairs(&self) -> impl Iterator<Item = (&str, Option<&[u8]>)> {
        self.headers.iter().map(|header| (header.name.as_str(), header.value.as_deref()))
    }

    pub fn memory(&self) -> usize {
        let headers =
            self.headers.iter().map(|it| size_of::<Header>() + it.name.len() + length(&it.value));
        size_of::<Self>() + length(&self.key) + length(&self.value) + headers.sum::<usize>()
    }
}

impl Record {
    /// Before decoding.
    pub fn fetched(assignment: Arc<Assignment>, raw: RawRecord) -> Self {
        Self {
            assignment,
            raw,
            redriven_from: None,
            json: None,
            shape: None,
            key_json: None,
            placements: Vec::new(),
        }
    }

    /// Where the record was first written. This is the position that sinks show and make ids from.
    pub fn position(&self) -> Position<&str> {
        match &self.redriven_from {
            Some(from) => {
                Position { topic: &from.topic, partition: from.partition, offset: from.offset }
            }
            None => Position {
                topic: &self.assignment.topic,
                partition: self.assignment.partition,
                offset: self.raw.offset,
            },
        }
    }

    /// Tells a deliberate resending from a retry, for deduplication ids: empty at first, and new with each replay or redrive.
    pub fn pass(&self) -> String {
        match &self.redriven_from {
            Some(_) => format!("redrive/{}/{}", self.assignment.partition, self.raw.offset),
            None => self.assignment.replay.clone().unwrap_or_default(),
        }
    }

    pub fn placement(&self, sink: usize) -> &Placement {
        static NONE: Placement = Placement { target: Vec::new(), key: None, headers: Vec::new() };
        self.placements.get(sink).unwrap_or(&NONE)
    }

    /// The key that a sink sees, as JSON.
    pub fn key_for(&self, sink: usize) -> Option<&[u8]> {
        self.placement(sink).key.as_deref().or(self.key_json.as_deref())
    }

    /// The JSON counts twice, since a request holds a copy of it.
    pub fn memory(&self) -> usize {
        size_of::<Self>() + self.raw.memory() + 2 * length(&self.json) + length(&self.key_json)
    }
}

impl<Topic: fmt::Display> fmt::Display for Position<Topic> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} partition {} offset {}", self.topic, self.partition, self.offset)
    }
}

fn length(bytes: &Option<Vec<u8>>) -> usize {
    bytes.as_ref().map_or(0, Vec::len)
}

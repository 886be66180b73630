//! What every stage passes on: a batch of decoded records, a view of one of them, and the partition that they are from.

mod assignment;
mod batch;

use std::{fmt, sync::Arc};

pub use assignment::{Assignment, AssignmentId};
pub use batch::{Batch, BatchBuilder, Content, Records};
use penstock_codec::direct::Datum;
use penstock_kafka::RawRecord;
use penstock_net::Failure;
use penstock_rules::Placement;
use penstock_schema::Shape;

/// A set of sinks, one bit for each.
pub type SinkSet = u32;

pub fn sinks_in(mut sinks: SinkSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let sink = (sinks != 0).then(|| sinks.trailing_zeros() as usize);
        sinks &= sinks.wrapping_sub(1);
        sink
    })
}

/// One row of a batch, which has been through decoding and the rules.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// The partition that `raw` was read from. In a redrive, that is one of the dead-letter topic.
    pub assignment: &'a Assignment,
    /// In a redrive, its timestamp and headers are the original record's again. It has its value only if the Pipe has
    /// dead letters, since nothing else needs the original bytes.
    pub raw: RawRecord<'a>,
    /// In a redrive, where the record stood before it became a dead letter.
    pub redriven_from: Option<&'a Position<String>>,
    /// What the sinks send. `None` is a tombstone, unless there is a `datum`.
    pub json: Option<&'a [u8]>,
    /// The value in place of its JSON, only if no rule reads it and every sink `takes_datums`.
    pub datum: Option<Datum<'a>>,
    /// Kept only if a sink needs it.
    pub shape: Option<&'a Arc<Shape>>,
    /// Decoded only if a sink or a rule reads the key.
    pub key_json: Option<&'a [u8]>,
    /// By sink, or empty if the Pipe has no placement expression.
    pub placements: &'a [Placement],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position<Topic> {
    pub topic: Topic,
    pub partition: i32,
    pub offset: i64,
}

/// What became of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Delivered,
    DeadLetter,
    /// By `filter`, every sink's `when`, or `tombstones`; or it is a Debezium record that changes no row.
    Filtered,
    /// By a quality rule.
    Dropped,
    /// By a request, or by a redrive that it is not for.
    Skipped,
}

/// Where decoding and the rules have sent a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// At least one.
    Sinks(SinkSet),
    Nowhere(Outcome),
    DeadLetter,
}

/// What decoding and the rules made of a partition's first fetched records.
pub enum Prepared {
    /// At least one record, and none that is bad.
    Batch(Batch),
    /// One bad record.
    Bad(Batch, Cause),
    /// The first record's schema is not here yet, and perhaps for a reason.
    Wait(Option<Failure>),
}

/// Why a record is a dead letter. Where several sinks refused it, the first one's failure stands for all.
#[derive(Clone)]
pub struct Cause {
    pub missed: SinkSet,
    pub stage: &'static str,
    pub failure: Failure,
}

/// The series in which a record is counted, once its outcome is known.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Labels {
    /// Indexes that the metrics have given out. A record that was not decoded has format 0.
    pub format: u8,
    pub schema: Option<u16>,
    /// One bit for each quality rule.
    pub passed: u64,
    pub failed: u64,
}

impl<'a> Record<'a> {
    /// Where the record was first written. This is the position that sinks show and make ids from.
    pub fn position(&self) -> Position<&'a str> {
        self.redriven_from
            .map_or_else(|| self.assignment.position(self.raw.offset), Position::borrowed)
    }

    /// Tells a deliberate resending from a retry, for deduplication ids: empty at first, and new with each replay or redrive.
    pub fn pass(&self) -> String {
        match self.redriven_from {
            Some(_) => format!("redrive/{}/{}", self.assignment.partition, self.raw.offset),
            None => self.assignment.replay.clone().unwrap_or_default(),
        }
    }

    pub fn placement(&self, sink: usize) -> &'a Placement {
        static NONE: Placement = Placement {
            target: Vec::new(),
            key: None,
            headers: Vec::new(),
            deletes: false,
            refusal: None,
            unchanged: Vec::new(),
            delete_fields: None,
            value: None,
        };
        self.placements.get(sink).unwrap_or(&NONE)
    }

    /// The top-level fields that keep the value which the sink has stored. Where it has no row for the key, the record
    /// can be written only if its JSON has them all.
    pub fn unchanged(&self, sink: usize) -> &'a [String] {
        &self.placement(sink).unchanged
    }

    /// With the value that the sink's own `map` gave, if it has one, or as a delete if the row has left the sink.
    #[inline]
    pub fn for_sink(self, sink: usize) -> Self {
        let Some(placement) = self.placements.get(sink) else { return self };
        match &placement.value {
            _ if placement.deletes => Self { json: None, shape: None, ..self },
            Some(own) if placement.delete_fields.is_some() => {
                Self { shape: own.shape.as_ref(), ..self }
            }
            Some(own) if self.json.is_some() => {
                Self { json: Some(&own.json), shape: own.shape.as_ref(), ..self }
            }
            _ => self,
        }
    }

    /// The key that a sink sees, as JSON.
    pub fn key_for(&self, sink: usize) -> Option<&'a [u8]> {
        self.placement(sink).key.as_deref().or(self.key_json)
    }
}

impl Position<String> {
    pub fn borrowed(&self) -> Position<&str> {
        Position { topic: &self.topic, partition: self.partition, offset: self.offset }
    }
}

impl Position<&str> {
    pub fn owned(self) -> Position<String> {
        Position { topic: self.topic.into(), partition: self.partition, offset: self.offset }
    }
}

impl<Topic: fmt::Display> fmt::Display for Position<Topic> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} partition {} offset {}", self.topic, self.partition, self.offset)
    }
}

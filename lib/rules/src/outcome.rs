//! What the rules decide about a record.

use std::sync::Arc;

use penstock_schema::Shape;

use crate::Placement;

#[derive(Debug)]
pub struct Outcome<'a> {
    pub quality: QualityResults,
    pub verdict: Verdict<'a>,
}

/// A bit for each quality rule, in the order of [`crate::Rules::quality_names`]. A rule that did not run has neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QualityResults {
    pub passed: u64,
    pub failed: u64,
}

#[derive(Debug)]
pub enum Verdict<'a> {
    Send(Delivery<'a>),
    Drop(DropCause),
    Bad(BadRecord),
}

#[derive(Debug)]
pub struct Delivery<'a> {
    /// A bit for each sink that gets the record; never zero.
    pub sinks: u32,
    /// Whether they all get a delete. If only some do, their placements say so.
    pub is_delete: bool,
    /// By sink, or empty if the Pipe has no placement expression and none of these sinks has a `map`.
    pub placements: Vec<Placement>,
    /// `None` if the record goes as it was decoded.
    pub mapped: Option<Mapped<'a>>,
}

#[derive(Debug)]
pub struct Mapped<'a> {
    pub json: &'a [u8],
    /// Records with one shape going in share one coming out.
    pub shape: Option<&'a Arc<Shape>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DropCause {
    Filter,
    Quality,
    /// Every sink skips tombstones.
    Tombstone,
    /// No sink's `when` holds.
    NoSink,
    /// Debezium's records about itself.
    Heartbeat,
    Transaction,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadRecord {
    pub stage: Stage,
    /// Names the rule and what went wrong. It never quotes the record, so logs and status may show it.
    pub message: String,
    /// May quote the record: for the dead letter only.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// What was decoded is no row that could be sent.
    Decode,
    Filter,
    Quality,
    When,
    Placement,
    Map,
}

impl DropCause {
    pub const ALL: [Self; 6] = [
        Self::Filter,
        Self::Quality,
        Self::Tombstone,
        Self::NoSink,
        Self::Heartbeat,
        Self::Transaction,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Filter => "filter",
            Self::Quality => "quality",
            Self::Tombstone => "tombstone",
            Self::NoSink => "when",
            Self::Heartbeat => "heartbeat",
            Self::Transaction => "transaction",
        }
    }
}

impl Stage {
    pub const ALL: [Self; 6] =
        [Self::Decode, Self::Filter, Self::Quality, Self::When, Self::Placement, Self::Map];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Decode => "decode",
            Self::Filter => "filter",
            Self::Quality => "quality",
            Self::When => "when",
            Self::Placement => "placement",
            Self::Map => "map",
        }
    }
}

/// The most of a record that a detail quotes.
const MAX_DETAIL_CHARS: usize = 200;

impl BadRecord {
    pub(crate) fn new(stage: Stage, message: String, detail: Option<&str>) -> Self {
        Self {
            stage,
            message,
            detail: detail.map(|detail| detail.chars().take(MAX_DETAIL_CHARS).collect()),
        }
    }
}

//! What one sidecar says about itself at `GET /status`. The operator sums these into a Pipe's status.
//!
//! Counts run from the start of the process. Nothing here quotes a credential, key, value or response body.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::History;

/// What the operator knows of a Pipe's past, and gives each sidecar at its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Past {
    pub history: Option<History>,
    /// The ids of the requests that the Pipe was created with.
    pub inherited: Vec<String>,
}

/// What a process says of all its Pipes at `GET /pipes`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PoolReport {
    /// In the order of their names, and without `partitions`.
    pub pipes: Vec<Report>,
    /// What is wrong with files that name no Pipe, such as one that cannot be parsed.
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Report {
    /// `namespace/name`.
    pub pipe: String,
    pub group: String,
    /// For a pool's member, the revision that this report is about.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub revision: String,
    pub started_at: Timestamp,
    /// Whether a broker has answered since the start.
    pub reached_kafka: bool,
    /// Whether the sidecar has joined its group. It may still have been given no partition.
    pub joined: bool,
    /// Offsets not yet settled, over this sidecar's partitions. `None` until it has joined, and while Kafka does not answer.
    pub lag: Option<u64>,
    /// Records settled per second, lately.
    pub rate: f64,
    pub partitions: Vec<PartitionReport>,
    /// What has held records up for more than a moment, the oldest first.
    pub stuck: Vec<Stuck>,
    /// Records read, by format.
    pub formats: BTreeMap<String, u64>,
    pub delivered: u64,
    pub dropped: u64,
    pub dead_letters: u64,
    /// Offsets that retention removed before they were read.
    pub missed_offsets: u64,
    /// By the rule's name.
    pub quality: BTreeMap<String, QualityCount>,
    /// The requests in the sidecar's Pipe that have ended for the whole group.
    pub requests: Vec<RequestOutcome>,
    /// Its `topics` are only those that this sidecar reads now.
    pub history: Option<History>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionReport {
    pub topic: String,
    pub partition: i32,
    /// Every record below this offset is settled.
    pub settled: i64,
    pub lag: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stuck {
    /// `BadRecord`, `Outage` or `Misconfiguration`.
    pub class: String,
    /// One CamelCase word, fit for a condition's reason.
    pub reason: String,
    pub message: String,
    pub fix: String,
    pub since: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sink: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<RecordPosition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordPosition {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QualityCount {
    pub passed: u64,
    pub failed: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RequestOutcome {
    pub id: String,
    pub succeeded: bool,
    pub message: String,
}

/// What one replica of an Ingest says about itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct IngestReport {
    /// `namespace/name`.
    pub ingest: String,
    pub started_at: Timestamp,
    /// Whether it has ever found one of its topics, with that topic's schema.
    pub reached_kafka: bool,
    /// Records accepted per second. This and the next two cover the last minute.
    pub rate: f64,
    pub recent_requests: u64,
    pub recent_refusals: u64,
    /// What keeps records from being taken, the oldest first.
    pub stuck: Vec<Stuck>,
    pub delivered: u64,
    pub dropped: u64,
    /// By `TOPIC/RULE`.
    pub quality: BTreeMap<String, QualityCount>,
}

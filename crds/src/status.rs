//! What the operator says about a Pipe.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the Pipe is doing. Counts run from the start of its present pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PipeStatus {
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`, and while they hold, `Reconciling` (a change is under way), `Stalled` (it needs an edit) or `Outdated` (its pods lack a change to the chart).
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub conditions: Vec<Condition>,
    /// The consumer group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The pool that runs the Pipe. After a move, it changes once the new pods have reached Kafka.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    /// The Job whose pod last had the injected sidecar.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_job: Option<String>,
    /// How many pods run the Pipe.
    #[serde(default)]
    pub replicas: i32,
    /// The label selector of the Pipe's own pods, for autoscalers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// Offsets not yet settled. Absent while it is not known, as when no pod runs or Kafka does not answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lag: Option<u64>,
    /// Records settled per second, lately.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<u64>,
    /// What holds records up, the oldest first.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub stuck: Vec<StuckStatus>,
    /// Records read, by format.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub formats: BTreeMap<String, u64>,
    /// Records taken by all their sinks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivered: Option<u64>,
    /// Records dropped by the Pipe's own rules.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped: Option<u64>,
    /// Dead letters written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dead_letters: Option<u64>,
    /// Offsets that retention removed before they were read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missed_offsets: Option<u64>,
    /// How records fare against each quality rule.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub quality: Vec<QualityStatus>,
    /// The requests that have ended, the oldest first, then those that have not.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub requests: Vec<RequestStatus>,
    /// What the Pipe has read, kept for when Kafka no longer has its offsets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct History {
    /// The consumer group that read it.
    pub group: String,
    /// The cluster's bootstrap servers.
    pub servers: String,
    /// A digest of the cluster's id.
    pub cluster: String,
    /// The entries of `source.topics` whose start is fixed. A topic that they select later is read from its first record.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub started: Vec<String>,
    /// Topics in which the group has had offsets, each with a digest of its id. Status keeps up to 20.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub topics: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StuckStatus {
    /// `BadRecord`, `Outage` or `Misconfiguration`.
    pub class: String,
    /// The cause, in one word.
    pub reason: String,
    /// What happened.
    pub message: String,
    /// What to change, if anything.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub fix: String,
    /// When it began.
    pub since: Time,
    /// The sink, if one is the cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sink: Option<String>,
    /// The record that waits, in the form that a `skip` request takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<crate::Skip>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QualityStatus {
    /// The rule.
    pub name: String,
    /// Records that passed.
    pub passed: u64,
    /// Records that failed.
    pub failed: u64,
    /// The share that passed, rounded down, such as `99.95%`. Absent before the first record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pass_rate: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequestStatus {
    /// The request's id.
    pub id: String,
    /// A digest of what it asks for, by which another request under the same id is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// How far it has come. One that failed is not tried again: give it a new id.
    pub state: RequestState,
    /// What was done, or why not.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub message: String,
    /// It is pending, and the Pipe was created with it. It may be left from an earlier Pipe, so it is not begun.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub inherited: bool,
    /// When the operator learned that it had ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RequestState {
    Pending,
    Succeeded,
    Failed,
}

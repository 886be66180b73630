//! The Pipe resource.

mod pod;
mod request;
mod rules;
mod sink;
mod source;

use kube::CustomResource;
pub use pod::*;
pub use request::*;
pub use rules::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use sink::*;
pub use source::*;

use crate::{ByteSize, PipeStatus};

/// Delivers Kafka topics to one or more sinks, at least once and in order by key.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "penstock.dev",
    version = "v1alpha1",
    kind = "Pipe",
    namespaced,
    status = "PipeStatus"
)]
#[kube(doc = "Delivers Kafka topics to one or more sinks, at least once and in order by key.")]
#[serde(rename_all = "camelCase")]
pub struct PipeSpec {
    /// What to read.
    pub source: Source,
    /// A CEL expression. Records for which it is false are dropped and counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
    /// A CEL expression. A record for which it is true becomes a tombstone of its key, before any other rule sees it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delete_when: Option<String>,
    /// What to do with records that have no value. They are sent unless this says otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tombstones: Option<Tombstones>,
    /// Steps that shape what is sent, in order.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub map: Vec<MapStep>,
    /// The keys that the function `hmac` can name.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub hmac_keys: std::collections::BTreeMap<String, crate::SecretRef>,
    /// Expectations of each record, each with its own pass and fail counts.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub quality: Vec<QualityRule>,
    /// Where records go. The sinks of a Pipe advance together.
    pub sinks: Vec<Sink>,
    /// Where bad records go. Without it, a partition waits at its first bad record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dead_letter: Option<DeadLetter>,
    /// Which records of a partition reach a sink in order: those with one key (`Key`, the default), or all (`Partition`).
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub ordering: Ordering,
    /// A PipePool of this namespace, whose pods run the Pipe. `memoryBudget`, `replicas` and `pod` are then the pool's. Default: pods of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    /// The most memory that records may take up in one replica. Default: 32Mi, or 96Mi with a Parquet or JSON Lines sink.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_budget: Option<ByteSize>,
    /// How many pods share the partitions. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// Stops the pods and keeps the offsets.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub suspend: bool,
    /// Settings of the Pipe's pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<PodSettings>,
    /// One-off operations. Each id is carried out once, ever.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub requests: Vec<Request>,
}

/// The most sinks in one Pipe: a set of them fits in a `u32`.
pub const MAX_SINKS: usize = 16;

impl PipeSpec {
    pub fn memory_budget(&self) -> usize {
        let has_files = self.sinks.iter().any(|sink| sink.describe().buffers == Buffers::OpenFiles);
        let default = if has_files { 96 << 20 } else { 32 << 20 };
        self.memory_budget.map_or(default, |size| size.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Ordering {
    #[default]
    Key,
    Partition,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeadLetter {
    /// A topic on the source's cluster. It must exist.
    pub topic: String,
    /// After this many bad records in a row a partition holds, since the cause is then likely a setting. Default: 1000; 0 for no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_consecutive: Option<u32>,
}

impl DeadLetter {
    /// `None` is no limit.
    pub fn max_consecutive(&self) -> Option<u32> {
        Some(self.max_consecutive.unwrap_or(1000)).filter(|&limit| limit > 0)
    }
}

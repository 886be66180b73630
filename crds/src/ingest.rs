//! The Ingest resource.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ByteSize, KafkaConnection, MapStep, PodSettings, QualityRule, QualityStatus,
    RegistryConnection, SecretRef, StuckStatus, TargetSchema,
};

/// Each topic has a Kafka producer of its own.
pub const MAX_INGEST_TOPICS: usize = 100;

/// Takes JSON from apps over HTTP or TCP, and writes it to Kafka as records that fit their schema.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "penstock.dev",
    version = "v1alpha1",
    kind = "Ingest",
    namespaced,
    status = "IngestStatus"
)]
#[kube(
    doc = "Takes JSON from apps over HTTP or TCP, and writes it to Kafka as records that fit their schema."
)]
#[serde(rename_all = "camelCase")]
pub struct IngestSpec {
    /// One of the chart's connections. Default: `default`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
    /// With an address, replaces the connection's `kafka` block. Without one, adds to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kafka: Option<KafkaConnection>,
    /// With an address, replaces the connection's `registry` block. Without one, adds to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry: Option<RegistryConnection>,
    /// Who may write. Set `tokens` or `anonymous`.
    pub auth: IngestAuth,
    /// Serves HTTP and TCP over TLS.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<ServerTls>,
    /// Settings of the HTTP port, which is always served.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub http: IngestHttp,
    /// Write `tcp: {}` to take lines of JSON on a second port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tcp: Option<IngestTcp>,
    /// The topics that can be written. They must exist.
    pub topics: Vec<IngestTopic>,
    /// Keys for the rules' `hmac`, by name. Each has at least 16 bytes.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub hmac_keys: BTreeMap<String, SecretRef>,
    /// The most memory that records may take up in one replica. Default: 32Mi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_budget: Option<ByteSize>,
    /// How many pods serve. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// Settings of the Ingest's pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<PodSettings>,
}

impl IngestSpec {
    /// The block that replaces the connection's, if there is one.
    pub fn own_registry(&self) -> Option<&RegistryConnection> {
        self.registry.as_ref().filter(|own| own.has_address())
    }

    pub fn memory_budget(&self) -> usize {
        self.memory_budget.map_or(32 << 20, |size| size.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IngestAuth {
    /// A client must present one of these. A changed Secret takes effect with no restart.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub tokens: Vec<SecretRef>,
    /// Lets in anybody who can reach the Ingest.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub anonymous: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServerTls {
    /// The PEM certificate, then its chain.
    pub certificate: SecretRef,
    /// The certificate's PEM private key.
    pub key: SecretRef,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IngestHttp {
    /// The origins whose pages may post, such as `https://shop.example`, or `*` for any. Default: none.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub cors_origins: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IngestTcp {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IngestTopic {
    /// The topic's name.
    pub name: String,
    /// Encodes each record with a registered schema, in Confluent's framing. Without it, records are plain JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<TargetSchema>,
    /// A CEL expression that gives the record's key. Without it, records have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_expression: Option<String>,
    /// A CEL expression. Records for which it is false are accepted, counted and not written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
    /// Steps that shape what is written, in order.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub map: Vec<MapStep>,
    /// Expectations of each record. Here `onFailure: DeadLetter` hands the record back: its request is refused.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub quality: Vec<QualityRule>,
}

/// What the Ingest is doing. Counts run from the start of its present pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IngestStatus {
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`, and while they hold, `Reconciling` (a change is under way) or `Stalled` (it needs an edit).
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub conditions: Vec<Condition>,
    /// How many pods run the Ingest.
    #[serde(default)]
    pub replicas: i32,
    /// The label selector of its pods, for autoscalers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// Records accepted per second, over the last minute.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<u64>,
    /// The share of the last minute's requests that was refused, rounded up, such as `3%`. Absent if there was none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<String>,
    /// What keeps records from being taken, the oldest first.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub stuck: Vec<StuckStatus>,
    /// Records written to Kafka.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivered: Option<u64>,
    /// Records dropped by the Ingest's own rules.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped: Option<u64>,
    /// How records fare against each quality rule, named `TOPIC/RULE`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub quality: Vec<QualityStatus>,
}

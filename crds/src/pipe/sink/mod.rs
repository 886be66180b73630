//! Where a Pipe's records go.

mod description;
mod elasticsearch;
mod http;
mod kafka;
mod lake;
mod sqs;
mod table;

pub use description::*;
pub use elasticsearch::*;
pub use http::*;
pub use kafka::*;
pub use lake::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use sqs::*;
pub use table::*;

use crate::{ByteSize, Duration, MapStep, Tombstones};

/// Set a `name` and one destination.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sink {
    /// Names the sink in status, metrics and dead letters.
    pub name: String,
    /// A CEL expression. The sink gets only the records for which it is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<String>,
    /// Overrides the Pipe's `tombstones` for this sink.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tombstones: Option<Tombstones>,
    /// Steps that shape what this sink alone is sent, after the Pipe's `map`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub map: Vec<MapStep>,
    /// A CEL expression that gives the key that the sink sees, in place of the record's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_expression: Option<String>,
    /// `false` holds the key back: no Kafka key, `Kafka-Key` or `_key` is sent. Order still follows the key. Default: `true`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub send_key: Option<bool>,
    /// The fields that the receiver reads. `penstock check` refuses a schema change that removes or retypes one.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub required_fields: Vec<String>,
    /// How records are gathered into requests. HTTP sends one record a request unless this is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<Batching>,
    /// The most requests under way at once, in one replica.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_in_flight: Option<u32>,
    /// The most requests that one replica starts in a second. It may be a fraction, such as 0.2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_requests_per_second: Option<f64>,
    /// A record that still meets an outage after this long becomes a dead letter. Without it, an outage is retried for ever.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dead_letter_after: Option<Duration>,
    /// An HTTP endpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpSink>,
    /// An Amazon SQS queue, standard or FIFO.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sqs: Option<SqsSink>,
    /// An Elasticsearch or OpenSearch index or data stream.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elasticsearch: Option<ElasticsearchSink>,
    /// A Kafka topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kafka: Option<KafkaSink>,
    /// A PostgreSQL table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub postgres: Option<TableSink>,
    /// An Amazon Redshift table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redshift: Option<TableSink>,
    /// Parquet files, in a bucket or a mounted folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parquet: Option<ParquetSink>,
    /// Files with a record's JSON on each line, in a bucket or a mounted folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json_lines: Option<JsonLinesSink>,
}

/// A sink's one destination.
#[derive(Clone, Copy, Debug)]
pub enum Destination<'a> {
    Http(&'a HttpSink),
    Sqs(&'a SqsSink),
    Elasticsearch(&'a ElasticsearchSink),
    Kafka(&'a KafkaSink),
    Table(Database, &'a TableSink),
    Parquet(&'a ParquetSink),
    JsonLines(&'a JsonLinesSink),
}

impl Sink {
    /// The fields of which exactly one is set.
    pub const DESTINATIONS: [&str; 8] =
        ["http", "sqs", "elasticsearch", "kafka", "postgres", "redshift", "parquet", "jsonLines"];

    /// It is empty unless the sink has exactly one destination.
    pub fn describe(&self) -> Description<'_> {
        match self.destination() {
            Some(Destination::Http(sink)) => sink.describe(),
            Some(Destination::Sqs(sink)) => sink.describe(),
            Some(Destination::Elasticsearch(sink)) => sink.describe(),
            Some(Destination::Kafka(sink)) => sink.describe(),
            Some(Destination::Table(database, sink)) => sink.describe(database),
            Some(Destination::Parquet(sink)) => sink.describe(),
            Some(Destination::JsonLines(sink)) => sink.describe(),
            None => Description::default(),
        }
    }

    pub fn sends_key(&self) -> bool {
        self.send_key.unwrap_or(true)
    }

    /// `None` unless exactly one is set.
    pub fn destination(&self) -> Option<Destination<'_>> {
        let all = [
            self.http.as_ref().map(Destination::Http),
            self.sqs.as_ref().map(Destination::Sqs),
            self.elasticsearch.as_ref().map(Destination::Elasticsearch),
            self.kafka.as_ref().map(Destination::Kafka),
            self.postgres.as_ref().map(|sink| Destination::Table(Database::Postgres, sink)),
            self.redshift.as_ref().map(|sink| Destination::Table(Database::Redshift, sink)),
            self.parquet.as_ref().map(Destination::Parquet),
            self.json_lines.as_ref().map(Destination::JsonLines),
        ];
        let mut set = all.into_iter().flatten();
        set.next().filter(|_| set.next().is_none())
    }
}

/// Each destination has its own defaults, and its service's limits always hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Batching {
    /// The most records in a request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_records: Option<u32>,
    /// The most bytes of records in a request. A larger record goes alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<ByteSize>,
    /// How long a record waits for its batch to fill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_wait: Option<Duration>,
    /// Whether no request may hold two records with one key. Default: only where a `replyExpression` judges each record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unique_keys: Option<bool>,
}

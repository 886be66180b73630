//! The Kafka sink's settings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Address, Buffers, Description, Keeps, Target};
use crate::{KafkaConnection, RegistryConnection};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KafkaSink {
    /// The topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic: Option<String>,
    /// A CEL expression that gives the topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic_expression: Option<String>,
    /// The names of the record's headers that are written; `[]` writes none. Default: all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_headers: Option<Vec<String>>,
    /// One of the chart's connections. Default: the source's cluster and registry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
    /// With an address, replaces the connection's `kafka` block. Without one, adds to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kafka: Option<KafkaConnection>,
    /// With an address, replaces the connection's `registry` block. Without one, adds to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry: Option<RegistryConnection>,
    /// Encodes each value with a registered schema, in Confluent's framing. Without it, values are plain JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<TargetSchema>,
    /// The timestamp that is written: `Record` (the default) keeps the record's own, and `Send` is the time of writing.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub timestamp: KafkaTimestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum KafkaTimestamp {
    #[default]
    Record,
    Send,
}

/// An Avro, Protobuf or JSON schema in the sink's registry. A record that does not fit it is bad.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetSchema {
    /// The registry subject.
    pub subject: String,
    /// The version. Without it, the latest is followed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    /// The full name of the Protobuf message. Default: the schema's first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_type: Option<String>,
}

impl KafkaSink {
    /// The block that replaces the connection's, if there is one.
    pub fn own_cluster(&self) -> Option<&KafkaConnection> {
        self.kafka.as_ref().filter(|own| own.has_address())
    }

    /// The block that replaces the connection's, if there is one.
    pub fn own_registry(&self) -> Option<&RegistryConnection> {
        self.registry.as_ref().filter(|own| own.has_address())
    }

    pub(super) fn describe(&self) -> Description<'_> {
        Description {
            field: "kafka",
            title: "Kafka",
            address: self.topic.as_deref().map(Address::Name).unwrap_or_default(),
            target: self.topic_expression.as_deref().map(|it| (Target::Topic, it)),
            keeps: Keeps::UpToTheTopic,
            buffers: Buffers::ProducerQueue,
            ..Description::default()
        }
    }
}

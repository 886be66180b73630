//! What a Pipe reads, and how it is decoded.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{KafkaConnection, RegistryConnection};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// Topic names. One that starts with `^` is a regular expression, which must match a topic's whole name.
    pub topics: Vec<String>,
    /// One of the chart's connections. Default: `default`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
    /// With an address, replaces the connection's `kafka` block. Without one, adds to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kafka: Option<KafkaConnection>,
    /// With an address, replaces the connection's `registry` block. Without one, adds to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry: Option<RegistryConnection>,
    /// The consumer group. Default: the chart's `groupPrefix`, the namespace and the Pipe's name, joined by dots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Where to start a topic that the group has never read: `Earliest` (the default), `Latest`, or an RFC 3339 time.
    #[schemars(with = "Option<String>")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_at: Option<StartAt>,
    /// Copies this group's offsets once, at the first start. The Pipe waits while that group has members or no offsets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_from_group: Option<String>,
    /// How keys are decoded.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub key: KeySource,
    /// How values are decoded.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub value: ValueSource,
}

impl Source {
    /// The block that replaces the connection's, if there is one.
    pub fn own_cluster(&self) -> Option<&KafkaConnection> {
        self.kafka.as_ref().filter(|own| own.has_address())
    }

    /// The block that replaces the connection's, if there is one.
    pub fn own_registry(&self) -> Option<&RegistryConnection> {
        self.registry.as_ref().filter(|own| own.has_address())
    }
}

/// A place in a topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum StartAt {
    #[default]
    Earliest,
    Latest,
    Time(Timestamp),
}

impl std::str::FromStr for StartAt {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "Earliest" => Ok(Self::Earliest),
            "Latest" => Ok(Self::Latest),
            _ => text
                .parse()
                .map(Self::Time)
                .or(Err("write Earliest, Latest, or a time such as 2026-01-31T09:00:00Z")),
        }
    }
}

impl TryFrom<String> for StartAt {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for StartAt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Earliest => out.write_str("Earliest"),
            Self::Latest => out.write_str("Latest"),
            Self::Time(time) => time.fmt(out),
        }
    }
}

impl From<StartAt> for String {
    fn from(start: StartAt) -> Self {
        start.to_string()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeySource {
    /// `Auto`, the default, detects each key's format and never finds a key bad. `Int` and `Long` read the numbers of Kafka's `IntegerSerializer` and `LongSerializer`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub format: KeyFormat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum KeyFormat {
    #[default]
    Auto,
    Avro,
    Protobuf,
    Json,
    Text,
    Binary,
    Int,
    Long,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ValueSource {
    /// `Auto`, the default, detects each record's format. With any other, a record in another format is bad.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub format: Format,
    /// How to pass on a value that `Auto` cannot name. Without it, such a record is bad.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Fallback>,
    /// Reads every record as this schema, so that a producer's change leaves the output's shape alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reader_schema: Option<ReaderSchema>,
    /// `ConnectJson` strips Kafka Connect's `{schema, payload}` envelope. `Debezium` also gives the row in place of the change event, and lets rules see `change`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unwrap: Option<Unwrap>,
    /// The full name of the Protobuf message, for producers that leave the message indexes out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_type: Option<String>,
    /// Checks records framed with a JSON Schema against that schema.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub validate: bool,
    /// Changes how values are written as JSON.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub json: JsonOptions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Format {
    #[default]
    Auto,
    Avro,
    Protobuf,
    Json,
    Text,
    Binary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Fallback {
    Text,
    Binary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Unwrap {
    ConnectJson,
    Debezium,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReaderSchema {
    /// The registry subject.
    pub subject: String,
    /// The version. Without it, the latest is followed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JsonOptions {
    /// Writes logical types as their base type: a timestamp as a number, a decimal as base64.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub raw_logical_types: bool,
    /// Wraps an Avro union's value in an object that names its branch, as Avro's own JSON encoding does.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub tagged_unions: bool,
    /// Writes 64-bit integers and decimals as strings, for readers that hold every number as a double.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub big_numbers_as_strings: bool,
    /// Writes Protobuf as canonical ProtoJSON: camelCase names, 64-bit integers as strings, zero values left out.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub canonical_protobuf: bool,
}

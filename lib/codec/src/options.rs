//! How keys or values are to be decoded.

use penstock_schema::{JsonStyle, SchemaType};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Options {
    pub format: Format,
    /// Takes the values whose format `Auto` cannot name.
    pub fallback: Option<Fallback>,
    pub unwrap: Option<Unwrap>,
    /// The Protobuf message of records that carry no message indexes.
    pub message_type: Option<String>,
    /// Whether JSON that is framed with a JSON Schema must satisfy it.
    pub validate: bool,
    pub style: JsonStyle,
    pub registry: RegistryKind,
}

/// Decides which framings are read: an id means something only in the registry that gave it out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum RegistryKind {
    #[default]
    Confluent,
    /// Confluent's framing and Apicurio's own, with the kind of id that is in front of a record, if that is known.
    Apicurio(Option<ApicurioIds>),
    Glue,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ApicurioIds {
    Global,
    Content,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Format {
    #[default]
    Auto,
    Avro,
    Protobuf,
    /// Plain, or framed with a JSON Schema.
    Json,
    Text,
    Binary,
    /// Four bytes, as from Kafka's `IntegerSerializer`.
    Int,
    /// Eight bytes, as from Kafka's `LongSerializer`.
    Long,
}

impl Format {
    /// In lower case, for labels and output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Avro => "avro",
            Self::Protobuf => "protobuf",
            Self::Json => "json",
            Self::Text => "text",
            Self::Binary => "binary",
            Self::Int => "int",
            Self::Long => "long",
        }
    }
}

impl From<SchemaType> for Format {
    fn from(schema_type: SchemaType) -> Self {
        match schema_type {
            SchemaType::Avro => Self::Avro,
            SchemaType::Protobuf => Self::Protobuf,
            SchemaType::Json => Self::Json,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fallback {
    Text,
    Binary,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unwrap {
    /// As `ConnectJson`; then a value is its change event's row, or a tombstone if the event has none.
    Debezium,
    /// Strips Kafka Connect's `{schema, payload}`.
    ConnectJson,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Key,
    Value,
}

impl Part {
    pub fn name(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Value => "value",
        }
    }

    /// The record header that may carry this part's schema id.
    pub fn header_name(self) -> &'static str {
        match self {
            Self::Key => "__key_schema_id",
            Self::Value => "__value_schema_id",
        }
    }
}

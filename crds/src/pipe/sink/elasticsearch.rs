//! The Elasticsearch sink's settings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Address, Description, Keeps, Target};
use crate::{BodyCompression, Duration, HttpAuth, Tls};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ElasticsearchSink {
    /// The cluster's base URL.
    pub url: String,
    /// The index, alias or data stream.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<String>,
    /// A CEL expression that gives the index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_expression: Option<String>,
    /// Set this if the index is a data stream. Each record is then appended once, and nothing is updated or deleted.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub data_stream: bool,
    /// `Key` (the default) keeps one document for each key. `Position` keeps one for each record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub document_id: Option<DocumentId>,
    /// `Replace` (the default) makes the record the document. `Merge` keeps the stored top-level fields that the record lacks, such as the values that Debezium leaves out.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub write: DocumentWrite,
    /// What a document's version is: `SendTime` (the default), or `Offset`, under which updates are refused, and counted,
    /// once their key has moved to a partition with lower offsets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub versioning: Option<Versioning>,
    /// How requests are compressed: `None` (the default) or `Gzip`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub compression: BodyCompression,
    /// How long a request may take. Default: 30s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// The certificates to trust and to present.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// How to authenticate. Set one way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<HttpAuth>,
}

impl ElasticsearchSink {
    /// Why no index can have this name, in words that follow "the name".
    pub fn index_name_fault(name: &str) -> Option<&'static str> {
        if !(1..=255).contains(&name.len()) {
            Some("must have 1 to 255 bytes")
        } else if name.chars().any(char::is_uppercase) {
            Some("must be in lower case")
        } else if name.contains(|c: char| c.is_control() || r#"\/*?"<>|,#: "#.contains(c)) {
            Some(r#"must hold no space, control character or any of \ / * ? " < > | , # :"#)
        } else if name.starts_with(['-', '_', '+']) || name == "." || name == ".." {
            Some("must not start with -, _ or +, nor be . or ..")
        } else {
            None
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DocumentId {
    #[default]
    Key,
    Position,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Versioning {
    #[default]
    SendTime,
    Offset,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DocumentWrite {
    #[default]
    Replace,
    Merge,
}

impl ElasticsearchSink {
    pub(super) fn describe(&self) -> Description<'_> {
        let appends = self.data_stream || self.document_id == Some(DocumentId::Position);
        let merges = self.write == DocumentWrite::Merge;
        Description {
            field: "elasticsearch",
            title: "Elasticsearch",
            address: self.index.as_deref().map(Address::Name).unwrap_or_default(),
            server: &self.url,
            keeps_unchanged: merges,
            merges,
            target: self.index_expression.as_deref().map(|it| (Target::Index, it)),
            keeps: if appends { Keeps::EveryRecord } else { Keeps::OneRowForEachKey },
            ..Description::default()
        }
    }
}

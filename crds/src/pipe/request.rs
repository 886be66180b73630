//! One-off operations, asked for in the manifest.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::StartAt;

/// Set an `id` and one operation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    /// Names the request. An id that has been carried out is never carried out again.
    pub id: String,
    /// Drops one record, so that its partition goes on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip: Option<Skip>,
    /// Moves every partition to another place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
    /// Sends the dead letters through the Pipe again, to the sinks that missed them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redrive: Option<Redrive>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Skip {
    /// The record's topic.
    pub topic: String,
    /// The record's partition.
    pub partition: i32,
    /// The record's offset.
    pub offset: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Replay {
    /// `Earliest`, `Latest`, or an RFC 3339 time.
    #[schemars(with = "String")]
    pub from: StartAt,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Redrive {
    /// What becomes of a letter that may undo a newer record which Kafka no longer has. Unless this is set, a redrive
    /// that has such a letter fails and sends nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unverifiable: Option<Unverifiable>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Unverifiable {
    Send,
    Skip,
}

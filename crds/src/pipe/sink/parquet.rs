//! The Parquet sink's settings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ParquetSink {
    /// `s3://bucket/prefix` or `file:///folder`.
    pub url: String,
}

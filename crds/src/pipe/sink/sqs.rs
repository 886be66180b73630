//! The SQS sink's settings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SqsSink {
    /// The queue's URL. One that ends in `.fifo` is a FIFO queue.
    pub queue_url: String,
    /// Replaces the service's address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
}

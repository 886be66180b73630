//! The SQS sink's settings.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Address, Description, Keeps};
use crate::{Duration, Tls};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SqsSink {
    /// The queue's URL. One that ends in `.fifo` is a FIFO queue.
    pub queue_url: String,
    /// Replaces the service's address, which is otherwise that of the queue's URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The certificates to trust and to present.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// The region to sign for. Default: the one in the queue's URL, else that of the AWS environment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// Up to five fixed attributes for every message, beside those that give its position and key.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub attributes: BTreeMap<String, String>,
    /// How long a request may take. Default: 15s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
}

impl SqsSink {
    pub fn is_fifo(&self) -> bool {
        self.queue_url.trim_end_matches('/').ends_with(".fifo")
    }
}

impl SqsSink {
    pub(super) fn describe(&self) -> Description<'_> {
        Description {
            field: "sqs",
            title: "SQS",
            address: Address::Queue(&self.queue_url),
            keeps: Keeps::UpToTheReceiver,
            ..Description::default()
        }
    }
}

//! The Elasticsearch sink's settings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{HttpAuth, Tls};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ElasticsearchSink {
    /// The cluster's base URL.
    pub url: String,
    /// The index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<String>,
    /// A CEL expression that gives the index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_expression: Option<String>,
    /// The certificates to trust and to present.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// How to authenticate. Set one way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<HttpAuth>,
}

//! The HTTP sink's settings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, HttpAuth, SecretRef, Tls};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HttpSink {
    /// The endpoint. Redirects are never followed.
    pub url: String,
    /// A CEL expression that gives what is added to the URL's path: a string is one segment, a list is several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_expression: Option<String>,
    /// Headers to send with each request.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub headers: Vec<HttpHeader>,
    /// The certificates to trust and to present.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// How to authenticate. Set one way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<HttpAuth>,
    /// How long a request may take. Default: 15s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// Changes what the receiver's statuses mean.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub status_codes: StatusCodes,
}

/// Set a `name` and one source for the value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HttpHeader {
    /// The header's name.
    pub name: String,
    /// A fixed value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// A value from a Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_from: Option<SecretRef>,
    /// A CEL expression that gives the value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expression: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StatusCodes {
    /// Statuses that mean the record was taken, besides 2xx.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub success: Vec<u16>,
    /// Statuses that blame the record, besides 400, 413, 415 and 422.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub bad_record: Vec<u16>,
}

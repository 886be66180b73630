//! The HTTP sink's settings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Address, Description, Keeps, NamedExpression, Target};
use crate::{Duration, HttpAuth, SecretRef, Tls};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HttpSink {
    /// The endpoint. Redirects are never followed.
    pub url: String,
    /// A CEL expression that gives what is added to the URL's path: a string, or a list of segments. A slash that comes from a record is escaped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_expression: Option<String>,
    /// `POST` (the default) or `PUT`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub method: HttpMethod,
    /// How a batch is written: `JsonArray` (the default) or `Ndjson`. It needs the sink's `batch`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_format: Option<BatchFormat>,
    /// How bodies are compressed: `None` (the default) or `Gzip`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub compression: BodyCompression,
    /// Headers to send with each request.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub headers: Vec<HttpHeader>,
    /// The certificates to trust and to present.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// How to authenticate. Set one way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<HttpAuth>,
    /// Signs each request as Standard Webhooks does, once with each of these `whsec_` secrets.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub signing_secrets: Vec<SecretRef>,
    /// Sends each record as a CloudEvent in binary mode. It cannot be used with the sink's `batch`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cloud_events: Option<CloudEvents>,
    /// How long a request may take. Default: 15s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// Changes what the receiver's statuses mean.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub status_codes: StatusCodes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum HttpMethod {
    #[default]
    Post,
    Put,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum BatchFormat {
    #[default]
    JsonArray,
    Ndjson,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum BodyCompression {
    #[default]
    None,
    Gzip,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CloudEvents {
    /// The events' type, such as `com.example.order`.
    #[serde(rename = "type")]
    pub event_type: String,
    /// The events' source. Default: `/penstock/<namespace>/<name>`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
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
    /// Statuses that mean "try again soon", besides 408, 425, 429 and 5xx.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub outage: Vec<u16>,
}

impl HttpSink {
    pub(super) fn describe(&self) -> Description<'_> {
        let computed = self.headers.iter().enumerate().filter_map(|(index, header)| {
            Some(NamedExpression {
                list: "headers",
                index,
                name: &header.name,
                expression: header.expression.as_ref()?,
            })
        });
        Description {
            field: "http",
            title: "HTTP",
            address: Address::Endpoint(&self.url),
            target: self.path_expression.as_deref().map(|it| (Target::Path, it)),
            named: computed.collect(),
            keeps: Keeps::UpToTheReceiver,
            shows_raw_key_order: true,
            ..Description::default()
        }
    }
}

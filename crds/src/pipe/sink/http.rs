//! The HTTP sink's settings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Address, DeleteExpressions, Description, Keeps, NamedExpression, Target};
use crate::{Duration, HttpAuth, SecretRef, Tls};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HttpSink {
    /// The endpoint. Redirects are never followed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// In place of `url`, where the URL is itself the credential. No part of it is ever shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url_from: Option<SecretRef>,
    /// A CEL expression that gives what is added to the URL's path: a string, or a list of segments. A slash that comes from a record is escaped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_expression: Option<String>,
    /// Parameters to add to the URL's query.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub query: Vec<HttpParameter>,
    /// `POST` (the default), `PUT`, `PATCH` or `DELETE`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub method: HttpMethod,
    /// How a batch is written: `JsonArray` (the default) or `Ndjson`. It needs the sink's `batch`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_format: Option<BatchFormat>,
    /// A CEL expression that makes a batch's body of `records`, the list of its mapped values. It needs the sink's `batch`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_expression: Option<String>,
    /// A CEL expression that judges a reply by its `status`, `headers` and `body`. It gives `Delivered`, `BadRecord`, `Outage`, `Misconfiguration` or `Unauthorized`; or a list of them, one for each record; or `null` for the status's usual meaning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_expression: Option<String>,
    /// The request that a tombstone becomes. The receiver is then taken to keep one row for each key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_delete: Option<OnDelete>,
    /// How bodies are compressed: `None` (the default) or `Gzip`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub compression: BodyCompression,
    /// Headers to send with each request.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub headers: Vec<HttpParameter>,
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
    Patch,
    Delete,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OnDelete {
    /// Default: `DELETE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<HttpMethod>,
    /// In place of the sink's `pathExpression`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_expression: Option<String>,
    /// In place of the sink's `query`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<Vec<HttpParameter>>,
    /// A CEL expression that gives the body from the tombstone's `key`. Without it there is no body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_expression: Option<String>,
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
pub struct HttpParameter {
    /// The name of the header or the query parameter.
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
    /// Statuses that mean the record was taken, besides every 2xx but 207.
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
        let named = |list, query| computed("headers", &self.headers).chain(computed(list, query));
        let on_delete = self.on_delete.as_ref().map(|delete| DeleteExpressions {
            path: delete.path_expression.as_deref(),
            named: match &delete.query {
                Some(query) => named("onDelete.query", query).collect(),
                None => named("query", &self.query).collect(),
            },
            body: delete.body_expression.as_deref(),
        });
        Description {
            field: "http",
            title: "HTTP",
            address: self.url.as_deref().map_or(Address::Secret, Address::Endpoint),
            target: self.path_expression.as_deref().map(|it| (Target::Path, it)),
            named: named("query", &self.query).collect(),
            keeps: if on_delete.is_some() {
                Keeps::OneRowForEachKey
            } else {
                Keeps::UpToTheReceiver
            },
            on_delete,
            body: self.body_expression.as_deref(),
            reply: self.reply_expression.as_deref(),
            // With the shape, a field that a record leaves out reads as null, as it does in every other expression.
            needs_shape: self.body_expression.is_some(),
            shows_raw_key_order: true,
            ..Description::default()
        }
    }
}

fn computed<'a>(
    list: &'static str,
    parameters: &'a [HttpParameter],
) -> impl Iterator<Item = NamedExpression<'a>> {
    parameters.iter().enumerate().filter_map(
        move |(index, HttpParameter { name, expression, .. })| {
            Some(NamedExpression { list, index, name, expression: expression.as_ref()? })
        },
    )
}

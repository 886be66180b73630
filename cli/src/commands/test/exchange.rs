//! A case's HTTP request and its sample reply.

use std::collections::BTreeMap;

use penstock_manifest::{Document, Problems};
use penstock_net::{
    Body, Request, Response, StatusCode,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::diff::{Difference, Extent, compare};

/// As written. JSON is taken from the document's text instead, which has every digit.
#[derive(Deserialize)]
pub struct ReplyFields {
    status: Option<u16>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(rename = "body")]
    _body: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct RequestFields {
    method: Option<String>,
    url: Option<String>,
    /// `None` is a header that must be absent.
    #[serde(default)]
    headers: BTreeMap<String, Option<String>>,
    #[serde(rename = "body")]
    _body: Option<IgnoredAny>,
}

impl ReplyFields {
    /// `at` is the path of `reply`. A body that is a string is sent as that text, and any other as JSON.
    pub fn read(self, document: &Document, at: &str, problems: &mut Problems) -> Option<Response> {
        let mut found = Problems::new();
        let status =
            StatusCode::from_u16(self.status.unwrap_or(200)).or(Err("is not an HTTP status"));
        let status = found.check(format!("{at}.status"), status);
        let headers = self.headers.iter().filter_map(|(name, value)| {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            found.check(format!("{at}.headers.{name}"), header.ok_or("is not a valid header"))
        });
        let headers: HeaderMap = headers.collect();
        problems.extend(document.locate(found));
        let at = &format!("{at}.body");
        let body = document.text(at).map(Into::into).or(document.json_text(at));
        Some(Response::new(status?, headers, body.unwrap_or_default().into()))
    }
}

impl RequestFields {
    /// `body` is the JSON of the expected one.
    pub fn compare(&self, body: Option<&str>, request: &Request, found: &mut Vec<Difference>) {
        let mut text = |field: &str, expected: Option<&str>, actual: Option<&str>| {
            let [expected, actual] =
                [expected, actual].map(|it| it.map(|it| json!(it).to_string()));
            compare(
                Extent::Whole,
                &format!("request.{field}"),
                expected.as_deref(),
                actual.as_deref(),
                found,
            );
        };
        if let Some(method) = &self.method {
            text("method", Some(method), Some(request.method().as_str()));
        }
        if let Some(url) = &self.url {
            text("url", Some(url), Some(request.url().as_str()));
        }
        for (name, expected) in &self.headers {
            let actual = request.headers().get(name).and_then(|value| value.to_str().ok());
            text(&format!("headers.{name}"), expected.as_deref(), actual);
        }
        if body.is_some() {
            let actual = body_of(request).unwrap_or_else(|| "null".into());
            compare(Extent::Whole, "request.body", body, Some(actual.trim()), found);
        }
    }
}

/// The lines of the request, as a person would write it.
pub fn shown(request: &Request) -> Vec<String> {
    let headers = request
        .headers()
        .iter()
        .map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())));
    let start = format!("{} {}", request.method(), request.url());
    let body = body_of(request).map(|body| body.trim_end().to_owned());
    [start].into_iter().chain(headers).chain(body).collect()
}

fn body_of(request: &Request) -> Option<String> {
    Some(String::from_utf8_lossy(request.body().and_then(Body::as_bytes)?).into())
}

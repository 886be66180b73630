//! Checks an HTTP sink.

use http::{HeaderName, HeaderValue};
use penstock_crds::{HttpHeader, HttpSink, Sink, StatusCodes};

use crate::{Problems, checks};

/// Headers that frame a request, or that Penstock fills in from the record.
const RESERVED_HEADERS: &[&str] = &[
    "connection",
    "content-encoding",
    "content-length",
    "transfer-encoding",
    "upgrade",
    "kafka-topic",
    "kafka-partition",
    "kafka-offset",
    "kafka-key",
    "kafka-tombstone",
];

pub(super) fn check(sink: &HttpSink, shared: &Sink, at: &str, problems: &mut Problems) {
    problems.check(format!("{at}.url"), checks::http_url(&sink.url));
    // Kafka Connect fills these in. Any other `${…}` may be a deploy tool's to replace.
    if ["${key}", "${topic}"].iter().any(|variable| sink.url.contains(variable)) {
        problems.add(
            format!("{at}.url"),
            "`${key}` and `${topic}` are not filled in; add them with `pathExpression`, such as \"[topic, key]\"",
        );
    }
    checks::http_security(&sink.url, sink.tls.as_ref(), sink.auth.as_ref(), at, problems);
    checks::no_elasticsearch_auth(sink.auth.as_ref(), at, problems);
    problems
        .check(format!("{at}.timeout"), checks::not_zero(sink.timeout.map(|timeout| timeout.0)));
    let header_at = |index| format!("{at}.headers[{index}]");
    checks::distinct(
        sink.headers.iter().map(|header| header.name.to_ascii_lowercase()),
        |index| header_at(index) + ".name",
        problems,
    );
    for (index, header) in sink.headers.iter().enumerate() {
        check_header(header, sink, &header_at(index), problems);
    }
    if sink.batch_format.is_some() && shared.batch.is_none() {
        problems.add(format!("{at}.batchFormat"), "needs the sink's `batch`");
    }
    if let Some(events) = &sink.cloud_events {
        if shared.batch.is_some() {
            problems.add(
                format!("{at}.cloudEvents"),
                "sends one event a request: remove the sink's `batch`",
            );
        }
        for (field, text) in
            [("type", Some(&events.event_type)), ("source", events.source.as_ref())]
        {
            if text.is_some_and(|text| !(1..=1024).contains(&text.len())) {
                problems.add(format!("{at}.cloudEvents.{field}"), "must have 1 to 1024 bytes");
            }
        }
    }
    check_status_codes(&sink.status_codes, &format!("{at}.statusCodes"), problems);
}

fn check_header(header: &HttpHeader, sink: &HttpSink, at: &str, problems: &mut Problems) {
    let name = match HeaderName::try_from(&header.name) {
        Err(_) => Err("is not a header's name"),
        Ok(name) if RESERVED_HEADERS.contains(&name.as_str()) => {
            Err("Penstock sets this header itself")
        }
        Ok(name) if name == "authorization" && sink.auth.is_some() => {
            Err("`auth` sets this header")
        }
        Ok(name) if name.as_str().starts_with("webhook-") && !sink.signing_secrets.is_empty() => {
            Err("`signingSecrets` sets this header")
        }
        Ok(name) if name == "host" && header.expression.is_some() => {
            Err("a record cannot choose the host")
        }
        Ok(_) => Ok(()),
    };
    problems.check(format!("{at}.name"), name);
    let sources = [
        ("value", header.value.is_some()),
        ("valueFrom", header.value_from.is_some()),
        ("expression", header.expression.is_some()),
    ];
    problems.check(at, checks::exactly_one(&sources));
    if header.value.as_ref().is_some_and(|value| HeaderValue::try_from(value).is_err()) {
        problems
            .add(format!("{at}.value"), "must not hold line breaks or other control characters");
    }
}

fn check_status_codes(codes: &StatusCodes, at: &str, problems: &mut Problems) {
    let lists =
        [("success", &codes.success), ("badRecord", &codes.bad_record), ("outage", &codes.outage)];
    for (place, (field, list)) in lists.iter().enumerate() {
        for (index, code) in list.iter().enumerate() {
            if !(200..=599).contains(code) {
                problems.add(format!("{at}.{field}[{index}]"), "must be a status from 200 to 599");
            } else if let Some((other, _)) =
                lists[..place].iter().find(|(_, earlier)| earlier.contains(code))
            {
                problems.add(
                    format!("{at}.{field}[{index}]"),
                    format!("is also listed under `{other}`"),
                );
            }
        }
    }
}

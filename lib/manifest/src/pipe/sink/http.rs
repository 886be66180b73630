//! Checks an HTTP sink.

use http::{HeaderName, HeaderValue};
use penstock_crds::{HttpParameter, HttpSink, Sink, StatusCodes};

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
    check_address(sink, at, problems);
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
    check_query(&sink.query, &format!("{at}.query"), problems);
    if let Some(query) = sink.on_delete.as_ref().and_then(|delete| delete.query.as_ref()) {
        check_query(query, &format!("{at}.onDelete.query"), problems);
    }
    if sink.batch_format.is_some() && shared.batch.is_none() {
        problems.add(format!("{at}.batchFormat"), "needs the sink's `batch`");
    }
    if sink.body_expression.is_some() && shared.batch.is_none() {
        problems.add(
            format!("{at}.bodyExpression"),
            "needs the sink's `batch`; to shape the body of one record, give the sink a `map` with `replace`",
        );
    } else if sink.body_expression.is_some() && sink.batch_format.is_some() {
        problems.add(format!("{at}.batchFormat"), "has no effect beside `bodyExpression`");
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

fn check_address(sink: &HttpSink, at: &str, problems: &mut Problems) {
    let choices = [("url", sink.url.is_some()), ("urlFrom", sink.url_from.is_some())];
    problems.check(at, checks::exactly_one(&choices));
    if let Some(url) = &sink.url {
        problems.check(format!("{at}.url"), checks::http_url(url));
        // Kafka Connect fills these in. Any other `${…}` may be a deploy tool's to replace.
        if ["${key}", "${topic}"].iter().any(|variable| url.contains(variable)) {
            problems.add(
                format!("{at}.url"),
                "`${key}` and `${topic}` are not filled in; add them with `pathExpression`, such as \"[topic, key]\"",
            );
        }
    }
    // A URL from a Secret is not known yet, and may well need `tls`.
    let url = sink.url.as_deref().unwrap_or("https://");
    checks::http_security(url, sink.tls.as_ref(), sink.auth.as_ref(), at, problems);
}

/// A name may be repeated, since that is how a query holds a list.
fn check_query(query: &[HttpParameter], at: &str, problems: &mut Problems) {
    for (index, parameter) in query.iter().enumerate() {
        if parameter.name.is_empty() {
            problems.add(format!("{at}[{index}].name"), "must not be empty");
        }
        problems.check(format!("{at}[{index}]"), one_source(parameter));
    }
}

fn one_source(parameter: &HttpParameter) -> Result<(), String> {
    checks::exactly_one(&[
        ("value", parameter.value.is_some()),
        ("valueFrom", parameter.value_from.is_some()),
        ("expression", parameter.expression.is_some()),
    ])
}

fn check_header(header: &HttpParameter, sink: &HttpSink, at: &str, problems: &mut Problems) {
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
    problems.check(at, one_source(header));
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

//! Checks an HTTP sink.

use http::{HeaderName, HeaderValue};
use penstock_crds::{HttpHeader, HttpSink, StatusCodes};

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

pub(super) fn check(sink: &HttpSink, at: &str, problems: &mut Problems) {
    problems.check(format!("{at}.url"), checks::http_url(&sink.url));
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
    for (field, list) in [("success", &codes.success), ("badRecord", &codes.bad_record)] {
        for (index, code) in list.iter().enumerate() {
            if !(200..=599).contains(code) {
                problems.add(format!("{at}.{field}[{index}]"), "must be a status from 200 to 599");
            } else if field == "badRecord" && codes.success.contains(code) {
                problems.add(format!("{at}.{field}[{index}]"), "is also listed under `success`");
            }
        }
    }
}

use std::io::Read;

use penstock_net::Class;
use penstock_rules::{Rules, SinkSpec, Spec};
use serde_json::{Value, json};

use super::*;
use crate::sink::samples::{keyed, placed, record};

const PRETTY: &str = "{\r\n  \"a\": 1.10,\n  \"b\": \"x\\ny\"\n}";

fn encoder(settings: Value, batched: bool) -> Encoder {
    let settings: HttpSink = serde_json::from_value(settings).unwrap();
    let batch = batched.then(Default::default);
    let spec = penstock_crds::Sink { name: "out".into(), batch, ..Default::default() };
    let rules = Spec { sinks: vec![SinkSpec::default()], ..Spec::default() };
    let rules = &Rules::compile(&rules).unwrap();
    let sink = Declared { pipe: "shop/orders", spec: &spec, index: 0, rules };
    Encoder::new(&sink, &settings, &Secrets::default()).unwrap()
}

fn url() -> Url {
    "http://receiver/in".parse().unwrap()
}

fn request<const N: usize>(encoder: &Encoder, records: [Record; N]) -> Request {
    encoder.request(&url(), &records, &[], UNIX_EPOCH).unwrap()
}

fn body(request: &Request) -> &[u8] {
    request.body().unwrap().as_bytes().unwrap()
}

#[test]
fn a_single_record_keeps_its_bytes_and_says_where_it_is_from() {
    let request = request(&encoder(json!({}), false), [keyed(r#""a b""#, Some(PRETTY))]);
    assert_eq!((request.method(), body(&request)), (&Method::POST, PRETTY.as_bytes()));
    for (name, value) in [
        ("content-type", "application/json"),
        ("kafka-topic", "orders"),
        ("kafka-partition", "3"),
        ("kafka-offset", "42"),
        ("kafka-key", "a%20b"),
    ] {
        assert_eq!(request.headers()[name], value);
    }
    assert!(!request.headers().contains_key(KAFKA_TOMBSTONE));
}

#[test]
fn a_batch_is_an_array_or_one_line_a_record() {
    let array = request(&encoder(json!({}), true), [record("1"), record(PRETTY)]);
    assert_eq!(body(&array), format!("[1,{PRETTY}]").as_bytes());
    assert!(!array.headers().contains_key(KAFKA_OFFSET));

    let lines =
        request(&encoder(json!({"batchFormat": "Ndjson"}), true), [record("1"), record(PRETTY)]);
    assert_eq!(body(&lines), b"1\n{    \"a\": 1.10,   \"b\": \"x\\ny\" }\n");
    assert_eq!(lines.headers()[CONTENT_TYPE], "application/x-ndjson");
}

#[test]
fn a_tombstone_goes_alone_with_its_key_even_among_batches() {
    for batched in [false, true] {
        let request = request(&encoder(json!({}), batched), [keyed(r#""k""#, None)]);
        assert_eq!(body(&request), b"null");
        assert_eq!(request.headers()[KAFKA_TOMBSTONE], "true");
        assert_eq!(request.headers()[KAFKA_KEY], "k");
    }
    let (encoder, mut next) = (encoder(json!({}), true), keyed("1", None));
    next.raw.offset += 1;
    assert_ne!(encoder.batch_key(&keyed("1", None)), encoder.batch_key(&next));
    assert_ne!(encoder.batch_key(&next), encoder.batch_key(&record("null")));
}

#[test]
fn records_share_a_batch_only_with_the_same_path_and_headers() {
    let encoder = encoder(json!({}), true);
    let destination = |target: &[&str], header| encoder.batch_key(&placed("1", target, &[header]));
    assert_eq!(encoder.batch_key(&record("1")), None);
    assert_eq!(destination(&["a"], None), destination(&["a"], None));
    assert_ne!(destination(&["a", "b"], None), destination(&["a/b"], None));
    assert_ne!(destination(&["a"], None), destination(&["a"], Some("")));
}

#[test]
fn the_users_headers_replace_the_sinks_own_unless_they_are_null() {
    let headers = json!([
        {"name": "Idempotency-Key", "expression": "value.id"},
        {"name": "Content-Type", "value": "application/vnd.shop+json"},
        {"name": "X-Note", "expression": "value.note"},
    ]);
    let encoder = encoder(json!({"method": "PUT", "headers": headers}), false);
    let request = request(&encoder, [placed("1", &["7"], &[None, Some("a\r\nHost: b")])]);
    assert_eq!((request.method(), request.url().path()), (&Method::PUT, "/in/7"));
    assert_eq!(request.headers()[CONTENT_TYPE], "application/vnd.shop+json");
    assert_eq!(request.headers()["x-note"], "a%0D%0AHost: b");
    assert_eq!(
        request.headers()[IDEMPOTENCY_KEY],
        format!("\"{}\"", encoder.ids.of([&record("1")]))
    );
}

#[test]
fn a_key_too_long_for_a_header_is_a_bad_record() {
    let record = keyed(&format!("\"{}\"", "k".repeat(9000)), Some("1"));
    let failure =
        encoder(json!({}), false).request(&url(), &[record], &[], UNIX_EPOCH).unwrap_err();
    assert_eq!((failure.class, failure.reason), (Class::BadRecord, "HeaderTooLong"));
}

#[test]
fn a_cloud_event_has_the_required_attributes_and_the_records_time() {
    let encoder = encoder(json!({"cloudEvents": {"type": "shop order"}}), false);
    let request = request(&encoder, [record("1")]);
    for (name, value) in [
        ("ce-specversion", "1.0"),
        ("ce-type", "shop%20order"),
        ("ce-source", "/penstock/shop/orders"),
        ("ce-time", "2023-11-14T22:13:20.123Z"),
        ("ce-id", &encoder.ids.of([&record("1")])),
    ] {
        assert_eq!(request.headers()[name], value);
    }
}

#[test]
fn gzip_is_declared_and_holds_the_same_bytes() {
    let request = request(&encoder(json!({"compression": "Gzip"}), false), [record(PRETTY)]);
    let mut text = String::new();
    flate2::read::GzDecoder::new(body(&request)).read_to_string(&mut text).unwrap();
    assert_eq!(text, PRETTY);
    assert_eq!(request.headers()["content-encoding"], "gzip");
}

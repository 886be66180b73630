use serde_json::{Value, json};

use super::*;

/// The fields at fault, from the sink down.
fn faults(kind: &str, mut settings: Value, mut sink: Value) -> Vec<String> {
    if !["kafka", "parquet"].contains(&kind) {
        settings[if kind == "sqs" { "queueUrl" } else { "url" }] =
            "https://service.example/a".into();
    }
    (sink["name"], sink[kind]) = ("out".into(), settings);
    let spec =
        serde_json::from_value(json!({"source": {"topics": ["orders"]}, "sinks": [sink]})).unwrap();
    let mut problems = Problems::new();
    check_all(&spec, &mut problems);
    problems
        .iter()
        .map(|problem| problem.field.trim_start_matches("spec.sinks[0].").into())
        .collect()
}

#[test]
fn http_settings_that_contradict_each_other_are_refused() {
    let (batched, secret) =
        (json!({"batch": {}}), json!({"secretKeyRef": {"name": "a", "key": "b"}}));
    let forged =
        json!({"signingSecrets": [secret], "headers": [{"name": "Webhook-Id", "value": "1"}]});
    assert!(faults("http", json!({"batchFormat": "Ndjson"}), batched.clone()).is_empty());
    for (settings, sink, field) in [
        (json!({"batchFormat": "Ndjson"}), json!({}), "http.batchFormat"),
        (json!({"cloudEvents": {"type": "order"}}), batched, "http.cloudEvents"),
        (json!({"cloudEvents": {"type": ""}}), json!({}), "http.cloudEvents.type"),
        (
            json!({"statusCodes": {"success": [409], "outage": [409]}}),
            json!({}),
            "http.statusCodes.outage[0]",
        ),
        (forged, json!({}), "http.headers[0].name"),
    ] {
        assert_eq!(faults("http", settings, sink), [field]);
    }
}

#[test]
fn what_sqs_would_refuse_for_every_record_is_refused_at_once() {
    assert!(
        faults(
            "sqs",
            json!({"attributes": {"shop.team-1": "a\nb"}}),
            json!({"batch": {"maxRecords": 10}})
        )
        .is_empty()
    );
    for (name, value) in
        [("a b", "1"), ("a..b", "1"), ("Aws.a", "1"), ("Kafka-Key", "1"), ("a", ""), ("a", "\0")]
    {
        assert_eq!(
            faults("sqs", json!({"attributes": {name: value}}), json!({})),
            [format!("sqs.attributes.{name}")]
        );
    }
    let six = json!({"attributes": {"a": "1", "b": "1", "c": "1", "d": "1", "e": "1", "f": "1"}});
    assert_eq!(faults("sqs", six, json!({})), ["sqs.attributes"]);
    assert_eq!(faults("sqs", json!({"region": "evil.example/"}), json!({})), ["sqs.region"]);
    assert_eq!(
        faults("sqs", json!({}), json!({"batch": {"maxRecords": 11}})),
        ["batch.maxRecords"]
    );
}

#[test]
fn a_data_stream_takes_no_keys_versions_or_deletes() {
    assert!(
        faults("elasticsearch", json!({"index": "a", "dataStream": true}), json!({})).is_empty()
    );
    for (settings, sink, field) in [
        (json!({"index": "A"}), json!({}), "index"),
        (
            json!({"index": "a", "dataStream": true, "versioning": "Offset"}),
            json!({}),
            "versioning",
        ),
        (json!({"index": "a", "dataStream": true, "documentId": "Key"}), json!({}), "documentId"),
        (json!({"index": "a", "dataStream": true}), json!({"tombstones": "Send"}), "dataStream"),
        (
            json!({"index": "a", "documentId": "Position"}),
            json!({"keyExpression": "value.id"}),
            "documentId",
        ),
    ] {
        assert_eq!(faults("elasticsearch", settings, sink), [format!("elasticsearch.{field}")]);
    }
}

#[test]
fn a_target_schema_needs_a_subject_and_a_real_version() {
    let settings = json!({"topic": "out", "schema": {"subject": "", "version": 0}});
    assert_eq!(
        faults("kafka", settings, json!({})),
        ["kafka.schema.subject", "kafka.schema.version"]
    );
}

#[test]
fn parquet_needs_a_place_and_folders_that_readers_see() {
    let by =
        |name| json!({"url": "s3://lake", "partitionBy": [{"name": name, "expression": "key"}]});
    assert!(faults("parquet", by("hr"), json!({})).is_empty());
    for name in ["dt", "_hidden", "a/b", ""] {
        assert_eq!(faults("parquet", by(name), json!({})), ["parquet.partitionBy[0].name"]);
    }
    for url in [
        "file:lake",
        "file://lake/orders",
        "s3:///orders",
        "s3://lake/a//b",
        "s3://host:9000/lake",
        "/lake",
    ] {
        assert_eq!(faults("parquet", json!({"url": url}), json!({})), ["parquet.url"], "{url}");
    }
    assert_eq!(faults("parquet", json!({"url": "file:///lake"}), json!({"batch": {}})), ["batch"]);
}

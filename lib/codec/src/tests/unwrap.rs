use penstock_schema::debezium::Debezium;

use super::*;
use crate::{Encoder, Unwrap};

fn unwrapping(unwrap: Unwrap, part: Part, writer: Option<&Schema>) -> Topic {
    Topic::new(part, Options { unwrap: Some(unwrap), ..Options::default() }, writer, None)
}

fn connect() -> Topic {
    unwrapping(Unwrap::ConnectJson, Part::Value, None)
}

fn debezium(event: Value) -> Outcome {
    unwrapping(Unwrap::Debezium, Part::Value, None).read(event.to_string())
}

fn envelope(schema: &Value, payload: Value) -> String {
    json!({"schema": schema, "payload": payload}).to_string()
}

fn row_schema() -> Value {
    let decimal = json!({"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}});
    let date = json!({"type": "int32", "name": "io.debezium.time.Date"});
    json!({"type": "struct", "optional": true, "field": "after", "fields": [
        {"field": "id", "type": "int64"},
        {"field": "at", "type": "int64", "name": "org.apache.kafka.connect.data.Timestamp", "optional": true},
        {"field": "prices", "type": "array", "items": decimal, "optional": true},
        {"field": "rate", "type": "struct", "name": "io.debezium.data.VariableScaleDecimal", "optional": true},
        {"field": "days", "type": "map", "keys": {"type": "string"}, "values": date, "optional": true},
        {"field": "pairs", "type": "map", "keys": date, "values": decimal, "optional": true},
    ]})
}

#[test]
fn a_connect_payload_keeps_the_meaning_of_its_logical_types() {
    let payload = json!({"id": 1, "at": 1, "prices": ["B88=", 1.5], "rate": {"scale": 1, "value": "/w=="},
                         "days": {"a": 1}, "pairs": [[0, "AQ=="]]});
    let expected = json!({"id": 1, "at": "1970-01-01T00:00:00.001Z", "prices": [19.99, 1.5], "rate": -0.1,
                          "days": {"a": "1970-01-02"}, "pairs": [["1970-01-01", 0.01]]});
    assert_eq!(connect().read_shaped(envelope(&row_schema(), payload).as_bytes()), expected);
    assert_json(
        connect().read(envelope(&row_schema(), json!({"id": 1, "at": null}))),
        r#"{"id":1,"at":null}"#,
    );
    assert_bad(
        connect().read(envelope(&row_schema(), json!({"at": "noon"}))),
        "field at: the payload does not fit",
    );
}

#[test]
fn only_an_envelope_is_stripped() {
    assert_json(connect().read(r#"{ "payload": [1.10], "schema": null }"#), "[1.10]");
    assert_json(connect().read(r#"{"schema":null,"payload":null}"#), "tombstone");
    for other in [
        r#"{"payload":1}"#,
        r#"{"schema":"public","payload":1}"#,
        r#"{"schema":{},"payload":1,"id":2}"#,
        "[1]",
    ] {
        assert_json(connect().read(other), other);
    }
}

#[test]
fn half_a_surrogate_pair_does_not_hide_an_envelope() {
    let row = r#"{"a":"\uD83D\uDE00\ud83d \udc00 \\ud83d \ud7ff\ud83d"}"#;
    let mended = r#"{"a":"\uD83D\uDE00\ufffd \ufffd \\ud83d \ud7ff\ufffd"}"#;
    assert_json(connect().read(format!(r#"{{"schema":null,"payload":{row}}}"#)), mended);
    let events = unwrapping(Unwrap::Debezium, Part::Value, None);
    assert_json(events.read(format!(r#"{{"after":{row},"op":"c"}}"#)), mended);
    let other = format!(r#"{{"schema":null,"payload":1,"more":{row}}}"#);
    assert_json(connect().read(&other), &other);
}

#[test]
fn a_key_loses_its_envelope_and_is_no_change_event() {
    let keys = unwrapping(Unwrap::Debezium, Part::Key, None);
    assert_json(keys.read(envelope(&row_schema(), json!({"id": 1}))), r#"{"id":1}"#);
    assert_json(keys.read(envelope(&json!({"type": "string"}), json!("k"))), r#""k""#);
}

#[test]
fn records_with_one_connect_schema_share_one_shape() {
    let topic = connect();
    let shape = |id| {
        topic
            .decode(None, envelope(&row_schema(), json!({"id": id})).as_bytes())
            .unwrap()
            .1
            .shape
            .unwrap()
    };
    assert!(Arc::ptr_eq(&shape(1), &shape(2)));
}

#[test]
fn a_change_event_gives_its_row_or_a_tombstone() {
    for op in ["c", "u", "r"] {
        assert_json(
            debezium(json!({"before": {"id": 0}, "after": {"id": 1}, "op": op})),
            r#"{"id":1}"#,
        );
    }
    assert_json(debezium(json!({"before": {"id": 1}, "after": null, "op": "d"})), "tombstone");
    assert_bad(debezium(json!({"after": null, "op": "t"})), "truncates");
    assert_bad(debezium(json!({"after": null, "op": "u"})), "not a row");
    assert_bad(debezium(json!({"id": 1})), "not a change event");

    let schema =
        json!({"type": "struct", "fields": [row_schema(), {"field": "op", "type": "string"}]});
    let event = envelope(&schema, json!({"after": {"id": 1, "prices": ["AQ=="]}, "op": "c"}));
    let row = unwrapping(Unwrap::Debezium, Part::Value, None).read_shaped(event.as_bytes());
    assert_eq!(row, json!({"id": 1, "prices": [0.01]}));
}

#[test]
fn avro_and_protobuf_events_give_the_row_with_its_shape() {
    let row = record("Row", json!({"id": "int"}));
    let writer = avro(record(
        "Envelope",
        json!({"before": ["null", row], "after": ["null", "Row"], "op": "string"}),
    ));
    for tagged_unions in [false, true] {
        let options = Options {
            unwrap: Some(Unwrap::Debezium),
            ..styled(|style| style.tagged_unions = tagged_unions)
        };
        let topic = Topic::with(options, Some(&writer));
        assert_eq!(
            topic.read_shaped(&framed([vec![0, 2, 6], sized("c")].concat())),
            json!({"id": 3})
        );
        assert_json(topic.read_framed([vec![2, 6, 0], sized("d")].concat()), "tombstone");
    }
    let text = "syntax = 'proto3'; message Envelope { Row after = 2; string op = 4; message Row { int32 id = 1; } }";
    let topic =
        unwrapping(Unwrap::Debezium, Part::Value, Some(&schema(SchemaType::Protobuf, text, &[])));
    assert_eq!(topic.read_shaped(&framed(hex("00 12020803 220163"))), json!({"id": 3}));
}

#[test]
fn a_placeholder_in_the_row_is_bad() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let text = "__debezium_unavailable_value";
    let update = |before: &Value, after: &Value| {
        debezium(json!({"before": {"bio": before}, "after": {"id": 1, "bio": after}, "op": "u"}))
    };
    let hstore = json!({text: text});
    for column in [
        json!(text),
        json!([text]),
        json!(BASE64_STANDARD.encode(text)),
        json!(text.as_bytes()),
        json!(hstore.to_string()),
        hstore,
    ] {
        assert_bad(
            update(&Value::Null, &column),
            "field bio: Debezium marks the value as unavailable",
        );
        assert!(update(&column, &Value::Null).is_ok());
    }
    assert!(update(&Value::Null, &json!(format!("why do I get \"{text}"))).is_ok());
}

#[test]
fn debeziums_times_keep_their_meaning_in_json_and_in_avro() {
    let columns = [
        ("Date", "int", json!(-2_147_472_692), json!("infinity"), None),
        ("Date", "int", json!(-625_821_272), json!("-infinity"), None),
        (
            "Timestamp",
            "long",
            json!(-9_223_372_036_832_400_i64),
            json!("-infinity"),
            Some(Debezium::Zoneless),
        ),
        (
            "MicroTimestamp",
            "long",
            json!(9_223_372_036_825_200_000_i64),
            json!("infinity"),
            Some(Debezium::Zoneless),
        ),
        (
            "MicroTimestamp",
            "long",
            json!(1),
            json!("1970-01-01T00:00:00.000001Z"),
            Some(Debezium::Zoneless),
        ),
        (
            "ZonedTimestamp",
            "string",
            json!("2026-01-31T09:00:00+01:00"),
            json!("2026-01-31T09:00:00+01:00"),
            Some(Debezium::Zoned),
        ),
    ];
    for (name, base, written, shown, meaning) in columns {
        let name = format!("io.debezium.time.{name}");
        let in_json =
            connect().decode(None, envelope(&json!({"name": name}), written).as_bytes()).unwrap();
        let writer = avro(json!({"type": base, "connect.name": name}));
        let encoded =
            Encoder::new(&writer, 1, None).unwrap().encode(shown.to_string().as_bytes()).unwrap();
        let in_avro =
            Topic::with(Options::default(), Some(&writer)).decode(None, &encoded).unwrap();
        for (json, decoded) in [in_json, in_avro] {
            let shape = decoded.shape.unwrap();
            assert_eq!((json, &shape.debezium), (shown.to_string(), &meaning), "{name}");
            assert!(matches!(shape.kind, Kind::Date | Kind::Timestamp { .. }), "{name}");
        }
    }
}

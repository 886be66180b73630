use penstock_schema::debezium::{Debezium, Event, Operation, PLACEHOLDER};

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

fn with_event(record: impl ToString) -> (String, Event) {
    let topic = unwrapping(Unwrap::Debezium, Part::Value, None);
    let (json, decoded) = topic.decode(None, record.to_string().as_bytes()).unwrap();
    (json, *decoded.event.unwrap())
}

#[test]
fn every_type_of_placeholder_gets_one_form_and_other_values_stay() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let update = |bio: &Value| with_event(json!({"after": {"bio": bio, "id": 1}, "op": "u"}));
    let hstore = json!({PLACEHOLDER: PLACEHOLDER});
    for column in [
        json!(PLACEHOLDER),
        json!([PLACEHOLDER]),
        json!(BASE64_STANDARD.encode(PLACEHOLDER)),
        json!(PLACEHOLDER.as_bytes()),
        json!(["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]),
        json!(hstore.to_string()),
        hstore,
    ] {
        let (row, event) = update(&column);
        assert_eq!(row, json!({"bio": PLACEHOLDER, "id": 1}).to_string());
        assert!(event.has_placeholders, "{column}");
    }
    for column in [
        json!(format!("why \"{PLACEHOLDER}")),
        json!([PLACEHOLDER, "b"]),
        json!([95, 95, 100, 101, 98]),
    ] {
        let (row, event) = update(&column);
        assert_eq!(
            (row, event.has_placeholders),
            (json!({"bio": column, "id": 1}).to_string(), false)
        );
    }
}

#[test]
fn a_placeholder_is_found_in_an_array_of_dates() {
    let days =
        json!({"field": "days", "type": "array", "items": {"name": "io.debezium.time.Date"}});
    let schema = json!({"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": [days]}]});
    let event = json!({"after": {"days": PLACEHOLDER.as_bytes()}, "op": "u"});
    assert_eq!(with_event(envelope(&schema, event)).0, json!({"days": PLACEHOLDER}).to_string());
}

#[test]
fn a_placeholder_is_found_behind_tags_and_quotes() {
    let numbers = json!(["null", {"type": "array", "items": ["null", "long"]}]);
    let row = record("Row", json!({"numbers": numbers}));
    let writer = avro(record("Envelope", json!({"after": ["null", row], "op": "string"})));
    let event = json!({"after": {"numbers": PLACEHOLDER.as_bytes()}, "op": "u"}).to_string();
    let bytes = Encoder::new(&writer, 1, None).unwrap().encode(event.as_bytes()).unwrap();
    for (tagged_unions, big_numbers_as_strings) in [(true, false), (false, true), (true, true)] {
        let style = JsonStyle { tagged_unions, big_numbers_as_strings, ..JsonStyle::default() };
        let options = Options { unwrap: Some(Unwrap::Debezium), style, ..Options::default() };
        let row = Topic::with(options, Some(&writer)).read(&bytes);
        assert_json(row, &json!({"numbers": PLACEHOLDER}).to_string());
    }
}

#[test]
fn records_without_a_row_say_what_they_are() {
    for (record, operation) in [
        (json!({"ts_ms": 1}), Operation::Heartbeat),
        (
            json!({"status": "BEGIN", "id": "7:1", "event_count": null, "ts_ms": 1}),
            Operation::Transaction,
        ),
        (json!({"op": "t", "source": {"table": "a"}}), Operation::Truncate),
        (json!({"op": "m", "message": {}}), Operation::Message),
    ] {
        let (row, event) = with_event(record);
        assert_eq!((row.as_str(), event.operation), ("", operation));
    }
    for other in
        [json!({"ts_ms": 1, "id": 2}), json!({"status": "END", "total": 1}), json!({}), json!([1])]
    {
        assert_bad(debezium(other), "not a change event");
    }
}

#[test]
fn a_flattened_row_is_told_by_its_marks_or_its_schemas_name() {
    let (row, event) =
        with_event(r#"{"op":"d","bio":["__debezium_unavailable_value"],"__deleted":"false"}"#);
    assert_eq!(row, json!({"op": "d", "bio": PLACEHOLDER}).to_string());
    assert_eq!(event, Event { has_placeholders: true, ..Event::new(Operation::Update) });

    let (row, event) = with_event(r#"{"id":1,"__deleted":"true","__source_ts_ms":5}"#);
    assert_eq!((row.as_str(), event.operation), ("", Operation::Delete));
    assert_eq!(
        (&*event.before, &*event.source),
        (&br#"{"id":1,"__source_ts_ms":5}"#[..], &br#"{"ts_ms":5}"#[..])
    );
    assert_eq!(with_event(json!({"id": 1, "__op": "r"})).1.operation, Operation::Read);
    assert_bad(debezium(json!({"__deleted": "maybe"})), "field __deleted");

    let fields = ["op", "after"].map(|name| json!({"field": name, "type": "string"}));
    let schema = json!({"type": "struct", "name": "shop.public.audit.Value", "fields": fields});
    let row = json!({"op": "d", "after": "x"});
    let topic = unwrapping(Unwrap::Debezium, Part::Value, None);
    assert_eq!(topic.read_shaped(envelope(&schema, row.clone()).as_bytes()), row);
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

use std::collections::HashMap;

use super::*;
use crate::Format;

fn keys(writer: &Schema) -> Topic {
    Topic::new(Part::Key, Options::default(), Some(writer), None)
}

fn proto(syntax: &str, body: &str) -> Schema {
    schema(SchemaType::Protobuf, format!("syntax = '{syntax}'; {body}"), &[])
}

/// As a sink makes it: an object of one member stands for that member, and a string has no quotes.
fn id(json: &str) -> String {
    let mut value: Value = serde_json::from_str(json).unwrap();
    if let Some(members) = value.as_object().filter(|members| members.len() == 1) {
        value = members.values().next().unwrap().clone();
    }
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[test]
fn no_two_64_bit_keys_get_one_id() {
    let schemas = [
        proto("proto3", "message K { string name = 1; }"),
        proto(
            "proto3",
            "message K { int32 a = 1; bool b = 2; string c = 3; repeated int32 d = 4; }",
        ),
        proto("proto2", "message K { optional int32 a = 1; optional int64 b = 2; }"),
        proto("proto3", "message K { int32 a = 1; message A {} message B {} }"),
        avro(r#"["int","long"]"#),
        avro(record("K", json!({"a": "int", "b": "long"}))),
        avro(json!({"type": "array", "items": "int"})),
        schema(SchemaType::Json, "{}", &[]),
    ];
    let bytes = [0, 1, 2, 3, 4, 8, 9, 10, 13, 16, 24, 26, 32, 34, b'1', 120, 0x80, 0x81, 0x82];
    for (index, writer) in schemas.iter().enumerate() {
        let (keys, mut seen) = (keys(writer), HashMap::new());
        let payloads = bytes.map(|a| bytes.map(|b| bytes.map(|c| [a, b, c])));
        for payload in payloads.as_flattened().as_flattened() {
            let id = id(&keys.read_framed(payload).unwrap());
            let other = seen.insert(id.clone(), payload);
            assert_eq!(other, None, "schema {index}: {payload:?} is also {id}");
        }
    }
}

#[test]
fn what_serializers_write_in_eight_bytes_is_still_read() {
    let variable = json!({"type": "record", "name": "VariableScaleDecimal",
        "namespace": "io.debezium.data", "connect.name": "io.debezium.data.VariableScaleDecimal",
        "fields": [{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}]});
    let one_field = |ty| avro(record("K", json!({"id": ty})));
    for (writer, payload, json) in [
        (one_field(json!("int")), "a09c01", r#"{"id":10000}"#),
        (one_field(json!(["null", "long"])), "02 d00f", r#"{"id":1000}"#),
        (one_field(logical("int", "date")), "a09c01", r#"{"id":"1997-05-19"}"#),
        (one_field(decimal(2)), "04 07c6", r#"{"id":19.90}"#),
        (one_field(variable), "00 02 07", r#"{"id":7}"#),
        (avro(r#""string""#), "04 6162", r#""ab""#),
        (avro(r#""bytes""#), "616263", r#""YWJj""#),
        (proto("proto3", "message K { int64 id = 1; }"), "00 0805", r#"{"id":5}"#),
        (proto("proto3", "message K { int64 id = 1; }"), "00 0800", r#"{"id":0}"#),
        (proto("proto3", "message K { int32 a = 1; int32 b = 2; }"), "00 1005", r#"{"a":0,"b":5}"#),
        (
            proto("proto3", "message K { oneof k { string s = 1; int32 n = 2; } }"),
            "00 1005",
            r#"{"n":5}"#,
        ),
        (proto("proto3", "message M { message K { int32 id = 1; } }"), "04 0000", r#"{"id":0}"#),
        (schema(SchemaType::Json, "{}", &[]), "313233", "123"),
        (schema(SchemaType::Json, "{}", &[]), "31320a", "12\n"),
    ] {
        assert_json(keys(&writer).read_framed(hex(payload)), json);
    }
}

#[test]
fn a_longer_key_is_framed_unless_decoding_would_drop_part_of_it() {
    let writer = proto("proto3", "message K { int32 a = 1; int32 b = 2; K k = 3; }");
    // Out of order, with a zero written out, and with the long form of the indexes.
    assert_json(keys(&writer).read_framed(hex("0200 1005 0800")), r#"{"a":0,"b":5}"#);
    for dropped in ["00 0805 7801", "00 0805 0806", "00 1a02 7801"] {
        let format = keys(&writer).decode(None, &framed(hex(dropped))).unwrap().1.format;
        assert_eq!(format, Format::Binary, "{dropped}");
    }
}

#[test]
fn a_header_or_an_explicit_format_is_no_guess() {
    let writer = proto("proto3", "message K { int32 a = 1; }");
    let by_header = keys(&writer).decode(Some(&hex("00 00000007 00")), &hex("0805 7801"));
    assert_eq!(by_header.unwrap().0, r#"{"a":5}"#);
    let options = Options { format: Format::Protobuf, ..Options::default() };
    let explicit = Topic::new(Part::Key, options, Some(&writer), None);
    assert_json(explicit.read_framed(hex("00 7801")), r#"{"a":0}"#);
}

#[test]
fn int_and_long_are_big_endian_and_signed() {
    let with = |format, options| Topic::new(Part::Key, Options { format, ..options }, None, None);
    let [int, long] = [Format::Int, Format::Long].map(|it| with(it, Options::default()));
    assert_eq!(int.read_shaped(&(-2_i32).to_be_bytes()), json!(-2));
    assert_eq!(long.read_shaped(&i64::MIN.to_be_bytes()), json!(i64::MIN));
    assert_json(long.read_framed([0, 8, 5]), "117442565");
    assert_bad(int.read([0; 8]), "Int, which takes 4 bytes, but there are 8");
    assert_bad(long.read("12"), "Long, which takes 8 bytes, but there are 2");
    let quoted = with(Format::Long, styled(|style| style.big_numbers_as_strings = true));
    assert_json(quoted.read(7_i64.to_be_bytes()), r#""7""#);
}

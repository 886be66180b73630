use prost::Message;
use prost_reflect::DynamicMessage;

use super::*;
use crate::MAX_DEPTH;

fn proto3(body: &str) -> Schema {
    let imports = ["any", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers"]
        .map(|name| format!("import 'google/protobuf/{name}.proto';"));
    let body = body.replace("wk.", "google.protobuf.");
    let text = format!(
        "syntax = 'proto3'; package t; {} import 'confluent/type/decimal.proto'; {body}",
        imports.concat()
    );
    schema(SchemaType::Protobuf, text, &[])
}

/// The schema's first message, from the text format, with its indexes.
fn encode(schema: &Schema, text: &str) -> Vec<u8> {
    let Schema::Protobuf(schema) = schema else { panic!("not Protobuf") };
    let message =
        DynamicMessage::parse_text_format(schema.message_at(&[0]).unwrap(), text).unwrap();
    [vec![0], message.encode_to_vec()].concat()
}

/// The JSON of a message's one field, `v`.
fn value(ty: &str, text: &str) -> Outcome {
    let schema = proto3(&format!("message M {{ {ty} v = 1; }} message K {{ int32 n = 1; }}"));
    let json = Topic::of(&schema).read_framed(encode(&schema, &format!("v: {text}")))?;
    Ok(json[r#"{"v":"#.len()..json.len() - 1].to_owned())
}

fn wire(fields: &str, bytes: &str) -> Outcome {
    Topic::of(&proto3(&format!("message M {{ {fields} }}")))
        .read_framed(hex(&format!("00 {bytes}")))
}

#[test]
fn zero_values_are_written_and_unset_fields_with_presence_left_out() {
    let fields = "bool on = 1; optional int32 maybe = 2; M next = 3; repeated string all = 4; map<bool, M> by = 5;
                  oneof o { string a = 6; int32 b = 7; } bytes raw = 8; double d = 9; E e = 10; enum E { NONE = 0; }";
    assert_json(wire(fields, ""), r#"{"on":false,"all":[],"by":{},"raw":"","d":0.0,"e":"NONE"}"#);
    assert_json(
        wire("optional int32 maybe = 1; oneof o { int32 b = 2; }", "0800 1000"),
        r#"{"maybe":0,"b":0}"#,
    );
}

#[test]
fn integers_are_exact_numbers() {
    assert_json(value("uint64", "18446744073709551615"), "18446744073709551615");
    assert_json(value("sint64", "-9223372036854775808"), "-9223372036854775808");
    assert_json(value("int32", "-1"), "-1");
    assert_json(value("fixed32", "4294967295"), "4294967295");
}

#[test]
fn an_enum_gives_its_first_name_or_an_unknown_number() {
    let fields = "repeated E e = 1; enum E { option allow_alias = true; Z = 0; ONE = 1; UNO = 1; }";
    assert_json(wire(fields, "0a 02 01 09"), r#"{"e":["ONE",9]}"#);
}

#[test]
fn repeated_occurrences_override_merge_or_append() {
    assert_json(
        wire("int32 a = 1; string b = 2;", "120178 0801 0802 120179"),
        r#"{"a":2,"b":"y"}"#,
    );
    assert_json(
        wire("repeated int32 r = 1; int32 n = 2;", "0801 1005 0a020203 0a00 0804"),
        r#"{"r":[1,2,3,4],"n":5}"#,
    );
    let merged = wire(
        "In m = 1; message In { int32 a = 1; repeated int32 r = 2; }",
        "0a04 0801 1001  0a02 1002",
    );
    assert_json(merged, r#"{"m":{"a":1,"r":[1,2]}}"#);
    let map = wire("map<int32, string> m = 1;", "0a05 0801 120161  0a00  0a05 120162 0801");
    assert_json(map, r#"{"m":{"0":"","1":"b"}}"#);
    assert_json(wire("map<string, M> m = 1;", "0a00"), r#"{"m":{"":{"m":{}}}}"#);
}

#[test]
fn the_last_member_of_a_oneof_wins_and_clears_the_others() {
    let fields = "oneof o { In m = 1; int32 n = 2; } message In { optional int32 a = 1; optional int32 b = 2; }";
    assert_json(wire(fields, "0a020801 1005"), r#"{"n":5}"#);
    assert_json(wire(fields, "0a020801 1005 0a021002"), r#"{"m":{"b":2}}"#);
    assert_json(wire(fields, "1005 0a020801 0a021002"), r#"{"m":{"a":1,"b":2}}"#);
}

#[test]
fn unknown_fields_are_skipped_and_damage_is_bad() {
    let unknown = "1005 190000000000000000 220178 2b 0801 33 34 2c 3d00000000";
    assert_json(wire("int32 a = 1;", &format!("{unknown} 0807")), r#"{"a":7}"#);
    assert_bad(wire("string a = 1;", "0a05 61"), "the data ends");
    assert_bad(wire("string a = 1;", "0a01 ff"), "field a: a string is not valid UTF-8");
    assert_bad(wire("string a = 1;", "0801"), "field a: its wire type");
    assert_bad(wire("repeated fixed32 a = 1;", "0a03 000000"), "the data ends");
    assert_bad(wire("", "0001"), "tag");
    assert_bad(wire("", "0f"), "tag");
    assert_bad(wire("", "0b 14"), "group ends");
}

#[test]
fn proto2_has_groups_extensions_and_no_zero_values() {
    let text =
        "package t; message M { required int32 id = 1; optional string s = 2 [default = 'x'];
                repeated group Item = 3 { optional int32 n = 4; } extensions 10 to 20; }
                extend M { optional bool flag = 10; }";
    let topic = Topic::of(&schema(SchemaType::Protobuf, text, &[]));
    let json = topic.read_framed(hex("00 0800 1b 2001 1c 1b 1c 5001"));
    assert_json(json, r#"{"id":0,"item":[{"n":1},{}],"[t.flag]":true}"#);
}

#[test]
fn indexes_count_messages_as_the_text_declares_them() {
    let topic = Topic::of(&proto3(
        "enum E { Z = 0; } message A { int32 a = 1; }
         message B { map<string, string> hidden = 1; repeated SpelledEntry spelled = 2;
                     message SpelledEntry { option map_entry = true; string key = 1; int32 value = 2; }
                     message In { bool c = 1; } }",
    ));
    assert_json(topic.read_framed(hex("00 0801")), r#"{"a":1}"#);
    assert_json(topic.read_framed(hex("0200 0801")), r#"{"a":1}"#);
    assert_json(
        topic.read_framed(hex("0202 1205 0a016b 1001")),
        r#"{"hidden":{},"spelled":{"k":1}}"#,
    );
    assert_json(topic.read_framed(hex("040202 0801")), r#"{"c":true}"#);
    for wrong in ["0204", "0201", "01", "040204"] {
        assert_bad(topic.read_framed(hex(wrong)), "name no message");
    }
    let header = hex("01 00112233445566778899aabbccddeeff 040202");
    assert_eq!(topic.decode(Some(&header), &hex("0801")).unwrap().0, r#"{"c":true}"#);
}

#[test]
fn missing_indexes_are_said_so_and_a_message_type_mends_them() {
    let writer = proto3("message A { int32 a = 1; } message B { int32 b = 1; }");
    assert_bad(
        Topic::of(&writer).read_framed(hex("0865")),
        "left the Protobuf message indexes out: set messageType",
    );
    assert_bad(Topic::of(&writer).read_framed([]), "indexes out");
    let named = |name: &str| {
        Topic::with(
            Options { message_type: Some(name.into()), ..Options::default() },
            Some(&writer),
        )
    };
    assert_json(named("t.B").read_framed(hex("0865")), r#"{"b":101}"#);
    assert_json(named("B").read_framed([]), r#"{"b":0}"#);
    assert_json(named("t.B").read_framed(hex("00 0865")), r#"{"a":101}"#);
    assert_bad(named("t.C").read_framed(hex("0865")), "messageType is t.C");
}

#[test]
fn well_known_types_follow_protojson() {
    for (ty, text, expected) in [
        ("wk.Timestamp", "{}", r#""1970-01-01T00:00:00Z""#),
        ("wk.Timestamp", "{seconds: -1 nanos: 1000}", r#""1969-12-31T23:59:59.000001Z""#),
        ("wk.Duration", "{nanos: -500000000}", r#""-0.500s""#),
        ("wk.Duration", "{seconds: 3}", r#""3s""#),
        ("wk.Int64Value", "{}", "0"),
        ("wk.BytesValue", "{value: 'a'}", r#""YQ==""#),
        ("wk.FieldMask", "{paths: ['user.first_name', 'id']}", r#""user.firstName,id""#),
        ("wk.Empty", "{}", "{}"),
        ("wk.Struct", "{}", "{}"),
        ("wk.Value", "{}", "null"),
        (
            "wk.ListValue",
            "{values: [{null_value: NULL_VALUE}, {number_value: 1.5}, {list_value: {}}]}",
            "[null,1.5,[]]",
        ),
        ("confluent.type.Decimal", r"{value: '\377' scale: 2}", "-0.01"),
        ("confluent.type.Decimal", "{}", "0"),
    ] {
        assert_json(value(ty, text), expected);
    }
    assert_bad(value("wk.Timestamp", "{nanos: -1}"), "out of range");
    assert_bad(value("wk.Duration", "{seconds: 1 nanos: -1}"), "out of range");
}

#[test]
fn any_is_opened_if_its_type_is_known() {
    let any = |url: &str| value("wk.Any", &format!(r"{{type_url: '{url}' value: '\010\001'}}"));
    assert_json(any("x/t.K"), r#"{"@type":"x/t.K","n":1}"#);
    assert_json(any("x/google.protobuf.Empty"), r#"{"@type":"x/google.protobuf.Empty"}"#);
    assert_json(
        any("x/google.protobuf.Duration"),
        r#"{"@type":"x/google.protobuf.Duration","value":"1s"}"#,
    );
    assert_json(any("x/y.Z"), r#"{"@type":"x/y.Z","value":"CAE="}"#);
    assert_json(value("wk.Any", "{}"), "{}");

    let text = "syntax = 'proto3'; import 'google/protobuf/any.proto'; message M { google.protobuf.Any v = 1; }";
    let lean = schema(SchemaType::Protobuf, text, &[]);
    let json = Topic::of(&lean)
        .read_framed(encode(&lean, "v { type_url: 'x/google.protobuf.BoolValue' }"));
    assert_json(json, r#"{"v":{"@type":"x/google.protobuf.BoolValue","value":false}}"#);
}

#[test]
fn nesting_is_limited_before_the_stack_is() {
    let wrap = |tag: u8, inner: Vec<u8>| {
        let mut outer = vec![tag];
        prost::encoding::encode_varint(inner.len() as u64, &mut outer);
        [outer, inner].concat()
    };
    let read = |fields: &str, bytes: Vec<u8>| {
        Topic::of(&proto3(&format!("message M {{ {fields} }}")))
            .read_framed([vec![0], bytes].concat())
    };
    let chain = |depth: usize| (1..depth).fold(Vec::new(), |inner, _| wrap(0x0a, inner));
    assert!(read("M next = 1;", chain(MAX_DEPTH)).is_ok());
    assert_bad(read("M next = 1;", chain(MAX_DEPTH + 1)), "nested more than 200");
    let structs = (0..300).fold(Vec::new(), |inner, _| wrap(0x0a, wrap(0x12, wrap(0x2a, inner))));
    assert_bad(read("wk.Struct s = 1;", wrap(0x0a, structs)), "nested more than 200");
    let anys = (0..300).fold(Vec::new(), |inner, _| {
        [wrap(0x0a, b"google.protobuf.Any".into()), wrap(0x12, inner)].concat()
    });
    assert_bad(read("wk.Any a = 1;", wrap(0x0a, anys)), "nested more than 200");
    assert_bad(read("", vec![0x0b; 100_000]), "nested more than 200");
}

#[test]
fn a_reader_projects_by_field_number() {
    let writer = proto3(
        "message M { int64 n = 1; string old = 2; In in = 3; sint32 s = 4; } message In { int32 a = 1; }",
    );
    let read = |reader: &str, text: &str| {
        Topic::new(Part::Value, Options::default(), Some(&writer), Some(&proto3(reader)))
            .read_framed(encode(&writer, text))
    };
    let reader = "message Other { int64 b = 1; } message M { int32 count = 1; Other other = 3; bool new = 9; }";
    assert_json(
        read(reader, "n: 5 old: 'x' in { a: -1 }"),
        r#"{"count":5,"other":{"b":-1},"new":false}"#,
    );
    assert_json(read("message Renamed { bytes raw = 2; }", "old: 'a'"), r#"{"raw":"YQ=="}"#);
    assert_bad(
        read(reader, "n: 4294967297"),
        "field count: the reader schema's type would change its value",
    );
    assert_bad(read("message M { int32 s = 4; }", "s: 1"), "would change its value");
    assert_bad(
        read("message M { repeated int32 old = 2; }", "old: 'a'"),
        "cannot read the writer's",
    );
    assert_bad(read("message In { int32 a = 1; }", ""), "no message t.M");
}

#[test]
fn options_change_the_mapping() {
    let writer = proto3(
        "message M { int64 user_id = 1; int32 zero = 2; wk.Timestamp at = 3 [json_name = 'when']; }",
    );
    let read = |options| {
        Topic::with(options, Some(&writer))
            .read_shaped(&framed(encode(&writer, "user_id: 5 at {}")))
    };
    let epoch = "1970-01-01T00:00:00Z";
    assert_eq!(
        read(styled(|style| style.canonical_protobuf = true)),
        json!({"userId": "5", "when": epoch})
    );
    assert_eq!(
        read(styled(|style| style.big_numbers_as_strings = true)),
        json!({"user_id": "5", "zero": 0, "at": epoch})
    );
    assert_eq!(
        read(styled(|style| style.raw_logical_types = true))["at"],
        json!({"seconds": 0, "nanos": 0})
    );
}

#[test]
fn records_of_one_message_share_one_shape() {
    let topic = Topic::of(&proto3("message A {} message B {}"));
    let shape = |indexes| topic.decode(None, &framed(hex(indexes))).unwrap().1.shape.unwrap();
    assert!(Arc::ptr_eq(&shape("00"), &shape("0200")));
    assert_ne!(shape("00"), shape("0202"));
}

#[test]
fn fields_with_nearly_the_same_name_stay_apart() {
    let text = "syntax = 'proto3'; message M { int32 username = 1; int32 user_name = 2; int32 userName = 3; }";
    let topic = Topic::of(&schema(SchemaType::Protobuf, text, &[]));
    let read = topic.read_shaped(&framed([0, 0x08, 1, 0x10, 2, 0x18, 3]));
    assert_eq!(read, json!({"username": 1, "user_name": 2, "userName": 3}));
}

#[test]
fn a_carriage_return_ends_a_comment() {
    let topic =
        Topic::of(&schema(SchemaType::Protobuf, "// c\rmessage M { optional int32 a = 1; }", &[]));
    assert_json(topic.read_framed([0, 0x08, 1]), r#"{"a":1}"#);
}

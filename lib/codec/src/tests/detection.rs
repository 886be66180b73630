use super::*;
use crate::{Fallback, Format, MAX_DECODED_BYTES, MAX_DEPTH, SchemaId};

const GUID_HEADER: &str = "01 00112233445566778899aabbccddeeff";

fn auto() -> Topic {
    Topic::with(Options::default(), None)
}

fn explicit(format: Format, writer: Option<&Schema>) -> Topic {
    Topic::with(Options { format, ..Options::default() }, writer)
}

#[test]
fn json_of_any_kind_passes_byte_for_byte() {
    for json in [
        r#"{"b":1,"a":"é\u00e9"}"#,
        " \r\n[ 1,\r\n {} ]\r\n",
        "null",
        "-0.5",
        r#""text""#,
        "[123456789012345678901234567890,0.10000000000000000001,1E+999]",
        r#"{"half an emoji":"\ud83d"}"#,
    ] {
        assert_json(auto().read(json), json);
    }
    assert_json(auto().read("\u{feff}{}"), "{}");
}

#[test]
fn near_misses_are_bad_and_never_quoted() {
    for json in [
        r#"{"secret":1"#,
        "secret",
        r#"{"secret":1}{}"#,
        "[NaN]",
        "01",
        "\"secret\n\"",
        r#""\ud8secret""#,
        " ",
    ] {
        let message = auto().read(json).unwrap_err();
        assert!(message.contains("not valid JSON") && !message.contains("secret"), "{message}");
    }
    assert_bad(auto().read(b"\"\xff\""), "UTF-8");
    assert_bad(auto().read(""), "empty");
}

#[test]
fn json_is_limited_in_depth_and_size() {
    let nested = |depth| format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
    assert!(auto().read(nested(MAX_DEPTH)).is_ok());
    assert_bad(auto().read(nested(100_000)), "nested more than 200");
    assert_bad(auto().read(vec![b'1'; MAX_DECODED_BYTES + 1]), "larger than 32 MiB");
}

#[test]
fn other_framings_are_named() {
    assert_bad(auto().read([&[3, 0][..], &[9; 20]].concat()), "AWS Glue");
    assert_bad(explicit(Format::Avro, None).read([&[3, 5][..], &[9; 20]].concat()), "AWS Glue");
    assert_bad(auto().read(hex("c301 0011223344556677 02")), "single-object");
    assert_bad(auto().read([0, 0, 0]), "too short");
    assert_bad(auto().read_framed([2]), "does not know schema 7");
}

#[test]
fn a_header_wins_over_the_first_byte() {
    let (topic, header) = (Topic::of(&avro(r#""int""#)), hex(GUID_HEADER));
    let id = |header| {
        topic.codec.detect([("__value_schema_id", Some(header))], b"1").unwrap().unwrap().id
    };
    assert_eq!(id(&header).to_string(), "00112233-4455-6677-8899-aabbccddeeff");
    assert_eq!(id(&[0, 0, 0, 1, 2]), SchemaId::Id(258));
    assert_eq!(topic.decode(Some(&header), &[0]).unwrap().0, "0");
    assert_eq!(topic.decode(Some(&header), b"2").unwrap().0, "25");
    assert!(
        topic
            .decode(Some(&header[..9]), b"2")
            .unwrap_err()
            .to_string()
            .contains("header is malformed")
    );
}

#[test]
fn a_guid_in_front_needs_an_explicit_format() {
    let (writer, bytes) = (avro(r#""int""#), [hex(GUID_HEADER), long(5)].concat());
    assert_json(explicit(Format::Avro, Some(&writer)).read(&bytes), "5");
    assert_bad(Topic::of(&writer).read(&bytes), "neither framed");
}

#[test]
fn an_explicit_format_takes_nothing_else() {
    let writer = avro(r#""int""#);
    assert_bad(
        explicit(Format::Avro, Some(&writer)).read("{}"),
        "set to Avro, but the record has no schema id",
    );
    assert_bad(
        explicit(Format::Protobuf, Some(&writer)).read_framed([2]),
        "the record's schema is Avro",
    );
    assert_bad(
        explicit(Format::Json, Some(&writer)).read_framed([2]),
        "the record's schema is Avro",
    );
    assert_json(explicit(Format::Text, None).read("{}"), r#""{}""#);
    assert_bad(explicit(Format::Text, None).read([0xff]), "UTF-8");
    assert_json(explicit(Format::Binary, Some(&writer)).read_framed([2]), r#""AAAAAAcC""#);
}

#[test]
fn fallback_takes_only_what_auto_cannot_name() {
    let with = |fallback, writer| {
        Topic::with(Options { fallback: Some(fallback), ..Options::default() }, writer)
    };
    assert_json(with(Fallback::Text, None).read("a \"log\" line"), r#""a \"log\" line""#);
    assert_json(with(Fallback::Text, None).read(""), r#""""#);
    assert_json(with(Fallback::Text, None).read("[1]"), "[1]");
    assert_bad(with(Fallback::Text, None).read([0xff]), "UTF-8");
    assert_json(with(Fallback::Binary, None).read_framed([2]), r#""AAAAAAcC""#);
    let (int, json) = (avro(r#""int""#), schema(SchemaType::Json, "{}", &[]));
    assert_bad(with(Fallback::Binary, Some(&int)).read_framed([2, 2]), "left after");
    assert_bad(with(Fallback::Binary, Some(&json)).read_framed("{"), "not valid JSON");
}

#[test]
fn a_key_is_never_bad_under_auto() {
    let keys = Topic::new(Part::Key, Options::default(), Some(&avro(r#""string""#)), None);
    assert_json(keys.read_framed(sized("k")), r#""k""#);
    assert_json(keys.read(r#"{"id":1}"#), r#"{"id":1}"#);
    assert_json(keys.read("12"), r#""12""#);
    assert_json(keys.read("{oops"), r#""{oops""#);
    assert_json(keys.read(""), r#""""#);
    assert_json(keys.read([0xff]), r#""/w==""#);
    assert_json(keys.read(42_u64.to_be_bytes()), r#""AAAAAAAAACo=""#);
    let strict =
        Topic::new(Part::Key, Options { format: Format::Json, ..Options::default() }, None, None);
    assert_json(strict.read("12"), "12");
    assert_bad(strict.read("{oops"), "not valid JSON");
}

#[test]
fn text_is_escaped_as_serde_json_does() {
    let topic = explicit(Format::Text, None);
    for length in 1..40 {
        for special in ['"', '\\', '\0', '\u{8}', '\u{c}', '\r', '\t', '\u{1f}', ' ', '\u{7f}', 'é']
        {
            for at in 0..length {
                let text: String =
                    (0..length).map(|index| if index == at { special } else { 'a' }).collect();
                assert_json(topic.read(&text), &json!(text).to_string());
            }
        }
        assert_bad(topic.read([vec![b'a'; length - 1], vec![0x80]].concat()), "UTF-8");
    }
}

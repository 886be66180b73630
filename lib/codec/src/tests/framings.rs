//! Apicurio's and Glue's framings, for what their serializers cannot be made to write. tests/formats has the rest.

use std::io::Write;

use flate2::{Compression, write::ZlibEncoder};

use super::*;
use crate::{ApicurioIds, Header, MAX_DECODED_BYTES, RegistryKind, SchemaId};

const APICURIO: RegistryKind = RegistryKind::Apicurio(None);
const GLOBAL_7: Header = ("apicurio.value.globalId", Some(&[0, 0, 0, 0, 0, 0, 0, 7]));

fn topic(part: Part, registry: RegistryKind, writer: &Schema) -> Topic {
    Topic::new(part, Options { registry, ..Options::default() }, Some(writer), None)
}

fn read(topic: &Topic, headers: &[Header], bytes: &[u8]) -> Outcome {
    topic.decode_with(headers, bytes).map(|(json, _)| json).map_err(|error| error.to_string())
}

fn zlib(data: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new([&[3, 5][..], &[9; 16]].concat(), Compression::fast());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn an_id_in_front_has_four_bytes_or_eight() {
    let id = |part, ids, bytes: &str| {
        let codec = Codec::new(
            part,
            Options { registry: RegistryKind::Apicurio(ids), ..Options::default() },
        );
        codec.detect(None, &hex(bytes)).unwrap().unwrap().id
    };
    let (short, long) = ("00 00000007 02", "00 0000000000000007 02");
    for part in [Part::Key, Part::Value] {
        for bytes in [short, long] {
            assert_eq!(id(part, Some(ApicurioIds::Global), bytes), SchemaId::GlobalOrContentId(7));
        }
        assert_eq!(id(part, None, short), SchemaId::Id(7));
    }
    assert_eq!(id(Part::Value, None, long), SchemaId::GlobalOrContentId(7));
    assert_eq!(id(Part::Key, None, long), SchemaId::Id(0));
    assert_eq!(id(Part::Key, Some(ApicurioIds::Global), "0000000000000007"), SchemaId::Id(0));
}

#[test]
fn headers_that_name_no_one_schema_are_bad() {
    let ints = topic(Part::Value, APICURIO, &avro(r#""int""#));
    assert_json(read(&ints, &[GLOBAL_7], &[0]), "0");
    assert_bad(read(&ints, &[("apicurio.value.globalId", Some(b"7"))], &[2]), "malformed");
    assert_bad(read(&ints, &[("apicurio.value.contentHash", Some(b"../a"))], &[2]), "malformed");
    assert_bad(
        read(&ints, &[("apicurio.value.artifactId", Some(b"a"))], &[2]),
        "not which version",
    );
    assert_json(read(&ints, &[("apicurio.key.globalId", GLOBAL_7.1)], b"12"), "12");
}

#[test]
fn json_is_read_despite_headers_that_outlived_their_avro() {
    for registry in [APICURIO, RegistryKind::Confluent] {
        let ints = topic(Part::Value, registry, &avro(r#""int""#));
        assert_json(read(&ints, &[GLOBAL_7], br#"{"id":1}"#), r#"{"id":1}"#);
    }
}

#[test]
fn top_level_bytes_have_their_length_outside_confluents_framing() {
    let bytes = avro(r#""bytes""#);
    assert_json(
        read(&topic(Part::Value, APICURIO, &bytes), &[GLOBAL_7], &sized("abc")),
        r#""YWJj""#,
    );
    assert_json(topic(Part::Value, APICURIO, &bytes).read_framed("abc"), r#""YWJj""#);
}

#[test]
fn avros_json_encoding_must_name_each_branch() {
    let unions = topic(Part::Value, APICURIO, &avro(r#"["null","int","long"]"#));
    let json = |text: &str| {
        read(&unions, &[GLOBAL_7, ("apicurio.value.encoding", Some(b"JSON"))], text.as_bytes())
    };
    assert_json(json("null"), "null");
    assert_json(json(r#"{"long": 5}"#), "5");
    for text in ["5", "{}", r#"{"int":1,"long":2}"#, r#"{"secret":1}"#, r#"{"int":1} 2"#] {
        let message = json(text).unwrap_err();
        assert!(message.contains("JSON encoding") && !message.contains("secret"), "{message}");
    }
}

#[test]
fn a_short_name_that_two_messages_have_needs_the_setting() {
    let text = r#"syntax = "proto3"; package p; message Id { int32 a = 1; } message B { message Id { int32 b = 1; } }"#;
    let (writer, headers) = (
        schema(SchemaType::Protobuf, text, &[]),
        [GLOBAL_7, ("apicurio.protobuf.type", Some(&b"Id"[..]))],
    );
    assert_bad(read(&topic(Part::Value, APICURIO, &writer), &headers, &[8, 1]), "several messages");
    let options =
        Options { registry: APICURIO, message_type: Some("p.B.Id".into()), ..Options::default() };
    assert_json(read(&Topic::with(options, Some(&writer)), &headers, &[8, 1]), r#"{"b":1}"#);
}

#[test]
fn inflation_is_exact_and_bounded() {
    let strings = topic(Part::Value, RegistryKind::Glue, &avro(r#""string""#));
    let mut random = fastrand::Rng::with_seed(1);
    for length in [0, 1, 1022, 1023, 4096, 100_000] {
        let text: String = (0..length).map(|_| random.char('a'..='c')).collect();
        let record = zlib(&sized(&text));
        assert_json(strings.read(&record), &format!("\"{text}\""));
        for cut in [18, 19, 18 + random.usize(..record.len() - 18), record.len() - 1] {
            assert_bad(strings.read(&record[..cut]), "zlib data is damaged");
        }
        assert_bad(strings.read([&record[..], &[0]].concat()), "zlib data is damaged");
    }
    assert_bad(strings.read(zlib(&vec![0; MAX_DECODED_BYTES + 1])), "larger than 32 MiB");
    assert_bad(strings.read_framed([0]), "the registry is AWS Glue");
}

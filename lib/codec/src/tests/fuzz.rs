//! Mutation fuzzing: whatever the schema and bytes, the answer is valid JSON or an error, never a panic.

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use prost::Message;

use super::*;
use crate::{ApicurioIds, RegistryKind};
use crate::{Fallback, Format, Unwrap};

const RICH_PROTO: &str = "package t; import 'google/protobuf/any.proto'; import 'google/protobuf/struct.proto';
    import 'google/protobuf/field_mask.proto'; import 'confluent/type/decimal.proto';
    message M0 { optional google.protobuf.Any a = 1; optional google.protobuf.Value v = 2;
      repeated confluent.type.Decimal d = 3 [(confluent.field_meta) = {doc: 'x' params: [{key: 'scale' value: '2'}]}];
      optional group G = 4 { optional M0 m = 1; } repeated PEntry p = 5; optional google.protobuf.FieldMask f = 6;
      message PEntry { option map_entry = true; optional string key = 1; optional M0 value = 2; } extensions 9 to 10; }
    extend M0 { repeated sint32 e = 9; }";
const RICH_MESSAGE: &str =
    "00 0a0c 0a04742e4d30 1204 48014802  120b 2a09 0a07 0a016b 12022001  1a05 0a0107 1802
    23 0a00 24  2a05 0a016b 1200  3205 0a03615f62";

#[test]
fn damaged_avro() {
    for_seeds(150, |rng| {
        let text = avro_random::random_schema(rng);
        let datum = framed(avro_random::random_datum(rng, &text).0);
        exercise(rng, SchemaType::Avro, &text.to_string(), &datum, |rng| {
            mutate_tree(rng, &text).to_string()
        });
    });
}

#[test]
fn damaged_protobuf() {
    for_seeds(60, |rng| {
        let text =
            if rng.bool() { RICH_PROTO.to_owned() } else { protobuf_random::random_schema(rng) };
        let writer = schema(SchemaType::Protobuf, &text, &[]);
        let payload = match text.as_str() {
            RICH_PROTO => hex(&RICH_MESSAGE.replace('\n', "")),
            _ => [vec![0], protobuf_random::random_payload(rng, &writer)].concat(),
        };
        let Schema::Protobuf(parsed) = &writer else { panic!("not Protobuf") };
        let mut descriptor = parsed.file.file_descriptor_proto().clone();
        descriptor.source_code_info = None;
        exercise(rng, SchemaType::Protobuf, &text, &framed(payload), |rng| {
            let mut bytes = descriptor.encode_to_vec();
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..20);
            BASE64_STANDARD.encode(bytes)
        });
    });
}

#[test]
fn damaged_json_schemas() {
    let text = json!({"$id": "urn:a", "type": ["object", "null"], "required": ["a"], "additionalProperties": false,
        "properties": {"a": {"$ref": "#/definitions/a"}, "b": {"oneOf": [{"type": "null"}, {"$ref": "#"}]}},
        "definitions": {"a": {"allOf": [{"items": {"enum": ["x", null], "pattern": "x+"}}, {"$ref": "#/properties/b"}]}}});
    for_seeds(60, |rng| {
        let record = framed(r#"{"a":["x",null],"b":{"a":null}}"#);
        exercise(rng, SchemaType::Json, &text.to_string(), &record, |rng| {
            mutate_tree(rng, &text).to_string()
        });
    });
}

#[test]
fn damaged_frames_and_envelopes() {
    let decimal = json!({"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}});
    let row = json!({"field": "after", "type": "struct", "fields": [
        {"field": "t", "type": "int64", "name": "io.debezium.time.MicroTime"},
        {"field": "d", "type": "int32", "name": "io.debezium.time.Date"},
        {"field": "m", "type": "map", "keys": {"type": "int64"}, "values": decimal},
        {"field": "v", "type": "struct", "name": "io.debezium.data.VariableScaleDecimal"}]});
    let payload = json!({"op": "c", "after": {"t": -1, "d": 1, "m": [[1, "AQ=="]], "v": {"scale": 1, "value": "AQ=="}}});
    let event = json!({"schema": {"type": "struct", "fields": [row]}, "payload": payload});
    for_seeds(300, |rng| {
        let format = rng
            .choice([Format::Auto, Format::Auto, Format::Json, Format::Avro, Format::Text])
            .unwrap();
        let part = rng.choice([Part::Key, Part::Value]).unwrap();
        let topic = Topic::new(
            part,
            Options { format, ..random_options(rng) },
            Some(&avro(r#""bytes""#)),
            None,
        );
        let header = mutate(rng, &[1; 17]);
        let records = [
            mutate_tree(rng, &event).to_string().into(),
            mutate(rng, event.to_string().as_bytes()),
            mutate(rng, &[0; 6]),
        ];
        for bytes in records {
            let decoded =
                check(&topic, Some(header.as_slice()).filter(|_| rng.u8(..8) == 0), &bytes);
            assert!(decoded || part == Part::Value || format != Format::Auto, "a key was bad");
        }
    });
}

/// Decodes damaged copies of `record` with its schema, and with damaged copies of that as writer and as reader.
fn exercise(
    rng: &mut Rng,
    schema_type: SchemaType,
    text: &str,
    record: &[u8],
    reshape: impl Fn(&mut Rng) -> String,
) {
    let sound = schema(schema_type, text, &[]);
    let mut topics = vec![Topic::with(random_options(rng), Some(&sound))];
    for damaged in [
        reshape(rng),
        reshape(rng),
        String::from_utf8_lossy(&mutate(rng, text.as_bytes())).into_owned(),
    ] {
        let source = SchemaSource::new(schema_type, damaged);
        let outline = source.outline();
        if let Ok(damaged) = Schema::parse(&source) {
            assert!(outline.is_ok());
            topics.push(Topic::with(random_options(rng), Some(&damaged)));
            topics.push(Topic::new(Part::Value, random_options(rng), Some(&sound), Some(&damaged)));
            topics.push(Topic::new(Part::Value, random_options(rng), Some(&damaged), Some(&sound)));
        }
    }
    for topic in &topics {
        check(topic, None, record);
        for _ in 0..10 {
            check(topic, None, &mutate(rng, record));
        }
    }
    let glue =
        Topic::with(Options { registry: RegistryKind::Glue, ..random_options(rng) }, Some(&sound));
    let start = [3, if rng.bool() { 0 } else { 5 }];
    check(
        &glue,
        None,
        &mutate(rng, &[&start, &[9; 16][..], record.get(5..).unwrap_or_default()].concat()),
    );
}

fn check(topic: &Topic, header: Option<&[u8]>, bytes: &[u8]) -> bool {
    let Ok((json, decoded)) = topic.decode(header, bytes) else { return false };
    assert!(
        decoded.tombstone || serde_json::from_str::<serde::de::IgnoredAny>(&json).is_ok(),
        "not JSON: {json}"
    );
    true
}

fn random_options(rng: &mut Rng) -> Options {
    Options {
        format: Format::Auto,
        fallback: rng.choice([None, None, Some(Fallback::Text), Some(Fallback::Binary)]).unwrap(),
        unwrap: rng
            .choice([None, None, Some(Unwrap::ConnectJson), Some(Unwrap::Debezium)])
            .unwrap(),
        message_type: rng.bool().then(|| "M0".to_owned()),
        validate: rng.bool(),
        registry: rng
            .choice([RegistryKind::Confluent, RegistryKind::Apicurio(Some(ApicurioIds::Global))])
            .unwrap(),
        style: JsonStyle {
            raw_logical_types: rng.bool(),
            tagged_unions: rng.bool(),
            big_numbers_as_strings: rng.bool(),
            canonical_protobuf: rng.bool(),
        },
    }
}

fn mutate(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(1..3) {
        let start = rng.usize(..=bytes.len());
        let end = (start + rng.usize(..3)).min(bytes.len());
        let from = rng.usize(..=bytes.len());
        let replacement = match rng.u8(..6) {
            0 => Vec::new(),
            1 => long(
                rng.choice([i64::MIN, i64::MAX, -1, i32::MAX.into(), i32::MIN.into()]).unwrap(),
            ),
            2 => bytes[from..].iter().take(rng.usize(..20)).copied().collect(),
            3 => random_bytes(rng, end - start).iter().map(|byte| byte % 64).collect(),
            _ => random_bytes(rng, end - start),
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}

/// Puts another part of the document, or an awkward value, in the place of a few of its parts.
fn mutate_tree(rng: &mut Rng, document: &Value) -> Value {
    fn pick<'a>(rng: &mut Rng, mut node: &'a mut Value) -> &'a mut Value {
        loop {
            let count = node.as_array().map_or(0, Vec::len)
                + node.as_object().map_or(0, serde_json::Map::len);
            if count == 0 || rng.u8(..12) == 0 {
                return node;
            }
            node = match node {
                Value::Object(members) => members.values_mut().nth(rng.usize(..count)).unwrap(),
                items => &mut items[rng.usize(..count)],
            };
        }
    }
    let awkward = [
        json!(null),
        json!([]),
        json!({}),
        json!(i64::MIN),
        json!(u32::MAX),
        json!("long"),
        json!("#"),
        decimal(999),
        logical("long", "time-micros"),
        logical("bytes", "big-decimal"),
        logical("int", "date"),
    ];
    let mut mutated = document.clone();
    for _ in 0..rng.usize(1..3) {
        let replacement = if rng.bool() {
            pick(rng, &mut document.clone()).take()
        } else {
            rng.choice(&awkward).unwrap().clone()
        };
        let place = pick(rng, &mut mutated);
        match place.as_object_mut().filter(|_| rng.bool()) {
            Some(members) => {
                members.extend([("name".into(), json!("renamed")), ("default".into(), replacement)])
            }
            None => *place = replacement,
        }
    }
    mutated
}

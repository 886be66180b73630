//! Random schemas and messages, which prost-reflect writes, reads back and turns into ProtoJSON.

use fastrand::Rng;
use prost::Message;
use prost_reflect::{DynamicMessage, Kind, MessageDescriptor, SerializeOptions, Value as Proto};

use super::*;

const KEYS: [&str; 12] = [
    "int32", "int64", "uint32", "uint64", "sint32", "sint64", "fixed32", "fixed64", "sfixed32",
    "sfixed64", "bool", "string",
];
const OTHERS: [&str; 11] = [
    "float",
    "double",
    "bytes",
    "E",
    "M0",
    "M1",
    "M2",
    "google.protobuf.Timestamp",
    "google.protobuf.Duration",
    "google.protobuf.UInt64Value",
    "google.protobuf.StringValue",
];

#[test]
fn decoding_agrees_with_prost_reflect() {
    for_seeds(100, |rng| {
        let text = random_schema(rng);
        let writer = schema(SchemaType::Protobuf, &text, &[]);
        let ours = SerializeOptions::new()
            .use_proto_field_name(true)
            .stringify_64_bit_integers(false)
            .skip_default_fields(false);
        let canonical = Topic::with(styled(|style| style.canonical_protobuf = true), Some(&writer));
        let styles = [(Topic::of(&writer), ours), (canonical, SerializeOptions::new())];
        for _ in 0..5 {
            // Messages that follow each other read as one, merged.
            let bytes: Vec<_> =
                (0..rng.usize(1..4)).flat_map(|_| random_payload(rng, &writer)).collect();
            let message = DynamicMessage::decode(root(&writer), bytes.as_slice()).unwrap();
            for (topic, options) in &styles {
                let mut expected = serde_json::Serializer::new(Vec::new());
                message.serialize_with_options(&mut expected, options).unwrap();
                let expected: Value = serde_json::from_slice(&expected.into_inner()).unwrap();
                assert_eq!(
                    topic.read_shaped(&framed([&[0], bytes.as_slice()].concat())),
                    expected,
                    "{text}"
                );
            }
        }
    });
}

pub(super) fn random_schema(rng: &mut Rng) -> String {
    let proto3 = rng.bool();
    let mut text = format!("syntax = 'proto{}';\n", if proto3 { 3 } else { 2 });
    text.extend(
        ["timestamp", "duration", "wrappers"]
            .map(|name| format!("import 'google/protobuf/{name}.proto';\n")),
    );
    let ty =
        |rng: &mut Rng| if rng.bool() { rng.choice(KEYS) } else { rng.choice(OTHERS) }.unwrap();
    for message in 0..3 {
        let mut number = 0;
        let mut field = |rng: &mut Rng| {
            number += if rng.u8(..5) == 0 { rng.u32(1..900) } else { 1 };
            format!("field_{number} = {number}")
        };
        let fields = (0..rng.usize(..9)).map(|at| match rng.u8(..8) {
            0 => format!("map<{}, {}> {};", rng.choice(KEYS).unwrap(), ty(rng), field(rng)),
            1 => {
                format!("oneof o{at} {{ {} {}; {} {}; }}", ty(rng), field(rng), ty(rng), field(rng))
            }
            2 => format!("repeated {} {};", ty(rng), field(rng)),
            3 => format!(
                "repeated {} {} [packed = {}];",
                rng.choice(&KEYS[..11]).unwrap(),
                field(rng),
                rng.bool()
            ),
            4..7 if proto3 => format!("{} {};", ty(rng), field(rng)),
            _ => format!("optional {} {};", ty(rng), field(rng)),
        });
        text += &format!("message M{message} {{\n{}\n}}\n", fields.collect::<Vec<_>>().join("\n"));
    }
    text + "enum E { ZERO = 0; ONE = 1; MINUS = -1; }"
}

/// The schema's first message, with no indexes.
pub(super) fn random_payload(rng: &mut Rng, schema: &Schema) -> Vec<u8> {
    random_message(rng, root(schema), 0).encode_to_vec()
}

fn root(schema: &Schema) -> MessageDescriptor {
    let Schema::Protobuf(schema) = schema else { panic!("not Protobuf") };
    schema.message_at(&[0]).unwrap()
}

fn random_message(rng: &mut Rng, descriptor: MessageDescriptor, depth: u32) -> DynamicMessage {
    let mut message = DynamicMessage::new(descriptor.clone());
    if matches!(descriptor.name(), "Timestamp" | "Duration") {
        let step = rng.choice([1, 1000, 1_000_000, 1_000_000_000]).unwrap();
        message.set_field_by_number(1, Proto::I64(rng.i64(0..1 << 36)));
        message.set_field_by_number(2, Proto::I32(rng.i32(0..1_000_000_000) / step * step));
        return message;
    }
    for field in descriptor.fields() {
        let count = 0..rng.usize(..4);
        let value = match field.kind() {
            _ if depth > 2 || rng.u8(..4) == 0 => continue,
            Kind::Message(entry) if field.is_map() => {
                let (key, value) =
                    (entry.map_entry_key_field().kind(), entry.map_entry_value_field().kind());
                let mut member = |_| {
                    (
                        random_value(rng, &key, 0).into_map_key().unwrap(),
                        random_value(rng, &value, depth),
                    )
                };
                Proto::Map(count.map(&mut member).collect())
            }
            kind if field.is_list() => {
                Proto::List(count.map(|_| random_value(rng, &kind, depth)).collect())
            }
            kind => random_value(rng, &kind, depth),
        };
        message.set_field(&field, value);
    }
    message
}

fn random_value(rng: &mut Rng, kind: &Kind, depth: u32) -> Proto {
    let number = if rng.u8(..4) == 0 { 0 } else { random_long(rng) };
    match kind {
        Kind::Double => Proto::F64(if number % 9 == 1 { f64::NAN } else { number as f64 / 7.0 }),
        Kind::Float => {
            Proto::F32(if number % 9 == 1 { f32::NEG_INFINITY } else { number as f32 / 7.0 })
        }
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Proto::I32(number as i32),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Proto::I64(number),
        Kind::Uint32 | Kind::Fixed32 => Proto::U32(number as u32),
        Kind::Uint64 | Kind::Fixed64 => Proto::U64(number as u64),
        Kind::Bool => Proto::Bool(number < 0),
        Kind::String => Proto::String(random_text(rng)),
        Kind::Bytes => Proto::Bytes(random_bytes(rng, number as usize % 6).into()),
        Kind::Enum(_) => Proto::EnumNumber(rng.i32(-1..3)),
        Kind::Message(descriptor) => {
            Proto::Message(random_message(rng, descriptor.clone(), depth + 1))
        }
    }
}

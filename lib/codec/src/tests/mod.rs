//! Tests of decoding, through the crate's public API.

mod avro;
mod avro_random;
mod detection;
mod framings;
mod fuzz;
mod json_schema;
mod keys;
mod protobuf;
mod protobuf_random;
mod resolution;
mod unwrap;

use std::sync::Arc;

use penstock_schema::shape::Kind;
use penstock_schema::{Reference, Schema, SchemaSource, SchemaType, Shape};
use serde_json::{Value, json};

use crate::{Codec, DecodeError, Decoded, Decoder, JsonStyle, Options, Part};

/// The JSON, `tombstone`, or the error's message.
type Outcome = Result<String, String>;

/// Does for one record what the sidecar does, with a registry that has at most one schema.
struct Topic {
    part: Part,
    codec: Codec,
    decoder: Option<Result<Decoder, DecodeError>>,
}

impl Topic {
    fn of(writer: &Schema) -> Self {
        Self::new(Part::Value, Options::default(), Some(writer), None)
    }

    fn with(options: Options, writer: Option<&Schema>) -> Self {
        Self::new(Part::Value, options, writer, None)
    }

    fn new(part: Part, options: Options, writer: Option<&Schema>, reader: Option<&Schema>) -> Self {
        let codec = Codec::new(part, options);
        Self { decoder: writer.map(|writer| codec.compile(writer, reader)), codec, part }
    }

    fn decode(
        &self,
        header: Option<&[u8]>,
        bytes: &[u8],
    ) -> Result<(String, Decoded), DecodeError> {
        self.decode_with(&[(self.part.header_name(), header)], bytes)
    }

    fn decode_with(
        &self,
        headers: &[crate::Header<'_>],
        bytes: &[u8],
    ) -> Result<(String, Decoded), DecodeError> {
        // A decoder must leave alone what the buffer holds already, even a trailing comma.
        const EARLIER: &[u8] = b"[1,";
        let mut out = EARLIER.to_vec();
        let decoded = self.codec.detect(headers.iter().copied(), bytes).and_then(|frame| {
            match (frame, &self.decoder) {
                (None, _) => self.codec.decode_plain(bytes, &mut out),
                (Some(frame), None) => Err(DecodeError::unknown_schema(&frame.id)),
                (Some(frame), Some(decoder)) => {
                    decoder.as_ref().map_err(Clone::clone)?.decode(&frame, &mut out)
                }
            }
        });
        let decoded = decoded.or_else(|error| self.codec.recover(error, bytes, &mut out));
        let json = out.strip_prefix(EARLIER).expect("earlier bytes are kept");
        assert_eq!(json.is_empty(), decoded.as_ref().map_or(true, |decoded| decoded.tombstone));
        Ok((String::from_utf8(json.to_vec()).expect("JSON is UTF-8"), decoded?))
    }

    fn read(&self, bytes: impl AsRef<[u8]>) -> Outcome {
        let (json, decoded) =
            self.decode(None, bytes.as_ref()).map_err(|error| error.to_string())?;
        Ok(if decoded.tombstone { "tombstone".to_owned() } else { json })
    }

    fn read_framed(&self, payload: impl AsRef<[u8]>) -> Outcome {
        self.read(framed(payload))
    }

    /// The record as a value, having checked that it has the shape that came with it.
    fn read_shaped(&self, bytes: &[u8]) -> Value {
        let (json, decoded) = self.decode(None, bytes).unwrap();
        let value = serde_json::from_str(&json).unwrap();
        let shape = decoded.shape.expect("the record has a schema");
        assert!(has_shape(&value, &shape), "{json} does not have the shape {shape:?}");
        value
    }
}

fn framed(payload: impl AsRef<[u8]>) -> Vec<u8> {
    [&[0, 0, 0, 0, 7], payload.as_ref()].concat()
}

fn styled(change: impl FnOnce(&mut JsonStyle)) -> Options {
    let mut options = Options::default();
    change(&mut options.style);
    options
}

fn schema(schema_type: SchemaType, text: impl ToString, references: &[(&str, &str)]) -> Schema {
    let reference = |(name, text): &(&str, &str)| Reference {
        name: name.to_string(),
        source: Arc::new(SchemaSource::new(schema_type, *text)),
    };
    let references = references.iter().map(reference).collect();
    Schema::parse(&SchemaSource { schema_type, text: text.to_string(), references }).unwrap()
}

fn avro(text: impl ToString) -> Schema {
    schema(SchemaType::Avro, text, &[])
}

/// An Avro record with these fields and their types.
fn record(name: &str, fields: Value) -> Value {
    let fields =
        fields.as_object().unwrap().iter().map(|(name, ty)| json!({"name": name, "type": ty}));
    json!({"type": "record", "name": name, "fields": fields.collect::<Vec<_>>()})
}

fn logical(base: &str, name: &str) -> Value {
    json!({"type": base, "logicalType": name})
}

fn decimal(scale: u32) -> Value {
    json!({"type": "bytes", "logicalType": "decimal", "precision": 1000, "scale": scale})
}

/// Avro's int or long.
fn long(value: i64) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::encode_varint((value << 1 ^ value >> 63).cast_unsigned(), &mut bytes);
    bytes
}

/// Avro's bytes or string.
fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(bytes.as_ref().len() as i64), bytes.as_ref()].concat()
}

fn unscaled(digits: &str) -> Vec<u8> {
    digits.parse::<num_bigint::BigInt>().unwrap().to_signed_bytes_be()
}

fn hex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    (0..digits.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap())
        .collect()
}

#[track_caller]
fn assert_json(outcome: Outcome, expected: &str) {
    assert_eq!(outcome.as_deref(), Ok(expected));
}

#[track_caller]
fn assert_bad(outcome: Outcome, reason: &str) {
    assert!(
        outcome.as_ref().is_err_and(|message| message.contains(reason)),
        "expected {reason:?}, got {outcome:?}"
    );
}

fn has_shape(value: &Value, shape: &Shape) -> bool {
    match (&shape.resolved().kind, value) {
        (_, Value::Null) => shape.nullable,
        (Kind::Any, _) | (Kind::Boolean, Value::Bool(_)) => true,
        (Kind::Int32, _) => value.as_i64().is_some_and(|number| i32::try_from(number).is_ok()),
        (Kind::Int64, _) => {
            value.is_i64() || value.as_str().is_some_and(|text| text.parse::<i64>().is_ok())
        }
        (Kind::UInt64, _) => {
            value.is_u64() || value.as_str().is_some_and(|text| text.parse::<u64>().is_ok())
        }
        (Kind::Float32 | Kind::Float64 | Kind::Decimal { .. }, _) => {
            value.is_number() || value.as_str().is_some_and(|text| text.parse::<f64>().is_ok())
        }
        (Kind::String | Kind::Bytes | Kind::Uuid | Kind::Date | Kind::Time(_), _) => {
            value.is_string()
        }
        (Kind::Timestamp { utc, .. }, Value::String(text)) => text.ends_with('Z') == *utc,
        (Kind::Enum(symbols), _) => value.is_i64() || symbols.iter().any(|symbol| value == symbol),
        (Kind::List(item), Value::Array(items)) => items.iter().all(|value| has_shape(value, item)),
        (Kind::Map(member), Value::Object(members)) => {
            members.values().all(|value| has_shape(value, member))
        }
        (Kind::Union(branches), _) => branches.iter().any(|branch| has_shape(value, branch)),
        (Kind::Record(record), Value::Object(members)) => {
            (record.open || members.keys().all(|name| shape.field(name).is_some()))
                && (record.fields.iter()).all(|field| {
                    members
                        .get(&field.name)
                        .map_or(field.optional, |value| has_shape(value, &field.shape))
                })
        }
        _ => false,
    }
}

/// Runs `check` for each seed, `$PENSTOCK_FUZZ` times as many if that is set, and names the seed that fails.
fn for_seeds(count: u64, check: impl Fn(&mut fastrand::Rng)) {
    let times: u64 =
        std::env::var("PENSTOCK_FUZZ").map_or(1, |times| times.parse().expect("a whole number"));
    for seed in 0..count * times {
        let run = std::panic::AssertUnwindSafe(|| check(&mut fastrand::Rng::with_seed(seed)));
        assert!(std::panic::catch_unwind(run).is_ok(), "failed with seed {seed}");
    }
}

/// Mostly plain, with every kind of character that JSON treats specially, and every length around a block's.
fn random_text(rng: &mut fastrand::Rng) -> String {
    let special = ['"', '\\', '\n', '\0', '\u{1f}', '\u{7f}', 'é', '€', '😀', ' '];
    let mut pick =
        |_| if rng.u8(..12) == 0 { rng.choice(special).unwrap() } else { rng.alphanumeric() };
    let text: String = (0..40).map(&mut pick).collect();
    text.chars().take(rng.usize(..=40)).collect()
}

/// Of any width, so that every length of varint comes up.
fn random_long(rng: &mut fastrand::Rng) -> i64 {
    rng.i64(..) >> rng.u32(..64)
}

fn random_bytes(rng: &mut fastrand::Rng, length: usize) -> Vec<u8> {
    (0..length).map(|_| rng.u8(..)).collect()
}

//! Random JSON of a shape, written as the decoders write it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fastrand::Rng;
use penstock_schema::Shape;
use penstock_schema::shape::Kind;
use serde_json::Value;

use crate::read::{Reader, Token};

const MAX_DEPTH: usize = 5;

pub(super) fn random(shape: &Shape, rng: &mut Rng, depth: usize) -> String {
    if shape.nullable && (depth > MAX_DEPTH || rng.u8(..4) == 0) {
        return "null".into();
    }
    let count = if depth > MAX_DEPTH { 0 } else { rng.usize(..4) };
    let shift = rng.u32(..64);
    let quoted = |text: &str| Value::from(text).to_string();
    match &shape.resolved().kind {
        Kind::Null => "null".into(),
        Kind::Any => [r#"{"a":[1.5,null,{}]}"#, "true", r#""x""#, "[]"][rng.usize(..4)].into(),
        Kind::Boolean => rng.bool().to_string(),
        Kind::Int32 => (rng.i32(..) >> (shift / 2)).to_string(),
        Kind::Int64 => (rng.i64(..) >> shift).to_string(),
        Kind::UInt64 => (rng.u64(..) >> shift).to_string(),
        Kind::Float32 | Kind::Float64 if count == 1 => {
            quoted(["NaN", "Infinity", "-Infinity"][rng.usize(..3)])
        }
        Kind::Float32 => zmij::Buffer::new().format(f32::from_bits(rng.u32(..0x7f80_0000))).into(),
        Kind::Float64 => zmij::Buffer::new().format(-f64::from_bits(rng.u64(..0x7ff << 52))).into(),
        Kind::Decimal { precision, scale } => {
            let scale = scale.unwrap_or_else(|| rng.u32(1..30));
            let whole = rng.u32(..precision.unwrap_or(60) - scale);
            let sign = if rng.bool() { "-" } else { "" };
            format!("{sign}{}{}.{}", rng.u8(1..10), digits(rng, whole), digits(rng, scale))
        }
        Kind::String => quoted(&text(rng)),
        Kind::Bytes => quoted(&STANDARD.encode(text(rng))),
        Kind::Enum(symbols) => quoted(&symbols[rng.usize(..symbols.len())]),
        Kind::Uuid => quoted(&uuid::Uuid::from_u128(rng.u128(..)).to_string()),
        Kind::Date => quoted(&date(rng)),
        Kind::Time(unit) => quoted(&clock(rng, unit.digits())),
        Kind::Timestamp { unit, utc } => quoted(&format!(
            "{}T{}{}",
            date(rng),
            clock(rng, unit.digits()),
            if *utc { "Z" } else { "" }
        )),
        Kind::Union(branches) => random(&branches[rng.usize(..branches.len())], rng, depth),
        Kind::List(item) => {
            let items: Vec<_> = (0..count).map(|_| random(item, rng, depth + 1)).collect();
            format!("[{}]", items.join(","))
        }
        Kind::Map(value) => {
            let entries =
                (0..count).map(|key| format!(r#""{key}":{}"#, random(value, rng, depth + 1)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
        }
        Kind::Record(record) => {
            let mut members = Vec::new();
            for field in &record.fields {
                if !field.optional || (depth <= MAX_DEPTH && rng.bool()) {
                    members.push(format!(
                        r#""{}":{}"#,
                        field.name,
                        random(&field.shape, rng, depth + 1)
                    ));
                }
            }
            rng.shuffle(&mut members);
            format!("{{{}}}", members.join(","))
        }
        Kind::Link(_) => unreachable!("the shape is resolved"),
    }
}

/// The JSON with each object's members sorted, and every number and string left as written.
pub(super) fn normal(json: &str) -> String {
    let mut reader = Reader::new(json.as_bytes()).unwrap();
    let mut parts = Vec::new();
    match reader.peek().unwrap() {
        Token::Array => {
            drop(reader.array(|json, _| json.raw().map(|item| parts.push(normal(item)))))
        }
        Token::Object => {
            let member = |json: &mut Reader<'_>, name| {
                json.raw().map(|it| parts.push(format!("{name}:{}", normal(it))))
            };
            reader.object(member).unwrap();
            parts.sort();
        }
        _ => return json.into(),
    }
    format!("{}{})", &json[..1], parts.join(","))
}

fn digits(rng: &mut Rng, count: u32) -> String {
    (0..count).map(|_| rng.digit(10)).collect()
}

fn text(rng: &mut Rng) -> String {
    let length = if rng.u8(..8) == 0 { 150 } else { rng.usize(..6) };
    (0..length).map(|_| ['a', '"', '\\', '\n', 'é', '😀', ' '][rng.usize(..7)]).collect()
}

fn date(rng: &mut Rng) -> String {
    format!("{}-{:02}-{:02}", rng.u16(1700..2250), rng.u8(1..=12), rng.u8(1..=28))
}

/// The last digit is never zero, since Protobuf writes as few groups of digits as it can.
fn clock(rng: &mut Rng, fraction: u32) -> String {
    let (hour, minute, second) = (rng.u8(..24), rng.u8(..60), rng.u8(..60));
    format!("{hour:02}:{minute:02}:{second:02}.{}{}", digits(rng, fraction - 1), rng.u8(1..10))
}

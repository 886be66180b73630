//! Random schemas and values, written by apache-avro. The JSON to expect is worked out with other libraries.

use apache_avro::types::Value as Avro;
use apache_avro::writer::datum::GenericDatumWriter;
use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;

use super::*;

#[test]
fn decoding_agrees_with_apache_avro() {
    for_seeds(300, |rng| {
        let text = random_schema(rng);
        let topic = Topic::of(&avro(&text));
        let options = styled(|style| {
            (style.raw_logical_types, style.tagged_unions) = (rng.bool(), rng.bool())
        });
        let restyled = Topic::with(options, Some(&avro(&text)));
        let resolved = Topic::new(
            Part::Value,
            Options::default(),
            Some(&avro(&text)),
            Some(&avro(reversed(&text))),
        );
        for _ in 0..5 {
            let (datum, expected) = random_datum(rng, &text);
            assert_eq!(topic.read_shaped(&framed(&datum)), expected, "{text}");
            assert_eq!(resolved.read_shaped(&framed(&datum)), expected, "{text}");
            restyled.read_shaped(&framed(&datum));
        }
    });
}

pub(super) fn random_schema(rng: &mut Rng) -> Value {
    random_record(rng, 3, "Root".to_owned())
}

/// A datum of `schema`, and its JSON.
pub(super) fn random_datum(rng: &mut Rng, schema: &Value) -> (Vec<u8>, Value) {
    let (value, json) = random_value(rng, schema, schema, 0);
    let parsed = apache_avro::Schema::parse(schema.clone()).unwrap();
    (GenericDatumWriter::builder(&parsed).build().unwrap().write_value_to_vec(value).unwrap(), json)
}

/// The same types, with fields, branches and symbols in the opposite order.
fn reversed(schema: &Value) -> Value {
    match schema {
        Value::Array(items) => items.iter().rev().map(reversed).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, member)| (name.clone(), reversed(member))).collect()
        }
        _ => schema.clone(),
    }
}

fn random_record(rng: &mut Rng, depth: u32, name: String) -> Value {
    record(
        &name,
        (0..rng.usize(..7)).map(|at| (format!("f{at}"), random_type(rng, depth))).collect(),
    )
}

fn random_type(rng: &mut Rng, depth: u32) -> Value {
    let name = format!("N{}", rng.u64(..));
    let primitives = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"];
    match rng.u8(..if depth == 0 { 10 } else { 17 }) {
        0..4 => json!(rng.choice(primitives)),
        4 => json!({"type": "enum", "name": name, "symbols": ["A", "B", "C"]}),
        5 => json!({"type": "fixed", "name": name, "size": rng.usize(1..5)}),
        6 => decimal(rng.u32(..6)),
        7 => logical("int", "date"),
        8 => logical(
            "long",
            rng.choice(["timestamp-millis", "timestamp-micros", "timestamp-nanos"]).unwrap(),
        ),
        9 => json!(["null", "Root"]),
        10 | 11 => json!({"type": "array", "items": random_type(rng, depth - 1)}),
        12 => json!({"type": "map", "values": random_type(rng, depth - 1)}),
        13 | 14 => random_record(rng, depth - 1, name),
        _ => {
            let mut branches: Vec<_> =
                primitives.iter().filter(|_| rng.u8(..3) == 0).map(|name| json!(name)).collect();
            branches.push(random_record(rng, depth - 1, name));
            rng.shuffle(&mut branches);
            branches.into()
        }
    }
}

fn random_value(rng: &mut Rng, ty: &Value, root: &Value, depth: u32) -> (Avro, Value) {
    let inner = |rng: &mut Rng, ty| random_value(rng, ty, root, depth + 1);
    if let Some(branches) = ty.as_array() {
        let at = if depth > 4 { 0 } else { rng.usize(..branches.len()) };
        let (value, json) = inner(rng, &branches[at]);
        return (Avro::Union(at as u32, Box::new(value)), json);
    }
    match ty["logicalType"].as_str().or(ty["type"].as_str()).or(ty.as_str()).unwrap() {
        "Root" => inner(rng, root),
        "record" => {
            let fields = ty["fields"].as_array().unwrap().iter().map(|field| {
                let (name, (value, json)) =
                    (field["name"].as_str().unwrap(), inner(rng, &field["type"]));
                ((name.to_owned(), value), (name.to_owned(), json))
            });
            let (values, json) = fields.unzip();
            (Avro::Record(values), Value::Object(json))
        }
        "array" => {
            let (values, json) = (0..rng.usize(..4)).map(|_| inner(rng, &ty["items"])).unzip();
            (Avro::Array(values), Value::Array(json))
        }
        "map" => {
            let members = (0..rng.usize(..4)).map(|_| {
                let (key, (value, json)) = (random_text(rng), inner(rng, &ty["values"]));
                ((key.clone(), value), (key, json))
            });
            let (values, json) = members.unzip();
            (Avro::Map(values), Value::Object(json))
        }
        kind => random_scalar(rng, kind, ty),
    }
}

fn random_scalar(rng: &mut Rng, kind: &str, ty: &Value) -> (Avro, Value) {
    let (number, length) = (random_long(rng), rng.usize(..6));
    let bytes = random_bytes(rng, ty["size"].as_u64().map_or(length, |size| size as usize));
    let base64 = json!(BASE64_STANDARD.encode(&bytes));
    let parsed = |text: String| serde_json::from_str::<Value>(&text).unwrap();
    // From the year 1 to the year 9999.
    let instant = jiff::Timestamp::from_microsecond(
        rng.i64(-62_135_596_800_000_000..253_402_000_000_000_000),
    )
    .unwrap();
    match kind {
        "null" => (Avro::Null, Value::Null),
        "boolean" => (Avro::Boolean(number < 0), json!(number < 0)),
        "int" => (Avro::Int(number as i32), json!(number as i32)),
        "long" => (Avro::Long(number), json!(number)),
        "float" => (Avro::Float(number as i16 as f32 / 10.0), json!(number as i16 as f64 / 10.0)),
        "double" => (Avro::Double(number as f64 / 7.0), json!(number as f64 / 7.0)),
        "bytes" => (Avro::Bytes(bytes), base64),
        "fixed" => (Avro::Fixed(bytes.len(), bytes), base64),
        "enum" => (
            Avro::Enum(length as u32 % 3, ["A", "B", "C"][length % 3].into()),
            ty["symbols"][length % 3].clone(),
        ),
        "decimal" => {
            let json = if ty["scale"] == 0 {
                json!(number)
            } else {
                parsed(format!("{number}e-{}", ty["scale"]))
            };
            (Avro::Decimal(apache_avro::Decimal::new(unscaled(&number.to_string())).unwrap()), json)
        }
        "date" => (
            Avro::Date(instant.as_microsecond().div_euclid(86_400_000_000) as i32),
            json!(instant.to_string()[..10]),
        ),
        "timestamp-millis" => {
            let millis = instant.as_millisecond();
            (
                Avro::TimestampMillis(millis),
                json!(format!("{:.3}", jiff::Timestamp::from_millisecond(millis).unwrap())),
            )
        }
        "timestamp-micros" => {
            (Avro::TimestampMicros(instant.as_microsecond()), json!(format!("{instant:.6}")))
        }
        "timestamp-nanos" => (
            Avro::TimestampNanos(number),
            json!(format!("{:.9}", jiff::Timestamp::from_nanosecond(number.into()).unwrap())),
        ),
        _ => {
            let text = random_text(rng);
            (Avro::String(text.clone()), json!(text))
        }
    }
}

//! A record gives the same row straight from its bytes as through its JSON, and is bad in neither way or in both.

use std::sync::Arc;

use fastrand::Rng;
use penstock_codec::{Codec, Decoder, Options, Part};
use serde_json::{Value as Json, json};

use super::*;

#[test]
fn avro_gives_the_same_rows_both_ways() {
    compare(600, |rng| {
        let ty = if rng.u8(..8) == 0 { avro_type(rng, 2) } else { avro_record(rng, 3, "Root") };
        let ty = if ty.to_string().contains(r#""name":"Root""#) { ty } else { without_root(&ty) };
        let reader = if rng.bool() { evolved(rng, &ty) } else { ty.clone() };
        let payloads = (0..12).map(|_| avro_datum(rng, &ty, &ty, 0)).collect();
        (SchemaType::Avro, ty.to_string(), reader.to_string(), payloads)
    });
}

#[test]
fn protobuf_gives_the_same_rows_both_ways() {
    compare(150, |rng| {
        let messages: Vec<_> = (0..3).map(|_| proto_fields(rng)).collect();
        let text = proto_text(rng.bool(), &messages);
        let reader =
            if rng.u8(..4) == 0 { text.replace(" int32 ", " int64 ") } else { text.clone() };
        let payloads = (0..20).map(|_| [vec![0], proto_message(rng, &messages, 0, 0)].concat());
        (SchemaType::Protobuf, text, reader, payloads.collect())
    });
}

#[test]
fn a_record_that_is_too_large_as_json_or_as_a_row_is_not_taken_straight() {
    let wide = (0..2000).map(|at| json!({"name": format!("f{at}"), "type": "null"}));
    let wide = json!({"type": "record", "name": "Wide", "fields": wide.collect::<Vec<_>>()});
    let long_name = json!({"type": "enum", "name": "E", "symbols": ["E".repeat(20_000)]});
    for (item, is_valid) in [(json!(["null", wide]), true), (long_name, false)] {
        let text = json!({"type": "array", "items": item}).to_string();
        let (codec, decoder) = compile(SchemaType::Avro, &text, &text, Options::default());
        let record = framed(&[zigzag(3000), vec![0; 3001]].concat());
        let frame = codec.detect(None, &record).unwrap().unwrap();
        let mut json = Vec::new();
        assert_eq!(decoder.decode(&frame, &mut json).is_ok(), is_valid);
        let checked = decoder.check(&frame);
        assert_eq!(checked.is_some(), is_valid);
        if let Some((datum, decoded)) = checked {
            let mut batch = Batch::new(&Table::of(&decoded.shape.unwrap()), Calendar::Sql);
            assert!(batch.push_datum(datum).is_none() && batch.push_json(&json).is_err());
        }
    }
}

fn compile(
    kind: SchemaType,
    writer: &str,
    reader: &str,
    options: Options,
) -> (Codec, Arc<Decoder>) {
    let parse = |text| Schema::parse(&SchemaSource::new(kind, text)).expect(text);
    let codec = Codec::new(Part::Value, options);
    let decoder = codec.compile(&parse(writer), Some(&parse(reader))).unwrap();
    (codec, decoder.into())
}

fn framed(payload: &[u8]) -> Vec<u8> {
    [&[0, 0, 0, 0, 7], payload].concat()
}

fn compare(seeds: u64, case: impl Fn(&mut Rng) -> (SchemaType, String, String, Vec<Vec<u8>>)) {
    let (mut straight, mut through_json, mut bad) = (0, 0, 0);
    for seed in 0..seeds {
        let rng = &mut Rng::with_seed(seed);
        let (kind, writer, reader, payloads) = case(rng);
        let mut seldom = || rng.u8(..8) == 0;
        let style = JsonStyle {
            raw_logical_types: seldom(),
            tagged_unions: seldom(),
            big_numbers_as_strings: seldom(),
            canonical_protobuf: seldom(),
        };
        let (codec, decoder) =
            compile(kind, &writer, &reader, Options { style, ..Options::default() });
        let mut batches = None;
        for mut payload in payloads {
            if rng.u8(..4) == 0 && !payload.is_empty() {
                let at = rng.usize(..payload.len());
                payload[at] = rng.u8(..);
            }
            let (record, mut json) = (framed(&payload), Vec::new());
            let frame = codec.detect(None, &record).unwrap().unwrap();
            let decoded = decoder.decode(&frame, &mut json);
            bad += usize::from(decoded.is_err());
            let Some((datum, checked)) = decoder.check(&frame) else { continue };
            assert_eq!(decoded.as_ref().ok(), Some(&checked), "seed {seed}");
            let mut again = Vec::new();
            datum.write_json(&mut again);
            assert_eq!(again, json, "seed {seed}");

            let shape = checked.shape.unwrap();
            let (of, direct, expected) = batches.get_or_insert_with(|| {
                let mut table = Table::of(&shape);
                table.columns.iter_mut().for_each(|column| retype(rng, &mut column.ty));
                let batch = Batch::new(&table, Calendar::Sql);
                (shape.clone(), batch.clone(), batch)
            });
            // A damaged index may name another message.
            if !Arc::ptr_eq(of, &shape) {
                continue;
            }
            let misfits = expected.push_json(&json);
            if direct.push_datum(datum).is_some() {
                straight += 1;
                assert_eq!(misfits, Ok(Vec::new()), "seed {seed}");
            } else {
                through_json += 1;
                assert_eq!(direct.push_json(&json), misfits, "seed {seed}");
            }
            assert!(direct == expected, "seed {seed}: {}", String::from_utf8_lossy(&json));
        }
    }
    assert!(straight > 2 * through_json, "{straight} straight, {through_json} through JSON");
    assert!(through_json > 50 && bad > 50, "{through_json} through JSON, {bad} bad");
}

/// As sinks do.
fn retype(rng: &mut Rng, ty: &mut Type) {
    match ty {
        _ if rng.u8(..20) == 0 => *ty = Scalar::Json.into(),
        Type::Struct(fields) => fields.iter_mut().for_each(|field| retype(rng, &mut field.ty)),
        Type::List(inner) | Type::Map(inner) => retype(rng, inner),
        Type::Scalar(_) if rng.bool() => {}
        Type::Scalar(Scalar::Timestamp { unit, .. }) => *unit = TimeUnit::Micros,
        Type::Scalar(time @ Scalar::Time(_)) => *time = Scalar::Text,
        Type::Scalar(big @ Scalar::BigDecimal { .. }) => {
            *big = Scalar::Decimal { precision: 38, scale: 18 };
        }
        Type::Scalar(_) => {}
    }
}

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

fn zigzag(value: i64) -> Vec<u8> {
    varint((value << 1 ^ value >> 63).cast_unsigned())
}

fn number(rng: &mut Rng) -> i64 {
    match rng.u8(..12) {
        0 => rng.choice([i64::MIN, i64::MAX, i32::MIN.into(), i32::MAX.into(), 0, -1]).unwrap(),
        1 => rng.i64(..) >> rng.u8(..64),
        _ => rng.i64(-1000..100_000),
    }
}

fn float(rng: &mut Rng, width: usize) -> Vec<u8> {
    let odd = [-f64::NAN, f64::INFINITY, -0.0, 5e-324, f64::MAX, f64::from_bits(rng.u64(..))];
    let value = if rng.bool() { rng.choice(odd).unwrap() } else { number(rng) as f64 / 7.0 };
    if width == 4 { (value as f32).to_le_bytes().into() } else { value.to_le_bytes().into() }
}

fn text(rng: &mut Rng) -> Vec<u8> {
    let letters = ['a', 'b', 'c', '"', '\\', '\0', '\n', 'é', '😀'];
    (0..rng.usize(..5)).filter_map(|_| rng.choice(letters)).collect::<String>().into()
}

fn avro_record(rng: &mut Rng, depth: u32, name: &str) -> Json {
    let fields = (0..rng.usize(..7))
        .map(|at| json!({"name": format!("f{at}"), "type": avro_type(rng, depth)}));
    json!({"type": "record", "name": name, "fields": fields.collect::<Vec<_>>()})
}

fn avro_type(rng: &mut Rng, depth: u32) -> Json {
    let name = format!("N{}", rng.u64(..));
    let logical = |base, name| json!({"type": base, "logicalType": name});
    let times = ["time-micros", "timestamp-millis", "timestamp-nanos", "local-timestamp-micros"];
    match rng.u8(..if depth == 0 { 12 } else { 19 }) {
        0..5 => json!(
            rng.choice(["null", "boolean", "int", "long", "float", "double", "bytes", "string"])
        ),
        5 => json!({"type": "enum", "name": name, "symbols": ["A", "B", "C"]}),
        6 => {
            let (size, kind) = rng.choice([(3, "none"), (16, "uuid"), (12, "duration")]).unwrap();
            json!({"type": "fixed", "name": name, "size": size, "logicalType": kind})
        }
        7 => {
            let (precision, scale) = (rng.choice([5, 18, 38, 60]), rng.u8(..5));
            json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        8 => logical("int", rng.choice(["date", "time-millis"]).unwrap()),
        9 | 10 => logical("long", rng.choice(times).unwrap()),
        11 => rng.choice([json!(["null", "Root"]), json!(["int", "string", "null"])]).unwrap(),
        12 | 13 => json!({"type": "array", "items": avro_type(rng, depth - 1)}),
        14 => json!({"type": "map", "values": avro_type(rng, depth - 1)}),
        15 | 16 => avro_record(rng, depth - 1, &name),
        _ => match avro_type(rng, depth - 1) {
            union if union.is_array() || union == "null" => union,
            other => json!(["null", other]),
        },
    }
}

fn without_root(ty: &Json) -> Json {
    ty.to_string().replace(r#""Root""#, r#""string""#).parse().unwrap()
}

/// A reader's schema, with fields dropped, added and moved, and types promoted.
fn evolved(rng: &mut Rng, ty: &Json) -> Json {
    let mut ty = ty.clone();
    if let Some(fields) = ty.get_mut("fields").and_then(Json::as_array_mut) {
        fields.retain(|field| rng.u8(..6) > 0 || field.to_string().contains("Root"));
        fields.iter_mut().for_each(|field| field["type"] = evolved(rng, &field["type"]));
        let list = json!({"type": "array", "items": "double"});
        let added = [
            (json!(["null", "int"]), Json::Null),
            (json!("string"), json!("x")),
            (list, json!([1.5])),
        ];
        for (at, (ty, default)) in added.into_iter().enumerate().take(rng.usize(..4)) {
            let field = json!({"name": format!("new{at}"), "type": ty, "default": default});
            fields.insert(rng.usize(..=fields.len()), field);
        }
        if rng.bool() {
            rng.shuffle(fields);
        }
    } else if let Some(items) = ty.get_mut("items") {
        *items = evolved(rng, items);
    } else if ty["logicalType"] == "timestamp-nanos" {
        ty["logicalType"] = "timestamp-millis".into();
    } else if ty["logicalType"] == "decimal" {
        ty["scale"] = rng.u8(..5).into();
    } else if ty == "int" || ty == "float" {
        ty = json!(rng.choice(["float", "double"]));
    } else if ty == "bytes" {
        ty = "string".into();
    }
    ty
}

fn avro_datum(rng: &mut Rng, ty: &Json, root: &Json, depth: u32) -> Vec<u8> {
    let sized = |bytes: Vec<u8>| [zigzag(bytes.len() as i64), bytes].concat();
    if let Some(branches) = ty.as_array() {
        let at = if depth > 4 { 0 } else { rng.usize(..branches.len()) };
        return [zigzag(at as i64), avro_datum(rng, &branches[at], root, depth + 1)].concat();
    }
    match ty["type"].as_str().or(ty.as_str()).unwrap() {
        "Root" => avro_datum(rng, root, root, depth + 1),
        "record" => {
            let fields = ty["fields"].as_array().unwrap().iter();
            fields.flat_map(|field| avro_datum(rng, &field["type"], root, depth + 1)).collect()
        }
        kind @ ("array" | "map") => {
            let mut bytes = Vec::new();
            for _ in 0..rng.usize(..3) {
                let count = if rng.u8(..20) == 0 { 10 } else { 1 };
                bytes.extend(zigzag(count));
                for _ in 0..count {
                    bytes.extend(if kind == "map" { sized(text(rng)) } else { Vec::new() });
                    let inner = ty.get("items").unwrap_or(&ty["values"]);
                    bytes.extend(avro_datum(rng, inner, root, depth + 1));
                }
            }
            [bytes, vec![0]].concat()
        }
        "null" => Vec::new(),
        "boolean" => vec![rng.u8(..2)],
        "enum" => zigzag(rng.i64(0..3)),
        "fixed" => (0..ty["size"].as_u64().unwrap()).map(|_| rng.u8(..)).collect(),
        "int" => zigzag((number(rng) as i32).into()),
        "long" => zigzag(number(rng)),
        "float" => float(rng, 4),
        "double" => float(rng, 8),
        "bytes" if ty.is_object() => {
            sized(number(rng).to_be_bytes().repeat(rng.choice([1, 1, 1, 1, 3]).unwrap()))
        }
        _ => sized(text(rng)),
    }
}

/// Each field's label (`map` for a map's value) and type.
type ProtoFields = Vec<(&'static str, &'static str)>;

fn proto_fields(rng: &mut Rng) -> ProtoFields {
    let types = "int32 int64 uint32 uint64 sint64 fixed32 sfixed64 bool string bytes float double E M1 M1 M2 M2 \
        google.protobuf.Timestamp google.protobuf.Duration google.protobuf.Int64Value google.protobuf.Value";
    let types: Vec<_> = types.split(' ').collect();
    let labels = ["", "", "", "optional", "repeated", "map<string", "map<int64", "oneof"];
    (0..rng.usize(..8))
        .map(|_| (rng.choice(labels).unwrap(), types[rng.usize(..types.len())]))
        .collect()
}

fn proto_text(is_proto3: bool, messages: &[ProtoFields]) -> String {
    let mut text =
        format!("syntax = 'proto{}'; enum E {{ A = 0; B = 1; }}", 2 + u8::from(is_proto3));
    for file in ["timestamp", "duration", "wrappers", "struct"] {
        text += &format!("import 'google/protobuf/{file}.proto';");
    }
    for (at, fields) in messages.iter().enumerate() {
        let (mut members, mut alternatives) = (String::new(), String::new());
        for (number, &(label, ty)) in (1..).zip(fields) {
            let name = format!("f{number} = {number};");
            match label {
                "oneof" => alternatives += &format!(" {ty} {name}"),
                "" if !is_proto3 => members += &format!("optional {ty} {name}"),
                map if map.starts_with("map") => members += &format!("{map}, {ty}> {name}"),
                _ => members += &format!("{label} {ty} {name}"),
            }
        }
        if !alternatives.is_empty() {
            members += &format!("oneof either {{ {alternatives} }}");
        }
        text += &format!("message M{at} {{ {members} }}");
    }
    text
}

/// Fields come in any order, and any number of times.
fn proto_message(rng: &mut Rng, messages: &[ProtoFields], index: usize, depth: u32) -> Vec<u8> {
    let (fields, mut bytes) = (&messages[index], Vec::new());
    for _ in 0..if depth > 3 { 0 } else { rng.usize(..=2 * fields.len()) } {
        let at = rng.usize(..fields.len());
        let (label, ty) = fields[at];
        let mut value = |ty| proto_value(rng, messages, ty, depth);
        let (wire_type, contents) = match (label.strip_prefix("map<"), value(ty)) {
            (Some(key), entry) => (2, [tagged(1, value(key)), tagged(2, entry)].concat()),
            (None, (0 | 1 | 5, first)) if label == "repeated" && at.is_multiple_of(2) => {
                (2, [first, value(ty).1].concat())
            }
            (None, single) => single,
        };
        bytes.extend(tagged(at as u64 + 1, (wire_type, contents)));
    }
    bytes
}

fn tagged(number: u64, (wire_type, contents): (u64, Vec<u8>)) -> Vec<u8> {
    let length = if wire_type == 2 { varint(contents.len() as u64) } else { Vec::new() };
    [varint(number << 3 | wire_type), length, contents].concat()
}

/// With its wire type.
fn proto_value(rng: &mut Rng, messages: &[ProtoFields], ty: &str, depth: u32) -> (u64, Vec<u8>) {
    let integer = |value: i64| (0, varint(value.cast_unsigned()));
    match ty.trim_start_matches("google.protobuf.") {
        "float" | "fixed32" => (5, float(rng, 4)),
        "double" | "sfixed64" => (1, float(rng, 8)),
        "string" | "bytes" => (2, text(rng)),
        "M1" => (2, proto_message(rng, messages, 1, depth + 1)),
        "M2" => (2, proto_message(rng, messages, 2, depth + 1)),
        "Timestamp" | "Duration" => {
            let nanos = rng.i64(0..1000) * rng.choice([0, 1, 1000, 1_000_000]).unwrap();
            (
                2,
                [tagged(1, integer(number(rng).abs_diff(0) as i64)), tagged(2, integer(nanos))]
                    .concat(),
            )
        }
        "Int64Value" => (2, tagged(1, integer(number(rng)))),
        "Value" => (2, if rng.bool() { tagged(3, (2, text(rng))) } else { Vec::new() }),
        "E" | "bool" => integer(rng.i64(0..3)),
        _ => integer(number(rng)),
    }
}

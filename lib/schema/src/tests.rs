//! Tests of parsing and of shapes.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;
use serde_json::{Value, json};

use crate::SchemaType::{Avro, Json, Protobuf};
use crate::shape::Kind;
use crate::{
    JsonStyle, MAX_REFERENCE_DEPTH, MAX_SCHEMA_BYTES, Reference, Schema, SchemaSource, SchemaType,
    Shape,
};

fn source(
    schema_type: SchemaType,
    text: impl ToString,
    references: Vec<(&str, SchemaSource)>,
) -> SchemaSource {
    let references = references
        .into_iter()
        .map(|(name, source)| Reference { name: name.into(), source: source.into() });
    SchemaSource { schema_type, text: text.to_string(), references: references.collect() }
}

fn shape_of(schema_type: SchemaType, text: impl ToString) -> Arc<Shape> {
    Schema::parse(&source(schema_type, text, vec![])).unwrap().shape(JsonStyle::default())
}

fn error_of(schema_type: SchemaType, text: impl ToString) -> String {
    Schema::parse(&source(schema_type, text, vec![])).unwrap_err().to_string()
}

/// A shape on one line: `?` after a name marks an optional field, and after a type a nullable value.
fn sketch(shape: &Shape) -> String {
    let kind = match &shape.kind {
        Kind::Record(record) => {
            let fields = record.fields.iter().map(|field| {
                format!(
                    "{}{}: {}",
                    field.name,
                    if field.optional { "?" } else { "" },
                    sketch(&field.shape)
                )
            });
            format!(
                "{{{}}}",
                fields.chain(record.open.then(|| "..".into())).collect::<Vec<_>>().join(", ")
            )
        }
        Kind::List(item) => format!("[{}]", sketch(item)),
        Kind::Map(value) => format!("Map({})", sketch(value)),
        Kind::Union(branches) => {
            branches.iter().map(|branch| sketch(branch)).collect::<Vec<_>>().join("|")
        }
        Kind::Decimal { scale, .. } => format!("Decimal({scale:?})"),
        Kind::Timestamp { unit, .. } => format!("Timestamp({unit:?})"),
        Kind::Any => return "Any".into(),
        kind => format!("{kind:?}"),
    };
    kind + if shape.nullable { "?" } else { "" }
}

fn record(name: &str, types: &[Value]) -> Value {
    let fields = types.iter().zip('a'..).map(|(ty, name)| json!({"name": name, "type": ty}));
    json!({"type": "record", "name": name, "fields": fields.collect::<Vec<_>>()})
}

#[test]
fn avro_names_follow_their_namespaces() {
    let fixed = |name, namespace: Value| json!({"type": "fixed", "size": 1, "name": name, "namespace": namespace});
    let types = [
        fixed("A", Value::Null),
        fixed("x.B", json!("y")),
        fixed("C", json!("")),
        json!("C"),
        json!("Missing"),
    ];
    let outline = source(Avro, record("n.R", &types), vec![]).outline().unwrap();
    assert_eq!(outline.defines, ["n.R", "n.A", "x.B", "C"]);
    assert_eq!(outline.needs, ["n.Missing"]);
}

#[test]
fn a_byte_order_mark_crlf_and_comments_change_nothing() {
    for (schema_type, clean) in [
        (Avro, "[\n\"int\"\n]"),
        (Json, "{\n\"type\": \"string\"\n}"),
        (Protobuf, "message M {\n}"),
    ] {
        let messy =
            format!("\u{feff}/* a\r\n b */\r\n\r\n{}\r\n// end", clean.replace('\n', "\r\n"));
        assert_eq!(shape_of(schema_type, messy), shape_of(schema_type, clean));
    }
}

#[test]
fn errors_carry_their_line() {
    assert_eq!(error_of(Avro, "/*\n*/ {\n\"type\": }"), "line 3: not valid JSON: expected value");
    let unknown = "{\"type\": \"record\", \"name\": \"n.R\", \"fields\": [\n{\"name\": \"a\", \"type\": \"strnig\"}]}";
    assert_eq!(
        error_of(Avro, unknown),
        "line 2: the type n.strnig is not defined, here or in a reference"
    );
    assert!(error_of(Avro, record("R", &[record("R", &[])])).contains("R is defined twice"));
    assert!(
        error_of(Avro, record("R", &[json!([["int"]])]))
            .contains("R.a: a union holds another union")
    );
    assert!(error_of(Protobuf, "message M {\n optional int32 a = ;\n}").starts_with("line 2: "));
    assert!(error_of(Protobuf, "message M {\n\n optional Nope a = 1;\n}").starts_with("line 3: "));
    assert_eq!(
        error_of(Protobuf, "\nimport 'a.proto';"),
        "line 2: the import a.proto is neither a reference nor built in"
    );
    assert!(error_of(Protobuf, "edition = '2023';").contains("edition"));
    let editions =
        prost_types::FileDescriptorProto { syntax: Some("editions".into()), ..Default::default() };
    assert!(
        error_of(Protobuf, BASE64_STANDARD.encode(editions.encode_to_vec()))
            .contains("editions are not supported")
    );
    assert!(error_of(Json, "[]").contains("an object, true or false"));
    let broken = source(Avro, "\"n.A\"", vec![("n.A", source(Avro, "\n{", vec![]))]);
    assert!(Schema::parse(&broken).unwrap_err().to_string().starts_with("reference n.A: line 2: "));
}

#[test]
fn size_nesting_and_references_are_limited() {
    assert!(error_of(Avro, " ".repeat(MAX_SCHEMA_BYTES + 1)).contains("larger than 8 MiB"));
    assert!(error_of(Avro, "[".repeat(100_000)).contains("recursion limit"));
    assert!(error_of(Protobuf, "message M {".repeat(100_000)).contains("recursion limit"));
    let chain = |depth| {
        (0..depth).fold(source(Protobuf, "", vec![]), |inner, at| {
            source(Protobuf, format!("import '{at}';"), vec![(&at.to_string(), inner)])
        })
    };
    assert!(Schema::parse(&chain(MAX_REFERENCE_DEPTH)).is_ok());
    assert!(
        Schema::parse(&chain(MAX_REFERENCE_DEPTH + 1))
            .unwrap_err()
            .message
            .contains("more than 32 deep")
    );
    let cycle =
        source(Protobuf, "import 'a';", vec![("a", source(Protobuf, "import 'a';", vec![]))]);
    assert!(Schema::parse(&cycle).unwrap_err().message.contains("imports itself"));
}

#[test]
fn deeply_nested_protobuf_options_take_no_stack() {
    for open in ["rules {", "x {", "tags: ["] {
        let value = format!(
            "{}{}",
            open.repeat(20_000),
            if open.ends_with('{') { "}" } else { "]" }.repeat(20_000)
        );
        let text = format!(
            "message M {{ optional int32 a = 1 [(confluent.field_meta) = {{ {value} }}]; }}"
        );
        assert_eq!(sketch(&shape_of(Protobuf, text)), "{a?: Int32}");
    }
}

#[test]
fn an_avro_shape_has_logical_types_nullability_and_docs() {
    let mut text = record(
        "R",
        &[
            json!(["null", {"type": "long", "logicalType": "timestamp-micros"}]),
            json!({"type": "map", "values": ["int", "null", "string"]}),
            json!({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}),
        ],
    );
    (text["doc"], text["fields"][0]["doc"]) = (json!("A record"), json!("A field"));
    let shape = shape_of(Avro, text);
    assert_eq!(
        sketch(&shape),
        "{a: Timestamp(Micros)?, b: Map(Int32|String?), c: Decimal(Some(2))}"
    );
    assert_eq!(
        (shape.doc.as_deref(), shape.field("a").unwrap().doc.as_deref()),
        (Some("A record"), Some("A field"))
    );
}

#[test]
fn a_recursive_shape_is_finite_can_be_followed_and_is_freed() {
    let shape = shape_of(Avro, record("L", &[json!(["null", "L"]), json!("int")]));
    assert_eq!(sketch(&shape), "{a: Link(L)?, b: Int32}");
    let deep = (0..200).fold(shape.clone(), |shape, _| shape.field("a").unwrap().shape.clone());
    assert_eq!(deep.field("b").unwrap().shape.kind, Kind::Int32);
    let watched = Arc::downgrade(&deep);
    drop((shape, deep));
    assert!(watched.upgrade().is_none());
}

#[test]
fn a_shape_stays_small_and_shallow_however_its_types_multiply() {
    let doubling = (0..2000)
        .map(|at| format!("message M{at} {{ optional M{0} a = 1; optional M{0} b = 2; }}", at + 1));
    let shape = shape_of(Protobuf, doubling.collect::<String>() + "message M2000 {}");
    assert!(sketch(&shape).len() < 2 << 20);
    let inner = (0..100).fold(shape, |shape, _| shape.field("b").unwrap().shape.clone());
    assert!(
        matches!(&inner.resolved().kind, Kind::Record(record) if record.name.as_deref() == Some("M100"))
    );
}

#[test]
fn a_protobuf_shape_takes_docs_and_scales_from_comments_and_confluent_options() {
    let shape = shape_of(
        Protobuf,
        "syntax = 'proto3'; import 'confluent/type/decimal.proto'; import 'google/protobuf/wrappers.proto';
         // An order.
         message M {
           option (never.imported) = { a: 1 };
           confluent.type.Decimal total = 1 [(confluent.field_meta) = { doc: 'Gross' params: [{key: 'scale', value: '2'}] }];
           map<int32, uint64> counts = 2; // By size.
           google.protobuf.StringValue note = 3 [(confluent.field_meta).doc = 'Café \"x\"'];
           repeated M parts = 4;
         }",
    );
    assert_eq!(
        sketch(&shape),
        "{total?: Decimal(Some(2)), counts: Map(UInt64), note?: String, parts: [Link(M)]}"
    );
    assert_eq!(shape.doc.as_deref(), Some("An order."));
    let docs =
        ["total", "counts", "note"].map(|name| shape.field(name).unwrap().doc.clone().unwrap());
    assert_eq!(docs, ["Gross", "By size.", "Café \"x\""]);
}

#[test]
fn every_built_in_import_links() {
    let google = "calendar_period color date datetime dayofweek decimal expr fraction interval latlng money month \
                  phone_number postal_address quaternion timeofday";
    let paths = google.split(' ').map(|name| format!("google/type/{name}"));
    let paths = paths.chain(
        [
            "confluent/meta",
            "confluent/type/decimal",
            "confluent/type/variant",
            "google/protobuf/descriptor",
        ]
        .map(Into::into),
    );
    let all = source(
        Protobuf,
        paths.map(|path| format!("import '{path}.proto';")).collect::<String>(),
        vec![],
    );
    Schema::parse(&all).unwrap();
    assert!(all.outline().unwrap().needs.is_empty());
}

#[test]
fn a_base64_descriptor_counts_every_nested_message() {
    let text = "syntax = 'proto3'; message M { map<string, string> m = 1; message In {} }";
    let nested = |text: String| match Schema::parse(&source(Protobuf, text, vec![])).unwrap() {
        Schema::Protobuf(schema) => schema
            .indexed_messages()
            .into_iter()
            .map(|(at, message)| format!("{at:?} {}", message.name()))
            .collect::<Vec<_>>(),
        _ => panic!("not Protobuf"),
    };
    assert_eq!(nested(text.into()), ["[0] M", "[0, 0] In"]);
    let descriptor = protox_parse::parse("m.proto", text).unwrap().encode_to_vec();
    assert_eq!(nested(BASE64_STANDARD.encode(descriptor)), ["[0] M", "[0, 0] MEntry", "[0, 1] In"]);
}

#[test]
fn a_file_that_only_re_exports_stands_for_its_import() {
    let inner = source(Protobuf, "message M { optional bool b = 1; }", vec![]);
    let outer = source(Protobuf, "import public 'm.proto';", vec![("m.proto", inner)]);
    assert_eq!(
        sketch(&Schema::parse(&outer).unwrap().shape(JsonStyle::default())),
        "{b?: Boolean}"
    );
}

#[test]
fn a_json_schema_shape_says_only_what_the_schema_promises() {
    for (text, expected) in [
        (json!(true), "Any"),
        (json!({"type": ["integer", "null"]}), "Int64?"),
        (json!({"type": "number", "multipleOf": 0.01}), "Decimal(Some(2))"),
        (
            json!({"oneOf": [{"type": "null"}, {"type": "string", "format": "date-time"}]}),
            "Timestamp(Nanos)?",
        ),
        (json!({"enum": ["a", null]}), r#"Enum(["a"])?"#),
        (json!({"type": "array", "items": [{"type": "string"}]}), "[Any]"),
        (json!({"type": "object", "additionalProperties": {"type": "boolean"}}), "Map(Boolean)"),
        (
            json!({"properties": {"a": {}, "b": {"$ref": "#"}}, "required": ["a"]}),
            "{a: Any, b?: Link(#), ..}",
        ),
        (
            json!({"allOf": [{"$ref": "#/$defs/a%20b"}, {"properties": {"b": {"$ref": "#top"}}}],
                "$defs": {"a b": {"properties": {"a": {"$anchor": "top", "type": "string"}}}}}),
            "{a?: String, b?: String, ..}",
        ),
    ] {
        assert_eq!(sketch(&shape_of(Json, text)), expected);
    }
}

#[test]
fn a_json_schema_follows_refs_into_its_references() {
    let money = source(
        Json,
        json!({"$ref": "#/definitions/n", "definitions": {"n": {"type": "number"}}}),
        vec![],
    );
    let text = json!({"items": {"$ref": "./money.json"}, "default": {"$ref": "data"}});
    let order = source(Json, text, vec![("money.json", money)]);
    assert_eq!(sketch(&Schema::parse(&order).unwrap().shape(JsonStyle::default())), "[Float64]");
    assert_eq!(order.outline().unwrap().needs, ["./money.json"]);
}

use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::{Reference, SchemaSource, SchemaType};

fn parse(schema_type: SchemaType, text: impl ToString) -> Schema {
    Schema::parse(&SchemaSource::new(schema_type, text.to_string())).unwrap()
}

fn record(fields: Value) -> Schema {
    parse(SchemaType::Avro, json!({"type": "record", "name": "Order", "fields": fields}))
}

fn message(body: &str) -> Schema {
    parse(
        SchemaType::Protobuf,
        format!("syntax = 'proto3'; package shop; message Order {{ {body} }}"),
    )
}

fn backward(old: &Schema, new: &Schema) -> Vec<String> {
    let found = breaks(old, new, Direction::Backward);
    found.iter().map(|found| format!("{}: {}", found.path, found.problem)).collect()
}

fn kinds(earlier: &[&Schema], new: &Schema) -> Vec<(HazardKind, String)> {
    hazards(earlier, new, &[]).into_iter().map(|hazard| (hazard.kind, hazard.detail.path)).collect()
}

#[test]
fn each_level_covers_its_versions_and_directions() {
    let first = record(json!([{"name": "gone", "type": "int"}]));
    let second = record(
        json!([{"name": "gone", "type": "int", "default": 0}, {"name": "id", "type": "int"}]),
    );
    let third = record(json!([{"name": "id", "type": "int"}]));
    let found = |level: &str, earlier: &[&Schema]| -> Vec<String> {
        let found = check(level.parse().unwrap(), earlier, &third);
        found.into_iter().map(|found| format!("{} {}", found.against, found.detail.path)).collect()
    };
    for level in ["NONE", "BACKWARD", "FORWARD", "FULL"] {
        assert!(found(level, &[&first, &second]).is_empty(), "{level}");
    }
    assert_eq!(found("BACKWARD_TRANSITIVE", &[&first, &second]), ["0 id"]);
    assert_eq!(found("FORWARD_TRANSITIVE", &[&first, &second]), ["0 gone"]);
    assert_eq!(found("FULL_TRANSITIVE", &[&first, &first, &second]), ["1 id", "1 gone"]);
    assert_eq!(found("FULL", &[&second, &first]), ["1 id", "1 gone"]);
    assert_eq!(found("BACKWARD", &[&message("")]), ["0 "]);
    assert!(found("NONE", &[&message("")]).is_empty());
}

#[test]
fn an_avro_break_is_named_through_unions_and_lists() {
    let order = |price: &str| {
        let item =
            json!({"type": "record", "name": "Item", "fields": [{"name": "price", "type": price}]});
        record(json!([{"name": "items", "type": ["null", {"type": "array", "items": item}]}]))
    };
    assert_eq!(
        backward(&order("long"), &order("int")),
        ["items[].price: the type changes from long to int"]
    );
    assert!(backward(&order("int"), &order("double")).is_empty());
    let forward = breaks(&order("int"), &order("long"), Direction::Forward);
    assert_eq!(forward[0].problem, "the type changes from int to long");
}

#[test]
fn avro_verdicts_agree_with_what_the_reference_library_can_read() {
    use apache_avro::schema_compatibility::{Compatibility, SchemaCompatibility};
    /// Both schemas of a pair follow one `outline`, and differ where their own `edits` say.
    struct Generator {
        outline: fastrand::Rng,
        edits: fastrand::Rng,
        names: u32,
    }
    impl Generator {
        fn rarely(&mut self) -> bool {
            self.edits.u32(..6) == 0
        }

        fn any_type(&mut self, depth: u32) -> Value {
            let scalars = ["int", "long", "double", "string"];
            let (usual, other) = (self.outline.choice(scalars), self.edits.choice(scalars));
            let scalar = if self.rarely() { other } else { usual };
            self.names += 1;
            let name = format!("T{}", self.names);
            match self.outline.u32(..if depth == 0 { 3 } else { 8 }) {
                0 => json!(scalar),
                1 if self.rarely() => json!(scalar),
                1 => json!(["null", scalar]),
                2 => {
                    let symbols =
                        ["A", "B", "C"].into_iter().filter(|&it| it == "A" || !self.rarely());
                    let mut symbols =
                        json!({"type": "enum", "name": name, "symbols": Vec::from_iter(symbols)});
                    if self.edits.bool() {
                        symbols["default"] = json!("A");
                    }
                    symbols
                }
                3 => json!({"type": "array", "items": self.any_type(depth - 1)}),
                4 => json!({"type": "map", "values": self.any_type(depth - 1)}),
                _ => {
                    let fields =
                        ["a", "b"].into_iter().filter_map(|field| self.field(field, depth - 1));
                    json!({"type": "record", "name": name, "fields": Vec::from_iter(fields)})
                }
            }
        }

        fn field(&mut self, name: &str, depth: u32) -> Option<Value> {
            let mut field = json!({"name": name, "type": self.any_type(depth)});
            if self.rarely() {
                field["name"] = json!(format!("{name}_renamed"));
                field["aliases"] = json!(Vec::from_iter(self.edits.bool().then_some(name)));
            }
            if field["type"].is_array() && self.edits.bool() {
                field["default"] = Value::Null;
            }
            (!self.rarely()).then_some(field)
        }
    }
    let (mut random, mut passes) = (fastrand::Rng::with_seed(7), 0);
    for seed in 0..2000 {
        let [old, new] = [(); 2].map(|()| {
            Generator { outline: fastrand::Rng::with_seed(seed), edits: random.fork(), names: 0 }
                .any_type(2)
        });
        let [writer, reader] =
            [&old, &new].map(|text| apache_avro::Schema::parse(text.clone()).unwrap());
        let expected =
            matches!(SchemaCompatibility::can_read(&writer, &reader), Ok(Compatibility::Full));
        let found = backward(&parse(SchemaType::Avro, &old), &parse(SchemaType::Avro, &new));
        assert_eq!(found.is_empty(), expected, "{old} to {new}: {found:?}");
        passes += u32::from(expected);
    }
    assert!((500..1500).contains(&passes), "{passes} pairs were compatible");
}

#[test]
fn json_verdicts() {
    let modern = "https://json-schema.org/draft/2020-12/schema";
    let closed =
        |properties: Value| json!({"properties": properties, "additionalProperties": false});
    let text = json!({"type": "string"});
    // Each pair passes in this order, and fails in the other.
    for (narrow, wide) in [
        (json!({"type": "integer"}), json!({"type": "number"})),
        (text.clone(), json!({"type": ["null", "string"]})),
        (json!({"multipleOf": 0.3}), json!({"multipleOf": 0.1})),
        (json!({"exclusiveMinimum": 7}), json!({"exclusiveMinimum": 6.5})),
        (json!({"type": "string", "pattern": "^ES"}), text.clone()),
        (
            json!({"type": "string", "enum": ["paid"]}),
            json!({"type": "string", "enum": ["open", "paid"]}),
        ),
        (json!({"not": {"type": "number"}}), json!({"not": {"type": "integer"}})),
        (closed(json!({})), closed(json!({"note": text}))),
        (json!({"properties": {"note": text}}), json!({"type": "object"})),
        (json!({"properties": {"id": {}}, "required": ["id"]}), json!({"properties": {"id": {}}})),
        (
            json!({"dependencies": {"card": ["cvc", "name"]}}),
            json!({"dependencies": {"card": ["cvc"]}}),
        ),
        (
            json!({"patternProperties": {"^n_": {"type": "integer"}}}),
            json!({"patternProperties": {"^n_": {"type": "integer"}}, "properties": {"n_1": {"type": "number"}}}),
        ),
        (
            json!({"items": [text], "additionalItems": false}),
            json!({"items": [text, text], "additionalItems": false}),
        ),
        (
            json!({"$schema": modern, "prefixItems": [text], "unevaluatedItems": false}),
            json!({"$schema": modern, "prefixItems": [text, text], "unevaluatedItems": false}),
        ),
        (
            json!({"$schema": modern, "contains": text, "minContains": 2}),
            json!({"$schema": modern, "contains": text}),
        ),
        // The first branch must give up its first choice.
        (
            json!({"anyOf": [{"maximum": 1}, {"maximum": 5}]}),
            json!({"anyOf": [{"maximum": 9}, {"maximum": 2}]}),
        ),
    ] {
        let [old, new] = [&narrow, &wide].map(|text| parse(SchemaType::Json, text));
        assert_eq!(backward(&old, &new), [""; 0], "{narrow} to {wide}");
        assert!(!backward(&new, &old).is_empty(), "{wide} to {narrow}");
    }
}

#[test]
fn a_long_ring_of_definitions_is_followed_to_its_one_break() {
    let ring = |last: &str| {
        let definitions: serde_json::Map<_, _> = (0..2000)
            .map(|n| {
                let next = json!({"$ref": format!("#/definitions/d{}", (n + 1) % 2000)});
                let own = json!({"type": if n == 1999 { last } else { "string" }});
                (format!("d{n}"), json!({"properties": {"a": next, "b": next, "own": own}}))
            })
            .collect();
        parse(SchemaType::Json, json!({"$ref": "#/definitions/d0", "definitions": definitions}))
    };
    assert!(backward(&ring("string"), &ring("string")).is_empty());
    let found = backward(&ring("string"), &ring("null"));
    assert_eq!(found, [format!("{}own: the type changes from string to null", "a.".repeat(1999))]);
}

#[test]
fn protobuf_verdicts() {
    for (old, new, passes) in [
        ("int32 n = 1;", "bool n = 1;", true),
        ("int32 n = 1;", "repeated int32 n = 1;", true),
        ("optional int32 n = 1;", "repeated int32 n = 1;", false),
        ("optional int32 n = 1; optional int32 m = 2;", "optional int32 n = 1;", true),
        ("float n = 1;", "double n = 1;", false),
        ("map<string, int32> n = 1;", "map<string, int64> renamed = 1;", true),
        ("map<string, int32> n = 1;", "map<string, string> n = 1;", false),
        ("map<string, int32> n = 1;", "", true),
        (
            "map<string, bool> n = 1;",
            "repeated NEntry n = 1; message NEntry { option map_entry = true; string key = 1; bool value = 2; }",
            true,
        ),
        ("message Line {}", "", false),
        ("oneof pay { string card = 1; string iban = 2; }", "", true),
        ("oneof pay { string card = 1; string iban = 2; }", "string card = 1;", false),
        ("string card = 1;", "oneof pay { string card = 1; string iban = 2; }", true),
        (
            "optional string card = 1; string iban = 2;",
            "oneof pay { string card = 1; string iban = 2; }",
            false,
        ),
    ] {
        assert_eq!(backward(&message(old), &message(new)).is_empty(), passes, "{old} to {new}");
    }
}

#[test]
fn a_break_in_an_imported_message_is_found() {
    let order = |cents: &str| {
        let money = format!("syntax = 'proto3'; message Money {{ {cents} cents = 1; }}");
        let money = Reference {
            name: "money.proto".into(),
            source: Arc::new(SchemaSource::new(SchemaType::Protobuf, money)),
        };
        let text = "syntax = 'proto3'; import 'money.proto'; message Order { Money total = 1; }";
        Schema::parse(&SchemaSource {
            references: vec![money],
            ..SchemaSource::new(SchemaType::Protobuf, text)
        })
        .unwrap()
    };
    assert_eq!(
        backward(&order("int64"), &order("string")),
        ["Money.cents: field 1 changes from int64 to string"]
    );
}

#[test]
fn a_change_of_meaning_is_a_hazard_once_and_also_across_a_gap() {
    let order = |scale: u32, unit: &str| {
        record(json!([
            {"name": "total", "type": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": scale}]},
            {"name": "at", "type": {"type": "long", "logicalType": unit}},
        ]))
    };
    let (old, new) = (order(2, "timestamp-millis"), order(4, "timestamp-micros"));
    let both = [(HazardKind::DecimalScale, "total".into()), (HazardKind::TimeUnit, "at".into())];
    assert!(backward(&old, &new).is_empty());
    assert_eq!(kinds(&[&old], &new), both);
    assert_eq!(kinds(&[&old, &record(json!([]))], &new), both);
    assert_eq!(kinds(&[&old, &new], &new), []);
}

#[test]
fn protobuf_names_and_numbers_stay_together() {
    let found = |earlier: &[&str], new| {
        let earlier: Vec<_> = earlier.iter().map(|body| message(body)).collect();
        kinds(&earlier.iter().collect::<Vec<_>>(), &message(new))
    };
    let only = |kind, path: &str| [(kind, path.to_owned())];
    assert_eq!(
        found(&["string mail = 1;"], "string email = 1;"),
        only(HazardKind::FieldRenamed, "Order.email")
    );
    assert_eq!(
        found(&["string mail = 1;", ""], "string city = 1;"),
        only(HazardKind::NumberReused, "Order.city")
    );
    assert_eq!(
        found(&["reserved 1;"], "string city = 1;"),
        only(HazardKind::NumberReused, "Order.city")
    );
    assert_eq!(
        found(&["string mail = 1;"], "string mail = 2;"),
        only(HazardKind::FieldRenumbered, "Order.mail")
    );
    assert_eq!(
        found(&["enum S { A = 0; } S s = 1;"], "enum S { B = 0; } S s = 1;"),
        only(HazardKind::FieldRenamed, "Order.S.B")
    );
    assert_eq!(found(&["string mail = 1;", ""], "string mail = 1;"), []);
    assert_eq!(
        found(&["string mail = 1;", "string email = 1;"], "string email = 1; bool gift = 2;"),
        []
    );
}

#[test]
fn what_a_registry_cannot_parse_is_a_flaw() {
    let status = |symbols: Value, default: &str| {
        let ty = json!({"type": "enum", "name": "Status", "symbols": symbols, "default": default});
        record(json!([{"name": "größe", "type": ty}]))
    };
    assert_eq!(flaws(&status(json!(["OPEN"]), "OPEN")), [""; 0]);
    let twice =
        json!({"type": "array", "items": ["long", {"type": "long", "logicalType": "time-micros"}]});
    for (schema, words) in [
        (
            record(json!([{"name": "order-id", "type": "int"}])),
            "`order-id` in Order is no Avro name",
        ),
        (record(json!([{"name": "at", "type": twice}])), "holds long twice"),
        (status(json!(["OPEN", "2ND"]), "OPEN"), "`2ND` in Status is no Avro name"),
        (status(json!(["OPEN", "OPEN"]), "OPEN"), "lists `OPEN` twice"),
        (status(json!(["OPEN"]), "SHUT"), "`SHUT` is no symbol"),
        (
            parse(SchemaType::Json, json!({"properties": {"id": {"required": true}}})),
            "`/properties/id/required` is not valid",
        ),
    ] {
        let found = flaws(&schema);
        assert!(found.len() == 1 && found[0].contains(words), "{words}: {found:?}");
    }
}

#[test]
fn a_default_of_the_wrong_type_and_a_dangling_ref_are_flaws() {
    assert_eq!(
        flaws(&record(json!([{"name": "note", "type": "string", "default": null}]))).len(),
        1
    );
    assert!(
        flaws(&record(json!([{"name": "note", "type": ["string", "null"], "default": null}])))
            .is_empty()
    );
    let dangling = parse(SchemaType::Json, json!({"items": {"$ref": "#/definitions/item"}}));
    assert_eq!(flaws(&dangling), ["$ref `#/definitions/item` points to nothing"]);
}

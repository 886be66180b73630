use std::sync::Arc;

use penstock_schema::{JsonStyle, Schema, SchemaSource, SchemaType, Shape};
use serde_json::{Value, json};

use crate::{
    Analysis, Encoding, Root, SinkSpec, Source, Spec, StepSpec,
    testing::{compile, pairs, paths, written},
};

/// A recursive type, so that any path of its names can be followed.
fn node() -> Arc<Shape> {
    let field = |name: &str, ty: Value| json!({"name": name, "type": ty});
    let texts = ["id", "email", "k"].map(|name| field(name, json!("string")));
    let nodes = ["a", "b", "client"].map(|name| field(name, json!("Node")));
    let others = [
        field("flag", json!("boolean")),
        field("items", json!({"type": "array", "items": "Node"})),
        field("m", json!({"type": "map", "values": "Node"})),
    ];
    let fields = [texts, nodes, others].concat();
    let schema = json!({"type": "record", "name": "Node", "fields": fields});
    let schema = Schema::parse(&SchemaSource::new(SchemaType::Avro, schema.to_string())).unwrap();
    schema.shape(JsonStyle::default())
}

fn analyse(spec: Spec, root: Root) -> Analysis {
    let sinks = vec![SinkSpec { tombstones: Some(false), ..SinkSpec::default() }];
    let encoding = Encoding { format: SchemaType::Avro, quotes_big_numbers: false };
    let source = Source { root, shape: node(), decoded: node(), encoding, topics: Vec::new() };
    compile(Spec { sinks, ..spec }).unwrap().analyse(&source, &[])
}

fn reads(analysis: &Analysis) -> String {
    analysis.reads().iter().map(|(_, path)| path.to_string()).collect::<Vec<_>>().join(" ")
}

fn of_map(map: Vec<StepSpec>) -> Analysis {
    analyse(Spec { map, ..Spec::default() }, Root::Value)
}

#[test]
fn a_read_is_followed_through_whatever_carries_the_value() {
    for (expression, expected) in [
        ("value.a.email.endsWith(key.id) && topic == headers.t", "a.email"),
        ("value.items.exists(i, i.items.all(t, t.id == value['k']))", "items.items.id k"),
        ("value.items.filter(i, i.flag).map(i, i.a)[0].id == ''", "items.flag items.a.id"),
        (
            "(value.flag ? value.a : value.b).id == value.m[value.k].email",
            "flag a.id b.id k m.*.email",
        ),
        ("(value.items + [value.a]).all(i, i.flag)", "items.flag a.flag"),
        ("{'x': value.a}.x.flag", "a.flag"),
        ("value.?a.orValue(value.b).flag", "a.flag b.flag"),
        ("'email' in value.a", "a.email"),
        ("[1].all(value, value > 0)", ""),
    ] {
        let spec = Spec { filter: Some(written(expression)), ..Spec::default() };
        assert_eq!(reads(&analyse(spec, Root::Value)), expected, "{expression}");
    }
    let spec = Spec { filter: Some(written("value.email == key.id")), ..Spec::default() };
    assert_eq!(reads(&analyse(spec, Root::Key)), "id");
}

#[test]
fn later_steps_name_fields_as_the_source_does() {
    let analysis = of_map(vec![
        StepSpec::Rename(pairs(&[("client", "customer")])),
        StepSpec::Set(pairs(&[
            ("buyer", "sha256(value.customer.email)"),
            ("items.copy", "self.id"),
        ])),
        StepSpec::Remove(paths(&["customer.k"])),
        StepSpec::Keep(paths(&["buyer", "items.copy", "id"])),
    ]);
    assert_eq!(reads(&analysis), "client client.email items.id client.k client.email items.id id");
    let mut forwarded: Vec<_> = analysis.forwarded().iter().map(ToString::to_string).collect();
    forwarded.sort();
    assert_eq!(forwarded, ["", "id", "items", "items.id"]);

    for (expression, expected) in [
        ("value.a", "a a.client.email"),
        ("{'n': 1, 'client': value.b}", "b b.email"),
        ("fromJson(value.k)", "k"),
    ] {
        let steps = vec![
            StepSpec::Replace(written(expression)),
            StepSpec::Remove(paths(&["client.email"])),
        ];
        assert_eq!(reads(&of_map(steps)), expected, "{expression}");
    }
}

#[test]
fn the_fields_that_a_chain_of_conditionals_may_read_do_not_multiply_for_ever() {
    let chain = format!("value.items{}", ".map(x, value.flag ? x.a : x.b)".repeat(14));
    let analysis = of_map(vec![StepSpec::Set(pairs(&[("out", &chain)]))]);
    assert!((2..5000).contains(&analysis.reads().len()), "{}", analysis.reads().len());
}

//! What this crate's tests share.

use std::sync::Arc;

use fastrand::Rng;
use penstock_schema::shape::{Field, Kind, Shape};
use serde_json::{Value, json};

use crate::{Input, Rules, SinkSpec, Spec, StepSpec, Verdict, Written};

pub const NAMES: [&str; 4] = ["a", "b", "c", "é\"\\"];

pub fn random_json(rng: &mut Rng, depth: u32) -> Value {
    match rng.u8(..if depth == 0 { 5 } else { 10 }) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => rng.i64(..).into(),
        3 => json!(rng.f64() * 1e-9),
        4 => (0..rng.usize(..20))
            .map(|_| rng.choice("ab \"\\{}[],:\n€".chars().collect::<Vec<_>>()).unwrap())
            .collect::<String>()
            .into(),
        5 | 6 => (0..rng.usize(..4)).map(|_| random_json(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..5))
            .map(|_| (rng.choice(NAMES).unwrap(), random_json(rng, depth - 1)))
            .collect(),
    }
}

pub fn order_shape() -> Arc<Shape> {
    let text = || Shape::of(Kind::String);
    let optional = |name, shape| Field { optional: true, ..Field::new(name, shape) };
    let price = Shape::of(Kind::Decimal { precision: Some(9), scale: Some(2) });
    Shape::record(vec![
        Field::new("country", text()),
        optional(
            "customer",
            Shape::record(vec![
                Field::new("id", Shape::of(Kind::Int64)),
                optional("email", text()),
            ]),
        ),
        Field::new(
            "items",
            Shape::of(Kind::List(Shape::record(vec![
                Field::new("sku", text()),
                Field::new("price", price),
            ]))),
        ),
        optional("labels", Shape::of(Kind::Map(text()))),
    ])
}

pub fn written(text: &str) -> Written {
    Written::new("here", text)
}

pub fn pairs(entries: &[(&str, &str)]) -> Vec<(String, Written)> {
    entries.iter().map(|(path, text)| ((*path).into(), written(text))).collect()
}

pub fn paths(paths: &[&str]) -> Vec<Written> {
    paths.iter().copied().map(written).collect()
}

pub fn compile(spec: Spec) -> Result<Rules, String> {
    Rules::compile(&spec).map_err(|errors| {
        errors.into_iter().map(|error| error.message).collect::<Vec<_>>().join("\n")
    })
}

pub fn map_rules(map: Vec<StepSpec>) -> Result<Rules, String> {
    compile(Spec { map, sinks: vec![SinkSpec::default()], ..Spec::default() })
}

/// The mapped JSON, or the bad record's message.
pub fn mapped(rules: &Rules, input: &Input<'_>) -> Result<String, String> {
    match rules.evaluator().apply(input).verdict {
        Verdict::Send(delivery) => {
            Ok(String::from_utf8(delivery.mapped.unwrap().json.to_vec()).unwrap())
        }
        Verdict::Bad(bad) => Err(bad.message),
        Verdict::Drop(cause) => panic!("dropped by {cause:?}"),
    }
}

pub fn record(json: &str) -> Input<'_> {
    Input { value: Some(json.as_bytes()), ..Input::default() }
}

//! A masked value never comes out, and a record that hides nothing is not held.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use fastrand::Rng;
use penstock_schema::shape::{Field, Kind, Record, Shape};
use serde_json::{Value, json};

use super::tests::{
    flatten, keep, random_path, random_shape, random_value, remove, rename, replace, set,
};
use crate::{
    Input, SinkSpec, Spec, StepSpec, Verdict,
    testing::{compile, map_rules, mapped, record, written},
};

const MARK: &str = "ana@shop.example";

fn text() -> Arc<Shape> {
    Shape::of(Kind::String)
}

/// A name that ends in `?` is optional.
fn object(fields: &[(&str, Arc<Shape>)]) -> Arc<Shape> {
    let field = |(name, shape): &(&str, Arc<Shape>)| Field {
        optional: name.ends_with('?'),
        ..Field::new(name.trim_end_matches('?'), shape.clone())
    };
    Shape::record(fields.iter().map(field).collect())
}

fn of_texts(names: &[&str]) -> Arc<Shape> {
    object(&names.iter().map(|name| (*name, text())).collect::<Vec<_>>())
}

fn apply(
    steps: Vec<StepSpec>,
    shape: Option<&Arc<Shape>>,
    value: &Value,
) -> Result<String, String> {
    mapped(&map_rules(steps).unwrap(), &Input { shape, ..record(&value.to_string()) })
}

#[track_caller]
fn assert_bad(result: Result<String, String>, expected: &str) {
    let message = result.unwrap_err();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn a_record_is_judged_by_the_branch_that_it_is() {
    let event = Shape::union([of_texts(&["id", "mail", "email?"]), of_texts(&["rev", "mail"])]);
    let mask = |path, value| apply(vec![remove(&[path])], Some(&event), &value);
    assert!(mask("email", json!({"id": "1", "mail": "post"})).is_ok());
    assert_bad(mask("email", json!({"rev": "1", "mail": MARK})), "write `email?`");
    assert!(mask("email?", json!({"rev": "1", "mail": "post"})).is_ok());
    // Either branch could have lost a required field.
    assert_bad(mask("email", json!({"mail": MARK})), "write `email?`");
}

#[test]
fn the_branch_of_an_outer_object_decides_for_the_inner_ones() {
    let event = Shape::union([
        object(&[("id", text()), ("who", of_texts(&["name", "email?"]))]),
        object(&[("rev", text()), ("who", of_texts(&["name"]))]),
        object(&[("who", Shape::of(Kind::Map(text())))]),
    ]);
    let mask = |value| apply(vec![remove(&["who.email"])], Some(&event), &value);
    assert!(mask(json!({"id": "1", "who": {"name": "Ana"}})).is_ok());
    assert_bad(mask(json!({"rev": "1", "who": {"name": MARK}})), "no such field");
    assert_bad(mask(json!({"who": {"name": MARK}})), "no such field");
}

#[test]
fn each_member_under_a_star_is_judged_but_a_declared_scalar_is_passed() {
    let order = object(&[
        ("id", text()),
        ("tags", Shape::of(Kind::List(text()))),
        ("buyer", of_texts(&["email"])),
        ("seller?", of_texts(&["mail"])),
    ]);
    let mask = |value| apply(vec![remove(&["*.email"])], Some(&order), &value);
    let clean = mask(json!({"id": "1", "tags": ["a"], "buyer": {"email": MARK}})).unwrap();
    assert!(!clean.contains(MARK));
    assert_bad(mask(json!({"seller": {"mail": MARK}})), "no such field");
    assert_bad(mask(json!({"buyer": MARK})), "no such field");
    assert_bad(mask(json!({"id": {"mail": MARK}})), "no such field");
    assert_bad(mask(json!({"id": json!({"email": MARK}).to_string()})), "holds JSON");
}

#[test]
fn a_set_that_masks_in_place_must_find_its_field() {
    let shape = of_texts(&["id", "email?"]);
    let run = |steps, value| apply(steps, Some(&shape), &value);
    let renamed = || json!({"id": "1", "mail": MARK});
    for expression in ["sha256(value.email)", "sha256(self.email.orValue(''))"] {
        assert_bad(run(vec![set("email", expression)], renamed()), "does not declare");
        assert!(run(vec![set("email?", expression)], renamed()).is_ok());
        assert!(run(vec![set("email", expression)], json!({"id": "1"})).is_ok());
    }
    for harmless in ["value.id == '2' ? sha256(value.email) : null", "value.email.orValue('-')"] {
        assert!(run(vec![set("email", harmless)], renamed()).is_ok(), "{harmless}");
    }
    let filled_first = vec![set("email", "value.email.orValue('-')"), remove(&["email"])];
    assert_bad(run(filled_first, renamed()), "does not declare");
}

#[test]
fn json_in_a_string_is_refused_in_all_its_forms() {
    let once = json!({"email": MARK}).to_string();
    let mask = |text: &str| apply(vec![remove(&["c.email?"])], None, &json!({"c": text}));
    for text in [
        once.clone(),
        format!("\u{feff}\r\n {once}"),
        format!("[null, {once}]"),
        json!(once).to_string(),
        once[..once.len() - 1].into(),
        once.replace("email", r"\u0065mail"),
        once.replace('"', "'"),
        BASE64_STANDARD.encode(&once),
    ] {
        assert_bad(mask(&text), "`fromJson` in a `set` step");
    }
    for text in ["", "no email", "{email}", "[INFO] {email: none}", r#"{"id":1}"#, "ZW1haWw="] {
        assert!(mask(text).is_ok(), "{text}");
    }
    let half_pair = r#"{"c":"{\"email\":\"\ud83d\"}"}"#;
    assert_bad(
        mapped(&map_rules(vec![remove(&["c.email?"])]).unwrap(), &record(half_pair)),
        "JSON",
    );
}

#[test]
fn replace_is_the_remedy_and_masks_stay_closed_behind_it() {
    let twice = |name: &str| json!(json!({"id": 1, name: MARK}).to_string());
    for shape in [None, Some(&text())] {
        let unparsed = apply(vec![remove(&["email"])], shape, &twice("email"));
        assert_bad(unparsed, "`replace: fromJson(value)`");
        let steps = || vec![replace("fromJson(value)"), remove(&["email"])];
        assert_eq!(apply(steps(), shape, &twice("email")).unwrap(), r#"{"id":1}"#);
        assert_bad(apply(steps(), shape, &twice("mail")), "no such field");
    }
}

/// Puts the mark wherever the path leads, and says how often.
fn mark(value: &mut Value, path: &[&str]) -> usize {
    match (value, path) {
        (value, []) => {
            *value = MARK.into();
            1
        }
        (Value::Array(items), _) => {
            let rest = path.strip_prefix(&["*"]).unwrap_or(path);
            items.iter_mut().map(|item| mark(item, rest)).sum()
        }
        (Value::Object(members), [first, rest @ ..]) => (members.iter_mut())
            .filter(|(name, _)| *first == "*" || name.as_str() == *first)
            .map(|(_, member)| mark(member, rest))
            .sum(),
        _ => 0,
    }
}

fn is_marked(value: &Value) -> bool {
    value.to_string().contains(MARK)
}

/// Changes one object or list on the way to a mark.
fn change_on_the_way(rng: &mut Rng, value: &mut Value, change: &dyn Fn(&mut Value)) {
    let inner: Vec<_> = match &mut *value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    let mut inner: Vec<_> =
        inner.into_iter().filter(|it| !it.is_string() && is_marked(it)).collect();
    if inner.is_empty() || rng.u8(..3) == 0 {
        return change(value);
    }
    let chosen = rng.usize(..inner.len());
    change_on_the_way(rng, inner.swap_remove(chosen), change)
}

fn rename_marked_members(value: &mut Value) {
    if let Value::Object(members) = value {
        let renamed = |(name, member): (String, Value)| {
            (if is_marked(&member) { name + "2" } else { name }, member)
        };
        *members = std::mem::take(members).into_iter().map(renamed).collect();
    }
}

/// The shape that a producer would register for just this value.
fn shape_of(value: &Value) -> Arc<Shape> {
    match value {
        Value::Object(members) => Shape::of(Kind::Record(Record {
            fields: members.iter().map(|(name, it)| Field::new(name, shape_of(it))).collect(),
            ..Record::default()
        })),
        Value::Array(items) => Shape::of(Kind::List(Shape::union(items.iter().map(shape_of)))),
        Value::Null => Shape::of(Kind::Null),
        Value::String(_) => text(),
        _ => Shape::of(Kind::Int64),
    }
}

/// A way to mask the path, with `?` or without. `None` if this way cannot take the path.
fn random_mask(rng: &mut Rng, path: &str, question: &str) -> Option<Vec<StepSpec>> {
    let (written, name) = (format!("{path}{question}"), path.rsplit('.').next()?);
    let moved = format!("{}moved", path.strip_suffix(name)?);
    Some(match rng.u8(..6) {
        0 => vec![remove(&[&written])],
        1 => vec![replace("value"), remove(&[&written])],
        2 => vec![keep(&["*"]), remove(&[&written])],
        _ if name == "*" => return None,
        3 => vec![rename(&written, &moved), remove(&[&format!("{moved}?")])],
        _ => vec![set(&written, &format!("sha256(self.{name})"))],
    })
}

/// The request of a sink whose own `map` has some of the steps, and whose rules then try to reach all that they can.
fn through_a_sink(
    rng: &mut Rng,
    mut steps: Vec<StepSpec>,
    shape: Option<&Arc<Shape>>,
    value: &Value,
) -> Result<String, String> {
    let mut own = steps.split_off(rng.usize(..=steps.len()));
    own.extend(match rng.u8(..5) {
        0 => Some(replace("{'copy': value, 'text': toJson(value), 'schema': schema}")),
        1 => Some(set("copy", "[value, self]")),
        2 => Some(flatten("_")),
        _ => None,
    });
    let body = rng.choice(["{'records': records}", "records.map(r, [r, toJson(r)])"]).map(written);
    // The other sink's map runs first, and must leave nothing behind in a buffer.
    let other = SinkSpec { map: vec![replace("[value]")], ..SinkSpec::default() };
    let sinks = vec![other, SinkSpec { map: own, body, ..SinkSpec::default() }];
    let rules = compile(Spec { map: steps, sinks, ..Spec::default() }).unwrap();
    let (json, mut evaluator) = (value.to_string(), rules.evaluator());
    let delivery = match evaluator.apply(&Input { shape, ..record(&json) }).verdict {
        Verdict::Send(delivery) => delivery,
        Verdict::Bad(bad) => return Err(bad.message),
        Verdict::Drop(cause) => panic!("dropped by {cause:?}"),
    };
    let sent = match (&delivery.placements[1].value, &delivery.mapped) {
        (Some(own), _) => (&own.json[..], own.shape.as_deref()),
        (None, shared) => shared.as_ref().map(|it| (it.json, it.shape.map(|it| &**it))).unwrap(),
    };
    let body = rules.batch_body(1).unwrap().write(&[sent]).map_err(|bad| bad.message)?;
    Ok(String::from_utf8(body).unwrap())
}

#[test]
fn a_mask_behind_flatten_stays_closed() {
    let declared = object(&[("who?", of_texts(&["email?"]))]);
    for shape in [None, Some(&declared)] {
        let mask = |value| apply(vec![flatten("_"), remove(&["who_email"])], shape, &value);
        assert_eq!(mask(json!({"who": {"email": MARK}})).unwrap(), "{}");
        for who in [json!({"mail": MARK}), json!({"email": {"a": MARK}}), json!([{"email": MARK}])]
        {
            assert_bad(mask(json!({"who": who})), "no such field");
        }
        assert_bad(mask(json!({"who": json!({"email": MARK}).to_string()})), "no such field");
    }
}

#[test]
fn a_marked_value_never_comes_out() {
    let (mut sent, mut refused) = (0, 0);
    let times = std::env::var("PENSTOCK_FUZZ").map_or(1, |times| times.parse().unwrap());
    for seed in 0..30_000 * times {
        let rng = &mut Rng::with_seed(seed);
        let (declared, path) = (random_shape(rng, 3), random_path(rng));
        let mut value = random_value(rng, &declared);
        if mark(&mut value, &path.split('.').collect::<Vec<_>>()) == 0 {
            continue;
        }
        let is_optional = rng.u8(..3) == 0;
        let is_serialised = match rng.u8(..4) {
            0 => false,
            1 | 2 if !is_optional => {
                change_on_the_way(rng, &mut value, &rename_marked_members);
                false
            }
            _ => true,
        };
        // A list of plain values has no member that a path could name, in a string or out of one.
        let serialise = |it: &mut Value| {
            if it.is_object() {
                *it = it.to_string().into();
            }
        };
        if is_serialised {
            change_on_the_way(rng, &mut value, &serialise);
        }
        // No schema; the old one, unvalidated; a new one; and both as the branches of a union.
        let own = shape_of(&value);
        let both = Shape::union([declared.clone(), own.clone()]);
        for shape in [None, Some(&declared), Some(&own), Some(&both)] {
            let Some(steps) = random_mask(rng, &path, if is_optional { "?" } else { "" }) else {
                continue;
            };
            let described = format!("seed {seed}: {steps:?}\n{value}\n{shape:?}");
            let result = match seed % 6 {
                0 => through_a_sink(rng, steps, shape, &value),
                _ => apply(steps, shape, &value),
            };
            match result {
                Ok(output) => {
                    assert!(!output.contains(MARK), "{described}\n{output}");
                    sent += 1;
                }
                Err(message) => {
                    assert!(!message.contains(MARK), "{described}\n{message}");
                    refused += 1;
                }
            }
        }
    }
    assert!(sent > 3000 && refused > 3000, "{sent} sent, {refused} refused");
}

/// Records and lists only, so that every value of the shape has the path or leaves it out.
fn shape_along(rng: &mut Rng, path: &[&str]) -> Arc<Shape> {
    let Some((first, rest)) = path.split_first() else { return random_shape(rng, 1) };
    let name = format!("{first}{}", if rng.bool() { "?" } else { "" });
    let record = object(&[("x?", random_shape(rng, 2)), (&name, shape_along(rng, rest))]);
    let shape = if rng.u8(..3) == 0 { Shape::of(Kind::List(record)) } else { record };
    shape.with_nullable(rng.bool())
}

#[test]
fn a_record_that_fits_a_schema_with_the_path_is_never_held() {
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let path: Vec<_> = (0..rng.u8(1..4)).map(|_| rng.choice(["a", "b"]).unwrap()).collect();
        let shape = Shape::union([shape_along(rng, &path), shape_along(rng, &path)]);
        let value = random_value(rng, &shape);
        let result = apply(vec![remove(&[&path.join(".")])], Some(&shape), &value);
        assert!(result.is_ok(), "seed {seed}: {result:?}\n{value}");
    }
}

use std::sync::Arc;

use fastrand::Rng;
use penstock_schema::shape::{Field, Kind, Record, Shape};
use serde_json::{Value, json};

use crate::{
    FieldPath, Found, Input, StepSpec,
    testing::{NAMES, map_rules, mapped, order_shape, pairs, paths, random_json, record, written},
};

pub(super) fn remove(list: &[&str]) -> StepSpec {
    StepSpec::Remove(paths(list))
}

pub(super) fn keep(list: &[&str]) -> StepSpec {
    StepSpec::Keep(paths(list))
}

pub(super) fn set(path: &str, expression: &str) -> StepSpec {
    StepSpec::Set(pairs(&[(path, expression)]))
}

pub(super) fn rename(from: &str, to: &str) -> StepSpec {
    StepSpec::Rename(pairs(&[(from, to)]))
}

pub(super) fn replace(expression: &str) -> StepSpec {
    StepSpec::Replace(written(expression))
}

pub(super) fn flatten(separator: &str) -> StepSpec {
    StepSpec::Flatten(written(separator))
}

fn apply(step: StepSpec, json: &str) -> Result<String, String> {
    mapped(&map_rules(vec![step])?, &record(json))
}

#[test]
fn steps_change_only_what_they_name() {
    let json =
        r#"{"z":1.50,"c":{"id":1e3,"mail":"\u00e9"},"l":[{"a":1,"b":2},null,[{"a":3,"b":4}]]}"#;
    for (step, expected) in [
        (remove(&["c.mail", "l.a"]), r#"{"z":1.50,"c":{"id":1e3},"l":[{"b":2},null,[{"b":4}]]}"#),
        (remove(&["c.*", "l[]", "z"]), r#"{"c":{},"l":[]}"#),
        (
            keep(&["l.b", "c.id", "z.below", "absent"]),
            r#"{"c":{"id":1e3},"l":[{"b":2},null,[{"b":4}]]}"#,
        ),
        (
            set("l.a", "self.b * 10"),
            r#"{"z":1.50,"c":{"id":1e3,"mail":"\u00e9"},"l":[{"a":20,"b":2},null,[{"a":40,"b":4}]]}"#,
        ),
        (
            rename("l.a", "l.first"),
            r#"{"z":1.50,"c":{"id":1e3,"mail":"\u00e9"},"l":[{"first":1,"b":2},null,[{"first":3,"b":4}]]}"#,
        ),
        (
            rename("l", "z"),
            r#"{"c":{"id":1e3,"mail":"\u00e9"},"z":[{"a":1,"b":2},null,[{"a":3,"b":4}]]}"#,
        ),
    ] {
        assert_eq!(apply(step, json).unwrap(), expected);
    }
}

#[test]
fn set_and_rename_make_the_objects_on_their_way() {
    let two = StepSpec::Set(pairs(&[("m.a", "1"), ("m.b.c", "value.n"), ("n", "value.n + 1")]));
    for (step, json, expected) in [
        (two, r#"{"n":1}"#, r#"{"n":2,"m":{"a":1,"b":{"c":1}}}"#),
        (set("m.a", "1"), r#"{"m":null}"#, r#"{"m":{"a":1}}"#),
        (set("m.a", "self.b"), r#"{"m":null}"#, r#"{"m":null}"#),
        (set("m[].a?", "1"), "{}", "{}"),
        (
            rename("c.id", "who.id"),
            r#"{"c":{"id":1.0,"x":2}}"#,
            r#"{"c":{"x":2},"who":{"id":1.0}}"#,
        ),
        (rename("a", "a.b"), r#"{"a":[1]}"#, r#"{"a":{"b":[1]}}"#),
        (rename("a.b", "a"), r#"{"a":{"b":1}}"#, r#"{"a":1}"#),
        (rename("old?", "new"), r#"{"new":1}"#, r#"{"new":1}"#),
    ] {
        assert_eq!(apply(step, json).unwrap(), expected);
    }
}

#[test]
fn a_repeated_or_escaped_name_does_not_get_past_a_mask() {
    let json = r#"{"c":{"mail":"x","m\u0061il":"x"},"\u0063":{"id":1,"mail":"x"}}"#;
    assert_eq!(apply(remove(&["c.mail"]), json).unwrap(), r#"{"c":{},"\u0063":{"id":1}}"#);
    assert_eq!(apply(keep(&["c.id"]), json).unwrap(), r#"{"c":{},"\u0063":{"id":1}}"#);
    assert_eq!(
        apply(set("c.mail", "'-'"), json).unwrap(),
        r#"{"c":{"mail":"-"},"\u0063":{"id":1,"mail":"-"}}"#
    );
    assert_eq!(apply(rename("a", "b"), r#"{"b":0,"a":1,"\u0061":2}"#).unwrap(), r#"{"b":2}"#);
}

#[test]
fn with_no_schema_the_record_must_have_what_is_removed() {
    for json in [
        r#"{"c":{"email":"x"}}"#,
        r#"{"client":{"mail":"x"}}"#,
        r#"{"c":"x"}"#,
        r#"{"c":[{"mail":"x"},{"email":"x"}]}"#,
        r#""x""#,
    ] {
        let expected =
            "here `c.mail`: the record has no such field; if it may be absent, write `c.mail?`";
        assert_eq!(apply(remove(&["c.mail"]), json).unwrap_err(), expected, "{json}");
        assert_eq!(apply(rename("c.mail", "c.m"), json).unwrap_err(), expected, "{json}");
        assert!(apply(remove(&["c.mail?"]), json).is_ok());
    }
    for json in [r#"{"c":null}"#, r#"{"c":[]}"#] {
        assert_eq!(apply(remove(&["c.mail"]), json).unwrap(), json);
    }
}

#[test]
fn with_a_schema_the_schema_must_have_it() {
    let shape = order_shape();
    let apply = |path, json| {
        mapped(
            &map_rules(vec![remove(&[path])]).unwrap(),
            &Input { shape: Some(&shape), ..record(json) },
        )
    };
    assert_eq!(apply("customer.email", "{}").unwrap(), "{}");
    assert!(apply("customer.mail", "{}").unwrap_err().contains("the schema has no such field"));
    assert_eq!(apply("customer.mail?", "{}").unwrap(), "{}");
    // A schema cannot vouch for a map's keys.
    assert_eq!(apply("labels.owner", "{}").unwrap(), "{}");
    assert!(
        apply("labels.owner", r#"{"labels":{"Owner":"x"}}"#)
            .unwrap_err()
            .contains("the record has no such field")
    );
}

#[test]
fn a_set_on_each_item_must_find_its_list() {
    let shape = order_shape();
    let renamed = r#"{"goods":[{"sku":"a"}]}"#;
    for (path, expression) in [("cart.sku", "sha256(self.sku)"), ("cart[].sku", "'-'")] {
        let apply = |path: &str, shape| {
            let rules = map_rules(vec![set(path, expression)]).unwrap();
            mapped(&rules, &Input { shape, ..record(renamed) })
        };
        assert!(apply(path, None).unwrap_err().contains("the record has no such field"));
        assert!(apply(path, Some(&shape)).unwrap_err().contains("the schema has no such field"));
        assert_eq!(apply(&format!("{path}?"), None).unwrap(), renamed);
        let declared = apply(&path.replace("cart", "items"), Some(&shape));
        assert!(declared.unwrap_err().contains("its schema does not declare"));
    }
    assert_eq!(apply(set("l[].a.b", "1"), r#"{"l":[{}]}"#).unwrap(), r#"{"l":[{"a":{"b":1}}]}"#);
}

#[test]
fn what_cannot_work_is_refused() {
    for (step, json, expected) in [
        (StepSpec::Rename(pairs(&[("a", "b"), ("b", "a")])), "{}", "give it a step of its own"),
        (StepSpec::Set(pairs(&[("a", "1"), ("a.b", "1")])), "{}", "give it a step of its own"),
        (rename("l[].a", "a"), "{}", "cannot move into or out of a list"),
        (set("a.*", "1"), "{}", "must end in a field's name"),
        (set("a.b?", "1"), "{}", "`?` has no effect"),
        (remove(&["l[0]"]), "{}", "takes no index"),
        (rename("l.a", "a"), r#"{"l":[{"a":1}]}"#, "cannot move out of a list"),
        (rename("a", "l.a"), r#"{"a":1,"l":[{}]}"#, "cannot move into a list"),
        (set("a.b", "1"), r#"{"a":"text"}"#, "is not an object"),
        (keep(&["a"]), "7", "is not an object"),
        (replace("self.a"), "{}", "`self` exists only in `set`"),
        (replace("value.a"), r#"{"a":null}"#, "cannot become null"),
        (remove(&["a?"]), &("[".repeat(600) + &"]".repeat(600)), "nested more than"),
    ] {
        let message = apply(step, json).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn the_output_shape_keeps_types_and_loses_what_was_removed() {
    let steps = vec![
        set("buyer", "sha256(value.customer.email)"),
        remove(&["customer.email"]),
        set("items.cost", "self.price"),
        set("count", "size(value.items)"),
        set("extra", "fromJson(value.country)"),
        rename("country", "address.country"),
        keep(&["buyer", "customer", "items.cost", "count", "extra", "address"]),
    ];
    let shape = map_rules(steps).unwrap().output_shape(&order_shape()).unwrap();
    let kind = |path| match FieldPath::parse(path).unwrap().find(&shape) {
        Found::Field(field) => Some(field.kind.clone()),
        _ => None,
    };
    assert_eq!(["buyer", "address.country"].map(kind), [Some(Kind::String), Some(Kind::String)]);
    assert_eq!(
        ["count", "customer.id", "extra"].map(kind),
        [Some(Kind::Int64), Some(Kind::Int64), Some(Kind::Any)]
    );
    assert_eq!(kind("items.cost"), Some(Kind::Decimal { precision: Some(9), scale: Some(2) }));
    assert_eq!(
        ["customer.email", "country", "items.sku", "labels"].map(kind),
        [None, None, None, None]
    );
}

pub(super) fn random_shape(rng: &mut Rng, depth: u32) -> Arc<Shape> {
    let shape = match rng.u8(..if depth == 0 { 3 } else { 12 }) {
        0 => Shape::of(Kind::String),
        1 => Shape::of(Kind::Int64),
        2 => return Shape::of(Kind::Any),
        3 | 4 => Shape::of(Kind::List(random_shape(rng, depth - 1))),
        5 => Shape::of(Kind::Map(random_shape(rng, depth - 1))),
        6 => return Shape::union([random_shape(rng, depth - 1), random_shape(rng, depth - 1)]),
        _ => {
            let field = |name: &&str| {
                (rng.u8(..4) > 0).then(|| Field {
                    optional: rng.bool(),
                    ..Field::new(*name, random_shape(rng, depth - 1))
                })
            };
            Shape::of(Kind::Record(Record {
                name: None,
                fields: NAMES[..3].iter().filter_map(field).collect(),
                open: rng.u8(..5) == 0,
            }))
        }
    };
    shape.with_nullable(rng.u8(..4) == 0)
}

pub(super) fn random_value(rng: &mut Rng, shape: &Shape) -> Value {
    match &shape.kind {
        _ if shape.nullable && rng.u8(..3) == 0 => Value::Null,
        Kind::String => json!("text"),
        Kind::Int64 => json!(rng.u8(..)),
        Kind::List(items) => (0..rng.u8(..3)).map(|_| random_value(rng, items)).collect(),
        Kind::Map(values) => NAMES
            .iter()
            .take(rng.usize(..5))
            .map(|name| (*name, random_value(rng, values)))
            .collect(),
        Kind::Union(branches) => {
            let branch = rng.choice(branches).unwrap();
            random_value(rng, branch)
        }
        Kind::Record(record) => {
            let member = |name: &&'static str| match shape.field(name) {
                Some(field) => (!field.optional || rng.bool())
                    .then(|| (*name, random_value(rng, &field.shape))),
                None => (record.open && rng.bool()).then(|| (*name, random_json(rng, 1))),
            };
            NAMES.iter().filter_map(member).collect()
        }
        _ => random_json(rng, 2),
    }
}

fn fits(value: &Value, shape: &Shape) -> bool {
    match (value, &shape.kind) {
        (_, Kind::Any)
        | (Value::String(_), Kind::String)
        | (Value::Number(_), Kind::Int64)
        | (Value::Bool(_), Kind::Boolean) => true,
        (Value::Null, _) => shape.nullable,
        (_, Kind::Union(branches)) => branches.iter().any(|branch| fits(value, branch)),
        (Value::Array(items), Kind::List(shape)) => items.iter().all(|item| fits(item, shape)),
        (Value::Object(members), Kind::Map(shape)) => {
            members.values().all(|member| fits(member, shape))
        }
        (Value::Object(members), Kind::Record(record)) => {
            record.fields.iter().all(|field| field.optional || members.contains_key(&field.name))
                && members.iter().all(|(name, member)| {
                    shape.field(name).map_or(record.open, |field| fits(member, &field.shape))
                })
        }
        _ => false,
    }
}

pub(super) fn random_path(rng: &mut Rng) -> String {
    (0..rng.u8(1..4))
        .map(|_| rng.choice(["a", "b", "c", "a", "b", "c", "*"]).unwrap())
        .collect::<Vec<_>>()
        .join(".")
}

#[test]
fn whatever_comes_out_fits_the_output_shape() {
    let mut checked = 0;
    let times = std::env::var("PENSTOCK_FUZZ").map_or(1, |times| times.parse().unwrap());
    // These reach a field that one branch declares and another leaves open.
    for seed in (0..4000 * times).chain([19911, 32424, 33648, 42919, 51997, 53554]) {
        let rng = &mut Rng::with_seed(seed);
        let (path, other) = (random_path(rng), random_path(rng));
        let step = match rng.u8(..4) {
            _ if seed % 10 == 5 => {
                replace(rng.choice(["value.?a", "{'a': value.?b.c, 'b': value}"]).unwrap())
            }
            _ if seed % 10 == 7 => flatten("_"),
            0 => remove(&[&format!("{path}?"), &format!("{other}?")]),
            1 => keep(&[&path, &other]),
            2 => rename(&format!("{path}?"), &other),
            _ => set(
                &path,
                rng.choice(["1", "self.?a", "value.?b.c", "value.?a.orValue('-')"]).unwrap(),
            ),
        };
        let described = format!("seed {seed}: {step:?}");
        let Ok(rules) = map_rules(vec![step]) else { continue };
        let shape = random_shape(rng, 3);
        let Ok(output_shape) = rules.output_shape(&shape) else { continue };
        for _ in 0..8 {
            let json = random_value(rng, &shape).to_string();
            if let Ok(output) = mapped(&rules, &Input { shape: Some(&shape), ..record(&json) }) {
                assert!(
                    fits(&serde_json::from_str(&output).unwrap(), &output_shape),
                    "{described}\n{json}\n{output}\n{shape:?}\n{output_shape:?}"
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 10_000);
}

#[test]
fn flatten_joins_names_and_refuses_to_lose_a_field() {
    let json = r#"{"z":1.50,"c":{"\u0069d":1e3,"at":{"x":null},"none":{}},"l":[{"a":{"b":1}}]}"#;
    let flat = r#"{"z":1.50,"c.id":1e3,"c.at.x":null,"l":[{"a":{"b":1}}]}"#;
    assert_eq!(apply(flatten("."), json).unwrap(), flat);
    assert!(apply(flatten("_"), r#"{"a_b":1,"a":{"b":2}}"#).unwrap_err().contains("one name"));
    assert!(apply(flatten("_"), "[{}]").unwrap_err().contains("not an object"));
    assert!(apply(flatten(""), "{}").unwrap_err().contains("1 to 8 bytes"));
}

#[test]
fn flatten_spells_out_a_null_record_where_a_schema_names_its_fields() {
    let (rules, json) = (map_rules(vec![flatten("_")]).unwrap(), r#"{"customer":null}"#);
    let with_schema = mapped(&rules, &Input { shape: Some(&order_shape()), ..record(json) });
    assert_eq!(with_schema.unwrap(), r#"{"customer_id":null,"customer_email":null}"#);
    assert_eq!(mapped(&rules, &record(json)).unwrap(), json);
}

#[test]
fn remove_agrees_with_editing_a_parsed_tree() {
    fn remove_from(value: &mut Value, path: &[&str]) {
        match (value, path) {
            (Value::Array(items), _) => items.iter_mut().for_each(|item| remove_from(item, path)),
            (Value::Object(members), [name]) => members.retain(|other, _| other != name),
            (Value::Object(members), [name, rest @ ..]) => {
                members.get_mut(*name).into_iter().for_each(|member| remove_from(member, rest))
            }
            _ => {}
        }
    }
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let mut value = random_json(rng, 4);
        let path: Vec<_> = (0..rng.u8(1..3)).map(|_| rng.choice(NAMES).unwrap()).collect();
        let output =
            apply(remove(&[&(path.join(".").replace('\\', r"\\") + "?")]), &format!("{value:#}"))
                .unwrap();
        remove_from(&mut value, &path);
        assert_eq!(
            serde_json::from_str::<Value>(&output).unwrap().to_string(),
            value.to_string(),
            "seed {seed}"
        );
    }
}

#[test]
fn a_path_written_like_an_expression_is_refused_unless_escaped() {
    let json = r#"{"email":"a","value":{"email":"b"}}"#;
    for step in [
        remove(&["value.email"]),
        remove(&["value.email?"]),
        keep(&["value.email"]),
        set("value.email", "'hidden'"),
        rename("value.email?", "mail"),
        rename("mail", "value.email"),
    ] {
        let message = apply(step, json).unwrap_err();
        assert!(message.contains("so write `email"), "{message}");
    }
    assert_eq!(apply(remove(&[r"\value.email"]), json).unwrap(), r#"{"email":"a","value":{}}"#);
    assert_eq!(
        apply(remove(&[r"\value.x"]), json).unwrap_err(),
        r"here `\value.x`: the record has no such field; if it may be absent, write `\value.x?`"
    );
    assert_eq!(apply(remove(&["value"]), json).unwrap(), r#"{"email":"a"}"#);
}

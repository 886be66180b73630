//! Random rules that mostly suit a type, as a person would write them for it.

use fastrand::Rng;
use serde_json::{Value, json};

use super::schemas::{NAMES, Type};

/// In each, `X` stands for the value.
const ON_NUMBERS: &[&str] = &[
    "X > 1",
    "X == 1",
    "X * 2 + 1 > 2",
    "X in [0, 1]",
    "X.orValue(0) < 2",
    "[X, 1].sum() > 1",
    "math.greatest([1, X]) > 1",
    "fromUnixMillis(X) < timestamp",
    "string(X).size() > 1",
    "type(X) == int && X > 0",
];
const ON_STRINGS: &[&str] = &[
    "X == 'A'",
    "X.startsWith('A')",
    "X + '!' != 'A!'",
    "X > 'A'",
    "size(X) > 0",
    "X.orValue('').lowerAscii().contains('a')",
    "sha256(X) != ''",
    "{'A': true, 'B': false}[X]",
    "X in ['A', 'B'] && {'A': true, 'B': false}[X]",
    "[X].join(',') != ''",
    "type(X) == string ? X.endsWith('A') : true",
];
const ON_TIMES: &[&str] =
    &["X < timestamp", "X + duration('1h') > timestamp", "X.getHours() > 1", "X == timestamp"];
const ON_BOOLEANS: &[&str] = &["X", "!X", "X == true", "(X ? 1 : 2) > 1", "X.orValue(false)"];
const GUARDS: &[&str] =
    &["X != null && (C)", "(C) && X != null", "X == null || (C)", "X != null ? (C) : false"];

/// The `spec` of a Pipe.
pub fn random_pipe(rng: &mut Rng, root: &Type) -> Value {
    let mut spec = json!({
        "source": {"topics": ["orders"]},
        "tombstones": "Skip",
        "sinks": [{"name": "out", "http": {"url": "http://localhost"}}],
    });
    if rng.u8(..3) > 0 {
        spec["filter"] = json!(compound(rng, root));
    }
    let read = |rng: &mut Rng| format!("value.{}", random_path(rng, root, false).0);
    let sink = &mut spec["sinks"][0];
    match rng.u8(..10) {
        0 => sink["when"] = json!(compound(rng, root)),
        1 => sink["keyExpression"] = json!(read(rng)),
        2 => sink["http"]["pathExpression"] = json!(format!("'/o/x' + {}", read(rng))),
        3 => {
            spec["quality"] =
                json!([{"name": "q", "expect": compound(rng, root), "onFailure": "DeadLetter"}])
        }
        4 => {
            let schema = root.json_schema().to_string();
            spec["quality"] =
                json!([{"name": "q", "jsonSchema": schema, "onFailure": "DeadLetter"}]);
        }
        _ => spec["map"] = random_steps(rng, root),
    }
    spec
}

fn random_steps(rng: &mut Rng, root: &Type) -> Value {
    let (path, ty) = random_path(rng, root, false);
    let (through_lists, item) = random_path(rng, root, true);
    let holder =
        through_lists.rsplit_once('.').map_or(String::new(), |(holder, _)| format!("{holder}."));
    let name = through_lists.rsplit('.').next().unwrap();
    let on_copy = json!({"set": {"z": condition(rng, "value.y", ty, 0)}});
    match rng.u8(..13) {
        8 => {
            json!([{"remove": [format!("{through_lists}?")]}, {"set": {"z": condition(rng, "value", root, 0)}}])
        }
        9 => {
            json!([{"rename": {format!("{path}?"): format!("{}.y", random_path(rng, root, false).0)}}])
        }
        10 => json!([{"set": {through_lists.clone(): format!("sha256(self.{name})")}}]),
        11 => json!([{"set": {format!("{through_lists}.*.z"): "1"}}]),
        12 => {
            json!([{"set": {"y": format!("[value.{path}]")}}, {"set": {"z": condition(rng, "value.y[0]", ty, 0)}}])
        }
        0 => json!([{"remove": [through_lists]}]),
        1 => json!([{"rename": {through_lists.clone(): format!("{holder}y")}}]),
        2 => json!([{"rename": {path: "y"}}, on_copy]),
        3 => json!([{"set": {"y": format!("value.{path}")}}, on_copy]),
        4 => json!([{"replace": format!("{{'y': value.{path}}}")}, on_copy]),
        5 => {
            json!([{"set": {format!("{holder}z"): condition(rng, &format!("self.{name}"), item, 0)}}])
        }
        6 => json!([{"set": {format!("{path}.z"): "1"}}]),
        _ => json!([{"keep": [through_lists]}, {"set": {"z": condition(rng, "value", root, 0)}}]),
    }
}

/// It ends in the name of a field.
fn random_path<'t>(rng: &mut Rng, root: &'t Type, passes_lists: bool) -> (String, &'t Type) {
    let (mut names, mut at, mut named) = (Vec::new(), root, root);
    loop {
        at = match at {
            Type::Record(_, fields) if names.is_empty() || rng.u8(..4) > 0 => {
                let field = &fields[rng.usize(..fields.len())];
                names.push(field.name);
                named = &field.ty;
                named
            }
            Type::List(items) if passes_lists => items,
            Type::Map(values) if passes_lists && let Type::Record(_, fields) = &**values => {
                names.extend(["*", fields[0].name]);
                named = &fields[0].ty;
                named
            }
            Type::Union(branches) => &branches[rng.usize(..branches.len())],
            _ => return (names.join("."), named),
        };
    }
}

fn compound(rng: &mut Rng, root: &Type) -> String {
    let [one, other, third] = [(); 3].map(|()| condition(rng, "value", root, 0));
    match rng.u8(..8) {
        0 => format!("({one}) && ({other})"),
        1 => format!("({one}) || !({other})"),
        2 => format!("({one}) ? ({other}) : ({third})"),
        _ => one,
    }
}

/// A test of `value`, which is an expression of that type.
fn condition(rng: &mut Rng, value: &str, ty: &Type, depth: u32) -> String {
    let one_of = |rng: &mut Rng, all: &[&str]| all[rng.usize(..all.len())].replace('X', value);
    let local = format!("v{depth}");
    match ty {
        Type::Null => one_of(rng, &["X == null"]),
        Type::Bool => one_of(rng, ON_BOOLEANS),
        Type::Long | Type::Double => one_of(rng, ON_NUMBERS),
        Type::Time if rng.bool() => one_of(rng, ON_TIMES),
        Type::Text | Type::Enum(..) | Type::Time => one_of(rng, ON_STRINGS),
        Type::List(items) if rng.u8(..6) == 0 => {
            format!(
                "size({value}) > 0 && ({})",
                condition(rng, &format!("{value}[0]"), items, depth)
            )
        }
        Type::List(items) => {
            let loops = [
                "X.exists(V, T)",
                "X.all(V, T)",
                "size(X.filter(V, T)) > 0",
                "(X + X).all(V, T)",
                "true in X.map(V, T)",
            ];
            let test = condition(rng, &local, items, depth + 1);
            one_of(rng, &loops).replace('V', &local).replace("T)", &format!("{test})"))
        }
        Type::Map(values) if rng.bool() => {
            format!(
                "{value}.all({local}, {})",
                condition(rng, &format!("{value}[{local}]"), values, depth + 1)
            )
        }
        Type::Map(values) => member(rng, value, NAMES[0], values, depth, true),
        Type::Record(_, fields) => {
            let field = &fields[rng.usize(..fields.len())];
            member(rng, value, field.name, &field.ty, depth, false)
        }
        Type::Union(branches) => {
            let at = rng.usize(..branches.len());
            let test = condition(rng, value, &branches[at], depth);
            if rng.u8(..4) == 0 {
                test
            } else {
                one_of(rng, GUARDS).replace("(C)", &format!("({test})"))
            }
        }
    }
}

fn member(
    rng: &mut Rng,
    holder: &str,
    name: &str,
    ty: &Type,
    depth: u32,
    needs_guard: bool,
) -> String {
    let roll = rng.u8(..if needs_guard { 3 } else { 8 });
    let test =
        condition(rng, &format!("{holder}.{}{name}", if roll == 2 { "?" } else { "" }), ty, depth);
    match roll {
        0 => format!("has({holder}.{name}) && ({test})"),
        1 => format!("'{name}' in {holder} && ({test})"),
        _ => test,
    }
}

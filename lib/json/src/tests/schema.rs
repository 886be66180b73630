use super::*;
use crate::schema::{Unchecked, Validator, Violation, options};

fn validator(schema: &Value) -> Validator {
    Validator::new(options().build(schema).unwrap())
}

/// From few enough parts that values often repeat, and are often written in two ways.
fn small_json(rng: &mut Rng, depth: u32) -> String {
    let names = [r#""a""#, r#""\u0061""#, r#""b""#, r#""é/""#];
    let scalars =
        ["null", "true", "1", "1.0", "-0", "0", "2.5", "9007199254740993", "9007199254740992.0"];
    let count = rng.usize(..4);
    match rng.u8(..if depth == 0 { 2 } else { 5 }) {
        0 => rng.choice(names).unwrap().into(),
        1 => rng.choice(scalars).unwrap().into(),
        2 | 3 => {
            let items: Vec<_> = (0..count).map(|_| small_json(rng, depth - 1)).collect();
            format!("[{} ]", items.join(", "))
        }
        _ => {
            let member =
                |_| format!("{} :{}", rng.choice(names).unwrap(), small_json(rng, depth - 1));
            format!("{{ {}\n}}", (0..count).map(member).collect::<Vec<_>>().join(","))
        }
    }
}

fn random_schema(rng: &mut Rng, depth: u32) -> Value {
    let value: Value = serde_json::from_str(&small_json(rng, 1)).unwrap();
    let choice = rng.u8(..if depth == 0 { 8 } else { 16 });
    let mut inner = || random_schema(rng, depth - 1);
    match choice {
        0 => json!({"type": rng.choice(["object", "array", "integer", "string", "boolean"])}),
        1 => json!({"const": value}),
        2 => json!({"enum": [value, "b", 1]}),
        3 => json!({"uniqueItems": true}),
        4 => json!({"maxProperties": 1, "minItems": 2, "maxLength": 1, "minimum": 1}),
        5 => json!({"required": ["a"], "pattern": "^é"}),
        6 => json!({"items": {"$ref": "#"}}),
        7 => json!({"dependentRequired": {"a": ["b"]}, "multipleOf": 2}),
        8 => json!({"properties": {"a": inner()}, "additionalProperties": inner()}),
        9 => json!({"propertyNames": inner()}),
        10 => json!({"anyOf": [inner(), inner()]}),
        11 => json!({"oneOf": [inner(), inner()]}),
        12 => json!({"not": inner()}),
        13 => json!({"prefixItems": [inner()], "unevaluatedItems": inner()}),
        14 => json!({"allOf": [inner()], "unevaluatedProperties": false}),
        _ => json!({"contains": inner()}),
    }
}

#[test]
fn verdicts_and_keywords_are_those_on_a_value_tree() {
    for_seeds(400, |rng| {
        let schema = random_schema(rng, 2);
        let (ours, theirs) = (validator(&schema), jsonschema::validator_for(&schema).unwrap());
        for _ in 0..30 {
            let text = small_json(rng, 2);
            let tree = serde_json::from_str(&text).unwrap();
            let broken: Vec<_> =
                theirs.iter_errors(&tree).map(|it| it.schema_path().to_string()).collect();
            assert_eq!(ours.accepts(text.as_bytes()), Ok(broken.is_empty()), "{schema} on {text}");
            if !broken.is_empty() {
                let keyword = ours.explain(text.as_bytes()).keyword;
                assert!(broken.contains(&keyword), "{schema} on {text}: {keyword}");
            }
        }
    });
}

#[test]
fn errors_that_would_fill_memory_are_not_built() {
    let branch = |op| json!({"type": "object", "properties": {"args": {"$ref": "#"}, "op": op}});
    let tree = validator(&json!({"anyOf": [branch(json!({})), branch(json!(true))]}));
    let nested = |depth| format!("{}1{}", r#"{"args":"#.repeat(depth), "}".repeat(depth));
    assert_eq!(tree.explain(nested(3).as_bytes()).keyword, "/anyOf");
    assert_eq!(tree.accepts(nested(100).as_bytes()), Ok(false));
    assert_eq!(tree.explain(nested(100).as_bytes()), Violation::default());

    // Each error would hold a copy of the long name.
    let lists = json!({"additionalProperties": {"items": {"type": "string"}}});
    let lists = validator(&json!({"anyOf": [lists, false]}));
    let text = format!(r#"{{"{}":[{}1]}}"#, "n".repeat(500_000), "1,".repeat(5000));
    assert_eq!(lists.explain(text.as_bytes()), Violation::default());
}

#[test]
fn a_value_past_a_limit_is_not_checked() {
    let numbers = validator(&json!({"items": {"minimum": 0}}));
    let many = format!("[{}0]", "0,".repeat(4_000_000));
    assert_eq!(numbers.accepts(many.as_bytes()), Err(Unchecked::TooManyValues));
    assert_eq!(numbers.accepts(b"[1e999]"), Err(Unchecked::HugeNumber));
    assert_eq!(numbers.accepts(b"[1]"), Ok(true));
}

#[test]
fn a_large_object_is_not_passed_over_for_each_required_name() {
    let names: Vec<_> = (0..3000).map(|number| format!("n{number}")).collect();
    let members: Vec<_> = names.iter().map(|name| format!(r#""{name}":0"#)).collect();
    let schema = validator(&json!({"required": names, "properties": {"n7": {"const": 1}}}));
    let with = |members: &[String], last| {
        schema.accepts(format!("{{{},{last}}}", members.join(",")).as_bytes())
    };
    assert_eq!(with(&members, r#""n\u0037":1"#), Ok(true));
    assert_eq!(with(&members, r#""n8":1"#), Ok(false));
    assert_eq!(with(&members[1..], r#""n7":1,"inner":{"n0":0}"#), Ok(false));
}

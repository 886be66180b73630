//! What Avro forbids, and the lenient parser lets by. A registry would refuse it in the middle of an apply.

use std::collections::HashSet;

use serde_json::Value;

use crate::avro::{AvroSchema, Body, Type};

pub(super) fn flaws(schema: &AvroSchema) -> Vec<String> {
    let mut flaws = Vec::from_iter(
        repeated_branch(schema, &schema.root).map(|name| format!("a union holds {name} twice")),
    );
    for (_, named) in schema.named_types().filter(|(_, named)| !named.imported) {
        let owner = &named.full_name;
        let mut names = vec![named.name()];
        match &named.body {
            Body::Record(fields) => {
                for field in fields {
                    let name = field.name.as_str();
                    names.push(name);
                    flaws.extend(repeated_branch(schema, &field.ty).map(|branch| {
                        format!("a union of `{name}` in {owner} holds {branch} twice")
                    }));
                    let misfit = field.default.as_ref().filter(|it| !fits(schema, &field.ty, it));
                    flaws.extend(misfit.map(|default| format!(
                        "the default of `{name}` in {owner}, {default}, does not fit the field's type"
                    )));
                }
            }
            Body::Enum { symbols, default } => {
                names.extend(symbols.iter().map(String::as_str));
                let twice = repeated(symbols.iter().map(String::as_str));
                flaws.extend(twice.map(|symbol| format!("enum {owner} lists `{symbol}` twice")));
                let stray = default.as_ref().filter(|default| !symbols.contains(default));
                flaws.extend(stray.map(|it| format!("the default `{it}` is no symbol of {owner}")));
            }
            Body::Fixed { .. } => {}
        }
        flaws.extend(names.into_iter().filter(|name| !is_name(name)).map(|name| {
            format!("`{name}` in {owner} is no Avro name: use letters, digits and `_`, and start with no digit")
        }));
    }
    flaws
}

/// As Avro for Java has it, which takes letters of any script.
fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_numeric())
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn repeated<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut seen = HashSet::new();
    names.find(|name| !seen.insert(*name))
}

fn repeated_branch<'a>(schema: &'a AvroSchema, ty: &Type) -> Option<&'a str> {
    match ty {
        Type::Array(inner) | Type::Map(inner) => repeated_branch(schema, inner),
        Type::Union(branches) => repeated(branches.iter().map(|branch| schema.type_name(branch)))
            .or_else(|| branches.iter().find_map(|branch| repeated_branch(schema, branch))),
        _ => None,
    }
}

fn fits(schema: &AvroSchema, ty: &Type, value: &Value) -> bool {
    match (ty, value) {
        (Type::Union(branches), _) => branches.iter().any(|branch| fits(schema, branch, value)),
        (Type::Null, Value::Null) | (Type::Boolean, Value::Bool(_)) => true,
        (Type::Int(_), _) => value.as_i64().is_some_and(|number| i32::try_from(number).is_ok()),
        (Type::Long(_), _) => value.is_i64(),
        (Type::Float | Type::Double, Value::String(text)) => text.parse::<f64>().is_ok(),
        (Type::Float | Type::Double, Value::Number(_))
        | (Type::Bytes(_) | Type::String(_), Value::String(_)) => true,
        (Type::Array(item), Value::Array(items)) => {
            items.iter().all(|value| fits(schema, item, value))
        }
        (Type::Map(member), Value::Object(members)) => {
            members.values().all(|value| fits(schema, member, value))
        }
        (Type::Named(id), _) => match (&schema[*id].body, value) {
            (Body::Record(fields), Value::Object(members)) => fields.iter().all(|field| {
                members
                    .get(&field.name)
                    .map_or(field.default.is_some(), |value| fits(schema, &field.ty, value))
            }),
            (Body::Enum { .. } | Body::Fixed { .. }, Value::String(_)) => true,
            _ => false,
        },
        _ => false,
    }
}

//! A schema as a list of fields, and the difference between two such lists.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use penstock_rules::{FieldPath, Found, Segment};
use penstock_schema::shape::Kind;
use penstock_schema::{JsonStyle, Schema, Shape};
use serde::Serialize;

/// A field that is added, removed or of another type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct FieldChange {
    /// Empty for the schema as a whole.
    pub path: String,
    /// The type that it had, unless it is added.
    pub from: Option<String>,
    /// The type that it has, unless it is removed.
    pub to: Option<String>,
}

/// The messages that a Protobuf subject's records may be: those that no other contains. Otherwise the one shape.
pub(crate) fn roots(schema: &Schema, style: JsonStyle) -> Vec<Arc<Shape>> {
    let Schema::Protobuf(protobuf) = schema else { return vec![schema.shape(style)] };
    let messages = protobuf.indexed_messages();
    let mut contained = HashSet::new();
    for (_, message) in &messages {
        let values = message.fields().filter_map(|field| {
            let kind = field.kind();
            let kind = if field.is_map() {
                kind.as_message()?.map_entry_value_field().kind()
            } else {
                kind
            };
            kind.as_message()
                .filter(|inner| *inner != message)
                .map(|inner| inner.full_name().to_owned())
        });
        contained.extend(values);
    }
    let outermost = messages.iter().filter(|(indexes, message)| {
        indexes.len() == 1 && !contained.contains(message.full_name())
    });
    let shapes: Vec<_> = outermost.map(|(_, message)| protobuf.shape(message, style)).collect();
    if shapes.is_empty() { vec![schema.shape(style)] } else { shapes }
}

/// The shape in `schema` that succeeds one of an earlier version's roots.
pub(crate) fn successor(root: &Shape, schema: &Schema, style: JsonStyle) -> Arc<Shape> {
    let by_name = || {
        let Schema::Protobuf(protobuf) = schema else { return None };
        Some(protobuf.shape(&protobuf.message_named(name_of(root)?)?, style))
    };
    by_name().unwrap_or_else(|| roots(schema, style).swap_remove(0))
}

fn name_of(shape: &Shape) -> Option<&str> {
    match &shape.resolved().kind {
        Kind::Record(record) => record.name.as_deref(),
        _ => None,
    }
}

/// What changes from one version to the next. A new or removed record is listed without its fields.
pub(crate) fn diff(old: &Schema, new: &Schema) -> Vec<FieldChange> {
    let style = JsonStyle::default();
    let old_roots = roots(old, style);
    let mut changes = Vec::new();
    for root in &old_roots {
        let message =
            name_of(root).filter(|_| old_roots.len() > 1).and_then(|name| name.rsplit('.').next());
        for (path, was, is) in differences(root, &successor(root, new, style)) {
            let [from, to] = [was, is].map(|shape| shape.map(|shape| describe(&shape)));
            let path = FieldPath(
                message.map(|name| Segment::Name(name.into())).into_iter().chain(path.0).collect(),
            );
            changes.push(FieldChange { path: path.to_string(), from, to });
        }
    }
    changes
}

pub(crate) type Difference = (FieldPath, Option<Arc<Shape>>, Option<Arc<Shape>>);

pub(crate) fn differences(old: &Arc<Shape>, new: &Arc<Shape>) -> Vec<Difference> {
    let (old, new) = (fields(old), fields(new));
    let is_topmost = |path: &FieldPath, other: &IndexMap<FieldPath, _>| {
        let parent = path.0[..path.0.len().saturating_sub(1)]
            .iter()
            .rposition(|segment| segment.name().is_some());
        other.contains_key(&FieldPath(path.0[..parent.map_or(0, |at| at + 1)].to_vec()))
    };
    let mut found = Vec::new();
    for (path, was) in &old {
        match new.get(path) {
            Some(is) if describe(was) != describe(is) => {
                found.push((path.clone(), Some(was.clone()), Some(is.clone())))
            }
            None if is_topmost(path, &new) => found.push((path.clone(), Some(was.clone()), None)),
            _ => {}
        }
    }
    let added = new.iter().filter(|(path, _)| !old.contains_key(*path) && is_topmost(path, &old));
    found.extend(added.map(|(path, is)| (path.clone(), None, Some(is.clone()))));
    found
}

/// The shape itself under the empty path, and every field in it. One that may be left out counts as nullable.
pub(crate) fn fields(shape: &Arc<Shape>) -> IndexMap<FieldPath, Arc<Shape>> {
    fn collect(shape: &Shape, path: &mut FieldPath, found: &mut IndexMap<FieldPath, Arc<Shape>>) {
        match &shape.kind {
            Kind::Record(record) => {
                for field in &record.fields {
                    path.0.push(Segment::Name(field.name.clone()));
                    let own = field.shape.with_nullable(field.shape.nullable || field.optional);
                    let in_another_branch = found.get(path).cloned();
                    found.insert(
                        path.clone(),
                        in_another_branch.map_or(own.clone(), |other| Shape::union([other, own])),
                    );
                    collect(&field.shape, path, found);
                    path.0.pop();
                }
            }
            Kind::Map(values) => {
                path.0.push(Segment::Each);
                collect(values, path, found);
                path.0.pop();
            }
            Kind::List(items) => collect(items, path, found),
            Kind::Union(branches) => {
                branches.iter().for_each(|branch| collect(branch, path, found))
            }
            _ => {}
        }
    }
    let mut found = IndexMap::from([(FieldPath::default(), shape.clone())]);
    collect(shape.resolved(), &mut FieldPath::default(), &mut found);
    found
}

/// Whether a branch of a union loses the field, which a path still finds in another. Branches come, go and may have no
/// name, so the signs are a named record that loses it, or both fewer records with it and more without.
pub(crate) fn is_lost_in_a_branch(path: &FieldPath, old: &Arc<Shape>, new: &Arc<Shape>) -> bool {
    let [was, is] = [old, new].map(|shape| {
        let mut passed = Vec::new();
        records_on(&path.0, shape, &mut HashSet::new(), &mut passed);
        passed
    });
    let count = |all: &[Passed], has| all.iter().filter(|record| record.has_field == has).count();
    let mut named = was.iter().filter(|record| record.has_field && record.name.is_some());
    (count(&is, true) < count(&was, true) && count(&is, false) > count(&was, false))
        || named.any(|record| {
            is.contains(&Passed { has_field: false, ..*record }) && !is.contains(record)
        })
}

/// A record on the way along a path.
#[derive(PartialEq)]
struct Passed<'a> {
    name: Option<&'a str>,
    segments_left: usize,
    has_field: bool,
}

fn records_on<'a>(
    path: &[Segment],
    shape: &'a Arc<Shape>,
    links: &mut HashSet<(&'a str, usize)>,
    passed: &mut Vec<Passed<'a>>,
) {
    let Some((first, rest)) = path.split_first() else { return };
    if matches!(&shape.kind, Kind::Link(link) if !links.insert((link.name(), path.len()))) {
        return;
    }
    match (&shape.resolved().kind, first) {
        (Kind::Union(branches), _) => {
            branches.iter().for_each(|branch| records_on(path, branch, links, passed));
        }
        (Kind::List(items), Segment::Name(_)) => records_on(path, items, links, passed),
        (Kind::List(inner) | Kind::Map(inner), _) => records_on(rest, inner, links, passed),
        (Kind::Record(record), _) => {
            let has_field = matches!(FieldPath(path.to_vec()).find(shape), Found::Field(_));
            passed.push(Passed {
                name: record.name.as_deref(),
                segments_left: path.len(),
                has_field,
            });
            for field in &record.fields {
                if first.name().is_none_or(|name| name == field.name) {
                    records_on(rest, &field.shape, links, passed);
                }
            }
        }
        _ => {}
    }
}

/// A type in words, such as `list of string or null`.
pub fn describe(shape: &Shape) -> String {
    let mut types = Vec::from_iter(types(shape, true));
    types.sort_by_key(|name| name == "null");
    types.join(" or ")
}

/// Whether a reader can meet a kind of value that it could not before. Scales, units and symbols are the
/// business of the compatibility check.
pub(crate) fn is_retyped(old: &Shape, new: &Shape) -> bool {
    old.kind != Kind::Any && !types(new, false).is_subset(&types(old, false))
}

fn types(shape: &Shape, exact: bool) -> BTreeSet<String> {
    let detail = |name: &str, detail: String| {
        if exact { format!("{name}({detail})") } else { name.to_owned() }
    };
    let within = |container: &str, inner: &Shape| {
        let wrap = |inner: &str| {
            if inner == "null" {
                format!("{container} with nulls")
            } else {
                format!("{container} of {inner}")
            }
        };
        types(inner, exact).iter().map(|inner| wrap(inner)).collect()
    };
    let one = |name: String| BTreeSet::from([name]);
    let unit = |unit| format!("{unit:?}").to_lowercase();
    let mut types = match &shape.kind {
        Kind::Any => return one("any".into()),
        Kind::Union(branches) => branches.iter().flat_map(|branch| types(branch, exact)).collect(),
        Kind::List(items) => within("list", items),
        Kind::Map(values) => within("map", values),
        Kind::Record(_) => one("record".into()),
        Kind::Link(link) => {
            one(if matches!(link.target().kind, Kind::Record(_)) { "record" } else { link.name() }
                .into())
        }
        Kind::Int32 => one("int".into()),
        Kind::Int64 => one("long".into()),
        Kind::Float32 => one("float".into()),
        Kind::Float64 => one("double".into()),
        Kind::Decimal { precision: Some(precision), scale: Some(scale) } => {
            one(detail("decimal", format!("{precision}, {scale}")))
        }
        Kind::Decimal { .. } => one("decimal".into()),
        Kind::Enum(symbols) => one(detail("enum", symbols.join(", "))),
        Kind::Time(of) => one(detail("time", unit(of))),
        Kind::Timestamp { unit: of, utc } => {
            one(detail(if *utc { "timestamp" } else { "local timestamp" }, unit(of)))
        }
        plain => one(format!("{plain:?}").to_lowercase()),
    };
    types.extend(shape.nullable.then(|| "null".to_owned()));
    types
}

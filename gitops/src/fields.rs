//! A schema as a list of fields, and the difference between two such lists.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use penstock_rules::{FieldPath, Segment};
use penstock_schema::protobuf::ProtobufSchema;
use penstock_schema::shape::{Field, Kind, Record};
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

/// The detailed shapes that a subject's records may have: for Protobuf, those of its [`outermost`] messages.
pub(crate) fn roots(schema: &Schema, style: JsonStyle) -> Vec<Arc<Shape>> {
    let Schema::Protobuf(protobuf) = schema else { return vec![schema.detailed_shape(style)] };
    let messages = outermost(protobuf).into_iter().filter_map(|name| protobuf.message_named(&name));
    let shapes: Vec<_> = messages.map(|message| protobuf.shape(&message, style)).collect();
    if shapes.is_empty() { vec![schema.shape(style)] } else { shapes }
}

/// The full names of the top-level messages that no other contains, or else of the first.
pub(crate) fn outermost(protobuf: &ProtobufSchema) -> Vec<String> {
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
    let names: Vec<_> = outermost.map(|(_, message)| message.full_name().to_owned()).collect();
    if names.is_empty() {
        Vec::from_iter(messages.first().map(|(_, it)| it.full_name().into()))
    } else {
        names
    }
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
    let within = |message: Option<&str>, old: &Arc<Shape>, new: &Arc<Shape>| {
        let changes = differences(old, new).into_iter().map(|(path, from, to)| {
            let start = message.map(|name| Segment::Name(name.into()));
            let path = FieldPath(start.into_iter().chain(path.0).collect()).to_string();
            FieldChange { path, from, to }
        });
        Vec::from_iter(changes)
    };
    let (Schema::Protobuf(was), Schema::Protobuf(is)) = (old, new) else {
        return within(None, &roots(old, style)[0], &roots(new, style)[0]);
    };
    // Messages are paired without their package, so that moving to another shows no change of fields.
    let short = |name: &String| name.rsplit('.').next().unwrap_or_default().to_owned();
    let old_names: IndexSet<_> = outermost(was).iter().map(short).collect();
    let names: IndexSet<_> =
        old_names.iter().cloned().chain(outermost(is).iter().map(short)).collect();
    let [was, is] = [was, is].map(|protobuf| {
        let top_level = protobuf.indexed_messages().into_iter().filter(|(at, _)| at.len() == 1);
        let wanted = top_level.filter(|(_, message)| names.contains(message.name()));
        HashMap::<_, _>::from_iter(
            wanted.map(|(_, it)| (it.name().to_owned(), protobuf.shape(&it, style))),
        )
    });
    let changes = names.iter().flat_map(|name| match (was.get(name), is.get(name)) {
        (Some(was), Some(is)) => {
            let is_only_root = old_names.len() == 1 && old_names.contains(name);
            within((!is_only_root).then_some(name.as_str()), was, is)
        }
        (was, is) => {
            let [from, to] = [was, is].map(|shape| shape.map(|_| "message".to_owned()));
            vec![FieldChange { path: name.clone(), from, to }]
        }
    });
    changes.collect()
}

/// Each field with the types that it had and has, in words.
fn differences(
    old: &Arc<Shape>,
    new: &Arc<Shape>,
) -> Vec<(FieldPath, Option<String>, Option<String>)> {
    let (old, new) = (fields(old), fields(new));
    let is_topmost = |path: &FieldPath, other: &IndexMap<FieldPath, _>| {
        let parent = path.0[..path.0.len().saturating_sub(1)]
            .iter()
            .rposition(|segment| segment.name().is_some());
        other.contains_key(&FieldPath(path.0[..parent.map_or(0, |at| at + 1)].to_vec()))
    };
    let mut found = Vec::new();
    for (path, was) in &old {
        let from = was.describe();
        match new.get(path).map(|is| described_since(is, was)) {
            Some(to) if from != to => found.push((path.clone(), Some(from), Some(to))),
            None if is_topmost(path, &new) => found.push((path.clone(), Some(from), None)),
            _ => {}
        }
    }
    let added = new.iter().filter(|(path, _)| !old.contains_key(*path) && is_topmost(path, &old));
    found.extend(added.map(|(path, is)| (path.clone(), None, Some(is.describe()))));
    found
}

/// Also names the keywords that a shape cannot express, if they differ.
fn described_since(is: &Shape, was: &Shape) -> String {
    let (has, had) = (is.unknown_keywords(), was.unknown_keywords());
    let changed: BTreeSet<_> =
        has.symmetric_difference(&had).map(|(keyword, _)| *keyword).collect();
    if changed.is_empty() {
        return is.describe();
    }
    format!("{}, with a change to {}", is.describe(), Vec::from_iter(changed).join(" and "))
}

/// The shape itself under the empty path, and every field in it.
pub(crate) fn fields(shape: &Arc<Shape>) -> IndexMap<FieldPath, Arc<Shape>> {
    fn collect(
        shape: &Shape,
        path: &mut FieldPath,
        found: &mut IndexMap<FieldPath, Vec<Arc<Shape>>>,
    ) {
        for (wildcards, record) in records(shape) {
            let length = path.0.len();
            for field in &record.fields {
                path.0.resize(length + wildcards, Segment::Each);
                path.0.push(Segment::Name(field.name.clone()));
                found.entry(path.clone()).or_default().push(shape_of(field));
                collect(&field.shape, path, found);
                path.0.truncate(length);
            }
        }
    }
    let mut found = IndexMap::from([(FieldPath::default(), vec![shape.clone()])]);
    collect(shape.resolved(), &mut FieldPath::default(), &mut found);
    let in_any_branch =
        |mut all: Vec<_>| if all.len() == 1 { all.remove(0) } else { Shape::union(all) };
    found.into_iter().map(|(path, all)| (path, in_any_branch(all))).collect()
}

/// A field that may be left out counts as nullable.
pub(crate) fn shape_of(field: &Field) -> Arc<Shape> {
    field.shape.with_nullable(field.shape.nullable || field.optional)
}

/// The records whose fields lie directly in a value, each with the number of map keys on the way to it. A link is not
/// followed, since it may lead back here.
pub(crate) fn records(shape: &Shape) -> Vec<(usize, &Record)> {
    fn keyed(shape: &Arc<Shape>) -> impl Iterator<Item = (usize, &Record)> {
        records(shape).into_iter().map(|(keys, record)| (keys + 1, record))
    }
    match &shape.kind {
        Kind::Record(record) => {
            let others = (shape.detail.iter())
                .flat_map(|it| it.patterns.iter().map(|(_, it)| it).chain(&it.others));
            std::iter::once((0, record)).chain(others.flat_map(keyed)).collect()
        }
        Kind::Map(values) => keyed(values).collect(),
        Kind::List(items) => records(items),
        Kind::Union(branches) => branches.iter().flat_map(|branch| records(branch)).collect(),
        _ => Vec::new(),
    }
}

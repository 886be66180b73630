//! A schema as the tables that its page shows: one for each kind of record, with a row for each field.

use std::sync::Arc;

use penstock_rules::{FieldPath, Segment};
use penstock_schema::Shape;
use penstock_schema::shape::{Field, Kind};
use serde::Serialize;

use super::node::Node;
use crate::fields::fields;

#[derive(Serialize)]
pub(super) struct Table {
    /// The record's full name.
    pub name: Option<String>,
    pub doc: Option<String>,
    /// The type of the whole, for a schema with no fields.
    kind: String,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub(super) struct Row {
    /// Unique on the page.
    pub anchor: String,
    pub path: String,
    name: String,
    depth: usize,
    kind: String,
    /// The name of the record that it holds.
    record: Option<String>,
    pub doc: Option<String>,
    pub uses: Vec<Use>,
    /// The Pipes that send it on, and do nothing else with it.
    pub forwarders: Vec<Node>,
}

#[derive(Serialize)]
pub(super) struct Use {
    pub reader: Node,
    pub how: Vec<String>,
}

impl Table {
    /// `among_others` puts the record's name into its anchors.
    pub fn of(root: Arc<Shape>, among_others: bool) -> Self {
        let name = record_name(&root);
        let prefix = name.as_ref().filter(|_| among_others).map(|name| format!("{name}."));
        let all = fields(&root);
        let rows = all.iter().filter_map(|(path, shape)| {
            let (last, before) = path.0.split_last()?;
            let holder = before.iter().rposition(|segment| segment.name().is_some());
            let holder = all.get(&FieldPath(before[..holder.map_or(0, |at| at + 1)].into()))?;
            let own_doc =
                member(holder.resolved(), last.name()?).and_then(|field| field.doc.as_ref());
            Some(Row {
                anchor: format!("field-{}{path}", prefix.as_deref().unwrap_or_default()),
                path: path.to_string(),
                name: last.name()?.into(),
                depth: before.iter().filter_map(Segment::name).count(),
                kind: shape.describe(),
                record: record_name(shape),
                doc: own_doc.or(shape.resolved().doc.as_ref()).cloned(),
                uses: Vec::new(),
                forwarders: Vec::new(),
            })
        });
        Self { name, doc: root.resolved().doc.clone(), kind: root.describe(), rows: rows.collect() }
    }
}

/// The shapes directly inside a list, map or union. A link is not followed, since it may lead back here.
fn inner(shape: &Shape) -> &[Arc<Shape>] {
    match &shape.kind {
        Kind::List(inner) | Kind::Map(inner) => std::slice::from_ref(inner),
        Kind::Union(branches) => branches,
        _ => &[],
    }
}

fn member<'a>(shape: &'a Shape, name: &str) -> Option<&'a Field> {
    shape.field(name).or_else(|| inner(shape).iter().find_map(|inner| member(inner, name)))
}

fn record_name(shape: &Shape) -> Option<String> {
    match (&shape.resolved().kind, inner(shape)) {
        (Kind::Record(record), _) => record.name.clone(),
        (_, [only]) => record_name(only),
        _ => None,
    }
}

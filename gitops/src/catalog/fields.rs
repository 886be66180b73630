//! A schema as the tables that its page shows: one for each kind of record, with a row for each field.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use penstock_rules::{FieldPath, Segment};
use penstock_schema::Shape;
use penstock_schema::shape::{Field, Kind, Record};
use serde::Serialize;

use super::node::Node;
use super::text::reflow;
use crate::fields::{records, shape_of};

/// Deeper fields are indented no further.
const MOST_INDENTS: usize = 12;

#[derive(Serialize)]
pub(super) struct Table {
    /// The record's full name.
    pub name: Option<String>,
    pub doc: Option<String>,
    /// The type of the whole.
    kind: String,
    /// The characters that the longest name takes, with its indent.
    name_width: usize,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub(super) struct Row {
    /// Unique on the page.
    pub anchor: String,
    pub path: String,
    name: String,
    indents: usize,
    kind: String,
    /// The name of the record that it holds.
    record: Option<String>,
    pub meanings: Vec<Meaning>,
    pub uses: Vec<Use>,
    /// The Pipes that send it on, and do nothing else with it.
    pub forwarders: Vec<Node>,
}

/// What a field means in some of a union's branches.
#[derive(Serialize)]
pub(super) struct Meaning {
    /// Empty if this holds wherever the field's parent is.
    branches: Vec<String>,
    /// Only if the branches differ in it.
    kind: Option<String>,
    pub doc: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Use {
    pub reader: Node,
    pub how: Vec<String>,
}

/// Something with the name of the union branch that it lies in, which is empty outside a union.
type InBranch<T> = (String, T);

impl Table {
    /// `among_others` puts the record's name into its anchors.
    pub fn of(root: &Shape, among_others: bool) -> Self {
        let name = record_name(root);
        let prefix = name.as_ref().filter(|_| among_others).map(|name| format!("{name}."));
        let (anchor, mut rows) = (format!("field-{}", prefix.unwrap_or_default()), Vec::new());
        add_rows(&[(String::new(), root.resolved())], &FieldPath::default(), &anchor, &mut rows);
        let widths = rows.iter().map(|row| row.indents * 3 / 2 + row.name.chars().count());
        let name_width = widths.max().unwrap_or(0);
        Self { name, doc: type_doc(root).map(reflow), kind: root.describe(), name_width, rows }
    }
}

/// `values` are what the field at `path` holds, in each branch that has it.
fn add_rows(values: &[InBranch<&Shape>], path: &FieldPath, anchor: &str, rows: &mut Vec<Row>) {
    let mut members: IndexMap<_, Vec<InBranch<&Field>>> = IndexMap::new();
    let mut holders = Vec::new();
    for (outer, value) in values {
        let all = records(value);
        for (index, &(keys, record)) in all.iter().enumerate() {
            let is_alone = all.iter().filter(|(others, _)| *others == keys).nth(1).is_none();
            let branch = match outer.as_str() {
                _ if is_alone => outer.clone(),
                "" => branch_name(record, index, &all),
                _ => format!("{outer} › {}", branch_name(record, index, &all)),
            };
            for field in &record.fields {
                members.entry((keys, &field.name)).or_default().push((branch.clone(), field));
            }
            holders.push(keys);
        }
    }
    for ((keys, name), fields) in members {
        let steps = std::iter::repeat_n(Segment::Each, keys).chain([Segment::Name(name.clone())]);
        let own = FieldPath(path.0.iter().cloned().chain(steps).collect());
        let shape = match &fields[..] {
            [(_, only)] => shape_of(only),
            all => Shape::union(all.iter().map(|(_, field)| shape_of(field))),
        };
        let is_everywhere = fields.len() == holders.iter().filter(|&&it| it == keys).count();
        rows.push(Row {
            anchor: format!("{anchor}{own}"),
            path: own.to_string(),
            name: name.clone(),
            indents: path.0.iter().filter_map(Segment::name).count().min(MOST_INDENTS),
            kind: shape.describe(),
            record: record_name(&shape),
            meanings: meanings(&fields, is_everywhere),
            uses: Vec::new(),
            forwarders: Vec::new(),
        });
        let inner = fields.into_iter().map(|(branch, field)| (branch, &*field.shape));
        add_rows(&Vec::from_iter(inner), &own, anchor, rows);
    }
}

fn meanings(fields: &[InBranch<&Field>], is_everywhere: bool) -> Vec<Meaning> {
    let mut distinct: IndexMap<_, IndexSet<String>> = IndexMap::new();
    for (branch, field) in fields {
        let doc = field.doc.as_deref().or(type_doc(&field.shape));
        distinct.entry((shape_of(field).describe(), doc)).or_default().insert(branch.clone());
    }
    let kinds_differ = IndexSet::<_>::from_iter(distinct.keys().map(|(kind, _)| kind)).len() > 1;
    let is_general = is_everywhere && distinct.len() == 1;
    let meanings = distinct.into_iter().map(|((kind, doc), branches)| Meaning {
        branches: if is_general { Vec::new() } else { Vec::from_iter(branches) },
        kind: kinds_differ.then_some(kind),
        doc: doc.map(reflow),
    });
    meanings.filter(|it| it.doc.is_some() || !it.branches.is_empty()).collect()
}

/// The record's name, with its namespace only if that tells it from another. A JSON Schema's branch often has none,
/// but a field with one value.
fn branch_name(record: &Record, index: usize, all: &[(usize, &Record)]) -> String {
    fn short(record: &Record) -> Option<&str> {
        record.name.as_deref()?.rsplit('.').next()
    }
    let namesakes = || all.iter().filter(|(_, other)| short(other) == short(record)).count();
    let tag = || {
        record.fields.iter().find_map(|field| match &field.shape.kind {
            Kind::Enum(symbols) if symbols.len() == 1 => {
                Some(format!("{}: {}", field.name, symbols[0]))
            }
            _ => None,
        })
    };
    let name = short(record).filter(|it| !it.is_empty() && namesakes() == 1).map(Into::into);
    name.or_else(|| record.name.clone()).or_else(tag).unwrap_or(format!("branch {}", index + 1))
}

/// The one type in a list or map. A link is not followed, since it may lead back here.
fn items(shape: &Shape) -> Option<&Arc<Shape>> {
    match &shape.kind {
        Kind::List(items) | Kind::Map(items) => Some(items),
        _ => None,
    }
}

fn type_doc(shape: &Shape) -> Option<&str> {
    shape.resolved().doc.as_deref().or_else(|| type_doc(items(shape)?))
}

fn record_name(shape: &Shape) -> Option<String> {
    match &shape.resolved().kind {
        Kind::Record(record) => record.name.clone(),
        _ => record_name(items(shape)?),
    }
}

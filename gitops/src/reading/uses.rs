//! A reader's fields, named as the schema writes them.
//!
//! A Pipe names a field as its rules see it: unwrapped, in its JSON style, and perhaps deep inside a recursive type.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexSet;
use penstock_rules::{Analysis, Deed, FieldPath, Receiver, Rule, Segment, Written};
use penstock_schema::shape::Kind;
use penstock_schema::{JsonStyle, Schema, Shape};

use super::{Party, Reader, messages};
use crate::fields::{fields, records};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FieldUse {
    /// The Protobuf message that the path starts at.
    pub message: Option<String>,
    /// One of the paths that [`fields`] lists for the schema's detailed shape.
    pub path: FieldPath,
    pub usage: Usage,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Usage {
    Rule(Rule),
    /// `unwrap` needs it.
    Unwraps,
    /// The Pipe's pinned reader schema has it.
    Decodes,
    /// The schema of one of its Kafka sinks requires it.
    Encodes,
    Forwards,
}

impl Reader<'_> {
    /// Each field of the subject's schema that the reader depends on or sends on.
    pub fn uses(&self, schema: &Schema) -> Vec<FieldUse> {
        // A reader schema of another format hides nothing.
        let pinned = self.pinned.as_ref().map(|(_, pinned)| pinned);
        let pinned = pinned.filter(|pinned| pinned.schema_type() == schema.schema_type());
        let mut uses = IndexSet::new();
        for message in self.messages(schema).likely {
            let reading = self.read_as(pinned.unwrap_or(schema), message.clone());
            let names = Names::new(schema, message.as_deref(), self.style());
            let mut add = |start: &[Segment], path: &FieldPath, usage| {
                let path = names.written(&[start, &path.0].concat());
                uses.extend(path.map(|path| FieldUse { message: message.clone(), path, usage }));
            };
            let after = [Segment::Name("after".into())];
            let row = &after
                [..usize::from(reading.envelope.is_some() && names.rows.contains(&after[..]))];
            for (rule, path) in reading.rules.reads() {
                add(row, &path, Usage::Rule(rule.clone()));
            }
            for (_, path) in reading.envelope.iter().flat_map(|envelope| envelope.reads()) {
                if path.0 != after {
                    add(&[], &path, Usage::Unwraps);
                }
            }
            for (rule, path) in reading.change.iter().flat_map(Analysis::reads) {
                add(&[], &path, Usage::Rule(rule.clone()));
            }
            for path in self.encoded(pinned.unwrap_or(schema), message.clone()) {
                add(row, &path, Usage::Encodes);
            }
            if let Some(pinned) = pinned {
                let decoded = detailed(pinned, reading.message.as_deref(), self.style());
                fields(&decoded).keys().for_each(|path| add(&[], path, Usage::Decodes));
            }
            if self.pipe().is_some() && !self.of_key {
                reading
                    .rules
                    .forwarded()
                    .into_iter()
                    .for_each(|path| add(row, &path, Usage::Forwards));
            }
        }
        Vec::from_iter(uses)
    }

    /// The fields that become those which its Kafka sinks' schemas require. They are traced as `requiredFields` are.
    fn encoded(&self, schema: &Schema, message: Option<String>) -> Vec<FieldPath> {
        let has_target = self.receivers.iter().any(|it| it.target.is_some());
        let Some(pipe) = self.pipe().filter(|_| has_target) else { return Vec::new() };
        let receivers = self.receivers.iter().map(|receiver| {
            let paths = receiver.target.iter().flat_map(|it| required(it.shape.resolved()));
            let fields = paths.map(|path| Written::new("", FieldPath(path).to_string())).collect();
            Receiver { fields, ..Receiver::default() }
        });
        let reader = Reader {
            name: self.name.clone(),
            party: Party::Pipe(pipe),
            pinned: None,
            topics: self.topics.clone(),
            receivers: receivers.collect(),
            ..*self
        };
        let reading = reader.read_as(schema, message);
        let mut reads: IndexSet<_> = reading.rules.reads().into_iter().collect();
        reads.retain(|(rule, _)| rule.deed == Deed::Requires);
        // A required record does not make what it contains required.
        let is_inner = |rule, path: &FieldPath| {
            (1..path.0.len()).any(|end| reads.contains(&(rule, FieldPath(path.0[..end].to_vec()))))
        };
        let outer = reads.iter().filter(|(rule, path)| !is_inner(*rule, path));
        outer.map(|(_, path)| path.clone()).collect()
    }
}

/// The fields, at any depth, that their record must have.
fn required(shape: &Shape) -> Vec<Vec<Segment>> {
    let mut paths = Vec::new();
    for (keys, record) in records(shape) {
        for field in &record.fields {
            let own = [vec![Segment::Each; keys], vec![Segment::Name(field.name.clone())]].concat();
            let inner = required(&field.shape).into_iter().map(|rest| [&own[..], &rest].concat());
            paths.extend(inner.chain((!field.optional).then(|| own.clone())));
        }
    }
    paths
}

fn detailed(schema: &Schema, message: Option<&str>, style: JsonStyle) -> Arc<Shape> {
    if message.is_some() {
        messages::shape(schema, message, style)
    } else {
        schema.detailed_shape(style)
    }
}

/// Takes a path in one JSON style back to the field as it is written.
struct Names {
    /// The paths in the style, and every start of one.
    rows: HashSet<Vec<Segment>>,
    /// Where the style renames fields.
    renamed: HashMap<FieldPath, FieldPath>,
    /// For a field whose type is not spelled out there, the path at which it is.
    links: HashMap<Vec<Segment>, Vec<Segment>>,
    has_tags: bool,
}

impl Names {
    fn new(schema: &Schema, message: Option<&str>, style: JsonStyle) -> Self {
        let plain = fields(&detailed(schema, message, JsonStyle::default()));
        let camel_case = JsonStyle { canonical_protobuf: true, ..JsonStyle::default() };
        let styled =
            style.canonical_protobuf.then(|| fields(&detailed(schema, message, camel_case)));
        let renamed =
            styled.iter().flat_map(|styled| styled.keys().cloned().zip(plain.keys().cloned()));
        let listed = styled.as_ref().unwrap_or(&plain);
        let (mut homes, mut links) = (HashMap::new(), Vec::new());
        for (path, shape) in listed {
            each_record(shape, &mut path.0.clone(), &mut |at, name, is_link| match is_link {
                true => links.push((at.to_vec(), name.to_owned())),
                false => _ = homes.entry(name.to_owned()).or_insert_with(|| at.to_vec()),
            });
        }
        let starts =
            |path: &FieldPath| Vec::from_iter((0..=path.0.len()).map(|end| path.0[..end].to_vec()));
        Self {
            rows: listed.keys().flat_map(starts).collect(),
            renamed: renamed.collect(),
            links: links
                .into_iter()
                .filter_map(|(at, name)| Some((at, homes.get(&name)?.clone())))
                .collect(),
            has_tags: style.tagged_unions,
        }
    }

    /// `None` for the record as a whole, and for a field that the schema lacks.
    fn written(&self, path: &[Segment]) -> Option<FieldPath> {
        let mut at = Vec::new();
        for segment in path {
            let holder = self.links.get(&at).unwrap_or(&at);
            let next = [&holder[..], std::slice::from_ref(segment)].concat();
            if self.rows.contains(&next) || *segment == Segment::Each {
                at = next;
            } else if at.last() == Some(&Segment::Each) && !self.has_tags {
                break;
            } else if !self.has_tags {
                return None;
            }
        }
        while at.pop_if(|last| *last == Segment::Each).is_some() {}
        let path = Some(FieldPath(at)).filter(|path| !path.0.is_empty())?;
        Some(self.renamed.get(&path).cloned().unwrap_or(path))
    }
}

/// Calls `found` with the path and name of each record that is the shape or directly in it, and whether it is a link.
fn each_record(
    shape: &Shape,
    at: &mut Vec<Segment>,
    found: &mut impl FnMut(&[Segment], &str, bool),
) {
    match (&shape.kind, &shape.resolved().kind) {
        (kind, Kind::Record(record)) => {
            record.name.iter().for_each(|name| found(at, name, matches!(kind, Kind::Link(_))));
        }
        (Kind::List(items), _) => each_record(items, at, found),
        (Kind::Union(branches), _) => branches.iter().for_each(|it| each_record(it, at, found)),
        (Kind::Map(values), _) => {
            at.push(Segment::Each);
            each_record(values, at, found);
            at.pop();
        }
        _ => {}
    }
}

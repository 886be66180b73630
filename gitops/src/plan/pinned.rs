//! What a change does to a Pipe that reads with a schema of its own.

use penstock_rules::{Analysis, Encoding, FieldPath, Harm, Receiver, Root, Source, Written};
use penstock_schema::compat::{self, Direction};
use penstock_schema::{JsonStyle, Schema};

use super::{Code, Finding};
use crate::fields::{fields, roots, successor};
use crate::reading::Reader;
use crate::resolve::Resolved;

pub(super) fn breaks(subject: &Resolved, old: &Schema, reader: &Reader) -> Vec<Finding> {
    let Some((name, pinned)) = &reader.pinned else { return Vec::new() };
    let breaks = match pinned {
        Schema::Avro(_) => by_resolution(pinned, old, &subject.schema),
        _ => by_fields(pinned, old, &subject.schema),
    };
    let findings = breaks.into_iter().map(|(path, problem)| {
        let message = format!(
            "{} reads with {name}, which could not read this schema: {problem}",
            reader.with_contact()
        );
        let fix = format!("first move {} to a reader schema that does not need it", reader.name);
        Finding::error(Code::ReaderSchema, message).about(subject.declared, &path).fix(fix)
    });
    findings.collect()
}

/// Avro says itself what a reader's schema needs.
fn by_resolution(pinned: &Schema, old: &Schema, new: &Schema) -> Vec<(String, String)> {
    let already = compat::breaks(pinned, old, Direction::Forward);
    let breaks = compat::breaks(pinned, new, Direction::Forward).into_iter();
    breaks
        .filter(|found| !already.contains(found))
        .map(|found| (found.path.clone(), found.to_string()))
        .collect()
}

/// In the other formats it needs every field that it names, as a consumer would.
fn by_fields(pinned: &Schema, old: &Schema, new: &Schema) -> Vec<(String, String)> {
    let mut breaks = Vec::new();
    for root in roots(pinned, JsonStyle::default()) {
        let named = fields(&root);
        let outermost = named.keys().filter(|path| path.0.len() == 1);
        let receiver = Receiver {
            fields: outermost.map(|path| Written::new("", path.to_string())).collect(),
            decodes: true,
            target: None,
        };
        let [was, is] = [old, new].map(|schema| {
            let shape = successor(&root, schema, JsonStyle::default());
            let encoding = Encoding { format: schema.schema_type(), quotes_big_numbers: false };
            let source = Source {
                root: Root::Value,
                decoded: shape.clone(),
                shape,
                encoding,
                topics: Vec::new(),
            };
            Analysis::of_consumer(&source, &receiver)
        });
        let problem = |path: &FieldPath, harm| match harm {
            Harm::Retyped { from, to, .. } => Some(format!("`{path}` changes from {from} to {to}")),
            Harm::Removed { .. } => Some(format!("`{path}` is removed")),
            _ => None,
        };
        let found = is.breaks_since(&was).into_iter().filter(|it| named.contains_key(&it.path));
        breaks.extend(
            found.filter_map(|it| Some((it.path.to_string(), problem(&it.path, it.harm)?))),
        );
    }
    breaks
}

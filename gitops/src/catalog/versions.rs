//! A subject's versions, each with what it changed.

use penstock_schema::{Schema, SchemaType};
use serde::Serialize;
use similar::{Algorithm, ChangeTag, TextDiff};

use crate::fields::{FieldChange, diff};
use crate::history::{History, Sources};
use crate::resolve::{Resolved, Standing};

const CONTEXT_LINES: usize = 3;

#[derive(Serialize)]
pub(super) struct Version {
    /// `None` for a declared schema that is not registered.
    number: Option<u32>,
    id: Option<u32>,
    /// Whether the manifests declare this one.
    declared: bool,
    /// `None` for the first, and where this or the one before cannot be parsed.
    changes: Option<Vec<FieldChange>>,
    /// Runs of lines, each as its sign and text.
    hunks: Vec<Vec<(&'static str, String)>>,
}

/// Newest first.
pub(super) fn versions(subject: &Resolved, history: &History) -> Vec<Version> {
    let mut sources = Sources::new(history);
    let (name, source) = (subject.declared.name(), &subject.declared.source);
    let declared_number = match subject.standing {
        Standing::Latest => history.latest(name).map(|latest| latest.version),
        Standing::Older(number) => Some(number),
        Standing::New | Standing::Changed => None,
    };
    let registered = history.versions(name).iter().map(|known| {
        let text = readable(known.body.schema_type, &known.body.schema);
        (Some(known.version), known.id, sources.parse(name, known).ok(), text)
    });
    let pending = subject.standing.registers().then(|| {
        (None, None, Some(subject.schema.clone()), readable(source.schema_type, &source.text))
    });

    let mut before: Option<(Option<Schema>, String)> = None;
    let mut versions = Vec::new();
    for (number, id, schema, text) in registered.chain(pending) {
        let old = before.as_ref().and_then(|(old, _)| old.as_ref());
        versions.push(Version {
            number,
            id,
            declared: number == declared_number,
            changes: old.zip(schema.as_ref()).map(|(old, new)| diff(old, new)),
            hunks: before.map(|(_, old)| hunks(&old, &text)).unwrap_or_default(),
        });
        before = Some((schema, text));
    }
    versions.reverse();
    versions
}

/// A registry keeps JSON on one line.
fn readable(schema_type: SchemaType, text: &str) -> String {
    let json = serde_json::from_str::<serde_json::Value>(text).ok();
    match json.filter(|_| schema_type != SchemaType::Protobuf) {
        Some(json) => format!("{json:#}\n"),
        None => format!("{}\n", text.trim_end()),
    }
}

fn hunks(old: &str, new: &str) -> Vec<Vec<(&'static str, String)>> {
    let diff = TextDiff::configure().algorithm(Algorithm::Patience).diff_lines(old, new);
    let hunks = diff.grouped_ops(CONTEXT_LINES).into_iter().map(|operations| {
        let changes = operations.iter().flat_map(|operation| diff.iter_changes(operation));
        let lines = changes.map(|change| {
            let sign = match change.tag() {
                ChangeTag::Insert => "+",
                ChangeTag::Delete => "-",
                ChangeTag::Equal => " ",
            };
            (sign, change.value().trim_end().to_owned())
        });
        lines.collect()
    });
    hunks.collect()
}

//! Each declared subject with its versions and readers, for the catalog.

use std::sync::Arc;

use penstock_manifest::Problems;
use penstock_schema::{JsonStyle, Schema, Shape};

use crate::fields::{FieldChange, diff, roots};
use crate::history::{History, Sources};
use crate::project::{Declared, Project};
use crate::readers::Reader;
use crate::resolve::resolve;

pub struct SubjectView<'a> {
    pub declared: &'a Declared,
    /// The subjects that it refers to.
    pub references: Vec<String>,
    /// One shape, or for Protobuf each message that no other contains.
    pub shapes: Vec<Arc<Shape>>,
    /// Oldest first. The last has no number if the declared schema is not registered.
    pub versions: Vec<VersionView>,
    pub readers: Vec<Reader<'a>>,
}

pub struct VersionView {
    pub version: Option<u32>,
    pub id: Option<u32>,
    /// Since the version before.
    pub changes: Vec<FieldChange>,
}

/// A version that cannot be parsed is listed without changes.
pub fn survey<'a>(
    project: &'a Project,
    history: &History,
) -> Result<Vec<SubjectView<'a>>, Problems> {
    let mut resolution = resolve(project, history);
    resolution.invalid.extend(resolution.missing);
    let mut sources = Sources::new(history);
    let views = resolution.subjects.into_iter().map(|(name, subject)| {
        let known = history
            .versions(name)
            .iter()
            .map(|known| (Some(known.version), known.id, sources.parse(name, known).ok()));
        let declared =
            subject.standing.registers().then(|| (None, None, Some(subject.schema.clone())));
        let mut before: Option<Schema> = None;
        let versions = known.chain(declared).map(|(version, id, schema)| {
            let changes = before
                .as_ref()
                .zip(schema.as_ref())
                .map(|(old, new)| diff(old, new))
                .unwrap_or_default();
            before = schema;
            VersionView { version, id, changes }
        });
        SubjectView {
            declared: subject.declared,
            versions: versions.collect(),
            shapes: roots(&subject.schema, JsonStyle::default()),
            references: subject.links.into_iter().map(|link| link.subject).collect(),
            readers: project.readers_of(subject.declared),
        }
    });
    resolution.invalid.into_result(views.collect())
}

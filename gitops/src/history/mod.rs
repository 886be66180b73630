//! What is known of earlier versions: from a registry, from a dump of one, or from git.

mod git;
mod live;
mod rendered;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

pub(crate) use git::git;
pub(crate) use live::{each, with_retries};
use penstock_manifest::{Place, Problem, read_text};
use penstock_registry::{Body, Context, Registered, in_context_of};
use penstock_schema::compat::Level;
use penstock_schema::{MAX_REFERENCE_DEPTH, Reference, Schema, SchemaSource};
use serde::{Deserialize, Serialize};

/// Its JSON is the file that `penstock dump --format history` writes.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct History {
    /// The context that the registry's URL names. Its subjects are kept under their short names.
    #[serde(default, skip_serializing_if = "Context::is_default")]
    pub(crate) context: Context,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) compatibility: Option<Level>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) normalize: Option<bool>,
    /// The registry cannot tell a subject that inherits the global level from one that repeats it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) hides_inheritance: bool,
    pub(crate) subjects: BTreeMap<String, SubjectHistory>,
    /// From git, what was declared before the change. Of its Pipes, only those that the change edits or removes.
    #[serde(skip)]
    pub(crate) base: Option<crate::project::Project>,
    /// The subjects that only Pipes need, and that the credentials do not cover.
    #[serde(skip)]
    pub(crate) forbidden: BTreeSet<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SubjectHistory {
    /// The subject's own level.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compatibility: Option<Level>,
    /// The level that it inherits, where that is not the history's: it is in another context, say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inherited: Option<Level>,
    /// Oldest first. From a registry, only the latest unless the others matter.
    pub versions: Vec<Version>,
    /// Further versions that something refers to. They may be soft-deleted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub referenced: Vec<Version>,
    #[serde(skip)]
    pub lookup: Lookup,
}

/// Which version the registry itself takes the declared schema to be.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Lookup {
    #[default]
    NotAsked,
    NotFound,
    Found(u32),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Version {
    pub version: u32,
    pub id: Option<u32>,
    #[serde(flatten)]
    pub body: Body,
}

impl From<Registered> for Version {
    fn from(registered: Registered) -> Self {
        Self { version: registered.version, id: Some(registered.id), body: registered.body }
    }
}

impl History {
    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn from_file(file: &Path) -> Result<Self, Problem> {
        let name = file.to_string_lossy();
        let text = read_text(file)
            .map_err(|error| Problem::in_file(&name, format!("cannot be read: {error}")))?;
        let mut history: Self = serde_json::from_str(&text).map_err(|error| Problem {
            place: Some(Place {
                file: name.into(),
                line: error.line() as u64,
                column: error.column() as u64,
            }),
            field: String::new(),
            message: format!("is not what `penstock dump --format history` writes: {error}"),
        })?;
        history
            .subjects
            .values_mut()
            .for_each(|subject| subject.versions.sort_by_key(|version| version.version));
        Ok(history)
    }

    pub(crate) fn subject(&self, name: &str) -> Option<&SubjectHistory> {
        self.subjects.get(self.context.shorten(name))
    }

    fn entry(&mut self, name: &str) -> &mut SubjectHistory {
        self.subjects.entry(self.context.shorten(name).into()).or_default()
    }

    pub(crate) fn versions(&self, subject: &str) -> &[Version] {
        self.subject(subject).map_or(&[], |known| &known.versions)
    }

    pub(crate) fn latest(&self, subject: &str) -> Option<&Version> {
        self.versions(subject).last()
    }

    /// With no number, the latest.
    pub(crate) fn version(&self, subject: &str, number: Option<u32>) -> Option<&Version> {
        let Some(number) = number else { return self.latest(subject) };
        let known = self.subject(subject)?;
        known.versions.iter().chain(&known.referenced).find(|version| version.version == number)
    }

    pub(crate) fn own_level(&self, subject: &str) -> Option<Level> {
        self.subject(subject)?.compatibility
    }

    /// `None` if the subject inherits the global level.
    pub(crate) fn inherited_level(&self, subject: &str) -> Option<Level> {
        self.subject(subject)?.inherited
    }

    /// The level that governs the subject, if any is known.
    pub(crate) fn level(&self, subject: &str) -> Option<Level> {
        self.own_level(subject).or(self.inherited_level(subject)).or(self.compatibility)
    }
}

/// Joins known versions with what they refer to, each once.
pub(crate) struct Sources<'a> {
    history: &'a History,
    built: HashMap<(String, u32), Arc<SchemaSource>>,
}

impl<'a> Sources<'a> {
    pub fn new(history: &'a History) -> Self {
        Self { history, built: HashMap::new() }
    }

    pub fn parse(&mut self, subject: &str, version: &Version) -> Result<Schema, String> {
        let source = self.source(subject, version)?;
        Schema::parse(&source).map_err(|error| {
            format!("version {} of {subject} cannot be parsed: {error}", version.version)
        })
    }

    pub fn source(
        &mut self,
        subject: &str,
        version: &Version,
    ) -> Result<Arc<SchemaSource>, String> {
        self.build(subject, version, 0)
    }

    fn build(
        &mut self,
        subject: &str,
        version: &Version,
        depth: usize,
    ) -> Result<Arc<SchemaSource>, String> {
        let key = (subject.to_owned(), version.version);
        if let Some(source) = self.built.get(&key) {
            return Ok(source.clone());
        }
        if depth > MAX_REFERENCE_DEPTH {
            return Err(format!(
                "the registered references of {subject} form a cycle, or go too deep"
            ));
        }
        let mut source = SchemaSource::new(version.body.schema_type, &version.body.schema);
        for reference in &version.body.references {
            let (name, number) = (in_context_of(subject, &reference.subject), reference.version);
            let target = self.history.version(&name, number.try_into().ok()).ok_or_else(|| {
                format!("version {} of {subject} refers to version {number} of {name}, which is not known", version.version)
            })?;
            source.references.push(Reference {
                name: reference.name.clone(),
                source: self.build(&name, target, depth + 1)?,
            });
        }
        Ok(self.built.entry(key).or_insert(Arc::new(source)).clone())
    }
}

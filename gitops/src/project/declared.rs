//! One subject as a manifest declares it, and where.

use std::path::PathBuf;
use std::sync::Arc;

use penstock_crds::{Compatibility, Owner, Subject};
use penstock_manifest::{Document, Place, Problem};
use penstock_registry::split_context;
use penstock_schema::compat::Level;
use penstock_schema::{Outline, ParseError, SchemaSource, SchemaType};

use crate::schema_file::Lines;

/// What the subjects of one SchemaPolicy share.
pub struct Policy {
    pub namespace: String,
    pub name: String,
    pub connection: Option<String>,
    pub owner: Option<Owner>,
    pub(crate) import_paths: Vec<PathBuf>,
    pub(crate) require_docs: bool,
    pub(crate) place: Option<Place>,
}

#[derive(Clone)]
pub struct Declared {
    /// As written.
    pub spec: Subject,
    /// The schema's text, without its references.
    pub source: SchemaSource,
    /// The subject's own level or its policy's. `None` leaves the registry's alone.
    pub level: Option<Level>,
    /// `None` for a subject of a state file.
    pub policy: Option<Arc<Policy>>,
    /// Somebody else's file that a subject imports. Other policies may register it too, in other versions.
    pub(crate) is_import: bool,
    pub(crate) outline: Outline,
    pub(crate) origin: Origin,
}

#[derive(Clone)]
pub(crate) struct Origin {
    /// `None` for a resource from the API server.
    pub document: Option<Document>,
    /// The subject's field path.
    pub at: String,
    pub schema_file: Option<PathBuf>,
    pub lines: Lines,
}

impl Declared {
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    pub fn topics(&self) -> Vec<&str> {
        topics_of(&self.spec)
    }

    pub fn connection(&self) -> Option<&str> {
        self.policy.as_ref()?.connection.as_deref()
    }

    pub fn is_key(&self) -> bool {
        self.name().ends_with("-key")
    }

    /// Where the schema names a field, or else as much of its path as it still has.
    pub(crate) fn place_of(&self, path: &str) -> Option<Place> {
        let text = &self.source.text;
        let mut offset = 0;
        for name in path.split(['.', '[', ']']).filter(|name| !name.is_empty()) {
            let mut declarations = text.match_indices(name).map(|(at, _)| at).filter(|&at| {
                let (before, after) = (&text[..at], &text[at + name.len()..]);
                let next = after.trim_start_matches('"').trim_start();
                match self.source.schema_type {
                    SchemaType::Avro => {
                        before.trim_end_matches(['"', ':', ' ']).ends_with("\"name")
                            && after.starts_with('"')
                    }
                    SchemaType::Json => before.ends_with('"') && next.starts_with(':'),
                    SchemaType::Protobuf => {
                        before.ends_with(char::is_whitespace) && next.starts_with(['=', '{'])
                    }
                }
            });
            match declarations.clone().find(|&at| at > offset).or_else(|| declarations.next()) {
                Some(at) => offset = at,
                None => break,
            }
        }
        self.origin.line(text, text[..offset].matches('\n').count() + 1)
    }
}

impl Origin {
    pub fn new(document: Option<&Document>, at: String, schema_file: Option<PathBuf>) -> Self {
        Self { document: document.cloned(), at, schema_file, lines: Lines::default() }
    }

    /// The place of one of the subject's fields, such as `.references[0]`.
    pub fn place(&self, field: &str) -> Option<Place> {
        Some(self.document.as_ref()?.place(&format!("{}{field}", self.at)))
    }

    pub fn problem(&self, field: &str, message: impl ToString) -> Problem {
        Problem {
            place: self.place(field),
            field: format!("{}{field}", self.at),
            message: message.to_string(),
        }
    }

    pub fn schema_problem(&self, text: &str, error: ParseError) -> Problem {
        let line = error.line.filter(|_| error.reference.is_none());
        let place = self.line(text, line.unwrap_or(1));
        let message =
            if place.is_some() && line.is_some() { error.message } else { error.to_string() };
        let field =
            if self.schema_file.is_some() { String::new() } else { format!("{}.schema", self.at) };
        Problem { place, field, message }
    }

    fn line(&self, text: &str, line: usize) -> Option<Place> {
        if let Some(file) = &self.schema_file {
            return Some(self.lines.place(file, line));
        }
        // A schema of several lines is taken to be a block, which starts below its key.
        let key = self.place(".schema")?;
        Some(if text.contains('\n') { Place { line: key.line + line as u64, ..key } } else { key })
    }
}

/// The topics that carry a subject's schema.
pub fn topics_of(subject: &Subject) -> Vec<&str> {
    match &subject.topics {
        Some(topics) => topics.iter().map(String::as_str).collect(),
        None => topic_of(&subject.name).into_iter().collect(),
    }
}

/// The topic that a subject is named after, if it is.
pub fn topic_of(subject: &str) -> Option<&str> {
    let (_, name) = split_context(subject);
    name.strip_suffix("-value").or_else(|| name.strip_suffix("-key"))
}

pub(crate) fn level(written: Compatibility) -> Level {
    match written {
        Compatibility::None => Level::None,
        Compatibility::Backward => Level::Backward,
        Compatibility::BackwardTransitive => Level::BackwardTransitive,
        Compatibility::Forward => Level::Forward,
        Compatibility::ForwardTransitive => Level::ForwardTransitive,
        Compatibility::Full => Level::Full,
        Compatibility::FullTransitive => Level::FullTransitive,
    }
}

//! One YAML or JSON document, which can say where each of its fields is.

mod kind;
mod mistake;
#[cfg(test)]
mod tests;
mod tree;
mod typed;

use std::{fmt, path::Path, sync::Arc};

pub use kind::Kind;
use serde::de::DeserializeOwned;
use serde_saphyr::Location;
use tree::{Node, Tree};

use crate::{Place, Problem, Problems};

/// It has no `Debug`, since it may be a Secret.
#[derive(Clone)]
pub struct Document {
    source: Arc<Source>,
    root: Arc<Node>,
    kind: Kind,
}

/// A text and where it came from.
pub(crate) struct Source {
    pub name: Arc<str>,
    pub path: Option<Box<Path>>,
    pub text: String,
}

impl Source {
    /// The text's documents, with each item of a `List` as one.
    pub fn documents(self, problems: &mut Problems) -> Vec<Document> {
        let mut pending = tree::parse(&self.text).unwrap_or_else(|(location, message)| {
            problems.push(Problem {
                place: Some(self.place(location)),
                field: String::new(),
                message,
            });
            Vec::new()
        });
        pending.reverse();
        let source = Arc::new(self);
        let mut documents = Vec::new();
        while let Some(root) = pending.pop() {
            let mut document =
                Document { source: source.clone(), root: Arc::new(root), kind: Kind::None };
            let kind = document.text("kind");
            if let Some(Tree::List(items)) = document.node("items").map(|node| &node.value)
                && kind.is_some_and(|kind| kind.ends_with("List"))
            {
                pending.extend(items.iter().rev().cloned());
                continue;
            }
            match kind::classify(document.text("apiVersion"), kind) {
                Ok(kind) => {
                    document.kind = kind;
                    problems.extend(document.local_tags());
                    documents.push(document);
                }
                Err((field, message)) => problems.push(document.problem(field, message)),
            }
        }
        documents
    }

    fn place(&self, location: Location) -> Place {
        Place { file: self.name.clone(), line: location.line(), column: location.column() }
    }
}

impl Document {
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The name of its file, as messages give it.
    pub fn file(&self) -> &str {
        &self.source.name
    }

    /// `None` unless it was read from a file.
    pub fn path(&self) -> Option<&Path> {
        self.source.path.as_deref()
    }

    /// Reads the whole document. An unknown field is a problem, which `flatten` and `untagged` in `T` would hide.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Problems> {
        let mut problems = Problems::new();
        let value = self.read("", &mut problems);
        problems.finish(value)
    }

    /// Reads one field, or with `""` the whole document. `None` if it is absent, null or of the wrong form.
    /// Unknown fields are noted, yet the value comes back, so that later checks can add their findings.
    pub fn read<T: DeserializeOwned>(&self, field: &str, problems: &mut Problems) -> Option<T> {
        let node = self.node(field).filter(|node| !matches!(node.value, Tree::Null))?;
        let mut found = Problems::new();
        let value = typed::read(node, field, &mut found);
        problems.extend(self.locate(found));
        value
    }

    /// A field's value, if it is a string.
    pub fn text(&self, field: &str) -> Option<&str> {
        match &self.node(field)?.value {
            Tree::Text(text) => Some(text),
            _ => None,
        }
    }

    /// A field as compact JSON, each number with the digits that were typed.
    pub fn json_text(&self, field: &str) -> Option<String> {
        let mut json = String::new();
        tree::write_json(self.node(field)?, &self.source.text, &mut json);
        Some(json)
    }

    pub fn to_json(&self) -> serde_json::Value {
        self.parse().unwrap_or_default()
    }

    /// Where a field's name is or, if it is absent, its nearest parent's.
    pub fn place(&self, field: &str) -> Place {
        self.source.place(tree::follow(&self.root, field).0)
    }

    pub fn problem(&self, field: &str, message: impl fmt::Display) -> Problem {
        Problem {
            place: Some(self.place(field)),
            field: field.into(),
            message: message.to_string(),
        }
    }

    /// Gives a place in this document to each problem that has none.
    pub fn locate(&self, problems: Problems) -> Problems {
        let located = |mut problem: Problem| {
            problem.place.get_or_insert_with(|| self.place(&problem.field));
            problem
        };
        problems.into_iter().map(located).collect()
    }

    /// YAML reads `filter: !has(value.x)` as no filter, and `! has(value.x)` as its opposite.
    /// Other tools' files may well use tags.
    pub fn local_tags(&self) -> Vec<Problem> {
        let mut fields = Vec::new();
        if matches!(
            self.kind,
            Kind::Pipe | Kind::PipePool | Kind::SchemaPolicy | Kind::PipeTest | Kind::Ingest
        ) {
            tree::local_tags(&self.root, "", &mut fields);
        }
        let message =
            "YAML takes a leading `!` for a tag and drops it; put the whole value in quotes";
        fields.iter().map(|field| self.problem(field, message)).collect()
    }

    fn node(&self, field: &str) -> Option<&Node> {
        tree::follow(&self.root, field).1
    }
}

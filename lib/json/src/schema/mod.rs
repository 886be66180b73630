//! Checks JSON against a JSON Schema, in bounded time and memory.
//!
//! The `jsonschema` crate carries out the keywords. It reads the record through [`Indexed`], which takes 12 bytes for a
//! value where a tree takes hundreds, and which meters each access.

mod document;
mod meter;
mod node;

use std::sync::Arc;

use document::{Document, MAX_DEPTH, MAX_TOKENS};
use jsonschema::{Retrieve, ValidationOptions};
use meter::metered;
pub use node::Indexed;

/// Why it is not known whether a value satisfies its schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unchecked {
    #[error("it is not JSON")]
    NotJson,
    #[error("it is nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("it has more than {MAX_TOKENS} values and names")]
    TooManyValues,
    #[error("a number in it is beyond the range of a double")]
    HugeNumber,
    #[error("its schema takes too many steps on it")]
    TooCostly,
}

/// The first rule that a value breaks. The default is the schema as a whole.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Violation {
    /// A JSON pointer to the keyword, in the document that holds it.
    pub keyword: String,
    /// The same from the schema's root, through each `$ref`.
    pub way_to_keyword: String,
    /// The place in the value and what is wrong there. It quotes the value.
    pub detail: Option<String>,
    /// The same with the names of members, but no value.
    pub summary: Option<String>,
}

/// What [`Validator::new`] takes is built with these.
pub fn options<'i>() -> ValidationOptions<'i, Arc<dyn Retrieve>, Indexed> {
    jsonschema::options_for()
}

#[derive(Debug)]
pub struct Validator(jsonschema::Validator<Indexed>);

impl Validator {
    pub fn new(compiled: jsonschema::Validator<Indexed>) -> Self {
        Self(compiled)
    }

    /// `json` is valid JSON. Of a repeated name the last member counts, and half a surrogate pair counts as U+FFFD.
    pub fn accepts(&self, json: &[u8]) -> Result<bool, Unchecked> {
        let document = Document::index(json)?;
        metered(json.len(), || self.0.is_valid(document.root()))
    }

    /// For JSON that was not accepted. The library builds an error for each way in which each branch of an `anyOf` fails,
    /// and in a recursive schema they double with each level. If they grow too many, no keyword is named.
    pub fn explain(&self, json: &[u8]) -> Violation {
        let first_error = |document: Document<'_>| {
            let describe = |error: jsonschema::ValidationError<'_>| Violation {
                keyword: error.schema_path().to_string(),
                way_to_keyword: error.evaluation_path().to_string(),
                detail: Some(format!("#{}: {error}", error.instance_path())),
                summary: Some(format!("#{}: {}", error.instance_path(), error.masked())),
            };
            metered(json.len(), || self.0.validate(document.root()).err().map(describe))
        };
        Document::index(json).and_then(first_error).ok().flatten().unwrap_or_default()
    }
}

//! Why a record is bad. Messages name schemas, fields and settings, and never quote a key or value.

use std::borrow::Cow;
use std::fmt;

use crate::{MAX_DECODED_BYTES, MAX_DEPTH, SchemaId};

/// How many of a path's innermost fields a message shows.
const MAX_PATH_FIELDS: usize = 8;

pub(crate) type Result<T = ()> = std::result::Result<T, DecodeError>;

/// Boxed, so that the decoders' results fit in a register.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct DecodeError(Box<Details>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Details {
    message: Cow<'static, str>,
    /// Innermost first.
    path: Vec<String>,
    /// Whether the record's format could not be named at all.
    unrecognised: bool,
}

impl DecodeError {
    /// The registry says that it has no such schema.
    pub fn unknown_schema(id: &SchemaId) -> Self {
        Self::unrecognised(format!("the registry does not know schema {id}"))
    }

    /// The record's schema cannot be parsed, or is past a limit.
    pub fn invalid_schema(reason: impl fmt::Display) -> Self {
        Self::new(format!("the record's schema cannot be used: {reason}"))
    }

    #[cold]
    pub(crate) fn new(message: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(Details { message: message.into(), path: Vec::new(), unrecognised: false }))
    }

    pub(crate) fn unrecognised(message: impl Into<Cow<'static, str>>) -> Self {
        let mut error = Self::new(message);
        error.0.unrecognised = true;
        error
    }

    #[cold]
    pub(crate) fn truncated() -> Self {
        Self::new("the data ends in the middle of a value")
    }

    #[cold]
    pub(crate) fn too_deep() -> Self {
        Self::new(format!("the record is nested more than {MAX_DEPTH} deep"))
    }

    #[cold]
    pub(crate) fn too_large() -> Self {
        Self::new(format!("the record is larger than {} MiB when decoded", MAX_DECODED_BYTES >> 20))
    }

    #[cold]
    pub(crate) fn in_field(mut self, name: &str) -> Self {
        match self.0.path.len() {
            ..MAX_PATH_FIELDS => self.0.path.push(name.to_owned()),
            MAX_PATH_FIELDS => self.0.path.push("..".to_owned()),
            _ => {}
        }
        self
    }

    pub(crate) fn is_unrecognised(&self) -> bool {
        self.0.unrecognised
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.path.is_empty() {
            let path: Vec<_> = self.0.path.iter().rev().map(String::as_str).collect();
            write!(f, "field {}: ", path.join("."))?;
        }
        f.write_str(&self.0.message)
    }
}

//! Why a value does not fit a type, and where in its record it stands.

use std::fmt;

use penstock_json::{NotJson, schema::Unchecked};

use super::Token;

/// Its `Display` shows the schema's names and nothing from the record, so it may be logged.
#[derive(Clone, PartialEq, Eq)]
pub struct SchemaMismatch(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    problem: Problem,
    path: String,
    unknown_member: Option<String>,
    /// Where and how a JSON Schema is broken, with no value.
    violation: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("is not valid JSON")]
    NotJson,
    #[error("is {found}, not {expected}")]
    WrongType { expected: &'static str, found: Token },
    #[error("is not {0}")]
    Malformed(&'static str),
    #[error("is out of its type's range")]
    OutOfRange,
    #[error("has more digits than its type keeps")]
    Inexact,
    #[error("is not {0} bytes long")]
    WrongLength(usize),
    #[error("is missing, and has no default")]
    Missing,
    #[error("is missing, and the schema's default for it is invalid")]
    InvalidDefault,
    #[error("is given twice")]
    Repeated,
    #[error("is given beside another field of its oneof")]
    SecondOfOneof,
    #[error("has a field that the schema lacks")]
    UnknownField,
    #[error("fits no branch of its union")]
    NoBranch,
    #[error("is nested too deeply")]
    TooDeep,
    #[error("takes too many tries to match with the schema's unions and defaults")]
    TooCostly,
    #[error("breaks the schema's rule at {0}")]
    BreaksRule(String),
    #[error("cannot be validated: {0}")]
    Unchecked(Unchecked),
    #[error("would take more than {limit} {unit}")]
    TooLarge { limit: usize, unit: &'static str },
}

impl SchemaMismatch {
    pub fn unknown_field(name: &str) -> Self {
        let mut mismatch = Self::from(Problem::UnknownField);
        mismatch.0.unknown_member = Some(name.to_owned());
        mismatch
    }

    pub(crate) fn with_violation(mut self, violation: Option<String>) -> Self {
        self.0.violation = violation;
        self
    }

    pub fn problem(&self) -> &Problem {
        &self.0.problem
    }

    /// The name behind [`Problem::UnknownField`]. It comes from the record, so only a dead letter may show it.
    pub fn unknown_member(&self) -> Option<&str> {
        self.0.unknown_member.as_deref()
    }

    /// It has names from the record, so only a dead letter or the record's own sender may be shown it.
    pub fn detail(&self) -> Option<String> {
        self.unknown_member()
            .map(|name| format!("the field is {name:?}"))
            .or(self.0.violation.clone())
    }

    /// `name` must come from the schema.
    pub fn in_field(self, name: &str) -> Self {
        self.below(format_args!(".{name}"))
    }

    /// A map's keys are record contents, so the path shows `*`.
    pub fn in_map(self) -> Self {
        self.in_field("*")
    }

    pub(crate) fn in_item(self, index: usize) -> Self {
        self.below(format_args!("[{index}]"))
    }

    fn below(mut self, step: fmt::Arguments<'_>) -> Self {
        self.0.path = format!("{step}{}", self.0.path);
        self
    }
}

impl From<Problem> for SchemaMismatch {
    #[cold]
    fn from(problem: Problem) -> Self {
        Self(Box::new(Details {
            problem,
            path: String::new(),
            unknown_member: None,
            violation: None,
        }))
    }
}

impl From<NotJson> for SchemaMismatch {
    #[cold]
    fn from(_: NotJson) -> Self {
        Problem::NotJson.into()
    }
}

impl fmt::Display for SchemaMismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "value{} {}", self.0.path, self.0.problem)
    }
}

impl fmt::Debug for SchemaMismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for SchemaMismatch {}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "null",
            Self::Boolean => "a boolean",
            Self::Number => "a number",
            Self::String => "a string",
            Self::Array => "an array",
            Self::Object => "an object",
        })
    }
}

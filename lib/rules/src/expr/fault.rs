//! Why an expression has no result for a record.

use std::fmt::Display;

use super::value::Value;

pub(crate) type Result<T> = std::result::Result<T, Box<Fault>>;

#[derive(Debug)]
pub(crate) struct Fault {
    /// Made only of the expression's own words and the names of types.
    pub reason: String,
    /// The part of the record that was at fault.
    pub detail: Option<String>,
}

pub(crate) fn fault(reason: impl Into<String>) -> Box<Fault> {
    Box::new(Fault { reason: reason.into(), detail: None })
}

pub(super) fn fault_with(reason: impl Into<String>, detail: impl Display) -> Box<Fault> {
    Box::new(Fault { reason: reason.into(), detail: Some(detail.to_string()) })
}

pub(super) fn expected(wanted: &str, found: &Value<'_>) -> Box<Fault> {
    fault(format!("expected {wanted}, found {}", found.described()))
}

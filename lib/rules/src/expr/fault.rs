//! Why an expression has no result for a record.

use std::{cell::Cell, fmt::Display};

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

/// What all the expressions may spend on one record: a unit for each step, and for each 16 bytes read or made.
pub(crate) struct Budget(Cell<usize>);

impl Budget {
    pub fn for_record(length: usize) -> Self {
        Self(Cell::new(1_000_000 + 2 * length))
    }

    /// Once it has failed it always fails, so `||` and `&&` cannot get past it.
    #[inline]
    pub fn spend(&self, units: usize) -> Result<()> {
        self.0.set(self.0.get().saturating_sub(units));
        if self.0.get() == 0 { Err(fault("the record's cost budget is spent")) } else { Ok(()) }
    }

    pub fn spend_bytes(&self, bytes: usize) -> Result<()> {
        self.spend(1 + bytes / 16)
    }
}

//! Checks that several parts of a manifest share.
//!
//! A check of one value returns the message; a check of a block is given its field path, `at`, and the problems so far.

mod connection;
mod names;
mod properties;
mod urls;

use std::{collections::HashSet, hash::Hash};

pub(crate) use connection::*;
pub use names::topic;
pub(crate) use names::*;
pub(crate) use properties::same_property;
pub use urls::apicurio_root;
pub(crate) use urls::*;

use crate::Problems;

/// Each choice is a field's name and whether it is set.
pub(crate) fn exactly_one(choices: &[(&str, bool)]) -> Result<(), String> {
    let names = |only_set: bool| -> Vec<_> {
        choices
            .iter()
            .filter(|(_, set)| *set || !only_set)
            .map(|(name, _)| format!("`{name}`"))
            .collect()
    };
    match &names(true)[..] {
        [_] => Ok(()),
        [] => Err(format!("set one of {}", names(false).join(", "))),
        set => Err(format!("set only one of {}", set.join(", "))),
    }
}

/// Notes each item that repeats an earlier one, at the field that `field` gives for its index.
pub(crate) fn distinct<T: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    field: impl Fn(usize) -> String,
    problems: &mut Problems,
) {
    let mut seen = HashSet::new();
    for (index, item) in items.into_iter().enumerate() {
        if !seen.insert(item) {
            problems.add(field(index), "repeats an earlier one");
        }
    }
}

pub(crate) fn target_schema(
    schema: &penstock_crds::TargetSchema,
    at: &str,
    problems: &mut Problems,
) {
    if schema.subject.is_empty() {
        problems.add(format!("{at}.subject"), "must not be empty");
    }
    problems.check(format!("{at}.version"), not_zero(schema.version));
}

/// For a count, size or duration that may be left out but not be zero.
pub(crate) fn not_zero<T: Default + PartialEq>(amount: Option<T>) -> Result<(), &'static str> {
    if amount == Some(T::default()) { Err("must be more than zero") } else { Ok(()) }
}

//! Judges a new schema against earlier versions, as Confluent's registry does, and says how to mend each break.
//!
//! [`check`] gives the registry's verdict and no stricter. [`hazards`] finds what that verdict misses.

mod avro;
mod avro_flaws;
mod hazard;
mod json;
mod level;
mod protobuf;
mod protobuf_numbers;
mod solve;
#[cfg(test)]
mod tests;

use std::{collections::HashSet, fmt};

pub use hazard::{Hazard, HazardKind, hazards};
pub use level::{Direction, Level, UnknownLevel};

use crate::Schema;

/// One reason why a reader cannot read a writer's data.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Break {
    /// Such as `items[].price`, or `Order.total` in Protobuf. Empty for the schema as a whole.
    pub path: String,
    pub problem: String,
    pub remedy: String,
}

impl fmt::Display for Break {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => out.write_str(&self.problem),
            path => write!(out, "`{path}`: {}", self.problem),
        }
    }
}

/// A break between the new schema and an earlier version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Incompatibility {
    /// The index of the newest version that shows the break.
    pub against: usize,
    pub detail: Break,
}

/// Every break between `new` and those of the `earlier` versions, oldest first, that the level covers.
pub fn check(level: Level, earlier: &[&Schema], new: &Schema) -> Vec<Incompatibility> {
    let covered = if level.is_transitive() { earlier.len() } else { 1 };
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    for (against, &old) in earlier.iter().enumerate().rev().take(covered) {
        for &direction in level.directions() {
            let fresh = breaks(old, new, direction)
                .into_iter()
                .filter(|detail| seen.insert(detail.clone()));
            found.extend(fresh.map(|detail| Incompatibility { against, detail }));
        }
    }
    found
}

/// The breaks between two versions, one way round.
pub fn breaks(old: &Schema, new: &Schema, direction: Direction) -> Vec<Break> {
    match direction.old_and_new(old, new) {
        (Schema::Avro(writer), Schema::Avro(reader)) => avro::breaks(writer, reader, direction),
        (Schema::Protobuf(writer), Schema::Protobuf(reader)) => {
            protobuf::breaks(&writer.file, &reader.file, direction)
        }
        (Schema::Json(writer), Schema::Json(reader)) => json::breaks(writer, reader, direction),
        _ => vec![Break {
            path: String::new(),
            problem: format!(
                "the schema's type changes from {} to {}",
                old.schema_type(),
                new.schema_type()
            ),
            remedy: "use a new subject".into(),
        }],
    }
}

/// What [`Schema::parse`] tolerates in a registered schema, and a new one must not have.
pub fn flaws(schema: &Schema) -> Vec<String> {
    match schema {
        Schema::Avro(schema) => avro_flaws::flaws(schema),
        Schema::Json(schema) => match schema.meta_flaws() {
            flaws if flaws.is_empty() => json::flaws(schema),
            flaws => flaws,
        },
        Schema::Protobuf(_) => Vec::new(),
    }
}

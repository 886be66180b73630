//! Checks a JSON Schema against the meta-schema of its draft.

use std::collections::HashMap;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, ValidationError};
use serde_json::value::RawValue;

use super::JsonSchema;
use crate::error::line_at;
use crate::source::without_comments;

impl JsonSchema {
    /// Each begins with the JSON pointer to what is wrong, in backticks.
    pub(crate) fn meta_flaws(&self) -> Vec<String> {
        // A registry takes a schema that names no known draft for draft 7.
        let (draft, validator) = match Draft::Draft7.detect(&self.document) {
            Draft::Draft4 => ("4", jsonschema::draft4::meta::validator()),
            Draft::Draft6 => ("6", jsonschema::draft6::meta::validator()),
            Draft::Draft201909 => ("2019-09", jsonschema::draft201909::meta::validator()),
            Draft::Draft202012 => ("2020-12", jsonschema::draft202012::meta::validator()),
            _ => ("7", jsonschema::draft7::meta::validator()),
        };
        let mut causes = Vec::new();
        for error in validator.iter_errors(&self.document) {
            explain(&error, &mut causes);
        }
        // Each vocabulary of a later draft repeats the same complaint.
        causes.dedup_by(|one, other| one.0 == other.0);
        let flaw = |(pointer, cause)| {
            format!("`{pointer}` is not valid in JSON Schema draft {draft}: {cause}")
        };
        causes.into_iter().map(flaw).collect()
    }
}

/// Adds the pointer and words of each cause. Where several forms are allowed, the one that matched furthest is meant.
fn explain(error: &ValidationError, causes: &mut Vec<(String, String)>) {
    let pointer = error.instance_path().to_string();
    match error.kind() {
        // A registry reads a `pattern` as Java does, and is lenient with URIs.
        ValidationErrorKind::Format { .. } => {}
        ValidationErrorKind::AnyOf { context } => {
            let reach = |errors: &&Vec<ValidationError>| {
                let of_one = |error: &ValidationError| {
                    let is_other_form = matches!(error.kind(), ValidationErrorKind::Type { .. });
                    (error.instance_path().as_str().len(), !is_other_form)
                };
                errors.iter().map(of_one).max()
            };
            let furthest = context.iter().rev().max_by_key(reach);
            furthest.into_iter().flatten().for_each(|error| explain(error, causes));
        }
        _ if error.instance().is_object() || error.instance().is_array() => {
            causes.push((pointer, error.masked_with("the value").to_string()))
        }
        _ => causes.push((pointer, error.to_string())),
    }
}

/// The line, counted from 1, on which the value at a JSON pointer begins.
pub fn line_of(text: &str, pointer: &str) -> Option<usize> {
    let plain = String::from_utf8(without_comments(text)).ok()?;
    let mut value = plain.as_str();
    for step in pointer.split('/').skip(1) {
        value = match serde_json::from_str::<HashMap<String, &RawValue>>(value) {
            Ok(members) => *members.get(&step.replace("~1", "/").replace("~0", "~"))?,
            Err(_) => *serde_json::from_str::<Vec<&RawValue>>(value)
                .ok()?
                .get(step.parse::<usize>().ok()?)?,
        }
        .get();
    }
    Some(line_at(&plain, value.as_ptr().addr() - plain.as_ptr().addr()))
}

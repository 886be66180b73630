//! Rules that shape and judge records.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Tombstones {
    Send,
    Skip,
}

/// Set one operation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MapStep {
    /// Field paths, each with the CEL expression that gives its new value. New fields are added in alphabetical order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set: Option<BTreeMap<String, String>>,
    /// Field paths to remove. One that is absent makes a bad record, unless it ends in `?`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remove: Option<Vec<String>>,
    /// Field paths, each with its new path. One that is absent makes a bad record, unless it ends in `?`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rename: Option<BTreeMap<String, String>>,
    /// Field paths to keep; all others are removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep: Option<Vec<String>>,
    /// A CEL expression whose result becomes the whole value, such as `fromJson(value)`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replace: Option<String>,
    /// Moves the fields of nested objects to the top, under joined names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flatten: Option<Flatten>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Flatten {
    /// What joins the names, such as `_` for `customer_email`.
    pub separator: String,
}

/// Set a `name`, and `expect` or `jsonSchema`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QualityRule {
    /// Names the rule in metrics and status.
    pub name: String,
    /// A CEL expression that should be true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<String>,
    /// The text of a JSON Schema that the value should satisfy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json_schema: Option<String>,
    /// What happens to a record that fails: `Count` (the default), `DeadLetter` or `Drop`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub on_failure: OnFailure,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    #[default]
    Count,
    DeadLetter,
    Drop,
}

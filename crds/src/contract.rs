//! The rules and metadata of a data contract, spelled as Confluent's registry spells them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The rules that Confluent's serializers and deserializers carry out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuleSet {
    /// Rules on a record's fields, such as a condition or field encryption.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub domain_rules: Vec<ContractRule>,
    /// Rules that turn a record of one version into another.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub migration_rules: Vec<ContractRule>,
    /// Rules on a record's encoded bytes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub encoding_rules: Vec<ContractRule>,
    /// Where the rules are carried out. Default: `ALL`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enable_at: Option<RulePlace>,
}

/// One rule of a data contract.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContractRule {
    /// Its name, which is unique in its list.
    pub name: String,
    /// What it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doc: Option<String>,
    /// Whether it changes a record or tests it. Default: `TRANSFORM`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<RuleKind>,
    /// When it applies. Default: `WRITEREAD`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<RuleMode>,
    /// Its executor, such as `ENCRYPT` or `CEL`.
    #[serde(rename = "type")]
    pub rule_type: String,
    /// The tags of the fields that it applies to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// The executor's settings.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub params: BTreeMap<String, String>,
    /// The executor's expression.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expr: Option<String>,
    /// The action after it succeeds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_success: Option<String>,
    /// The action after it fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_failure: Option<String>,
    /// Switches it off. Default: false.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub disabled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum RuleKind {
    Transform,
    Condition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum RuleMode {
    Write,
    Read,
    WriteRead,
    Upgrade,
    Downgrade,
    UpDown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum RulePlace {
    All,
    Client,
    Gateway,
    Server,
    None,
}

/// What a registry keeps about a schema, outside its text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SchemaMetadata {
    /// The tags of each field, by its path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, Vec<String>>,
    /// Any names and values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: BTreeMap<String, String>,
    /// The properties that the registry stores encrypted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sensitive: Vec<String>,
}

//! The `SchemaPolicy` resource: the subjects that a team owns, their schemas and who reads them.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{RuleSet, SchemaMetadata};

/// Declares Schema Registry subjects: their schemas, compatibility level, owner and readers.
/// Deleting a policy never deletes a subject.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "penstock.dev",
    version = "v1alpha1",
    kind = "SchemaPolicy",
    plural = "schemapolicies",
    doc = "Registers schemas, and holds back a change that would break a reader.",
    namespaced,
    status = "SchemaPolicyStatus",
    derive = "PartialEq"
)]
#[serde(rename_all = "camelCase")]
pub struct SchemaPolicySpec {
    /// The chart connection whose registry holds the subjects. Default: `default`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
    /// Who answers for these subjects. A policy without an owner is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    /// The level of every subject that sets none of its own. Default: the registry's level is left alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compatibility: Option<Compatibility>,
    /// What the schemas must meet, beyond compatibility.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<PolicyRules>,
    /// Folders, relative to the manifest, in which Protobuf imports are found that no subject declares.
    /// The cluster refuses them: `penstock render` turns them into `imports`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "size(self) == 0",
        "message": "the cluster cannot read `importPaths`, so apply the output of `penstock render`"
    }]))]
    pub import_paths: Vec<String>,
    /// The files that `penstock render` found in `importPaths`. Unlike a subject, one may be in several policies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub imports: Vec<Import>,
    /// The subjects. They are registered in the order of their references, and only if all of them pass.
    /// A policy needs at least one of these, or of `consumes`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000))]
    pub subjects: Vec<Subject>,
    /// What this team reads of any subject in the registry. The subject's owner cannot remove or retype those fields.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000))]
    pub consumes: Vec<Consumption>,
}

/// The team that owns the subjects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Owner {
    /// The team's name.
    #[schemars(length(min = 1))]
    pub team: String,
    /// How to reach the team: an address, a channel or a URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contact: Option<String>,
}

/// What the schemas must meet, beyond compatibility.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyRules {
    /// Every record, field and enum needs documentation: `doc` in Avro, a comment in Protobuf,
    /// `description` in JSON Schema. Default: false.
    #[serde(default)]
    pub require_docs: bool,
}

/// One subject and its newest schema.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.schema) && !has(self.schemaFile)",
    "message": "a subject needs `schema`; the cluster cannot read `schemaFile`, so apply the output of `penstock render`"
}]))]
pub struct Subject {
    /// The subject's name in the registry, such as `orders-value`.
    #[schemars(length(min = 1))]
    pub name: String,
    /// The topics that carry this schema. Default: the name less `-value` or `-key`, if it ends so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topics: Option<Vec<String>>,
    /// The schema's language. Default: by the extension of `schemaFile`, or else `AVRO`.
    #[serde(rename = "type", default, skip_serializing_if = "Option::is_none")]
    pub schema_type: Option<SchemaType>,
    /// Overrides the policy's level for this subject.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compatibility: Option<Compatibility>,
    /// The schema's text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// A file, relative to the manifest, in place of `schema`: `.avsc`, `.avro`, `.avdl`, `.proto`, `.json` or `.yaml`.
    /// The cluster refuses it: `penstock render` inlines the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_file: Option<String>,
    /// The Protobuf message that its records are. Default: a guess, from the fields that each reader names.
    /// For an Avro IDL file, the type that is registered. Default: its main schema, or its only outermost type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_type: Option<String>,
    /// Other subjects whose types this schema uses. Among declared subjects they are inferred.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<Reference>,
    /// The rules of a Confluent data contract. Default: those of the latest version; `{}` removes them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule_set: Option<RuleSet>,
    /// The metadata of a Confluent data contract. Default: that of the latest version; `{}` removes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<SchemaMetadata>,
    /// The applications that write this schema, for the catalog.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub producers: Vec<Producer>,
    /// The applications that read this schema. Pipes are found by their topics and need no entry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub consumers: Vec<Consumer>,
    /// Marks the subject as on its way out. `penstock check` then lists the readers still on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deprecated: Option<Deprecation>,
    /// Changes that a registry passes, that Penstock refuses, and that the owner accepts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<Waiver>,
}

/// Somebody else's Protobuf file, which a subject imports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Import {
    /// The subject that it is registered under: its import path.
    #[schemars(length(min = 1))]
    pub name: String,
    /// The file's text.
    pub schema: String,
    /// What it imports in turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<Reference>,
}

/// A use of another subject's schema.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reference {
    /// What the schema calls it: an Avro full name, a Protobuf import path or a JSON Schema `$ref`.
    pub name: String,
    /// The subject that holds it.
    pub subject: String,
    /// Pins one version. Default, or -1: the subject's declared schema, or else its latest version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<i32>,
}

/// An application that writes a subject.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Producer {
    /// The application's name.
    pub name: String,
    /// How to reach its team.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contact: Option<String>,
}

/// An application that reads a subject.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Consumer {
    /// The application's name.
    pub name: String,
    /// How to reach its team. It is shown when a change would break the application.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contact: Option<String>,
    /// The dotted paths that it reads, such as `customer.id`. Removing or retyping one is refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    /// The Protobuf message that it reads. Default: the subject's `messageType`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_type: Option<String>,
}

/// An application of this team, and the subject that it reads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Consumption {
    /// The subject's name in the registry.
    #[schemars(length(min = 1))]
    pub subject: String,
    /// The application's name.
    pub name: String,
    /// How to reach its team. Default: the `contact` of the policy's owner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contact: Option<String>,
    /// The dotted paths that it reads, such as `customer.id`. Removing or retyping one is refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    /// The Protobuf message that it reads. Default: the subject's `messageType`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_type: Option<String>,
}

/// Marks a subject as on its way out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Deprecation {
    /// The subject that readers should move to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced_by: Option<String>,
}

/// Accepts one change. It never overrides the compatibility level, nor the removal of a field that is read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Waiver {
    /// The kind of change, as `penstock check` names it.
    pub change: WaivedChange,
    /// The field, as `penstock check` names it, or a pattern in which `*` stands for any text. `KeySchema` takes none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// Why the change is safe, for whoever reviews it.
    #[schemars(length(min = 1))]
    pub reason: String,
}

/// A change that a registry passes although it corrupts, renames or retypes values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WaivedChange {
    DecimalScale,
    TimeUnit,
    LogicalType,
    FieldRenamed,
    FieldRenumbered,
    FieldRetyped,
    NumberReused,
    KeySchema,
    IntegerRange,
    SymbolRemoved,
    SymbolAdded,
    OlderRecords,
    SchemaMismatch,
    UnknownChange,
}

/// A schema language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum SchemaType {
    #[default]
    Avro,
    Protobuf,
    Json,
}

/// `BACKWARD`: the new schema reads the latest version's data. `FORWARD`: the latest version reads the
/// new schema's data. `FULL`: both. `_TRANSITIVE` covers every version. `NONE` checks nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Compatibility {
    None,
    Backward,
    BackwardTransitive,
    Forward,
    ForwardTransitive,
    Full,
    FullTransitive,
}

impl fmt::Display for Compatibility {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// What the registry holds for the policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SchemaPolicyStatus {
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready` is true once the registry holds every subject as declared.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// One entry for each declared subject.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subjects: Vec<SubjectStatus>,
}

/// One subject as the registry holds it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SubjectStatus {
    /// The subject's name.
    pub name: String,
    /// The schema id of its latest version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<u32>,
    /// Its latest version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    /// The Pipes and declared consumers that read it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readers: Vec<String>,
    /// Why the declared schema is refused or held, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What is wrong, and how to mend it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

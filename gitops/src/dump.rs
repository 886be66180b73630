//! Writes what a registry holds as a state file or as SchemaPolicies.
//!
//! A subject that inherits its level is written with none, so that applying the dump pins nothing.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use penstock_crds::API_VERSION;
use penstock_registry::{Body, Contract, Reference, in_context_of};
use penstock_schema::SchemaType;
use penstock_schema::compat::Level;
use serde::Serialize;
use serde_json::{Value, json};

use crate::history::History;
use crate::project::topic_of;
use crate::render::yaml;

/// What all the policies that one command writes have in common.
pub struct PolicyHeader<'a> {
    pub owner: &'a str,
    pub namespace: Option<&'a str>,
    pub connection: Option<&'a str>,
}

impl PolicyHeader<'_> {
    /// `fields` is an object with the rest of the spec.
    pub(crate) fn manifest(&self, name: &str, fields: Value) -> String {
        let metadata = without_nulls(json!({"name": name, "namespace": self.namespace}));
        let mut spec = json!({"connection": self.connection, "owner": {"team": self.owner}});
        for (field, value) in fields.as_object().into_iter().flatten() {
            spec[field] = value.clone();
        }
        let spec = without_nulls(spec);
        yaml(
            &json!({"apiVersion": API_VERSION, "kind": "SchemaPolicy", "metadata": metadata, "spec": spec}),
        )
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    name: &'a str,
    #[serde(rename = "type")]
    schema_type: SchemaType,
    #[serde(skip_serializing_if = "Option::is_none")]
    compatibility: Option<Level>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema_file: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    references: Vec<Value>,
    #[serde(flatten)]
    contract: Contract,
}

impl History {
    pub fn to_json(&self) -> String {
        format!("{:#}\n", json!(self))
    }

    /// The latest versions, in the form of schema-registry-gitops.
    pub fn to_state_file(&self) -> String {
        yaml(&without_nulls(
            json!({"compatibility": self.compatibility, "normalize": self.normalize, "subjects": self.entries(true)}),
        ))
    }

    /// The latest versions, with a policy for each topic, so that each can be handed to its team.
    pub fn to_manifests(&self, header: &PolicyHeader) -> String {
        let policies = self.policies().into_iter();
        let manifests =
            policies.map(|(name, subjects)| header.manifest(&name, json!({"subjects": subjects})));
        manifests.collect::<Vec<_>>().join("---\n")
    }

    /// The same policies, each in a folder of its own beside its schema files. The paths are relative.
    pub fn to_files(&self, header: &PolicyHeader) -> Vec<(PathBuf, String)> {
        let mut files = Vec::new();
        for (name, mut subjects) in self.policies() {
            let (folder, mut taken) = (Path::new(&name), HashSet::new());
            for entry in &mut subjects {
                let file = file_name(entry, &mut taken);
                files.extend(entry.schema.take().map(|text| (folder.join(&file), text)));
                entry.schema_file = Some(file);
            }
            files.push((
                folder.join("policy.yaml"),
                header.manifest(&name, json!({"subjects": subjects})),
            ));
        }
        files
    }

    fn policies(&self) -> IndexMap<String, Vec<Entry<'_>>> {
        let mut policies: IndexMap<String, Vec<Entry>> = IndexMap::new();
        for entry in self.entries(false) {
            let name = policy_name(topic_of(entry.name).unwrap_or(entry.name));
            policies.entry(name).or_default().push(entry);
        }
        policies
    }

    /// Unless `always_pin`, a reference to a subject's latest version follows that subject.
    fn entries(&self, always_pin: bool) -> Vec<Entry<'_>> {
        let entries = self.subjects.iter().filter_map(|(name, known)| {
            let body = &known.versions.last()?.body;
            let reference = |reference: &Reference| {
                let latest = self.latest(&in_context_of(name, &reference.subject));
                let mut reference = reference.clone();
                if self.context.holds(name) {
                    reference.subject = self.context.shorten(&reference.subject).into();
                }
                if !always_pin
                    && latest.is_some_and(|latest| latest.version as i32 == reference.version)
                {
                    json!({"name": reference.name, "subject": reference.subject})
                } else {
                    json!(reference)
                }
            };
            let references = body.references.iter().map(reference).collect();
            Some(Entry {
                name,
                schema_type: body.schema_type,
                compatibility: known.compatibility,
                schema: Some(readable(body)),
                schema_file: None,
                references,
                contract: body.contract.plain(),
            })
        });
        entries.collect()
    }
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}

/// A registry keeps JSON on one line. It is spread out only where that provably changes nothing else.
fn readable(body: &Body) -> String {
    let parsed = serde_json::from_str::<Value>(&body.schema).ok();
    parsed
        .filter(|json| format!("{json}") == body.schema)
        .map_or_else(|| body.schema.clone(), |json| format!("{json:#}\n"))
}

/// A subject's name may hold any character, and two may differ only in case, which some file systems ignore.
fn file_name(entry: &Entry, taken: &mut HashSet<String>) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let stem = entry.name.trim_end_matches(".proto").replace(|c| !is_plain(c), "_");
    let stem = stem[..stem.len().min(200)].trim_start_matches(['.', '_', '-']);
    let stem = if stem.is_empty() { "schema" } else { stem };
    let ending = match entry.schema_type {
        SchemaType::Avro => "avsc",
        SchemaType::Protobuf => "proto",
        SchemaType::Json => "json",
    };
    let numbered = (2..).map(|number| format!("{stem}-{number}.{ending}"));
    let mut names = [format!("{stem}.{ending}")].into_iter().chain(numbered);
    names.find(|name| taken.insert(name.to_ascii_lowercase())).expect("the numbers do not run out")
}

/// The nearest name that Kubernetes takes.
pub(crate) fn policy_name(text: &str) -> String {
    let name: String = text.to_ascii_lowercase().chars().take(200).collect();
    let words: Vec<_> =
        name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "subjects".into() } else { words.join("-") }
}

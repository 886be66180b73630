//! Writes what a registry holds as a state file or as SchemaPolicies.
//!
//! A subject that inherits its level is written with none, so that applying the dump pins nothing.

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

#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    #[serde(rename = "type")]
    schema_type: SchemaType,
    #[serde(skip_serializing_if = "Option::is_none")]
    compatibility: Option<Level>,
    schema: String,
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
    pub fn to_manifests(
        &self,
        namespace: Option<&str>,
        connection: Option<&str>,
        owner: &str,
    ) -> String {
        let mut policies: IndexMap<String, Vec<Entry>> = IndexMap::new();
        for entry in self.entries(false) {
            policies.entry(policy_name(entry.name)).or_default().push(entry);
        }
        let manifests = policies.into_iter().map(|(name, subjects)| {
            let metadata = without_nulls(json!({"name": name, "namespace": namespace}));
            let spec = without_nulls(json!({"connection": connection, "owner": {"team": owner}, "subjects": subjects}));
            yaml(&json!({"apiVersion": API_VERSION, "kind": "SchemaPolicy", "metadata": metadata, "spec": spec}))
        });
        manifests.collect::<Vec<_>>().join("---\n")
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
                schema: readable(body),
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

fn policy_name(subject: &str) -> String {
    let name: String =
        topic_of(subject).unwrap_or(subject).to_ascii_lowercase().chars().take(200).collect();
    let words: Vec<_> =
        name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "subjects".into() } else { words.join("-") }
}

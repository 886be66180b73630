//! Turns manifests into what a cluster takes: schema files inlined, and inferred references written out.

use std::collections::HashMap;

use penstock_crds::{Reference, SchemaType as WrittenType, Subject};
use penstock_manifest::{Document, Kind, Problems};
use penstock_schema::SchemaType;
use serde_json::{Value, json};

use crate::history::History;
use crate::project::{Project, link};
use crate::resolve::resolve;

/// Every Kubernetes resource in the project's paths, in their order. It needs no registry, so a schema that refers
/// to an undeclared subject is not parsed in full.
pub fn render(project: &Project) -> Result<String, Problems> {
    let mut problems = Problems::new();
    let mut inlined = HashMap::new();
    for connection in project.connections() {
        let same =
            |other: Option<&str>| other.unwrap_or("default") == connection.unwrap_or("default");
        let part = project.part(same, |_| false);
        problems.extend(resolve(&part, &History::default()).invalid);
        for linked in link(&part.subjects, &mut problems) {
            let (declared, written) = (linked.declared, &linked.declared.spec.references);
            if declared.policy.is_none() {
                problems.push(declared.origin.problem("", "a cluster takes no state file; `penstock dump --format manifests` writes policies"));
            }
            let inferred = linked.links.into_iter().skip(written.len()).map(|link| Reference {
                name: link.name,
                subject: link.subject,
                version: None,
            });
            let subject = json!(Subject {
                schema_type: Some(match declared.source.schema_type {
                    SchemaType::Avro => WrittenType::Avro,
                    SchemaType::Protobuf => WrittenType::Protobuf,
                    SchemaType::Json => WrittenType::Json,
                }),
                schema: Some(declared.source.text.clone()),
                schema_file: None,
                references: written.iter().cloned().chain(inferred).collect(),
                ..declared.spec.clone()
            });
            inlined.extend(declared.origin.place("").map(|place| (place.to_string(), subject)));
        }
    }

    let rendered =
        project.documents.iter().filter(|document| is_for_the_cluster(document)).map(|document| {
            let mut resource = document.to_json();
            let subjects = resource.pointer_mut("/spec/subjects").and_then(Value::as_array_mut);
            for (index, subject) in subjects
                .filter(|_| document.kind() == Kind::SchemaPolicy)
                .into_iter()
                .flatten()
                .enumerate()
            {
                if let Some(inlined) =
                    inlined.get(&document.place(&format!("spec.subjects[{index}]")).to_string())
                {
                    *subject = inlined.clone();
                }
            }
            yaml(&resource)
        });
    problems.into_result(rendered.collect::<Vec<_>>().join("---\n"))
}

fn is_for_the_cluster(document: &Document) -> bool {
    let is_kustomization = document
        .text("apiVersion")
        .is_some_and(|version| version.starts_with("kustomize.config.k8s.io/"));
    !matches!(document.kind(), Kind::None | Kind::PipeTest) && !is_kustomization
}

pub(crate) fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).expect("all JSON is YAML")
}

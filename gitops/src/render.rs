//! Turns manifests into what a cluster takes: schema files inlined, and inferred references written out.

use std::collections::HashMap;

use penstock_crds::{Import, Reference, SchemaType as WrittenType, Subject};
use penstock_manifest::{Document, Kind, Problems};
use penstock_schema::SchemaType;
use serde_json::{Value, json};

use crate::history::History;
use crate::project::{Declared, Project, link};
use crate::resolve::resolve;

/// Kubernetes allows 256 KiB of annotations, and kubectl escapes more characters than are counted here.
const MAX_CLIENT_SIDE_BYTES: usize = 200 << 10;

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
        let linked = link(&part.subjects, &mut problems);
        for linked in linked.into_iter().filter(|linked| !linked.declared.is_import) {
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
            if document.kind() == Kind::SchemaPolicy {
                inline_imports(&mut resource, document, project);
                ask_for_server_side_apply(&mut resource);
            }
            yaml(&resource)
        });
    problems.into_result(rendered.collect::<Vec<_>>().join("---\n"))
}

/// Each policy gets its own copy, so that it can be applied without the others.
fn inline_imports(resource: &mut Value, document: &Document, project: &Project) {
    let is_own = |its: &Document| its.place("") == document.place("");
    let imports = project.subjects.iter().filter(|subject| {
        let is_declared = |other: &Declared| {
            !other.is_import
                && other.name() == subject.name()
                && other.connection() == subject.connection()
        };
        subject.is_import
            && subject.origin.document.as_ref().is_some_and(is_own)
            && !project.subjects.iter().any(is_declared)
    });
    let imports: Vec<_> = imports
        .map(|subject| Import {
            name: subject.name().into(),
            schema: subject.source.text.clone(),
            references: subject.spec.references.clone(),
        })
        .collect();
    if let Some(spec) = resource.get_mut("spec").and_then(Value::as_object_mut) {
        spec.shift_remove("importPaths");
        spec.shift_remove("imports");
        spec.extend((!imports.is_empty()).then(|| ("imports".into(), json!(imports))));
    }
}

/// Client-side apply keeps a copy of the resource in an annotation, which a large policy does not fit.
/// Argo CD is told so here; Flux always applies on the server.
fn ask_for_server_side_apply(resource: &mut Value) {
    const OPTIONS: &str = "argocd.argoproj.io/sync-options";
    let annotations = &resource["metadata"]["annotations"];
    let options = annotations[OPTIONS].as_str().unwrap_or_default();
    let is_sound =
        resource["metadata"].is_object() && (annotations.is_null() || annotations.is_object());
    if is_sound
        && !options.contains("ServerSideApply")
        && resource.to_string().len() > MAX_CLIENT_SIDE_BYTES
    {
        let options = format!("{options},ServerSideApply=true");
        resource["metadata"]["annotations"][OPTIONS] = options.trim_start_matches(',').into();
    }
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

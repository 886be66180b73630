//! What keeps committed manifests from standing for the output of Helm or Kustomize.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use penstock_manifest::{Problems, load_text};
use serde_json::Value;

use crate::project::{Declared, Project};

const POLICY: &str = "SchemaPolicy";

/// How the file changes a policy on its way to the cluster, if it may.
pub(super) fn obstacle(file: &Path, text: &str) -> Option<&'static str> {
    if file.file_stem().is_some_and(|stem| stem == "kustomization") {
        let documents = load_text(&file.to_string_lossy(), text, &mut Problems::new());
        let kustomization = documents.first()?.to_json();
        let lists = ["patches", "patchesJson6902", "patchesStrategicMerge", "replacements"];
        let mut patches = lists.iter().filter_map(|list| kustomization[list].as_array()).flatten();
        return patches.any(may_patch_a_policy).then_some("may patch a SchemaPolicy");
    }
    let is_template = file.iter().any(|part| part == "templates")
        && text.contains("{{")
        && text.lines().any(|line| line.starts_with("kind:") && line.contains(POLICY));
    is_template.then_some("is a template")
}

/// A patch file with no target looks like a policy itself, and is found by [`rivals`].
fn may_patch_a_policy(patch: &Value) -> bool {
    // A target's kind is a regular expression.
    let is_other = |kind: &str| kind != POLICY && kind.chars().all(char::is_alphanumeric);
    match patch.get("target") {
        Some(target) => !target["kind"].as_str().is_some_and(is_other),
        None => patch.to_string().contains(POLICY),
    }
}

/// Names two places that give one of the `current` subjects different schemas, as two overlays may.
pub(super) fn rivals(committed: &Project, current: &Project) -> Option<String> {
    let names: HashSet<_> = current.subjects.iter().map(Declared::name).collect();
    let mut first = HashMap::new();
    committed.subjects.iter().filter(|subject| names.contains(subject.name())).find_map(|other| {
        let one = *first.entry(other.name()).or_insert(other);
        let (here, there) = (one.origin.place(".name")?, other.origin.place(".name")?);
        (one.source != other.source)
            .then(|| format!("{} has one schema at {here} and another at {there}", one.name()))
    })
}

//! The state files of schema-registry-gitops, merged as that tool merges them.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use penstock_crds::{
    Compatibility, Reference, RuleSet, SchemaMetadata, SchemaType, Subject, Waiver,
};
use penstock_manifest::{Document, Kind, Problems, check_subjects};
use penstock_rules::closest;
use serde::Deserialize;

use super::declared::level;
use super::{Origin, Project, declare, folder_of, unreadable};
use crate::paths::{ReadFile, tidy};

#[derive(Deserialize)]
struct StateFile {
    compatibility: Option<Compatibility>,
    normalize: Option<bool>,
    subjects: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    file: Option<String>,
    schema: Option<String>,
    #[serde(rename = "type")]
    schema_type: Option<SchemaType>,
    compatibility: Option<Compatibility>,
    references: Option<Vec<Reference>>,
    /// These three are Penstock's own. The other tool ignores keys that it does not know.
    waivers: Option<Vec<Waiver>>,
    #[serde(rename = "ruleSet")]
    rule_set: Option<RuleSet>,
    metadata: Option<SchemaMetadata>,
}

/// A file that is named outright is one. In a folder, which holds other tools' YAML too, its keys must say so.
pub(crate) fn is_state_file(document: &Document, paths: &[PathBuf]) -> bool {
    let has_its_keys = || {
        let json = document.to_json();
        let mut keys = json.as_object().into_iter().flat_map(|members| members.keys());
        keys.any(|key| closest(key, ["subjects", "compatibility", "normalize"]).is_some())
    };
    document.kind() == Kind::None
        && (paths.iter().any(|path| path == Path::new(document.file())) || has_its_keys())
}

/// Left to right: the last setting wins, and a repeated subject is replaced whole but keeps its position.
pub(super) fn merge(
    documents: &[&Document],
    project: &mut Project,
    read: ReadFile,
    problems: &mut Problems,
) {
    let mut merged = IndexMap::new();
    for &document in documents {
        let Some(state) = document.read::<StateFile>("", problems) else { continue };
        project.level = state.compatibility.map(level).or(project.level);
        project.normalize = state.normalize.or(project.normalize);
        let subjects: Vec<_> = state.subjects.into_iter().flatten().map(Subject::from).collect();
        let mut found = Problems::new();
        check_subjects(&subjects, "subjects", &mut found);
        problems.extend(document.locate(found));

        for (index, subject) in subjects.into_iter().enumerate() {
            let mut origin = Origin::new(Some(document), format!("subjects[{index}]"), None);
            let text = match (&subject.schema_file, &subject.schema) {
                (Some(file), _) => {
                    // The other tool looks beside the first state file, although its manual says beside each.
                    let [first, own] =
                        [documents[0], document].map(|beside| tidy(&folder_of(beside).join(file)));
                    let (file, text) = match read(&first) {
                        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                            (&own, read(&own))
                        }
                        text => (&first, text),
                    };
                    origin.schema_file = Some(file.clone());
                    text.map_err(|error| unreadable(&origin, ".file", file, error))
                }
                (None, Some(text)) => Ok(text.clone()),
                (None, None) => Err(origin.problem("", "set `file` or `schema`")),
            };
            match text
                .map_err(Problems::from)
                .and_then(|text| declare(subject, &text, origin, read))
            {
                Ok(declared) => _ = merged.insert(declared.name().to_owned(), declared),
                Err(found) => problems.extend(found),
            }
        }
    }
    project.subjects.extend(merged.into_values());
}

impl From<Entry> for Subject {
    fn from(entry: Entry) -> Self {
        Self {
            name: entry.name,
            // The other tool never goes by the extension.
            schema_type: Some(entry.schema_type.unwrap_or_default()),
            compatibility: entry.compatibility,
            schema: entry.schema,
            schema_file: entry.file,
            references: entry.references.unwrap_or_default(),
            waivers: entry.waivers.unwrap_or_default(),
            rule_set: entry.rule_set,
            metadata: entry.metadata,
            ..Self::default()
        }
    }
}

//! Finds the schema files in a folder, among whatever else a repository holds.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use penstock_manifest::{Problem, Problems, load_text, read_text};
use penstock_schema::{MAX_SCHEMA_BYTES, SchemaType, read_json};
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use crate::history::git;
use crate::paths::{extension, tidy};

/// Where well-known libraries' Protobuf files are, below the folder that they were copied into.
const LIBRARIES: [&str; 9] = [
    "buf/validate/",
    "confluent/meta.proto",
    "confluent/type",
    "gogoproto/",
    "google/api/",
    "google/protobuf/",
    "google/rpc/",
    "google/type/",
    "validate/validate.proto",
];
const VENDOR_FOLDERS: [&str; 3] = ["vendor", "third_party", "third-party"];
const DRAFTS: &str = "json-schema.org/";

/// Every file but those that are hidden, ignored by git, excluded, or part of a Helm chart's machinery.
pub(super) fn files_in(
    folder: &Path,
    excluded: &[PathBuf],
    problems: &mut Problems,
) -> Vec<PathBuf> {
    let ignored = git(
        folder,
        &["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"],
    );
    let ignored = ignored.unwrap_or_default();
    let mut left_out: HashSet<_> =
        ignored.split_terminator('\0').map(|name| folder.join(name)).collect();
    left_out.extend(excluded.iter().cloned());
    let left_out: HashSet<_> =
        left_out.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_of_chart = matches!(&*name, "templates" | "values.schema.json")
            && entry.path().with_file_name("Chart.yaml").exists();
        entry.depth() == 0
            || !(name.starts_with('.')
                || name == "node_modules"
                || is_of_chart
                || entry.path().canonicalize().is_ok_and(|path| left_out.contains(&path)))
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        match entry {
            Ok(entry) => files.extend(entry.file_type().is_file().then(|| tidy(entry.path()))),
            Err(error) => problems.push(Problem::in_file(&folder.to_string_lossy(), error)),
        }
    }
    files
}

/// Whether a Protobuf file, given from the folder down, is somebody else's.
pub(super) fn is_library(relative: &Path) -> bool {
    let path = format!("/{}", relative.to_string_lossy());
    let is_under = |folder: &str| path.contains(&format!("/{folder}"));
    extension(relative) == "proto"
        && (LIBRARIES.into_iter().any(is_under)
            || VENDOR_FOLDERS.iter().any(|name| is_under(&format!("{name}/"))))
}

/// Whether an import means this library file. `validate/validate.proto` does not mean `buf/validate/validate.proto`.
pub(super) fn is_imported_as(relative: &Path, import: &str) -> bool {
    let path = relative.to_string_lossy();
    let library = LIBRARIES.into_iter().find(|library| path.contains(library));
    relative.ends_with(import) && library.is_none_or(|library| import.contains(library))
}

/// The type of the schema that a file holds, if it holds one. JSON and YAML go by their content.
pub(super) fn schema_type(file: &Path) -> Option<SchemaType> {
    let ending = extension(file);
    match ending.as_str() {
        "avro" if is_avro_data(file) => None,
        "json" | "yaml" | "yml" => {
            file.metadata().ok().filter(|found| found.len() <= MAX_SCHEMA_BYTES as u64)?;
            let text = read_text(file).ok()?;
            let document = if ending == "json" { read_json(&text).ok() } else { read_yaml(&text) };
            match document {
                Some(document) if ending == "json" && is_avro(&document) => Some(SchemaType::Avro),
                Some(document) => is_json_schema(file, &document).then_some(SchemaType::Json),
                // A schema with a syntax error must be reported, not passed over.
                None if text.contains("\"record\"")
                    && text.contains("\"fields\"")
                    && ending == "json" =>
                {
                    Some(SchemaType::Avro)
                }
                None => text.contains(DRAFTS).then_some(SchemaType::Json),
            }
        }
        other => SchemaType::from_extension(other),
    }
}

fn read_yaml(text: &str) -> Option<Value> {
    let mut problems = Problems::new();
    let documents = load_text("", text, &mut problems);
    problems.is_empty().then(|| documents.first().map(|first| first.to_json()).unwrap_or_default())
}

fn is_avro_data(file: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(file).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"Obj\x01"
}

fn is_avro(document: &Value) -> bool {
    let part = match document["type"].as_str() {
        Some("record") => "fields",
        Some("enum") => "symbols",
        Some("fixed") => "size",
        _ => return document.as_array().is_some_and(|union| union.iter().any(is_avro)),
    };
    document["name"].is_string() && document.get(part).is_some()
}

/// Many a tool's settings have a `$schema` too, which names that tool's schema and not a draft.
fn is_json_schema(file: &Path, document: &Value) -> bool {
    match document["$schema"].as_str() {
        Some(named) => named.contains(DRAFTS),
        None => {
            let is_named_so =
                file.file_stem().is_some_and(|stem| extension(Path::new(stem)) == "schema");
            (is_named_so && document.is_object())
                || (document["type"] == "object" && document["properties"].is_object())
        }
    }
}

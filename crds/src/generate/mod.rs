//! Generates the CRD YAML, the chart's schema of `connections` and the reference page from the types.
//!
//! The test below fails when a file is out of date, and writes them all when `PENSTOCK_REGENERATE` is set.

mod definitions;
mod reference;

use std::{env, fs, path::Path};

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::Connection;

const COMMAND: &str = "PENSTOCK_REGENERATE=1 cargo test --workspace --lib generated_files";
const VALUES_SCHEMA: &str = "charts/penstock/values.schema.json";

#[test]
fn generated_files_are_up_to_date() {
    // Cargo runs a crate's tests in its folder.
    let root = Path::new("..");
    for (path, text) in files(root) {
        let file = root.join(&path);
        if env::var_os("PENSTOCK_REGENERATE").is_some() {
            fs::write(&file, &text).unwrap();
        }
        assert!(
            fs::read_to_string(file).is_ok_and(|found| found == text),
            "{path} is out of date: run {COMMAND}"
        );
    }
}

#[test]
fn every_field_has_a_description() {
    for definition in definitions::all() {
        let bare = reference::undescribed_fields(&definition);
        assert!(bare.is_empty(), "these need a doc comment: {bare:?}");
    }
}

fn files(root: &Path) -> Vec<(String, String)> {
    let definitions = definitions::all();
    let mut files = vec![
        ("docs/reference.md".to_owned(), reference::page(&definitions)),
        (
            VALUES_SCHEMA.to_owned(),
            with_connections(&fs::read_to_string(root.join(VALUES_SCHEMA)).unwrap()),
        ),
    ];
    for mut definition in definitions {
        let name = definition["spec"]["names"]["plural"].as_str().unwrap().to_owned();
        files.push((format!("crds/{name}.yaml"), yaml(&definition)));
        // Deleting a CRD deletes every object of its kind.
        definition["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
        files.push((format!("charts/penstock/files/crds/{name}.yaml"), yaml(&definition)));
    }
    files
}

fn yaml(definition: &Value) -> String {
    format!(
        "# Generated from crds/src by: {COMMAND}\n{}",
        serde_saphyr::to_string(definition).unwrap()
    )
}

/// The chart's values schema, which is written by hand but for the schema of one connection.
fn with_connections(values_schema: &str) -> String {
    let generator = SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator();
    let mut connection = generator.into_root_schema_for::<Connection>().to_value();
    definitions::visit(&mut connection, &mut |node| {
        node.retain(|key, _| !["$schema", "title", "description"].contains(&key.as_str()));
        if node.contains_key("properties") {
            node.insert("additionalProperties".to_owned(), false.into());
        }
    });
    let mut schema: Value = serde_json::from_str(values_schema).unwrap();
    schema["properties"]["connections"]["additionalProperties"] = connection;
    format!("{schema:#}\n")
}

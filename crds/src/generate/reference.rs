//! The reference page: a table for each object in the CRDs.

use serde_json::Value;

use super::{COMMAND, definitions::BORROWED};

pub fn page(definitions: &[Value]) -> String {
    let mut page = format!(
        "# Reference\n\nEvery field of Penstock's resources, as `kubectl explain` shows them. \
         A `secretKeyRef` is written `{{secretKeyRef: {{name: NAME, key: KEY}}}}`, \
         and names a Secret in the resource's own namespace. Where the value need not be secret, a `configMapKeyRef` \
         is written in the same way, and `{{value: TEXT}}` gives the value itself.\n\n\
         This page and the CRDs are generated from the types in `crds/src`:\n\n```sh\n{COMMAND}\n```\n"
    );
    for definition in definitions {
        let kind = text(&definition["spec"]["names"]["kind"]);
        page += &format!("\n## {kind}\n\n{}\n", text(&root(definition)["description"]));
        let objects = objects(definition);
        for (path, object) in &objects {
            page +=
                &format!("\n### {kind} {path}\n\n| field | type | description |\n|---|---|---|\n");
            for (name, field) in fields(object) {
                let required = object["required"]
                    .as_array()
                    .is_some_and(|names| names.contains(&name.as_str().into()));
                let mark = if required { ", required" } else { "" };
                let description =
                    text(&field["description"]).replace('\n', " ").replace('|', "\\|");
                page += &format!(
                    "| `{name}` | {}{mark} | {description} |\n",
                    type_name(field, kind, &objects)
                );
            }
        }
    }
    page
}

pub fn undescribed_fields(definition: &Value) -> Vec<String> {
    let bare = |(path, object): (String, &Value)| -> Vec<String> {
        let bare = fields(object).filter(|(_, field)| text(&field["description"]).is_empty());
        bare.map(|(name, _)| format!("{path}.{name}")).collect()
    };
    objects(definition).into_iter().flat_map(bare).collect()
}

/// The objects that get a table. One that occurs in several places gets it at the shallowest.
fn objects(definition: &Value) -> Vec<(String, &Value)> {
    let top = |name: &str| (name.to_owned(), &root(definition)["properties"][name]);
    let mut found = vec![top("spec"), top("status")];
    let mut next = 0;
    while let Some((path, object)) = found.get(next).cloned() {
        for (name, field) in fields(object).filter(|(name, _)| !BORROWED.contains(&name.as_str())) {
            let (suffix, inner) = field.get("items").map_or(("", field), |item| ("[]", item));
            if fields(inner).next().is_some()
                && !is_secret(inner)
                && table_of(inner, &found).is_none()
            {
                found.push((format!("{path}.{name}{suffix}"), inner));
            }
        }
        next += 1;
    }
    found.sort_by(|(one, _), (other, _)| one.cmp(other));
    found
}

fn table_of<'a>(object: &Value, tables: &'a [(String, &Value)]) -> Option<&'a str> {
    tables
        .iter()
        .find(|(_, other)| other["properties"] == object["properties"])
        .map(|(path, _)| path.as_str())
}

fn type_name(field: &Value, kind: &str, tables: &[(String, &Value)]) -> String {
    if let Some(item) = field.get("items") {
        format!("list of {}", type_name(item, kind, tables))
    } else if let Some(value) = field.get("additionalProperties") {
        format!("map of {}", type_name(value, kind, tables))
    } else if let Some(choices) = field["enum"].as_array() {
        choices
            .iter()
            .filter_map(Value::as_str)
            .map(|choice| format!("`{choice}`"))
            .collect::<Vec<_>>()
            .join(" or ")
    } else if field["properties"].get("configMapKeyRef").is_some() {
        "`value`, `configMapKeyRef` or `secretKeyRef`".to_owned()
    } else if is_secret(field) {
        "`secretKeyRef`".to_owned()
    } else if let Some(path) = table_of(field, tables) {
        format!(
            "[object](#{})",
            format!("{kind}-{path}").to_lowercase().replace(['.', '[', ']'], "")
        )
    } else {
        field["type"].as_str().unwrap_or("integer or string").to_owned()
    }
}

fn root(definition: &Value) -> &Value {
    &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object["properties"].as_object().into_iter().flatten()
}

fn is_secret(object: &Value) -> bool {
    object["properties"].get("secretKeyRef").is_some()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

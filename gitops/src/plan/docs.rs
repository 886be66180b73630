//! The rule `requireDocs`. An imported type is left to the subject that declares it.

use penstock_schema::Schema;
use penstock_schema::avro::{AvroSchema, Body};
use penstock_schema::protobuf::ProtobufSchema;
use serde_json::Value;

use super::{Code, Finding};
use crate::resolve::Resolved;

pub(super) fn check(subject: &Resolved) -> Vec<Finding> {
    let declared = subject.declared;
    if declared.is_import || !declared.policy.as_ref().is_some_and(|policy| policy.require_docs) {
        return Vec::new();
    }
    let (parts, fix) = match &subject.schema {
        Schema::Avro(schema) => (avro_parts(schema), "add a `doc`"),
        Schema::Protobuf(schema) => (protobuf_parts(schema), "add a comment"),
        Schema::Json(schema) => {
            let mut parts = Vec::new();
            json_parts(&schema.document, Some("schema"), "", &mut parts);
            (parts, "add a `description`")
        }
    };
    let undocumented =
        parts.into_iter().filter(|part| part.doc.is_none_or(|doc| doc.trim().is_empty()));
    let findings = undocumented.map(|Part { kind, path, .. }| {
        let name = if path.is_empty() { String::new() } else { format!(" `{path}`") };
        Finding::error(Code::Undocumented, format!("the {kind}{name} has no documentation"))
            .about(declared, &path)
            .fix(fix)
    });
    findings.collect()
}

/// A record, field or enum of the schema's own text.
struct Part<'a> {
    kind: &'static str,
    path: String,
    doc: Option<&'a str>,
}

fn avro_parts(schema: &AvroSchema) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    for (_, named) in schema.named_types().filter(|(_, named)| !named.imported) {
        let own = |kind| Part { kind, path: named.name().into(), doc: named.doc.as_deref() };
        match &named.body {
            Body::Record(fields) => {
                parts.push(own("record"));
                for field in fields {
                    parts.push(Part {
                        kind: "field",
                        path: format!("{}.{}", named.name(), field.name),
                        doc: field.doc.as_deref(),
                    });
                }
            }
            Body::Enum { .. } => parts.push(own("enum")),
            Body::Fixed { .. } => {}
        }
    }
    parts
}

fn protobuf_parts(schema: &ProtobufSchema) -> Vec<Part<'_>> {
    let part = |kind, name: &str| {
        let path = name[schema.file.package_name().len()..].trim_start_matches('.').into();
        Part { kind, path, doc: schema.doc(name) }
    };
    let mut parts: Vec<_> =
        schema.file.enums().map(|values| part("enum", values.full_name())).collect();
    for (_, message) in schema
        .indexed_messages()
        .into_iter()
        .filter(|(_, message)| message.parent_file() == schema.file)
    {
        parts.push(part("message", message.full_name()));
        parts.extend(message.fields().map(|field| part("field", field.full_name())));
        parts.extend(message.child_enums().map(|values| part("enum", values.full_name())));
    }
    parts
}

/// A property that is only a `$ref` is documented where that points.
fn json_parts<'a>(
    schema: &'a Value,
    kind: Option<&'static str>,
    path: &str,
    parts: &mut Vec<Part<'a>>,
) {
    let doc = schema["description"].as_str();
    parts.extend(kind.filter(|_| schema.get("$ref").is_none()).map(|kind| Part {
        kind,
        path: path.into(),
        doc,
    }));
    for (keyword, kind) in
        [("properties", "property"), ("definitions", "definition"), ("$defs", "definition")]
    {
        for (name, member) in schema[keyword].as_object().into_iter().flatten() {
            json_parts(member, Some(kind), format!("{path}.{name}").trim_start_matches('.'), parts);
        }
    }
    for keyword in ["items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf"] {
        let Some(inner) = schema.get(keyword) else { continue };
        inner
            .as_array()
            .map_or(std::slice::from_ref(inner), Vec::as_slice)
            .iter()
            .for_each(|inner| json_parts(inner, None, path, parts));
    }
}

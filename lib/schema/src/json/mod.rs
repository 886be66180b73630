//! JSON Schema: the document, the documents that it refers to, and `$ref` among them. Nothing is ever fetched.

mod detailed;
mod lower;
mod meta;

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
pub use meta::line_of;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::source::read_json;
use crate::{Outline, ParseError, Reference};

#[derive(Debug, Clone, PartialEq)]
pub struct JsonSchema {
    /// An object or a boolean.
    pub document: Value,
    /// Every referenced document, direct or not, by its reference's name.
    pub references: IndexMap<String, Value>,
    /// Where each `$id` and anchor is declared.
    ids: HashMap<String, Place>,
}

/// Where a subschema is. The default is the schema's own root.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Place {
    /// A reference's name; empty for the schema's own document.
    pub document: String,
    /// A JSON pointer into it.
    pub pointer: String,
}

pub(crate) fn parse(text: &str, references: &[&Reference]) -> Result<JsonSchema, ParseError> {
    let mut schema = JsonSchema {
        document: read_document(text)?,
        references: IndexMap::new(),
        ids: HashMap::new(),
    };
    index_ids("", &schema.document, &mut schema.ids);
    for Reference { name, source } in references {
        let document = read_document(&source.text).map_err(|error| error.in_reference(name))?;
        index_ids(name, &document, &mut schema.ids);
        schema.references.insert(name.clone(), document);
    }
    Ok(schema)
}

pub(crate) fn outline(text: &str) -> Result<Outline, ParseError> {
    let schema = parse(text, &[])?;
    let mut needs = IndexSet::new();
    visit(&schema.document, &mut String::new(), &mut |node, _| {
        let target =
            node.get("$ref").and_then(Value::as_str).and_then(|target| target.split('#').next());
        needs.extend(
            target.filter(|target| schema.find_document("", target).is_none()).map(str::to_owned),
        );
    });
    let defines = id_of(&schema.document).map(str::to_owned).into_iter().collect();
    Ok(Outline { defines, needs: needs.into_iter().collect() })
}

impl JsonSchema {
    pub fn at(&self, place: &Place) -> Option<&Value> {
        let document = if place.document.is_empty() {
            &self.document
        } else {
            self.references.get(&place.document)?
        };
        document.pointer(&place.pointer)
    }

    /// Follows a `$ref` that stands in `document` (see [`Place::document`]).
    pub fn resolve(&self, document: &str, reference: &str) -> Option<(Place, &Value)> {
        let (target, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let fragment = percent_decode_str(fragment).decode_utf8().ok()?;
        let mut place = self.find_document(document, target)?;
        if fragment.is_empty() || fragment.starts_with('/') {
            place.pointer.push_str(&fragment);
        } else {
            place = self.ids.get(&format!("{}#{fragment}", place.document))?.clone();
        }
        let value = self.at(&place)?;
        Some((place, value))
    }

    fn find_document(&self, from: &str, target: &str) -> Option<Place> {
        let whole = |name: &str| Place { document: name.to_owned(), pointer: String::new() };
        if target.is_empty() {
            return Some(whole(from));
        }
        let base = self.at(&whole(from)).and_then(id_of).unwrap_or(from);
        let relative = target.trim_start_matches("./");
        let sibling =
            format!("{}{relative}", &base[..base.rfind('/').map_or(0, |slash| slash + 1)]);
        [target, relative, &sibling].into_iter().find_map(|name| {
            if self.references.contains_key(name) {
                Some(whole(name))
            } else {
                self.ids.get(name).cloned()
            }
        })
    }
}

fn read_document(text: &str) -> Result<Value, ParseError> {
    match read_json(text)? {
        document @ (Value::Object(_) | Value::Bool(_)) => Ok(document),
        _ => Err(ParseError::new("a JSON Schema is an object, true or false").at(Some(1))),
    }
}

fn id_of(schema: &Value) -> Option<&str> {
    Some(schema.get("$id").or_else(|| schema.get("id"))?.as_str()?.trim_end_matches('#'))
}

fn index_ids(name: &str, document: &Value, ids: &mut HashMap<String, Place>) {
    visit(document, &mut String::new(), &mut |node, pointer| {
        let anchor =
            node.get("$anchor").and_then(Value::as_str).map(|anchor| format!("{name}#{anchor}"));
        let id = id_of(node)
            .map(|id| if id.starts_with('#') { format!("{name}{id}") } else { id.to_owned() });
        for key in anchor.into_iter().chain(id) {
            ids.entry(key).or_insert_with(|| Place {
                document: name.to_owned(),
                pointer: pointer.to_owned(),
            });
        }
    });
}

/// Calls `found` with a schema and each subschema, and the pointer to it.
fn visit(schema: &Value, pointer: &mut String, found: &mut impl FnMut(&Value, &str)) {
    let Some(keywords) = schema.as_object() else { return };
    found(schema, pointer);
    let start = pointer.len();
    for (keyword, value) in keywords {
        let children: Vec<(String, &Value)> = match (keyword.as_str(), value) {
            ("const" | "default" | "enum" | "examples", _) => continue,
            (
                "properties" | "patternProperties" | "definitions" | "$defs" | "dependencies"
                | "dependentSchemas",
                Value::Object(members),
            ) => members.iter().map(|(name, member)| (pointer_step(name), member)).collect(),
            (_, Value::Array(items)) => {
                items.iter().enumerate().map(|(at, item)| (format!("/{at}"), item)).collect()
            }
            _ => vec![(String::new(), value)],
        };
        for (step, child) in children {
            pointer.extend([pointer_step(keyword), step]);
            visit(child, pointer, found);
            pointer.truncate(start);
        }
    }
}

fn pointer_step(name: &str) -> String {
    format!("/{}", name.replace('~', "~0").replace('/', "~1"))
}

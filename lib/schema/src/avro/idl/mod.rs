//! Avro IDL. Each type becomes the schema that Avro's own tools make of it, with all that it uses inlined.

mod json;
mod parse;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::parse::namespace_of;
use crate::ParseError;
use crate::source::without_bom;

/// A schema that nests deeper is too deep for a JSON parser.
const MAX_DEPTH: usize = 128;

/// What one file declares.
#[derive(Default)]
pub struct File {
    pub imports: Vec<Import>,
    /// From the statement `schema TYPE;`.
    main: Option<Definition>,
    types: Vec<Definition>,
}

pub struct Import {
    pub path: String,
    /// Otherwise it is a schema or protocol in JSON.
    pub is_idl: bool,
    pub line: usize,
}

struct Definition {
    full_name: String,
    /// Other named types stand in it by their full names.
    json: Value,
    line: usize,
    field_lines: Vec<usize>,
    uses: Vec<(String, usize)>,
}

impl File {
    pub fn parse(text: &str, is_idl: bool) -> Result<Self, ParseError> {
        if is_idl { parse::parse(without_bom(text)) } else { json::parse(text) }
    }
}

/// The types of a file and of all that it imports. A file is known by its position, and the first is the one meant.
pub struct Types {
    main: Option<Definition>,
    named: IndexMap<String, (usize, Definition)>,
}

impl Types {
    /// Each error comes with its file.
    pub fn link(files: Vec<File>) -> Result<Self, Vec<(usize, ParseError)>> {
        let (mut types, mut errors) = (Self { main: None, named: IndexMap::new() }, Vec::new());
        for (index, file) in files.into_iter().enumerate() {
            types.main = if index == 0 { file.main } else { types.main };
            for definition in file.types {
                let name = definition.full_name.clone();
                match types.named.get(&name) {
                    // Schemas in JSON each carry a copy of the types that they share.
                    Some((other, first)) if *other != index && first.json == definition.json => {}
                    Some(_) => {
                        let error = ParseError::new(format!("the type {name} is defined twice"));
                        errors.push((index, error.at(Some(definition.line))));
                    }
                    None => _ = types.named.insert(name, (index, definition)),
                }
            }
        }
        let named = types.named.values().map(|(file, definition)| (*file, definition));
        for (file, definition) in types.main.iter().map(|main| (0, main)).chain(named) {
            for (name, line) in
                definition.uses.iter().filter(|(name, _)| types.find(name).is_none())
            {
                let error = ParseError::new(format!(
                    "the type {name} is not defined, here or in an import"
                ));
                errors.push((file, error.at(Some(*line))));
            }
        }
        if errors.is_empty() { Ok(types) } else { Err(errors) }
    }

    pub fn has_main(&self) -> bool {
        self.main.is_some()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.named.keys().map(String::as_str)
    }

    /// The first file's types that none of its others uses; or all of them, if they use each other.
    pub fn outermost(&self) -> Vec<&str> {
        let own: Vec<_> =
            self.named.values().filter(|(file, _)| *file == 0).map(|(_, it)| it).collect();
        let mut used = HashSet::new();
        for user in &own {
            let targets = user.uses.iter().filter_map(|(name, _)| self.find(name));
            used.extend(
                targets.map(|it| it.full_name.as_str()).filter(|name| *name != user.full_name),
            );
        }
        let (inner, outer): (Vec<_>, Vec<_>) =
            own.into_iter().map(|it| it.full_name.as_str()).partition(|name| used.contains(name));
        if outer.is_empty() { inner } else { outer }
    }

    /// The schema of one of the [`names`](Self::names), or with none the main schema.
    pub fn schema(&self, full_name: Option<&str>) -> Result<Value, String> {
        let main = || self.main.as_ref().map(|main| main.json.clone());
        let mut schema = full_name.map(Value::from).or_else(main).ok_or("has no main schema")?;
        self.inline(&mut schema, "", &mut HashSet::new(), 0)?;
        Ok(schema)
    }

    /// The file and line that declare a type, or the field at a position in it.
    pub fn place(&self, full_name: &str, field: Option<usize>) -> Option<(usize, usize)> {
        let (file, definition) = self.named.get(full_name)?;
        let line = field.and_then(|field| definition.field_lines.get(field));
        Some((*file, *line.unwrap_or(&definition.line)))
    }

    /// A name that its namespace lacks may be that of a type with no namespace.
    fn find(&self, full_name: &str) -> Option<&Definition> {
        let found = self.named.get(full_name).or_else(|| self.named.get(simple_name(full_name)));
        found.map(|(_, definition)| definition)
    }

    /// Defines each type where it is first used, and leaves out a namespace that is the enclosing type's.
    fn inline<'a>(
        &'a self,
        ty: &mut Value,
        enclosing: &str,
        defined: &mut HashSet<&'a str>,
        depth: usize,
    ) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("its types nest more than {MAX_DEPTH} deep"));
        }
        let mut namespace = enclosing;
        if let Some(definition) =
            ty.as_str().filter(|name| !is_primitive(name)).and_then(|name| self.find(name))
        {
            let full_name = definition.full_name.as_str();
            namespace = namespace_of(full_name);
            if !defined.insert(full_name) {
                *ty =
                    if namespace == enclosing { simple_name(full_name) } else { full_name }.into();
                return Ok(());
            }
            *ty = definition.json.clone();
            if let Some(object) = ty.as_object_mut().filter(|_| namespace == enclosing) {
                object.shift_remove("namespace");
            }
        }
        inner_types(ty)
            .into_iter()
            .try_for_each(|inner| self.inline(inner, namespace, defined, depth + 1))
    }
}

pub fn simple_name(full_name: &str) -> &str {
    full_name.rsplit('.').next().unwrap_or(full_name)
}

fn is_primitive(name: &str) -> bool {
    matches!(name, "null" | "boolean" | "int" | "long" | "float" | "double" | "bytes" | "string")
}

/// The first members of a named type.
fn named(kind: &str, full_name: &str) -> Map<String, Value> {
    let members =
        [("type", kind), ("name", simple_name(full_name)), ("namespace", namespace_of(full_name))];
    members.into_iter().map(|(key, text)| (key.into(), text.into())).collect()
}

/// The types directly within a type.
fn inner_types(ty: &mut Value) -> Vec<&mut Value> {
    let key = match ty["type"].as_str() {
        Some("array") => "items",
        Some("map") => "values",
        Some("record" | "error") => "fields",
        Some("enum" | "fixed") => return Vec::new(),
        _ => "type",
    };
    match ty {
        Value::Array(branches) => branches.iter_mut().collect(),
        _ => match (key, ty.get_mut(key)) {
            ("fields", Some(Value::Array(fields))) => {
                fields.iter_mut().filter_map(|field| field.get_mut("type")).collect()
            }
            (_, inner) => Vec::from_iter(inner),
        },
    }
}

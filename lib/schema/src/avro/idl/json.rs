//! Reads an imported Avro schema or protocol as separate named types, so that IDL can use any of them.

use serde_json::Value;

use super::{Definition, File, inner_types, is_primitive, named};
use crate::ParseError;
use crate::avro::parse::{namespace_of, qualify};
use crate::error::line_at;
use crate::source::read_json;

pub(super) fn parse(text: &str) -> Result<File, ParseError> {
    let mut document = read_json(text)?;
    let mut namespace = String::new();
    if let Some(protocol) = document["protocol"].as_str() {
        let full_name = qualify(protocol, document["namespace"].as_str().unwrap_or_default());
        namespace = namespace_of(&full_name).into();
        document = document["types"].take();
    }
    let mut reader = Reader { text, offset: 0, line: 1, file: File::default() };
    reader.lift(&mut document, &namespace, &mut Vec::new());
    Ok(reader.file)
}

struct Reader<'a> {
    text: &'a str,
    /// How far the search for names has come.
    offset: usize,
    line: usize,
    file: File,
}

impl Reader<'_> {
    /// Moves each named type into the file, and leaves its full name in its place.
    fn lift(&mut self, ty: &mut Value, namespace: &str, uses: &mut Vec<(String, usize)>) {
        let kind = ty["type"]
            .as_str()
            .filter(|kind| matches!(*kind, "record" | "error" | "enum" | "fixed"));
        if let (Some(kind), Some(name), Some(written)) = (kind, ty["name"].as_str(), ty.as_object())
        {
            let full_name = qualify(name, ty["namespace"].as_str().unwrap_or(namespace));
            let line = self.line_of(name);
            let mut json = named(kind, &full_name);
            for (key, value) in written {
                json.entry(key.as_str()).or_insert_with(|| value.clone());
            }
            let mut definition = Definition {
                full_name,
                json: json.into(),
                line,
                field_lines: Vec::new(),
                uses: Vec::new(),
            };
            for field in definition
                .json
                .get_mut("fields")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
            {
                definition
                    .field_lines
                    .push(self.line_of(field["name"].as_str().unwrap_or_default()));
                if let Some(ty) = field.get_mut("type") {
                    self.lift(ty, namespace_of(&definition.full_name), &mut definition.uses);
                }
            }
            *ty = definition.full_name.as_str().into();
            uses.push((definition.full_name.clone(), line));
            self.file.types.push(definition);
        } else if let Some(name) = ty.as_str().filter(|name| !is_primitive(name)) {
            let full_name = qualify(name, namespace);
            uses.push((full_name.clone(), self.line));
            *ty = full_name.into();
        } else {
            inner_types(ty).into_iter().for_each(|inner| self.lift(inner, namespace, uses));
        }
    }

    /// JSON values keep no position, but names nearly always stand in the order in which they are read.
    fn line_of(&mut self, name: &str) -> usize {
        let rest = &self.text[self.offset..];
        if let Some(at) = rest.find(&format!("\"{name}\"")) {
            (self.offset, self.line) = (self.offset + at, self.line + line_at(rest, at) - 1);
        }
        self.line
    }
}

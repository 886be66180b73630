//! Reads a plain schema file, with the files beside it that it refers to.

mod idl;
mod text;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use idl::Idl;
use penstock_manifest::{Problem, Problems, read_text};
use penstock_schema::{
    MAX_REFERENCE_DEPTH, ParseError, Reference, Schema, SchemaSource, SchemaType, compat, json,
};
pub(crate) use text::{Lines, SchemaText, is_idl};

use crate::paths::extension;

/// Imports and `$ref`s are found from the file's folder or one above it, and Avro names among the folder's files.
pub fn parse_file(file: &Path) -> Result<Schema, Problems> {
    parse(file).map(|(_, schema)| schema)
}

/// As [`parse_file`], for a schema that is yet to be registered.
pub fn parse_new_file(file: &Path) -> Result<Schema, Problems> {
    let (text, schema) = parse(file)?;
    let flaws = compat::flaws(&schema).into_iter().map(|flaw| flaw_in(&text.source.text, flaw));
    Problems::from_iter(flaws.map(|flaw| problem(file, &text.lines, flaw))).into_result(schema)
}

fn parse(file: &Path) -> Result<(SchemaText, Schema), Problems> {
    let text = read(file, 0, &mut HashMap::new())?;
    let schema = Schema::parse(&text.source).map_err(|error| problem(file, &text.lines, error))?;
    // A file that has only lost its last message still gets a registry's verdict.
    match emptiness(&schema).filter(|_| !text.source.text.contains("syntax")) {
        Some(message) => Err(Problem::in_file(&file.to_string_lossy(), message).into()),
        None => Ok((text, schema)),
    }
}

/// Protobuf alone takes an empty file for a schema.
pub(crate) fn emptiness(schema: &Schema) -> Option<String> {
    let Schema::Protobuf(schema) = schema else { return None };
    let file = schema.file.file_descriptor_proto();
    (file.message_type.is_empty() && file.enum_type.is_empty() && file.dependency.is_empty())
        .then(|| "the schema declares no message or enum".into())
}

/// Places a flaw at the JSON pointer that it quotes, or on the first line that holds the name that it quotes.
pub(crate) fn flaw_in(text: &str, message: String) -> ParseError {
    let line = message.split('`').nth(1).and_then(|quoted| {
        let name = format!("\"{quoted}\"");
        let at_pointer = quoted.starts_with('/').then(|| json::line_of(text, quoted)).flatten();
        at_pointer.or_else(|| Some(text.lines().position(|line| line.contains(&name))? + 1))
    });
    ParseError { message, line, reference: None }
}

pub(crate) fn type_of(file: &Path) -> Option<SchemaType> {
    SchemaType::from_extension(&extension(file))
}

fn read(
    file: &Path,
    depth: usize,
    known: &mut HashMap<PathBuf, Arc<SchemaSource>>,
) -> Result<SchemaText, Problems> {
    let refuse = |message: String| Problem::in_file(&file.to_string_lossy(), message);
    if depth > MAX_REFERENCE_DEPTH {
        let message =
            format!("its references form a cycle, or are more than {MAX_REFERENCE_DEPTH} deep");
        return Err(refuse(message).into());
    }
    let schema_type = type_of(file).ok_or_else(|| {
        refuse("a schema file ends in .avsc, .avro, .avdl, .proto, .json or .yaml".into())
    })?;
    let written = read_text(file).map_err(|error| refuse(format!("cannot be read: {error}")))?;
    let mut text =
        SchemaText::of_file(file, &written, schema_type, None, &mut |file| read_text(file))?;
    for name in text.source.outline().map_err(|error| problem(file, &text.lines, error))?.needs {
        // What is not found is left for the parser to report, with its line.
        let Some(found) = find(file, schema_type, &name) else { continue };
        if !known.contains_key(&found) {
            let source = read(&found, depth + 1, known)?.source;
            known.insert(found.clone(), Arc::new(source));
        }
        text.source.references.push(Reference { name, source: known[&found].clone() });
    }
    Ok(text)
}

fn find(from: &Path, schema_type: SchemaType, name: &str) -> Option<PathBuf> {
    if schema_type != SchemaType::Avro {
        return from
            .ancestors()
            .skip(1)
            .map(|folder| folder.join(name))
            .find(|file| file.is_file());
    }
    let folder = std::path::absolute(from).ok()?.parent()?.read_dir().ok()?;
    let defines = |file: &PathBuf| {
        let outline = read_text(file)
            .ok()
            .and_then(|text| SchemaSource::new(schema_type, text).outline().ok());
        outline.is_some_and(|outline| {
            outline.defines.first().is_some_and(|outermost| outermost == name)
        })
    };
    folder
        .flatten()
        .map(|entry| entry.path())
        .filter(|file| type_of(file) == Some(schema_type))
        .filter(defines)
        .min()
}

fn problem(file: &Path, lines: &Lines, error: ParseError) -> Problem {
    let name = file.to_string_lossy();
    match (error.line, &error.reference) {
        (Some(line), None) => Problem {
            place: Some(lines.place(file, line)),
            field: String::new(),
            message: error.message,
        },
        _ => Problem::in_file(&name, error),
    }
}

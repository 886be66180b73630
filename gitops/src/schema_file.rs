//! Reads a plain schema file, with the files beside it that it refers to.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use penstock_manifest::{Place, Problem, Problems, read_text};
use penstock_schema::{
    MAX_REFERENCE_DEPTH, ParseError, Reference, Schema, SchemaSource, SchemaType, compat,
};

/// Imports and `$ref`s are found from the file's folder or one above it, and Avro names among the folder's files.
pub fn parse_file(file: &Path) -> Result<Schema, Problem> {
    parse(file).map(|(_, schema)| schema)
}

/// As [`parse_file`], for a schema that is yet to be registered.
pub fn parse_new_file(file: &Path) -> Result<Schema, Problems> {
    let (source, schema) = parse(file)?;
    let flaws = compat::flaws(&schema).into_iter();
    Problems::from_iter(flaws.map(|flaw| problem(file, flaw_in(&source.text, flaw))))
        .into_result(schema)
}

fn parse(file: &Path) -> Result<(Arc<SchemaSource>, Schema), Problem> {
    let source = read(file, 0, &mut HashMap::new())?;
    let schema = Schema::parse(&source).map_err(|error| problem(file, error))?;
    // A file that has only lost its last message still gets a registry's verdict.
    match emptiness(&schema).filter(|_| !source.text.contains("syntax")) {
        Some(message) => Err(Problem::in_file(&file.to_string_lossy(), message)),
        None => Ok((source, schema)),
    }
}

/// Protobuf alone takes an empty file for a schema.
pub(crate) fn emptiness(schema: &Schema) -> Option<String> {
    let Schema::Protobuf(schema) = schema else { return None };
    let file = schema.file.file_descriptor_proto();
    (file.message_type.is_empty() && file.enum_type.is_empty() && file.dependency.is_empty())
        .then(|| "the schema declares no message or enum".into())
}

/// Places a flaw on the first line that holds the name which it quotes.
pub(crate) fn flaw_in(text: &str, message: String) -> ParseError {
    let quoted = message.split('`').nth(1).map(|name| format!("\"{name}\""));
    let line = quoted.and_then(|quoted| text.lines().position(|line| line.contains(&quoted)));
    ParseError { message, line: line.map(|index| index + 1), reference: None }
}

/// A checkout's line endings must neither make a new version nor keep a comment from ending.
pub(crate) fn source_of(schema_type: SchemaType, text: &str) -> SchemaSource {
    SchemaSource::new(schema_type, text.replace("\r\n", "\n").replace('\r', "\n"))
}

pub(crate) fn type_of(file: &Path) -> Option<SchemaType> {
    SchemaType::from_extension(&file.extension()?.to_str()?.to_lowercase())
}

fn read(
    file: &Path,
    depth: usize,
    known: &mut HashMap<PathBuf, Arc<SchemaSource>>,
) -> Result<Arc<SchemaSource>, Problem> {
    if let Some(source) = known.get(file) {
        return Ok(source.clone());
    }
    let refuse = |message: String| Problem::in_file(&file.to_string_lossy(), message);
    if depth > MAX_REFERENCE_DEPTH {
        return Err(refuse(format!(
            "its references form a cycle, or are more than {MAX_REFERENCE_DEPTH} deep"
        )));
    }
    let schema_type = type_of(file)
        .ok_or_else(|| refuse("a schema file ends in .avsc, .proto or .json".into()))?;
    let text = read_text(file).map_err(|error| refuse(format!("cannot be read: {error}")))?;
    let mut source = source_of(schema_type, &text);
    for name in source.outline().map_err(|error| problem(file, error))?.needs {
        // What is not found is left for the parser to report, with its line.
        if let Some(found) = find(file, schema_type, &name) {
            source.references.push(Reference { name, source: read(&found, depth + 1, known)? });
        }
    }
    Ok(known.entry(file.into()).or_insert(Arc::new(source)).clone())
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

fn problem(file: &Path, error: ParseError) -> Problem {
    let name = file.to_string_lossy();
    match (error.line, &error.reference) {
        (Some(line), None) => Problem {
            place: Some(Place { file: name.into(), line: line as u64, column: 1 }),
            field: String::new(),
            message: error.message,
        },
        _ => Problem::in_file(&name, error),
    }
}

//! Links a Protobuf file with its imports, taken from references or built in. Never from disk.

use prost_reflect::DescriptorPool;
use prost_types::FileDescriptorProto;

use super::{Annotations, ProtobufSchema, builtin, file};
use crate::{MAX_REFERENCE_DEPTH, Outline, ParseError, Reference};

/// The name of the schema's own file, which no import can spell.
const OWN_FILE: &str = "<schema>";

pub(crate) fn parse(text: &str, references: &[&Reference]) -> Result<ProtobufSchema, ParseError> {
    let mut linker = Linker {
        references,
        pool: DescriptorPool::new(),
        annotations: Annotations::default(),
        importing: Vec::new(),
    };
    linker.add_text(OWN_FILE, text)?;
    let file = linker.pool.get_file_by_name(OWN_FILE).expect("it was just added");
    Ok(ProtobufSchema { file, annotations: linker.annotations })
}

pub(crate) fn outline(text: &str) -> Result<Outline, ParseError> {
    let mut needs = file::read(OWN_FILE, text, &mut Annotations::default())?.dependency;
    needs.retain(|path| builtin::well_known(path).is_none() && builtin::common(path).is_none());
    Ok(Outline { defines: Vec::new(), needs })
}

struct Linker<'a> {
    references: &'a [&'a Reference],
    pool: DescriptorPool,
    annotations: Annotations,
    importing: Vec<String>,
}

impl Linker<'_> {
    fn add_text(&mut self, path: &str, text: &str) -> Result<(), ParseError> {
        let file = file::read(path, text, &mut self.annotations)?;
        self.add(file, text)
    }

    fn add(&mut self, file: FileDescriptorProto, text: &str) -> Result<(), ParseError> {
        self.importing.push(file.name().to_owned());
        for path in &file.dependency {
            self.import(path, text)?;
        }
        self.importing.pop();
        self.pool.add_file_descriptor_proto(file).map_err(|error| {
            ParseError::new(error.to_string()).at(error.line().map(|line| line + 1))
        })
    }

    fn import(&mut self, path: &str, importer: &str) -> Result<(), ParseError> {
        let refuse = |problem: &str| {
            let line =
                importer.lines().position(|line| line.contains("import") && line.contains(path));
            Err(ParseError::new(format!("the import {path} {problem}"))
                .at(line.map(|line| line + 1)))
        };
        if self.pool.get_file_by_name(path).is_some() {
            return Ok(());
        }
        if self.importing.iter().any(|outer| outer == path) {
            return refuse("imports itself");
        }
        if let Some(file) = builtin::well_known(path) {
            return self.add(file, "");
        }
        // The last of a name is the one nearest to the schema itself.
        let added = match self.references.iter().rfind(|reference| reference.name == path) {
            Some(_) if self.importing.len() > MAX_REFERENCE_DEPTH => {
                return refuse(&format!("is nested more than {MAX_REFERENCE_DEPTH} deep"));
            }
            Some(reference) => self.add_text(path, &reference.source.text),
            None => match builtin::common(path) {
                Some(text) => self.add_text(path, &text),
                None => return refuse("is neither a reference nor built in"),
            },
        };
        added.map_err(|error| error.in_reference(path))
    }
}

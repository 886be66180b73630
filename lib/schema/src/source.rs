//! A schema's text with the texts that it refers to, and the limits on both.

use std::collections::HashSet;
use std::fmt;
use std::io::Read;
use std::sync::Arc;

use json_comments::{CommentSettings, StripComments};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ParseError, avro, json, protobuf};

/// The most text that a schema and all its references may hold together.
pub const MAX_SCHEMA_BYTES: usize = 8 << 20;
/// The longest chain of references.
pub const MAX_REFERENCE_DEPTH: usize = 32;
/// The most distinct references, direct or not.
pub const MAX_REFERENCES: usize = 1000;

/// Spelled as the registry spells it. A registry that names no type means Avro.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(rename_all = "UPPERCASE")]
pub enum SchemaType {
    #[default]
    Avro,
    Protobuf,
    Json,
}

impl SchemaType {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Avro => "AVRO",
            Self::Protobuf => "PROTOBUF",
            Self::Json => "JSON",
        }
    }

    /// The type that a file's extension (without its dot) stands for.
    pub fn from_extension(extension: &str) -> Option<Self> {
        match extension {
            "avsc" | "avro" | "avdl" => Some(Self::Avro),
            "proto" => Some(Self::Protobuf),
            "json" | "yaml" | "yml" => Some(Self::Json),
            _ => None,
        }
    }
}

impl fmt::Display for SchemaType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SchemaSource {
    pub schema_type: SchemaType,
    /// For Protobuf, either `.proto` text or a base64 `FileDescriptorProto`.
    pub text: String,
    /// Direct references only: each carries its own.
    pub references: Vec<Reference>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference {
    /// An Avro full name, a Protobuf import path or a `$ref` target.
    pub name: String,
    pub source: Arc<SchemaSource>,
}

/// What one text offers to other schemas and needs from them, from which references can be inferred.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outline {
    /// Avro full names, outermost first, or a JSON Schema's `$id`. A Protobuf file is known only by its path.
    pub defines: Vec<String>,
    /// The names that its references must have. Built-in Protobuf imports are left out.
    pub needs: Vec<String>,
}

impl SchemaSource {
    /// A source with no references.
    pub fn new(schema_type: SchemaType, text: impl Into<String>) -> Self {
        Self { schema_type, text: text.into(), references: Vec::new() }
    }

    /// Reads the text alone, whatever `references` holds.
    pub fn outline(&self) -> Result<Outline, ParseError> {
        check_size(self.text.len())?;
        match self.schema_type {
            SchemaType::Avro => avro::outline(&self.text),
            SchemaType::Protobuf => protobuf::outline(&self.text),
            SchemaType::Json => json::outline(&self.text),
        }
    }

    /// Every reference once, each after those that it needs.
    pub(crate) fn flatten(&self) -> Result<Vec<&Reference>, ParseError> {
        let mut flat = Vec::new();
        self.collect(0, &mut HashSet::new(), &mut flat)?;
        check_size(
            self.text.len()
                + flat.iter().map(|reference| reference.source.text.len()).sum::<usize>(),
        )?;
        Ok(flat)
    }

    fn collect<'a>(
        &'a self,
        depth: usize,
        seen: &mut HashSet<(&'a str, &'a str)>,
        flat: &mut Vec<&'a Reference>,
    ) -> Result<(), ParseError> {
        for reference in &self.references {
            if !seen.insert((&reference.name, &reference.source.text)) {
                continue;
            }
            if depth == MAX_REFERENCE_DEPTH {
                return Err(ParseError::new(format!(
                    "references are nested more than {MAX_REFERENCE_DEPTH} deep"
                )));
            }
            if seen.len() > MAX_REFERENCES {
                return Err(ParseError::new(format!(
                    "the schema has more than {MAX_REFERENCES} references"
                )));
            }
            reference.source.collect(depth + 1, seen, flat)?;
            flat.push(reference);
        }
        Ok(())
    }
}

fn check_size(bytes: usize) -> Result<(), ParseError> {
    if bytes > MAX_SCHEMA_BYTES {
        let limit = MAX_SCHEMA_BYTES >> 20;
        return Err(ParseError::new(format!(
            "the schema and its references are larger than {limit} MiB"
        )));
    }
    Ok(())
}

pub(crate) fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// JSON with its comments blanked, and every line where it was.
pub(crate) fn without_comments(text: &str) -> Vec<u8> {
    let text = without_bom(text);
    let mut plain = Vec::with_capacity(text.len());
    if StripComments::with_settings(CommentSettings::c_style(), text.as_bytes())
        .read_to_end(&mut plain)
        .is_err()
    {
        // An unfinished string or comment, or a stray slash: the JSON parser can say where.
        plain = text.into();
    }
    // Comments are blanked byte for byte, their line breaks included, which would shift the line of an error.
    for (blanked, _) in
        plain.iter_mut().zip(text.bytes()).filter(|(_, original)| *original == b'\n')
    {
        *blanked = b'\n';
    }
    plain
}

/// Reads the JSON of an Avro or JSON schema. Registries take comments in it.
pub fn read_json(text: &str) -> Result<Value, ParseError> {
    serde_json::from_slice(&without_comments(text)).map_err(|error| {
        let message = error.to_string();
        let reason = message.split(" at line ").next().unwrap_or_default();
        ParseError::new(format!("not valid JSON: {reason}")).at(Some(error.line().max(1)))
    })
}

//! Reads an Avro IDL file with its imports, and picks the type that a subject stands for.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use penstock_manifest::{Place, Problem, Problems};
use penstock_rules::did_you_mean;
use penstock_schema::avro::idl::{File, Types, simple_name};
use penstock_schema::{MAX_REFERENCES, MAX_SCHEMA_BYTES, ParseError};
use serde_json::Value;

use super::text::{Step, line_in, with_line_feeds};
use crate::paths::{ReadFile, beside, tidy};

pub(crate) struct Idl {
    /// The file itself, and then all that it imports.
    pub files: Vec<PathBuf>,
    pub types: Types,
}

impl Idl {
    pub fn read(file: &Path, text: &str, read: ReadFile) -> Result<Self, Problems> {
        let problem = |file: &Path, line: usize, message: String| Problem {
            place: Some(line_in(file, line)),
            field: String::new(),
            message,
        };
        let placed = |file: &Path, error: ParseError| {
            problem(file, error.line.unwrap_or_default(), error.message)
        };
        let mut texts = IndexMap::from([(tidy(file), (with_line_feeds(text), true))]);
        let (mut parsed, mut problems, mut bytes) = (Vec::new(), Problems::new(), 0);
        while let Some((path, (text, is_idl))) = texts.get_index(parsed.len()) {
            bytes += text.len();
            if bytes > MAX_SCHEMA_BYTES || texts.len() > MAX_REFERENCES {
                let limit = MAX_SCHEMA_BYTES >> 20;
                let message = format!(
                    "with its imports, it is more than {limit} MiB or {MAX_REFERENCES} files"
                );
                return Err(problem(file, 0, message).into());
            }
            let path = path.clone();
            let found =
                File::parse(text, *is_idl).map_err(|error| problems.push(placed(&path, error)));
            let found = found.unwrap_or_default();
            for import in &found.imports {
                let imported = beside(&path, &import.path);
                if texts.contains_key(&imported) {
                    continue;
                }
                match read(&imported) {
                    Ok(text) => _ = texts.insert(imported, (with_line_feeds(&text), import.is_idl)),
                    Err(error) => {
                        let message = format!("{} cannot be read: {error}", imported.display());
                        problems.push(problem(&path, import.line, message));
                    }
                }
            }
            parsed.push(found);
        }
        problems.into_result(())?;
        let files: Vec<_> = texts.into_keys().collect();
        match Types::link(parsed) {
            Ok(types) => Ok(Self { files, types }),
            Err(errors) => {
                Err(errors.into_iter().map(|(at, error)| placed(&files[at], error)).collect())
            }
        }
    }

    /// The named type; or else the main schema, or the only outermost type.
    pub fn schema(&self, wanted: Option<&str>) -> Result<Value, String> {
        let types = &self.types;
        let found = match wanted {
            None if types.has_main() => return types.schema(None),
            None => types.outermost(),
            Some(wanted) if types.names().any(|name| name == wanted) => vec![wanted],
            Some(wanted) => types.names().filter(|name| simple_name(name) == wanted).collect(),
        };
        match (&found[..], wanted) {
            (&[name], _) => types.schema(Some(name)),
            ([], None) => Err("declares no record, enum or fixed".into()),
            ([], Some(wanted)) => {
                let hint =
                    did_you_mean(wanted, types.names().flat_map(|name| [simple_name(name), name]));
                Err(format!("has no type {wanted}, which `messageType` names{hint}"))
            }
            (several, _) => Err(format!(
                "could stand for {}: choose one with the subject's `messageType`, or with `schema NAME;` in the file",
                several.join(" or ")
            )),
        }
    }

    /// Where the innermost type or field on the way to a part of the `root` schema is declared.
    pub(super) fn place(&self, path: &[Step], root: &Value) -> Place {
        let (mut node, mut namespace, mut place) = (root, "", (0, 1));
        for at in 0..=path.len() {
            let is_named =
                matches!(node["type"].as_str(), Some("record" | "error" | "enum" | "fixed"));
            if let Some(name) = node["name"].as_str().filter(|_| is_named) {
                namespace = node["namespace"].as_str().unwrap_or(namespace);
                let field = match path[at..] {
                    [Step::Member("fields"), Step::Item(field), ..] => Some(field),
                    _ => None,
                };
                let full_name = format!("{namespace}.{name}");
                place = self.types.place(full_name.trim_start_matches('.'), field).unwrap_or(place);
            }
            node = match path.get(at) {
                Some(Step::Member(name)) => &node[*name],
                Some(Step::Item(index)) => &node[*index],
                None => break,
            };
        }
        line_in(&self.files[place.0], place.1)
    }
}

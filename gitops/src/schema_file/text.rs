//! A schema file as a registry takes it. Avro IDL and YAML are turned into JSON, which remembers where each line came from.

use std::path::Path;
use std::sync::Arc;

use penstock_manifest::{Place, Problem, Problems, load_text};
use penstock_schema::{SchemaSource, SchemaType};
use serde_json::Value;

use super::idl::Idl;
use crate::paths::{ReadFile, extension};

pub(crate) struct SchemaText {
    pub source: SchemaSource,
    pub lines: Lines,
}

/// For each line of a schema's JSON, where the user wrote it. Empty if the user wrote the text itself.
#[derive(Clone, Default)]
pub(crate) struct Lines(Arc<[Place]>);

impl Lines {
    /// Where a line of the schema's text, counted from 1, is in `file` or in what that imports.
    pub fn place(&self, file: &Path, line: usize) -> Place {
        let known = self.0.get(line.saturating_sub(1)).cloned();
        known.unwrap_or_else(|| line_in(file, line))
    }
}

pub(super) fn line_in(file: &Path, line: usize) -> Place {
    Place { file: file.to_string_lossy().into(), line: line as u64, column: 1 }
}

pub(crate) fn is_idl(file: &Path) -> bool {
    extension(file) == "avdl"
}

/// A checkout's line endings must neither make a new version nor keep a comment from ending.
pub(super) fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

impl SchemaText {
    pub fn plain(schema_type: SchemaType, text: &str) -> Self {
        Self {
            source: SchemaSource::new(schema_type, with_line_feeds(text)),
            lines: Lines::default(),
        }
    }

    /// `record` picks one of an IDL file's types, and `read` gives the files that it imports.
    pub fn of_file(
        file: &Path,
        text: &str,
        schema_type: SchemaType,
        record: Option<&str>,
        read: ReadFile,
    ) -> Result<Self, Problems> {
        let refuse = |message| Problems::from(Problem::in_file(&file.to_string_lossy(), message));
        match extension(file).as_str() {
            "avdl" => {
                let idl = Idl::read(file, text, read)?;
                let json = idl.schema(record).map_err(refuse)?.to_string();
                Ok(Self::converted(schema_type, &json, |path, root| idl.place(path, root)))
            }
            "yaml" | "yml" => {
                let mut problems = Problems::new();
                let documents = load_text(&file.to_string_lossy(), text, &mut problems);
                problems.into_result(())?;
                let [document] = &documents[..] else {
                    let count = documents.len();
                    return Err(refuse(format!(
                        "holds {count} YAML documents, and a schema is one"
                    )));
                };
                let json = document.json_text("").unwrap_or_default();
                Ok(Self::converted(schema_type, &json, |path, _| document.place(&field_path(path))))
            }
            _ if text.starts_with("Obj\u{1}") => {
                Err(refuse("holds Avro data, not a schema".into()))
            }
            _ => Ok(Self::plain(schema_type, text)),
        }
    }

    fn converted(
        schema_type: SchemaType,
        compact: &str,
        place: impl Fn(&[Step], &Value) -> Place,
    ) -> Self {
        let mut lines = Vec::new();
        // What is nested too deeply to parse is reported when the schema is.
        if let Ok(root) = serde_json::from_str(compact) {
            each_line(&root, &mut Vec::new(), &mut |path| lines.push(place(path, &root)));
        }
        Self {
            source: SchemaSource::new(schema_type, indented(compact)),
            lines: Lines(lines.into()),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Member(&'a str),
    Item(usize),
}

fn field_path(path: &[Step]) -> String {
    let steps = path.iter().map(|step| match step {
        Step::Member(name) => format!(".{name}"),
        Step::Item(index) => format!("[{index}]"),
    });
    steps.collect()
}

/// Gives the path of the value that each line of [`indented`] begins or ends.
fn each_line<'a>(value: &'a Value, path: &mut Vec<Step<'a>>, line: &mut impl FnMut(&[Step])) {
    line(path);
    let inner: Vec<_> = match value {
        Value::Object(members) => {
            members.iter().map(|(name, it)| (Step::Member(name), it)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(at, it)| (Step::Item(at), it)).collect()
        }
        _ => Vec::new(),
    };
    for &(step, value) in &inner {
        path.push(step);
        each_line(value, path, line);
        path.pop();
    }
    if !inner.is_empty() {
        line(path);
    }
}

/// Puts each value of compact JSON on a line. It works on the text, so that a number keeps all its digits.
fn indented(compact: &str) -> String {
    let (mut out, mut depth) = (String::new(), 0);
    let new_line = |out: &mut String, depth: usize| *out += &format!("\n{}", "  ".repeat(depth));
    let mut chars = compact.chars().peekable();
    while let Some(next) = chars.next() {
        if matches!(next, '}' | ']') {
            depth -= 1;
            new_line(&mut out, depth);
        }
        out.push(next);
        match next {
            '{' | '[' => match chars.next_if(|end| matches!(end, '}' | ']')) {
                Some(end) => out.push(end),
                None => {
                    depth += 1;
                    new_line(&mut out, depth);
                }
            },
            ',' => new_line(&mut out, depth),
            ':' => out.push(' '),
            '"' => {
                while let Some(inside) = chars.next() {
                    out.push(inside);
                    match inside {
                        '\\' => out.extend(chars.next()),
                        '"' => break,
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
    out + "\n"
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn random(rng: &mut fastrand::Rng, depth: usize) -> Value {
        let text = |rng: &mut fastrand::Rng| -> String {
            (0..rng.usize(..4))
                .filter_map(|_| rng.choice("a\"\\{}[],:\n".chars().collect::<Vec<_>>()))
                .collect()
        };
        match rng.usize(..if depth == 0 { 2 } else { 4 }) {
            0 => json!(rng.i64(..)),
            1 => json!(text(rng)),
            2 => (0..rng.usize(..4)).map(|_| random(rng, depth - 1)).collect(),
            _ => (0..rng.usize(..4)).map(|_| (text(rng), random(rng, depth - 1))).collect(),
        }
    }

    #[test]
    fn any_json_is_indented_as_usual_and_each_line_has_a_path() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let value = random(&mut rng, 4);
            let (text, mut lines) = (indented(&value.to_string()), 0);
            each_line(&value, &mut Vec::new(), &mut |_| lines += 1);
            assert_eq!(text, format!("{value:#}\n"));
            assert_eq!(lines, text.lines().count(), "{text}");
        }
    }
}

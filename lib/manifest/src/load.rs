//! Finds and reads the files behind a command's PATH arguments.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use crate::{Document, Problem, Problems, document::Source};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// The documents in files, in folders at any depth, and for `-` on standard input. A file named twice is read once.
pub fn load(paths: &[PathBuf], problems: &mut Problems) -> Vec<Document> {
    let mut seen = HashSet::new();
    let mut documents = Vec::new();
    for path in paths {
        let in_folder = path.is_dir();
        for file in if in_folder { manifests_in(path, problems) } else { vec![path.clone()] } {
            if !seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())) {
                continue;
            }
            match read_source(&file) {
                // Folders hold JSON Schemas and tools' settings too, which need not even be strict JSON.
                Ok(source)
                    if in_folder
                        && has_extension(&file, &["json"])
                        && !source.text.contains("apiVersion") => {}
                Ok(source) if source.text.contains("{{") => {
                    let is_ours = !in_folder || may_be_ours(&source.text);
                    let mut found = Problems::new();
                    documents.extend(source.documents(&mut found));
                    // A chart's other templates lie beside manifests, and are not YAML until they are rendered.
                    let reported = found.into_iter().filter(|it| is_ours || !is_syntax(it));
                    problems.extend(reported.map(with_template_hint));
                }
                Ok(source) => documents.extend(source.documents(problems)),
                Err(problem) => problems.push(problem),
            }
        }
    }
    documents
}

/// The files that [`load`] would read.
pub fn files_in(paths: &[PathBuf], problems: &mut Problems) -> Vec<PathBuf> {
    let files = |path: &PathBuf| match path.is_dir() {
        true => manifests_in(path, problems),
        false => vec![path.clone()],
    };
    paths.iter().flat_map(files).collect()
}

/// Goes by single lines, for a text that does not parse.
fn may_be_ours(text: &str) -> bool {
    let values = |key| {
        text.lines().filter_map(move |line| line.trim_start_matches([' ', '-']).strip_prefix(key))
    };
    let is_state_file =
        values("kind:").next().is_none() && text.lines().any(|line| line.starts_with("subjects:"));
    is_state_file
        || values("apiVersion:").any(|version| version.contains("penstock"))
        || values("kind:").any(|kind| kind.contains("SchemaPolicy"))
}

fn is_syntax(problem: &Problem) -> bool {
    problem.field.is_empty()
}

fn with_template_hint(mut problem: Problem) -> Problem {
    if is_syntax(&problem) {
        problem.message +=
            "; if this is a template, pass what `helm template` makes of it as `-`, in its place";
    }
    problem
}

/// The documents in a text. Messages call it `name`.
pub fn load_text(name: &str, text: &str, problems: &mut Problems) -> Vec<Document> {
    Source { name: name.into(), path: None, text: text.trim_start_matches('\u{feff}').into() }
        .documents(problems)
}

/// A file's text: UTF-8, or UTF-16 after a byte-order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    decode(File::open(path)?)
}

fn decode(input: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed { Err(io::Error::other("it is not UTF-8 text")) } else { Ok(text.into_owned()) }
}

fn read_source(file: &Path) -> Result<Source, Problem> {
    let (name, path, text) = match file.to_str() {
        Some("-") => ("<stdin>".into(), None, decode(io::stdin())),
        _ => (file.to_string_lossy(), Some(file.into()), read_text(file)),
    };
    let text = text.map_err(|error| Problem::in_file(&name, format!("cannot be read: {error}")))?;
    Ok(Source { name: name.into(), path, text })
}

/// Hidden entries are left out: `.git`, and the `..data` links of a mounted ConfigMap.
fn manifests_in(folder: &Path, problems: &mut Problems) -> Vec<PathBuf> {
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    }) {
        match entry {
            Ok(entry)
                if entry.file_type().is_file()
                    && has_extension(entry.path(), &["yaml", "yml", "json"]) =>
            {
                files.push(entry.into_path())
            }
            Ok(_) => {}
            Err(error) => problems.push(Problem::in_file(&folder.to_string_lossy(), error)),
        }
    }
    files
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension()
        .is_some_and(|found| extensions.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_folder_gives_its_manifests_once_and_all_its_problems() {
        let folder = tempfile::tempdir().unwrap();
        let utf16: Vec<u8> = "\u{feff}name: b".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (name, content) in [
            ("a.yaml", &b"name: a1\n---\nname: a2"[..]),
            ("deep/b.YML", &utf16),
            ("..data/a.yaml", b"name: hidden"),
            ("schema.json", b"{ // lax\n \"type\": \"object\", }}"),
            ("notes.txt", b"name: text"),
            ("broken.yaml", b"a: ["),
            ("latin1.yaml", b"name: caf\xe9"),
        ] {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        let mut problems = Problems::new();
        let documents = load(
            &["", "a.yaml", "absent.yaml"].map(|name| folder.path().join(name)),
            &mut problems,
        );

        assert_eq!(
            documents.iter().map(|document| document.text("name").unwrap()).collect::<Vec<_>>(),
            ["a1", "a2", "b"]
        );
        let problems: Vec<_> = problems.iter().map(ToString::to_string).collect();
        assert_eq!(problems.len(), 3, "{problems:?}");
        assert!(problems[0].contains("broken.yaml:1:"));
        assert!(problems[1].ends_with("latin1.yaml: cannot be read: it is not UTF-8 text"));
        assert!(problems[2].contains("absent.yaml: cannot be read"));
    }
}

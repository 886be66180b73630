//! Replays a branch's commits as if each had been applied, which stands in for a registry's versions.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use penstock_manifest::{Document, Kind, Problems, load_text, read_text};

use super::{History, Version, rendered};
use crate::paths::tidy;
use crate::project::{Declared, Project, is_state_file, link};
use crate::readers::PipeReader;
use crate::resolve::{as_registered, same_body};

impl History {
    /// The versions that the manifests at `paths` went through, along the first parents of `reference`.
    /// `current` is what they declare now, and `part` picks what belongs to this history's registry.
    pub fn from_git(
        reference: &str,
        paths: &[PathBuf],
        current: &Project,
        part: impl Fn(&Project) -> Project,
    ) -> io::Result<Self> {
        let start =
            paths.iter().find_map(|path| path.canonicalize().ok()).unwrap_or_else(|| ".".into());
        let folder = start.ancestors().find(|folder| folder.is_dir()).unwrap_or(&start);
        let root = PathBuf::from(git(folder, &["rev-parse", "--show-toplevel"])?.trim_end())
            .canonicalize()?;
        let commit = git(
            &root,
            &["rev-parse", "--verify", "--end-of-options", &format!("{reference}^{{commit}}")],
        )
        .map_err(|_| {
            io::Error::other(format!("the repository has no commit `{reference}`; fetch it first"))
        })?;
        if git(&root, &["rev-parse", "--is-shallow-repository"])?.trim_end() == "true" {
            return Err(io::Error::other(
                "the clone is shallow, so earlier versions would go unchecked; run `git fetch --unshallow`",
            ));
        }
        let raw = [
            "--first-parent",
            "--diff-merges=first-parent",
            "--root",
            "--reverse",
            "--raw",
            "--no-renames",
            "--no-abbrev",
        ];
        let log = git(
            &root,
            &[
                &["log", "-z", "--format=%H", "--no-show-signature"],
                &raw[..],
                &[commit.trim_end(), "--"],
            ]
            .concat(),
        )?;

        let mut replay = Replay::new(root, paths, current)?;
        let mut history = Self::default();
        for changes in commits(&log) {
            if replay.advance(changes)? {
                history.record(&part(&replay.project()));
            }
        }
        let last = part(&Project { pipes: replay.replaced_pipes(current)?, ..replay.project() });
        match replay.blind_spot(&last, current) {
            None => Ok(Self { base: Some(last), ..history }),
            Some(why) => Err(io::Error::other(format!(
                "{why}, so the earlier schemas cannot be read from git; use a registry, or --history FILE"
            ))),
        }
    }

    /// What applying the project would leave in a registry that refuses nothing.
    pub(crate) fn record(&mut self, project: &Project) {
        self.compatibility = project.level.or(self.compatibility);
        self.normalize = project.normalize.or(self.normalize);
        for mut linked in link(&project.subjects, &mut Problems::new()) {
            // A registry may have had versions before the first commit, so its numbers can run ahead.
            for link in &mut linked.links {
                link.pin.take_if(|pin| self.version(&link.subject, Some(*pin)).is_none());
            }
            let Some(body) = as_registered(&linked, self) else { continue };
            let name = linked.declared.name();
            let is_repeat = self
                .latest(name)
                .is_some_and(|latest| same_body(name, &body, &latest.body, &self.context));
            let known = self.entry(name);
            known.compatibility = linked.declared.level.or(known.compatibility);
            if !is_repeat {
                known.versions.push(Version {
                    version: known.versions.len() as u32 + 1,
                    id: None,
                    body,
                });
            }
        }
    }
}

/// A file, and its new blob unless it is deleted.
type Change<'a> = (&'a Path, Option<&'a str>);

/// The log alternates `:<modes> <old blob> <new blob> <status>` with a path, after each commit's hash.
fn commits(log: &str) -> Vec<Vec<Change<'_>>> {
    let mut commits: Vec<Vec<Change>> = Vec::new();
    let mut fields = log.split('\0');
    while let Some(field) = fields.next() {
        match (&field.split_whitespace().collect::<Vec<_>>()[..], commits.last_mut()) {
            (&[_, mode, _, blob, _], Some(changes)) => {
                changes.extend(
                    fields
                        .next()
                        .map(|path| (Path::new(path), mode.starts_with("100").then_some(blob))),
                );
            }
            _ => commits.push(Vec::new()),
        }
    }
    commits
}

/// The repository as of one commit. Only manifests and the schema files that they name are ever read.
struct Replay<'a> {
    root: PathBuf,
    /// Relative to the root.
    paths: Vec<PathBuf>,
    /// The plain files in the index.
    tracked: HashSet<PathBuf>,
    /// Whether subjects come from standard input or a generated file, whose sources may be anywhere in the repository.
    is_rendered: bool,
    blobs: Blobs,
    files: HashMap<&'a Path, &'a str>,
    manifests: BTreeMap<&'a Path, Vec<Document>>,
    schema_files: HashSet<PathBuf>,
    /// The schema files that the manifests name and this commit lacks.
    absent: BTreeSet<PathBuf>,
    /// The files that make what is rendered differ from what is committed, each with how.
    obstacles: BTreeMap<&'a Path, &'static str>,
}

impl<'a> Replay<'a> {
    fn new(root: PathBuf, given: &[PathBuf], current: &Project) -> io::Result<Self> {
        let inside =
            |path: &Path| Some(path.canonicalize().ok()?.strip_prefix(&root).ok()?.to_owned());
        let paths: Vec<_> = given.iter().filter_map(|path| inside(path)).collect();
        let tracked: HashSet<PathBuf> = git(&root, &["ls-files", "--stage", "-z"])?
            .split('\0')
            .filter_map(|entry| Some(entry.strip_prefix("100")?.split_once('\t')?.1.into()))
            .collect();
        let in_git: Vec<_> =
            paths.iter().filter(|path| tracked.iter().any(|file| file.starts_with(path))).collect();
        let is_rendered = current.subjects.iter().any(|subject| {
            let file = subject.origin.document.as_ref().and_then(Document::path).and_then(inside);
            !file.is_some_and(|file| in_git.iter().any(|path| file.starts_with(path)))
        });
        Ok(Self {
            blobs: Blobs::open(&root)?,
            paths,
            root,
            tracked,
            is_rendered,
            files: HashMap::new(),
            manifests: BTreeMap::new(),
            schema_files: HashSet::new(),
            absent: BTreeSet::new(),
            obstacles: BTreeMap::new(),
        })
    }

    /// This commit's Pipes that are not in `current` as they were.
    fn replaced_pipes(&mut self, current: &Project) -> io::Result<Vec<PipeReader>> {
        let mut files: Vec<_> = self.files.iter().map(|(file, blob)| (*file, *blob)).collect();
        files.retain(|(file, _)| self.position(file).is_some() && self.may_be_manifest(file));
        files.sort();
        let (mut pipes, ignored) = (Vec::new(), &mut Problems::new());
        for (file, blob) in files {
            let text = self.blobs.read(blob)?;
            if !text.contains("Pipe")
                || std::fs::read_to_string(self.root.join(file)).is_ok_and(|now| now == text)
            {
                continue;
            }
            let documents = load_text(&file.to_string_lossy(), text, ignored);
            for document in documents.into_iter().filter(|it| it.kind() == Kind::Pipe) {
                let pipe = document.read("", ignored);
                pipes.extend(pipe.and_then(|pipe| PipeReader::new(&pipe, Some(document)).ok()));
            }
        }
        pipes.retain(|was| !current.pipes.iter().any(|is| is.id == was.id && is.spec == was.spec));
        Ok(pipes)
    }

    /// Why the `last` commit's manifests do not show what was applied. Going on would let any change pass.
    fn blind_spot(&self, last: &Project, current: &Project) -> Option<String> {
        if let Some(folder) = current.subjects.iter().find_map(|it| self.submodule_of(it)) {
            return Some(format!("{} is a repository of its own", folder.display()));
        }
        if let Some((file, how)) = self.obstacles.first_key_value() {
            return Some(format!("{} {how}", file.display()));
        }
        // One that is tracked by now was only forgotten.
        let mut untracked = self.absent.iter().filter(|file| !self.tracked.contains(*file));
        match untracked.find(|file| self.is_rendered || self.root.join(file).exists()) {
            Some(file) => Some(format!("{} is not a plain file in the repository", file.display())),
            None if self.is_rendered => rendered::rivals(last, current),
            None => None,
        }
    }

    /// The submodule, or other clone within this one, that declares the subject.
    fn submodule_of(&self, subject: &Declared) -> Option<PathBuf> {
        let file = subject.origin.document.as_ref()?.path()?.canonicalize().ok()?;
        let folders = file.strip_prefix(&self.root).ok()?.ancestors();
        folders
            .take_while(|folder| *folder != Path::new(""))
            .find(|folder| self.root.join(folder).join(".git").exists())
            .map(Path::to_owned)
    }

    /// Whether the commit changed anything that is declared.
    fn advance(&mut self, changes: Vec<Change<'a>>) -> io::Result<bool> {
        let mut matters = false;
        for (file, blob) in changes {
            matters |= self.manifests.remove(file).is_some() || self.schema_files.contains(file);
            self.obstacles.remove(file);
            let Some(blob) = blob else {
                self.files.remove(file);
                continue;
            };
            self.files.insert(file, blob);
            if !self.may_be_manifest(file) {
                continue;
            }
            let is_given = self.position(file).is_some();
            let text = self.blobs.read(blob)?;
            if self.is_rendered
                && let Some(how) = rendered::obstacle(file, text)
            {
                self.obstacles.insert(file, how);
            } else if text.contains("subjects")
                || text.contains("consumes")
                || (is_given && !text.contains("$schema"))
            {
                let mut documents = load_text(&file.to_string_lossy(), text, &mut Problems::new());
                documents.retain(|document| {
                    document.kind() == Kind::SchemaPolicy || is_state_file(document, &self.paths)
                });
                if !documents.is_empty() {
                    self.manifests.insert(file, documents);
                    matters = true;
                }
            }
        }
        Ok(matters)
    }

    /// A file outside the paths counts once it is gone, since it may have moved into them.
    fn may_be_manifest(&self, file: &Path) -> bool {
        let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
        let is_yaml = extension == "yaml" || extension == "yml";
        match self.position(file) {
            Some(at) => is_yaml || extension == "json" || self.paths[at] == file,
            None => is_yaml && (self.is_rendered || !self.root.join(file).exists()),
        }
    }

    fn position(&self, file: &Path) -> Option<usize> {
        self.paths.iter().position(|path| file.starts_with(path))
    }

    /// What cannot be loaded at some commit was never applied, so its problems do not matter.
    fn project(&mut self) -> Project {
        let mut manifests: Vec<_> = self
            .manifests
            .iter()
            .map(|(file, documents)| (self.position(file), documents))
            .collect();
        manifests.sort_by_key(|(position, _)| position.unwrap_or(usize::MAX));
        self.absent.clear();
        let mut read = |file: &Path| {
            let file = tidy(file);
            let blob = self.files.get(file.as_path());
            self.absent.extend(blob.is_none().then(|| file.clone()));
            self.schema_files.insert(file);
            self.blobs.read(blob.ok_or(io::ErrorKind::NotFound)?).map(str::to_owned)
        };
        let mut load = |given: bool| {
            let chosen = manifests.iter().filter(|(position, _)| position.is_some() == given);
            let documents: Vec<_> =
                chosen.flat_map(|(_, documents)| documents.iter().cloned()).collect();
            Project::declared_in(&documents, &self.paths, &mut read, &mut Problems::new())
        };
        let (mut project, elsewhere) = (load(true), load(false));
        project.subjects.extend(elsewhere.subjects);
        project.consumed.extend(elsewhere.consumed);
        project.level = project.level.or(elsewhere.level);
        project.find_imports(&mut |file| self.read_import(file), &mut Problems::new());
        project
    }

    /// Libraries are often fetched by the build and never committed, so one that git lacks is taken from the disk.
    fn read_import(&mut self, file: &Path) -> io::Result<String> {
        self.schema_files.insert(file.into());
        match self.files.get(file) {
            Some(blob) => self.blobs.read(blob).map(str::to_owned),
            None => read_text(&self.root.join(file)),
        }
    }
}

/// One `git cat-file` serves every read.
struct Blobs {
    git: Child,
    read: HashMap<String, String>,
}

impl Blobs {
    fn open(root: &Path) -> io::Result<Self> {
        let mut command = Command::new("git");
        command
            .current_dir(root)
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        Ok(Self { git: command.spawn()?, read: HashMap::new() })
    }

    fn read(&mut self, blob: &str) -> io::Result<&str> {
        if !self.read.contains_key(blob) {
            let (input, output) = self
                .git
                .stdin
                .as_mut()
                .zip(self.git.stdout.as_mut())
                .ok_or(io::ErrorKind::BrokenPipe)?;
            writeln!(input, "{blob}")?;
            // Git writes one answer and waits, so this buffer never holds a part of the next.
            let mut output = BufReader::new(output);
            let mut header = String::new();
            output.read_line(&mut header)?;
            let size = header.split_whitespace().nth(2).and_then(|size| size.parse::<usize>().ok());
            let mut bytes =
                vec![
                    0;
                    size.ok_or_else(|| io::Error::other(format!("git lacks blob {blob}")))? + 1
                ];
            output.read_exact(&mut bytes)?;
            bytes.pop();
            self.read.insert(blob.into(), encoding_rs::UTF_8.decode(&bytes).0.into_owned());
        }
        Ok(&self.read[blob])
    }
}

impl Drop for Blobs {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.git.wait();
    }
}

pub(crate) fn git(folder: &Path, arguments: &[&str]) -> io::Result<String> {
    let output = Command::new("git").current_dir(folder).args(arguments).output();
    let output = output.map_err(|error| io::Error::other(format!("git cannot be run: {error}")))?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

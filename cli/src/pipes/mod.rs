//! Finds the Pipes that `penstock run` is to run, at the start and whenever their files change. Each is judged by itself.

mod watch;

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
};

use anyhow::{bail, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use penstock_crds::{Pipe, member::Member, report::Past};
use penstock_manifest::{
    Document, Environment, Kind, Problem, Problems, Secrets, files_in, load, load_text, read_text,
    validate_pipe,
};
use penstock_sidecar::{Definition, Desired, Invalid};
use watch::Watch;

use crate::inputs::ConnectionArgs;

/// What the files hold.
pub enum Format {
    Manifests,
    /// The manifest of a Pipe that has pods of its own. The operator replaces those, so it is read only once.
    Deployed(Past),
    /// A `Member` each, as the operator writes them for a pool's pods.
    Members,
}

/// The files' documents, and what kept others from being read.
pub struct Found {
    pub documents: Vec<Document>,
    pub problems: Problems,
}

pub struct PipeFiles {
    paths: Vec<PathBuf>,
    format: Format,
    connections: ConnectionArgs,
    environment: Environment,
    watch: Option<Watch>,
    /// By Pipe, the file that it was last found in.
    homes: BTreeMap<String, String>,
    /// A suspended Pipe that is the only one at the start runs anyway: that is how one is tried out on a laptop.
    runs_suspended: Option<String>,
}

impl PipeFiles {
    pub fn new(
        paths: Vec<PathBuf>,
        format: Format,
        connections: ConnectionArgs,
        group: Option<String>,
    ) -> Result<Self, Problems> {
        let mut problems = Problems::new();
        let environment = connections.environment(group, &mut problems);
        environment.addresses.check(&mut problems);
        let watch = Watch::new(&paths).filter(|_| !matches!(format, Format::Deployed(_)));
        let (homes, runs_suspended) = Default::default();
        problems.into_result(Self {
            paths,
            format,
            connections,
            environment,
            watch,
            homes,
            runs_suspended,
        })
    }

    pub fn read(&self) -> Found {
        let mut problems = Problems::new();
        let Format::Members = self.format else {
            return Found { documents: load(&self.paths, &mut problems), problems };
        };
        let mut documents = Vec::new();
        for file in files_in(&self.paths, &mut problems) {
            let name = file.to_string_lossy();
            match read_text(&file) {
                Ok(text) => documents.extend(load_text(&name, &text, &mut problems)),
                Err(error) => problems.push(Problem::in_file(&name, error)),
            }
        }
        Found { documents, problems }
    }

    /// What to start with. It is an error if no Pipe can run, or if a single Pipe's files have any problem.
    pub fn first(&mut self, found: Found) -> anyhow::Result<Desired> {
        if let Format::Members = self.format {
            return Ok(self.judge(found).0);
        }
        let ids: Vec<_> = self.candidates(&found.documents).map(|it| self.id_of(it)).collect();
        if let [only] = &ids[..] {
            self.runs_suspended = Some(only.clone());
        }
        let (desired, problems) = self.judge(found);
        let may_be_many = ids.len() > 1 || self.paths.iter().any(|path| path.is_dir());
        let all_exist = self.paths.iter().all(|path| path.as_os_str() == "-" || path.exists());
        let can_run = may_be_many && all_exist && desired.pipes.values().any(Result::is_ok);
        if !can_run && let Err(problems) = problems.into_result(()) {
            bail!(problems);
        }
        ensure!(
            !ids.is_empty(),
            "there is no Pipe in the given paths; an Ingest runs with --ingest-http"
        );
        Ok(desired)
    }

    pub fn changes(&mut self) -> Option<Desired> {
        self.watch.as_mut()?.has_changed().then_some(())?;
        let found = self.read();
        self.watch.as_mut()?.confirm().then(|| self.judge(found).0)
    }

    fn candidates<'a>(&self, documents: &'a [Document]) -> impl Iterator<Item = &'a Document> {
        let takes_all = matches!(self.format, Format::Members);
        documents.iter().filter(move |document| takes_all || document.kind() == Kind::Pipe)
    }

    fn id_of(&self, document: &Document) -> String {
        let at = if let Format::Members = self.format { "" } else { "metadata." };
        let text = |field| document.text(&format!("{at}{field}"));
        format!("{}/{}", text("namespace").unwrap_or("default"), text("name").unwrap_or_default())
    }

    /// Also returns every problem, those of the Pipes included.
    fn judge(&mut self, Found { documents, mut problems }: Found) -> (Desired, Problems) {
        let mut by_id = BTreeMap::<_, Vec<_>>::new();
        for document in self.candidates(&documents) {
            by_id.entry(self.id_of(document)).or_default().push(document);
        }
        let (mut pipes, mut of_pipes, mut secrets) =
            (BTreeMap::new(), Problems::new(), BTreeMap::new());
        for (id, copies) in &by_id {
            let (document, namespace) = (copies[0], id.split('/').next().unwrap_or_default());
            let secrets = secrets.entry(namespace).or_insert_with(|| {
                let folder = self.connections.common.secrets_dir.clone();
                Secrets::from_documents(&documents, namespace, folder, &mut problems)
            });
            let judged = match copies[..] {
                [_, again, ..] => {
                    Err(again.problem("", format!("{id} is also at {}", document.place(""))).into())
                }
                _ if self.environment.group.is_some() && by_id.len() > 1 => {
                    let message = "is for one Pipe, and the given paths hold several";
                    Err(Problem::in_file("--group", message).into())
                }
                _ => catch_unwind(AssertUnwindSafe(|| self.define(document, secrets)))
                    .unwrap_or_else(|_| Err(document.problem("", "checking it panicked").into())),
            };
            let judged = judged.map_err(|found: Problems| {
                let revision = document.text("revision").unwrap_or_default().into();
                let invalid = Invalid { message: found.to_string(), revision };
                of_pipes.extend(found);
                invalid
            });
            let is_suspended = judged.as_ref().is_ok_and(|it| it.pipe.spec.suspend);
            if !is_suspended {
                self.runs_suspended.take_if(|it| it == id && judged.is_ok());
            }
            if !is_suspended || self.runs_suspended.as_ref() == Some(id) {
                pipes.insert(id.clone(), judged);
            }
        }
        let of_files = problems.iter().map(ToString::to_string).collect();
        problems.extend(of_pipes);
        self.homes.retain(|id, file| {
            let doubt = (!by_id.contains_key(id)).then(|| doubt_about(file, &problems)).flatten();
            let invalid = doubt.map(|message| Invalid { message, revision: String::new() });
            invalid.map(|invalid| pipes.insert(id.clone(), Err(invalid))).is_some()
        });
        let listed = by_id.into_iter().filter(|(id, _)| pipes.contains_key(id));
        self.homes.extend(listed.map(|(id, copies)| (id, copies[0].file().into())));
        (Desired { pipes, problems: of_files }, problems)
    }

    fn define(&self, document: &Document, secrets: &Secrets) -> Result<Definition, Problems> {
        let mut problems = Problems::from_iter(document.local_tags());
        let mut environment = self.environment.clone();
        let (pipe, past, revision) = match &self.format {
            Format::Manifests => (document.read("", &mut problems), Past::default(), String::new()),
            Format::Deployed(past) => {
                (document.read("", &mut problems), past.clone(), String::new())
            }
            Format::Members => {
                let Member { name, namespace, revision, spec, past } = document.parse()?;
                let (name, namespace) = (Some(name), Some(namespace));
                let metadata = ObjectMeta { name, namespace, ..ObjectMeta::default() };
                let pipe = Pipe { metadata, spec, status: None };
                environment.group = Some(environment.connections.group(&pipe));
                (Some(pipe), past, revision)
            }
        };
        let pipe = pipe.and_then(|pipe| {
            problems.absorb(validate_pipe(&pipe, &environment).map_err(|it| document.locate(it)))
        });
        if let Some(pipe) = &pipe {
            problems
                .extend(self.connections.missing_secrets(document, &pipe.spec, secrets, "spec."));
        }
        Ok(Definition { pipe: problems.finish(pipe)?, secrets: secrets.clone(), past, revision })
    }
}

/// Why a Pipe that is no longer found in its file may not have been removed on purpose.
fn doubt_about(file: &str, problems: &Problems) -> Option<String> {
    let concerns = |problem: &&Problem| {
        problem
            .place
            .as_ref()
            .map(|place| Path::new(&*place.file))
            .is_some_and(|path| Path::new(file).starts_with(path) && !path.is_dir())
    };
    let is_blank = || read_text(Path::new(file)).is_ok_and(|text| text.trim().is_empty());
    problems.iter().find(concerns).map(ToString::to_string).or_else(|| {
        is_blank().then(|| format!("{file} is empty; to stop its Pipes, remove the file"))
    })
}

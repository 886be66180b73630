//! The declared state: subjects from SchemaPolicies and state files, and the Pipes beside them.

mod consumed;
mod declared;
mod imports;
mod link;
mod state_file;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use consumed::Consumed;
pub(crate) use declared::Origin;
pub use declared::{Declared, Policy, topic_of, topics_of};
pub(crate) use link::{Link, Linked, in_order, link, sources_of};
use penstock_crds::{Pipe, SchemaPolicy, SchemaType as WrittenType, Subject};
use penstock_manifest::{
    Document, Kind, Problem, Problems, check_policy, check_pool, load, namespace_of, read_text,
};
use penstock_schema::SchemaType;
use penstock_schema::compat::Level;
pub(crate) use state_file::is_state_file;

use crate::ingests::IngestWriter;
use crate::paths::{ReadFile, tidy};
use crate::readers::PipeReader;
use crate::schema_file::{SchemaText, is_idl, type_of};

#[derive(Clone, Default)]
pub struct Project {
    pub subjects: Vec<Declared>,
    pub pipes: Vec<PipeReader>,
    pub(crate) ingests: Vec<IngestWriter>,
    /// The `consumes` of every policy.
    pub(crate) consumed: Vec<Consumed>,
    /// Only a state file sets these two, for the whole registry.
    pub(crate) level: Option<Level>,
    pub(crate) normalize: Option<bool>,
    /// All that the paths hold, Secrets and others' resources included.
    pub documents: Vec<Document>,
}

impl Project {
    /// Whatever can be read comes back, so that later steps can add their problems to these.
    pub fn load(paths: &[PathBuf], problems: &mut Problems) -> Self {
        let is_schema = |path: &PathBuf| {
            path.is_file() && type_of(path).is_some_and(|kind| kind != SchemaType::Json)
        };
        let (schemas, paths): (Vec<_>, Vec<_>) = paths.iter().cloned().partition(is_schema);
        let paths = &paths[..];
        for file in schemas {
            let message =
                "is a schema: pass the SchemaPolicy that names it, or use `penstock compat`";
            problems.push(Problem::in_file(&file.to_string_lossy(), message));
        }
        let mut found = Problems::new();
        let documents = load(paths, &mut found);
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let useful: Vec<_> = documents
            .iter()
            .filter(|document| {
                !matches!(document.kind(), Kind::ConfigMap | Kind::Other | Kind::None)
                    || is_state_file(document, paths)
            })
            .map(|document| real(document.path().unwrap_or(Path::new("-"))))
            .collect();
        for path in paths.iter().filter(|_| found.is_empty()) {
            let root = real(path);
            if !useful.iter().any(|file| file.starts_with(&root)) {
                problems.push(Problem::in_file(
                    &path.to_string_lossy(),
                    "holds no SchemaPolicy, state file or Pipe",
                ));
            }
        }
        problems.extend(found);

        let mut project =
            Self::declared_in(&documents, paths, &mut |file| read_text(file), problems);
        project.check_import_paths(problems);
        project.find_imports(&mut |file| read_text(file), problems);
        for document in documents.iter().filter(|document| document.kind() == Kind::Pipe) {
            let Some(pipe) = document.read::<Pipe>("", problems) else { continue };
            let reader = PipeReader::new(&pipe, Some(document.clone()));
            project.pipes.extend(problems.absorb(reader.map_err(|found| document.locate(found))));
        }
        for document in documents.iter().filter(|document| document.kind() == Kind::PipePool) {
            let Some(pool) = document.read("", problems) else { continue };
            problems.absorb(check_pool(&pool).map_err(|found| document.locate(found)));
        }
        let ingests = documents.iter().filter(|document| document.kind() == Kind::Ingest);
        project.ingests.extend(ingests.filter_map(|it| IngestWriter::read(it, problems)));
        Self { documents, ..project }
    }

    pub(crate) fn declared_in(
        documents: &[Document],
        paths: &[PathBuf],
        read: ReadFile,
        problems: &mut Problems,
    ) -> Self {
        let mut project = Self::default();
        let state_files: Vec<_> =
            documents.iter().filter(|document| is_state_file(document, paths)).collect();
        state_file::merge(&state_files, &mut project, read, problems);
        for document in documents.iter().filter(|document| document.kind() == Kind::SchemaPolicy) {
            if let Some(policy) = document.read("", problems) {
                project.add_policy(&policy, Some(document), read, problems);
            }
        }
        project
    }

    pub(crate) fn add_policy(
        &mut self,
        resource: &SchemaPolicy,
        document: Option<&Document>,
        read: ReadFile,
        problems: &mut Problems,
    ) {
        if let Err(found) = check_policy(resource) {
            problems.extend(match document {
                Some(document) => document.locate(found),
                None => found,
            });
        }
        let spec = &resource.spec;
        let folder = document.map_or(Path::new(""), folder_of);
        let policy = Arc::new(Policy {
            namespace: namespace_of(&resource.metadata).into(),
            name: resource.metadata.name.clone().unwrap_or_default(),
            connection: spec.connection.clone(),
            owner: spec.owner.clone(),
            import_paths: spec.import_paths.iter().map(|path| tidy(&folder.join(path))).collect(),
            require_docs: spec.rules.as_ref().is_some_and(|rules| rules.require_docs),
            place: document.map(|document| document.place("spec.owner")),
        });
        self.consumed.extend(Consumed::of(resource, document));
        for (index, subject) in spec.subjects.iter().enumerate() {
            let schema_file = subject.schema_file.as_ref().map(|file| tidy(&folder.join(file)));
            let origin = Origin::new(document, format!("spec.subjects[{index}]"), schema_file);
            let text = match (&origin.schema_file, &subject.schema) {
                (Some(file), _) => {
                    read(file).map_err(|error| unreadable(&origin, ".schemaFile", file, error))
                }
                (None, Some(text)) => Ok(text.clone()),
                (None, None) => continue,
            };
            let declared = text
                .map_err(Problems::from)
                .and_then(|text| declare(subject.clone(), &text, origin, read));
            self.subjects.extend(problems.absorb(declared).map(|declared| Declared {
                level: declared.level.or(spec.compatibility.map(declared::level)),
                policy: Some(policy.clone()),
                ..declared
            }));
        }
        self.add_imports(&spec.imports, &policy, document, problems);
    }

    /// Adds Pipes from a cluster. One that the paths hold too counts as the paths have it, and an invalid one,
    /// whose problems come back, as absent.
    pub fn add_pipes<'a>(
        &mut self,
        pipes: impl IntoIterator<Item = &'a Pipe>,
    ) -> Vec<(String, Problems)> {
        let given: Vec<_> = self.pipes.iter().map(|pipe| pipe.id.clone()).collect();
        let mut invalid = Vec::new();
        for pipe in pipes {
            let id = crate::readers::id_of(&pipe.metadata);
            match PipeReader::new(pipe, None) {
                _ if given.contains(&id) => {}
                Ok(reader) => self.pipes.push(reader),
                Err(problems) => invalid.push((id, problems)),
            }
        }
        invalid
    }

    /// Whether there is no subject, Pipe or setting to check.
    pub fn is_empty(&self) -> bool {
        self.subjects.is_empty()
            && self.pipes.is_empty()
            && self.ingests.is_empty()
            && self.consumed.is_empty()
            && self.level.is_none()
            && self.normalize.is_none()
    }

    /// The part that belongs to one registry. State files belong to the default connection, `None`.
    pub fn part(
        &self,
        has_connection: impl Fn(Option<&str>) -> bool,
        has_pipe: impl Fn(&PipeReader) -> bool,
    ) -> Self {
        let is_default = has_connection(None);
        Self {
            subjects: self
                .subjects
                .iter()
                .filter(|subject| has_connection(subject.connection()))
                .cloned()
                .collect(),
            pipes: self.pipes.iter().filter(|pipe| has_pipe(pipe)).cloned().collect(),
            ingests: (self.ingests.iter())
                .filter(|it| has_connection(it.spec.connection.as_deref()))
                .cloned()
                .collect(),
            consumed: (self.consumed.iter())
                .filter(|consumed| has_connection(consumed.connection.as_deref()))
                .cloned()
                .collect(),
            level: self.level.filter(|_| is_default),
            normalize: self.normalize.filter(|_| is_default),
            documents: Vec::new(),
        }
    }

    /// The connections that subjects and settings are declared for, or else the default one.
    pub fn connections(&self) -> Vec<Option<&str>> {
        let consumed = self.consumed.iter().filter(|consumed| !consumed.is_foreign);
        let named: Vec<_> = (self.subjects.iter().map(Declared::connection))
            .chain(consumed.map(|consumed| consumed.connection.as_deref()))
            .chain(self.ingests.iter().map(|ingest| ingest.spec.connection.as_deref()))
            .collect();
        let needs_default = named.is_empty() || self.level.is_some() || self.normalize.is_some();
        named
            .into_iter()
            .chain(needs_default.then_some(None))
            .collect::<indexmap::IndexSet<_>>()
            .into_iter()
            .collect()
    }
}

/// `read` gives the files that an IDL file imports.
pub(crate) fn declare(
    mut spec: Subject,
    text: &str,
    mut origin: Origin,
    read: ReadFile,
) -> Result<Declared, Problems> {
    let schema_type = match spec.schema_type {
        Some(WrittenType::Avro) => SchemaType::Avro,
        Some(WrittenType::Protobuf) => SchemaType::Protobuf,
        Some(WrittenType::Json) => SchemaType::Json,
        None => origin.schema_file.as_deref().and_then(type_of).unwrap_or_default(),
    };
    let SchemaText { source, lines } = match &origin.schema_file {
        Some(file) => {
            // The choice is spent here: what is left is a plain Avro schema.
            let record = spec.message_type.take_if(|_| is_idl(file));
            SchemaText::of_file(file, text, schema_type, record.as_deref(), read)?
        }
        None => SchemaText::plain(schema_type, text),
    };
    origin.lines = lines;
    let outline = source.outline().map_err(|error| origin.schema_problem(&source.text, error))?;
    Ok(Declared {
        level: spec.compatibility.map(declared::level),
        spec,
        source,
        policy: None,
        is_import: false,
        outline,
        origin,
    })
}

fn unreadable(origin: &Origin, field: &str, file: &Path, error: io::Error) -> Problem {
    origin.problem(field, format!("{} cannot be read: {error}", file.display()))
}

fn folder_of(document: &Document) -> &Path {
    Path::new(document.file()).parent().unwrap_or(Path::new(""))
}

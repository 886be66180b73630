//! Writes a first SchemaPolicy for the schema files in a folder.

mod discover;
mod names;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use names::Naming;
use penstock_crds::{Reference, SchemaType as WrittenType, Subject};
use penstock_manifest::{Problem, Problems, load_text, read_text};
use penstock_schema::SchemaType;
use serde_json::json;

use crate::dump::{PolicyHeader, policy_name};
use crate::history::History;
use crate::paths::{beside, tidy};
use crate::project::{Declared, Origin, Project, declare, sources_of};
use crate::resolve::resolve;
use crate::schema_file::{Idl, is_idl, type_of};

/// Half of what a cluster takes in one resource, so that the policy has room to grow.
const MAX_SUBJECTS: usize = 500;
const MAX_BYTES: usize = 600_000;

const ADVICE: &str = "\
# Each subject's name is guessed from its file's. Correct those that your registry spells otherwise:
# a Pipe on the topic `orders` is checked against the subject `orders-value`.
";

pub struct Init<'a> {
    pub folder: &'a Path,
    /// The file in that folder that the policy is for.
    pub file: &'a Path,
    pub header: PolicyHeader<'a>,
    pub excluded: &'a [PathBuf],
    pub import_paths: &'a [PathBuf],
}

pub struct NewPolicy {
    pub text: String,
    pub subjects: usize,
    /// How many of the subjects are types that others use.
    pub shared: usize,
}

impl Init<'_> {
    /// A policy that passes `penstock check --no-history`, for the files that no other in the folder declares.
    pub fn policy(&self) -> Result<NewPolicy, Problems> {
        let mut problems = Problems::new();
        let mut known = Project::load(&[self.folder.into()], &mut Problems::new());
        known.subjects.retain(|subject| {
            subject
                .origin
                .document
                .as_ref()
                .is_none_or(|its| tidy(Path::new(its.file())) != tidy(self.file))
        });
        let excluded = [self.excluded, self.import_paths].concat();
        let (libraries, mut files): (Vec<_>, Vec<_>) =
            discover::files_in(self.folder, &excluded, &mut problems)
                .into_iter()
                .partition(|file| discover::is_library(self.relative(file)));
        let declared: HashSet<_> =
            known.subjects.iter().filter_map(|it| it.origin.schema_file.as_ref()).collect();
        files.retain(|file| !declared.contains(file));

        let found = self.read_schemas(&files, &mut problems);
        if found.is_empty() && problems.is_empty() {
            let message = "holds no Avro, Protobuf or JSON schema that is not declared already";
            problems.push(Problem::in_file(&self.folder.to_string_lossy(), message));
        }
        let import_paths = self.import_paths(&found, &libraries, &mut problems);
        let (subjects, shared) = self.subjects(&found, &known.subjects);
        let text = self.write(&found, subjects, &import_paths);

        // The policy is judged as `check` will judge it, so that every problem shows now.
        let documents = load_text(&self.file.to_string_lossy(), &text, &mut problems);
        let mut read = |file: &Path| read_text(file);
        let mut project = Project::declared_in(&documents, &[], &mut read, &mut problems);
        let is_same_registry = |subject: &Declared| subject.connection() == self.header.connection;
        project.subjects.extend(known.subjects.into_iter().filter(is_same_registry));
        project.find_imports(&mut read, &mut problems);
        problems.extend(resolve(&project, &History::default()).invalid);
        problems.into_result(NewPolicy { text, subjects: found.len(), shared })
    }

    fn relative<'a>(&self, file: &'a Path) -> &'a Path {
        file.strip_prefix(tidy(self.folder)).unwrap_or(file)
    }

    /// Each is named after its path for now.
    fn read_schemas(&self, files: &[PathBuf], problems: &mut Problems) -> Vec<Declared> {
        let mut pending: IndexMap<_, _> = files
            .iter()
            .filter_map(|file| Some((file.clone(), discover::schema_type(file)?)))
            .collect();
        let (mut found, mut inlined, mut next) = (Vec::new(), HashSet::new(), 0);
        while let Some((file, schema_type)) =
            pending.get_index(next).map(|(file, kind)| (file.clone(), *kind))
        {
            next += 1;
            for schema in problems
                .absorb(self.read_schema(&file, schema_type, &mut inlined))
                .into_iter()
                .flatten()
            {
                // A file of definitions need not look like a schema by itself.
                let targets = schema.outline.needs.iter().map(|name| beside(&file, name));
                for target in targets
                    .filter(|target| schema_type == SchemaType::Json && files.contains(target))
                {
                    pending.entry(target).or_insert(schema_type);
                }
                found.push(schema);
            }
        }
        found.retain(|schema| !inlined.contains(file_of(schema)));
        found.sort_by(|one, other| file_of(one).cmp(file_of(other)));
        found
    }

    /// One schema, or for IDL one for each outermost type. `inlined` gains the IDL files that it imports.
    fn read_schema(
        &self,
        file: &Path,
        schema_type: SchemaType,
        inlined: &mut HashSet<PathBuf>,
    ) -> Result<Vec<Declared>, Problems> {
        let mut read = |file: &Path| read_text(file);
        let unreadable =
            |error| Problem::in_file(&file.to_string_lossy(), format!("cannot be read: {error}"));
        let text = read(file).map_err(unreadable)?;
        let mut records = vec![None];
        if is_idl(file) {
            let idl = Idl::read(file, &text, &mut read)?;
            inlined.extend(idl.files[1..].iter().filter(|imported| is_idl(imported)).cloned());
            let outermost = idl.types.outermost();
            if !idl.types.has_main() && outermost.len() != 1 {
                records = outermost.into_iter().map(|name| Some(name.to_owned())).collect();
            }
        }
        let path = self.relative(file).to_string_lossy();
        let schemas = records.into_iter().map(|record| {
            let spec = Subject {
                name: record.as_ref().map_or(path.to_string(), |record| format!("{path}#{record}")),
                schema_type: (type_of(file) != Some(schema_type)).then_some(WrittenType::Avro),
                schema_file: Some(path.to_string()),
                message_type: record,
                ..Subject::default()
            };
            let origin = Origin::new(None, String::new(), Some(file.into()));
            Ok(Declared { spec: spec.clone(), ..declare(spec, &text, origin, &mut read)? })
        });
        schemas.collect()
    }

    /// Those that were given, and each folder from which an import leads to a library's file.
    fn import_paths(
        &self,
        found: &[Declared],
        libraries: &[PathBuf],
        problems: &mut Problems,
    ) -> Vec<PathBuf> {
        let mut folders = IndexSet::new();
        for given in self.import_paths {
            match given
                .canonicalize()
                .and_then(|given| Ok(path_between(&self.folder.canonicalize()?, &given)))
            {
                Ok(folder) => _ = folders.insert(folder),
                Err(error) => problems.push(Problem::in_file(
                    &given.to_string_lossy(),
                    format!("cannot be read: {error}"),
                )),
            }
        }
        let protobuf =
            found.iter().filter(|schema| schema.source.schema_type == SchemaType::Protobuf);
        let mut needs: IndexSet<_> =
            protobuf.flat_map(|schema| schema.outline.needs.clone()).collect();
        let mut next = 0;
        while let Some(name) = needs.get_index(next).cloned() {
            next += 1;
            let Some(file) =
                libraries.iter().find(|file| discover::is_imported_as(self.relative(file), &name))
            else {
                continue;
            };
            let depth = Path::new(&name).components().count();
            folders.extend(self.relative(file).ancestors().nth(depth).map(Path::to_owned));
            let library = self.read_schema(file, SchemaType::Protobuf, &mut HashSet::new());
            needs.extend(library.into_iter().flatten().flat_map(|schema| schema.outline.needs));
        }
        let or_here =
            |folder: PathBuf| if folder.as_os_str().is_empty() { ".".into() } else { folder };
        folders.into_iter().map(or_here).collect()
    }

    /// The subjects with their names, and how many are shared. Where several files offer a type, the nearest is written down.
    fn subjects(&self, found: &[Declared], known: &[Declared]) -> (Vec<Subject>, usize) {
        let all: Vec<_> = found.iter().chain(known).collect();
        let (mut used_as, mut chosen) = (HashMap::new(), Vec::new());
        for (index, user) in found.iter().enumerate() {
            for name in &user.outline.needs {
                let offers = sources_of(user, name, &all);
                let shared_folders = |other: &&&Declared| {
                    file_of(user)
                        .iter()
                        .zip(file_of(other))
                        .take_while(|(ours, theirs)| ours == theirs)
                        .count()
                };
                let Some(&nearest) = offers.iter().rev().max_by_key(shared_folders) else {
                    continue;
                };
                let shared_name = match user.source.schema_type {
                    // An inner type does not make its record a shared one.
                    SchemaType::Avro => nearest
                        .outline
                        .defines
                        .first()
                        .filter(|first| *first == name)
                        .map(String::as_str),
                    SchemaType::Protobuf => Some(name.as_str()),
                    SchemaType::Json => Some(nearest.name()),
                };
                used_as.extend(shared_name.map(|shared_name| (nearest.name(), shared_name)));
                chosen.extend((offers.len() > 1).then_some((index, name, nearest.name())));
            }
        }
        let namings = found.iter().map(|schema| Naming {
            file: self.relative(file_of(schema)),
            record: schema.spec.message_type.as_deref(),
            used_as: used_as.get(schema.name()).copied(),
        });
        let names =
            names::names(&Vec::from_iter(namings), &known.iter().map(Declared::name).collect());
        let renamed: HashMap<_, _> =
            found.iter().map(Declared::name).zip(names.iter().map(String::as_str)).collect();
        let mut subjects: Vec<_> = found
            .iter()
            .map(|schema| Subject { name: renamed[schema.name()].into(), ..schema.spec.clone() })
            .collect();
        for (index, name, target) in chosen {
            let subject = renamed.get(target).unwrap_or(&target).to_string();
            subjects[index].references.push(Reference {
                name: name.clone(),
                subject,
                version: None,
            });
        }
        (subjects, found.iter().filter(|schema| used_as.contains_key(schema.name())).count())
    }

    /// One policy, or several where a cluster would not take one so large.
    fn write(
        &self,
        found: &[Declared],
        subjects: Vec<Subject>,
        import_paths: &[PathBuf],
    ) -> String {
        let (mut parts, mut bytes): (Vec<Vec<Subject>>, _) = (Vec::new(), 0);
        for (schema, subject) in found.iter().zip(subjects) {
            bytes += schema.source.text.len();
            match parts.last_mut().filter(|part| part.len() < MAX_SUBJECTS && bytes <= MAX_BYTES) {
                Some(part) => part.push(subject),
                None => {
                    parts.push(vec![subject]);
                    bytes = schema.source.text.len();
                }
            }
        }
        let folder = self.folder.canonicalize().unwrap_or_default();
        let name = policy_name(&folder.file_name().unwrap_or_default().to_string_lossy());
        let import_paths = Some(import_paths).filter(|folders| !folders.is_empty());
        let import_paths = import_paths
            .map(|folders| Vec::from_iter(folders.iter().map(|folder| folder.to_string_lossy())));
        let policies = parts.iter().zip(1..).map(|(subjects, number)| {
            let name = if number == 1 { name.clone() } else { format!("{name}-{number}") };
            self.header.manifest(&name, json!({"importPaths": import_paths, "subjects": subjects}))
        });
        format!("{ADVICE}{}", policies.collect::<Vec<_>>().join("---\n"))
    }
}

fn file_of(schema: &Declared) -> &Path {
    schema.origin.schema_file.as_deref().unwrap_or(Path::new(""))
}

/// The relative path from one absolute folder to another.
fn path_between(from: &Path, to: &Path) -> PathBuf {
    let shared = from.iter().zip(to).take_while(|(ours, theirs)| ours == theirs).count();
    from.iter().skip(shared).map(|_| "..".as_ref()).chain(to.iter().skip(shared)).collect()
}

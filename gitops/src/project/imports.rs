//! The Protobuf files that subjects import and that nobody declares. A registry needs each as a reference, so each
//! becomes a subject under its import path, which is where Confluent's serializers put it too.

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use penstock_crds::{Import, Reference, SchemaType as WrittenType, Subject};
use penstock_manifest::{Document, Problems};
use penstock_registry::in_context_of;
use penstock_schema::SchemaType;

use super::{Declared, Origin, Policy, Project, declare, unreadable};
use crate::paths::{ReadFile, tidy};

impl Project {
    /// The imports that `penstock render` has inlined.
    pub(super) fn add_imports(
        &mut self,
        imports: &[Import],
        policy: &Arc<Policy>,
        document: Option<&Document>,
        problems: &mut Problems,
    ) {
        for (index, import) in imports.iter().enumerate() {
            let origin = Origin::new(document, format!("spec.imports[{index}]"), None);
            self.subjects.extend(problems.absorb(declare_import(import.clone(), policy, origin)));
        }
    }

    /// Looks for each import in its policy's `importPaths`, and refers to what is found there.
    pub(crate) fn find_imports(&mut self, read: ReadFile, problems: &mut Problems) {
        let mut next = 0;
        while let Some(user) = self.subjects.get(next) {
            let searches = user.source.schema_type == SchemaType::Protobuf
                && user.policy.as_ref().is_some_and(|policy| !policy.import_paths.is_empty());
            if let Some(user) = searches.then(|| user.clone()) {
                let is_written =
                    |name: &&String| user.spec.references.iter().any(|to| to.name == **name);
                for name in user.outline.needs.iter().filter(|name| !is_written(name)) {
                    let subject = problems.absorb(self.find_import(&user, name, read)).flatten();
                    let reference = subject.map(|subject| Reference {
                        name: name.clone(),
                        subject,
                        version: None,
                    });
                    self.subjects[next].spec.references.extend(reference);
                }
            }
            next += 1;
        }
    }

    /// The subject that holds the file, which is added unless one is declared. `None` leaves the choice to `link`.
    fn find_import(
        &mut self,
        user: &Declared,
        name: &str,
        read: ReadFile,
    ) -> Result<Option<String>, Problems> {
        let stays_inside =
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let Some(policy) = user.policy.as_ref().filter(|_| stays_inside) else { return Ok(None) };
        let subject = in_context_of(user.name(), name);
        let is_added = |other: &Declared| {
            other.name() == subject
                && other.policy.as_ref().is_some_and(|its| Arc::ptr_eq(its, policy))
        };
        if self.subjects.iter().any(is_added) {
            return Ok(Some(subject));
        }
        for (index, folder) in policy.import_paths.iter().enumerate() {
            let file = tidy(&folder.join(name));
            let mut declaring = self.subjects.iter().filter(|other| {
                !other.is_import
                    && other.connection() == user.connection()
                    && other.origin.schema_file.as_ref() == Some(&file)
            });
            if let Some(first) = declaring.next() {
                return Ok(declaring.next().is_none().then(|| first.name().into()));
            }
            let origin = Origin::new(
                user.origin.document.as_ref(),
                import_path_field(index),
                Some(file.clone()),
            );
            let schema = match read(&file) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                text => text.map_err(|error| unreadable(&origin, "", &file, error))?,
            };
            let import = Import { name: subject.clone(), schema, references: Vec::new() };
            self.subjects.push(declare_import(import, policy, origin)?);
            return Ok(Some(subject));
        }
        Ok(None)
    }

    pub(super) fn check_import_paths(&self, problems: &mut Problems) {
        for subject in &self.subjects {
            let (Some(policy), Some(document)) = (&subject.policy, &subject.origin.document) else {
                continue;
            };
            let is_missing =
                |(_, folder): &(usize, &PathBuf)| !Path::new(".").join(folder).is_dir();
            for (index, folder) in policy.import_paths.iter().enumerate().filter(is_missing) {
                let message = format!("{} is not a folder", folder.display());
                problems.push(document.problem(&import_path_field(index), message));
            }
        }
    }
}

fn import_path_field(index: usize) -> String {
    format!("spec.importPaths[{index}]")
}

fn declare_import(
    import: Import,
    policy: &Arc<Policy>,
    origin: Origin,
) -> Result<Declared, Problems> {
    let Import { name, schema, references } = import;
    let spec = Subject {
        name,
        references,
        schema_type: Some(WrittenType::Protobuf),
        ..Subject::default()
    };
    let declared = declare(spec, &schema, origin, &mut |_| Err(ErrorKind::NotFound.into()))?;
    Ok(Declared { policy: Some(policy.clone()), is_import: true, ..declared })
}

//! Notices that a Secret has changed, without reading a file for each request.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use penstock_crds::ValueRef;
use penstock_manifest::{Secret, Secrets};

use crate::Failure;

const CHECK_EVERY: Duration = Duration::from_secs(2);

/// The reason of the failure for a Secret that is not there, or not yet.
pub const SECRET_MISSING: &str = "SecretMissing";

pub fn read_secret(secrets: &Secrets, reference: impl Into<ValueRef>) -> Result<Secret, Failure> {
    secrets.read(reference).map_err(|missing| {
        let fix = "create it in the same namespace or, outside a cluster, pass its manifest too";
        Failure::misconfiguration(SECRET_MISSING, missing.to_string(), fix)
    })
}

/// Make the watch before reading the values that it guards, so that no change falls between the two.
pub struct SecretWatch {
    secrets: Secrets,
    values: Vec<(ValueRef, Option<Secret>)>,
    checked: Instant,
}

impl SecretWatch {
    pub fn new(
        secrets: &Secrets,
        references: impl IntoIterator<Item = impl Into<ValueRef>>,
    ) -> Self {
        let values = references.into_iter().map(Into::<ValueRef>::into);
        let values = values.map(|it| (it.clone(), secrets.read(it).ok())).collect();
        Self { secrets: secrets.clone(), values, checked: Instant::now() }
    }

    /// True once for each change. Most calls only read the clock.
    pub fn changed(&mut self) -> bool {
        self.changed_by(Instant::now())
    }

    fn changed_by(&mut self, now: Instant) -> bool {
        if now < self.checked + CHECK_EVERY {
            return false;
        }
        self.checked = now;
        let mut changed = false;
        for (reference, value) in &mut self.values {
            let current = self.secrets.read(&*reference).ok();
            changed |= current != *value;
            *value = current;
        }
        changed
    }
}

type Build<T> = dyn Fn(&Secrets) -> Result<T, Failure> + Send + Sync;
type Built<T> = Option<Result<Arc<T>, Failure>>;

/// A value built from Secrets: on first use, and again after one of them changes.
pub struct Rotating<T> {
    build: Box<Build<T>>,
    state: Mutex<(SecretWatch, Built<T>)>,
}

impl<T> Rotating<T> {
    pub fn new(
        secrets: &Secrets,
        references: impl IntoIterator<Item = impl Into<ValueRef>>,
        build: impl Fn(&Secrets) -> Result<T, Failure> + Send + Sync + 'static,
    ) -> Self {
        let state = Mutex::new((SecretWatch::new(secrets, references), None));
        Self { build: Box::new(build), state }
    }

    pub fn get(&self) -> Result<Arc<T>, Failure> {
        let (watch, built) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if watch.changed() {
            *built = None;
        }
        built.get_or_insert_with(|| (self.build)(&watch.secrets).map(Arc::new)).clone()
    }
}

#[cfg(test)]
mod tests {
    use penstock_crds::{SecretKey, SecretRef};

    use super::*;

    #[test]
    fn a_secret_that_appears_changes_or_goes_is_reported_once_and_not_before_the_interval() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("login")).unwrap();
        let file = folder.path().join("login/token");
        let secret_key_ref = SecretKey { name: "login".into(), key: "token".into() };
        let secrets = Secrets::new([], Some(folder.path().into()));
        let mut watch = SecretWatch::new(&secrets, [&SecretRef { secret_key_ref }]);
        for value in [Some("one"), Some("two"), None] {
            match value {
                Some(value) => std::fs::write(&file, value).unwrap(),
                None => std::fs::remove_file(&file).unwrap(),
            }
            assert!(!watch.changed_by(watch.checked + CHECK_EVERY / 2));
            assert!(watch.changed_by(watch.checked + CHECK_EVERY));
            assert!(!watch.changed_by(watch.checked + CHECK_EVERY));
        }
    }
}

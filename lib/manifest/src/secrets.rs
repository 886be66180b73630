//! The values behind `secretKeyRef`.

use std::{collections::BTreeMap, fmt, path::PathBuf, sync::Arc};

use penstock_crds::{SecretKey, SecretRef};

/// Where Secret values come from: those given outright, then a folder laid out as `<name>/<key>`.
#[derive(Clone, Default)]
pub struct Secrets {
    given: Arc<BTreeMap<SecretKey, Secret>>,
    folder: Option<PathBuf>,
}

/// A credential. It has no `Display`, and its `Debug` shows nothing.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

#[derive(Debug, thiserror::Error)]
#[error("key {} of Secret {} is missing or is not text", .0.key, .0.name)]
pub struct MissingSecret(pub SecretKey);

impl Secrets {
    pub fn new(
        given: impl IntoIterator<Item = (SecretKey, String)>,
        folder: Option<PathBuf>,
    ) -> Self {
        Self {
            given: Arc::new(given.into_iter().map(|(key, value)| (key, Secret(value))).collect()),
            folder,
        }
    }

    /// Reads a mounted file anew on each call, so that a rotated Secret is seen. Callers keep the value for a while.
    pub fn read(&self, reference: &SecretRef) -> Result<Secret, MissingSecret> {
        let wanted = &reference.secret_key_ref;
        let mounted = || {
            std::fs::read_to_string(self.folder.as_ref()?.join(&wanted.name).join(&wanted.key)).ok()
        };
        self.given
            .get(wanted)
            .cloned()
            .or_else(|| mounted().map(Secret))
            .ok_or_else(|| MissingSecret(wanted.clone()))
    }
}

impl Secret {
    /// The value less the line ending that `echo` and editors leave behind.
    pub fn expose(&self) -> &str {
        self.0.trim_end_matches(['\r', '\n'])
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Secret(..)")
    }
}

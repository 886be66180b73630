//! The values behind `secretKeyRef`.

use std::{collections::BTreeMap, fmt, path::PathBuf, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use penstock_crds::{SecretKey, SecretRef};
use serde::{Deserialize, de::IgnoredAny};

use crate::{Document, Kind, Problems};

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

    /// The Secret manifests among the documents that are in `namespace` or name none, then the folder.
    pub fn from_documents(
        documents: &[Document],
        namespace: &str,
        folder: Option<PathBuf>,
        problems: &mut Problems,
    ) -> Self {
        let secrets = documents.iter().filter(|document| {
            document.kind() == Kind::Secret
                && document.text("metadata.namespace").is_none_or(|own| own == namespace)
        });
        Self::new(secrets.flat_map(|document| values_in(document, problems)), folder)
    }

    pub fn is_given(&self, key: &SecretKey) -> bool {
        self.given.contains_key(key)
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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SecretManifest {
    metadata: ObjectMeta,
    #[serde(default)]
    data: BTreeMap<String, String>,
    #[serde(default)]
    string_data: BTreeMap<String, String>,
    #[serde(rename = "type")]
    _type: Option<IgnoredAny>,
    #[serde(rename = "immutable")]
    _immutable: Option<IgnoredAny>,
    #[serde(rename = "sops")]
    encrypted: Option<IgnoredAny>,
}

/// `stringData` comes last, so that it wins as it does in Kubernetes.
fn values_in(document: &Document, problems: &mut Problems) -> Vec<(SecretKey, String)> {
    // A Secret that SOPS has encrypted supplies nothing: its ciphertext must not be sent as a password.
    let manifest = document
        .read::<SecretManifest>("", problems)
        .filter(|manifest| manifest.encrypted.is_none());
    let Some(SecretManifest { metadata, data, string_data, .. }) = manifest else {
        return Vec::new();
    };
    let mut values = Vec::new();
    for (key, encoded) in data {
        match BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], "")) {
            Ok(bytes) => values.extend(String::from_utf8(bytes).ok().map(|text| (key, text))),
            Err(_) => problems.push(document.problem(
                &format!("data.{key}"),
                "is not base64; plain text goes under `stringData`",
            )),
        }
    }
    let name = metadata.name.unwrap_or_default();
    values
        .into_iter()
        .chain(string_data)
        .map(|(key, value)| (SecretKey { name: name.clone(), key }, value))
        .collect()
}

impl Secret {
    /// The value less the byte-order mark and the line ending that `echo` and editors leave behind.
    pub fn expose(&self) -> &str {
        self.0.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n'])
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Secret(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::load_text;

    fn load(text: &str, folder: Option<PathBuf>) -> (Secrets, Problems) {
        let mut problems = Problems::new();
        let documents = load_text("secrets.yaml", text, &mut problems);
        (Secrets::from_documents(&documents, "shop", folder, &mut problems), problems)
    }

    fn read(secrets: &Secrets, name: &str, key: &str) -> Option<String> {
        let reference =
            SecretRef { secret_key_ref: SecretKey { name: name.into(), key: key.into() } };
        secrets.read(&reference).ok().map(|secret| secret.expose().into())
    }

    #[test]
    fn manifests_supply_values_within_their_namespace() {
        let (secrets, problems) = load(
            "{kind: Secret, type: Opaque, metadata: {name: a}, data: {x: b25lCg==, y: b25l}, stringData: {y: two}}
---
{kind: Secret, metadata: {name: b, namespace: bank}, stringData: {x: three}}
---
{kind: Secret, metadata: {name: c}, stringData: {x: 'ENC[..]'}, sops: {}}",
            None,
        );
        assert!(problems.is_empty(), "{problems}");
        assert_eq!(read(&secrets, "a", "x").unwrap(), "one");
        assert_eq!(read(&secrets, "a", "y").unwrap(), "two");
        assert_eq!((read(&secrets, "b", "x"), read(&secrets, "c", "x")), (None, None));
    }

    #[test]
    fn a_rotated_file_is_seen() {
        let folder = tempfile::tempdir().unwrap();
        let (secrets, _) = load("", Some(folder.path().into()));
        std::fs::create_dir(folder.path().join("a")).unwrap();
        for value in ["old", "new"] {
            std::fs::write(folder.path().join("a/x"), value).unwrap();
            assert_eq!(read(&secrets, "a", "x").unwrap(), value);
        }
    }

    #[test]
    fn a_malformed_secret_is_reported_without_its_value() {
        for field in [
            "data: {x: 'hunter2 4242'}",
            "stringData: {x: 4242}",
            "stringData: hunter2 4242",
            "stringdata: {x: '4242'}",
        ] {
            let problems =
                load(&format!("kind: Secret\nmetadata: {{name: a}}\n{field}"), None).1.to_string();
            assert!(
                problems.starts_with("secrets.yaml:3:") && !problems.contains("4242"),
                "{problems}"
            );
        }
    }
}

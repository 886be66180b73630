//! The values behind `secretKeyRef` and `configMapKeyRef`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt, fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use penstock_crds::{ConfigMapKey, SecretKey, ValueRef};
use serde::{Deserialize, de::IgnoredAny};

use crate::{Document, Kind, Problems, choices};

/// Where ConfigMaps are, inside a folder of Secrets. No Secret can have this name.
pub const CONFIG_MAPS_FOLDER: &str = "_configmaps";

/// Where the values of Secrets and ConfigMaps come from: those given outright, then a folder laid out as `<name>/<key>`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secrets {
    given: Arc<BTreeMap<Entry, Secret>>,
    folder: Option<PathBuf>,
}

/// One key of a Secret or a ConfigMap.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    store: Store,
    name: String,
    key: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Store {
    Secret,
    ConfigMap,
}

/// A credential. It has no `Display`, and its `Debug` shows nothing.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

/// Says what is missing, and lists the names or keys that are there.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct MissingSecret(String);

impl Secrets {
    pub fn new(
        given: impl IntoIterator<Item = (SecretKey, String)>,
        folder: Option<PathBuf>,
    ) -> Self {
        let given = given.into_iter().map(|(key, value)| (key.into(), Secret(value)));
        Self { given: Arc::new(given.collect()), folder }
    }

    pub fn with_config_maps(
        mut self,
        given: impl IntoIterator<Item = (ConfigMapKey, String)>,
    ) -> Self {
        let given = given.into_iter().map(|(key, value)| (key.into(), Secret(value)));
        Arc::make_mut(&mut self.given).extend(given);
        self
    }

    /// The Secret and ConfigMap manifests among the documents that are in `namespace` or name none, then the folder.
    pub fn from_documents(
        documents: &[Document],
        namespace: &str,
        folder: Option<PathBuf>,
        problems: &mut Problems,
    ) -> Self {
        let of_kind = |kind| {
            documents.iter().filter(move |document| {
                document.kind() == kind
                    && document.text("metadata.namespace").is_none_or(|own| own == namespace)
            })
        };
        let secrets = of_kind(Kind::Secret).flat_map(|document| values_in(document, problems));
        Self::new(secrets, folder).with_config_maps(of_kind(Kind::ConfigMap).flat_map(texts_in))
    }

    /// These, less the folder. What they give never changes.
    pub fn given_outright(&self) -> Self {
        Self { given: self.given.clone(), folder: None }
    }

    /// Reads a mounted file anew on each call, so that a rotated Secret is seen. Callers keep the value for a while.
    pub fn read(&self, reference: impl Into<ValueRef>) -> Result<Secret, MissingSecret> {
        let wanted: Entry = match reference.into() {
            ValueRef { secret_key_ref: Some(key), .. } => key.into(),
            ValueRef { config_map_key_ref: Some(key), .. } => key.into(),
            ValueRef { value, .. } => return Ok(Secret(value.unwrap_or_default())),
        };
        let mounted = || {
            fs::read_to_string(self.folder_of(wanted.store)?.join(&wanted.name).join(&wanted.key))
                .ok()
        };
        let found = self.given.get(&wanted).cloned().or_else(|| mounted().map(Secret));
        found.ok_or_else(|| self.missing(&wanted))
    }

    fn folder_of(&self, store: Store) -> Option<PathBuf> {
        let folder = self.folder.as_ref()?;
        Some(match store {
            Store::Secret => folder.clone(),
            Store::ConfigMap => folder.join(CONFIG_MAPS_FOLDER),
        })
    }

    fn missing(&self, Entry { store, name, key }: &Entry) -> MissingSecret {
        let folder = self.folder_of(*store);
        let given = self.given.keys().filter(|entry| entry.store == *store);
        let mut keys = listing(folder.as_ref().map(|folder| folder.join(name)).as_deref());
        keys.extend(given.clone().filter(|it| it.name == *name).map(|it| it.key.clone()));
        let hint = if keys.is_empty() {
            let mut names = listing(folder.as_deref());
            names.extend(given.map(|entry| entry.name.clone()));
            names.retain(|other| other != name && other != CONFIG_MAPS_FOLDER);
            choices(&format!("the {store:?}s are"), &names)
        } else {
            choices("its keys are", &keys)
        };
        MissingSecret(format!("key {key} of {store:?} {name} is missing or is not text{hint}"))
    }
}

/// The names in a folder, less the kubelet's own, which start with two dots.
fn listing(folder: Option<&Path>) -> BTreeSet<String> {
    let entries = folder.and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten();
    let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    names.filter(|name| !name.starts_with("..")).collect()
}

impl From<SecretKey> for Entry {
    fn from(SecretKey { name, key }: SecretKey) -> Self {
        Self { store: Store::Secret, name, key }
    }
}

impl From<ConfigMapKey> for Entry {
    fn from(ConfigMapKey { name, key }: ConfigMapKey) -> Self {
        Self { store: Store::ConfigMap, name, key }
    }
}

/// Most ConfigMaps in a folder are somebody else's, so a mistake in one is not reported: it only supplies nothing.
fn texts_in(document: &Document) -> Vec<(ConfigMapKey, String)> {
    let (json, name) = (document.to_json(), document.text("metadata.name").unwrap_or_default());
    if json.get("sops").is_some() {
        return Vec::new();
    }
    let entries = |field: &'static str| json[field].as_object().into_iter().flatten();
    let texts = entries("data").filter_map(|(key, text)| Some((key, text.as_str()?.to_owned())));
    let decoded = entries("binaryData").filter_map(|(key, encoded)| {
        Some((key, String::from_utf8(from_base64(encoded.as_str()?)?).ok()?))
    });
    let keyed =
        |(key, text): (&String, _)| (ConfigMapKey { name: name.into(), key: key.clone() }, text);
    texts.chain(decoded).map(keyed).collect()
}

fn from_base64(encoded: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], "")).ok()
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
        match from_base64(&encoded) {
            Some(bytes) => values.extend(String::from_utf8(bytes).ok().map(|text| (key, text))),
            None => problems.push(document.problem(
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
    use penstock_crds::SecretRef;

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
        secrets.read(reference).ok().map(|secret| secret.expose().into())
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

//! Reads named Secrets and ConfigMaps from a resource's own namespace. They are never listed, watched or kept.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client};
use penstock_crds::{ConfigMapKey, SecretKey};
use penstock_manifest::{CONFIG_MAPS_FOLDER, choices, config_map_refs, secret_refs};

use crate::status::Verdict;

/// The keys that a spec refers to.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    pub secrets: BTreeSet<SecretKey>,
    pub config_maps: BTreeSet<ConfigMapKey>,
}

#[derive(Default)]
pub struct Values {
    pub secrets: BTreeMap<SecretKey, Vec<u8>>,
    pub config_maps: BTreeMap<ConfigMapKey, Vec<u8>>,
}

type Data = BTreeMap<String, Vec<u8>>;

impl Keys {
    pub fn of(spec: &impl serde::Serialize) -> Self {
        Self {
            secrets: secret_refs(spec).into_iter().map(|(_, key)| key).collect(),
            config_maps: config_map_refs(spec).into_iter().map(|(_, key)| key).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty() && self.config_maps.is_empty()
    }

    /// The folder of each Secret and ConfigMap, below `--secrets-dir`.
    pub fn folders(&self) -> BTreeSet<String> {
        let config_maps =
            self.config_maps.iter().map(|key| format!("{CONFIG_MAPS_FOLDER}/{}", key.name));
        self.secrets.iter().map(|key| key.name.clone()).chain(config_maps).collect()
    }
}

pub async fn read(client: &Client, namespace: &str, wanted: &Keys) -> Result<Values, Verdict> {
    let mut values = Values::default();
    for name in wanted.secrets.iter().map(|key| &key.name).collect::<BTreeSet<_>>() {
        let found = Api::<Secret>::namespaced(client.clone(), namespace).get_opt(name).await;
        let secret = existing("Secret", namespace, name, found)?;
        let data: Data =
            secret.data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)).collect();
        for wanted in wanted.secrets.iter().filter(|key| key.name == *name) {
            values.secrets.insert(wanted.clone(), value("Secret", name, &wanted.key, &data)?);
        }
    }
    for name in wanted.config_maps.iter().map(|key| &key.name).collect::<BTreeSet<_>>() {
        let found = Api::<ConfigMap>::namespaced(client.clone(), namespace).get_opt(name).await;
        let ConfigMap { data, binary_data, .. } = existing("ConfigMap", namespace, name, found)?;
        let texts = data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
        let data: Data = texts
            .chain(binary_data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)))
            .collect();
        for wanted in wanted.config_maps.iter().filter(|key| key.name == *name) {
            values
                .config_maps
                .insert(wanted.clone(), value("ConfigMap", name, &wanted.key, &data)?);
        }
    }
    Ok(values)
}

fn existing<T>(
    kind: &str,
    namespace: &str,
    name: &str,
    found: kube::Result<Option<T>>,
) -> Result<T, Verdict> {
    let found =
        found.map_err(|error| Verdict::api_error(&format!("read {kind} {name}"), &error))?;
    found.ok_or_else(|| missing(format!("namespace {namespace} has no {kind} {name}; create it")))
}

fn value(kind: &str, name: &str, key: &str, data: &Data) -> Result<Vec<u8>, Verdict> {
    data.get(key).cloned().ok_or_else(|| {
        let others = choices("its keys are", data.keys());
        missing(format!("{kind} {name} has no key {key}{others}; add it, or correct the reference"))
    })
}

fn missing(message: String) -> Verdict {
    Verdict::failing("SecretMissing", message)
}

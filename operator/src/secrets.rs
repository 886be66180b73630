//! Reads named Secrets from a resource's own namespace. They are never listed, watched or kept.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use penstock_crds::SecretKey;

use crate::status::Verdict;

pub async fn read(
    client: &Client,
    namespace: &str,
    wanted: &BTreeSet<SecretKey>,
) -> Result<BTreeMap<SecretKey, Vec<u8>>, Verdict> {
    let api = Api::<Secret>::namespaced(client.clone(), namespace);
    let mut values = BTreeMap::new();
    for name in wanted.iter().map(|key| &key.name).collect::<BTreeSet<_>>() {
        let secret = api
            .get_opt(name)
            .await
            .map_err(|error| Verdict::api_error(&format!("read Secret {name}"), &error))?;
        let secret = secret.ok_or_else(|| {
            missing(format!("namespace {namespace} has no Secret {name}; create it"))
        })?;
        let mut data = secret.data.unwrap_or_default();
        for wanted in wanted.iter().filter(|key| key.name == *name) {
            let value = data.remove(&wanted.key);
            let value = value.ok_or_else(|| {
                missing(format!("Secret {name} has no key {}; add it", wanted.key))
            })?;
            values.insert(wanted.clone(), value.0);
        }
    }
    Ok(values)
}

fn missing(message: String) -> Verdict {
    Verdict::failing("SecretMissing", message)
}

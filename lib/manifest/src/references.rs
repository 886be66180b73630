//! Finds each `secretKeyRef` and `configMapKeyRef` in a spec, with its field path.

use penstock_crds::{ConfigMapKey, SecretKey, ValueRef};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Problems, checks};

/// A validated Pipe's spec also holds those of its connections.
pub fn secret_refs(spec: &impl Serialize) -> Vec<(String, SecretKey)> {
    fields_named(".secretKeyRef", spec)
}

pub fn config_map_refs(spec: &impl Serialize) -> Vec<(String, ConfigMapKey)> {
    fields_named(".configMapKeyRef", spec)
}

/// Both kinds, in the form that `Secrets::read` takes.
pub fn value_refs(spec: &impl Serialize) -> Vec<(String, ValueRef)> {
    let secrets = secret_refs(spec)
        .into_iter()
        .map(|(at, key)| (at, ValueRef { secret_key_ref: Some(key), ..ValueRef::default() }));
    let config_maps = config_map_refs(spec)
        .into_iter()
        .map(|(at, key)| (at, ValueRef { config_map_key_ref: Some(key), ..ValueRef::default() }));
    secrets.chain(config_maps).collect()
}

/// Each name and key becomes part of a file's path.
pub fn check_references(spec: &impl Serialize, problems: &mut Problems) {
    let secrets = secret_refs(spec).into_iter().map(|(at, it)| (at, it.name, it.key));
    let config_maps = config_map_refs(spec).into_iter().map(|(at, it)| (at, it.name, it.key));
    for (at, name, key) in secrets.chain(config_maps) {
        problems.check(format!("{at}.name"), checks::object_name(&name));
        problems.check(format!("{at}.key"), checks::secret_key(&key));
    }
}

fn fields_named<T: DeserializeOwned>(ending: &str, spec: &impl Serialize) -> Vec<(String, T)> {
    let mut found = Vec::new();
    collect(serde_json::to_value(spec).unwrap_or_default(), "spec".into(), ending, &mut found);
    found
}

fn collect<T: DeserializeOwned>(
    value: Value,
    at: String,
    ending: &str,
    found: &mut Vec<(String, T)>,
) {
    match value {
        Value::Object(_) if at.ends_with(ending) => {
            found.extend(serde_json::from_value(value).ok().map(|key| (at, key)))
        }
        Value::Object(members) => members
            .into_iter()
            .for_each(|(name, value)| collect(value, format!("{at}.{name}"), ending, found)),
        Value::Array(items) => items
            .into_iter()
            .zip(0..)
            .for_each(|(item, index)| collect(item, format!("{at}[{index}]"), ending, found)),
        _ => {}
    }
}

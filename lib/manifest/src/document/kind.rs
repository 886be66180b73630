//! Tells Penstock's resources from the others that share their folders.

use penstock_crds::API_VERSION;
use penstock_rules::{closest, did_you_mean};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pipe,
    PipePool,
    SchemaPolicy,
    Ingest,
    /// Sample records for `penstock test`.
    PipeTest,
    Secret,
    ConfigMap,
    /// Somebody else's resource.
    Other,
    /// Not a Kubernetes resource: a state file or a values file, say.
    None,
}

const OWN: [(&str, Kind); 5] = [
    ("Pipe", Kind::Pipe),
    ("SchemaPolicy", Kind::SchemaPolicy),
    ("PipeTest", Kind::PipeTest),
    ("PipePool", Kind::PipePool),
    ("Ingest", Kind::Ingest),
];
const GROUP: &str = "penstock.dev";

/// A near miss is an error with its field, since ignoring it would pass a resource unchecked.
pub(super) fn classify(
    api_version: Option<&str>,
    kind: Option<&str>,
) -> Result<Kind, (&'static str, String)> {
    let own = OWN.iter().find(|(name, _)| Some(*name) == kind).map(|(_, own)| *own);
    let wrong_version = || ("apiVersion", format!("must be {API_VERSION}"));
    if api_version == Some(API_VERSION) {
        let names = OWN.map(|(name, _)| name);
        let hint = did_you_mean(kind.unwrap_or_default(), names);
        return own.ok_or_else(|| ("kind", format!("must be one of {}{hint}", names.join(", "))));
    }
    // Other products have a Pipe too, each in a group of its own.
    let group = api_version.and_then(|version| version.split_once('/')).map(|(group, _)| group);
    match group {
        Some(group) if group.contains("penstock") || closest(group, [GROUP]).is_some() => {
            Err(wrong_version())
        }
        None if own.is_some() => Err(wrong_version()),
        None if kind == Some("Secret") => Ok(Kind::Secret),
        None if kind == Some("ConfigMap") => Ok(Kind::ConfigMap),
        _ if kind.is_some() => Ok(Kind::Other),
        _ => Ok(Kind::None),
    }
}

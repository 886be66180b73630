//! What the platform team decides, through the chart. A Pipe can change none of it.

use std::{collections::BTreeMap, net::SocketAddr, time::Duration};

use penstock_manifest::Connections;
use serde::Deserialize;

pub struct Settings {
    /// Names the Lease and the webhooks' Service, both in the operator's own namespace.
    pub name: String,
    /// Tells this replica from the others.
    pub identity: String,
    /// Empty for all.
    pub namespaces: Vec<String>,
    pub connections: Connections,
    pub pods: PodDefaults,
    /// For probes and metrics.
    pub listen: SocketAddr,
    pub webhooks: Option<Webhooks>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PodDefaults {
    pub image: String,
    pub pull_policy: String,
    pub pull_secrets: Vec<String>,
    pub pod_labels: BTreeMap<String, String>,
    pub pod_annotations: BTreeMap<String, String>,
    /// The proxy's variables.
    pub env: BTreeMap<String, String>,
}

pub struct Webhooks {
    /// The name of both the validating and the mutating configuration.
    pub configuration: String,
    pub listen: SocketAddr,
    pub certificate_lifetime: Duration,
}

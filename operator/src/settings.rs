//! What the platform team decides, through the chart. A Pipe can change none of it.

use std::{collections::BTreeMap, net::SocketAddr, time::Duration};

use k8s_openapi::api::core::v1::{Affinity, Toleration, TopologySpreadConstraint};
use penstock_crds::Resources;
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
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct PodDefaults {
    pub image: String,
    pub pull_policy: String,
    pub pull_secrets: Vec<String>,
    pub pod_labels: BTreeMap<String, String>,
    pub pod_annotations: BTreeMap<String, String>,
    /// The proxy's variables.
    pub env: BTreeMap<String, String>,
    /// The labels of a resource that its pods get too.
    pub copy_labels: Vec<String>,
    /// `false` leaves it to the cluster to say which group owns a claim's files.
    pub set_fs_group: Option<bool>,
    pub resources: Resources,
    pub node_selector: BTreeMap<String, String>,
    pub tolerations: Vec<Toleration>,
    pub affinity: Option<Affinity>,
    pub topology_spread_constraints: Vec<TopologySpreadConstraint>,
    pub priority_class_name: Option<String>,
    pub upgrades: Upgrades,
}

/// How a change to the chart rolls out.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Upgrades {
    pub at_once: usize,
    /// How many resources may fail after taking the change, before it stops.
    pub max_failed: usize,
}

impl Default for Upgrades {
    fn default() -> Self {
        Self { at_once: 5, max_failed: 0 }
    }
}

pub struct Webhooks {
    /// The name of both the validating and the mutating configuration.
    pub configuration: String,
    pub listen: SocketAddr,
    pub certificate_lifetime: Duration,
}

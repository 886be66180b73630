//! The labels, annotations and names that the operator gives and reads.

use kube::core::ObjectMeta;
use sha2::{Digest, Sha256};

pub const PIPES: Kind = Kind { name: "Pipe", label: PIPE, suffix: "pipe" };
pub const POOLS: Kind = Kind { name: "PipePool", label: "penstock.dev/pool", suffix: "pool" };
pub const INGESTS: Kind = Kind { name: "Ingest", label: "penstock.dev/ingest", suffix: "ingest" };

pub const MANAGER: &str = "penstock";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const PIPE: &str = "penstock.dev/pipe";
/// A pod's label that asks for the named Pipe's sidecar.
pub const INJECT: &str = "penstock.dev/inject";
/// A Pipe's annotation that suspends it while it is `true`.
pub const SUSPEND: &str = "penstock.dev/suspend";
/// A pod's annotation: the digest of the configuration that it runs.
pub const REVISION: &str = "penstock.dev/revision";
/// A pod's annotation: the digest of the Secret values in its environment.
pub const ENVIRONMENT: &str = "penstock.dev/environment";
/// A pod's annotation: where its sidecar serves status and metrics.
pub const PORT: &str = "penstock.dev/port";
/// Marks a Deployment that stays at no pods, and serves only as the template of injected sidecars.
pub const TEMPLATE_ONLY: &str = "penstock.dev/template-only";
/// Marks a Deployment that stays at no pods while an older Pipe has its group.
pub const DISPLACED: &str = "penstock.dev/displaced";
/// A pod's annotation: the chart's image when it was made. Other webhooks may rewrite the container's own.
pub const IMAGE: &str = "penstock.dev/image";
/// An annotation of a pool's pod: the Secrets that it mounts.
pub const MOUNTS: &str = "penstock.dev/mounts";
/// An annotation of a pool's pod, which is changed to have the kubelet update its files.
pub const REFRESHED: &str = "penstock.dev/refreshed";
/// The readiness gate of a pool's pod.
pub const SERVING: &str = "penstock.dev/reached-kafka";
/// A Deployment's annotation: the digest of its pods' template.
pub const TEMPLATE: &str = "penstock.dev/template";
/// A Deployment's annotation: the digest of what its resource, and not the chart, has put into the template.
pub const SPEC: &str = "penstock.dev/spec";
/// Marks a Deployment whose present rollout stops an old pod first, for lack of room.
pub const NO_SPARE: &str = "penstock.dev/no-spare";
/// A Deployment's label while a change to the chart is on trial there: how many things were unready before.
pub const UPGRADE: &str = "penstock.dev/upgrade";

/// The key of a ConfigMap that holds the chart's connections.
pub const CONNECTIONS_FILE: &str = "connections.json";
/// The key that holds the Pipe.
pub const PIPE_FILE: &str = "pipe.json";
/// The key that holds what the operator knows of the Pipe's past.
pub const PAST_FILE: &str = "past.json";
pub const CONTAINER: &str = "penstock";
pub const VOLUME_PREFIX: &str = "penstock-";
pub const DEFAULT_PORT: u16 = 9774;

/// Leaves room for `-pipe` and for the suffixes of a pod's name within a host name's 63 characters.
const SHORT_NAME_LENGTH: usize = 41;
const DIGEST_LENGTH: usize = 10;

/// A resource's name made fit for a label value and a host name.
pub fn short_name(pipe: &str) -> String {
    if pipe.len() <= SHORT_NAME_LENGTH && !pipe.contains('.') {
        return pipe.to_owned();
    }
    let start: String =
        pipe.replace('.', "-").chars().take(SHORT_NAME_LENGTH - DIGEST_LENGTH - 1).collect();
    format!("{start}-{}", digest(pipe))
}

/// A kind of resource that has pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub name: &'static str,
    /// On the resource's children and pods: as a label its [`short_name`], as an annotation its whole name.
    pub label: &'static str,
    suffix: &'static str,
}

impl Kind {
    /// The name of its Deployment and disruption budget. The suffix keeps it apart from its application's.
    pub fn child(self, name: &str) -> String {
        format!("{}-{}", short_name(name), self.suffix)
    }

    /// Selects its own pods, and not those with an injected sidecar.
    pub fn selector(self, name: &str) -> String {
        format!("{MANAGED_BY}={MANAGER},{}={}", self.label, short_name(name))
    }

    /// The name of the resource of this kind that a child or pod says it belongs to.
    pub fn owner_of(self, child: &ObjectMeta) -> Option<&str> {
        let marked = child.annotations.as_ref().and_then(|all| all.get(self.label));
        // A pod that the webhook never saw has only the label that asks for a sidecar.
        let asked = || child.labels.as_ref().filter(|_| self == PIPES)?.get(INJECT);
        marked.or_else(asked).map(String::as_str)
    }
}

pub fn digest(content: impl AsRef<[u8]>) -> String {
    Sha256::digest(content)
        .iter()
        .take(DIGEST_LENGTH / 2)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn names_that_differ_only_where_they_are_cut_give_distinct_valid_children() {
        let long = "a".repeat(252);
        let pipes = [
            "a.b".to_owned(),
            "a-b".to_owned(),
            format!("{long}x"),
            format!("{long}y"),
            "a".repeat(41),
        ];
        let children: HashSet<_> = pipes.iter().map(|pipe| PIPES.child(pipe)).collect();
        assert_eq!(children.len(), pipes.len());
        for name in children {
            assert!(name.len() + "-0123456789-abcde".len() <= 63 && !name.contains('.'), "{name}");
        }
        assert_eq!(PIPES.child("orders"), "orders-pipe");
    }
}

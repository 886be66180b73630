//! The labels, annotations and names that the operator gives and reads.

use sha2::{Digest, Sha256};

pub const MANAGER: &str = "penstock";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// On a Pipe's children and pods: as a label its [`short_name`], as an annotation its whole name.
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

/// The key of a ConfigMap that holds the Pipe.
pub const PIPE_FILE: &str = "pipe.json";
/// The key that holds what the operator knows of the Pipe's past.
pub const PAST_FILE: &str = "past.json";
pub const CONTAINER: &str = "penstock";
pub const VOLUME_PREFIX: &str = "penstock-";
pub const DEFAULT_PORT: u16 = 9774;

/// Leaves room for `-pipe` and for the suffixes of a pod's name within a host name's 63 characters.
const SHORT_NAME_LENGTH: usize = 41;
const DIGEST_LENGTH: usize = 10;

/// A Pipe's name made fit for a label value and a host name.
pub fn short_name(pipe: &str) -> String {
    if pipe.len() <= SHORT_NAME_LENGTH && !pipe.contains('.') {
        return pipe.to_owned();
    }
    let start: String =
        pipe.replace('.', "-").chars().take(SHORT_NAME_LENGTH - DIGEST_LENGTH - 1).collect();
    format!("{start}-{}", digest(pipe))
}

/// The name of a Pipe's Deployment and disruption budget. The suffix keeps it apart from its application's.
pub fn child(pipe: &str) -> String {
    format!("{}-pipe", short_name(pipe))
}

pub fn config_map(pipe: &str, revision: &str) -> String {
    format!("{}-{revision}", child(pipe))
}

/// Selects a Pipe's own pods, and not those with an injected sidecar.
pub fn selector(pipe: &str) -> String {
    format!("{MANAGED_BY}={MANAGER},{PIPE}={}", short_name(pipe))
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
        let children: HashSet<_> = pipes.iter().map(|pipe| child(pipe)).collect();
        assert_eq!(children.len(), pipes.len());
        for name in children {
            assert!(name.len() + "-0123456789-abcde".len() <= 63 && !name.contains('.'), "{name}");
        }
        assert_eq!(child("orders"), "orders-pipe");
    }
}

//! Tells when a rollout waits for a spare pod that it cannot have, and would go on if an old pod stopped first.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::resources::quantity;
use crate::resources::{Deployment, Pod};

/// How long a cluster autoscaler is given to add a node.
pub const NODE_WAIT: SignedDuration = SignedDuration::from_secs(120);
/// The scheduler's words for a node that would take the pod if another pod left it.
const CROWDED: [&str; 3] = ["Insufficient", "Too many pods", "anti-affinity"];

pub fn is_lacking(deployment: &Deployment, pods: &[Arc<Pod>], now: Timestamp) -> bool {
    let status = &deployment.status;
    let has_old_pods = status.replicas.unwrap_or(0) > status.updated_replicas.unwrap_or(0);
    let own = || pods.iter().filter(|pod| !pod.is_injected());
    // The room of a pod that is leaving is about to be free.
    if !has_old_pods || !deployment.is_observed() || own().any(|pod| pod.is_leaving()) {
        return false;
    }
    own().filter(|pod| pod.unschedulable().is_none()).any(|old| {
        deployment.refusal().is_some_and(|refusal| frees_quota(old, refusal))
            || own().any(|new| frees_node(old, new, now))
    })
}

/// Reads `exceeded quota: NAME, requested: pods=1, used: pods=4, limited: pods=4`.
fn frees_quota(old: &Pod, refusal: &str) -> bool {
    let part = |title: &str| -> Option<Vec<(&str, f64)>> {
        let list = refusal.split_once(title)?.1.split(", ").next()?;
        let amounts = list.split(',').map(|amount| amount.split_once('='));
        amounts.map(|amount| Some((amount?.0, quantity(amount?.1)?))).collect()
    };
    let (Some(requested), Some(used), Some(limited)) =
        (part("requested: "), part("used: "), part("limited: "))
    else {
        return false;
    };
    // Amounts of CPU are fractions, whose sums are not exact.
    const SLACK: f64 = 1e-6;
    requested.iter().zip(used).zip(limited).all(|(((name, requested), (_, used)), (_, limited))| {
        used - taken_by(old, name) + requested <= limited + SLACK
    })
}

/// Only if the new pod asks for nothing more, so that a mistaken selector or request stops no working pod.
fn frees_node(old: &Pod, new: &Pod, now: Timestamp) -> bool {
    let is_crowded =
        new.unschedulable().is_some_and(|why| CROWDED.iter().any(|it| why.contains(it)));
    let created = new.metadata.creation_timestamp.as_ref();
    is_crowded
        && created.is_some_and(|created| now.duration_since(created.0) >= NODE_WAIT)
        && (&old.spec.node_selector, &old.spec.affinity)
            == (&new.spec.node_selector, &new.spec.affinity)
        && ["cpu", "memory"].iter().all(|name| taken_by(new, name) <= taken_by(old, name))
}

/// How much the pod takes of what a quota calls `name`.
fn taken_by(pod: &Pod, name: &str) -> f64 {
    let (part, name) = name.split_once('.').unwrap_or(("requests", name));
    if ["pods", "count/pods"].contains(&name) {
        return 1.0;
    }
    let containers = pod.spec.containers.iter().chain(&pod.spec.init_containers);
    let amounts = containers.filter_map(|container| {
        let all = &container.resources;
        quantity(&if part == "limits" { &all.limits } else { &all.requests }.as_ref()?.get(name)?.0)
    });
    amounts.sum()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn pod(memory: &str, unschedulable: Option<&str>) -> Arc<Pod> {
        let resources =
            json!({"requests": {"cpu": "50m", "memory": memory}, "limits": {"memory": "288Mi"}});
        let conditions = unschedulable.map(|message| {
            json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}])
        });
        let pod = json!({
            "metadata": {"creationTimestamp": Timestamp::UNIX_EPOCH},
            "spec": {"containers": [{"name": "penstock", "resources": resources}]},
            "status": {"conditions": conditions},
        });
        Arc::new(from_value(pod).unwrap())
    }

    fn rolling(conditions: Value) -> Deployment {
        let status = json!({"replicas": 1, "conditions": conditions});
        from_value(json!({"metadata": {}, "spec": {"replicas": 1}, "status": status})).unwrap()
    }

    #[test]
    fn a_quota_lacks_room_only_if_the_new_pod_would_fit_in_place_of_the_old() {
        for (amounts, expected) in [
            ("requested: pods=1, used: pods=4, limited: pods=4", true),
            ("requested: pods=1, used: pods=5, limited: pods=4", false),
            (
                "requested: requests.cpu=50m, used: requests.cpu=300m, limited: requests.cpu=300m",
                true,
            ),
            (
                "requested: limits.memory=300Mi,pods=1, used: limits.memory=1000Mi,pods=1, limited: limits.memory=1Gi,pods=1",
                true,
            ),
            (
                "requested: memory=4Gi,pods=1, used: memory=96Mi,pods=1, limited: memory=1Gi,pods=1",
                false,
            ),
            ("must specify limits.cpu", false),
        ] {
            let message = format!("pods \"a\" is forbidden: exceeded quota: team, {amounts}");
            let refused =
                rolling(json!([{"type": "ReplicaFailure", "status": "True", "message": message}]));
            assert_eq!(
                is_lacking(&refused, &[pod("96Mi", None)], Timestamp::now()),
                expected,
                "{amounts}"
            );
        }
    }

    #[test]
    fn full_nodes_lack_room_only_after_a_wait_and_for_a_pod_that_asks_no_more() {
        let lacks = |memory, why, waited| {
            let pods = [pod("96Mi", None), pod(memory, Some(why))];
            is_lacking(&rolling(json!([])), &pods, Timestamp::UNIX_EPOCH + waited)
        };
        assert!(lacks("96Mi", "1 Insufficient memory", NODE_WAIT));
        assert!(!lacks("96Mi", "1 Insufficient memory", NODE_WAIT / 2));
        assert!(!lacks("1Ti", "1 Insufficient memory", NODE_WAIT));
        assert!(!lacks("96Mi", "1 node(s) had untolerated taint", NODE_WAIT));
    }
}

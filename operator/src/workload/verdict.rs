//! What Kubernetes says against a resource's pods, and the conditions that every such resource has.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use penstock_crds::StuckStatus;

use super::Rollout;
use crate::{
    names,
    resources::{Deployment, Owner, Pod},
    status::{Phase, Verdict, condition},
};

/// Why a container waits in the ordinary course of starting.
const STARTING: [&str; 2] = ["ContainerCreating", "PodInitializing"];
const OUTDATED: &str = "Outdated";

/// The resource's conditions, and the Events that they deserve. `outdated` is what its pods lack of the chart, and why.
pub fn conditions(
    owner: &impl Owner,
    mut verdict: Verdict,
    outdated: Option<Verdict>,
    now: Timestamp,
) -> (Vec<Condition>, Vec<Verdict>) {
    let (earlier, generation) = (owner.conditions(), owner.meta().generation);
    if let Some(outdated) = outdated.as_ref().filter(|_| verdict.phase == Phase::Ready) {
        verdict = verdict.and(&outdated.message);
    }
    let mut conditions = verdict.conditions(earlier, generation, now);
    let mut events = Vec::from_iter(verdict.is_news(earlier).then_some(verdict));
    if let Some(outdated) = outdated {
        conditions.push(condition(&outdated, (OUTDATED, "True"), earlier, generation, now));
        let is_known =
            earlier.iter().any(|it| it.type_ == OUTDATED && it.reason == outdated.reason);
        events.extend((!is_known && outdated.phase == Phase::Failing).then_some(outdated));
    }
    (conditions, events)
}

/// What keeps the pods of the newest revision from being created or from running.
pub fn trouble<'a>(rollout: &Rollout, mut pods: impl Iterator<Item = &'a Pod>) -> Option<Verdict> {
    let refusal = rollout.deployment.refusal();
    if rollout.awaits_room && !rollout.deployment.is_overdue() {
        let of_quota = refusal.is_some_and(|refusal| refusal.contains("exceeded quota"));
        if of_quota || rollout.held.is_some() {
            let message =
                "there is no room for a spare pod, so an old pod must stop before a new one starts";
            return Some(Verdict::reconciling("RollingOut", message));
        }
    }
    // A quota, a missing service account or an admission policy.
    pods.find_map(pod_trouble).or(refusal.map(|refusal| Verdict::failing("PodsRefused", refusal)))
}

/// The oldest cause speaks for all.
pub fn stuck(causes: &[StuckStatus]) -> Option<Verdict> {
    causes.first().map(|it| Verdict::failing(&it.reason, &it.message).and(&it.fix))
}

pub fn silent(pod: &Pod) -> Verdict {
    let message = format!(
        "pod {} does not answer the operator: it hangs, or the network keeps the operator from its port `{}`",
        pod.name_any(),
        names::CONTAINER
    );
    Verdict::new(Phase::Unknown, "StatusUnavailable", message)
}

/// For a Deployment that is not rolled out, with no known cause.
pub fn unfinished(deployment: &Deployment) -> Verdict {
    let name = deployment.name_any();
    if deployment.is_overdue() {
        let message =
            format!("the pods of Deployment {name} do not become ready; see their Events");
        return Verdict::failing("PodFailing", message);
    }
    Verdict::reconciling("RollingOut", format!("waiting for the pods of Deployment {name}"))
}

pub fn scaled_to_zero() -> Verdict {
    Verdict::new(Phase::Ready, "ScaledToZero", "replicas is 0")
}

fn pod_trouble(pod: &Pod) -> Option<Verdict> {
    let name = pod.name_any();
    // Where an application's pod runs is its own affair.
    if let Some(why) = pod.unschedulable().filter(|_| !pod.is_injected()) {
        return Some(Verdict::failing("Unschedulable", format!("pod {name}: {why}")));
    }
    let sidecar = pod.sidecar()?;
    let state = sidecar.state.as_ref()?;
    let waiting = state
        .waiting
        .as_ref()
        .filter(|waiting| !STARTING.contains(&waiting.reason.as_deref().unwrap_or_default()));
    let earlier = || waiting.and(sidecar.last_state.as_ref()?.terminated.as_ref());
    let message = match state.terminated.as_ref().or_else(earlier) {
        Some(end) if end.reason.as_deref() == Some("OOMKilled") => {
            "it ran out of memory; raise pod.resources.limits.memory, or lower memoryBudget"
                .to_owned()
        }
        Some(end) => {
            let last_words =
                end.message.as_deref().and_then(|log| log.lines().last()).unwrap_or("see its log");
            format!("it ended with code {}: {last_words}", end.exit_code)
        }
        None => format!(
            "{}: {}",
            waiting?.reason.as_deref()?,
            waiting?.message.as_deref().unwrap_or_default()
        ),
    };
    Some(Verdict::failing("PodFailing", format!("pod {name}: {message}")))
}

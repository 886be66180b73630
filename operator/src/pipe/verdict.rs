//! Decides whether a Pipe whose spec is applied is ready, and if not, which one cause to name.

use kube::ResourceExt;
use penstock_crds::StuckStatus;

use super::{
    Deployed,
    poll::{PollResult, Sidecar},
};
use crate::{
    names,
    resources::{Deployment, Pod, StoredPipe},
    status::{Phase, Verdict},
};

/// Why a container waits in the ordinary course of starting.
const STARTING: [&str; 2] = ["ContainerCreating", "PodInitializing"];

pub fn judge(
    pipe: &StoredPipe,
    deployed: &Deployed,
    sidecars: &[Sidecar],
    stuck: &[StuckStatus],
) -> Verdict {
    let Deployed { plan, deployment, displaced } = deployed;
    let staying: Vec<_> = sidecars.iter().filter(|sidecar| !sidecar.pod.is_leaving()).collect();
    let pods = || staying.iter().map(|sidecar| &*sidecar.pod);
    if let Some(displaced) = displaced {
        let Some(pod) = pods().find(|pod| pod.is_injected() && pod.revision().is_some()) else {
            return displaced.clone();
        };
        let restart = format!("pod {} still takes a share until it is restarted", pod.name_any());
        return Verdict::failing(&displaced.reason, format!("{}; {restart}", displaced.message));
    }
    // An application's pod that starts while the Pipe is suspended gets no sidecar, and so no revision.
    let wanted = (!pipe.is_suspended()).then_some(plan.revision.as_str());
    let is_outdated = |pod: &Pod| pod.revision() != wanted;
    if let Some(pod) = pods().find(|pod| pod.is_injected() && is_outdated(pod)) {
        let message = format!(
            "the sidecar in pod {} runs the Pipe as it was; restart the application, as with `kubectl rollout restart`",
            pod.name_any()
        );
        return Verdict::failing("RestartNeeded", message);
    }
    if pipe.is_suspended() && sidecars.iter().all(|sidecar| sidecar.pod.revision().is_none()) {
        return Verdict::new(
            Phase::Suspended,
            "Suspended",
            "no pod runs, and the offsets are kept",
        );
    }
    if pipe.is_suspended() {
        return Verdict::reconciling("Suspending", "the pods are draining");
    }
    // What is wrong with an earlier revision's pods may be just what the rollout mends.
    if let Some(trouble) =
        pods().filter(|pod| !is_outdated(pod)).find_map(pod_trouble).or_else(|| refusal(deployment))
    {
        return trouble;
    }
    if let Some(stuck) = stuck.first().filter(|_| !pods().any(is_outdated)) {
        let fix = if stuck.fix.is_empty() { String::new() } else { format!("; {}", stuck.fix) };
        return Verdict::failing(&stuck.reason, format!("{}{fix}", stuck.message));
    }
    let is_silent =
        |sidecar: &&&Sidecar| sidecar.polled == PollResult::Silent && !is_outdated(&sidecar.pod);
    // Before the rollout, since a sidecar that hangs is not ready either.
    if let Some(silent) = staying.iter().find(is_silent) {
        let message = format!(
            "pod {} does not answer the operator: it hangs, or the network keeps the operator from its port `{}`",
            silent.pod.name_any(),
            names::CONTAINER
        );
        return Verdict::new(Phase::Unknown, "StatusUnavailable", message);
    }
    if !deployment.is_rolled_out() || pods().any(is_outdated) {
        return rollout(deployment);
    }
    if staying.is_empty() && plan.injected_only {
        let message = format!(
            "a sink is on localhost, and no pod has the sidecar; it is injected into new pods with the label {}={}",
            names::INJECT,
            plan.name
        );
        return Verdict::reconciling("WaitingForPods", message);
    }
    if staying.is_empty() && deployment.spec.replicas == 0 {
        return Verdict::new(Phase::Ready, "ScaledToZero", "replicas is 0");
    }
    let joined = staying
        .iter()
        .filter(|sidecar| sidecar.report().is_some_and(|report| report.joined))
        .count();
    if joined < deployment.spec.replicas.max(1) as usize {
        return Verdict::reconciling(
            "Joining",
            format!("joining the consumer group {}", plan.group),
        );
    }
    Verdict::new(Phase::Ready, "Running", format!("in the consumer group {}", plan.group))
}

fn rollout(deployment: &Deployment) -> Verdict {
    let (name, is_current) = (
        deployment.name_any(),
        deployment.status.observed_generation >= deployment.metadata.generation,
    );
    let mut conditions = deployment.status.conditions.iter().flatten();
    if is_current
        && conditions
            .any(|condition| condition.reason.as_deref() == Some("ProgressDeadlineExceeded"))
    {
        return Verdict::failing(
            "PodFailing",
            format!("the pods of Deployment {name} do not become ready; see their Events"),
        );
    }
    Verdict::reconciling("RollingOut", format!("waiting for the pods of Deployment {name}"))
}

/// A quota, a missing service account or an admission policy keeps the pods from being created.
fn refusal(deployment: &Deployment) -> Option<Verdict> {
    let mut conditions = deployment.status.conditions.iter().flatten();
    let failure = conditions
        .find(|condition| condition.type_ == "ReplicaFailure" && condition.status == "True")?;
    Some(Verdict::failing("PodsRefused", failure.message.as_deref()?))
}

fn pod_trouble(pod: &Pod) -> Option<Verdict> {
    let name = pod.name_any();
    let mut conditions = pod.status.conditions.iter().flatten();
    // Where an application's pod runs is its own affair.
    if let Some(condition) = conditions
        .find(|each| !pod.is_injected() && each.reason.as_deref() == Some("Unschedulable"))
    {
        return Some(Verdict::failing(
            "Unschedulable",
            format!("pod {name}: {}", condition.message.as_deref()?),
        ));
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

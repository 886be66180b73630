//! Decides whether a Pipe whose spec is applied is ready, and if not, which one cause to name.

use kube::ResourceExt;

use super::{Deployed, Home, poll::Sidecar, report};
use crate::{
    names,
    pool::Placement,
    resources::{Owner, Pod, StoredPipe, StoredPool},
    status::{Phase, Verdict, ready},
    workload::{PollResult, Rollout, sums, verdict},
};

/// A Pipe's pods that are not being deleted, beside what they should run.
struct Staying<'a> {
    all: Vec<&'a Sidecar>,
    /// `None` while it is suspended: an application's pod then gets no sidecar, and so no revision.
    wanted: Option<&'a str>,
}

impl<'a> Staying<'a> {
    fn current(&self) -> impl Iterator<Item = &'a Sidecar> {
        self.all.iter().copied().filter(|it| it.revision() == self.wanted)
    }

    fn outdated(&self) -> impl Iterator<Item = &'a Sidecar> {
        // A pool's pod that does not run the Pipe is behind nothing.
        let is_absent = |it: &Sidecar| it.is_pooled() && it.revision().is_none();
        self.all.iter().copied().filter(move |it| it.revision() != self.wanted && !is_absent(it))
    }

    /// What is wrong with an earlier revision's pods may be just what the rollout mends, so they are left out.
    fn trouble(&self) -> Option<Verdict> {
        let is_silent = |it: &&Sidecar| it.polled == PollResult::Silent;
        let silent = self
            .all
            .iter()
            .copied()
            .filter(|it| it.is_pooled())
            .chain(self.current())
            .find(is_silent);
        stuck(self.current()).or(silent.map(|it| verdict::silent(&it.pod)))
    }

    fn have_joined(&self, replicas: i32) -> bool {
        let joined = self.current().filter(|it| it.report().is_some_and(|report| report.joined));
        joined.count() >= replicas.max(1) as usize
    }
}

pub fn judge(
    pipe: &StoredPipe,
    deployed: &Deployed,
    sidecars: &[Sidecar],
    last_job: Option<&str>,
) -> Verdict {
    let Deployed { plan, home, displaced } = deployed;
    let revision = match home {
        // The pods are up to date while a change to the chart is held back from them.
        Home::Own(Rollout { held: Some(_), deployment, .. }) => {
            deployment.pod_annotation(names::REVISION)
        }
        _ => None,
    };
    let staying = Staying {
        all: sidecars.iter().filter(|sidecar| !sidecar.pod.is_leaving()).collect(),
        wanted: Some(revision.unwrap_or(&plan.revision).as_str()).filter(|_| !pipe.is_suspended()),
    };
    if let Some(displaced) = displaced {
        let injected =
            staying.all.iter().find(|it| it.pod.is_injected() && it.revision().is_some());
        let restart = injected.map(|it| {
            format!("pod {} still takes a share until it is restarted", it.pod.name_any())
        });
        return displaced.clone().and(&restart.unwrap_or_default());
    }
    if let Some(outdated) = staying.outdated().find(|it| it.pod.is_injected()) {
        let restart = restart_needed(&outdated.pod);
        return match stuck(staying.all.iter().copied()) {
            Some(stuck) => stuck.and(&restart.message),
            None => restart,
        };
    }
    if pipe.is_suspended() && sidecars.iter().all(|sidecar| sidecar.revision().is_none()) {
        return Verdict::new(
            Phase::Suspended,
            "Suspended",
            "no pod runs it, and the offsets are kept",
        );
    }
    if pipe.is_suspended() {
        return Verdict::reconciling("Suspending", "the pods are draining");
    }
    let (unready, replicas) = match home {
        Home::Own(rollout) => (on_own_pods(rollout, &staying), rollout.deployment.spec.replicas),
        Home::Pool { pool, placement, .. } => {
            (in_pool(pool, placement.as_ref(), &staying), pool.replicas())
        }
    };
    if let Some(unready) = unready {
        return unready;
    }
    match last_job {
        _ if !staying.all.is_empty() => {}
        Some(job) if plan.injected_only => {
            let message = format!("no Job runs now; the last was {job}");
            return Verdict::new(Phase::Ready, "BetweenRuns", message);
        }
        None if plan.injected_only => {
            let message = format!(
                "a sink is on localhost, and no pod has the sidecar; it is injected into new pods with the label {}={}",
                names::INJECT,
                plan.name
            );
            return Verdict::reconciling("WaitingForPods", message);
        }
        _ if replicas == 0 => return verdict::scaled_to_zero(),
        _ => {}
    }
    let group = report::group(pipe, deployed, sidecars);
    if !staying.have_joined(replicas) {
        return Verdict::reconciling("Joining", format!("joining the consumer group {group}"));
    }
    Verdict::new(Phase::Ready, "Running", format!("in the consumer group {group}"))
}

fn on_own_pods(rollout: &Rollout, staying: &Staying) -> Option<Verdict> {
    let deployment = &rollout.deployment;
    let is_rolling = !deployment.is_rolled_out() || staying.outdated().next().is_some();
    let trouble = verdict::trouble(rollout, staying.current().map(|it| &*it.pod));
    // Before the rollout, since a sidecar that hangs or cannot reach Kafka is not ready either.
    let Some(trouble) = trouble.or_else(|| staying.trouble()) else {
        return is_rolling.then(|| verdict::unfinished(deployment));
    };
    let mut reports = staying.all.iter().filter_map(|it| it.report());
    let is_read = reports.any(|report| report.lag.is_some() && report.stuck.is_empty());
    let has_unready = deployment.status.updated_replicas > Some(0) && is_rolling;
    Some(match is_read && has_unready && trouble.phase == Phase::Failing {
        true => trouble.and("an earlier pod goes on delivering until a new one has reached Kafka"),
        false => trouble,
    })
}

fn in_pool(pool: &StoredPool, placement: Option<&Placement>, staying: &Staying) -> Option<Verdict> {
    let (name, replicas) = (pool.name_any(), pool.replicas());
    let is_settled =
        staying.outdated().next().is_none() && (replicas == 0 || staying.have_joined(replicas));
    let trouble = staying.trouble();
    if trouble.is_some() || is_settled {
        return trouble;
    }
    let is_on_its_way = pool.conditions().iter().any(|it| it.type_ == "Reconciling");
    if let Some(unready) =
        ready(pool.conditions()).filter(|it| it.status != "True" && !is_on_its_way)
    {
        // Its own spec needs no edit, so that reason would mislead.
        let reason = if unready.reason == "InvalidSpec" { "PoolInvalid" } else { &unready.reason };
        return Some(Verdict::failing(reason, format!("PipePool {name}: {}", unready.message)));
    }
    let message = match placement {
        Some(Placement::AwaitsMounts) => {
            format!("waiting for pods of PipePool {name} that mount its Secrets")
        }
        _ => format!("waiting for the pods of PipePool {name}"),
    };
    let is_joining = staying.outdated().next().is_none() && staying.current().next().is_some();
    (!is_joining).then(|| Verdict::reconciling("RollingOut", message))
}

fn stuck<'a>(sidecars: impl Iterator<Item = &'a Sidecar>) -> Option<Verdict> {
    verdict::stuck(&sums::stuck(sidecars.filter_map(Sidecar::report).flat_map(|it| &it.stuck)))
}

/// What the Pipe's pods lack of the chart.
pub fn outdated(deployed: &Deployed, sidecars: &[Sidecar]) -> Option<Verdict> {
    let Home::Own(rollout) = &deployed.home else { return None };
    rollout.held.clone().or_else(|| {
        let wanted = rollout.deployment.pod_annotation(names::IMAGE)?;
        let mut injected =
            sidecars.iter().map(|it| &it.pod).filter(|it| it.is_injected() && !it.is_leaving());
        let (pod, image) =
            injected.find_map(|pod| Some((pod, pod.image().filter(|it| it != wanted)?)))?;
        let message =
            format!("the sidecar in pod {} runs the image {image}, not {wanted}", pod.name_any());
        Some(Verdict::failing("OldImage", message).and(RESTART))
    })
}

const RESTART: &str = "restart the application, as with `kubectl rollout restart`";

fn restart_needed(pod: &Pod) -> Verdict {
    let message = match pod.revision() {
        Some(_) => format!("the sidecar in pod {} runs the Pipe as it was", pod.name_any()),
        None => no_sidecar(pod).message,
    };
    Verdict::failing("RestartNeeded", message).and(RESTART)
}

pub fn no_sidecar(pod: &Pod) -> Verdict {
    // The webhook marks each pod that it sees.
    let cause = match pod.annotations().contains_key(names::PIPE) {
        true => "the Pipe was suspended, or waited for its group",
        false => "no webhook served it; see the chart's webhooks.enabled",
    };
    Verdict::failing(
        "NoSidecar",
        format!("pod {} was given no sidecar, because {cause}", pod.name_any()),
    )
}

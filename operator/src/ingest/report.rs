//! Sums the pods' reports into an Ingest's status.

use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use penstock_crds::{IngestStatus, report::IngestReport};

use crate::{
    names::{self, Kind},
    resources::{Pod, StoredIngest},
    status::{Phase, Verdict},
    workload::{Answer, PollResult, Rollout, sums, verdict},
};

type Polled = (Arc<Pod>, PollResult<IngestReport>);

impl Answer for IngestReport {
    const KIND: Kind = names::INGESTS;

    fn checked(self, namespace: &str, name: &str) -> Option<Self> {
        (self.ingest == format!("{namespace}/{name}")).then_some(self)
    }

    fn is_starting(&self) -> bool {
        !self.reached_kafka
    }
}

pub fn status(
    ingest: &StoredIngest,
    outcome: Result<Rollout, Verdict>,
    pods: &[Polled],
    now: Timestamp,
) -> (IngestStatus, Vec<Verdict>) {
    let reports = || pods.iter().filter_map(|(_, polled)| polled.report());
    let sum = |count: fn(&IngestReport) -> u64| reports().map(count).reduce(u64::saturating_add);
    let (verdict, held) = match outcome {
        Ok(rollout) => (judge(&rollout, pods), rollout.held),
        Err(obstacle) => (obstacle, None),
    };
    let (conditions, events) = verdict::conditions(ingest, verdict, held, now);
    let refusals = sum(|it| it.recent_refusals).unwrap_or_default().saturating_mul(100);
    let requests = sum(|it| it.recent_requests).filter(|requests| *requests > 0);
    let status = IngestStatus {
        observed_generation: ingest.metadata.generation,
        conditions,
        replicas: pods.len() as i32,
        selector: Some(names::INGESTS.selector(&ingest.name_any())),
        rate: reports()
            .map(|it| it.rate)
            .reduce(|sum, rate| sum + rate)
            .map(|it| it.round() as u64),
        // Rounded up, so that 0% means no refusal at all.
        refused: requests.map(|requests| format!("{}%", refusals.div_ceil(requests))),
        stuck: sums::stuck(reports().flat_map(|it| &it.stuck)),
        delivered: sum(|it| it.delivered),
        dropped: sum(|it| it.dropped),
        quality: sums::quality(reports().flat_map(|it| &it.quality)),
    };
    (status, events)
}

fn judge(rollout: &Rollout, pods: &[Polled]) -> Verdict {
    let deployment = &rollout.deployment;
    // What is wrong with an earlier revision's pods may be just what the rollout mends.
    let revision = deployment.pod_annotation(names::REVISION).map(String::as_str);
    let current = || pods.iter().filter(move |(pod, _)| pod.revision() == revision);
    let stuck = || {
        let causes = current().filter_map(|(_, polled)| polled.report()).flat_map(|it| &it.stuck);
        verdict::stuck(&sums::stuck(causes))
    };
    let silent =
        || current().find(|(_, it)| *it == PollResult::Silent).map(|(pod, _)| verdict::silent(pod));
    let trouble = verdict::trouble(rollout, current().map(|(pod, _)| &**pod));
    trouble.or_else(stuck).or_else(silent).unwrap_or_else(|| match deployment.spec.replicas {
        _ if !deployment.is_rolled_out() => verdict::unfinished(deployment),
        0 => verdict::scaled_to_zero(),
        _ => Verdict::new(Phase::Ready, "Running", "taking records"),
    })
}

pub fn differ_only_in_numbers(one: &IngestStatus, other: &IngestStatus) -> bool {
    let words = |it: &IngestStatus| {
        (it.observed_generation, it.conditions.clone(), it.replicas, it.stuck.clone())
    };
    words(one) == words(other)
}

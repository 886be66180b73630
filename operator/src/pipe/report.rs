//! Sums the sidecars' reports into a Pipe's status, and says which Events the change deserves.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::ResourceExt;
use penstock_crds::{PipeStatus, RequestState, RequestStatus, report::Report};

use super::{Deployed, Home, past, poll::Sidecar, validate::request_digest, verdict};
use crate::{
    names,
    resources::StoredPipe,
    status::{Phase, Verdict, clipped, time},
    workload::{PollResult, sums, verdict::conditions},
};

/// Ended requests that status remembers after they have left the spec.
const MAX_REMEMBERED: usize = 256;

pub fn status(
    pipe: &StoredPipe,
    outcome: Result<Deployed, Verdict>,
    sidecars: &[Sidecar],
    now: Timestamp,
) -> (PipeStatus, Vec<Verdict>) {
    let staying = || sidecars.iter().filter(|sidecar| !sidecar.pod.is_leaving());
    let reports: Vec<_> = staying().filter_map(Sidecar::report).collect();
    let sum = |count: fn(&Report) -> u64| {
        reports.iter().map(|report| count(report)).reduce(u64::saturating_add)
    };
    let stuck = sums::stuck(reports.iter().flat_map(|report| &report.stuck));
    let history = match &outcome {
        Ok(deployed) => past::history(pipe, &deployed.plan, &reports),
        Err(_) => pipe.status.history.clone(),
    };
    let last_job = match sidecars.iter().find(|sidecar| sidecar.pod.is_injected()) {
        Some(injected) => injected.pod.job().map(String::from),
        None => pipe.status.last_job.clone(),
    };
    let (verdict, outdated, group, pool) = match outcome {
        Ok(deployed) => (
            verdict::judge(pipe, &deployed, sidecars, last_job.as_deref()),
            verdict::outdated(&deployed, sidecars),
            Some(group(pipe, &deployed, sidecars).to_owned()),
            pool(pipe, &deployed),
        ),
        Err(held) => (held, None, pipe.status.group.clone(), pipe.status.pool.clone()),
    };
    let (requests, mut events) = requests(pipe, sidecars, now);
    let (conditions, news) = conditions(pipe, verdict, outdated, now);
    let status = PipeStatus {
        observed_generation: pipe.metadata.generation,
        conditions,
        group,
        pool,
        last_job,
        replicas: staying().filter(|sidecar| sidecar.revision().is_some()).count() as i32,
        selector: Some(names::PIPES.selector(&pipe.name_any())),
        // A part of the lag would pass for all of it.
        lag: sum(|report| report.lag.unwrap_or(0)).filter(|_| {
            reports.iter().all(|report| report.lag.is_some())
                && staying().all(|sidecar| sidecar.polled != PollResult::Silent)
        }),
        rate: reports
            .iter()
            .map(|report| report.rate)
            .reduce(|sum, rate| sum + rate)
            .map(|rate| rate.round() as u64),
        stuck,
        formats: formats(&reports),
        delivered: sum(|report| report.delivered),
        dropped: sum(|report| report.dropped),
        dead_letters: sum(|report| report.dead_letters),
        missed_offsets: sum(|report| report.missed_offsets).filter(|missed| *missed > 0),
        quality: sums::quality(reports.iter().flat_map(|report| &report.quality)),
        requests,
        history,
    };
    if let Some(missed) =
        status.missed_offsets.filter(|_| status.missed_offsets > pipe.status.missed_offsets)
    {
        events.push(Verdict::failing(
            "RecordsMissed",
            format!("retention removed {missed} offsets before they were read"),
        ));
    }
    events.extend(news);
    (status, events)
}

/// The group that it runs in. A new `groupPrefix` reaches it only with new pods.
pub fn group<'a>(pipe: &'a StoredPipe, deployed: &'a Deployed, sidecars: &'a [Sidecar]) -> &'a str {
    let earlier = match &deployed.home {
        Home::Own(rollout) => pipe.status.group.as_ref().filter(|_| rollout.held.is_some()),
        Home::Pool { .. } => {
            let mut reports = sidecars.iter().filter_map(Sidecar::report);
            reports
                .find(|it| it.joined && it.revision == deployed.plan.revision)
                .map(|it| &it.group)
        }
    };
    earlier.unwrap_or(&deployed.plan.group)
}

/// A pool keeps a Pipe for as long as status names it, so this changes only once other pods have taken over.
fn pool(pipe: &StoredPipe, deployed: &Deployed) -> Option<String> {
    let has_arrived = match &deployed.home {
        Home::Own(rollout) => rollout.deployment.is_rolled_out(),
        Home::Pool { has_arrived, .. } => *has_arrived,
    };
    if has_arrived { &deployed.plan.spec.pool } else { &pipe.status.pool }.clone()
}

pub fn differ_only_in_numbers(one: &PipeStatus, other: &PipeStatus) -> bool {
    let words = |status: &PipeStatus| {
        let PipeStatus {
            observed_generation,
            conditions,
            replicas,
            stuck,
            requests,
            lag,
            history,
            pool,
            last_job,
            ..
        } = status.clone();
        (
            observed_generation,
            conditions,
            replicas,
            stuck,
            requests,
            lag.is_some(),
            history,
            pool,
            last_job,
        )
    };
    words(one) == words(other)
}

fn formats(reports: &[&Report]) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::<String, u64>::new();
    for (format, count) in
        reports.iter().flat_map(|report| &report.formats).filter(|(_, count)| **count > 0)
    {
        let sum = sums.entry(format.clone()).or_default();
        *sum = sum.saturating_add(*count);
    }
    sums
}

/// An ended request stays ended, whatever the spec or any sidecar says later.
fn requests(
    pipe: &StoredPipe,
    sidecars: &[Sidecar],
    now: Timestamp,
) -> (Vec<RequestStatus>, Vec<Verdict>) {
    let mut ended = pipe.status.requests.clone();
    ended.retain(|request| request.state != RequestState::Pending);
    let mut events = Vec::new();
    let outcomes = sidecars
        .iter()
        .filter_map(Sidecar::report)
        .flat_map(|report| report.requests.iter().take(MAX_REMEMBERED));
    for outcome in outcomes {
        if ended.iter().all(|request| request.id != outcome.id) {
            let (state, phase, reason) = if outcome.succeeded {
                (RequestState::Succeeded, Phase::Ready, "RequestSucceeded")
            } else {
                (RequestState::Failed, Phase::Failing, "RequestFailed")
            };
            events.push(Verdict::new(
                phase,
                reason,
                format!("request {}: {}", outcome.id, outcome.message),
            ));
            let (id, message) = (outcome.id.clone(), clipped(&outcome.message));
            ended.push(RequestStatus {
                id,
                digest: None,
                state,
                message,
                inherited: false,
                ended_at: Some(time(now)),
            });
        }
    }
    let (asked, inherited) = (pipe.request_ids(), past::inherited(pipe));
    let is_withdrawn = |request: &RequestStatus| !asked.contains(&&*request.id);
    let excess =
        ended.iter().filter(|request| is_withdrawn(request)).count().saturating_sub(MAX_REMEMBERED);
    ended.extract_if(.., |request| is_withdrawn(request)).take(excess).for_each(drop);
    let waiting: Vec<_> =
        asked.iter().filter(|id| ended.iter().all(|request| request.id != **id)).collect();
    ended.extend(waiting.into_iter().map(|id| RequestStatus {
        id: id.to_string(),
        digest: None,
        state: RequestState::Pending,
        message: String::new(),
        inherited: inherited.contains(id),
        ended_at: None,
    }));
    // What a pending request asks for may still be edited, so it is noted until the request ends.
    let written = pipe.spec.get().map_or(&[][..], |spec| &spec.requests);
    for request in &mut ended {
        let noted = pipe
            .status
            .requests
            .iter()
            .find(|it| it.id == request.id)
            .and_then(|it| it.digest.clone());
        let asked = written.iter().find(|it| it.id == request.id).map(request_digest);
        request.digest =
            if request.state == RequestState::Pending { asked } else { noted.or(asked) };
    }
    (ended, events)
}

//! Sums the sidecars' reports into a Pipe's status, and says which Events the change deserves.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::ResourceExt;
use penstock_crds::{
    PipeStatus, QualityStatus, RequestState, RequestStatus, Skip, StuckStatus,
    report::{QualityCount, Report, Stuck},
};

use super::{
    Deployed, past,
    poll::{PollResult, Sidecar},
    verdict,
};
use crate::{
    names,
    resources::StoredPipe,
    status::{Phase, Verdict, clipped, time},
};

const MAX_STUCK: usize = 10;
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
    let stuck = stuck(&reports);
    let history = match &outcome {
        Ok(deployed) => past::history(pipe, &deployed.plan, &reports),
        Err(_) => pipe.status.history.clone(),
    };
    let (verdict, group) = match outcome {
        Ok(deployed) => {
            (verdict::judge(pipe, &deployed, sidecars, &stuck), Some(deployed.plan.group.clone()))
        }
        Err(held) => (held, pipe.status.group.clone()),
    };
    let (requests, mut events) = requests(pipe, sidecars, now);
    let status = PipeStatus {
        observed_generation: pipe.metadata.generation,
        conditions: verdict.conditions(&pipe.status.conditions, pipe.metadata.generation, now),
        group,
        replicas: staying().filter(|sidecar| sidecar.pod.revision().is_some()).count() as i32,
        selector: Some(names::selector(&pipe.name_any())),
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
        quality: quality(&reports),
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
    events.extend(verdict.is_news(&pipe.status.conditions).then_some(verdict));
    (status, events)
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
            ..
        } = status.clone();
        (observed_generation, conditions, replicas, stuck, requests, lag.is_some(), history)
    };
    words(one) == words(other)
}

fn stuck(reports: &[&Report]) -> Vec<StuckStatus> {
    let mut all: Vec<&Stuck> = reports.iter().flat_map(|report| &report.stuck).collect();
    all.sort_by_key(|stuck| stuck.since);
    let mut distinct: Vec<StuckStatus> = Vec::new();
    for stuck in all.into_iter().map(stuck_status) {
        // Every replica meets a sink's outage; the first to meet it speaks for them.
        let repeats = |other: &StuckStatus| {
            (&other.reason, &other.sink, &other.record)
                == (&stuck.reason, &stuck.sink, &stuck.record)
        };
        if distinct.len() < MAX_STUCK && !distinct.iter().any(repeats) {
            distinct.push(stuck);
        }
    }
    distinct
}

fn stuck_status(stuck: &Stuck) -> StuckStatus {
    // It becomes a condition's reason and a metric's label.
    let is_word = (1..=64).contains(&stuck.reason.len())
        && stuck.reason.chars().all(|c| c.is_ascii_alphanumeric());
    StuckStatus {
        class: clipped(&stuck.class),
        reason: if is_word { stuck.reason.clone() } else { "Stuck".to_owned() },
        message: clipped(&stuck.message),
        fix: clipped(&stuck.fix),
        since: time(stuck.since),
        sink: stuck.sink.as_deref().map(clipped),
        record: stuck.record.as_ref().map(|at| Skip {
            topic: clipped(&at.topic),
            partition: at.partition,
            offset: at.offset,
        }),
    }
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

fn quality(reports: &[&Report]) -> Vec<QualityStatus> {
    let mut sums = BTreeMap::<&String, QualityCount>::new();
    for (rule, count) in reports.iter().flat_map(|report| &report.quality) {
        let sum = sums.entry(rule).or_default();
        (sum.passed, sum.failed) =
            (sum.passed.saturating_add(count.passed), sum.failed.saturating_add(count.failed));
    }
    let status = |(name, QualityCount { passed, failed }): (&String, QualityCount)| {
        // Rounded down, so that 100% means no failure at all.
        let basis_points =
            (u128::from(passed) * 10_000).checked_div(u128::from(passed) + u128::from(failed));
        let pass_rate = basis_points.map(|points| format!("{}%", points as f64 / 100.0));
        QualityStatus { name: name.clone(), passed, failed, pass_rate }
    };
    sums.into_iter().map(status).collect()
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
        state: RequestState::Pending,
        message: String::new(),
        inherited: inherited.contains(id),
        ended_at: None,
    }));
    (ended, events)
}

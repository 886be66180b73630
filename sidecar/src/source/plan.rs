//! What is found out once, before the consumer joins its group.

use std::sync::Arc;

use penstock_crds::{Request, Skip, StartAt, report::RequestOutcome};
use penstock_manifest::ValidatedPipe;
use penstock_net::Failure;
use rdkafka::consumer::{Consumer, ConsumerContext};

use super::{
    Goal, Job,
    cluster::{Cluster, Offsets, TIMEOUT},
    consumer,
    topics::Topics,
};
use crate::{kafka::group_has_members, redrive::Redrive};

/// What one consumer reads: the Pipe's source, or its dead letters.
#[derive(Clone)]
pub struct Reading {
    pub topics: Topics,
    pub group: String,
    pub start_at: StartAt,
    pub start_from_group: Option<String>,
    /// Replays and skips.
    pub requests: Vec<Request>,
    pub goal: Goal,
}

impl Reading {
    pub fn replays(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|request| request.replay.is_some())
    }

    pub fn of(pipe: &ValidatedPipe, goal: Goal) -> Result<Self, Failure> {
        let source = &pipe.spec.source;
        let letters = pipe.spec.dead_letter.as_ref();
        let skips_a_letter = |request: &Request| {
            request.skip.as_ref().zip(letters).is_some_and(|(skip, it)| skip.topic == it.topic)
        };
        let requests = pipe.spec.requests.iter().filter(|request| request.redrive.is_none());
        let (for_letters, requests) = requests.cloned().partition(skips_a_letter);
        let Goal::Redrive(_) = goal else {
            return Ok(Self {
                topics: Topics::new(&source.topics)?,
                group: pipe.group.clone(),
                start_at: source.start_at.unwrap_or_default(),
                start_from_group: source.start_from_group.clone(),
                requests,
                goal,
            });
        };
        let letters = letters.ok_or_else(|| {
            Failure::misconfiguration(
                "NoDeadLetters",
                "the Pipe has no dead letters to redrive",
                "set spec.deadLetter",
            )
        })?;
        Ok(Self {
            topics: Topics::new(std::slice::from_ref(&letters.topic))?,
            group: format!("{}.redrive", pipe.group),
            start_at: StartAt::Earliest,
            start_from_group: None,
            requests: for_letters,
            goal,
        })
    }
}

#[derive(Default)]
pub struct Plan {
    /// Where reading stops, if it does. A partition that is left out has nothing to read.
    pub ends: Option<Offsets>,
    pub skips: Vec<Skip>,
    /// Requests that cannot be carried out.
    pub refused: Vec<RequestOutcome>,
    pub redrive: Option<Arc<Redrive>>,
}

pub fn make<C: ConsumerContext>(
    cluster: &Cluster<'_, C>,
    job: &Job,
    reading: &Reading,
) -> Result<Plan, Failure> {
    if let Some(other) = &reading.start_from_group {
        take_over(cluster, job, reading, other)?;
    }
    let mut plan = Plan::default();
    if reading.goal == Goal::Forever
        && reading.requests.iter().all(|request| request.skip.is_none())
    {
        return Ok(plan);
    }
    let partitions = cluster.partitions(&reading.topics)?;
    let firsts = cluster.offsets_at(&partitions, StartAt::Earliest)?;
    let mut ends = cluster.offsets_at(&partitions, StartAt::Latest)?;
    for request in &reading.requests {
        let Some(skip) = &request.skip else { continue };
        // A mistyped offset must not lie in wait for a good record.
        if ends.get(&(skip.topic.clone(), skip.partition)).is_some_and(|&end| skip.offset < end) {
            plan.skips.push(skip.clone());
        } else {
            let message = "the Pipe's topics have no record at that position".into();
            plan.refused.push(RequestOutcome { id: request.id.clone(), succeeded: false, message });
        }
    }
    let commits = cluster.committed(&partitions)?;
    // An empty log is still to be visited if its commit is behind, so that the gap is reported.
    ends.retain(|partition, end| {
        firsts.get(partition) < Some(end)
            || commits.get(partition).is_some_and(|it| it.offset < *end)
    });
    if let Goal::Redrive(id) = &reading.goal {
        let (mut starts, mut ends) = (firsts, ends.clone());
        for (partition, commit) in commits {
            // A redrive that has begun keeps its end, so later letters are none of its concern.
            if let Some(fixed) = commit.bookmark.end.filter(|_| commit.bookmark.has_applied(id)) {
                ends.entry(partition.clone()).and_modify(|end| *end = fixed.min(*end));
            }
            starts.entry(partition).and_modify(|start| *start = commit.offset.max(*start));
        }
        plan.redrive = Some(Redrive::prepare(job, &starts, &ends)?);
    }
    plan.ends = Some(ends).filter(|_| reading.goal != Goal::Forever);
    Ok(plan)
}

/// Copies another group's offsets, unless this group has any of its own.
fn take_over<C: ConsumerContext>(
    cluster: &Cluster<'_, C>,
    job: &Job,
    reading: &Reading,
    other: &str,
) -> Result<(), Failure> {
    let partitions = cluster.partitions(&reading.topics)?;
    if !cluster.committed(&partitions)?.is_empty() {
        return Ok(());
    }
    let waiting = |why: &str, fix: &str| {
        Failure::misconfiguration("WaitingForGroup", format!("group {other} {why}"), fix)
    };
    // Before the offsets are read, so that they include the last member's last commit.
    if group_has_members(cluster.0.client(), other, TIMEOUT)? {
        return Err(waiting("still has members", "stop its consumers, and the Pipe takes over"));
    }
    let theirs = Cluster(&consumer::bystander(job, other)?).committed(&partitions)?;
    if theirs.is_empty() {
        return Err(waiting("has no offsets for the Pipe's topics", "check source.startFromGroup"));
    }
    let copied = cluster
        .seed(theirs.into_iter().map(|(partition, commit)| (partition, commit.offset)).collect())?;
    tracing::info!("took over the offsets of {} partitions from group {other}", copied.len());
    Ok(())
}

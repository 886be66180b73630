//! What is found out once, before the consumer joins its group.

use jiff::Timestamp;
use penstock_crds::{Request, Skip, StartAt};
use penstock_kafka::{Consumer, Offsets, TopicPartition};
use penstock_net::Failure;

use super::{
    ConsumerSpec, RunMode,
    cluster::{Cluster, Commit, Commits, Listing},
    commit_metadata::{CommitMetadata, Fate},
    requests::{self, Situation, partition_of},
};
use crate::context::PipeContext;

#[derive(Default)]
pub struct Plan {
    /// Where reading stops, if it does. A partition that is left out has nothing to read.
    pub ends: Option<Offsets>,
    /// The replays and skips that are not refused.
    pub requests: Vec<Request>,
    /// The ids of the others.
    pub refused: Vec<String>,
    /// By id, the skips whose record is in the log.
    pub skips: Vec<(String, Skip)>,
    /// In a redrive, where its dead letters begin and end.
    pub dead_letters: Option<(Offsets, Offsets)>,
    /// The redrive is refused, so there is nothing to read.
    pub is_void: bool,
}

impl Plan {
    /// `metadata` is the partition's, which knows whether a skip is over.
    pub fn skipped_offsets(
        &self,
        partition: &TopicPartition,
        metadata: &CommitMetadata,
    ) -> Vec<i64> {
        let is_open = |id| metadata.fate(id).is_none_or(|fate| fate == Fate::Skipping);
        let skips =
            self.skips.iter().filter(|(id, skip)| partition_of(skip) == *partition && is_open(id));
        skips.map(|(_, skip)| skip.offset).collect()
    }
}

pub fn make_plan(
    cluster: &Cluster<'_>,
    context: &PipeContext,
    spec: &ConsumerSpec,
) -> Result<Plan, Failure> {
    let (outcomes, now) = (&spec.outcomes, Timestamp::now());
    let listing = cluster.list(&spec.topics)?;
    let skips = || spec.requests.iter().filter_map(|request| request.skip.as_ref());
    let has_end = spec.mode != RunMode::Forever;
    listing.require(|topic| has_end || skips().any(|skip| skip.topic == topic))?;
    let mut commits = cluster.committed(&listing.partitions)?;
    spec.history.locate(&spec.group, &context.pipe.kafka.bootstrap_servers, cluster.id());
    let expiry = if commits.is_empty() { spec.expiry(cluster, &listing)? } else { None };
    if let Some(other) = &spec.start_from_group
        && commits.is_empty()
        && expiry.is_none()
    {
        commits = take_over(cluster, context, spec, &listing, other)?;
    }
    spec.history.note_group(&spec.topics, &listing, &commits);
    if let RunMode::Redrive(id) = &spec.mode
        && spec.inherited.contains(id)
        && !commits.values().any(|it| it.metadata.has_applied(id))
    {
        outcomes.add(requests::refused_as_inherited(id));
        return Ok(Plan { is_void: true, ..Plan::default() });
    }
    let measured = if has_end || skips().next().is_some() { &listing.partitions[..] } else { &[] };
    let firsts = cluster.offsets_at(measured, StartAt::Earliest)?;
    let mut ends = cluster.offsets_at(measured, StartAt::Latest)?;
    let situation = Situation {
        listing: &listing,
        commits: &commits,
        ends: &ends,
        inherited: &spec.inherited,
        now,
    };
    let mut plan = Plan::default();
    for request in &spec.requests {
        situation.rules_out(request).into_iter().for_each(|outcome| outcomes.add(outcome));
        if outcomes.has_failed(&request.id) {
            plan.refused.push(request.id.clone());
            continue;
        }
        let is_in_log = |skip: &Skip| firsts.get(&partition_of(skip)) <= Some(&skip.offset);
        plan.skips
            .extend(request.skip.clone().filter(is_in_log).map(|it| (request.id.clone(), it)));
        plan.requests.push(request.clone());
    }
    let has_replay =
        plan.requests.iter().any(|it| it.replay.is_some() && !outcomes.has_ended(&it.id));
    if commits.is_empty() && !has_replay {
        expiry.or_else(|| too_early(spec.start_at, now)).map_or(Ok(()), Err)?;
    }
    // An empty log is still to be visited if its commit is behind, so that the gap is reported.
    ends.retain(|partition, end| {
        firsts.get(partition) < Some(end)
            || commits.get(partition).is_some_and(|it| it.offset < *end)
    });
    if let RunMode::Redrive(id) = &spec.mode {
        let (mut starts, mut ends) = (firsts, ends.clone());
        for (partition, commit) in commits {
            // A redrive that has begun keeps its end, so later letters are none of its concern.
            if let Some(fixed) = commit.metadata.end.filter(|_| commit.metadata.has_applied(id)) {
                ends.entry(partition.clone()).and_modify(|end| *end = fixed.min(*end));
            }
            starts.entry(partition).and_modify(|start| *start = commit.offset.max(*start));
        }
        plan.dead_letters = Some((starts, ends));
    }
    plan.ends = Some(ends).filter(|_| spec.mode != RunMode::Forever);
    Ok(plan)
}

/// Kafka takes a time after the last record for the end, so a mistyped year would pass over the backlog.
fn too_early(start_at: StartAt, now: Timestamp) -> Option<Failure> {
    requests::is_future(start_at, now).then(|| {
        Failure::misconfiguration(
            "StartInFuture",
            format!("source.startAt is {start_at}, which is in the future, so the Pipe waits"),
            "correct it, or write Latest to start at the end now",
        )
    })
}

/// Copies another group's offsets to this one, which has none.
fn take_over(
    cluster: &Cluster<'_>,
    context: &PipeContext,
    spec: &ConsumerSpec,
    listing: &Listing,
    other: &str,
) -> Result<Commits, Failure> {
    listing.require(|_| true)?;
    let waiting = |why: &str, fix: &str| {
        Failure::misconfiguration("WaitingForGroup", format!("group {other} {why}"), fix)
    };
    // Before the offsets are read, so that they include the last member's last commit.
    if cluster.0.group_has_members(other)? {
        return Err(waiting("still has members", "stop its consumers, and the Pipe takes over"));
    }
    let theirs = Cluster(Consumer::standalone(&context.consumer_settings(other, true))?.client())
        .committed(&listing.partitions)?;
    if theirs.is_empty() {
        return Err(waiting("has no offsets for the Pipe's topics", "check source.startFromGroup"));
    }
    let copy = |(partition, Commit { offset, metadata })| {
        let metadata = metadata.for_successor(spec.requests.iter().map(|it| it.id.as_str()));
        (partition, Commit { offset, metadata })
    };
    let copied: Commits = theirs.into_iter().map(copy).collect();
    cluster.commit_all(&copied)?;
    tracing::info!("took over the offsets of {} partitions from group {other}", copied.len());
    Ok(copied)
}

//! What is found out once, before the consumer joins its group.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use penstock_crds::{Request, Skip, StartAt};
use penstock_net::Failure;
use rdkafka::consumer::{Consumer, ConsumerContext};

use super::{
    PipeContext, RunMode,
    cluster::{Cluster, Commit, Commits, Listing, Offsets, TIMEOUT},
    commit_metadata::{CommitMetadata, Fate},
    consumer,
    history::SharedHistory,
    reporter::Reporter,
    requests::{self, Situation, partition_of},
    topics::Topics,
};
use crate::{assignment::Assignment, kafka::group_has_members, redrive::Redrive};

/// What one consumer reads: the Pipe's source, or its dead letters.
#[derive(Clone)]
pub struct ConsumerSpec {
    pub topics: Topics,
    pub subscription: BTreeSet<String>,
    pub group: String,
    pub history: SharedHistory,
    pub start_at: StartAt,
    pub start_from_group: Option<String>,
    /// Replays and skips.
    pub requests: Vec<Request>,
    pub mode: RunMode,
}

impl ConsumerSpec {
    pub fn replays(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|request| request.replay.is_some())
    }

    pub fn of(context: &PipeContext) -> Result<Self, Failure> {
        let (pipe, mode, history) = (&context.pipe, context.mode.clone(), context.history.clone());
        let source = &pipe.spec.source;
        let letters = pipe.spec.dead_letter.as_ref();
        let skips_a_letter = |request: &Request| {
            request.skip.as_ref().zip(letters).is_some_and(|(skip, it)| skip.topic == it.topic)
        };
        let requests = pipe.spec.requests.iter().filter(|request| request.redrive.is_none());
        let (for_letters, requests) = requests.cloned().partition(skips_a_letter);
        let RunMode::Redrive(_) = mode else {
            let topics = Topics::new(&source.topics)?;
            let protocol = pipe.kafka.properties.get("group.protocol");
            return Ok(Self {
                subscription: topics.subscription(protocol.is_some_and(|it| it == "consumer"))?,
                topics,
                history,
                group: pipe.group.clone(),
                start_at: source.start_at.unwrap_or_default(),
                start_from_group: source.start_from_group.clone(),
                requests,
                mode,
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
            subscription: [letters.topic.clone()].into(),
            history,
            group: format!("{}.redrive", pipe.group),
            start_at: StartAt::Earliest,
            start_from_group: None,
            requests: for_letters,
            mode,
        })
    }

    /// All of its partitions and their commits, of which the history takes note.
    pub fn look_at_group<C: ConsumerContext>(
        &self,
        cluster: &Cluster<'_, C>,
    ) -> Result<(Listing, Commits), Failure> {
        let listing = cluster.list(&self.topics)?;
        let commits = cluster.committed(&listing.partitions)?;
        self.history.note_group(&self.topics, &listing, &commits);
        Ok((listing, commits))
    }

    /// For a group that has no offsets: why it must not simply start afresh, if it had some.
    pub fn expiry<C: ConsumerContext>(
        &self,
        cluster: &Cluster<'_, C>,
        listing: &Listing,
    ) -> Result<Option<Failure>, Failure> {
        let mut read = listing.partitions.clone();
        read.retain(|(topic, _)| self.history.has_read(topic));
        Ok(self.history.expiry(listing, &cluster.log_ids(&read, TIMEOUT)?))
    }
}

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
    pub redrive: Option<Arc<Redrive>>,
    /// The redrive is refused, so there is nothing to read.
    pub is_void: bool,
}

impl Plan {
    /// `bookmark` is the partition's, which knows whether a skip is over.
    pub fn skips_record<'a>(
        &self,
        at: &Assignment,
        offset: i64,
        metadata: impl Fn() -> Option<&'a CommitMetadata>,
    ) -> bool {
        self.skips.iter().any(|(id, skip)| {
            (skip.offset, skip.partition, &skip.topic) == (offset, at.partition, &at.topic)
                && metadata().and_then(|it| it.fate(id)).is_none_or(|it| it == Fate::Skipping)
        })
    }
}

pub fn make<C: ConsumerContext>(
    cluster: &Cluster<'_, C>,
    context: &PipeContext,
    spec: &ConsumerSpec,
) -> Result<Plan, Failure> {
    let (reporter, now) = (Reporter::new(context), Timestamp::now());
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
        && context.inherited.contains(id)
        && !commits.values().any(|it| it.metadata.has_applied(id))
    {
        reporter.ended(requests::refused_as_inherited(id));
        return Ok(Plan { is_void: true, ..Plan::default() });
    }
    let measured = if has_end || skips().next().is_some() { &listing.partitions[..] } else { &[] };
    let firsts = cluster.offsets_at(measured, StartAt::Earliest)?;
    let mut ends = cluster.offsets_at(measured, StartAt::Latest)?;
    let situation = Situation {
        listing: &listing,
        commits: &commits,
        ends: &ends,
        inherited: &context.inherited,
        now,
    };
    let mut plan = Plan::default();
    for request in &spec.requests {
        situation.rules_out(request).into_iter().for_each(|outcome| reporter.ended(outcome));
        if reporter.has_failed(&request.id) {
            plan.refused.push(request.id.clone());
            continue;
        }
        let is_in_log = |skip: &Skip| firsts.get(&partition_of(skip)) <= Some(&skip.offset);
        plan.skips
            .extend(request.skip.clone().filter(is_in_log).map(|it| (request.id.clone(), it)));
        plan.requests.push(request.clone());
    }
    let has_replay =
        plan.requests.iter().any(|it| it.replay.is_some() && !reporter.has_ended(&it.id));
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
        let redrive = Redrive::prepare(context, &starts, &ends)?;
        if let Some(refusal) = redrive.refusal() {
            reporter.redrive_refused(id, refusal);
            plan.is_void = true;
        }
        plan.redrive = Some(redrive);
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
fn take_over<C: ConsumerContext>(
    cluster: &Cluster<'_, C>,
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
    if group_has_members(cluster.0.client(), other, TIMEOUT)? {
        return Err(waiting("still has members", "stop its consumers, and the Pipe takes over"));
    }
    let theirs = Cluster(&consumer::standalone(context, other)?).committed(&listing.partitions)?;
    if theirs.is_empty() {
        return Err(waiting("has no offsets for the Pipe's topics", "check source.startFromGroup"));
    }
    let copy = |(partition, Commit { offset, metadata })| {
        let metadata = metadata.for_successor(spec.requests.iter().map(|it| it.id.as_str()));
        (partition, Commit { offset, metadata })
    };
    let copied: Commits = theirs.into_iter().map(copy).collect();
    cluster.commit(&copied)?;
    tracing::info!("took over the offsets of {} partitions from group {other}", copied.len());
    Ok(copied)
}

#[cfg(test)]
impl ConsumerSpec {
    pub fn with(mode: RunMode, requests: Vec<Request>) -> Self {
        Self {
            topics: Topics::new(&[]).unwrap(),
            subscription: BTreeSet::new(),
            group: "g".into(),
            history: SharedHistory::default(),
            start_at: StartAt::Earliest,
            start_from_group: None,
            requests,
            mode,
        }
    }
}

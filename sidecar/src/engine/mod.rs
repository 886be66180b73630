//! The main loop of one consumer. `Engine::turn` takes records as far as they can go: fetch, decode, rules, queue, send,
//! settle, commit. It never blocks: whatever takes time is a `Task`, whose result is an `Event` of a later turn.

mod drain;
mod fetcher;
mod metadata_poller;
mod ports;
mod rebalance;
#[cfg(test)]
mod simulation;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub use drain::DRAIN_LIMIT;
use fetcher::Fetcher;
use metadata_poller::MetadataPoller;
use penstock_net::{Class, Failure};
use ports::Tasks;
pub use ports::{Consumer, Event, KafkaTask, Now, OutputTask, Prepare, Task};
use rebalance::Membership;

use crate::{
    budget::Budget,
    offsets::{Committer, ConsumerSpec, LogIds, Plan, RunMode, Scope, Snapshot, Urgency},
    progress::{Action, Partition, Progress},
    record::AssignmentId,
    sink::{Request, SinkEvent},
    status::Reporter,
};

/// How often status is published and the slower timers are looked at.
const TICK: Duration = Duration::from_millis(500);
/// While all that was fetched is settled. Waking is most of what a quiet Pipe costs.
const TICK_AT_REST: Duration = Duration::from_secs(2);
const PLAN_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// Why an engine ends, once it has drained its partitions.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    ReachedEnd,
    Stopped,
    CredentialsChanged,
    /// A new consumer may do better.
    Failed(Failure),
    /// The whole run ends with this error.
    Fatal(Failure),
}

pub struct Engine<P> {
    spec: Arc<ConsumerSpec>,
    planning: Planning,
    membership: Membership,
    fetcher: Fetcher,
    preparer: P,
    progress: Progress,
    committer: Committer,
    poller: MetadataPoller,
    reporter: Reporter,
    next_tick: Instant,
    published_at: Instant,
    tasks: Tasks,
}

/// The consumer subscribes once there is a plan.
enum Planning {
    DueAt(Instant),
    UnderWay,
    Done(Arc<Plan>),
}

/// What follows a turn.
pub enum Next {
    /// Another turn, at this time or on the next event or fetched record.
    TurnAt(Instant),
    End(Ending),
}

impl<P: Prepare> Engine<P> {
    pub fn new(
        spec: Arc<ConsumerSpec>,
        preparer: P,
        progress: Progress,
        committer: Committer,
        reporter: Reporter,
        now: Instant,
    ) -> Self {
        Self {
            spec,
            planning: Planning::DueAt(now),
            membership: Membership::default(),
            fetcher: Fetcher::default(),
            preparer,
            progress,
            committer,
            poller: MetadataPoller::default(),
            reporter,
            next_tick: now,
            published_at: now,
            tasks: Tasks::default(),
        }
    }

    pub fn limit(&mut self, budget: Budget, may_fetch: bool) {
        self.progress.limit(budget, may_fetch);
    }

    pub fn turn(
        &mut self,
        now: Now,
        consumer: &mut impl Consumer,
        events: impl IntoIterator<Item = Event>,
        start: impl FnMut(Task),
    ) -> Next {
        let at = now.monotonic;
        let is_tick = at >= self.next_tick;
        for event in events {
            self.receive(event, consumer, now);
        }
        let has_more = self.fetch(consumer, is_tick, at);
        let may_send = self.committer.holds_lease(now.wall);
        self.decode_and_send(may_send, now);
        let drain_due = self.advance_drain(consumer, at);
        self.steer(consumer, now);
        let is_at_end = self.spec.mode != RunMode::Forever
            && self.progress.partitions().all(Partition::is_finished);
        self.commit(is_at_end, now);
        let is_calm = !has_more && self.is_calm(consumer);
        if !is_calm {
            self.poller.end_quiet();
        }
        consumer.set_quiet(self.poller.is_quiet());
        let poll_due = self.ask_kafka(is_at_end, at);
        self.tasks.0.drain(..).for_each(start);

        let ending = self.membership.ended();
        let is_at_rest = is_calm && self.poller.is_quiet() && self.is_all_settled();
        if is_at_rest {
            self.next_tick = at + TICK_AT_REST;
        } else if is_tick || self.next_tick > at + TICK {
            self.next_tick = at + TICK;
        }
        // At rest each record puts the tick off, so a trickle of them must publish in its place.
        if is_tick || at >= self.published_at + TICK_AT_REST || ending.is_some() {
            self.published_at = at;
            self.progress.trim();
            let (connection, commit) = (consumer.failure(), self.committer.failing().cloned());
            self.reporter.publish(
                &self.progress,
                connection,
                commit,
                self.membership.is_ending(),
                at,
            );
        }
        let fetch_due = (has_more && self.progress.read_ahead() > 0).then_some(at);
        let send_due = self.progress.next_send(at).filter(|_| may_send);
        let settled = |id| self.progress.partition(id)?.settled();
        let commit_due = is_at_rest.then(|| self.committer.next_due(at, settled)).flatten();
        let due = [fetch_due, send_due, commit_due, drain_due, poll_due].into_iter().flatten();
        ending.map_or_else(|| Next::TurnAt(due.fold(self.next_tick, Instant::min)), Next::End)
    }

    /// Whether the consumer has nothing to do but to take records as they come.
    fn is_calm(&self, consumer: &impl Consumer) -> bool {
        self.progress.keeps_up()
            && self.membership.is_steady()
            && self.committer.failing().is_none()
            && (!self.poller.is_quiet() || consumer.failure().is_none())
    }

    fn is_all_settled(&self) -> bool {
        self.progress.partitions().all(|it| it.settled() == it.fetched.next_offset())
    }

    /// A reply settles its records here, which is what moves a partition's offset.
    fn receive(&mut self, event: Event, consumer: &mut impl Consumer, clocks: Now) {
        let now = clocks.monotonic;
        match event {
            Event::Replied(id, reply) => self.progress.settle(id, reply, now),
            Event::Sink { assignment, sink, event } => {
                self.hear_from_sink(assignment, sink, event, now)
            }
            Event::OffsetsCommitted(failures) => {
                failures.values().take(1).for_each(|it| self.reporter.count_failure("commit", it));
                for (assignment, sink) in self.committer.answered(&failures, now) {
                    self.tasks.output(OutputTask::Commit { assignment, sink });
                }
            }
            Event::Planned(plan) => self.subscribe(plan, consumer, now),
            Event::StartsFound(starts) => self.accept_assignment(starts, consumer, clocks),
            Event::MetadataPolled(Ok(snapshot)) => self.take_snapshot(*snapshot, consumer, now),
            Event::MetadataPolled(Err(failure)) => {
                self.poller.answered(LogIds::new(), true, now);
                self.reporter.source_fails(Some(failure), now);
            }
            Event::TaskDied(failure) => self.end(Ending::Fatal(failure), now),
        }
    }

    /// Returns whether the consumer may have more.
    fn fetch(&mut self, consumer: &mut impl Consumer, is_tick: bool, now: Instant) -> bool {
        // Each tick offers all the room there is, so that polling goes on behind a dead sink.
        let max_bytes = if is_tick { self.progress.room() } else { self.progress.read_ahead() };
        if max_bytes == 0 || self.membership.is_ending() {
            return false;
        }
        let mut events = Vec::new();
        let has_more = consumer.poll(max_bytes, &mut events);
        for event in events {
            use penstock_kafka::Event::*;
            match event {
                Records(partition, batch) => {
                    self.fetcher.take(
                        &partition,
                        batch,
                        &mut self.progress,
                        consumer,
                        &self.reporter,
                    );
                }
                FetchFailed(partition, offset, failure) => {
                    self.reporter.count_failure("source", &failure);
                    let id = self.fetcher.assignment_of(&partition);
                    id.into_iter().for_each(|id| {
                        self.progress.fetch_failed(id, offset, failure.clone(), now)
                    });
                }
                Assigned(partitions) => self.begin_assignment(partitions),
                Revoked(partitions) => self.begin_revocation(&partitions, now),
                Fatal(failure) => self.end(Ending::Failed(failure), now),
                End(_) | Error(_) => {}
            }
        }
        if is_tick {
            self.fetcher.follow_positions(&mut self.progress, consumer, &self.reporter);
        }
        has_more
    }

    /// Sending makes room in the sinks' queues, so the two take turns until neither can go on.
    fn decode_and_send(&mut self, may_send: bool, now: Now) {
        let (progress, at, mut actions) = (&mut self.progress, now.monotonic, Vec::new());
        progress.advance_drains(&mut actions);
        loop {
            let mut round = progress.begin_round(at);
            while let Some(turn) = progress.next_turn(&mut round, at) {
                let Partition { assignment, fetched, .. } = turn.partition;
                let (id, prepared) = (
                    assignment.id,
                    self.preparer.prepare(assignment, fetched.records(), turn.max_bytes),
                );
                progress.admit(&mut round, id, prepared, at);
            }
            if !(may_send && progress.send(at, round.is_short_of_memory, &mut actions)) {
                break;
            }
        }
        progress.evict(at);
        for action in actions {
            self.tasks.output(match action {
                Action::Send { id, sink, records } => {
                    OutputTask::Send { id, sink, request: Request { records, owned_at: now.wall } }
                }
                Action::WriteDeadLetters { id, dead_letters } => {
                    OutputTask::WriteDeadLetters { id, dead_letters }
                }
                Action::Prepare { sink, assignment } => {
                    OutputTask::Prepare { assignment, sink: Some(sink) }
                }
            });
        }
    }

    /// `Partition::settled` says how far a partition may be committed, and the committer says when.
    fn commit(&mut self, is_at_end: bool, now: Now) {
        let urgency = Urgency {
            needs_lease: self.progress.is_busy(),
            is_awaited: is_at_end || self.membership.is_draining(),
            is_quiet: self.poller.is_quiet(),
        };
        let settled = |id| self.progress.partition(id)?.settled();
        let commits = self.committer.next_commit(now.monotonic, now.wall, urgency, settled);
        commits.into_iter().for_each(|commits| self.tasks.kafka(KafkaTask::CommitOffsets(commits)));
    }

    /// Starts the plan or a metadata poll if one is due, and otherwise says when it will be.
    fn ask_kafka(&mut self, is_at_end: bool, now: Instant) -> Option<Instant> {
        let due = match self.planning {
            Planning::DueAt(due) => due,
            Planning::UnderWay => return None,
            Planning::Done(_) => {
                self.poller.due_at(is_at_end && self.reporter.has_joined(), now)?
            }
        };
        if due > now {
            return Some(due);
        }
        if let Planning::DueAt(_) = self.planning {
            self.planning = Planning::UnderWay;
            self.tasks.kafka(KafkaTask::Plan);
        } else {
            let owned = || self.progress.partitions().map(|partition| &partition.assignment);
            self.poller.started(owned().map(|it| it.id).max());
            let (spec, partitions) =
                (self.spec.clone(), owned().map(|it| it.topic_partition()).collect());
            let scope = match (self.spec.watches_group(), self.poller.is_quiet()) {
                (true, _) => Scope::Group,
                (false, true) => Scope::Ends,
                (false, false) => Scope::Topics,
            };
            self.tasks.kafka(KafkaTask::PollMetadata { spec, partitions, scope });
        }
        None
    }

    fn subscribe(
        &mut self,
        plan: Result<Box<Plan>, Failure>,
        consumer: &mut impl Consumer,
        now: Instant,
    ) {
        self.reporter.source_fails(plan.as_ref().err().cloned(), now);
        let Ok(plan) = plan else { return self.planning = Planning::DueAt(now + PLAN_AGAIN_AFTER) };
        Arc::make_mut(&mut self.spec).requests.clone_from(&plan.requests);
        let topics: Vec<_> = self.spec.subscription.iter().map(String::as_str).collect();
        let ending = match plan.is_void {
            true => Some(Ending::ReachedEnd),
            false => consumer.subscribe(&topics).err().map(Ending::Failed),
        };
        self.planning = Planning::Done(plan.into());
        ending.into_iter().for_each(|ending| self.end(ending, now));
    }

    fn take_snapshot(&mut self, snapshot: Snapshot, consumer: &mut impl Consumer, now: Instant) {
        for partition in
            self.progress.partitions_mut().filter(|it| self.poller.covers(it.assignment.id))
        {
            fetcher::compare_with_log(partition, &snapshot, &mut self.committer, &self.reporter);
        }
        let has_failure = snapshot.unreadable.is_some()
            || snapshot.no_dead_letters.is_some()
            || consumer.failure().is_some();
        self.reporter.source_fails(snapshot.unreadable, now);
        self.reporter.dead_letters_would_fail(snapshot.no_dead_letters, now);
        let firsts = Some(snapshot.firsts).filter(|_| snapshot.scope != Scope::Ends);
        self.reporter.log_bounds(firsts, snapshot.ends, now);
        let is_behind = !self.reporter.has_fetched_all(&self.progress);
        let has_news = has_failure || is_behind || snapshot.scope == Scope::Group;
        self.poller.answered(snapshot.logs, has_news, now);
        // An answer ends an outage. It says nothing of a missing permission to join or to read.
        if consumer.failure().is_some_and(|it| {
            it.class == Class::Outage || self.reporter.is_caught_up(&self.progress)
        }) {
            consumer.clear_failure();
        }
        let (Some(group), Planning::Done(plan)) = (snapshot.group, &self.planning) else { return };
        let outcomes =
            self.spec.requests.iter().filter_map(|request| group.outcome(&self.spec, request));
        outcomes.for_each(|outcome| self.spec.outcomes.add(outcome));
        if plan.ends.as_ref().is_some_and(|ends| group.has_reached(&self.spec, ends)) {
            self.end(Ending::ReachedEnd, now);
        }
    }

    fn hear_from_sink(&mut self, id: AssignmentId, sink: usize, event: SinkEvent, now: Instant) {
        let Some(partition) = self.progress.partition_mut(id) else { return };
        match event {
            SinkEvent::Prepared(checkpoints) => {
                self.committer.add_checkpoints(id, sink, checkpoints)
            }
            SinkEvent::Durable { through } => partition.durable(sink, through),
            SinkEvent::Failing(failure) => {
                failure.iter().for_each(|failure| self.reporter.count_failure("sink", failure));
                partition.not_durable(sink, failure, now);
            }
            SinkEvent::Died(failure) => self.end(Ending::Fatal(failure), now),
        }
    }
}

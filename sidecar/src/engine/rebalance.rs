//! Taking partitions up, and giving them away. Each is a state, so the partitions that stay never wait for it.

use std::{collections::BTreeSet, sync::Arc, time::Instant};

use jiff::Timestamp;
use penstock_kafka::TopicPartition;
use penstock_net::{Class, Failure, Symptom};

use super::{
    Consumer, Ending, Engine, KafkaTask, Now, OutputTask, Planning, Prepare,
    drain::{Drain, Step},
    fetcher,
};
use crate::{
    offsets::{CommitMetadata, Start},
    progress::Stall,
    record::{Assignment, AssignmentId},
};

#[derive(Default)]
pub(super) struct Membership {
    /// Assigned by the group, while their starts are looked up.
    assigning: Vec<TopicPartition>,
    /// Of the partitions that are revoked, or of all once there is an ending.
    drain: Option<Drain>,
    ending: Option<Ending>,
    last_id: AssignmentId,
    /// Partitions that this consumer has had a commit for, and no longer owns.
    read_before: BTreeSet<TopicPartition>,
}

impl Membership {
    pub fn is_draining(&self) -> bool {
        self.drain.is_some()
    }

    pub fn is_steady(&self) -> bool {
        self.assigning.is_empty() && self.drain.is_none() && self.ending.is_none()
    }

    pub fn is_ending(&self) -> bool {
        self.ending.is_some()
    }

    pub fn ended(&self) -> Option<Ending> {
        self.ending.clone().filter(|_| self.drain.is_none())
    }
}

impl<P: Prepare> Engine<P> {
    /// Drains every partition, and takes up no more. The drain's deadline counts from `since`.
    pub fn end(&mut self, ending: Ending, since: Instant) {
        if !self.membership.is_ending() {
            let all = self.progress.partitions().map(|partition| partition.assignment.id).collect();
            self.membership.drain = Some(Drain::begin(all, &mut self.progress, since));
        } else if !matches!(ending, Ending::Fatal(_)) {
            return;
        }
        self.membership.ending = Some(ending);
    }

    pub(super) fn begin_assignment(&mut self, partitions: Vec<TopicPartition>) {
        let Planning::Done(plan) = &self.planning else {
            unreachable!("the consumer subscribes once there is a plan")
        };
        fetcher::seek_all(&mut self.progress);
        self.membership.assigning.clone_from(&partitions);
        self.tasks.kafka(KafkaTask::FindStarts {
            spec: self.spec.clone(),
            plan: plan.clone(),
            partitions,
        });
    }

    pub(super) fn accept_assignment(
        &mut self,
        starts: Result<Vec<Start>, Failure>,
        consumer: &mut impl Consumer,
        now: Now,
    ) {
        let partitions = std::mem::take(&mut self.membership.assigning);
        if self.membership.is_ending() {
            return;
        }
        let assigned = starts.and_then(|starts| {
            let offsets = partitions.iter().cloned().zip(starts.iter().map(|start| start.offset));
            consumer.assign(&Vec::from_iter(offsets)).map(|()| starts)
        });
        let starts = match assigned {
            Ok(starts) => starts,
            Err(failure) => return self.end(Ending::Failed(failure), now.monotonic),
        };
        fetcher::seek_all(&mut self.progress);
        consumer.clear_failure();
        self.reporter.assigned(partitions.len());
        self.poller.partitions_assigned();
        for (partition, mut start) in partitions.into_iter().zip(starts) {
            // Deleting a topic deletes its commits, which shows even on a broker that gives topics no id.
            start.log_was_replaced |=
                self.membership.read_before.remove(&partition) && start.committed.is_none();
            self.open(partition, start, now);
        }
    }

    pub(super) fn begin_revocation(&mut self, partitions: &[TopicPartition], now: Instant) {
        if !self.membership.is_ending() {
            let revoked: Vec<_> =
                partitions.iter().filter_map(|it| self.fetcher.assignment_of(it)).collect();
            self.reporter.draining(revoked.len());
            self.membership.drain = Some(Drain::begin(revoked, &mut self.progress, now));
            fetcher::seek_all(&mut self.progress);
        }
    }

    /// Returns when to look again, if a drain is under way or has just ended.
    pub(super) fn advance_drain(
        &mut self,
        consumer: &mut impl Consumer,
        now: Instant,
    ) -> Option<Instant> {
        let mut drain = self.membership.drain.take()?;
        // Once the group has moved on, or refuses commits for good, sending more could only make duplicates.
        let is_lost = consumer.is_assignment_lost();
        let is_refused =
            self.committer.failing().is_some_and(|(failure, _)| failure.class != Class::Outage);
        let step = match is_lost || is_refused {
            true => Step::Over,
            false => drain.advance(&self.progress, &self.committer, self.sinks_are_gone(), now),
        };
        let due = match step {
            Step::Over => {
                self.finish_drain(&drain, is_lost, consumer, now);
                return Some(now);
            }
            Step::WaitUntil(due) => due,
            Step::Prepare => {
                for &assignment in &drain.assignments {
                    self.tasks.output(OutputTask::Prepare { assignment, sink: None });
                }
                now
            }
        };
        self.membership.drain = Some(drain);
        Some(due)
    }

    fn sinks_are_gone(&self) -> bool {
        let is_unreachable =
            |stall: &Stall| stall.sink.is_some() && stall.failure.symptom == Symptom::NoConnection;
        match self.membership.ending {
            Some(Ending::Fatal(_)) => true,
            Some(Ending::Stopped) => {
                self.spec.sink_stops_first && self.progress.stalls().iter().any(is_unreachable)
            }
            _ => false,
        }
    }

    fn finish_drain(
        &mut self,
        drain: &Drain,
        is_lost: bool,
        consumer: &mut impl Consumer,
        now: Instant,
    ) {
        let unfinished = drain.unfinished(&self.progress, &self.committer);
        self.reporter.gave_up(drain.assignments.len(), unfinished, is_lost);
        drain.assignments.iter().for_each(|&id| _ = self.release(id));
        // A consumer that is closed answers a rebalance by itself.
        if !self.membership.is_ending() {
            fetcher::seek_all(&mut self.progress);
            consumer.unassign().unwrap_or_else(|failure| self.end(Ending::Failed(failure), now));
        }
    }

    /// Pauses and seeks partitions, and gives one whose log was replaced or truncated a new assignment.
    pub(super) fn steer(&mut self, consumer: &mut impl Consumer, now: Now) {
        for (assignment, offset) in
            self.fetcher.steer(&mut self.progress, consumer, &self.reporter, now.monotonic)
        {
            let mut metadata = self.release(assignment.id).unwrap_or_default();
            metadata.log = None;
            let start = Start {
                offset: Some(offset),
                metadata,
                log_was_replaced: true,
                ..Start::default()
            };
            let id = self.open(assignment.topic_partition(), start, now);
            self.progress
                .partition_mut(id)
                .into_iter()
                .for_each(|partition| partition.fetched.seek_to(offset));
        }
    }

    fn open(&mut self, partition: TopicPartition, mut start: Start, now: Now) -> AssignmentId {
        if start.log_was_replaced {
            self.reporter.log_was_reset(&partition);
            start.metadata.start_anew(Timestamp::try_from(now.wall).unwrap_or_default());
        }
        self.membership.last_id.0 += 1;
        let id = self.membership.last_id;
        let skips = match &self.planning {
            Planning::Done(plan) => plan.skipped_offsets(&partition, &start.metadata),
            _ => Vec::new(),
        };
        let (topic, replay) = (partition.0.clone(), start.metadata.replay.clone());
        let assignment = Arc::new(Assignment { id, topic, partition: partition.1, replay, skips });
        self.progress.assign(assignment.clone(), start.offset, start.end);
        self.tasks.output(OutputTask::Recover {
            assignment,
            checkpoints: start.metadata.checkpoints.clone(),
            start: start.offset,
        });
        self.committer.open(id, partition.clone(), start.metadata, start.committed);
        self.fetcher.add(partition, id);
        id
    }

    fn release(&mut self, id: AssignmentId) -> Option<CommitMetadata> {
        let partition = self.progress.partition(id)?.assignment.topic_partition();
        self.fetcher.remove(&partition);
        self.membership.read_before.extend(self.committer.has_commit(id).then_some(partition));
        self.progress.release(id);
        self.tasks.output(OutputTask::Abort(id));
        self.committer.close(id)
    }
}

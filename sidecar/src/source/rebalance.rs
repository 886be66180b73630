//! Taking partitions up, and draining them before they are given away.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use penstock_net::{Class, Failure};
use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{Consumer, RebalanceProtocol},
};

use super::{
    cluster::{Cluster, TopicPartition, classified, list_of, partitions_in},
    consumer::GroupConsumer,
    session::{Owned, Session},
    start::{self, Start},
};
use crate::{
    assignment::{Assignment, AssignmentId},
    progress::{Drain, Partition},
    sink::prune_checkpoints,
};

/// With the last commit and leaving the group, this stays within a pod's default grace period of 30 s.
const DRAIN_WITHIN: Duration = Duration::from_secs(22);
/// A drain that is this slow may not finish, so the sinks then make durable what they have. Otherwise the next owner
/// would write a second dead letter for each bad record among it.
const FLUSH_AFTER: Duration = Duration::from_secs(5);
const LAST_COMMIT_WITHIN: Duration = Duration::from_secs(2);
const _: () = assert!(
    DRAIN_WITHIN.as_secs() + LAST_COMMIT_WITHIN.as_secs() + super::LEAVE_WITHIN.as_secs() < 30
);

impl Session {
    pub(super) fn assigned(&mut self, consumer: &GroupConsumer, list: &TopicPartitionList) {
        let partitions = partitions_in(list);
        // librdkafka must have its answer whatever happens. Records of a partition that is not opened are ignored.
        let starts = self
            .find_starts(consumer, &partitions)
            .map_err(|failure| self.fail(failure))
            .unwrap_or_default();
        let offset = |index: usize| {
            starts
                .get(index)
                .and_then(|it: &Start| it.offset)
                .map_or(Offset::Beginning, Offset::Offset)
        };
        let list = list_of(
            partitions.iter().enumerate().map(|(index, partition)| (partition, offset(index))),
        );
        let result = match consumer.rebalance_protocol() {
            RebalanceProtocol::Cooperative => consumer.incremental_assign(&list),
            _ => consumer.assign(&list),
        };
        if let Err(failure) = classified(result) {
            return self.fail(failure);
        }
        if self.ending.is_none() {
            consumer.context().connection.clear();
            self.reporter.assigned(&partitions);
        }
        for (partition, mut start) in partitions.into_iter().zip(starts) {
            // Deleting a topic deletes its commits.
            let lost_its_commit = start.committed.is_none() && self.read_before.remove(&partition);
            if lost_its_commit || start.log_was_replaced {
                self.reporter.log_was_reset(&partition);
                start.metadata.start_anew(Timestamp::now());
            }
            self.open(partition, start);
        }
    }

    pub(super) fn revoked(&mut self, consumer: &GroupConsumer, list: &TopicPartitionList) {
        let partitions = partitions_in(list);
        let owned = partitions
            .iter()
            .filter_map(|(topic, partition)| self.owned.get(topic)?.get(partition));
        let assignments: Vec<_> = owned.map(|owned| owned.assignment.clone()).collect();
        self.give_up(consumer, &assignments);
        // Or they would be paused still, if they came back.
        let _ = consumer.resume(list);
        let result = match consumer.rebalance_protocol() {
            RebalanceProtocol::Cooperative => consumer.incremental_unassign(list),
            _ => consumer.unassign(),
        };
        if let Err(failure) = classified(result) {
            self.fail(failure);
        }
    }

    /// Drains every partition, and takes up no more.
    pub(super) fn finish(&mut self, consumer: &GroupConsumer) {
        self.ending.get_or_insert(super::Ending::Stopped);
        let assignments: Vec<_> =
            self.progress.partitions().map(|partition| partition.assignment.clone()).collect();
        self.give_up(consumer, &assignments);
        self.publish(consumer, Instant::now());
    }

    /// The partition's log was replaced or cut short, and goes on from `offset`.
    pub(super) fn restart(&mut self, assignment: &Arc<Assignment>, offset: i64) {
        let partition = (assignment.topic.clone(), assignment.partition);
        self.reporter.log_was_reset(&partition);
        let mut metadata = self.release(assignment).unwrap_or_default();
        metadata.start_anew(Timestamp::now());
        metadata.log = None;
        let id = self.open(partition, Start { offset: Some(offset), metadata, ..Start::default() });
        self.progress
            .partition_mut(id)
            .into_iter()
            .for_each(|partition| partition.intake.seek_to(offset));
    }

    fn find_starts(
        &self,
        consumer: &GroupConsumer,
        partitions: &[TopicPartition],
    ) -> Result<Vec<Start>, Failure> {
        let Some(plan) = self.plan.as_ref().filter(|_| self.ending().is_none()) else {
            return Ok(Vec::new());
        };
        start::find(&Cluster(consumer), &self.spec, plan, partitions, |request| {
            self.reporter.has_ended(request)
        })
    }

    fn open(&mut self, (topic, partition): TopicPartition, mut start: Start) -> AssignmentId {
        prune_checkpoints(
            &mut start.metadata.checkpoints,
            &self.context.pipe.spec.sinks,
            start.offset,
        );
        self.assignments += 1;
        let id = AssignmentId(self.assignments);
        let (replay, checkpoints) =
            (start.metadata.replay.clone(), start.metadata.checkpoints.clone());
        let assignment = Arc::new(Assignment {
            id,
            topic: topic.clone(),
            partition,
            replay,
            checkpoints,
            event_sender: self.event_sender.clone(),
        });
        self.committer.open(id, (topic.clone(), partition), start.metadata, start.committed);
        self.progress.assign(assignment.clone(), start.offset, start.end);
        self.outputs.sinks.iter().for_each(|sink| sink.clone().assigned(&assignment, start.offset));
        self.owned.entry(topic).or_default().insert(partition, Owned { assignment, paused: false });
        id
    }

    fn release(
        &mut self,
        assignment: &Arc<Assignment>,
    ) -> Option<super::commit_metadata::CommitMetadata> {
        self.last_fetched = None;
        self.progress.release(assignment.id);
        self.outputs.sinks.iter().for_each(|sink| sink.clone().released(assignment));
        self.owned.get_mut(&assignment.topic)?.remove(&assignment.partition);
        if self.committer.has_commit(assignment.id) {
            self.read_before.insert((assignment.topic.clone(), assignment.partition));
        }
        self.committer.close(assignment.id)
    }

    fn give_up(&mut self, consumer: &GroupConsumer, assignments: &[Arc<Assignment>]) {
        if assignments.is_empty() {
            return;
        }
        self.draining = true;
        let began = self.context.stop.requested_at().unwrap_or_else(Instant::now);
        let drained = |session: &mut Self| {
            assignments.iter().all(|it| session.drain(it.id) != Drain::UnderWay)
        };
        let committed =
            |session: &mut Self| assignments.iter().all(|it| session.is_committed(it.id));
        // All at once, since `drained` stops at the first that is under way.
        assignments.iter().for_each(|assignment| _ = self.drain(assignment.id));
        let is_over = |session: &mut Self| {
            drained(session)
                || session.sink_has_stopped()
                || matches!(session.ending, Some(super::Ending::Fatal(_)))
        };
        self.turn_until(consumer, began + FLUSH_AFTER, is_over);
        if !is_over(self) {
            for sink in &self.outputs.sinks {
                assignments.iter().for_each(|assignment| sink.clone().flush(assignment));
            }
            self.turn_until(consumer, began + DRAIN_WITHIN, is_over);
        }
        let deadline = if drained(self) { began + DRAIN_WITHIN } else { Instant::now() };
        self.turn_until(consumer, deadline + LAST_COMMIT_WITHIN, committed);
        let mut unfinished = 0;
        for assignment in assignments {
            let partition = self.progress.partition(assignment.id);
            unfinished += u64::from(
                !self.is_committed(assignment.id) || partition.is_some_and(Partition::would_repeat),
            );
            self.release(assignment);
        }
        self.draining = false;
        self.reporter.gave_up(assignments.len(), unfinished, consumer.assignment_lost());
    }

    fn turn_until(
        &mut self,
        consumer: &GroupConsumer,
        deadline: Instant,
        done: impl Fn(&mut Self) -> bool,
    ) {
        // Once the group has moved on, or refuses commits for good, sending more could only make duplicates.
        let refused = |session: &Self| {
            session.committer.failing.as_ref().is_some_and(|(it, _)| it.class != Class::Outage)
        };
        while !consumer.assignment_lost() && Instant::now() < deadline {
            let wake_at = self.turn(consumer);
            if done(self) || refused(self) {
                break;
            }
            thread::park_timeout(wake_at.min(deadline).saturating_duration_since(Instant::now()));
        }
    }

    fn drain(&mut self, id: AssignmentId) -> Drain {
        self.progress.partition_mut(id).map_or(Drain::Over, Partition::drain)
    }

    fn is_committed(&self, id: AssignmentId) -> bool {
        self.committer.is_committed(id, self.progress.partition(id).and_then(Partition::settled))
    }

    fn sink_has_stopped(&self) -> bool {
        self.context.sink_stops_first
            && self.context.stop.requested_at().is_some()
            && self
                .progress
                .troubles()
                .iter()
                .any(|it| it.sink.is_some() && it.failure.reason == "SinkUnreachable")
    }
}

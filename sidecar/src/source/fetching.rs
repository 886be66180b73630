//! Hands the consumer's records to their intakes, and pauses, seeks and restarts partitions as those ask.

use std::ops::Range;

use rdkafka::{Message, Offset, consumer::Consumer, message::BorrowedMessage};

use super::{
    cluster::{TIMEOUT, list_of, offsets_in},
    consumer::GroupConsumer,
    session::{Owned, Session},
    snapshot::Snapshot,
};
use crate::{
    assignment::Assignment,
    kafka,
    progress::{FetchBuffer, Fetched, Fetching},
    record::Record,
};

impl Session {
    /// How many bytes to fetch now. Each tick offers all the room there is, so that polling goes on behind a dead sink.
    pub fn appetite(&self) -> usize {
        if self.has_ticked { self.progress.room() } else { self.progress.appetite() }
    }

    /// Returns the bytes that are now held for the record.
    pub fn fetched(&mut self, consumer: &GroupConsumer, message: &BorrowedMessage<'_>) -> usize {
        consumer.context().connection.clear();
        let (topic, number, offset) =
            (message.topic_ptr().addr(), message.partition(), message.offset());
        let last = self.last_fetched.as_ref().map(|(topic, it)| (*topic, it.partition));
        if last != Some((topic, number)) {
            let owned = self.owned.get(message.topic()).and_then(|topic| topic.get(&number));
            self.last_fetched = owned.map(|owned| (topic, owned.assignment.clone()));
        }
        let Some((_, assignment)) = &self.last_fetched else { return 0 };
        let Some((plan, partition)) =
            self.plan.as_ref().zip(self.progress.partition_mut(assignment.id))
        else {
            return 0;
        };
        let intake = &mut partition.intake;
        if let Some(gap) = expired_before(offset, intake, consumer, assignment) {
            self.reporter.missed(assignment, gap);
        }
        let mut record = Record::fetched(assignment.clone(), kafka::raw_record(message));
        let mut sinks =
            plan.redrive.as_ref().map_or(self.all_sinks, |redrive| redrive.restore(&mut record));
        if plan.skips_record(assignment, offset, || self.committer.metadata(assignment.id)) {
            tracing::info!("skipping {}, as requested", record.position());
            sinks = 0;
        }
        intake.push(Fetched { record, sinks })
    }

    /// A new topic under an old name may already be long enough to hold the old position, so no fetch fails.
    pub(super) fn notice_recreated_topics(&mut self, survey: &Snapshot) {
        for owned in self.owned.values().flat_map(|topic| topic.values()) {
            let Assignment { id, topic, partition, .. } = &*owned.assignment;
            if *id <= self.surveyed_through
                && let Some(current) = survey.logs.get(topic)
                && self.committer.log(*id, current).is_some_and(|known| current.replaces(known))
                && let Some(&first) = survey.firsts.get(&(topic.clone(), *partition))
                && let Some(partition) = self.progress.partition_mut(*id)
            {
                partition.intake.restart_at(first);
            }
        }
    }

    /// A log that retention has emptied has no next record to show the gap.
    pub(super) fn notice_emptied_logs(&mut self, survey: &Snapshot) {
        for (key, &first) in &survey.firsts {
            if survey.ends.get(key) == Some(&first)
                && let Some(owned) = self.owned.get(&key.0).and_then(|topic| topic.get(&key.1))
                && owned.assignment.id <= self.surveyed_through
                && let Some(partition) = self.progress.partition_mut(owned.assignment.id)
                && partition.intake.fetching() == Fetching::On
                && let Some(next) = partition.intake.next_offset().filter(|&next| next < first)
                && partition.settled() == Some(next)
            {
                self.reporter.missed(&owned.assignment, next..first);
                partition.intake.passed(first);
                // Or a record that was fetched just before its removal would look like a truncation.
                partition.intake.seek_to(first);
            }
        }
    }

    /// The consumer passes transaction markers and aborted records without a word.
    pub(super) fn follow_positions(&mut self, consumer: &GroupConsumer) {
        let positions = consumer.position().ok().and_then(|positions| offsets_in(&positions).ok());
        for ((topic, partition), position) in positions.unwrap_or_default() {
            if let Some(Owned { assignment, .. }) =
                self.owned.get(&topic).and_then(|topic| topic.get(&partition))
                && let Some(partition) = self.progress.partition_mut(assignment.id)
            {
                if let Some(gap) = expired_before(position, &partition.intake, consumer, assignment)
                {
                    self.reporter.missed(assignment, gap);
                }
                partition.intake.passed(position);
            }
        }
    }

    /// Makes the consumer do with each partition what its intake asks.
    pub(super) fn steer_fetching(&mut self, consumer: &GroupConsumer) {
        let mut reset = Vec::new();
        for owned in self.owned.values_mut().flat_map(|topic| topic.values_mut()) {
            let Some(partition) = self.progress.partition_mut(owned.assignment.id) else {
                continue;
            };
            let Assignment { topic, partition: number, .. } = &*owned.assignment;
            let this_one = || list_of([(&(topic.clone(), *number), Offset::Invalid)]);
            let fetching = partition.intake.fetching();
            // The seek comes last: it wakes the fetcher, and voids whatever was fetched before it.
            if let Fetching::ResumeAt(offset) = fetching {
                owned.paused = false;
                if consumer
                    .resume(&this_one())
                    .and_then(|()| consumer.seek(topic, *number, Offset::Offset(offset), TIMEOUT))
                    .is_ok()
                {
                    partition.intake.resumed();
                }
            }
            if partition.intake.fetching() != Fetching::On && !owned.paused {
                owned.paused = consumer.pause(&this_one()).is_ok();
            }
            if let Fetching::RestartAt(offset) = fetching
                && partition.is_finished()
                && !self.draining
            {
                reset.push((owned.assignment.clone(), offset));
            }
        }
        reset.into_iter().for_each(|(assignment, offset)| self.restart(&assignment, offset));
    }
}

/// The offsets that retention removed, of those that the consumer passed on its way to `offset`.
fn expired_before(
    offset: i64,
    intake: &FetchBuffer,
    consumer: &GroupConsumer,
    Assignment { topic, partition, .. }: &Assignment,
) -> Option<Range<i64>> {
    let next =
        intake.next_offset().filter(|&next| next < offset && intake.fetching() == Fetching::On)?;
    // Compaction and transactions leave gaps too, but only within the log.
    let first = kafka::cached_low_watermark(consumer.client(), topic, *partition)?;
    (first > next).then(|| next..first.min(offset))
}

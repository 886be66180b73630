//! Hands the consumer's records to their partitions' fetch buffers, and pauses and seeks partitions as those ask.

use std::{ops::Range, sync::Arc, time::Instant};

use foldhash::HashMap;
use penstock_kafka::{RawBatch, TopicPartition};
use penstock_net::Class;

use super::Consumer;
use crate::{
    offsets::{Committer, Snapshot},
    progress::{Fetching, Partition, Progress},
    record::{Assignment, AssignmentId},
    status::Reporter,
};

#[derive(Default)]
pub struct Fetcher {
    owned: HashMap<TopicPartition, Owned>,
}

struct Owned {
    id: AssignmentId,
    /// In librdkafka.
    is_paused: bool,
}

impl Fetcher {
    pub fn add(&mut self, partition: TopicPartition, id: AssignmentId) {
        self.owned.insert(partition, Owned { id, is_paused: false });
    }

    pub fn remove(&mut self, partition: &TopicPartition) {
        self.owned.remove(partition);
    }

    pub fn assignment_of(&self, partition: &TopicPartition) -> Option<AssignmentId> {
        self.owned.get(partition).map(|owned| owned.id)
    }

    /// Records of a partition that is not owned are dropped.
    pub fn take(
        &self,
        name: &TopicPartition,
        batch: RawBatch,
        progress: &mut Progress,
        consumer: &impl Consumer,
        reporter: &Reporter,
    ) {
        let Some(partition) = self.assignment_of(name).and_then(|id| progress.partition_mut(id))
        else {
            return;
        };
        let last = batch.offset(batch.len() - 1);
        if let Some(next) =
            partition.fetched.expected_offset().filter(|&next| last - next >= batch.len() as i64)
        {
            let log = consumer.watermarks(name).unwrap_or_default();
            removed_by_retention(next, batch.offsets(), log.start)
                .for_each(|gap| reporter.missed(&partition.assignment, gap));
        }
        partition.fetched.push(batch);
    }

    /// The consumer passes transaction markers and aborted records without a word.
    pub fn follow_positions(
        &self,
        progress: &mut Progress,
        consumer: &impl Consumer,
        reporter: &Reporter,
    ) {
        for (name, position) in consumer.positions() {
            let Some(partition) =
                self.assignment_of(&name).and_then(|id| progress.partition_mut(id))
            else {
                continue;
            };
            if let Some(next) = partition.fetched.expected_offset().filter(|&next| next < position)
            {
                let log = consumer.watermarks(&name).unwrap_or_default();
                removed_by_retention(next, [position], log.start)
                    .for_each(|gap| reporter.missed(&partition.assignment, gap));
            }
            partition.fetched.passed(position);
        }
    }

    /// Makes the consumer do with each partition what its fetch buffer asks. Returns those that have settled all that
    /// was read from a log which has been replaced, each with the offset at which the new log begins.
    pub fn steer(
        &mut self,
        progress: &mut Progress,
        consumer: &mut impl Consumer,
        reporter: &Reporter,
        now: Instant,
    ) -> Vec<(Arc<Assignment>, i64)> {
        let mut restarts = Vec::new();
        for partition in
            progress.partitions_mut().filter(|it| it.fetched.fetching() != Fetching::On)
        {
            let name = partition.assignment.topic_partition();
            let Some(owned) = self.owned.get_mut(&name) else { continue };
            if let Some((offset, retry)) = partition.fetched.unreadable()
                && retry.failure.class == Class::BadRecord
                && partition.assignment.skips.contains(&offset)
                && let Some(log) = consumer.watermarks(&name)
            {
                partition.fetched.skip_unreadable(log.end);
            }
            partition
                .fetched
                .take_skipped()
                .into_iter()
                .for_each(|it| reporter.skipped_batch(&partition.assignment, it));
            match partition.fetched.fetching() {
                Fetching::ResumeAt(offset) => {
                    owned.is_paused = false;
                    if consumer.resume_at(&name, offset).is_ok() {
                        partition.fetched.resumed(now);
                        continue;
                    }
                }
                Fetching::RestartAt(offset) if partition.is_finished() && partition.is_open() => {
                    restarts.push((partition.assignment.clone(), offset));
                }
                _ => {}
            }
            owned.is_paused = owned.is_paused || consumer.pause(&name).is_ok();
        }
        restarts
    }
}

/// A rebalance may rewind the partitions that stay, which would look like a truncated log.
pub fn seek_all(progress: &mut Progress) {
    for partition in progress.partitions_mut() {
        partition
            .fetched
            .expected_offset()
            .into_iter()
            .for_each(|next| partition.fetched.seek_to(next));
    }
}

/// Notices what no fetch shows: a topic that was made anew, and a log that retention has emptied.
pub fn compare_with_log(
    partition: &mut Partition,
    snapshot: &Snapshot,
    committer: &mut Committer,
    reporter: &Reporter,
) {
    let name = partition.assignment.topic_partition();
    let Some(&first) = snapshot.firsts.get(&name) else { return };
    // A new topic under an old name may already be long enough to hold the old position.
    if let Some(current) = snapshot.logs.get(&name.0)
        && committer
            .log(partition.assignment.id, current)
            .is_some_and(|known| current.replaces(known))
    {
        partition.fetched.restart_at(first);
    } else if snapshot.ends.get(&name) == Some(&first)
        && let Some(next) = partition.fetched.expected_offset().filter(|&next| next < first)
        && partition.settled() == Some(next)
    {
        reporter.missed(&partition.assignment, next..first);
        partition.fetched.passed(first);
        // Or a record that was fetched just before its removal would look like a truncation.
        partition.fetched.seek_to(first);
    }
}

/// The gaps from `next` on between `offsets` that lie below the log's start. Compaction and transactions leave gaps
/// too, but only within the log.
fn removed_by_retention(
    next: i64,
    offsets: impl IntoIterator<Item = i64>,
    log_start: i64,
) -> impl Iterator<Item = Range<i64>> {
    let gaps = offsets.into_iter().scan(next, move |next, offset| {
        Some(std::mem::replace(next, offset + 1)..offset.min(log_start))
    });
    gaps.filter(|gap| !gap.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_gaps_below_the_logs_start_are_put_down_to_retention() {
        let gaps = |log_start| Vec::from_iter(removed_by_retention(3, [5, 6, 10, 14], log_start));
        assert_eq!(
            [gaps(0), gaps(3), gaps(9), gaps(12)],
            [vec![], vec![], vec![3..5, 7..9], vec![3..5, 7..10, 11..12]]
        );
    }
}

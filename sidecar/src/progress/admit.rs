//! Gives the partitions turns at being decoded, as far as the memory budget and the sinks' queues allow.

use std::{collections::VecDeque, ops::Bound, time::Instant};

use super::{
    Partition, Progress,
    partition::DecodeWait,
    queue::{Queueing, Stop},
    retry::RetryState,
    stall::why_no_dead_letter,
};
use crate::record::{AssignmentId, Prepared, Route};

/// A batch is small enough to stay in the processor's cache until it is sent.
const BATCH_BYTES: usize = 256 << 10;

/// One round of turns, which lasts until no partition can go on.
pub struct Round {
    turns: VecDeque<AssignmentId>,
    memory: WindowMemory,
    /// A partition could have gone on but for the budget.
    pub is_short_of_memory: bool,
}

/// The partition whose fetched records are to be decoded next, into a batch of about `max_bytes`.
pub struct Turn<'a> {
    pub partition: &'a Partition,
    pub max_bytes: usize,
}

/// All windows share one allowance. Since stuck partitions may hold all of it, each also has a share of a second one.
struct WindowMemory {
    used: usize,
    largest: usize,
    allowance: usize,
    share: usize,
}

impl WindowMemory {
    fn admits(&self, own: usize) -> bool {
        // The largest window is left out, so that one oversized record cannot stop the other partitions.
        self.used < self.allowance
            || (own < self.share && self.used - self.largest < 2 * self.allowance)
    }
}

impl Progress {
    pub fn begin_round(&mut self, now: Instant) -> Round {
        self.retry_held(now);
        let allowance = self.budget.windows();
        if self.partitions().map(|partition| partition.window.bytes()).sum::<usize>() >= allowance {
            self.partitions.values_mut().for_each(|partition| partition.window.compact());
        }
        let windows = || self.partitions().map(|partition| partition.window.bytes());
        let (used, largest) = (windows().sum(), windows().max().unwrap_or(0));
        let share = allowance / self.partitions.len().max(1);
        let after = self.partitions.range((Bound::Excluded(self.last_turn), Bound::Unbounded));
        let in_turn = after.chain(self.partitions.range(..=self.last_turn));
        let turns =
            in_turn.filter(|(_, it)| it.is_open() && !it.is_idle()).map(|(&id, _)| id).collect();
        Round {
            turns,
            memory: WindowMemory { used, largest, allowance, share },
            is_short_of_memory: false,
        }
    }

    /// Queues what the partitions have decoded, until one has queued it all and may decode more.
    pub fn next_turn(&mut self, round: &mut Round, now: Instant) -> Option<Turn<'_>> {
        let mut queueing =
            Queueing::new(&mut self.queues, &self.metrics, self.partitions.len(), now);
        while let Some(id) = round.turns.pop_front() {
            let partition =
                self.partitions.get_mut(&id).expect("no partition is released during a round");
            let queued_below = partition.queued_below;
            let stop = queueing.queue_decoded(partition);
            if partition.queued_below > queued_below {
                self.last_turn = id;
            }
            let is_short_of_memory =
                stop == Stop::AllQueued && !round.memory.admits(partition.window.bytes());
            let is_waiting = partition.decode_wait.as_ref().is_some_and(|wait| wait.retry_at > now);
            if stop == Stop::SinksFull {
                partition.blocked_since = None;
            } else if stop == Stop::Blocked || is_waiting || is_short_of_memory {
                round.is_short_of_memory |= is_short_of_memory;
                partition.blocked_since.get_or_insert(now);
            } else if partition.fetched.is_empty() {
                if self.may_fetch {
                    partition.fetched.ask_for_more(now);
                }
            } else {
                let max_bytes = (round.memory.share / 2).min(BATCH_BYTES);
                return Some(Turn { partition: &self.partitions[&id], max_bytes });
            }
        }
        None
    }

    /// Takes the result of a turn.
    pub fn admit(&mut self, round: &mut Round, id: AssignmentId, prepared: Prepared, now: Instant) {
        let partition =
            self.partitions.get_mut(&id).expect("no partition is released during a round");
        let earlier = partition.decode_wait.take();
        let had_waited = earlier.is_some();
        let earlier = earlier.and_then(|wait| wait.retry);
        let batch = match prepared {
            Prepared::Batch(batch) => {
                // A dropped tombstone needed no decoding, so it shows nothing about the settings.
                let mut rows = partition.fetched.records().zip(0..batch.len());
                if rows.any(|(raw, row)| {
                    raw.value.is_some() || matches!(batch.route(row), Route::Sinks(_))
                }) {
                    partition.undecodable_in_a_row = 0;
                }
                batch
            }
            Prepared::Bad(batch, cause) => {
                self.metrics.failed(cause.stage, cause.failure.class);
                let (run, place) = (
                    partition.undecodable_in_a_row,
                    partition.assignment.position(batch.raw().offset(0)),
                );
                if let Some(failure) =
                    why_no_dead_letter(self.dead_letters, run, &cause.failure, place)
                {
                    let retry = RetryState::after(earlier, failure, now);
                    let retry_at = retry.next_at(now, &mut self.random);
                    return partition
                        .wait_to_decode(DecodeWait { retry: Some(retry), retry_at }, now);
                }
                partition.undecodable_in_a_row += 1;
                partition.causes.insert(partition.window.next_seq(), cause);
                batch
            }
            Prepared::Wait(failure) => {
                if let Some(failure) = failure.as_ref().filter(|_| earlier.is_none()) {
                    self.metrics.failed("registry", failure.class);
                }
                // While the next lookup is under way, the last one's failure still explains the wait.
                let retry = match failure {
                    Some(failure) => Some(RetryState::after(earlier, failure, now)),
                    None => earlier,
                };
                return partition.wait_to_decode(DecodeWait { retry, retry_at: now }, now);
            }
        };
        round.memory.used += batch.memory();
        round.turns.push_back(id);
        partition.fetched.consume(batch.len());
        partition.window.push(batch, now);
        if partition.fetched.is_empty() && partition.fetched.can_be_evicted() {
            partition.blocked_since = None;
        }
        if had_waited {
            self.refetch_waiting(now);
        }
    }
}

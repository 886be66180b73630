//! Tracks every record from its fetch until it is settled, and so decides what is sent, retried, dead-lettered and
//! committed. It does no I/O and is handed its time. The engine calls its steps in a record's order:
//!
//! | step | file | the record is then |
//! |---|---|---|
//! | fetch | `fetch_buffer` | in its partition's fetch buffer, undecoded |
//! | decode | `admit` | a row of a batch in its partition's `window` |
//! | queue | `queue` | ready in each of its sinks' `sink_queue`, or behind its key in `key_queues` |
//! | send | `send` | part of a `request` |
//! | settle | `settle` | accepted, a dead letter, held, or left to `retry` |
//!
//! - A partition's settled offset never passes a record that is in its fetch buffer or window, or is not yet durable.
//! - Queueing stays just ahead of sending, so that a drain has little to finish.

mod admit;
mod evict;
mod fetch_buffer;
mod key_queues;
mod partition;
mod queue;
mod request;
mod retry;
mod send;
mod settle;
mod sink_queue;
mod stall;
mod throttle;
mod unreadable;
mod window;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

pub use fetch_buffer::{FetchBuffer, Fetching};
pub use partition::Partition;
use penstock_net::Failure;
use sink_queue::{Queues, SinkQueue, Target};
pub use stall::Stall;
pub use throttle::{SharedThrottle, Throttle};

use crate::{
    budget::Budget,
    dead_letter::DeadLetter,
    metrics::Metrics,
    record::{Assignment, AssignmentId, Records},
    sink::Batching,
};

pub struct Settings {
    pub sinks: Vec<SinkSettings>,
    pub dead_letters: Option<DeadLetterSettings>,
    pub order_whole_partitions: bool,
    pub budget: Budget,
}

pub struct SinkSettings {
    pub batching: Arc<dyn Batching>,
    pub throttle: Throttle,
    /// Whether order is kept by the raw key as well as by the one from the sink's `keyExpression`.
    pub keeps_raw_key_order: bool,
    /// `batch.uniqueKeys`.
    pub has_unique_keys: bool,
    /// Accepted records settle only on `Partition::durable`. Such a sink gets each partition in offset order.
    pub is_two_phase: bool,
    pub dead_letter_after: Option<Duration>,
}

#[derive(Clone, Copy)]
pub struct DeadLetterSettings {
    pub max_consecutive: Option<u32>,
}

/// Names one attempt, for `Progress::settle`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestId {
    target: Target,
    number: u64,
}

/// What the engine is to start.
pub enum Action {
    Send {
        id: RequestId,
        sink: usize,
        records: Records,
    },
    WriteDeadLetters {
        id: RequestId,
        dead_letters: Vec<DeadLetter>,
    },
    /// A two-phase sink will get no more of this partition for now, and should make what it has durable.
    Prepare {
        sink: usize,
        assignment: AssignmentId,
    },
}

pub struct Progress {
    partitions: BTreeMap<AssignmentId, Partition>,
    queues: Queues,
    dead_letters: Option<DeadLetterSettings>,
    budget: Budget,
    /// False while there is no room for what the consumer fetches.
    may_fetch: bool,
    /// The partition that had the last turn, so that the one after it goes first.
    last_turn: AssignmentId,
    fetch_buffers_full_since: Option<Instant>,
    metrics: Arc<Metrics>,
    random: fastrand::Rng,
}

impl Progress {
    pub fn new(settings: Settings, metrics: Arc<Metrics>, random: fastrand::Rng) -> Self {
        let Settings { sinks, dead_letters, order_whole_partitions, budget } = settings;
        let sinks = sinks.into_iter().map(|sink| SinkQueue::new(sink, order_whole_partitions));
        Self {
            partitions: BTreeMap::new(),
            queues: Queues { sinks: sinks.collect(), dead_letters: SinkQueue::for_dead_letters() },
            dead_letters,
            budget,
            may_fetch: true,
            last_turn: AssignmentId::default(),
            fetch_buffers_full_since: None,
            metrics,
            random,
        }
    }

    /// `start` is unknown for a partition that is read from its beginning. Records from `end` on are left alone.
    pub fn assign(&mut self, assignment: Arc<Assignment>, start: Option<i64>, end: Option<i64>) {
        let sinks = self.queues.sinks.len();
        self.partitions
            .insert(assignment.id, Partition::new(assignment, FetchBuffer::new(start, end), sinks));
    }

    /// Forgets a partition. Replies that are still to come for it will settle nothing.
    pub fn release(&mut self, id: AssignmentId) {
        if self.partitions.remove(&id).is_some() {
            self.queues.forget(id);
        }
    }

    pub fn partition(&self, id: AssignmentId) -> Option<&Partition> {
        self.partitions.get(&id)
    }

    pub fn partition_mut(&mut self, id: AssignmentId) -> Option<&mut Partition> {
        self.partitions.get_mut(&id)
    }

    pub fn partitions(&self) -> impl Iterator<Item = &Partition> {
        self.partitions.values()
    }

    pub fn partitions_mut(&mut self) -> impl Iterator<Item = &mut Partition> {
        self.partitions.values_mut()
    }

    /// The consumer cannot read the partition from `offset` on.
    pub fn fetch_failed(&mut self, id: AssignmentId, offset: i64, failure: Failure, now: Instant) {
        if let Some(partition) = self.partitions.get_mut(&id) {
            partition.fetched.failed(offset, failure, now, &mut self.random);
        }
    }

    pub fn buffered_bytes(&self) -> usize {
        self.partitions()
            .map(|partition| partition.fetched.bytes() + partition.window.bytes())
            .sum()
    }

    /// Whether every partition has queued all that was fetched, and waits only for more.
    pub fn keeps_up(&self) -> bool {
        self.may_fetch && self.partitions().all(Partition::is_idle)
    }

    /// Whether any decoded record is still to be accepted.
    pub fn is_busy(&self) -> bool {
        self.partitions().any(|partition| !partition.window.is_empty())
    }

    /// Stops sending for each draining partition that can stop now, and asks two-phase sinks to finish its records.
    pub fn advance_drains(&mut self, actions: &mut Vec<Action>) {
        for (&assignment, partition) in &mut self.partitions {
            if partition.close_if_clean() {
                self.queues.forget(assignment);
            }
            actions.extend(
                partition.sinks_to_prepare().map(|sink| Action::Prepare { sink, assignment }),
            );
        }
    }

    /// Frees the room that queues have grown and no longer use, which would add up over the partitions.
    pub fn trim(&mut self) {
        self.partitions.values_mut().for_each(Partition::trim);
    }

    /// When a batch or a retry is next due. The slower timers are left to the engine's ticks.
    pub fn next_send(&self, now: Instant) -> Option<Instant> {
        self.queues.iter().filter_map(|(_, queue)| queue.next_due(now)).min()
    }
}

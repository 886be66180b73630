//! Decides what is sent, retried, dead-lettered and committed. It does no I/O and is handed its time, so a seed can
//! drive it: see `simulation`.
//!
//! A record waits undecoded in its partition's `intake`, is admitted to the partition's `window`, queues at an
//! `outlet` for each of its sinks, and leaves when all of them have accepted it or its dead letter is written.
//!
//! - A partition's settled offset never passes a record that is in its intake or window, or is not yet durable.
//! - For each sink, a key has one `chain` of admitted records, and only its head is ever queued at the outlet.
//! - Admission stays just ahead of sending, so that a drain has little to finish.

mod admit;
mod backoff;
mod fetch_buffer;
mod key_queues;
mod partition;
mod send;
mod settle;
#[cfg(test)]
mod simulation;
mod sink_queue;
mod stall;
mod window;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

pub use backoff::backoff;
pub use fetch_buffer::{FetchBuffer, Fetched, Fetching};
pub use partition::{Drain, Partition};
use penstock_net::Failure;
use sink_queue::SinkQueue;
pub use stall::Stall;

use crate::{
    assignment::{Assignment, AssignmentId},
    budget::Budget,
    metrics::{Facts, Metrics, Outcome},
    record::Record,
    sink::Limits,
};

const READ_AHEAD_BYTES: usize = 64 << 10;

/// A set of sinks, one bit for each.
pub type SinkSet = u32;

pub fn sinks_in(mut sinks: SinkSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let sink = (sinks != 0).then(|| sinks.trailing_zeros() as usize);
        sinks &= sinks.wrapping_sub(1);
        sink
    })
}

/// The work on a record's contents, which `Progress` schedules and knows nothing about.
pub trait Stages: Send {
    /// Decodes the record in place and applies the rules. It may be asked about one record again.
    fn prepare(&mut self, record: &mut Record) -> (Facts, Prepared);

    /// The record is queued behind one that waits for a schema, so its own may be fetched meanwhile.
    fn look_ahead(&mut self, record: &Record);

    fn size(&self, sink: usize, record: &Record) -> usize;

    fn destination(&self, sink: usize, record: &Record) -> Option<Arc<str>>;
}

pub enum Prepared {
    Send(SinkSet),
    Drop(Outcome),
    Bad {
        stage: &'static str,
        failure: Failure,
    },
    /// Its schema is not here yet, and perhaps for a reason.
    Wait(Option<Failure>),
}

pub struct Settings {
    pub sinks: Vec<SinkSettings>,
    pub dead_letters: Option<DeadLetterSettings>,
    pub order_whole_partitions: bool,
    pub budget: Budget,
}

#[derive(Clone, Copy)]
pub struct SinkSettings {
    pub limits: Limits,
    /// Whether order is kept by the raw key as well as by the one from the sink's `keyExpression`.
    pub rekeys: bool,
    pub max_requests_per_second: Option<u32>,
    pub dead_letter_after: Option<Duration>,
}

#[derive(Clone, Copy)]
pub struct DeadLetterSettings {
    pub max_consecutive: Option<u32>,
}

/// Names one attempt, for `Progress::reply`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestId {
    outlet: usize,
    number: u64,
}

pub enum Action {
    Send { ticket: RequestId, sink: usize, records: Vec<Arc<Record>> },
    WriteLetters { ticket: RequestId, letters: Vec<DeadLetter> },
    Flush { sink: usize, assignment: Arc<Assignment> },
}

pub struct DeadLetter {
    pub record: Arc<Record>,
    pub cause: Cause,
}

/// Why a record is a dead letter. Where several sinks refused it, the first one's failure stands for all.
#[derive(Clone)]
pub struct Cause {
    pub missed: SinkSet,
    pub stage: &'static str,
    pub failure: Failure,
}

pub struct Progress {
    partitions: BTreeMap<AssignmentId, Partition>,
    /// One for each sink, and a last one for dead letters.
    outlets: Vec<SinkQueue>,
    stages: Box<dyn Stages>,
    dead_letters: Option<DeadLetterSettings>,
    budget: Budget,
    /// The partition that admitted last, so that the next one goes first.
    turn: AssignmentId,
    intake_full_since: Option<Instant>,
    metrics: Arc<Metrics>,
    random: fastrand::Rng,
}

impl Progress {
    pub fn new(
        settings: Settings,
        stages: Box<dyn Stages>,
        metrics: Arc<Metrics>,
        random: fastrand::Rng,
    ) -> Self {
        let sinks = settings
            .sinks
            .iter()
            .map(|&sink| SinkQueue::new(sink, settings.order_whole_partitions));
        Self {
            partitions: BTreeMap::new(),
            outlets: sinks.chain([SinkQueue::for_letters()]).collect(),
            stages,
            dead_letters: settings.dead_letters,
            budget: settings.budget,
            turn: AssignmentId(0),
            intake_full_since: None,
            metrics,
            random,
        }
    }

    /// `start` is unknown for a partition that is read from its beginning. Records from `end` on are left alone.
    pub fn assign(&mut self, assignment: Arc<Assignment>, start: Option<i64>, end: Option<i64>) {
        self.partitions
            .insert(assignment.id, Partition::new(assignment, start, end, self.outlets.len() - 1));
    }

    /// Forgets a partition. Replies that are still to come for it will settle nothing.
    pub fn release(&mut self, id: AssignmentId) {
        if self.partitions.remove(&id).is_some() {
            self.outlets
                .iter_mut()
                .for_each(|outlet| outlet.forget(|member| member.assignment == id));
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

    /// How many more bytes may be fetched. While it is zero, polling waits.
    pub fn room(&self) -> usize {
        let intakes = self.partitions().map(|it| &it.intake).filter(|it| it.can_be_shed());
        self.budget.intake().saturating_sub(intakes.map(|intake| intake.bytes()).sum())
    }

    /// How much of that room is worth filling now. A record that waits long has left the processor's cache.
    pub fn appetite(&self) -> usize {
        let moving =
            self.partitions().filter(|it| it.blocked_since.is_none() && it.intake.can_be_shed());
        READ_AHEAD_BYTES.saturating_sub(moving.map(|it| it.intake.bytes()).sum()).min(self.room())
    }

    pub fn buffered_bytes(&self) -> usize {
        self.partitions().map(|partition| partition.intake.bytes() + partition.window.bytes()).sum()
    }

    /// Whether any admitted record is still to be accepted.
    pub fn is_busy(&self) -> bool {
        self.partitions().any(|partition| !partition.window.is_empty())
    }

    /// Moves everything as far as it can go. Nothing is sent unless `may_send`.
    pub fn step(&mut self, now: Instant, may_send: bool, actions: &mut Vec<Action>) {
        self.retry_held(now);
        self.advance_drains(actions);
        loop {
            let short_of_memory = self.admit(now);
            if !(may_send && self.dispatch(now, short_of_memory, actions)) {
                break;
            }
        }
        self.shed(now);
    }

    /// Frees the room that queues have grown and no longer use, which would add up over the partitions.
    pub fn trim(&mut self) {
        for partition in self.partitions.values_mut() {
            partition.intake.trim();
            partition.window.trim();
        }
    }

    /// When a wait that `step` began will end. The slower timers are left to the caller's regular steps.
    pub fn next_step(&self) -> Option<Instant> {
        self.outlets.iter().filter_map(SinkQueue::next_start).min()
    }

    fn advance_drains(&mut self, actions: &mut Vec<Action>) {
        for (&id, partition) in &mut self.partitions {
            if partition.close_if_clean() {
                self.outlets
                    .iter_mut()
                    .for_each(|outlet| outlet.forget(|member| member.assignment == id));
            }
            let assignment = partition.assignment.clone();
            actions.extend(
                partition
                    .due_flushes()
                    .map(|sink| Action::Flush { sink, assignment: assignment.clone() }),
            );
        }
    }
}

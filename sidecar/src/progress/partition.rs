//! Everything that is known about one assigned partition, and the offset that it may commit.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use super::{
    fetch_buffer::FetchBuffer,
    key_queues::Key,
    stall::RetryState,
    window::{Seq, Window},
};
use crate::assignment::Assignment;

pub struct Partition {
    pub assignment: Arc<Assignment>,
    pub intake: FetchBuffer,
    pub(super) window: Window,
    /// Why the intake's first record cannot be admitted.
    pub(super) obstacle: Option<Obstacle>,
    /// Bad records that cannot become dead letters, by record and outlet. They keep their place in their chains.
    pub(super) held: BTreeMap<(Seq, usize), Held>,
    pub(super) key_wait: Option<KeyWait>,
    /// Since when the partition's own records, and no lack of room at the sinks, have kept its intake from emptying.
    pub(super) blocked_since: Option<Instant>,
    /// Dead letters in a row: by sink, and last for decoding and the rules.
    pub(super) bad_runs: Vec<u32>,
    pub(super) unwritten_letters: usize,
    /// Records in requests that have had no reply.
    pub(super) in_flight: usize,
    /// No record from this one on has been sent.
    pub(super) sent_below: Seq,
    /// The highest offset that a sink or the dead-letter topic has taken.
    pub(super) highest_taken: Option<i64>,
    /// By sink.
    pub(super) durability: Vec<Durability>,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    /// Nothing is admitted, and only records below the highest one sent are sent.
    Draining,
    /// Nothing is sent.
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drain {
    UnderWay,
    Over,
}

/// Admission waits for one sink to get on with one key.
#[derive(Clone, Copy)]
pub(super) enum KeyWait {
    /// The key's chain is as long as a drain could finish.
    LongChain(usize, Key),
    /// So are all the sink's chains together.
    ManyFollowers(usize),
    /// The next record has this raw key and would join another chain than those before it, and so could overtake them.
    Rekeyed(usize, Key),
}

pub(super) struct Obstacle {
    pub failing: Option<RetryState>,
    pub retry_at: Instant,
}

pub(super) struct Held {
    pub failing: RetryState,
    /// `None` while it is being tried.
    pub retry_at: Option<Instant>,
}

/// What a sink has accepted and has yet to make durable.
#[derive(Clone, Default)]
pub(super) struct Durability {
    /// At or below the first such record, and the last one.
    owed: Option<(i64, i64)>,
    durable_through: Option<i64>,
    flushed_through: Option<i64>,
    pub failing: Option<RetryState>,
}

impl Durability {
    pub fn accepted(&mut self, offset: i64) {
        // Word that a record is durable can overtake the reply that accepts it.
        if Some(offset) > self.durable_through {
            self.owed = Some((self.owed.map_or(offset, |(first, _)| first), offset));
        }
    }
}

impl Partition {
    pub(super) fn new(
        assignment: Arc<Assignment>,
        start: Option<i64>,
        end: Option<i64>,
        sinks: usize,
    ) -> Self {
        Self {
            assignment,
            intake: FetchBuffer::new(start, end),
            window: Window::new(sinks),
            obstacle: None,
            held: BTreeMap::new(),
            key_wait: None,
            blocked_since: None,
            bad_runs: vec![0; sinks + 1],
            unwritten_letters: 0,
            in_flight: 0,
            sent_below: 0,
            highest_taken: None,
            durability: vec![Durability::default(); sinks],
            phase: Phase::Open,
        }
    }

    /// The offset to commit: every record below it is settled.
    pub fn settled(&self) -> Option<i64> {
        let owed = self.durability.iter().filter_map(|sink| sink.owed.map(|(first, _)| first));
        owed.chain(self.accepted_below()).min()
    }

    /// Whether the partition was to be read only so far, and all of that is settled.
    pub fn is_finished(&self) -> bool {
        self.intake.is_at_end() && self.settled() == self.intake.next_offset()
    }

    pub fn durable(&mut self, sink: usize, through: i64) {
        let sink = &mut self.durability[sink];
        sink.durable_through = sink.durable_through.max(Some(through));
        sink.owed = sink
            .owed
            .filter(|&(_, last)| last > through)
            .map(|(first, last)| (first.max(through + 1), last));
    }

    /// Begins the drain, if it has not begun, and says how it stands.
    pub fn drain(&mut self) -> Drain {
        if self.phase == Phase::Open {
            self.phase = Phase::Draining;
            self.intake.shed(0, 0);
            self.obstacle = None;
        }
        if self.phase == Phase::Closed && !self.owes_durability() {
            Drain::Over
        } else {
            Drain::UnderWay
        }
    }

    /// Whether going on from the settled offset may send a record twice.
    pub fn would_repeat(&self) -> bool {
        self.in_flight > 0 || (self.highest_taken.is_some() && self.highest_taken >= self.settled())
    }

    pub(super) fn is_open(&self) -> bool {
        self.phase == Phase::Open
    }

    pub(super) fn may_send(&self, seq: Seq) -> bool {
        match self.phase {
            Phase::Open => true,
            Phase::Draining => seq < self.sent_below,
            Phase::Closed => false,
        }
    }

    /// Ends a drain's sending at the first moment when stopping repeats nothing, or when going on cannot help.
    /// So a sink that refuses everything does not make each stop wait for the deadline.
    pub(super) fn close_if_clean(&mut self) -> bool {
        let first_is_held = self
            .held
            .first_key_value()
            .is_some_and(|(&(seq, _), _)| seq == self.window.first_seq());
        let nothing_ahead =
            self.highest_taken.is_none() || self.highest_taken < self.accepted_below();
        let closes = self.phase == Phase::Draining
            && self.in_flight == 0
            && (nothing_ahead || first_is_held);
        if closes {
            self.phase = Phase::Closed;
        }
        closes
    }

    /// The sinks that should make their records durable now, since they will get no more.
    pub(super) fn due_flushes(&mut self) -> impl Iterator<Item = usize> {
        let no_more =
            self.phase == Phase::Closed || (self.window.is_empty() && self.intake.is_at_end());
        self.durability.iter_mut().enumerate().filter_map(move |(index, sink)| {
            let (_, last) = sink.owed.filter(|_| no_more)?;
            (sink.flushed_through.replace(last) != Some(last)).then_some(index)
        })
    }

    fn accepted_below(&self) -> Option<i64> {
        self.window.first_offset().or(self.intake.first_offset())
    }

    fn owes_durability(&self) -> bool {
        self.durability.iter().any(|sink| sink.owed.is_some())
    }
}

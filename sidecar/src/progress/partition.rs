//! Everything that is known about one assigned partition's records, and the offset that it may commit.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use penstock_net::Failure;

use super::{
    FetchBuffer, Fetching,
    key_queues::{Key, KeyQueues},
    retry::RetryState,
    sink_queue::Target,
    window::{Seq, Window},
};
use crate::record::{Assignment, Cause};

pub struct Partition {
    pub assignment: Arc<Assignment>,
    pub fetched: FetchBuffer,
    /// Why the first fetched record is not decoded.
    pub(super) decode_wait: Option<DecodeWait>,
    /// Dead letters in a row from decoding and the rules.
    pub(super) undecodable_in_a_row: u32,
    pub(super) window: Window,
    /// The window's records from this one on are decoded, and not yet queued.
    pub(super) queued_below: Seq,
    pub(super) key_wait: Option<KeyWait>,
    /// Since when its own records, and no lack of room at the sinks, have kept its fetch buffer from emptying.
    pub(super) blocked_since: Option<Instant>,
    /// No record from this one on has been sent.
    pub(super) sent_below: Seq,
    /// Records in requests that have had no reply.
    pub(super) in_flight: usize,
    /// The highest offset that a sink or the dead-letter topic has taken.
    pub(super) highest_taken: Option<i64>,
    /// Of the records that are bound to be dead letters.
    pub(super) causes: BTreeMap<Seq, Cause>,
    pub(super) unwritten_dead_letters: usize,
    /// Refused records that cannot become dead letters. Each stays the head of its key.
    pub(super) held: BTreeMap<(Seq, Target), Held>,
    pub(super) sinks: Vec<SinkProgress>,
    phase: Phase,
}

/// How the partition stands with one sink.
#[derive(Default)]
pub(super) struct SinkProgress {
    pub keys: KeyQueues,
    pub refused_in_a_row: u32,
    pub durability: Durability,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    /// Nothing is decoded or queued, and only records below the highest one sent are sent.
    Draining,
    /// Nothing is sent.
    Closed,
}

/// Queueing waits for one sink to get on with one key.
#[derive(Clone, Copy)]
pub(super) enum KeyWait {
    /// The key's queue is as long as a drain could finish.
    LongQueue(usize, Key),
    /// So are all of the sink's key queues together.
    ManyWaiters(usize),
    /// The next record has this raw key, and another key at the sink than those before it, so it could overtake them.
    Rekeyed(usize, Key),
}

pub(super) struct DecodeWait {
    /// `None` while a schema is looked up for the first time.
    pub retry: Option<RetryState>,
    pub retry_at: Instant,
}

pub(super) struct Held {
    pub retry: RetryState,
    /// `None` while it is being tried.
    pub retry_at: Option<Instant>,
}

/// What a two-phase sink has accepted and has yet to make durable.
#[derive(Default)]
pub(super) struct Durability {
    /// At or below the first such record, and the last one.
    owed: Option<(i64, i64)>,
    durable_through: Option<i64>,
    prepared_through: Option<i64>,
    pub retry: Option<RetryState>,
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
    pub(super) fn new(assignment: Arc<Assignment>, fetched: FetchBuffer, sinks: usize) -> Self {
        Self {
            assignment,
            fetched,
            decode_wait: None,
            undecodable_in_a_row: 0,
            window: Window::default(),
            queued_below: 0,
            key_wait: None,
            blocked_since: None,
            sent_below: 0,
            in_flight: 0,
            highest_taken: None,
            causes: BTreeMap::new(),
            unwritten_dead_letters: 0,
            held: BTreeMap::new(),
            sinks: (0..sinks).map(|_| SinkProgress::default()).collect(),
            phase: Phase::Open,
        }
    }

    /// The offset to commit: every record below it is settled.
    pub fn settled(&self) -> Option<i64> {
        let owed =
            self.sinks.iter().filter_map(|sink| sink.durability.owed.map(|(first, _)| first));
        owed.chain(self.accepted_below()).min()
    }

    /// Whether the partition was to be read only so far, and all of that is settled.
    pub fn is_finished(&self) -> bool {
        self.fetched.is_at_end() && self.settled() == self.fetched.next_offset()
    }

    /// Every record that the sink has accepted, up to and including this offset, is now durable.
    pub fn durable(&mut self, sink: usize, through: i64) {
        let sink = &mut self.sinks[sink].durability;
        sink.durable_through = sink.durable_through.max(Some(through));
        sink.owed = sink
            .owed
            .filter(|&(_, last)| last > through)
            .map(|(first, last)| (first.max(through + 1), last));
    }

    /// Says why the sink cannot make this partition's records durable, or with `None` that it can again.
    pub fn not_durable(&mut self, sink: usize, failure: Option<Failure>, now: Instant) {
        let retry = &mut self.sinks[sink].durability.retry;
        *retry = failure.map(|failure| RetryState::after(retry.take(), failure, now));
    }

    pub fn begin_drain(&mut self) {
        if self.phase == Phase::Open {
            self.phase = Phase::Draining;
            self.fetched.evict(0, 0);
            self.decode_wait = None;
        }
    }

    pub fn is_drained(&self) -> bool {
        let owes_durability = self.sinks.iter().any(|sink| sink.durability.owed.is_some());
        self.phase == Phase::Closed && !owes_durability
    }

    /// Whether going on from the settled offset may send a record twice.
    pub fn would_repeat(&self) -> bool {
        self.in_flight > 0 || (self.highest_taken.is_some() && self.highest_taken >= self.settled())
    }

    /// It is not being drained.
    pub fn is_open(&self) -> bool {
        self.phase == Phase::Open
    }

    /// It has nothing to queue or decode, and waits only for the consumer.
    pub(super) fn is_idle(&self) -> bool {
        let is_fetching =
            self.fetched.fetching() == Fetching::On && self.fetched.unreadable().is_none();
        is_fetching && self.fetched.is_empty() && self.key_wait.is_none() && !self.has_unqueued()
    }

    pub(super) fn has_unqueued(&self) -> bool {
        self.queued_below < self.window.next_seq()
    }

    /// From the oldest unresolved record to the newest queued one.
    pub(super) fn queued_span(&self) -> usize {
        (self.queued_below - self.window.first_seq()) as usize
    }

    pub(super) fn wait_to_decode(&mut self, wait: DecodeWait, now: Instant) {
        self.decode_wait = Some(wait);
        self.blocked_since.get_or_insert(now);
    }

    #[inline]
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
        if self.phase != Phase::Draining || self.in_flight > 0 {
            return false;
        }
        let first_is_held = self
            .held
            .first_key_value()
            .is_some_and(|(&(seq, _), _)| seq == self.window.first_seq());
        let nothing_ahead =
            self.highest_taken.is_none() || self.highest_taken < self.accepted_below();
        if nothing_ahead || first_is_held {
            self.phase = Phase::Closed;
        }
        self.phase == Phase::Closed
    }

    /// The two-phase sinks that should make their records durable now, since they will get no more.
    pub(super) fn sinks_to_prepare(&mut self) -> impl Iterator<Item = usize> {
        let no_more =
            self.phase == Phase::Closed || (self.window.is_empty() && self.fetched.is_at_end());
        self.sinks.iter_mut().enumerate().filter_map(move |(index, sink)| {
            let (_, last) = sink.durability.owed.filter(|_| no_more)?;
            (sink.durability.prepared_through.replace(last) != Some(last)).then_some(index)
        })
    }

    pub(super) fn trim(&mut self) {
        self.fetched.trim();
        self.window.trim();
        self.sinks.iter_mut().for_each(|sink| sink.keys.trim());
    }

    /// What its queues take up, apart from the records.
    #[cfg(test)]
    pub fn index_bytes(&self) -> usize {
        self.window.index_bytes() + self.fetched.spare_bytes()
    }

    fn accepted_below(&self) -> Option<i64> {
        self.window.first_offset().or(self.fetched.first_offset())
    }
}

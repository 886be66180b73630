//! One sink's queues and requests, and the pace at which it may be called.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    SinkSettings,
    key_queues::{Key, WHOLE_PARTITION, hash_key},
    stall::RetryState,
    window::Seq,
};
use crate::{assignment::AssignmentId, record::Record, sink::Limits};

/// The part of a drain's deadline that one key's chain may need, at the sink's recent pace.
const CHAIN_TIME: Duration = Duration::from_secs(4);
/// A longer chain gains nothing: its key is then what limits the partition.
const MAX_CHAIN_REQUESTS: usize = 32;
/// How far a rate limit may make up for timers that fire late.
const RATE_SLACK: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordRef {
    pub assignment: AssignmentId,
    pub seq: Seq,
}

/// A record whose turn has come.
#[derive(Clone, Copy)]
pub struct Ready {
    pub member: RecordRef,
    /// The largest batch that it may be part of.
    pub max_batch: usize,
    pub due: Instant,
}

/// A batch that is being sent, or waits to be sent again. Either way it takes up one of the sink's places.
pub struct InFlightBatch {
    /// In order.
    pub members: Vec<RecordRef>,
    /// When the attempt began, or may begin.
    pub at: Instant,
    pub failing: Option<RetryState>,
}

#[derive(PartialEq, Eq)]
enum Order {
    None,
    Key,
    Partition,
}

pub struct SinkQueue {
    pub settings: SinkSettings,
    order: Order,
    /// By destination. No queue is empty.
    pub ready: BTreeMap<Option<Arc<str>>, VecDeque<Ready>>,
    pub ready_count: usize,
    /// By ticket number.
    pub sending: BTreeMap<u64, InFlightBatch>,
    pub retrying: Vec<InFlightBatch>,
    pub tickets: u64,
    /// Set by the rate limit and by `Retry-After`.
    not_before: Option<Instant>,
    /// A moving average of how long a request takes.
    latency: Duration,
}

impl SinkQueue {
    pub fn new(settings: SinkSettings, order_whole_partitions: bool) -> Self {
        let whole_partitions = order_whole_partitions || settings.limits.durable_later;
        Self {
            settings,
            order: if whole_partitions { Order::Partition } else { Order::Key },
            ready: BTreeMap::new(),
            ready_count: 0,
            sending: BTreeMap::new(),
            retrying: Vec::new(),
            tickets: 0,
            not_before: None,
            latency: Duration::from_secs(1),
        }
    }

    /// One request at a time, so that letters are written in the order in which they arose.
    pub fn for_letters() -> Self {
        let limits = Limits {
            max_records: 500,
            max_bytes: 512 << 10,
            max_wait: Duration::ZERO,
            max_in_flight: 1,
            repeats_keys: true,
            durable_later: false,
        };
        let settings = SinkSettings {
            limits,
            rekeys: false,
            max_requests_per_second: None,
            dead_letter_after: None,
        };
        Self { order: Order::None, ..Self::new(settings, false) }
    }

    pub fn limits(&self) -> &Limits {
        &self.settings.limits
    }

    /// The chain that a record joins: that of the key which the sink sees. `None` leaves it unordered.
    pub fn chain_of(&self, sink: usize, record: &Record, raw_key: Option<Key>) -> Option<Key> {
        match self.order {
            Order::None => None,
            Order::Partition => Some(WHOLE_PARTITION),
            Order::Key => record.placement(sink).key.as_deref().map(hash_key).or(raw_key),
        }
    }

    /// The raw key, if the record joins another chain than that key's, and so needs its order kept apart.
    pub fn rekeyed_from(&self, raw_key: Option<Key>) -> Option<Key> {
        raw_key.filter(|_| self.order == Order::Key && self.settings.rekeys)
    }

    /// Admission stops here: enough to fill the next requests at once, and no more.
    pub fn is_full(&self) -> bool {
        self.ready_count >= (2 * self.limits().max_records).max(32)
    }

    pub fn max_chain(&self) -> usize {
        let chains = self.limits().max_in_flight.min(MAX_CHAIN_REQUESTS);
        let requests = (self.requests_in_chain_time(chains) / chains).clamp(2, MAX_CHAIN_REQUESTS);
        requests * if self.limits().repeats_keys { self.limits().max_records } else { 1 }
    }

    /// How many records one of `partitions` may have waiting behind others of their key: a drain may owe them all.
    pub fn max_followers(&self, partitions: usize) -> usize {
        let Limits { max_records, max_in_flight, .. } = *self.limits();
        let requests = self.requests_in_chain_time(max_in_flight) / partitions;
        requests.max(2).saturating_mul(max_records)
    }

    fn requests_in_chain_time(&self, at_once: usize) -> usize {
        let spacing = (self.latency / at_once as u32).max(self.interval().unwrap_or_default());
        CHAIN_TIME.div_duration_f32(spacing) as usize
    }

    /// A record that was just admitted.
    pub fn enqueue(&mut self, destination: Option<Arc<str>>, ready: Ready) {
        self.ready_count += 1;
        self.ready.entry(destination).or_default().push_back(ready);
    }

    /// A record that has waited already, and so goes first.
    pub fn requeue(&mut self, destination: Option<Arc<str>>, ready: Ready) {
        self.ready_count += 1;
        self.ready.entry(destination).or_default().push_front(ready);
    }

    pub fn forget(&mut self, gone: impl Fn(&RecordRef) -> bool) {
        self.ready.retain(|_, queue| {
            queue.retain(|ready| !gone(&ready.member));
            !queue.is_empty()
        });
        self.ready_count = self.ready.values().map(VecDeque::len).sum();
        self.retrying.retain_mut(|flight| {
            flight.members.retain(|member| !gone(member));
            !flight.members.is_empty()
        });
    }

    pub fn has_free_place(&self) -> bool {
        self.sending.len() + self.retrying.len() < self.limits().max_in_flight
    }

    pub fn may_start(&self, now: Instant) -> bool {
        self.not_before.is_none_or(|at| at <= now)
    }

    pub fn started(&mut self, now: Instant) {
        if let Some(interval) = self.interval() {
            let earliest = now.checked_sub(RATE_SLACK).unwrap_or(now);
            self.not_before = Some(self.not_before.map_or(now, |at| at.max(earliest)) + interval);
        }
    }

    pub fn replied(&mut self, took: Duration) {
        self.latency = (self.latency * 3 + took) / 4;
    }

    pub fn hold_off_until(&mut self, until: Instant) {
        self.not_before = self.not_before.max(Some(until));
    }

    pub fn next_start(&self) -> Option<Instant> {
        let batches =
            self.ready.values().filter(|_| self.has_free_place()).filter_map(|queue| queue.front());
        let due = batches
            .map(|ready| ready.due)
            .chain(self.retrying.iter().map(|flight| flight.at))
            .min();
        due.and(due.max(self.not_before))
    }

    pub fn failing(&self) -> impl Iterator<Item = (&InFlightBatch, &RetryState)> {
        self.retrying
            .iter()
            .chain(self.sending.values())
            .filter_map(|flight| Some((flight, flight.failing.as_ref()?)))
    }

    fn interval(&self) -> Option<Duration> {
        self.settings.max_requests_per_second.map(|rate| Duration::from_secs(1) / rate.max(1))
    }
}

//! One sink's records that are ready to send, and its requests: under way, or waiting for their retry.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::{Index, IndexMut},
    sync::Arc,
    task::Waker,
    time::{Duration, Instant},
};

use super::{
    Partition, SharedThrottle, SinkSettings, Throttle,
    key_queues::{Key, WHOLE_PARTITION, hash_key},
    request::{Kind, RecordRef, Request},
    retry::{Health, RetryState},
    throttle::Permit,
    window::{Seq, Window},
};
use crate::{
    dead_letter::DeadLetterBatching,
    record::{AssignmentId, SinkSet},
    sink::{Batching, Limits},
};

/// The part of a drain's deadline that one key's queue may need, at the sink's recent pace.
const KEY_QUEUE_TIME: Duration = Duration::from_secs(4);
/// A longer key queue gains nothing: its key is then what limits the partition.
const MAX_KEY_QUEUE_REQUESTS: usize = 32;
/// However many records are isolated, together they fail no more often than this.
const ISOLATED_FAILURE_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Sink(usize),
    DeadLetters,
}

pub struct Queues {
    pub sinks: Vec<SinkQueue>,
    pub dead_letters: SinkQueue,
}

/// Records share a request only if this is the same for them.
pub type BatchKey = Option<Arc<str>>;

/// The head of a key, or a record without one.
#[derive(Clone, Copy)]
pub struct Ready {
    pub record: RecordRef,
    /// When it stops waiting for a fuller batch.
    pub due: Instant,
    pub goes_alone: bool,
}

#[derive(PartialEq, Eq)]
enum Order {
    None,
    Key,
    /// By the raw key as well as the sink's.
    BothKeys,
    Partition,
}

pub struct SinkQueue {
    pub batching: Arc<dyn Batching>,
    pub limits: Limits,
    pub has_unique_keys: bool,
    pub is_two_phase: bool,
    pub dead_letter_after: Option<Duration>,
    pub throttle: Throttle,
    pub health: Health,
    order: Order,
    /// No queue is empty.
    ready: BTreeMap<BatchKey, VecDeque<Ready>>,
    ready_count: usize,
    /// By number.
    sending: BTreeMap<u64, (Request, Permit)>,
    /// Each keeps one of the `maxInFlight` places, so that a sink which is down is not sent ever more requests.
    retries: Vec<Request>,
    /// By when they are due, and a number.
    isolated: BTreeMap<(Instant, u64), Request>,
    isolated_not_before: Option<Instant>,
    last_number: u64,
    /// A moving average of how long a request takes.
    latency: Duration,
}

impl Target {
    pub fn sink(self) -> Option<usize> {
        match self {
            Self::Sink(sink) => Some(sink),
            Self::DeadLetters => None,
        }
    }

    pub fn bit(self) -> SinkSet {
        self.sink().map_or(0, |sink| 1 << sink)
    }
}

impl Index<Target> for Queues {
    type Output = SinkQueue;

    fn index(&self, target: Target) -> &SinkQueue {
        target.sink().map_or(&self.dead_letters, |sink| &self.sinks[sink])
    }
}

impl IndexMut<Target> for Queues {
    fn index_mut(&mut self, target: Target) -> &mut SinkQueue {
        target.sink().map_or(&mut self.dead_letters, |sink| &mut self.sinks[sink])
    }
}

impl Queues {
    pub fn targets(&self) -> impl Iterator<Item = Target> + use<> {
        (0..self.sinks.len()).map(Target::Sink).chain([Target::DeadLetters])
    }

    pub fn iter(&self) -> impl Iterator<Item = (Target, &SinkQueue)> {
        self.targets().map(|target| (target, &self[target]))
    }

    pub fn forget(&mut self, assignment: AssignmentId) {
        self.targets().for_each(|target| self[target].forget(assignment));
    }

    pub fn queue_dead_letter(&mut self, partition: &mut Partition, seq: Seq, now: Instant) {
        partition.unwritten_dead_letters += 1;
        self.dead_letters.push_back(
            RecordRef { assignment: partition.assignment.id, seq },
            &partition.window,
            now,
        );
    }
}

impl SinkQueue {
    pub fn new(settings: SinkSettings, order_whole_partitions: bool) -> Self {
        let SinkSettings {
            batching,
            throttle,
            keeps_raw_key_order,
            has_unique_keys,
            is_two_phase,
            dead_letter_after,
        } = settings;
        let by_key = if keeps_raw_key_order { Order::BothKeys } else { Order::Key };
        let mut limits = batching.limits();
        // In the order of a whole partition, the records that wait behind one another have different keys.
        limits.repeats_keys &= !has_unique_keys || order_whole_partitions || is_two_phase;
        Self {
            limits,
            has_unique_keys,
            health: Health::new(batching.limits().max_in_flight),
            batching,
            is_two_phase,
            dead_letter_after,
            throttle,
            order: if order_whole_partitions || is_two_phase { Order::Partition } else { by_key },
            ready: BTreeMap::new(),
            ready_count: 0,
            sending: BTreeMap::new(),
            retries: Vec::new(),
            isolated: BTreeMap::new(),
            isolated_not_before: None,
            last_number: 0,
            latency: Duration::from_secs(1),
        }
    }

    pub fn for_dead_letters() -> Self {
        let max_in_flight = DeadLetterBatching.limits().max_in_flight;
        let settings = SinkSettings {
            batching: Arc::new(DeadLetterBatching),
            throttle: Throttle::new(
                SharedThrottle::default(),
                Waker::noop().clone(),
                max_in_flight,
                None,
            ),
            keeps_raw_key_order: false,
            has_unique_keys: false,
            is_two_phase: false,
            dead_letter_after: None,
        };
        Self { order: Order::None, ..Self::new(settings, false) }
    }

    /// The key by which the record is ordered: the one that the sink sees. `None` leaves it unordered.
    #[inline]
    pub fn key_of(&self, sink: usize, window: &Window, seq: Seq) -> Option<Key> {
        match self.order {
            Order::None => None,
            Order::Partition => Some(WHOLE_PARTITION),
            Order::Key | Order::BothKeys => {
                let (batch, row) = window.locate(seq);
                batch.placed_key(row, sink).map(hash_key).or(window.slot(seq).key)
            }
        }
    }

    /// The raw key, if its order is kept apart from that of `key_of`.
    #[inline]
    pub fn raw_key_kept_apart(&self, window: &Window, seq: Seq) -> Option<Key> {
        (self.order == Order::BothKeys).then(|| window.slot(seq).key).flatten()
    }

    /// How many more records may be ready: enough to fill the next requests at once, and no more.
    pub fn room(&self) -> usize {
        (2 * self.limits.max_records).max(32).saturating_sub(self.ready_count)
    }

    pub fn max_key_queue(&self) -> usize {
        let keys = self.limits.max_in_flight.min(MAX_KEY_QUEUE_REQUESTS);
        let requests =
            (self.requests_in_key_queue_time(keys) / keys).clamp(2, MAX_KEY_QUEUE_REQUESTS);
        requests * if self.limits.repeats_keys { self.limits.max_records } else { 1 }
    }

    /// How many records one of `partitions` may have waiting behind others of their key: a drain may owe them all.
    pub fn max_waiters(&self, partitions: usize) -> usize {
        let requests = self.requests_in_key_queue_time(self.limits.max_in_flight) / partitions;
        requests.max(2).saturating_mul(self.limits.max_records)
    }

    fn requests_in_key_queue_time(&self, at_once: usize) -> usize {
        let spacing = (self.latency.as_secs_f32() / at_once as f32)
            .max(self.throttle.interval().unwrap_or_default().as_secs_f32());
        (KEY_QUEUE_TIME.as_secs_f32() / spacing) as usize
    }

    /// A record that has just been queued.
    #[inline]
    pub fn push_back(&mut self, record: RecordRef, window: &Window, now: Instant) {
        let ready = Ready { record, due: now + self.limits.max_wait, goes_alone: false };
        self.queue_of(record, window).push_back(ready);
    }

    /// A record that has waited already, and so goes first.
    pub fn push_front(&mut self, record: RecordRef, window: &Window, goes_alone: bool) {
        let due = window.decoded_at(record.seq)
            + if goes_alone { Duration::ZERO } else { self.limits.max_wait };
        self.queue_of(record, window).push_front(Ready { record, due, goes_alone });
    }

    #[inline]
    fn queue_of(&mut self, record: RecordRef, window: &Window) -> &mut VecDeque<Ready> {
        self.ready_count += 1;
        self.ready.entry(self.batching.batch_key(&window.record(record.seq))).or_default()
    }

    pub fn ready_count(&self) -> usize {
        self.ready_count
    }

    pub fn ready(&self) -> impl Iterator<Item = RecordRef> {
        self.ready.values().flatten().map(|ready| ready.record)
    }

    /// The queue whose first record is due soonest, if there is a place for a new request.
    pub fn next_ready(&self) -> Option<(&BatchKey, &VecDeque<Ready>)> {
        self.ready.iter().filter(|_| self.has_free_place()).min_by_key(|(_, queue)| queue[0].due)
    }

    /// Lends out one batch key's queue, for records to be taken from it.
    pub fn take_ready<T>(
        &mut self,
        key: &BatchKey,
        take: impl FnOnce(&Self, &mut VecDeque<Ready>) -> T,
    ) -> T {
        let mut queue = self.ready.get_mut(key).map(std::mem::take).unwrap_or_default();
        self.ready_count -= queue.len();
        let taken = take(self, &mut queue);
        self.ready_count += queue.len();
        match queue.is_empty() {
            true => self.ready.remove(key),
            false => self.ready.insert(key.clone(), queue),
        };
        taken
    }

    pub fn remove_ready(&mut self, is_gone: impl Fn(RecordRef) -> bool) {
        self.ready.retain(|_, queue| {
            queue.retain(|ready| !is_gone(ready.record));
            !queue.is_empty()
        });
        self.ready_count = self.ready.values().map(VecDeque::len).sum();
    }

    pub fn has_free_place(&self) -> bool {
        self.sending.len() + self.retries.len() < self.limits.max_in_flight
    }

    pub fn has_retries(&self) -> bool {
        !self.retries.is_empty()
    }

    pub fn retry(&mut self, request: Request) {
        if request.kind == Kind::Isolated {
            self.last_number += 1;
            self.isolated.insert((request.at, self.last_number), request);
        } else {
            self.retries.push(request);
        }
    }

    /// What was split off the request goes on without it.
    pub fn send_next_part(&mut self, request: &mut Request, now: Instant) {
        request.take_next_part(now).into_iter().for_each(|next| self.retry(next));
    }

    /// Whether the request has been failing for longer than `deadLetterAfter`.
    pub fn is_overdue(&self, request: &Request, now: Instant) -> bool {
        request.retry.as_ref().is_some_and(|retry| retry.is_overdue(self.dead_letter_after, now))
    }

    /// The sink has shown that it is up, so its retries need not sit out their backoff.
    pub fn retry_all_now(&mut self, now: Instant) {
        self.retries.iter_mut().for_each(|request| request.at = request.at.min(now));
    }

    pub fn has_due_retry(&self, now: Instant) -> bool {
        self.retry_times().any(|at| at <= now)
    }

    pub fn take_due_retry(&mut self, now: Instant) -> Option<Request> {
        match self.retries.iter().position(|request| request.at <= now) {
            Some(due) => Some(self.retries.remove(due)),
            None => self
                .isolated_due_at()
                .filter(|&at| at <= now)
                .and_then(|_| Some(self.isolated.pop_first()?.1)),
        }
    }

    /// Isolated records get half of the places at most, in case they are ones that the sink hangs on.
    fn isolated_places(&self) -> usize {
        self.limits.max_in_flight.div_ceil(2)
    }

    fn isolated_due_at(&self) -> Option<Instant> {
        let (&(at, _), _) = self.isolated.first_key_value()?;
        let sending = self.sending.values().filter(|(request, _)| request.kind == Kind::Isolated);
        (sending.count() < self.isolated_places())
            .then(|| self.isolated_not_before.map_or(at, |it| it.max(at)))
    }

    fn retry_times(&self) -> impl Iterator<Item = Instant> {
        self.retries.iter().map(|request| request.at).chain(self.isolated_due_at())
    }

    /// When the next wait for a batch, a backoff or the rate limit ends. Whatever is due already waits for a reply.
    pub fn next_due(&self, now: Instant) -> Option<Instant> {
        let due =
            self.retry_times().chain(self.next_ready().map(|(_, queue)| queue[0].due)).min()?;
        Some(due).max(self.throttle.not_before()).filter(|&at| at > now)
    }

    /// Returns the request's number.
    pub fn start(&mut self, mut request: Request, permit: Permit) -> u64 {
        self.health.started(&mut request);
        self.last_number += 1;
        self.sending.insert(self.last_number, (request, permit));
        self.last_number
    }

    /// How many records a request under way has.
    pub fn records_of(&self, number: u64) -> usize {
        self.sending.get(&number).map_or(0, |(request, _)| request.records.len())
    }

    pub fn finish(&mut self, number: u64, accepted_any: bool, now: Instant) -> Option<Request> {
        let (mut request, _permit) = self.sending.remove(&number)?;
        let took = now - request.at;
        self.health.replied(&mut request, accepted_any);
        if request.kind != Kind::Isolated {
            self.latency = (self.latency * 3 + took) / 4;
        } else if accepted_any {
            self.isolated_not_before = None;
        } else {
            let pause = ISOLATED_FAILURE_INTERVAL.max(took / self.isolated_places() as u32);
            self.isolated_not_before = self.isolated_not_before.max(Some(now)).map(|at| at + pause);
        }
        Some(request)
    }

    /// Every request that has failed before, under way or not.
    pub fn failing(&self) -> impl Iterator<Item = (&Request, &RetryState)> {
        let sending = self.sending.values().map(|(request, _)| request);
        let all = self.retries.iter().chain(sending).chain(self.isolated.values());
        all.filter_map(|request| Some((request, request.retry.as_ref()?)))
    }

    fn forget(&mut self, assignment: AssignmentId) {
        self.remove_ready(|record| record.assignment == assignment);
        self.retries.retain_mut(|request| request.forget(assignment));
        self.isolated.retain(|_, request| request.forget(assignment));
    }
}

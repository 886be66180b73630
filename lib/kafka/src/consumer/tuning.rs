//! Adjusts a running consumer's fetches: to its share of memory, which changes in a pool, and to whether it is quiet.

use super::{
    ConsumerSettings, RECORD_OVERHEAD,
    fetch_size::FetchSize,
    internals::{self, Live},
    settings::{QUEUE_BACKOFF_MS, largest_fetch, most_queued_bytes, queued_records},
};
use crate::Client;

/// librdkafka's default.
const USUAL_WAIT_MS: usize = 500;
/// A broker answers as soon as a record comes, so a long wait delays none. It does delay a seek, a new partition and
/// any other request to that broker, which is why only a quiet consumer has it.
const QUIET_WAIT_MS: usize = 3000;
/// A small queue is full most of the time, and hundreds of consumers that look at theirs every 5 ms would take a core.
const SMALL_QUEUE_BYTES: usize = 1 << 20;
const SMALL_QUEUE_BACKOFF_MS: usize = 25;

pub(super) struct Tuning {
    client: Client,
    fetch_size: FetchSize,
    /// What the consumer was made with, and what it has now.
    made_with: usize,
    prefetch_bytes: usize,
    /// What the user's `properties` fix.
    own_fetch_bytes: Option<usize>,
    has_own_queue: bool,
    has_own_wait: bool,
    /// While the consumer is not quiet.
    heartbeat_ms: Option<usize>,
    /// Of the last poll that had records: the memory of one, and whether they had filled the queue.
    record_bytes: usize,
    was_full: bool,
    queued_bytes: usize,
    has_fetched: bool,
    /// What librdkafka has, by `Live`.
    applied: [usize; 5],
}

impl Tuning {
    pub fn new(client: Client, settings: &ConsumerSettings<'_>) -> Self {
        let sets = |names: &[&str]| {
            names.iter().any(|name| settings.connection.properties.contains_key(*name))
        };
        let (bytes, heartbeat_ms) = (settings.prefetch_bytes, settings.heartbeat_ms());
        let mut tuning = Self {
            client,
            fetch_size: FetchSize::new(settings.largest_fetch(), most_queued_bytes(bytes)),
            made_with: bytes,
            prefetch_bytes: bytes,
            own_fetch_bytes: settings.number("fetch.max.bytes"),
            has_own_queue: sets(&["queued.min.messages", "fetch.queue.backoff.ms"]),
            has_own_wait: settings.is_bounded
                || sets(&["fetch.wait.max.ms", "fetch.min.bytes", "socket.timeout.ms"]),
            heartbeat_ms,
            record_bytes: RECORD_OVERHEAD,
            was_full: false,
            queued_bytes: 0,
            has_fetched: false,
            applied: [
                0,
                USUAL_WAIT_MS,
                queued_records(bytes),
                QUEUE_BACKOFF_MS,
                heartbeat_ms.unwrap_or(0),
            ],
        };
        tuning.apply(Live::FetchBytes, tuning.fetch_size.bytes());
        tuning
    }

    pub fn resize(&mut self, prefetch_bytes: usize) {
        if std::mem::replace(&mut self.prefetch_bytes, prefetch_bytes) != prefetch_bytes {
            let largest = self.own_fetch_bytes.unwrap_or(largest_fetch(prefetch_bytes));
            self.fetch_size.limit(largest, most_queued_bytes(prefetch_bytes));
            self.apply(Live::FetchBytes, self.fetch_size.bytes());
            self.limit_queue();
        }
    }

    pub fn set_quiet(&mut self, is_quiet: bool) {
        if let Some(usual) = self.heartbeat_ms {
            self.apply(Live::HeartbeatMs, if is_quiet { 2 * usual } else { usual });
        }
        if !self.has_own_wait {
            // A full queue keeps some partitions out of the next fetch, which must not then wait long for the others.
            let waits_long = is_quiet && !self.was_full;
            self.apply(Live::FetchWaitMs, if waits_long { QUIET_WAIT_MS } else { USUAL_WAIT_MS });
        }
    }

    pub fn excess_bytes(&self) -> usize {
        self.queued_bytes.saturating_sub(self.fetch_size.allowance())
    }

    pub fn take_has_fetched(&mut self) -> bool {
        std::mem::take(&mut self.has_fetched)
    }

    pub fn found_nothing(&mut self) {
        self.queued_bytes = 0;
    }

    /// After a poll that took `records` with `bytes` in them, and left `queued` more.
    pub fn polled(
        &mut self,
        records: usize,
        bytes: usize,
        queued: usize,
        is_behind: impl FnOnce() -> bool,
    ) {
        let taken = bytes + records * RECORD_OVERHEAD;
        (self.has_fetched, self.record_bytes) = (true, taken / records);
        self.queued_bytes = queued * self.record_bytes;
        self.was_full = taken + self.queued_bytes >= self.prefetch_bytes / 2;
        if let Some(size) = self.fetch_size.observe(taken, self.queued_bytes, is_behind) {
            self.apply(Live::FetchBytes, size);
        }
        self.limit_queue();
    }

    /// librdkafka's limit in bytes is fixed when the consumer is made, so a smaller one is set as a number of records.
    fn limit_queue(&mut self) {
        if self.has_own_queue {
            return;
        }
        let (bytes, is_reduced) = (self.prefetch_bytes, self.prefetch_bytes < self.made_with);
        // Rounded, or the setting would change with each record's size.
        let fitting =
            if is_reduced { bytes / self.record_bytes.next_power_of_two() } else { usize::MAX };
        self.apply(Live::QueuedRecords, fitting.clamp(1, queued_records(bytes)));
        let is_small = is_reduced && bytes < SMALL_QUEUE_BYTES;
        let backoff = if is_small { SMALL_QUEUE_BACKOFF_MS } else { QUEUE_BACKOFF_MS };
        self.apply(Live::QueueBackoffMs, backoff);
    }

    fn apply(&mut self, setting: Live, value: usize) {
        if std::mem::replace(&mut self.applied[setting as usize], value) != value {
            internals::set(&self.client, setting, value);
        }
    }
}

//! A consumer that yields batches. No call on it waits for a broker, and a rebalance is an event that is answered later.

mod fetch_size;
mod internals;
pub(crate) mod queue;
mod settings;
mod tuning;

use std::{collections::VecDeque, ops::Range, sync::mpsc, task::Waker, thread, time::Duration};

use penstock_net::Failure;
use queue::{Polled, Queue};
use rdkafka::{
    ClientContext, Offset,
    config::RDKafkaLogLevel,
    consumer::{Consumer as _, RebalanceProtocol},
    error::{KafkaError, RDKafkaErrorCode as Code},
};
pub use settings::ConsumerSettings;
use tuning::Tuning;

use crate::{
    Client, HeaderBuffer, Offsets, RawBatch, TopicPartition,
    classify::{classified, classify, unreadable},
    client::{TIMEOUT, list_of, offsets_in},
};

/// A batch ends once it has this much, so that it can be freed soon after its records are decoded.
const BATCH_BYTES: usize = 64 << 10;
/// About what librdkafka keeps for each fetched record, besides its bytes.
const RECORD_OVERHEAD: usize = 512;

pub enum Event {
    Records(TopicPartition, RawBatch),
    /// The partition cannot be read from this offset on. What librdkafka yields for it next may lie beyond a gap.
    FetchFailed(TopicPartition, i64, Failure),
    /// Only if `ConsumerSettings::reports_ends`.
    End(TopicPartition),
    /// To be answered with `Consumer::assign`. Until then the consumer's other partitions go on.
    ///
    /// After this event or `Revoked`, and again after the answer, those others may be rewound: seek each of them.
    Assigned(Vec<TopicPartition>),
    /// To be answered with `Consumer::unassign`, after which the group gives them to another member.
    Revoked(Vec<TopicPartition>),
    /// Concerns no one partition. `Client::failure` has it too, and librdkafka tries again.
    Error(Failure),
    /// The consumer is of no more use.
    Fatal(Failure),
}

pub struct Consumer {
    queue: Queue,
    client: Client,
    tuning: Tuning,
    /// Reused for every batch.
    batch: RawBatch,
    headers: HeaderBuffer,
    /// Each says whether it assigns or revokes. Only the first is made known, and it stays until it is answered.
    rebalances: VecDeque<(bool, Vec<TopicPartition>)>,
    is_rebalance_known: bool,
}

impl Consumer {
    /// `waker` is woken when there is something to poll.
    pub fn new(settings: &ConsumerSettings<'_>, waker: Waker) -> Result<Self, Failure> {
        let client = Client::new(settings, waker)?;
        Ok(Self {
            queue: Queue::of(&client),
            tuning: Tuning::new(client.clone(), settings),
            client,
            batch: RawBatch::default(),
            headers: HeaderBuffer::default(),
            rebalances: VecDeque::new(),
            is_rebalance_known: false,
        })
    }

    /// One that joins no group. It has asked for its OAuth token, so its client may be used before it is polled.
    pub fn standalone(settings: &ConsumerSettings<'_>) -> Result<Self, Failure> {
        let mut consumer = Self::new(settings, Waker::noop().clone())?;
        consumer.poll(1, Duration::from_millis(10), &mut Vec::new());
        Ok(consumer)
    }

    /// For the calls that block, on any thread.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Adds events until they hold `max_bytes`, and returns whether there may be more. Only the first is waited for.
    ///
    /// Every record that it takes from librdkafka is in `events`, so `positions` never runs ahead of them.
    pub fn poll(&mut self, max_bytes: usize, wait: Duration, events: &mut Vec<Event>) -> bool {
        let Self { queue, client, batch, headers, rebalances, .. } = self;
        let (mut timeout_ms, mut bytes, mut records) = (wait.as_millis() as i32, 0, 0);
        // The partition and the last offset of `batch`.
        let mut open: Option<(TopicPartition, (usize, i32), i64)> = None;
        let close = |open: &mut Option<(TopicPartition, _, _)>,
                     batch: &mut RawBatch,
                     events: &mut Vec<Event>| {
            events.extend(
                open.take()
                    .map(|(partition, ..)| Event::Records(partition, batch.take(4 * BATCH_BYTES))),
            );
        };
        let mut has_more = true;
        while bytes < max_bytes {
            let Some(mut event) = queue.poll(std::mem::take(&mut timeout_ms)) else {
                has_more = false;
                break;
            };
            match event.read() {
                Polled::Record(message) => {
                    let record = message.record(headers);
                    match &mut open {
                        // An offset that goes back shows a truncated log, so it begins a batch.
                        Some((_, id, last))
                            if *id == message.partition_id()
                                && *last < record.offset
                                && batch.memory() < BATCH_BYTES =>
                        {
                            *last = record.offset;
                        }
                        _ => {
                            close(&mut open, batch, events);
                            open = Some((
                                message.topic_partition(),
                                message.partition_id(),
                                record.offset,
                            ));
                        }
                    }
                    batch.push(record);
                    (bytes, records) = (bytes + record.memory(), records + 1);
                }
                Polled::Error { code, words, is_fatal, place } => {
                    close(&mut open, batch, events);
                    events.extend(error_event(client, code, &words, is_fatal, place));
                }
                Polled::Rebalance { is_assignment, partitions } => {
                    rebalances.push_back((is_assignment, partitions));
                    break;
                }
                Polled::Log { facility, words } => {
                    client.context().log(RDKafkaLogLevel::Info, &facility, words.trim())
                }
                Polled::TokenNeeded => client.renew_token(),
                Polled::Other => {}
            }
        }
        let last = open.as_ref().map(|(partition, _, offset)| (partition.clone(), *offset));
        close(&mut open, batch, events);
        if records > 0 {
            self.client.clear_failure();
            self.review_fetches(records, bytes, last);
        } else if !has_more {
            self.tuning.found_nothing();
        }
        events.extend(self.next_rebalance());
        has_more
    }

    /// Changes `ConsumerSettings::prefetch_bytes`, to no more than the consumer was made with.
    pub fn resize(&mut self, prefetch_bytes: usize) {
        self.tuning.resize(prefetch_bytes);
    }

    /// A quiet consumer asks its brokers less often. Records reach it as soon as ever, but seeks, questions and
    /// rebalances may wait.
    pub fn set_quiet(&mut self, is_quiet: bool) {
        self.tuning.set_quiet(is_quiet);
    }

    /// How far librdkafka's queue was over its allowance at the last poll. A fetch holds at least one whole record
    /// batch, however large its producer made it.
    pub fn excess_bytes(&self) -> usize {
        self.tuning.excess_bytes()
    }

    /// Whether a poll has had records since the last call.
    pub fn take_has_fetched(&mut self) -> bool {
        self.tuning.take_has_fetched()
    }

    fn review_fetches(
        &mut self,
        records: usize,
        bytes: usize,
        last: Option<(TopicPartition, i64)>,
    ) {
        let (queued, client) = (self.queue.len(), &self.client);
        let is_behind = || {
            let unread = last.and_then(|(partition, offset)| {
                Some(client.cached_watermarks(&partition)?.end - offset - 1)
            });
            unread.is_some_and(|unread| unread > queued as i64)
        };
        self.tuning.polled(records, bytes, queued, is_behind);
    }

    fn next_rebalance(&mut self) -> Option<Event> {
        let (is_assignment, partitions) =
            self.rebalances.front().filter(|_| !self.is_rebalance_known)?.clone();
        self.is_rebalance_known = true;
        let mut staying = self.client.assignment().unwrap_or_default();
        staying.retain(|partition| is_assignment || !partitions.contains(partition));
        internals::lift_rebalance_pause(
            &self.client,
            &list_of(staying.iter().map(|it| (it, Offset::Invalid))),
        );
        Some(if is_assignment { Event::Assigned(partitions) } else { Event::Revoked(partitions) })
    }

    /// A name that starts with `^` is a pattern, in the dialect of the group's protocol.
    pub fn subscribe(&self, topics: &[&str]) -> Result<(), Failure> {
        classified(self.client.inner().subscribe(topics))
    }

    /// Answers `Event::Assigned`, or outside a group replaces the assignment. `None` is the beginning of the log.
    pub fn assign(&mut self, starts: &[(TopicPartition, Option<i64>)]) -> Result<(), Failure> {
        let list = list_of(
            starts.iter().map(|(it, start)| (it, start.map_or(Offset::Beginning, Offset::Offset))),
        );
        let inner = self.client.inner();
        let result = if self.is_cooperative() {
            inner.incremental_assign(&list)
        } else {
            inner.assign(&list)
        };
        self.answered();
        classified(result)
    }

    /// Answers `Event::Revoked`, or outside a group gives up the assignment.
    pub fn unassign(&mut self) -> Result<(), Failure> {
        let revoked = self.answered().unwrap_or_default();
        let (list, inner) =
            (list_of(revoked.iter().map(|it| (it, Offset::Invalid))), self.client.inner());
        // A pause outlasts the assignment, so they would be paused still if they came back.
        let _ = inner.resume(&list);
        classified(if self.is_cooperative() {
            inner.incremental_unassign(&list)
        } else {
            inner.unassign()
        })
    }

    fn answered(&mut self) -> Option<Vec<TopicPartition>> {
        self.is_rebalance_known = false;
        self.rebalances.pop_front().map(|(_, partitions)| partitions)
    }

    fn is_cooperative(&self) -> bool {
        matches!(self.client.inner().rebalance_protocol(), RebalanceProtocol::Cooperative)
    }

    /// The group has moved on without this member, whose commits it will refuse.
    pub fn is_assignment_lost(&self) -> bool {
        self.client.inner().assignment_lost()
    }

    /// It drops what has been prefetched of the partition.
    pub fn pause(&self, partition: &TopicPartition) -> Result<(), Failure> {
        classified(self.client.inner().pause(&list_of([(partition, Offset::Invalid)])))
    }

    /// It fails if the partition's fetcher has not started yet. It waits only for librdkafka's own thread.
    pub fn resume_at(&self, partition: &TopicPartition, offset: i64) -> Result<(), Failure> {
        let inner = self.client.inner();
        classified(inner.resume(&list_of([(partition, Offset::Invalid)])))?;
        // The seek comes last: it wakes the fetcher, and voids whatever was fetched before it.
        classified(inner.seek(&partition.0, partition.1, Offset::Offset(offset), TIMEOUT))
    }

    /// The offset after the last record or transaction marker that was polled, since each partition's last seek.
    pub fn positions(&self) -> Offsets {
        self.client
            .inner()
            .position()
            .ok()
            .and_then(|list| offsets_in(&list).ok())
            .unwrap_or_default()
    }

    /// The partition's first offset and its high watermark, as the last fetch reported them.
    pub fn watermarks(&self, partition: &TopicPartition) -> Option<Range<i64>> {
        self.client.cached_watermarks(partition)
    }

    /// Leaves the group, on a thread of its own, since that waits for a broker that may be gone.
    pub fn close(mut self, within: Duration) {
        let (closed, has_closed) = mpsc::channel::<()>();
        thread::spawn(move || {
            // librdkafka does not close while a rebalance is unanswered.
            while let Some((is_assignment, partitions)) = self.rebalances.front().cloned() {
                let starts: Vec<_> =
                    partitions.into_iter().map(|partition| (partition, None)).collect();
                let _ = if is_assignment { self.assign(&starts) } else { self.unassign() };
            }
            let inner = self.client.inner();
            if inner.close_queue().is_ok() {
                while !inner.closed() {
                    inner.poll(Duration::from_millis(5));
                }
            }
            drop((self, closed));
        });
        let _ = has_closed.recv_timeout(within);
    }
}

fn error_event(
    client: &Client,
    code: Code,
    words: &str,
    is_fatal: bool,
    place: Option<(TopicPartition, i64)>,
) -> Option<Event> {
    let place = place.filter(|&(_, offset)| offset >= 0);
    match (code, place, unreadable(code)) {
        (Code::PartitionEOF, place, _) => place.map(|(partition, _)| Event::End(partition)),
        (_, Some((partition, offset)), Some(failure)) => {
            Some(Event::FetchFailed(partition, offset, failure))
        }
        _ => {
            client.context().error(KafkaError::Global(code), words.trim());
            let failure = classify(&KafkaError::MessageConsumption(code));
            Some(if is_fatal { Event::Fatal(failure) } else { Event::Error(failure) })
        }
    }
}

//! Puts a partition's decoded records in their sinks' queues, in order and only just ahead of sending.

use std::time::Instant;

use super::{
    Partition,
    partition::KeyWait,
    request::RecordRef,
    sink_queue::{Queues, SinkQueue},
    window::Seq,
};
use crate::{
    metrics::{Metrics, Tally},
    record::{Route, SinkSet, sinks_in},
};

/// How far past the oldest unresolved record a partition may go, unless its requests are larger still.
const WINDOW_RECORDS: usize = 20_000;

/// Why a partition queues no more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    AllQueued,
    /// By its own earlier records.
    Blocked,
    SinksFull,
}

pub(super) struct Queueing<'a> {
    queues: &'a mut Queues,
    tally: Tally<'a>,
    partitions: usize,
    max_span: usize,
    now: Instant,
}

impl<'a> Queueing<'a> {
    pub fn new(
        queues: &'a mut Queues,
        metrics: &'a Metrics,
        partitions: usize,
        now: Instant,
    ) -> Self {
        let max_span = queues
            .sinks
            .iter()
            .map(|sink| 2 * sink.limits.max_records)
            .fold(WINDOW_RECORDS, usize::max);
        Self { queues, tally: metrics.tally(), partitions, max_span, now }
    }

    pub fn queue_decoded(&mut self, partition: &mut Partition) -> Stop {
        loop {
            let span = partition.queued_span();
            // A sink that keeps failing takes one record from each partition even so, to probe with.
            let room =
                |sink: &SinkQueue| sink.room().max(usize::from(span == 0 && sink.has_retries()));
            let room = self.queues.sinks.iter().map(room).min().unwrap_or(usize::MAX);
            if room == 0 {
                return Stop::SinksFull;
            }
            if span >= self.max_span || self.is_blocked(partition) {
                return Stop::Blocked;
            }
            let first = partition.queued_below;
            let last =
                partition.window.next_seq().min(first + room.min(self.max_span - span) as Seq);
            if first == last {
                return Stop::AllQueued;
            }
            for seq in first..last {
                if !self.queue(partition, seq) {
                    break;
                }
            }
        }
    }

    fn is_blocked(&self, partition: &mut Partition) -> bool {
        let (sinks, queues) = (&partition.sinks, &self.queues.sinks);
        partition.key_wait.take_if(|&mut wait| match wait {
            KeyWait::LongQueue(sink, key) => {
                let keys = &sinks[sink].keys;
                keys.is_failing(key) || keys.waiters(key).len() < queues[sink].max_key_queue()
            }
            KeyWait::ManyWaiters(sink) => {
                sinks[sink].keys.moving_waiters() < queues[sink].max_waiters(self.partitions)
            }
            KeyWait::Rekeyed(sink, raw_key) => sinks[sink].keys.rekeyed_to(raw_key).is_none(),
        });
        // A two-phase sink's checkpoint says that all records up to an offset are dealt with, which is not yet true of
        // one whose dead letter is unwritten.
        let waits_for_dead_letters = || {
            queues.iter().any(|sink| sink.is_two_phase)
                || self.queues.dead_letters.failing().next().is_some()
        };
        partition.key_wait.is_some()
            || !partition.held.is_empty()
            || (partition.unwritten_dead_letters > 0 && waits_for_dead_letters())
    }

    /// Returns whether the next record may follow without another look at what blocks the partition.
    #[inline]
    fn queue(&mut self, partition: &mut Partition, seq: Seq) -> bool {
        let (batch, row) = partition.window.locate(seq);
        match batch.route(row) {
            Route::Sinks(sinks) => {
                partition.key_wait = self.would_overtake(partition, seq, sinks);
                if partition.key_wait.is_none() {
                    partition.queued_below += 1;
                    partition.window.slot_mut(seq).pending = sinks;
                    sinks_in(sinks).for_each(|sink| self.queue_for(sink, partition, seq));
                }
                partition.key_wait.is_none()
            }
            Route::Nowhere(outcome) => {
                self.tally.add(batch, row, outcome);
                partition.queued_below += 1;
                partition.window.resolve(seq);
                true
            }
            Route::DeadLetter => {
                partition.queued_below += 1;
                self.queues.queue_dead_letter(partition, seq, self.now);
                false
            }
        }
    }

    #[inline]
    fn would_overtake(&self, partition: &Partition, seq: Seq, sinks: SinkSet) -> Option<KeyWait> {
        sinks_in(sinks).find_map(|sink| {
            let queue = &self.queues.sinks[sink];
            let raw_key = queue.raw_key_kept_apart(&partition.window, seq)?;
            let earlier = partition.sinks[sink].keys.rekeyed_to(raw_key)?;
            (earlier != queue.key_of(sink, &partition.window, seq))
                .then_some(KeyWait::Rekeyed(sink, raw_key))
        })
    }

    #[inline]
    fn queue_for(&mut self, sink: usize, partition: &mut Partition, seq: Seq) {
        let (queue, keys) = (&mut self.queues.sinks[sink], &mut partition.sinks[sink].keys);
        let key = queue.key_of(sink, &partition.window, seq);
        if let Some(raw_key) = queue.raw_key_kept_apart(&partition.window, seq) {
            keys.remember_rekeyed(raw_key, seq, key);
        }
        match key.map(|key| (key, keys.push(key, seq))) {
            None | Some((_, 0)) => {
                let record = RecordRef { assignment: partition.assignment.id, seq };
                queue.push_back(record, &partition.window, self.now);
            }
            Some((key, _)) if keys.is_failing(key) => {}
            Some((key, ahead)) if ahead >= queue.max_key_queue() => {
                partition.key_wait = Some(KeyWait::LongQueue(sink, key));
            }
            Some(_) if keys.moving_waiters() >= queue.max_waiters(self.partitions) => {
                partition.key_wait = Some(KeyWait::ManyWaiters(sink));
            }
            Some(_) => {}
        }
    }
}

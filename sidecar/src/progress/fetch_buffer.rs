//! A partition's records between the fetch and decoding. They can be evicted at any time, and fetched again.

use std::{collections::VecDeque, ops::Range, time::Instant};

use penstock_kafka::{RawBatch, RawRecord};
use penstock_net::Failure;

use super::{retry::RetryState, unreadable::Unreadable};

/// What the consumer should be doing with the partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fetching {
    On,
    Paused,
    /// It should seek here, go on, and then call `FetchBuffer::resumed`.
    ResumeAt(i64),
    /// The log was replaced or truncated, and goes on from here. Once what was read is settled, the partition needs a
    /// new assignment.
    RestartAt(i64),
}

pub struct FetchBuffer {
    /// None is empty.
    batches: VecDeque<RawBatch>,
    /// The rows of the first batch below this one have been decoded.
    first_row: usize,
    bytes: usize,
    /// The offset after all that was fetched and kept.
    next: Option<i64>,
    end: Option<i64>,
    fetching: Fetching,
    is_evicted: bool,
    unreadable: Option<Unreadable>,
    /// After a wrong checksum librdkafka reads the batch's bytes as a header, and may ask for an absurd offset. The
    /// offset reset that follows can overtake a seek, and is no sign of a truncated log.
    may_reset_by_mistake: bool,

    /// The offsets of an unreadable record batch that a `skip` has passed over, until the engine has reported them.
    skipped: Option<Range<i64>>,
}

fn memory(batch: &RawBatch) -> usize {
    size_of::<RawBatch>() + batch.memory()
}

impl FetchBuffer {
    pub(super) fn new(start: Option<i64>, end: Option<i64>) -> Self {
        Self {
            batches: VecDeque::new(),
            first_row: 0,
            bytes: 0,
            next: start,
            end,
            fetching: Fetching::On,
            is_evicted: false,
            unreadable: None,
            may_reset_by_mistake: false,
            skipped: None,
        }
    }

    pub fn fetching(&self) -> Fetching {
        self.fetching
    }

    pub fn next_offset(&self) -> Option<i64> {
        self.next
    }

    /// The offset from which the consumer is reading on, if that is what it is doing.
    pub fn expected_offset(&self) -> Option<i64> {
        self.next.filter(|_| self.fetching == Fetching::On && !self.is_searching())
    }

    /// Takes the consumer's next records, of which there is at least one.
    pub fn push(&mut self, mut batch: RawBatch) {
        if self.fetching != Fetching::On {
            return;
        }
        if let Some(sought) = self.sought().filter(|&sought| batch.offset(0) < sought) {
            return match std::mem::take(&mut self.may_reset_by_mistake) {
                true => self.seek_to(sought),
                false => self.restart_at(batch.offset(0)),
            };
        }
        if self.is_searching() {
            return self.continue_search(None);
        }
        let mut next = batch.offset(batch.len() - 1) + 1;
        if let Some(end) = self.end.filter(|&end| next > end) {
            next = batch.offsets().find(|&offset| offset >= end).unwrap_or(next);
            batch = batch.iter_from(0).take_while(|record| record.offset < end).collect();
            self.fetching = Fetching::Paused;
        }
        self.advance_to(next);
        if !batch.is_empty() {
            self.bytes += memory(&batch);
            self.batches.push_back(batch);
        }
    }

    /// The consumer has passed offsets that hold no record for it, such as transaction markers.
    pub fn passed(&mut self, position: i64) {
        if self.fetching != Fetching::On || Some(position) <= self.sought() {
            return;
        }
        if self.is_searching() { self.continue_search(None) } else { self.advance_to(position) }
    }

    /// The consumer cannot read on from `offset`. librdkafka would pass over a record batch with a wrong checksum, so
    /// nothing more is taken from it until it has been sent back to try again.
    pub(super) fn failed(
        &mut self,
        offset: i64,
        failure: Failure,
        now: Instant,
        random: &mut fastrand::Rng,
    ) {
        self.may_reset_by_mistake = true;
        if self.fetching != Fetching::On {
            return;
        }
        if self.is_searching() {
            return self.continue_search(Some(offset));
        }
        self.fetching = Fetching::Paused;
        let place = offset.max(*self.next.get_or_insert(offset));
        if self.end.is_some_and(|end| place >= end) {
            return self.advance_to(place);
        }
        self.unreadable =
            Some(Unreadable::after(self.unreadable.take(), offset, place, failure, now, random));
    }

    /// The first offset that cannot be fetched, and why.
    pub fn unreadable(&self) -> Option<(i64, &RetryState)> {
        self.unreadable.as_ref().map(|unreadable| (unreadable.place, &unreadable.retry))
    }

    /// Begins to pass over the record batch that cannot be fetched, once all before it has been decoded.
    pub fn skip_unreadable(&mut self, log_end: i64) {
        if self.fetching == Fetching::Paused
            && self.batches.is_empty()
            && !self.is_evicted
            && let Some(unreadable) = self.unreadable.as_mut().filter(|it| it.search.is_none())
        {
            unreadable.begin_search(log_end);
            self.seek_for_search();
        }
    }

    pub fn take_skipped(&mut self) -> Option<Range<i64>> {
        self.skipped.take()
    }

    pub fn seek_to(&mut self, offset: i64) {
        self.fetching = Fetching::ResumeAt(offset);
    }

    pub fn restart_at(&mut self, offset: i64) {
        (self.fetching, self.unreadable) = (Fetching::RestartAt(offset), None);
    }

    pub fn resumed(&mut self, now: Instant) {
        (self.fetching, self.is_evicted) = (Fetching::On, false);
        self.unreadable.iter_mut().for_each(|unreadable| unreadable.resumed(now));
    }

    /// Whether nothing more will come, as the partition was to be read only so far.
    pub fn is_at_end(&self) -> bool {
        let has_fetched_all = self.end.is_some_and(|end| self.next.unwrap_or(0) >= end);
        self.batches.is_empty()
            && (has_fetched_all || matches!(self.fetching, Fetching::RestartAt(_)))
    }

    /// What is left after an eviction does not count against the budget's room for fetching, so that it never keeps
    /// other partitions from being fetched. Nor do records that are in the log no longer.
    pub(super) fn can_be_evicted(&self) -> bool {
        !self.is_evicted && !matches!(self.fetching, Fetching::RestartAt(_))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn first_offset(&self) -> Option<i64> {
        self.batches.front().map(|batch| batch.offset(self.first_row)).or(self.next)
    }

    pub fn records(&self) -> impl Iterator<Item = RawRecord<'_>> + Clone {
        let first_rows = std::iter::once(self.first_row).chain(std::iter::repeat(0));
        self.batches.iter().zip(first_rows).flat_map(|(batch, row)| batch.iter_from(row))
    }

    /// The first `records` have been decoded.
    pub(super) fn consume(&mut self, records: usize) {
        self.first_row += records;
        while let Some(batch) = self.batches.pop_front_if(|batch| batch.len() <= self.first_row) {
            self.first_row -= batch.len();
            self.bytes -= memory(&batch);
        }
    }

    /// The buffer is empty, and the partition could decode more.
    pub(super) fn ask_for_more(&mut self, now: Instant) {
        self.unreadable
            .take_if(|unreadable| self.fetching == Fetching::On && unreadable.is_over(now));
        let is_due =
            self.unreadable.as_ref().is_none_or(|it| self.is_evicted || it.retry_at <= now);
        if let Some(next) =
            self.next.filter(|_| self.fetching == Fetching::Paused && is_due && !self.is_at_end())
        {
            self.seek_to(next);
        }
    }

    /// Keeps its records. A partition that does not know its offset yet could not go on, and so is left alone.
    pub(super) fn pause(&mut self) {
        if self.expected_offset().is_some() && self.unreadable.is_none() {
            self.evict(usize::MAX, 0);
        }
    }

    /// Pauses, and frees the newest records down to `bytes`, or to `records` if that is more.
    pub(super) fn evict(&mut self, bytes: usize, records: usize) {
        if matches!(self.fetching, Fetching::RestartAt(_)) {
            return;
        }
        let (mut kept, mut next) = (RawBatch::default(), self.next);
        for record in self.records() {
            if kept.len() >= records && memory(&kept) + record.memory() > bytes {
                next = Some(record.offset);
                break;
            }
            kept.push(record);
        }
        self.batches = (!kept.is_empty()).then(|| kept.take(0)).into_iter().collect();
        self.bytes = self.batches.iter().map(memory).sum();
        (self.first_row, self.next, self.fetching, self.is_evicted) =
            (0, next, Fetching::Paused, true);
        self.unreadable.iter_mut().for_each(|unreadable| unreadable.search = None);
    }

    pub(super) fn trim(&mut self) {
        self.batches.shrink_to(2 * self.batches.len());
    }

    #[cfg(test)]
    pub(super) fn spare_bytes(&self) -> usize {
        (self.batches.capacity() - self.batches.len()) * size_of::<RawBatch>()
    }

    fn advance_to(&mut self, next: i64) {
        self.next = Some(next);
        self.unreadable.take_if(|unreadable| unreadable.place < next);
    }

    /// The lowest offset that the consumer should yield next.
    fn sought(&self) -> Option<i64> {
        self.unreadable.as_ref().and_then(|it| Some(it.search?.next_offset())).or(self.next)
    }

    fn is_searching(&self) -> bool {
        self.unreadable.as_ref().is_some_and(|unreadable| unreadable.search.is_some())
    }

    /// `failed_at` is the offset that the consumer named, if the search's fetch failed.
    fn continue_search(&mut self, failed_at: Option<i64>) {
        self.unreadable.iter_mut().for_each(|unreadable| unreadable.continue_search(failed_at));
        self.seek_for_search();
    }

    fn seek_for_search(&mut self) {
        let Some(Unreadable { place, search: Some(search), .. }) = self.unreadable else { return };
        let offset = search.next_offset();
        if search.is_done() {
            self.skipped = Some(place..offset);
            self.advance_to(offset);
        }
        self.seek_to(offset);
    }
}

//! A partition's records between the fetch and admission. They can be dropped at any time, and fetched again.

use std::collections::VecDeque;

use super::SinkSet;
use crate::record::Record;

pub struct Fetched {
    /// Not yet decoded.
    pub record: Record,
    /// The sinks that it may go to: all of them, but in a redrive.
    pub sinks: SinkSet,
}

/// What the consumer should be doing with the partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fetching {
    On,
    Paused,
    /// It should seek here, go on, and then call `FetchBuffer::resumed`.
    ResumeAt(i64),
    /// The log was replaced or cut short, and goes on from here. Once what was read is settled,
    /// the partition needs a new assignment.
    RestartAt(i64),
}

pub struct FetchBuffer {
    queue: VecDeque<(Fetched, usize)>,
    bytes: usize,
    /// The offset after all that was fetched and kept.
    next: Option<i64>,
    end: Option<i64>,
    fetching: Fetching,
}

impl FetchBuffer {
    pub(super) fn new(start: Option<i64>, end: Option<i64>) -> Self {
        Self { queue: VecDeque::new(), bytes: 0, next: start, end, fetching: Fetching::On }
    }

    pub fn fetching(&self) -> Fetching {
        self.fetching
    }

    pub fn next_offset(&self) -> Option<i64> {
        self.next
    }

    /// Takes the consumer's next record, and returns the bytes that it now holds for it.
    pub fn push(&mut self, fetched: Fetched) -> usize {
        let offset = fetched.record.raw.offset;
        if self.fetching != Fetching::On {
            return 0;
        }
        if self.next.is_some_and(|next| offset < next) {
            self.fetching = Fetching::RestartAt(offset);
            return 0;
        }
        if self.end.is_some_and(|end| offset >= end) {
            self.next = Some(offset);
            self.fetching = Fetching::Paused;
            return 0;
        }
        let bytes = fetched.record.memory();
        self.next = Some(offset + 1);
        self.bytes += bytes;
        self.queue.push_back((fetched, bytes));
        bytes
    }

    /// The consumer has passed offsets that hold no record for it, such as transaction markers.
    pub fn passed(&mut self, position: i64) {
        if self.fetching == Fetching::On {
            self.next = self.next.max(Some(position));
        }
    }

    pub fn seek_to(&mut self, offset: i64) {
        self.fetching = Fetching::ResumeAt(offset);
    }

    pub fn restart_at(&mut self, offset: i64) {
        self.fetching = Fetching::RestartAt(offset);
    }

    pub fn resumed(&mut self) {
        self.fetching = Fetching::On;
    }

    /// Whether nothing more will come, as the partition was to be read only so far.
    pub fn is_at_end(&self) -> bool {
        self.queue.is_empty()
            && (self.has_fetched_all() || matches!(self.fetching, Fetching::RestartAt(_)))
    }

    /// What is left after `shed` does not count, so that it never keeps other partitions from being fetched.
    pub(super) fn can_be_shed(&self) -> bool {
        self.fetching == Fetching::On || (self.has_fetched_all() && self.queue.len() > 1)
    }

    fn has_fetched_all(&self) -> bool {
        self.end.is_some_and(|end| self.next.unwrap_or(0) >= end)
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn first_offset(&self) -> Option<i64> {
        self.records().next().map(|record| record.raw.offset).or(self.next)
    }

    pub(super) fn records(&self) -> impl Iterator<Item = &Record> {
        self.queue.iter().map(|(fetched, _)| &fetched.record)
    }

    pub(super) fn first_mut(&mut self) -> Option<&mut Fetched> {
        self.queue.front_mut().map(|(fetched, _)| fetched)
    }

    pub(super) fn pop(&mut self) -> Option<Fetched> {
        let (fetched, bytes) = self.queue.pop_front()?;
        self.bytes -= bytes;
        Some(fetched)
    }

    pub(super) fn trim(&mut self) {
        self.queue.shrink_to(2 * self.queue.len());
    }

    #[cfg(test)]
    pub(super) fn spare_bytes(&self) -> usize {
        (self.queue.capacity() - self.queue.len()) * size_of::<(Fetched, usize)>()
    }

    /// The queue has run dry while the partition could admit more.
    pub(super) fn ask_for_more(&mut self) {
        if let (Fetching::Paused, Some(next), false) = (self.fetching, self.next, self.is_at_end())
        {
            self.seek_to(next);
        }
    }

    /// Pauses, and frees the newest records down to `bytes`, or to `records` if that is more.
    pub(super) fn shed(&mut self, bytes: usize, records: usize) {
        if matches!(self.fetching, Fetching::RestartAt(_)) {
            // These records are in the log no longer.
            return;
        }
        while self.bytes > bytes
            && self.queue.len() > records
            && let Some((fetched, held)) = self.queue.pop_back()
        {
            self.bytes -= held;
            self.next = Some(fetched.record.raw.offset);
        }
        self.queue.shrink_to_fit();
        self.fetching = Fetching::Paused;
    }
}

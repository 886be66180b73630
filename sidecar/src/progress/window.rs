//! A partition's decoded records, from the oldest that is unresolved to the newest.

use std::{collections::VecDeque, sync::Arc, time::Instant};

use super::key_queues::{Key, hash_key};
use crate::record::{Batch, Record, SinkSet};

/// A record's number within its window. Unlike offsets, these have no gaps.
pub type Seq = u64;

/// How one record stands. It outlasts the record while an earlier one is unresolved.
#[derive(Clone, Copy)]
pub struct Slot {
    /// The number of its batch, which may wrap around, and its row there.
    batch: u32,
    row: u32,
    /// Of the raw key.
    pub key: Option<Key>,
    /// The sinks that have given no final verdict yet.
    pub pending: SinkSet,
    /// The sinks for which it is part of a request, under way or waiting for its retry.
    pub requested: SinkSet,
}

const RESOLVED: u32 = u32::MAX;

struct Entry {
    /// Dropped with its last unresolved record.
    batch: Option<Arc<Batch>>,
    first: Seq,
    unresolved: u32,
    decoded_at: Instant,
}

#[derive(Default)]
pub struct Window {
    /// The first is never resolved.
    slots: VecDeque<Slot>,
    first: Seq,
    entries: VecDeque<Entry>,
    first_entry: u32,
    /// Batches of which at least half of the records have been resolved. Most are gone by the time anyone looks.
    half_resolved: Vec<u32>,
    batch_bytes: usize,
}

impl Window {
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.batch_bytes
            + self.slots.len() * size_of::<Slot>()
            + self.entries.len() * size_of::<Entry>()
    }

    pub fn first_seq(&self) -> Seq {
        self.first
    }

    pub fn next_seq(&self) -> Seq {
        self.first + self.slots.len() as Seq
    }

    pub fn first_offset(&self) -> Option<i64> {
        (!self.is_empty()).then(|| self.offset(self.first))
    }

    pub fn push(&mut self, batch: Batch, now: Instant) {
        let (number, first) =
            (self.first_entry.wrapping_add(self.entries.len() as u32), self.next_seq());
        self.slots.extend(batch.raw().iter_from(0).zip(0..).map(|(raw, row)| Slot {
            batch: number,
            row,
            key: raw.key.map(hash_key),
            pending: 0,
            requested: 0,
        }));
        self.batch_bytes += batch.memory();
        let unresolved = batch.len() as u32;
        self.entries.push_back(Entry {
            batch: Some(Arc::new(batch)),
            first,
            unresolved,
            decoded_at: now,
        });
    }

    #[inline]
    pub fn slot(&self, seq: Seq) -> &Slot {
        &self.slots[(seq - self.first) as usize]
    }

    #[inline]
    pub fn slot_mut(&mut self, seq: Seq) -> &mut Slot {
        &mut self.slots[(seq - self.first) as usize]
    }

    /// The record's batch, and its row there.
    #[inline]
    pub fn locate(&self, seq: Seq) -> (&Arc<Batch>, usize) {
        let slot = self.slot(seq);
        let batch = self.entry(slot.batch).batch.as_ref();
        (batch.expect("nothing refers to a resolved record"), slot.row as usize)
    }

    #[inline]
    pub fn record(&self, seq: Seq) -> Record<'_> {
        let (batch, row) = self.locate(seq);
        batch.record(row)
    }

    #[inline]
    pub fn offset(&self, seq: Seq) -> i64 {
        let (batch, row) = self.locate(seq);
        batch.raw().offset(row)
    }

    pub fn decoded_at(&self, seq: Seq) -> Instant {
        self.entry(self.slot(seq).batch).decoded_at
    }

    #[inline]
    pub fn resolve(&mut self, seq: Seq) {
        let slot = self.slot_mut(seq);
        assert_ne!(
            std::mem::replace(&mut slot.row, RESOLVED),
            RESOLVED,
            "a record is resolved once"
        );
        let number = slot.batch;
        let entry = &mut self.entries[number.wrapping_sub(self.first_entry) as usize];
        entry.unresolved -= 1;
        if let Some(batch) = entry.batch.take_if(|_| entry.unresolved == 0) {
            self.batch_bytes -= batch.memory();
            while self.entries.pop_front_if(|entry| entry.batch.is_none()).is_some() {
                self.first_entry = self.first_entry.wrapping_add(1);
            }
        } else if entry
            .batch
            .as_ref()
            .is_some_and(|batch| entry.unresolved as usize == batch.len() / 2)
        {
            self.half_resolved.push(number);
        }
        while self.slots.pop_front_if(|slot| slot.row == RESOLVED).is_some() {
            self.first += 1;
        }
    }

    /// Copies the unresolved records out of batches that are at least half resolved, so that a record which waits
    /// for long holds no more than twice its share of its batch.
    pub fn compact(&mut self) {
        for number in std::mem::take(&mut self.half_resolved) {
            let Some(entry) = self.entries.get_mut(number.wrapping_sub(self.first_entry) as usize)
            else {
                continue;
            };
            let Some(batch) = &mut entry.batch else { continue };
            // A request under way would keep the old batch alive, outside the count.
            if Arc::strong_count(batch) > 1 {
                self.half_resolved.push(number);
                continue;
            }
            let slots = self.slots.range_mut(entry.first.saturating_sub(self.first) as usize..);
            let unresolved =
                slots.take_while(|slot| slot.batch == number).filter(|slot| slot.row != RESOLVED);
            let compacted = batch.select(
                unresolved
                    .zip(0..)
                    .map(|(slot, row)| std::mem::replace(&mut slot.row, row) as usize),
            );
            self.batch_bytes = self.batch_bytes - batch.memory() + compacted.memory();
            *batch = Arc::new(compacted);
        }
    }

    pub fn trim(&mut self) {
        self.compact();
        self.slots.shrink_to(2 * self.slots.len());
        self.entries.shrink_to(2 * self.entries.len());
    }

    #[cfg(test)]
    pub fn index_bytes(&self) -> usize {
        self.slots.capacity() * size_of::<Slot>() + self.entries.capacity() * size_of::<Entry>()
    }

    #[inline]
    fn entry(&self, number: u32) -> &Entry {
        &self.entries[number.wrapping_sub(self.first_entry) as usize]
    }
}

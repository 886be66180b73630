//! A partition's admitted records, from the oldest that is unresolved, and their order by key.

use std::{collections::VecDeque, sync::Arc, time::Instant};

use foldhash::HashMap;

use super::{
    Cause, SinkSet,
    key_queues::{Key, KeyQueues},
};
use crate::{metrics::Facts, record::Record};

/// A record's number within its window. Unlike offsets, these have no gaps.
pub type Seq = u64;

/// What a resolved record still takes up, while one before it is unresolved.
const HOLE_BYTES: usize = size_of::<Option<Slot>>();

pub struct Slot {
    pub record: Arc<Record>,
    pub facts: Facts,
    pub key: Option<Key>,
    pub admitted_at: Instant,
    /// The sinks that have given no final verdict yet.
    pub pending: SinkSet,
    /// Set once the record is bound to be a dead letter.
    pub cause: Option<Box<Cause>>,
}

pub struct Window {
    /// Resolved records leave a hole, until all before them are resolved too. The first is never a hole.
    slots: VecDeque<Option<Slot>>,
    first: Seq,
    bytes: usize,
    /// By sink.
    pub chains: Vec<KeyQueues>,
    /// For sinks that see other keys than the raw ones: by sink and raw key, its last pending record and that one's chain.
    rekeyed: HashMap<(usize, Key), (Seq, Option<Key>)>,
}

impl Window {
    pub fn new(sinks: usize) -> Self {
        let chains = (0..sinks).map(|_| KeyQueues::default()).collect();
        Self { slots: VecDeque::new(), first: 0, bytes: 0, chains, rekeyed: HashMap::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// From the oldest unresolved record to the newest admitted one.
    pub fn span(&self) -> usize {
        self.slots.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn first_seq(&self) -> Seq {
        self.first
    }

    pub fn next_seq(&self) -> Seq {
        self.first + self.slots.len() as Seq
    }

    pub fn first_offset(&self) -> Option<i64> {
        Some(self.slots.front()?.as_ref()?.record.raw.offset)
    }

    pub fn push(&mut self, slot: Slot) {
        self.bytes += slot.record.memory();
        self.slots.push_back(Some(slot));
    }

    pub fn slot(&self, seq: Seq) -> &Slot {
        self.slots[(seq - self.first) as usize]
            .as_ref()
            .expect("nothing refers to a resolved record")
    }

    pub fn slot_mut(&mut self, seq: Seq) -> &mut Slot {
        self.slots[(seq - self.first) as usize]
            .as_mut()
            .expect("nothing refers to a resolved record")
    }

    pub fn resolve(&mut self, seq: Seq) -> Slot {
        let slot =
            self.slots[(seq - self.first) as usize].take().expect("a record is resolved once");
        self.bytes = self.bytes - slot.record.memory() + HOLE_BYTES;
        while self.slots.pop_front_if(|slot| slot.is_none()).is_some() {
            self.first += 1;
            self.bytes -= HOLE_BYTES;
        }
        slot
    }

    pub fn trim(&mut self) {
        self.slots.shrink_to(2 * self.slots.len());
        self.chains.iter_mut().for_each(KeyQueues::trim);
        self.rekeyed.shrink_to(2 * self.rekeyed.len());
    }

    #[cfg(test)]
    pub fn allocated_bytes(&self) -> usize {
        self.slots.capacity() * HOLE_BYTES
    }

    pub fn note_rekeyed(&mut self, sink: usize, raw_key: Key, seq: Seq, chain: Option<Key>) {
        self.rekeyed.insert((sink, raw_key), (seq, chain));
    }

    pub fn forget_rekeyed(&mut self, sink: usize, raw_key: Key, seq: Seq) {
        if self.rekeyed.get(&(sink, raw_key)).is_some_and(|&(last, _)| last == seq) {
            self.rekeyed.remove(&(sink, raw_key));
        }
    }

    /// The chain that pending records with this raw key are in, if there are any.
    pub fn rekeyed_to(&self, sink: usize, raw_key: Key) -> Option<Option<Key>> {
        self.rekeyed.get(&(sink, raw_key)).map(|&(_, chain)| chain)
    }
}

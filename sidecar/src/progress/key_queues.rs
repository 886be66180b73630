//! For one partition and sink, the records of each key that are yet to be accepted, in order.
//!
//! The first record of a key is its *head*, and those behind it are *waiters*. Only a head is ever ready to send.

use std::{collections::VecDeque, hash::BuildHasher, num::NonZeroU64};

use foldhash::{HashMap, HashSet, quality::FixedState};

use super::window::Seq;

/// A hash of a record's key. A collision only orders two keys that could have gone in parallel.
pub type Key = NonZeroU64;

/// The one key of a partition that is ordered as a whole.
pub const WHOLE_PARTITION: Key = Key::MIN;

#[inline]
pub fn hash_key(key: &[u8]) -> Key {
    Key::new(FixedState::default().hash_one(key)).unwrap_or(Key::MIN)
}

/// Most keys have only a head. Those take eight bytes each, so that they stay in the processor's cache.
#[derive(Default)]
pub struct KeyQueues {
    with_head: HashSet<Key>,
    /// No queue is empty.
    waiters: HashMap<Key, VecDeque<Seq>>,
    /// Keys whose head keeps failing, while the sink may well take others.
    failing: HashSet<Key>,
    /// Those of failing keys are left out.
    moving_waiters: usize,
    /// Where the sink sees other keys than the raw ones: by raw key, its last pending record and that one's key.
    rekeyed: HashMap<Key, (Seq, Option<Key>)>,
}

impl KeyQueues {
    /// Puts a record at the end of its key's queue, and returns how many are ahead of it.
    #[inline]
    pub fn push(&mut self, key: Key, seq: Seq) -> usize {
        if self.with_head.insert(key) {
            return 0;
        }
        self.moving_waiters += usize::from(!self.is_failing(key));
        let waiters = self.waiters.entry(key).or_default();
        waiters.push_back(seq);
        waiters.len()
    }

    /// Takes the head off a key's queue, and returns the new head.
    #[inline]
    pub fn pop(&mut self, key: Key) -> Option<Seq> {
        if !self.failing.is_empty() && self.failing.remove(&key) {
            let waiters = self.waiters(key).len();
            self.moving_waiters += waiters;
        }
        let Some(waiters) = self.waiters.get_mut(&key) else {
            self.with_head.remove(&key);
            return None;
        };
        self.moving_waiters -= 1;
        let head = waiters.pop_front();
        if waiters.is_empty() {
            self.waiters.remove(&key);
        }
        head
    }

    /// The record must be in the key's queue.
    #[inline]
    pub fn is_head(&self, key: Key, seq: Seq) -> bool {
        self.waiters(key).next().is_none_or(|waiter| seq < waiter)
    }

    #[inline]
    pub fn waiters(&self, key: Key) -> impl ExactSizeIterator<Item = Seq> {
        static NONE: VecDeque<Seq> = VecDeque::new();
        self.waiters.get(&key).unwrap_or(&NONE).iter().copied()
    }

    #[inline]
    pub fn has_waiters(&self) -> bool {
        !self.waiters.is_empty()
    }

    pub fn moving_waiters(&self) -> usize {
        self.moving_waiters
    }

    /// It holds until the key's head leaves.
    pub fn mark_failing(&mut self, key: Key) {
        if self.failing.insert(key) {
            let waiters = self.waiters(key).len();
            self.moving_waiters -= waiters;
        }
    }

    pub fn is_failing(&self, key: Key) -> bool {
        self.failing.contains(&key)
    }

    pub fn remember_rekeyed(&mut self, raw_key: Key, seq: Seq, key: Option<Key>) {
        self.rekeyed.insert(raw_key, (seq, key));
    }

    pub fn forget_rekeyed(&mut self, raw_key: Key, seq: Seq) {
        if self.rekeyed.get(&raw_key).is_some_and(|&(last, _)| last == seq) {
            self.rekeyed.remove(&raw_key);
        }
    }

    /// The key under which records with this raw key are pending, if any are.
    pub fn rekeyed_to(&self, raw_key: Key) -> Option<Option<Key>> {
        self.rekeyed.get(&raw_key).map(|&(_, key)| key)
    }

    pub fn trim(&mut self) {
        self.with_head.shrink_to(2 * self.with_head.len());
        self.waiters.shrink_to(2 * self.waiters.len());
        self.failing.shrink_to(2 * self.failing.len());
        self.rekeyed.shrink_to(2 * self.rekeyed.len());
    }
}

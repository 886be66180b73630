//! For one partition and sink, the records of each key that are yet to be accepted, in order.

use std::{collections::VecDeque, hash::BuildHasher};

use foldhash::{HashMap, HashSet, quality::FixedState};

use super::window::Seq;

/// A hash of a record's key. A collision only orders two keys that could have gone in parallel.
pub type Key = u64;

/// The one key of a partition that is ordered as a whole.
pub const WHOLE_PARTITION: Key = 0;

pub fn hash_key(key: &[u8]) -> Key {
    FixedState::default().hash_one(key)
}

/// Most chains are only a head. Those take eight bytes each, so that they stay in the processor's cache.
#[derive(Default)]
pub struct KeyQueues {
    with_head: HashSet<Key>,
    /// No queue is empty.
    followers: HashMap<Key, VecDeque<Seq>>,
    all_followers: usize,
}

impl KeyQueues {
    /// Puts a record at the end of its key's chain, and returns how many are ahead of it.
    pub fn link(&mut self, key: Key, seq: Seq) -> usize {
        if self.with_head.insert(key) {
            return 0;
        }
        let followers = self.followers.entry(key).or_default();
        followers.push_back(seq);
        self.all_followers += 1;
        followers.len()
    }

    /// Takes the head off a chain, and returns the new head.
    pub fn unlink(&mut self, key: Key) -> Option<Seq> {
        let Some(followers) = self.followers.get_mut(&key) else {
            self.with_head.remove(&key);
            return None;
        };
        self.all_followers -= 1;
        let head = followers.pop_front();
        if followers.is_empty() {
            self.followers.remove(&key);
        }
        head
    }

    /// The record must be in the key's chain.
    pub fn is_head(&self, key: Key, seq: Seq) -> bool {
        self.followers(key).next().is_none_or(|follower| seq < follower)
    }

    pub fn followers(&self, key: Key) -> impl ExactSizeIterator<Item = Seq> {
        static NONE: VecDeque<Seq> = VecDeque::new();
        self.followers.get(&key).unwrap_or(&NONE).iter().copied()
    }

    pub fn trim(&mut self) {
        self.with_head.shrink_to(2 * self.with_head.len());
        self.followers.shrink_to(2 * self.followers.len());
    }

    pub fn all_followers(&self) -> usize {
        self.all_followers
    }
}

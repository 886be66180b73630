//! Debezium follows a delete event with a tombstone, so that compaction can forget the key. The two are one delete.
//!
//! A tombstone counts only where the event was not read just before it, as when compaction has removed the event.

use std::hash::BuildHasher;

use foldhash::{HashMap, quality::FixedState};
use penstock_schema::debezium::Operation;

use super::Decoded;
use crate::record::Position;

/// By a hash of each partition, a hash of the offset and the key that the tombstone of its last delete event has.
#[derive(Default)]
pub struct DeleteEvents(HashMap<u64, u64>);

impl DeleteEvents {
    /// Whether the record is the tombstone of the delete event before it. It must be shown every record without a value.
    pub fn is_repeated(
        &mut self,
        at: Position<&str>,
        key: Option<&[u8]>,
        decoded: &Decoded<'_>,
    ) -> bool {
        let hasher = FixedState::default();
        let partition = hasher.hash_one((at.topic, at.partition));
        match decoded.event.map(|event| event.operation) {
            Some(Operation::Delete) => {
                self.0.insert(partition, hasher.hash_one((at.offset + 1, key)));
                false
            }
            Some(_) => false,
            None => self.0.get(&partition) == Some(&hasher.hash_one((at.offset, key))),
        }
    }
}

//! On a compacted topic a record stands for its key's state, so redriving an old one would undo a newer one.

use std::collections::{BTreeMap, btree_map::Entry};

use foldhash::HashMap;
use penstock_crds::StartAt;
use penstock_net::Failure;
use rdkafka::{Message, consumer::Consumer};
use sha2::{Digest, Sha256};

use super::scan::scan;
use crate::{
    kafka,
    record::Position,
    source::{
        cluster::{Cluster, TIMEOUT, TopicPartition},
        consumer::GroupConsumer,
    },
};

/// About 50 MiB.
const MAX_KEYS: usize = 1_000_000;

/// Stands for a key of any length.
type KeyDigest = [u8; 16];

/// For the keys of dead letters from compacted topics, the offset of each one's latest record.
#[derive(Default)]
pub struct LatestOffsets {
    latest: BTreeMap<TopicPartition, HashMap<KeyDigest, i64>>,
    keys: usize,
    is_compacted: BTreeMap<String, bool>,
}

impl LatestOffsets {
    pub fn add_letter(
        &mut self,
        consumer: &GroupConsumer,
        at: Position<String>,
        key: &[u8],
    ) -> Result<(), Failure> {
        let is_compacted = match self.is_compacted.entry(at.topic.clone()) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                *new.insert(kafka::is_compacted(consumer.client(), &at.topic, TIMEOUT)?)
            }
        };
        if is_compacted {
            let keys = self.latest.entry((at.topic, at.partition)).or_default();
            let offset = keys.entry(digest(key)).or_insert_with(|| {
                self.keys += 1;
                at.offset
            });
            *offset = at.offset.max(*offset);
        }
        if self.keys > MAX_KEYS {
            let message = format!("the dead letters hold over {MAX_KEYS} keys of compacted topics");
            return Err(Failure::misconfiguration("TooManyLetters", message, "replay instead"));
        }
        Ok(())
    }

    /// Reads the compacted topics, from the oldest letter's position.
    pub fn catch_up(&mut self, consumer: &GroupConsumer) -> Result<(), Failure> {
        let partitions: Vec<_> = self.latest.keys().cloned().collect();
        // Not from before the log's start: if retention has emptied it, no record would come to end the scan.
        let mut starts = Cluster(consumer).offsets_at(&partitions, StartAt::Earliest)?;
        for (partition, keys) in &self.latest {
            let oldest = keys.values().copied().min().unwrap_or(0);
            starts.entry(partition.clone()).and_modify(|start| *start = oldest.max(*start));
        }
        let ends = Cluster(consumer).offsets_at(&partitions, StartAt::Latest)?;
        scan(consumer, &starts, &ends, |message| {
            let keys = self.latest.get_mut(&(message.topic().to_owned(), message.partition()));
            if let Some(offset) =
                keys.zip(message.key()).and_then(|(keys, key)| keys.get_mut(&digest(key)))
            {
                *offset = message.offset().max(*offset);
            }
            Ok(())
        })
    }

    pub fn is_superseded(&self, position: &Position<String>, key: Option<&[u8]>) -> bool {
        let keys = self.latest.get(&(position.topic.clone(), position.partition));
        keys.zip(key)
            .and_then(|(keys, key)| keys.get(&digest(key)))
            .is_some_and(|&latest| latest > position.offset)
    }
}

fn digest(key: &[u8]) -> KeyDigest {
    let whole = Sha256::digest(key);
    std::array::from_fn(|at| whole[at])
}

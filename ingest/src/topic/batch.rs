//! The encoded records of one request, until Kafka has them all.

use std::collections::VecDeque;

use penstock_kafka::{Delivery, Message};
use penstock_net::Failure;

use crate::metrics::Tally;

/// The producer copies what it is handed, and keeps some hundred bytes for each record, so it is handed little at a time.
const CHUNK_BYTES: usize = 256 << 10;
const CHUNK_RECORDS: usize = 1000;

#[derive(Default)]
pub struct Batch {
    bytes: Vec<u8>,
    /// In the order in which they came.
    unwritten: VecDeque<Row>,
    /// How many records it stands for, with those that a rule dropped.
    pub records: u64,
    pub tally: Tally,
}

/// The key lies before the value.
#[derive(Clone, Copy)]
struct Row {
    index: u32,
    key: Option<u32>,
    value: u32,
    end: u32,
}

impl Batch {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), ..Self::default() }
    }

    /// The memory that it would take with one more record of this size.
    pub fn size_with(&self, bytes: usize) -> usize {
        self.bytes.len() + bytes + (self.unwritten.len() + 1) * size_of::<Row>()
    }

    pub fn push(&mut self, key: Option<&[u8]>, value: &[u8]) {
        let mut append = |bytes: &[u8]| {
            self.bytes.extend(bytes);
            (self.bytes.len() - bytes.len()) as u32
        };
        let (key, start) = (key.map(&mut append), append(value));
        let (index, end) = (self.records as u32, self.bytes.len() as u32);
        self.unwritten.push_back(Row { index, key, value: start, end });
        self.tally.delivered += 1;
    }

    /// How many of its first records need no more writing.
    pub fn durable(&self) -> u64 {
        self.unwritten.front().map_or(self.records, |row| row.index.into())
    }

    pub fn is_written(&self) -> bool {
        self.unwritten.is_empty()
    }

    /// The first records that are still to be written.
    pub fn next_chunk<'a>(&'a self, topic: &'a str) -> Vec<Message<'a>> {
        let (mut chunk, mut size) =
            (Vec::with_capacity(self.unwritten.len().min(CHUNK_RECORDS)), 0);
        let slice = |start: u32, end: u32| &self.bytes[start as usize..end as usize];
        for row in self.unwritten.iter().take(CHUNK_RECORDS) {
            size += (row.end - row.key.unwrap_or(row.value)) as usize;
            if size > CHUNK_BYTES && !chunk.is_empty() {
                break;
            }
            let (key, value) =
                (row.key.map(|key| slice(key, row.value)), slice(row.value, row.end));
            chunk.push(Message { topic, key, value: Some(value), ..Message::default() });
        }
        chunk
    }

    /// Takes the producer's answer to `next_chunk`. The error is its first failure, with that record's index.
    pub fn settle(&mut self, deliveries: Vec<Delivery>) -> Result<(), (u64, Failure)> {
        let (mut left, mut first) = (Vec::new(), Ok(()));
        for (row, delivery) in self.unwritten.drain(..deliveries.len()).zip(deliveries) {
            left.extend((delivery != Delivery::Written).then_some(row));
            if let Delivery::Failed(failure) = delivery {
                first = first.and(Err((row.index.into(), failure)));
            }
        }
        left.into_iter().rev().for_each(|row| self.unwritten.push_front(row));
        first
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_record_is_written_once_and_none_is_called_durable_before_all_earlier_ones() {
        for seed in 0..100 {
            let (mut random, mut batch) = (fastrand::Rng::with_seed(seed), Batch::default());
            let mut missing = std::collections::BTreeSet::new();
            for index in 0..random.u64(..3000) {
                if random.u8(..10) > 0 {
                    let key = index.to_be_bytes();
                    batch.push(random.bool().then_some(&key), &key.repeat(random.usize(1..100)));
                    missing.insert(index);
                }
                batch.records += 1;
            }
            while !batch.is_written() {
                let chunk = batch.next_chunk("topic");
                let index = |it: &Message<'_>| {
                    u64::from_be_bytes(*it.value.unwrap().first_chunk().unwrap())
                };
                assert!(chunk.iter().map(index).eq(missing.iter().copied().take(chunk.len())));
                assert!(
                    chunk.iter().all(|it| it.key.is_none_or(|key| key == index(it).to_be_bytes()))
                );
                let mut failed = None;
                let deliveries = chunk.iter().map(|message| match random.u8(..20) {
                    0 => Delivery::Unsent,
                    1 => {
                        failed.get_or_insert(index(message));
                        Delivery::Failed(Failure::outage("KafkaTimedOut", ""))
                    }
                    _ => {
                        missing.remove(&index(message));
                        Delivery::Written
                    }
                });
                let deliveries = deliveries.collect();
                assert_eq!(batch.settle(deliveries).err().map(|it| it.0), failed, "seed {seed}");
                assert_eq!(
                    batch.durable(),
                    *missing.first().unwrap_or(&batch.records),
                    "seed {seed}"
                );
            }
            assert!(missing.is_empty());
        }
    }
}

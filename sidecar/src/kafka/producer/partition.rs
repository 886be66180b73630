//! Chooses the partition of a message whose key is not written, which librdkafka's partitioners therefore never see.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use rdkafka::{
    error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code},
    producer::{BaseProducer, Producer, ProducerContext},
};

use super::Message;

/// How long it takes to notice that a topic has gained partitions.
const COUNT_LIFETIME: Duration = Duration::from_secs(30);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

/// How many partitions each recently used topic has.
#[derive(Default)]
pub(super) struct PartitionCounts(Mutex<HashMap<String, (u32, Instant)>>);

impl PartitionCounts {
    /// A partition for each message that has a `partition_key`. `None` leaves the choice to librdkafka.
    pub async fn choose<C: ProducerContext + 'static>(
        &self,
        producer: &Arc<BaseProducer<C>>,
        messages: &[Message<'_>],
        chosen: &[usize],
    ) -> Vec<KafkaResult<Option<i32>>> {
        // Failures are kept too, so that the batch waits only once for a topic.
        let mut counts = HashMap::new();
        let mut partitions = Vec::with_capacity(chosen.len());
        for &index in chosen {
            let Message { topic, partition_key: Some(key), .. } = messages[index] else {
                partitions.push(Ok(None));
                continue;
            };
            let count = match counts.remove(topic) {
                Some(count) => count,
                None => self.count(producer, topic).await,
            };
            partitions.push(count.clone().map(|count| Some(partition_of(key, count))));
            counts.insert(topic, count);
        }
        partitions
    }

    async fn count<C: ProducerContext + 'static>(
        &self,
        producer: &Arc<BaseProducer<C>>,
        topic: &str,
    ) -> KafkaResult<u32> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_fresh = |(_, since): &(u32, Instant)| since.elapsed() < COUNT_LIFETIME;
        let remembered = known().get(topic).copied();
        if let Some((count, _)) = remembered.filter(is_fresh) {
            return Ok(count);
        }
        let (producer, name) = (producer.clone(), topic.to_owned());
        let lookup = tokio::task::spawn_blocking(move || look_up(&producer, &name));
        let count = lookup.await.map_err(|_| KafkaError::Canceled)??;
        let mut known = known();
        known.retain(|_, entry| is_fresh(entry));
        known.insert(topic.to_owned(), (count, Instant::now()));
        Ok(count)
    }
}

/// What the broker says against the topic is reported as a write to it would be.
fn look_up<C: ProducerContext>(producer: &BaseProducer<C>, topic: &str) -> KafkaResult<u32> {
    let metadata = producer.client().fetch_metadata(Some(topic), LOOKUP_TIMEOUT)?;
    match metadata.topics().first().map(|topic| (topic.error(), topic.partitions().len())) {
        Some((None, count @ 1..)) => Ok(count as u32),
        Some((Some(error), _)) => Err(KafkaError::MessageProduction(error.into())),
        _ => Err(KafkaError::MessageProduction(Code::LeaderNotAvailable)),
    }
}

/// Where Java's producer puts the key.
fn partition_of(key: &[u8], count: u32) -> i32 {
    ((murmur2(key) & 0x7fff_ffff) % count) as i32
}

/// The 32-bit MurmurHash2, with Kafka's seed.
fn murmur2(bytes: &[u8]) -> u32 {
    const SEED: u32 = 0x9747_b28c;
    const FACTOR: u32 = 0x5bd1_e995;
    let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
    let mut hash = SEED ^ bytes.len() as u32;
    for chunk in bytes.chunks(4) {
        hash = if chunk.len() == 4 {
            let mixed = word(chunk).wrapping_mul(FACTOR);
            hash.wrapping_mul(FACTOR) ^ (mixed ^ mixed >> 24).wrapping_mul(FACTOR)
        } else {
            (hash ^ word(chunk)).wrapping_mul(FACTOR)
        };
    }
    hash = (hash ^ hash >> 13).wrapping_mul(FACTOR);
    hash ^ hash >> 15
}

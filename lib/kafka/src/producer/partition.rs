//! Chooses each message's partition, as Java's producer does.
//!
//! This is not left to librdkafka, because a round must know the partitions, and a key may choose one and not be written.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use rdkafka::{
    error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code},
    producer::{BaseProducer, Producer, ProducerContext},
};

use tokio::sync::Semaphore;

use super::Message;

/// How long it takes to notice that a topic has gained partitions: the default of Kafka's own clients.
const COUNT_LIFETIME: Duration = Duration::from_secs(300);
/// Each lookup blocks a thread, and a thousand callers may find a count missing at once.
const MAX_LOOKUPS: usize = 8;
pub(super) const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

/// How many partitions each recently used topic has.
pub(super) struct PartitionCounts {
    known: Mutex<HashMap<String, (u32, Instant)>>,
    lookups: Semaphore,
}

impl Default for PartitionCounts {
    fn default() -> Self {
        Self { known: Mutex::default(), lookups: Semaphore::new(MAX_LOOKUPS) }
    }
}

impl PartitionCounts {
    /// `None` leaves a message without a key to librdkafka, which avoids partitions that have no leader.
    pub async fn choose<C: ProducerContext + 'static>(
        &self,
        producer: &Arc<BaseProducer<C>>,
        messages: &[Message<'_>],
    ) -> Vec<KafkaResult<Option<i32>>> {
        // Failures are kept too, so that a topic's messages all fare alike, and a silent cluster is asked once.
        let (mut counts, mut silence) = (HashMap::new(), None);
        let mut partitions = Vec::with_capacity(messages.len());
        for run in messages.chunk_by(|a, b| a.topic == b.topic) {
            let topic = run[0].topic;
            let count = match counts.remove(topic).or_else(|| silence.clone().map(Err)) {
                Some(count) => count,
                None => self.count(producer, topic).await,
            };
            if let Err(error @ KafkaError::MetadataFetch(_)) = &count {
                silence = Some(error.clone());
            }
            let partition = |message: &Message<'_>, count| match message.order_key() {
                Some(key) => Some(partition_of(key, count)),
                None => (count == 1).then_some(0),
            };
            partitions.extend(run.iter().map(|it| count.clone().map(|count| partition(it, count))));
            counts.insert(topic, count);
        }
        partitions
    }

    /// After a failed write. The new lookup also tells librdkafka of a recreated topic or a mended ACL.
    pub fn forget(&self, topic: &str) {
        self.known().remove(topic);
    }

    async fn count<C: ProducerContext + 'static>(
        &self,
        producer: &Arc<BaseProducer<C>>,
        topic: &str,
    ) -> KafkaResult<u32> {
        let is_fresh = |(_, since): &(u32, Instant)| since.elapsed() < COUNT_LIFETIME;
        let remembered = || self.known().get(topic).copied().filter(is_fresh);
        let _turn = if remembered().is_none() { self.lookups.acquire().await.ok() } else { None };
        if let Some((count, _)) = remembered() {
            return Ok(count);
        }
        let (producer, name) = (producer.clone(), topic.to_owned());
        let lookup = tokio::task::spawn_blocking(move || look_up(&producer, &name, LOOKUP_TIMEOUT));
        let count = lookup.await.map_err(|_| KafkaError::Canceled)??.count;
        let mut known = self.known();
        known.retain(|_, entry| is_fresh(entry));
        known.insert(topic.to_owned(), (count, Instant::now()));
        Ok(count)
    }

    fn known(&self) -> MutexGuard<'_, HashMap<String, (u32, Instant)>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Partitions {
    pub count: u32,
    /// A broker that leads one of them, and which a writer must therefore be able to reach.
    pub leader: Option<i32>,
}

/// What the broker says against the topic is reported as a write to it would be.
pub(super) fn look_up<C: ProducerContext>(
    producer: &BaseProducer<C>,
    topic: &str,
    timeout: Duration,
) -> KafkaResult<Partitions> {
    let metadata = producer.client().fetch_metadata(Some(topic), timeout)?;
    match metadata.topics().first().map(|topic| (topic.error(), topic.partitions())) {
        Some((None, partitions @ [_, ..])) => Ok(Partitions {
            count: partitions.len() as u32,
            leader: partitions.iter().map(|partition| partition.leader()).find(|&id| id >= 0),
        }),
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

//! On a compacted topic a record stands for its key's state, so redriving an old one would undo a newer one.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use foldhash::HashMap;
use penstock_crds::StartAt;
use penstock_net::Failure;
use rdkafka::{Message, Offset, consumer::Consumer, message::BorrowedMessage};
use sha2::{Digest, Sha256};

use crate::{
    kafka,
    letters::Envelope,
    record::Position,
    source::{
        Job,
        cluster::{Cluster, Offsets, TIMEOUT, TopicPartition, classified, list_of, offsets_in},
        consumer::{self, GroupConsumer},
    },
};

/// Stands for a key of any length.
type KeyDigest = [u8; 32];

/// For the keys of dead letters from compacted topics, the offset of each one's latest record.
pub struct LatestOffsets(BTreeMap<TopicPartition, HashMap<KeyDigest, i64>>);

impl LatestOffsets {
    pub fn read(
        job: &Job,
        envelope: &Envelope,
        starts: &Offsets,
        ends: &Offsets,
    ) -> Result<Self, Failure> {
        let consumer = consumer::bystander(job, &format!("{}.redrive", job.pipe.group))?;
        let mut latest: BTreeMap<TopicPartition, HashMap<KeyDigest, i64>> = BTreeMap::new();
        scan(&consumer, starts, ends, |message| {
            let mut letter = kafka::raw_record(message);
            if let Some(((at, _), key)) = envelope.open(&mut letter).zip(letter.key) {
                let offset = latest
                    .entry((at.topic, at.partition))
                    .or_default()
                    .entry(digest(&key))
                    .or_default();
                *offset = at.offset.max(*offset);
            }
        })?;
        let mut compacted = BTreeSet::new();
        for topic in latest.keys().map(|(topic, _)| topic.clone()).collect::<BTreeSet<_>>() {
            if kafka::is_compacted(consumer.client(), &topic, TIMEOUT)? {
                compacted.insert(topic);
            }
        }
        latest.retain(|(topic, _), _| compacted.contains(topic));
        let first_letters = latest
            .iter()
            .filter_map(|(partition, keys)| Some((partition.clone(), *keys.values().min()?)));
        let starts: Offsets = first_letters.collect();
        let ends = Cluster(&consumer)
            .offsets_at(&starts.keys().cloned().collect::<Vec<_>>(), StartAt::Latest)?;
        scan(&consumer, &starts, &ends, |message| {
            let keys = latest.get_mut(&(message.topic().to_owned(), message.partition()));
            if let Some(offset) =
                keys.zip(message.key()).and_then(|(keys, key)| keys.get_mut(&digest(key)))
            {
                *offset = message.offset().max(*offset);
            }
        })?;
        Ok(Self(latest))
    }

    pub fn is_superseded(&self, position: &Position<String>, key: Option<&[u8]>) -> bool {
        let keys = self.0.get(&(position.topic.clone(), position.partition));
        keys.zip(key)
            .and_then(|(keys, key)| keys.get(&digest(key)))
            .is_some_and(|&latest| latest > position.offset)
    }
}

fn digest(key: &[u8]) -> KeyDigest {
    Sha256::digest(key).into()
}

/// Shows `visit` at least every record from `starts` to `ends`.
fn scan(
    consumer: &GroupConsumer,
    starts: &Offsets,
    ends: &Offsets,
    mut visit: impl FnMut(&BorrowedMessage<'_>),
) -> Result<(), Failure> {
    let mut open: Offsets = ends.clone();
    open.retain(|partition, end| starts.get(partition).is_some_and(|start| start < end));
    classified(consumer.assign(&list_of(
        open.keys().map(|partition| (partition, Offset::Offset(starts[partition]))),
    )))?;
    let mut last_heard = Instant::now();
    while !open.is_empty() {
        for message in (0..1000).map_while(|_| consumer.poll(Duration::from_millis(20))) {
            visit(&classified(message)?);
            last_heard = Instant::now();
        }
        let positions = offsets_in(&classified(consumer.position())?)?;
        open.retain(|partition, end| positions.get(partition) < Some(end));
        if last_heard.elapsed() > 3 * TIMEOUT {
            return Err(Failure::outage("KafkaTimedOut", "Kafka sent no records for the redrive"));
        }
    }
    classified(consumer.unassign())
}

//! Reads the dead letters once, and the source again and again, for the evidence.

use std::{
    collections::{BTreeMap, BTreeSet},
    slice,
    sync::Mutex,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use penstock_crds::StartAt;
use penstock_kafka::{Consumer, HeaderBuffer, Offsets, RawRecord, TopicPartition};
use penstock_net::{Class, Failure};

use super::{
    evidence::{Evidence, Origin},
    identity::{Guards, Identifier, Route, key_digest},
    lock,
    repeats::Repeats,
    scan::scan,
};
use crate::{
    context::PipeContext,
    dead_letter::DeadLetterHeaders,
    offsets::{Cluster, Topics},
    record::Position,
};

/// About 100 MiB.
const MAX_LETTERS: usize = 1_000_000;
/// Listing is costly on a large cluster, and the Pipe itself takes longer than this to notice a new partition.
const LIST_PARTITIONS_EVERY: Duration = Duration::from_secs(1);
const SHORT_PASS: Duration = Duration::from_secs(1);
const MAX_PASSES: usize = 10;

pub struct Reader {
    context: PipeContext,
    /// `None` after a failure, which may have left it anywhere.
    consumer: Option<Consumer>,
    identifier: Identifier,
    pub repeats: Repeats,
    /// The partitions and offsets of the letters that are Debezium's delete events. The Pipe has dropped the tombstone
    /// behind each, which must therefore not supersede it.
    delete_events: BTreeSet<(u32, i64)>,
    /// The number by which the evidence knows each partition.
    numbers: BTreeMap<TopicPartition, u32>,
    /// Names and patterns of the topics in which a newer record may be.
    topics: BTreeSet<String>,
    /// Of the oldest letter's record.
    oldest: Option<Timestamp>,
    partitions: Vec<TopicPartition>,
    listed_at: Option<Instant>,
    /// The evidence has every record that was written before this moment.
    read_until: Option<Instant>,
}

impl Reader {
    pub fn new(context: &PipeContext) -> Result<Self, Failure> {
        Ok(Self {
            context: context.clone(),
            consumer: None,
            identifier: Identifier::new(context)?,
            repeats: Repeats::default(),
            delete_events: BTreeSet::new(),
            numbers: BTreeMap::new(),
            topics: BTreeSet::new(),
            oldest: None,
            partitions: Vec::new(),
            listed_at: None,
            read_until: None,
        })
    }

    /// Reads the letters from `starts` to `ends`, and then the source as far as it goes.
    pub fn gather(&mut self, starts: &Offsets, ends: &Offsets) -> Result<Mutex<Evidence>, Failure> {
        let evidence =
            Mutex::new(self.with_consumer(|it, consumer| it.letters(consumer, starts, ends))?);
        if self.topics.is_empty() {
            return Ok(evidence);
        }
        let topics = Vec::from_iter(self.topics.iter().map(String::as_str)).join(", ");
        tracing::info!("the redrive reads {topics} for records that are newer than its letters");
        self.catch_up(&evidence, Instant::now())?;
        // Asked last, so that what retention removed meanwhile is not put down to compaction.
        let firsts = self.with_consumer(|it, consumer| {
            Cluster(consumer.client()).offsets_at(&it.partitions, StartAt::Earliest)
        })?;
        let firsts = firsts.into_iter().map(|(partition, first)| (self.number(partition), first));
        lock(&evidence).conclude(&firsts.collect());
        Ok(evidence)
    }

    /// Adds at least every record that was written before `moment`.
    pub fn catch_up(&mut self, evidence: &Mutex<Evidence>, moment: Instant) -> Result<(), Failure> {
        if self.read_until >= Some(moment) {
            return Ok(());
        }
        // What is written during a long pass is unseen, so shorter passes follow it.
        for _ in 0..MAX_PASSES {
            let began = Instant::now();
            self.with_consumer(|it, consumer| it.records(consumer, evidence))?;
            self.read_until = Some(began);
            if began.elapsed() < SHORT_PASS {
                break;
            }
        }
        Ok(())
    }

    pub fn position(&self, origin: &Origin) -> Option<Position<&str>> {
        let ((topic, partition), _) = self.numbers.iter().find(|it| *it.1 == origin.partition)?;
        Some(Position { topic, partition: *partition, offset: origin.offset })
    }

    fn with_consumer<T>(
        &mut self,
        read: impl FnOnce(&mut Self, &mut Consumer) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let group = format!("{}.redrive", self.context.pipe.group);
        let new = || Consumer::standalone(&self.context.consumer_settings(&group, true));
        let mut consumer = self.consumer.take().map_or_else(new, Ok)?;
        // Nothing is assigned, so this only serves events, such as the one that renews an OAuth token.
        consumer.poll(1, Duration::ZERO, &mut Vec::new());
        read(self, &mut consumer).inspect(|_| self.consumer = Some(consumer))
    }

    fn letters(
        &mut self,
        consumer: &mut Consumer,
        starts: &Offsets,
        ends: &Offsets,
    ) -> Result<Evidence, Failure> {
        let (headers, guards) =
            (DeadLetterHeaders::of(&self.context.pipe), Guards::of(&self.context.pipe));
        let (mut evidence, mut compacted) = (Evidence::default(), BTreeMap::new());
        let (client, mut original_headers) = (consumer.client().clone(), HeaderBuffer::default());
        scan(consumer, starts, ends, |Position { topic, partition, offset }, letter| {
            if ends.get(&(topic.to_owned(), partition)) <= Some(&offset) {
                return Ok(());
            }

            if let Some(sink) = headers.unknown_sink(&letter) {
                return Err(Failure::misconfiguration(
                    "SinkGone",
                    format!("dead letters wait for sink {sink:.63}, which the Pipe no longer has"),
                    r#"give a sink that name again; with `when: "false"` it drops them"#,
                ));
            }
            let is_skipped = self.is_skipped(Position { topic, partition, offset });
            let Some((record, from, missed)) =
                headers.open(&letter, &mut original_headers).filter(|_| !is_skipped)
            else {
                return Ok(());
            };
            let mut guarded = missed & guards.always;
            if missed & guards.if_compacted != 0 && record.key.is_some() {
                if !compacted.contains_key(&from.topic) {
                    let answer = client.is_compacted(&from.topic)?;
                    compacted.insert(from.topic.clone(), answer);
                }
                guarded |= if compacted[&from.topic] { missed & guards.if_compacted } else { 0 };
            }
            let from = Position {
                topic: from.topic.as_str(),
                partition: from.partition,
                offset: from.offset,
            };
            if missed & guards.exactly_once != 0 {
                let origin = self.origin(from, &record);
                self.repeats.add((partition, offset), origin, missed & guards.exactly_once);
            }
            if guarded == 0 {
                return Ok(());
            }
            let (effect, is_delete_event) =
                self.identifier.effect(from, &record, missed, guarded)?;
            if effect.guarded != 0 {
                self.watch(
                    from.topic,
                    record.timestamp,
                    effect.guarded & guards.across_topics != 0,
                );
                let origin = self.origin(from, &record);
                self.delete_events
                    .extend(is_delete_event.then_some((origin.partition, origin.offset)));
                evidence.add_letter((partition, offset), origin, effect);
            }
            if evidence.letter_count() > MAX_LETTERS {
                let message = format!("over {MAX_LETTERS} dead letters could undo newer records");
                return Err(Failure::misconfiguration("TooManyLetters", message, "replay instead"));
            }
            Ok(())
        })?;
        Ok(evidence)
    }

    /// Widens what is read of the source, to take in what could supersede a letter.
    fn watch(&mut self, topic: &str, timestamp: Option<i64>, across_topics: bool) {
        let others = self.context.pipe.spec.source.topics.iter().filter(|_| across_topics);
        for topic in others.map(String::as_str).chain([topic]) {
            if !self.topics.contains(topic) {
                self.topics.insert(topic.into());
            }
        }
        let time = timestamp.and_then(|time| Timestamp::from_millisecond(time).ok());
        self.oldest = self.oldest.into_iter().chain(time).min();
    }

    fn records(
        &mut self,
        consumer: &mut Consumer,
        evidence: &Mutex<Evidence>,
    ) -> Result<(), Failure> {
        let client = consumer.client().clone();
        let cluster = Cluster(&client);
        if self.listed_at.is_none_or(|at| at.elapsed() > LIST_PARTITIONS_EVERY) {
            self.list_partitions(consumer, evidence)?;
        }
        let ends = cluster.offsets_at(&self.partitions, StartAt::Latest)?;
        let mut starts = Offsets::new();
        for (partition, &end) in &ends {
            let next = lock(evidence).next_offset(self.numbers[partition]).unwrap_or(0);
            starts.extend((next < end).then(|| (partition.clone(), next)));
        }
        // Not from before the log's start: if retention has emptied it, no record would come to end the scan.
        let behind = Vec::from_iter(starts.keys().cloned());
        for (partition, first) in cluster.offsets_at(&behind, StartAt::Earliest)? {
            starts.entry(partition).and_modify(|start| *start = first.max(*start));
        }
        scan(consumer, &starts, &ends, |at, record| {
            let origin = self.origin(at, &record);
            let was_dropped = record.value.is_none()
                && self.delete_events.contains(&(origin.partition, origin.offset - 1));
            let route = match was_dropped || self.is_skipped(at) {
                true => Route::default(),
                false => self.identifier.route(at, &record)?,
            };
            lock(evidence).add_record(origin, &route.ids, &route.writes);
            Ok(())
        })?;
        ends.iter()
            .for_each(|(partition, &end)| lock(evidence).skip_to(self.numbers[partition], end));
        Ok(())
    }

    fn list_partitions(
        &mut self,
        consumer: &mut Consumer,
        evidence: &Mutex<Evidence>,
    ) -> Result<(), Failure> {
        let (cluster, mut partitions) = (Cluster(consumer.client()), BTreeSet::new());
        for entry in &self.topics {
            match cluster.partitions(&Topics::new(slice::from_ref(entry))?) {
                Ok(found) => partitions.extend(found),
                Err(failure) if failure.class == Class::Outage => return Err(failure),
                // The topic is gone, or no longer the Pipe's to read, which makes its letters unverifiable.
                Err(_) => {}
            }
        }
        let new = Vec::from_iter(
            partitions.iter().filter(|it| self.partitions.binary_search(it).is_err()).cloned(),
        );
        let from = self.oldest.map_or(StartAt::Earliest, StartAt::Time);
        for (partition, offset) in cluster.offsets_at(&new, from)? {
            lock(evidence).begin(self.number(partition), offset);
        }
        (self.partitions, self.listed_at) = (Vec::from_iter(partitions), Some(Instant::now()));
        Ok(())
    }

    fn number(&mut self, partition: TopicPartition) -> u32 {
        let next = self.numbers.len() as u32;
        *self.numbers.entry(partition).or_insert(next)
    }

    fn origin(&mut self, at: Position<&str>, record: &RawRecord) -> Origin {
        Origin {
            partition: self.number((at.topic.to_owned(), at.partition)),
            offset: at.offset,
            timestamp: record.timestamp.unwrap_or(-1),
            key: key_digest(record),
        }
    }

    /// Whether a request drops the record, which then supersedes nothing.
    fn is_skipped(&self, at: Position<&str>) -> bool {
        let mut skips = self.context.pipe.spec.requests.iter().filter_map(|it| it.skip.as_ref());
        skips.any(|it| {
            (it.offset, it.partition, it.topic.as_str()) == (at.offset, at.partition, at.topic)
        })
    }
}

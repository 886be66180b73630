//! Reads topics from outside any group: nothing is joined and nothing is committed.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use penstock_crds::{KafkaConnection, StartAt};
use penstock_kafka::{
    Consumer, ConsumerSettings, Event, Offsets, RawBatch, TopicPartition, denies_group, timed_out,
};
use penstock_manifest::Secrets;
use penstock_net::{Class, Failure};
use tokio::runtime::Handle;

use crate::offsets::{Cluster, Topics};

const POLL: Duration = Duration::from_millis(100);
const POLL_BYTES: usize = 64 << 10;
const PREFETCH_BYTES: usize = 16 << 20;
/// Long enough for the other brokers of a list to be tried.
const FAILURE_TIMEOUT: Duration = Duration::from_secs(3);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Selection {
    pub topics: Vec<String>,
    pub partition: Option<i32>,
    pub start: Start,
    /// Otherwise reading ends at what each partition held at the start.
    pub follow: bool,
}

#[derive(Clone, Copy)]
pub enum Start {
    At(StartAt),
    Offset(i64),
    /// This many offsets before each partition's end.
    Last(u32),
}

pub enum Next {
    Records(TopicPartition, RawBatch),
    /// Nothing came for a moment.
    Idle,
    End,
}

pub struct Reader {
    consumer: Consumer,
    events: VecDeque<Event>,
    follow: bool,
    /// Where to start the partitions that are not yet assigned.
    starts: Offsets,
    ends: Offsets,
    /// The assigned partitions that have not reached their end. Unless it follows, it reads one topic after another.
    open: Vec<TopicPartition>,
    heard_at: Instant,
}

impl Reader {
    /// Unlike a Pipe, it gives up on a cluster that it cannot reach.
    pub fn open(
        kafka: &KafkaConnection,
        secrets: &Secrets,
        runtime: Handle,
        selection: &Selection,
    ) -> Result<Self, Failure> {
        let follow = selection.follow;
        let mut consumer = Consumer::standalone(&ConsumerSettings {
            connection: kafka,
            secrets,
            runtime,
            group: "penstock.peek",
            prefetch_bytes: PREFETCH_BYTES,
            is_bounded: !follow,
            reports_ends: !follow,
            is_silent: true,
        })?;
        connect(&mut consumer, selection.topics.first().filter(|topic| !topic.starts_with('^')))?;
        let (starts, ends) = bounds(&Cluster(consumer.client()), selection)?;
        Ok(Self {
            consumer,
            events: VecDeque::new(),
            follow,
            starts,
            ends,
            open: Vec::new(),
            heard_at: Instant::now(),
        })
    }

    pub fn read(&mut self) -> Result<Next, Failure> {
        if self.open.is_empty() && !self.assign_more()? {
            return Ok(Next::End);
        }
        if self.events.is_empty() {
            let mut events = Vec::new();
            self.consumer.poll(POLL_BYTES, POLL, &mut events);
            self.events = events.into();
        }
        match self.events.pop_front() {
            Some(Event::Records(partition, batch)) => Ok(self.up_to_end(partition, batch)),
            Some(Event::End(partition)) => {
                self.open.retain(|open| *open != partition);
                Ok(Next::Idle)
            }
            // librdkafka would go on past the place.
            Some(Event::FetchFailed((topic, partition), offset, failure)) => {
                let message =
                    format!("{topic} partition {partition} offset {offset}: {}", failure.message);
                Err(Failure { message, ..failure })
            }
            Some(Event::Error(failure) | Event::Fatal(failure))
                if failure.class != Class::Outage && !denies_group(&failure) =>
            {
                Err(failure)
            }
            _ if !self.follow && self.heard_at.elapsed() > SILENCE_TIMEOUT => {
                Err(silence(&self.consumer))
            }
            _ => Ok(Next::Idle),
        }
    }

    fn up_to_end(&mut self, partition: TopicPartition, mut batch: RawBatch) -> Next {
        self.heard_at = Instant::now();
        let end = self.ends.get(&partition).copied().filter(|_| !self.follow);
        if let Some(end) = end.filter(|&end| batch.offset(batch.len() - 1) + 1 >= end) {
            self.open.retain(|open| *open != partition);
            batch = batch.iter_from(0).take_while(|record| record.offset < end).collect();
        }
        Next::Records(partition, batch)
    }

    fn assign_more(&mut self) -> Result<bool, Failure> {
        self.starts.retain(|partition, start| self.follow || *start < self.ends[partition]);
        let Some((topic, _)) = self.starts.keys().next().cloned() else { return Ok(false) };
        let chosen = self.starts.extract_if(.., |(other, _), _| self.follow || *other == topic);
        let chosen: Vec<_> = chosen.map(|(partition, start)| (partition, Some(start))).collect();
        self.open = chosen.iter().map(|(partition, _)| partition.clone()).collect();
        self.heard_at = Instant::now();
        self.consumer.assign(&chosen).map(|()| true)
    }
}

/// Waits for a first answer, and says why there is none sooner and better than a timeout would.
fn connect(consumer: &mut Consumer, topic: Option<&String>) -> Result<(), Failure> {
    let (started, mut wait) = (Instant::now(), POLL * 5);
    loop {
        // Failures of the connection become known only by polling.
        consumer.poll(POLL_BYTES, POLL / 10, &mut Vec::new());
        let timeout = match consumer.client().failure() {
            Some(failure) if failure.class == Class::Misconfiguration => Duration::ZERO,
            Some(_) => FAILURE_TIMEOUT,
            None => SILENCE_TIMEOUT,
        };
        if started.elapsed() >= timeout {
            return Err(silence(consumer));
        }
        if consumer.client().topics(topic.map(String::as_str), wait).is_ok() {
            consumer.client().clear_failure();
            return Ok(());
        }
        wait += POLL * 5;
    }
}

fn silence(consumer: &Consumer) -> Failure {
    consumer.client().failure().unwrap_or_else(timed_out)
}

/// Where each selected partition is to start, and where it ends now.
fn bounds(cluster: &Cluster<'_>, selection: &Selection) -> Result<(Offsets, Offsets), Failure> {
    let mut partitions = cluster.partitions(&Topics::new(&selection.topics)?)?;
    let (count, topics) = (partitions.len(), selection.topics.join(", "));
    partitions.retain(|(_, number)| selection.partition.is_none_or(|wanted| wanted == *number));
    if partitions.is_empty() {
        return Err(match count {
            0 => Failure::misconfiguration(
                "TopicMissing",
                format!("no topic matches {topics}"),
                "check the pattern",
            ),
            _ => Failure::misconfiguration(
                "PartitionMissing",
                format!("{topics} has no such partition"),
                format!("it has {count}, numbered from 0"),
            ),
        });
    }
    let place = if let Start::At(place) = selection.start { place } else { StartAt::Earliest };
    let mut starts = cluster.offsets_at(&partitions, place)?;
    let ends = cluster.offsets_at(&partitions, StartAt::Latest)?;
    for (partition, start) in &mut starts {
        let wanted = match selection.start {
            Start::At(_) => *start,
            Start::Offset(offset) => offset,
            Start::Last(count) => ends[partition] - i64::from(count),
        };
        // Out of range, librdkafka would start again from the earliest.
        *start = wanted.min(ends[partition]).max(*start);
    }
    Ok((starts, ends))
}

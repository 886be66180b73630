//! Reads topics from outside any group: nothing is joined and nothing is committed.

use std::time::{Duration, Instant};

use penstock_crds::{KafkaConnection, StartAt};
use penstock_manifest::Secrets;
use penstock_net::{Class, Failure};
use rdkafka::{
    Message, Offset,
    consumer::{BaseConsumer, Consumer},
    error::{KafkaError, RDKafkaErrorCode as Code},
};
use tokio::runtime::Handle;

use crate::{
    kafka::{self, Context, classify},
    record::{Position, RawRecord},
    source::{
        cluster::{Cluster, Offsets, classified, list_of},
        topics::Topics,
    },
};

const POLL: Duration = Duration::from_millis(100);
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
    Record(Position<String>, RawRecord),
    /// Nothing came for a moment.
    Idle,
    End,
}

pub struct Reader {
    consumer: BaseConsumer<Context>,
    follow: bool,
    /// Where to start the partitions that are not yet assigned.
    starts: Offsets,
    ends: Offsets,
    /// The assigned partitions that have not reached their end. They are all of one topic, because the news that a
    /// partition has ended does not name its topic.
    open: Vec<i32>,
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
        let mut config = kafka::client_config(kafka, secrets)?;
        config
            // librdkafka wants a name even to be assigned partitions.
            .set("group.id", "penstock.peek")
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", (!selection.follow).to_string())
            .set("auto.offset.reset", "earliest")
            .set("queued.max.messages.kbytes", "8192")
            .set("fetch.queue.backoff.ms", "10")
            .set("fetch.wait.max.ms", "100");
        let consumer = classified(
            config.create_with_context(Context::new(kafka, secrets, runtime)?.silent()),
        )?;
        connect(&consumer, selection.topics.first().filter(|topic| !topic.starts_with('^')))?;
        let (starts, ends) = bounds(&Cluster(&consumer), selection)?;
        Ok(Self {
            consumer,
            follow: selection.follow,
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
        let message = match self.consumer.poll(POLL) {
            Some(Ok(message)) => message,
            Some(Err(KafkaError::PartitionEOF(partition))) => {
                self.open.retain(|&open| open != partition);
                return Ok(Next::Idle);
            }
            other => return self.check(other.and_then(Result::err)).map(|()| Next::Idle),
        };
        self.heard_at = Instant::now();
        let (partition, offset) =
            ((message.topic().to_owned(), message.partition()), message.offset());
        let end = self.ends.get(&partition).copied().filter(|_| !self.follow).unwrap_or(i64::MAX);
        if offset + 1 >= end {
            self.open.retain(|&open| open != partition.1);
        }
        let position = Position { topic: partition.0, partition: partition.1, offset };
        Ok(if offset < end {
            Next::Record(position, kafka::raw_record(&message))
        } else {
            Next::Idle
        })
    }

    fn assign_more(&mut self) -> Result<bool, Failure> {
        self.starts.retain(|partition, start| self.follow || *start < self.ends[partition]);
        let Some((topic, _)) = self.starts.keys().next().cloned() else { return Ok(false) };
        let chosen: Offsets =
            self.starts.extract_if(.., |(other, _), _| self.follow || *other == topic).collect();
        self.open = chosen.keys().map(|(_, partition)| *partition).collect();
        self.heard_at = Instant::now();
        let list =
            list_of(chosen.iter().map(|(partition, &start)| (partition, Offset::Offset(start))));
        classified(self.consumer.assign(&list)).map(|()| true)
    }

    fn check(&self, error: Option<KafkaError>) -> Result<(), Failure> {
        // The group is never used, so no right to it is needed.
        let error = error
            .filter(|error| error.rdkafka_error_code() != Some(Code::GroupAuthorizationFailed));
        match error.as_ref().map(classify) {
            Some(failure) if failure.class != Class::Outage => Err(failure),
            _ if !self.follow && self.heard_at.elapsed() > SILENCE_TIMEOUT => {
                Err(silence(&self.consumer))
            }
            _ => Ok(()),
        }
    }
}

/// Waits for a first answer, and says why there is none sooner and better than a timeout would.
fn connect(consumer: &BaseConsumer<Context>, topic: Option<&String>) -> Result<(), Failure> {
    let (started, mut wait) = (Instant::now(), POLL * 5);
    loop {
        // This also fetches an OAuth token.
        while consumer.poll(POLL / 10).is_some() {}
        let trouble = consumer.context().trouble();
        let patience = match &trouble {
            Some(trouble) if trouble.class == Class::Misconfiguration => Duration::ZERO,
            Some(_) => FAILURE_TIMEOUT,
            None => SILENCE_TIMEOUT,
        };
        if started.elapsed() >= patience {
            return Err(silence(consumer));
        }
        if consumer.fetch_metadata(topic.map(String::as_str), wait).is_ok() {
            consumer.context().clear();
            return Ok(());
        }
        wait += POLL * 5;
    }
}

fn silence(consumer: &BaseConsumer<Context>) -> Failure {
    consumer
        .context()
        .trouble()
        .unwrap_or_else(|| classify(&KafkaError::Global(Code::OperationTimedOut)))
}

/// Where each selected partition is to start, and where it ends now.
fn bounds(
    cluster: &Cluster<Context>,
    selection: &Selection,
) -> Result<(Offsets, Offsets), Failure> {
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

//! Dead letters: the original record, and headers that say where it was and why it failed.

mod log_limit;

use std::{
    slice,
    sync::{Mutex, PoisonError},
    time::Instant,
};

use penstock_manifest::{Secrets, ValidatedPipe};
use penstock_net::{Class, Failure};

use self::log_limit::LogLimit;
use crate::{
    kafka::{AfterRefusal, Delivery, Inspector, Message, Producer},
    progress::{DeadLetter, SinkSet, sinks_in},
    record::{Position, RawRecord},
    sink::{Reply, Verdict},
};

const PIPE: &str = "penstock.pipe";
const TOPIC: &str = "penstock.topic";
const PARTITION: &str = "penstock.partition";
const OFFSET: &str = "penstock.offset";
const TIMESTAMP: &str = "penstock.timestamp";
const SINKS: &str = "penstock.sinks";
const STAGE: &str = "penstock.stage";
const ERROR: &str = "penstock.error";
const HEADERS: [&str; 8] = [PIPE, TOPIC, PARTITION, OFFSET, TIMESTAMP, SINKS, STAGE, ERROR];

/// Keeps a letter close to its record's size, whatever a service answered.
const MAX_ERROR_BYTES: usize = 1000;

/// Above the level that producers use by default, which leaves some room for the added headers.
const ZSTD: [(&str, &str); 2] = [("compression.codec", "zstd"), ("compression.level", "6")];

const FAILED: &str = "DeadLetterFailed";
const UNCOMPACT: &str = "set the topic's cleanup.policy to delete, or name another topic";

/// Writes and reads the headers of one Pipe's letters.
#[derive(Clone)]
pub struct DeadLetterHeaders {
    pipe: String,
    sinks: Vec<String>,
}

impl DeadLetterHeaders {
    pub fn of(pipe: &ValidatedPipe) -> Self {
        Self {
            pipe: pipe.id(),
            sinks: pipe.spec.sinks.iter().map(|sink| sink.name.clone()).collect(),
        }
    }

    /// The values of `HEADERS`.
    fn address(&self, DeadLetter { record, cause }: &DeadLetter) -> [String; HEADERS.len()] {
        let position = record.position();
        let mut error = cause.failure.message.clone();
        error.extend(cause.failure.detail.iter().flat_map(|detail| [": ", detail]));
        error.truncate(error.floor_char_boundary(MAX_ERROR_BYTES));
        [
            self.pipe.clone(),
            position.topic.into(),
            position.partition.to_string(),
            position.offset.to_string(),
            record.raw.timestamp.map(|timestamp| timestamp.to_string()).unwrap_or_default(),
            self.missed_by(cause.missed),
            cause.stage.into(),
            error,
        ]
    }

    fn missed_by(&self, sinks: SinkSet) -> String {
        sinks_in(sinks).map(|sink| self.sinks[sink].as_str()).collect::<Vec<_>>().join(",")
    }

    /// A sink that a letter of this Pipe is for, and that the Pipe no longer has.
    pub fn unknown_sink<'a>(&self, letter: &'a RawRecord) -> Option<&'a str> {
        self.missed(letter)?.find_map(Result::err)
    }

    /// If the letter is this Pipe's, the sinks that missed it: each one's place, or its name if it has none.
    fn missed<'a>(
        &self,
        letter: &'a RawRecord,
    ) -> Option<impl Iterator<Item = Result<usize, &'a str>>> {
        text(letter, PIPE).filter(|&pipe| pipe == self.pipe)?;
        let place = |name: &'a str| self.sinks.iter().position(|sink| sink == name).ok_or(name);
        Some(text(letter, SINKS)?.split(',').map(place))
    }

    /// Makes a letter of this Pipe its original record again, and returns where it was and the sinks that missed it.
    pub fn open(&self, letter: &mut RawRecord) -> Option<(Position<String>, SinkSet)> {
        let missed = self.missed(letter)?.flatten().fold(0, |sinks, sink| sinks | 1 << sink);
        let text = |name| text(letter, name);
        let (partition, offset) = (text(PARTITION)?.parse().ok()?, text(OFFSET)?.parse().ok()?);
        let position = Position { topic: text(TOPIC)?.to_owned(), partition, offset };
        letter.timestamp = text(TIMESTAMP).and_then(|timestamp| timestamp.parse().ok());
        // Only the last of each: the record may have been another Pipe's dead letter to begin with.
        for name in HEADERS {
            if let Some(at) = letter.headers.iter().rposition(|header| header.name == name) {
                letter.headers.remove(at);
            }
        }
        Some((position, missed))
    }
}

fn text<'a>(letter: &'a RawRecord, header: &str) -> Option<&'a str> {
    str::from_utf8(letter.header(header)?).ok()
}

pub struct DeadLetterProducer {
    topic: String,
    envelope: DeadLetterHeaders,
    producer: Producer,
    /// For a letter that is otherwise too large, as its record may have fitted the source only under zstd.
    zstd_producer: Producer,
    inspector: Inspector,
    log: Mutex<LogLimit>,
}

impl DeadLetterProducer {
    pub fn new(pipe: &ValidatedPipe, topic: &str, secrets: &Secrets, memory: usize) -> Self {
        let mut with_zstd = pipe.kafka.clone();
        with_zstd.properties.retain(|name, _| !name.contains("compression."));
        with_zstd.properties.extend(ZSTD.map(|(name, value)| (name.into(), value.into())));
        let producer = |kafka| Producer::new(kafka, secrets, memory, AfterRefusal::HoldKey);
        Self {
            topic: topic.into(),
            envelope: DeadLetterHeaders::of(pipe),
            producer: producer(&pipe.kafka),
            zstd_producer: producer(&with_zstd),
            inspector: Inspector::new(&pipe.kafka, secrets),
            log: Mutex::default(),
        }
    }

    pub async fn post(&self, letters: &[DeadLetter]) -> Reply {
        if let Err(failure) = self.check_topic().await {
            return Reply::Failed(self.unwritten(failure));
        }
        let addresses: Vec<_> =
            letters.iter().map(|letter| self.envelope.address(letter)).collect();
        let messages = letters.iter().zip(&addresses).map(|(letter, address)| {
            let raw = &letter.record.raw;
            let added = HEADERS.into_iter().zip(address.iter().map(|value| Some(value.as_bytes())));
            Message {
                topic: &self.topic,
                key: raw.key.as_deref(),
                partition_key: None,
                value: raw.value.as_deref(),
                // The time of writing, so that retention gives an old record's letter its full term.
                timestamp: None,
                headers: raw.header_pairs().chain(added).collect(),
            }
        });
        let messages: Vec<_> = messages.collect();
        let deliveries = self.write(&messages).await;
        let verdict = |(letter, delivery): (&DeadLetter, Delivery)| match delivery {
            Delivery::Written => {
                self.log(letter);
                Verdict::Accepted
            }
            Delivery::Failed(failure) => Verdict::Failed(self.unwritten(failure)),
            Delivery::Unsent => Verdict::Unsent,
        };
        Reply::Each(letters.iter().zip(deliveries).map(verdict).collect())
    }

    async fn check_topic(&self) -> Result<(), Failure> {
        if !self.inspector.config(&self.topic).await?.compacts() {
            return Ok(());
        }
        self.inspector.doubt(&self.topic).await;
        Err(Failure::misconfiguration(
            FAILED,
            "the topic is compacted, and would keep only the last letter of each key",
            UNCOMPACT,
        ))
    }

    async fn write(&self, messages: &[Message<'_>]) -> Vec<Delivery> {
        let mut deliveries = self.producer.send(messages).await;
        for (message, delivery) in messages.iter().zip(&mut deliveries) {
            if matches!(delivery, Delivery::Failed(failure) if failure.reason == "RecordTooLarge") {
                match self.zstd_producer.send(slice::from_ref(message)).await.remove(0) {
                    // The broker may not take zstd, and the first refusal says what to change.
                    Delivery::Failed(failure) if failure.class != Class::Outage => {}
                    retried => *delivery = retried,
                }
            }
        }
        deliveries
    }

    fn unwritten(&self, failure: Failure) -> Failure {
        let message = format!(
            "a dead letter cannot be written to {} (spec.deadLetter.topic): {}",
            self.topic, failure.message
        );
        // The usual fix is a setting of the Kafka sink's.
        let fix = if failure.reason == "RecordRefused" { UNCOMPACT.into() } else { failure.fix };
        Failure { reason: FAILED, message, fix, ..failure }
    }

    /// Gives the record's position and the failure's message, never its detail, which may quote the record.
    fn log(&self, DeadLetter { record, cause }: &DeadLetter) {
        let Failure { reason, message, .. } = &cause.failure;
        let mut limit = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(remark) = limit.admit(reason, Instant::now()) else { return };
        tracing::warn!(
            reason,
            stage = cause.stage,
            sinks = self.envelope.missed_by(cause.missed),
            "{} is a dead letter in {}: {message}{remark}",
            record.position(),
            self.topic
        );
    }
}

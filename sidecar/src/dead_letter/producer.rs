//! Writes dead letters to their topic.

use std::{
    slice,
    sync::{Mutex, PoisonError},
    time::Instant,
};

use penstock_kafka::{AfterRefusal, Delivery, Inspector, Message, Producer};
use penstock_manifest::{Secrets, ValidatedPipe};
use penstock_net::{Class, Failure};

use super::{DeadLetter, DeadLetterHeaders, headers::HEADERS, log_limit::LogLimit};
use crate::sink::{Reply, Verdict};

/// Above the level that producers use by default, which leaves some room for the added headers.
const ZSTD: [(&str, &str); 2] = [("compression.codec", "zstd"), ("compression.level", "6")];

const FAILED: &str = "DeadLetterFailed";
const UNCOMPACT: &str = "set the topic's cleanup.policy to delete, or name another topic";

pub struct DeadLetterProducer {
    topic: String,
    headers: DeadLetterHeaders,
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
            headers: DeadLetterHeaders::of(pipe),
            producer: producer(&pipe.kafka),
            zstd_producer: producer(&with_zstd),
            inspector: Inspector::new(&pipe.kafka, secrets),
            log: Mutex::default(),
        }
    }

    pub async fn produce(&self, letters: &[DeadLetter]) -> Reply {
        if let Err(failure) = self.check_topic().await {
            return Reply::Failed(self.unwritten(failure));
        }
        let added: Vec<_> = letters.iter().map(|letter| self.headers.values(letter)).collect();
        let messages = letters.iter().zip(&added).map(|(letter, values)| {
            let raw = letter.record().raw;
            let added = HEADERS.into_iter().zip(values.iter().map(|value| Some(value.as_bytes())));
            Message {
                topic: &self.topic,
                key: raw.key,
                partition_key: None,
                value: raw.value,
                // The time of writing, so that retention gives an old record's letter its full term.
                timestamp: None,
                headers: raw.headers.chain(added).collect(),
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
    fn log(&self, dead_letter: &DeadLetter) {
        let (record, cause) = (dead_letter.record(), &dead_letter.cause);
        let Failure { reason, message, .. } = &cause.failure;
        let mut limit = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(remark) = limit.admit(reason, Instant::now()) else { return };
        tracing::warn!(
            reason,
            stage = cause.stage,
            sinks = self.headers.missed_by(cause.missed),
            "{} is a dead letter in {}: {message}{remark}",
            record.position(),
            self.topic
        );
    }
}

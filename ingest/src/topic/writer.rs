//! Writes to one topic, and knows when that cannot work, so that a client is told at once.

use std::{pin::pin, sync::Arc, time::Duration};

use penstock_crds::report::Stuck;
use penstock_kafka::{Delivery, Inspector, Producer, TopicConfig, timed_out};
use penstock_net::{Class, Failure};
use tokio::{
    sync::{Mutex, Notify},
    time::{sleep, timeout},
};

use super::batch::Batch;
use crate::{
    checked::Checked,
    limits::SERVICE_TIME,
    refusal::{Reason, Refusal},
};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);
/// The least and the most time between two lookups of the topic.
const LOOKUP_PAUSE: Duration = Duration::from_secs(1);
const LOOKUP_EVERY: Duration = Duration::from_secs(10);
/// A write that takes longer has the topic looked up.
const SLOW_WRITE: Duration = Duration::from_millis(500);
/// With no traffic, nothing would show that a write works again.
const WRITE_FAILURE_LIFETIME: Duration = Duration::from_secs(60);

pub struct Writer {
    topic: String,
    has_keys: bool,
    /// Its own, since a producer's next round waits for its last, and one topic's outage must not stop another.
    producer: Producer,
    inspector: Arc<Inspector>,
    lookup: Checked<TopicConfig>,
    wants_lookup: Notify,
    /// What only a write can find out, such as too few in-sync replicas or a missing ACL.
    writes: Checked<()>,
    /// While writes fail, only the request that holds this tries one.
    trial: Mutex<()>,
}

/// How long a write waits for Kafka.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    /// The client waits for an answer. The records may still be written after it is told that they were not.
    Brief,
    /// For as long as the producer retries, which it does without duplicates.
    Full,
}

impl Writer {
    pub fn new(topic: &str, has_keys: bool, producer: Producer, inspector: Arc<Inspector>) -> Self {
        Self {
            topic: topic.into(),
            has_keys,
            producer,
            inspector,
            lookup: Checked::default(),
            wants_lookup: Notify::new(),
            writes: Checked::default(),
            trial: Mutex::default(),
        }
    }

    pub async fn watch(&self) {
        loop {
            let (was_failing, found) = (self.lookup.failure().is_some(), self.look_up().await);
            let is_failing = found.is_err();
            self.lookup.set(found.map_err(|failure| self.explain(failure)));
            // A failed lookup explains the writes that failed beside it.
            self.writes.expire(if was_failing { Duration::ZERO } else { WRITE_FAILURE_LIFETIME });
            sleep(LOOKUP_PAUSE).await;
            if !is_failing {
                _ = timeout(LOOKUP_EVERY, self.wants_lookup.notified()).await;
            }
        }
    }

    async fn look_up(&self) -> Result<TopicConfig, Failure> {
        self.inspector.reach(&self.topic, LOOKUP_TIMEOUT).await?;
        let config = self.inspector.config(&self.topic).await?;
        if config.compacts() && !self.has_keys {
            let message = "it is compacted, and so refuses records without a key";
            return Err(Failure::misconfiguration("KeyMissing", message, "set its keyExpression"));
        }
        Ok(config)
    }

    pub async fn config(&self) -> Result<TopicConfig, Failure> {
        timeout(SERVICE_TIME, self.lookup.get()).await.map_err(|_| timed_out())?
    }

    pub fn is_reachable(&self) -> bool {
        self.lookup.latest().is_some_and(|found| found.is_ok())
    }

    pub fn stuck(&self) -> Option<Stuck> {
        self.lookup.stuck().or_else(|| self.writes.stuck())
    }

    /// Ends once all in-sync replicas have the whole batch. After a refusal, the batch holds what is left to write.
    pub async fn write(&self, batch: &mut Batch, patience: Patience) -> Result<(), Refusal> {
        while !batch.is_written() {
            if let Some(failure) = self.lookup.failure() {
                return Err(Refusal::unavailable(&failure));
            }
            let trial = self
                .writes
                .failure()
                .map(|failure| self.trial.try_lock().map_err(|_| Refusal::unavailable(&failure)));
            let trial = trial.transpose()?;
            let deliveries = self.send(batch, patience).await.map_err(|failure| (0, failure));
            match deliveries.and_then(|deliveries| batch.settle(deliveries)) {
                Ok(()) if trial.is_some() => self.writes.set(Ok(())),
                Ok(()) => {}
                Err((index, failure)) if failure.class == Class::BadRecord => {
                    let message =
                        format!("{}; others beside it may have been written", failure.message);
                    return Err(Reason::RecordRefused.because(message).at(index));
                }
                Err((_, failure)) => {
                    let refusal = Refusal::unavailable(&failure);
                    let cause = self.lookup.failure().unwrap_or_else(|| self.explain(failure));
                    self.writes.set(Err(cause));
                    self.wants_lookup.notify_one();
                    return Err(refusal);
                }
            }
        }
        Ok(())
    }

    async fn send(&self, batch: &Batch, patience: Patience) -> Result<Vec<Delivery>, Failure> {
        let messages = batch.next_chunk(&self.topic);
        let mut sent = pin!(self.producer.send(&messages));
        if let Ok(deliveries) = timeout(SLOW_WRITE, &mut sent).await {
            return Ok(deliveries);
        }
        self.wants_lookup.notify_one();
        tokio::select! {
            biased;
            deliveries = sent => Ok(deliveries),
            failure = self.lookup.failed(), if patience == Patience::Brief => Err(failure),
            () = sleep(SERVICE_TIME - SLOW_WRITE), if patience == Patience::Brief => {
                Err(timed_out().with_fix("if that lasts, check the topic's leaders and in-sync replicas"))
            }
        }
    }

    fn explain(&self, failure: Failure) -> Failure {
        Failure {
            message: format!("cannot write to {}: {}", self.topic, failure.message),
            ..failure
        }
    }
}

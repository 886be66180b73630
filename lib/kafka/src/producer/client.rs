//! One librdkafka producer, and the gathering of its delivery reports.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::{Duration, Instant, SystemTime},
};

use penstock_crds::KafkaConnection;
use penstock_manifest::Secrets;
use penstock_net::{Class, Failure, SecretWatch};
use rdkafka::{
    ClientConfig, ClientContext,
    config::RDKafkaLogLevel,
    error::{KafkaError, RDKafkaErrorCode as Code},
    message::{Header, OwnedHeaders},
    producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext},
};
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, oneshot},
};

use super::{
    Message,
    backlog::Report,
    partition::PartitionCounts,
    round::{Flush, Round},
};
use crate::{admin, classify::classify, config::client_config, context::Context, secret_watch};

const TIMEOUT_NAMES: &[&str] = &[
    "message.timeout.ms",
    "delivery.timeout.ms",
    "topic.message.timeout.ms",
    "topic.delivery.timeout.ms",
];

/// Each gives way to a property of the user's under any of its names. Validation refuses those that the promises rest on.
const SETTINGS: [(&[&str], &str); 10] = [
    (&["enable.idempotence"], "true"),
    (&["acks"], "all"),
    (&["partitioner"], "murmur2_random"),
    // Its default is twice the linger.
    (&["sticky.partitioning.linger.ms"], "10"),
    (&["compression.codec", "compression.type"], "lz4"),
    (&["batch.size"], "1000000"),
    // Short, because only a delivery report tells status that something is wrong.
    (TIMEOUT_NAMES, "20000"),
    (&["topic.metadata.propagation.max.ms"], "2000"),
    // The topic decides what is too large, and `Producer` bounds the queue.
    (&["message.max.bytes"], "100000000"),
    (&["queue.buffering.max.messages"], "0"),
];

/// librdkafka counts a request's own header and the topic's name towards `batch.size`.
const REQUEST_OVERHEAD: usize = 1024;
const TOKEN_RETRY: Duration = Duration::from_secs(5);
const LONGEST_LINGER_MS: usize = 900_000;

/// Makes a client on first use, and anew after a fatal error or a changed Secret.
pub(super) struct LazyClient {
    connection: KafkaConnection,
    secrets: Secrets,
    current: Mutex<(SecretWatch, Option<Client>)>,
}

impl LazyClient {
    pub fn new(connection: KafkaConnection, secrets: &Secrets) -> Self {
        let current = Mutex::new((secret_watch(&connection, secrets), None));
        Self { connection, secrets: secrets.clone(), current }
    }

    pub fn get(&self) -> Result<Client, Failure> {
        let (watch, current) = &mut *self.current.lock().unwrap_or_else(PoisonError::into_inner);
        let changed = watch.changed();
        let client = match current.take() {
            Some(client) if !changed && client.producer.client().fatal_error().is_none() => client,
            _ => Client::new(&self.connection, &self.secrets)?,
        };
        Ok(current.insert(client).clone())
    }
}

#[derive(Clone)]
pub(super) struct Client {
    pub producer: Arc<BaseProducer<Reports>>,
    counts: Arc<PartitionCounts>,
    /// Locked while a round is flushed, so callers that come meanwhile share the next one.
    round: Arc<tokio::sync::Mutex<Round>>,
}

pub(super) struct Reports(Context);

/// Each queued message holds a share. When the last is dropped, the sender is woken and the room is given back.
pub(super) struct Tally {
    errors: Mutex<Vec<Option<KafkaError>>>,
    done: Option<oneshot::Sender<Vec<Option<KafkaError>>>>,
    _room: OwnedSemaphorePermit,
}

/// Makes librdkafka end a record batch only when it is flushed or full, and returns the bytes that one holds.
fn batch_until_flushed(config: &mut ClientConfig) -> usize {
    let number = |names: &[&str]| names.iter().find_map(|name| config.get(name)?.parse().ok());
    let capacity = number(&["batch.size"]).min(number(&["message.max.bytes"])).unwrap_or(0usize);
    // The linger must be below the timeout, of which 0 means none.
    let linger = number(TIMEOUT_NAMES).unwrap_or(1).wrapping_sub(1).min(LONGEST_LINGER_MS);
    config
        .remove("queue.buffering.max.ms")
        .set("linger.ms", linger.to_string())
        .set("batch.num.messages", "1000000");
    capacity.saturating_sub(REQUEST_OVERHEAD)
}

/// Gives the producer an OAuth token if it uses any, and returns when the next is due.
///
/// rdkafka's own answer to librdkafka's request for a token cannot carry SASL extensions, so that request is ignored.
fn renew_token(producer: &BaseProducer<Reports>) -> Option<SystemTime> {
    let token = producer.context().0.wait_for_token()?;
    let now = SystemTime::now();
    let life = token.as_ref().ok().and_then(|token| token.ends.duration_since(now).ok());
    admin::set_token(producer.client(), token);
    Some(now + life.map_or(TOKEN_RETRY, |life| life * 4 / 5))
}

impl Client {
    fn new(connection: &KafkaConnection, secrets: &Secrets) -> Result<Self, Failure> {
        let mut config = client_config(connection, secrets)?;
        for (names, value) in SETTINGS {
            if names.iter().all(|name| config.get(name).is_none()) {
                config.set(names[0], value);
            }
        }
        let round = Round::new(batch_until_flushed(&mut config));
        let reports = Reports(Context::new(connection, secrets, Handle::current())?);
        let producer: Arc<BaseProducer<_>> =
            Arc::new(config.create_with_context(reports).map_err(|it| classify(&it))?);
        let polled = producer.clone();
        // The thread outlives every other holder, so that closing, which blocks, happens here too.
        let poll = move || {
            let mut token_due = Some(SystemTime::UNIX_EPOCH);
            while Arc::strong_count(&polled) > 1 {
                if token_due.is_some_and(|due| due <= SystemTime::now()) {
                    token_due = renew_token(&polled);
                }
                // If this thread died, every write would wait for ever. The panic fails only its own report.
                let _ = catch_unwind(AssertUnwindSafe(|| polled.poll(Duration::from_secs(1))));
            }
        };
        let spawned = thread::Builder::new().name("producer".into()).spawn(poll);
        spawned.map_err(|error| {
            Failure::outage("KafkaUnavailable", format!("cannot start a producer: {error}"))
        })?;
        Ok(Self { producer, counts: Arc::default(), round: Arc::new(round.into()) })
    }

    pub async fn partitions(&self, messages: &[Message<'_>]) -> Vec<Result<Option<i32>, Failure>> {
        let partitions = self.counts.choose(&self.producer, messages).await;
        partitions.into_iter().map(|it| it.map_err(|error| self.explain(&error))).collect()
    }

    /// Writes those of the `offered` messages that the current round has room for, which may be none.
    pub async fn write(
        &self,
        messages: &[Message<'_>],
        partitions: &[Option<i32>],
        offered: &[usize],
        room: OwnedSemaphorePermit,
    ) -> Vec<Report> {
        let mut round = self.round.lock().await;
        let mut admitted = offered.to_vec();
        admitted.retain(|&index| round.admits(partitions[index], messages[index].wire_size()));
        let (done, reported) = oneshot::channel();
        // A message counts as unwritten until its report says otherwise.
        let errors = Mutex::new(vec![Some(KafkaError::Canceled); admitted.len()]);
        let tally = Arc::new(Tally { errors, done: Some(done), _room: room });
        for (place, &index) in admitted.iter().enumerate() {
            let share = Box::new((tally.clone(), place));
            if let Err((error, _)) =
                self.producer.send(record(&messages[index], partitions[index], share))
            {
                tally.set(place, Some(error));
            }
        }
        let flush = round.join(Instant::now());
        drop((tally, round));
        match flush {
            Flush::Now => self.flush().await,
            // In a task of its own, since this caller may stop waiting.
            Flush::At(time) => {
                let client = self.clone();
                tokio::spawn(async move {
                    tokio::time::sleep_until(time.into()).await;
                    client.flush().await;
                });
            }
            Flush::Arranged => {}
        }
        let errors = reported.await.expect("a tally reports when it is dropped");
        if !errors.is_empty() && errors.iter().all(Option::is_none) {
            self.producer.context().0.clear();
        }
        let report = |(index, error): (usize, Option<KafkaError>)| {
            let failure = error.map(|error| self.explain(&error));
            if failure.as_ref().is_some_and(|it| it.class != Class::BadRecord) {
                self.counts.forget(messages[index].topic);
            }
            (index, failure.map_or(Ok(()), Err))
        };
        admitted.into_iter().zip(errors).map(report).collect()
    }

    /// Sends the round off, unless another caller has. The lock is fair, so callers that were waiting join it first.
    async fn flush(&self) {
        let mut round = self.round.clone().lock_owned().await;
        if round.end(Instant::now()) {
            let producer = self.producer.clone();
            tokio::task::spawn_blocking(move || {
                admin::flush(producer.client());
                drop(round);
            });
        }
    }

    /// It leaves the topic unnamed, since a record may have given the name.
    pub fn explain(&self, error: &KafkaError) -> Failure {
        let failure = || self.producer.context().0.failure();
        let cause = match error.rdkafka_error_code() {
            Some(Code::MessageTimedOut) => failure(),
            Some(Code::Fatal | Code::PurgeQueue) => {
                let fatal = self.producer.client().fatal_error();
                fatal.map(|(code, _)| classify(&KafkaError::MessageProduction(code)))
            }
            _ if matches!(error, KafkaError::MetadataFetch(_)) => failure(),
            _ => None,
        };
        cause.unwrap_or_else(|| classify(error))
    }
}

type Share = Box<(Arc<Tally>, usize)>;

fn record<'a>(
    message: &Message<'a>,
    partition: Option<i32>,
    share: Share,
) -> BaseRecord<'a, [u8], [u8], Share> {
    let headers = (!message.headers.is_empty()).then(|| {
        let none = OwnedHeaders::new_with_capacity(message.headers.len());
        message
            .headers
            .iter()
            .fold(none, |headers, &(key, value)| headers.insert(Header { key, value }))
    });
    let &Message { topic, key, value: payload, timestamp, .. } = message;
    BaseRecord { topic, partition, key, payload, timestamp, headers, delivery_opaque: share }
}

impl Tally {
    fn set(&self, place: usize, error: Option<KafkaError>) {
        self.errors.lock().unwrap_or_else(PoisonError::into_inner)[place] = error;
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        let errors = std::mem::take(self.errors.get_mut().unwrap_or_else(PoisonError::into_inner));
        // The sender may have stopped waiting.
        self.done.take().map(|done| done.send(errors));
    }
}

impl ProducerContext for Reports {
    type DeliveryOpaque = Share;

    fn delivery(&self, result: &DeliveryResult<'_>, share: Share) {
        share.0.set(share.1, result.as_ref().err().map(|(error, _)| error.clone()));
    }
}

impl ClientContext for Reports {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, words: &str) {
        self.0.log(level, facility, words);
    }

    fn error(&self, error: KafkaError, words: &str) {
        self.0.error(error, words);
    }
}

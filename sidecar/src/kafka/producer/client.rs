//! One librdkafka producer, and the gathering of its delivery reports.

use std::{
    error::Error,
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::Duration,
};

use penstock_crds::KafkaConnection;
use penstock_manifest::Secrets;
use penstock_net::Failure;
use rdkafka::{
    ClientContext,
    client::OAuthToken,
    config::RDKafkaLogLevel,
    error::{KafkaError, RDKafkaErrorCode as Code},
    message::{Header, OwnedHeaders},
    producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext},
};
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, oneshot},
};

use super::{Message, Written, partition::PartitionCounts};
use crate::kafka::{Context, classify, client_config};

/// Each gives way to a property of the user's under any of its names. Validation refuses those that the promises rest on.
const SETTINGS: [(&[&str], &str); 8] = [
    (&["enable.idempotence"], "true"),
    (&["acks"], "all"),
    (&["partitioner"], "murmur2_random"),
    (&["compression.codec", "compression.type"], "lz4"),
    // Short, because only a delivery report tells status that something is wrong.
    (&["message.timeout.ms", "delivery.timeout.ms"], "20000"),
    (&["topic.metadata.propagation.max.ms"], "2000"),
    // The topic decides what is too large, and `Producer` bounds the queue.
    (&["message.max.bytes"], "100000000"),
    (&["queue.buffering.max.messages"], "0"),
];

#[derive(Clone)]
pub(super) struct Client(Arc<BaseProducer<Reports>>, Arc<PartitionCounts>);

struct Reports(Context);

/// Each queued message holds a share. When the last is dropped, the sender is woken and the room is given back.
struct Tally {
    errors: Mutex<Vec<Option<KafkaError>>>,
    done: Option<oneshot::Sender<Vec<Option<KafkaError>>>>,
    _room: OwnedSemaphorePermit,
}

impl Client {
    pub fn new(connection: &KafkaConnection, secrets: &Secrets) -> Result<Self, Failure> {
        let mut config = client_config(connection, secrets)?;
        for (names, value) in SETTINGS {
            if names.iter().all(|name| config.get(name).is_none()) {
                config.set(names[0], value);
            }
        }
        let reports = Reports(Context::new(connection, secrets, Handle::current())?);
        let producer: Arc<BaseProducer<_>> =
            Arc::new(config.create_with_context(reports).map_err(|it| classify(&it))?);
        let polled = producer.clone();
        // The thread outlives every other holder, so that closing, which blocks, happens here too.
        let poll = move || {
            while Arc::strong_count(&polled) > 1 {
                polled.poll(Duration::from_secs(1));
            }
        };
        let spawned = thread::Builder::new().name("producer".into()).spawn(poll);
        spawned.map_err(|error| {
            Failure::outage("KafkaUnavailable", format!("cannot start a producer: {error}"))
        })?;
        Ok(Self(producer, Arc::default()))
    }

    pub fn is_broken(&self) -> bool {
        self.0.client().fatal_error().is_some()
    }

    pub async fn write(
        &self,
        messages: &[Message<'_>],
        chosen: &[usize],
        room: OwnedSemaphorePermit,
    ) -> Vec<Written> {
        let partitions = self.1.choose(&self.0, messages, chosen).await;
        let (done, reported) = oneshot::channel();
        // A message counts as unwritten until its report says otherwise.
        let errors = Mutex::new(vec![Some(KafkaError::Canceled); chosen.len()]);
        let tally = Arc::new(Tally { errors, done: Some(done), _room: room });
        for (place, (&index, partition)) in chosen.iter().zip(partitions).enumerate() {
            let queued = partition.and_then(|partition| {
                let record = record(&messages[index], Box::new((tally.clone(), place)));
                self.0.send(BaseRecord { partition, ..record }).map_err(|(error, _)| error)
            });
            if let Err(error) = queued {
                tally.set(place, Some(error));
            }
        }
        drop(tally);
        let errors = reported.await.expect("a tally reports when it is dropped");
        if errors.iter().all(Option::is_none) {
            self.0.context().0.clear();
        }
        errors.into_iter().map(|error| error.map_or(Ok(()), |it| Err(self.explain(&it)))).collect()
    }

    /// It leaves the topic unnamed, since a record may have given the name.
    fn explain(&self, error: &KafkaError) -> Failure {
        let cause = match error.rdkafka_error_code() {
            Some(Code::MessageTimedOut) => self.0.context().0.trouble(),
            Some(Code::Fatal | Code::PurgeQueue) => {
                self.0.client().fatal_error().map(|(code, _)| classify(&KafkaError::Global(code)))
            }
            _ if matches!(error, KafkaError::MetadataFetch(_)) => self.0.context().0.trouble(),
            _ => None,
        };
        cause.unwrap_or_else(|| classify(error))
    }
}

type Share = Box<(Arc<Tally>, usize)>;

fn record<'a>(message: &Message<'a>, share: Share) -> BaseRecord<'a, [u8], [u8], Share> {
    let headers = (!message.headers.is_empty()).then(|| {
        let none = OwnedHeaders::new_with_capacity(message.headers.len());
        message
            .headers
            .iter()
            .fold(none, |headers, &(key, value)| headers.insert(Header { key, value }))
    });
    let &Message { topic, key, value: payload, timestamp, .. } = message;
    BaseRecord { topic, partition: None, key, payload, timestamp, headers, delivery_opaque: share }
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
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn log(&self, level: RDKafkaLogLevel, facility: &str, words: &str) {
        self.0.log(level, facility, words);
    }

    fn error(&self, error: KafkaError, words: &str) {
        self.0.error(error, words);
    }

    fn generate_oauth_token(&self, config: Option<&str>) -> Result<OAuthToken, Box<dyn Error>> {
        self.0.generate_oauth_token(config)
    }
}

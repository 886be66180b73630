//! The consumer's settings, and its callbacks.

use std::{
    error::Error,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use penstock_net::Failure;
use rdkafka::{
    ClientConfig, ClientContext, TopicPartitionList,
    client::OAuthToken,
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, ConsumerContext},
    error::KafkaError,
    types::RDKafkaRespErr,
};

use super::{PipeContext, RunMode, cluster::classified, session::Session};
use crate::{budget::Budget, kafka};

/// How long a killed sidecar's partitions wait for their next owner.
const SESSION_TIMEOUT_MS: u64 = 20_000;
const LONGEST_LEASE: Duration = Duration::from_secs(5);
/// About what librdkafka keeps for each fetched record, besides its bytes.
const RECORD_OVERHEAD: usize = 512;
const LZ4_BLOCK: usize = 64 << 10;

pub type GroupConsumer = BaseConsumer<Callbacks>;

pub fn config(context: &PipeContext, group: &str) -> Result<ClientConfig, Failure> {
    let mut config = kafka::client_config(&context.pipe.kafka, &context.secrets)?;
    let budget = Budget::of(&context.pipe.spec);
    let one_fetch = budget.one_fetch().clamp(1000, 16 << 20);
    let half_queue = budget.prefetch() / 2;
    let mut defaults = vec![
        ("group.protocol", "classic".into()),
        ("topic.metadata.refresh.interval.ms", "30000".into()),
        // Half is for payloads, which are all that librdkafka counts, and half for what it keeps beside them.
        ("queued.max.messages.kbytes", (half_queue >> 10).clamp(1, 1 << 20).to_string()),
        ("queued.min.messages", (half_queue / RECORD_OVERHEAD).clamp(1, 1_000_000).to_string()),
        ("fetch.queue.backoff.ms", "5".into()),
        ("fetch.max.bytes", one_fetch.to_string()),
        ("max.partition.fetch.bytes", one_fetch.to_string()),
    ];
    if context.mode != RunMode::Forever {
        // Each question about the end queues behind a fetch that waits for records.
        defaults.push(("fetch.wait.max.ms", "20".into()));
    }
    if config.get("group.protocol") != Some("consumer") {
        let session_timeout = session_timeout_ms(&config);
        defaults.push(("partition.assignment.strategy", "cooperative-sticky".into()));
        defaults.push(("session.timeout.ms", session_timeout.to_string()));
        defaults.push(("heartbeat.interval.ms", (session_timeout / 10).max(1).to_string()));
    }
    for (property, value) in defaults {
        if config.get(property).is_none() {
            config.set(property, value);
        }
    }
    config
        .set("group.id", group)
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        .set("auto.offset.reset", "earliest")
        // It limits no record here. librdkafka refuses a fetch below it, and starts lz4's buffer no larger.
        .set("message.max.bytes", one_fetch.min(LZ4_BLOCK).to_string());
    Ok(config)
}

/// Well within the time for which the group keeps a silent member.
pub fn lease(config: &ClientConfig) -> Duration {
    Duration::from_millis(session_timeout_ms(config) / 3).min(LONGEST_LEASE)
}

fn session_timeout_ms(config: &ClientConfig) -> u64 {
    config
        .get("session.timeout.ms")
        .and_then(|timeout| timeout.parse().ok())
        .unwrap_or(SESSION_TIMEOUT_MS)
}

/// A consumer that never joins its group and never commits.
pub fn standalone(context: &PipeContext, group: &str) -> Result<GroupConsumer, Failure> {
    let consumer: GroupConsumer = classified(
        config(context, group)?.create_with_context(Callbacks::new(context, group, None)?),
    )?;
    // The first poll fetches an OAuth token.
    consumer.poll(Duration::from_millis(10));
    Ok(consumer)
}

/// The session is behind a lock only so that the callbacks can reach it: they run within `poll`, on its own thread.
pub struct Callbacks {
    pub connection: kafka::Context,
    session: Option<Arc<Mutex<Session>>>,
}

pub fn lock(session: &Mutex<Session>) -> MutexGuard<'_, Session> {
    session.lock().expect("a panic ends the consumer's thread")
}

impl Callbacks {
    pub fn new(
        context: &PipeContext,
        group: &str,
        session: Option<Arc<Mutex<Session>>>,
    ) -> Result<Self, Failure> {
        Ok(Self {
            connection: kafka::Context::new(
                &context.pipe.kafka,
                &context.secrets,
                context.runtime.clone(),
            )?
            .in_group(group),
            session,
        })
    }
}

impl ClientContext for Callbacks {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn log(&self, level: RDKafkaLogLevel, facility: &str, words: &str) {
        self.connection.log(level, facility, words);
    }

    fn error(&self, error: KafkaError, words: &str) {
        self.connection.error(error, words);
    }

    fn generate_oauth_token(&self, config: Option<&str>) -> Result<OAuthToken, Box<dyn Error>> {
        self.connection.generate_oauth_token(config)
    }
}

impl ConsumerContext for Callbacks {
    fn rebalance(
        &self,
        consumer: &GroupConsumer,
        event: RDKafkaRespErr,
        partitions: &mut TopicPartitionList,
    ) {
        let Some(mut session) = self.session.as_deref().map(lock) else { return };
        match event {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => {
                session.assigned(consumer, partitions)
            }
            _ => session.revoked(consumer, partitions),
        }
    }
}

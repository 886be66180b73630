//! What a consumer is made from, and librdkafka's settings for it.

use std::time::Duration;

use penstock_crds::KafkaConnection;
use penstock_manifest::Secrets;
use penstock_net::Failure;
use rdkafka::ClientConfig;
use tokio::runtime::Handle;

use super::RECORD_OVERHEAD;
use crate::config::client_config;

/// How long a killed member's partitions wait for their next owner.
const SESSION_TIMEOUT_MS: u64 = 20_000;
const LZ4_BLOCK: usize = 64 << 10;
/// How soon a full queue is looked at again.
pub(super) const QUEUE_BACKOFF_MS: usize = 5;

/// In compressed bytes. `FetchSize` works up to it.
pub(super) fn largest_fetch(prefetch_bytes: usize) -> usize {
    (prefetch_bytes / 8).clamp(1000, 16 << 20)
}

/// The prefetch, and on top of it one decompressed fetch from each broker.
pub(super) fn most_queued_bytes(prefetch_bytes: usize) -> usize {
    4 * prefetch_bytes
}

pub(super) fn queued_records(prefetch_bytes: usize) -> usize {
    (prefetch_bytes / 2 / RECORD_OVERHEAD).clamp(1, 1_000_000)
}

pub struct ConsumerSettings<'a> {
    pub connection: &'a KafkaConnection,
    pub secrets: &'a Secrets,
    /// OAuth tokens are fetched on it.
    pub runtime: Handle,
    /// librdkafka wants one even from a consumer that never joins it.
    pub group: &'a str,
    /// librdkafka starts no fetch while its queue takes up this much memory.
    pub prefetch_bytes: usize,
    /// It reads only so far, and so keeps fetches short: each question about the end queues behind one.
    pub is_bounded: bool,
    pub reports_ends: bool,
    /// It logs no failure, for an owner that gives up and reports it instead.
    pub is_silent: bool,
}

impl ConsumerSettings<'_> {
    /// How long the group keeps a silent member, unless its protocol leaves that to the broker.
    pub fn session_timeout(&self) -> Duration {
        Duration::from_millis(self.number("session.timeout.ms").unwrap_or(SESSION_TIMEOUT_MS))
    }

    /// `None` if the user has chosen it, or the group's protocol leaves it to the broker.
    pub(super) fn heartbeat_ms(&self) -> Option<usize> {
        let properties = &self.connection.properties;
        let is_ours = !properties.contains_key("heartbeat.interval.ms")
            && properties.get("group.protocol").is_none_or(|protocol| protocol != "consumer");
        is_ours.then(|| (self.session_timeout().as_millis() as usize / 10).max(1))
    }

    pub(super) fn largest_fetch(&self) -> usize {
        self.number("fetch.max.bytes").unwrap_or(largest_fetch(self.prefetch_bytes))
    }

    pub(super) fn number<T: std::str::FromStr>(&self, property: &str) -> Option<T> {
        self.connection.properties.get(property)?.parse().ok()
    }

    pub(crate) fn config(&self) -> Result<ClientConfig, Failure> {
        let mut config = client_config(self.connection, self.secrets)?;
        let (fetch, half_queue) = (self.largest_fetch(), self.prefetch_bytes / 2);
        let mut defaults = vec![
            ("group.protocol", "classic".into()),
            ("topic.metadata.refresh.interval.ms", "30000".into()),
            // Off in librdkafka, unlike in Java's client, so a byte that changed on a broker's disk would be delivered.
            ("check.crcs", "true".into()),
            // Half is for payloads, which are all that librdkafka counts, and half for what it keeps beside them.
            ("queued.max.messages.kbytes", (half_queue >> 10).clamp(1, 1 << 20).to_string()),
            ("queued.min.messages", queued_records(self.prefetch_bytes).to_string()),
            ("fetch.queue.backoff.ms", QUEUE_BACKOFF_MS.to_string()),
            ("fetch.max.bytes", fetch.to_string()),
            ("max.partition.fetch.bytes", fetch.to_string()),
        ];
        if self.is_bounded {
            defaults.push(("fetch.wait.max.ms", "20".into()));
        }
        if config.get("group.protocol") != Some("consumer") {
            defaults.push(("partition.assignment.strategy", "cooperative-sticky".into()));
            defaults.push(("session.timeout.ms", self.session_timeout().as_millis().to_string()));
        }
        defaults.extend(self.heartbeat_ms().map(|ms| ("heartbeat.interval.ms", ms.to_string())));
        for (property, value) in defaults {
            if config.get(property).is_none() {
                config.set(property, value);
            }
        }
        config
            .set("group.id", self.group)
            .set("enable.auto.commit", "false")
            .set("enable.auto.offset.store", "false")
            .set("enable.partition.eof", self.reports_ends.to_string())
            .set("auto.offset.reset", "earliest")
            // It limits no record here. librdkafka refuses a fetch below it, and starts lz4's buffer no larger.
            .set("message.max.bytes", fetch.min(LZ4_BLOCK).to_string());
        Ok(config)
    }
}

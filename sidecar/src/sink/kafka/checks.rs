//! Decides whether a record may be written to its topic, and asks about each topic once for a batch.

use foldhash::HashMap;
use penstock_net::Failure;

use super::topic::Topics;
use penstock_kafka::{Inspector, TopicConfig};

/// A younger record is always written, so a Pipe that keeps up never asks for a topic's settings.
const YOUNG_MS: i64 = 60_000;

pub(super) struct Checks<'a> {
    topics: &'a Topics,
    inspector: &'a Inspector,
    now_ms: i64,
    approvals: HashMap<&'a str, Result<(), Failure>>,
    configs: HashMap<&'a str, Result<TopicConfig, Failure>>,
}

impl<'a> Checks<'a> {
    pub fn new(topics: &'a Topics, inspector: &'a Inspector) -> Self {
        Self {
            topics,
            inspector,
            now_ms: jiff::Timestamp::now().as_millisecond(),
            approvals: HashMap::default(),
            configs: HashMap::default(),
        }
    }

    /// `timestamp` is the one that the record is written with, if that is not the present.
    pub async fn allow(&mut self, topic: &'a str, timestamp: Option<i64>) -> Result<(), Failure> {
        let approval = match self.approvals.get(topic) {
            Some(approval) => approval,
            None => self.approvals.entry(topic).or_insert(self.topics.approve(topic).await),
        };
        approval.clone()?;
        // librdkafka writes the present in place of 0.
        let age = timestamp.filter(|&it| it > 0).map_or(0, |it| self.now_ms - it);
        if age <= YOUNG_MS {
            return Ok(());
        }
        let config = match self.configs.get(topic) {
            Some(config) => config,
            None => self.configs.entry(topic).or_insert(self.inspector.config(topic).await),
        };
        let failure = match config.clone().map(TopicConfig::retention_ms) {
            Ok(Some(retention)) if age > retention => {
                self.inspector.doubt(topic).await;
                past_retention(retention)
            }
            Ok(_) => return Ok(()),
            Err(failure) => failure,
        };
        Err(self.topics.explain(topic, failure))
    }
}

fn past_retention(retention_ms: i64) -> Failure {
    Failure::misconfiguration(
        "PastRetention",
        format!(
            "the record's timestamp is older than the topic's retention.ms ({retention_ms}), so Kafka would delete it within minutes"
        ),
        "set the sink's kafka.timestamp to Send, or raise the topic's retention.ms",
    )
}

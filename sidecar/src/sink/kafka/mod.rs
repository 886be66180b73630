//! The Kafka sink: JSON, or a registered schema's encoding, with the record's own key and headers.
//!
//! The producer classes the broker's answers. What is classed here is a record that must not be sent at all.

mod checks;
mod encode;

mod topic;

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use penstock_crds::{KafkaSink, KafkaTimestamp, Ordering};
use penstock_kafka::{AfterRefusal, Delivery, Inspector, Producer};
use penstock_net::{Class, Failure};
use penstock_registry::{Target, TargetSource};

use self::{
    checks::Checks,
    encode::{Encoded, Passed, Value},
    topic::Topics,
};
use super::{Batching, Limits, Reply, Request, Sink, SinkContext, Verdict};
use crate::record::Record;

/// Small, since the producer gathers them into batches of its own.
const DEFAULT_LIMITS: Limits = Limits {
    max_records: 500,
    max_bytes: 256 << 10,
    max_wait: Duration::from_millis(5),
    max_in_flight: 8,
    repeats_keys: true,
};

pub struct Kafka {
    limits: Limits,
    index: usize,
    passed: Passed,
    producer: Producer,
    inspector: Arc<Inspector>,
    topics: Topics,
    keeps_timestamp: bool,
    schema: Option<TargetSource>,
    has_dead_letters: bool,
}

impl Kafka {
    pub fn new(context: &SinkContext, settings: &KafkaSink) -> Result<Self, Failure> {
        let cluster = settings.kafka.as_ref().unwrap_or(&context.pipe.kafka);
        let schema = settings.schema.as_ref();
        let has_dead_letters = context.pipe.spec.dead_letter.is_some();
        let after_refusal = match context.pipe.spec.ordering {
            _ if has_dead_letters => AfterRefusal::WriteAll,
            Ordering::Key => AfterRefusal::HoldKey,
            Ordering::Partition => AfterRefusal::HoldAll,
        };
        let inspector = Arc::new(Inspector::new(cluster, &context.secrets));
        Ok(Self {
            limits: DEFAULT_LIMITS.with_settings(context.spec()),
            index: context.index,
            passed: Passed {
                key: context.spec().sends_key(),
                headers: settings.keep_headers.clone(),
            },
            producer: Producer::new(cluster, &context.secrets, context.memory, after_refusal),
            topics: Topics::new(settings.topic.clone(), cluster, inspector.clone(), context),
            inspector,
            keeps_timestamp: settings.timestamp == KafkaTimestamp::Record,
            schema: schema
                .map(|it| {
                    TargetSource::new(
                        "kafka.schema",
                        it,
                        settings.registry.as_ref(),
                        &context.secrets,
                    )
                })
                .transpose()?,
            has_dead_letters,
        })
    }

    async fn write(&self, records: &[Record<'_>]) -> Result<Reply, Failure> {
        let mut checks = Checks::new(&self.topics, &self.inspector);
        // Nothing may overtake a record that makes its partition wait.
        let (mut verdicts, mut sendable, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
        for (place, (record, value)) in records.iter().zip(self.values(records).await?).enumerate()
        {
            let topic = self.topics.of(&record.placement(self.index).target);
            let timestamp = record.raw.timestamp.filter(|_| self.keeps_timestamp);
            let is_behind = waiting.contains(&record.assignment.id);
            verdicts.push(match checks.allow(topic, timestamp).await.and(value) {
                Ok(_) if is_behind => Verdict::Unsent,
                Ok(value) => {
                    sendable
                        .push((place, Encoded::new(record, self.index, topic, timestamp, value)));
                    Verdict::Accepted
                }
                Err(failure) if failure.class == Class::Outage => return Err(failure),
                Err(failure) => {
                    let is_letter = self.has_dead_letters && failure.class == Class::BadRecord;
                    waiting.extend((!is_letter && !is_behind).then_some(record.assignment.id));
                    Verdict::Failed(failure)
                }
            });
        }
        let messages: Vec<_> =
            sendable.iter().map(|(_, encoded)| encoded.message(&self.passed)).collect();
        let deliveries = self.producer.send(&messages).await;
        for ((place, encoded), delivery) in sendable.iter().zip(deliveries) {
            verdicts[*place] = match delivery {
                Delivery::Written => Verdict::Accepted,
                Delivery::Failed(it) => Verdict::Failed(self.topics.explain(encoded.topic, it)),
                Delivery::Unsent => Verdict::Unsent,
            };
        }
        Ok(Reply::Each(verdicts))
    }

    async fn values<'a>(
        &self,
        records: &'a [Record<'a>],
    ) -> Result<Vec<Result<Value<'a>, Failure>>, Failure> {
        let with = |target: Option<&Target>| {
            records.iter().map(|it| encode::value(it, target)).collect::<Vec<_>>()
        };
        let Some(schema) = &self.schema else { return Ok(with(None)) };
        let target = schema.current().await?;
        let values = with(Some(&target));
        if values.iter().all(Result::is_ok) {
            return Ok(values);
        }
        // The version that the record needs may have been registered a moment ago.
        let newest = schema.newest().await?;
        Ok(if Arc::ptr_eq(&newest, &target) { values } else { with(Some(&newest)) })
    }
}

impl Batching for Kafka {
    fn limits(&self) -> Limits {
        self.limits
    }
}

impl Sink for Kafka {
    fn send(self: Arc<Self>, request: Request) -> BoxFuture<'static, Reply> {
        async move { self.write(&request.records.to_vec()).await.unwrap_or_else(Reply::Failed) }
            .boxed()
    }

    fn reads_key(&self) -> bool {
        false
    }
}

//! The Kafka sink: JSON, or a registered schema's encoding, with the record's own key, timestamp and headers.
//!
//! The producer classes the broker's answers. What is classed here is a record that must not be sent at all.

mod encode;
mod schema;
mod topic;

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use penstock_crds::KafkaSink;
use penstock_net::Failure;

use self::{
    encode::{Encoded, Passed, Value},
    schema::{Target, TargetSource},
    topic::Topics,
};
use super::{Batch, Limits, Reply, Sink, SinkContext, Verdict};
use crate::{kafka::Producer, record::Record};

/// Small, since the producer gathers them into batches of its own.
const DEFAULT_LIMITS: Limits = Limits {
    max_records: 500,
    max_bytes: 256 << 10,
    max_wait: Duration::from_millis(5),
    max_in_flight: 8,
    repeats_keys: true,
    durable_later: false,
};

pub struct Kafka {
    limits: Limits,
    index: usize,
    passed: Passed,
    producer: Producer,
    topics: Topics,
    schema: Option<TargetSource>,
    has_dead_letters: bool,
}

impl Kafka {
    pub fn new(context: &SinkContext, settings: &KafkaSink) -> Result<Self, Failure> {
        let cluster = settings.kafka.as_ref().unwrap_or(&context.pipe.kafka);
        let schema = settings.schema.as_ref();
        Ok(Self {
            limits: DEFAULT_LIMITS.with_settings(context.spec()),
            index: context.index,
            passed: Passed {
                key: context.spec().sends_key(),
                headers: settings.keep_headers.clone(),
            },
            producer: Producer::new(cluster, &context.secrets, context.memory),
            topics: Topics::new(settings.topic.clone(), cluster, &context.pipe),
            schema: schema
                .map(|it| TargetSource::new(it, settings.registry.as_ref(), &context.secrets))
                .transpose()?,
            has_dead_letters: context.pipe.spec.dead_letter.is_some(),
        })
    }

    async fn write(&self, records: &[Arc<Record>]) -> Result<Reply, Failure> {
        // Without dead letters a bad record makes its partition wait, so nothing may overtake it.
        let (mut verdicts, mut sendable, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
        for (place, (record, value)) in records.iter().zip(self.values(records).await?).enumerate()
        {
            if waiting.contains(&record.assignment.id) {
                verdicts.push(Verdict::Unsent);
                continue;
            }
            let topic = self.topics.of(&record.placement(self.index).target);
            match topic.and_then(|topic| Ok(Encoded::new(record, self.index, topic, value?))) {
                Ok(encoded) => {
                    sendable.push((place, encoded));
                    verdicts.push(Verdict::Accepted);
                }
                Err(failure) => {
                    waiting.extend((!self.has_dead_letters).then_some(record.assignment.id));
                    verdicts.push(Verdict::Failed(failure));
                }
            }
        }
        let messages: Vec<_> =
            sendable.iter().map(|(_, encoded)| encoded.message(&self.passed)).collect();
        for ((place, encoded), written) in sendable.iter().zip(self.producer.send(messages).await) {
            if let Err(failure) = written {
                verdicts[*place] = Verdict::Failed(self.topics.explain(encoded.topic, failure));
            }
        }
        Ok(Reply::Each(verdicts))
    }

    async fn values<'a>(
        &self,
        records: &'a [Arc<Record>],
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

impl Sink for Kafka {
    fn limits(&self) -> Limits {
        self.limits
    }

    fn send(self: Arc<Self>, batch: Batch) -> BoxFuture<'static, Reply> {
        async move { self.write(&batch.records).await.unwrap_or_else(Reply::Failed) }.boxed()
    }

    fn reads_key(&self) -> bool {
        false
    }
}

//! One listed topic: records are checked and encoded into a batch, and then the batch is written.

mod batch;
mod encode;
mod schema;
mod writer;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use penstock_crds::report::Stuck;
use penstock_kafka::{AfterRefusal, Inspector, Producer};
use penstock_manifest::{Secrets, ValidatedIngest};
use penstock_net::{Failure, HmacSecrets};
use penstock_registry::{Target, TargetSource};
use penstock_rules::Rules;
pub use writer::Patience;

use self::{batch::Batch, encode::Encoding, schema::FollowedSchema, writer::Writer};
use crate::{
    budget::{Budget, Claim},
    metrics::{Metrics, TopicMetrics},
    refusal::{Reason, Refusal},
};

/// A long request lets others go on after this long. The clock is read once for each `RECORDS_PER_LOOK` records.
const TIME_SLICE: Duration = Duration::from_millis(2);
const RECORDS_PER_LOOK: u64 = 8;

pub struct Topic {
    pub name: String,
    pub metrics: TopicMetrics,
    rules: Rules,
    hmac_keys: HmacSecrets,
    schema: Option<FollowedSchema>,
    writer: Writer,
}

/// The records before the first that was refused, or all of them.
pub struct Encoded<'a> {
    pub batch: Batch,
    pub refusal: Option<Refusal>,
    _claim: Claim<'a>,
}

impl Topic {
    pub fn all(
        ingest: &ValidatedIngest,
        secrets: &Secrets,
        budget: &Budget,
        metrics: &Metrics,
    ) -> Result<Vec<Self>, Failure> {
        let mut kafka = ingest.kafka.clone();
        // Clients are turned away for as long as a broker that is back has not been tried.
        kafka.properties.entry("reconnect.backoff.max.ms".into()).or_insert("1000".into());
        let client_id = format!("penstock.{}.{}", ingest.namespace, ingest.name);
        kafka.properties.entry("client.id".into()).or_insert(client_id);
        let inspector = Arc::new(Inspector::new(&kafka, secrets));
        let queue = budget.producer_bytes / ingest.spec.topics.len();
        let topics = ingest.spec.topics.iter().zip(&ingest.rules).enumerate();
        let topics = topics.map(|(index, (topic, rules))| {
            let field = format!("topics[{index}].schema");
            let source = (topic.schema.as_ref())
                .map(|it| TargetSource::new(&field, it, ingest.spec.registry.as_ref(), secrets));
            let producer = Producer::new(&kafka, secrets, queue, AfterRefusal::HoldAll);
            let has_keys = topic.key_expression.is_some();
            Ok(Self {
                name: topic.name.clone(),
                metrics: metrics.of_topic(topic),
                rules: rules.clone(),
                hmac_keys: HmacSecrets::new(&ingest.spec.hmac_keys, secrets),
                schema: source.transpose()?.map(FollowedSchema::new),
                writer: Writer::new(&topic.name, has_keys, producer, inspector.clone()),
            })
        });
        topics.collect()
    }

    /// Keeps what it knows of Kafka and of the schema up to date. It never ends.
    pub async fn watch(&self) {
        let schema =
            futures_util::future::OptionFuture::from(self.schema.as_ref().map(|it| it.follow()));
        tokio::join!(self.writer.watch(), schema);
    }

    /// Whether it has found the topic and its schema.
    pub fn is_reachable(&self) -> bool {
        let has_target =
            |it: &FollowedSchema| it.target.latest().is_some_and(|found| found.is_ok());
        self.writer.is_reachable() && self.schema.as_ref().is_none_or(has_target)
    }

    pub fn stuck(&self) -> impl Iterator<Item = Stuck> {
        self.writer.stuck().into_iter().chain(self.schema.as_ref().and_then(|it| it.target.stuck()))
    }

    /// What encoding needs: the topic's limit on a record, and its schema. It fails if records could not be written now.
    pub async fn settings(&self) -> Result<(Option<usize>, Option<Arc<Target>>), Refusal> {
        let unavailable = |failure| Refusal::unavailable(&failure);
        let config = self.writer.config().await.map_err(unavailable)?;
        let target = match &self.schema {
            Some(schema) => Some(schema.current().await.map_err(unavailable)?),
            None => None,
        };
        Ok((config.max_message_bytes(), target))
    }

    /// `size` is that of the records' text.
    pub async fn encode<'a, 'r>(
        &'a self,
        records: impl Iterator<Item = Result<&'r str, Refusal>>,
        size: usize,
        budget: &'a Budget,
    ) -> Encoded<'a> {
        let mut encoding = Encoding {
            rules: &self.rules,
            evaluator: self.rules.evaluator(),
            topic: &self.name,
            arrived_at: jiff::Timestamp::now().as_millisecond(),
            max_bytes: None,
            batch: Batch::with_capacity(size),
            claim: budget.outgoing.claim(),
        };
        let refusal = self.add_all(records, &mut encoding).await.err();
        let Encoding { batch, claim, .. } = encoding;
        let refusal =
            refusal.map(|it| if it.reason.is_temporary() { it } else { it.at(batch.records) });
        Encoded { batch, refusal, _claim: claim }
    }

    async fn add_all<'r>(
        &self,
        records: impl Iterator<Item = Result<&'r str, Refusal>>,
        encoding: &mut Encoding<'_>,
    ) -> Result<(), Refusal> {
        self.hmac_keys.supply(&mut encoding.evaluator).map_err(|it| Refusal::unavailable(&it))?;
        let mut target;
        (encoding.max_bytes, target) = self.settings().await?;
        let (mut unasked, mut resumed_at) = (self.schema.as_ref(), Instant::now());
        for record in records {
            let record = record?;
            if let Err(refusal) = encoding.add(record, target.as_deref()) {
                let Some(schema) = unasked.take_if(|_| refusal.reason == Reason::SchemaMismatch)
                else {
                    return Err(refusal);
                };
                target = Some(schema.newest().await.map_err(|it| Refusal::unavailable(&it))?);
                encoding.add(record, target.as_deref())?;
            }
            if encoding.batch.records.is_multiple_of(RECORDS_PER_LOOK)
                && resumed_at.elapsed() > TIME_SLICE
            {
                tokio::task::yield_now().await;
                resumed_at = Instant::now();
            }
        }
        Ok(())
    }

    /// See [`Writer::write`].
    pub async fn write(&self, batch: &mut Batch, patience: Patience) -> Result<(), Refusal> {
        let began = Instant::now();
        self.writer.write(batch, patience).await?;
        self.metrics.written(&batch.tally, began.elapsed());
        Ok(())
    }
}

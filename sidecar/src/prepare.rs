//! Takes one record through decoding and the rules.

use std::sync::Arc;

use foldhash::HashMap;
use penstock_net::{Class, Failure};
use penstock_rules::{BadRecord, DropCause, Evaluator, Verdict};
use prometheus::{IntCounter, IntCounterVec};

use crate::{
    decode::{Decoder, WriterSchema},
    events::EventSender,
    metrics::{Facts, Format, Outcome},
    progress::{Prepared, Stages},
    record::Record,
    sink::Sink,
    source::PipeContext,
};

/// Schemas past this many share one series, so that a producer cannot fill Prometheus.
const MAX_SCHEMA_SERIES: usize = 500;

pub struct Preparation {
    decoder: Decoder,
    rules: Evaluator,
    reads_key: bool,
    reads_headers: bool,
    keeps_shape: bool,
    sinks: Vec<Arc<dyn Sink>>,
    schemas: SchemaCounters,
}

impl Preparation {
    pub fn new(
        context: &PipeContext,
        sinks: Vec<Arc<dyn Sink>>,
        event_sender: EventSender,
    ) -> Result<Self, Failure> {
        let (pipe, wake) = (&context.pipe, Arc::new(move || event_sender.wake()));
        Ok(Self {
            decoder: Decoder::new(
                &pipe.spec.source,
                pipe.registry.as_ref(),
                &context.secrets,
                context.runtime.clone(),
                wake,
            )?,
            rules: pipe.rules.evaluator(),
            reads_key: pipe.rules.reads_key() || sinks.iter().any(|sink| sink.reads_key()),
            reads_headers: pipe.rules.reads_headers(),
            keeps_shape: pipe.spec.sinks.iter().any(|sink| sink.parquet.is_some()),
            sinks,
            schemas: SchemaCounters {
                series: context.metrics.schemas.clone(),
                known: HashMap::default(),
            },
        })
    }
}

impl Stages for Preparation {
    fn prepare(&mut self, record: &mut Record) -> (Facts, Prepared) {
        let mut facts = Facts { timestamp: record.raw.timestamp, ..Facts::default() };
        let position = record.position();
        let decoded = match self.decoder.decode(position.topic, &record.raw, self.reads_key) {
            Ok(Some(decoded)) => decoded,
            Ok(None) => return (facts, Prepared::Wait(None)),
            Err(failure) if failure.class == Class::BadRecord => {
                return (facts, Prepared::Bad { stage: "decode", failure });
            }
            Err(failure) => return (facts, Prepared::Wait(Some(failure))),
        };
        facts.format = Format::named(decoded.format);
        facts.schema = decoded.schema.map(|schema| self.schemas.counter(schema));
        let headers =
            if self.reads_headers { record.raw.header_pairs().collect() } else { Vec::new() };
        let outcome = self.rules.apply(&decoded.input(position, record.raw.timestamp, &headers));
        (facts.passed, facts.failed) = (outcome.quality.passed, outcome.quality.failed);
        let delivery = match outcome.verdict {
            Verdict::Send(delivery) => delivery,
            Verdict::Drop(DropCause::Quality) => return (facts, Prepared::Drop(Outcome::Dropped)),
            Verdict::Drop(_) => return (facts, Prepared::Drop(Outcome::Filtered)),
            Verdict::Bad(BadRecord { stage, message, detail }) => {
                let failure = Failure { detail, ..Failure::bad_record("RuleFailed", message) };
                return (facts, Prepared::Bad { stage: stage.as_str(), failure });
            }
        };
        let (json, shape) = delivery
            .mapped
            .map_or((decoded.json, decoded.shape), |mapped| (Some(mapped.json), mapped.shape));
        record.shape = shape.filter(|_| self.keeps_shape).cloned();
        record.json = json.map(Vec::from);
        record.key_json = decoded.key.map(Vec::from);
        record.placements = delivery.placements;
        (facts, Prepared::Send(delivery.sinks))
    }

    fn look_ahead(&mut self, record: &Record) {
        self.decoder.prefetch(record.position().topic, &record.raw, self.reads_key);
    }

    fn size(&self, sink: usize, record: &Record) -> usize {
        self.sinks[sink].size(record)
    }

    fn destination(&self, sink: usize, record: &Record) -> Option<Arc<str>> {
        self.sinks[sink].destination(record)
    }
}

struct SchemaCounters {
    series: IntCounterVec,
    known: HashMap<WriterSchema, IntCounter>,
}

impl SchemaCounters {
    fn counter(&mut self, schema: &WriterSchema) -> IntCounter {
        if let Some(counter) = self.known.get(schema) {
            return counter.clone();
        }
        if self.known.len() >= MAX_SCHEMA_SERIES {
            return self.series.with_label_values(&["other", "", ""]);
        }
        let id = schema.id.map(|id| id.to_string()).or_else(|| schema.guid.clone());
        let labels =
            [id, schema.subject.clone(), schema.version.map(|version| version.to_string())];
        let counter = self.series.with_label_values(&labels.map(Option::unwrap_or_default));
        self.known.entry(schema.clone()).or_insert(counter).clone()
    }
}

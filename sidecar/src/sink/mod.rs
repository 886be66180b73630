//! The one shape that all sinks share. A sink encodes, sends and classifies; batching, retry, order and commit are
//! in `progress`.

mod body;
mod elasticsearch;
mod error_code;
mod http;
mod id;
mod kafka;
mod key;
mod misfit;
mod parquet;
#[cfg(test)]
mod samples;
mod sqs;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::future::BoxFuture;
pub use key::identifier_of;
use penstock_crds::Destination;
use penstock_manifest::{Secrets, ValidatedPipe};
use penstock_net::Failure;

pub use self::parquet::prune_checkpoints;
use crate::{assignment::Assignment, record::Record};

pub trait Sink: Send + Sync + 'static {
    fn limits(&self) -> Limits;

    /// Makes one attempt, with a timeout and no retry. A retry after an outage brings the same batch.
    fn send(self: Arc<Self>, batch: Batch) -> BoxFuture<'static, Reply>;

    /// Whether records need their `key_json`.
    fn reads_key(&self) -> bool;

    /// What the record adds to a request, as counted against `Limits::max_bytes`.
    fn size(&self, record: &Record) -> usize {
        record.json.as_ref().map_or(0, Vec::len)
    }

    /// Records share a request only if this is the same for them.
    fn destination(&self, _record: &Record) -> Option<Arc<str>> {
        None
    }

    /// Whether the sink's checkpoint shows that an earlier owner of the partition has delivered the record.
    fn has_published(&self, _record: &Record) -> BoxFuture<'static, bool> {
        Box::pin(std::future::ready(false))
    }

    /// Comes before the partition's first record, which is read from `start`. Like the next two, it must not block.
    fn assigned(self: Arc<Self>, _assignment: &Arc<Assignment>, _start: Option<i64>) {}

    /// No more is coming for now: make what was accepted durable without waiting for a size or an age.
    fn flush(self: Arc<Self>, _assignment: &Arc<Assignment>) {}

    /// The partition is no longer this sidecar's: forget what is not yet durable.
    fn released(self: Arc<Self>, _assignment: &Arc<Assignment>) {}
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_records: usize,
    /// A larger record goes alone.
    pub max_bytes: usize,
    pub max_wait: Duration,
    pub max_in_flight: usize,
    /// Whether the service applies a request's records in order, so that one key may occur in it more than once.
    pub repeats_keys: bool,
    /// Accepted records settle only on `Assignment::durable`. Such a sink gets each partition in offset order.
    pub durable_later: bool,
}

impl Limits {
    /// These defaults, replaced by what the user set.
    pub fn with_settings(self, sink: &penstock_crds::Sink) -> Self {
        let batch = sink.batch.clone().unwrap_or_default();
        Self {
            max_records: batch.max_records.map_or(self.max_records, |records| records as usize),
            max_bytes: batch.max_bytes.map_or(self.max_bytes, |bytes| bytes.0),
            max_wait: batch.max_wait.map_or(self.max_wait, |wait| wait.0),
            max_in_flight: sink
                .max_in_flight
                .map_or(self.max_in_flight, |requests| requests as usize),
            ..self
        }
    }
}

pub struct Batch {
    /// At least one, in the order in which they were read. Those of one partition stand together.
    pub records: Vec<Arc<Record>>,
    /// A moment of this attempt at which the sidecar is known to have owned the records' partitions.
    /// A version made from it cannot beat a later owner's, however long the process is frozen before it sends.
    pub owned_at: SystemTime,
}

#[derive(Debug)]
pub enum Reply {
    /// Every record was taken.
    Accepted,
    /// No record was taken. If the failure blames a record, the batch is halved until that record stands alone.
    Failed(Failure),
    /// One verdict for each record, in order.
    Each(Vec<Verdict>),
}

#[derive(Clone, Debug)]
pub enum Verdict {
    Accepted,
    Failed(Failure),
    /// Left out because an earlier record of the batch failed. It comes again when its turn does.
    ///
    /// A record that is accepted behind a failed one with the same key is sent again too, so that the later one wins.
    Unsent,
}

/// What a sink is built from.
#[derive(Clone)]
pub struct SinkContext {
    pub pipe: ValidatedPipe,
    /// The sink's place in the Pipe's `sinks`.
    pub index: usize,
    pub secrets: Secrets,
    /// The part of the memory budget that this sink may fill with buffers of its own.
    pub memory: usize,
    /// Counts updates that were settled unapplied, since the service held a higher version.
    pub version_conflicts: prometheus::IntCounter,
}

impl SinkContext {
    pub fn spec(&self) -> &penstock_crds::Sink {
        &self.pipe.spec.sinks[self.index]
    }
}

/// Runs within the runtime, and neither connects nor fails for what may mend itself, such as a Secret: `send` reports those.
pub fn build(context: SinkContext) -> Result<Arc<dyn Sink>, Failure> {
    let unusable = || {
        Failure::misconfiguration(
            "InvalidSink",
            "a sink has no usable destination",
            "set exactly one",
        )
    };
    match context.spec().destination().ok_or_else(unusable)? {
        Destination::Http(settings) => Ok(Arc::new(http::Http::new(&context, settings)?)),

        Destination::Sqs(settings) => Ok(Arc::new(sqs::Sqs::new(&context, settings))),

        Destination::Elasticsearch(settings) => {
            Ok(Arc::new(elasticsearch::Elasticsearch::new(&context, settings)?))
        }

        Destination::Kafka(settings) => Ok(Arc::new(kafka::Kafka::new(&context, settings)?)),

        Destination::Parquet(settings) => Ok(Arc::new(parquet::Parquet::new(&context, settings)?)),
    }
}

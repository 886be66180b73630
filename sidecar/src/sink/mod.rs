//! The one shape that all sinks share. A sink encodes, sends and classifies. Batching, retry and order are in `progress`,
//! and what the rest of Penstock must know of a sink is its `penstock_crds::Description`.

mod body;
mod elasticsearch;
mod error_code;
mod http;
mod id;
mod json_lines;
mod kafka;
mod key;
mod lake;
mod mismatch;
mod parquet;
pub mod preview;
mod private_tls;
mod refusal;
#[cfg(test)]
mod samples;
mod sqs;
mod table;
mod two_phase;
mod unchanged;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::future::BoxFuture;
pub use key::identifier_of;
use penstock_crds::Destination;
use penstock_manifest::{Secrets, ValidatedPipe};
use penstock_net::{Failure, Redaction};

pub use self::lake::prune_checkpoints;
pub use self::refusal::send_unless_refused;
pub use self::two_phase::{Checkpoints, SinkEvent, SinkEvents, TwoPhase};
pub use self::unchanged::nothing_to_keep;
use crate::{
    metrics::Metrics,
    record::{Record, Records},
};

/// How a sink's requests are made up.
pub trait Batching: Send + Sync + 'static {
    fn limits(&self) -> Limits;

    /// What the record adds to a request, as counted against `Limits::max_bytes`.
    fn size(&self, record: &Record<'_>) -> usize {
        record.json.or(record.datum.map(|datum| datum.bytes)).map_or(0, <[u8]>::len)
    }

    /// Records share a request only if this is the same for them.
    fn batch_key(&self, _record: &Record<'_>) -> Option<Arc<str>> {
        None
    }
}

pub trait Sink: Batching {
    /// Whether records need their `key_json`.
    fn reads_key(&self) -> bool;

    /// The default of `batch.uniqueKeys`.
    fn wants_unique_keys(&self) -> bool {
        false
    }

    /// Makes one attempt, with a timeout and no retry. A retry after an outage brings the same records, unless they
    /// keep failing while the sink accepts others.
    fn send(self: Arc<Self>, request: Request) -> BoxFuture<'static, Reply>;

    /// For a redrive's letters, which a newer record may overtake on their way. A sink calls `recheck` before it
    /// writes, once no later write of another can be undone by its own.
    fn send_rechecked(
        self: Arc<Self>,
        request: Request,
        _recheck: Recheck,
    ) -> BoxFuture<'static, Reply> {
        self.send(request)
    }

    /// For a sink whose accepted records become durable only later.
    fn two_phase(self: Arc<Self>) -> Option<Arc<dyn TwoPhase>> {
        None
    }
}

/// Fails if a record that was written to Kafka before the call supersedes one of the request's letters.
pub type Recheck = Box<dyn Fn() -> BoxFuture<'static, Result<(), Failure>> + Send + Sync>;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_records: usize,
    /// A larger record goes alone.
    pub max_bytes: usize,
    pub max_wait: Duration,
    pub max_in_flight: usize,
    /// Whether the service applies a request's records in order, so that one key may occur in it more than once.
    pub repeats_keys: bool,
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

pub struct Request {
    /// At least one, in the order in which they were read. Those of one partition stand together.
    pub records: Records,
    /// A moment of this attempt at which the sidecar is known to have owned the records' partitions.
    /// A version made from it cannot beat a later owner's, however long the process is frozen before it sends.
    pub owned_at: SystemTime,
}

#[derive(Debug)]
pub enum Reply {
    /// Every record was taken.
    Accepted,
    /// No record was taken. If the failure blames a record, the request is halved until that record stands alone.
    Failed(Failure),
    /// One verdict for each record, in order.
    Each(Vec<Verdict>),
}

#[derive(Clone, Debug)]
pub enum Verdict {
    Accepted,
    Failed(Failure),
    /// Left out because an earlier record of the request failed. It comes again when its turn does.
    ///
    /// A record that is accepted behind a failed one with the same key is sent again too, so that the later one wins.
    Unsent,
}

impl Reply {
    pub fn accepts_any(&self) -> bool {
        match self {
            Self::Accepted => true,
            Self::Failed(_) => false,
            Self::Each(verdicts) => {
                verdicts.iter().any(|verdict| matches!(verdict, Verdict::Accepted))
            }
        }
    }

    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        let (whole, each) = match self {
            Self::Accepted => (None, &[][..]),
            Self::Failed(failure) => (Some(failure), &[][..]),
            Self::Each(verdicts) => (None, &verdicts[..]),
        };
        whole.into_iter().chain(
            each.iter().filter_map(|it| {
                if let Verdict::Failed(failure) = it { Some(failure) } else { None }
            }),
        )
    }

    pub fn redact(&mut self, redaction: &Redaction) {
        match self {
            Self::Accepted => {}
            Self::Failed(failure) => redaction.apply(failure),
            Self::Each(verdicts) => {
                for verdict in verdicts {
                    if let Verdict::Failed(failure) = verdict {
                        redaction.apply(failure);
                    }
                }
            }
        }
    }

    /// The reply for a larger request, of which only the records without a verdict were sent and got this one.
    pub fn merged_into(self, verdicts: Vec<Option<Verdict>>) -> Self {
        let mut answers = match self {
            Self::Accepted => vec![Verdict::Accepted; verdicts.len()].into_iter(),
            Self::Each(answers) => answers.into_iter(),
            Self::Failed(_) => return self,
        };
        Self::Each(
            verdicts.into_iter().map_while(|verdict| verdict.or_else(|| answers.next())).collect(),
        )
    }
}

/// A sink as its manifest has it, which is all that `penstock test` knows of it.
#[derive(Clone, Copy)]
pub struct Declared<'a> {
    /// `namespace/name`.
    pub pipe: &'a str,
    pub spec: &'a penstock_crds::Sink,
    /// Its place in the Pipe's `sinks`.
    pub index: usize,
    pub rules: &'a penstock_rules::Rules,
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
    pub metrics: Arc<Metrics>,
    pub merge_lock: MergeLock,
}

/// Held from the read of a stored document until its write. A redrive holds it alone, since its letters are in no order
/// with the source's records of the same keys.
pub type MergeLock = Arc<tokio::sync::RwLock<()>>;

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
        Destination::Table(database, settings) => {
            Ok(Arc::new(table::Table::new(&context, database, settings)?))
        }
        Destination::Kafka(settings) => Ok(Arc::new(kafka::Kafka::new(&context, settings)?)),
        Destination::JsonLines(settings) => Ok(Arc::new(lake::Lake::new(
            &context,
            settings.lake(),
            json_lines::JsonLines::new(settings),
        )?)),
        Destination::Parquet(settings) => Ok(Arc::new(lake::Lake::new(
            &context,
            settings.lake(),
            parquet::Parquet::new(settings),
        )?)),
    }
}

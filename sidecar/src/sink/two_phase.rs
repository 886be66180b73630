//! Sinks whose accepted records become durable only later, in step with the partition's offset commits.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::future::BoxFuture;
use penstock_net::Failure;

use crate::record::{Assignment, AssignmentId, Record};

/// What sinks keep in a partition's commit metadata, by name. All of them must fit in about 2 KiB.
pub type Checkpoints = BTreeMap<String, String>;

/// How a sink tells the engine about one partition.
pub type SinkEvents = Arc<dyn Fn(SinkEvent) + Send + Sync>;

/// Such a sink gets each partition in offset order. It stages what it accepts, says `SinkEvent::Prepared`, and makes
/// the records visible on `commit`. Only the partition's current owner can get that far. None of these may block.
pub trait TwoPhase: Send + Sync {
    /// Comes before the partition's first record, which is read from `start`. It finishes what the checkpoints say
    /// that an earlier owner began.
    fn recover(
        self: Arc<Self>,
        assignment: Arc<Assignment>,
        checkpoints: &Checkpoints,
        start: Option<i64>,
        events: SinkEvents,
    );

    /// No more is coming for now: stage what was accepted without waiting for a size or an age.
    fn prepare(&self, assignment: AssignmentId);

    /// The broker has the checkpoints of the last `SinkEvent::Prepared`.
    fn commit(&self, assignment: AssignmentId);

    /// The partition is no longer this sidecar's: forget what is not yet durable. The next owner may or may not find
    /// checkpoints that were prepared and not confirmed.
    fn abort(&self, assignment: AssignmentId);

    /// Whether `recover` has found that an earlier owner made the record durable.
    fn has_recovered(self: Arc<Self>, record: &Record<'_>) -> BoxFuture<'static, bool>;
}

pub enum SinkEvent {
    /// These are to be committed with the partition's offset, which is tried until the partition is lost.
    Prepared(Checkpoints),
    /// Every record that the sink has accepted, up to and including this offset, is now durable.
    Durable { through: i64 },
    /// Why accepted records are not becoming durable, or with `None` that they are again.
    Failing(Option<Failure>),
    /// A thread or task that the sink needs has ended, so the run must end with this error.
    Died(Failure),
}

//! One spell of owning one partition.

use std::collections::BTreeMap;

use penstock_net::Failure;
use tokio::sync::oneshot;

use crate::events::{Event, EventSender};

/// New with each assignment, so that what was begun under an earlier one finds nothing to settle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AssignmentId(pub u64);

/// A partition that this sidecar owns. Its methods serve sinks that make records durable long after accepting them.
pub struct Assignment {
    pub id: AssignmentId,
    pub topic: String,
    pub partition: i32,
    /// The id of the last replay applied to the partition.
    pub replay: Option<String>,
    /// By sink name, the note that was in the commit when the partition was assigned.
    pub checkpoints: BTreeMap<String, String>,
    pub(crate) event_sender: EventSender,
}

/// The partition may now have another owner.
#[derive(Debug)]
pub struct Revoked;

impl Assignment {
    /// Stores the entries of a sink's checkpoint with the partition's offset, and returns once the broker has them.
    ///
    /// The broker takes them only from a current member of the group. They are tried until the partition is lost, and after
    /// `Revoked` the next owner may or may not find them. All checkpoints of a partition must fit in about 2 KiB.
    pub async fn commit_checkpoint(
        &self,
        entries: BTreeMap<String, String>,
    ) -> Result<(), Revoked> {
        let (committed, answer) = oneshot::channel();
        self.event_sender.send(Event::Checkpoint { assignment: self.id, entries, committed });
        answer.await.or(Err(Revoked))
    }

    /// Every record that the sink has accepted, up to and including this `raw.offset`, is now durable.
    pub fn durable(&self, sink: usize, through: i64) {
        self.event_sender.send(Event::Durable { assignment: self.id, sink, through });
    }

    /// Shows in status why accepted records are not becoming durable, or with `None` that they are again.
    pub fn report(&self, sink: usize, failure: Option<Failure>) {
        self.event_sender.send(Event::SinkTrouble { assignment: self.id, sink, failure });
    }

    /// A thread or task that the sink needs has ended. If the partition is still owned, the run ends with this error.
    pub fn sink_died(&self, failure: Failure) {
        self.event_sender.send(Event::SinkDied { assignment: self.id, failure });
    }
}

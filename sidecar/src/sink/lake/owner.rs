//! Connects a partition's publisher to the engine, and ends the run if the publisher dies.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use penstock_net::{Failure, backoff};
use tokio::sync::{Semaphore, watch};

use super::{
    Lake,
    checkpoint::Checkpoint,
    publish::{Owner, Resume, Revoked},
    writer::Command,
};
use crate::{
    record::AssignmentId,
    sink::{SinkEvent, SinkEvents},
};

pub(super) struct Ownership<'a> {
    pub assignment: AssignmentId,
    pub sink: &'a Lake,
    pub events: SinkEvents,
    /// It gets a permit for each checkpoint that the broker has.
    pub committed: Arc<Semaphore>,
    pub resumed: watch::Sender<Option<Resume>>,
}

impl Owner for Ownership<'_> {
    async fn commit(&self, checkpoint: Checkpoint) -> Result<(), Revoked> {
        (self.events)(SinkEvent::Prepared(checkpoint.entries(&self.sink.name)));
        self.committed.acquire().await.map(|permit| permit.forget()).or(Err(Revoked))
    }

    fn resume(&self, resume: Resume) {
        // The writer must hear first, since `send` hands it records as soon as `resumed` is set.
        self.sink.tell(Command::SkipThrough(self.assignment, resume.after));
        self.resumed.send_replace(Some(resume));
    }

    fn durable(&self, through: i64) {
        (self.events)(SinkEvent::Durable { through });
    }

    async fn failed(&self, failure: Failure, failures: u32) {
        let pause = backoff(&failure, failures, &mut fastrand::Rng::new());
        (self.events)(SinkEvent::Failing(Some(failure)));
        tokio::time::sleep(pause).await;
    }

    fn recovered(&self) {
        (self.events)(SinkEvent::Failing(None));
    }
}

/// Without its publisher, a partition would accept records and never commit them, while the pod looked healthy.
/// `publishing` returns `Ok` when the writer has hung up, which it does for an owned partition only by dying.
pub(super) async fn supervise(
    events: SinkEvents,
    publishing: impl Future<Output = Result<(), Revoked>>,
) {
    match AssertUnwindSafe(publishing).catch_unwind().await {
        Ok(Err(Revoked)) => {}
        Ok(Ok(())) => events(SinkEvent::Died(writer_stopped())),
        Err(_) => events(SinkEvent::Died(Failure::misconfiguration(
            "SinkPanicked",
            "the task that publishes a lake's files panicked",
            "report this bug",
        ))),
    }
}

pub(super) fn writer_stopped() -> Failure {
    Failure::misconfiguration(
        "WriterStopped",
        "the thread that writes a lake's files is not running",
        "report this bug",
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    fn death(publishing: impl Future<Output = Result<(), Revoked>>) -> Option<&'static str> {
        let (sender, events) = std::sync::mpsc::channel();
        supervise(Arc::new(move |event| sender.send(event).unwrap()), publishing)
            .now_or_never()
            .unwrap();
        match events.try_recv() {
            Ok(SinkEvent::Died(failure)) => Some(failure.reason),
            _ => None,
        }
    }

    #[test]
    fn a_publisher_may_end_only_because_its_partition_was_revoked() {
        assert_eq!(death(async { Err(Revoked) }), None);
        assert_eq!(death(async { Ok(()) }), Some("WriterStopped"));
        assert_eq!(death(async { panic!("a bug") }), Some("SinkPanicked"));
    }
}

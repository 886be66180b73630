//! Connects a partition's publisher to the consumer, and ends the run if the publisher dies.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use penstock_net::Failure;
use tokio::sync::watch;

use super::{
    Parquet,
    checkpoint::Checkpoint,
    publish::{Owner, Resume},
    writer::Command,
};
use crate::{
    assignment::{Assignment, Revoked},
    progress::backoff,
};

pub(super) struct Ownership<'a> {
    pub assignment: &'a Assignment,
    pub sink: &'a Parquet,
    pub resumed: watch::Sender<Option<Resume>>,
}

impl Owner for Ownership<'_> {
    async fn commit(&self, checkpoint: Checkpoint) -> Result<(), Revoked> {
        self.assignment.commit_checkpoint(checkpoint.entries(&self.sink.name)).await
    }

    fn resume(&self, resume: Resume) {
        // The writer must hear first, since `send` hands it records as soon as `resumed` is set.
        self.sink.tell(Command::SkipThrough(self.assignment.id, resume.after));
        self.resumed.send_replace(Some(resume));
    }

    fn durable(&self, through: i64) {
        self.assignment.durable(self.sink.index, through);
    }

    async fn failed(&self, failure: Failure, failures: u32) {
        let pause = backoff(&failure, failures, &mut fastrand::Rng::new());
        self.assignment.report(self.sink.index, Some(failure));
        tokio::time::sleep(pause).await;
    }

    fn recovered(&self) {
        self.assignment.report(self.sink.index, None);
    }
}

/// Without its publisher, a partition would accept records and never commit them, while the pod looked healthy.
/// `publishing` returns `Ok` when the writer has hung up, which it does for an owned partition only by dying.
pub(super) async fn supervise(
    assignment: Arc<Assignment>,
    publishing: impl Future<Output = Result<(), Revoked>>,
) {
    match AssertUnwindSafe(publishing).catch_unwind().await {
        Ok(Err(Revoked)) => {}
        Ok(Ok(())) => assignment.sink_died(writer_stopped()),
        Err(_) => assignment.sink_died(Failure::misconfiguration(
            "SinkPanicked",
            "the task that publishes Parquet files panicked",
            "report this bug",
        )),
    }
}

pub(super) fn writer_stopped() -> Failure {
    Failure::misconfiguration(
        "WriterStopped",
        "the Parquet writer's thread is not running",
        "report this bug",
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        events::{Event, inbox},
        sink::samples,
    };

    fn death(publishing: impl Future<Output = Result<(), Revoked>>) -> Option<&'static str> {
        let (event_sender, events) = inbox();
        let sample = Arc::into_inner(samples::assignment("t", 0, None)).unwrap();
        supervise(Arc::new(Assignment { event_sender, ..sample }), publishing)
            .now_or_never()
            .unwrap();
        match events.try_recv() {
            Ok(Event::SinkDied { failure, .. }) => Some(failure.reason),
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

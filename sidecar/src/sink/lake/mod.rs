//! A lake: files of any `Format` in a bucket or a folder, each record in exactly one.
//!
//! A record is *accepted* once the `writer` thread has it in an open file. `roll` closes files, and a task for each
//! partition hands them to `publish`, after which their records are *durable*.

mod budget;
mod checkpoint;
mod folder;
pub(super) mod format;
mod owner;
mod publish;
mod recovery;
mod roll;
mod sample;
#[cfg(test)]
mod simulation;
mod store;
mod tables;
mod writer;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use penstock_crds::LakeSettings;
use penstock_net::Failure;
use tokio::{
    runtime::Handle,
    sync::{Semaphore, mpsc::unbounded_channel, oneshot, watch},
    task::AbortHandle,
};

pub use self::checkpoint::prune_checkpoints;
use self::{
    checkpoint::{Checkpoint, Id, Unreadable},
    folder::Folders,
    format::Format,
    owner::{Ownership, supervise, writer_stopped},
    publish::{Publisher, Resume},
    roll::{OpenFiles, Thresholds},
    sample::Sample,
    store::Store,
    writer::{Command, Writer},
};
use super::{
    Batching, Checkpoints, Limits, Reply, Request, Sink, SinkContext, SinkEvent, SinkEvents,
    TwoPhase,
};
use crate::record::{Assignment, AssignmentId, Record};

const DEFAULT_FILE_BYTES: usize = 128 << 20;
const DEFAULT_FILE_AGE: Duration = Duration::from_secs(300);

pub(super) struct Lake {
    name: String,
    url: String,
    store: Store,
    sample: Sample,
    writer: mpsc::Sender<Command>,
    runtime: Handle,
    publishers: Mutex<Publishers>,
}

/// A partition whose checkpoint cannot be read has no publisher, and its records are refused with that failure.
type Publishers = BTreeMap<AssignmentId, Result<PublisherTask, Failure>>;

#[derive(Clone)]
struct PublisherTask {
    handle: AbortHandle,
    events: SinkEvents,
    committed: Arc<Semaphore>,
    /// `None` until the task has found out what the last owner published.
    resume: watch::Receiver<Option<Resume>>,
}

impl Lake {
    pub fn new(
        context: &SinkContext,
        settings: LakeSettings<'_>,
        format: impl Format,
    ) -> Result<Self, Failure> {
        let store = Store::new(context, settings).ok_or_else(|| {
            let message = format!("{}.url names neither a bucket nor a folder", settings.field);
            Failure::misconfiguration(
                "InvalidUrl",
                message,
                "write s3://bucket/prefix or file:///folder",
            )
        })?;
        // With `pathExpression` each table has a root of its own, which no earlier release wrote to.
        let sample = Sample::new(
            format.ending(),
            format.footers().filter(|_| settings.path_expression.is_none()),
        );
        let files = OpenFiles::new(
            format,
            Thresholds {
                file_bytes: settings.max_file_size.map_or(DEFAULT_FILE_BYTES, |size| size.0),
                file_age: settings.max_file_age.map_or(DEFAULT_FILE_AGE, |age| age.0),
                memory: context.memory,
            },
        );
        let (writer, commands) = mpsc::channel();
        let state = Writer {
            sink: context.index,
            sends_key: context.spec().sends_key(),
            folders: Folders::new(settings),
            files,
            published: BTreeMap::new(),
        };
        std::thread::Builder::new()
            .name("lake".into())
            .spawn(move || state.run(&commands))
            .map_err(|_| writer_stopped())?;
        Ok(Self {
            name: context.spec().name.clone(),
            url: settings.url.to_owned(),
            store,
            sample,
            writer,
            runtime: Handle::current(),
            publishers: Mutex::default(),
        })
    }

    /// If the writer has stopped, `send` and the publishers end the run.
    fn tell(&self, command: Command) {
        let _ = self.writer.send(command);
    }

    fn publishers(&self) -> MutexGuard<'_, Publishers> {
        self.publishers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn checkpoint_of(
        &self,
        assignment: &Assignment,
        checkpoints: &Checkpoints,
    ) -> Result<Option<Checkpoint>, Failure> {
        Checkpoint::read(checkpoints, &self.name).map_err(|Unreadable| {
            let message = format!(
                "the commit of {} partition {} has a lake's checkpoint of a later version",
                assignment.topic, assignment.partition
            );
            Failure::misconfiguration(
                "UnknownNote",
                message,
                "run the version of Penstock that wrote it",
            )
        })
    }

    fn publisher_of(&self, assignment: AssignmentId) -> Result<Option<PublisherTask>, Failure> {
        self.publishers().get(&assignment).cloned().transpose()
    }

    async fn write(&self, request: Request) -> Result<Reply, Failure> {
        let mut assignments: Vec<_> =
            request.records.iter().map(|record| record.assignment.id).collect();
        assignments.dedup();
        let mut publishers = Vec::new();
        for assignment in assignments {
            if let Some(mut publisher) = self.publisher_of(assignment)? {
                publisher.resume().await;
                publishers.push(publisher);
            }
        }
        let (reply, answer) = oneshot::channel();
        self.tell(Command::Write { records: request.records, reply });
        answer.await.map_err(|_| {
            publishers
                .iter()
                .for_each(|publisher| (publisher.events)(SinkEvent::Died(writer_stopped())));
            writer_stopped()
        })
    }
}

impl PublisherTask {
    /// Waits until it is known where the partition goes on. `None` if the task has ended first.
    async fn resume(&mut self) -> Option<Resume> {
        *self.resume.wait_for(Option::is_some).await.ok()?
    }
}

impl Batching for Lake {
    fn limits(&self) -> Limits {
        Limits {
            max_records: 2000,
            max_bytes: 1 << 20,
            max_wait: Duration::from_millis(50),
            max_in_flight: 2,
            repeats_keys: true,
        }
    }
}

impl Sink for Lake {
    fn reads_key(&self) -> bool {
        true
    }

    fn send(self: Arc<Self>, request: Request) -> BoxFuture<'static, Reply> {
        async move { self.write(request).await.unwrap_or_else(Reply::Failed) }.boxed()
    }

    fn two_phase(self: Arc<Self>) -> Option<Arc<dyn TwoPhase>> {
        Some(self)
    }
}

impl TwoPhase for Lake {
    fn recover(
        self: Arc<Self>,
        assignment: Arc<Assignment>,
        checkpoints: &Checkpoints,
        start: Option<i64>,
        events: SinkEvents,
    ) {
        let (id, partition) = (assignment.id, assignment.partition);
        let task = self.checkpoint_of(&assignment, checkpoints).map(|found| {
            let (outbox, mut closed) = unbounded_channel();
            self.tell(Command::Assign { assignment: id, partition, outbox });
            let ((resumed, resume), committed) =
                (watch::channel(None), Arc::new(Semaphore::new(0)));
            let (sink, own_events, own_committed) =
                (self.clone(), events.clone(), committed.clone());
            let publishing = async move {
                let mut publisher = Publisher {
                    storage: &sink.store,
                    owner: Ownership {
                        assignment: id,
                        sink: &sink,
                        events: own_events,
                        committed: own_committed,
                        resumed,
                    },
                    url: sink.url.trim_end_matches('/'),
                    partition: format!("{} partition {partition}", assignment.topic),
                    pass: Id::of_pass(&sink.url, assignment.replay.as_deref()),
                    checkpoint: found.unwrap_or(Checkpoint { staging: Id::random(), latest: None }),
                    is_committed: found.is_some(),
                };
                publisher.retry(|| sink.sample.take_once(&sink.store)).await;
                publisher.take_over(start.unwrap_or(0)).await?;
                while let Some((publication, _charge)) = closed.recv().await {
                    publisher.publish(publication).await?;
                }
                Ok(())
            };
            let handle = self.runtime.spawn(supervise(events.clone(), publishing)).abort_handle();
            PublisherTask { handle, events, committed, resume }
        });
        self.publishers().insert(id, task);
    }

    fn prepare(&self, assignment: AssignmentId) {
        self.tell(Command::Flush(assignment));
    }

    fn commit(&self, assignment: AssignmentId) {
        if let Ok(Some(publisher)) = self.publisher_of(assignment) {
            publisher.committed.add_permits(1);
        }
    }

    fn abort(&self, assignment: AssignmentId) {
        self.tell(Command::Release(assignment));
        // Stopping at any step is safe: the next owner recovers as it does after a kill.
        if let Some(Ok(publisher)) = self.publishers().remove(&assignment) {
            publisher.handle.abort();
        }
    }

    fn has_recovered(self: Arc<Self>, record: &Record<'_>) -> BoxFuture<'static, bool> {
        let (publisher, offset) =
            (self.publisher_of(record.assignment.id), Some(record.raw.offset));
        Box::pin(async move {
            let Ok(Some(mut publisher)) = publisher else { return false };
            publisher
                .resume()
                .await
                .is_some_and(|resume| resume.is_certain && offset <= resume.after)
        })
    }
}

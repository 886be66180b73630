//! The Parquet sink: typed files in a bucket or a folder, each record in exactly one.
//!
//! A record is *accepted* once the `writer` thread has it in an open file. `roll` closes files, and a task for each
//! partition hands them to `publish`, after which their records are *durable*.

mod budget;
mod checkpoint;
mod classify;
mod column;
mod encode;
mod file;
mod folder;
mod layout;
mod owner;
mod publish;
mod recovery;
mod roll;
#[cfg(test)]
mod simulation;
mod store;
#[cfg(test)]
mod tests;
mod writer;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use penstock_crds::ParquetSink;
use penstock_net::Failure;
use tokio::{
    runtime::Handle,
    sync::{mpsc::unbounded_channel, oneshot, watch},
    task::AbortHandle,
};

pub use self::checkpoint::prune_checkpoints;
use self::{
    checkpoint::{Checkpoint, Id, Unreadable},
    folder::Folders,
    owner::{Ownership, supervise, writer_stopped},
    publish::{Publisher, Resume},
    roll::{OpenFiles, Thresholds},
    store::Store,
    writer::{Command, Writer},
};
use super::{Batch, Limits, Reply, Sink, SinkContext};
use crate::{
    assignment::{Assignment, AssignmentId},
    record::Record,
};

const DEFAULT_FILE_BYTES: usize = 128 << 20;
const DEFAULT_FILE_AGE: Duration = Duration::from_secs(300);

pub struct Parquet {
    index: usize,
    name: String,
    url: String,
    store: Store,
    writer: mpsc::Sender<Command>,
    runtime: Handle,
    publishers: Mutex<BTreeMap<AssignmentId, PublisherTask>>,
}

struct PublisherTask {
    handle: AbortHandle,
    /// `None` until the task has found out what the last owner published.
    resume: watch::Receiver<Option<Resume>>,
}

impl Parquet {
    pub fn new(context: &SinkContext, settings: &ParquetSink) -> Result<Self, Failure> {
        let store = Store::new(settings).ok_or_else(|| {
            let fix = "write s3://bucket/prefix or file:///folder";
            Failure::misconfiguration(
                "InvalidUrl",
                "parquet.url names neither a bucket nor a folder",
                fix,
            )
        })?;
        let files = OpenFiles::new(Thresholds {
            file_bytes: settings.max_file_size.map_or(DEFAULT_FILE_BYTES, |size| size.0),
            file_age: settings.max_file_age.map_or(DEFAULT_FILE_AGE, |age| age.0),
            memory: context.memory,
        });
        let (writer, commands) = mpsc::channel();
        let state = Writer {
            sink: context.index,
            sends_key: context.spec().sends_key(),
            folders: Folders::new(settings),
            files,
            published: BTreeMap::new(),
        };
        std::thread::Builder::new()
            .name("parquet".into())
            .spawn(move || state.run(&commands))
            .map_err(|_| writer_stopped())?;
        Ok(Self {
            index: context.index,
            name: context.spec().name.clone(),
            url: settings.url.clone(),
            store,
            writer,
            runtime: Handle::current(),
            publishers: Mutex::default(),
        })
    }

    /// If the writer has stopped, `send` and the publishers end the run.
    fn tell(&self, command: Command) {
        let _ = self.writer.send(command);
    }

    fn publishers(&self) -> MutexGuard<'_, BTreeMap<AssignmentId, PublisherTask>> {
        self.publishers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn checkpoint_of(&self, assignment: &Assignment) -> Result<Option<Checkpoint>, Failure> {
        Checkpoint::read(&assignment.checkpoints, &self.name).map_err(|Unreadable| {
            let message = format!(
                "the commit of {} partition {} has a Parquet checkpoint of a later version",
                assignment.topic, assignment.partition
            );
            Failure::misconfiguration(
                "UnknownNote",
                message,
                "run the version of Penstock that wrote it",
            )
        })
    }

    /// Waits until it is known where the partition goes on. `None` if it has no publisher, or no longer has one.
    fn resume_of(&self, assignment: AssignmentId) -> BoxFuture<'static, Option<Resume>> {
        let resume = self.publishers().get(&assignment).map(|task| task.resume.clone());
        Box::pin(async move {
            let mut resume = resume?;
            *resume.wait_for(Option::is_some).await.ok()?
        })
    }
}

impl Sink for Parquet {
    fn limits(&self) -> Limits {
        Limits {
            max_records: 500,
            max_bytes: 1 << 20,
            max_wait: Duration::from_millis(50),
            max_in_flight: 2,
            repeats_keys: true,
            durable_later: true,
        }
    }

    fn send(self: Arc<Self>, batch: Batch) -> BoxFuture<'static, Reply> {
        let runs = batch.records.chunk_by(|a, b| a.assignment.id == b.assignment.id);
        let assignments: Vec<_> = runs.map(|run| run[0].assignment.clone()).collect();
        Box::pin(async move {
            for assignment in &assignments {
                if self.resume_of(assignment.id).await.is_none()
                    && let Err(failure) = self.checkpoint_of(assignment)
                {
                    return Reply::Failed(failure);
                }
            }
            let (reply, answer) = oneshot::channel();
            self.tell(Command::Write { records: batch.records, reply });
            answer.await.unwrap_or_else(|_| {
                assignments.iter().for_each(|it| it.sink_died(writer_stopped()));
                Reply::Failed(writer_stopped())
            })
        })
    }

    fn has_published(&self, record: &Record) -> BoxFuture<'static, bool> {
        let offset = Some(record.raw.offset);
        let covers = move |resume: Resume| resume.is_certain && offset <= resume.after;
        self.resume_of(record.assignment.id).map(move |resume| resume.is_some_and(covers)).boxed()
    }

    fn reads_key(&self) -> bool {
        true
    }

    fn assigned(self: Arc<Self>, assignment: &Arc<Assignment>, start: Option<i64>) {
        let Ok(found) = self.checkpoint_of(assignment) else { return };
        let (outbox, mut closed) = unbounded_channel();
        let (id, partition) = (assignment.id, assignment.partition);
        self.tell(Command::Assign { assignment: id, partition, outbox });
        let (resumed, resume) = watch::channel(None);
        let (sink, owned) = (self.clone(), assignment.clone());
        let publishing = async move {
            let mut publisher = Publisher {
                storage: &sink.store,
                owner: Ownership { assignment: &owned, sink: &sink, resumed },
                url: sink.url.trim_end_matches('/'),
                partition: format!("{} partition {partition}", owned.topic),
                pass: Id::of_pass(&sink.url, owned.replay.as_deref()),
                checkpoint: found.unwrap_or(Checkpoint { staging: Id::random(), latest: None }),
                is_committed: found.is_some(),
            };
            publisher.take_over(start.unwrap_or(0)).await?;
            while let Some((publication, _charge)) = closed.recv().await {
                publisher.publish(publication).await?;
            }
            Ok(())
        };
        let task = self.runtime.spawn(supervise(assignment.clone(), publishing));
        self.publishers().insert(id, PublisherTask { handle: task.abort_handle(), resume });
    }

    fn flush(self: Arc<Self>, assignment: &Arc<Assignment>) {
        self.tell(Command::Flush(assignment.id));
    }

    fn released(self: Arc<Self>, assignment: &Arc<Assignment>) {
        self.tell(Command::Release(assignment.id));
        // Stopping at any step is safe: the next owner recovers as it does after a kill.
        if let Some(task) = self.publishers().remove(&assignment.id) {
            task.handle.abort();
        }
    }
}

//! The Parquet sink: typed files in a bucket or a folder, each record in exactly one.
//!
//! A record is *accepted* once the `writer` thread has it in an open file. `roll` closes files, and a task for each
//! partition hands them to `publish`, after which their records are *durable*.

mod budget;
mod classify;
mod column;
mod encode;
mod file;
mod folder;
mod layout;
mod note;
mod publish;
mod roll;
#[cfg(test)]
mod simulation;
mod store;
#[cfg(test)]
mod tests;
mod writer;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError, mpsc},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use penstock_crds::ParquetSink;
use penstock_net::Failure;
use tokio::{
    runtime::Handle,
    sync::{mpsc::unbounded_channel, oneshot},
    task::AbortHandle,
};

use self::{
    folder::Folders,
    note::{Id, Note},
    publish::{Owner, Publisher},
    roll::{OpenFiles, Thresholds},
    store::Store,
    writer::{Command, Writer},
};
use super::{Batch, Limits, Reply, Sink, SinkContext};
use crate::{
    assignment::{Assignment, AssignmentId, Revoked},
    progress::backoff,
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
    publishers: Mutex<BTreeMap<AssignmentId, AbortHandle>>,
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
            .map_err(|_| stopped())?;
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

    /// If the writer has stopped, `send` says so.
    fn tell(&self, command: Command) {
        let _ = self.writer.send(command);
    }

    fn note_of(&self, assignment: &Assignment) -> Result<Option<Note>, Failure> {
        let unreadable = || {
            let message = format!(
                "the commit of {} partition {} has a Parquet note of a later version",
                assignment.topic, assignment.partition
            );
            Failure::misconfiguration(
                "UnknownNote",
                message,
                "run the version of Penstock that wrote it",
            )
        };
        assignment
            .notes
            .get(&self.name)
            .map(|text| Note::parse(text).ok_or_else(unreadable))
            .transpose()
    }
}

fn stopped() -> Failure {
    Failure::misconfiguration(
        "WriterStopped",
        "the Parquet writer's thread is not running",
        "restart the sidecar",
    )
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
        if let Some(failure) = batch
            .records
            .chunk_by(|a, b| a.assignment.id == b.assignment.id)
            .find_map(|run| self.note_of(&run[0].assignment).err())
        {
            return std::future::ready(Reply::Failed(failure)).boxed();
        }
        let (reply, answer) = oneshot::channel();
        self.tell(Command::Write { records: batch.records, reply });
        answer.map(|answer| answer.unwrap_or_else(|_| Reply::Failed(stopped()))).boxed()
    }

    fn reads_key(&self) -> bool {
        true
    }

    fn assigned(self: Arc<Self>, assignment: &Arc<Assignment>) {
        let Ok(found) = self.note_of(assignment) else { return };
        let note = found.unwrap_or_else(|| Note { staging: Id::random(), latest: None });
        let pass = Id::of_pass(&self.url, assignment.replay.as_deref());
        let (outbox, mut closed) = unbounded_channel();
        let (id, partition) = (assignment.id, assignment.partition);
        self.tell(Command::Assign {
            assignment: id,
            partition,
            published: note.published(pass),
            outbox,
        });
        let (sink, owner) =
            (self.clone(), Ownership { assignment: assignment.clone(), sink: self.index });
        let task = self.runtime.spawn(async move {
            let mut publisher =
                Publisher { storage: &sink.store, owner, pass, note, is_noted: found.is_some() };
            publisher.take_over().await?;
            while let Some((publication, _charge)) = closed.recv().await {
                publisher.publish(publication).await?;
            }
            Ok::<(), Revoked>(())
        });
        self.publishers
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(id, task.abort_handle());
    }

    fn flush(self: Arc<Self>, assignment: &Arc<Assignment>) {
        self.tell(Command::Flush(assignment.id));
    }

    fn released(self: Arc<Self>, assignment: &Arc<Assignment>) {
        self.tell(Command::Release(assignment.id));
        // To the next owner this is no different from a kill.
        if let Some(task) =
            self.publishers.lock().unwrap_or_else(PoisonError::into_inner).remove(&assignment.id)
        {
            task.abort();
        }
    }
}

struct Ownership {
    assignment: Arc<Assignment>,
    sink: usize,
}

impl Owner for Ownership {
    async fn commit_note(&self, note: String) -> Result<(), Revoked> {
        self.assignment.commit_note(self.sink, note).await
    }

    fn durable(&self, through: i64) {
        self.assignment.durable(self.sink, through);
    }

    async fn failed(&self, failure: Failure, failures: u32) {
        let pause = backoff(&failure, failures, &mut fastrand::Rng::new());
        self.assignment.report(self.sink, Some(failure));
        tokio::time::sleep(pause).await;
    }

    fn recovered(&self) {
        self.assignment.report(self.sink, None);
    }
}

//! The thread that encodes and compresses, so that neither holds up the runtime.

use std::{
    collections::BTreeMap,
    sync::mpsc,
    time::{Duration, Instant},
};

use penstock_net::Failure;
use tokio::sync::oneshot;

use super::{
    folder::Folders,
    format::{Format, Row},
    roll::{Entry, OpenFiles, Outbox},
};
use crate::{
    record::{AssignmentId, Record, Records},
    sink::{Reply, Verdict},
};

/// How long a batch waits for uploads to free memory, before its records go back to their queue.
const UPLOAD_WAIT: Duration = Duration::from_secs(1);

pub(super) enum Command {
    Assign {
        assignment: AssignmentId,
        partition: i32,
        outbox: Outbox,
    },
    /// Records up to this offset are covered by the checkpoint, and are accepted without being written.
    SkipThrough(AssignmentId, Option<i64>),
    Write {
        records: Records,
        reply: oneshot::Sender<Reply>,
    },
    Flush(AssignmentId),
    Release(AssignmentId),
}

pub(super) struct Writer<F: Format> {
    /// The sink's index in the Pipe.
    pub sink: usize,
    pub sends_key: bool,
    pub folders: Folders,
    pub files: OpenFiles<F>,
    pub published: BTreeMap<AssignmentId, Option<i64>>,
}

impl<F: Format> Writer<F> {
    pub fn run(mut self, commands: &mpsc::Receiver<Command>) {
        loop {
            let next_roll = self.files.roll_aged(Instant::now());
            let wait = next_roll
                .map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
            match commands.recv_timeout(wait) {
                Ok(Command::Assign { assignment, partition, outbox }) => {
                    self.published.insert(assignment, None);
                    self.files.assign(assignment, partition, outbox);
                }
                Ok(Command::SkipThrough(assignment, offset)) => {
                    self.published.entry(assignment).and_modify(|published| *published = offset);
                }
                Ok(Command::Write { records, reply }) => {
                    drop(reply.send(self.write(&records.to_vec())))
                }
                Ok(Command::Flush(assignment)) => self.files.roll(assignment),
                Ok(Command::Release(assignment)) => {
                    self.published.remove(&assignment);
                    self.files.release(assignment);
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// A partition stops at its first record that is not taken, because a checkpoint covers all offsets up to its own.
    fn write(&mut self, records: &[Record<'_>]) -> Reply {
        let (now, mut has_room) = (Instant::now(), true);
        // Stays empty while every record is taken.
        let (mut verdicts, mut end) = (Vec::new(), 0);
        for run in records.chunk_by(|a, b| a.assignment.id == b.assignment.id) {
            let start = end;
            end += run.len();
            let (taken, failure) = self.write_run(run, now, &mut has_room);
            if taken < run.len() {
                verdicts.resize(start + taken, Verdict::Accepted);
                verdicts.extend(failure.map(Verdict::Failed));
                verdicts.resize(end, Verdict::Unsent);
            }
        }
        if verdicts.is_empty() {
            return Reply::Accepted;
        }
        verdicts.resize(end, Verdict::Accepted);
        Reply::Each(verdicts)
    }

    /// Says how many of one partition's records were taken, and what is wrong with the next if it is bad.
    fn write_run(
        &mut self,
        run: &[Record<'_>],
        now: Instant,
        has_room: &mut bool,
    ) -> (usize, Option<Failure>) {
        let Some(&published) = self.published.get(&run[0].assignment.id) else { return (0, None) };
        let unpublished = run.iter().enumerate().filter(|(_, it)| Some(it.raw.offset) > published);
        for (place, record) in unpublished {
            *has_room = *has_room && self.files.make_room(UPLOAD_WAIT);
            if !*has_room {
                return (place, None);
            }
            if let Err(failure) = self.append(record, now) {
                return (place, Some(failure));
            }
        }
        (run.len(), None)
    }

    fn append(&mut self, record: &Record, now: Instant) -> Result<(), Failure> {
        let (timestamp, placement) = (record.raw.timestamp, record.placement(self.sink));
        let entry = Entry {
            assignment: record.assignment.id,
            offset: record.raw.offset,
            folder: self.folders.of(&placement.target, timestamp, &placement.headers)?,
            row: Row {
                json: record.json,
                datum: record.datum,
                delete_fields: placement.delete_fields.as_deref(),
                shape: record.shape,
                key: record.key_for(self.sink).filter(|_| self.sends_key),
                position: record.position(),
                timestamp,
            },
        };
        self.files.append(entry, now)
    }
}

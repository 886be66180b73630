//! The thread that encodes and compresses, so that neither holds up the runtime.

use std::{
    collections::BTreeMap,
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use penstock_net::Failure;
use tokio::sync::oneshot;

use super::{
    encode::Row,
    folder::Folders,
    roll::{Entry, OpenFiles, Outbox},
};
use crate::{
    assignment::AssignmentId,
    record::Record,
    sink::{Verdict, key, misfit},
};

/// How long a batch waits for uploads to free memory, before its records go back to their queue.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) enum Command {
    /// Records up to `published` are in the lake already.
    Assign {
        assignment: AssignmentId,
        partition: i32,
        published: Option<i64>,
        outbox: Outbox,
    },
    Write {
        records: Vec<Arc<Record>>,
        verdicts: oneshot::Sender<Vec<Verdict>>,
    },
    Flush(AssignmentId),
    Release(AssignmentId),
}

pub(super) struct Writer {
    /// The sink's place in the Pipe.
    pub sink: usize,
    pub folders: Folders,
    pub files: OpenFiles,
    pub published: BTreeMap<AssignmentId, Option<i64>>,
}

impl Writer {
    pub fn run(mut self, commands: &mpsc::Receiver<Command>) {
        loop {
            let next_roll = self.files.roll_aged(Instant::now());
            let wait = next_roll
                .map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
            match commands.recv_timeout(wait) {
                Ok(Command::Assign { assignment, partition, published, outbox }) => {
                    self.published.insert(assignment, published);
                    self.files.assign(assignment, partition, outbox);
                }
                Ok(Command::Write { records, verdicts }) => {
                    drop(verdicts.send(self.write(&records)))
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

    /// A partition stops at its first record that is not taken: a note must never vouch for a gap.
    fn write(&mut self, records: &[Arc<Record>]) -> Vec<Verdict> {
        let (now, mut has_room, mut stopped) = (Instant::now(), true, Vec::new());
        let verdicts = records.iter().map(|record| {
            let assignment = record.assignment.id;
            let published = self
                .published
                .get(&assignment)
                .filter(|_| has_room && !stopped.contains(&assignment));
            let Some(published) = published else { return Verdict::Unsent };
            if Some(record.raw.offset) <= *published {
                return Verdict::Accepted;
            }
            has_room = self.files.make_room(PATIENCE);
            if !has_room {
                return Verdict::Unsent;
            }
            self.append(record, now)
                .inspect_err(|_| stopped.push(assignment))
                .map_or_else(Verdict::Failed, |()| Verdict::Accepted)
        });
        verdicts.collect()
    }

    fn append(&mut self, record: &Record, now: Instant) -> Result<(), Failure> {
        let (timestamp, key) = (record.raw.timestamp, key::text(record, self.sink));
        let entry = Entry {
            assignment: record.assignment.id,
            offset: record.raw.offset,
            folder: self.folders.of(timestamp, &record.placement(self.sink).headers)?,
            shape: record.shape.as_ref(),
            row: Row {
                json: record.json.as_deref(),
                key: key.as_deref(),
                position: record.position(),
                timestamp,
            },
        };
        self.files.append(entry, now).map_err(|problem| misfit::failure(&problem, "its own schema"))
    }
}

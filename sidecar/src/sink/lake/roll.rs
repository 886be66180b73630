//! Keeps each partition's open files, and closes them by size, by age and for memory.
//!
//! A partition's files close together, so that one offset says which records have been published.

#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use penstock_net::Failure;
use tokio::sync::mpsc::UnboundedSender;

use super::{
    budget::{Charge, Uploads},
    checkpoint::Id,
    folder::Folder,
    format::{Format, OpenFile, Row},
    publish::{File, Publication},
    recovery::file_name,
    tables::Tables,
};
use crate::record::AssignmentId;

const MAX_BUFFERED_BYTES: usize = 16 << 20;
/// This keeps a publication's manifest, and the listing of its staging folder, within their limits.
const MAX_FILES: usize = 4096;
/// A closed file also holds its path, and the unused part of its last block.
const BYTES_PER_CLOSED_FILE: usize = 9 << 10;

#[derive(Clone, Copy)]
pub(super) struct Thresholds {
    pub file_bytes: usize,
    pub file_age: Duration,
    pub memory: usize,
}

pub(super) type Outbox = UnboundedSender<(Publication, Charge)>;

pub(super) struct OpenFiles<F: Format> {
    format: F,
    thresholds: Thresholds,
    partitions: BTreeMap<AssignmentId, Partition<F::File>>,
    uploads: Arc<Uploads>,
    /// The sum over `partitions`.
    memory: usize,
    tables: Tables<F::Table>,
}

struct Partition<File> {
    number: i32,
    outbox: Outbox,
    /// By folder.
    files: HashMap<String, Vec<File>>,
    file_count: usize,
    memory: usize,
    span: Option<Span>,
}

/// The records that a partition's open files hold.
struct Span {
    since: Instant,
    first: i64,
    last: i64,
}

/// A record on its way into a file.
pub(super) struct Entry<'a> {
    pub assignment: AssignmentId,
    /// The offset that was read. In a redrive it is the dead letter's, and `row` has the original record's.
    pub offset: i64,
    pub folder: Folder<'a>,
    pub row: Row<'a>,
}

impl<F: Format> OpenFiles<F> {
    pub fn new(format: F, thresholds: Thresholds) -> Self {
        Self {
            format,
            thresholds,
            partitions: BTreeMap::new(),
            uploads: Arc::default(),
            memory: 0,
            tables: Tables::default(),
        }
    }

    pub fn assign(&mut self, assignment: AssignmentId, number: i32, outbox: Outbox) {
        self.partitions.insert(
            assignment,
            Partition {
                number,
                outbox,
                files: HashMap::default(),
                file_count: 0,
                memory: 0,
                span: None,
            },
        );
    }

    pub fn release(&mut self, assignment: AssignmentId) {
        self.memory -= self.partitions.remove(&assignment).map_or(0, |partition| partition.memory);
    }

    pub fn append(&mut self, entry: Entry<'_>, now: Instant) -> Result<(), Failure> {
        let partition = self
            .partitions
            .get_mut(&entry.assignment)
            .expect("only an assigned partition is written");
        let files = match partition.files.get_mut(entry.folder.path) {
            Some(files) => files,
            None => partition.files.entry(entry.folder.path.to_owned()).or_default(),
        };
        let before: usize = files.iter().map(OpenFile::memory).sum();
        partition.file_count -= files.len();
        let appended = self.format.append(self.tables.of(entry.folder.table), files, entry.row);
        partition.file_count += files.len();
        let (mut after, mut is_full, file_bytes) =
            (0, partition.file_count >= MAX_FILES, self.thresholds.file_bytes);
        for file in files {
            if file.buffered_bytes()
                >= MAX_BUFFERED_BYTES.min(file_bytes.max(file.min_buffered_bytes()))
            {
                file.compress();
            }
            after += file.memory();
            is_full |= file.compressed_bytes() >= file_bytes;
        }
        partition.memory = partition.memory + after - before;
        self.memory = self.memory + after - before;
        appended?;
        partition
            .span
            .get_or_insert(Span { since: now, first: entry.offset, last: entry.offset })
            .last = entry.offset;
        if is_full {
            self.roll(entry.assignment);
        }
        Ok(())
    }

    /// Returns whether another record may be appended. Open files get three quarters of the memory, so that they
    /// can go on growing while closed ones are uploaded.
    pub fn make_room(&mut self, timeout: Duration) -> bool {
        while self.memory > self.thresholds.memory / 4 * 3 {
            if !self.compress_largest() {
                let largest = self.partitions.iter().max_by_key(|(_, partition)| partition.memory);
                self.roll(*largest.expect("some partition holds the memory").0);
            }
        }
        self.uploads.wait_for(self.thresholds.memory - self.memory, timeout)
    }

    /// Returns `false` once most of the memory is compressed already, since its pieces would only get ever smaller.
    fn compress_largest(&mut self) -> bool {
        let (mut buffered, mut largest) = (0, None::<(&mut usize, &mut F::File)>);
        for Partition { files, memory, .. } in self.partitions.values_mut() {
            let files =
                files.values_mut().flatten().inspect(|file| buffered += file.buffered_bytes());
            let Some(file) = files.max_by_key(|file| file.buffered_bytes()) else { continue };
            if largest
                .as_ref()
                .is_none_or(|(_, other)| other.buffered_bytes() < file.buffered_bytes())
            {
                largest = Some((memory, file));
            }
        }
        let is_worth_it = |file: &F::File| {
            buffered >= self.memory / 3 && file.buffered_bytes() >= file.min_buffered_bytes()
        };
        let Some((memory, file)) = largest.filter(|(_, file)| is_worth_it(file)) else {
            return false;
        };
        let before = file.memory();
        file.compress();
        *memory = *memory + file.memory() - before;
        self.memory = self.memory + file.memory() - before;
        true
    }

    /// Rolls the partitions that are old enough, and says when the next one will be.
    pub fn roll_aged(&mut self, now: Instant) -> Option<Instant> {
        let age = self.thresholds.file_age;
        let due = |partition: &Partition<_>| partition.span.as_ref().map(|span| span.since + age);
        let aged = self
            .partitions
            .iter()
            .filter(|(_, partition)| due(partition).is_some_and(|due| due <= now));
        aged.map(|(id, _)| *id).collect::<Vec<_>>().into_iter().for_each(|id| self.roll(id));
        self.partitions.values().filter_map(due).min()
    }

    pub fn roll(&mut self, assignment: AssignmentId) {
        let Some(partition) = self.partitions.get_mut(&assignment) else { return };
        self.memory -= std::mem::take(&mut partition.memory);
        partition.file_count = 0;
        let folders = std::mem::take(&mut partition.files);
        let Some(Span { first, last, .. }) = partition.span.take() else { return };
        let (id, number) = (Id::random(), partition.number);
        let mut files = Vec::new();
        for (folder, open) in folders {
            for (index, file) in open.into_iter().filter(|file| !file.is_empty()).enumerate() {
                let path = format!(
                    "{folder}{}",
                    file_name(number, first, id, index, self.format.ending())
                );
                files.push(File { path, contents: file.close() });
            }
        }
        let charge = self.uploads.charge(
            files.iter().map(|file| file.contents.content_length() + BYTES_PER_CLOSED_FILE).sum(),
        );
        // This fails if the partition has been lost, and then the next owner reads the records again.
        let _ = partition.outbox.send((Publication { id, through: last, files }, charge));
    }
}

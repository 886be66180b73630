//! Keeps each partition's open files, and closes them by size, by age and for memory.
//!
//! A partition's files close together, so that one offset says which records have been published.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use penstock_codec::read::SchemaMismatch;
use penstock_schema::{Shape, shape::Kind};
use tokio::sync::mpsc::UnboundedSender;

use super::{
    budget::{Charge, Uploads},
    checkpoint::Id,
    encode::Row,
    file::OpenFile,
    layout::{Layout, Layouts},
    publish::{File, Publication},
    recovery::file_name,
};
use crate::record::AssignmentId;

const MAX_ROW_GROUP_BYTES: usize = 16 << 20;
/// Below this for each column, a row group's footer would take more memory than compressing it frees.
const MIN_CHUNK_BYTES: usize = 4 << 10;

#[derive(Clone, Copy)]
pub(super) struct Thresholds {
    pub file_bytes: usize,
    pub file_age: Duration,
    pub memory: usize,
}

pub(super) type Outbox = UnboundedSender<(Publication, Charge)>;

pub(super) struct OpenFiles {
    thresholds: Thresholds,
    partitions: BTreeMap<AssignmentId, Partition>,
    uploads: Arc<Uploads>,
    /// The sum over `partitions`.
    memory: usize,
    layouts: Layouts,
    /// Stands for the shape of JSON that has no schema.
    any: Arc<Shape>,
    /// A tombstone has no shape, so it takes the columns of the latest value.
    latest: Arc<Layout>,
    /// The shape that `latest` was made from. It saves a lookup, as most records have the shape of the one before.
    latest_shape: Option<Arc<Shape>>,
}

struct Partition {
    number: i32,
    outbox: Outbox,
    /// By folder.
    files: HashMap<String, Vec<OpenFile>>,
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
    pub folder: &'a str,
    pub shape: Option<&'a Arc<Shape>>,
    pub row: Row<'a>,
}

impl OpenFiles {
    pub fn new(thresholds: Thresholds) -> Self {
        Self {
            thresholds,
            partitions: BTreeMap::new(),
            uploads: Arc::default(),
            memory: 0,
            layouts: Layouts::default(),
            any: Shape::of(Kind::Any),
            latest: Arc::new(Layout::of(None)),
            latest_shape: None,
        }
    }

    pub fn assign(&mut self, assignment: AssignmentId, number: i32, outbox: Outbox) {
        self.partitions.insert(
            assignment,
            Partition { number, outbox, files: HashMap::default(), memory: 0, span: None },
        );
    }

    pub fn release(&mut self, assignment: AssignmentId) {
        self.memory -= self.partitions.remove(&assignment).map_or(0, |partition| partition.memory);
    }

    pub fn append(&mut self, entry: Entry<'_>, now: Instant) -> Result<(), SchemaMismatch> {
        let partition = self
            .partitions
            .get_mut(&entry.assignment)
            .expect("only an assigned partition is written");
        let has_own_layout = entry.row.json.is_some() || entry.shape.is_some();
        let shape = entry.shape.unwrap_or(&self.any);
        if has_own_layout && !self.latest_shape.as_ref().is_some_and(|it| Arc::ptr_eq(it, shape)) {
            (self.latest, self.latest_shape) = (self.layouts.of(shape), Some(shape.clone()));
        }
        let files = match partition.files.get_mut(entry.folder) {
            Some(files) => files,
            None => partition.files.entry(entry.folder.to_owned()).or_default(),
        };
        let takes_it =
            |file: &OpenFile| !has_own_layout || file.has(&self.latest) || file.is_shapeless();
        let found = files.iter().position(takes_it);
        let before = found.map_or(0, |place| files[place].memory());
        let file = match found {
            Some(place) => &mut files[place],
            None => files.push_mut(OpenFile::new(self.latest.clone())),
        };
        if has_own_layout && !file.has(&self.latest) {
            file.take_shape(self.latest.clone());
        }
        let appended = file.append(entry.row);
        if file.buffered_bytes()
            >= MAX_ROW_GROUP_BYTES
                .min(self.thresholds.file_bytes.max(file.columns() * MIN_CHUNK_BYTES))
        {
            file.compress();
        }
        partition.memory = partition.memory + file.memory() - before;
        self.memory = self.memory + file.memory() - before;
        appended?;
        partition
            .span
            .get_or_insert(Span { since: now, first: entry.offset, last: entry.offset })
            .last = entry.offset;
        if file.compressed_bytes() >= self.thresholds.file_bytes {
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

    /// Returns `false` once most of the memory is compressed already, since row groups would only get ever smaller.
    fn compress_largest(&mut self) -> bool {
        let (mut buffered, mut largest) = (0, None::<(&mut usize, &mut OpenFile)>);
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
        let is_worth_it = |file: &OpenFile| {
            buffered >= self.memory / 3 && file.buffered_bytes() >= file.columns() * MIN_CHUNK_BYTES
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
        let due = |partition: &Partition| partition.span.as_ref().map(|span| span.since + age);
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
        let folders = std::mem::take(&mut partition.files);
        let Some(Span { first, last, .. }) = partition.span.take() else { return };
        let (id, number) = (Id::random(), partition.number);
        let mut files = Vec::new();
        for (folder, open) in folders {
            for (index, file) in open.into_iter().filter(|file| !file.is_empty()).enumerate() {
                let path = format!("{folder}{}", file_name(number, first, id, index));
                files.push(File { path, contents: file.close() });
            }
        }
        let charge =
            self.uploads.charge(files.iter().map(|file| file.contents.content_length()).sum());
        // This fails if the partition has been lost, and then the next owner reads the records again.
        let _ = partition.outbox.send((Publication { id, through: last, files }, charge));
    }
}

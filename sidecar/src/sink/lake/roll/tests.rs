use object_store::PutPayload;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::*;
use crate::record::Position;

const PARTITION: AssignmentId = AssignmentId(1);
const ROOMY: Thresholds =
    Thresholds { file_bytes: 1 << 30, file_age: Duration::from_secs(60), memory: 1 << 30 };
const ROW_BYTES: usize = 500;

/// Counts its rows' bytes, and compresses them to half.
#[derive(Default)]
struct Halved {
    buffered: usize,
    compressed: usize,
}

struct Halving;

impl Format for Halving {
    type Table = ();
    type File = Halved;

    fn ending(&self) -> &'static str {
        "half"
    }

    fn append(&mut self, (): &mut (), files: &mut Vec<Halved>, _: Row<'_>) -> Result<(), Failure> {
        files.resize_with(1, Halved::default);
        files[0].buffered += ROW_BYTES;
        Ok(())
    }
}

impl OpenFile for Halved {
    fn is_empty(&self) -> bool {
        self.memory() == 0
    }

    fn memory(&self) -> usize {
        self.buffered + self.compressed
    }

    fn buffered_bytes(&self) -> usize {
        self.buffered
    }

    fn min_buffered_bytes(&self) -> usize {
        8 << 10
    }

    fn compressed_bytes(&self) -> usize {
        self.compressed
    }

    fn compress(&mut self) {
        self.compressed += std::mem::take(&mut self.buffered) / 2;
    }

    fn close(mut self) -> PutPayload {
        self.compress();
        vec![0; self.compressed].into()
    }
}

struct Lake {
    files: OpenFiles<Halving>,
    closed: UnboundedReceiver<(Publication, Charge)>,
    offset: i64,
    now: Instant,
}

impl Lake {
    fn new(thresholds: Thresholds) -> Self {
        let (mut files, (outbox, closed)) =
            (OpenFiles::new(Halving, thresholds), unbounded_channel());
        files.assign(PARTITION, 0, outbox);
        Self { files, closed, offset: 0, now: Instant::now() }
    }

    fn append(&mut self, folder: &str) {
        let position = Position { topic: "t", partition: 0, offset: self.offset };
        self.offset += 1;
        let row = Row {
            json: None,
            datum: None,
            delete_fields: None,
            shape: None,
            key: None,
            position,
            timestamp: None,
        };
        let folder = Folder { path: folder, table: "" };
        let entry = Entry { assignment: PARTITION, offset: position.offset, folder, row };
        self.files.append(entry, self.now).unwrap();
    }
}

#[test]
fn files_roll_by_age_with_no_further_record() {
    let mut lake = Lake::new(ROOMY);
    assert_eq!(lake.files.roll_aged(lake.now), None);
    lake.append("");
    let due = lake.files.roll_aged(lake.now).unwrap();
    assert!(due == lake.now + ROOMY.file_age && lake.closed.is_empty());
    assert_eq!(lake.files.roll_aged(due), None);
    assert_eq!(lake.closed.try_recv().unwrap().0.through, 0);
}

#[test]
fn files_roll_by_size() {
    let mut lake = Lake::new(Thresholds { file_bytes: 100_000, ..ROOMY });
    while lake.closed.is_empty() {
        lake.append("");
    }
    let bytes = lake.closed.try_recv().unwrap().0.files[0].contents.content_length();
    assert!((100_000..200_000).contains(&bytes));
}

#[test]
fn however_many_folders_are_open_appending_stops_at_the_budget_until_storage_takes_files() {
    const MEMORY: usize = 256 << 10;
    for folders in [1, 1000] {
        let mut lake = Lake::new(Thresholds { memory: MEMORY, ..ROOMY });
        while lake.files.make_room(Duration::ZERO) {
            lake.append(&format!("f={}/", lake.offset % folders));
            assert!(lake.offset <= (2 * MEMORY / ROW_BYTES + 1) as i64, "{folders} folders");
        }
        while lake.closed.try_recv().is_ok() {}
        assert!(lake.files.make_room(Duration::ZERO));
    }
}

#[test]
fn a_publication_has_only_so_many_files_however_much_memory_there_is() {
    let mut lake = Lake::new(ROOMY);
    (0..=MAX_FILES).for_each(|folder| lake.append(&format!("f={folder}/")));
    assert_eq!(lake.closed.try_recv().unwrap().0.files.len(), MAX_FILES);
}

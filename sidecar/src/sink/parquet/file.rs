//! One open file, in memory: finished row groups, the pages of the next, and the rows that have yet to become pages.

use std::sync::{Arc, Mutex, PoisonError};

use object_store::PutPayload;
use parquet::{
    errors::Result,
    file::{metadata::KeyValue, properties::WriterProperties, writer::SerializedFileWriter},
};
use penstock_codec::read::SchemaMismatch;

use super::{existing, layout::Layout, pages::RowGroup, rows::Rows};
use crate::sink::lake::format::{Blocks, OpenFile, Row};

/// What the footer keeps in memory for one column of one row group.
const FOOTER_BYTES_PER_CHUNK: usize = 768;
/// The writer's own buffer, the file's path and its place in the maps.
const BYTES_PER_FILE: usize = 10 << 10;
/// Below this for each column, pages would take nearly as much memory as compressing frees.
const MIN_PAGE_BYTES: usize = 4 << 10;
/// Enough to compress well, and few enough to stay in the processor's cache.
const PAGE_ROWS: usize = 4096;
/// Readers share out their work by row groups.
const ROW_GROUP_ROWS: usize = 32 * PAGE_ROWS;
const ROW_GROUP_BYTES: usize = 32 << 20;
const IN_MEMORY: &str = "writing columns of the file's own layout to memory cannot fail";

/// Where a table keeps the layout of its latest value, once it has had one.
pub(super) type LatestLayout = Arc<Mutex<Option<Arc<Layout>>>>;

pub(in crate::sink) struct ParquetFile {
    layout: Arc<Layout>,
    /// Set while the file holds only tombstones from before the table's first value, so that its layout is a guess.
    awaited: Option<LatestLayout>,
    rows: Rows,
    row_group: Option<RowGroup>,
    writer: Option<SerializedFileWriter<Blocks>>,
    /// Of the row group and the writer.
    compressed_bytes: usize,
    compressed_memory: usize,
}

impl ParquetFile {
    pub(super) fn new(layout: Arc<Layout>, awaited: Option<LatestLayout>) -> Self {
        Self {
            rows: Rows::new(&layout.table),
            layout,
            awaited,
            row_group: None,
            writer: None,
            compressed_bytes: 0,
            compressed_memory: 0,
        }
    }

    /// Whether it has this layout, or can still be given it.
    pub(super) fn takes(&self, layout: &Arc<Layout>) -> bool {
        Arc::ptr_eq(&self.layout, layout) || self.awaited.is_some()
    }

    /// Replaces a guessed layout with that of the table's latest value. It cannot change after that.
    pub(super) fn settle_layout(&mut self) {
        if let Some(latest) = self.awaited.take()
            && let Some(layout) = latest.lock().unwrap_or_else(PoisonError::into_inner).clone()
        {
            self.rows.set_table(&layout.table);
            self.layout = layout;
        }
    }

    /// A row that does not fit leaves no trace.
    pub(super) fn append(&mut self, row: Row<'_>) -> Result<(), SchemaMismatch> {
        self.rows.push(row)?;
        if self.rows.len() == PAGE_ROWS {
            self.write_pages();
        }
        Ok(())
    }

    fn write_pages(&mut self) {
        self.settle_layout();
        if self.rows.len() == 0 {
            return;
        }
        let group = self.row_group.get_or_insert_with(|| RowGroup::new(&self.layout.schema));
        self.rows.write(&self.layout.table, group);
        self.rows.clear();
        if group.rows() >= ROW_GROUP_ROWS || group.compressed_bytes() >= ROW_GROUP_BYTES {
            self.write_row_group().expect(IN_MEMORY);
        }
        let (group, writer) = (self.row_group.as_ref(), self.writer.as_ref());
        let written = writer.map_or(0, SerializedFileWriter::bytes_written);
        let chunks =
            writer.map_or(0, |it| it.flushed_row_groups().len()) * self.layout.schema.num_columns();
        self.compressed_bytes = written + group.map_or(0, RowGroup::compressed_bytes);
        self.compressed_memory =
            written + chunks * FOOTER_BYTES_PER_CHUNK + group.map_or(0, RowGroup::memory);
    }

    fn write_row_group(&mut self) -> Result<()> {
        let Some(group) = self.row_group.take() else { return Ok(()) };
        let writer = match &mut self.writer {
            Some(writer) => writer,
            None => self.writer.insert(SerializedFileWriter::new(
                Blocks::default(),
                self.layout.schema.root_schema_ptr(),
                properties(&self.layout),
            )?),
        };
        group.write(writer.next_row_group()?)
    }
}

impl OpenFile for ParquetFile {
    fn is_empty(&self) -> bool {
        self.rows.len() == 0 && self.compressed_bytes == 0
    }

    fn min_buffered_bytes(&self) -> usize {
        self.layout.schema.num_columns() * MIN_PAGE_BYTES
    }

    fn buffered_bytes(&self) -> usize {
        self.rows.memory()
    }

    fn compressed_bytes(&self) -> usize {
        self.compressed_bytes
    }

    fn memory(&self) -> usize {
        BYTES_PER_FILE + self.rows.memory() + self.compressed_memory
    }

    fn compress(&mut self) {
        self.write_pages();
        self.rows = Rows::new(&self.layout.table);
    }

    fn close(mut self) -> PutPayload {
        self.write_pages();
        self.write_row_group().expect(IN_MEMORY);
        let written = self.writer.map(|writer| writer.into_inner().expect(IN_MEMORY));
        written.unwrap_or_default().0.freeze()
    }
}

fn properties(layout: &Layout) -> Arc<WriterProperties> {
    // Spark 3 refuses a date before 1582 or a timestamp before 1900, unless the file says in this way that its
    // calendar is the proleptic Gregorian one.
    let calendar = KeyValue::new("org.apache.spark.version".into(), "3.1.0".to_owned());
    let entries = vec![calendar, existing::footer_entry(&layout.inherited)];
    let properties = WriterProperties::builder().set_key_value_metadata(Some(entries));
    Arc::new(properties.set_offset_index_disabled(true).build())
}

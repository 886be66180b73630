//! One open file, in memory: compressed row groups, and the rows that have yet to become one.

use std::sync::Arc;

use object_store::PutPayload;
use parquet::{
    basic::{Compression, LogicalType, ZstdLevel},
    errors::Result,
    file::{
        properties::{EnabledStatistics, WriterProperties},
        writer::SerializedFileWriter,
    },
    schema::types::SchemaDescriptor,
};
use penstock_codec::read::SchemaMismatch;

use super::{
    column::Column,
    encode,
    layout::{BESIDE, Layout},
};
use crate::sink::lake::format::{Blocks, OpenFile, Row};

/// What the footer keeps in memory for one column of one row group.
const FOOTER_BYTES_PER_CHUNK: usize = 768;
/// The writer's own buffer, the file's path and its place in the maps.
const BYTES_PER_FILE: usize = 10 << 10;
/// Below this for each column, a row group's footer would take more memory than compressing it frees.
const MIN_CHUNK_BYTES: usize = 4 << 10;
const IN_MEMORY: &str = "writing columns of the file's own layout to memory cannot fail";

pub(in crate::sink) struct ParquetFile {
    layout: Arc<Layout>,
    columns: Vec<Column>,
    buffered_rows: usize,
    buffered_bytes: usize,
    writer: Option<SerializedFileWriter<Blocks>>,
}

impl ParquetFile {
    pub(super) fn new(layout: Arc<Layout>) -> Self {
        let columns = empty_columns(&layout);
        Self { layout, columns, buffered_rows: 0, buffered_bytes: 0, writer: None }
    }

    pub(super) fn has(&self, layout: &Arc<Layout>) -> bool {
        Arc::ptr_eq(&self.layout, layout)
    }

    /// Whether it holds only tombstones that came before any shape was known, and can still take one.
    pub(super) fn is_shapeless(&self) -> bool {
        self.layout.value.is_none() && self.writer.is_none()
    }

    /// Gives a shapeless file columns for values, null in the rows that it has.
    pub(super) fn take_shape(&mut self, layout: Arc<Layout>) {
        let mut columns = empty_columns(&layout);
        columns.truncate(columns.len() - BESIDE.len());
        for column in &mut columns {
            (0..self.buffered_rows).for_each(|_| column.push_levels(Default::default()));
        }
        columns.append(&mut self.columns);
        (self.layout, self.columns) = (layout, columns);
    }

    /// A row that does not fit leaves no trace.
    pub(super) fn append(&mut self, row: Row<'_>) -> Result<(), SchemaMismatch> {
        let appended = encode::append(row, &self.layout, &mut self.columns);
        match appended {
            Ok(()) => self.buffered_rows += 1,
            Err(_) => {
                self.columns.iter_mut().for_each(|column| column.truncate(self.buffered_rows))
            }
        }
        self.buffered_bytes = self.columns.iter().map(Column::memory).sum();
        appended
    }
}

impl OpenFile for ParquetFile {
    fn is_empty(&self) -> bool {
        self.buffered_rows == 0 && self.writer.is_none()
    }

    fn min_buffered_bytes(&self) -> usize {
        self.columns.len() * MIN_CHUNK_BYTES
    }

    fn buffered_bytes(&self) -> usize {
        self.buffered_bytes
    }

    fn compressed_bytes(&self) -> usize {
        self.writer.as_ref().map_or(0, SerializedFileWriter::bytes_written)
    }

    fn memory(&self) -> usize {
        let row_groups = self.writer.as_ref().map_or(0, |writer| writer.flushed_row_groups().len());
        let footer = row_groups * self.columns.len() * FOOTER_BYTES_PER_CHUNK;
        BYTES_PER_FILE + self.buffered_bytes + self.compressed_bytes() + footer
    }

    /// Turns the buffered rows into a row group.
    fn compress(&mut self) {
        let columns = std::mem::replace(&mut self.columns, empty_columns(&self.layout));
        self.buffered_bytes = 0;
        if std::mem::take(&mut self.buffered_rows) > 0 {
            let writer = self.writer.get_or_insert_with(|| {
                let schema = &self.layout.schema;
                SerializedFileWriter::new(
                    Blocks::default(),
                    schema.root_schema_ptr(),
                    properties(schema),
                )
                .expect(IN_MEMORY)
            });
            row_group(columns, writer).expect(IN_MEMORY);
        }
    }

    fn close(mut self) -> PutPayload {
        self.compress();
        let written = self.writer.map(|writer| writer.into_inner().expect(IN_MEMORY));
        written.unwrap_or_default().0.freeze()
    }
}

fn properties(schema: &SchemaDescriptor) -> Arc<WriterProperties> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        // A column with many distinct values gives up its dictionary early.
        .set_dictionary_page_size_limit(32 << 10)
        .set_column_dictionary_enabled("_offset".into(), false)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    for column in schema.columns() {
        // Readers skip no row group by the least and greatest item of a list, or of JSON texts.
        if column.max_rep_level() > 0 || column.logical_type_ref() == Some(&LogicalType::Json) {
            properties = properties
                .set_column_statistics_enabled(column.path().clone(), EnabledStatistics::None);
        }
    }
    Arc::new(properties.build())
}

fn empty_columns(layout: &Layout) -> Vec<Column> {
    layout.schema.columns().iter().map(|descriptor| Column::new(descriptor)).collect()
}

fn row_group(columns: Vec<Column>, writer: &mut SerializedFileWriter<Blocks>) -> Result<()> {
    let mut group = writer.next_row_group()?;
    for column in columns {
        let mut chunk =
            group.next_column()?.expect("the columns were made from the writer's schema");
        column.write(chunk.untyped())?;
        chunk.close()?;
    }
    group.close().map(drop)
}

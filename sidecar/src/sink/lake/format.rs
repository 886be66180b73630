//! What a lake needs of a file format. All of it runs on the writer, off the runtime.

use std::{io, sync::Arc};

use object_store::{PutPayload, PutPayloadMut};
use penstock_codec::direct::Datum;
use penstock_net::Failure;
use penstock_schema::Shape;

use crate::record::Position;

/// Recovery takes a file for the sink's own only if it has one of these.
pub const ENDINGS: [&str; 4] = ["parquet", "jsonl", "jsonl.gz", "jsonl.zst"];

pub trait Format: Send + 'static {
    /// What is remembered of a table between its files.
    type Table: Default + Send;
    type File: OpenFile;

    /// What follows the dot in a file's name: one of `ENDINGS`.
    fn ending(&self) -> &'static str;

    /// For a format whose files must agree with those that the lake has already.
    fn footers(&self) -> Option<Arc<dyn Footers>> {
        None
    }

    /// `files` are one partition's open files in the row's folder. The row goes into one of them, or into a new one
    /// that is added to them. A bad row leaves no trace in any.
    fn append(
        &mut self,
        table: &mut Self::Table,
        files: &mut Vec<Self::File>,
        row: Row<'_>,
    ) -> Result<(), Failure>;
}

/// Is shown the footers of a few of the lake's files, oldest first, before any row is appended.
pub trait Footers: Send + Sync {
    /// How long the footer is that lies before a file's last bytes.
    fn length(&self, tail: &[u8; 8]) -> Option<usize>;
    fn see(&self, footer: &[u8]);
}

/// A file in memory: a compressed part, and rows that wait to be compressed.
pub trait OpenFile: Send {
    fn is_empty(&self) -> bool;
    /// All that it holds. This is asked for each record.
    fn memory(&self) -> usize;
    /// The memory that `compress` would work on.
    fn buffered_bytes(&self) -> usize;
    /// With fewer buffered bytes than this, `compress` would free too little.
    fn min_buffered_bytes(&self) -> usize;
    fn compressed_bytes(&self) -> usize;
    fn compress(&mut self);
    fn close(self) -> PutPayload;
}

/// What a file keeps of a record.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// A row with neither this nor a `datum` is a tombstone.
    pub json: Option<&'a [u8]>,
    /// Only for a sink that `takes_datums`.
    pub datum: Option<Datum<'a>>,
    /// What a `map` computes for a tombstone from its `change`, as a JSON object of the row's shape.
    pub delete_fields: Option<&'a [u8]>,
    pub shape: Option<&'a Arc<Shape>>,
    /// As JSON.
    pub key: Option<&'a [u8]>,
    pub position: Position<&'a str>,
    pub timestamp: Option<i64>,
}

/// A file's compressed part. Unlike a vector, it grows without copying or doubling.
#[derive(Default)]
pub struct Blocks(pub PutPayloadMut);

impl io::Write for Blocks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

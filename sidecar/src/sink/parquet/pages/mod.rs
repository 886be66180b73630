//! Encodes arrays as Parquet's pages. The `parquet` crate writes their headers and the file's footer.
//!
//! Its own column writer takes each string as a counted reference, and keeps a compressor for each open column, so it
//! would need a whole row group uncompressed in memory. Here a few thousand rows at a time become pages.

mod bounds;
mod chunk;
mod dictionary;
mod levels;
mod packing;

use parquet::{
    errors::Result, file::writer::SerializedRowGroupWriter, schema::types::SchemaDescriptor,
};
use penstock_table::{Array, Type};

use self::chunk::{Chunk, Compressor};
pub(super) use self::levels::Levels;
use crate::sink::lake::format::Blocks;

/// A row group's compressed pages, by column.
pub(super) struct RowGroup {
    chunks: Vec<Chunk>,
    rows: usize,
}

/// Adds a page to each column of a row group, in the order of the schema.
pub(super) struct Pages<'a> {
    chunks: std::slice::IterMut<'a, Chunk>,
    rows: usize,
    compressor: Compressor,
}

impl RowGroup {
    pub fn new(schema: &SchemaDescriptor) -> Self {
        Self { chunks: schema.columns().iter().cloned().map(Chunk::new).collect(), rows: 0 }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn compressed_bytes(&self) -> usize {
        self.chunks.iter().map(Chunk::compressed_bytes).sum()
    }

    pub fn memory(&self) -> usize {
        self.chunks.iter().map(Chunk::memory).sum()
    }

    pub fn add(&mut self, rows: usize) -> Pages<'_> {
        self.rows += rows;
        Pages { chunks: self.chunks.iter_mut(), rows, compressor: Compressor::new() }
    }

    pub fn write(self, mut to: SerializedRowGroupWriter<'_, Blocks>) -> Result<()> {
        let mut compressor = Compressor::new();
        for chunk in self.chunks {
            let (bytes, closed) = chunk.close(self.rows, &mut compressor)?;
            to.append_column(&bytes, closed)?;
        }
        to.close().map(drop)
    }
}

impl Pages<'_> {
    /// For each column at or below `array`, whose parent has the levels `above`.
    pub fn add(&mut self, ty: &Type, array: &Array, above: &Levels) {
        let children = array.children();
        match ty {
            Type::Scalar(_) => self.add_one(Some(array), &above.of_child(array)),
            Type::Struct(fields) => {
                let levels = above.of_child(array);
                fields
                    .iter()
                    .zip(children)
                    .for_each(|(it, array)| self.add(&it.ty, array, &levels));
            }
            Type::List(item) => self.add(item, &children[0], &above.of_items(array)),
            Type::Map(value) => {
                let levels = above.of_items(array);
                self.add_one(Some(&children[0]), &levels);
                self.add(value, &children[1], &levels);
            }
        }
    }

    /// Makes each column but the `last` few null in every row, whatever its type.
    pub fn fill_with_nulls(&mut self, last: usize) {
        while self.chunks.len() > last {
            self.add_one(None, &Levels::of_nulls(self.rows));
        }
    }

    fn add_one(&mut self, array: Option<&Array>, levels: &Levels) {
        let chunk = self.chunks.next().expect("the arrays were made from the file's schema");
        chunk.add_page(array, levels, &mut self.compressor);
    }
}

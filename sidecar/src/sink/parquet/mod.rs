//! Parquet as a lake's file format: typed columns, with a file for each layout that is in use.

mod column;
mod encode;
mod file;
mod layout;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use penstock_net::Failure;
use penstock_schema::{Shape, shape::Kind};

use self::{
    file::ParquetFile,
    layout::{Layout, Layouts},
};
use super::{
    lake::format::{Format, Row},
    mismatch,
};

pub(super) struct Parquet {
    layouts: Layouts,
    /// Stands for the shape of JSON that has no schema.
    any: Arc<Shape>,
}

pub(super) struct Table {
    /// A tombstone has no shape, so it takes the columns of the table's latest value.
    latest: Arc<Layout>,
    /// The shape that `latest` was made from. It saves a lookup, as most records have the shape of the one before.
    latest_shape: Option<Arc<Shape>>,
}

impl Default for Table {
    fn default() -> Self {
        Self { latest: Arc::new(Layout::of(None)), latest_shape: None }
    }
}

impl Parquet {
    pub fn new() -> Self {
        Self { layouts: Layouts::default(), any: Shape::of(Kind::Any) }
    }
}

impl Format for Parquet {
    type Table = Table;
    type File = ParquetFile;

    fn ending(&self) -> &'static str {
        "parquet"
    }

    fn append(
        &mut self,
        table: &mut Table,
        files: &mut Vec<ParquetFile>,
        row: Row<'_>,
    ) -> Result<(), Failure> {
        let has_own_layout = row.json.is_some() || row.shape.is_some();
        let shape = row.shape.unwrap_or(&self.any);
        if has_own_layout && !table.latest_shape.as_ref().is_some_and(|it| Arc::ptr_eq(it, shape)) {
            (table.latest, table.latest_shape) = (self.layouts.of(shape), Some(shape.clone()));
        }
        let takes_it =
            |file: &ParquetFile| !has_own_layout || file.has(&table.latest) || file.is_shapeless();
        let file = match files.iter().position(takes_it) {
            Some(place) => &mut files[place],
            None => files.push_mut(ParquetFile::new(table.latest.clone())),
        };
        if has_own_layout && !file.has(&table.latest) {
            file.take_shape(table.latest.clone());
        }
        file.append(row).map_err(|problem| mismatch::failure(&problem, "its own schema"))
    }
}

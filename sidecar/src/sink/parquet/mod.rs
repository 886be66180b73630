//! Parquet as a lake's file format: typed columns, with a file for each layout that is in use.

mod existing;
mod file;
mod layout;
mod pages;
mod rows;
#[cfg(test)]
mod tests;

use std::sync::{Arc, PoisonError, Weak};

use foldhash::HashMap;
use penstock_crds::{ParquetSink, TimeFolders};
use penstock_net::Failure;
use penstock_schema::{Shape, shape::Kind};
use penstock_table::folded;

use self::{
    existing::SharedExisting,
    file::{LatestLayout, ParquetFile},
    layout::{Layout, Settings},
};
use super::{
    lake::format::{Footers, Format, Row},
    mismatch,
};

const MAX_CACHED_SHAPES: usize = 1024;

pub(super) struct Parquet {
    settings: Settings,
    existing: Arc<SharedExisting>,
    /// By the shape's address, which holding the shape keeps from being reused.
    by_shape: HashMap<usize, (Arc<Shape>, Arc<Layout>)>,
    /// Shapes with the same columns get the same `Arc`, so that they share a file.
    distinct: Vec<Weak<Layout>>,
    /// Stands for the shape of JSON that has no schema.
    any: Arc<Shape>,
}

#[derive(Default)]
pub(super) struct Table {
    /// Of the latest value. Most records have the shape of the one before, and a tombstone takes its columns.
    latest: Option<(Arc<Shape>, Arc<Layout>)>,
    /// The same layout, for the files that wait for it.
    shared: LatestLayout,
}

impl Parquet {
    pub fn new(sink: &ParquetSink) -> Self {
        let settings = Settings {
            timestamps: sink.timestamps,
            time_folders: match sink.partition_by_time {
                TimeFolders::None => &[],
                TimeFolders::Day => &["dt"],
                TimeFolders::Hour => &["dt", "hr"],
            },
            other_folders: sink.partition_by.iter().map(|field| folded(&field.name)).collect(),
        };
        let (existing, by_shape, distinct) = Default::default();
        Self { settings, existing, by_shape, distinct, any: Shape::of(Kind::Any) }
    }

    fn layout_of(&mut self, shape: &Arc<Shape>) -> Arc<Layout> {
        let address = Arc::as_ptr(shape).addr();
        if let Some((_, layout)) = self.by_shape.get(&address) {
            return layout.clone();
        }
        if self.by_shape.len() == MAX_CACHED_SHAPES {
            self.by_shape.clear();
            self.distinct.retain(|layout| layout.strong_count() > 0);
        }
        let built = Layout::of(shape, &self.settings, &self.existing.lock());
        let known = self.distinct.iter().filter_map(Weak::upgrade).find(|known| **known == built);
        let layout = known.unwrap_or_else(|| {
            let layout = Arc::new(built);
            self.distinct.push(Arc::downgrade(&layout));
            layout
        });
        self.by_shape.insert(address, (shape.clone(), layout.clone()));
        layout
    }

    /// Readers take a lake's columns from its first file, so a file of tombstones needs them too. `expected` is the shape
    /// that the topic's values are expected to have.
    fn guess_layout(&mut self, expected: Option<&Arc<Shape>>) -> Arc<Layout> {
        let newest = self.existing.lock().newest.clone().filter(|_| expected.is_none());
        match newest.and_then(|(schema, inherited)| Layout::like(&schema, inherited)) {
            Some(layout) => layout.into(),
            None => self.layout_of(&expected.unwrap_or(&self.any).clone()),
        }
    }
}

impl Format for Parquet {
    type Table = Table;
    type File = ParquetFile;

    fn ending(&self) -> &'static str {
        "parquet"
    }

    fn footers(&self) -> Option<Arc<dyn Footers>> {
        Some(self.existing.clone())
    }

    fn append(
        &mut self,
        table: &mut Table,
        files: &mut Vec<ParquetFile>,
        row: Row<'_>,
    ) -> Result<(), Failure> {
        let has_fields = row.json.or(row.delete_fields).is_some() || row.datum.is_some();
        let shape = row.shape.unwrap_or(&self.any);
        if has_fields && !table.latest.as_ref().is_some_and(|it| Arc::ptr_eq(&it.0, shape)) {
            let shape = shape.clone();
            let layout = self.layout_of(&shape);
            *table.shared.lock().unwrap_or_else(PoisonError::into_inner) = Some(layout.clone());
            table.latest = Some((shape, layout));
        }
        let latest = table.latest.as_ref().map(|(_, layout)| layout);
        let takes_it = |file: &ParquetFile| !has_fields || latest.is_some_and(|it| file.takes(it));
        let file = match (files.iter().position(takes_it), latest) {
            (Some(place), _) => &mut files[place],
            (None, Some(layout)) => files.push_mut(ParquetFile::new(layout.clone(), None)),
            (None, None) => {
                let awaited = Some(table.shared.clone());
                files.push_mut(ParquetFile::new(self.guess_layout(row.shape), awaited))
            }
        };
        if has_fields {
            file.settle_layout();
        }
        file.append(row).map_err(|problem| mismatch::failure(&problem, "its own schema"))
    }
}

//! What the footers of a lake's files say about its columns.
//!
//! Release 0.1.0 gave some columns other names and types. A lake that has them keeps them, so that its old and new files
//! read as one. Each new file lists the columns that it kept, which outlasts the old files.

use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use parquet::{
    file::metadata::{FooterTail, KeyValue, ParquetMetaDataReader},
    schema::types::{ColumnDescriptor, SchemaDescPtr},
};
use penstock_schema::TimeUnit;
use penstock_table::Scalar;

use super::layout::{beside, logical_type};
use crate::sink::lake::format::Footers;

/// A footer's key for a JSON list of paths.
const INHERITED: &str = "penstock.inherited";

/// The names from a file's root down to a node of its schema.
pub(super) type Path = Vec<String>;

#[derive(Default)]
pub(super) struct Existing {
    /// The nodes to keep, with the type of each that may have to be kept too.
    nodes: HashMap<Path, Option<Scalar>>,
    /// The newest file with columns of its own, and those of them that are kept.
    pub newest: Option<(SchemaDescPtr, Vec<Path>)>,
}

#[derive(Default)]
pub(super) struct SharedExisting(Mutex<Existing>);

pub(super) fn footer_entry(inherited: &[Path]) -> KeyValue {
    KeyValue::new(INHERITED.into(), serde_json::json!(inherited).to_string())
}

impl Existing {
    pub fn has(&self, path: &Path) -> bool {
        self.nodes.contains_key(path)
    }

    pub fn type_of(&self, path: &Path) -> Option<Scalar> {
        *self.nodes.get(path)?
    }
}

impl SharedExisting {
    pub fn lock(&self) -> MutexGuard<'_, Existing> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Footers for SharedExisting {
    fn length(&self, tail: &[u8; 8]) -> Option<usize> {
        FooterTail::try_new(tail).ok().map(|tail| tail.metadata_length())
    }

    fn see(&self, footer: &[u8]) {
        let Ok(metadata) = ParquetMetaDataReader::decode_metadata(footer) else { return };
        let (file, mut nodes) = (metadata.file_metadata(), HashMap::default());
        for column in file.schema_descr().columns() {
            let path = column.path().parts();
            nodes.extend((1..path.len()).map(|length| (path[..length].to_vec(), None)));
            nodes.insert(path.to_vec(), scalar_of(column));
        }
        let entry = file.key_value_metadata().into_iter().flatten().find(|it| it.key == INHERITED);
        if let Some(listed) = entry.and_then(|entry| entry.value.as_deref()) {
            let listed: Vec<Path> = serde_json::from_str(listed).unwrap_or_default();
            nodes = listed.iter().filter_map(|path| nodes.remove_entry(path)).collect();
        }
        let mut existing = self.lock();
        if file.schema().get_fields().len() > beside().count() {
            let mut kept: Vec<_> = nodes.keys().cloned().collect();
            kept.sort();
            existing.newest = Some((file.schema_descr_ptr(), kept));
        }
        existing.nodes.extend(nodes);
    }
}

fn scalar_of(column: &ColumnDescriptor) -> Option<Scalar> {
    let temporal = [TimeUnit::Millis, TimeUnit::Micros, TimeUnit::Nanos].map(|unit| {
        let timestamp = |utc| Scalar::Timestamp { unit, utc };
        [Scalar::Time(unit), timestamp(true), timestamp(false)]
    });
    let mut candidates = temporal.into_iter().flatten().chain([Scalar::Text, Scalar::Json]);
    candidates.find(|scalar| logical_type(*scalar).as_ref() == column.logical_type_ref())
}

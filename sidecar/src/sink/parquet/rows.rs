//! The rows that have yet to become pages: the records' own columns, and those beside them.

use penstock_codec::read::SchemaMismatch;
use penstock_json::without_half_pairs;
use penstock_table::{Array, Batch, Calendar, Misfit, POSITION, Table};

use super::{
    layout::beside,
    pages::{Levels, RowGroup},
};
use crate::sink::{key, lake::format::Row};

const REPLACEMENT: &[u8] = br"\ufffd";

/// Measuring takes a pass over the columns, so it waits until they may have grown by one part in this many.
const MEASURED_TO: usize = 16;

pub(super) struct Rows {
    values: Batch,
    beside: [Array; POSITION.len() + 1],
    memory: usize,
    /// A bound on what has been added since `memory` was measured.
    unmeasured: usize,
}

impl Rows {
    pub fn new(table: &Table) -> Self {
        let mut arrays = beside().map(|(_, scalar)| Array::new(&scalar.into(), Calendar::Sql));
        let beside = std::array::from_fn(|_| arrays.next().expect("`_extra` follows the position"));
        Self { values: Batch::new(table, Calendar::Sql), beside, memory: 0, unmeasured: 0 }
    }

    /// Gives rows that are all tombstones other columns.
    pub fn set_table(&mut self, table: &Table) {
        let rows = self.len();
        self.values = Batch::new(table, Calendar::Sql);
        (0..rows).for_each(|_| self.values.push_null());
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn memory(&self) -> usize {
        self.memory
    }

    /// Keeps the memory, for the next rows.
    pub fn clear(&mut self) {
        self.values.clear();
        self.beside.iter_mut().for_each(Array::clear);
    }

    /// A row that does not fit leaves no trace.
    pub fn push(&mut self, row: Row<'_>) -> Result<(), SchemaMismatch> {
        let pushed = self.push_unmeasured(row);
        let added = pushed.as_ref().ok().copied().flatten().unwrap_or(usize::MAX);
        self.unmeasured = self.unmeasured.saturating_add(added);
        if self.unmeasured > self.memory / MEASURED_TO {
            self.memory =
                self.values.memory() + self.beside.iter().map(Array::memory).sum::<usize>();
            self.unmeasured = 0;
        }
        pushed.map(drop)
    }

    /// Returns a bound on the bytes that were added, if one is known.
    fn push_unmeasured(&mut self, row: Row<'_>) -> Result<Option<usize>, SchemaMismatch> {
        let added = row.datum.and_then(|datum| self.values.push_datum(datum));
        let (mut json, mut extra) = (Vec::new(), Vec::new());
        let misfits = match (row.datum, row.json.or(row.delete_fields)) {
            _ if added.is_some() => Vec::new(),
            (Some(datum), _) => {
                datum.write_json(&mut json);
                self.values.push_json(&json)?
            }
            (None, Some(json)) => self.values.push_json(json)?,
            (None, None) => {
                self.values.push_null();
                Vec::new()
            }
        };
        for Misfit { pointer, json, .. } in misfits {
            add_member(&mut extra, &pointer, json);
        }

        let [key, topic, partition, offset, timestamp, deleted, extras] = &mut self.beside;
        match row.key.and_then(key::text_bytes) {
            Some(text) => key.push(&text),
            None => key.push_null(),
        }
        topic.push(row.position.topic.as_bytes());
        partition.push(&row.position.partition.to_le_bytes());
        offset.push(&row.position.offset.to_le_bytes());
        match row.timestamp {
            Some(millis) if timestamp.push_moment(millis).is_ok() => {}
            Some(millis) => {
                timestamp.push_null();
                add_member(&mut extra, "_timestamp", millis.to_string().as_bytes());
            }
            None => timestamp.push_null(),
        }
        deleted.push(&[(row.json.is_none() && row.datum.is_none()).into()]);
        if extra.is_empty() {
            extras.push_null();
        } else {
            extra.push(b'}');
            extras.push(&extra);
        }
        Ok(added.map(|bytes| bytes + row.key.map_or(0, <[u8]>::len) + row.position.topic.len()))
    }

    pub fn write(&self, table: &Table, to: &mut RowGroup) {
        let (rows, mut pages) = (self.values.rows(), to.add(self.len()));
        let levels = Levels::of_rows(rows.presence());
        for (column, array) in table.columns.iter().zip(rows.children()) {
            pages.add(&column.ty, array, &levels);
        }
        // There are more if the layout is that of another file.
        pages.fill_with_nulls(self.beside.len());
        let levels = Levels::of_rows(std::iter::repeat_n(true, self.len()));
        for ((_, scalar), array) in beside().zip(&self.beside) {
            pages.add(&scalar.into(), array, &levels);
        }
    }
}

/// Adds to a JSON object that has not been closed yet.
fn add_member(object: &mut Vec<u8>, name: &str, json: &[u8]) {
    object.push(if object.is_empty() { b'{' } else { b',' });
    serde_json::to_writer(&mut *object, name).expect("a vector takes any write");
    object.push(b':');
    // DuckDB fails on a column whose JSON has half a surrogate pair, so such an escape becomes plain text.
    let (whole, mut copied) = (without_half_pairs(json), 0);
    for at in memchr::memmem::find_iter(&whole, REPLACEMENT) {
        if !json[at..].starts_with(REPLACEMENT) {
            object.extend_from_slice(&json[copied..=at]);
            copied = at;
        }
    }
    object.extend_from_slice(&json[copied..]);
}

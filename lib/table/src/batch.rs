//! Rows of one table, held as columns.

use penstock_codec::{direct::Datum, read::SchemaMismatch};

use crate::{Array, Calendar, Misfit, Table, Type, Value, from_json};

/// The most that an entry takes besides its text: its end, and a decimal.
const CELL_BYTES: usize = size_of::<u32>() + size_of::<i128>();

#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    rows: Array,
    is_spread: bool,
}

impl Batch {
    pub fn new(table: &Table, calendar: Calendar) -> Self {
        let rows = Array::new(&Type::Struct(table.columns.clone()), calendar);
        Self { rows, is_spread: table.is_spread }
    }

    /// Adds a row, and returns what its columns could not hold exactly. After a mismatch, nothing has been added.
    pub fn push_json<'j>(&mut self, json: &'j [u8]) -> Result<Vec<Misfit<'j>>, SchemaMismatch> {
        if self.is_spread {
            return from_json::push(&mut self.rows, json);
        }
        let mut misfits = from_json::push(&mut self.rows.children[0], json)?;
        misfits.iter_mut().for_each(|misfit| misfit.column = Some(0));
        self.rows.close_struct();
        Ok(misfits)
    }

    /// Adds the row that the datum's JSON would give, and returns a bound on its bytes. It adds nothing if that row has
    /// a misfit, or is unusual in another way. The table must be of the datum's shape, with its columns in their order.
    #[inline]
    pub fn push_datum(&mut self, datum: Datum<'_>) -> Option<usize> {
        let (rows, leaves) = (self.len(), self.rows.leaves as usize);
        let target = if self.is_spread { &mut self.rows } else { &mut self.rows.children[0] };
        let size = datum.fill(target).filter(|size| size.items * leaves <= from_json::MAX_CELLS);
        match size {
            None => self.truncate(rows),
            Some(_) if !self.is_spread => self.rows.close_struct(),
            Some(_) => {}
        }
        size.map(|size| size.text_bytes + (size.items + 1) * leaves * CELL_BYTES)
    }

    /// Adds a row that is null in every column.
    pub fn push_null(&mut self) {
        self.rows.push_null();
    }

    pub fn get(&self, row: usize, column: usize) -> Value<'_> {
        self.rows.span(row).map_or(Value::Null, |span| self.rows.children[column].get(span.start))
    }

    /// The rows as one struct, whose fields are the columns.
    pub fn rows(&self) -> &Array {
        &self.rows
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn truncate(&mut self, rows: usize) {
        self.rows.truncate(rows);
    }

    /// Empties it, and keeps its memory.
    pub fn clear(&mut self) {
        self.rows.clear();
    }

    pub fn memory(&self) -> usize {
        self.rows.memory()
    }
}

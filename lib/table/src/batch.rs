//! Rows of one table, held as columns.

use penstock_codec::read::SchemaMismatch;

use crate::{Array, Calendar, Misfit, Table, Type, Value, from_json};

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

    pub fn memory(&self) -> usize {
        self.rows.memory()
    }
}

//! One transaction's rows as text: the last change of each key, sorted into the statements that apply them.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use indexmap::IndexMap;

/// What a row does to a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Effect {
    Write,
    /// It writes null because the record lacks it, in a row that has a `Keep`. Were the kept column null and this one
    /// not, the value would have been renamed, and this would erase it.
    Clear,
    /// The record lacks it. A stored row keeps its value, and a new row gets the column's default.
    Default,
    /// It is unchanged. A stored row keeps its value, and a new row gets this one.
    Insert,
    /// It is unchanged, and its value is unknown, so there must be a stored row.
    Keep,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    pub effect: Effect,
    /// Where its value starts and ends in `Rows::text`. `None` is null.
    pub span: Option<(u32, u32)>,
}

#[derive(Default)]
pub(super) struct Rows {
    pub text: Vec<u8>,
    /// The key's columns, in the table's order. An append has none.
    pub key: Vec<usize>,
    width: usize,
    cells: Vec<Cell>,
    changes: Vec<Change>,
    /// Each key's last row, by the hash of the key's columns.
    latest: HashTable<u32>,
    hasher: RandomState,
}

/// What a row does to its key. One that a later row has replaced does nothing.
#[derive(Clone, Copy, Default)]
struct Change {
    deletes: bool,
    /// After the delete, if it does both.
    writes: bool,
}

/// The row has an unchanged column, and its key was deleted just before, or has the value under another name.
pub(super) struct NothingToKeep;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Delete,
    Insert,
    Upsert,
    /// Each row must find a stored one.
    Update,
}

/// Rows that one statement can apply.
pub(super) struct Step {
    pub action: Action,
    /// The columns that it has values for.
    pub columns: Vec<usize>,
    /// Those of them that it sets in a stored row.
    pub updated: Vec<usize>,
    /// Those with `Effect::Keep`, and those with `Effect::Clear`.
    pub kept: Vec<usize>,
    pub cleared: Vec<usize>,
    pub rows: Vec<usize>,
}

impl Cell {
    pub const NULL: Self = Self { effect: Effect::Write, span: None };

    #[inline]
    fn text(self, all: &[u8]) -> Option<&[u8]> {
        self.span.map(|(start, end)| &all[start as usize..end as usize])
    }
}

impl Rows {
    pub fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    /// Before the first row.
    pub fn reserve(&mut self, rows: usize, bytes: usize, is_keyed: bool) {
        self.text.reserve(bytes);
        self.cells.reserve(rows * self.width);
        self.latest = HashTable::with_capacity(if is_keyed { rows } else { 0 });
    }

    pub fn len(&self) -> usize {
        self.changes.len()
    }

    #[inline]
    pub fn text_of(&self, cell: Cell) -> Option<&[u8]> {
        cell.text(&self.text)
    }

    #[inline]
    pub fn value(&self, row: usize, column: usize) -> Option<&[u8]> {
        self.text_of(self.cells[row * self.width + column])
    }

    pub fn append(&mut self, row: &[Cell]) {
        self.cells.extend_from_slice(row);
        self.changes.push(Change { deletes: false, writes: true });
    }

    /// Takes the place of the key's earlier change, with the same result as applying one after the other.
    pub fn upsert(&mut self, row: &mut [Cell], is_delete: bool) -> Result<(), NothingToKeep> {
        let Self { text, key, width, cells, changes, latest, hasher } = self;

        let stored = |row: u32| &cells[row as usize * *width..][..*width];
        let hash = |row: &[Cell]| {
            let mut hash = hasher.build_hasher();
            key.iter()
                .for_each(|&column| row[column].text(text).unwrap_or_default().hash(&mut hash));
            hash.finish()
        };
        let has_key =
            |&other: &u32| key.iter().all(|&it| stored(other)[it].text(text) == row[it].text(text));
        let (new, mut change) =
            (changes.len() as u32, Change { deletes: is_delete, writes: !is_delete });
        let latest = latest
            .entry(hash(row), has_key, |&other| hash(stored(other)))
            .or_insert(new)
            .into_mut();
        if *latest != new {
            let earlier = changes[*latest as usize];
            if !is_delete {
                fold(row, Some(stored(*latest)).filter(|_| earlier.writes))?;
            }
            change.deletes |= earlier.deletes;
            changes[std::mem::replace(latest, new) as usize] = Change::default();
        }
        self.cells.extend_from_slice(row);
        self.changes.push(change);
        Ok(())
    }

    /// Deletes come first, which also frees their values in the table's other unique constraints.
    pub fn steps(&self) -> Vec<Step> {
        let (mut deleted, mut effects) = (Vec::new(), Vec::new());
        let mut alike = IndexMap::<Vec<Effect>, Vec<usize>, RandomState>::default();
        let mut last = 0;
        for (row, (change, cells)) in
            self.changes.iter().zip(self.cells.chunks(self.width)).enumerate()
        {
            if change.deletes {
                deleted.push(row);
            }
            if !change.writes {
                continue;
            }
            if !cells.iter().map(|cell| &cell.effect).eq(&effects) {
                effects = cells.iter().map(|cell| cell.effect).collect();
                last = alike.get_index_of(&effects).unwrap_or(alike.len());
                alike.entry(effects.clone()).or_default();
            }
            alike[last].push(row);
        }
        let (columns, [updated, kept, cleared]) = (self.key.clone(), Default::default());
        let deletes =
            Step { action: Action::Delete, columns, updated, kept, cleared, rows: deleted };
        let writes = alike.into_iter().map(|(effects, rows)| self.step(&effects, rows));
        [deletes].into_iter().chain(writes).filter(|step| !step.rows.is_empty()).collect()
    }

    fn step(&self, effects: &[Effect], rows: Vec<usize>) -> Step {
        let action = match () {
            () if self.key.is_empty() => Action::Insert,
            () if effects.contains(&Effect::Keep) => Action::Update,
            () => Action::Upsert,
        };
        let with = |wanted: &[Effect]| {
            Vec::from_iter((0..self.width).filter(|&column| wanted.contains(&effects[column])))
        };
        let mut updated = with(&[Effect::Write, Effect::Clear]);
        updated.retain(|column| !self.key.contains(column));
        let columns = with(&[Effect::Write, Effect::Clear, Effect::Insert]);
        Step {
            action,
            columns,
            updated,
            kept: with(&[Effect::Keep]),
            cleared: with(&[Effect::Clear]),
            rows,
        }
    }
}

/// Fills in what a row leaves alone from its key's `earlier` row, which is `None` for a delete.
fn fold(row: &mut [Cell], earlier: Option<&[Cell]>) -> Result<(), NothingToKeep> {
    let is_null =
        |cell: &Cell| cell.span.is_none() && matches!(cell.effect, Effect::Write | Effect::Clear);
    let meets = |effect, stored: &dyn Fn(&Cell) -> bool| {
        row.iter()
            .zip(earlier.unwrap_or_default())
            .any(|(cell, earlier)| cell.effect == effect && stored(earlier))
    };
    if meets(Effect::Keep, &is_null) && meets(Effect::Clear, &|earlier| !is_null(earlier)) {
        return Err(NothingToKeep);
    }
    for (column, cell) in row.iter_mut().enumerate() {
        match (cell.effect, earlier) {
            (Effect::Write | Effect::Clear, _) | (Effect::Default | Effect::Insert, None) => {}
            (Effect::Keep, None) => return Err(NothingToKeep),
            (_, Some(earlier)) => *cell = earlier[column],
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// By key, the two other columns. `None` stands for the default.
    type Model = BTreeMap<u8, [Option<u8>; 2]>;

    /// Returns whether each update found its row.
    fn apply(rows: &Rows, model: &mut Model) -> bool {
        let mut has_found_all = true;
        for step in rows.steps() {
            for &row in &step.rows {
                let value = |column| rows.value(row, column).map(|text| text[0]);
                let key = value(0).unwrap();
                let columns = match (step.action, model.contains_key(&key)) {
                    (Action::Delete, _) => {
                        model.remove(&key);
                        continue;
                    }
                    (Action::Update, false) => {
                        has_found_all = false;
                        continue;
                    }
                    (_, true) => &step.updated[..],
                    (_, false) => &step.columns[1..],
                };
                let stored = model.entry(key).or_default();
                columns.iter().for_each(|&column| stored[column - 1] = value(column));
            }
        }
        has_found_all
    }

    #[test]
    fn a_batch_has_the_result_of_its_changes_one_by_one() {
        let mut random = fastrand::Rng::with_seed(17);
        let new = || Rows { text: (1..=255).collect(), key: vec![0], ..Rows::new(3) };
        let cell = |effect, value: u32| Cell { effect, span: Some((value, value + 1)) };
        for _ in 0..2000 {
            let start = Model::from_iter((1..3).map(|key| (key, [Some(200), Some(201)])));
            let (mut one_by_one, mut at_once, mut batch) = (start.clone(), start, new());
            for _ in 0..random.usize(1..12) {
                let effects = [Effect::Write, Effect::Default, Effect::Insert, Effect::Keep];
                let mut other = || cell(effects[random.usize(0..4)], random.u32(0..100));
                let mut row = [Cell::NULL, other(), other()];
                row[0] = cell(Effect::Write, random.u32(0..4));
                let (is_delete, mut alone) = (random.u8(0..4) == 0, new());
                assert!(alone.upsert(&mut row.clone(), is_delete).is_ok());
                // A change that fails alone is a dead letter, and so in no batch that commits.
                if apply(&alone, &mut one_by_one) {
                    assert!(batch.upsert(&mut row, is_delete).is_ok());
                }
            }
            assert!(apply(&batch, &mut at_once));
            assert_eq!(at_once, one_by_one);
        }
    }
}

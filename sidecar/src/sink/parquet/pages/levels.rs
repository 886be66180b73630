//! Definition and repetition levels, by which a flat column states the nulls and lists above its values.

use penstock_table::Array;

/// Stands for level 0 in a row that has no value, since the root of a file has no level of its own to tell it by.
const NO_ROW: i16 = -1;

/// One pair for each entry of a node, and for each null or empty list above it.
pub(in crate::sink::parquet) struct Levels {
    /// How many of the optional and repeated nodes down to it are there.
    pub(super) definitions: Vec<i16>,
    /// The depth of the list that each continues, where zero starts a row. Empty outside lists.
    pub(super) repetitions: Vec<i16>,
    /// The definition level at which the node is there.
    pub(super) present: i16,
    lists: i16,
}

impl Levels {
    pub fn of_rows(has_values: impl Iterator<Item = bool>) -> Self {
        let definitions = has_values.map(|has_value| if has_value { 0 } else { NO_ROW }).collect();
        Self { definitions, repetitions: Vec::new(), present: 0, lists: 0 }
    }

    pub(super) fn of_nulls(rows: usize) -> Self {
        Self { definitions: vec![0; rows], repetitions: vec![0; rows], present: 1, lists: 0 }
    }

    /// Those of a child that is a scalar or a struct.
    pub(super) fn of_child(&self, child: &Array) -> Self {
        let (present, mut entries) = (self.present, child.presence());
        let definitions = if child.len() == self.definitions.len() {
            entries.map(|is_there| present + i16::from(is_there)).collect()
        } else {
            let below = |&level: &i16| match level == present {
                true => level + i16::from(entries.next() == Some(true)),
                false => level.max(0),
            };
            self.definitions.iter().map(below).collect()
        };
        Self { definitions, repetitions: self.repetitions.clone(), present: present + 1, ..*self }
    }

    /// Those of the items of a child that is a list or a map.
    pub(super) fn of_items(&self, child: &Array) -> Self {
        let (present, lists, mut spans) = (self.present + 2, self.lists + 1, child.spans());
        let most = self.definitions.len() + child.children()[0].len();
        let (mut definitions, mut repetitions, mut length) =
            (vec![present; most], vec![lists; most], 0);
        for (at, &level) in self.definitions.iter().enumerate() {
            let items = if level == self.present { spans.next().flatten() } else { None };
            let items = items.map(|items| items.len());
            repetitions[length] = self.repetitions.get(at).copied().unwrap_or(0);
            definitions[length] =
                items.map_or(level.max(0), |items| level + 1 + i16::from(items > 0));
            length += items.unwrap_or(0).max(1);
        }
        definitions.truncate(length);
        repetitions.truncate(length);
        Self { definitions, repetitions, present, lists }
    }
}

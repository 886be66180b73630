//! Column names for destinations that ignore case.

use foldhash::{HashMap, HashSet};

use crate::Column;

/// Renames the columns that are reserved, or that differ from an earlier one only in case. The first such column gains
/// `_`, the next `_2`, and so on. `is_reserved` is given a [`folded`] name.
pub fn name_apart(columns: &mut [Column], is_reserved: impl Fn(&str) -> bool) {
    name_apart_from(columns, is_reserved, |_| false);
}

/// As [`name_apart`], but a column that `is_fixed` keeps its name, and the others give way to it.
pub fn name_apart_from(
    columns: &mut [Column],
    is_reserved: impl Fn(&str) -> bool,
    is_fixed: impl Fn(&Column) -> bool,
) {
    let mut taken: HashSet<_> = columns.iter().map(|column| folded(&column.name)).collect();
    let fixed = columns.iter().filter(|column| is_fixed(column));
    let mut seen: HashMap<_, usize> = fixed.map(|column| (folded(&column.name), 0)).collect();
    for column in columns.iter_mut().filter(|column| !is_fixed(column)) {
        let earlier = seen
            .entry(folded(&column.name))
            .and_modify(|earlier| *earlier += 1)
            .or_insert_with_key(|name| is_reserved(name).into());
        match *earlier {
            0 => continue,
            1 => column.name.push('_'),
            earlier => column.name += &format!("_{earlier}"),
        }
        while is_reserved(&folded(&column.name)) || !taken.insert(folded(&column.name)) {
            column.name.push('_');
        }
    }
}

/// A name in lower case. It goes through upper case, since Java also takes `ſ` for `s` and `ς` for `σ`.
pub fn folded(name: &str) -> String {
    name.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}

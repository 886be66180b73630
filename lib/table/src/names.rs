//! Column names for destinations that ignore case.

use foldhash::{HashMap, HashSet};

use crate::Column;

/// Renames the columns that are reserved, or that differ from an earlier one only in case. The first such column gains
/// `_`, the next `_2`, and so on. `is_reserved` is given a name in lower case.
pub fn name_apart(columns: &mut [Column], is_reserved: impl Fn(&str) -> bool) {
    let mut taken: HashSet<_> = columns.iter().map(|column| folded(&column.name)).collect();
    let mut seen = HashMap::<String, usize>::default();
    for column in columns {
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

/// Through upper case, since Java also takes `ſ` for `s` and `ς` for `σ`.
fn folded(name: &str) -> String {
    name.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}

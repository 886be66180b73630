//! What a format remembers of each table. Records choose their tables, so only the recent ones are kept.

use foldhash::HashMap;

/// At least this many are remembered, and at most twice as many.
const RECENT: usize = 2048;

/// By the table's root.
#[derive(Default)]
pub(super) struct Tables<T> {
    /// The only one, without `pathExpression`. glibc takes a hundred nanoseconds to compare empty strings on some processors.
    at_root: T,
    recent: HashMap<String, T>,
    older: HashMap<String, T>,
}

impl<T: Default> Tables<T> {
    pub fn of(&mut self, root: &str) -> &mut T {
        if root.is_empty() {
            return &mut self.at_root;
        }
        if !self.recent.contains_key(root) {
            let table = self.older.remove(root).unwrap_or_default();
            if self.recent.len() == RECENT {
                self.older = std::mem::take(&mut self.recent);
            }
            self.recent.insert(root.to_owned(), table);
        }
        self.recent.get_mut(root).expect("it was just put there")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_in_use_is_remembered_while_others_come_and_go() {
        let mut tables = Tables::<usize>::default();
        for other in 0..5 * RECENT {
            *tables.of(&other.to_string()) += 1;
            if other % (RECENT / 2) == 0 {
                *tables.of("orders") += 1;
            }
            assert!(tables.recent.len() + tables.older.len() <= 2 * RECENT);
        }
        assert_eq!((*tables.of("orders"), *tables.of("0")), (10, 0));
    }
}

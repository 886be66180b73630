//! The distinct values of a column chunk, for as long as they are few.

use indexmap::IndexSet;

/// What an entry takes besides its bytes.
const ENTRY_BYTES: usize = 48;
/// What a dictionary may take before its values have repeated.
const FREE_BYTES: usize = 48 << 10;
/// Few enough entries for an index of 16 bits.
const MAX_BYTES: usize = 512 << 10;
/// Beyond `FREE_BYTES`, it may grow by a byte for this many bytes of values.
const BYTES_SAVED_PER_BYTE: usize = 4;

#[derive(Default)]
pub(super) struct Dictionary {
    entries: IndexSet<Box<[u8]>, foldhash::fast::RandomState>,
    memory: usize,
    /// Of all the values that it has been given.
    value_bytes: usize,
}

impl Dictionary {
    /// Each value's index. `None` if the values, of `bytes` together, are too many distinct ones: they are then not added.
    pub fn index<V: AsRef<[u8]> + PartialEq>(
        &mut self,
        values: impl Iterator<Item = V>,
        count: usize,
        bytes: usize,
    ) -> Option<Vec<u16>> {
        self.value_bytes += bytes;
        let limit = MAX_BYTES.min(FREE_BYTES + self.value_bytes / BYTES_SAVED_PER_BYTE);
        let (known, mut indexes) = (self.entries.len(), Vec::with_capacity(count));
        let (mut previous, mut index) = (None, 0);
        for value in values {
            if previous.as_ref() != Some(&value) {
                let bytes = value.as_ref();
                index = match self.entries.get_index_of(bytes) {
                    Some(index) => index,
                    None if self.memory + ENTRY_BYTES + bytes.len() > limit => {
                        self.entries.truncate(known);
                        return None;
                    }
                    None => {
                        self.memory += ENTRY_BYTES + bytes.len();
                        self.entries.insert_full(bytes.into()).0
                    }
                };
                previous = Some(value);
            }
            indexes.push(index as u16);
        }
        Some(indexes)
    }

    pub fn entries(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        self.entries.iter().map(|entry| &**entry)
    }

    pub fn memory(&self) -> usize {
        self.memory
    }
}

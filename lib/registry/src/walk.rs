//! Keeps the fetching of a schema's references within the limits, and fetches each one once.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use penstock_net::Failure;
use penstock_schema::{MAX_REFERENCE_DEPTH, MAX_REFERENCES, MAX_SCHEMA_BYTES, SchemaSource};

/// `K` names a reference's target.
pub(crate) struct Walk<K> {
    /// `None` while a reference's own references are being fetched.
    fetched: HashMap<K, Option<Arc<SchemaSource>>>,
    /// The length of all the texts so far.
    pub bytes: usize,
}

impl<K> Default for Walk<K> {
    fn default() -> Self {
        Self { fetched: HashMap::new(), bytes: 0 }
    }
}

impl<K: Clone + Eq + Hash> Walk<K> {
    pub fn count(&mut self, text: &str) -> Result<(), Failure> {
        self.bytes += text.len();
        if self.bytes > MAX_SCHEMA_BYTES {
            return Err(unusable(format!("are larger than {} MiB", MAX_SCHEMA_BYTES >> 20)));
        }
        Ok(())
    }

    /// The reference, if it has been fetched. Otherwise the caller fetches it, and then calls `leave`.
    pub fn enter(
        &mut self,
        key: &K,
        name: &str,
        depth: usize,
    ) -> Result<Option<Arc<SchemaSource>>, Failure> {
        if let Some(fetched) = self.fetched.get(key) {
            return fetched
                .clone()
                .map(Some)
                .ok_or_else(|| unusable(format!("form a cycle through {name}")));
        }
        if depth == MAX_REFERENCE_DEPTH || self.fetched.len() == MAX_REFERENCES {
            return Err(unusable(format!(
                "are more than {MAX_REFERENCE_DEPTH} deep or {MAX_REFERENCES} in all"
            )));
        }
        self.fetched.insert(key.clone(), None);
        Ok(None)
    }

    pub fn leave(&mut self, key: K, source: SchemaSource) -> Arc<SchemaSource> {
        let source = Arc::new(source);
        self.fetched.insert(key, Some(source.clone()));
        source
    }
}

pub(crate) fn unusable(why: String) -> Failure {
    Failure::bad_record("UnusableSchema", format!("the schema and its references {why}"))
}

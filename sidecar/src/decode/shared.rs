//! Lets the Pipes of a process share a value for as long as one of them holds it.

use std::sync::{Arc, Mutex, PoisonError, Weak};

pub(super) struct Shared<K, V>(Mutex<Vec<(K, Weak<V>)>>);

impl<K: PartialEq, V> Shared<K, V> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn get<E>(&self, key: K, make: impl FnOnce() -> Result<Arc<V>, E>) -> Result<Arc<V>, E> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        entries.retain(|(_, value)| value.strong_count() > 0);
        let mut equal = entries.iter().filter(|(known, _)| *known == key);
        if let Some(value) = equal.find_map(|(_, value)| value.upgrade()) {
            return Ok(value);
        }
        make().inspect(|value| entries.push((key, Arc::downgrade(value))))
    }
}

//! Counts the bytes of closed files until storage has them.

use std::{
    sync::{Arc, Condvar, Mutex, PoisonError},
    time::Duration,
};

#[derive(Default)]
pub(super) struct Uploads {
    bytes: Mutex<usize>,
    shrunk: Condvar,
}

/// Counts until it is dropped.
pub(super) struct Charge {
    uploads: Arc<Uploads>,
    bytes: usize,
}

impl Uploads {
    pub fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        *self.bytes.lock().unwrap_or_else(PoisonError::into_inner) += bytes;
        Charge { uploads: self.clone(), bytes }
    }

    /// Returns whether they came to hold at most `most` bytes in time.
    pub fn wait_for(&self, most: usize, patience: Duration) -> bool {
        let bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        if *bytes <= most {
            return true;
        }
        let waited = self.shrunk.wait_timeout_while(bytes, patience, |bytes| *bytes > most);
        *waited.unwrap_or_else(PoisonError::into_inner).0 <= most
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        *self.uploads.bytes.lock().unwrap_or_else(PoisonError::into_inner) -= self.bytes;
        self.uploads.shrunk.notify_one();
    }
}

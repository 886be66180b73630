//! Counts the bytes of closed files until storage has them.

use std::{
    sync::{
        Arc, Condvar, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

#[derive(Default)]
pub(super) struct Uploads {
    /// Read for each record, so without the lock. It shrinks only under the lock, or a waiter could miss that.
    bytes: AtomicUsize,
    lock: Mutex<()>,
    shrunk: Condvar,
}

/// Counts until it is dropped.
pub(super) struct Charge {
    uploads: Arc<Uploads>,
    bytes: usize,
}

impl Uploads {
    pub fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        self.bytes.fetch_add(bytes, Relaxed);
        Charge { uploads: self.clone(), bytes }
    }

    /// Returns whether they came to hold at most `most` bytes in time.
    pub fn wait_for(&self, most: usize, patience: Duration) -> bool {
        let fits = || self.bytes.load(Relaxed) <= most;
        if !fits() {
            let lock = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
            drop(self.shrunk.wait_timeout_while(lock, patience, |()| !fits()));
        }
        fits()
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let _lock = self.uploads.lock.lock().unwrap_or_else(PoisonError::into_inner);
        self.uploads.bytes.fetch_sub(self.bytes, Relaxed);
        self.uploads.shrunk.notify_one();
    }
}

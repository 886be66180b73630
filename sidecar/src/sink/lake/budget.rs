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
    /// Atomic, because it is read for each record. It is lowered only under the lock, so that no wake-up is missed.
    bytes: AtomicUsize,
    lock: Mutex<()>,
    shrunk: Condvar,
}

/// One publication's bytes, which count until this is dropped.
pub(super) struct Charge {
    uploads: Arc<Uploads>,
    bytes: usize,
}

impl Uploads {
    pub fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        self.bytes.fetch_add(bytes, Relaxed);
        Charge { uploads: self.clone(), bytes }
    }

    /// Waits until at most `most` bytes are left to upload. Returns `false` on a timeout.
    pub fn wait_for(&self, most: usize, timeout: Duration) -> bool {
        let fits = || self.bytes.load(Relaxed) <= most;
        if !fits() {
            let lock = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
            drop(self.shrunk.wait_timeout_while(lock, timeout, |()| !fits()));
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

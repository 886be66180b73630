//! The request to stop, which any thread may make.

use std::{
    sync::{Arc, Mutex, OnceLock, PoisonError},
    thread::Thread,
    time::Instant,
};

#[derive(Clone, Default)]
pub struct Stop(Arc<Shared>);

#[derive(Default)]
struct Shared {
    requested_at: OnceLock<Instant>,
    parked: Mutex<Vec<Thread>>,
}

impl Stop {
    /// Begins the drain.
    pub fn request(&self) {
        self.0.requested_at.get_or_init(Instant::now);
        self.0
            .parked
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .for_each(Thread::unpark);
    }

    pub(crate) fn requested_at(&self) -> Option<Instant> {
        self.0.requested_at.get().copied()
    }

    /// A request will unpark the calling thread.
    pub(crate) fn wake_this_thread(&self) {
        self.0.parked.lock().unwrap_or_else(PoisonError::into_inner).push(std::thread::current());
    }
}

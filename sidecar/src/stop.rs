//! The request to stop, which any thread may make.

use std::{
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak},
    thread::{self, Thread},
    time::Instant,
};

#[derive(Clone, Default)]
pub struct Stop(Arc<Shared>);

#[derive(Default)]
struct Shared {
    requested_at: OnceLock<Instant>,
    listeners: Mutex<Listeners>,
}

#[derive(Default)]
struct Listeners {
    parked: Vec<Thread>,
    children: Vec<Weak<Shared>>,
}

impl Stop {
    /// Begins the drain.
    pub fn request(&self) {
        self.0.requested_at.get_or_init(Instant::now);
        let listeners = self.listeners();
        listeners.parked.iter().for_each(Thread::unpark);
        listeners.children.iter().filter_map(Weak::upgrade).for_each(|it| Self(it).request());
    }

    /// One that is requested along with this one, and may also be requested alone.
    pub(crate) fn child(&self) -> Self {
        let (child, mut listeners) = (Self::default(), self.listeners());
        listeners.children.retain(|it| it.strong_count() > 0);
        listeners.children.push(Arc::downgrade(&child.0));
        if self.requested_at().is_some() {
            child.request();
        }
        child
    }

    pub(crate) fn requested_at(&self) -> Option<Instant> {
        self.0.requested_at.get().copied()
    }

    /// A request will unpark the calling thread.
    pub(crate) fn wake_this_thread(&self) {
        let (this, mut listeners) = (thread::current(), self.listeners());
        if listeners.parked.iter().all(|it| it.id() != this.id()) {
            listeners.parked.push(this);
        }
    }

    /// Returns at that time, or at a request if that comes first.
    pub(crate) fn sleep_until(&self, until: Instant) {
        self.wake_this_thread();
        while self.requested_at().is_none() && Instant::now() < until {
            thread::park_timeout(until.saturating_duration_since(Instant::now()));
        }
    }

    fn listeners(&self) -> MutexGuard<'_, Listeners> {
        self.0.listeners.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

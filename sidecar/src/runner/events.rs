//! How every other thread reaches the engine's, which waits for them by parking.

use std::{
    sync::{Arc, mpsc},
    task::{Wake, Waker},
    thread::{self, Thread},
};

use crate::engine::Event;

#[derive(Clone)]
pub struct EventSender {
    events: mpsc::Sender<Event>,
    pub waker: Waker,
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.unpark();
    }
}

/// Its events wake the calling thread.
pub fn channel() -> (EventSender, mpsc::Receiver<Event>) {
    let (events, receiver) = mpsc::channel();
    (EventSender { events, waker: Arc::new(Unpark(thread::current())).into() }, receiver)
}

impl EventSender {
    /// An event for an engine that has ended is dropped: nothing is left to settle.
    pub fn send(&self, event: Event) {
        let _ = self.events.send(event);
        self.waker.wake_by_ref();
    }
}

//! How every other thread reaches the one that owns the consumer.

use std::{collections::BTreeMap, sync::mpsc, thread::Thread};

use penstock_net::Failure;
use tokio::sync::oneshot;

use crate::{
    assignment::AssignmentId,
    progress::RequestId,
    sink::Reply,
    source::{plan::Plan, snapshot::Snapshot},
};

pub enum Event {
    Replied(RequestId, Reply),
    Committed(Result<(), Failure>),
    Planned(Result<Box<Plan>, Failure>),
    Surveyed(Result<Box<Snapshot>, Failure>),
    Durable {
        assignment: AssignmentId,
        sink: usize,
        through: i64,
    },
    Checkpoint {
        assignment: AssignmentId,
        entries: BTreeMap<String, String>,
        committed: oneshot::Sender<()>,
    },
    SinkTrouble {
        assignment: AssignmentId,
        sink: usize,
        failure: Option<Failure>,
    },
    SinkDied {
        assignment: AssignmentId,
        failure: Failure,
    },
}

#[derive(Clone)]
pub struct EventSender {
    events: mpsc::Sender<Event>,
    reader: Thread,
}

/// Makes an inbox for the calling thread, which waits for it by parking.
pub fn inbox() -> (EventSender, mpsc::Receiver<Event>) {
    let (events, inbox) = mpsc::channel();
    (EventSender { events, reader: std::thread::current() }, inbox)
}

impl EventSender {
    /// An event for a reader that has ended is dropped: nothing is left to settle.
    pub fn send(&self, event: Event) {
        let _ = self.events.send(event);
        self.wake();
    }

    pub fn wake(&self) {
        self.reader.unpark();
    }
}

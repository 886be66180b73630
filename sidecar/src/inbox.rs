//! How every other thread reaches the one that owns the consumer.

use std::{collections::BTreeMap, sync::mpsc, thread::Thread};

use penstock_net::Failure;
use tokio::sync::oneshot;

use crate::{
    assignment::AssignmentId,
    progress::Ticket,
    sink::Reply,
    source::{plan::Plan, survey::Survey},
};

pub enum Event {
    Replied(Ticket, Reply),
    Committed(Result<(), Failure>),
    Planned(Result<Box<Plan>, Failure>),
    Surveyed(Result<Box<Survey>, Failure>),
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
pub struct Mailer {
    events: mpsc::Sender<Event>,
    reader: Thread,
}

/// Makes an inbox for the calling thread, which waits for it by parking.
pub fn inbox() -> (Mailer, mpsc::Receiver<Event>) {
    let (events, inbox) = mpsc::channel();
    (Mailer { events, reader: std::thread::current() }, inbox)
}

impl Mailer {
    /// An event for a reader that has ended is dropped: nothing is left to settle.
    pub fn send(&self, event: Event) {
        let _ = self.events.send(event);
        self.wake();
    }

    pub fn wake(&self) {
        self.reader.unpark();
    }
}

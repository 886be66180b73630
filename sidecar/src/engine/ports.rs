//! What the engine is handed, what it starts, and what it hears back. `runner` connects these to Kafka and the sinks,
//! and `simulation` to models of them.

use std::{
    ops::Range,
    sync::Arc,
    time::{Instant, SystemTime},
};

use penstock_kafka::{CommitFailures, Offsets, RawRecord, TopicPartition};
use penstock_net::Failure;

use crate::{
    dead_letter::DeadLetter,
    offsets::{Commits, ConsumerSpec, Plan, Scope, Snapshot, Start},
    progress::RequestId,
    record::{Assignment, AssignmentId, Prepared},
    sink::{Checkpoints, Reply, Request, SinkEvent},
};

/// One moment by both clocks. Only the wall clock goes on while a machine is suspended.
#[derive(Clone, Copy)]
pub struct Now {
    pub monotonic: Instant,
    pub wall: SystemTime,
}

/// The calls of `penstock_kafka::Consumer`, which explains them. None waits for a broker.
pub trait Consumer {
    fn subscribe(&mut self, topics: &[&str]) -> Result<(), Failure>;
    fn poll(&mut self, max_bytes: usize, events: &mut Vec<penstock_kafka::Event>) -> bool;
    fn assign(&mut self, starts: &[(TopicPartition, Option<i64>)]) -> Result<(), Failure>;
    fn unassign(&mut self) -> Result<(), Failure>;
    fn is_assignment_lost(&self) -> bool;
    fn pause(&mut self, partition: &TopicPartition) -> Result<(), Failure>;
    fn resume_at(&mut self, partition: &TopicPartition, offset: i64) -> Result<(), Failure>;
    fn positions(&self) -> Offsets;
    fn watermarks(&self, partition: &TopicPartition) -> Option<Range<i64>>;
    fn set_quiet(&mut self, is_quiet: bool);
    /// What last went wrong with the connection, until it is cleared.
    fn failure(&self) -> Option<Failure>;
    fn clear_failure(&mut self);
}

/// Decoding and the rules.
pub trait Prepare {
    /// Takes the first of `records`, and more of them up to about `max_bytes`. It may be asked about a record again.
    fn prepare<'a>(
        &mut self,
        assignment: &Arc<Assignment>,
        records: impl Iterator<Item = RawRecord<'a>>,
        max_bytes: usize,
    ) -> Prepared;
}

/// Whatever takes time. It is started at once, and its result comes back as an `Event`.
pub enum Task {
    Kafka(KafkaTask),
    Output(OutputTask),
}

pub enum KafkaTask {
    Plan,
    FindStarts { spec: Arc<ConsumerSpec>, plan: Arc<Plan>, partitions: Vec<TopicPartition> },
    CommitOffsets(Commits),
    PollMetadata { spec: Arc<ConsumerSpec>, partitions: Vec<TopicPartition>, scope: Scope },
}

pub enum OutputTask {
    Send { id: RequestId, sink: usize, request: Request },
    WriteDeadLetters { id: RequestId, dead_letters: Vec<DeadLetter> },
    // The steps of `sink::TwoPhase`. Where no sink is named, the step is for all such sinks.
    Recover { assignment: Arc<Assignment>, checkpoints: Checkpoints, start: Option<i64> },
    Prepare { assignment: AssignmentId, sink: Option<usize> },
    Commit { assignment: AssignmentId, sink: usize },
    Abort(AssignmentId),
}

/// The tasks of one turn.
#[derive(Default)]
pub(super) struct Tasks(pub Vec<Task>);

impl Tasks {
    pub fn kafka(&mut self, task: KafkaTask) {
        self.0.push(Task::Kafka(task));
    }

    pub fn output(&mut self, task: OutputTask) {
        self.0.push(Task::Output(task));
    }
}

pub enum Event {
    Planned(Result<Box<Plan>, Failure>),
    /// One for each partition that was asked about, in order.
    StartsFound(Result<Vec<Start>, Failure>),
    Replied(RequestId, Reply),
    OffsetsCommitted(CommitFailures),
    MetadataPolled(Result<Box<Snapshot>, Failure>),
    Sink {
        assignment: AssignmentId,
        sink: usize,
        event: SinkEvent,
    },
    /// A task has panicked, so its result will never come.
    TaskDied(Failure),
}

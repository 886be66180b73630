//! The thread that owns the consumer. It feeds `progress` with records, replies and time, and carries out what that
//! decides. It waits for nothing but its inbox: commits and questions to Kafka block threads of their own.

pub mod cluster;
mod commit_metadata;
mod committer;
pub mod consumer;
mod fetching;
pub mod history;
mod outputs;
mod pattern;
pub mod plan;
mod rebalance;
mod reporter;
mod requests;
mod session;
pub mod snapshot;
mod start;
pub mod topics;
mod workers;

use std::{
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use consumer::{Callbacks, GroupConsumer, lock};
use history::SharedHistory;
use penstock_manifest::{Secrets, ValidatedPipe};
use penstock_net::Failure;
use plan::ConsumerSpec;
use rdkafka::error::KafkaError;
use reporter::Reporter;
use session::{Ending, Session};
use tokio::runtime::Handle;
use workers::Workers;

use crate::{
    Stop, events, kafka, metrics::Metrics, progress::backoff, redrive::RedriveState,
    status::SharedView,
};

/// The most records that are fetched before replies are looked at again.
const CHUNK_RECORDS: usize = 1000;
/// A poll also comes back empty after it has served a callback, so one empty poll does not show an empty queue.
const EMPTY_POLLS: usize = 3;
/// Leaving the group only saves the others a wait, so it is not waited for long.
const LEAVE_WITHIN: Duration = Duration::from_secs(2);
/// A session that lasted this long was no failed retry, so the next wait is short again.
const RECOVERED_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RunMode {
    Forever,
    UntilEnd,
    /// Reads the dead letters, under this id.
    Redrive(String),
}

#[derive(Clone)]
pub struct PipeContext {
    pub pipe: ValidatedPipe,
    pub secrets: Secrets,
    pub mode: RunMode,
    pub history: SharedHistory,
    /// The ids of the requests that the Pipe was created with.
    pub inherited: Vec<String>,
    pub sink_stops_first: bool,
    pub stop: Stop,
    pub runtime: Handle,
    pub metrics: Arc<Metrics>,
    pub view: SharedView,
    pub redrive: Arc<RedriveState>,
}

/// Runs one session after another, and returns whether the goal was reached before a stop.
pub fn run(context: PipeContext) -> Result<bool, Failure> {
    let _within_runtime = context.runtime.enter();
    context.stop.wake_this_thread();
    let spec = ConsumerSpec::of(&context)?;
    tracing::info!(
        "{} reads {} as group {}",
        context.pipe.id(),
        Vec::from_iter(spec.topics.entries()).join(", "),
        spec.group
    );
    let mut failures = 0;
    while context.stop.requested_at().is_none() {
        let began = Instant::now();
        let failure = match run_session(&context, &spec) {
            Ok(Ending::ReachedEnd) => return Ok(true),
            Ok(Ending::Stopped) => break,
            Ok(Ending::CredentialsChanged) => continue,
            Ok(Ending::Failed(failure)) => failure,
            Ok(Ending::Fatal(failure)) => return Err(failure),
            // No waiting mends a setting, but a mounted Secret may yet appear.
            Err(failure) if failure.reason != penstock_net::SECRET_MISSING => return Err(failure),
            Err(failure) => failure,
        };
        failures = if began.elapsed() < RECOVERED_AFTER { failures + 1 } else { 1 };
        context.metrics.failed("source", failure.class);
        let until = Instant::now() + backoff(&failure, failures, &mut fastrand::Rng::new());
        Reporter::new(&context).between_sessions(failure);
        while context.stop.requested_at().is_none() && Instant::now() < until {
            thread::park_timeout(until.saturating_duration_since(Instant::now()));
        }
    }
    Ok(false)
}

/// A session is the life of one consumer. Nothing but the group's commits is carried over to the next.
fn run_session(context: &PipeContext, spec: &ConsumerSpec) -> Result<Ending, Failure> {
    let mut secrets = kafka::secret_watch(&context.pipe.kafka, &context.secrets);
    let config = consumer::config(context, &spec.group)?;
    let (event_sender, inbox) = events::inbox();
    let (workers, orders) = Workers::new();
    let session = Session::new(
        context,
        spec,
        consumer::lease(&config),
        event_sender.clone(),
        inbox,
        workers,
    )?;
    let session = Arc::new(Mutex::new(session));
    let callbacks = Callbacks::new(context, &spec.group, Some(session.clone()))?;
    let mut consumer: GroupConsumer = cluster::classified(config.create_with_context(callbacks))?;
    let waker = event_sender.clone();
    consumer.set_nonempty_callback(move || waker.wake());
    let consumer = Arc::new(consumer);
    orders.start(&consumer, context, spec, &event_sender);

    let ending = loop {
        let more_to_fetch = fetch_chunk(&consumer, &session);
        let mut session = lock(&session);
        let wake_at = session.turn(&consumer);
        if let Some(ending) =
            session.ending().or_else(|| secrets.changed().then_some(Ending::CredentialsChanged))
        {
            session.finish(&consumer);
            break ending;
        }
        if !(more_to_fetch && session.appetite() > 0) {
            thread::park_timeout(wake_at.saturating_duration_since(Instant::now()));
        }
    };
    leave(consumer);
    Ok(ending)
}

/// Returns whether the consumer may have more.
fn fetch_chunk(consumer: &GroupConsumer, session: &Mutex<Session>) -> bool {
    let (mut room, mut empty_polls) = (lock(session).appetite(), 0);
    for _ in 0..CHUNK_RECORDS {
        if room == 0 {
            break;
        }
        match consumer.poll(Duration::ZERO) {
            Some(Ok(message)) => {
                room = room.saturating_sub(lock(session).fetched(consumer, &message))
            }
            Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => {
                lock(session).fail(kafka::classify(&error))
            }
            // The callbacks have heard of it, and librdkafka tries again.
            Some(Err(_)) => {}
            None if empty_polls + 1 == EMPTY_POLLS => return false,
            None => empty_polls += 1,
        }
    }
    true
}

/// On a thread of its own, since closing a consumer waits for a broker that may be gone.
fn leave(consumer: Arc<GroupConsumer>) {
    let (left, has_left) = std::sync::mpsc::channel::<()>();
    thread::spawn(move || {
        if consumer.close_queue().is_ok() {
            while !consumer.closed() {
                consumer.poll(Duration::from_millis(5));
            }
        }
        drop((consumer, left));
    });
    let _ = has_left.recv_timeout(LEAVE_WITHIN);
}

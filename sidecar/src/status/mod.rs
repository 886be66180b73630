//! How each Pipe stands, and the endpoints that say so.

mod board;
mod exposition;
mod reporter;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

pub use board::Board;
use jiff::Timestamp;
use penstock_crds::{
    History, PipeSpec,
    report::{PartitionReport, Report, Stuck},
};
use penstock_net::Failure;
pub use reporter::Reporter;

use crate::{
    metrics::Metrics,
    offsets::{Outcomes, SharedHistory},
    record::Outcome,
};

/// The engine never waits, so only a bug or a starved machine keeps it from publishing its view for this long.
const WEDGED_AFTER: Duration = Duration::from_secs(120);

/// How one consumer stands.
#[derive(Clone, Default)]
pub struct View {
    pub taken_at: Option<Instant>,
    pub reached_kafka: bool,
    pub joined: bool,
    pub lag: Option<u64>,
    pub rate: f64,
    pub buffered_bytes: usize,
    pub partitions: Vec<PartitionReport>,
    pub stuck: Vec<Stuck>,
}

#[derive(Clone, Default)]
pub struct SharedView(Arc<Mutex<View>>);

impl SharedView {
    pub fn lock(&self) -> MutexGuard<'_, View> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Status {
    pipe: String,
    group: String,
    revision: String,
    started_at: Timestamp,
    /// Why the Pipe does not run as its manifest now has it.
    refusal: Mutex<Option<Stuck>>,
    pub metrics: Arc<Metrics>,
    pub history: SharedHistory,
    pub outcomes: Outcomes,
    pub source: SharedView,
    /// The consumer of dead letters, while a request has one running.
    pub redrive: SharedView,
}

impl Status {
    pub fn new(pipe: &str, revision: &str, group: &str, spec: &PipeSpec, history: History) -> Self {
        Self {
            pipe: pipe.into(),
            group: group.into(),
            revision: revision.into(),
            started_at: Timestamp::now(),
            refusal: Mutex::default(),
            metrics: Arc::new(Metrics::new(spec)),
            history: SharedHistory::new(history),
            outcomes: Outcomes::default(),
            source: SharedView::default(),
            redrive: SharedView::default(),
        }
    }

    /// For a Pipe that has not been started.
    pub fn idle(pipe: &str, revision: &str) -> Self {
        Self::new(pipe, revision, "", &PipeSpec::default(), History::default())
    }

    pub fn has_started(&self) -> bool {
        !self.group.is_empty()
    }

    pub fn revision(&self) -> &str {
        &self.revision
    }

    /// Logs a refusal once, for as long as it stays the same.
    pub fn set_refusal(&self, failure: Option<&Failure>) {
        let mut refusal = self.refusal.lock().unwrap_or_else(PoisonError::into_inner);
        if refusal.as_ref().map(|it| &it.message) != failure.map(|it| &it.message) {
            *refusal = failure.map(|failure| {
                let (class, reason) = (failure.class.name(), failure.reason);
                tracing::warn!(class, reason, "{}: {failure}", self.pipe);
                stuck(failure, Timestamp::now())
            });
        }
    }

    /// For the time between an error that ended the Pipe's engines and their next start.
    pub fn set_failed(&self, failure: &Failure) {
        *self.redrive.lock() = View::default();
        let mut view = self.source.lock();
        *view = View {
            taken_at: Some(Instant::now()),
            reached_kafka: view.reached_kafka,
            stuck: vec![stuck(failure, Timestamp::now())],
            ..View::default()
        };
    }

    /// Since when an engine has not published its view, if that is too long.
    fn wedged_since(&self) -> Option<Timestamp> {
        let silences = [&self.source, &self.redrive].map(|view| view.lock().taken_at);
        let silence = silences.into_iter().flatten().min()?.elapsed();
        (silence > WEDGED_AFTER).then(|| Timestamp::now() - silence)
    }

    fn metrics_text(&self) -> String {
        let buffered_bytes = self.source.lock().buffered_bytes + self.redrive.lock().buffered_bytes;
        self.metrics.render(&self.report(), buffered_bytes)
    }

    pub fn report(&self) -> Report {
        let (source, redrive) = (self.source.lock().clone(), self.redrive.lock().clone());
        let mut stuck = [source.stuck, redrive.stuck].concat();
        stuck.extend(self.refusal.lock().unwrap_or_else(PoisonError::into_inner).clone());
        stuck.extend(self.wedged_since().map(|since| {
            let (message, fix) =
                ("the consumer is wedged", "restart the process, and report this bug");
            self::stuck(&Failure::misconfiguration("Wedged", message, fix), since)
        }));
        stuck.sort_by_key(|stuck| stuck.since);
        let count = |outcome| self.metrics.count(outcome);
        // Only a topic's reader notices when it is made anew.
        let mut history = self.history.get();
        let read: BTreeSet<_> = source.partitions.iter().map(|it| &it.topic).collect();
        history.topics.retain(|topic, _| read.contains(topic));
        Report {
            history: (history.group == self.group && self.has_started()).then_some(history),
            pipe: self.pipe.clone(),
            group: self.group.clone(),
            revision: self.revision.clone(),
            started_at: self.started_at,
            reached_kafka: source.reached_kafka,
            joined: source.joined,
            lag: source.lag,
            rate: source.rate,
            partitions: source.partitions,
            stuck,
            formats: self.metrics.formats(),
            delivered: count(Outcome::Delivered),
            dropped: count(Outcome::Filtered) + count(Outcome::Dropped) + count(Outcome::Skipped),
            dead_letters: count(Outcome::DeadLetter),
            missed_offsets: self.metrics.missed_offsets.get(),
            quality: self.metrics.quality(),
            requests: self.outcomes.all(),
        }
    }
}

fn stuck(failure: &Failure, since: Timestamp) -> Stuck {
    Stuck {
        class: failure.class.name().into(),
        reason: failure.reason.into(),
        message: failure.message.clone(),
        fix: failure.advice().into(),
        since,
        sink: None,
        record: None,
    }
}

//! Serves `/status`, `/metrics`, `/healthz` and `/readyz`.

mod reporter;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use axum::{Json, Router, extract::State, http::StatusCode, response::IntoResponse, routing::get};
use jiff::Timestamp;
use penstock_crds::{
    History,
    report::{PartitionReport, Report, Stuck},
};
use penstock_manifest::ValidatedPipe;

pub use reporter::Reporter;

use crate::{
    metrics::Metrics,
    offsets::{Outcomes, SharedHistory},
    record::Outcome,
    stop::Stop,
};

/// The engine never waits, so only a bug or a starved machine keeps it from publishing its view for this long.
const WEDGED_AFTER: Duration = Duration::from_secs(120);

/// How one consumer stands.
#[derive(Clone, Default)]
pub struct View {
    pub taken_at: Option<Instant>,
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
    started_at: Timestamp,
    stop: Stop,
    pub metrics: Arc<Metrics>,
    pub history: SharedHistory,
    pub outcomes: Outcomes,
    pub source: SharedView,
    /// The consumer of dead letters, while a request has one running.
    pub redrive: SharedView,
}

impl Status {
    pub fn new(pipe: &ValidatedPipe, history: History, stop: Stop) -> Self {
        Self {
            pipe: pipe.id(),
            group: pipe.group.clone(),
            started_at: Timestamp::now(),
            stop,
            metrics: Arc::new(Metrics::new(&pipe.spec)),
            history: SharedHistory::new(history),
            outcomes: Outcomes::default(),
            source: SharedView::default(),
            redrive: SharedView::default(),
        }
    }

    pub fn report(&self) -> Report {
        let (source, redrive) = (self.source.lock().clone(), self.redrive.lock().clone());
        let mut stuck = [source.stuck, redrive.stuck].concat();
        stuck.sort_by_key(|stuck| stuck.since);
        let count = |outcome| self.metrics.count(outcome);
        // Only a topic's reader notices when it is made anew.
        let mut history = self.history.get();
        let read: BTreeSet<_> = source.partitions.iter().map(|it| &it.topic).collect();
        history.topics.retain(|topic, _| read.contains(topic));
        Report {
            history: (history.group == self.group).then_some(history),
            pipe: self.pipe.clone(),
            group: self.group.clone(),
            revision: String::new(),
            started_at: self.started_at,
            reached_kafka: source.joined,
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

    pub fn routes(self: Arc<Self>) -> Router {
        Router::new()
            .route("/status", get(async |State(status): State<Arc<Self>>| Json(status.report())))
            .route("/metrics", get(metrics))
            .route("/healthz", get(health))
            .route("/readyz", get(readiness))
            .with_state(self)
    }
}

async fn metrics(State(status): State<Arc<Status>>) -> impl IntoResponse {
    let buffered_bytes = status.source.lock().buffered_bytes + status.redrive.lock().buffered_bytes;
    (
        [("content-type", prometheus::TEXT_FORMAT)],
        status.metrics.render(&status.report(), buffered_bytes),
    )
}

async fn health(State(status): State<Arc<Status>>) -> (StatusCode, &'static str) {
    let is_wedged =
        |view: &SharedView| view.lock().taken_at.is_some_and(|at| at.elapsed() > WEDGED_AFTER);
    match is_wedged(&status.source) || is_wedged(&status.redrive) {
        true => (StatusCode::SERVICE_UNAVAILABLE, "the consumer is wedged\n"),
        false => (StatusCode::OK, "ok\n"),
    }
}

/// Depends on no other service, since an injected sidecar's readiness is its application's too.
async fn readiness(State(status): State<Arc<Status>>) -> (StatusCode, &'static str) {
    match status.source.lock().taken_at {
        _ if status.stop.requested_at().is_some() => {
            (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
        }
        None => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
        Some(_) => (StatusCode::OK, "ok\n"),
    }
}

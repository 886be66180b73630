//! Serves `/status`, `/metrics`, `/healthz` and `/readyz`, on another port than the public ones.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use axum::{Json, Router, extract, http::StatusCode, response::IntoResponse, routing::get};
use jiff::Timestamp;
use penstock_crds::report::{IngestReport, QualityCount};
use tokio::sync::watch;

use crate::{state::State, topic::Topic};

/// Together, the last minute.
const SAMPLE_EVERY: Duration = Duration::from_secs(5);
const SAMPLES: usize = 12;

pub struct Status {
    id: String,
    started_at: Timestamp,
    state: Arc<State>,
    /// The oldest first.
    samples: watch::Sender<VecDeque<Sample>>,
    /// Once set it stays, so that an outage does not take every pod out of the Service.
    has_reached_kafka: AtomicBool,
}

#[derive(Clone, Copy)]
struct Sample {
    at: Instant,
    delivered: u64,
    dropped: u64,
    accepted: u64,
    refused: u64,
}

impl Sample {
    fn of(state: &State) -> Self {
        let topics = || state.topics.iter().map(|topic| &topic.metrics);
        let (accepted, refused) = state.metrics.requests();
        Self {
            at: Instant::now(),
            delivered: topics().map(|it| it.delivered.get()).sum(),
            dropped: topics().map(|it| it.filtered.get() + it.dropped.get()).sum(),
            accepted,
            refused,
        }
    }
}

impl Status {
    pub fn new(id: String, state: Arc<State>) -> Self {
        Self {
            id,
            started_at: Timestamp::now(),
            samples: watch::Sender::new([Sample::of(&state)].into()),
            has_reached_kafka: AtomicBool::new(false),
            state,
        }
    }

    /// It never ends. A missing Secret is logged from here even if nobody asks for status.
    pub async fn sample(&self) {
        loop {
            self.state.credentials.stuck();
            tokio::time::sleep(SAMPLE_EVERY).await;
            self.samples.send_modify(|samples| {
                samples.push_back(Sample::of(&self.state));
                samples.drain(..samples.len().saturating_sub(SAMPLES));
            });
        }
    }

    pub fn report(&self) -> IngestReport {
        let (now, then) = (Sample::of(&self.state), self.samples.borrow()[0]);
        let records = now.delivered + now.dropped - then.delivered - then.dropped;
        let quality = self.state.topics.iter().flat_map(|topic| {
            topic.metrics.quality.iter().map(|(rule, passed, failed)| {
                let count = QualityCount { passed: passed.get(), failed: failed.get() };
                (format!("{}/{rule}", topic.name), count)
            })
        });
        IngestReport {
            ingest: self.id.clone(),
            started_at: self.started_at,
            reached_kafka: self.has_reached_kafka(),
            rate: records as f64 / (now.at - then.at).as_secs_f64().max(1.0),
            recent_requests: now.accepted + now.refused - then.accepted - then.refused,
            recent_refusals: now.refused - then.refused,
            stuck: self.state.stuck(),
            delivered: now.delivered,
            dropped: now.dropped,
            quality: quality.collect(),
        }
    }

    /// One topic is enough: another that is missing must not keep the pod from serving it.
    fn has_reached_kafka(&self) -> bool {
        let reaches = self.state.topics.iter().any(Topic::is_reachable);
        self.has_reached_kafka.fetch_or(reaches, Relaxed) || reaches
    }

    fn readiness(&self, needs_kafka: bool) -> (StatusCode, &'static str) {
        match *self.state.stopping.borrow() {
            true => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
            false if needs_kafka && !self.has_reached_kafka() => {
                (StatusCode::SERVICE_UNAVAILABLE, "starting\n")
            }
            false => (StatusCode::OK, "ok\n"),
        }
    }

    pub fn routes(self: Arc<Self>) -> Router {
        type Own = extract::State<Arc<Status>>;
        Router::new()
            .route("/status", get(async |status: Own| Json(status.report())))
            .route("/metrics", get(async |status: Own| status.metrics()))
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(async |status: Own| status.readiness(false)))
            .route("/readyz/kafka", get(async |status: Own| status.readiness(true)))
            .with_state(self)
    }

    fn metrics(&self) -> impl IntoResponse + use<> {
        let State { metrics, budget, .. } = &*self.state;
        ([("content-type", prometheus::TEXT_FORMAT)], metrics.render(&self.state.stuck(), budget))
    }
}

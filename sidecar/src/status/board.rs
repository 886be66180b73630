//! Serves the status, metrics and health of all the Pipes in a process.

use std::sync::{
    Arc, Mutex, PoisonError,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::get,
};
use penstock_crds::report::{PoolReport, Report};

use super::{Status, exposition::Exposition};
use crate::stop::Stop;

type Answer = (StatusCode, &'static str);

const OK: Answer = (StatusCode::OK, "ok\n");

pub struct Board {
    stop: Stop,
    listed: Mutex<Arc<Listed>>,
    has_reached_kafka: AtomicBool,
}

#[derive(Default)]
struct Listed {
    pipes: Vec<Arc<Status>>,
    problems: Vec<String>,
    is_pool: bool,
}

impl Listed {
    /// The Pipe of a process that is no pool.
    fn single(&self) -> Option<&Status> {
        self.pipes.first().filter(|_| !self.is_pool).map(|it| &**it)
    }

    fn report(&self) -> PoolReport {
        let brief = |status: &Arc<Status>| Report { partitions: Vec::new(), ..status.report() };
        PoolReport {
            pipes: self.pipes.iter().map(brief).collect(),
            problems: self.problems.clone(),
        }
    }

    fn metrics(&self) -> String {
        if let Some(single) = self.single() {
            return single.metrics_text();
        }
        let mut exposition = Exposition::default();
        self.pipes.iter().for_each(|status| exposition.add(&status.pipe, &status.metrics_text()));
        exposition.into_text()
    }
}

impl Board {
    pub fn new(stop: Stop) -> Self {
        Self { stop, listed: Mutex::default(), has_reached_kafka: AtomicBool::new(false) }
    }

    pub fn list(&self, pipes: Vec<Arc<Status>>, problems: Vec<String>, is_pool: bool) {
        *self.listed.lock().unwrap_or_else(PoisonError::into_inner) =
            Arc::new(Listed { pipes, problems, is_pool });
    }

    pub fn routes(self: Arc<Self>) -> Router {
        Router::new()
            .route("/status", get(status))
            .route("/pipes", get(pipes))
            .route("/pipes/{namespace}/{name}", get(one_pipe))
            .route("/metrics", get(metrics))
            .route("/healthz", get(async |State(board): State<Arc<Self>>| board.health()))
            .route("/readyz", get(async |State(board): State<Arc<Self>>| board.readiness()))
            .route("/readyz/kafka", get(async |State(board): State<Arc<Self>>| board.reach()))
            .with_state(self)
    }

    fn listed(&self) -> Arc<Listed> {
        self.listed.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// A restart interrupts every Pipe, so one that is wedged beside others only says so in its status.
    fn health(&self) -> Answer {
        let listed = self.listed();
        let mut started =
            listed.pipes.iter().filter(|it| it.source.lock().taken_at.is_some()).peekable();
        match started.peek().is_some() && started.all(|it| it.wedged_since().is_some()) {
            true => (StatusCode::SERVICE_UNAVAILABLE, "the consumer is wedged\n"),
            false => OK,
        }
    }

    /// Depends on no other service, since an injected sidecar's readiness is its application's too.
    fn readiness(&self) -> Answer {
        if self.stop.requested_at().is_some() {
            (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
        } else if self.listed().single().is_some_and(|it| it.source.lock().taken_at.is_none()) {
            (StatusCode::SERVICE_UNAVAILABLE, "starting\n")
        } else {
            OK
        }
    }

    /// Readiness for a rollout. Once Kafka has been reached, it depends on Kafka no more.
    fn reach(&self) -> Answer {
        let listed = self.listed();
        let has_reached = listed.pipes.is_empty()
            || listed.pipes.iter().any(|status| status.source.lock().reached_kafka);
        match self.has_reached_kafka.fetch_or(has_reached, Relaxed) || has_reached {
            true => self.readiness(),
            false => (StatusCode::SERVICE_UNAVAILABLE, "Kafka has not answered yet\n"),
        }
    }
}

async fn status(State(board): State<Arc<Board>>) -> Response {
    let single = board.listed().single().map(Status::report);
    match single {
        Some(report) => Json(report).into_response(),
        None => pipes(State(board)).await,
    }
}

async fn pipes(State(board): State<Arc<Board>>) -> Response {
    apart(move || Json(board.listed().report()).into_response()).await
}

async fn one_pipe(
    State(board): State<Arc<Board>>,
    Path((namespace, name)): Path<(String, String)>,
) -> Response {
    let (listed, id) = (board.listed(), format!("{namespace}/{name}"));
    match listed.pipes.iter().find(|status| status.pipe == id) {
        Some(status) => Json(status.report()).into_response(),
        None => (StatusCode::NOT_FOUND, "there is no such Pipe here\n").into_response(),
    }
}

async fn metrics(State(board): State<Arc<Board>>) -> Response {
    let content_type = [("content-type", prometheus::TEXT_FORMAT)];
    apart(move || (content_type, board.listed().metrics()).into_response()).await
}

/// An answer about hundreds of Pipes takes long enough to hold up the requests that share the runtime.
async fn apart(answer: impl FnOnce() -> Response + Send + 'static) -> Response {
    let answered = tokio::task::spawn_blocking(answer).await;
    answered.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

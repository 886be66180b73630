//! The Kubernetes controller and its webhooks.
//!
//! Every replica mirrors the resources in `cache` and serves `webhook` from them. The one that `leader` elects
//! also reconciles. Nothing here is on a record's path, and no resource gets a finalizer, so neither delivery
//! nor deletion ever waits for the operator.

mod cache;
mod ingest;
mod leader;
mod metrics;
mod names;
mod pipe;
mod policy;
mod pool;
mod resources;
mod secrets;
mod settings;
mod status;
mod webhook;
mod workload;

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use axum::{Router, extract::State, http::StatusCode, routing::get};
use kube::Client;
pub use settings::{PodDefaults, Settings, Upgrades, Webhooks};
use tokio::{net::TcpListener, sync::watch, task::JoinSet};

use crate::{cache::Cache, metrics::Metrics, policy::Registries, workload::Pacer};

/// The API server goes on calling a replica's webhooks until it hears that the replica is leaving.
const LINGER: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("found no way to reach a Kubernetes cluster")]
    Config(#[from] kube::config::InferConfigError),
    #[error("could not set up the Kubernetes client")]
    Client(#[from] kube::Error),
    #[error("could not set up the HTTP client")]
    Http(#[from] reqwest::Error),
    #[error("could not make the webhooks' certificate")]
    Certificate(#[from] rcgen::Error),
    #[error("could not set up TLS")]
    Tls(#[from] rustls::Error),
    #[error("could not listen on {0}")]
    Listen(SocketAddr, #[source] io::Error),
    #[error("a part of the operator ended unexpectedly")]
    Ended,
}

/// What the controllers and the webhooks share.
struct Operator {
    client: Client,
    settings: Settings,
    cache: Cache,
    registries: Registries,
    metrics: Metrics,
    pacer: Mutex<Pacer>,
    leading: watch::Receiver<bool>,
}

impl Operator {
    fn leads(&self) -> bool {
        *self.leading.borrow()
    }
}

/// Runs until `stop` resolves.
pub async fn run(settings: Settings, stop: impl Future<Output = ()>) -> Result<(), Error> {
    let config = kube::Config::infer().await?;
    let election = leader::Election::new(config.clone(), &settings)?;
    let mut tasks = JoinSet::new();
    let result = tokio::select! {
        result = serve(Client::try_from(config)?, settings, &election, &mut tasks) => result,
        () = stop => Ok(()),
    };
    tokio::join!(election.resign(), tokio::time::sleep(LINGER));
    result
}

async fn serve(
    client: Client,
    settings: Settings,
    election: &leader::Election,
    tasks: &mut JoinSet<()>,
) -> Result<(), Error> {
    let started = Arc::new(OnceLock::new());
    tasks.spawn(serve_probes(listen(settings.listen).await?, started.clone()));
    let (cache, changes) = Cache::fill(&client, &settings.namespaces, tasks).await?;
    let operator = Arc::new(Operator {
        client,
        registries: Registries::new(&settings.connections),
        pacer: Mutex::new(Pacer::new(settings.pods.upgrades)),
        settings,
        cache,
        metrics: Metrics::new(),
        leading: election.leading(),
    });
    if let Some(webhooks) = &operator.settings.webhooks {
        webhook::start(&operator, webhooks, tasks).await?;
    }
    let pools = pool::start(&operator, changes.pools, tasks)?;
    pipe::start(&operator, changes.pipes, pools, tasks)?;
    ingest::start(&operator, changes.ingests, tasks)?;
    policy::start(&operator, changes.policies, changes.edits, tasks);
    started.get_or_init(|| operator);
    tracing::info!("the operator is ready");
    tokio::select! {
        () = election.campaign() => {}
        _ = tasks.join_next() => {}
    }
    Err(Error::Ended)
}

async fn listen(address: SocketAddr) -> Result<TcpListener, Error> {
    TcpListener::bind(address).await.map_err(|error| Error::Listen(address, error))
}

async fn serve_probes(listener: TcpListener, started: Arc<OnceLock<Arc<Operator>>>) {
    type Started = State<Arc<OnceLock<Arc<Operator>>>>;
    const STARTING: StatusCode = StatusCode::SERVICE_UNAVAILABLE;
    let routes = Router::new()
        .route("/healthz", get(async || "ok"))
        .route("/readyz", get(async |started: Started| started.get().map(|_| "ok").ok_or(STARTING)))
        .route(
            "/metrics",
            get(async |started: Started| {
                started.get().map(|operator| metrics::render(operator)).ok_or(STARTING)
            }),
        );
    if let Err(error) = axum::serve(listener, routes.with_state(started)).await {
        tracing::error!(%error, "stopped serving probes");
    }
}

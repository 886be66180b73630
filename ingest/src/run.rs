//! Puts an Ingest together, and drains it at a stop.

use std::{io, net::TcpListener, sync::Arc};

use futures_util::future::join_all;
use penstock_crds::report::IngestReport;
use penstock_manifest::{Secrets, ValidatedIngest};
use penstock_net::Failure;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    limits::DRAIN_TIME,
    listener::{self, Protocol},
    state::State,
    status::Status,
};

pub struct Listeners {
    pub http: Option<TcpListener>,
    pub tcp: Option<TcpListener>,
    /// For status, metrics and health.
    pub status: Option<TcpListener>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Setup(#[from] Failure),
    #[error("the Ingest cannot start: {0}")]
    System(#[from] io::Error),
}

/// Blocks until SIGTERM, SIGINT or `stop`, and then until what was taken is written.
///
/// One thread serves every connection, since a second would mostly add wake-ups. More replicas use more cores.
pub fn run(
    ingest: &ValidatedIngest,
    secrets: &Secrets,
    listeners: Listeners,
    stop: impl Future<Output = ()>,
) -> Result<IngestReport, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let report = runtime.block_on(serve(ingest, secrets, listeners, stop));
    runtime.shutdown_background();
    report
}

async fn serve(
    ingest: &ValidatedIngest,
    secrets: &Secrets,
    listeners: Listeners,
    stop: impl Future<Output = ()>,
) -> Result<IngestReport, Error> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let state = Arc::new(State::new(ingest, secrets)?);
    let status = Arc::new(Status::new(ingest.id(), state.clone()));
    for index in 0..state.topics.len() {
        let state = state.clone();
        tokio::spawn(async move { state.topics[index].watch().await });
    }
    let (web, lines) = if ingest.spec.tls.is_some() { ("https", "tls") } else { ("http", "tcp") };
    let mut servers = Vec::new();
    for (listener, protocol, scheme) in
        [(listeners.http, Protocol::Http, web), (listeners.tcp, Protocol::Tcp, lines)]
    {
        let Some(listener) = listener else { continue };
        tracing::info!("taking records at {scheme}://{}", listener.local_addr()?);
        servers.push(tokio::spawn(listener::serve(
            asynchronous(listener)?,
            protocol,
            state.clone(),
        )));
    }
    if let Some(listener) = listeners.status {
        tracing::info!("serving status and metrics at http://{}", listener.local_addr()?);
        tokio::spawn(axum::serve(asynchronous(listener)?, status.clone().routes()).into_future());
    }
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        () = stop => {}
        () = status.sample() => {}
    }
    state.stopping.send_replace(true);
    if tokio::time::timeout(DRAIN_TIME, join_all(servers)).await.is_err() {
        tracing::warn!("{} connections were closed unanswered", state.budget.connections.used());
    }
    Ok(status.report())
}

fn asynchronous(listener: TcpListener) -> io::Result<tokio::net::TcpListener> {
    listener.set_nonblocking(true)?;
    tokio::net::TcpListener::from_std(listener)
}

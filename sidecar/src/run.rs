//! Puts a process together: a runtime for requests and status, the signals, and a pool of Pipes.

use std::{sync::Arc, thread, time::Duration};

use penstock_manifest::{Secrets, ValidatedPipe};
use penstock_net::Failure;
use tokio::{
    runtime::Runtime,
    signal::unix::{SignalKind, signal},
};

use crate::{
    pool::{Definition, Desired, Options, Pool, Summary},
    status::Board,
};

/// Enough for every Pipe of a pool to wait for a broker that is down, and still leave threads for the others.
const MOST_BLOCKING_THREADS: usize = 8 * penstock_crds::member::MAX_POOL_PIPES;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Setup(#[from] Failure),
    #[error("the sidecar cannot start: {0}")]
    System(#[from] std::io::Error),
}

/// Runs one Pipe that never changes.
pub fn run(pipe: ValidatedPipe, secrets: Secrets, options: Options) -> Result<Summary, Error> {
    let pipes = [(pipe.id(), Ok(Definition::new(pipe, secrets)))].into();
    let mut summaries = run_pool(Desired { pipes, ..Desired::default() }, || None, options)?;
    Ok(summaries.pop().expect("a Pipe that is never removed has a summary"))
}

/// Blocks until the end or a stop. `changes` is asked about twice a second whether other Pipes are desired by now.
pub fn run_pool(
    desired: Desired,
    changes: impl FnMut() -> Option<Desired>,
    mut options: Options,
) -> Result<Vec<Summary>, Error> {
    let runtime = runtime(options.memory_budget.is_some() || desired.pipes.len() > 1)?;
    let within_runtime = runtime.enter();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind)?, options.stop.clone());
        runtime.spawn(async move { signals.recv().await.inspect(|()| stop.request()) });
    }
    let mut listener = None;
    if let Some(given) = options.listener.take() {
        tracing::info!("serving status and metrics at http://{}", given.local_addr()?);
        given.set_nonblocking(true)?;
        listener = Some(tokio::net::TcpListener::from_std(given)?);
    }
    let board = Arc::new(Board::new(options.stop.clone()));
    let mut pool = Pool::new(options, runtime.handle().clone(), board.clone());
    pool.apply(desired);
    if let Some(listener) = listener {
        runtime.spawn(axum::serve(listener, board.routes()).into_future());
    }
    let summaries = pool.run(changes);
    drop(within_runtime);
    runtime.shutdown_timeout(Duration::from_millis(500));
    Ok(summaries?)
}

fn runtime(is_shared: bool) -> std::io::Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    // The Pipes' own threads do the decoding, and more workers would mostly add wake-ups.
    builder.worker_threads(1).thread_name("sinks").max_blocking_threads(MOST_BLOCKING_THREADS);
    if is_shared {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        builder.worker_threads((cores / 2).clamp(1, 4));
        // Idle threads are used in turn, so a pool's steady commits would keep all that its start had needed.
        builder.thread_keep_alive(Duration::from_millis(500));
    }
    builder.enable_all().build()
}

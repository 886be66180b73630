//! Puts a sidecar together: a runtime for requests and status, and a thread for each consumer.

use std::{net::TcpListener, sync::Arc, thread, time::Duration};

use penstock_crds::{
    Unverifiable,
    report::{Past, Report},
};
use penstock_manifest::{Secrets, ValidatedPipe};
use penstock_net::Failure;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    Stop,
    redrive::{RedriveState, Tally},
    source::{self, PipeContext, RunMode, history::SharedHistory},
    status::Status,
};

pub struct Options {
    pub mode: Mode,
    pub past: Past,
    /// Where to serve status, metrics and health.
    pub listener: Option<TcpListener>,
    /// The sink is an application in the same pod, which has gone by the time of a stop: no drain waits for it.
    pub sink_stops_first: bool,
    /// SIGTERM and SIGINT request it too.
    pub stop: Stop,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Forever,
    /// Ends once all that was there at the start is settled and committed.
    UntilEnd,
    /// The same, for the Pipe's dead letters.
    Redrive(Option<Unverifiable>),
}

pub struct Summary {
    /// False if a stop came first.
    pub reached_end: bool,
    pub report: Report,
    /// For `Mode::Redrive`.
    pub left_out: Tally,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Setup(#[from] Failure),
    #[error("the sidecar cannot start: {0}")]
    System(#[from] std::io::Error),
}

/// Blocks until the end or a stop. What may mend itself, such as an unreachable broker, is retried and is no error.
pub fn run(pipe: ValidatedPipe, secrets: Secrets, options: Options) -> Result<Summary, Error> {
    // One worker: the consumer's thread does the decoding, and a second worker would mostly add wake-ups.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("sinks")
        .enable_all()
        .build()?;
    let within_runtime = runtime.enter();
    let stop = options.stop;
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        runtime.spawn(async move { signals.recv().await.inspect(|()| stop.request()) });
    }
    let Past { history, inherited } = options.past;
    let status = Arc::new(Status::new(&pipe, history.unwrap_or_default(), stop.clone()));
    if let Some(listener) = options.listener {
        tracing::info!("serving status and metrics at http://{}", listener.local_addr()?);
        listener.set_nonblocking(true)?;
        runtime.spawn(
            axum::serve(tokio::net::TcpListener::from_std(listener)?, status.clone().routes())
                .into_future(),
        );
    }
    let context = |mode, view, redrive| PipeContext {
        // Dead letters are read as another group.
        history: match mode {
            RunMode::Redrive(_) => SharedHistory::default(),
            _ => status.history.clone(),
        },
        inherited: inherited.clone(),
        pipe: pipe.clone(),
        secrets: secrets.clone(),
        mode,
        sink_stops_first: options.sink_stops_first,
        stop: stop.clone(),
        runtime: runtime.handle().clone(),
        metrics: status.metrics.clone(),
        view,
        redrive,
    };
    let (mode, requests) = match options.mode {
        Mode::Forever => (RunMode::Forever, &pipe.spec.requests[..]),
        Mode::UntilEnd => (RunMode::UntilEnd, &pipe.spec.requests[..]),
        Mode::Redrive(_) => {
            (RunMode::Redrive(format!("command-{}", jiff::Timestamp::now())), &[][..])
        }
    };
    let own =
        RedriveState::new(if let Mode::Redrive(choice) = options.mode { choice } else { None });
    let redrives: Vec<_> = requests
        .iter()
        .filter_map(|request| {
            let state = RedriveState::new(request.redrive.as_ref()?.unverifiable);
            Some(context(RunMode::Redrive(request.id.clone()), status.redrive.clone(), state))
        })
        .collect();
    let reached_end = thread::scope(|threads| {
        let redrives = (!redrives.is_empty()).then(|| {
            threads.spawn(|| {
                redrives
                    .into_iter()
                    .try_fold(true, |ended, context| Ok(ended && run_or_stop_all(context)?))
            })
        });
        let source =
            threads.spawn(|| run_or_stop_all(context(mode, status.source.clone(), own.clone())));
        [Some(source), redrives].into_iter().flatten().try_fold(true, |ended, thread| {
            Ok::<_, Failure>(
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))? && ended,
            )
        })
    })?;
    let summary = Summary { reached_end, report: status.report(), left_out: own.tally() };
    drop(within_runtime);
    runtime.shutdown_timeout(Duration::from_millis(500));
    Ok(summary)
}

/// One consumer's error or panic must end the process, not leave the other running alone.
fn run_or_stop_all(context: PipeContext) -> Result<bool, Failure> {
    struct StopOnDrop(Option<Stop>);
    impl Drop for StopOnDrop {
        fn drop(&mut self) {
            self.0.iter().for_each(Stop::request);
        }
    }
    let mut guard = StopOnDrop(Some(context.stop.clone()));
    let reached_end = source::run(context)?;
    guard.0 = None;
    Ok(reached_end)
}

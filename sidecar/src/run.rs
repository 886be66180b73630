//! Puts a sidecar together: a runtime for requests and status, and a thread for each engine.

use std::{net::TcpListener, sync::Arc, thread, time::Duration};

use penstock_crds::{
    Unverifiable,
    report::{Past, Report},
};
use penstock_manifest::{Secrets, ValidatedPipe};
use penstock_net::Failure;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    context::PipeContext,
    offsets::{ConsumerSpec, RunMode, SharedHistory},
    progress::SharedThrottle,
    redrive::{RedriveState, Tally},
    runner::Runner,
    status::Status,
    stop::Stop,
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
    // One worker: the engine's thread does the decoding, and a second worker would mostly add wake-ups.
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
    let metrics = status.metrics.clone();
    let context =
        PipeContext { pipe: pipe.clone(), secrets, runtime: runtime.handle().clone(), metrics };
    let throttles: Vec<_> = pipe.spec.sinks.iter().map(|_| SharedThrottle::default()).collect();
    let runner = |mode, view, unverifiable| {
        let spec = ConsumerSpec {
            // Dead letters are read as another group.
            history: if let RunMode::Redrive(_) = mode {
                SharedHistory::default()
            } else {
                status.history.clone()
            },
            outcomes: status.outcomes.clone(),
            inherited: inherited.clone(),
            sink_stops_first: options.sink_stops_first,
            ..ConsumerSpec::of(&pipe, mode)?
        };
        let (context, stop, throttles) = (context.clone(), stop.clone(), throttles.clone());
        Ok::<_, Failure>(Runner {
            context,
            spec: spec.into(),
            stop,
            view,
            throttles,
            redrive: RedriveState::new(unverifiable),
        })
    };
    let (mode, requests, unverifiable) = match options.mode {
        Mode::Forever => (RunMode::Forever, &pipe.spec.requests[..], None),
        Mode::UntilEnd => (RunMode::UntilEnd, &pipe.spec.requests[..], None),
        Mode::Redrive(choice) => {
            (RunMode::Redrive(format!("command-{}", jiff::Timestamp::now())), &[][..], choice)
        }
    };
    let source = runner(mode, status.source.clone(), unverifiable)?;
    let redrives = requests.iter().filter_map(|request| {
        Some(runner(
            RunMode::Redrive(request.id.clone()),
            status.redrive.clone(),
            request.redrive.as_ref()?.unverifiable,
        ))
    });
    let redrives = redrives.collect::<Result<Vec<_>, _>>()?;
    let reached_end = thread::scope(|threads| {
        let redrives = (!redrives.is_empty()).then(|| {
            threads.spawn(|| {
                redrives
                    .iter()
                    .try_fold(true, |ended, runner| Ok(ended && run_or_stop_all(runner)?))
            })
        });
        let source = threads.spawn(|| run_or_stop_all(&source));
        [Some(source), redrives].into_iter().flatten().try_fold(true, |ended, thread| {
            Ok::<_, Failure>(
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))? && ended,
            )
        })
    })?;
    let summary =
        Summary { reached_end, report: status.report(), left_out: source.redrive.tally() };
    drop(within_runtime);
    runtime.shutdown_timeout(Duration::from_millis(500));
    Ok(summary)
}

/// One engine's error or panic must end the process, not leave the other running alone.
fn run_or_stop_all(runner: &Runner) -> Result<bool, Failure> {
    struct StopOnDrop(Option<Stop>);
    impl Drop for StopOnDrop {
        fn drop(&mut self) {
            self.0.iter().for_each(Stop::request);
        }
    }
    let mut guard = StopOnDrop(Some(runner.stop.clone()));
    let reached_end = runner.run()?;
    guard.0 = None;
    Ok(reached_end)
}

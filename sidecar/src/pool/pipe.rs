//! Runs one Pipe of a pool: an engine for its source, and beside it one for the redrives that it requests.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread,
    time::Instant,
};

use penstock_net::{Failure, backoff};

use super::Mode;
use crate::{
    context::PipeContext,
    offsets::{ConsumerSpec, RunMode, SharedHistory},
    progress::SharedThrottle,
    redrive::{RedriveState, Tally},
    runner::{Runner, panicked},
    status::Status,
    stop::Stop,
};

pub struct Pipe {
    pub context: PipeContext,
    pub status: Arc<Status>,
    pub mode: Mode,
    /// The ids of the requests that the Pipe was created with.
    pub inherited: Vec<String>,
    pub sink_stops_first: bool,
}

#[derive(Default)]
pub struct Ended {
    /// False if a stop came first.
    pub reached_end: bool,
    pub left_out: Tally,
}

/// Runs `attempt` until it returns. An error or a panic goes into status and, if `retries`, leads to another attempt.
pub fn supervise(
    status: &Status,
    stop: &Stop,
    retries: impl Fn() -> bool,
    mut attempt: impl FnMut(Stop) -> Result<Ended, Failure>,
) -> Result<Ended, Failure> {
    let mut failures = 0;
    while stop.requested_at().is_none() {
        let failure = match unless_it_panics(|| attempt(stop.child())) {
            Ok(ended) => return Ok(ended),
            Err(failure) => failure,
        };
        status.set_failed(&failure);
        if !retries() {
            return Err(failure);
        }
        tracing::error!(class = failure.class.name(), reason = failure.reason, "{failure}");
        status.metrics.failed("source", failure.class);
        failures += 1;
        stop.sleep_until(Instant::now() + backoff(&failure, failures, &mut fastrand::Rng::new()));
    }
    Ok(Ended::default())
}

fn unless_it_panics<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(panicked()))
}

impl Pipe {
    /// Blocks until the end or a stop. What may mend itself, such as an unreachable broker, is retried and is no error.
    pub fn run(&self, stop: Stop) -> Result<Ended, Failure> {
        let (pipe, status) = (&self.context.pipe, &self.status);
        let throttles: Vec<_> = pipe.spec.sinks.iter().map(|_| SharedThrottle::default()).collect();
        let runner = |mode, view, unverifiable| {
            let spec = ConsumerSpec {
                history: match mode {
                    // Dead letters are read as another group.
                    RunMode::Redrive(_) => SharedHistory::default(),
                    _ => status.history.clone(),
                },
                outcomes: status.outcomes.clone(),
                inherited: self.inherited.clone(),
                sink_stops_first: self.sink_stops_first,
                ..ConsumerSpec::of(pipe, mode)?
            };
            Ok::<_, Failure>(Runner {
                context: self.context.clone(),
                spec: spec.into(),
                stop: stop.clone(),
                view,
                throttles: throttles.clone(),
                redrive: RedriveState::new(unverifiable),
            })
        };
        let (mode, requests, unverifiable) = match self.mode {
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
        // One engine's error must end the other too, not leave it running alone.
        let run = |it: &Runner| unless_it_panics(|| it.run()).inspect_err(|_| stop.request());
        let span = tracing::Span::current();
        let reached_end = thread::scope(|threads| {
            let redrives = (!redrives.is_empty()).then(|| {
                threads.spawn(|| {
                    let _in_span = span.enter();
                    redrives.iter().try_fold(true, |ended, runner| Ok(ended && run(runner)?))
                })
            });
            let source = run(&source);
            let redrives = redrives.map_or(Ok(true), |it| it.join().unwrap_or(Err(panicked())));
            Ok::<_, Failure>(source? & redrives?)
        })?;
        Ok(Ended { reached_end, left_out: source.redrive.tally() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipe_that_panics_says_so_and_is_started_again_while_its_neighbour_goes_on() {
        let (status, process, mut attempts) = (Status::idle("a/b", ""), Stop::default(), 0);
        let (stop, neighbour) = (process.child(), process.child());
        let attempt = |own: Stop| {
            attempts += 1;
            assert!(own.requested_at().is_none());
            own.request();
            assert!(attempts > 1, "the first attempt panics");
            Ok(Ended {
                reached_end: status.report().stuck[0].reason == "Panicked",
                ..Ended::default()
            })
        };
        assert!(supervise(&status, &stop, || true, attempt).unwrap().reached_end);
        assert!(attempts == 2 && neighbour.requested_at().is_none());
    }

    #[test]
    fn without_retries_a_panic_is_the_error() {
        let ended = supervise(&Status::idle("a/b", ""), &Stop::default(), || false, |_| panic!());
        assert_eq!(ended.err().unwrap().reason, "Panicked");
    }
}

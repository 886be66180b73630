//! One engine's thread: it connects the engine to Kafka, the sinks and the clock, and turns it until it ends.

mod consumer;
mod events;
mod kafka_tasks;
mod outputs;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant, SystemTime},
};

use kafka_tasks::KafkaTasks;
use outputs::Outputs;
use penstock_crds::report::RequestOutcome;
use penstock_kafka::{Consumer, ConsumerSettings};
use penstock_net::{Failure, backoff};

use crate::{
    context::PipeContext,
    engine::{DRAIN_LIMIT, Ending, Engine, Next, Now, Task},
    offsets::{Committer, ConsumerSpec, RunMode},
    prepare::Preparer,
    progress::{Progress, SharedThrottle},
    redrive::{RedriveState, SharedRedrive},
    status::{Reporter, SharedView},
    stop::Stop,
};

/// Leaving the group only saves the others a wait, so it is not waited for long.
const LEAVE_WITHIN: Duration = Duration::from_secs(2);
const _: () =
    assert!(DRAIN_LIMIT.as_secs() + LEAVE_WITHIN.as_secs() < 30, "a pod's default grace period");
const LONGEST_LEASE: Duration = Duration::from_secs(5);
/// A consumer that lasted this long was no failed retry, so the next wait is short again.
const RECOVERED_AFTER: Duration = Duration::from_secs(60);

/// The panic's own message has gone to standard error.
pub fn panicked() -> Failure {
    Failure::misconfiguration("Panicked", "the Pipe panicked", "report this bug")
}

pub struct Runner {
    pub context: PipeContext,
    pub spec: Arc<ConsumerSpec>,
    pub stop: Stop,
    pub view: SharedView,
    /// By sink.
    pub throttles: Vec<SharedThrottle>,
    pub redrive: Arc<RedriveState>,
}

impl Runner {
    /// Runs one consumer after another, and returns whether the end was reached before a stop.
    pub fn run(&self) -> Result<bool, Failure> {
        let _within_runtime = self.context.runtime.enter();
        self.stop.wake_this_thread();
        let topics = Vec::from_iter(self.spec.topics.entries()).join(", ");
        tracing::info!("{} reads {topics} as group {}", self.context.pipe.id(), self.spec.group);
        let mut failures = 0;
        while self.stop.requested_at().is_none() {
            let began = Instant::now();
            let failure = match self.run_consumer() {
                Ok(Ending::ReachedEnd) => {
                    self.report_end();
                    return Ok(true);
                }
                Ok(Ending::Stopped) => break,
                Ok(Ending::CredentialsChanged) => continue,
                Ok(Ending::Failed(failure)) => failure,
                // No waiting mends a setting, but a mounted Secret may yet appear.
                Err(failure) if failure.reason == penstock_net::SECRET_MISSING => failure,
                Ok(Ending::Fatal(failure)) | Err(failure) => return Err(failure),
            };
            failures = if began.elapsed() < RECOVERED_AFTER { failures + 1 } else { 1 };
            self.context.metrics.failed("source", failure.class);
            let until = Instant::now() + backoff(&failure, failures, &mut fastrand::Rng::new());
            self.reporter().between_consumers(failure);
            self.stop.sleep_until(until);
        }
        Ok(false)
    }

    /// Nothing but the group's commits is carried over from one consumer to the next.
    fn run_consumer(&self) -> Result<Ending, Failure> {
        let (context, spec) = (&self.context, &self.spec);
        let mut secrets = penstock_kafka::secret_watch(&context.pipe.kafka, &context.secrets);
        let ((sender, events), redrive) = (events::channel(), SharedRedrive::default());
        let outputs = Outputs::new(context, redrive.clone(), sender.clone())?;
        let preparer =
            Preparer::new(context, outputs.read_key(), redrive.clone(), sender.waker.clone())?;
        let settings = outputs.progress_settings(context, &self.throttles);
        let progress = Progress::new(settings, context.metrics.clone(), fastrand::Rng::new());
        let settings = ConsumerSettings {
            // A consumer's queue can shrink and grow again, but not beyond what it was made with.
            prefetch_bytes: context.share.most().prefetch(),
            ..context.consumer_settings(&spec.group, spec.mode != RunMode::Forever)
        };
        // Well within the time for which the group keeps a silent member.
        let committer = Committer::new(LONGEST_LEASE.min(settings.session_timeout() / 3));
        let mut consumer = Consumer::new(&settings, sender.waker.clone())?;
        let (probes, granted_probes) = mpsc::channel();
        let kafka = Arc::new(KafkaTasks {
            context: context.clone(),
            spec: spec.clone(),
            client: consumer.client().clone(),
            redrive: (self.redrive.clone(), redrive),
            sender,
            view: self.view.clone(),
            probes,
            found_dead_letter_topic: Default::default(),
        });
        let start = |task| match task {
            Task::Kafka(task) => kafka.clone().start(task),
            Task::Output(task) => outputs.start(task),
        };
        let mut engine = Engine::new(
            spec.clone(),
            preparer,
            progress,
            committer,
            self.reporter(),
            Instant::now(),
        );
        let mut borrower = context.reserve.borrower();
        let turns = || loop {
            let now = Now { monotonic: Instant::now(), wall: SystemTime::now() };
            if let Some(since) = self.stop.requested_at() {
                engine.end(Ending::Stopped, since);
            } else if secrets.changed() {
                engine.end(Ending::CredentialsChanged, now.monotonic);
            }
            let budget = context.share.now();
            consumer.resize(budget.prefetch());
            granted_probes.try_iter().for_each(|probe| borrower.begin_probe(probe));
            let (excess, has_fetched) = (consumer.excess_bytes(), consumer.take_has_fetched());
            engine.limit(budget, borrower.may_fetch(excess, has_fetched, now.monotonic));
            match engine.turn(now, &mut consumer, events.try_iter(), start) {
                Next::TurnAt(due) if due <= now.monotonic => {}
                Next::TurnAt(due) => {
                    thread::park_timeout(due.saturating_duration_since(Instant::now()))
                }
                Next::End(ending) => break ending,
            }
        };
        // After a panic too, the consumer must leave its group, since the process may go on.
        let ending =
            catch_unwind(AssertUnwindSafe(turns)).unwrap_or_else(|_| Ending::Fatal(panicked()));
        drop(kafka);
        consumer.close(LEAVE_WITHIN);
        Ok(ending)
    }

    fn report_end(&self) {
        if let RunMode::Redrive(id) = &self.spec.mode {
            let mut message =
                "the dead letters went through the Pipe again; any that is still bad is a new letter".to_owned();
            message
                .extend(self.redrive.tally().lines().map(|line| format!("; this replica {line}")));
            self.spec.outcomes.add(RequestOutcome { id: id.clone(), succeeded: true, message });
            // No engine is left to publish this view, which would otherwise look wedged.
            *self.view.lock() = Default::default();
        }
    }

    fn reporter(&self) -> Reporter {
        let names = self.context.pipe.spec.sinks.iter().map(|sink| sink.name.clone()).collect();
        Reporter::new(names, self.context.metrics.clone(), self.view.clone(), Instant::now())
    }
}

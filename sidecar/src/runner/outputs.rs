//! Builds a Pipe's sinks and its dead-letter producer, and starts the engine's tasks on them.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use penstock_crds::Ordering;
use penstock_net::Failure;
use tokio::runtime::Handle;
use tracing::Instrument;

use super::events::EventSender;
use crate::{
    context::PipeContext,
    dead_letter::{DeadLetter, DeadLetterProducer},
    engine::{Event, OutputTask},
    progress::{DeadLetterSettings, RequestId, Settings, SharedThrottle, SinkSettings, Throttle},
    record::sinks_in,
    redrive::SharedRedrive,
    sink::{self, Reply, Sink, SinkContext, SinkEvents, TwoPhase, Verdict},
};

/// By sink.
type TwoPhaseSinks = Arc<[Option<Arc<dyn TwoPhase>>]>;

pub struct Outputs {
    sinks: Vec<Arc<dyn Sink>>,
    two_phase: TwoPhaseSinks,
    dead_letters: Option<Arc<DeadLetterProducer>>,
    /// Whether the rules may keep a record from one sink, and send it to another.
    may_refuse: bool,
    redrive: SharedRedrive,
    runtime: Handle,
    sender: EventSender,
}

impl Outputs {
    pub fn new(
        context: &PipeContext,
        redrive: SharedRedrive,
        sender: EventSender,
    ) -> Result<Self, Failure> {
        let (pipe, budget) = (&context.pipe, context.share.now());
        let build = |(index, spec)| {
            sink::build(SinkContext {
                pipe: pipe.clone(),
                index,
                secrets: context.secrets.clone(),
                memory: budget.sink(spec),
                metrics: context.metrics.clone(),
                merge_lock: context.merge_lock.clone(),
            })
        };
        let sinks: Vec<_> =
            pipe.spec.sinks.iter().enumerate().map(build).collect::<Result<_, _>>()?;
        let dead_letters = pipe.spec.dead_letter.as_ref();
        Ok(Self {
            two_phase: sinks.iter().map(|sink| sink.clone().two_phase()).collect(),
            sinks,
            dead_letters: dead_letters.map(|it| {
                Arc::new(DeadLetterProducer::new(
                    pipe,
                    &it.topic,
                    &context.secrets,
                    budget.producer(),
                ))
            }),
            may_refuse: pipe.rules.may_refuse_for_one_sink(),
            redrive,
            runtime: context.runtime.clone(),
            sender,
        })
    }

    pub fn read_key(&self) -> bool {
        self.sinks.iter().any(|sink| sink.reads_key())
    }

    pub fn progress_settings(
        &self,
        context: &PipeContext,
        throttles: &[SharedThrottle],
    ) -> Settings {
        let spec = &context.pipe.spec;
        let sinks = spec.sinks.iter().zip(&self.sinks).zip(throttles).zip(&*self.two_phase);
        let sinks = sinks.map(|(((spec, sink), throttle), two_phase)| {
            let (waker, max_in_flight) = (self.sender.waker.clone(), sink.limits().max_in_flight);
            SinkSettings {
                batching: sink.clone(),
                throttle: Throttle::new(
                    throttle.clone(),
                    waker,
                    max_in_flight,
                    spec.max_requests_per_second,
                ),
                keeps_raw_key_order: spec.key_expression.is_some()
                    && spec.describe().shows_raw_key_order,
                has_unique_keys: (spec.batch.as_ref().and_then(|batch| batch.unique_keys))
                    .unwrap_or_else(|| sink.wants_unique_keys()),
                is_two_phase: two_phase.is_some(),
                dead_letter_after: spec.dead_letter_after.map(|after| after.0),
            }
        });
        Settings {
            sinks: sinks.collect(),
            dead_letters: spec
                .dead_letter
                .as_ref()
                .map(|it| DeadLetterSettings { max_consecutive: it.max_consecutive() }),
            order_whole_partitions: spec.ordering == Ordering::Partition,
            budget: context.share.now(),
        }
    }

    pub fn start(&self, task: OutputTask) {
        let two_phase = |only: Option<usize>| {
            let sinks = self
                .two_phase
                .iter()
                .enumerate()
                .filter(move |&(index, _)| only.is_none_or(|it| it == index));
            sinks.filter_map(|(index, sink)| Some((index, sink.as_ref()?)))
        };
        match task {
            OutputTask::Send { id, sink: index, request } => {
                let sink = self.sinks[index].clone();
                let send = |request| match self.redrive.get() {
                    Some(redrive) => redrive.clone().send(index, sink, request),
                    None => sink.send(request),
                };
                let attempt = match self.may_refuse {
                    true => sink::send_unless_refused(index, request, send),
                    false => send(request),
                };
                self.reply_with(id, attempt);
            }
            OutputTask::WriteDeadLetters { id, dead_letters } => {
                let producer = self
                    .dead_letters
                    .clone()
                    .expect("dead letters arise only where they are configured");
                self.reply_with(
                    id,
                    write_dead_letters(producer, self.two_phase.clone(), dead_letters),
                );
            }
            OutputTask::Recover { assignment, checkpoints, start } => {
                for (sink, two_phase) in two_phase(None) {
                    let (sender, id) = (self.sender.clone(), assignment.id);
                    let events: SinkEvents = Arc::new(move |event| {
                        sender.send(Event::Sink { assignment: id, sink, event })
                    });
                    two_phase.clone().recover(assignment.clone(), &checkpoints, start, events);
                }
            }
            OutputTask::Prepare { assignment, sink } => {
                two_phase(sink).for_each(|(_, it)| it.prepare(assignment))
            }
            OutputTask::Commit { assignment, sink } => {
                two_phase(Some(sink)).for_each(|(_, it)| it.commit(assignment))
            }
            OutputTask::Abort(assignment) => {
                two_phase(None).for_each(|(_, it)| it.abort(assignment))
            }
        }
    }

    fn reply_with(&self, id: RequestId, attempt: impl Future<Output = Reply> + Send + 'static) {
        let sender = self.sender.clone();
        let replied = async move {
            // Without a reply the records would wait for ever, and status would not say why.
            let reply = AssertUnwindSafe(attempt).catch_unwind().await.unwrap_or_else(|_| {
                Reply::Failed(Failure::misconfiguration(
                    "SinkPanicked",
                    "the sink panicked",
                    "report this bug",
                ))
            });
            sender.send(Event::Replied(id, reply));
        };
        self.runtime.spawn(replied.in_current_span());
    }
}

/// A record that is read again may fail although a sink has it already. Its dead letter leaves that sink out, or a
/// redrive would give it the record twice. If that leaves no sink, no dead letter is written.
async fn write_dead_letters(
    producer: Arc<DeadLetterProducer>,
    sinks: TwoPhaseSinks,
    mut dead_letters: Vec<DeadLetter>,
) -> Reply {
    for dead_letter in &mut dead_letters {
        for sink in sinks_in(dead_letter.cause.missed) {
            let has_it = sinks[sink].clone().map(|sink| sink.has_recovered(&dead_letter.record()));
            if let Some(has_it) = has_it
                && has_it.await
            {
                dead_letter.cause.missed &= !(1 << sink);
            }
        }
    }
    let verdicts =
        dead_letters.iter().map(|it| (it.cause.missed == 0).then_some(Verdict::Accepted)).collect();
    dead_letters.retain(|dead_letter| dead_letter.cause.missed != 0);
    let reply = if dead_letters.is_empty() {
        Reply::Accepted
    } else {
        producer.produce(&dead_letters).await
    };
    reply.merged_into(verdicts)
}

//! Builds a Pipe's sinks, and starts the requests that `progress` decides on.

use std::{future::Future, panic::AssertUnwindSafe, sync::Arc, time::SystemTime};

use futures_util::FutureExt;
use penstock_crds::Ordering;
use penstock_net::Failure;
use tokio::runtime::Handle;

use super::PipeContext;
use crate::{
    budget::Budget,
    dead_letter::DeadLetterProducer,
    events::{Event, EventSender},
    prepare::Preparation,
    progress::{
        Action, DeadLetter, DeadLetterSettings, Progress, RequestId, Settings, SinkSettings,
        sinks_in,
    },
    redrive::Redrive,
    sink::{self, Batch, Reply, Sink, SinkContext, Verdict},
};

pub struct Outputs {
    pub sinks: Vec<Arc<dyn Sink>>,
    pub redrive: Option<Arc<Redrive>>,
    letters: Option<Arc<DeadLetterProducer>>,
    runtime: Handle,
    event_sender: EventSender,
}

impl Outputs {
    pub fn new(context: &PipeContext, event_sender: EventSender) -> Result<Self, Failure> {
        let (pipe, budget) = (&context.pipe, Budget::of(&context.pipe.spec));
        let build = |(index, spec): (usize, &penstock_crds::Sink)| {
            sink::build(SinkContext {
                pipe: pipe.clone(),
                index,
                secrets: context.secrets.clone(),
                memory: budget.sink(spec),
                version_conflicts: context
                    .metrics
                    .version_conflicts
                    .with_label_values(&[&spec.name]),
            })
        };
        let letters = pipe.spec.dead_letter.as_ref().map(|letters| {
            DeadLetterProducer::new(pipe, &letters.topic, &context.secrets, budget.producer())
        });
        let sinks = pipe.spec.sinks.iter().enumerate().map(build).collect::<Result<_, _>>()?;
        Ok(Self {
            sinks,
            redrive: None,
            letters: letters.map(Arc::new),
            runtime: context.runtime.clone(),
            event_sender,
        })
    }

    /// The state machine that feeds these sinks.
    pub fn progress(&self, context: &PipeContext) -> Result<Progress, Failure> {
        let spec = &context.pipe.spec;
        let sink_settings = |(sink, spec): (&Arc<dyn Sink>, &penstock_crds::Sink)| SinkSettings {
            limits: sink.limits(),
            // Only an HTTP receiver can see the order of records that it is given different keys for.
            rekeys: spec.key_expression.is_some() && spec.http.is_some(),
            max_requests_per_second: spec.max_requests_per_second,
            dead_letter_after: spec.dead_letter_after.map(|after| after.0),
        };
        let settings = Settings {
            sinks: self.sinks.iter().zip(&spec.sinks).map(sink_settings).collect(),
            dead_letters: spec
                .dead_letter
                .as_ref()
                .map(|it| DeadLetterSettings { max_consecutive: it.max_consecutive() }),
            order_whole_partitions: spec.ordering == Ordering::Partition,
            budget: Budget::of(spec),
        };
        let stages = Preparation::new(context, self.sinks.clone(), self.event_sender.clone())?;
        Ok(Progress::new(settings, Box::new(stages), context.metrics.clone(), fastrand::Rng::new()))
    }

    pub fn start(&self, action: Action, owned_at: SystemTime) {
        match action {
            Action::Send { ticket, sink, records } => {
                let (to, batch) = (self.sinks[sink].clone(), Batch { records, owned_at });
                let attempt = match self.redrive.clone() {
                    Some(redrive) => redrive.send(sink, to, batch),
                    None => to.send(batch),
                };
                self.reply_with(ticket, attempt);
            }
            Action::WriteLetters { ticket, letters } => {
                let producer =
                    self.letters.clone().expect("letters arise only where they are configured");
                self.reply_with(ticket, post_unpublished(producer, self.sinks.clone(), letters));
            }
            Action::Flush { sink, assignment } => self.sinks[sink].clone().flush(&assignment),
        }
    }

    fn reply_with(&self, ticket: RequestId, attempt: impl Future<Output = Reply> + Send + 'static) {
        let event_sender = self.event_sender.clone();
        self.runtime.spawn(async move {
            // Without a reply the records would wait for ever, and status would not say why.
            let reply = AssertUnwindSafe(attempt).catch_unwind().await.unwrap_or_else(|_| {
                Reply::Failed(Failure::misconfiguration(
                    "SinkPanicked",
                    "the sink panicked",
                    "report this bug",
                ))
            });
            event_sender.send(Event::Replied(ticket, reply));
        });
    }
}

/// A record that is read again may fail although a sink has published it. Its dead letter leaves that sink out, or a
/// redrive would give it the record twice. If that leaves no sink, no dead letter is written.
async fn post_unpublished(
    producer: Arc<DeadLetterProducer>,
    sinks: Vec<Arc<dyn Sink>>,
    mut letters: Vec<DeadLetter>,
) -> Reply {
    for DeadLetter { record, cause } in &mut letters {
        for sink in sinks_in(cause.missed) {
            if sinks[sink].has_published(record).await {
                cause.missed &= !(1 << sink);
            }
        }
    }
    let is_due: Vec<_> = letters.iter().map(|letter| letter.cause.missed != 0).collect();
    letters.retain(|letter| letter.cause.missed != 0);
    if letters.is_empty() {
        return Reply::Accepted;
    }
    match producer.post(&letters).await {
        Reply::Each(verdicts) => {
            let mut verdicts = verdicts.into_iter();
            let verdict = |is_due| if is_due { verdicts.next() } else { Some(Verdict::Accepted) };
            Reply::Each(is_due.into_iter().map_while(verdict).collect())
        }
        whole => whole,
    }
}

//! Carries out the engine's tasks that block on Kafka, on the runtime's pool of blocking threads.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, OnceLock, mpsc},
    time::Duration,
};

use penstock_crds::{StartAt, report::RequestOutcome};
use penstock_kafka::{Client, TopicPartition};
use penstock_net::Failure;

use super::events::EventSender;
use crate::{
    context::PipeContext,
    engine::{Event, KafkaTask},
    offsets::{
        Cluster, ConsumerSpec, Plan, RunMode, Snapshot, Start, find_starts, make_plan,
        take_snapshot,
    },
    redrive::{Redrive, RedriveState, SharedRedrive},
    reserve::Probe,
    sink::prune_checkpoints,
    status::SharedView,
};

pub struct KafkaTasks {
    pub context: PipeContext,
    pub spec: Arc<ConsumerSpec>,
    pub client: Client,
    /// What lasts for a whole redrive, and where the plan puts this consumer's.
    pub redrive: (Arc<RedriveState>, SharedRedrive),
    pub sender: EventSender,
    pub view: SharedView,
    pub probes: mpsc::Sender<Probe>,
    pub found_dead_letter_topic: OnceLock<()>,
}

impl KafkaTasks {
    pub fn start(self: Arc<Self>, task: KafkaTask) {
        let span = tracing::Span::current();
        self.context.runtime.clone().spawn_blocking(move || {
            let _in_span = span.enter();
            let event = catch_unwind(AssertUnwindSafe(|| self.run(task))).unwrap_or_else(|_| {
                Event::TaskDied(Failure::misconfiguration(
                    "TaskPanicked",
                    "a call to Kafka panicked",
                    "report this bug",
                ))
            });
            self.sender.send(event);
        });
    }

    fn run(&self, task: KafkaTask) -> Event {
        let (cluster, explain) = (Cluster(&self.client), |failure| self.client.explain(failure));
        match task {
            KafkaTask::Plan => {
                let plan = self.plan().map(Box::new).map_err(explain);
                if plan.is_ok() || self.client.cluster_id(Duration::ZERO).is_some() {
                    self.view.lock().reached_kafka = true;
                }
                Event::Planned(plan)
            }
            KafkaTask::FindStarts { spec, plan, partitions } => {
                let mut starts = find_starts(&cluster, &spec, &plan, &partitions);
                for start in starts.iter_mut().flatten() {
                    prune_checkpoints(
                        &mut start.metadata.checkpoints,
                        &self.context.pipe.spec.sinks,
                        start.offset,
                    );
                }
                starts.iter().for_each(|starts| self.wait_to_probe(&partitions, starts));
                Event::StartsFound(starts.map_err(explain))
            }
            KafkaTask::CommitOffsets(mut commits) => {
                let failures = cluster.commit(&commits);
                commits.retain(|partition, _| !failures.contains_key(partition));
                self.spec.history.note_commits(&self.spec.topics, &commits);
                Event::OffsetsCommitted(failures)
            }
            KafkaTask::PollMetadata { spec, partitions, scope } => {
                let snapshot = take_snapshot(&cluster, &spec, &partitions, scope)
                    .and_then(|snapshot| {
                        Ok(Snapshot { no_dead_letters: self.no_dead_letters()?, ..snapshot })
                    })
                    .map_err(explain);
                self.client.review_denial(spec.topics.names());
                Event::MetadataPolled(snapshot.map(Box::new))
            }
        }
    }

    /// The Pipes of a pool that starts behind a backlog must not all make their first fetch at once.
    fn wait_to_probe(&self, partitions: &[TopicPartition], starts: &[Start]) {
        if !self.context.share.is_reduced() {
            return;
        }
        let ends = self.client.offsets_at(partitions, StartAt::Latest).unwrap_or_default();
        let is_behind = |(partition, start): (_, &Start)| {
            ends.get(partition).is_some_and(|&end| start.offset.unwrap_or(0) < end)
        };
        if partitions.iter().zip(starts).any(is_behind) {
            let _ = self.probes.send(self.context.reserve.wait_to_probe());
        }
    }

    /// The topic is looked for until it is found. From then on, only writing a dead letter shows a fault.
    fn no_dead_letters(&self) -> Result<Option<Failure>, Failure> {
        let is_open = self.found_dead_letter_topic.get().is_none()
            && !matches!(self.spec.mode, RunMode::Redrive(_));
        let Some(letters) = self.context.pipe.spec.dead_letter.as_ref().filter(|_| is_open) else {
            return Ok(None);
        };
        let failure = Cluster(&self.client).lacks_dead_letter_topic(&letters.topic)?;
        if failure.is_none() {
            self.found_dead_letter_topic.get_or_init(|| ());
        }
        Ok(failure)
    }

    fn plan(&self) -> Result<Plan, Failure> {
        let mut plan = make_plan(&Cluster(&self.client), &self.context, &self.spec)?;
        if let (RunMode::Redrive(id), Some((starts, ends))) = (&self.spec.mode, &plan.dead_letters)
        {
            let (state, shared) = &self.redrive;
            let redrive = Redrive::prepare(&self.context, state.clone(), starts, ends)?;
            if let Some(refusal) = shared.get_or_init(|| redrive).refusal() {
                self.spec.outcomes.add(RequestOutcome {
                    id: id.clone(),
                    succeeded: false,
                    message: refusal.into(),
                });
                plan.is_void = true;
            }
        }
        Ok(plan)
    }
}

//! Carries out the engine's tasks that block on Kafka, on the runtime's pool of blocking threads.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use penstock_crds::report::RequestOutcome;
use penstock_kafka::Client;
use penstock_net::Failure;

use super::events::EventSender;
use crate::{
    context::PipeContext,
    engine::{Event, KafkaTask},
    offsets::{Cluster, ConsumerSpec, Plan, RunMode, find_starts, make_plan, take_snapshot},
    redrive::{Redrive, RedriveState, SharedRedrive},
    sink::prune_checkpoints,
};

pub struct KafkaTasks {
    pub context: PipeContext,
    pub spec: Arc<ConsumerSpec>,
    pub client: Client,
    /// What lasts for a whole redrive, and where the plan puts this consumer's.
    pub redrive: (Arc<RedriveState>, SharedRedrive),
    pub sender: EventSender,
}

impl KafkaTasks {
    pub fn start(self: Arc<Self>, task: KafkaTask) {
        self.context.runtime.clone().spawn_blocking(move || {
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
            KafkaTask::Plan => Event::Planned(self.plan().map(Box::new).map_err(explain)),
            KafkaTask::FindStarts { spec, plan, partitions } => {
                let mut starts = find_starts(&cluster, &spec, &plan, &partitions);
                for start in starts.iter_mut().flatten() {
                    prune_checkpoints(
                        &mut start.metadata.checkpoints,
                        &self.context.pipe.spec.sinks,
                        start.offset,
                    );
                }
                Event::StartsFound(starts.map_err(explain))
            }
            KafkaTask::CommitOffsets(mut commits) => {
                let failures = cluster.commit(&commits);
                commits.retain(|partition, _| !failures.contains_key(partition));
                self.spec.history.note_commits(&self.spec.topics, &commits);
                Event::OffsetsCommitted(failures)
            }
            KafkaTask::PollMetadata { spec, partitions, with_group } => {
                let snapshot =
                    take_snapshot(&cluster, &spec, &partitions, with_group).map_err(explain);
                self.client.review_denial(spec.topics.names());
                Event::MetadataPolled(snapshot.map(Box::new))
            }
        }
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

//! Reconciles an Ingest: its pods, as for a Pipe, and a Service in front of them.

mod build;
mod report;

use std::sync::Arc;

pub use build::plan;
use jiff::Timestamp;
use penstock_crds::report::IngestReport;
use tokio::task::JoinSet;

use self::build::Plan;
use crate::{
    Error, Operator,
    cache::Due,
    resources::StoredIngest,
    status::Verdict,
    workload::{self, Pass, PollResult, Poller, Reconciler, Rollout},
};

struct Ingests(Arc<Poller<IngestReport>>);

type IngestPass<'a> = Pass<'a, StoredIngest>;

pub fn start(
    operator: &Arc<Operator>,
    due: Due<StoredIngest>,
    tasks: &mut JoinSet<()>,
) -> Result<(), Error> {
    let (reconciler, store) =
        (Ingests(Poller::start(operator, tasks)?), operator.cache.ingests.clone());
    workload::start(operator, reconciler, store, due.into_stream(), tasks);
    Ok(())
}

impl Reconciler for Ingests {
    type Resource = StoredIngest;
    /// The last generation's plan.
    type Memory = Option<Result<Plan, Verdict>>;

    async fn reconcile(
        &self,
        pass: &mut IngestPass<'_>,
        memory: &mut Self::Memory,
    ) -> Result<(), kube::Error> {
        let (operator, ingest) = (pass.operator, pass.owner);
        pass.follow_upgrade(&pass.health()).await;
        let plan = match memory.take().filter(|_| !pass.is_edited) {
            Some(plan) => plan,
            None => plan(operator, ingest).await.map_err(Verdict::invalid),
        };
        let outcome = match memory.insert(plan) {
            Ok(plan) => deploy(pass, plan).await,
            Err(invalid) => Err(invalid.clone()),
        };
        if let Err(obstacle) = &outcome {
            pass.keep_last_good(obstacle).await;
        }
        let staying = pass.pods.iter().filter(|pod| !pod.is_leaving());
        let pods: Vec<_> = staying.map(|pod| (pod.clone(), self.0.polled(pod))).collect();
        // A new leader has heard from nobody yet. The poll wakes it.
        let is_unasked = pods.iter().any(|(_, polled)| *polled == PollResult::NotAsked);
        if is_unasked && ingest.status.observed_generation == ingest.metadata.generation {
            return Ok(());
        }
        let (status, events) = report::status(ingest, outcome, &pods, Timestamp::now());
        pass.write_status(&status, &ingest.status, report::differ_only_in_numbers, &events).await
    }
}

async fn deploy(pass: &mut IngestPass<'_>, plan: &Plan) -> Result<Rollout, Verdict> {
    let (operator, parent) = (pass.operator, pass.parent());
    let environment = pass.check_secrets(&plan.mounted, &plan.pod).await?;
    pass.ensure(&operator.cache.services, plan.service(parent)).await?;
    let config_map = parent.config_map(&plan.revision);
    pass.config_map(&config_map, plan.files(parent)).await?;
    let workload = plan.workload(parent, &operator.settings.pods, environment);
    let rollout = pass.roll_out(&workload, &pass.health()).await?;
    if rollout.is_complete() {
        pass.delete_config_maps_but([config_map].into()).await?;
    }
    Ok(rollout)
}

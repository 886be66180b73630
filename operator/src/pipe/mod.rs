//! Reconciles a Pipe: fetch what the cluster and the sidecars say, validate, build, apply, report.
//!
//! A Pipe runs on pods of its own or in a pool. When it moves, both run it as members of its consumer group until the
//! new ones have reached Kafka, just as in a rollout. All but this file are plain functions.

mod build;
mod past;
mod poll;
mod report;
mod sharing;
#[cfg(test)]
mod tests;
mod validate;
mod verdict;

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use kube::ResourceExt;
use penstock_crds::report::Report;
use tokio::task::JoinSet;
pub use validate::plan;

use self::{poll::Sidecar, validate::Plan};
use crate::{
    Error, Operator,
    cache::{Due, reference},
    names,
    pool::{Placement, Pools},
    resources::{Owner, Pod, StoredPipe, StoredPool},
    status::{self, Verdict},
    workload::{self, Pass, PollResult, Poller, RETRY, Reconciler, Rollout},
};

/// Only its own reports and its place in the pool wake a pooled Pipe, so it looks at the pool's state this often.
const POOL_INTERVAL: Duration = Duration::from_secs(10);

struct Pipes {
    poller: Arc<Poller<Report>>,
    pools: Pools,
}

#[derive(Default)]
struct Memory {
    plan: Option<Result<Arc<Plan>, Verdict>>,
    /// The uids of the pods that have no sidecar, and have had their Event.
    bare_pods: HashSet<String>,
}

/// A spec that has been applied.
struct Deployed {
    plan: Arc<Plan>,
    home: Home,
    /// Why it is kept from running, if an older Pipe reads the same topics as the same group.
    displaced: Option<Verdict>,
}

enum Home {
    Own(Rollout),
    Pool {
        pool: Arc<StoredPool>,
        placement: Option<Placement>,
        /// Whether the pods that ran it before are no longer needed.
        has_arrived: bool,
    },
}

pub fn start(
    operator: &Arc<Operator>,
    due: Due<StoredPipe>,
    pools: Pools,
    tasks: &mut JoinSet<()>,
) -> Result<(), Error> {
    let (pipes, roster) = (operator.cache.pipes.clone(), pools.roster.clone());
    let due = due.into_stream().flat_map(move |pipe| {
        if pipes.get(&pipe).is_none() {
            roster.forget(&pipe);
        }
        stream::iter(sharing::with_fellows(&pipes, pipe))
    });
    let reconciler = Pipes { poller: Poller::start(operator, tasks)?, pools };
    workload::start(operator, reconciler, operator.cache.pipes.clone(), due, tasks);
    Ok(())
}

type PipePass<'a> = Pass<'a, StoredPipe>;

impl Reconciler for Pipes {
    type Resource = StoredPipe;
    type Memory = Memory;

    async fn reconcile(
        &self,
        pass: &mut PipePass<'_>,
        memory: &mut Memory,
    ) -> Result<(), kube::Error> {
        let (operator, pipe, sidecars) = (pass.operator, pass.owner, self.sidecars(pass));
        pass.follow_upgrade(&pass.health()).await;
        let plan = match memory.plan.take().filter(|_| !pass.is_edited) {
            Some(plan) => plan,
            None => plan(operator, pipe.clone()).await.map(Arc::new).map_err(Verdict::invalid),
        };
        let outcome = match memory.plan.insert(plan).clone() {
            Ok(plan) => self.deploy(pass, plan, &sidecars).await,
            Err(invalid) => Err(invalid),
        };
        if let Err(obstacle) = &outcome {
            pass.keep_last_good(obstacle).await;
        }
        announce_bare_pods(pass, memory).await;

        // A new leader has heard from nobody yet, and must not call a running Pipe starting. The poll wakes it.
        let unasked = sidecars.iter().any(|sidecar| sidecar.polled == PollResult::NotAsked);
        if unasked && pipe.status.observed_generation == pipe.metadata.generation {
            return Ok(());
        }
        let (status, events) = report::status(pipe, outcome, &sidecars, Timestamp::now());
        pass.write_status(&status, &pipe.status, report::differ_only_in_numbers, &events).await
    }
}

impl Pipes {
    fn sidecars(&self, pass: &mut PipePass) -> Vec<Sidecar> {
        let (pipe, name) = (pass.owner, pass.parent().name());
        let own = |pod: &Arc<Pod>| Sidecar { polled: self.poller.polled(pod), pod: pod.clone() };
        let mut sidecars: Vec<_> = pass.pods.iter().map(own).collect();
        for pool in pipe.pools().collect::<BTreeSet<_>>() {
            pass.again_in(POOL_INTERVAL);
            for pod in pass.operator.cache.pods_of(names::POOLS, &pipe.metadata, pool) {
                let polled = self.pools.poller.polled(&pod).part(|all| all.0.get(name).cloned());
                // Until a new pod has a share of the records, its trouble is the pool's and not the Pipe's.
                if pod.is_serving() || polled.report().is_some_and(|report| report.joined) {
                    sidecars.push(Sidecar { pod, polled });
                }
            }
        }
        sidecars
    }

    async fn deploy(
        &self,
        pass: &mut PipePass<'_>,
        plan: Arc<Plan>,
        sidecars: &[Sidecar],
    ) -> Result<Deployed, Verdict> {
        let environment = pass.check_secrets(&plan.mounted, &plan.pod).await?;
        let (operator, pipe) = (pass.operator, pass.owner);
        let others = operator.cache.pipes.state();
        let displaced = sharing::displaced(pipe, &plan, &others, &operator.settings.connections);
        if displaced.is_some() {
            // Nothing wakes it when the other Pipe is deleted.
            pass.again_in(RETRY);
        }
        let home = match &plan.spec.pool {
            Some(pool) => self.join(pass, &plan, pool, sidecars, displaced.is_some()).await?,
            None => {
                let (parent, chart) = (pass.parent(), &operator.settings.pods);
                let config_map = parent.config_map(&plan.revision);
                pass.config_map(&config_map, build::files(&plan, pipe)).await?;
                let workload =
                    build::workload(&plan, parent, chart, environment, displaced.is_some());
                let rollout = pass.roll_out(&workload, &pass.health()).await?;
                // Until then the old ReplicaSet may have to replace a pod.
                if rollout.is_complete() {
                    pass.delete_config_maps_but([config_map].into()).await?;
                }
                Home::Own(rollout)
            }
        };
        Ok(Deployed { plan, home, displaced })
    }

    /// Offers the Pipe to its pool, and removes the pods of its own once the pool runs it.
    async fn join(
        &self,
        pass: &mut PipePass<'_>,
        plan: &Plan,
        name: &str,
        sidecars: &[Sidecar],
        is_displaced: bool,
    ) -> Result<Home, Verdict> {
        let (cache, pipe) = (&pass.operator.cache, pass.owner);
        let pool = cache.pools.get(&reference(&pipe.metadata, name)).ok_or_else(|| {
            let message = format!(
                "namespace {} has no PipePool {name}; create it, or correct spec.pool",
                plan.namespace
            );
            Verdict::failing("PoolMissing", message)
        })?;
        validate::check_claims_of_pool(plan, &pool)
            .map_err(|problems| Verdict::failing("VolumeMissing", problems.to_string()))?;
        let placement = if is_displaced {
            self.pools.roster.forget(&reference(&pipe.metadata, &plan.name));
            None
        } else {
            self.pools.roster.offer(pipe, build::offer(plan, pipe))
        };
        if let Some(Placement::Full(why)) = placement.as_ref().filter(|_| !pipe.is_suspended()) {
            return Err(Verdict::failing("PoolFull", format!("PipePool {name} is full: {why}")));
        }
        let mut reports = sidecars.iter().filter_map(Sidecar::report);
        let is_idle = is_displaced || pipe.is_suspended() || pool.replicas() == 0;
        let has_arrived =
            is_idle || reports.any(|it| it.revision == plan.revision && it.reached_kafka);
        if has_arrived {
            pass.remove(&cache.deployments).await?;
            pass.remove(&cache.budgets).await?;
            pass.delete_config_maps_but(BTreeSet::new()).await?;
        } else if pass.deployment().is_some() {
            pass.again_in(RETRY);
        }
        Ok(Home::Pool { pool, placement, has_arrived })
    }
}

/// An application that has no sidecar looks healthy and receives nothing, so each such pod gets an Event.
async fn announce_bare_pods(pass: &PipePass<'_>, memory: &mut Memory) {
    let bare: Vec<_> = pass.pods.iter().filter(|pod| pod.revision().is_none()).collect();
    for pod in
        bare.iter().filter(|pod| pod.uid().is_some_and(|uid| !memory.bare_pods.contains(&uid)))
    {
        status::raise(pass.operator, &**pass.owner, &verdict::no_sidecar(pod)).await;
    }
    memory.bare_pods = bare.iter().filter_map(|pod| pod.uid()).collect();
}

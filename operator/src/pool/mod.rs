//! Reconciles a PipePool: gives its pods a file for each Pipe, and rolls them only for what a running pod cannot take.
//!
//! Each Pipe is validated, and its status written, by the Pipes' controller, which offers its file through [`Pools`].
//! A pool looks at the offers every two seconds, so that many Pipes which are applied together cost few writes.

mod build;
mod members;
mod report;
mod roster;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use kube::{ResourceExt, api::Patch};
use penstock_crds::{ByteSize, PipePool, PipePoolSpec, PipePoolStatus};
use penstock_manifest::check_pool;
pub use report::Reports;
pub use roster::{Offer, Placement, Roster};
use serde_json::json;
use tokio::task::JoinSet;

use self::{
    members::{Candidate, Members, SHARDS},
    report::PoolPod,
};
use crate::{
    Error, Operator,
    cache::Due,
    names,
    resources::{Owner, PipeFile, Pod, StoredPool},
    secrets::Keys,
    status::{Phase, Verdict, own_patch, ready},
    workload::{self, Health, Pass, PollResult, Poller, Reconciler, Rollout, Workload, verdict},
};

const INTERVAL: Duration = Duration::from_secs(2);
/// How long after a change a pod that has not shown it is refreshed again. By then the kubelet does so unasked.
const REFRESH_FOR: Duration = Duration::from_secs(60);

/// What the Pipes' controller needs of the pools'.
#[derive(Clone)]
pub struct Pools {
    pub roster: Arc<Roster>,
    pub poller: Arc<Poller<Reports>>,
}

#[derive(Default)]
pub struct Memory {
    /// The Secrets that were wanted, and since when.
    mounts: Option<(BTreeSet<String>, Instant)>,
    /// The digest of the files' revisions, and when it last changed.
    revisions: Option<(String, Instant)>,
    refreshed: Option<Instant>,
}

pub fn start(
    operator: &Arc<Operator>,
    due: Due<StoredPool>,
    tasks: &mut JoinSet<()>,
) -> Result<Pools, Error> {
    let pools = Pools { roster: Arc::default(), poller: Poller::start(operator, tasks)? };
    workload::start(
        operator,
        pools.clone(),
        operator.cache.pools.clone(),
        due.into_stream(),
        tasks,
    );
    Ok(pools)
}

pub fn validate(pool: &PipePool) -> Result<(), String> {
    let mut problems = workload::check_pod(&pool.spec.pod.clone().unwrap_or_default());
    problems.absorb(check_pool(pool));
    problems.into_result(()).map_err(|problems| problems.to_string())
}

type PoolPass<'a> = Pass<'a, StoredPool>;

impl Reconciler for Pools {
    type Resource = StoredPool;
    type Memory = Memory;

    async fn reconcile(
        &self,
        pass: &mut PoolPass<'_>,
        memory: &mut Memory,
    ) -> Result<(), kube::Error> {
        pass.again_in(INTERVAL);
        let staying = pass.pods.iter().filter(|pod| !pod.is_leaving());
        let pods: Vec<_> = staying
            .map(|pod| PoolPod { polled: self.poller.polled(pod), pod: pod.clone() })
            .collect();
        let members = self.members(pass, &pods);
        let files: Vec<_> = members.files.iter().map(|(_, file)| &**file).collect();
        let mut health = pass.health();
        for (pipe, file) in &members.files {
            health.add(names::PIPES.name, pass.parent().namespace(), &file.name, pipe.conditions());
        }
        pass.follow_upgrade(&health).await;

        // The pods of the last good spec get their Pipes whatever is wrong with this one.
        let published = self.publish(pass, &members).await;
        refresh(pass, memory, &pods, &files).await;
        let blocked = admit(pass, &pods, &files).await;
        let rollout = deploy(pass, memory, &members, &health).await;
        if let Err(obstacle) = &rollout {
            pass.keep_last_good(obstacle).await;
        }

        let (pool, now) = (pass.owner, Timestamp::now());
        let is_unasked = pods.iter().any(|it| it.polled == PollResult::NotAsked);
        if is_unasked && pool.status.observed_generation == pool.metadata.generation {
            return Ok(());
        }
        let (verdict, held) = match published.and(rollout) {
            Ok(rollout) => (judge(&rollout, &pods, blocked), rollout.held),
            Err(obstacle) => (obstacle, None),
        };
        let (conditions, events) = verdict::conditions(&**pool, verdict, held, now);
        let pipes = members.files.iter().filter_map(|(pipe, _)| ready(pipe.conditions()));
        let status = PipePoolStatus {
            observed_generation: pool.metadata.generation,
            conditions,
            replicas: pods.len() as i32,
            selector: Some(names::POOLS.selector(&pool.name_any())),
            pipes: files.len() as u32,
            ready_pipes: pipes.filter(|ready| ready.status == "True").count() as u32,
        };
        pass.write_status(&status, &pool.status, |_, _| false, &events).await
    }
}

impl Pools {
    fn members(&self, pass: &PoolPass, pods: &[PoolPod]) -> Members {
        let (pool, config_maps) = (pass.parent(), pass.config_maps());
        let given: HashMap<_, _> =
            config_maps.iter().flat_map(|it| &it.pipes).map(|it| (it.uid(), it)).collect();
        let mut pipes = pass.operator.cache.pipes.state_filter(|pipe| {
            pipe.metadata.namespace == pool.metadata.namespace
                && pipe.pools().any(|name| name == pool.name())
                && !(pipe.is_suspended() || pipe.waits_for_group())
                && pipe.metadata.deletion_timestamp.is_none()
        });
        pipes.sort_by_cached_key(|pipe| pipe.age());
        let candidates = pipes.into_iter().map(|pipe| Candidate {
            given: pipe
                .metadata
                .uid
                .as_deref()
                .and_then(|uid| given.get(uid))
                .map(|it| Arc::clone(it)),
            offer: (self.roster.offer_of(&pipe))
                .filter(|it| it.file.spec.pool.as_deref() == Some(pool.name())),
            pipe,
        });
        let of_template =
            pass.deployment().map(|it| build::mounts(it.pod_annotation(names::MOUNTS)));
        let of_pods = pods.iter().map(|it| build::mounts(it.pod.annotations().get(names::MOUNTS)));
        let mounted = of_pods.fold(of_template.unwrap_or_default(), |all, each| &all & &each);
        let budget = build::budget(pass.owner.spec.get().unwrap_or(&PipePoolSpec::default()));
        Members::choose(candidates.collect(), budget, &mounted)
    }

    /// Writes the files, and then tells each Pipe where it stands.
    async fn publish(&self, pass: &mut PoolPass<'_>, members: &Members) -> Result<(), Verdict> {
        let mut shards = vec![BTreeMap::new(); SHARDS];
        for (_, file) in &members.files {
            shards[members::shard(file)].insert(&file.key, &file.text);
        }
        let existing: BTreeSet<_> = pass.config_maps().iter().map(|it| it.name_any()).collect();
        let mut outcome = Ok(());
        for (shard, files) in shards.into_iter().enumerate() {
            let name = build::shard_name(pass.parent(), shard);
            if !files.is_empty() || existing.contains(&name) {
                outcome = outcome.and(pass.config_map(&name, json!(files)).await);
            }
        }
        for (pipe, offer, placement) in &members.answers {
            if self.roster.answer(pipe, offer, placement.clone()) {
                pass.operator.cache.wake.one(names::PIPES, &pipe.metadata, &offer.file.name);
            }
        }
        outcome
    }
}

async fn deploy(
    pass: &mut PoolPass<'_>,
    memory: &mut Memory,
    members: &Members,
    health: &Health,
) -> Result<Rollout, Verdict> {
    let pool = pass.owner.parsed().map_err(Verdict::invalid)?;
    validate(&pool).map_err(Verdict::invalid)?;
    if members.least_budget() > build::budget(&pool.spec) {
        let least = ByteSize(members.least_budget());
        let message = format!(
            "its Pipes need a memoryBudget of at least {least}; raise it, or move some out"
        );
        return Err(Verdict::failing("PoolFull", message));
    }
    let settings = pool.spec.pod.clone().unwrap_or_default();
    let environment = pass.check_secrets(&Keys::default(), &settings).await?;
    let (chart, parent, live) = (&pass.operator.settings, pass.parent(), pass.deployment());
    let (revision, files) = build::settings(&chart.connections);
    pass.config_map(&parent.config_map(&revision), files).await?;

    // Pipes that are applied together roll the pods once.
    let is_steady = since_change(&mut memory.mounts, &members.mounts) >= INTERVAL;
    if live.is_none() && !is_steady {
        return Err(Verdict::reconciling("RollingOut", "gathering its Pipes"));
    }
    let template = |mounts: &_| {
        build::template(parent, &pool.spec, &chart.pods, (&revision, &environment), mounts)
    };
    let mut mounts = build::mounts(live.as_ref().and_then(|it| it.pod_annotation(names::MOUNTS)));
    mounts.extend(members.mounts.iter().filter(|_| is_steady).cloned());
    // A Secret that no Pipe needs any more is dropped only when the pods are replaced anyway.
    let rolls = live.is_none_or(|live| !live.has_template(&template(&mounts)));
    if rolls && is_steady && !members.has_unknown_mounts {
        mounts.clone_from(&members.mounts);
    }
    let workload = Workload {
        settings: &settings,
        template: template(&mounts),
        spec: json!([pool.spec.memory_budget, workload::for_template(&settings)]),
        is_urgent: is_steady && members.await_mounts(),
        kept_empty: None,
    };
    let rollout = pass.roll_out(&workload, health).await?;
    if rollout.is_complete() {
        let shards = (0..SHARDS).map(|shard| build::shard_name(parent, shard));
        pass.delete_config_maps_but(shards.chain([parent.config_map(&revision)]).collect()).await?;
    }
    Ok(rollout)
}

/// The kubelet updates a pod's files about once a minute, and whenever the pod changes. So this changes the pods.
/// It does so again for one that stays behind, since the kubelet may have heard of the pod before the ConfigMap.
async fn refresh(pass: &PoolPass<'_>, memory: &mut Memory, pods: &[PoolPod], files: &[&PipeFile]) {
    let revisions = names::digest(files.iter().map(|it| &*it.revision).collect::<String>());
    let age = since_change(&mut memory.revisions, &revisions);
    let is_due =
        memory.refreshed.is_none_or(|at| age.is_zero() || at.elapsed() >= INTERVAL.max(age / 4));
    if age >= REFRESH_FOR || !is_due {
        return;
    }
    memory.refreshed = Some(Instant::now());
    for behind in pods.iter().filter(|it| it.is_behind(files)) {
        let changes = json!({"metadata": {"annotations": {names::REFRESHED: Timestamp::now()}}});
        if let Err(failure) = pass.patch(&*behind.pod, changes).await {
            tracing::warn!("{}", failure.message);
        }
    }
}

/// Opens the readiness gate of each new pod that may serve. Returns why one may not, if that is known.
async fn admit(pass: &PoolPass<'_>, pods: &[PoolPod], files: &[&PipeFile]) -> Option<Verdict> {
    let mut blocked = None;
    for new in pods.iter().filter(|it| !it.pod.is_serving()) {
        let outcome = match new.may_serve(pods, files) {
            Ok(()) => open_gate(pass, &new.pod).await.err(),
            Err(cause) => cause,
        };
        blocked = blocked.or(outcome);
    }
    blocked
}

async fn open_gate(pass: &PoolPass<'_>, pod: &Pod) -> Result<(), Verdict> {
    let (name, condition) = (pod.name_any(), json!({"type": names::SERVING, "status": "True"}));
    let patch = Patch::Strategic(json!({"status": {"conditions": [condition]}}));
    pass.operator.metrics.wrote("Pod");
    let patched = pass.api::<Pod>().patch_status(&name, &own_patch(), &patch).await;
    patched.map(drop).map_err(|error| Verdict::api_error(&format!("mark pod {name} ready"), &error))
}

fn judge(rollout: &Rollout, pods: &[PoolPod], blocked: Option<Verdict>) -> Verdict {
    let deployment = &rollout.deployment;
    let silent = || {
        pods.iter().find(|it| it.polled == PollResult::Silent).map(|it| verdict::silent(&it.pod))
    };
    let trouble = verdict::trouble(rollout, pods.iter().map(|it| &*it.pod));
    trouble.or(blocked).or_else(silent).unwrap_or_else(|| match deployment.spec.replicas {
        _ if !deployment.is_rolled_out() => verdict::unfinished(deployment),
        0 => verdict::scaled_to_zero(),
        _ => Verdict::new(
            Phase::Ready,
            "Running",
            "`kubectl get pipes` shows how each Pipe is doing",
        ),
    })
}

/// Notes a value, and returns how long it has been so.
fn since_change<T: Clone + PartialEq>(noted: &mut Option<(T, Instant)>, value: &T) -> Duration {
    match noted {
        Some((earlier, since)) if earlier == value => since.elapsed(),
        _ => {
            *noted = Some((value.clone(), Instant::now()));
            Duration::ZERO
        }
    }
}

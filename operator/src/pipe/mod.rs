//! Reconciles a Pipe: fetch what the cluster and the sidecars say, validate, build, apply, report.
//!
//! `validate`, `sharing`, `past`, `build`, `verdict` and `report` are plain functions. Only `apply` and `poll` use the network.
//! A spec that cannot be applied leaves the last one that could running, and still obeys `replicas` and `suspend`.

mod apply;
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
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

pub use build::{USER, listen_argument};
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use kube::{
    ResourceExt,
    runtime::{
        Controller,
        controller::{self, Action},
        reflector::ObjectRef,
    },
};
pub use sharing::waits_for_group;
use tokio::task::JoinSet;
pub use validate::plan;

use self::{
    apply::{Applied, Children},
    poll::{PollResult, Poller, Sidecar},
    validate::Plan,
};
use crate::{
    Error, Operator,
    cache::Due,
    leader, names,
    resources::{Deployment, StoredPipe},
    secrets,
    status::{self, Phase, Verdict},
};

const CONCURRENCY: u16 = 16;
/// Gathers the burst of changes that one rollout step makes.
const DEBOUNCE: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(5);
/// For what the API server called invalid, which a change to the cluster seldom mends.
const SLOW_RETRY: Duration = Duration::from_secs(300);
/// How often Secrets are looked at again, where their values are in the environment or a pod does not start.
const SECRET_INTERVAL: Duration = Duration::from_secs(15);
/// The least time between status writes that change only numbers.
const NUMBERS_INTERVAL: Duration = Duration::from_secs(15);

struct Context {
    operator: Arc<Operator>,
    poller: Arc<Poller>,
    caches: Mutex<HashMap<ObjectRef<StoredPipe>, Arc<tokio::sync::Mutex<ReconcileCache>>>>,
}

/// What spares a reconcile from repeating work. Losing it costs requests, and changes no outcome.
#[derive(Default)]
struct ReconcileCache {
    /// The uid and generation that `plan` and `secrets` are of.
    version: (Option<String>, Option<i64>),
    plan: Option<Result<Arc<Plan>, Verdict>>,
    /// When the Secrets were last read, and the digest of those in the environment.
    secrets: Option<(Instant, Result<String, Verdict>)>,
    applied: Applied,
    status_written: Option<Instant>,
}

pub fn start(
    operator: &Arc<Operator>,
    due: Due<StoredPipe>,
    tasks: &mut JoinSet<()>,
) -> Result<(), Error> {
    let poller = Arc::new(Poller::new(operator.clone())?);
    tasks.spawn(poller.clone().run());
    let context =
        Arc::new(Context { operator: operator.clone(), poller, caches: Mutex::default() });
    let forgetful = context.clone();
    let due = due.into_stream().inspect(move |pipe| {
        if forgetful.operator.cache.pipes.get(pipe).is_none() {
            forgetful.caches.lock().unwrap().remove(pipe);
        }
    });
    let pipes = operator.cache.pipes.clone();
    let due = due.flat_map(move |pipe| stream::iter(sharing::with_fellows(&pipes, pipe)));
    let controller = Controller::for_stream(stream::pending(), operator.cache.pipes.clone())
        .with_config(controller::Config::default().concurrency(CONCURRENCY).debounce(DEBOUNCE))
        .reconcile_on(due)
        .reconcile_all_on(leader::takeovers(operator.leading.clone()));
    tasks.spawn(controller.run(reconcile, retry, context).for_each(async |_| {}));
    Ok(())
}

fn retry(pipe: Arc<StoredPipe>, error: &kube::Error, context: Arc<Context>) -> Action {
    tracing::warn!(namespace = pipe.namespace(), name = pipe.name_any(), %error, "could not write a Pipe's status");
    context.operator.metrics.reconciled("Pipe", false);
    Action::requeue(RETRY)
}

async fn reconcile(pipe: Arc<StoredPipe>, context: Arc<Context>) -> Result<Action, kube::Error> {
    let operator = &context.operator;
    if !operator.leads() || pipe.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let cached =
        context.caches.lock().unwrap().entry(ObjectRef::from_obj(&*pipe)).or_default().clone();
    let mut cached = cached.lock().await;
    let sidecars = context.poller.sidecars(operator.cache.pods_of(&pipe.metadata));
    let mut pass =
        Pass { operator, pipe: &pipe, sidecars: &sidecars, cached: &mut cached, again: None };
    let outcome = pass.converge().await;
    pass.report(outcome).await?;
    operator.metrics.reconciled("Pipe", true);
    Ok(pass.again.map_or(Action::await_change(), Action::requeue))
}

/// A spec that has been applied.
struct Deployed {
    plan: Arc<Plan>,
    deployment: Arc<Deployment>,
    /// Why it is kept from running, if an older Pipe reads the same topics as the same group.
    displaced: Option<Verdict>,
}

/// One reconcile.
struct Pass<'a> {
    operator: &'a Arc<Operator>,
    pipe: &'a Arc<StoredPipe>,
    sidecars: &'a [Sidecar],
    cached: &'a mut ReconcileCache,
    again: Option<Duration>,
}

impl Pass<'_> {
    async fn converge(&mut self) -> Result<Deployed, Verdict> {
        let outcome = match self.validate().await {
            Ok(plan) => self.deploy(plan).await.inspect_err(|held| {
                self.again_in(if held.phase == Phase::Stalled { SLOW_RETRY } else { RETRY });
            }),
            Err(invalid) => Err(invalid),
        };
        if outcome.is_err() && self.children().scale_last_good().await.is_err() {
            self.again_in(RETRY);
        }
        outcome
    }

    async fn validate(&mut self) -> Result<Arc<Plan>, Verdict> {
        let version = (self.pipe.uid(), self.pipe.metadata.generation);
        if let Some(plan) = self.cached.plan.as_ref().filter(|_| self.cached.version == version) {
            return plan.clone();
        }
        let plan = match self.pipe.parsed() {
            Ok(pipe) => plan(self.operator, pipe).await,
            Err(problem) => Err(problem),
        };
        (self.cached.version, self.cached.secrets) = (version, None);
        self.cached.plan.insert(plan.map(Arc::new).map_err(Verdict::invalid)).clone()
    }

    async fn deploy(&mut self, plan: Arc<Plan>) -> Result<Deployed, Verdict> {
        let environment = self.check_secrets(&plan).await?;
        let (operator, pipe, sidecars) = (self.operator, self.pipe, self.sidecars);
        let others = operator.cache.pipes.state();
        let displaced = sharing::displaced(pipe, &plan, &others, &operator.settings.connections);
        if displaced.is_some() {
            // Nothing wakes it when the other Pipe is deleted.
            self.again_in(RETRY);
        }
        let mut children = self.children();
        children.config_map(build::config_map(&plan, pipe)).await?;
        let mut deployment =
            build::deployment(&plan, &operator.settings.pods, pipe.replicas(), &environment);
        if displaced.is_some() {
            build::displace(&mut deployment);
        }
        let deployment = children.deployment(deployment).await?;
        children.budget(build::budget(&plan)).await?;
        // Until then the old ReplicaSet may have to replace a pod.
        if deployment.is_rolled_out() {
            let in_use = sidecars
                .iter()
                .filter_map(|sidecar| sidecar.pod.revision())
                .chain([plan.revision.as_str()]);
            let kept: BTreeSet<_> =
                in_use.map(|revision| names::config_map(&plan.name, revision)).collect();
            children.delete_config_maps_but(kept).await?;
        }
        Ok(Deployed { plan, deployment, displaced })
    }

    /// Holds a rollout back until its Secrets exist. Mounted ones then rotate without the operator.
    async fn check_secrets(&mut self, plan: &Plan) -> Result<String, Verdict> {
        let is_starting =
            |sidecar: &Sidecar| !sidecar.pod.sidecar_runs() && !plan.mounted.is_empty();
        let watched = !plan.in_environment.is_empty() || self.sidecars.iter().any(is_starting);
        if watched {
            self.again_in(SECRET_INTERVAL);
        }
        match &self.cached.secrets {
            Some((read, Ok(digest))) if !watched || read.elapsed() < SECRET_INTERVAL => {
                return Ok(digest.clone());
            }
            Some((read, Err(missing))) if read.elapsed() < RETRY => return Err(missing.clone()),
            _ => {}
        }
        let values = secrets::read(
            &self.operator.client,
            &plan.namespace,
            &(&plan.mounted | &plan.in_environment),
        )
        .await;
        let digest = values.map(|values| build::environment_digest(plan, &values));
        self.cached.secrets.insert((Instant::now(), digest)).1.clone()
    }

    async fn report(&mut self, outcome: Result<Deployed, Verdict>) -> Result<(), kube::Error> {
        let earlier = &self.pipe.status;
        // A new leader has heard from nobody yet, and must not call a running Pipe starting. The poll wakes it.
        let unasked =
            self.sidecars.iter().any(|sidecar| matches!(sidecar.polled, PollResult::NotAsked));
        if unasked && earlier.observed_generation == self.pipe.metadata.generation {
            return Ok(());
        }
        let (status, events) = report::status(self.pipe, outcome, self.sidecars, Timestamp::now());
        let rest = self
            .cached
            .status_written
            .map(|written| NUMBERS_INTERVAL.saturating_sub(written.elapsed()));
        if status == *earlier {
            return Ok(());
        }
        if let Some(rest) =
            rest.filter(|rest| !rest.is_zero() && report::differ_only_in_numbers(&status, earlier))
        {
            self.again_in(rest);
            return Ok(());
        }
        status::write(self.operator, &**self.pipe, &status, &events).await?;
        self.cached.status_written = Some(Instant::now());
        Ok(())
    }

    fn children(&mut self) -> Children<'_> {
        Children { operator: self.operator, pipe: self.pipe, applied: &mut self.cached.applied }
    }

    fn again_in(&mut self, wait: Duration) {
        self.again = Some(self.again.map_or(wait, |earlier| earlier.min(wait)));
    }
}

//! Reconciles a SchemaPolicy with its registry, through the same plan as `penstock apply`.
//!
//! `inputs` gathers what the cluster says of a policy, `registries` puts that to the registry, and `report` turns the
//! answer into status. Nothing happens when a policy is deleted, so its subjects stay.

mod admit;
mod inputs;
mod registries;
mod report;
#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    pin::pin,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

pub use admit::admit;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use kube::{
    ResourceExt,
    runtime::{Controller, controller::Action, reflector::ObjectRef},
};
pub use registries::Registries;
use tokio::{sync::watch, task::JoinSet};

use self::{inputs::PolicyInputs, registries::Task, report::PolicyResult};
use crate::{
    Operator,
    cache::Due,
    leader,
    resources::StoredPolicy,
    status::{self, Verdict},
};

/// The least time between two looks at every policy, however fast Pipes and policies are edited.
const EDITS_INTERVAL: Duration = Duration::from_secs(1);
/// How long an edited policy's registry may take before status says that it is being waited for.
const REGISTERING_AFTER: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(5);

struct Context {
    operator: Arc<Operator>,
    caches: Mutex<HashMap<ObjectRef<StoredPolicy>, ReconcileCache>>,
    edits: watch::Receiver<()>,
}

/// A registry's last answer. It stands until the inputs change or the time is up.
#[derive(Clone)]
struct ReconcileCache {
    fingerprint: String,
    result: PolicyResult,
    until: Instant,
}

pub fn start(
    operator: &Arc<Operator>,
    due: Due<StoredPolicy>,
    edits: watch::Receiver<()>,
    tasks: &mut JoinSet<()>,
) {
    let context = Arc::new(Context {
        operator: operator.clone(),
        caches: Mutex::default(),
        edits: edits.clone(),
    });
    let forgetful = context.clone();
    let due = due.into_stream().inspect(move |policy| {
        if forgetful.operator.cache.policies.get(policy).is_none() {
            forgetful.caches.lock().unwrap().remove(policy);
        }
    });
    let edits = stream::unfold(edits, async |mut edits| {
        tokio::time::sleep(EDITS_INTERVAL).await;
        edits.changed().await.ok().map(|()| ((), edits))
    });
    // No limit on concurrency here: policies that wait for one registry would use it up. Each registry has its own.
    let controller = Controller::for_stream(stream::pending(), operator.cache.policies.clone())
        .reconcile_on(due)
        .reconcile_all_on(edits)
        .reconcile_all_on(leader::takeovers(operator.leading.clone()));
    tasks.spawn(controller.run(reconcile, retry, context).for_each(async |_| {}));
}

fn retry(policy: Arc<StoredPolicy>, error: &kube::Error, context: Arc<Context>) -> Action {
    let (namespace, name) = (policy.namespace(), policy.name_any());
    tracing::warn!(namespace, name, %error, "could not write a policy's status");
    context.operator.metrics.reconciled("SchemaPolicy", false);
    Action::requeue(RETRY)
}

async fn reconcile(
    policy: Arc<StoredPolicy>,
    context: Arc<Context>,
) -> Result<Action, kube::Error> {
    let operator = &context.operator;
    if !operator.leads() || policy.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let (result, action) = match PolicyInputs::gather(operator, &policy) {
        Ok(inputs) => {
            let mut leading = operator.leading.clone();
            let cached = tokio::select! {
                cached = context.settle(&policy, inputs) => cached?,
                _ = leading.wait_for(|leads| !leads) => return Ok(Action::await_change()),
            };
            let Some(cached) = cached else { return Ok(Action::requeue(Duration::ZERO)) };
            (cached.result, Action::requeue(cached.until.saturating_duration_since(Instant::now())))
        }
        Err(dismissed) => (dismissed, Action::await_change()),
    };
    publish(operator, &policy, &result).await?;
    operator.metrics.reconciled("SchemaPolicy", true);
    Ok(action)
}

impl Context {
    /// `None` if the policy or its readers were edited while a repeated check waited for its turn.
    async fn settle(
        &self,
        policy: &StoredPolicy,
        inputs: PolicyInputs,
    ) -> Result<Option<ReconcileCache>, kube::Error> {
        let (key, fingerprint) = (ObjectRef::from_obj(policy), inputs.fingerprint());
        let earlier = self.caches.lock().unwrap().get(&key).cloned();
        let task = match earlier {
            None => report::first_check(policy),
            Some(cached) if cached.fingerprint != fingerprint => Task::Apply,
            Some(cached) if Instant::now() < cached.until => return Ok(Some(cached)),
            Some(cached) => cached.result.next_check().0,
        };
        let result = tokio::select! {
            result = self.ask(policy, inputs, task) => result?,
            () = self.outdated(&key, &fingerprint), if task.is_repetition() => return Ok(None),
        };
        let until = Instant::now() + result.next_check().1;
        let cached = ReconcileCache { fingerprint, until, result };
        self.caches.lock().unwrap().insert(key, cached.clone());
        Ok(Some(cached))
    }

    /// Returns once the policy's inputs no longer have this fingerprint. A policy is never reconciled twice at once, so
    /// without this an edit would wait behind the checks of all other policies.
    async fn outdated(&self, key: &ObjectRef<StoredPolicy>, fingerprint: &str) {
        let mut edits = self.edits.clone();
        while edits.changed().await.is_ok() {
            tokio::time::sleep(EDITS_INTERVAL).await;
            let policy = self.operator.cache.policies.get(key);
            let inputs =
                policy.and_then(|policy| PolicyInputs::gather(&self.operator, &policy).ok());
            if inputs.is_none_or(|inputs| inputs.fingerprint() != fingerprint) {
                return;
            }
        }
        std::future::pending().await
    }

    async fn ask(
        &self,
        policy: &StoredPolicy,
        inputs: PolicyInputs,
        task: Task,
    ) -> Result<PolicyResult, kube::Error> {
        let operator = &self.operator;
        let mut answer = pin!(operator.registries.ask(&operator.client, inputs, task));
        let answer = match tokio::time::timeout(REGISTERING_AFTER, &mut answer).await {
            Ok(answer) => answer,
            Err(_) if policy.status.observed_generation == policy.metadata.generation => {
                answer.await
            }
            Err(_) => {
                let waiting = Verdict::reconciling("Registering", "waiting for the registry");
                publish(operator, policy, &waiting.into()).await?;
                answer.await
            }
        };
        Ok(answer.map_or_else(PolicyResult::from, PolicyResult::from))
    }
}

async fn publish(
    operator: &Operator,
    policy: &StoredPolicy,
    result: &PolicyResult,
) -> Result<(), kube::Error> {
    let (status, events) = report::status(policy, result, Timestamp::now());
    if status == policy.status {
        return Ok(());
    }
    status::write(operator, policy, &status, &events).await
}

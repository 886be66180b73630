//! Takes a policy to its registry, with the credentials of the policy's own namespace.

use std::{collections::BTreeMap, sync::Arc};

use kube::Client;
use penstock_gitops::{Outcome, same_registry};
use penstock_manifest::{Connections, Secrets, namespace_of};
use penstock_net::Failure;
use penstock_registry::{Registry, Throttle};
use tokio::{
    runtime::Handle,
    sync::{Semaphore, oneshot},
};

use super::inputs::PolicyInputs;
use crate::{secrets, status::Verdict};

const POLICIES_AT_ONCE: usize = 4;
/// For all that a registry is asked when nothing in the cluster has changed. Confluent Cloud allows 75 reads a second
/// to all of a registry's clients together.
const REPEATED_REQUESTS_PER_SECOND: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    /// Writes nothing.
    Review,
    /// Applies a policy that has changed, or whose readers have.
    Apply,
    /// Applies it again, after it has failed or had to wait.
    Retry,
    /// Applies it again, in case the registry has changed.
    Drift,
}

impl Task {
    pub fn is_repetition(self) -> bool {
        matches!(self, Self::Retry | Self::Drift)
    }
}

/// A queue for each connection, so that a registry that hangs delays no other, and for each task, so that
/// neither `kubectl apply` nor an edit waits behind the checks for drift.
pub struct Registries {
    queues: BTreeMap<(String, Task), Semaphore>,
    /// By URL. Connections that lead to one registry share the first that matches.
    throttles: Vec<(String, Arc<Throttle>)>,
}

impl Registries {
    pub fn new(connections: &Connections) -> Self {
        let queues = connections.named.keys().flat_map(|name| {
            [Task::Review, Task::Apply, Task::Retry, Task::Drift]
                .map(|task| ((name.clone(), task), Semaphore::new(POLICIES_AT_ONCE)))
        });
        let registries = connections.named.values().filter_map(|it| it.registry.as_ref());
        let throttle = || Arc::new(Throttle::per_second(REPEATED_REQUESTS_PER_SECOND));
        let throttles = registries.map(|registry| (registry.url.clone(), throttle())).collect();
        Self { queues: queues.collect(), throttles }
    }

    fn throttle(&self, url: &str, task: Task) -> Option<Arc<Throttle>> {
        let (_, throttle) = self.throttles.iter().find(|(known, _)| same_registry(known, url))?;
        task.is_repetition().then(|| throttle.clone())
    }

    /// Dropping the future ends the work. Every step of it is safe to take again.
    pub(super) async fn ask(
        &self,
        client: &Client,
        inputs: PolicyInputs,
        task: Task,
    ) -> Result<Outcome, Verdict> {
        let _turn = self.queues[&(inputs.connection.clone(), task)].acquire().await;
        let secrets = credentials(client, &inputs).await?;
        let throttle = self.throttle(&inputs.registry.url, task);
        let (mut answer, answered) = oneshot::channel();
        // On a thread of its own, since comparing large schemas would hold up the Pipes and the webhooks.
        tokio::task::spawn_blocking(move || {
            Handle::current().block_on(async {
                tokio::select! {
                    outcome = carry_out(&inputs, &secrets, task, throttle) => drop(answer.send(outcome)),
                    () = answer.closed() => {}
                }
            })
        });
        let outcome = answered
            .await
            .map_err(|_| Verdict::failing("CheckFailed", "the check ended unexpectedly"))?;
        outcome.map_err(|failure| Verdict::failing(failure.reason, failure.to_string()))
    }
}

async fn credentials(client: &Client, inputs: &PolicyInputs) -> Result<Secrets, Verdict> {
    let wanted = secrets::Keys::of(&inputs.registry);
    let values = secrets::read(client, namespace_of(&inputs.policy.metadata), &wanted).await?;
    // One that is not text is then reported as any other unusable Secret is.
    Ok(Secrets::new(texts(values.secrets), None).with_config_maps(texts(values.config_maps)))
}

fn texts<K>(values: BTreeMap<K, Vec<u8>>) -> impl Iterator<Item = (K, String)> {
    values.into_iter().filter_map(|(key, bytes)| Some((key, String::from_utf8(bytes).ok()?)))
}

async fn carry_out(
    inputs: &PolicyInputs,
    secrets: &Secrets,
    task: Task,
    throttle: Option<Arc<Throttle>>,
) -> Result<Outcome, Failure> {
    let registry = Registry::new(&inputs.registry, secrets)?;
    if let Some(throttle) = throttle {
        registry.throttle(throttle);
    }
    match task {
        Task::Review => penstock_gitops::review(&inputs.policy, &inputs.readers, &registry).await,
        Task::Apply | Task::Retry | Task::Drift => {
            penstock_gitops::reconcile(&inputs.policy, &inputs.readers, &registry).await
        }
    }
}

//! Takes a policy to its registry, with the credentials of the policy's own namespace.

use std::collections::{BTreeMap, BTreeSet};

use kube::Client;
use penstock_gitops::Outcome;
use penstock_manifest::{Connections, Secrets, namespace_of, secret_refs};
use penstock_net::Failure;
use penstock_registry::Registry;
use tokio::{
    runtime::Handle,
    sync::{Semaphore, oneshot},
};

use super::inputs::PolicyInputs;
use crate::{secrets, status::Verdict};

const POLICIES_AT_ONCE: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    /// Writes nothing.
    Review,
    Apply,
}

/// A queue for each connection, so that a registry that hangs delays no other, and for each task, so that
/// `kubectl apply` never waits behind the checks for drift.
pub struct Registries(BTreeMap<(String, Task), Semaphore>);

impl Registries {
    pub fn new(connections: &Connections) -> Self {
        let queues = connections.named.keys().flat_map(|name| {
            [Task::Review, Task::Apply]
                .map(|task| ((name.clone(), task), Semaphore::new(POLICIES_AT_ONCE)))
        });
        Self(queues.collect())
    }

    /// Dropping the future ends the work. Every step of it is safe to take again.
    pub(super) async fn ask(
        &self,
        client: &Client,
        inputs: PolicyInputs,
        task: Task,
    ) -> Result<Outcome, Verdict> {
        let _turn = self.0[&(inputs.connection.clone(), task)].acquire().await;
        let secrets = credentials(client, &inputs).await?;
        let (mut answer, answered) = oneshot::channel();
        // On a thread of its own, since comparing large schemas would hold up the Pipes and the webhooks.
        tokio::task::spawn_blocking(move || {
            Handle::current().block_on(async {
                tokio::select! {
                    outcome = carry_out(&inputs, &secrets, task) => drop(answer.send(outcome)),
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
    let wanted: BTreeSet<_> =
        secret_refs(&inputs.registry).into_iter().map(|(_, key)| key).collect();
    let values = secrets::read(client, namespace_of(&inputs.policy.metadata), &wanted).await?;
    // One that is not text is then reported as any other unusable Secret is.
    let texts =
        values.into_iter().filter_map(|(key, bytes)| Some((key, String::from_utf8(bytes).ok()?)));
    Ok(Secrets::new(texts, None))
}

async fn carry_out(
    inputs: &PolicyInputs,
    secrets: &Secrets,
    task: Task,
) -> Result<Outcome, Failure> {
    let registry = Registry::new(&inputs.registry, secrets)?;
    match task {
        Task::Review => penstock_gitops::review(&inputs.policy, &inputs.readers, &registry).await,
        Task::Apply => penstock_gitops::reconcile(&inputs.policy, &inputs.readers, &registry).await,
    }
}

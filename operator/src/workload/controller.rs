//! Runs one kind's reconciles: on the leader only, one at a time for each resource, each with what the last one left.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{Stream, StreamExt, stream};
use kube::{
    Resource, ResourceExt,
    runtime::{
        Controller,
        controller::{self, Action},
        reflector::{ObjectRef, Store},
    },
};
use tokio::task::JoinSet;

use super::{Memory, Pass, RETRY};
use crate::{Operator, leader, resources::Owner};

const CONCURRENCY: u16 = 16;
/// Gathers the burst of changes that one rollout step makes.
const DEBOUNCE: Duration = Duration::from_millis(200);

pub trait Reconciler: Send + Sync + 'static {
    type Resource: Owner;
    /// What one pass over a resource leaves for the next. It may be lost at any time.
    type Memory: Default + Send + 'static;

    /// Fails only if status could not be written. All other trouble belongs in status.
    fn reconcile(
        &self,
        pass: &mut Pass<'_, Self::Resource>,
        memory: &mut Self::Memory,
    ) -> impl Future<Output = Result<(), kube::Error>> + Send;
}

type Memories<R> = Arc<tokio::sync::Mutex<(Memory, <R as Reconciler>::Memory)>>;

struct Context<R: Reconciler> {
    operator: Arc<Operator>,
    reconciler: R,
    memories: Mutex<HashMap<ObjectRef<R::Resource>, Memories<R>>>,
}

pub fn start<R: Reconciler>(
    operator: &Arc<Operator>,
    reconciler: R,
    store: Store<R::Resource>,
    due: impl Stream<Item = ObjectRef<R::Resource>> + Send + 'static,
    tasks: &mut JoinSet<()>,
) {
    let context =
        Arc::new(Context { operator: operator.clone(), reconciler, memories: Mutex::default() });
    let (forgetful, known) = (context.clone(), store.clone());
    let due = due.inspect(move |resource| {
        if known.get(resource).is_none() {
            forgetful.memories.lock().unwrap().remove(resource);
        }
    });
    let controller = Controller::for_stream(stream::pending(), store)
        .with_config(controller::Config::default().concurrency(CONCURRENCY).debounce(DEBOUNCE))
        .reconcile_on(due)
        .reconcile_all_on(leader::takeovers(operator.leading.clone()));
    let reconciles = controller.run(reconcile::<R>, retry::<R>, context);
    tasks.spawn(reconciles.for_each(|_| std::future::ready(())));
}

fn retry<R: Reconciler>(
    owner: Arc<R::Resource>,
    error: &kube::Error,
    context: Arc<Context<R>>,
) -> Action {
    let kind = R::Resource::KIND.name;
    tracing::warn!(kind, namespace = owner.namespace(), name = owner.name_any(), %error, "could not write a status");
    context.operator.metrics.reconciled(kind, false);
    Action::requeue(RETRY)
}

async fn reconcile<R: Reconciler>(
    owner: Arc<R::Resource>,
    context: Arc<Context<R>>,
) -> Result<Action, kube::Error> {
    let (operator, kind) = (&context.operator, R::Resource::KIND);
    if !operator.leads() || owner.meta().deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let key = ObjectRef::from_obj(&*owner);
    let memories = context.memories.lock().unwrap().entry(key).or_default().clone();
    let mut memories = memories.lock().await;
    let (memory, own_memory) = &mut *memories;
    let version = (owner.uid(), owner.meta().generation);
    let is_edited = memory.version != version;
    if is_edited {
        (memory.version, memory.secrets) = (version, None);
    }
    let pods = operator.cache.pods_of(kind, owner.meta(), &owner.name_any());
    let mut pass = Pass { operator, owner: &owner, pods, is_edited, memory, again: None };
    context.reconciler.reconcile(&mut pass, own_memory).await?;
    operator.metrics.reconciled(kind.name, true);
    Ok(pass.again.map_or(Action::await_change(), Action::requeue))
}

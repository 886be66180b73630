//! Mirrors of the resources that the operator reads often, and the word to reconcile when one changes.
//!
//! Children and pods are watched by label, and Secrets not at all, so memory follows the number of Pipes and
//! not the size of the cluster.

use std::{
    collections::{HashMap, HashSet},
    fmt::Debug,
    marker::PhantomData,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{Stream, StreamExt, future, stream};
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Client, Resource, ResourceExt,
    core::ObjectMeta,
    runtime::{
        reflector::{self, ObjectRef, Store},
        utils::Backoff,
        watcher::{self, DefaultBackoff, Event},
    },
};
use serde::de::DeserializeOwned;
use tokio::{
    sync::{mpsc, oneshot, watch},
    task::JoinSet,
};

use crate::{
    Error,
    names::{self, Kind},
    resources::{
        Budget, ConfigMap, Deployment, Owner, Pod, Service, StoredIngest, StoredPipe, StoredPolicy,
        StoredPool,
    },
};

/// Objects in one page of a list. A page is held in memory whole.
const PAGE_SIZE: u32 = 100;
/// How long the start waits for a namespace that it may not read. An API server that has just started refuses too.
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(15);
/// A deleted namespace refuses every retry, for ever.
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

pub trait Namespaced:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
}

impl<K> Namespaced for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + DeserializeOwned
        + Send
        + Sync
        + 'static
{
}

pub struct Cache {
    pub pipes: Store<StoredPipe>,
    pub pools: Store<StoredPool>,
    pub ingests: Store<StoredIngest>,
    pub policies: Store<StoredPolicy>,
    pub deployments: Store<Deployment>,
    pub config_maps: Store<ConfigMap>,
    pub budgets: Store<Budget>,
    pub services: Store<Service>,
    /// The operator's own, and those that ask for a sidecar. No one selector takes both.
    pods: [Store<Pod>; 2],
    pub wake: Wake,
}

/// Has resources with pods reconciled.
#[derive(Clone, Default)]
pub struct Wake(HashMap<Kind, mpsc::UnboundedSender<Name>>);

/// A namespace, and a name in it.
type Name = (String, String);

/// The resources that are due to be reconciled.
pub struct Changes {
    pub pipes: Due<StoredPipe>,
    pub pools: Due<StoredPool>,
    pub ingests: Due<StoredIngest>,
    pub policies: Due<StoredPolicy>,
    /// Marked when a policy, a Pipe or what a Pipe's pods run is edited, any of which may bear on any policy.
    pub edits: watch::Receiver<()>,
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    /// The object is new or gone, or has a new spec.
    Edit,
    /// Only its status or metadata changed.
    Minor,
}

pub struct Due<K>(mpsc::UnboundedReceiver<Name>, PhantomData<fn() -> K>);

impl<K: Namespaced> Due<K> {
    fn new() -> (mpsc::UnboundedSender<Name>, Self) {
        let (wake, due) = mpsc::unbounded_channel();
        (wake, Self(due, PhantomData))
    }

    pub fn into_stream(mut self) -> impl Stream<Item = ObjectRef<K>> + Send {
        let names = stream::poll_fn(move |context| self.0.poll_recv(context));
        names.map(|(namespace, name)| ObjectRef::new(&name).within(&namespace))
    }
}

impl Wake {
    fn add<K: Owner>(&mut self) -> (mpsc::UnboundedSender<Name>, Due<K>) {
        let (wake, due) = Due::new();
        self.0.insert(K::KIND, wake.clone());
        (wake, due)
    }

    /// The resource of this name in the namespace of `beside`.
    pub fn one(&self, kind: Kind, beside: &ObjectMeta, name: &str) {
        let _ = self.0[&kind].send((beside.namespace.clone().unwrap_or_default(), name.to_owned()));
    }

    pub fn owner_of(&self, child: &ObjectMeta) {
        for &kind in self.0.keys() {
            kind.owner_of(child).inspect(|owner| self.one(kind, child, owner));
        }
    }
}

impl Cache {
    /// Returns once every mirror is complete, but for namespaces that are closed to the operator.
    /// The watches join `tasks`, since a mirror whose watch has ended would go stale unseen.
    pub async fn fill(
        client: &Client,
        namespaces: &[String],
        tasks: &mut JoinSet<()>,
    ) -> Result<(Self, Changes), Error> {
        let mut wake = Wake::default();
        let ((wake_pipe, pipes), (wake_pool, pools)) = (wake.add(), wake.add());
        let (wake_ingest, ingests) = wake.add();
        let (wake_policy, policies) = Due::new();
        let (edited, edits) = watch::channel(());
        let owners = wake.clone();
        let wake_owner = move |child: &ObjectMeta, _| owners.owner_of(child);
        let own = format!("{}={}", names::MANAGED_BY, names::MANAGER);
        let injected = format!("{},{}!={}", names::INJECT, names::MANAGED_BY, names::MANAGER);
        let mut watches = Watches { client, namespaces, tasks, listed: Vec::new() };
        let cache = Self {
            pipes: watches.mirror("", noting(&edited, wake_itself(wake_pipe))),
            pools: watches.mirror("", wake_itself(wake_pool)),
            ingests: watches.mirror("", noting(&edited, wake_itself(wake_ingest))),
            policies: watches.mirror("", noting(&edited, wake_itself(wake_policy))),
            config_maps: watches.mirror(&own, noting(&edited, wake_owner.clone())),
            deployments: watches.mirror(&own, wake_owner.clone()),
            budgets: watches.mirror(&own, wake_owner.clone()),
            services: watches.mirror(&own, wake_owner.clone()),
            pods: [own, injected].map(|labels| watches.mirror(&labels, wake_owner.clone())),
            wake,
        };
        watches.listed().await?;
        Ok((cache, Changes { pipes, pools, ingests, policies, edits }))
    }

    pub fn pods(&self, keep: impl Fn(&Pod) -> bool) -> Vec<Arc<Pod>> {
        self.pods.iter().flat_map(|store| store.state_filter(&keep)).collect()
    }

    /// The pods that run the named resource, in the namespace of `beside`, or are about to. In the order of their names.
    pub fn pods_of(&self, kind: Kind, beside: &ObjectMeta, name: &str) -> Vec<Arc<Pod>> {
        let mut pods = self.pods(|pod| {
            pod.metadata.namespace == beside.namespace
                && kind.owner_of(&pod.metadata) == Some(name)
                && !pod.has_ended()
        });
        pods.sort_by(|one, other| one.metadata.name.cmp(&other.metadata.name));
        pods
    }
}

/// The object of this name in the namespace of `beside`.
pub fn reference<K: Namespaced>(beside: &ObjectMeta, name: &str) -> ObjectRef<K> {
    ObjectRef::new(name).within(beside.namespace.as_deref().unwrap_or_default())
}

fn wake_itself(wake: mpsc::UnboundedSender<Name>) -> impl Fn(&ObjectMeta, Change) {
    move |resource, _| {
        let ObjectMeta { namespace, name, .. } = resource;
        let _ =
            wake.send((namespace.clone().unwrap_or_default(), name.clone().unwrap_or_default()));
    }
}

fn noting<F: Fn(&ObjectMeta, Change)>(
    edited: &watch::Sender<()>,
    changed: F,
) -> impl Fn(&ObjectMeta, Change) + use<F> {
    let edited = edited.clone();
    move |resource, change| {
        changed(resource, change);
        if change == Change::Edit {
            edited.send_replace(());
        }
    }
}

struct Watches<'a> {
    client: &'a Client,
    namespaces: &'a [String],
    tasks: &'a mut JoinSet<()>,
    /// For each watch, the word that its first list is complete.
    listed: Vec<oneshot::Receiver<()>>,
}

impl Watches<'_> {
    /// Waits until every mirror is filled, unless a task ends first.
    async fn listed(self) -> Result<(), Error> {
        let is_listed = tokio::select! {
            listed = future::try_join_all(self.listed) => listed.is_ok(),
            _ = self.tasks.join_next() => false,
        };
        is_listed.then_some(()).ok_or(Error::Ended)
    }

    /// Keeps one store up to date from a watch of each namespace, and calls `changed` after each change to it.
    fn mirror<K: Namespaced>(
        &mut self,
        labels: &str,
        changed: impl Fn(&ObjectMeta, Change) + Send + 'static,
    ) -> Store<K> {
        let (client, namespaces) = (self.client, self.namespaces);
        let scopes = if namespaces.is_empty() {
            vec![None]
        } else {
            namespaces.iter().cloned().map(Some).collect()
        };
        let config = watcher::Config::default().labels(labels).page_size(PAGE_SIZE);
        let mut events = stream::select_all(scopes.iter().cloned().map(|scope: Option<String>| {
            let api = scope.as_ref().map_or_else(
                || Api::all(client.clone()),
                |name| Api::namespaced(client.clone(), name),
            );
            backing_off(watcher::watcher::<K>(api, config.clone()), DefaultBackoff::default())
                .map(move |event| (scope.clone(), event))
                .boxed()
        }));
        let mut mirror = Mirror::new(changed);
        let store = mirror.store.clone();
        let (complete, completed) = oneshot::channel();
        let (mut complete, mut unlisted) = (Some(complete), HashSet::<_>::from_iter(scopes));
        let started = Instant::now();
        let mut warned = HashMap::<_, Instant>::new();
        self.tasks.spawn(async move {
        while let Some((scope, event)) = events.next().await {
            let is_settled = ends_wait(&scope, &event, started.elapsed());
            match event {
                Ok(event) => mirror.apply(&scope, event),
                Err(error)
                    if warned.get(&scope).is_none_or(|at| at.elapsed() >= WARNING_INTERVAL) =>
                {
                    warned.insert(scope.clone(), Instant::now());
                    tracing::warn!(kind = %K::kind(&()), %error, "could not watch; trying again")
                }
                Err(_) => {}
            }
            if is_settled && unlisted.remove(&scope) && unlisted.is_empty() {
                complete.take().map(|complete| complete.send(()));
            }
        }
    });
        self.listed.push(completed);
        store
    }
}

/// Pauses after each error, for longer each time. kube's own backoff starts afresh at `Event::Init`, which comes before
/// every attempt to list, so a namespace that always refuses would be asked again at once, for ever.
fn backing_off<K>(
    events: impl Stream<Item = watcher::Result<Event<K>>>,
    backoff: impl Backoff,
) -> impl Stream<Item = watcher::Result<Event<K>>> {
    stream::unfold(
        (Box::pin(events), backoff, None),
        |(mut events, mut backoff, pause)| async move {
            if let Some(pause) = pause {
                tokio::time::sleep(pause).await;
            }
            let event = events.next().await?;
            if !matches!(event, Err(_) | Ok(Event::Init | Event::InitApply(_))) {
                backoff.reset();
            }
            let pause = event.is_err().then(|| backoff.next()).flatten();
            Some((event, (events, backoff, pause)))
        },
    )
}

/// Deleting a listed namespace deletes the operator's Role in it, which must not keep the others from being served.
fn ends_wait<K>(
    scope: &Option<String>,
    event: &watcher::Result<Event<K>>,
    waited: Duration,
) -> bool {
    match event {
        Err(watcher::Error::InitialListFailed(kube::Error::Api(status))) => {
            scope.is_some() && status.is_forbidden() && waited >= REFUSAL_TIMEOUT
        }
        other => matches!(other, Ok(Event::InitDone)),
    }
}

/// A plain reflector would drop every other namespace's objects when one namespace is listed anew.
struct Mirror<K: Namespaced, F> {
    store: Store<K>,
    writer: reflector::store::Writer<K>,
    /// Objects that a list under way has not shown yet.
    unconfirmed: HashSet<ObjectRef<K>>,
    changed: F,
}

impl<K: Namespaced, F: Fn(&ObjectMeta, Change)> Mirror<K, F> {
    fn new(changed: F) -> Self {
        let (store, mut writer) = reflector::store();
        // A controller waits for this mark.
        writer.apply_watcher_event(&Event::InitDone);
        Self { store, writer, unconfirmed: HashSet::new(), changed }
    }

    fn apply(&mut self, scope: &Option<String>, event: Event<K>) {
        let in_scope = |object: &ObjectRef<K>| scope.is_none() || object.namespace == *scope;
        match event {
            Event::Init => {
                let known =
                    self.store.state().into_iter().map(|object| ObjectRef::from_obj(&*object));
                self.unconfirmed.extend(known.filter(in_scope));
            }
            Event::InitApply(mut object) | Event::Apply(mut object) => {
                self.unconfirmed.remove(&ObjectRef::from_obj(&object));
                // These two are often most of an object's size.
                object.meta_mut().managed_fields = None;
                object.annotations_mut().remove("kubectl.kubernetes.io/last-applied-configuration");
                self.write(Event::Apply(object));
            }
            Event::Delete(object) => self.write(Event::Delete(object)),
            Event::InitDone => {
                let gone: Vec<_> = self
                    .unconfirmed
                    .extract_if(in_scope)
                    .filter_map(|key| self.store.get(&key))
                    .collect();
                gone.into_iter().for_each(|object| self.write(Event::Delete(K::clone(&object))));
            }
        }
    }

    fn write(&mut self, event: Event<K>) {
        let (Event::Apply(object) | Event::Delete(object)) = &event else { return };
        let version = |object: &K| Some((object.uid(), object.meta().generation?));
        let earlier = self.store.get(&ObjectRef::from_obj(object)).and_then(|held| version(&held));
        let is_minor =
            matches!(event, Event::Apply(_)) && earlier.is_some() && earlier == version(object);
        self.writer.apply_watcher_event(&event);
        (self.changed)(object.meta(), if is_minor { Change::Minor } else { Change::Edit });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(namespace: &str, name: &str) -> Pod {
        let metadata = ObjectMeta {
            namespace: Some(namespace.into()),
            name: Some(name.into()),
            ..Default::default()
        };
        Pod { metadata, ..Default::default() }
    }

    /// An API server with no objects. `asked` runs inside the task that calls it, so a panic there ends that watch.
    fn cluster<F>(asked: impl Fn(String) -> F + Clone + Send + Sync + 'static) -> Client
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let answer = move |uri: axum::http::Uri| {
            let asked = asked(uri.to_string());
            async move {
                asked.await;
                if uri.to_string().contains("watch=true") {
                    future::pending::<()>().await;
                }
                r#"{"metadata": {"resourceVersion": "1"}, "items": []}"#
            }
        };
        let routes: axum::Router = axum::Router::new().fallback(answer);
        Client::new(routes, "shop")
    }

    #[tokio::test]
    async fn a_watch_that_dies_before_its_list_fails_the_start_though_others_still_wait() {
        let client = cluster(|uri| async move {
            assert!(!uri.contains("/pods"), "a fault in the watch of pods");
            future::pending::<()>().await
        });
        let filled = Cache::fill(&client, &[], &mut JoinSet::new()).await;
        assert!(matches!(filled, Err(Error::Ended)));
    }

    #[tokio::test]
    async fn a_watch_that_dies_later_ends_one_of_the_tasks_that_the_operator_stops_for() {
        let fault = Arc::new(tokio::sync::Notify::new());
        let awaited = fault.clone();
        let client = cluster(move |uri| {
            let fault = awaited.clone();
            async move {
                if uri.contains("/pods") && uri.contains("watch=true") {
                    fault.notified().await;
                    panic!("a fault in the watch of pods");
                }
            }
        });
        let mut tasks = JoinSet::new();
        let _filled = Cache::fill(&client, &[], &mut tasks).await.unwrap();
        assert!(tasks.try_join_next().is_none());
        fault.notify_one();
        assert!(tasks.join_next().await.unwrap().unwrap_err().is_panic());
    }

    /// Notes how many pauses in a row it was asked for, and makes none.
    struct Counting(usize, std::sync::mpsc::Sender<usize>);

    impl Iterator for Counting {
        type Item = Duration;

        fn next(&mut self) -> Option<Duration> {
            self.0 += 1;
            self.1.send(self.0).ok().map(|()| Duration::ZERO)
        }
    }

    impl Backoff for Counting {
        fn reset(&mut self) {
            self.0 = 0;
        }
    }

    #[tokio::test]
    async fn the_pause_between_refused_lists_grows_until_a_list_is_complete() {
        let refused = || [Ok(Event::<Pod>::Init), Err(watcher::Error::NoResourceVersion)];
        let listed = [Ok(Event::Init), Ok(Event::InitDone)];
        let events = stream::iter([refused(), refused(), refused(), listed, refused()]);
        let (sender, pauses) = std::sync::mpsc::channel();
        let events = backing_off(events.flat_map(stream::iter), Counting(0, sender));
        assert_eq!(events.count().await, 10);
        assert_eq!(pauses.try_iter().collect::<Vec<_>>(), [1, 2, 3, 1]);
    }

    #[test]
    fn the_start_waits_for_every_namespace_but_one_that_stays_forbidden() {
        let failed = |reason, code| {
            let status = kube::core::Status::failure("", reason).with_code(code);
            Err::<Event<Pod>, _>(watcher::Error::InitialListFailed(kube::Error::Api(status.into())))
        };
        let (shop, forbidden) = (Some("shop".to_owned()), failed("Forbidden", 403));
        assert!(ends_wait(&shop, &Ok(Event::<Pod>::InitDone), Duration::ZERO));
        assert!(ends_wait(&shop, &forbidden, REFUSAL_TIMEOUT));
        assert!(!ends_wait(&shop, &forbidden, Duration::ZERO));
        assert!(!ends_wait(&None, &forbidden, Duration::MAX));
        assert!(!ends_wait(&shop, &failed("ServiceUnavailable", 503), Duration::MAX));
        assert!(!ends_wait(&shop, &Ok(Event::<Pod>::Init), Duration::MAX));
    }

    #[test]
    fn listing_one_namespace_anew_drops_only_what_it_has_lost() {
        let mut mirror = Mirror::new(|_: &ObjectMeta, _| {});
        let (shop, bank) = (Some("shop".to_owned()), Some("bank".to_owned()));
        mirror.apply(&shop, Event::Apply(pod("shop", "kept")));
        mirror.apply(&shop, Event::Apply(pod("shop", "lost")));
        mirror.apply(&bank, Event::Apply(pod("bank", "other")));
        mirror.apply(&bank, Event::Init);
        for event in [Event::Init, Event::InitApply(pod("shop", "kept")), Event::InitDone] {
            mirror.apply(&shop, event);
        }
        let mut names: Vec<_> = mirror.store.state().iter().map(|pod| pod.name_any()).collect();
        names.sort();
        assert_eq!(names, ["kept", "other"]);
    }
}

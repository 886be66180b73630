//! Keeps two Pipes from reading one topic as one group, where Kafka would give each a share of its partitions.

use std::sync::Arc;

use kube::{
    ResourceExt,
    runtime::reflector::{ObjectRef, Store},
};
use penstock_crds::{KafkaConnection, PipeSpec};
use penstock_manifest::{Connections, same_cluster};

use super::validate::Plan;
use crate::{
    resources::{Owner, StoredPipe},
    status::Verdict,
};

/// The Pipe, and the others in its group, which a change to it may displace.
pub fn with_fellows(
    pipes: &Store<StoredPipe>,
    pipe: ObjectRef<StoredPipe>,
) -> Vec<ObjectRef<StoredPipe>> {
    match pipes.get(&pipe).and_then(|pipe| pipe.status.group.clone()) {
        Some(group) => {
            let fellows = pipes.state_filter(|other| other.status.group.as_ref() == Some(&group));
            let fellows = fellows.iter().map(|fellow| ObjectRef::from_obj(&**fellow));
            fellows.filter(|fellow| *fellow != pipe).chain([pipe.clone()]).collect()
        }
        None => vec![pipe],
    }
}

/// Why the Pipe must wait, if an older one reads any of its topics as its group.
pub fn displaced(
    pipe: &StoredPipe,
    plan: &Plan,
    all: &[Arc<StoredPipe>],
    connections: &Connections,
) -> Option<Verdict> {
    if pipe.is_suspended() {
        return None;
    }
    let own = Reader { pipe, spec: &plan.spec, kafka: plan.kafka.clone() };
    let mut older: Vec<_> = (all.iter().map(|other| &**other))
        .filter(|other| runs_as(other, &plan.group, connections) && other.age() < pipe.age())
        .collect();
    older.sort_by_key(|other| other.age());
    older.into_iter().find_map(|other| {
        let other = Reader::of(other, connections).filter(|other| own.shares_cluster(other))?;
        let topic = own.topic_shared_with(&other)?;
        let message = format!(
            "the older Pipe {}/{} reads {topic} as group {}, and each would get only some of the records; give this Pipe another source.group, or suspend or delete that one",
            other.pipe.namespace()?,
            other.pipe.name_any(),
            plan.group
        );
        Some(Verdict::failing(StoredPipe::GROUP_IN_USE, message))
    })
}

/// Whether the Pipe has pods in this group, or is about to.
fn runs_as(pipe: &StoredPipe, group: &str, connections: &Connections) -> bool {
    let is_in_group = match pipe.is_new() {
        false => pipe.status.group.as_deref() == Some(group),
        // Of two that are applied together, the younger must not start first.
        true => pipe.parsed().is_ok_and(|pipe| connections.group(&pipe) == group),
    };
    let is_idle = || pipe.waits_for_group() || pipe.has_reason("WaitingForPods");
    is_in_group && (pipe.status.replicas > 0 || (pipe.replicas() > 0 && !is_idle()))
}

struct Reader<'a> {
    pipe: &'a StoredPipe,
    spec: &'a PipeSpec,
    kafka: KafkaConnection,
}

impl<'a> Reader<'a> {
    fn of(pipe: &'a StoredPipe, connections: &Connections) -> Option<Self> {
        let spec = pipe.spec.get().ok()?;
        let named = || connections.get(spec.source.connection.as_deref()).ok()?.kafka;
        Some(Self { pipe, spec, kafka: spec.source.own_cluster().cloned().or_else(named)? })
    }

    /// By the clusters' ids once both Pipes have run, and until then by their addresses.
    fn shares_cluster(&self, other: &Self) -> bool {
        if let Some((one, other)) = self.cluster_id().zip(other.cluster_id()) {
            return one == other;
        }
        // A host name without a dot is looked up in the pod's own namespace.
        let is_absolute = self.kafka.bootstrap_servers.contains('.');
        same_cluster(&self.kafka, &other.kafka)
            && (is_absolute || self.pipe.metadata.namespace == other.pipe.metadata.namespace)
    }

    fn cluster_id(&self) -> Option<&str> {
        let history = self.pipe.status.history.as_ref()?;
        let is_current = history.servers == self.kafka.bootstrap_servers;
        Some(history.cluster.as_str()).filter(|id| is_current && !id.is_empty())
    }

    /// Two different patterns are seen to overlap only by a topic that one of the Pipes has read.
    fn topic_shared_with(&self, other: &Self) -> Option<&'a String> {
        let (entries, theirs) = (&self.spec.source.topics, &other.spec.source.topics);
        let histories = [&self.pipe.status.history, &other.pipe.status.history];
        let read = histories.into_iter().flatten().flat_map(|history| history.topics.keys());
        let named = entries.iter().chain(theirs).filter(|entry| !entry.starts_with('^'));
        let is_shared = |topic: &&String| {
            [self, other].iter().all(|it| it.pipe.topics.of(it.spec).includes(topic))
        };
        named.chain(read).find(is_shared).or_else(|| entries.iter().find(|it| theirs.contains(it)))
    }
}

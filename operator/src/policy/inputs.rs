//! What the cluster says of one policy: its registry, whether an older policy claims its subjects, and its readers.

use std::{collections::HashSet, sync::Arc};

use kube::{core::ObjectMeta, runtime::reflector::Store};
use penstock_crds::{
    Consumption, Ingest, Pipe, PipeSpec, RegistryConnection, SchemaPolicy, SchemaPolicySpec,
};
use penstock_gitops::{Readers, follows, same_registry, topic_of, topics_of, writes};
use penstock_manifest::{Connections, DEFAULT_CONNECTION, check_policy};
use serde_json::json;

use super::report::PolicyResult;
use crate::{
    Operator,
    cache::reference,
    names,
    resources::{ConfigMap, PipeFile, StoredIngest, StoredPipe, StoredPolicy, Topics, is_owned_by},
    status::Verdict,
};

pub struct PolicyInputs {
    pub policy: SchemaPolicy,
    pub connection: String,
    pub registry: RegistryConnection,
    /// A Pipe is here once for its spec, and again for each earlier one that a pod may still run.
    pub readers: Readers,
}

/// The cluster as the cache has it.
pub struct ClusterView<'a> {
    pub connections: &'a Connections,
    pub policies: &'a Store<StoredPolicy>,
    pub pipes: &'a Store<StoredPipe>,
    pub ingests: &'a Store<StoredIngest>,
    pub config_maps: &'a Store<ConfigMap>,
}

impl PolicyInputs {
    /// The error is a result that needs no registry.
    pub fn gather(operator: &Operator, stored: &StoredPolicy) -> Result<Self, PolicyResult> {
        let Operator { cache, settings, .. } = operator;
        let view = ClusterView {
            connections: &settings.connections,
            policies: &cache.policies,
            pipes: &cache.pipes,
            ingests: &cache.ingests,
            config_maps: &cache.config_maps,
        };
        view.inputs(stored)
    }

    /// Changes with whatever, in the cluster, could change the registry's answer.
    pub fn fingerprint(&self) -> String {
        let ObjectMeta { uid, generation, .. } = &self.policy.metadata;
        let Readers { pipes, ingests, policies } = &self.readers;
        names::digest(json!([uid, generation, pipes, ingests, policies]).to_string())
    }
}

impl ClusterView<'_> {
    pub fn inputs(&self, stored: &StoredPolicy) -> Result<PolicyInputs, PolicyResult> {
        let policy = stored.parsed().map_err(Verdict::invalid)?;
        check_policy(&policy).map_err(|problems| Verdict::invalid(problems.to_string()))?;
        let connection = policy.spec.connection.as_deref().unwrap_or(DEFAULT_CONNECTION).to_owned();
        let registry = self.connections.get(Some(&connection)).and_then(|found| {
            found.registry.ok_or(format!("the chart's connection `{connection}` has no registry"))
        });
        let registry =
            registry.map_err(|problem| Verdict::invalid(format!("spec.connection: {problem}")))?;
        let claims = self.older_claims(&policy, &registry);
        if !claims.is_empty() {
            return Err(PolicyResult::conflict(claims));
        }
        let readers = Readers {
            pipes: self.pipes(&policy.spec, &registry),
            ingests: self.ingests(&policy.spec, &registry),
            policies: self.consumers(&policy, &registry),
        };
        Ok(PolicyInputs { readers, policy, connection, registry })
    }

    /// Each of the policy's subjects that an older policy declares too, with the oldest of those.
    fn older_claims(
        &self,
        policy: &SchemaPolicy,
        registry: &RegistryConnection,
    ) -> Vec<(String, String)> {
        let mut older = self.policies.state_filter(|other| {
            let theirs = other.spec.get().ok().and_then(|spec| self.registry(&spec.connection));
            seniority(&other.metadata) < seniority(&policy.metadata)
                && id(&other.metadata) != id(&policy.metadata)
                && theirs.is_some_and(|theirs| same_registry(&theirs.url, &registry.url))
        });
        older.sort_by(|one, other| seniority(&one.metadata).cmp(&seniority(&other.metadata)));
        let mut unclaimed: HashSet<_> =
            policy.spec.subjects.iter().map(|subject| &subject.name).collect();
        let mut claims = Vec::new();
        for rival in &older {
            for subject in rival.spec.get().into_iter().flat_map(|spec| &spec.subjects) {
                if unclaimed.remove(&subject.name) {
                    claims.push((subject.name.clone(), id(&rival.metadata)));
                }
            }
        }
        claims
    }

    /// The other policies that consume this one's subjects, less all that has no bearing on them.
    fn consumers(&self, policy: &SchemaPolicy, registry: &RegistryConnection) -> Vec<SchemaPolicy> {
        let subjects: HashSet<_> =
            policy.spec.subjects.iter().map(|subject| &subject.name).collect();
        let topics: HashSet<_> = policy.spec.subjects.iter().flat_map(topics_of).collect();
        // A subject that is renamed on its topic keeps the consumers of the old name.
        let is_ours = |entry: &&Consumption| {
            subjects.contains(&entry.subject)
                || topic_of(&entry.subject).is_some_and(|topic| topics.contains(topic))
        };
        let others = self.policies.state_filter(|other| {
            id(&other.metadata) != id(&policy.metadata)
                && other.spec.get().is_ok_and(|spec| {
                    spec.consumes.iter().any(|entry| is_ours(&entry))
                        && self
                            .registry(&spec.connection)
                            .is_some_and(|theirs| same_registry(&theirs.url, &registry.url))
                })
        });
        let consumers = others.iter().filter_map(|other| {
            let (spec, ObjectMeta { name, namespace, .. }) =
                (other.spec.get().ok()?, other.metadata.clone());
            let consumes = spec.consumes.iter().filter(is_ours).cloned().collect();
            Some(SchemaPolicy {
                metadata: ObjectMeta { name, namespace, ..Default::default() },
                spec: SchemaPolicySpec {
                    owner: spec.owner.clone(),
                    consumes,
                    ..Default::default()
                },
                status: None,
            })
        });
        let mut consumers: Vec<_> = consumers.collect();
        consumers.sort_by_cached_key(|other| id(&other.metadata));
        consumers
    }

    /// A Pipe's ConfigMaps last as long as its pods use them. So an edit releases a held schema only once it
    /// has rolled out, and an invalid one never does.
    fn pipes(&self, policy: &SchemaPolicySpec, registry: &RegistryConnection) -> Vec<Pipe> {
        let topics: Vec<_> = policy.subjects.iter().flat_map(topics_of).collect();
        let reads = |spec: &PipeSpec, subscribed: &Topics| {
            let theirs = spec.source.own_registry().or(self.registry(&spec.source.connection));
            theirs.is_none_or(|theirs| same_registry(&theirs.url, &registry.url))
                && (topics.iter().any(|topic| subscribed.of(spec).includes(topic))
                    || policy
                        .subjects
                        .iter()
                        .any(|it| follows(spec, &it.name) || writes(spec, &it.name)))
        };
        let written = self
            .pipes
            .state_filter(|pipe| pipe.spec.get().is_ok_and(|spec| reads(spec, &pipe.topics)));
        let written = written.iter().filter_map(|pipe| Some(reader(pipe, pipe.spec.get().ok()?)));
        let mut config_maps = self
            .config_maps
            .state_filter(|it| it.pipes.iter().any(|file| reads(&file.spec, &file.topics)));
        config_maps.sort_by(|one, other| one.metadata.name.cmp(&other.metadata.name));
        let files =
            config_maps.iter().flat_map(|it| it.pipes.iter().map(|file| (&it.metadata, file)));
        let deployed = files
            .filter(|(_, file)| reads(&file.spec, &file.topics))
            .filter_map(|(child, file)| Some(reader(&*self.owner(child, file)?, &file.spec)));
        let mut readers: Vec<_> = written.chain(deployed).collect();
        readers.sort_by_cached_key(|pipe| id(&pipe.metadata));
        readers.dedup_by(|one, other| one.metadata == other.metadata && one.spec == other.spec);
        readers
    }

    /// Those that encode with one of the policy's subjects, each with only those topics.
    fn ingests(&self, policy: &SchemaPolicySpec, registry: &RegistryConnection) -> Vec<Ingest> {
        let subjects: HashSet<_> = policy.subjects.iter().map(|subject| &subject.name).collect();
        let writer = |stored: Arc<StoredIngest>| {
            let mut spec = stored.spec.get().ok()?.clone();
            spec.topics
                .retain(|it| it.schema.as_ref().is_some_and(|it| subjects.contains(&it.subject)));
            (spec.replicas, spec.pod) = (None, None);
            let theirs = spec.own_registry().or(self.registry(&spec.connection))?;
            let metadata = names_and_annotations(&stored.metadata);
            (!spec.topics.is_empty() && same_registry(&theirs.url, &registry.url))
                .then_some(Ingest { metadata, spec, status: None })
        };
        let mut ingests: Vec<_> = self.ingests.state().into_iter().filter_map(writer).collect();
        ingests.sort_by_cached_key(|ingest| id(&ingest.metadata));
        ingests
    }

    fn owner(&self, child: &ObjectMeta, file: &PipeFile) -> Option<Arc<StoredPipe>> {
        let pipe = self
            .pipes
            .get(&reference(child, names::PIPES.owner_of(child).unwrap_or(&file.name)))?;
        let is_in_pool = pipe.metadata.uid.as_deref() == Some(file.uid());
        (is_in_pool || is_owned_by(child, &pipe.metadata)).then_some(pipe)
    }

    fn registry(&self, connection: &Option<String>) -> Option<&RegistryConnection> {
        let name = connection.as_deref().unwrap_or(DEFAULT_CONNECTION);
        self.connections.named.get(name)?.registry.as_ref()
    }
}

/// A Pipe less what has no bearing on a schema, so that scaling it asks the registry nothing.
fn reader(pipe: &StoredPipe, spec: &PipeSpec) -> Pipe {
    let requests = Vec::new();
    Pipe {
        metadata: names_and_annotations(&pipe.metadata),
        spec: PipeSpec {
            replicas: None,
            suspend: false,
            pod: None,
            pool: None,
            requests,
            ..spec.clone()
        },
        status: None,
    }
}

fn names_and_annotations(resource: &ObjectMeta) -> ObjectMeta {
    let ObjectMeta { name, namespace, annotations, .. } = resource.clone();
    ObjectMeta { name, namespace, annotations, ..Default::default() }
}

/// The oldest sorts first, and one that is only being admitted last. Names settle a tie within one second.
fn seniority(policy: &ObjectMeta) -> impl Ord {
    let created = policy.creation_timestamp.as_ref().map(|time| time.0);
    (created.is_none(), created, &policy.namespace, &policy.name)
}

fn id(resource: &ObjectMeta) -> String {
    let ObjectMeta { namespace, name, .. } = resource;
    format!("{}/{}", namespace.as_deref().unwrap_or_default(), name.as_deref().unwrap_or_default())
}

//! Judges a Pipe offline, and yields one that is fit to run.

mod requests;
mod resolve;
pub(crate) mod rules;
mod sink;
mod source;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use penstock_crds::{ByteSize, KafkaConnection, Pipe, PipeSpec, RegistryConnection};
use penstock_rules::Rules;
pub use source::{Subscription, subscribes_to, topic_pattern};

use crate::{Addresses, Connections, Problems, check_references, checks};

const MIN_MEMORY_BUDGET: usize = 1 << 20;

/// A Pipe that has passed every check that needs no network, with its connections resolved.
#[derive(Clone)]
pub struct ValidatedPipe {
    pub name: String,
    pub namespace: String,
    pub group: String,
    /// The source's cluster, which also holds the dead letters.
    pub kafka: KafkaConnection,
    pub registry: Option<RegistryConnection>,
    /// `source.kafka` and each Kafka sink's `kafka` block are filled in, and their `registry` blocks where there is one.
    pub spec: Arc<PipeSpec>,
    pub rules: Rules,
}

/// What a Pipe needs from outside its manifest.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    pub connections: Connections,
    pub addresses: Addresses,
    /// The operator gives [`Connections::group`]. Without one the Pipe runs in a local group, apart from production's.
    pub group: Option<String>,
}

impl ValidatedPipe {
    /// `namespace/name`.
    pub fn id(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

pub fn namespace_of(metadata: &ObjectMeta) -> &str {
    metadata.namespace.as_deref().unwrap_or("default")
}

/// Every check that needs nothing but the Pipe. Its rules are compiled on the way.
pub fn check_pipe(pipe: &Pipe) -> Result<Rules, Problems> {
    let mut problems = Problems::new();
    let spec = &pipe.spec;
    problems.check(
        "metadata.name",
        checks::object_name(pipe.metadata.name.as_deref().unwrap_or_default()),
    );
    problems.check("metadata.namespace", checks::namespace(namespace_of(&pipe.metadata)));
    source::check(spec, &mut problems);
    sink::check_all(spec, &mut problems);
    requests::check(spec, &mut problems);
    check_references(spec, &mut problems);
    check_size(spec.replicas, spec.memory_budget, &mut problems);
    check_membership(spec, &mut problems);
    let rules = rules::compile(spec, &mut problems);
    problems.finish(rules)
}

pub(crate) fn check_size(replicas: Option<i32>, budget: Option<ByteSize>, problems: &mut Problems) {
    if replicas.is_some_and(i32::is_negative) {
        problems.add("spec.replicas", "must be 0 or more");
    }
    if budget.is_some_and(|budget| budget.0 < MIN_MEMORY_BUDGET) {
        problems.add("spec.memoryBudget", "must be at least 1Mi");
    }
}

fn check_membership(spec: &PipeSpec, problems: &mut Problems) {
    let Some(pool) = &spec.pool else { return };
    problems.check("spec.pool", checks::object_name(pool));
    // The API server fills in `replicas: 1`, which cannot be told from a written one.
    let set = [
        ("replicas", spec.replicas.is_some_and(|replicas| replicas != 1)),
        ("memoryBudget", spec.memory_budget.is_some()),
        ("pod", spec.pod.is_some()),
    ];
    for (field, _) in set.into_iter().filter(|(_, is_set)| *is_set) {
        let message = format!("a Pipe in a pool has none of its own; set it on PipePool {pool}");
        problems.add(format!("spec.{field}"), message);
    }
}

/// Checks a Pipe, and settles its group and connections.
pub fn validate_pipe(pipe: &Pipe, environment: &Environment) -> Result<ValidatedPipe, Problems> {
    let mut problems = Problems::new();
    environment.addresses.check(&mut problems);
    let rules = problems.absorb(check_pipe(pipe));
    let group = resolve::group(pipe, environment, &mut problems);
    let spec = resolve::connections(&pipe.spec, environment, &mut problems);
    let validated = spec.source.kafka.clone().zip(rules).map(|(kafka, rules)| ValidatedPipe {
        name: pipe.metadata.name.clone().unwrap_or_default(),
        namespace: namespace_of(&pipe.metadata).into(),
        group,
        kafka,
        registry: spec.source.registry.clone(),
        spec: Arc::new(spec),
        rules,
    });
    problems.finish(validated)
}

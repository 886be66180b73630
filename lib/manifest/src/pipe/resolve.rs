//! Settles a Pipe's consumer group, and the clusters and registries that it talks to.

use penstock_crds::{Connection, KafkaSink, Pipe, PipeSpec, RegistryConnection};

use super::{Environment, sink};
use crate::{
    Override, Problem, Problems, checks,
    connections::{DEFAULT_CONNECTION, group_under},
    same_cluster,
};

pub(super) fn group(pipe: &Pipe, environment: &Environment, problems: &mut Problems) -> String {
    let Some(group) = &environment.group else {
        if let Some(named) = &pipe.spec.source.group {
            let message = format!(
                "running here would move the offsets of group {named}; pass --group with that name to do so, or with another to try the Pipe out"
            );
            problems.add("spec.source.group", message);
        }
        return group_under("penstock.local", pipe);
    };
    problems.extend(checks::group(group).err().map(|message| Problem::in_file("--group", message)));
    if pipe.spec.source.start_from_group.as_ref() == Some(group) {
        problems.add("spec.source.startFromGroup", "is the Pipe's own group");
    }
    group.clone()
}

impl Environment {
    /// The blocks of the resource whose `connection`, `kafka` and `registry` are under `at`, before the flags replace them.
    pub(crate) fn configured(
        &self,
        name: Option<&str>,
        own: Connection,
        at: &str,
        problems: &mut Problems,
    ) -> Option<Connection> {
        // With --kafka, a manifest that names a connection runs without the chart's values.
        let named = self.connections.get(name).or_else(|unknown| {
            self.addresses.kafka.as_ref().map(|_| Connection::default()).ok_or(unknown)
        });
        let named = problems.check(format!("{at}.connection"), named)?;
        let configured = named.with(self.addresses.drop_additions(own));
        let configured =
            configured.map_err(|(field, why)| problems.add(format!("{at}.{field}"), why)).ok()?;
        if configured.kafka.is_none() && self.addresses.kafka.is_none() {
            let name = name.unwrap_or(DEFAULT_CONNECTION);
            let message = format!(
                "no Kafka cluster: set `kafka` here or under `connections.{name}` in the chart's values, or pass --kafka"
            );
            problems.add(at, message);
        }
        Some(configured)
    }
}

/// The spec with its `kafka` and `registry` blocks filled in.
pub(super) fn connections(
    written: &PipeSpec,
    environment: &Environment,
    problems: &mut Problems,
) -> PipeSpec {
    let mut spec = written.clone();
    let own = Connection { kafka: spec.source.kafka.take(), registry: spec.source.registry.take() };
    let name = spec.source.connection.as_deref();
    let Some(configured) = environment.configured(name, own, "spec.source", problems) else {
        return spec;
    };
    let source = environment.addresses.apply(configured.clone());
    if source.registry.is_none() && spec.source.value.reader_schema.is_some() {
        problems.add(
            "spec.source.value.readerSchema",
            "needs a registry: set `source.registry` or the connection's, or pass --registry",
        );
    }
    if spec.source.value.reader_schema.is_some() && is_glue(&source.registry) {
        let message = "needs a registry with Confluent's API, and this one is AWS Glue";
        problems.add("spec.source.value.readerSchema", message);
    }
    for (index, kafka_sink) in spec
        .sinks
        .iter_mut()
        .enumerate()
        .filter_map(|(index, sink)| Some((index, sink.kafka.as_mut()?)))
    {
        let at = format!("{}.kafka", sink::at(index));
        let Connection { kafka, registry } =
            match sink_connection(kafka_sink, name, &configured, environment) {
                Ok(resolved) => resolved,
                Err((field, message)) => {
                    problems.add(format!("{at}.{field}"), message);
                    continue;
                }
            };
        match (&kafka, &source.kafka) {
            (Some(own), Some(source)) if same_cluster(own, source) => {
                sink::kafka::check_no_loop(kafka_sink, written, &at, problems)
            }
            (None, Some(_)) => {
                problems.add(format!("{at}.connection"), "this connection has no `kafka` block")
            }
            _ => {}
        }
        if registry.is_none() && kafka_sink.schema.is_some() {
            let message =
                "needs a registry: set `registry` here or in the connection, or pass --registry";
            problems.add(format!("{at}.schema"), message);
        }
        if kafka_sink.schema.is_some() && is_glue(&registry) {
            problems.add(
                format!("{at}.schema"),
                "needs a registry with Confluent's API, and this one is AWS Glue",
            );
        }
        (kafka_sink.kafka, kafka_sink.registry) = (kafka, registry);
    }
    (spec.source.kafka, spec.source.registry) = (source.kafka, source.registry);
    spec
}

/// A flag also redirects a sink that shares the source's address, so that a trial run does not write to production.
fn sink_connection(
    sink: &KafkaSink,
    source_name: Option<&str>,
    source: &Connection,
    environment: &Environment,
) -> Result<Connection, (&'static str, String)> {
    let named = match sink.connection.as_deref() {
        None => source.clone(),
        Some(name) if name == source_name.unwrap_or(DEFAULT_CONNECTION) => {
            environment.connections.get(Some(name)).unwrap_or_default()
        }
        name => environment.connections.get(name).map_err(|unknown| ("connection", unknown))?,
    };
    let kafka = sink.own_cluster().or(named.kafka.as_ref());
    let shares_cluster = match (kafka, source.kafka.as_ref()) {
        (Some(own), Some(source)) => same_cluster(own, source),
        (own, source) => own == source,
    };
    let registry = sink.own_registry().or(named.registry.as_ref());
    let shares_registry =
        registry.map(|own| &own.url) == source.registry.as_ref().map(|source| &source.url);
    let mut flags = environment.addresses.clone();
    flags.kafka.take_if(|_| !shares_cluster);
    flags.registry.take_if(|_| !shares_registry);
    let own = Connection { kafka: sink.kafka.clone(), registry: sink.registry.clone() };
    Ok(flags.apply(named.with(flags.drop_additions(own))?))
}

fn is_glue(registry: &Option<RegistryConnection>) -> bool {
    registry.as_ref().is_some_and(|registry| registry.glue.is_some())
}

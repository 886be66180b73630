//! Judges a Pipe as the cluster would run it, and yields all that building its children needs.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use penstock_crds::{
    Address, Description, KafkaConnection, Pipe, PipeSpec, PodSettings, SecretKey,
};
use penstock_manifest::{
    Connections, DEFAULT_CONNECTION, Environment, Problems, secret_refs, validate_pipe,
};
use serde_json::{Value, json};
use url::{Host, Url};

use crate::{Operator, names};

pub const CLAIMS_FOLDER: &str = "/mnt";

#[derive(Debug)]
pub struct Plan {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub group: String,
    /// The source's cluster.
    pub kafka: KafkaConnection,
    /// What the sidecar reads: no `replicas`, `suspend` or `pod`.
    pub spec: PipeSpec,
    pub pod: PodSettings,
    /// Only the connections that the Pipe names, since its namespace can read them.
    pub connections: Value,
    /// Changes exactly when the sidecars must start anew.
    pub revision: String,
    pub mounted: BTreeSet<SecretKey>,
    pub in_environment: BTreeSet<SecretKey>,
    /// A sink is on localhost, so a pod of the Pipe's own would take partitions and deliver nothing.
    pub injected_only: bool,
}

/// On a thread of its own, since compiling a large Pipe's rules would hold up the others.
pub async fn plan(operator: &Arc<Operator>, pipe: Pipe) -> Result<Plan, String> {
    let operator = operator.clone();
    let judged =
        tokio::task::spawn_blocking(move || Plan::new(&pipe, &operator.settings.connections));
    judged
        .await
        .map_err(|_| "validation failed unexpectedly")?
        .map_err(|problems| problems.to_string())
}

impl Plan {
    pub fn new(pipe: &Pipe, connections: &Connections) -> Result<Self, Problems> {
        let pod = pipe.spec.pod.clone().unwrap_or_default();
        let environment = Environment {
            connections: connections.clone(),
            group: Some(connections.group(pipe)),
            ..Default::default()
        };
        let mut problems = check_pod(&pipe.spec, &pod);
        let validated = problems.absorb(validate_pipe(pipe, &environment));
        let validated = problems.finish(validated)?;

        let for_sidecar = |spec: &PipeSpec| PipeSpec {
            replicas: None,
            suspend: false,
            pod: None,
            ..spec.clone()
        };
        let (spec, resolved) = (for_sidecar(&pipe.spec), for_sidecar(&validated.spec));
        let connections = named_connections(&spec, connections);
        let pod_template = PodSettings { disruption_budget: None, ..pod.clone() };
        let from_secret = pod.env.iter().filter_map(|variable| variable.value_from.as_ref());
        Ok(Self {
            name: validated.name,
            namespace: validated.namespace,
            uid: pipe.metadata.uid.clone().unwrap_or_default(),
            revision: names::digest(json!([resolved, pod_template, validated.group]).to_string()),
            group: validated.group,
            kafka: validated.kafka,
            mounted: secret_refs(&resolved).into_iter().map(|(_, key)| key).collect(),
            in_environment: from_secret.map(|reference| reference.secret_key_ref.clone()).collect(),
            injected_only: spec.sinks.iter().any(|sink| matches!(sink.describe().address, Address::Endpoint(url) if is_loopback(url))),
spec,
            pod,
            connections,
        })
    }
}

fn check_pod(spec: &PipeSpec, pod: &PodSettings) -> Problems {
    let mut problems = Problems::new();
    if pod.priority_class_name.as_ref().is_some_and(|class| class.starts_with("system-")) {
        problems.add(
            "spec.pod.priorityClassName",
            "the system- classes are for the cluster's own pods",
        );
    }
    for (index, sink) in spec.sinks.iter().enumerate() {
        let Description { field, address: Address::Storage(url), .. } = sink.describe() else {
            continue;
        };
        let Some(url) = Url::parse(url).ok().filter(|url| url.scheme() == "file") else { continue };
        let on_claim = |claim: &String| {
            Path::new(url.path()).starts_with(Path::new(CLAIMS_FOLDER).join(claim))
        };
        if !pod.volume_claims.iter().any(on_claim) {
            let message = format!(
                "files there would vanish with the pod; list a claim in `pod.volumeClaims`, and write under file://{CLAIMS_FOLDER}/<claim>"
            );
            problems.add(format!("spec.sinks[{index}].{field}.url"), message);
        }
    }
    problems
}

fn named_connections(spec: &PipeSpec, connections: &Connections) -> Value {
    let of_sinks = spec.sinks.iter().filter_map(|sink| sink.kafka.as_ref()?.connection.as_deref());
    let names = of_sinks.chain([spec.source.connection.as_deref().unwrap_or(DEFAULT_CONNECTION)]);
    let named: BTreeMap<_, _> =
        names.filter_map(|name| connections.named.get_key_value(name)).collect();
    json!({"connections": named})
}

fn is_loopback(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    })
}

//! Judges a Pipe as the cluster would run it, and yields all that building its children needs.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use penstock_crds::{
    Address, Description, KafkaConnection, Pipe, PipeSpec, PodSettings, Request, RequestState,
    RequestStatus, Sink,
};
use penstock_manifest::{Connections, DEFAULT_CONNECTION, Environment, Problems, validate_pipe};
use serde_json::{Value, json};
use url::{Host, Url};

use crate::{
    Operator, names,
    resources::{StoredPipe, StoredPool},
    secrets::Keys,
    workload::{CLAIMS_FOLDER, check_pod, for_template},
};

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
    pub mounted: Keys,
    /// A sink is on localhost, so a pod of the Pipe's own would take partitions and deliver nothing.
    pub injected_only: bool,
}

/// On a thread of its own, since compiling a large Pipe's rules would hold up the others.
pub async fn plan(operator: &Arc<Operator>, stored: Arc<StoredPipe>) -> Result<Plan, String> {
    let (operator, pipe) = (operator.clone(), stored.parsed()?);
    check_request_ids(&pipe.spec, &stored.status.requests).map_err(|found| found.to_string())?;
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
        let mut problems = check_pod(&pod);
        let on_localhost = |sink: &Sink| matches!(sink.describe().address, Address::Endpoint(url) if is_loopback(url));
        let injected_only = pipe.spec.sinks.iter().any(on_localhost);
        match pipe.spec.pool {
            Some(_) if injected_only => problems.add(
                "spec.pool",
                "a sink is on localhost, and no application runs in a pool's pods",
            ),
            // Its claims are the pool's, which may be applied later.
            Some(_) => {}
            None => problems.extend(check_claims(&pipe.spec, &pod, "`pod.volumeClaims`")),
        }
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
        let uid = pipe.metadata.uid.clone().unwrap_or_default();
        // A pool's pods have the chart's connections, and are replaced when those change.
        let mut revised = match spec.pool {
            Some(_) => json!([spec, uid]),
            None => json!([resolved, for_template(&pod), validated.group]),
        };
        if spec.pool.is_some() {
            revised.sort_all_objects();
        }
        Ok(Self {
            name: validated.name,
            namespace: validated.namespace,
            uid,
            revision: names::digest(revised.to_string()),
            group: validated.group,
            kafka: validated.kafka,
            mounted: Keys::of(&resolved),
            injected_only,
            spec,
            pod,
            connections,
        })
    }
}

/// Another request under the id of one that has ended would never be carried out, though status said it was.
pub fn check_request_ids(spec: &PipeSpec, known: &[RequestStatus]) -> Result<(), Problems> {
    let mut problems = Problems::new();
    for (index, request) in spec.requests.iter().enumerate() {
        let ended =
            known.iter().find(|it| it.id == request.id && it.state != RequestState::Pending);
        if ended.and_then(|it| it.digest.as_ref()).is_some_and(|it| *it != request_digest(request))
        {
            let message = format!(
                "`{}` was the id of another request, which has ended; give this one a new id",
                request.id
            );
            problems.add(format!("spec.requests[{index}].id"), message);
        }
    }
    problems.into_result(())
}

pub fn request_digest(request: &Request) -> String {
    let mut body = json!(request);
    body.sort_all_objects();
    names::digest(body.to_string())
}

pub fn check_claims_of_pool(plan: &Plan, pool: &StoredPool) -> Result<(), Problems> {
    let pod = pool.spec.get().ok().and_then(|spec| spec.pod.clone()).unwrap_or_default();
    check_claims(&plan.spec, &pod, "the pool's `pod.volumeClaims`").into_result(())
}

fn check_claims(spec: &PipeSpec, pod: &PodSettings, claims: &str) -> Problems {
    let mut problems = Problems::new();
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
                "files there would vanish with the pod; list a claim in {claims}, and write under file://{CLAIMS_FOLDER}/<claim>"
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

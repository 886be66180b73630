//! A Pipe's files, and the pods of one that has its own.

use penstock_crds::{API_VERSION, Address, PipeSpec, RequestState, StoreKind, member::Member};
use serde_json::{Value, json};

use super::{past, validate::Plan};
use crate::{
    PodDefaults, names,
    pool::Offer,
    resources::{PipeFile, StoredPipe},
    workload::{self, CONFIG_FOLDER, Parent, Process, Usual, Volume, Workload, literal},
};

/// Azure's webhook gives a service account's identity only to pods with this label.
const AZURE_IDENTITY: &str = "azure.workload.identity/use";

/// The contents of the ConfigMap of its own pods.
pub fn files(plan: &Plan, stored: &StoredPipe) -> Value {
    let pipe = json!({
        "apiVersion": API_VERSION,
        "kind": "Pipe",
        "metadata": {"name": plan.name, "namespace": plan.namespace},
        "spec": without_ended_requests(plan, stored),
    });
    json!({
        names::PIPE_FILE: format!("{pipe:#}\n"),
        names::PAST_FILE: format!("{:#}\n", json!(past::of(stored))),
        names::CONNECTIONS_FILE: format!("{:#}\n", plan.connections),
    })
}

/// What its pool's pods are to be given.
pub fn offer(plan: &Plan, stored: &StoredPipe) -> Offer {
    let member = Member {
        name: plan.name.clone(),
        namespace: plan.namespace.clone(),
        revision: plan.revision.clone(),
        spec: without_ended_requests(plan, stored),
        past: past::of(stored),
    };
    let mounts = plan.mounted.folders();
    Offer { file: PipeFile::of_member(&plan.uid, member).into(), mounts }
}

pub fn workload<'a>(
    plan: &'a Plan,
    pipe: Parent,
    chart: &PodDefaults,
    environment: String,
    is_displaced: bool,
) -> Workload<'a> {
    let process = Process {
        arguments: vec![
            format!("{CONFIG_FOLDER}/{}", names::PIPE_FILE),
            format!("--connections={CONFIG_FOLDER}/{}", names::CONNECTIONS_FILE),
            format!("--past={CONFIG_FOLDER}/{}", names::PAST_FILE),
            format!("--group={}", literal(&plan.group)),
        ],
        revision: plan.revision.clone(),
        environment,
        volumes: Volume::of_keys(&plan.mounted).into_iter().collect(),
        usual: Usual::for_budget(plan.spec.memory_budget(), &chart.resources),
        readiness: "/readyz/kafka",
    };
    let mut template = pipe.template(process, &plan.pod, chart);
    if plan.pod.service_account_name.is_some() && writes_to_azure(&plan.spec) {
        template["metadata"]["labels"][AZURE_IDENTITY] = "true".into();
    }
    let template_only = plan.injected_only.then_some(names::TEMPLATE_ONLY);
    Workload {
        settings: &plan.pod,
        template,
        spec: json!([plan.spec, workload::for_template(&plan.pod)]),
        is_urgent: false,
        kept_empty: is_displaced.then_some(names::DISPLACED).or(template_only),
    }
}

fn writes_to_azure(spec: &PipeSpec) -> bool {
    let mut addresses = spec.sinks.iter().map(|sink| sink.describe().address);
    addresses.any(
        |it| matches!(it, Address::Storage(url) if StoreKind::of(url) == Some(StoreKind::Azure)),
    )
}

fn without_ended_requests(plan: &Plan, stored: &StoredPipe) -> PipeSpec {
    let (mut spec, seen) = (plan.spec.clone(), &stored.status.requests);
    spec.requests.retain(|request| {
        !seen.iter().any(|seen| seen.id == request.id && seen.state != RequestState::Pending)
    });
    spec
}

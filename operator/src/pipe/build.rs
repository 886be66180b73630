//! A Pipe's children, as the documents that server-side apply takes.

use std::collections::BTreeMap;

use penstock_crds::{API_VERSION, Amounts, RequestState, SecretKey};
use serde_json::{Value, json};

use super::{
    past,
    validate::{CLAIMS_FOLDER, Plan},
};
use crate::{
    PodDefaults,
    names::{self, VOLUME_PREFIX},
    resources::StoredPipe,
};

/// The user of the image.
pub const USER: u32 = 65532;
const CONFIG_FOLDER: &str = "/etc/penstock";
const SECRETS_FOLDER: &str = "/var/run/penstock/secrets";
/// What the sidecar needs beside its budget.
const BASE_MEBIBYTES: usize = 64;
/// The sidecar drains for at most 25 s.
const GRACE_SECONDS: u32 = 35;

/// Each revision has its own ConfigMap, so that a pod never reads a Pipe that its mounts were not made for.
pub fn config_map(plan: &Plan, stored: &StoredPipe) -> Value {
    let requests = &stored.status.requests;
    let mut spec = plan.spec.clone();
    spec.requests.retain(|request| {
        !requests.iter().any(|seen| seen.id == request.id && seen.state != RequestState::Pending)
    });
    let pipe = json!({
        "apiVersion": API_VERSION,
        "kind": "Pipe",
        "metadata": {"name": plan.name, "namespace": plan.namespace},
        "spec": spec,
    });
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": metadata(plan, &names::config_map(&plan.name, &plan.revision)),
        "data": {
            names::PIPE_FILE: format!("{pipe:#}\n"),
            names::PAST_FILE: format!("{:#}\n", json!(past::of(stored))),
            "connections.json": format!("{:#}\n", plan.connections),
        },
    })
}

pub fn deployment(
    plan: &Plan,
    defaults: &PodDefaults,
    replicas: i32,
    environment_digest: &str,
) -> Value {
    let mut metadata = metadata(plan, &names::child(&plan.name));
    if plan.injected_only {
        metadata["annotations"][names::TEMPLATE_ONLY] = "true".into();
    }
    let strategy = if plan.pod.volume_claims.is_empty() {
        json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}})
    } else {
        // A new pod on another node could not attach a ReadWriteOnce volume while the old one holds it.
        json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}})
    };
    let (mut pod_labels, mut annotations) =
        (defaults.pod_labels.clone(), defaults.pod_annotations.clone());
    pod_labels.extend(labels(plan));
    annotations.extend(
        [
            (names::PIPE, plan.name.as_str()),
            (names::REVISION, &plan.revision),
            (names::ENVIRONMENT, environment_digest),
            (names::PORT, &names::DEFAULT_PORT.to_string()),
        ]
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (name.to_owned(), value.to_owned())),
    );
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": metadata,
        "spec": {
            "replicas": if plan.injected_only { 0 } else { replicas },
            "revisionHistoryLimit": 0,
            "strategy": strategy,
            "selector": {"matchLabels": labels(plan)},
            "template": {"metadata": {"labels": pod_labels, "annotations": annotations}, "spec": pod(plan, defaults)},
        },
    })
}

pub fn displace(deployment: &mut Value) {
    deployment["spec"]["replicas"] = 0.into();
    deployment["metadata"]["annotations"][names::DISPLACED] = "true".into();
}

pub fn budget(plan: &Plan) -> Option<Value> {
    let mut spec = json!(plan.pod.disruption_budget.as_ref()?);
    spec["selector"] = json!({"matchLabels": labels(plan)});
    // Else a Pipe that cannot start would block every node drain.
    spec["unhealthyPodEvictionPolicy"] = "AlwaysAllow".into();
    let metadata = metadata(plan, &names::child(&plan.name));
    Some(
        json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}),
    )
}

/// A process's environment never changes, so a rotated value there must replace the pods.
/// The digest is salted, and far shorter than a key, so it does not give one away.
pub fn environment_digest(plan: &Plan, values: &BTreeMap<SecretKey, Vec<u8>>) -> String {
    let used: Vec<_> = plan.in_environment.iter().filter_map(|key| values.get(key)).collect();
    if used.is_empty() { String::new() } else { names::digest(json!([plan.uid, used]).to_string()) }
}

pub fn listen_argument(port: u16) -> String {
    format!("--listen=0.0.0.0:{port}")
}

fn labels(plan: &Plan) -> BTreeMap<String, String> {
    [
        (names::MANAGED_BY.into(), names::MANAGER.into()),
        (names::PIPE.into(), names::short_name(&plan.name)),
    ]
    .into()
}

fn metadata(plan: &Plan, name: &str) -> Value {
    json!({
        "name": name,
        "namespace": plan.namespace,
        "labels": labels(plan),
        "annotations": {names::PIPE: plan.name},
        "ownerReferences": [
            {"apiVersion": API_VERSION, "kind": "Pipe", "name": plan.name, "uid": plan.uid, "controller": true},
        ],
    })
}

fn pod(plan: &Plan, defaults: &PodDefaults) -> Value {
    let settings = &plan.pod;
    let (volumes, mounts): (Vec<_>, Vec<_>) = volumes(plan).into_iter().unzip();
    let mut spread = json!(settings.topology_spread_constraints);
    for constraint in
        spread.as_array_mut().into_iter().flatten().filter(|each| each["labelSelector"].is_null())
    {
        constraint["labelSelector"] = json!({"matchLabels": labels(plan)});
    }
    let volume_owner = json!({"fsGroup": USER, "fsGroupChangePolicy": "OnRootMismatch"});
    without_unset(json!({
        "containers": [container(plan, defaults, mounts)],
        "volumes": volumes,
        "imagePullSecrets": defaults.pull_secrets.iter().map(|name| json!({"name": name})).collect::<Value>(),
        "securityContext": (!settings.volume_claims.is_empty()).then_some(volume_owner),
        "serviceAccountName": settings.service_account_name.as_deref().unwrap_or("default"),
        "automountServiceAccountToken": false,
        // A Service named `penstock` would otherwise set PENSTOCK_ variables.
        "enableServiceLinks": false,
        "terminationGracePeriodSeconds": GRACE_SECONDS,
        "nodeSelector": settings.node_selector,
        "tolerations": settings.tolerations,
        "affinity": settings.affinity,
        "topologySpreadConstraints": spread,
        "priorityClassName": settings.priority_class_name,
    }))
}

fn container(plan: &Plan, defaults: &PodDefaults, mounts: Vec<Value>) -> Value {
    let variables = plan.pod.env.iter().map(|variable| {
        let value = variable.value.as_deref().map(literal);
        without_unset(
            json!({"name": variable.name, "value": value, "valueFrom": variable.value_from}),
        )
    });
    let of_chart =
        defaults.env.iter().map(|(name, value)| json!({"name": name, "value": literal(value)}));
    let log_format = json!({"name": "PENSTOCK_LOG_FORMAT", "value": "json"});
    let probe = |path| json!({"path": path, "port": names::CONTAINER});
    json!({
        "name": names::CONTAINER,
        "image": defaults.image,
        "imagePullPolicy": defaults.pull_policy,
        "args": [
            "run",
            format!("{CONFIG_FOLDER}/{}", names::PIPE_FILE),
            format!("--connections={CONFIG_FOLDER}/connections.json"),
            format!("--past={CONFIG_FOLDER}/{}", names::PAST_FILE),
            format!("--group={}", literal(&plan.group)),
            format!("--secrets-dir={SECRETS_FOLDER}"),
            listen_argument(names::DEFAULT_PORT),
        ],
        "env": variables.chain(of_chart).chain([log_format]).collect::<Value>(),
        "ports": [{"name": names::CONTAINER, "containerPort": names::DEFAULT_PORT}],
        "readinessProbe": {"httpGet": probe("/readyz"), "periodSeconds": 3, "timeoutSeconds": 5},
        "livenessProbe": {"httpGet": probe("/healthz"), "timeoutSeconds": 5, "failureThreshold": 6},
        "resources": resources(plan),
        "securityContext": {
            "runAsNonRoot": true,
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": mounts,
    })
}

/// Defaults apply to a resource only if the Pipe says nothing of it, so that no default request exceeds its limit.
fn resources(plan: &Plan) -> Value {
    let written = &plan.pod.resources;
    let says = |amount: fn(&Amounts) -> bool| amount(&written.requests) || amount(&written.limits);
    let mut resources = json!({"requests": written.requests, "limits": written.limits});
    if !says(|amounts| amounts.cpu.is_some()) {
        resources["requests"]["cpu"] = "50m".into();
    }
    if !says(|amounts| amounts.memory.is_some()) {
        let usual = plan.spec.memory_budget().div_ceil(1 << 20) + BASE_MEBIBYTES;
        resources["requests"]["memory"] = format!("{usual}Mi").into();
        // Room for a decompressed fetch from each broker, which the budget does not count.
        resources["limits"]["memory"] = format!("{}Mi", usual * 3).into();
    }
    without_unset(resources)
}

/// Each volume with its mount.
fn volumes(plan: &Plan) -> Vec<(Value, Value)> {
    let volume = |name: &str, kind: &str, source: Value, path: &str| {
        let name = format!("{VOLUME_PREFIX}{name}");
        let read_only = kind != "persistentVolumeClaim";
        (
            json!({"name": name, kind: source}),
            json!({"name": name, "mountPath": path, "readOnly": read_only}),
        )
    };
    let config_map = json!({"name": names::config_map(&plan.name, &plan.revision)});
    let mut volumes = vec![volume("config", "configMap", config_map, CONFIG_FOLDER)];
    if !plan.mounted.is_empty() {
        let sources = plan.mounted.iter().map(|SecretKey { name, key }| {
            json!({"secret": {"name": name, "items": [{"key": key, "path": format!("{name}/{key}")}]}})
        });
        volumes.push(volume(
            "secrets",
            "projected",
            json!({"sources": sources.collect::<Value>()}),
            SECRETS_FOLDER,
        ));
    }
    volumes.extend(plan.pod.volume_claims.iter().enumerate().map(|(index, claim)| {
        let path = format!("{CLAIMS_FOLDER}/{claim}");
        volume(
            &format!("claim-{index}"),
            "persistentVolumeClaim",
            json!({"claimName": claim}),
            &path,
        )
    }));
    volumes
}

/// Kubernetes would expand `$(NAME)` in an argument or a variable.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

fn without_unset(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !(value.is_null() || *value == json!([]) || *value == json!({})));
    }
    object
}

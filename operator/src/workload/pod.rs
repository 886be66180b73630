//! The template of a resource's pods, from its `pod` settings and the chart's.

use std::collections::BTreeMap;

use kube::core::ObjectMeta;
use penstock_crds::{API_VERSION, ConfigMapKey, PodSettings, SecretKey, VariableName};
use penstock_manifest::{CONFIG_MAPS_FOLDER, Problems};
use serde_json::{Value, json};

use super::resources::{self, Usual};
use crate::{
    PodDefaults,
    names::{self, Kind, VOLUME_PREFIX},
    secrets::Keys,
};

/// The user of the image.
pub const USER: u32 = 65532;
pub const CONFIG_FOLDER: &str = "/etc/penstock";
pub const CLAIMS_FOLDER: &str = "/mnt";
const SECRETS_FOLDER: &str = "/var/run/penstock/secrets";
/// The process drains for at most 25 s.
const GRACE_SECONDS: u32 = 35;

/// A resource, as its children name it.
#[derive(Clone, Copy)]
pub struct Parent<'a> {
    pub kind: Kind,
    pub metadata: &'a ObjectMeta,
}

/// What a kind of resource decides about its pods.
pub struct Process {
    /// Those of `penstock run`, but for `--secrets-dir` and `--listen`.
    pub arguments: Vec<String>,
    /// Names the ConfigMap that is mounted at [`CONFIG_FOLDER`]. See [`Parent::config_map`].
    pub revision: String,
    /// From [`Pass::check_secrets`](super::Pass::check_secrets).
    pub environment: String,
    pub volumes: Vec<Volume>,
    pub usual: Usual,
    /// The path of the readiness probe. An old pod is stopped only once a new one is ready.
    pub readiness: &'static str,
}

pub struct Volume {
    name: String,
    kind: &'static str,
    source: Value,
    path: String,
}

impl Volume {
    pub fn new(name: &str, kind: &'static str, source: Value, path: &str) -> Self {
        Self { name: format!("{VOLUME_PREFIX}{name}"), kind, source, path: path.to_owned() }
    }

    /// These keys and no others. The pod does not start while one is missing.
    pub fn of_keys(keys: &Keys) -> Option<Self> {
        let secrets = keys.secrets.iter().map(|SecretKey { name, key }| {
            json!({"secret": {"name": name, "items": [{"key": key, "path": format!("{name}/{key}")}]}})
        });
        let config_maps = keys.config_maps.iter().map(|ConfigMapKey { name, key }| {
            let path = format!("{CONFIG_MAPS_FOLDER}/{name}/{key}");
            json!({"configMap": {"name": name, "items": [{"key": key, "path": path}]}})
        });
        let source = json!({"sources": secrets.chain(config_maps).collect::<Value>()});
        (!keys.is_empty()).then(|| Self::new("secrets", "projected", source, SECRETS_FOLDER))
    }

    /// Whatever keys a Secret or ConfigMap has or gets, by one of [`Keys::folders`]. The pod starts without it.
    pub fn of_folder(folder: &str) -> Self {
        let (kind, source) = match folder.split_once('/') {
            Some((CONFIG_MAPS_FOLDER, name)) => {
                ("configMap", json!({"name": name, "optional": true}))
            }
            _ => ("secret", json!({"secretName": folder, "optional": true})),
        };
        let path = format!("{SECRETS_FOLDER}/{folder}");
        Self::new(&format!("secret-{}", names::digest(folder)), kind, source, &path)
    }
}

/// What the CRD's schema cannot refuse in `spec.pod`.
pub fn check_pod(settings: &PodSettings) -> Problems {
    let mut problems = Problems::new();
    if settings.priority_class_name.as_ref().is_some_and(|class| class.starts_with("system-")) {
        problems.add(
            "spec.pod.priorityClassName",
            "the system- classes are for the cluster's own pods",
        );
    }
    resources::check(&settings.resources, &mut problems);
    problems
}

/// The settings that the pods must be replaced for.
pub fn for_template(settings: &PodSettings) -> PodSettings {
    PodSettings { disruption_budget: None, ..settings.clone() }
}

impl<'a> Parent<'a> {
    pub fn name(&self) -> &'a str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &'a str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn child_name(&self) -> String {
        self.kind.child(self.name())
    }

    /// Each revision has its own ConfigMap, so that a pod never reads files that its mounts were not made for.
    pub fn config_map(&self, revision: &str) -> String {
        format!("{}-{revision}", self.child_name())
    }

    /// Those of its children, which also select its own pods.
    pub fn labels(&self) -> BTreeMap<String, String> {
        [
            (names::MANAGED_BY.into(), names::MANAGER.into()),
            (self.kind.label.into(), names::short_name(self.name())),
        ]
        .into()
    }

    /// The metadata of its child of this name.
    pub fn child(&self, name: &str) -> Value {
        let (kind, uid) = (self.kind, &self.metadata.uid);
        json!({
            "name": name,
            "namespace": self.namespace(),
            "labels": self.labels(),
            "annotations": {kind.label: self.name()},
            "ownerReferences": [
                {"apiVersion": API_VERSION, "kind": kind.name, "name": self.name(), "uid": uid, "controller": true},
            ],
        })
    }

    pub fn template(&self, process: Process, own: &PodSettings, chart: &PodDefaults) -> Value {
        let mut labels = chart.pod_labels.clone();
        let copied = self.metadata.labels.iter().flatten();
        let copied = copied.filter(|(name, _)| chart.copy_labels.contains(name));
        labels.extend(copied.map(|(name, value)| (name.clone(), value.clone())));
        labels.extend(self.labels());
        let mut annotations = chart.pod_annotations.clone();
        annotations.extend(
            [
                (self.kind.label, self.name()),
                (names::REVISION, &process.revision),
                (names::ENVIRONMENT, &process.environment),
                (names::IMAGE, &chart.image),
                (names::PORT, &names::DEFAULT_PORT.to_string()),
            ]
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| (name.to_owned(), value.to_owned())),
        );
        json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": self.pod(process, own, chart)})
    }

    /// Amazon MSK counts the session's name as part of the principal, and CloudTrail shows it. STS takes 64 characters.
    fn role_session_name(&self) -> String {
        format!("{}.{}", self.namespace(), self.name()).chars().take(64).collect()
    }

    fn pod(&self, mut process: Process, own: &PodSettings, chart: &PodDefaults) -> Value {
        let config_map = json!({"name": self.config_map(&process.revision)});
        process.volumes.insert(0, Volume::new("config", "configMap", config_map, CONFIG_FOLDER));
        process.volumes.extend(own.volume_claims.iter().enumerate().map(|(index, claim)| {
            let (name, path) = (format!("claim-{index}"), format!("{CLAIMS_FOLDER}/{claim}"));
            Volume::new(&name, "persistentVolumeClaim", json!({"claimName": claim}), &path)
        }));
        let volumes = process.volumes.iter().map(|it| json!({"name": it.name, it.kind: it.source}));
        let mut spread =
            json!(or(&own.topology_spread_constraints, &chart.topology_spread_constraints));
        for constraint in spread.as_array_mut().into_iter().flatten() {
            if constraint["labelSelector"].is_null() {
                constraint["labelSelector"] = json!({"matchLabels": self.labels()});
            }
        }
        let volume_owner = json!({"fsGroup": USER, "fsGroupChangePolicy": "OnRootMismatch"});
        let sets_owner = !own.volume_claims.is_empty() && chart.set_fs_group != Some(false);
        without_unset(json!({
            "containers": [container(&process, own, chart, &self.role_session_name())],
            "volumes": volumes.collect::<Value>(),
            "imagePullSecrets": chart.pull_secrets.iter().map(|name| json!({"name": name})).collect::<Value>(),
            "securityContext": sets_owner.then_some(volume_owner),
            "serviceAccountName": own.service_account_name.as_deref().unwrap_or("default"),
            "automountServiceAccountToken": false,
            // A Service named `penstock` would otherwise set PENSTOCK_ variables.
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            "nodeSelector": or(&own.node_selector, &chart.node_selector),
            "tolerations": or(&own.tolerations, &chart.tolerations),
            "affinity": or(&own.affinity, &chart.affinity),
            "topologySpreadConstraints": spread,
            "priorityClassName": or(&own.priority_class_name, &chart.priority_class_name).as_ref().filter(|it| !it.is_empty()),
        }))
    }
}

fn container(process: &Process, own: &PodSettings, chart: &PodDefaults, session: &str) -> Value {
    let variables = own.env.iter().map(|variable| {
        let value = variable.value.as_deref().map(literal);
        without_unset(
            json!({"name": variable.name, "value": value, "valueFrom": variable.value_from}),
        )
    });
    let of_chart =
        chart.env.iter().map(|(name, value)| json!({"name": name, "value": literal(value)}));
    let names_session = own.env.iter().any(|it| it.name == VariableName::RoleSessionName);
    let session =
        (!names_session).then(|| json!({"name": VariableName::RoleSessionName, "value": session}));
    let log_format = json!({"name": "PENSTOCK_LOG_FORMAT", "value": "json"});
    let probe = |path| json!({"path": path, "port": names::CONTAINER});
    let mut arguments = vec!["run".to_owned()];
    arguments.extend(process.arguments.iter().cloned());
    arguments
        .extend([format!("--secrets-dir={SECRETS_FOLDER}"), listen_argument(names::DEFAULT_PORT)]);
    let mounts = process.volumes.iter().map(|it| {
        json!({"name": it.name, "mountPath": it.path, "readOnly": it.kind != "persistentVolumeClaim"})
    });
    json!({
        "name": names::CONTAINER,
        "image": chart.image,
        "imagePullPolicy": chart.pull_policy,
        "args": arguments,
        "env": variables.chain(of_chart).chain(session).chain([log_format]).collect::<Value>(),
        "ports": [{"name": names::CONTAINER, "containerPort": names::DEFAULT_PORT}],
        "readinessProbe": {"httpGet": probe(process.readiness), "periodSeconds": 3, "timeoutSeconds": 5},
        "livenessProbe": {"httpGet": probe("/healthz"), "timeoutSeconds": 5, "failureThreshold": 6},
        "resources": resources::of(&own.resources, &process.usual),
        "securityContext": {
            "runAsNonRoot": true,
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": mounts.collect::<Value>(),
    })
}

pub fn listen_argument(port: u16) -> String {
    format!("--listen=0.0.0.0:{port}")
}

/// Kubernetes would expand `$(NAME)` in an argument or a variable.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

/// A field that the resource sets replaces the chart's whole.
fn or<'a, T: Default + PartialEq>(own: &'a T, chart: &'a T) -> &'a T {
    if *own == T::default() { chart } else { own }
}

fn without_unset(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !(value.is_null() || *value == json!([]) || *value == json!({})));
    }
    object
}

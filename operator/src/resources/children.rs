//! Kubernetes' resources, cut down to the fields that the operator reads.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::{apps::v1 as apps, core::v1 as core, policy::v1 as policy};
use kube::{
    Resource, ResourceExt,
    core::{ObjectMeta, PartialObjectMeta},
};
use penstock_crds::{PipeSpec, member::Member};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::Topics;
use crate::names;

pub type Service = PartialObjectMeta<k8s_openapi::api::core::v1::Service>;
pub type Budget = PartialObjectMeta<policy::PodDisruptionBudget>;

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = core::ConfigMap)]
pub struct ConfigMap {
    pub metadata: ObjectMeta,
    /// The one of a Pipe's own pods, or some of a pool's.
    #[serde(default, rename = "data", deserialize_with = "pipe_files")]
    pub pipes: Vec<Arc<PipeFile>>,
}

/// One revision of a Pipe, as its pods read it.
#[derive(Debug, Deserialize)]
pub struct PipeFile {
    #[serde(skip)]
    pub key: String,
    /// This, `revision` and `text` are set only in a pool.
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub revision: String,
    #[serde(skip)]
    pub text: String,
    pub spec: PipeSpec,
    #[serde(skip)]
    pub topics: Topics,
}

impl PipeFile {
    /// It is named for the Pipe's uid, so that a new Pipe of the same name does not inherit it.
    pub fn of_member(uid: &str, member: Member) -> Self {
        let (key, text) = (format!("{uid}.json"), json!(member).to_string());
        let Member { name, revision, spec, .. } = member;
        Self { key, name, revision, text, spec, topics: Topics::default() }
    }

    pub fn uid(&self) -> &str {
        self.key.trim_end_matches(".json")
    }
}

fn pipe_files<'de, D: Deserializer<'de>>(data: D) -> Result<Vec<Arc<PipeFile>>, D::Error> {
    let files = Option::<BTreeMap<String, String>>::deserialize(data)?;
    let read = |(key, text): (String, String)| {
        let file: PipeFile = serde_json::from_str(&text).ok()?;
        match file.name.is_empty() {
            true => (key == names::PIPE_FILE).then(|| Arc::new(file)),
            false => Some(Arc::new(PipeFile { key, text, ..file })),
        }
    };
    Ok(files.into_iter().flatten().filter_map(read).collect())
}

#[derive(Clone, Debug, Default, Deserialize, Resource)]
#[resource(inherit = apps::Deployment)]
pub struct Deployment {
    pub metadata: ObjectMeta,
    pub spec: DeploymentSpec,
    #[serde(default)]
    pub status: apps::DeploymentStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct DeploymentSpec {
    pub replicas: i32,
    #[serde(default)]
    template: Template,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Template {
    metadata: ObjectMeta,
}

impl Deployment {
    pub fn pod_annotation(&self, name: &str) -> Option<&String> {
        self.spec.template.metadata.annotations.as_ref()?.get(name)
    }

    /// Whether this is the template that the operator last gave it.
    pub fn has_template(&self, template: &Value) -> bool {
        self.annotations().get(names::TEMPLATE) == Some(&names::digest(template.to_string()))
    }

    /// The value of its label [`names::UPGRADE`].
    pub fn trial(&self) -> Option<usize> {
        self.labels().get(names::UPGRADE)?.parse().ok()
    }

    /// Whether its status is of its present spec.
    pub fn is_observed(&self) -> bool {
        self.status.observed_generation >= self.metadata.generation
    }

    /// Why a pod could not be created.
    pub fn refusal(&self) -> Option<&str> {
        let mut conditions = self.status.conditions.iter().flatten();
        conditions
            .find(|it| it.type_ == "ReplicaFailure" && it.status == "True")?
            .message
            .as_deref()
    }

    /// Whether its rollout has made no progress for ten minutes.
    pub fn is_overdue(&self) -> bool {
        let mut conditions = self.status.conditions.iter().flatten();
        self.is_observed()
            && conditions.any(|it| it.reason.as_deref() == Some("ProgressDeadlineExceeded"))
    }

    /// Whether it stays at no pods, whatever the Pipe's `replicas`.
    pub fn is_kept_empty(&self) -> bool {
        [names::TEMPLATE_ONLY, names::DISPLACED]
            .iter()
            .any(|it| self.annotations().contains_key(*it))
    }

    /// Whether every pod that it wants is of the newest template and ready, and there is no other.
    pub fn is_rolled_out(&self) -> bool {
        let (status, wanted) = (&self.status, self.spec.replicas);
        let counts = [status.replicas, status.updated_replicas, status.ready_replicas];
        // With no pods wanted or had, there is nothing for the Deployment's controller to notice.
        let noticed = wanted == 0 || self.is_observed();
        noticed && counts.iter().all(|count| count.unwrap_or(0) == wanted)
    }
}

/// One of the operator's own pods, or an application's that asks for a sidecar.
#[derive(Clone, Debug, Default, Deserialize, Resource)]
#[resource(inherit = core::Pod)]
pub struct Pod {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: PodSpec,
    #[serde(default)]
    pub status: core::PodStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PodSpec {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub node_selector: Value,
    pub affinity: Value,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Container {
    name: String,
    image: String,
    pub resources: core::ResourceRequirements,
}

impl Pod {
    /// That of its injected sidecar.
    pub fn image(&self) -> Option<&str> {
        let sidecar = self.spec.init_containers.iter().find(|it| it.name == names::CONTAINER)?;
        Some(self.annotations().get(names::IMAGE).unwrap_or(&sidecar.image))
    }

    /// Why no node fits it.
    pub fn unschedulable(&self) -> Option<&str> {
        let mut conditions = self.status.conditions.iter().flatten();
        conditions.find(|it| it.reason.as_deref() == Some("Unschedulable"))?.message.as_deref()
    }

    /// Whether it is a pool's, and its readiness gate is open.
    pub fn is_serving(&self) -> bool {
        let mut conditions = self.status.conditions.iter().flatten();
        conditions.any(|it| it.type_ == names::SERVING && it.status == "True")
    }

    /// The name of the Job that it belongs to.
    pub fn job(&self) -> Option<&str> {
        self.owner_references().iter().find(|it| it.kind == "Job").map(|it| it.name.as_str())
    }

    pub fn sidecar(&self) -> Option<&core::ContainerStatus> {
        let containers =
            self.status.container_statuses.iter().chain(&self.status.init_container_statuses);
        containers.flatten().find(|container| container.name == names::CONTAINER)
    }

    pub fn sidecar_runs(&self) -> bool {
        self.sidecar()
            .and_then(|sidecar| sidecar.state.as_ref())
            .is_some_and(|state| state.running.is_some())
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.status.phase.as_deref(), Some("Succeeded" | "Failed"))
    }

    pub fn is_leaving(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn is_injected(&self) -> bool {
        self.labels().contains_key(names::INJECT)
    }

    pub fn revision(&self) -> Option<&str> {
        self.annotations().get(names::REVISION).map(String::as_str)
    }
}

pub fn is_owned_by(child: &ObjectMeta, parent: &ObjectMeta) -> bool {
    child.owner_references.iter().flatten().any(|owner| Some(&owner.uid) == parent.uid.as_ref())
}

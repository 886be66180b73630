//! Resources as the operator holds them: ours in a form that survives a malformed spec, and Kubernetes' cut
//! down to the fields that it reads.

use std::{fmt, sync::OnceLock};

use k8s_openapi::api::{apps::v1 as apps, core::v1 as core, policy::v1 as policy};
use kube::{
    Resource, ResourceExt,
    core::{ObjectMeta, PartialObjectMeta},
};
use penstock_crds::{
    Pipe, PipeSpec, PipeStatus, SchemaPolicy, SchemaPolicySpec, SchemaPolicyStatus,
};
use penstock_manifest::Subscription;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

use crate::names;

pub type Budget = PartialObjectMeta<policy::PodDisruptionBudget>;

/// A spec that the CRD's schema let through may still not parse. That must not end the watch of all the others.
#[derive(Clone, Debug)]
pub enum Spec<T> {
    Parsed(T),
    Malformed { problem: String, written: Value },
}

impl<T: DeserializeOwned> Spec<T> {
    pub fn parse(written: Value) -> Self {
        match serde_path_to_error::deserialize(&written) {
            Ok(spec) => Self::Parsed(spec),
            Err(error) => {
                let field = format!("spec.{}", error.path());
                Self::Malformed {
                    problem: format!("{}: {}", field.trim_end_matches('.'), error.inner()),
                    written,
                }
            }
        }
    }
}

impl<T> Spec<T> {
    pub fn get(&self) -> Result<&T, String> {
        match self {
            Self::Parsed(spec) => Ok(spec),
            Self::Malformed { problem, .. } => Err(problem.clone()),
        }
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Spec<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::parse)
    }
}

fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(T::deserialize(Value::deserialize(deserializer)?).unwrap_or_default())
}

/// The topics of the spec beside it. Every policy asks about them, so their patterns are compiled once.
#[derive(Clone, Default)]
pub struct Topics(OnceLock<Subscription>);

impl Topics {
    pub fn of(&self, spec: &PipeSpec) -> &Subscription {
        self.0.get_or_init(|| Subscription::new(&spec.source.topics))
    }
}

impl fmt::Debug for Topics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Topics").finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = Pipe)]
pub struct StoredPipe {
    pub metadata: ObjectMeta,
    pub spec: Spec<PipeSpec>,
    #[serde(default, deserialize_with = "or_default")]
    pub status: PipeStatus,
    #[serde(skip)]
    pub topics: Topics,
}

impl StoredPipe {
    pub fn parsed(&self) -> Result<Pipe, String> {
        Ok(Pipe { metadata: self.metadata.clone(), spec: self.spec.get()?.clone(), status: None })
    }

    /// This and [`Self::replicas`] hold even for a malformed spec, so that any Pipe can be stopped.
    pub fn is_suspended(&self) -> bool {
        let by_spec = match &self.spec {
            Spec::Parsed(spec) => spec.suspend,
            Spec::Malformed { written, .. } => written["suspend"] == true,
        };
        by_spec
            || self
                .annotations()
                .get(names::SUSPEND)
                .is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// Whether the operator has yet to write its status. Until then the CRD's default says generation -1.
    pub fn is_new(&self) -> bool {
        self.status.observed_generation < Some(0)
    }

    /// Those of a malformed spec too, as far as they can be read.
    pub fn request_ids(&self) -> Vec<&str> {
        match &self.spec {
            Spec::Parsed(spec) => spec.requests.iter().map(|request| &*request.id).collect(),
            Spec::Malformed { written, .. } => {
                let requests = written["requests"].as_array().into_iter().flatten();
                requests.filter_map(|request| request["id"].as_str()).collect()
            }
        }
    }

    /// How many pods of its own it asks for now.
    pub fn replicas(&self) -> i32 {
        let written = match &self.spec {
            Spec::Parsed(spec) => spec.replicas,
            Spec::Malformed { written, .. } => i32::deserialize(&written["replicas"]).ok(),
        };
        if self.is_suspended() { 0 } else { written.unwrap_or(1) }
    }
}

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = SchemaPolicy)]
pub struct StoredPolicy {
    pub metadata: ObjectMeta,
    pub spec: Spec<SchemaPolicySpec>,
    #[serde(default, deserialize_with = "or_default")]
    pub status: SchemaPolicyStatus,
}

impl StoredPolicy {
    pub fn parsed(&self) -> Result<SchemaPolicy, String> {
        let spec = self.spec.get()?.clone();
        Ok(SchemaPolicy { metadata: self.metadata.clone(), spec, status: None })
    }
}

/// One revision of a Pipe, as its pods read it.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = core::ConfigMap)]
pub struct ConfigMap {
    pub metadata: ObjectMeta,
    #[serde(default, rename = "data", deserialize_with = "deployed_spec")]
    spec: Option<Box<PipeSpec>>,
    #[serde(skip)]
    pub topics: Topics,
}

impl ConfigMap {
    pub fn spec(&self) -> Option<&PipeSpec> {
        self.spec.as_deref()
    }
}

fn deployed_spec<'de, D: Deserializer<'de>>(data: D) -> Result<Option<Box<PipeSpec>>, D::Error> {
    let files = Value::deserialize(data)?;
    let pipe = files[names::PIPE_FILE].as_str().and_then(|text| serde_json::from_str(text).ok());
    Ok(pipe.map(|pipe: Pipe| Box::new(pipe.spec)))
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
}

impl Deployment {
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
        let noticed = wanted == 0 || status.observed_generation >= self.metadata.generation;
        noticed && counts.iter().all(|count| count.unwrap_or(0) == wanted)
    }
}

/// A pod that runs a Pipe: its own, or an application's with the sidecar injected.
#[derive(Clone, Debug, Default, Deserialize, Resource)]
#[resource(inherit = core::Pod)]
pub struct Pod {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub status: core::PodStatus,
}

impl Pod {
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

/// The name of the Pipe that a child or pod says it belongs to.
pub fn pipe_of(metadata: &ObjectMeta) -> Option<&str> {
    metadata.annotations.as_ref()?.get(names::PIPE).map(String::as_str)
}

pub fn is_owned_by(child: &ObjectMeta, pipe: &ObjectMeta) -> bool {
    child.owner_references.iter().flatten().any(|owner| Some(&owner.uid) == pipe.uid.as_ref())
}

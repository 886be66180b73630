//! Penstock's resources as the operator holds them, in a form that survives a malformed spec.

mod children;

use std::{fmt, sync::OnceLock};

pub use children::*;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{Resource, ResourceExt, core::ObjectMeta};
use penstock_crds::{
    Ingest, IngestSpec, IngestStatus, Pipe, PipePool, PipePoolSpec, PipePoolStatus, PipeSpec,
    PipeStatus, SchemaPolicy, SchemaPolicySpec, SchemaPolicyStatus,
};
use penstock_manifest::Subscription;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    cache::Namespaced,
    names::{self, Kind},
    status::ready,
};

/// A resource that has pods.
pub trait Owner: Namespaced {
    const KIND: Kind;

    fn conditions(&self) -> &[Condition];

    /// How many pods of its own it asks for now. It holds even for a malformed spec, so that any can be stopped.
    fn replicas(&self) -> i32;
}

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

    pub fn replicas(&self, of_parsed: fn(&T) -> Option<i32>) -> i32 {
        let written = match self {
            Self::Parsed(spec) => of_parsed(spec),
            Self::Malformed { written, .. } => i32::deserialize(&written["replicas"]).ok(),
        };
        written.unwrap_or(1)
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
    pub const GROUP_IN_USE: &str = "GroupInUse";

    pub fn parsed(&self) -> Result<Pipe, String> {
        Ok(Pipe { metadata: self.metadata.clone(), spec: self.spec.get()?.clone(), status: None })
    }

    /// This holds even for a malformed spec, so that any Pipe can be stopped.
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

    /// The pool that it asks for, and the one that runs it. They differ while it moves, or while an edit is held.
    pub fn pools(&self) -> impl Iterator<Item = &str> {
        let asked = match &self.spec {
            Spec::Parsed(spec) => spec.pool.as_deref(),
            Spec::Malformed { written, .. } => written["pool"].as_str(),
        };
        asked.into_iter().chain(self.status.pool.as_deref())
    }

    pub fn has_reason(&self, reason: &str) -> bool {
        ready(&self.status.conditions).is_some_and(|ready| ready.reason == reason)
    }

    pub fn waits_for_group(&self) -> bool {
        self.has_reason(Self::GROUP_IN_USE)
    }

    /// The oldest sorts first. Creation times are in whole seconds, so the names settle a tie.
    pub fn age(&self) -> impl Ord + use<> {
        (self.creation_timestamp(), self.namespace(), self.name_any())
    }
}

impl Owner for StoredPipe {
    const KIND: Kind = names::PIPES;

    fn conditions(&self) -> &[Condition] {
        &self.status.conditions
    }

    fn replicas(&self) -> i32 {
        if self.is_suspended() { 0 } else { self.spec.replicas(|spec| spec.replicas) }
    }
}

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = PipePool)]
pub struct StoredPool {
    pub metadata: ObjectMeta,
    pub spec: Spec<PipePoolSpec>,
    #[serde(default, deserialize_with = "or_default")]
    pub status: PipePoolStatus,
}

impl StoredPool {
    pub fn parsed(&self) -> Result<PipePool, String> {
        let spec = self.spec.get()?.clone();
        Ok(PipePool { metadata: self.metadata.clone(), spec, status: None })
    }
}

impl Owner for StoredPool {
    const KIND: Kind = names::POOLS;

    fn conditions(&self) -> &[Condition] {
        &self.status.conditions
    }

    fn replicas(&self) -> i32 {
        self.spec.replicas(|spec| spec.replicas)
    }
}

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = Ingest)]
pub struct StoredIngest {
    pub metadata: ObjectMeta,
    pub spec: Spec<IngestSpec>,
    #[serde(default, deserialize_with = "or_default")]
    pub status: IngestStatus,
}

impl StoredIngest {
    pub fn parsed(&self) -> Result<Ingest, String> {
        let spec = self.spec.get()?.clone();
        Ok(Ingest { metadata: self.metadata.clone(), spec, status: None })
    }
}

impl Owner for StoredIngest {
    const KIND: Kind = names::INGESTS;

    fn conditions(&self) -> &[Condition] {
        &self.status.conditions
    }

    fn replicas(&self) -> i32 {
        self.spec.replicas(|spec| spec.replicas)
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

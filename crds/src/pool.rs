//! The PipePool resource.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ByteSize, PodSettings};

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "penstock.dev",
    version = "v1alpha1",
    kind = "PipePool",
    namespaced,
    status = "PipePoolStatus"
)]
#[kube(doc = "Pods that run many Pipes of one namespace. A Pipe joins with `spec.pool`.")]
#[serde(rename_all = "camelCase")]
pub struct PipePoolSpec {
    /// How many pods there are. Each runs every Pipe, and they share its partitions. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// The most memory that the records of all its Pipes may take up in one pod. Default: 128Mi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_budget: Option<ByteSize>,
    /// Settings of the pool's pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<PodSettings>,
}

/// How the pool's pods are doing. Each Pipe has its own status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PipePoolStatus {
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// As a Pipe's. A Pipe that is stuck does not make its pool unready.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub conditions: Vec<Condition>,
    /// How many pods it has.
    #[serde(default)]
    pub replicas: i32,
    /// The label selector of its pods, for autoscalers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// How many Pipes its pods are given.
    #[serde(default)]
    pub pipes: u32,
    /// How many of those are ready.
    #[serde(default)]
    pub ready_pipes: u32,
}

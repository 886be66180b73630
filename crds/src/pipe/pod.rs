//! What a resource may say about its pods.
//!
//! Nothing here can choose an image, a command, a mount path or a security context. Labels and annotations
//! are left out as well, since other products' webhooks take images and commands from them.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{Affinity, Toleration, TopologySpreadConstraint},
    apimachinery::pkg::util::intstr::IntOrString,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::SecretRef;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSettings {
    /// The service account that the pods run as, for workload identity. Its Kubernetes token is never mounted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,
    /// CPU and memory. Each amount that is left out has a default: the chart's, or else one that follows `memoryBudget`. CPU has no limit by default.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub resources: Resources,
    /// Cloud credentials and settings. When a Secret behind one changes, the pods are replaced.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub env: Vec<Variable>,
    /// Names of PersistentVolumeClaims. Each is mounted at `/mnt/<name>`, for a lake to be written to.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub volume_claims: Vec<String>,
    /// As in a Pod's spec.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub node_selector: BTreeMap<String, String>,
    /// As in a Pod's spec.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub tolerations: Vec<Toleration>,
    /// As in a Pod's spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,
    /// As in a Pod's spec. One with no `labelSelector` counts these pods.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub topology_spread_constraints: Vec<TopologySpreadConstraint>,
    /// As in a Pod's spec, less the classes that start with `system-`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_class_name: Option<String>,
    /// Gives the pods a PodDisruptionBudget. Set one of its fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disruption_budget: Option<DisruptionBudget>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resources {
    /// What each pod is sure to get.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub requests: Amounts,
    /// The most that each pod may use.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub limits: Amounts,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Amounts {
    /// Cores, such as `2` or `500m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<IntOrString>,
    /// Bytes, such as `256Mi`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<IntOrString>,
}

/// Set a `name` and one source for the value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Variable {
    /// The variable.
    pub name: VariableName,
    /// A fixed value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// A value from a Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_from: Option<SecretRef>,
}

// A list, not a prefix: other variables of the clouds name files to read and commands to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum VariableName {
    #[serde(rename = "AWS_ACCESS_KEY_ID")]
    AccessKeyId,
    #[serde(rename = "AWS_SECRET_ACCESS_KEY")]
    SecretAccessKey,
    #[serde(rename = "AWS_SESSION_TOKEN")]
    SessionToken,
    #[serde(rename = "AWS_REGION")]
    Region,
    #[serde(rename = "AWS_ROLE_SESSION_NAME")]
    RoleSessionName,
    #[serde(rename = "AWS_EC2_METADATA_DISABLED")]
    MetadataDisabled,
    #[serde(rename = "GOOGLE_SERVICE_ACCOUNT_KEY")]
    GoogleServiceAccountKey,
    #[serde(rename = "AZURE_STORAGE_ACCOUNT_KEY")]
    AzureAccountKey,
    #[serde(rename = "AZURE_STORAGE_SAS_TOKEN")]
    AzureSasToken,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DisruptionBudget {
    /// How many pods, or what percentage, a node drain must leave running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_available: Option<IntOrString>,
    /// How many pods, or what percentage, a node drain may stop at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<IntOrString>,
}

//! Where a credential, a name or a certificate comes from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A value kept in a Secret of the resource's own namespace.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub struct SecretRef {
    /// The Secret and the key within it.
    pub secret_key_ref: SecretKey,
}

#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct SecretKey {
    /// The Secret's name.
    pub name: String,
    /// The key within the Secret.
    pub key: String,
}

/// A value that need not be secret. Set one of the three.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(
    rename_all = "camelCase",
    expecting = "a map with `value`, `configMapKeyRef` or `secretKeyRef`"
)]
pub struct ValueRef {
    /// The value itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// A ConfigMap of the resource's own namespace, and the key within it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_map_key_ref: Option<ConfigMapKey>,
    /// A Secret of the resource's own namespace, and the key within it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_key_ref: Option<SecretKey>,
}

#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct ConfigMapKey {
    /// The ConfigMap's name.
    pub name: String,
    /// The key within the ConfigMap.
    pub key: String,
}

impl From<SecretRef> for ValueRef {
    fn from(reference: SecretRef) -> Self {
        Self { secret_key_ref: Some(reference.secret_key_ref), ..Self::default() }
    }
}

impl From<&SecretRef> for ValueRef {
    fn from(reference: &SecretRef) -> Self {
        reference.clone().into()
    }
}

impl From<&ValueRef> for ValueRef {
    fn from(reference: &ValueRef) -> Self {
        reference.clone()
    }
}

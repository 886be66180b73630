//! How to reach and authenticate to brokers, registries and HTTP services.

use std::collections::BTreeMap;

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

/// One of the chart's named connections.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kafka: Option<KafkaConnection>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry: Option<RegistryConnection>,
}

/// A Kafka cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KafkaConnection {
    /// Brokers as `host:port`, separated by commas.
    pub bootstrap_servers: String,
    /// TLS is on when this or `auth` is set, unless `enabled` is false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// SASL authentication. Set one mechanism.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<KafkaAuth>,
    /// Further librdkafka properties. Those that would break a delivery guarantee, load a library or run a command are refused.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub properties: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KafkaAuth {
    /// SASL PLAIN.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plain: Option<Login>,
    /// SASL SCRAM-SHA-256.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scram_sha256: Option<Login>,
    /// SASL SCRAM-SHA-512.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scram_sha512: Option<Login>,
    /// SASL OAUTHBEARER, with a token from the client credentials grant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oauth: Option<OAuth>,
    /// Amazon MSK IAM, with credentials from the AWS credential chain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aws: Option<AwsAuth>,
}

/// A Schema Registry that speaks Confluent's API.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RegistryConnection {
    /// The base URL. Several, separated by commas, are tried in turn.
    pub url: String,
    /// The certificates to trust and to present.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// How to authenticate. Set one way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<HttpAuth>,
    /// Headers to send with each request, such as Confluent Cloud's `target-sr-cluster`. Not for credentials.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub headers: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HttpAuth {
    /// HTTP Basic authentication.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub basic: Option<Login>,
    /// A fixed bearer token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bearer: Option<Bearer>,
    /// A bearer token from the OAuth client credentials grant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oauth: Option<OAuth>,
    /// An Elasticsearch API key, in its encoded form. For Elasticsearch sinks only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key: Option<SecretRef>,
    /// AWS Signature Version 4, with credentials from the AWS credential chain. For Elasticsearch sinks only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aws: Option<AwsAuth>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    /// Set to false to use SASL without TLS. For Kafka only: elsewhere the URL's scheme decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// PEM certificates to trust in place of the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<SecretRef>,
    /// A PEM client certificate, for mutual TLS.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate: Option<SecretRef>,
    /// The client certificate's PEM private key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<SecretRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    /// The user's name.
    pub username: SecretRef,
    /// The user's password.
    pub password: SecretRef,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bearer {
    /// The token.
    pub token: SecretRef,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OAuth {
    /// The token endpoint.
    pub token_url: String,
    /// The client's id.
    pub client_id: SecretRef,
    /// The client's secret.
    pub client_secret: SecretRef,
    /// The scopes to ask for, separated by spaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// Further parameters of the token request, such as `audience`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub parameters: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AwsAuth {
    /// The region to sign for.
    pub region: String,
}

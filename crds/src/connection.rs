//! How to reach and authenticate to brokers, registries and HTTP services.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use crate::{SecretRef, ValueRef};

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
    /// Brokers as `host:port`, separated by commas. Without them, a Pipe's block adds its `auth`, client certificate and `properties` to the connection's.
    #[serde(default, deserialize_with = "not_empty", skip_serializing_if = "String::is_empty")]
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

/// A schema registry: one with Confluent's API, or AWS Glue's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RegistryConnection {
    /// The base URL. Several, separated by commas, are tried in turn. Without it or `glue`, a Pipe's block adds its other fields to the connection's.
    #[serde(default, deserialize_with = "not_empty", skip_serializing_if = "String::is_empty")]
    pub url: String,
    /// AWS Glue Schema Registry, in place of `url`. Its credentials come from the AWS credential chain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub glue: Option<GlueRegistry>,
    /// Which of Apicurio's ids its serializers put in front of a record: `Global` or `Content`. Ids in headers need no setting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apicurio_ids: Option<ApicurioIds>,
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
pub struct GlueRegistry {
    /// The registry's region.
    pub region: String,
    /// The URL to call in place of the region's own, such as a VPC endpoint's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
}

/// Apicurio numbers each version (a global id) and each distinct text (a content id), with separate counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ApicurioIds {
    Global,
    Content,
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
    /// Set to false to log in without TLS. For Kafka and databases only: elsewhere the URL's scheme decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// PEM certificates to trust in place of the system's: a CA's, or the server's own if it is self-signed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<ValueRef>,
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
    pub username: ValueRef,
    /// The user's password.
    pub password: SecretRef,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bearer {
    /// The token.
    pub token: SecretRef,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ClientAuth {
    #[default]
    Basic,
    Body,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OAuth {
    /// The token endpoint.
    pub token_url: String,
    /// The client's id.
    pub client_id: ValueRef,
    /// The client's secret.
    pub client_secret: SecretRef,
    /// Where the id and the secret go in the token request: `Basic` (the default) for the `Authorization` header, or `Body`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub client_auth: ClientAuth,
    /// The scopes to ask for, separated by spaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// Further parameters of the token request, such as `audience`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub parameters: BTreeMap<String, String>,
    /// SASL extensions to send with the token, such as Confluent Cloud's `logicalCluster` and `identityPoolId`. For Kafka only.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub extensions: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AwsAuth {
    /// The region to sign for.
    pub region: String,
}

impl KafkaConnection {
    /// Whether it names a cluster. A block that does not only adds to a connection's.
    pub fn has_address(&self) -> bool {
        !self.bootstrap_servers.is_empty()
    }
}

impl RegistryConnection {
    /// Whether it names a registry. A block that does not only adds to a connection's.
    pub fn has_address(&self) -> bool {
        !self.url.is_empty() || self.glue.is_some()
    }
}

impl Tls {
    pub fn references(&self) -> impl Iterator<Item = ValueRef> {
        let own = [&self.certificate, &self.key].into_iter().flatten();
        self.ca.iter().cloned().chain(own.map(ValueRef::from))
    }
}

impl Login {
    pub fn references(&self) -> impl Iterator<Item = ValueRef> {
        [self.username.clone(), ValueRef::from(&self.password)].into_iter()
    }
}

impl OAuth {
    pub fn references(&self) -> impl Iterator<Item = ValueRef> {
        [self.client_id.clone(), ValueRef::from(&self.client_secret)].into_iter()
    }
}

/// An address that a template left empty must not count as left out, or its credentials would go to the connection's.
fn not_empty<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let address = String::deserialize(input)?;
    if address.is_empty() {
        Err(D::Error::custom("the address must not be empty"))
    } else {
        Ok(address)
    }
}

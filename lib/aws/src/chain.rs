//! The SDK's default chain of credential sources, but with a role session name that stays the same.

use std::env;

use aws_config::{
    Region,
    ecs::EcsCredentialsProvider,
    environment::EnvironmentVariableCredentialsProvider,
    imds::credentials::ImdsCredentialsProvider,
    meta::credentials::CredentialsProviderChain,
    profile::ProfileFileCredentialsProvider,
    provider_config::ProviderConfig,
    web_identity_token::{StaticConfiguration, WebIdentityTokenCredentialsProvider},
};

use crate::http_client;

pub(crate) fn build(region: &str) -> CredentialsProviderChain {
    let config = ProviderConfig::default()
        .with_http_client(http_client())
        .with_region(Some(Region::new(region.to_owned())));
    let mut web_identity = WebIdentityTokenCredentialsProvider::builder().configure(&config);
    if let Some(role) = web_identity_role() {
        web_identity = web_identity.static_configuration(role);
    }
    CredentialsProviderChain::first_try(
        "Environment",
        EnvironmentVariableCredentialsProvider::new(),
    )
    .or_else("Profile", ProfileFileCredentialsProvider::builder().configure(&config).build())
    .or_else("WebIdentityToken", web_identity.build())
    .or_else("EcsContainer", EcsCredentialsProvider::builder().configure(&config).build())
    .or_else("Ec2InstanceMetadata", ImdsCredentialsProvider::builder().configure(&config).build())
}

/// The SDK would name each session for the time. MSK counts that name as part of the principal, and closes a
/// connection whose principal changes when it authenticates again.
fn web_identity_role() -> Option<StaticConfiguration> {
    Some(StaticConfiguration {
        web_identity_token_file: env::var_os("AWS_WEB_IDENTITY_TOKEN_FILE")?.into(),
        role_arn: env::var("AWS_ROLE_ARN").ok()?,
        session_name: env::var("AWS_ROLE_SESSION_NAME").unwrap_or_else(|_| "penstock".into()),
    })
}

//! Configures `object_store` for each cloud, from the sink's settings and the environment.

use std::sync::Arc;

use object_store::{
    CredentialProvider, ObjectStore, Result, RetryConfig, StaticCredentialProvider,
    aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredential, Checksum},
    azure::{AzureConfigKey, AzureCredentialProvider, MicrosoftAzureBuilder},
    gcp::{GcpCredentialProvider, GoogleCloudStorageBuilder, GoogleConfigKey},
    list::PaginatedListStore,
};
use penstock_aws::Aws;
use penstock_crds::{LakeSettings, StoreKind};
use url::Url;

use super::transport::{Connector, options};

pub(super) trait Client: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Client for T {}

#[derive(Clone)]
pub(super) enum Cloud {
    S3(AmazonS3Builder, Aws),
    Google(GoogleCloudStorageBuilder),
    Azure(MicrosoftAzureBuilder),
}

/// Where tokens come from. It is apart from the store's client, since `tls` is not for a token's issuer.
#[derive(Clone)]
pub(super) enum Identity {
    Aws(Aws),
    Google(GcpCredentialProvider),
    Azure(AzureCredentialProvider),
}

/// What a client is built with.
#[derive(Clone)]
pub(super) enum Access {
    Aws(aws_credential_types::Credentials),
    Google(GcpCredentialProvider),
    Azure(AzureCredentialProvider),
}

impl Cloud {
    /// `None` for a mounted folder.
    pub fn new(bucket: &str, settings: LakeSettings<'_>) -> Option<Self> {
        // The publisher retries, and reports each failure.
        let retry = RetryConfig { max_retries: 0, ..RetryConfig::default() };
        match settings.store()? {
            StoreKind::Folder => None,
            StoreKind::S3 => Some(Self::s3(bucket, settings, retry)),
            StoreKind::Google => {
                let builder = GoogleCloudStorageBuilder::from_env()
                    .with_bucket_name(bucket)
                    .with_client_options(options())
                    .with_retry(retry)
                    .with_disable_bulk_delete(true);
                Some(Self::Google(match settings.endpoint {
                    Some(endpoint) => builder.with_base_url(endpoint.trim_end_matches('/')),
                    None => builder,
                }))
            }
            StoreKind::Azure => {
                let mut builder = MicrosoftAzureBuilder::from_env()
                    .with_container_name(bucket)
                    .with_client_options(options())
                    .with_retry(retry)
                    .with_use_emulator(false);
                if let Some(account) = settings.account {
                    builder = builder.with_account(account);
                }
                Some(Self::Azure(match settings.endpoint {
                    Some(endpoint) => builder.with_endpoint(endpoint.trim_end_matches('/').into()),
                    None => builder,
                }))
            }
        }
    }

    fn s3(bucket: &str, settings: LakeSettings<'_>, retry: RetryConfig) -> Self {
        let mut builder = AmazonS3Builder::from_env()
            .with_bucket_name(bucket)
            .with_client_options(options())
            .with_retry(retry)
            // Not every S3-compatible service has bulk deletion.
            .with_disable_bulk_delete(true);
        if let Some(endpoint) = settings.endpoint {
            builder = builder.with_config(AmazonS3ConfigKey::S3Endpoint, endpoint);
        }
        if let Some(key) = settings.kms_key {
            builder = builder.with_sse_kms_encryption(key);
        }
        let region = settings.region.map(str::to_owned);
        let region = region.or_else(|| builder.get_config_value(&AmazonS3ConfigKey::Region));
        let region = region.unwrap_or_else(|| "us-east-1".into());
        Self::S3(builder.with_region(&region), Aws::new(&region))
    }

    /// Empty for the cloud's own service.
    fn endpoint(&self) -> String {
        let endpoint = match self {
            Self::S3(builder, _) => [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint]
                .iter()
                .find_map(|key| builder.get_config_value(key)),
            Self::Google(builder) => builder.get_config_value(&GoogleConfigKey::BaseUrl),
            Self::Azure(builder) => builder.get_config_value(&AzureConfigKey::Endpoint),
        };
        endpoint.unwrap_or_default().trim_end_matches('/').to_owned()
    }

    /// All that tells two stores apart, besides the URL.
    pub fn address(&self) -> String {
        match self {
            Self::Azure(builder) => {
                let account = builder.get_config_value(&AzureConfigKey::AccountName);
                format!("{} {}", self.endpoint(), account.unwrap_or_default())
            }
            _ => self.endpoint(),
        }
    }

    pub fn lacks_account(&self) -> bool {
        matches!(self, Self::Azure(it) if it.get_config_value(&AzureConfigKey::AccountName).is_none())
    }

    pub fn is_amazon(&self) -> bool {
        matches!(self, Self::S3(..)) && is_amazon(&self.endpoint())
    }

    /// This reads files, so it is not for the runtime's threads.
    pub fn identity(self) -> Result<Identity> {
        Ok(match self {
            Self::S3(_, aws) => Identity::Aws(aws),
            Self::Google(builder) => Identity::Google(
                builder.with_http_connector(Connector::Usual).build()?.credentials().clone(),
            ),
            Self::Azure(builder) => Identity::Azure(
                builder.with_http_connector(Connector::Usual).build()?.credentials().clone(),
            ),
        })
    }

    /// This reads the system's certificates, so it is not for the runtime's threads.
    pub fn client(
        self,
        access: Access,
        connector: Connector,
        checksums: bool,
    ) -> Result<Arc<dyn Client>> {
        Ok(match (self, access) {
            (Self::S3(mut builder, _), Access::Aws(credentials)) => {
                let provider = StaticCredentialProvider::new(AwsCredential {
                    key_id: credentials.access_key_id().into(),
                    secret_key: credentials.secret_access_key().into(),
                    token: credentials.session_token().map(Into::into),
                });
                if checksums {
                    // The signature needs this digest anyway.
                    builder = builder.with_checksum_algorithm(Checksum::SHA256);
                }
                Arc::new(
                    builder
                        .with_credentials(Arc::new(provider))
                        .with_http_connector(connector)
                        .build()?,
                )
            }
            (Self::Google(builder), Access::Google(tokens)) => {
                Arc::new(builder.with_credentials(tokens).with_http_connector(connector).build()?)
            }
            (Self::Azure(builder), Access::Azure(tokens)) => {
                Arc::new(builder.with_credentials(tokens).with_http_connector(connector).build()?)
            }
            _ => unreachable!("access comes from the same cloud's identity"),
        })
    }
}

impl Access {
    /// Google's and Azure's providers renew their own tokens, but a client for S3 is rebuilt for new credentials.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Aws(one), Self::Aws(other)) => one == other,
            _ => true,
        }
    }
}

/// Asks for a token ahead of a request, so that an issuer's refusal is not taken for the store's.
pub(super) async fn with_token<T>(
    tokens: &Arc<dyn CredentialProvider<Credential = T>>,
) -> Result<Arc<dyn CredentialProvider<Credential = T>>> {
    tokens.get_credential().await.map(|_| tokens.clone())
}

fn is_amazon(endpoint: &str) -> bool {
    let is_amazons = |host: &str| {
        [".amazonaws.com", ".amazonaws.com.cn"].iter().any(|domain| host.ends_with(domain))
    };
    endpoint.is_empty()
        || Url::parse(endpoint).is_ok_and(|url| url.host_str().is_some_and(is_amazons))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amazon_is_the_default_endpoint_or_one_in_its_domain() {
        for endpoint in [
            "",
            "https://s3-fips.us-east-2.amazonaws.com",
            "https://s3.cn-north-1.amazonaws.com.cn",
        ] {
            assert!(is_amazon(endpoint), "{endpoint}");
        }
        for endpoint in ["http://minio:9000", "https://minio.example/x.amazonaws.com"] {
            assert!(!is_amazon(endpoint), "{endpoint}");
        }
    }
}

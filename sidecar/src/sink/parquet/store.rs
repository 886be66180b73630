//! A bucket or a folder, behind the few calls that publishing needs.

use std::{
    io,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use aws_credential_types::Credentials;
use futures_util::TryStreamExt;
use object_store::{
    ClientOptions, Error, ObjectStore, ObjectStoreExt, PutPayload, RetryConfig,
    StaticCredentialProvider,
    aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredential},
    local::LocalFileSystem,
    path::Path,
};
use penstock_crds::ParquetSink;
use penstock_net::Failure;
use url::Url;

use super::{classify, publish::Storage};
use crate::aws::Aws;

/// Long enough to upload a whole file.
const TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct Store {
    /// The sink's URL, for messages.
    url: String,
    root: Path,
    place: Place,
}

enum Place {
    Folder(PathBuf, Arc<LocalFileSystem>),
    Bucket(Box<Bucket>),
}

struct Bucket {
    builder: AmazonS3Builder,
    aws: Aws,
    /// Made anew when the credentials change.
    client: Mutex<Option<(Credentials, Arc<dyn ObjectStore>)>>,
}

impl Store {
    /// `None` if the URL names neither a bucket nor a folder.
    pub fn new(settings: &ParquetSink) -> Option<Self> {
        let url = Url::parse(&settings.url).ok()?;
        let place = match url.scheme() {
            "file" => Place::Folder(
                url.to_file_path().ok()?,
                Arc::new(LocalFileSystem::new().with_fsync(true)),
            ),
            "s3" => Place::Bucket(Bucket::new(url.host_str()?, settings).into()),
            _ => return None,
        };
        Some(Self { url: settings.url.clone(), root: Path::from_url_path(url.path()).ok()?, place })
    }

    async fn call<T, Call: Future<Output = Result<T, Error>>>(
        &self,
        path: &str,
        call: impl FnOnce(Arc<dyn ObjectStore>, Path) -> Call,
    ) -> Result<T, Failure> {
        let client = match &self.place {
            Place::Folder(_, client) => Ok(client.clone() as Arc<dyn ObjectStore>),
            Place::Bucket(bucket) => bucket.client(bucket.aws.credentials().await?),
        };
        let called = async { call(client?, self.locate(path)?).await };
        called.await.map_err(|error| {
            classify::failure(&error, &self.url, matches!(self.place, Place::Folder(..)))
        })
    }

    /// The path is escaped already, and is taken as it is.
    fn locate(&self, path: &str) -> Result<Path, Error> {
        Ok(Path::parse(format!("{}/{path}", self.root))?)
    }
}

impl Bucket {
    fn new(name: &str, settings: &ParquetSink) -> Self {
        let mut builder = AmazonS3Builder::from_env()
            .with_bucket_name(name)
            .with_client_options(ClientOptions::new().with_timeout(TIMEOUT).with_allow_http(true))
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            // Not every S3-compatible service has it.
            .with_disable_bulk_delete(true);
        if let Some(endpoint) = &settings.endpoint {
            builder = builder.with_config(AmazonS3ConfigKey::S3Endpoint, endpoint);
        }
        let region = settings
            .region
            .clone()
            .or_else(|| builder.get_config_value(&AmazonS3ConfigKey::Region));
        let region = region.unwrap_or_else(|| "us-east-1".into());
        Self {
            aws: Aws::new(&region),
            builder: builder.with_region(region),
            client: Mutex::default(),
        }
    }

    fn client(&self, credentials: Credentials) -> Result<Arc<dyn ObjectStore>, Error> {
        let mut latest = self.client.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, client)) = latest.as_ref().filter(|(known, _)| *known == credentials) {
            return Ok(client.clone());
        }
        let provider = StaticCredentialProvider::new(AwsCredential {
            key_id: credentials.access_key_id().into(),
            secret_key: credentials.secret_access_key().into(),
            token: credentials.session_token().map(Into::into),
        });
        let client = Arc::new(self.builder.clone().with_credentials(Arc::new(provider)).build()?);
        Ok(latest.insert((credentials, client)).1.clone())
    }
}

impl Storage for Store {
    async fn put(&self, path: &str, contents: PutPayload) -> Result<(), Failure> {
        self.call(path, |client, path| async move { client.put(&path, contents).await.map(drop) })
            .await
    }

    async fn rename(&self, from: &str, to: &str) -> Result<bool, Failure> {
        self.call(from, |client, from| async move {
            match client.rename(&from, &self.locate(to)?).await {
                Err(Error::NotFound { .. }) => Ok(false),
                renamed => renamed.map(|()| true),
            }
        })
        .await
    }

    async fn folders(&self, folder: &str) -> Result<Vec<String>, Failure> {
        let listed = self.call(folder, |client, folder| async move {
            client.list_with_delimiter(Some(&folder)).await
        });
        Ok(listed
            .await?
            .common_prefixes
            .iter()
            .filter_map(Path::filename)
            .map(Into::into)
            .collect())
    }

    async fn files(&self, folder: &str) -> Result<Vec<String>, Failure> {
        self.call(folder, |client, folder| {
            let start = folder.as_ref().len() + 1;
            client
                .list(Some(&folder))
                .map_ok(move |file| file.location.as_ref()[start..].to_owned())
                .try_collect()
        })
        .await
    }

    async fn remove_folder(&self, folder: &str) -> Result<(), Failure> {
        if let Place::Folder(root, _) = &self.place {
            // A listing would show neither empty folders nor what a kill left half written.
            return match tokio::fs::remove_dir_all(root.join(folder)).await {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    Err(classify::disk(error.kind(), &self.url))
                }
                _ => Ok(()),
            };
        }
        for file in self.files(folder).await? {
            self.call(&format!("{folder}/{file}"), |client, path| async move {
                client.delete(&path).await
            })
            .await?;
        }
        Ok(())
    }
}

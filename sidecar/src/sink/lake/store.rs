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

use super::{
    checkpoint::{Id, Latest},
    classify,
    publish::{STAGING, Storage},
    recovery::Evidence,
};
use penstock_aws::Aws;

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
    /// Rebuilt when the credentials change.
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
            .with_http_connector(super::bounded::store_connector())
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            // Not every S3-compatible service has bulk deletion.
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

/// Searches a mounted folder. The library's own listing would end at a volume's unreadable `lost+found`.
async fn search_folder(
    root: &std::path::Path,
    latest: Latest,
    mut evidence: Evidence,
) -> io::Result<Evidence> {
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop().filter(|_| !evidence.suffices(latest.state)) {
        let mut entries = match tokio::fs::read_dir(root.join(&folder)).await {
            Ok(entries) => entries,
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            // The sink can read its own folders, so this one is somebody else's.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                evidence.has_foreign_file = true;
                continue;
            }
            Err(error) => return Err(error),
        };
        while let Some(entry) = entries.next_entry().await? {
            let path = format!("{folder}{}", entry.file_name().to_string_lossy());
            if !entry.file_type().await?.is_dir() {
                evidence.see(&path, latest.publication);
            } else if path != STAGING && path != "lost+found" {
                folders.push(path + "/");
            }
        }
    }
    Ok(evidence)
}

/// `None` for the object that some tools create to stand for `folder` itself.
fn relative_to<'a>(folder: &Path, file: &'a Path) -> Option<&'a str> {
    let rest = file.as_ref().strip_prefix(folder.as_ref())?;
    Some(rest.trim_start_matches('/')).filter(|rest| !rest.is_empty())
}

fn if_found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::NotFound { .. }) => Ok(None),
        result => result.map(Some),
    }
}

impl Storage for Store {
    fn endpoint(&self) -> Id {
        let address = match &self.place {
            Place::Folder(..) => None,
            Place::Bucket(bucket) => [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint]
                .iter()
                .find_map(|key| bucket.builder.get_config_value(key)),
        };
        Id::digest(address.unwrap_or_default().trim_end_matches('/'))
    }

    async fn put(&self, path: &str, contents: PutPayload) -> Result<(), Failure> {
        self.call(path, |client, path| async move { client.put(&path, contents).await.map(drop) })
            .await
    }

    async fn read(&self, path: &str) -> Result<Option<String>, Failure> {
        self.call(path, |client, path| async move {
            let Some(file) = if_found(client.get(&path).await)? else { return Ok(None) };
            Ok(Some(String::from_utf8_lossy(&file.bytes().await?).into_owned()))
        })
        .await
    }

    async fn exists(&self, path: &str) -> Result<bool, Failure> {
        self.call(
            path,
            |client, path| async move { Ok(if_found(client.head(&path).await)?.is_some()) },
        )
        .await
    }

    async fn rename(&self, from: &str, to: &str) -> Result<bool, Failure> {
        self.call(from, |client, from| async move {
            Ok(if_found(client.rename(&from, &self.locate(to)?).await)?.is_some())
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
        self.call(folder, |client, folder| async move {
            let (mut files, mut names) = (client.list(Some(&folder)), Vec::new());
            while let Some(file) = files.try_next().await? {
                names.extend(relative_to(&folder, &file.location).map(str::to_owned));
            }
            Ok(names)
        })
        .await
    }

    async fn search(&self, latest: Latest, mut evidence: Evidence) -> Result<Evidence, Failure> {
        if let Place::Folder(root, _) = &self.place {
            let searched = search_folder(root, latest, evidence).await;
            return searched.map_err(|error| classify::disk(error.kind(), &self.url));
        }
        self.call("", |client, _| async move {
            let mut files = client.list(Some(&self.root));
            while !evidence.suffices(latest.state)
                && let Some(file) = files.try_next().await?
            {
                // An empty object holds no records. It usually stands for a folder.
                if let Some(path) = relative_to(&self.root, &file.location)
                    && file.size > 0
                    && path.split('/').next() != Some(STAGING)
                {
                    evidence.see(path, latest.publication);
                }
            }
            Ok(evidence)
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

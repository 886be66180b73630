//! A bucket or a mounted folder, behind the few calls that publishing needs.

mod bucket;
mod classify;
mod clouds;
mod listing;
mod mounted;
mod transport;

use std::{path::PathBuf, sync::Arc, task::Poll, time::Duration};

use futures_util::FutureExt;
use object_store::{
    Error, ObjectStore, ObjectStoreExt, PutPayload, local::LocalFileSystem, path::Path,
};
use penstock_crds::{LakeSettings, StoreKind};
use penstock_net::Failure;
use tokio::sync::Semaphore;
use url::Url;

pub(super) use self::listing::Depth;
use self::{bucket::Bucket, classify::Wording};
use super::{
    checkpoint::{Id, Latest},
    publish::Storage,
    recovery::Evidence,
};
use crate::sink::SinkContext;

/// Hundreds of partitions may publish at one moment, and each call takes a connection or a thread.
const CALLS_AT_ONCE: usize = 32;
const PENDING_COPY_PAUSE: Duration = Duration::from_millis(500);
const PENDING_COPY_CHECKS: usize = 240;

pub(super) struct Store {
    wording: Wording,
    root: Path,
    place: Place,
    calls: Semaphore,
}

enum Place {
    Folder(PathBuf, Arc<LocalFileSystem>),
    Bucket(Box<Bucket>),
}

impl Store {
    /// `None` if the URL names neither a bucket nor a folder.
    pub fn new(context: &SinkContext, settings: LakeSettings<'_>) -> Option<Self> {
        let url = Url::parse(settings.url).ok()?;
        let wording = Wording::new(&context.spec().name, settings)?;
        let place = match wording.kind {
            StoreKind::Folder => Place::Folder(
                url.to_file_path().ok()?,
                Arc::new(LocalFileSystem::new().with_fsync(true)),
            ),
            _ => Place::Bucket(
                Bucket::new(url.host_str()?, settings, &wording, &context.secrets)?.into(),
            ),
        };
        let root = Path::from_url_path(url.path()).ok()?;
        Some(Self { wording, root, place, calls: Semaphore::new(CALLS_AT_ONCE) })
    }

    pub async fn call<T, Call: Future<Output = Result<T, Error>>>(
        &self,
        path: &str,
        call: impl FnOnce(Arc<dyn ObjectStore>, Path) -> Call,
    ) -> Result<T, Failure> {
        let _turn = self.calls.acquire().await;
        let client: Arc<dyn ObjectStore> = match &self.place {
            Place::Folder(_, client) => client.clone(),
            Place::Bucket(bucket) => bucket.client(&self.wording).await?,
        };
        let called = async { call(client, self.locate(path)?).await };
        called.await.map_err(|error| self.wording.failure(&error))
    }

    /// The path is escaped already, and is taken as it is.
    fn locate(&self, path: &str) -> Result<Path, Error> {
        Ok(Path::parse(format!("{}/{path}", self.root))?)
    }

    /// Another owner may have deleted it first, which Google and Azure report.
    async fn delete(&self, path: &str) -> Result<(), Failure> {
        self.call(
            path,
            |client, path| async move { if_found(client.delete(&path).await).map(drop) },
        )
        .await
    }

    /// An account with a hierarchical namespace has real folders, which outlast their files.
    async fn remove_empty_folders(&self, top: &str) -> Result<(), Failure> {
        let (mut folders, mut listed) = (vec![top.to_owned()], 0);
        let mut allowance = listing::Allowance::new();
        while let Some(folder) = folders.get(listed).cloned() {
            for name in self.folders(&folder).await? {
                let path = format!("{folder}/{name}");
                allowance.take(&path).ok_or_else(|| self.wording.endless_listing())?;
                folders.push(path);
            }
            listed += 1;
        }
        for folder in folders.iter().rev() {
            self.delete(folder).await?;
        }
        Ok(())
    }
}

pub(super) fn if_found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::NotFound { .. }) => Ok(None),
        result => result.map(Some),
    }
}

/// Polls `work` for the first time on a blocking thread. That is when an upload to S3 hashes the whole file for its
/// signature, which would hold up every other task of the runtime's thread.
async fn begun_off_runtime<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let mut work = work.boxed();
    let begun = tokio::task::spawn_blocking(move || {
        (work.poll_unpin(&mut std::task::Context::from_waker(std::task::Waker::noop())), work)
    });
    match begun.await {
        Ok((Poll::Ready(done), _)) => done,
        Ok((Poll::Pending, work)) => work.await,
        Err(error) => match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and will drop this task.
            Err(_) => std::future::pending().await,
        },
    }
}

/// Azure may accept a copy and carry it out later. Until then, its source is the only whole file.
async fn wait_for_copy(client: &dyn ObjectStore, copy: &Path) -> Result<(), Error> {
    let mut checks = 0;
    loop {
        checks += 1;
        match if_found(client.head(copy).await) {
            Err(error) if classify::is_pending_copy(&error) && checks < PENDING_COPY_CHECKS => {
                tokio::time::sleep(PENDING_COPY_PAUSE).await
            }
            result => return result.map(drop),
        }
    }
}

impl Storage for Store {
    fn endpoint(&self) -> Id {
        match &self.place {
            Place::Folder(..) => Id::digest(""),
            Place::Bucket(bucket) => Id::digest(&bucket.address()),
        }
    }

    async fn put(&self, path: &str, contents: PutPayload) -> Result<(), Failure> {
        let put = || {
            let contents = contents.clone();
            self.call(path, |client, path| {
                begun_off_runtime(async move { client.put(&path, contents).await.map(drop) })
            })
        };
        match (put().await, &self.place) {
            (Err(failure), Place::Bucket(bucket))
                if failure.reason == classify::CHECKSUM_REQUIRED =>
            {
                bucket.send_checksums();
                put().await
            }
            (result, _) => result,
        }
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
            let to = self.locate(to)?;
            if self.wording.kind == StoreKind::Folder {
                return Ok(if_found(client.rename(&from, &to).await)?.is_some());
            }
            let Some(()) = if_found(client.copy(&from, &to).await)? else { return Ok(false) };
            if self.wording.kind == StoreKind::Azure {
                wait_for_copy(&*client, &to).await?;
            }
            if_found(client.delete(&from).await).map(|_| true)
        })
        .await
    }

    async fn folders(&self, folder: &str) -> Result<Vec<String>, Failure> {
        self.names(folder, listing::Depth::Direct).await
    }

    async fn files(&self, folder: &str) -> Result<Vec<String>, Failure> {
        self.names(folder, listing::Depth::All).await
    }

    async fn search(&self, latest: Latest, evidence: Evidence) -> Result<Evidence, Failure> {
        match &self.place {
            Place::Folder(root, _) => mounted::search(root, latest, evidence)
                .await
                .map_err(|it| self.wording.disk(it.kind())),
            Place::Bucket(_) => self.search_bucket(latest, evidence).await,
        }
    }

    async fn remove_folder(&self, folder: &str) -> Result<(), Failure> {
        if let Place::Folder(root, _) = &self.place {
            let _turn = self.calls.acquire().await;
            return mounted::remove(&root.join(folder))
                .await
                .map_err(|it| self.wording.disk(it.kind()));
        }
        for file in self.files(folder).await? {
            self.delete(&format!("{folder}/{file}")).await?;
        }
        if self.wording.kind == StoreKind::Azure {
            self.remove_empty_folders(folder).await?;
        }
        Ok(())
    }
}

//! Makes a partition's files visible exactly once, through kills, rebalances and owners that wake up late.
//!
//! A publication is **staged** where readers do not look, **checkpointed** in the offset commit, and then **moved**
//! into place. The broker takes a commit only from the partition's owner, so the checkpoint decides what is published:
//!
//! - A checkpointed publication is finished by whoever finds the checkpoint. Moving twice gives the same file.
//! - Any other is an orphan. It is never moved, and its records are read again.
//! - An orphan is deleted only if it was listed before a commit that the broker took. An old owner that wakes up can
//!   list its successor's files, but cannot commit, and so deletes none.

use futures_util::future::join_all;
use object_store::PutPayload;
use penstock_net::Failure;

use super::{
    checkpoint::{Checkpoint, Id, Latest, State},
    recovery::{Evidence, Recovery},
};

/// The partition may now have another owner.
#[derive(Debug)]
pub(super) struct Revoked;

/// Readers that walk folders skip names that start with an underscore, and those that glob ask for the format's ending.
pub(super) const STAGING: &str = "_staging";
const STAGED: &str = ".staged";
/// Staged beside a publication's files. It lists their paths, one a line. No table's name starts with an underscore.
const MANIFEST: &str = "_manifest";
/// The user creates this file beside them, to state that a publication in doubt did reach the lake.
const CONFIRMATION: &str = "_published";
const FILES_AT_ONCE: usize = 8;
/// A publication in doubt has its staging folder listed at each retry, but the whole lake only at one in this many.
const RETRIES_PER_SEARCH: usize = 40;

/// Each call is one attempt. Paths are relative to the sink's URL.
pub(super) trait Storage {
    /// A digest of the store's address. Two addresses may lead to one store.
    fn endpoint(&self) -> Id;
    /// The file appears whole or not at all.
    async fn put(&self, path: &str, contents: PutPayload) -> Result<(), Failure>;
    /// Returns `None` if there is no such file.
    async fn read(&self, path: &str) -> Result<Option<String>, Failure>;
    async fn exists(&self, path: &str) -> Result<bool, Failure>;
    /// Returns `false` if there is no such file.
    async fn rename(&self, from: &str, to: &str) -> Result<bool, Failure>;
    /// The names of the folders directly in `folder`.
    async fn folders(&self, folder: &str) -> Result<Vec<String>, Failure>;
    /// The files at any depth in `folder`, relative to it.
    async fn files(&self, folder: &str) -> Result<Vec<String>, Failure>;
    /// Shows `evidence` the files outside staging, until it suffices.
    async fn search(&self, latest: Latest, evidence: Evidence) -> Result<Evidence, Failure>;
    async fn remove_folder(&self, folder: &str) -> Result<(), Failure>;
}

/// What a publisher needs from the consumer that owns its partition.
pub(super) trait Owner {
    async fn commit(&self, checkpoint: Checkpoint) -> Result<(), Revoked>;
    /// Lets records be written. A later call changes only `is_certain`.
    fn resume(&self, resume: Resume);
    fn durable(&self, through: i64);
    /// Reports the failure, and waits before another attempt.
    async fn failed(&self, failure: Failure, failures: u32);
    fn recovered(&self);
}

/// Where a new owner goes on.
#[derive(Clone, Copy)]
pub(super) struct Resume {
    /// Records up to this offset are not written.
    pub after: Option<i64>,
    /// Whether those records are known to be in the lake.
    pub is_certain: bool,
}

pub(super) struct Publication {
    pub id: Id,
    /// The offset of its last record.
    pub through: i64,
    pub files: Vec<File>,
}

pub(super) struct File {
    pub path: String,
    pub contents: PutPayload,
}

pub(super) struct Publisher<'a, S, O> {
    pub storage: &'a S,
    pub owner: O,
    /// The sink's URL, and the partition in words. Both are for messages.
    pub url: &'a str,
    pub partition: String,
    pub pass: Id,
    pub checkpoint: Checkpoint,
    /// Whether the broker has `checkpoint`.
    pub is_committed: bool,
}

impl<S: Storage, O: Owner> Publisher<'_, S, O> {
    /// Finishes what the last owner checkpointed, and deletes its orphans. `start` is the first offset to be read.
    pub async fn take_over(&mut self, start: i64) -> Result<(), Revoked> {
        let moved_here = State::Moved { endpoint: self.storage.endpoint() };
        let found = self.checkpoint.latest;
        // Only records that will be read again and skipped depend on the publication being in the lake.
        let unproven = found
            .filter(|it| it.pass == self.pass && it.through >= start && it.state != moved_here);
        if let Some(latest) = unproven {
            let latest = self.recover(latest, start).await;
            let latest = latest.map(|latest| Latest { state: moved_here, ..latest });
            self.commit(Checkpoint { latest, ..self.checkpoint }).await?;
        }
        let published = self.checkpoint.published(self.pass);
        self.owner.resume(Resume { after: published, is_certain: true });
        if let Some(Latest { publication, .. }) = found {
            if unproven.is_none() {
                let folder = self.folder_of(publication);
                self.move_staged(&folder, &self.list(&folder).await).await;
            }
            self.remove(&[publication]).await;
        }
        let orphans = self.staged().await;
        if !orphans.is_empty() {
            self.commit(self.checkpoint).await?;
            self.remove(&orphans).await;
        }
        if let Some(through) = published {
            self.owner.durable(through);
        }
        Ok(())
    }

    pub async fn publish(&mut self, publication: Publication) -> Result<(), Revoked> {
        let Publication { id, through, mut files } = publication;
        if !self.is_committed {
            // The next owner must know where to look for orphans.
            self.commit(self.checkpoint).await?;
        }
        let (folder, endpoint, pass) = (self.folder_of(id), self.storage.endpoint(), self.pass);
        let manifest: String = files.iter().flat_map(|file| [&*file.path, "\n"]).collect();
        let manifest = PutPayload::from(manifest);
        let previous = self.checkpoint.published(pass);
        let staged = State::Staged { endpoint, files: files.len(), previous };
        let latest = |state| Some(Latest { publication: id, pass, through, state });
        // A file that is gone when it should be moved is staged again. Most likely the reply to its move was lost,
        // but something else may have deleted it.
        while !files.is_empty() {
            for some in files.chunks(FILES_AT_ONCE) {
                join_all(some.iter().map(|file| self.stage(&folder, file)).collect::<Vec<_>>())
                    .await;
            }
            let path = format!("{folder}/{MANIFEST}");
            self.retry(|| self.storage.put(&path, manifest.clone())).await;
            self.commit(Checkpoint { latest: latest(staged), ..self.checkpoint }).await?;
            let paths: Vec<_> = files.iter().map(|file| file.path.as_str()).collect();
            let mut moved = self.move_into_place(&folder, &paths).await.into_iter();
            files.retain(|_| moved.next() == Some(false));
        }
        let finished = self.staged().await;
        // From now on the files may be compacted or consumed, and the next owner still knows that they arrived.
        let moved = latest(State::Moved { endpoint });
        self.commit(Checkpoint { latest: moved, ..self.checkpoint }).await?;
        self.remove(&finished).await;
        self.owner.durable(through);
        Ok(())
    }

    /// Returns the latest publication that is in the lake. It does not return while that is in doubt.
    async fn recover(&self, latest: Latest, start: i64) -> Option<Latest> {
        let (folder, mut retries) = (self.folder_of(latest.publication), 0);
        let arrived = loop {
            let names = self.list(&folder).await;
            let evidence = self.gather(latest, &folder, &names).await;
            match evidence.decide(latest.state, start, self.storage.endpoint()) {
                Recovery::Finish => {
                    // If a file has left staging meanwhile, the evidence is out of date.
                    if self.move_staged(&folder, &names).await || self.list(&folder).await == names
                    {
                        break Some(latest);
                    }
                }
                // Not after a retry, since by then the records have been skipped.
                Recovery::WriteAgainAfter(previous) if retries == 0 => {
                    tracing::warn!(
                        "the staged files of {} are gone from {}/{folder}, and never reached the lake: \
                         writing their records again",
                        self.partition,
                        self.url
                    );
                    break previous.map(|through| Latest { through, ..latest });
                }
                Recovery::WriteAgainAfter(_) | Recovery::InDoubt => {
                    self.owner.resume(Resume { after: Some(latest.through), is_certain: false });
                    for _ in 0..RETRIES_PER_SEARCH {
                        retries += 1;
                        self.owner.failed(self.in_doubt(latest, start), retries).await;
                        if self.list(&folder).await != names {
                            break;
                        }
                    }
                }
            }
        };
        if retries > 0 {
            self.owner.recovered();
        }
        arrived
    }

    /// `names` were listed in the staging folder before the lake is looked at, so a file that an old owner is moving
    /// is seen in one or the other.
    async fn gather(&self, latest: Latest, folder: &str, names: &[String]) -> Evidence {
        let mut evidence = Evidence {
            files: staged_paths(names).into_iter().map(str::to_owned).collect(),
            is_confirmed: names.iter().any(|name| name == CONFIRMATION),
            ..Evidence::default()
        };
        if evidence.suffices(latest.state) {
            return evidence;
        }
        let path = format!("{folder}/{MANIFEST}");
        let Some(manifest) = self.retry(|| self.storage.read(&path)).await else {
            return self.retry(|| self.storage.search(latest, evidence.clone())).await;
        };
        evidence.has_manifest = true;
        for path in manifest.lines() {
            if !evidence.files.contains(path) && self.retry(|| self.storage.exists(path)).await {
                evidence.files.insert(path.to_owned());
            }
        }
        evidence
    }

    fn in_doubt(&self, Latest { publication, through, .. }: Latest, start: i64) -> Failure {
        let (url, folder) = (self.url, self.folder_of(publication));
        let message = format!(
            "cannot tell whether the records of {} at offsets {start} to {through} are in {url}: files that were \
             written for them are not there, so they were removed or the endpoint leads to another store",
            self.partition
        );
        let fix = format!(
            "to write the records again, delete any file named *-{publication}-* and rename the sink; if they \
             did arrive and have been compacted or consumed, create the empty file {url}/{folder}/{CONFIRMATION}"
        );
        Failure::misconfiguration("PublicationMissing", message, fix)
    }

    async fn stage(&self, folder: &str, file: &File) {
        let staged = format!("{folder}/{}{STAGED}", file.path);
        self.retry(|| self.storage.put(&staged, file.contents.clone())).await;
    }

    async fn commit(&mut self, checkpoint: Checkpoint) -> Result<(), Revoked> {
        self.owner.commit(checkpoint).await?;
        (self.checkpoint, self.is_committed) = (checkpoint, true);
        Ok(())
    }

    /// Returns whether all the staged files among `names` were still there to be moved.
    async fn move_staged(&self, folder: &str, names: &[String]) -> bool {
        !self.move_into_place(folder, &staged_paths(names)).await.contains(&false)
    }

    /// Says of each file whether it was there to be moved.
    async fn move_into_place(&self, folder: &str, paths: &[&str]) -> Vec<bool> {
        let mut moved = Vec::new();
        for some in paths.chunks(FILES_AT_ONCE) {
            moved.extend(
                join_all(some.iter().map(|path| self.move_one(folder, path)).collect::<Vec<_>>())
                    .await,
            );
        }
        moved
    }

    async fn move_one(&self, folder: &str, path: &str) -> bool {
        let staged = format!("{folder}/{path}{STAGED}");
        self.retry(|| self.storage.rename(&staged, path)).await
    }

    async fn list(&self, folder: &str) -> Vec<String> {
        let mut names = self.retry(|| self.storage.files(folder)).await;
        names.sort_unstable();
        names
    }

    /// The publications that have anything in the staging folder.
    async fn staged(&self) -> Vec<Id> {
        let staging = format!("{STAGING}/{}", self.checkpoint.staging);
        self.retry(|| self.storage.folders(&staging))
            .await
            .iter()
            .filter_map(|name| Id::parse(name))
            .collect()
    }

    async fn remove(&self, publications: &[Id]) {
        for publication in publications {
            let folder = self.folder_of(*publication);
            self.retry(|| self.storage.remove_folder(&folder)).await;
        }
    }

    fn folder_of(&self, publication: Id) -> String {
        format!("{STAGING}/{}/{publication}", self.checkpoint.staging)
    }

    /// Returns only once the call has succeeded.
    pub async fn retry<T, Attempt: Future<Output = Result<T, Failure>>>(
        &self,
        attempt: impl Fn() -> Attempt,
    ) -> T {
        let mut failures = 0;
        loop {
            match attempt().await {
                Ok(value) => {
                    if failures > 0 {
                        self.owner.recovered();
                    }
                    return value;
                }
                Err(failure) => {
                    failures += 1;
                    self.owner.failed(failure, failures).await;
                }
            }
        }
    }
}

/// The paths that the staged files among `names` will have in the lake.
fn staged_paths(names: &[String]) -> Vec<&str> {
    names.iter().filter_map(|name| name.strip_suffix(STAGED)).collect()
}

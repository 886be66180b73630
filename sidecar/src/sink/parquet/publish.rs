//! Makes a partition's files visible exactly once, through kills, rebalances and owners that wake up late.
//!
//! A publication is **staged** where readers do not look, **noted** in the offset commit, and then **moved** into
//! place. The broker takes a note only from the partition's owner, so the note is the one decision:
//!
//! - What was noted is finished by whoever finds the note. Moving twice gives the same file.
//! - What was not noted is never moved, and its records are read again.
//! - A stray is deleted only if it was listed before a note that the broker took. An old owner that wakes up can
//!   list its successor's files, but cannot get that far.

use futures_util::future::join_all;
use object_store::PutPayload;
use penstock_net::Failure;

use super::note::{Id, Note, Noted};
use crate::assignment::Revoked;

/// Readers that walk folders skip names that start with an underscore, and those that glob ask for `.parquet`.
const STAGING: &str = "_staging";
const STAGED: &str = ".staged";
const FILES_AT_ONCE: usize = 8;

/// Each call is one attempt. Paths are relative to the sink's URL.
pub(super) trait Storage {
    /// The file appears whole or not at all.
    async fn put(&self, path: &str, contents: PutPayload) -> Result<(), Failure>;
    /// Returns `false` if there is no such file.
    async fn rename(&self, from: &str, to: &str) -> Result<bool, Failure>;
    /// The names of the folders directly in `folder`.
    async fn folders(&self, folder: &str) -> Result<Vec<String>, Failure>;
    /// The files at any depth in `folder`, relative to it.
    async fn files(&self, folder: &str) -> Result<Vec<String>, Failure>;
    async fn remove_folder(&self, folder: &str) -> Result<(), Failure>;
}

/// The sidecar's side of owning the partition.
pub(super) trait Owner {
    async fn commit_note(&self, note: String) -> Result<(), Revoked>;
    fn durable(&self, through: i64);
    /// Reports the failure, and waits before another attempt.
    async fn failed(&self, failure: Failure, failures: u32);
    fn recovered(&self);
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
    pub pass: Id,
    pub note: Note,
    /// Whether the broker has `note`.
    pub is_noted: bool,
}

impl<S: Storage, O: Owner> Publisher<'_, S, O> {
    /// Finishes what the last owner noted, and undoes what it did not.
    pub async fn take_over(&mut self) -> Result<(), Revoked> {
        if let Some(Noted { publication, .. }) = self.note.latest {
            let folder = self.folder_of(publication);
            let staged = self.persist(|| self.storage.files(&folder)).await;
            let paths: Vec<_> =
                staged.iter().filter_map(|name| name.strip_suffix(STAGED)).collect();
            self.move_into_place(&folder, &paths).await;
            self.remove(&[publication]).await;
        }
        let strays = self.staged().await;
        if !strays.is_empty() {
            self.commit(self.note).await?;
            self.remove(&strays).await;
        }
        if let Some(through) = self.note.published(self.pass) {
            self.owner.durable(through);
        }
        Ok(())
    }

    pub async fn publish(&mut self, publication: Publication) -> Result<(), Revoked> {
        let Publication { id, through, mut files } = publication;
        if !self.is_noted {
            // The next owner must know where to look for strays.
            self.commit(self.note).await?;
        }
        let (folder, mut finished) = (self.folder_of(id), Vec::new());
        // A file that is gone when it should be moved is staged again. Most likely the reply to its move was lost,
        // but something else may have deleted it.
        while !files.is_empty() {
            for some in files.chunks(FILES_AT_ONCE) {
                join_all(some.iter().map(|file| self.stage(&folder, file)).collect::<Vec<_>>())
                    .await;
            }
            finished = self.staged().await;
            let latest = Some(Noted { publication: id, pass: self.pass, through });
            self.commit(Note { latest, ..self.note }).await?;
            let paths: Vec<_> = files.iter().map(|file| file.path.as_str()).collect();
            let mut moved = self.move_into_place(&folder, &paths).await.into_iter();
            files.retain(|_| moved.next() == Some(false));
        }
        self.remove(&finished).await;
        self.owner.durable(through);
        Ok(())
    }

    async fn stage(&self, folder: &str, file: &File) {
        let staged = format!("{folder}/{}{STAGED}", file.path);
        self.persist(|| self.storage.put(&staged, file.contents.clone())).await;
    }

    async fn commit(&mut self, note: Note) -> Result<(), Revoked> {
        self.owner.commit_note(note.to_string()).await?;
        (self.note, self.is_noted) = (note, true);
        Ok(())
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
        self.persist(|| self.storage.rename(&staged, path)).await
    }

    /// The publications that have anything in the staging folder.
    async fn staged(&self) -> Vec<Id> {
        let staging = format!("{STAGING}/{}", self.note.staging);
        self.persist(|| self.storage.folders(&staging))
            .await
            .iter()
            .filter_map(|name| Id::parse(name))
            .collect()
    }

    async fn remove(&self, publications: &[Id]) {
        for publication in publications {
            let folder = self.folder_of(*publication);
            self.persist(|| self.storage.remove_folder(&folder)).await;
        }
    }

    fn folder_of(&self, publication: Id) -> String {
        format!("{STAGING}/{}/{publication}", self.note.staging)
    }

    async fn persist<T, Attempt: Future<Output = Result<T, Failure>>>(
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

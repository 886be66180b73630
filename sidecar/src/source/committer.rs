//! Decides when to commit what, and knows from the answers whether the partitions are still this sidecar's.
//!
//! Only a current member's commit succeeds, so each success is a short lease. Nothing is sent without one, which
//! keeps a sidecar that was frozen or cut off from sending old records after a new owner's.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant, SystemTime},
};

use penstock_net::Failure;
use tokio::sync::oneshot;

use super::{
    cluster::{Commit, Commits, TopicPartition},
    commit_metadata::{CommitMetadata, LogId},
};
use crate::assignment::AssignmentId;

/// After a kill, what was delivered within this time is sent again.
const COMMIT_EVERY: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_millis(200);

struct PartitionCommit {
    partition: TopicPartition,
    metadata: CommitMetadata,
    committed: Option<Commit>,
    /// Sinks that wait for their note to be committed.
    waiting: Vec<oneshot::Sender<()>>,
}

/// The one commit that is under way.
struct Pending {
    started: SystemTime,
    pages: Vec<(AssignmentId, Commit)>,
    waiting: Vec<(AssignmentId, oneshot::Sender<()>)>,
}

/// Why a commit may be due before its time.
#[derive(Clone, Copy, Default)]
pub struct Urgency {
    /// There are records to send.
    pub lease: bool,
    /// A drain or the end waits for it.
    pub haste: bool,
}

pub struct Committer {
    pages: BTreeMap<AssignmentId, PartitionCommit>,
    pending: Option<Pending>,
    last_started: Option<Instant>,
    lease: Duration,
    /// By the wall clock, which goes on while a machine is suspended.
    confirmed_at: Option<SystemTime>,
    pub failing: Option<(Failure, Instant)>,
}

impl Committer {
    pub fn new(lease: Duration) -> Self {
        Self {
            pages: BTreeMap::new(),
            pending: None,
            last_started: None,
            lease,
            confirmed_at: None,
            failing: None,
        }
    }

    /// Ends the lease, so that a replay is on record before its first record is sent.
    pub fn open(
        &mut self,
        id: AssignmentId,
        partition: TopicPartition,
        metadata: CommitMetadata,
        committed: Option<Commit>,
    ) {
        self.pages
            .insert(id, PartitionCommit { partition, metadata, committed, waiting: Vec::new() });
        (self.confirmed_at, self.last_started) = (None, None);
    }

    pub fn close(&mut self, id: AssignmentId) -> Option<CommitMetadata> {
        self.failing = None;
        self.pages.remove(&id).map(|page| page.metadata)
    }

    pub fn note(
        &mut self,
        id: AssignmentId,
        entries: BTreeMap<String, String>,
        committed: oneshot::Sender<()>,
    ) {
        if let Some(page) = self.pages.get_mut(&id) {
            page.metadata.checkpoints.extend(entries);
            page.waiting.push(committed);
        }
    }

    /// The log that the partition's offsets count in, which is `current` if it was not known yet.
    pub fn log(&mut self, id: AssignmentId, current: &LogId) -> Option<&LogId> {
        Some(self.pages.get_mut(&id)?.metadata.log.get_or_insert_with(|| current.clone()))
    }

    pub fn metadata(&self, id: AssignmentId) -> Option<&CommitMetadata> {
        self.pages.get(&id).map(|page| &page.metadata)
    }

    pub fn holds_lease(&self, wall: SystemTime) -> bool {
        self.lease_age(wall).is_some_and(|age| age < self.lease)
    }

    pub fn has_commit(&self, id: AssignmentId) -> bool {
        self.pages.get(&id).is_some_and(|page| page.committed.is_some())
    }

    pub fn is_committed(&self, id: AssignmentId, settled: Option<i64>) -> bool {
        let Some((page, offset)) = self.pages.get(&id).zip(settled) else { return true };
        page.committed
            .as_ref()
            .is_some_and(|commit| commit.offset == offset && commit.metadata == page.metadata)
    }

    pub fn next_commit(
        &mut self,
        (now, wall): (Instant, SystemTime),
        need: Urgency,
        settled: impl Fn(AssignmentId) -> Option<i64>,
    ) -> Option<Commits> {
        let waited = |time| self.last_started.is_none_or(|started| now - started >= time);
        if self.pending.is_some() || (self.failing.is_some() && !waited(RETRY_AFTER)) {
            return None;
        }
        let needs_lease = need.lease && self.lease_age(wall).is_none_or(|age| age > self.lease / 2);
        let known = || self.pages.keys().filter_map(|&id| Some((id, settled(id)?)));
        let noted = self
            .pages
            .iter()
            .find_map(|(&id, page)| Some((id, (!page.waiting.is_empty()).then(|| settled(id))??)));
        let chosen: Vec<_> = match noted {
            // Alone, since only then does a success speak for this partition.
            Some(noted) => vec![noted],
            None if needs_lease || need.haste || waited(COMMIT_EVERY) => {
                let changed: Vec<_> =
                    known().filter(|&(id, offset)| !self.is_committed(id, Some(offset))).collect();
                if changed.is_empty() && needs_lease { known().collect() } else { changed }
            }
            None => Vec::new(),
        };
        if chosen.is_empty() {
            return None;
        }
        let mut pending = Pending { started: wall, pages: Vec::new(), waiting: Vec::new() };
        let mut commits = Commits::new();
        for (id, offset) in chosen {
            let page = self.pages.get_mut(&id)?;
            let commit = Commit { offset, metadata: page.metadata.clone() };
            commits.insert(page.partition.clone(), commit.clone());
            pending.pages.push((id, commit));
            pending.waiting.extend(page.waiting.drain(..).map(|sink| (id, sink)));
        }
        (self.pending, self.last_started) = (Some(pending), Some(now));
        Some(commits)
    }

    pub fn answered(&mut self, result: Result<(), Failure>, now: Instant) {
        let Some(pending) = self.pending.take() else { return };
        if let Err(failure) = result {
            self.failing = Some((failure, self.failing.take().map_or(now, |(_, since)| since)));
            for (id, sink) in pending.waiting {
                self.pages
                    .get_mut(&id)
                    .into_iter()
                    .zip([sink])
                    .for_each(|(page, sink)| page.waiting.push(sink));
            }
            return;
        }
        self.failing = None;
        // Unless a partition was opened meanwhile, which this commit says nothing of.
        self.confirmed_at = self.last_started.map(|_| pending.started);
        for (id, commit) in pending.pages {
            self.pages.entry(id).and_modify(|page| page.committed = Some(commit));
        }
        for (_, sink) in pending.waiting.into_iter().filter(|(id, _)| self.pages.contains_key(id)) {
            let _ = sink.send(());
        }
    }

    fn lease_age(&self, wall: SystemTime) -> Option<Duration> {
        wall.duration_since(self.confirmed_at?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: AssignmentId = AssignmentId(1);
    const SENDING: Urgency = Urgency { lease: true, haste: false };

    fn committer() -> (Committer, impl Fn(u64) -> (Instant, SystemTime)) {
        let mut committer = Committer::new(Duration::from_secs(5));
        committer.open(ID, ("t".into(), 0), CommitMetadata::default(), Some(Commit::default()));
        let start = (Instant::now(), SystemTime::UNIX_EPOCH);
        (committer, move |ms| {
            (start.0 + Duration::from_millis(ms), start.1 + Duration::from_millis(ms))
        })
    }

    #[test]
    fn an_idle_partition_commits_nothing_and_a_moving_one_once_a_second() {
        let (mut committer, at) = committer();
        assert_eq!(committer.next_commit(at(0), Urgency::default(), |_| Some(0)), None);
        assert!(committer.next_commit(at(0), Urgency::default(), |_| Some(3)).is_some());
        committer.answered(Ok(()), at(5).0);
        assert_eq!(committer.next_commit(at(900), SENDING, |_| Some(8)), None);
        assert_eq!(
            committer.next_commit(at(1000), SENDING, |_| Some(9)).unwrap()[&("t".into(), 0)].offset,
            9
        );
    }

    #[test]
    fn the_lease_runs_from_the_start_of_a_commit_so_that_a_late_answer_gives_none() {
        let (mut committer, at) = committer();
        assert!(!committer.holds_lease(at(0).1));
        committer.next_commit(at(0), SENDING, |_| Some(0)).unwrap();
        committer.answered(Ok(()), at(60_000).0);
        assert!(committer.holds_lease(at(4999).1) && !committer.holds_lease(at(60_000).1));
    }

    #[test]
    fn a_note_is_confirmed_only_by_a_commit_that_carried_it() {
        let (mut committer, at) = committer();
        let (committed, mut answer) = oneshot::channel();
        committer.next_commit(at(0), SENDING, |_| Some(0)).unwrap();
        committer.note(ID, [("lake".into(), "files".into())].into(), committed);
        committer.answered(Ok(()), at(1).0);
        committer.next_commit(at(2), SENDING, |_| Some(0)).unwrap();
        committer.answered(Err(Failure::outage("Down", "down")), at(3).0);
        assert!(answer.try_recv().is_err());
        let commits = committer.next_commit(at(300), SENDING, |_| Some(0)).unwrap();
        assert_eq!(commits[&("t".into(), 0)].metadata.checkpoints["lake"], "files");
        committer.answered(Ok(()), at(301).0);
        assert_eq!(answer.try_recv(), Ok(()));
    }
}

//! Decides when to commit what, and knows from the answers whether the partitions are still this sidecar's.
//!
//! Only a current member's commit succeeds, so each success is a short lease. Nothing is sent without one, which
//! keeps a sidecar that was frozen or cut off from sending old records after a new owner's.

use std::{
    collections::BTreeMap,
    ops::Range,
    time::{Duration, Instant, SystemTime},
};

use penstock_kafka::{CommitFailures, TopicPartition};
use penstock_net::Failure;

use super::{
    cluster::{Commit, Commits},
    commit_metadata::{CommitMetadata, LogId},
};
use crate::record::{AssignmentId, SinkSet, sinks_in};

/// After a kill, what was delivered within this time is sent again.
const COMMIT_EVERY: Duration = Duration::from_secs(1);
/// A quiet consumer with no more than this to commit waits until its lease is nearly over, since a commit costs more
/// than a few records do.
const FEW_OFFSETS: i64 = 20;
const RETRY_AFTER: Duration = Duration::from_millis(200);

struct PartitionCommit {
    partition: TopicPartition,
    metadata: CommitMetadata,
    committed: Option<Commit>,
    /// The two-phase sinks that wait for their checkpoint to be committed.
    waiting: SinkSet,
}

/// The one commit that is under way.
struct Pending {
    started: SystemTime,
    /// Each with the sinks that wait for it.
    commits: Vec<(AssignmentId, Commit, SinkSet)>,
}

/// Why a commit may be due before its time.
#[derive(Clone, Copy, Default)]
pub struct Urgency {
    /// There are records to send.
    pub needs_lease: bool,
    /// A drain or the end of the run waits for it.
    pub is_awaited: bool,
    /// The consumer has kept up for a while, and nothing has failed.
    pub is_quiet: bool,
}

pub struct Committer {
    partitions: BTreeMap<AssignmentId, PartitionCommit>,
    pending: Option<Pending>,
    last_started: Option<Instant>,
    lease: Duration,
    /// By the wall clock, which goes on while a machine is suspended.
    confirmed_at: Option<SystemTime>,
    failing: Option<(Failure, Instant)>,
}

impl Committer {
    pub fn new(lease: Duration) -> Self {
        Self {
            partitions: BTreeMap::new(),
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
        self.partitions.insert(id, PartitionCommit { partition, metadata, committed, waiting: 0 });
        (self.confirmed_at, self.last_started) = (None, None);
    }

    pub fn close(&mut self, id: AssignmentId) -> Option<CommitMetadata> {
        self.failing = None;
        self.partitions.remove(&id).map(|partition| partition.metadata)
    }

    /// They are committed at once, and `answered` says when they have been.
    pub fn add_checkpoints(
        &mut self,
        id: AssignmentId,
        sink: usize,
        checkpoints: BTreeMap<String, String>,
    ) {
        if let Some(partition) = self.partitions.get_mut(&id) {
            partition.metadata.checkpoints.extend(checkpoints);
            partition.waiting |= 1 << sink;
        }
    }

    /// The log that the partition's offsets count in, which is `current` if it was not known yet.
    pub fn log(&mut self, id: AssignmentId, current: &LogId) -> Option<&LogId> {
        Some(self.partitions.get_mut(&id)?.metadata.log.get_or_insert_with(|| current.clone()))
    }

    pub fn holds_lease(&self, wall: SystemTime) -> bool {
        self.lease_age(wall).is_some_and(|age| age < self.lease)
    }

    /// Why the last commit failed for some partition, and since when commits have.
    pub fn failing(&self) -> Option<&(Failure, Instant)> {
        self.failing.as_ref()
    }

    pub fn has_commit(&self, id: AssignmentId) -> bool {
        self.partitions.get(&id).is_some_and(|partition| partition.committed.is_some())
    }

    pub fn is_committed(&self, id: AssignmentId, settled: Option<i64>) -> bool {
        let Some((partition, offset)) = self.partitions.get(&id).zip(settled) else { return true };
        partition
            .committed
            .as_ref()
            .is_some_and(|it| it.offset == offset && it.metadata == partition.metadata)
    }

    pub fn next_commit(
        &mut self,
        now: Instant,
        wall: SystemTime,
        urgency: Urgency,
        settled: impl Fn(AssignmentId) -> Option<i64>,
    ) -> Option<Commits> {
        let waited = |time| self.last_started.is_none_or(|started| now - started >= time);
        if self.pending.is_some() || (self.failing.is_some() && !waited(RETRY_AFTER)) {
            return None;
        }
        let is_lazy = urgency.is_quiet && self.uncommitted_offsets(&settled) <= FEW_OFFSETS;
        let (every, renew_after) = match is_lazy {
            true => (self.lazy_interval().start, self.lazy_interval().start),
            false => (COMMIT_EVERY, self.lease / 2),
        };
        let needs_lease =
            urgency.needs_lease && self.lease_age(wall).is_none_or(|age| age > renew_after);
        let has_checkpoint = self.partitions.values().any(|partition| partition.waiting != 0);
        if !(needs_lease || has_checkpoint || urgency.is_awaited || waited(every)) {
            return None;
        }
        let known = self.partitions.keys().filter_map(|&id| Some((id, settled(id)?)));
        let (mut chosen, unchanged): (Vec<_>, Vec<_>) = known.partition(|&(id, offset)| {
            self.partitions[&id].waiting != 0 || !self.is_committed(id, Some(offset))
        });
        // A partition that is refused again and again must not cost the others their lease.
        if needs_lease && (chosen.is_empty() || self.failing.is_some()) {
            chosen.extend(unchanged);
        }
        let (mut commits, mut pending) =
            (Commits::new(), Pending { started: wall, commits: Vec::new() });
        for (id, offset) in chosen {
            let partition = self.partitions.get_mut(&id)?;
            let commit = Commit { offset, metadata: partition.metadata.clone() };
            commits.insert(partition.partition.clone(), commit.clone());
            pending.commits.push((id, commit, std::mem::take(&mut partition.waiting)));
        }
        if commits.is_empty() {
            // Every partition is committed as it stands, so an earlier failure holds nothing up.
            self.failing = None;
            return None;
        }
        (self.pending, self.last_started) = (Some(pending), Some(now));
        Some(commits)
    }

    /// When a quiet consumer must next look whether to commit, if it has anything uncommitted.
    pub fn next_due(
        &self,
        now: Instant,
        settled: impl Fn(AssignmentId) -> Option<i64>,
    ) -> Option<Instant> {
        let is_lazy = self.uncommitted_offsets(&settled) <= FEW_OFFSETS;
        let due =
            self.last_started? + if is_lazy { self.lazy_interval().end } else { COMMIT_EVERY };
        let is_all_committed = self.partitions.keys().all(|&id| self.is_committed(id, settled(id)));
        (!is_all_committed && due > now).then_some(due)
    }

    /// A turn within this time after the last commit makes the next, so that a trickle of records needs no timer. It
    /// ends before the lease does, so that no record waits for a renewal.
    fn lazy_interval(&self) -> Range<Duration> {
        self.lease * 7 / 10..self.lease * 9 / 10
    }

    fn uncommitted_offsets(&self, settled: impl Fn(AssignmentId) -> Option<i64>) -> i64 {
        let ahead = self.partitions.iter().filter_map(|(&id, partition)| {
            Some((settled(id)? - partition.committed.as_ref().map_or(0, |it| it.offset)).abs())
        });
        ahead.fold(0, i64::saturating_add)
    }

    /// Returns the partitions and sinks whose checkpoints are now committed.
    pub fn answered(
        &mut self,
        failures: &CommitFailures,
        now: Instant,
    ) -> Vec<(AssignmentId, usize)> {
        let Some(pending) = self.pending.take() else { return Vec::new() };
        if failures.len() < pending.commits.len() {
            // Unless a partition was opened meanwhile, which this commit says nothing of.
            self.confirmed_at = self.last_started.map(|_| pending.started);
        }
        let (mut confirmed, mut failing) = (Vec::new(), None);
        for (id, commit, waiting) in pending.commits {
            let Some(partition) = self.partitions.get_mut(&id) else { continue };
            if let Some(failure) = failures.get(&partition.partition) {
                failing = Some(failure.clone());

                partition.waiting |= waiting;
            } else {
                partition.committed = Some(commit);
                confirmed.extend(sinks_in(waiting).map(|sink| (id, sink)));
            }
        }
        self.failing = failing
            .map(|failure| (failure, self.failing.as_ref().map_or(now, |&(_, since)| since)));
        confirmed
    }

    fn lease_age(&self, wall: SystemTime) -> Option<Duration> {
        wall.duration_since(self.confirmed_at?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: AssignmentId = AssignmentId(1);
    const SENDING: Urgency = Urgency { needs_lease: true, is_awaited: false, is_quiet: false };

    /// A committer, on a clock of milliseconds.
    struct Timed(Committer, Instant);

    fn wall(ms: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(ms)
    }

    impl Timed {
        fn new(partitions: i32) -> Self {
            let mut committer = Committer::new(Duration::from_secs(5));
            for partition in 0..partitions {
                let id = AssignmentId(ID.0 + partition as u64);
                committer.open(
                    id,
                    ("t".into(), partition),
                    CommitMetadata::default(),
                    Some(Commit::default()),
                );
            }
            Self(committer, Instant::now())
        }

        fn next(&mut self, ms: u64, urgency: Urgency, settled: i64) -> Option<Commits> {
            self.0.next_commit(self.1 + Duration::from_millis(ms), wall(ms), urgency, |_| {
                Some(settled)
            })
        }

        fn answer(&mut self, ms: u64, failed: &[i32]) -> Vec<(AssignmentId, usize)> {
            let failures = failed
                .iter()
                .map(|&partition| (("t".into(), partition), Failure::outage("Down", "down")));
            self.0.answered(&failures.collect(), self.1 + Duration::from_millis(ms))
        }
    }

    #[test]
    fn an_idle_partition_commits_nothing_and_a_moving_one_once_a_second() {
        let mut committer = Timed::new(1);
        assert_eq!(committer.next(0, Urgency::default(), 0), None);
        assert!(committer.next(0, Urgency::default(), 3).is_some());
        committer.answer(5, &[]);
        assert_eq!(committer.next(900, SENDING, 8), None);
        assert_eq!(committer.next(1000, SENDING, 9).unwrap()[&("t".into(), 0)].offset, 9);
    }

    #[test]
    fn a_quiet_consumer_commits_a_few_records_only_as_its_lease_runs_out_and_more_once_a_second() {
        let (mut committer, quiet) = (Timed::new(1), Urgency { is_quiet: true, ..SENDING });
        committer.next(0, quiet, 1).unwrap();
        committer.answer(5, &[]);
        let due = |it: &Timed, settled| {
            it.0.next_due(it.1, |_| Some(settled)).map(|at| (at - it.1).as_millis())
        };
        assert_eq!(
            [1, 21, 22].map(|settled| due(&committer, settled)),
            [None, Some(4500), Some(1000)]
        );
        assert_eq!(committer.next(3499, quiet, 21), None);
        assert!(committer.next(4000, quiet, 21).is_some() && committer.0.holds_lease(wall(4000)));
        committer.answer(4005, &[]);
        assert!(committer.next(5000, quiet, 42).is_some());
    }

    #[test]
    fn the_lease_runs_from_the_start_of_a_commit_so_that_a_late_answer_gives_none() {
        let mut committer = Timed::new(1);
        assert!(!committer.0.holds_lease(wall(0)));
        committer.next(0, SENDING, 0).unwrap();
        committer.answer(60_000, &[]);
        assert!(committer.0.holds_lease(wall(4999)) && !committer.0.holds_lease(wall(60_000)));
    }

    #[test]
    fn a_checkpoint_is_confirmed_only_by_a_commit_that_carried_it() {
        let mut committer = Timed::new(1);
        committer.next(0, SENDING, 0).unwrap();
        committer.0.add_checkpoints(ID, 2, [("lake".into(), "files".into())].into());
        assert_eq!(committer.answer(1, &[]), []);
        committer.next(2, SENDING, 0).unwrap();
        assert_eq!(committer.answer(3, &[0]), []);
        let commits = committer.next(300, SENDING, 0).unwrap();
        assert_eq!(commits[&("t".into(), 0)].metadata.checkpoints["lake"], "files");
        assert_eq!(committer.answer(301, &[]), [(ID, 2)]);
    }

    #[test]
    fn a_commit_that_partly_failed_counts_only_for_the_partitions_that_it_did_not_fail_for() {
        let mut committer = Timed::new(2);
        committer.next(0, SENDING, 7).unwrap();
        committer.answer(1, &[1]);
        assert!(
            committer.0.is_committed(ID, Some(7))
                && !committer.0.is_committed(AssignmentId(2), Some(7))
        );
        assert!(committer.0.failing().is_some() && committer.0.holds_lease(wall(2)));
        assert_eq!(
            Vec::from_iter(committer.next(1000, SENDING, 7).unwrap().into_keys()),
            [("t".into(), 1)]
        );
    }
}

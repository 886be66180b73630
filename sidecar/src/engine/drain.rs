//! Finishing what some partitions have sent, and committing it, before they are given up. The others go on meanwhile.

use std::time::{Duration, Instant};

use crate::{
    offsets::Committer,
    progress::{self, Progress},
    record::AssignmentId,
};

const SEND_WITHIN: Duration = Duration::from_secs(22);
const COMMIT_WITHIN: Duration = Duration::from_secs(2);
/// The longest that a drain takes.
pub const DRAIN_LIMIT: Duration = SEND_WITHIN.saturating_add(COMMIT_WITHIN);
/// A drain that is this slow may not finish, so two-phase sinks then make durable what they have. Otherwise the next
/// owner would write a second dead letter for each bad record among it.
const PREPARE_AFTER: Duration = Duration::from_secs(5);

pub struct Drain {
    pub assignments: Vec<AssignmentId>,
    began: Instant,
    has_prepared: bool,
    /// Set once the sinks are no longer waited for.
    commit_by: Option<Instant>,
}

pub enum Step {
    WaitUntil(Instant),
    /// Two-phase sinks are to prepare what they have.
    Prepare,
    Over,
}

impl Drain {
    pub fn begin(assignments: Vec<AssignmentId>, progress: &mut Progress, began: Instant) -> Self {
        for &id in &assignments {
            progress.partition_mut(id).into_iter().for_each(progress::Partition::begin_drain);
        }
        Self { assignments, began, has_prepared: false, commit_by: None }
    }

    /// `sinks_are_gone` says that waiting for them cannot help.
    pub fn advance(
        &mut self,
        progress: &Progress,
        committer: &Committer,
        sinks_are_gone: bool,
        now: Instant,
    ) -> Step {
        let partitions = || self.assignments.iter().filter_map(|&id| progress.partition(id));
        if self.commit_by.is_none() {
            if partitions().all(|partition| partition.is_drained()) {
                self.commit_by = Some(self.began + DRAIN_LIMIT);
            } else if sinks_are_gone || now >= self.began + SEND_WITHIN {
                self.commit_by = Some(now + COMMIT_WITHIN);
            } else if self.has_prepared {
                return Step::WaitUntil(self.began + SEND_WITHIN);
            } else if now < self.began + PREPARE_AFTER {
                return Step::WaitUntil(self.began + PREPARE_AFTER);
            } else {
                self.has_prepared = true;
                return Step::Prepare;
            }
        }
        let is_committed =
            partitions().all(|it| committer.is_committed(it.assignment.id, it.settled()));
        self.commit_by.filter(|&at| now < at && !is_committed).map_or(Step::Over, Step::WaitUntil)
    }

    /// How many of the partitions will send some record again under their next owner.
    pub fn unfinished(&self, progress: &Progress, committer: &Committer) -> usize {
        let partitions = self.assignments.iter().filter_map(|&id| progress.partition(id));
        partitions
            .filter(|it| {
                it.would_repeat() || !committer.is_committed(it.assignment.id, it.settled())
            })
            .count()
    }
}

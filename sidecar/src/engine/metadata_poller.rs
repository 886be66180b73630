//! When to ask Kafka for the watermarks, the topics' ids and the group's offsets.

use std::time::{Duration, Instant};

use crate::{offsets::LogIds, record::AssignmentId};

const POLL_EVERY: Duration = Duration::from_secs(3);
/// While the end of the run is all that is waited for.
const POLL_AT_THE_END_EVERY: Duration = Duration::from_millis(100);
const POLL_WHEN_QUIET_EVERY: Duration = Duration::from_secs(10);
/// A consumer is quiet once this many polls in a row have told it nothing new.
const QUIET_AFTER_POLLS: u32 = 3;

#[derive(Default)]
pub struct MetadataPoller {
    is_under_way: bool,
    /// `None` asks for a poll at once.
    answered_at: Option<Instant>,
    has_new_partitions: bool,
    /// The newest assignment that the last poll asked about.
    covered: Option<AssignmentId>,
    logs: LogIds,
    polls_without_news: u32,
}

impl MetadataPoller {
    /// `None` while a poll is under way.
    pub fn due_at(&self, is_at_end: bool, now: Instant) -> Option<Instant> {
        let interval = match (is_at_end, self.is_quiet()) {
            (true, _) => POLL_AT_THE_END_EVERY,
            (false, true) => POLL_WHEN_QUIET_EVERY,
            (false, false) => POLL_EVERY,
        };
        let answered_at = self.answered_at.filter(|_| !self.has_new_partitions);
        (!self.is_under_way).then(|| answered_at.map_or(now, |at| at + interval))
    }

    pub fn is_quiet(&self) -> bool {
        self.polls_without_news >= QUIET_AFTER_POLLS
    }

    pub fn end_quiet(&mut self) {
        self.polls_without_news = 0;
    }

    /// Their lag is unknown until the next poll.
    pub fn partitions_assigned(&mut self) {
        self.has_new_partitions = true;
        self.end_quiet();
    }

    pub fn started(&mut self, newest: Option<AssignmentId>) {
        (self.is_under_way, self.has_new_partitions, self.covered) = (true, false, newest);
    }

    /// `has_news` is for a failure, or for records that the consumer has not fetched. Another topic id is news too.
    pub fn answered(&mut self, logs: LogIds, has_news: bool, now: Instant) {
        let has_news = has_news || logs != self.logs;
        // A quiet consumer's poll is too brief to act on, so a whole one follows at once.
        self.answered_at = Some(now).filter(|_| !(has_news && self.is_quiet()));
        self.polls_without_news =
            if has_news { 0 } else { self.polls_without_news.saturating_add(1) };
        (self.is_under_way, self.logs) = (false, logs);
    }

    /// Whether the answer is newer than the assignment, and so can be held against it.
    pub fn covers(&self, assignment: AssignmentId) -> bool {
        Some(assignment) <= self.covered
    }
}

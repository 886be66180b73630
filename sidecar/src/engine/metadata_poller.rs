//! When to ask Kafka for the watermarks, the topics' ids and the group's offsets.

use std::time::{Duration, Instant};

use crate::record::AssignmentId;

const POLL_EVERY: Duration = Duration::from_secs(3);
/// While the end of the run is all that is waited for.
const POLL_AT_THE_END_EVERY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct MetadataPoller {
    is_under_way: bool,
    /// `None` asks for a poll at once.
    answered_at: Option<Instant>,
    has_new_partitions: bool,
    /// The newest assignment that the last poll asked about.
    covered: Option<AssignmentId>,
}

impl MetadataPoller {
    /// `None` while a poll is under way.
    pub fn due_at(&self, is_at_end: bool, now: Instant) -> Option<Instant> {
        let interval = if is_at_end { POLL_AT_THE_END_EVERY } else { POLL_EVERY };
        let answered_at = self.answered_at.filter(|_| !self.has_new_partitions);
        (!self.is_under_way).then(|| answered_at.map_or(now, |at| at + interval))
    }

    /// Their lag is unknown until the next poll.
    pub fn partitions_assigned(&mut self) {
        self.has_new_partitions = true;
    }

    pub fn started(&mut self, newest: Option<AssignmentId>) {
        (self.is_under_way, self.has_new_partitions, self.covered) = (true, false, newest);
    }

    pub fn answered(&mut self, now: Instant) {
        (self.is_under_way, self.answered_at) = (false, Some(now));
    }

    /// Whether the answer is newer than the assignment, and so can be held against it.
    pub fn covers(&self, assignment: AssignmentId) -> bool {
        Some(assignment) <= self.covered
    }
}

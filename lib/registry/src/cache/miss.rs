//! What a failed fetch means for a record, and when to fetch again.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use penstock_net::{Class, Failure, backoff};

use super::Patience;

/// How far a registry replica may lag behind the one that the producer registered with.
const REPLICA_LAG: Duration = Duration::from_secs(5);
/// How long "not there" is believed.
const BELIEVED_FOR: Duration = Duration::from_secs(10);
const ASK_WHILE_YOUNG_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Miss {
    failure: Failure,
    asked_at: SystemTime,
    /// Of the unbroken run of such answers that this one ends.
    first_asked_at: SystemTime,
    /// The length of that run.
    failures: u32,
    pub answered_at: Instant,
    retry_at: Instant,
}

impl Miss {
    pub fn new(
        failure: Failure,
        asked_at: SystemTime,
        earlier: Option<Self>,
        now: Instant,
    ) -> Self {
        let earlier = earlier.filter(|it| {
            it.failure.class == failure.class && now < it.answered_at + 2 * BELIEVED_FOR
        });
        let failures = earlier.as_ref().map_or(1, |it| it.failures.saturating_add(1));
        let wait = backoff(&failure, failures, &mut fastrand::Rng::new());
        let first_asked_at = earlier.map_or(asked_at, |it| it.first_asked_at);
        Self { failure, asked_at, first_asked_at, answered_at: now, failures, retry_at: now + wait }
    }

    /// The failure to report, unless the record should just wait, and whether to fetch again.
    pub fn advise(
        &self,
        patience: Patience,
        timestamp: Option<i64>,
        now: Instant,
        time: SystemTime,
    ) -> (Option<Failure>, bool) {
        if self.failure.class != Class::BadRecord {
            return (Some(self.failure.clone()), now >= self.retry_at);
        }
        let written = timestamp.and_then(|millis| {
            UNIX_EPOCH.checked_add(Duration::from_millis(millis.try_into().ok()?))
        });
        // A record with no time, or one from the future, is as old as the first question about it.
        let latest = if patience == Patience::OncePerId { self.first_asked_at } else { time };
        let conclusive_from =
            written.filter(|&written| written <= latest).unwrap_or(self.first_asked_at)
                + REPLICA_LAG;
        let age = now - self.answered_at;
        if self.asked_at < conclusive_from {
            return (None, age >= ASK_WHILE_YOUNG_EVERY);
        }
        // Asked again before it lapses, so that a partition that waits on it stays bad without a break.
        ((age < BELIEVED_FOR).then(|| self.failure.clone()), age >= BELIEVED_FOR / 2)
    }
}

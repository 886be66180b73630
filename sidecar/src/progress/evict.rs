//! How much may be fetched, and which fetched records are dropped, to be fetched again, when the buffers are full.

use std::time::{Duration, Instant};

use super::Progress;
use crate::budget::Budget;

/// A fetched record that waits long has left the processor's cache by the time it is decoded.
const READ_AHEAD_BYTES: usize = 128 << 10;
/// A pause throws away what the consumer has prefetched, so shorter waits evict nothing.
const EVICT_AFTER: Duration = Duration::from_secs(1);
/// How often a record that cannot be decoded is fetched again, where there is no room to keep it.
const REFETCH_AFTER: Duration = Duration::from_secs(30);

impl Progress {
    /// Without `may_fetch`, every partition is paused, which frees the consumer's queue.
    pub fn limit(&mut self, budget: Budget, may_fetch: bool) {
        (self.budget, self.may_fetch) = (budget, may_fetch);
    }

    /// How many more bytes may be fetched. While it is zero, polling waits.
    pub fn room(&self) -> usize {
        let buffers = self.partitions().map(|it| &it.fetched).filter(|it| it.can_be_evicted());
        self.budget.fetch_buffers().saturating_sub(buffers.map(|buffer| buffer.bytes()).sum())
    }

    /// How much of that room is worth filling now.
    pub fn read_ahead(&self) -> usize {
        let moving = self
            .partitions()
            .filter(|it| it.blocked_since.is_none() && it.fetched.can_be_evicted());
        READ_AHEAD_BYTES.saturating_sub(moving.map(|it| it.fetched.bytes()).sum()).min(self.room())
    }

    /// Makes room in full fetch buffers, so that polling goes on and a waiting partition does not starve the others.
    pub fn evict(&mut self, now: Instant) {
        if !self.may_fetch {
            self.partitions.values_mut().for_each(|partition| partition.fetched.pause());
        }
        if self.room() > 0 {
            self.fetch_buffers_full_since = None;
            return;
        }
        let overdue = |since: Instant| now - since >= EVICT_AFTER;
        let nothing_moves = overdue(*self.fetch_buffers_full_since.get_or_insert(now));
        let allowance = self.budget.fetch_buffers();
        let share = allowance / (2 * self.partitions.len().max(1));
        let over_share = self.partitions().map(|it| &it.fetched).filter(|it| !it.can_be_evicted());
        let mut over_share: usize = over_share.map(|it| it.bytes().saturating_sub(share)).sum();
        for partition in self.partitions.values_mut() {
            // A failure to decode will last, and a second's wait for each such partition would starve the others.
            let cannot_decode = partition.decode_wait.as_ref().is_some_and(|it| it.retry.is_some());
            let is_waiting =
                cannot_decode || nothing_moves || partition.blocked_since.is_some_and(overdue);
            if !(is_waiting
                && partition.fetched.can_be_evicted()
                && partition.fetched.bytes() > share)
            {
                continue;
            }
            // The record at which decoding waits is worth more than a share: it tells when the wait is over.
            let keeps_first = partition.decode_wait.is_some() && over_share < allowance;
            partition.fetched.evict(share, usize::from(keeps_first));
            over_share += partition.fetched.bytes().saturating_sub(share);
            if let Some(wait) =
                partition.decode_wait.as_mut().filter(|_| partition.fetched.is_empty())
            {
                wait.retry_at = now + REFETCH_AFTER;
            }
        }
    }

    /// One partition's wait to decode is over, so the evicted ones' may be too.
    pub(super) fn refetch_waiting(&mut self, now: Instant) {
        let evicted = self.partitions.values_mut().filter(|partition| partition.fetched.is_empty());
        evicted
            .filter_map(|partition| partition.decode_wait.as_mut())
            .for_each(|wait| wait.retry_at = now);
    }
}

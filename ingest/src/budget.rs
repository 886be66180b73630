//! Shares out memory and connections. Nothing queues for them: a claim is met or refused.
//!
//! Unread input and encoded records have separate pools, so that what has been read can always be encoded once Kafka
//! takes what came before it.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use tokio::{sync::Notify, time::sleep};

use crate::{
    limits::{BUDGET_PER_CONNECTION, SLOW_AFTER},
    refusal::{Reason, Refusal},
};

/// How long slow clients take to let go, once they are told of a shortage.
const RELEASE_TIME: Duration = Duration::from_millis(25);

pub struct Budget {
    pub connections: Pool,
    /// Bodies and lines, until they are encoded.
    pub incoming: Pool,
    /// Encoded records, until Kafka has them.
    pub outgoing: Pool,
    /// For the producers' own copies.
    pub producer_bytes: usize,
}

pub struct Pool {
    capacity: usize,
    used: AtomicUsize,
    shortage: Notify,
}

/// Given back when it is dropped.
pub struct Claim<'a> {
    pool: &'a Pool,
    size: usize,
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        let producer_bytes = bytes / 8;
        let half = (bytes - producer_bytes) / 2;
        Self {
            connections: Pool::new(bytes / BUDGET_PER_CONNECTION),
            incoming: Pool::new(half),
            outgoing: Pool::new(half),
            producer_bytes,
        }
    }

    /// Ends when a client that begins to send something now has had its time: `limit`, or less if others need room.
    pub async fn time_is_up(&self, limit: Duration) -> Refusal {
        sleep(SLOW_AFTER).await;
        tokio::select! {
            () = sleep(limit.saturating_sub(SLOW_AFTER)) => {
                Reason::TooSlow.because(format!("it did not arrive within {} s", limit.as_secs()))
            }
            () = self.incoming.shortage() => busy(),
            () = self.connections.shortage() => busy(),
        }
    }
}

impl Pool {
    fn new(capacity: usize) -> Self {
        Self { capacity, used: AtomicUsize::new(0), shortage: Notify::new() }
    }

    pub fn claim(&self) -> Claim<'_> {
        Claim { pool: self, size: 0 }
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// Ends when a claim is next refused.
    pub async fn shortage(&self) {
        self.shortage.notified().await;
    }
}

impl Claim<'_> {
    pub fn try_resize(&mut self, size: usize) -> Result<(), Refusal> {
        let Pool { capacity, used, shortage } = self.pool;
        if size > *capacity {
            let message = "it takes more memory than the Ingest's memoryBudget allows one request";
            return Err(Reason::TooLarge.because(message));
        }
        let resized = |used: usize| Some(used - self.size + size).filter(|used| used <= capacity);
        if used.fetch_update(Relaxed, Relaxed, resized).is_err() {
            shortage.notify_waiters();
            return Err(busy());
        }
        self.size = size;
        Ok(())
    }

    /// Tries once more when slow clients have made way.
    pub async fn resize(&mut self, size: usize) -> Result<(), Refusal> {
        if self.try_resize(size).is_ok() {
            return Ok(());
        }
        sleep(RELEASE_TIME).await;
        self.try_resize(size)
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.pool.used.fetch_sub(self.size, Relaxed);
    }
}

pub fn busy() -> Refusal {
    Reason::Busy.because("the Ingest is full; send the records again")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claims_never_exceed_the_pool_and_are_all_given_back() {
        let (pool, mut random) = (Pool::new(1000), fastrand::Rng::with_seed(1));
        let mut claims: Vec<_> = (0..8).map(|_| pool.claim()).collect();
        for _ in 0..5000 {
            let (index, size) = (random.usize(..8), random.usize(..1100));
            let others = pool.used() - claims[index].size;
            let expected = match size {
                1001.. => Some(Reason::TooLarge),
                _ => (others + size > 1000).then_some(Reason::Busy),
            };
            assert_eq!(claims[index].try_resize(size).err().map(|it| it.reason), expected);
            if random.bool() {
                claims[index] = pool.claim();
            }
            assert_eq!(pool.used(), claims.iter().map(|claim| claim.size).sum::<usize>());
        }
        drop(claims);
        assert_eq!(pool.used(), 0);
    }
}

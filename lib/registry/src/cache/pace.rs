//! Keeps fetches that find nothing from flooding the registry. Those that find a schema cost nothing.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use penstock_net::Failure;
use tokio::{sync::Semaphore, time::Instant};

const AT_ONCE: usize = 4;
/// A hundred a second, after a burst of five hundred.
const COST_OF_A_MISS: Duration = Duration::from_millis(10);
const BURST: Duration = Duration::from_secs(5);

pub(super) struct Pace {
    /// First come, first served, so that no partition's junk starves another's new schema.
    turns: Semaphore,
    /// When the misses so far will have been paid for.
    paid_at: Mutex<Instant>,
}

impl Default for Pace {
    fn default() -> Self {
        Self { turns: Semaphore::new(AT_ONCE), paid_at: Mutex::new(Instant::now()) }
    }
}

impl Pace {
    pub async fn run<T>(
        &self,
        fetch: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let _turn = self.turns.acquire().await;
        let debt = self.paid_at().saturating_duration_since(Instant::now());
        if debt > BURST {
            tokio::time::sleep(debt - BURST).await;
        }
        fetch.await.inspect_err(|failure| {
            let (mut paid_at, now) = (self.paid_at(), Instant::now());
            let told_to_wait = failure.retry_after.map_or(now, |wait| now + wait + BURST);
            *paid_at = told_to_wait.max(*paid_at) + COST_OF_A_MISS;
        })
    }

    fn paid_at(&self) -> MutexGuard<'_, Instant> {
        self.paid_at.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

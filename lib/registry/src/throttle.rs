//! Spaces requests out evenly, across all the clients that share one `Throttle`.

use std::time::Duration;

use tokio::{sync::Mutex, time::Instant};

pub struct Throttle {
    interval: Duration,
    /// When the next request may go. The lock is fair, so requests go in the order in which they asked.
    next: Mutex<Instant>,
}

impl Throttle {
    pub fn per_second(requests: u32) -> Self {
        Self { interval: Duration::from_secs(1) / requests, next: Mutex::new(Instant::now()) }
    }

    pub(crate) async fn wait(&self) {
        let mut next = self.next.lock().await;
        tokio::time::sleep_until(*next).await;
        *next = Instant::now() + self.interval;
    }
}

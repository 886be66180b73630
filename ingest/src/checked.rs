//! The latest result of something that is tried again and again, with how long it has been failing.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use penstock_crds::report::Stuck;
use penstock_net::Failure;
use tokio::sync::watch;

/// `None` until the first result.
pub struct Checked<T>(watch::Sender<Option<Result<T, Failing>>>);

struct Failing {
    failure: Failure,
    since: Timestamp,
    last_seen: Instant,
}

impl<T> Default for Checked<T> {
    fn default() -> Self {
        Self(watch::Sender::new(None))
    }
}

impl<T: Clone> Checked<T> {
    /// Logs a failure when it begins, or changes its reason.
    pub fn set(&self, result: Result<T, Failure>) {
        self.0.send_modify(|state| {
            let earlier = state.take().and_then(Result::err);
            *state = Some(result.map_err(|failure| {
                if earlier.as_ref().is_none_or(|it| it.failure.reason != failure.reason) {
                    tracing::warn!(
                        class = failure.class.name(),
                        reason = failure.reason,
                        "{failure}"
                    );
                }
                let since = earlier.map_or_else(Timestamp::now, |it| it.since);
                Failing { failure, since, last_seen: Instant::now() }
            }));
        });
    }

    /// Waits for the first result.
    pub async fn get(&self) -> Result<T, Failure> {
        match self.latest() {
            Some(result) => result,
            None => self.wait_for(Self::latest).await,
        }
    }

    /// Waits until it is failing.
    pub async fn failed(&self) -> Failure {
        self.wait_for(Self::failure).await
    }

    pub fn latest(&self) -> Option<Result<T, Failure>> {
        Some(self.0.borrow().as_ref()?.as_ref().cloned().map_err(|it| it.failure.clone()))
    }

    pub fn failure(&self) -> Option<Failure> {
        self.latest()?.err()
    }

    /// Forgets a failure that has not been seen for this long.
    pub fn expire(&self, age: Duration) {
        let is_old = |it: &mut Result<T, Failing>| {
            it.as_ref().is_err_and(|it| it.last_seen.elapsed() >= age)
        };
        self.0.send_if_modified(|state| state.take_if(is_old).is_some());
    }

    pub fn stuck(&self) -> Option<Stuck> {
        let state = self.0.borrow();
        let Failing { failure, since, .. } = state.as_ref()?.as_ref().err()?;
        Some(Stuck {
            class: failure.class.name().into(),
            reason: failure.reason.into(),
            message: failure.message.clone(),
            fix: failure.advice().into(),
            since: *since,
            sink: None,
            record: None,
        })
    }

    async fn wait_for<U>(&self, found: impl Fn(&Self) -> Option<U>) -> U {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(found) = found(self) {
                return found;
            }
            changes.changed().await.expect("the sender is borrowed");
        }
    }
}

//! Follows a topic's schema in the background, so that a request waits for the registry only if a record does not fit.

use std::{sync::Arc, time::Duration};

use penstock_net::Failure;
use penstock_registry::{Target, TargetSource};
use tokio::time::{sleep, timeout};

use crate::{checked::Checked, limits::SERVICE_TIME};

/// The source asks the registry only when it has no version, or one that is due to be checked.
const POLL_EVERY: Duration = Duration::from_secs(2);

pub struct FollowedSchema {
    source: TargetSource,
    pub target: Checked<Arc<Target>>,
}

impl FollowedSchema {
    pub fn new(source: TargetSource) -> Self {
        Self { source, target: Checked::default() }
    }

    pub async fn follow(&self) {
        loop {
            self.target.set(self.source.current().await);
            sleep(POLL_EVERY).await;
        }
    }

    pub async fn current(&self) -> Result<Arc<Target>, Failure> {
        timeout(SERVICE_TIME, self.target.get()).await.map_err(|_| timed_out())?
    }

    /// The version that a record needs may have been registered a moment ago.
    pub async fn newest(&self) -> Result<Arc<Target>, Failure> {
        let newest =
            timeout(SERVICE_TIME, self.source.newest()).await.map_err(|_| timed_out())??;
        self.target.set(Ok(newest.clone()));
        Ok(newest)
    }
}

fn timed_out() -> Failure {
    Failure::outage("RegistryUnavailable", "the registry did not answer in time")
}

//! Elects the one replica that writes, by a Lease.

use std::{convert::Infallible, time::Duration};

use axum::http::{HeaderValue, header::CONNECTION};
use futures_util::{Stream, stream};
use kube::Client;
use kube_lease_manager::{LeaseManager, LeaseManagerBuilder, LeaseManagerError};
use tokio::sync::watch;

use crate::Settings;

const LEASE_SECONDS: u64 = 15;
/// The Lease is renewed this long before it ends.
const GRACE_SECONDS: u64 = 10;
/// A renewal that hangs must fail while the Lease still holds.
const TIMEOUT: Duration = Duration::from_secs(4);
const RETRY: Duration = Duration::from_secs(2);

pub struct Election {
    client: Client,
    lease: String,
    identity: String,
    leading: watch::Sender<bool>,
}

impl Election {
    pub fn new(mut config: kube::Config, settings: &Settings) -> Result<Self, kube::Error> {
        (config.connect_timeout, config.read_timeout, config.default_retry) =
            (Some(TIMEOUT), Some(TIMEOUT), false);
        // The read timeout also runs while a kept connection idles, and would cut the next renewal short.
        config.headers.push((CONNECTION, HeaderValue::from_static("close")));
        let (lease, identity) = (settings.name.clone(), settings.identity.clone());
        Ok(Self { client: config.try_into()?, lease, identity, leading: watch::Sender::new(false) })
    }

    pub fn leading(&self) -> watch::Receiver<bool> {
        self.leading.subscribe()
    }

    /// Never returns. `LeaseManager::watch` is not used, since it goes on leading while it cannot renew.
    pub async fn campaign(&self) {
        loop {
            let Err(error) = self.follow_lease().await;
            tracing::warn!(%error, "could not reach the Lease; trying again");
            self.announce(false);
            tokio::time::sleep(RETRY).await;
        }
    }

    pub async fn resign(&self) {
        if self.leading.send_replace(false) {
            let released = async {
                let manager = self.manager().await?;
                // Reads the Lease, and returns at once if it is still ours.
                manager.changed().await?;
                manager.release().await
            };
            if !matches!(tokio::time::timeout(TIMEOUT, released).await, Ok(Ok(()))) {
                tracing::warn!("could not release the Lease; it will run out");
            }
        }
    }

    async fn follow_lease(&self) -> Result<Infallible, LeaseManagerError> {
        let manager = self.manager().await?;
        loop {
            self.announce(manager.changed().await?);
        }
    }

    async fn manager(&self) -> Result<LeaseManager, LeaseManagerError> {
        LeaseManagerBuilder::new(self.client.clone(), &self.lease)
            .with_namespace(self.client.default_namespace())
            .with_duration(LEASE_SECONDS)
            .with_grace(GRACE_SECONDS)
            .with_identity(&self.identity)
            .with_field_manager(&self.identity)
            .build()
            .await
    }

    fn announce(&self, leading: bool) {
        if self.leading.send_replace(leading) != leading {
            tracing::info!(leading, "leadership changed");
        }
    }
}

/// Yields each time that this replica takes the lead.
pub fn takeovers(leading: watch::Receiver<bool>) -> impl Stream<Item = ()> + Send {
    stream::unfold(leading, async |mut leading| {
        loop {
            leading.changed().await.ok()?;
            if *leading.borrow_and_update() {
                return Some(((), leading));
            }
        }
    })
}

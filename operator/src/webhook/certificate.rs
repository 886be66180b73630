//! Keeps the API server trusting this replica, with no certificate authority and no Secret.
//!
//! Each replica signs its own certificate, keeps the key in memory, and adds the certificate to the webhooks'
//! `caBundle` beside the other replicas'. It adds it again if an upgrade empties the bundle. Halfway through a
//! certificate's life it publishes a successor, and serves that once the API server has had time to see it.

use std::{sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch},
};
use rcgen::{CertificateParams, DnType, KeyPair};
use rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivateKeyDer};
use serde_json::json;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use crate::{Error, Operator, Webhooks, status::own_patch};

const CHECK_INTERVAL: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(1);
const CLOCK_SKEW: Duration = Duration::from_secs(3600);
const KINDS: [&str; 2] = ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"];
/// Starts a line of the form `# replica expiry` before each certificate. Readers of PEM pass over it.
const HEADING: &str = "# ";

struct Certificate {
    /// Its heading and its PEM.
    entry: String,
    renew_at: Timestamp,
    acceptor: TlsAcceptor,
}

pub struct Keeper {
    operator: Arc<Operator>,
    configuration: String,
    lifetime: Duration,
    current: Certificate,
    served: watch::Sender<TlsAcceptor>,
}

impl Keeper {
    pub fn new(operator: Arc<Operator>, settings: &Webhooks) -> Result<Self, Error> {
        let lifetime = settings.certificate_lifetime;
        let current = issue(&operator, lifetime)?;
        let served = watch::Sender::new(current.acceptor.clone());
        Ok(Self {
            operator,
            configuration: settings.configuration.clone(),
            lifetime,
            current,
            served,
        })
    }

    pub fn served(&self) -> watch::Receiver<TlsAcceptor> {
        self.served.subscribe()
    }

    pub async fn publish_first(&self) {
        while !self.publish(&[&self.current]).await {
            tokio::time::sleep(RETRY).await;
        }
    }

    pub async fn run(mut self) {
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            if Timestamp::now() < self.current.renew_at {
                self.publish(&[&self.current]).await;
            } else if let Err(error) = self.renew().await {
                tracing::error!(%error, "could not renew the webhooks' certificate");
            }
        }
    }

    async fn renew(&mut self) -> Result<(), Error> {
        let successor = issue(&self.operator, self.lifetime)?;
        while !self.publish(&[&self.current, &successor]).await {
            tokio::time::sleep(RETRY).await;
        }
        tokio::time::sleep(CHECK_INTERVAL).await;
        self.served.send_replace(successor.acceptor.clone());
        self.current = successor;
        Ok(())
    }

    /// Whether both configurations now trust these.
    async fn publish(&self, own: &[&Certificate]) -> bool {
        let entries: Vec<_> = own.iter().map(|certificate| certificate.entry.as_str()).collect();
        for kind in KINDS {
            match self.publish_in(kind, &entries).await {
                Ok(()) => continue,
                Err(kube::Error::Api(refusal)) if refusal.is_conflict() => {}
                Err(error) => {
                    tracing::warn!(kind, %error, "could not publish the webhooks' certificate; trying again")
                }
            }
            return false;
        }
        true
    }

    async fn publish_in(&self, kind: &str, own: &[&str]) -> Result<(), kube::Error> {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(
            "admissionregistration.k8s.io",
            "v1",
            kind,
        ));
        let api = Api::<DynamicObject>::all_with(self.operator.client.clone(), &resource);
        let configuration = api.get(&self.configuration).await?;
        let mut changes = Vec::new();
        for webhook in configuration.data["webhooks"].as_array().into_iter().flatten() {
            let bundle =
                STANDARD.decode(webhook["clientConfig"]["caBundle"].as_str().unwrap_or_default());
            let bundle = String::from_utf8_lossy(bundle.as_deref().unwrap_or_default());
            if let Some(bundle) =
                with_entries(&bundle, &self.operator.settings.identity, own, Timestamp::now())
            {
                changes.push(json!({"name": webhook["name"], "clientConfig": {"caBundle": STANDARD.encode(bundle)}}));
            }
        }
        if !changes.is_empty() {
            // The version keeps two replicas from undoing each other.
            let patch = json!({"metadata": {"resourceVersion": configuration.metadata.resource_version}, "webhooks": changes});
            self.operator.metrics.wrote(kind);
            api.patch(&self.configuration, &own_patch(), &Patch::Strategic(patch)).await?;
        }
        Ok(())
    }
}

fn issue(operator: &Operator, lifetime: Duration) -> Result<Certificate, Error> {
    let (now, identity) = (Timestamp::now(), &operator.settings.identity);
    let service = format!("{}.{}.svc", operator.settings.name, operator.client.default_namespace());
    let mut params = CertificateParams::new([service])?;
    params.distinguished_name.push(DnType::CommonName, identity);
    let start = rcgen::date_time_ymd(1970, 1, 1) + now.as_duration().unsigned_abs();
    (params.not_before, params.not_after) = (start - CLOCK_SKEW, start + lifetime);
    let key = KeyPair::generate()?;
    let signed = params.self_signed(&key)?;
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(
            vec![signed.der().clone()],
            PrivateKeyDer::Pkcs8(key.serialize_der().into()),
        )?;
    Ok(Certificate {
        entry: format!("{HEADING}{identity} {}\n{}", now + lifetime, signed.pem()),
        renew_at: now + lifetime / 2,
        acceptor: Arc::new(config).into(),
    })
}

/// The bundle with this replica's entries in place of its earlier ones, and none that has expired.
/// `None` if it holds them already.
fn with_entries(bundle: &str, identity: &str, own: &[&str], now: Timestamp) -> Option<String> {
    if own.iter().all(|entry| bundle.contains(entry)) {
        return None;
    }
    let is_kept = |entry: &&str| {
        let heading = entry.lines().next().and_then(|heading| heading.split_once(' '));
        heading.is_some_and(|(replica, expiry)| {
            replica != identity && expiry.parse().is_ok_and(|expiry: Timestamp| expiry > now)
        })
    };
    let others: String =
        bundle.split(HEADING).filter(is_kept).map(|entry| format!("{HEADING}{entry}")).collect();
    Some(others + &own.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_replaces_its_own_entries_and_keeps_the_unexpired_ones_of_others() {
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        let (other, expired) = ("# b 2030-01-02T00:00:00Z\nB\n", "# c 2029-01-01T00:00:00Z\nC\n");
        let (before_restart, own) =
            ("# a 2030-01-02T00:00:00Z\nOLD\n", "# a 2030-01-03T00:00:00Z\nNEW\n");
        let bundle =
            with_entries(&[before_restart, other, expired].concat(), "a", &[own], now).unwrap();
        assert_eq!(bundle, [other, own].concat());
        assert_eq!(with_entries(&bundle, "a", &[own], now), None);
        assert_eq!(with_entries("", "a", &[own], now).as_deref(), Some(own));
    }
}

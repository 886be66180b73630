//! A bucket's client, which is built on first use and again when its credentials or certificates change.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use penstock_crds::LakeSettings;
use penstock_manifest::Secrets;
use penstock_net::{Failure, Rotating};
use tokio::sync::{Mutex, OnceCell};

use super::{
    begun_off_runtime,
    classify::Wording,
    clouds::{Access, Client, Cloud, Identity, with_token},
    transport::{CONNECT_TIMEOUT, Connector, TIMEOUT},
};
use crate::sink::private_tls;

pub(super) struct Bucket {
    cloud: Cloud,
    identity: OnceCell<Identity>,
    /// With `tls`, the HTTP client that has those certificates.
    private: Option<Rotating<reqwest::Client>>,
    /// A bucket with Object Lock demands a checksum with each upload, but some other services refuse the header.
    checksums: AtomicBool,
    built: Mutex<Option<Built>>,
}

struct Built {
    access: Access,
    private: Option<Arc<reqwest::Client>>,
    checksums: bool,
    client: Arc<dyn Client>,
}

impl Bucket {
    pub fn new(
        name: &str,
        settings: LakeSettings<'_>,
        wording: &Wording,
        secrets: &Secrets,
    ) -> Option<Self> {
        let cloud = Cloud::new(name, settings)?;
        let private = settings.tls.map(|tls| {
            private_tls::client(&wording.service, tls, secrets, |client| {
                client.timeout(TIMEOUT).connect_timeout(CONNECT_TIMEOUT)
            })
        });
        Some(Self {
            checksums: cloud.is_amazon().into(),
            cloud,
            identity: OnceCell::new(),
            private,
            built: Mutex::default(),
        })
    }

    pub fn address(&self) -> String {
        self.cloud.address()
    }

    pub fn send_checksums(&self) {
        self.checksums.store(true, Relaxed);
    }

    pub async fn client(&self, wording: &Wording) -> Result<Arc<dyn Client>, Failure> {
        let access = self.access(wording).await?;
        let private = self.private.as_ref().map(Rotating::get).transpose()?;
        let mut built = self.built.lock().await;
        let checksums = self.checksums.load(Relaxed);
        let is_current = |built: &&Built| {
            built.access.is_like(&access)
                && built.private.as_ref().map(Arc::as_ptr) == private.as_ref().map(Arc::as_ptr)
                && built.checksums == checksums
        };
        if let Some(built) = built.as_ref().filter(is_current) {
            return Ok(built.client.clone());
        }
        let connector = private.as_deref().cloned().map_or(Connector::Usual, Connector::Private);
        let (cloud, granted) = (self.cloud.clone(), access.clone());
        let client = begun_off_runtime(async move { cloud.client(granted, connector, checksums) });
        let client = client.await.map_err(|_| wording.no_client())?;
        *built = Some(Built { access, private, checksums, client: client.clone() });
        Ok(client)
    }

    async fn access(&self, wording: &Wording) -> Result<Access, Failure> {
        if self.cloud.lacks_account() {
            return Err(wording.no_account());
        }
        let identity = self.identity.get_or_try_init(|| {
            let cloud = self.cloud.clone();
            begun_off_runtime(async move { cloud.identity() })
        });
        let access = match identity.await.map_err(|_| wording.unusable_credentials())? {
            Identity::Aws(aws) => return aws.credentials().await.map(Access::Aws),
            Identity::Google(tokens) => with_token(tokens).await.map(Access::Google),
            Identity::Azure(tokens) => with_token(tokens).await.map(Access::Azure),
        };
        access.map_err(|error| wording.no_token(&error))
    }
}

//! Connections to a database. A transaction leaves nothing behind in its session, so all the sinks of a process that log
//! in alike share a few, and those are closed when they go unused.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

use penstock_crds::TableSink;
use penstock_manifest::{DatabaseUrl, Secrets};
use penstock_net::{Class, Failure, Rotating, read_secret, tls_config};
use penstock_table::sql::Dialect;
use sha2::{Digest, Sha256};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{sleep, timeout},
};
use tokio_postgres::{Config, config::SslMode};

use super::{
    classify::Classifier,
    partitions::lock,
    session::{Login, Session},
};

const MAX_CONNECTIONS: usize = 16;
const CLOSE_AFTER: Duration = Duration::from_secs(30);
/// For each host, so that one which hangs leaves time for the next.
const CONNECT_WITHIN: Duration = Duration::from_secs(10);

/// By a digest of the address, the credentials and the certificates.
static POOLS: Mutex<BTreeMap<[u8; 32], Weak<Pool>>> = Mutex::new(BTreeMap::new());

pub(super) struct Connections(Rotating<Arc<Pool>>);

struct Pool {
    hosts: Vec<(String, u16)>,
    login: Login,
    places: Arc<Semaphore>,
    /// Each with when it was last used. The latest is last.
    idle: Mutex<Vec<(Session, Instant)>>,
}

/// Unless it is released, it is closed, which rolls its transaction back.
pub(super) struct Connection {
    pub session: Session,
    pool: Arc<Pool>,
    _place: OwnedSemaphorePermit,
}

impl Connections {
    pub fn new(
        url: DatabaseUrl,
        settings: &TableSink,
        dialect: Dialect,
        classifier: &Classifier,
        secrets: &Secrets,
    ) -> Self {
        let login = settings.auth.clone().map(|auth| auth.basic);
        let tls =
            Some(settings.tls.clone().unwrap_or_default()).filter(|it| it.enabled != Some(false));
        let of_login = login.iter().flat_map(|login| login.references());
        let references =
            Vec::from_iter(of_login.chain(tls.iter().flat_map(|tls| tls.references())));
        let service = classifier.service.clone();
        Self(Rotating::new(secrets, references.clone(), move |secrets| {
            let parts = tls.as_ref().map(|it| [it.ca.is_some(), it.certificate.is_some()]);
            let mut digest = Sha256::new_with_prefix(format!("{url:?} {dialect:?} {parts:?}"));
            for reference in &references {
                digest.update(Sha256::digest(read_secret(secrets, reference)?.expose()));
            }
            Pool::shared(digest.finalize().into(), || {
                let mut config = Config::new();
                match &login {
                    Some(login) => config
                        .user(read_secret(secrets, &login.username)?.expose())
                        .password(read_secret(secrets, &login.password)?.expose()),
                    None => config.user(url.user.as_deref().unwrap_or_default()),
                };
                // The driver is handed a stream that is encrypted already.
                config
                    .dbname(&url.database)
                    .application_name("penstock")
                    .ssl_mode(SslMode::Disable);
                let tls = tls.as_ref().map(|tls| tls_config(&service, tls, secrets).map(Arc::new));
                Ok(Pool {
                    hosts: url.hosts.clone(),
                    login: Login { config, tls: tls.transpose()?, dialect },
                    places: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
                    idle: Mutex::default(),
                })
            })
        }))
    }

    pub async fn take(&self, classifier: &Classifier) -> Result<Connection, Failure> {
        let pool = Arc::clone(&*self.0.get()?);
        let place = pool.places.clone().acquire_owned().await.expect("it is never closed");
        let idle = std::iter::from_fn(|| lock(&pool.idle).pop());
        let session = match { idle }.find(|(session, _)| !session.client.is_closed()) {
            Some((session, _)) => session,
            None => pool.connect(classifier).await?,
        };
        Ok(Connection { session, pool, _place: place })
    }
}

impl Pool {
    fn shared(
        digest: [u8; 32],
        new: impl FnOnce() -> Result<Self, Failure>,
    ) -> Result<Arc<Self>, Failure> {
        let mut pools = lock(&POOLS);
        if let Some(pool) = pools.get(&digest).and_then(Weak::upgrade) {
            return Ok(pool);
        }
        let pool = Arc::new(new()?);
        pools.retain(|_, pool| pool.strong_count() > 0);
        pools.insert(digest, Arc::downgrade(&pool));
        tokio::spawn(close_unused(Arc::downgrade(&pool)));
        Ok(pool)
    }

    /// Of several hosts' failures, the most telling is reported: one that the user can mend, or else an answer.
    async fn connect(&self, classifier: &Classifier) -> Result<Session, Failure> {
        let mut failures = Vec::new();
        for (host, port) in &self.hosts {
            let session = Session::open((host, *port), &self.login, classifier);
            failures.push(match timeout(CONNECT_WITHIN, session).await {
                Ok(Ok(session)) => return Ok(session),
                Ok(Err(failure)) => failure,
                Err(_) => classifier.unreachable("connecting timed out"),
            });
        }
        let rank =
            |it: &Failure| (it.class != Class::Misconfiguration, it.reason == "SinkUnreachable");
        let worst = failures.into_iter().min_by_key(rank);
        Err(worst.expect("a URL has a host"))
    }
}

async fn close_unused(pool: Weak<Pool>) {
    loop {
        sleep(CLOSE_AFTER / 2).await;
        let Some(pool) = pool.upgrade() else { return };
        lock(&pool.idle).retain(|(_, since)| since.elapsed() < CLOSE_AFTER);
    }
}

impl Connection {
    /// It must be outside a transaction.
    pub fn release(self) {
        lock(&self.pool.idle).push((self.session, Instant::now()));
    }
}

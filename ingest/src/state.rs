//! What all connections share.

use penstock_crds::report::Stuck;
use penstock_manifest::{Secrets, ValidatedIngest};
use penstock_net::Failure;
use tokio::sync::watch;

use crate::{
    budget::Budget,
    credentials::Credentials,
    metrics::Metrics,
    refusal::{Reason, Refusal},
    topic::Topic,
};

pub struct State {
    pub budget: Budget,
    pub credentials: Credentials,
    pub topics: Vec<Topic>,
    pub cors_origins: Vec<String>,
    pub metrics: Metrics,
    pub stopping: watch::Sender<bool>,
}

impl State {
    pub fn new(ingest: &ValidatedIngest, secrets: &Secrets) -> Result<Self, Failure> {
        let (budget, metrics) = (Budget::new(ingest.spec.memory_budget()), Metrics::new());
        Ok(Self {
            topics: Topic::all(ingest, secrets, &budget, &metrics)?,
            credentials: Credentials::new(&ingest.spec, secrets),
            cors_origins: ingest.spec.http.cors_origins.clone(),
            stopping: watch::Sender::new(false),
            budget,
            metrics,
        })
    }

    /// The token is checked first, so that a stranger cannot learn which topics there are.
    pub fn admit(&self, topic: &str, token: Option<&[u8]>) -> Result<&Topic, Refusal> {
        self.credentials.authorize(token)?;
        let listed = self.topics.iter().find(|it| it.name == topic);
        listed.ok_or_else(|| Reason::UnknownTopic.because("the Ingest does not list this topic"))
    }

    /// The oldest first.
    pub fn stuck(&self) -> Vec<Stuck> {
        let mut stuck = Vec::from_iter(self.topics.iter().flat_map(Topic::stuck));
        stuck.extend(self.credentials.stuck());
        stuck.sort_by_key(|it| it.since);
        stuck
    }

    pub async fn stop_begun(&self) {
        _ = self.stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }
}

//! Asks a cluster about a topic before it is written to.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use penstock_crds::KafkaConnection;
use penstock_manifest::Secrets;
use penstock_net::{Class, Failure};
use rdkafka::{error::RDKafkaErrorCode as Code, producer::Producer};
use tokio::sync::Mutex;

use super::{
    client::{Client, LazyClient},
    partition::{LOOKUP_TIMEOUT, look_up},
};
use crate::{TopicConfig, admin};

const TIMEOUT: Duration = Duration::from_secs(5);
/// How long a change of a topic's settings may go unnoticed.
const CONFIG_LIFETIME: Duration = Duration::from_secs(30);
/// Longer, since a broker logs each request that it denies.
const UNREADABLE_LIFETIME: Duration = Duration::from_secs(300);

/// The same for one topic under any address. Clusters that were set up from one template share their id, but no topic's.
#[derive(Debug, PartialEq, Eq)]
pub struct TopicIdentity {
    cluster: String,
    /// Kafka has given topics an id since 2.8.
    topic: Option<u128>,
}

/// Connects on first use. It fails as a write to the topic would, and never for lack of another permission.
pub struct Inspector {
    client: LazyClient,
    /// Each with the time until which it is believed.
    configs: Mutex<HashMap<String, (TopicConfig, Instant)>>,
}

impl Inspector {
    pub fn new(connection: &KafkaConnection, secrets: &Secrets) -> Self {
        let mut connection = connection.clone();
        // An idempotent producer asks for an id, which takes the permission to write.
        connection.properties.insert("enable.idempotence".into(), "false".into());
        Self { client: LazyClient::new(connection, secrets), configs: Mutex::default() }
    }

    /// Whether a broker answers, and knows the topic.
    pub async fn reach(&self, topic: &str, timeout: Duration) -> Result<(), Failure> {
        self.ask(topic, timeout, |_, _, _| ()).await
    }

    pub async fn config(&self, topic: &str) -> Result<TopicConfig, Failure> {
        let mut configs = self.configs.lock().await;
        let now = Instant::now();
        if let Some(&(config, _)) = configs.get(topic).filter(|(_, until)| now < *until) {
            return Ok(config);
        }
        let ask = |client: &Client, leader: Option<i32>, topic: &str| {
            admin::topic_config(client.producer.client(), leader, topic, TIMEOUT)
        };
        let (config, lifetime) = match self.ask(topic, LOOKUP_TIMEOUT, ask).await? {
            Ok(config) => (config, CONFIG_LIFETIME),
            Err(Code::TopicAuthorizationFailed) => (TopicConfig::default(), UNREADABLE_LIFETIME),
            Err(_) => {
                (configs.get(topic).map(|known| known.0).unwrap_or_default(), CONFIG_LIFETIME)
            }
        };
        configs.retain(|_, (_, until)| now < *until + UNREADABLE_LIFETIME);
        configs.insert(topic.to_owned(), (config, Instant::now() + lifetime));
        Ok(config)
    }

    /// For a config that holds records up, so that the next attempt sees whether it has been changed.
    pub async fn doubt(&self, topic: &str) {
        if let Some((_, until)) = self.configs.lock().await.get_mut(topic) {
            *until = Instant::now();
        }
    }

    /// `None` if the cluster does not give its id.
    pub async fn identity(&self, topic: &str) -> Result<Option<TopicIdentity>, Failure> {
        let ask = |client: &Client, leader: Option<i32>, topic: &str| {
            let client = client.producer.client();
            let Some(cluster) = client.fetch_cluster_id(TIMEOUT).filter(|id| !id.is_empty()) else {
                return Ok(None);
            };
            let topic = match admin::describe_topics(client, leader, &[topic], false, TIMEOUT) {
                Ok(described) => described.first().and_then(|topic| topic.id),
                Err(failure) if failure.class == Class::Outage => {
                    return Err(failure);
                }
                Err(_) => None,
            };
            Ok(Some(TopicIdentity { cluster, topic }))
        };
        self.ask(topic, LOOKUP_TIMEOUT, ask).await?
    }

    /// Looks the topic up first, which tells a cluster that is down from one that does not answer this question.
    async fn ask<T: Send + 'static>(
        &self,
        topic: &str,
        timeout: Duration,
        question: fn(&Client, Option<i32>, &str) -> T,
    ) -> Result<T, Failure> {
        let (client, topic) = (self.client.get()?, topic.to_owned());
        let answer =
            tokio::task::spawn_blocking(move || match look_up(&client.producer, &topic, timeout) {
                Ok(partitions) => Ok(question(&client, partitions.leader, &topic)),
                Err(error) => Err(client.explain(&error)),
            });
        answer.await.map_err(|_| Failure::outage("KafkaUnavailable", "a lookup was cancelled"))?
    }
}

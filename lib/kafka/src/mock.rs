//! librdkafka's mock cluster, as a broker inside this process.

use penstock_net::Failure;
use rdkafka::{mocking::MockCluster, producer::DefaultProducerContext};

use crate::classify::classified;

/// It listens on loopback until it is dropped.
pub struct MockBroker(MockCluster<'static, DefaultProducerContext>);

impl MockBroker {
    /// Each topic has one partition.
    pub fn with_topics(topics: &[&str]) -> Result<Self, Failure> {
        let cluster = classified(MockCluster::new(1))?;
        topics.iter().try_for_each(|topic| classified(cluster.create_topic(topic, 1, 1)))?;
        Ok(Self(cluster))
    }

    pub fn address(&self) -> String {
        self.0.bootstrap_servers()
    }
}

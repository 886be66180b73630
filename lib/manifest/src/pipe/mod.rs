//! A Pipe that is fit to run.

use std::sync::Arc;

use penstock_crds::{KafkaConnection, PipeSpec, RegistryConnection};

/// A Pipe that has passed every check that needs no network, with its connections resolved.
#[derive(Clone)]
pub struct ValidatedPipe {
    pub name: String,
    pub namespace: String,
    pub group: String,
    /// The source's cluster, which also holds the dead letters.
    pub kafka: KafkaConnection,
    pub registry: Option<RegistryConnection>,
    /// Each Kafka sink's `kafka` block is filled in, and its `registry` block where there is one.
    pub spec: Arc<PipeSpec>,
}

impl ValidatedPipe {
    /// `namespace/name`.
    pub fn id(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

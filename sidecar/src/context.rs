//! What all parts of one running Pipe are built from.

use std::sync::Arc;

use penstock_kafka::ConsumerSettings;
use penstock_manifest::{Secrets, ValidatedPipe};
use tokio::runtime::Handle;

use crate::{budget::Budget, metrics::Metrics};

#[derive(Clone)]
pub struct PipeContext {
    pub pipe: ValidatedPipe,
    pub secrets: Secrets,
    pub runtime: Handle,
    pub metrics: Arc<Metrics>,
}

impl PipeContext {
    /// For a consumer on the source's cluster.
    pub fn consumer_settings<'a>(
        &'a self,
        group: &'a str,
        is_bounded: bool,
    ) -> ConsumerSettings<'a> {
        ConsumerSettings {
            connection: &self.pipe.kafka,
            secrets: &self.secrets,
            runtime: self.runtime.clone(),
            group,
            prefetch_bytes: Budget::of(&self.pipe.spec).prefetch(),
            is_bounded,
            reports_ends: false,
            is_silent: false,
        }
    }
}

//! What all parts of one running Pipe are built from.

use std::sync::Arc;

use penstock_kafka::ConsumerSettings;
use penstock_manifest::{Secrets, ValidatedPipe};
use tokio::runtime::Handle;

use crate::{budget::Share, metrics::Metrics, reserve::Reserve, sink::MergeLock};

#[derive(Clone)]
pub struct PipeContext {
    pub pipe: ValidatedPipe,
    pub secrets: Secrets,
    pub runtime: Handle,
    pub metrics: Arc<Metrics>,
    pub share: Share,
    pub reserve: Reserve,
    /// Shared by the sinks of the source's engine and those of a redrive's.
    pub merge_lock: MergeLock,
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
            prefetch_bytes: self.share.now().prefetch(),
            is_bounded,
            reports_ends: false,
            is_silent: false,
        }
    }
}

//! What a pool is asked to run.

use std::{collections::BTreeMap, sync::Arc};

use penstock_crds::{PipeSpec, report::Past};
use penstock_manifest::{Secrets, ValidatedPipe, value_refs};

#[derive(Default)]
pub struct Desired {
    /// By `namespace/name`. A Pipe that has become invalid goes on as it was.
    pub pipes: BTreeMap<String, Result<Definition, Invalid>>,
    /// What is wrong with files, apart from their Pipes.
    pub problems: Vec<String>,
}

#[derive(Clone)]
pub struct Definition {
    pub pipe: ValidatedPipe,
    pub secrets: Secrets,
    pub past: Past,
    /// The operator's name for this version of the Pipe. Empty outside a cluster's pool.
    pub revision: String,
}

#[derive(Clone)]
pub struct Invalid {
    pub message: String,
    pub revision: String,
}

impl Definition {
    pub fn new(pipe: ValidatedPipe, secrets: Secrets) -> Self {
        Self { pipe, secrets, past: Past::default(), revision: String::new() }
    }

    /// Whether a Pipe that was started from `other` may go on.
    pub(super) fn runs_like(&self, other: &Self) -> bool {
        if !self.revision.is_empty() {
            return self.revision == other.revision;
        }
        let without_pods = |it: &Self| PipeSpec {
            replicas: None,
            suspend: false,
            pod: None,
            ..(*it.pipe.spec).clone()
        };
        let (own, others) = (self.secrets.given_outright(), other.secrets.given_outright());
        self.pipe.group == other.pipe.group
            && without_pods(self) == without_pods(other)
            && value_refs(&self.pipe.spec)
                .into_iter()
                .all(|(_, it)| own.read(it.clone()).ok() == others.read(it).ok())
    }

    /// The Pipe with its name as the `client.id` of each Kafka client, for brokers' logs, metrics and quotas.
    pub(super) fn with_client_id(&self) -> ValidatedPipe {
        let mut pipe = self.pipe.clone();
        let id = format!("penstock.{}.{}", pipe.namespace, pipe.name);
        let spec = Arc::make_mut(&mut pipe.spec);
        let of_sinks = spec.sinks.iter_mut().filter_map(|sink| sink.kafka.as_mut()?.kafka.as_mut());
        for kafka in of_sinks.chain(&mut spec.source.kafka).chain([&mut pipe.kafka]) {
            kafka.properties.entry("client.id".into()).or_insert_with(|| id.clone());
        }
        pipe
    }
}

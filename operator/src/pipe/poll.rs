//! The processes that run a Pipe, and what was last heard from each.

use std::sync::Arc;

use penstock_crds::report::Report;

use crate::{
    names::{self, Kind},
    resources::Pod,
    workload::{Answer, PollResult},
};

/// One of the Pipe's own pods, an application's with the sidecar injected, or a pool's.
pub struct Sidecar {
    pub pod: Arc<Pod>,
    pub polled: PollResult<Report>,
}

impl Sidecar {
    pub fn report(&self) -> Option<&Report> {
        self.polled.report()
    }

    pub fn is_pooled(&self) -> bool {
        names::POOLS.owner_of(&self.pod.metadata).is_some()
    }

    /// The revision of the Pipe that it runs, if it runs any.
    pub fn revision(&self) -> Option<&str> {
        if self.is_pooled() { Some(&self.report()?.revision) } else { self.pod.revision() }
    }
}

impl Answer for Report {
    const KIND: Kind = names::PIPES;

    fn checked(self, namespace: &str, name: &str) -> Option<Self> {
        (self.pipe == format!("{namespace}/{name}"))
            .then_some(Self { partitions: Vec::new(), ..self })
    }

    fn is_starting(&self) -> bool {
        !self.joined && self.stuck.is_empty()
    }
}

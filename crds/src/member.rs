//! What the operator gives a pool's pods: one JSON file for each Pipe. Also the limits that both sides hold a pool to.

use serde::{Deserialize, Serialize};

use crate::{Buffers, PipeSpec, report::Past};

/// The most Pipes in one process.
pub const MAX_POOL_PIPES: usize = 1000;
/// A pool's memory budget, unless one is given.
pub const DEFAULT_POOL_BUDGET: usize = 128 << 20;
/// The least of that budget that a Pipe runs with.
pub const LEAST_SHARE: usize = 256 << 10;
/// What a sink that keeps files open takes of it besides.
pub const OPEN_FILES_SHARE: usize = 16 << 20;

/// One Pipe of a pool. Its connections and group prefix are the pod's, so that a change to those rolls the pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub namespace: String,
    /// The Pipe is drained and started anew exactly when this changes. Its reports carry it.
    pub revision: String,
    pub spec: PipeSpec,
    #[serde(default)]
    pub past: Past,
}

impl PipeSpec {
    /// The least of a pool's memory budget that this Pipe runs with.
    pub fn least_share(&self) -> usize {
        LEAST_SHARE + OPEN_FILES_SHARE * self.sinks_with(Buffers::OpenFiles)
    }

    pub fn sinks_with(&self, buffers: Buffers) -> usize {
        self.sinks.iter().filter(|sink| sink.describe().buffers == buffers).count()
    }
}

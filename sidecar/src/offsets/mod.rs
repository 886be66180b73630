//! The group's offsets: where each partition starts, what a commit's metadata holds, and when to commit.
//!
//! `committer` is a state machine of the engine's. `plan`, `start` and `snapshot` ask Kafka, and so run as its tasks.

mod cluster;
mod commit_metadata;
mod committer;
mod history;
mod outcomes;
mod pattern;
mod plan;
mod requests;
mod snapshot;
mod spec;
mod start;
mod topics;

#[cfg(test)]
pub use cluster::Commit;
pub use cluster::{Cluster, Commits, LogIds};
pub use commit_metadata::CommitMetadata;
pub use committer::{Committer, Urgency};
pub use history::SharedHistory;
pub use outcomes::Outcomes;
pub use plan::{Plan, make_plan};
pub use requests::counted;
pub use snapshot::{Scope, Snapshot, take_snapshot};
pub use spec::{ConsumerSpec, RunMode};
pub use start::{Start, find_starts};
pub use topics::Topics;

//! Loads manifests with their positions, fills defaults and validates.
//!
//! [`load`] gives [`Document`]s. Checks work on typed resources and name a field by its path, such as
//! `spec.sinks[0].http.url`, so they also serve resources from the API server; [`Document::locate`] adds the place.

mod checks;
mod connections;
mod database_url;
mod document;
mod ingest;
mod load;
mod overrides;
mod pipe;
mod policy;
mod pool;
mod problem;
mod references;
mod secrets;

pub use checks::{apicurio_root, topic as check_topic};
pub use connections::{Addresses, Connections, DEFAULT_CONNECTION, same_cluster};
pub use database_url::DatabaseUrl;
pub use document::{Document, Kind};
pub use ingest::{ValidatedIngest, check_ingest, validate_ingest};
pub use load::{files_in, load, load_text, read_text};
pub use overrides::Override;
pub use pipe::{
    Environment, Subscription, ValidatedPipe, check_pipe, namespace_of, subscribes_to,
    topic_pattern, validate_pipe,
};
pub use policy::{check_policy, check_subjects};
pub use pool::check_pool;
pub use problem::{Place, Problem, Problems, choices};
pub use references::{check_references, config_map_refs, secret_refs, value_refs};
pub use secrets::{CONFIG_MAPS_FOLDER, MissingSecret, Secret, Secrets};

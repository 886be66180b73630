//! Loads manifests with their positions, fills defaults and validates.

mod pipe;
mod secrets;

pub use pipe::ValidatedPipe;
pub use secrets::{MissingSecret, Secret, Secrets};

//! HTTP client, TLS, OAuth and the failure classes.

mod failure;

pub use failure::{Class, Failure};

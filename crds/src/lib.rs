//! Penstock's resources, and the CRDs generated from them.
//!
//! Doc comments on these types are what `kubectl explain` and the reference page show.

mod connection;
mod contract;
#[cfg(test)]
mod generate;
mod ingest;
pub mod member;
mod pipe;
mod policy;
mod pool;
pub mod report;
mod status;
mod units;
mod value_ref;

pub use connection::*;
pub use contract::*;
pub use ingest::*;
pub use pipe::*;
pub use policy::*;
pub use pool::*;
pub use status::*;
pub use units::{ByteSize, Duration};
pub use value_ref::*;

/// The `apiVersion` of every Penstock resource.
pub const API_VERSION: &str = "penstock.dev/v1alpha1";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

//! Framing, and compiled decoders and encoders between wire formats and JSON.
//!
//! A [`Codec`] finds a record's [`Frame`]. The caller looks the frame's schema up and has it compiled, once, into a
//! [`Decoder`], which appends JSON to a buffer with no value tree in between. Errors never quote a record's contents.

mod avro;
mod decoder;
pub mod direct;
mod encode;
mod error;
mod frame;
mod guess;
mod input;
mod json;
mod options;
mod protobuf;
pub mod read;
#[cfg(test)]
mod tests;
mod unwrap;
mod write;

pub use decoder::{Codec, Decoded, Decoder};
pub use encode::{Encoder, UnusableSchema};
pub use error::DecodeError;
pub use frame::{ArtifactVersion, Frame, Header, SchemaId, names_schema};
pub use options::{ApicurioIds, Fallback, Format, Options, Part, RegistryKind, Unwrap};
pub use penstock_schema::JsonStyle;

/// How deep a record's objects and arrays may nest.
pub const MAX_DEPTH: usize = penstock_json::MAX_DEPTH;
/// The most bytes that a key or value may take, as written and as JSON.
pub const MAX_DECODED_BYTES: usize = 32 << 20;

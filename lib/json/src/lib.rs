//! Checks, reads and writes JSON as bytes, with no value tree in between.
//!
//! A record's JSON is checked once, by [`check`], or was written by a decoder. All that reads it later only finds where
//! its values end: [`Json`] to look into it at will, and [`Scanner`] to go through it once. Given text that is not JSON,
//! they give a wrong result or an error, never a panic.

mod check;
mod cursor;
mod scan;
pub mod schema;
#[cfg(test)]
mod tests;
mod unescape;
mod write;

pub use check::{Flaw, Invalid, MAX_DEPTH, check};
pub use cursor::{Json, JsonType, Member, Span};
pub use scan::{NotJson, Scanner};
pub use unescape::{unescape, unquoted, without_half_pairs};
pub use write::{Unwritable, Writer, write_string, write_text};

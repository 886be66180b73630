//! Turns what clients send into records. It does no I/O.

mod body;
mod lines;
mod records;
#[cfg(test)]
mod tests;

pub use body::BodyFormat;
pub use lines::LineBuffer;
pub use records::Records;

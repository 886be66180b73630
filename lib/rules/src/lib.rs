//! CEL filters, map steps and quality rules, and the field paths that each reads.

mod placement;
mod suggest;

pub use placement::Placement;
pub use suggest::{closest, did_you_mean};

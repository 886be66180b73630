//! CEL filters, map steps and quality rules, and the field paths that each reads.

mod placement;

pub use placement::Placement;

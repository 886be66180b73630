//! CEL filters, map steps and quality rules, and the field paths that each reads.

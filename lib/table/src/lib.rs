//! A shape as a table's columns, their differences between versions, and column batches.
//!
//! [`Table::of`] gives each field the type that holds its values exactly. A sink then changes the names and types that
//! its destination lacks, and fills a [`Batch`] of the result.

mod array;
mod batch;
mod changes;
mod columns;
mod from_datum;
mod from_json;
mod names;
pub mod sql;
#[cfg(test)]
mod tests;
mod value;

pub use array::{Array, Calendar};
pub use batch::Batch;
pub use changes::{Change, ChangeKind, changes};
pub use columns::{Column, MAX_PRECISION, POSITION, Scalar, Table, Type};
pub use from_json::Misfit;
pub use names::{folded, name_apart, name_apart_from};
pub use value::Value;

//! A shape as a SQL table: its names and types in a dialect, the statements that make it, and its values as text.

mod ddl;
mod names;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod types;

pub use ddl::Statements;
pub use names::{EXTRA, KEY, Naming, literal, quoted};
pub use table::{SqlColumn, SqlTable};
pub use text::{Source, write_value};
pub use types::{Base, Fit, SqlType};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    /// Only what both Redshift and PostgreSQL run, which leaves out `SUPER` and `VARBYTE`.
    Redshift,
}

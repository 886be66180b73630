//! The statements that create and change a table. None drops or narrows anything.

use super::{Base, SqlColumn, SqlType, literal, quoted};

/// For one table, whose name is already quoted.
#[derive(Clone, Copy)]
pub struct Statements<'a>(pub &'a str);

impl Statements<'_> {
    /// Only the key's columns are `NOT NULL`, so that records of any version of the schema fit.
    pub fn create(self, columns: &[SqlColumn], key: &[String]) -> String {
        let column = |column: &SqlColumn| {
            let constraint = if key.contains(&column.name) { " NOT NULL" } else { "" };
            format!("{} {}{constraint}", quoted(&column.name), column.ty)
        };
        let key = (!key.is_empty()).then(|| primary_key(key));
        let parts = Vec::from_iter(columns.iter().map(column).chain(key));
        format!("CREATE TABLE {} ({})", self.0, parts.join(", "))
    }

    pub fn add_column(self, column: &SqlColumn) -> String {
        format!("ALTER TABLE {} ADD COLUMN {} {}", self.0, quoted(&column.name), column.ty)
    }

    pub fn add_key(self, key: &[String]) -> String {
        format!("ALTER TABLE {} ADD {}", self.0, primary_key(key))
    }

    pub fn widen(self, column: &str, from: &SqlType, to: &SqlType) -> String {
        let column = quoted(column);
        // A plain cast would turn the `real` 0.1 into 0.10000000149011612, which no record had.
        let using = match from.base {
            Base::Real => format!(" USING CAST(CAST({column} AS text) AS {to})"),
            _ => String::new(),
        };
        format!("ALTER TABLE {} ALTER COLUMN {column} TYPE {to}{using}", self.0)
    }

    pub fn comment(self, doc: &str) -> String {
        format!("COMMENT ON TABLE {} IS {}", self.0, literal(doc))
    }

    pub fn comment_on(self, column: &str, doc: &str) -> String {
        format!("COMMENT ON COLUMN {}.{} IS {}", self.0, quoted(column), literal(doc))
    }
}

fn primary_key(key: &[String]) -> String {
    format!("PRIMARY KEY ({})", Vec::from_iter(key.iter().map(|name| quoted(name))).join(", "))
}

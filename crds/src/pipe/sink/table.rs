//! The settings of the sinks that write to a SQL table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Address, Description, Keeps, Target};
use crate::{Duration, Login, Tls};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TableSink {
    /// `postgresql://host:port/database`, never with a password. Of several hosts, separated by commas, the first that
    /// takes writes is used.
    pub url: String,
    /// How to log in. A login that needs no password can name its user in the URL instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<DatabaseAuth>,
    /// TLS is on, and the server's certificate and name are verified, unless `enabled` is false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// `schema.table`, or a table in the user's current schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// A CEL expression that gives the table, in the same form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table_expression: Option<String>,
    /// `Upsert` (the default) keeps one row for each key. `Append` keeps one for each record, exactly once.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub mode: TableMode,
    /// `Evolve` (the default) creates the table, and adds and widens its columns. Under `None`, status gives the
    /// statements to run.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub ddl: Ddl,
    /// How long a transaction may take. Default: 30s, or 5m for Redshift.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseAuth {
    /// A user's name and password.
    pub basic: Login,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TableMode {
    #[default]
    Upsert,
    Append,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Ddl {
    #[default]
    Evolve,
    None,
}

/// Which of the `Sink`'s fields holds a `TableSink`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Database {
    Postgres,
    Redshift,
}

impl Database {
    pub fn field(self) -> &'static str {
        match self {
            Self::Postgres => "postgres",
            Self::Redshift => "redshift",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Postgres => "PostgreSQL",
            Self::Redshift => "Redshift",
        }
    }
}

impl TableSink {
    /// The table, in the schema of each table that is written, which holds the sinks' offsets.
    pub const OFFSETS_TABLE: &str = "_penstock_offsets";

    /// The schema, which is what comes before the first dot, and the table. An error follows "the table's name".
    pub fn split_name(name: &str) -> Result<(Option<&str>, &str), &'static str> {
        let (schema, table) = name.split_once('.').map_or((None, name), |(a, b)| (Some(a), b));
        let is_catalog = |schema: &str| {
            let schema = schema.to_ascii_lowercase();
            schema.starts_with("pg_") || schema == "information_schema"
        };
        if table.is_empty() || schema == Some("") {
            Err("must not be empty, nor start or end with a dot")
        } else if name.len() > 1024 || name.contains(char::is_control) {
            Err("must have at most 1,024 bytes, and no control character")
        } else if schema.is_some_and(is_catalog) {
            Err("must not be in one of the database's own schemas")
        } else if table.eq_ignore_ascii_case(Self::OFFSETS_TABLE) {
            Err("must not be that of the table which holds the offsets")
        } else {
            Ok((schema, table))
        }
    }

    pub(super) fn describe(&self, database: Database) -> Description<'_> {
        Description {
            field: database.field(),
            title: database.title(),
            address: self.table.as_deref().map(Address::Name).unwrap_or_default(),
            target: self.table_expression.as_deref().map(|it| (Target::Table, it)),
            server: &self.url,
            needs_shape: true,
            keeps_unchanged: self.mode == TableMode::Upsert,
            keeps: match self.mode {
                TableMode::Upsert => Keeps::OneRowForEachKey,
                TableMode::Append => Keeps::EveryRecordOnce,
            },
            ..Description::default()
        }
    }
}

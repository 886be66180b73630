//! The statements that apply a step's rows in bulk. Values are always parameters, never part of a statement's text.

use std::error::Error;

use bytes::{BufMut, BytesMut};
use penstock_table::sql::{Dialect, quoted};
use tokio_postgres::{
    Client,
    types::{Format, IsNull, ToSql, Type, to_sql_checked},
};

use super::{
    catalog::{StoredTable, TableName},
    rows::{Action, Rows, Step},
};

/// The name of a step's rows in its statements, where a value is `c` and the place of its column in the table.
const STAGE: &str = "_penstock_stage";
/// Redshift's limit for one statement.
const MAX_PARAMETERS: usize = 32_767;
/// With one more row of at most 4 MB, a statement stays well under Redshift's 16 MB.
const MAX_STATEMENT_BYTES: usize = 4 << 20;

pub(super) struct Load<'a> {
    pub name: &'a TableName,
    pub table: &'a StoredTable,
    pub rows: &'a Rows,
    pub step: &'a Step,
}

type Parameters<'a> = Vec<(&'a (dyn ToSql + Sync), Type)>;

impl Load<'_> {
    /// Returns whether each row that needs a stored one found it.
    pub async fn run(
        &self,
        client: &Client,
        dialect: Dialect,
    ) -> Result<bool, tokio_postgres::Error> {
        let changed = match dialect {
            Dialect::Postgres => self.with_arrays(client).await?,
            Dialect::Redshift => self.through_staging(client).await?,
        };
        Ok(self.step.action != Action::Update || changed >= self.step.rows.len() as u64)
    }

    /// One statement, with an array of text for each column.
    async fn with_arrays(&self, client: &Client) -> Result<u64, tokio_postgres::Error> {
        let Step { action, columns, updated, rows, .. } = self.step;
        let stage = format!(
            "(SELECT {} FROM unnest({}) AS arrays ({})) AS {STAGE}",
            list(columns, |it| format!("CAST(c{it} AS {}) AS c{it}", self.table.columns[it].cast)),
            Vec::from_iter((1..=columns.len()).map(|number| format!("${number}"))).join(", "),
            list(columns, |it| format!("c{it}")),
        );
        // An identity column takes the record's value, as any other does.
        let insert = || self.insert(&format!("OVERRIDING SYSTEM VALUE SELECT * FROM {stage}"));
        let statement = match action {
            Action::Delete => self.delete(&stage),
            Action::Update => self.update(&stage),
            Action::Insert => insert(),
            Action::Upsert => {
                let set = list(updated, |it| format!("{0} = excluded.{0}", self.column(it)));
                let set =
                    if set.is_empty() { "NOTHING".into() } else { format!("UPDATE SET {set}") };
                let key = list(&self.rows.key, |it| self.column(it));
                format!("{} ON CONFLICT ({key}) DO {set}", insert())
            }
        };
        let arrays = columns.iter().map(|&column| TextArray { all: self.rows, rows, column });
        let arrays = Vec::from_iter(arrays);
        let parameters: Parameters<'_> =
            arrays.iter().map(|it| (it as _, Type::TEXT_ARRAY)).collect();
        client.execute_typed(&statement, &parameters).await
    }

    /// Redshift has no arrays and no `ON CONFLICT`, and enforces no key.
    async fn through_staging(&self, client: &Client) -> Result<u64, tokio_postgres::Error> {
        let Step { action, columns, updated, .. } = self.step;
        if *action == Action::Insert {
            return self.insert_values(client, &self.insert("VALUES")).await.map(|()| 0);
        }
        let types = list(columns, |it| format!("c{it} {}", self.table.columns[it].cast));
        client.batch_execute(&format!("CREATE TEMP TABLE {STAGE} ({types})")).await?;
        self.insert_values(client, &format!("INSERT INTO {STAGE} VALUES")).await?;
        let insert = self.insert(&format!("SELECT * FROM {STAGE}"));
        let replaces_row = updated.len() + self.rows.key.len() == self.table.columns.len();
        let statements = match action {
            Action::Delete => vec![self.delete(STAGE)],
            Action::Update => vec![self.update(STAGE)],
            _ if replaces_row => vec![self.delete(STAGE), insert],
            // A stored row keeps some of its columns, so only the rows that are left are inserted.
            _ => {
                let (table, joined) = (&self.name.quoted, self.joined());
                let stored = format!("DELETE FROM {STAGE} USING {table} WHERE {joined}");
                vec![self.update(STAGE), stored, insert]
            }
        };
        let mut changed = 0;
        for statement in statements {
            changed = client.execute_typed(&statement, &[]).await?;
        }
        client.batch_execute(&format!("DROP TABLE {STAGE}")).await?;
        Ok(changed)
    }

    /// As many rows in each statement as Redshift takes. `start` ends with `VALUES`.
    async fn insert_values(
        &self,
        client: &Client,
        start: &str,
    ) -> Result<(), tokio_postgres::Error> {
        let (columns, mut rows) = (&self.step.columns, self.step.rows.iter().peekable());
        while rows.peek().is_some() {
            let (mut tuples, mut values, mut bytes) = (Vec::new(), Vec::new(), 0);
            while values.len() + columns.len() <= MAX_PARAMETERS
                && bytes < MAX_STATEMENT_BYTES
                && let Some(&row) = rows.next()
            {
                tuples.push(list(columns, |column| {
                    let value = self.rows.value(row, column);
                    bytes += value.map_or(0, <[u8]>::len);
                    values.push(Text(value));
                    format!("${}", values.len())
                }));
            }
            let statement = format!("{start} ({})", tuples.join("), ("));
            let parameters: Parameters<'_> =
                values.iter().map(|it| (it as _, Type::UNKNOWN)).collect();
            client.execute_typed(&statement, &parameters).await?;
        }
        Ok(())
    }

    fn insert(&self, source: &str) -> String {
        let columns = list(&self.step.columns, |it| self.column(it));
        format!("INSERT INTO {} ({columns}) {source}", self.name.quoted)
    }

    fn update(&self, stage: &str) -> String {
        // With nothing else to set, it still shows that the row exists.
        let columns =
            if self.step.updated.is_empty() { &self.rows.key } else { &self.step.updated };
        let set = list(columns, |it| format!("{} = {STAGE}.c{it}", self.column(it)));
        let (table, joined) = (&self.name.quoted, self.joined());
        format!("UPDATE {table} SET {set} FROM {stage} WHERE {joined}{}", self.unless_renamed())
    }

    /// Leaves out a row whose unchanged value may be stored under its old name: see `Effect::Clear`.
    fn unless_renamed(&self) -> String {
        let Step { kept, cleared, .. } = self.step;
        if kept.is_empty() || cleared.is_empty() {
            return String::new();
        }
        let any = |columns: &[usize], test| {
            let each = columns
                .iter()
                .map(|&it| format!("{}.{} IS {test}", self.name.quoted, self.column(it)));
            Vec::from_iter(each).join(" OR ")
        };
        format!(" AND NOT (({}) AND ({}))", any(kept, "NULL"), any(cleared, "NOT NULL"))
    }

    fn delete(&self, stage: &str) -> String {
        format!("DELETE FROM {} USING {stage} WHERE {}", self.name.quoted, self.joined())
    }

    fn joined(&self) -> String {
        let equal =
            |&it: &usize| format!("{}.{} = {STAGE}.c{it}", self.name.quoted, self.column(it));
        Vec::from_iter(self.rows.key.iter().map(equal)).join(" AND ")
    }

    fn column(&self, column: usize) -> String {
        quoted(&self.table.columns[column].name)
    }
}

fn list(columns: &[usize], item: impl FnMut(usize) -> String) -> String {
    Vec::from_iter(columns.iter().copied().map(item)).join(", ")
}

/// One column of some rows, as a `text[]` in the binary format.
struct TextArray<'a> {
    all: &'a Rows,
    rows: &'a [usize],
    column: usize,
}

/// A value in the text format, which the server reads as its column's type.
struct Text<'a>(Option<&'a [u8]>);

impl ToSql for TextArray<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        // One dimension, that there may be nulls, the items' type, their number, and the first index.
        let header = [1, 1, Type::TEXT.oid(), self.rows.len() as u32, 1];
        header.into_iter().for_each(|number| out.put_u32(number));
        for &row in self.rows {
            let value = self.all.value(row, self.column);
            out.extend_from_slice(&value.map_or(-1, |text| text.len() as i32).to_be_bytes());
            out.extend_from_slice(value.unwrap_or_default());
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl ToSql for Text<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        out.extend_from_slice(self.0.unwrap_or_default());
        Ok(if self.0.is_some() { IsNull::No } else { IsNull::Yes })
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

/// The driver logs parameters at its debug level, and these hold records' contents.
impl std::fmt::Debug for TextArray<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("..")
    }
}

impl std::fmt::Debug for Text<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("..")
    }
}

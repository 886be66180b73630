//! What a change of schema does to the SQL tables that Pipes keep.

use std::collections::{HashMap, HashSet};

use penstock_crds::{Database, Ddl, Destination, TableMode, TableSink, WaivedChange};
use penstock_table::sql::{Dialect, Fit, Naming, SqlColumn, SqlTable, Statements, quoted};

use super::{Code, Finding};
use crate::project::Declared;
use crate::reading::{Known, Reader, Reading};

const MAX_COLUMNS: usize = 1600;

/// One sink's table, as the versions so far have left it.
struct Table<'a> {
    declared: &'a Declared,
    /// Such as `table public.orders of Pipe shop/mirror`.
    name: String,
    /// For a statement.
    quoted: String,
    settings: &'a TableSink,
    dialect: Dialect,
    columns: HashMap<String, SqlColumn>,
}

pub(super) fn changes(
    known: Known,
    declared: &Declared,
    reader: &Reader,
    old: &Reading,
    new: &Reading,
) -> Vec<Finding> {
    let Some(pipe) = reader.pipe() else { return Vec::new() };
    let mut findings = Vec::new();
    for (index, sink) in pipe.spec.sinks.iter().enumerate() {
        let Some(Destination::Table(database, settings)) = sink.destination() else { continue };
        let dialect = match database {
            Database::Postgres => Dialect::Postgres,
            Database::Redshift => Dialect::Redshift,
        };
        let naming = Naming::new(dialect, settings.mode == TableMode::Append);
        let mut table = Table::new(declared, reader, settings, naming);
        let columns_of = |reading: &Reading, table: &Table| {
            let shape = pipe.rules.sink_shape(index, &reading.decoded).ok()?;
            Some(SqlTable::of(&shape, naming, |name| table.columns.contains_key(name))?.columns)
        };
        // No column is ever dropped, so a field that comes back finds the type that it last had.
        let latest = known.history.latest(declared.name()).map_or(0, |latest| latest.version);
        let earlier = (1..latest).filter_map(|it| known.registered(declared.name(), Some(it)));
        let mut before = Vec::new();
        for schema in earlier.map(Some).chain([None]) {
            let reading = schema.map(|schema| reader.read_as(&schema, old.message.clone()));
            before = columns_of(reading.as_ref().unwrap_or(old), &table).unwrap_or_default();
            table.columns.extend(before.iter().map(|it| (it.name.clone(), it.clone())));
        }
        let Some(after) = columns_of(new, &table) else { continue };
        findings.extend(table.findings(&before, &after));
    }
    findings
}

impl<'a> Table<'a> {
    fn new(
        declared: &'a Declared,
        reader: &Reader,
        settings: &'a TableSink,
        naming: Naming,
    ) -> Self {
        let parts = settings.table.as_deref().and_then(|name| TableSink::split_name(name).ok());
        let (schema, table) = parts.unwrap_or((None, "<table>"));
        let parts = schema.into_iter().chain([table]).map(|it| quoted(&naming.identifier(it)));
        let name = settings.table.as_ref().map_or("each table".into(), |it| format!("table {it}"));
        Self {
            declared,
            name: format!("{name} of {}", reader.with_contact()),
            quoted: Vec::from_iter(parts).join("."),
            settings,
            dialect: naming.dialect,
            columns: HashMap::new(),
        }
    }

    fn findings(&self, before: &[SqlColumn], after: &[SqlColumn]) -> Vec<Finding> {
        let kept: HashSet<_> = after.iter().map(|column| &column.name).collect();
        let mut findings = Vec::from_iter(after.iter().filter_map(|it| self.finding(it, &kept)));
        for column in before.iter().filter(|column| !kept.contains(&column.name)) {
            let message = format!(
                "column {} stays in {}, and is null in rows that are written from now on",
                quoted(&column.name),
                self.name
            );
            findings.push(
                Finding::note(Code::TableChange, message).about(self.declared, &column.field),
            );
        }
        let added = after.iter().filter(|column| !self.columns.contains_key(&column.name)).count();
        if added > 0 && self.columns.len() + added > MAX_COLUMNS {
            let message = format!("this gives {} more than {MAX_COLUMNS} columns", self.name);
            findings.push(self.error(
                WaivedChange::SchemaMismatch,
                "",
                message,
                "drop fields with `map`",
            ));
        }
        findings
    }

    /// `kept` are the names of all the columns that are written from now on.
    fn finding(&self, column: &SqlColumn, kept: &HashSet<&String>) -> Option<Finding> {
        let (name, field, table) = (quoted(&column.name), &column.field, &self.name);
        let statements = Statements(&self.quoted);
        // The sink moves a field out of its plain column when another comes that differs from it only in case.
        let vacated = self.columns.get(&field.to_ascii_lowercase()).filter(|it| {
            self.dialect == Dialect::Redshift && it.field != *field && !kept.contains(&it.name)
        });
        let (change, statement) = match self.columns.get(&column.name).or(vacated) {
            None => (
                format!("adds column {name} ({}) to {table}", column.ty),
                statements.add_column(column),
            ),
            Some(stored) if stored.field != *field => {
                let message = format!(
                    "this gives `{field}` the name of column {} of {table}, which holds `{}`",
                    quoted(&stored.name),
                    stored.field
                );
                return Some(self.error(
                    WaivedChange::SchemaMismatch,
                    field,
                    message,
                    "choose a name that differs in more than case",
                ));
            }
            Some(SqlColumn { ty, .. }) => match self.dialect.fit(ty, &column.ty) {
                Fit::Whole => return None,
                Fit::Widen(wider) => (
                    format!(
                        "widens column {name} of {table} from {ty} to {wider}, which can lock it while it is rewritten"
                    ),
                    statements.widen(&column.name, ty, &wider),
                ),
                Fit::Partly => {
                    let message = format!(
                        "this makes `{field}` {}, where column {name} of {table} stays {ty}, so a value that does not fit is a dead letter",
                        column.ty
                    );
                    let fix = "keep the type and add a new field, or change the column first";
                    return Some(self.error(WaivedChange::FieldRetyped, field, message, fix));
                }
            },
        };
        Some(match self.settings.ddl {
            Ddl::Evolve => Finding::note(Code::TableChange, format!("this {change}"))
                .about(self.declared, field),
            Ddl::None => {
                let message =
                    format!("this {change}, which the sink will not do under `ddl: None`");
                self.error(
                    WaivedChange::SchemaMismatch,
                    field,
                    message,
                    &format!("first run {statement}"),
                )
            }
        })
    }

    fn error(&self, change: WaivedChange, field: &str, message: String, fix: &str) -> Finding {
        let finding = Finding::error(Code::Waivable(change), message).about(self.declared, field);
        finding.fix(fix).unless_waived(self.declared)
    }
}

//! What must change in the database before a table can take some records.

use std::sync::{Arc, Mutex};

use foldhash::HashSet;
use indexmap::IndexMap;
use penstock_crds::{Ddl, TableMode};
use penstock_net::Failure;
use penstock_schema::{Shape, shape::Kind};
use penstock_table::{
    POSITION, Scalar,
    sql::{EXTRA, Fit, Naming, SqlColumn, SqlTable, Statements, quoted},
};

use super::{
    Settings,
    catalog::{StoredTable, TableName},
    key, offsets,
    partitions::lock,
};
use crate::{record::Record, sink::id::hashed};

const MAX_REMEMBERED_COMMENTS: usize = 10_000;

/// What some records ask of their table.
#[derive(Clone)]
pub(super) struct Needs {
    pub name: TableName,
    pub naming: Naming,
    pub settings: Settings,
    shapes: Vec<Arc<Shape>>,
    /// From the first record that has a schema and a key.
    key: Vec<SqlColumn>,
    has_record_without_schema: bool,
}

/// What exists beside the table.
#[derive(Clone, Copy)]
pub(super) struct Surroundings {
    pub has_schema: bool,
    pub has_offsets: bool,
}

#[derive(Default)]
pub(super) struct Plan {
    /// No row can be written before these have run.
    pub statements: Vec<String>,
    pub comments: Vec<String>,
}

/// The comments that have been set or tried, so that two versions of a schema do not undo each other for ever.
#[derive(Default)]
pub(super) struct Comments(Mutex<HashSet<String>>);

impl Needs {
    pub fn of(
        records: &[Record<'_>],
        name: TableName,
        naming: Naming,
        settings: &Settings,
    ) -> Self {
        let (mut shapes, mut key, mut has_record_without_schema) = (Vec::new(), Vec::new(), false);
        let is_upsert = settings.mode == TableMode::Upsert;
        for record in records {
            let has_fields = record.placement(settings.index).delete_fields.is_some();
            let shape = record.shape.filter(|it| !matches!(it.kind, Kind::Any | Kind::Null));
            let Some(shape) = shape.filter(|_| record.json.is_some() || has_fields) else {
                has_record_without_schema |= record.json.is_some();
                continue;
            };
            if !shapes.iter().rev().any(|known| Arc::ptr_eq(known, shape)) {
                shapes.push(shape.clone());
            }
            if is_upsert && key.is_empty() {
                let fields = key::of(record, settings.index).unwrap_or_default();
                key = fields.iter().map(|field| field.new_column(naming)).collect();
            }
        }
        Self { name, naming, settings: settings.clone(), shapes, key, has_record_without_schema }
    }

    /// It has no statements if the table is missing and the records would add no row to it.
    pub fn plan(&self, table: &StoredTable, around: Surroundings) -> Result<Plan, Failure> {
        let mut plan = Plan::default();
        let is_own = |name: &str| POSITION.iter().any(|(own, _)| *own == name);
        let has_fields = table.keys.len() + self.shapes.len() > 0
            || table.columns.iter().any(|column| !is_own(&column.name));
        if table.exists() && (has_fields || !self.has_record_without_schema) {
            self.alter(table, &mut plan);
        } else if !self.key.is_empty()
            || (self.naming.has_position && (has_fields || !self.has_record_without_schema))
        {
            let schema = format!("CREATE SCHEMA {}", quoted(&self.name.schema));
            plan.statements.extend((!around.has_schema).then_some(schema));
            self.create(&mut plan);
        } else if self.has_record_without_schema || self.settings.ddl == Ddl::None {
            return Err(Failure::misconfiguration(
                "TableMissing",
                format!(
                    "there is no table {} with columns for the records, and they have no schema to make it from",
                    self.name.quoted
                ),
                format!(
                    "create it with a column for each field, or check {}.table",
                    self.settings.field
                ),
            ));
        } else {
            return Ok(plan);
        }
        plan.statements.extend((!around.has_offsets).then(|| offsets::create(&self.name)));
        if self.settings.ddl == Ddl::None && !plan.statements.is_empty() {
            return Err(Failure::misconfiguration(
                if table.exists() { "TableOutdated" } else { "TableMissing" },
                format!(
                    "{} cannot take the records as it is, and {}.ddl is None",
                    self.name.quoted, self.settings.field
                ),
                format!("run: {};", plan.statements.join("; ")),
            ));
        }
        Ok(plan)
    }

    fn create(&self, plan: &mut Plan) {
        let (mut columns, doc) = self.columns(&StoredTable::default());
        let mut key = Vec::new();
        for field in &self.key {
            let own = columns.values().find(|it| !it.field.is_empty() && it.field == field.field);
            let name = own.map_or(&field.name, |column| &column.name).clone();
            if !columns.contains_key(&name) {
                columns.shift_insert(key.len().min(columns.len()), name.clone(), field.clone());
            }
            key.extend((!key.contains(&name)).then_some(name));
        }
        let table = Statements(&self.name.quoted);
        plan.statements.push(table.create(&Vec::from_iter(columns.into_values()), &key));
        let doc = doc.filter(|_| self.settings.ddl == Ddl::Evolve);
        plan.statements.extend(doc.map(|doc| table.comment(&doc)));
    }

    /// Under `ddl: None` the table is the user's design, and only a field with no column holds the records.
    fn alter(&self, stored: &StoredTable, plan: &mut Plan) {
        let (table, evolves) = (Statements(&self.name.quoted), self.settings.ddl == Ddl::Evolve);
        for column in self.columns(stored).0.into_values() {
            let Some(stored) = stored.find(&column.name).map(|place| &stored.columns[place]) else {
                if evolves || !column.field.is_empty() {
                    plan.statements.push(table.add_column(&column));
                }
                continue;
            };
            if !evolves || column.field.is_empty() {
                continue;
            }
            if let Fit::Widen(wider) = self.naming.dialect.fit(&stored.ty, &column.ty)
                && !stored.is_domain
            {
                plan.statements.push(table.widen(&column.name, &stored.ty, &wider));
            }
            let doc = column.doc.filter(|doc| stored.comment.as_ref() != Some(doc));
            plan.comments.extend(doc.map(|doc| table.comment_on(&column.name, &doc)));
        }
    }

    /// By name, the columns for all the shapes together, and the table's documentation.
    fn columns(&self, stored: &StoredTable) -> (IndexMap<String, SqlColumn>, Option<String>) {
        let (mut columns, mut doc, mut is_open) = (IndexMap::<_, SqlColumn>::new(), None, false);
        for shape in &self.shapes {
            let exists = |name: &str| stored.find(name).is_some() || columns.contains_key(name);
            let Some(table) = SqlTable::of(shape, self.naming, exists) else { continue };
            (doc, is_open) = (table.doc.or(doc), is_open || table.is_open);
            for column in table.columns {
                let known = columns.entry(column.name.clone()).or_insert_with(|| column.clone());
                if let Fit::Widen(wider) = self.naming.dialect.fit(&known.ty, &column.ty) {
                    known.ty = wider;
                }
                known.doc = column.doc.or(known.doc.take());
            }
        }
        let position = POSITION.into_iter().filter(|_| self.naming.has_position);
        for (name, scalar) in position.chain(is_open.then_some((EXTRA, Scalar::Json))) {
            columns.insert(
                name.into(),
                SqlColumn::new(name, self.naming.dialect.type_of(&scalar.into())),
            );
        }
        (columns, doc)
    }
}

impl Comments {
    /// Leaves out those that an earlier call has returned.
    pub fn untried(&self, mut statements: Vec<String>) -> Vec<String> {
        let mut tried = lock(&self.0);
        statements.retain(|it| tried.len() < MAX_REMEMBERED_COMMENTS && tried.insert(hashed(it)));
        statements
    }
}

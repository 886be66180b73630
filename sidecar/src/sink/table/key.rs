//! A record's key, as the columns that find its row.

use std::borrow::Cow;

use penstock_json::{Json, JsonType};
use penstock_net::Failure;
use penstock_table::sql::{Base, Dialect, KEY, Naming, SqlColumn, Statements, quoted};
use smallvec::{SmallVec, smallvec};

use super::{
    Settings,
    catalog::{StoredTable, TableName},
};
use crate::record::Record;

/// A field of a key. A key that is not a record is one field with no name.
pub(super) struct KeyField<'a> {
    pub name: Option<Cow<'a, str>>,
    pub value: Json<'a>,
}

pub(super) type Key<'a> = SmallVec<[KeyField<'a>; 2]>;

pub(super) fn of<'a>(record: &Record<'a>, sink: usize) -> Result<Key<'a>, Failure> {
    let key = record.key_for(sink).filter(|key| *key != b"\"\"").map(Json::new);
    let fields: Key<'a> = match key {
        Some(key) if key.type_of() == JsonType::Object => {
            let field = |it: penstock_json::Member<'a>| KeyField {
                name: Some(it.text().unwrap_or_default()),
                value: it.value,
            };
            key.members().map(field).collect()
        }
        Some(value) => smallvec![KeyField { name: None, value }],
        None => Key::new(),
    };
    if fields.is_empty() || fields.iter().any(|field| field.value.type_of() == JsonType::Null) {
        let reason = if record.json.is_some() { "KeyMissing" } else { "CannotDelete" };
        let message = "the record has no key, or one that holds a null, so it names no row";
        return Err(Failure::bad_record(reason, message)
            .with_fix("give the sink a `keyExpression`, or `mode: Append`"));
    }
    Ok(fields)
}

impl KeyField<'_> {
    /// Its column in a new table, unless the value has a field of the same name.
    pub fn new_column(&self, naming: Naming) -> SqlColumn {
        let text = naming.dialect.type_of(&penstock_table::Scalar::Text.into());
        let Some(name) = &self.name else { return SqlColumn::new(KEY, text) };
        let is_long = str::from_utf8(self.value.bytes()).is_ok_and(|it| it.parse::<i64>().is_ok());
        let ty = match self.value.bytes().first() {
            _ if is_long => Base::BigInt.into(),
            Some(b'-' | b'0'..=b'9') if naming.dialect == Dialect::Postgres => {
                Base::Numeric(None).into()
            }
            Some(b't' | b'f') => Base::Boolean.into(),
            _ => text,
        };
        SqlColumn { field: name.to_string(), ..SqlColumn::new(&naming.column(name), ty) }
    }
}

/// The column of each field. They must be those of a unique constraint, or one change could hit many rows. Redshift
/// enforces none, so a table there need not declare one.
///
/// The failure is the record's only if other records' keys could fit the table.
pub(super) fn columns(
    key: &Key<'_>,
    column_of: impl Fn(&str) -> Option<usize>,
    (name, table): (&TableName, &StoredTable),
    naming: Naming,
    settings: &Settings,
) -> Result<Vec<usize>, Failure> {
    let only_column = || table.keys.first().filter(|key| key.len() == 1).map(|key| key[0]);
    let column = |field: &KeyField<'_>| match &field.name {
        Some(name) => column_of(name),
        None => table.find(KEY).or_else(only_column),
    };
    let columns: Option<Vec<_>> = key.iter().map(column).collect();
    let is_key = |columns: &Vec<usize>| {
        let mut sorted = columns.clone();
        sorted.sort();
        let is_distinct = sorted.windows(2).all(|pair| pair[0] != pair[1]);
        table.keys.contains(&sorted)
            || (is_distinct && table.keys.is_empty() && naming.dialect == Dialect::Redshift)
    };
    let names = |columns: &[usize]| {
        Vec::from_iter(columns.iter().map(|&it| table.columns[it].name.clone()))
    };
    match (columns, table.keys.first()) {
        (Some(columns), _) if is_key(&columns) => Ok(columns),
        (_, Some(primary)) => {
            let primary = Vec::from_iter(names(primary).iter().map(|name| quoted(name))).join(", ");
            let message =
                format!("the key's fields are not the primary key ({primary}) of {}", name.quoted);
            Err(Failure::bad_record("KeyMismatch", message).with_fix(
                "give the sink a `keyExpression` with those fields, or change the table's key",
            ))
        }
        (Some(columns), None) => Err(Failure::misconfiguration(
            "TableUnusable",
            format!("{} has no primary key to upsert by", name.quoted),
            format!(
                "set {}.mode to Append, or run: {}",
                settings.field,
                Statements(&name.quoted).add_key(&names(&columns))
            ),
        )),
        (None, None) => Err(Failure::misconfiguration(
            "TableUnusable",
            format!("{} has no primary key, and no columns for the key", name.quoted),
            format!(
                "give it a primary key that holds the key, or set {}.mode to Append",
                settings.field
            ),
        )),
    }
}

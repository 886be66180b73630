//! Takes records apart into the columns that their table has, whatever their schemas say.

use std::{borrow::Cow, io::Write, sync::Arc};

use foldhash::HashMap;
use penstock_codec::read::{FieldNames, Member, Problem, Reader, SchemaMismatch, Token};
use penstock_crds::TableMode;
use penstock_net::Failure;
use penstock_schema::Shape;
use penstock_table::{
    POSITION,
    sql::{
        Base, Dialect, EXTRA, Fit, Naming, Source, SqlTable, SqlType, Statements, quoted,
        write_value,
    },
};

use super::{
    Settings,
    catalog::{StoredTable, TableName},
    key,
    rows::{Cell, Effect, NothingToKeep, Rows},
};
use crate::{record::Record, sink};

/// Every row has a cell for each of the table's columns, however few its record fills.
const MAX_CELLS: usize = 500_000;
const REDSHIFT_ROW_BYTES: usize = 4_000_000;

pub(super) struct Encoder<'a> {
    target: Target<'a>,
    bindings: Vec<Binding>,
    /// The names of the last key's fields, and their columns.
    key: (Vec<Option<String>>, Vec<usize>),
    /// The row at hand. A column that the record has not named yet is `None`.
    given: Vec<Option<Cell>>,
    row: Vec<Cell>,
    pub rows: Rows,
}

struct Target<'a> {
    name: &'a TableName,
    table: &'a StoredTable,
    naming: Naming,
    settings: &'a Settings,
    by_name: HashMap<&'a str, usize>,
    /// In the order of `POSITION`.
    position: [Option<usize>; 6],
    extra: Option<usize>,
}

/// Where the members of one shape's records go.
struct Binding {
    shape: Option<Arc<Shape>>,
    names: FieldNames,
    /// One for each of `names`.
    fields: Vec<Field>,
    /// Whether an object is spread over the columns. Any other value goes into the column `value`.
    is_spread: bool,
    /// By column, what a record that lacks it does to it.
    absent: Vec<Cell>,
}

struct Field {
    column: usize,
    source: Source,
    /// What the column would be if the sink had made it.
    ty: Option<SqlType>,
}

impl<'a> Encoder<'a> {
    pub fn new(
        (name, table): (&'a TableName, &'a StoredTable),
        naming: Naming,
        settings: &'a Settings,
        records: &[Record<'_>],
    ) -> Self {
        let by_name: HashMap<_, _> =
            table.columns.iter().map(|it| it.name.as_str()).zip(0..).collect();
        let position = POSITION.map(|(name, _)| by_name.get(name).copied());
        let extra = by_name.get(EXTRA).copied();
        let (mut rows, width) = (Rows::new(table.columns.len()), table.columns.len());
        let bytes = records.iter().filter_map(|record| record.json).map(<[u8]>::len).sum();
        rows.reserve(
            records.len().min(MAX_CELLS / width),
            bytes,
            settings.mode == TableMode::Upsert,
        );
        Self {
            target: Target { name, table, naming, settings, by_name, position, extra },
            bindings: Vec::new(),
            key: Default::default(),
            given: vec![None; width],
            row: Vec::new(),
            rows,
        }
    }

    /// Returns whether it took the record. If not, it must wait for another transaction.
    pub fn push(&mut self, record: &Record<'_>) -> Result<bool, Failure> {
        if self.rows.len() * self.given.len() >= MAX_CELLS {
            return Ok(false);
        }
        let (start, settings) = (self.rows.text.len(), self.target.settings);
        let is_append = settings.mode == TableMode::Append;
        self.given.fill(None);
        let binding = self.binding_of(record);
        let deleted = record.placement(settings.index).delete_fields.as_deref();
        if let Some(json) = record.json.or(deleted.filter(|_| is_append)) {
            self.value(json, binding)?;
        }
        if is_append {
            self.position(record)?;
        } else if !self.key(record)? {
            return Ok(false);
        }
        if settings.dialect == Dialect::Redshift
            && self.rows.text.len() - start > REDSHIFT_ROW_BYTES
        {
            return Err(Failure::bad_record(
                "RecordTooLarge",
                "the row is larger than Redshift's 4 MB",
            ));
        }
        let (binding, unchanged) = (&self.bindings[binding], record.unchanged(settings.index));
        for name in unchanged {
            let Some(column) = binding.column_of(name, &self.target) else {
                if self.target.extra.is_some() {
                    return Err(self.target.unchanged_in_extra(name));
                }
                continue;
            };
            let cell = &mut self.given[column];
            let effect = if cell.is_some() { Effect::Insert } else { Effect::Keep };
            if !self.rows.key.contains(&column) {
                *cell = Some(Cell { effect, ..cell.unwrap_or(Cell::NULL) });
            }
        }
        self.row.clear();
        self.row.extend(
            self.given.iter().zip(&binding.absent).map(|(it, absent)| it.unwrap_or(*absent)),
        );
        if !unchanged.is_empty() && self.row.iter().any(|cell| cell.effect == Effect::Keep) {
            for (cell, given) in self.row.iter_mut().zip(&self.given) {
                if given.is_none() && cell.effect == Effect::Write {
                    cell.effect = Effect::Clear;
                }
            }
        }
        if !is_append {
            let upsert = self.rows.upsert(&mut self.row, record.json.is_none());
            upsert.map_err(|NothingToKeep| sink::nothing_to_keep(unchanged))?;
        } else if self.row.iter().any(|cell| cell.effect == Effect::Write) {
            self.rows.append(&self.row);
        } else {
            return Err(Failure::bad_record(
                "ColumnMissing",
                "the record fills none of the table's columns",
            ));
        }
        Ok(true)
    }

    fn binding_of(&mut self, record: &Record<'_>) -> usize {
        let shape = record.shape.map(Arc::as_ptr);
        let known =
            self.bindings.iter().rposition(|it| it.shape.as_ref().map(Arc::as_ptr) == shape);
        known.unwrap_or_else(|| {
            self.bindings.push(Binding::new(record.shape, &self.target));
            self.bindings.len() - 1
        })
    }

    fn value(&mut self, json: &[u8], binding: usize) -> Result<(), Failure> {
        let (target, binding) = (&self.target, &self.bindings[binding]);
        let (given, text) = (&mut self.given, &mut self.rows.text);
        let (mut at, mut extra) = (None, Vec::new());
        let mut member = |json: &mut Reader<'_>, member: Member<'_>| {
            let (column, source) = match member {
                Member::Field(place) => {
                    (binding.fields[place].column, binding.fields[place].source)
                }
                Member::Other(name) => match target.column_of(&name) {
                    Some(column) => (column, Source::Any),
                    None => return target.set_aside(&name, json, &mut extra),
                },
            };
            at = Some(column);
            if given[column].replace(target.cell(column, source, json, text)?).is_some() {
                return Err(Problem::Repeated.into());
            }
            at = None;
            Ok(())
        };
        let read = Reader::new(json).and_then(|mut json| match json.peek()? {
            Token::Null => Ok(()),
            Token::Object if binding.is_spread => {
                json.record(&binding.names, &mut member).map(drop)
            }
            _ => {
                let place = binding.names.find("value", 0);
                member(&mut json, place.map_or(Member::Other("value".into()), Member::Field))
            }
        });
        read.map_err(|mismatch| match at {
            Some(column) => target.misfit("the record", &mismatch, column, Some(binding)),
            None => target.no_column(&mismatch),
        })?;
        if let Some(column) = target.extra.filter(|_| !extra.is_empty()) {
            extra.push(b'}');
            given[column] = Some(target.whole_cell("the record", column, &extra, text)?);
        }
        Ok(())
    }

    /// Returns whether the key has the same columns as those before it.
    fn key(&mut self, record: &Record<'_>) -> Result<bool, Failure> {
        let target = &self.target;
        let key = key::of(record, target.settings.index)?;
        if !key.iter().map(|it| it.name.as_deref()).eq(self.key.0.iter().map(Option::as_deref)) {
            let table = (target.name, target.table);
            let columns = key::columns(
                &key,
                |name| target.column_of(name),
                table,
                target.naming,
                target.settings,
            )?;
            let mut sorted = columns.clone();
            sorted.sort();
            if self.rows.len() > 0 && sorted != self.rows.key {
                return Ok(false);
            }
            self.rows.key = sorted;
            self.key =
                (key.iter().map(|it| it.name.clone().map(Cow::into_owned)).collect(), columns);
        }
        for (field, &column) in key.iter().zip(&self.key.1) {
            let cell =
                target.whole_cell("the key", column, field.value.bytes(), &mut self.rows.text)?;
            let (stored, text) = (&target.table.columns[column], self.rows.text_of(cell));
            let of_value = self.given[column].replace(cell).and_then(|it| self.rows.text_of(it));
            let ignores_spaces = target.naming.dialect == Dialect::Redshift
                && !matches!(stored.ty.base, Base::Char(_));
            let (problem, fix) = if of_value.is_some() && of_value != text {
                ("differs from the value's field", "rename or remove the field with `map`")
            } else if ignores_spaces && text.is_some_and(|it| it.ends_with(b" ")) {
                ("ends in a space, which Redshift ignores", "change the key with `keyExpression`")
            } else {
                continue;
            };
            let message = format!("the key for column {} {problem}", quoted(&stored.name));
            return Err(Failure::bad_record("KeyMismatch", message).with_fix(fix));
        }
        Ok(true)
    }

    fn position(&mut self, record: &Record<'_>) -> Result<(), Failure> {
        let (target, text) = (&self.target, &mut self.rows.text);
        let [key, topic, partition, offset, timestamp, deleted] = target.position;
        if record.json.is_none() && deleted.is_none() {
            let message =
                format!("{} has no column _deleted to mark a tombstone", target.name.quoted);
            return Err(Failure::bad_record("CannotDelete", message)
                .with_fix("add that boolean column, or set the sink's `tombstones` to Skip"));
        }
        let json = record.key_for(target.settings.index).filter(|_| target.settings.sends_key);
        if let Some((column, json)) = key.zip(json) {
            self.given[column] = Some(target.whole_cell("the key", column, json, text)?);
        }
        let mut put = |column: Option<usize>, write: &dyn Fn(&mut Vec<u8>)| {
            if let Some(column) = column {
                let start = text.len() as u32;
                write(text);
                self.given[column] =
                    Some(Cell { span: Some((start, text.len() as u32)), ..Cell::NULL });
            }
        };
        let number = |number: i64, text: &mut Vec<u8>| {
            text.extend(itoa::Buffer::new().format(number).bytes())
        };
        let position = record.position();
        put(topic, &|text| text.extend(position.topic.as_bytes()));
        put(partition, &|text| number(position.partition.into(), text));
        put(offset, &|text| number(position.offset, text));
        put(deleted, &|text| text.push(if record.json.is_none() { b't' } else { b'f' }));
        // A producer that gives nanoseconds for milliseconds must not lose its records over it.
        let time =
            record.raw.timestamp.filter(|time| *time >= 0).map(jiff::Timestamp::from_millisecond);
        if let Some(Ok(time)) = time {
            put(timestamp, &|text| write!(text, "{time}").expect("a vector takes any write"));
        }
        Ok(())
    }
}

impl Target<'_> {
    fn column_of(&self, member: &str) -> Option<usize> {
        self.by_name.get(&*self.naming.column(member)).copied()
    }

    #[inline]
    fn cell(
        &self,
        column: usize,
        source: Source,
        json: &mut Reader<'_>,
        text: &mut Vec<u8>,
    ) -> Result<Cell, SchemaMismatch> {
        if json.null()? {
            return Ok(Cell::NULL);
        }
        let start = text.len() as u32;
        write_value(json, source, &self.table.columns[column].ty, self.naming.dialect, text)?;
        Ok(Cell { span: Some((start, text.len() as u32)), ..Cell::NULL })
    }

    /// From a JSON text of its own, which is part of `what`.
    fn whole_cell(
        &self,
        what: &str,
        column: usize,
        json: &[u8],
        text: &mut Vec<u8>,
    ) -> Result<Cell, Failure> {
        let cell =
            Reader::new(json).and_then(|mut json| self.cell(column, Source::Any, &mut json, text));
        cell.map_err(|mismatch| self.misfit(what, &mismatch, column, None))
    }

    /// A member with no column goes into `_extra` under its JSON pointer, as in a lake. A null loses nothing.
    fn set_aside(
        &self,
        name: &str,
        json: &mut Reader<'_>,
        extra: &mut Vec<u8>,
    ) -> Result<(), SchemaMismatch> {
        if json.null()? {
            return Ok(());
        }
        self.extra.ok_or_else(|| SchemaMismatch::unknown_field(name))?;
        extra.push(if extra.is_empty() { b'{' } else { b',' });
        penstock_json::write_text(
            &format!("/{}", name.replace('~', "~0").replace('/', "~1")),
            extra,
        );
        extra.push(b':');
        extra.extend(json.raw()?.as_bytes());
        Ok(())
    }

    #[cold]
    fn misfit(
        &self,
        what: &str,
        mismatch: &SchemaMismatch,
        column: usize,
        binding: Option<&Binding>,
    ) -> Failure {
        let (stored, table) = (&self.table.columns[column], &self.name.quoted);
        let field = binding.and_then(|it| it.fields.iter().find(|field| field.column == column));
        let fit =
            field.and_then(|it| it.ty.as_ref()).map(|ty| self.naming.dialect.fit(&stored.ty, ty));
        let fix = match fit {
            Some(Fit::Widen(wider)) if !stored.is_domain => {
                format!("run: {}", Statements(table).widen(&stored.name, &stored.ty, &wider))
            }
            _ => "change the column's type, or the value with `map`".into(),
        };
        let (name, ty) = (quoted(&stored.name), &stored.ty);
        let message =
            format!("{what} does not fit column {name} ({ty}) of {table}: its {mismatch}");
        Failure::bad_record("ValueDoesNotFit", message).with_fix(fix)
    }

    /// `_extra` is written whole, which would drop the member's stored value.
    #[cold]
    fn unchanged_in_extra(&self, member: &str) -> Failure {
        let message = format!(
            "Debezium left out a value that did not change, and {} has no column to keep it in",
            self.name.quoted
        );
        Failure::bad_record("UnchangedValueMissing", message)
            .with_fix("add that column, or set the source table's REPLICA IDENTITY to FULL")
            .with_detail(format!("the field is {member:?}"))
    }

    #[cold]
    fn no_column(&self, mismatch: &SchemaMismatch) -> Failure {
        let table = &self.name.quoted;
        let Some(member) = mismatch.unknown_member() else {
            return sink::mismatch::failure(mismatch, table);
        };
        Failure::bad_record("ColumnMissing", format!("{table} has no column for one of the record's fields"))
            .with_fix("add the column, or a JSON column _extra for all such fields; or drop the field with `map`")
            .with_detail(format!("the field is {member:?}"))
    }
}

impl Binding {
    fn new(shape: Option<&Arc<Shape>>, target: &Target<'_>) -> Self {
        let exists = |name: &str| target.by_name.contains_key(name);
        let of_shape = shape.and_then(|shape| SqlTable::of(shape, target.naming, exists));
        let columns = &target.table.columns;
        let lacking = |has_default| Cell {
            effect: if has_default { Effect::Default } else { Effect::Write },
            ..Cell::NULL
        };
        let mut absent = Vec::from_iter(columns.iter().map(|column| lacking(column.has_default)));
        let is_spread = of_shape.as_ref().is_none_or(|table| table.is_spread);
        let (names, fields): (Vec<_>, Vec<_>) = match of_shape {
            Some(table) => (table.columns.into_iter())
                .filter_map(|it| {
                    let column = *target.by_name.get(&*it.name)?;
                    absent[column] = Cell::NULL;
                    Some((it.field, Field { column, source: it.source, ty: Some(it.ty) }))
                })
                .unzip(),
            None => (columns.iter().zip(0..))
                .filter(|(it, column)| target.column_of(&it.name) == Some(*column))
                .map(|(it, column)| {
                    (it.name.clone(), Field { column, source: Source::Any, ty: None })
                })
                .unzip(),
        };
        Self { shape: shape.cloned(), names: FieldNames::new(names), fields, is_spread, absent }
    }

    fn column_of(&self, member: &str, target: &Target<'_>) -> Option<usize> {
        let field = self.names.find(member, 0).map(|place| self.fields[place].column);
        field.or_else(|| target.column_of(member))
    }
}

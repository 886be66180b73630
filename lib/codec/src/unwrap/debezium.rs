//! Finds the row in a Debezium change event, or in what `ExtractNewRecordState` has left of one.

use std::sync::Arc;

use penstock_json::{Json, JsonType, Writer};
use penstock_schema::Shape;
use penstock_schema::debezium::{Debezium, Event, Operation, PLACEHOLDER_JSON, change_shape};
use penstock_schema::shape::{Kind, Record};

use super::{Style, placeholder};
use crate::DecodeError;
use crate::error::Result;

/// The fields that `ExtractNewRecordState` adds to a row, if it is asked to.
const DELETED: &str = "__deleted";
const OPERATION: &str = "__op";
const COMMIT_TIME: &str = "__source_ts_ms";

const TRANSACTION_FIELDS: [&str; 5] = ["status", "id", "event_count", "data_collections", "ts_ms"];

/// The members of a record that tell what it is.
#[derive(Default)]
struct Members<'a> {
    op: Option<Json<'a>>,
    before: Option<Json<'a>>,
    after: Option<Json<'a>>,
    source: Option<Json<'a>>,
    deleted: Option<Json<'a>>,
    flat_op: Option<Json<'a>>,
    commit_time: Option<Json<'a>>,
}

/// Replaces the record at `out[start..]` with its row, or with nothing if it has none. `is_flat` says that its schema
/// is a row's.
pub(super) fn unwrap(
    out: &mut Vec<u8>,
    start: usize,
    is_flat: bool,
    style: Style,
) -> Result<Event> {
    let record = Json::new(&out[start..]);
    let members = Members::of(record, style);
    let is_flat = is_flat || members.deleted.is_some() || members.flat_op.is_some();
    let (mut event, row) = if is_flat { members.flat(record)? } else { members.event(record)? };

    if let Some(before) = members.row_before(event.operation, record, is_flat) {
        event.has_placeholders = write_row(before, is_flat, style, &mut event.before);
    }
    match row {
        Some(row) if is_flat || placeholder::may_be_in(row, style) => {
            let mut written = Vec::with_capacity(row.bytes().len());
            event.has_placeholders |= write_row(row, is_flat, style, &mut written);
            out.truncate(start);
            out.extend_from_slice(&written);
        }
        Some(row) => {
            let (at, length) =
                (row.bytes().as_ptr().addr() - out.as_ptr().addr(), row.bytes().len());
            out.copy_within(at..at + length, start);
            out.truncate(start + length);
        }
        None => out.truncate(start),
    }
    Ok(event)
}

/// Gives every placeholder one form, and says whether there was any.
fn write_row(row: Json<'_>, is_flat: bool, style: Style, out: &mut Vec<u8>) -> bool {
    let (may_have_any, mut has_any) = (placeholder::may_be_in(row, style), false);
    let mut object = Writer::object(out);
    for column in row.members().filter(|column| !(is_flat && column.is(DELETED))) {
        if may_have_any && placeholder::is_one(column.value) {
            has_any = true;
            object.like(&column).extend_from_slice(PLACEHOLDER_JSON);
        } else {
            object.copy(&column);
        }
    }
    object.finish();
    has_any
}

impl<'a> Members<'a> {
    fn of(record: Json<'a>, style: Style) -> Self {
        let mut found = Self::default();
        for member in as_object(Some(record)).into_iter().flat_map(Json::members) {
            let (place, is_optional) = match member.text().as_deref() {
                Some("op") => (&mut found.op, false),
                Some("source") => (&mut found.source, false),
                Some("before") => (&mut found.before, true),
                Some("after") => (&mut found.after, true),
                Some(DELETED) => (&mut found.deleted, true),
                Some(OPERATION) => (&mut found.flat_op, true),
                Some(COMMIT_TIME) => (&mut found.commit_time, true),
                _ => continue,
            };
            let tag = as_object(Some(member.value)).filter(|_| style.tagged && is_optional);
            *place =
                Some(tag.and_then(|tag| tag.members().next()).map_or(member.value, |it| it.value));
        }
        found
    }

    fn event(&self, record: Json<'a>) -> Result<(Event, Option<Json<'a>>)> {
        let operation = match self.op {
            Some(letter) => operation(letter)?,
            None => notice(record).ok_or_else(|| {
                DecodeError::new(
                    "unwrap is Debezium, but the record is not a change event: it has no `op`. \
                     If the connector flattens its events, have it add `__deleted` or `__op`",
                )
            })?,
        };
        let row = as_object(self.after).filter(|_| has_row(operation));
        if has_row(operation) && row.is_none() {
            return Err(DecodeError::new("the Debezium event's `after` is not a row"));
        }
        let source = as_object(self.source).map(|it| it.bytes().to_vec()).unwrap_or_default();
        Ok((Event { source, ..Event::new(operation) }, row))
    }

    /// Without `__op`, nothing tells an insert from an update. An update is the one that assumes less.
    fn flat(&self, row: Json<'a>) -> Result<(Event, Option<Json<'a>>)> {
        if row.type_of() != JsonType::Object {
            return Err(DecodeError::new("the record is not a row"));
        }
        let is_set = |json: &Json<'_>| json.type_of() != JsonType::Null;
        let operation = match self.deleted.map(Json::bytes) {
            Some(br#""true""# | b"true") => Operation::Delete,
            None | Some(br#""false""# | b"false" | b"null") => {
                self.flat_op.filter(is_set).map_or(Ok(Operation::Update), operation)?
            }
            Some(_) => {
                return Err(DecodeError::new("it is neither true nor false").in_field(DELETED));
            }
        };
        let source = self.commit_time.map(|time| [br#"{"ts_ms":"#, time.bytes(), b"}"].concat());
        let event = Event { source: source.unwrap_or_default(), ..Event::new(operation) };
        Ok((event, has_row(operation).then_some(row)))
    }

    fn row_before(
        &self,
        operation: Operation,
        record: Json<'a>,
        is_flat: bool,
    ) -> Option<Json<'a>> {
        if is_flat {
            (operation == Operation::Delete).then_some(record)
        } else {
            as_object(self.before)
        }
    }
}

fn as_object(json: Option<Json<'_>>) -> Option<Json<'_>> {
    json.filter(|json| json.type_of() == JsonType::Object)
}

fn has_row(operation: Operation) -> bool {
    matches!(operation, Operation::Create | Operation::Update | Operation::Read)
}

fn operation(letter: Json<'_>) -> Result<Operation> {
    let letter = Some(letter).filter(|it| it.type_of() == JsonType::Text).and_then(Json::text);
    let known = Operation::LETTERS.into_iter().find(|(_, it)| Some(*it) == letter.as_deref());
    let unknown = || DecodeError::new("the Debezium event is not a change to a row");
    known.map(|(operation, _)| operation).ok_or_else(unknown)
}

/// The records that a connector writes about itself. They may have no schema, so their fields must tell.
fn notice(record: Json<'_>) -> Option<Operation> {
    let record = as_object(Some(record))?;
    let has_only = |names: &[&str]| record.members().all(|it| names.iter().any(|name| it.is(name)));
    if record.get("ts_ms").is_some() && has_only(&["ts_ms"]) {
        return Some(Operation::Heartbeat);
    }
    let is_boundary = matches!(record.get("status")?.bytes(), br#""BEGIN""# | br#""END""#);
    (is_boundary && has_only(&TRANSACTION_FIELDS)).then_some(Operation::Transaction)
}

pub(super) fn row_shape(written: &Shape, tagged: bool) -> Option<Arc<Shape>> {
    let (row, source, is_flat) = match flat_row(written) {
        Some(row) => (row, Shape::of(Kind::Any), true),
        None => {
            let mut row = &written.field("after")?.shape;
            if let (true, Kind::Record(wrapper)) = (tagged, &row.kind) {
                row = &wrapper.fields.first()?.shape;
            }
            let source = written.field("source").map(|source| source.shape.clone());
            (row.resolved().clone(), source.unwrap_or_else(|| Shape::of(Kind::Any)), false)
        }
    };
    let change = change_shape(&Arc::new(row.clone()), &source);
    Some(Arc::new(Shape {
        nullable: false,
        debezium: Some(Debezium::Row { change, is_flat }),
        ..row
    }))
}

/// Debezium names a row's schema `<topic>.Value`, and an event's `<topic>.Envelope`.
fn flat_row(written: &Shape) -> Option<Shape> {
    let written = written.resolved();
    let Kind::Record(record) = &written.kind else { return None };
    let has = |name| written.field(name).is_some();
    // A table's columns may be named as an event's fields are, but `after` is then no record.
    let after = written.field("after").map(|after| &after.shape.resolved().kind);
    let is_event = has("op") && matches!(after, Some(Kind::Record(_)));
    let is_named_so = record.name.as_ref().is_some_and(|name| name.ends_with(".Value"));
    if !(has(DELETED) || has(OPERATION) || (is_named_so && !is_event)) {
        return None;
    }
    let fields = record.fields.iter().filter(|field| field.name != DELETED).cloned().collect();
    let row = Record { fields, name: record.name.clone(), open: record.open };
    Some(Shape { kind: Kind::Record(row), ..written.clone() })
}

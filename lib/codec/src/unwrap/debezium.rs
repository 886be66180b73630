//! Finds the row in a Debezium change event.

use std::sync::{Arc, LazyLock};

use memchr::memmem::Finder;
use penstock_schema::Shape;
use penstock_schema::shape::Kind;

use crate::error::Result;
use crate::{DecodeError, json};

/// What Debezium sends for a column that the database left out of its log, as each type of column holds it:
/// text (also in arrays and maps), bytes, an `hstore` as JSON text, an array of integers, an array of UUIDs.
static PLACEHOLDERS: LazyLock<[Finder<'static>; 5]> = LazyLock::new(|| {
    [
        r#""__debezium_unavailable_value""#,
        r#""X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==""#,
        r#""{\"__debezium_unavailable_value\":"#,
        "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]",
        r#"["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]"#,
    ]
    .map(Finder::new)
});

/// The row as the event leaves it, or `None` if the event deletes it. With `tagged`, unions are wrapped.
pub(super) fn row(event: &[u8], tagged: bool) -> Result<Option<&[u8]>> {
    let (mut operation, mut row) = (None, None);
    json::members(event, |name, value| match name {
        b"op" => operation = Some(value),
        b"after" => row = Some(value),
        _ => {}
    });
    if let (true, Some(wrapped)) = (tagged, row) {
        json::members(wrapped, |_, value| row = Some(value));
    }
    let problem = match (operation, row) {
        (Some(br#""d""#), _) => return Ok(None),
        (Some(br#""c""# | br#""u""# | br#""r""#), Some(row @ [b'{', ..])) => {
            return refuse_placeholders(row).map(Some);
        }
        (Some(br#""c""# | br#""u""# | br#""r""#), _) => "the Debezium event's `after` is not a row",
        (Some(br#""t""#), _) => {
            "the Debezium event truncates its table, which no row or tombstone can express"
        }
        (Some(_), _) => "the Debezium event is not a change to a row",
        (None, _) => "unwrap is Debezium, but the record is not a change event: it has no `op`",
    };
    Err(DecodeError::new(problem))
}

pub(super) fn row_shape(event: &Shape, tagged: bool) -> Option<Arc<Shape>> {
    let mut row = &event.field("after")?.shape;
    if let (true, Kind::Record(wrapper)) = (tagged, &row.kind) {
        row = &wrapper.fields.first()?.shape;
    }
    Some(Arc::new(Shape { nullable: false, ..row.resolved().clone() }))
}

fn refuse_placeholders(row: &[u8]) -> Result<&[u8]> {
    if !holds_placeholder(row) {
        return Ok(row);
    }
    let mut column = String::new();
    json::members(row, |name, value| {
        if column.is_empty() && holds_placeholder(value) {
            column = String::from_utf8_lossy(name).into_owned();
        }
    });
    let problem = "Debezium marks the value as unavailable, and its placeholder would overwrite real data: \
                   set the table's REPLICA IDENTITY to FULL, or have the connector reselect the column";
    Err(DecodeError::new(problem).in_field(&column))
}

fn holds_placeholder(json: &[u8]) -> bool {
    // After a backslash, a quote is inside a longer text that only mentions the placeholder.
    PLACEHOLDERS
        .iter()
        .any(|placeholder| placeholder.find_iter(json).any(|at| !json[..at].ends_with(b"\\")))
}

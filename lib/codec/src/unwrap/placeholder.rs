//! Recognises what Debezium sends for a column that the database left out of its log.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use penstock_json::{Json, JsonType};
use penstock_schema::debezium::{PLACEHOLDER, PLACEHOLDER_JSON};

use super::Style;
use crate::read::Reader;

const AS_BYTES: &[u8] = br#""X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==""#;
const AS_UUID: &[u8] = br#""b68a35a7-17ad-35b3-af2a-ae46edb4545a""#;
/// An `hstore` is JSON within a string.
const START_AS_HSTORE: &[u8] = br#""{\"__debezium_unavailable_value\":"#;
/// An array of integers holds the text's bytes.
const START_AS_INTEGERS: &[u8] = b"95,95,100,101,98";
/// So does an array of dates, as days since 1970.
const START_AS_DATES: &[u8] = br#""1970-04-06","1970-04-06","1970-04-11""#;
/// An array, with a tag around it and around its item.
const MAX_NESTING: usize = 3;

static SIGNS: LazyLock<[Finder<'static>; 5]> = LazyLock::new(|| {
    [PLACEHOLDER.as_bytes(), AS_BYTES, AS_UUID, START_AS_INTEGERS, START_AS_DATES].map(Finder::new)
});

/// A quick look, which spares most rows a pass over their columns.
pub(super) fn may_be_in(row: Json<'_>, style: Style) -> bool {
    style.tagged
        || style.quotes_big_numbers
        || SIGNS.iter().any(|it| it.find(row.bytes()).is_some())
}

/// Whether the whole of a column is the placeholder, in the form that the column's type gives it.
pub(super) fn is_one(column: Json<'_>) -> bool {
    let mut found = Vec::new();
    if !scalars(column, MAX_NESTING, &mut found) {
        return false;
    }
    let as_byte = |json: &&[u8]| {
        let number = str::from_utf8(json).ok()?.trim_matches('"').parse::<u8>().ok();
        number.or_else(|| Reader::new(json).ok()?.date().ok()?.try_into().ok())
    };
    match found[..] {
        [only] => {
            [PLACEHOLDER_JSON, AS_BYTES, AS_UUID].contains(&only)
                || only.starts_with(START_AS_HSTORE)
        }
        _ => found.iter().map(as_byte).eq(PLACEHOLDER.bytes().map(Some)),
    }
}

/// Gathers the values that are no array or object. It gives up, with `false`, on more than a placeholder has.
fn scalars<'a>(json: Json<'a>, nesting: usize, found: &mut Vec<&'a [u8]>) -> bool {
    match json.type_of() {
        JsonType::List => nesting > 0 && json.items().all(|it| scalars(it, nesting - 1, found)),
        JsonType::Object => {
            nesting > 0 && json.members().all(|it| scalars(it.value, nesting - 1, found))
        }
        _ => {
            found.push(json.bytes());
            found.len() <= PLACEHOLDER.len()
        }
    }
}

//! `remove` and `keep`. Every member is looked at, so a name that is repeated or escaped is caught each time.

use penstock_schema::debezium::PLACEHOLDER_JSON;

use super::{Cursor, Cursors, Target, deeper};
use crate::{
    BadRecord,
    json::{Json, JsonType, Writer},
};

pub(super) fn remove(
    json: Json<'_>,
    cursors: &[Cursor<'_>],
    depth: usize,
    out: &mut Vec<u8>,
) -> Result<(), BadRecord> {
    let depth = deeper(depth)?;
    match json.type_of() {
        JsonType::Object => {
            let (mut object, mut inner) = (Writer::object(out), Cursors::new());
            for member in json.members() {
                inner.clear();
                inner.extend(cursors.iter().filter_map(|cursor| cursor.past_member(&member)));
                if inner.is_empty() {
                    object.copy(&member);
                } else if !inner.iter().any(Cursor::has_arrived) {
                    remove(member.value, &inner, depth, object.like(&member))?;
                }
            }
            object.finish();
        }
        JsonType::List => {
            let inner: Cursors<'_> = cursors.iter().map(Cursor::past_list).collect();
            let mut list = Writer::list(out);
            if !inner.iter().any(Cursor::has_arrived) {
                json.items().try_for_each(|item| remove(item, &inner, depth, list.item()))?;
            }
            list.finish();
        }
        _ => out.extend_from_slice(json.bytes()),
    }
    Ok(())
}

pub(super) fn keep(json: Json<'_>, targets: &[Target], out: &mut Vec<u8>) -> Result<(), BadRecord> {
    match targets.first() {
        Some(target) if !can_hold_fields(json) => Err(target.bad("the value is not an object")),
        _ => write_kept(json, &Cursor::start(targets), 0, out),
    }
}

/// Anything else that stands where a path goes on is not what was asked for, and is left out. Debezium's placeholder
/// may stand for an object.
fn can_hold_fields(json: Json<'_>) -> bool {
    matches!(json.type_of(), JsonType::Object | JsonType::List | JsonType::Null)
        || json.bytes() == PLACEHOLDER_JSON
}

fn write_kept(
    json: Json<'_>,
    cursors: &[Cursor<'_>],
    depth: usize,
    out: &mut Vec<u8>,
) -> Result<(), BadRecord> {
    let depth = deeper(depth)?;
    let is_kept = |json, cursors: &[Cursor<'_>]| {
        cursors.iter().any(|cursor| cursor.has_arrived() || can_hold_fields(json))
    };
    match json.type_of() {
        _ if cursors.iter().any(Cursor::has_arrived) => out.extend_from_slice(json.bytes()),
        JsonType::Object => {
            let mut object = Writer::object(out);
            for member in json.members() {
                let inner: Cursors<'_> =
                    cursors.iter().filter_map(|cursor| cursor.past_member(&member)).collect();
                if is_kept(member.value, &inner) {
                    write_kept(member.value, &inner, depth, object.like(&member))?;
                }
            }
            object.finish();
        }
        JsonType::List => {
            let inner: Cursors<'_> = cursors.iter().map(Cursor::past_list).collect();
            let mut list = Writer::list(out);
            json.items()
                .filter(|item| is_kept(*item, &inner))
                .try_for_each(|item| write_kept(item, &inner, depth, list.item()))?;
            list.finish();
        }
        _ => out.extend_from_slice(json.bytes()),
    }
    Ok(())
}

//! `rename`. What both paths start with is walked, through lists too; below that one value moves, between objects only.

use penstock_schema::Shape;

use super::{
    Cursor, Target, deeper, prune,
    put::{Values, put},
};
use crate::{
    BadRecord, FieldPath, Segment,
    expr::check_output,
    json::{Json, JsonType, Writer},
};

/// How many segments lead to the object that holds both the old field and the new.
pub(crate) fn shared_length(from: &FieldPath, to: &FieldPath) -> usize {
    from.0
        .iter()
        .zip(&to.0)
        .take_while(|(a, b)| a == b)
        .count()
        .min(from.0.len() - 1)
        .min(to.0.len() - 1)
}

pub(super) fn rename(
    json: Json<'_>,
    from: &Target,
    to: &FieldPath,
    out: &mut Vec<u8>,
) -> Result<(), BadRecord> {
    let shared = shared_length(&from.path, to);
    let rename = Rename { from, old: &from.path.0[shared..], new: &to.0[shared..] };
    rename.descend(json, Cursor { target: 0, rest: &from.path.0[..shared] }, 0, out)
}

struct Rename<'a> {
    from: &'a Target,
    old: &'a [Segment],
    new: &'a [Segment],
}

impl Rename<'_> {
    fn descend(
        &self,
        json: Json<'_>,
        cursor: Cursor<'_>,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), BadRecord> {
        let depth = deeper(depth)?;
        match json.type_of() {
            JsonType::List => {
                let mut list = Writer::list(out);
                json.items().try_for_each(|item| {
                    self.descend(item, cursor.past_list(), depth, list.item())
                })?;
                list.finish();
            }
            JsonType::Object if cursor.has_arrived() => self.move_within(json, out)?,
            JsonType::Object => {
                let mut object = Writer::object(out);
                for member in json.members() {
                    match cursor.past_member(&member) {
                        Some(next) => {
                            self.descend(member.value, next, depth, object.like(&member))?;
                        }
                        None => object.copy(&member),
                    }
                }
                object.finish();
            }
            _ => out.extend_from_slice(json.bytes()),
        }
        // A longer name, in each item of a long list, can multiply the record's size.
        check_output(out).map_err(|fault| self.from.bad(&fault.reason))
    }

    fn move_within(&self, holder: Json<'_>, out: &mut Vec<u8>) -> Result<(), BadRecord> {
        match (self.find(holder)?, self.old, self.new) {
            (None, ..) => out.extend_from_slice(holder.bytes()),
            (Some(value), [Segment::Name(old)], [Segment::Name(new)]) => {
                let (mut object, mut value) = (Writer::object(out), Some(value));
                for member in holder.members().filter(|member| !member.is(new)) {
                    if !member.is(old) {
                        object.copy(&member);
                    } else if let Some(value) = value.take() {
                        object.named(new).extend_from_slice(value.bytes());
                    }
                }
                object.finish();
            }
            (Some(value), ..) => {
                let mut rest = Vec::with_capacity(holder.bytes().len());
                prune::remove(holder, &[Cursor { target: 0, rest: self.old }], 0, &mut rest)?;
                let rest = Json::new(&rest);
                if follow(rest, &self.new[..self.new.len() - 1]).0.type_of() == JsonType::List {
                    return Err(self.from.bad("a field cannot move into a list"));
                }
                put(
                    &Moved { from: self.from, value },
                    rest,
                    None,
                    &[Cursor { target: 0, rest: self.new }],
                    0,
                    out,
                )?;
            }
        }
        Ok(())
    }

    fn find<'j>(&self, holder: Json<'j>) -> Result<Option<Json<'j>>, BadRecord> {
        let (reached, remaining) = follow(holder, self.old);
        match reached.type_of() {
            _ if remaining == 0 => Ok(Some(reached)),
            JsonType::List => Err(self.from.bad("a field cannot move out of a list")),
            _ => Ok(None),
        }
    }
}

/// The last value that a path reaches through objects, and how many of its segments are left.
fn follow<'j>(json: Json<'j>, path: &[Segment]) -> (Json<'j>, usize) {
    let name = path.first().and_then(Segment::name).filter(|_| json.type_of() == JsonType::Object);
    name.and_then(|name| json.get(name))
        .map_or((json, path.len()), |member| follow(member, &path[1..]))
}

struct Moved<'a> {
    from: &'a Target,
    value: Json<'a>,
}

impl Values for Moved<'_> {
    fn target(&self, _: usize) -> &Target {
        self.from
    }

    fn creates(&self, _: usize) -> bool {
        true
    }

    fn write(
        &self,
        _: usize,
        _: Json<'_>,
        _: Option<&Shape>,
        out: &mut Vec<u8>,
    ) -> Result<(), BadRecord> {
        out.extend_from_slice(self.value.bytes());
        Ok(())
    }
}

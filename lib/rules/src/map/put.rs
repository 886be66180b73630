//! `set`: writes a value at a path, in the old one's place or else at the end of its object.

use penstock_schema::Shape;
use smallvec::{SmallVec, smallvec};

use super::{Cursor, Cursors, Step, Target, deeper, presence};
use crate::{
    BadRecord, FieldPath, Segment,
    expr::{Expression, Scope, Variable},
    json::{Json, JsonType, Writer},
    path::{item_shape, member_shape},
    typing::{copies_field, needs_field},
};

/// What a step writes at its paths.
pub(super) trait Values {
    fn target(&self, index: usize) -> &Target;

    /// Whether objects that are missing on the way are made.
    fn creates(&self, index: usize) -> bool;

    fn write(
        &self,
        index: usize,
        holder: Json<'_>,
        shape: Option<&Shape>,
        out: &mut Vec<u8>,
    ) -> Result<(), BadRecord>;
}

struct Set<'a> {
    fields: &'a [(Target, Expression)],
    scope: &'a Scope<'a>,
}

impl Values for Set<'_> {
    fn target(&self, index: usize) -> &Target {
        &self.fields[index].0
    }

    fn creates(&self, index: usize) -> bool {
        creates(&self.fields[index].1)
    }

    fn write(
        &self,
        index: usize,
        holder: Json<'_>,
        shape: Option<&Shape>,
        out: &mut Vec<u8>,
    ) -> Result<(), BadRecord> {
        let scope = Scope { holder: Some((holder, shape)), ..*self.scope };
        self.fields[index].1.write_field(&scope, out)
    }
}

/// An expression about `self` has nothing to say where there is no such object.
pub(super) fn creates(expression: &Expression) -> bool {
    !expression.uses(Variable::Holder)
}

/// How many of a path's first segments `set` finds and never makes. They must exist, or a renamed list would go unmasked.
pub(super) fn found_length(target: &Target, expression: &Expression) -> usize {
    if creates(expression) {
        target.path.0.iter().rposition(|segment| *segment == Segment::Each).map_or(0, |at| at + 1)
    } else {
        target.holder().len()
    }
}

/// A mere copy, as in `note: value.note.orValue('')`, hides nothing. But it makes the field, so a later step would not miss it.
pub(super) fn is_mask((target, expression): &(Target, Expression), later: &[Step]) -> bool {
    let overlaps = |path: &FieldPath| path.is_within(&target.path) || target.path.is_within(path);
    let is_copy = copies_field(expression, &target.path);
    let is_named_later = || later.iter().flat_map(Step::required).any(|(it, _)| overlaps(&it.path));
    !target.optional && needs_field(expression, &target.path) && (!is_copy || is_named_later())
}

/// With a schema, a field that is missing reads as null, and a renamed one would go out unmasked. So where the field may
/// have been renamed, the expression must also work without the schema, as it does if it never comes to read the field.
pub(super) fn check_mask(field: &(Target, Expression), scope: &Scope<'_>) -> Result<(), BadRecord> {
    let Some((json, shape)) = scope.value else { return Ok(()) };
    presence::check(json, shape, [(&field.0, &field.0.path.0[..])]).or_else(|absent| {
        let without_schema = Scope { value: Some((json, None)), ..*scope };
        set(std::slice::from_ref(field), &without_schema, &mut Vec::new()).map_err(|_| absent)
    })
}

/// Every expression sees the value as it was before the step.
pub(super) fn set(
    fields: &[(Target, Expression)],
    scope: &Scope<'_>,
    out: &mut Vec<u8>,
) -> Result<(), BadRecord> {
    let Some((json, shape)) = scope.value else { return Ok(()) };
    put(
        &Set { fields, scope },
        json,
        shape,
        &Cursor::start(fields.iter().map(|(target, _)| target)),
        0,
        out,
    )
}

pub(super) fn put(
    values: &impl Values,
    json: Json<'_>,
    shape: Option<&Shape>,
    cursors: &[Cursor<'_>],
    depth: usize,
    out: &mut Vec<u8>,
) -> Result<(), BadRecord> {
    let depth = deeper(depth)?;
    match (json.type_of(), cursors.first()) {
        (JsonType::Object, _) => put_in_object(values, json, shape, cursors, depth, out)?,
        (JsonType::List, _) => {
            let inner: Cursors<'_> = cursors.iter().map(Cursor::past_list).collect();
            let mut list = Writer::list(out);
            json.items().try_for_each(|item| {
                put(values, item, shape.and_then(item_shape), &inner, depth, list.item())
            })?;
            list.finish();
        }
        (JsonType::Null, _) | (_, None) => {
            match &creating(values, shape, cursors.iter().copied())[..] {
                [] => out.extend_from_slice(json.bytes()),
                creating => put_in_object(values, Json::EMPTY_OBJECT, shape, creating, depth, out)?,
            }
        }
        (_, Some(cursor)) => {
            return Err(values
                .target(cursor.target)
                .bad("what should hold the field is not an object"));
        }
    }
    Ok(())
}

/// The cursors that make an object where there is none. A list or a `*` with nothing behind it has no items to change.
fn creating<'p>(
    values: &impl Values,
    shape: Option<&Shape>,
    cursors: impl Iterator<Item = Cursor<'p>>,
) -> Cursors<'p> {
    let is_list = shape.and_then(item_shape).is_some();
    cursors
        .filter(|cursor| {
            !is_list && values.creates(cursor.target) && !cursor.rest.contains(&Segment::Each)
        })
        .collect()
}

fn put_in_object(
    values: &impl Values,
    json: Json<'_>,
    shape: Option<&Shape>,
    cursors: &[Cursor<'_>],
    depth: usize,
    out: &mut Vec<u8>,
) -> Result<(), BadRecord> {
    let mut found: SmallVec<[bool; 16]> = smallvec![false; cursors.len()];
    let mut object = Writer::object(out);
    for member in json.members() {
        let (mut inner, mut is_repeat) = (Cursors::new(), false);
        for (cursor, found) in cursors.iter().zip(&mut found) {
            if let Some(next) = cursor.past_member(&member) {
                is_repeat |= std::mem::replace(found, true) && next.has_arrived();
                inner.push(next);
            }
        }
        match inner.iter().find(|cursor| cursor.has_arrived()) {
            // A second member of the name would bring the old value back.
            Some(_) if is_repeat => {}
            Some(cursor) => values.write(cursor.target, json, shape, object.like(&member))?,
            None if inner.is_empty() => object.copy(&member),
            None => {
                let shape = shape.and_then(|shape| member_shape(shape, &member.text()?));
                put(values, member.value, shape, &inner, depth, object.like(&member))?;
            }
        }
    }
    for (index, cursor) in cursors.iter().enumerate() {
        let is_first_of_its_name =
            cursors[..index].iter().all(|earlier| earlier.rest[0] != cursor.rest[0]);
        let Some(name) = cursor.rest[0].name().filter(|_| !found[index] && is_first_of_its_name)
        else {
            continue;
        };
        if cursor.rest.len() == 1 {
            values.write(cursor.target, json, shape, object.named(name))?;
            continue;
        }
        let shape = shape.and_then(|shape| member_shape(shape, name));
        let below = cursors
            .iter()
            .filter(|other| other.rest[0] == cursor.rest[0])
            .map(|other| Cursor { rest: &other.rest[1..], ..*other });
        let creating = creating(values, shape, below);
        if !creating.is_empty() {
            put_in_object(values, Json::EMPTY_OBJECT, shape, &creating, depth, object.named(name))?;
        }
    }
    object.finish();
    Ok(())
}

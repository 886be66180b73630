//! Refuses a record in which a masked field could get past its path.
//!
//! A schema alone cannot show that a field is absent: the record may be another branch of a union, and nothing may have
//! validated its JSON. So an object that lacks the field passes only if its own members show that it has no other name for it.

use std::cell::LazyCell;

use penstock_schema::shape::{Kind, Record, Shape};
use smallvec::{SmallVec, smallvec};

use super::{Cursor, Target, deeper, embedded};
use crate::{
    BadRecord, Segment, Stage,
    json::{Json, JsonType, Member},
    path::MAX_LIST_NESTING,
};

/// What a value may be according to the schema, with unions and links spelled out. Empty where the schema does not say.
type Shapes<'s> = SmallVec<[&'s Shape; 2]>;

/// How far the check has come along one path.
#[derive(Clone, Copy)]
struct Probe<'p> {
    target: &'p Target,
    cursor: Cursor<'p>,
    /// A `*` has led to a field that is declared as a plain value, such as the `id` beside the objects of `*.email`.
    expects_scalar: bool,
}

type Probes<'p> = SmallVec<[Probe<'p>; 4]>;

/// Each target comes with the start of its path that must exist.
pub(super) fn check<'p>(
    json: Json<'_>,
    shape: Option<&Shape>,
    paths: impl IntoIterator<Item = (&'p Target, &'p [Segment])>,
) -> Result<(), BadRecord> {
    let probes: Probes<'_> = (paths.into_iter().filter(|(_, path)| !path.is_empty()))
        .map(|(target, rest)| Probe {
            target,
            cursor: Cursor { target: 0, rest },
            expects_scalar: false,
        })
        .collect();
    walk(json, &branches(shape), &probes, 0)
}

fn walk(
    json: Json<'_>,
    shapes: &[&Shape],
    probes: &[Probe<'_>],
    depth: usize,
) -> Result<(), BadRecord> {
    let below = deeper(depth)?;
    match json.type_of() {
        _ if probes.is_empty() => Ok(()),
        JsonType::Null => Ok(()),
        JsonType::Object => in_object(json, &best_fitting(json, shapes), probes, below),
        JsonType::List => {
            let inner: Probes<'_> = (probes.iter())
                .map(|probe| Probe { cursor: probe.cursor.past_list(), ..*probe })
                .filter(|probe| !probe.cursor.has_arrived())
                .collect();
            let items = branches(shapes.iter().filter_map(|&shape| match &shape.kind {
                Kind::List(items) => Some(&**items),
                Kind::Any => Some(shape),
                _ => None,
            }));
            json.items().try_for_each(|item| walk(item, &items, &inner, below))
        }
        _ => at_scalar(json, probes, depth == 0),
    }
}

fn in_object(
    json: Json<'_>,
    shapes: &[&Shape],
    probes: &[Probe<'_>],
    depth: usize,
) -> Result<(), BadRecord> {
    let mut found: SmallVec<[bool; 16]> = smallvec![false; probes.len()];
    let nests = LazyCell::new(|| shapes.iter().all(|shape| has_nested_fields(shape)));
    let mut inner = Probes::new();
    for member in json.members() {
        inner.clear();
        for (probe, found) in probes.iter().zip(&mut found) {
            let Some(cursor) = probe.cursor.past_member(&member) else { continue };
            *found = true;
            if !cursor.has_arrived() {
                let expects_scalar = probe.cursor.rest[0] == Segment::Each && *nests;
                inner.push(Probe { cursor, expects_scalar, ..*probe });
            }
        }
        if !inner.is_empty() {
            let below = member_shapes(shapes, &member);
            let is_scalar = !below.is_empty() && !below.iter().any(|it| may_hold_fields(it, 0));
            inner.iter_mut().for_each(|probe| probe.expects_scalar &= is_scalar);
            walk(member.value, &below, &inner, depth)?;
        }
    }

    let stray = LazyCell::new(|| {
        shapes.iter().filter_map(|shape| as_record(shape)).find_map(|it| undeclared(json, it))
    });
    for (Probe { target, cursor, .. }, found) in probes.iter().zip(found) {
        let Some(name) = cursor.rest[0].name().filter(|_| !found && !target.optional) else {
            continue;
        };
        if shapes.is_empty() || shapes.iter().any(|shape| shape.field(name).is_none()) {
            return Err(target.missing());
        }
        if let Some(member) = &*stray {
            // A member's name can be record content, so only the dead letter gets it.
            let detail = format!("it has {}", String::from_utf8_lossy(member.name));
            return Err(BadRecord::new(Stage::Map, target.maybe_renamed(), Some(&detail)));
        }
    }
    Ok(())
}

/// A string, number or boolean stands where the paths go on.
fn at_scalar(json: Json<'_>, probes: &[Probe<'_>], is_whole_value: bool) -> Result<(), BadRecord> {
    let embedded = embedded::object_text(json);
    for Probe { target, cursor, expects_scalar } in probes {
        let may_be_absent = target.optional || *expects_scalar;
        match &embedded {
            Some(text) if !may_be_absent || embedded::may_have(text, cursor.rest) => {
                return Err(target.bad(&format!(
                    "the record has a string that holds JSON where the path needs an object; {}",
                    embedded::remedy(is_whole_value)
                )));
            }
            None if !may_be_absent => return Err(target.missing()),
            _ => {}
        }
    }
    Ok(())
}

/// The branches that an object may have been written as. Its JSON does not name one, so it counts as all that fit equally well.
fn best_fitting<'s>(json: Json<'_>, shapes: &[&'s Shape]) -> Shapes<'s> {
    let is_object =
        |shape: &&Shape| matches!(shape.kind, Kind::Record(_) | Kind::Map(_) | Kind::Any);
    let objects: Shapes<'s> = shapes.iter().copied().filter(is_object).collect();
    if objects.len() < 2 {
        return objects;
    }
    let fits: SmallVec<[Option<Fit>; 8]> =
        objects.iter().map(|shape| as_record(shape).map(|record| fit(json, record))).collect();
    let best = fits.iter().flatten().min().copied();
    // Any object may be a map.
    let kept = objects.into_iter().zip(fits).filter(|(_, fit)| fit.is_none() || *fit == best);
    kept.map(|(shape, _)| shape).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Exact,
    LacksFields,
    HasOtherMembers,
}

fn fit(json: Json<'_>, record: &Record) -> Fit {
    let mut is_met: SmallVec<[bool; 64]> = record.fields.iter().map(|it| it.optional).collect();
    for (_, place) in places(json, record) {
        let Some(place) = place else { return Fit::HasOtherMembers };
        is_met[place] = true;
    }
    if is_met.contains(&false) { Fit::LacksFields } else { Fit::Exact }
}

/// The first member that the record type does not declare.
fn undeclared<'j>(json: Json<'j>, record: &Record) -> Option<Member<'j>> {
    places(json, record).find(|(_, place)| place.is_none()).map(|(member, _)| member)
}

/// Each member, with the place of its field among the record type's.
fn places<'j>(
    json: Json<'j>,
    record: &Record,
) -> impl Iterator<Item = (Member<'j>, Option<usize>)> {
    // Members usually come in the schema's order, so each search starts where the last one ended.
    let mut next = 0;
    json.members().map(move |member| {
        let mut places = (next..record.fields.len()).chain(0..next);
        let place = places.find(|&place| member.is(&record.fields[place].name));
        next = place.map_or(0, |place| place + 1);
        (member, place)
    })
}

fn as_record(shape: &Shape) -> Option<&Record> {
    if let Kind::Record(record) = &shape.kind { Some(record) } else { None }
}

fn member_shapes<'s>(objects: &[&'s Shape], member: &Member<'_>) -> Shapes<'s> {
    branches(objects.iter().filter_map(|&object| match &object.kind {
        Kind::Record(record) => {
            record.fields.iter().find(|field| member.is(&field.name)).map(|field| &*field.shape)
        }
        Kind::Map(values) => Some(&**values),
        _ => Some(object),
    }))
}

fn has_nested_fields(shape: &Shape) -> bool {
    as_record(shape)
        .is_some_and(|it| it.fields.iter().any(|field| may_hold_fields(&field.shape, 0)))
}

fn may_hold_fields(shape: &Shape, lists: usize) -> bool {
    match &shape.resolved().kind {
        Kind::Record(_) | Kind::Map(_) | Kind::Any => true,
        Kind::List(items) => lists == MAX_LIST_NESTING || may_hold_fields(items, lists + 1),
        Kind::Union(branches) => branches.iter().any(|branch| may_hold_fields(branch, lists)),
        _ => false,
    }
}

/// Each only once, or a recursive union would double them at every level.
fn branches<'s>(shapes: impl IntoIterator<Item = &'s Shape>) -> Shapes<'s> {
    fn add<'s>(shape: &'s Shape, all: &mut Shapes<'s>) {
        let shape = shape.resolved();
        match &shape.kind {
            Kind::Union(branches) => branches.iter().for_each(|branch| add(branch, all)),
            _ => all.push(shape),
        }
    }
    let mut all = Shapes::new();
    shapes.into_iter().for_each(|shape| add(shape, &mut all));
    all.sort_unstable_by_key(|shape| std::ptr::from_ref(*shape));
    all.dedup_by_key(|shape| std::ptr::from_ref(*shape));
    all
}

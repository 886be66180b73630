//! What each step does to a shape. Where it cannot be exact the result is wider: it must fit every record that comes out.

use std::sync::Arc;

use penstock_schema::shape::{Field, Kind, Record, Shape};

use super::{Cursor, Step, Target, flatten, put, rename};
use crate::{
    FieldPath, Found, Segment,
    expr::either,
    path::{MAX_LIST_NESTING, find_widest},
};

pub(super) fn apply(step: &Step, shape: &Arc<Shape>) -> Arc<Shape> {
    match step {
        Step::Remove(targets) => {
            targets.iter().fold(shape.clone(), |shape, target| without(&shape, &target.path.0))
        }
        Step::Keep(targets) => kept(shape, &Cursor::start(targets), 0),
        Step::Rename(from, to) => renamed(shape, from, to),
        Step::Replace(expression) => expression.shape(shape, shape),
        Step::Flatten(separator, _) => flatten::reshape(&separator.text, shape),
        Step::Set(fields) => fields.iter().fold(shape.clone(), |result, (target, expression)| {
            let field = Field::new(
                last_name(&target.path.0),
                expression.shape(shape, &objects_at(shape, target.holder())),
            );
            let change = |holder: &Arc<Shape>| with_field(holder, field.clone(), None);
            let creates =
                if put::creates(expression) { Creates::UnlessList } else { Creates::Never };
            Edit::new(&change, creates).at(&result, target.holder(), 0)
        }),
    }
}

/// The shape of `self`: what is at the path or, if that is a list, its items.
fn objects_at(shape: &Arc<Shape>, path: &[Segment]) -> Arc<Shape> {
    let found = find_widest(shape, path).or_any();
    match &found.resolved().kind {
        Kind::List(items) => items.clone(),
        _ => found,
    }
}

fn last_name(path: &[Segment]) -> &str {
    path.last().and_then(Segment::name).unwrap_or_default()
}

fn with_kind(shape: &Shape, kind: Kind) -> Arc<Shape> {
    Arc::new(Shape {
        nullable: shape.nullable || kind == Kind::Any,
        kind,
        doc: shape.resolved().doc.clone(),
        ..Shape::NOTHING
    })
}

/// A change to the objects at a path.
struct Edit<'a> {
    change: &'a dyn Fn(&Arc<Shape>) -> Arc<Shape>,
    creates: Creates,
    /// Whether a list at the end of the path is left as it is, where otherwise its items would be changed.
    spares_lists: bool,
}

/// Whether objects that are missing on the way are made.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Creates {
    Never,
    /// The walk has the record's shape at hand, and leaves a missing list alone.
    UnlessList,
    Always,
}

impl<'a> Edit<'a> {
    fn new(change: &'a dyn Fn(&Arc<Shape>) -> Arc<Shape>, creates: Creates) -> Self {
        Self { change, creates, spares_lists: false }
    }

    fn at(&self, shape: &Arc<Shape>, path: &[Segment], lists: usize) -> Arc<Shape> {
        // An object that is made in place of null has none of its other fields.
        let may_be_made =
            self.creates != Creates::Never && shape.nullable && !path.contains(&Segment::Each);
        let shape = &if may_be_made { with_all_optional(shape) } else { shape.clone() };
        let kind = match (&shape.resolved().kind, path) {
            (Kind::Union(_) | Kind::Null, _) if may_be_made => Kind::Any,
            (Kind::List(_), _) if may_be_made && self.creates == Creates::Always => Kind::Any,
            (Kind::Union(branches), _) => {
                // The walk cannot tell which branch a record took.
                let creates =
                    if self.creates == Creates::Never { Creates::Never } else { Creates::Always };
                Kind::Union(
                    branches
                        .iter()
                        .map(|branch| Edit { creates, ..*self }.at(branch, path, lists))
                        .collect(),
                )
            }
            (Kind::List(_), []) if self.spares_lists => return shape.clone(),
            (Kind::List(items), [Segment::Each, rest @ ..]) => Kind::List(self.at(items, rest, 0)),
            (Kind::List(items), _) if lists < MAX_LIST_NESTING => {
                Kind::List(self.at(items, path, lists + 1))
            }
            (Kind::List(_), _) => Kind::Any,
            (Kind::Record(_) | Kind::Map(_), []) => return (self.change)(shape),
            (Kind::Map(values), [Segment::Each, rest @ ..]) => Kind::Map(self.at(values, rest, 0)),
            (Kind::Map(values), [_, rest @ ..]) => {
                Kind::Map(either(values.clone(), self.at(&values.with_nullable(true), rest, 0)))
            }
            (Kind::Record(record), [first, rest @ ..]) => {
                Kind::Record(self.in_record(record, first, rest))
            }
            _ if may_be_made => Kind::Any,
            _ => return shape.clone(),
        };
        with_kind(shape, kind)
    }

    fn in_record(&self, record: &Record, first: &Segment, rest: &[Segment]) -> Record {
        let mut record = record.clone();
        let mut is_declared = false;
        for field in record
            .fields
            .iter_mut()
            .filter(|field| first.name().is_none_or(|name| name == field.name))
        {
            is_declared = true;
            let nullable = field.shape.nullable;
            let edited = self.at(&field.shape.with_nullable(nullable || field.optional), rest, 0);
            field.shape = edited.with_nullable(nullable || edited.kind == Kind::Any);
        }
        if let Some(name) = first.name().filter(|_| {
            self.creates != Creates::Never && !is_declared && !rest.contains(&Segment::Each)
        }) {
            let made = if record.open {
                Shape::of(Kind::Any)
            } else {
                self.at(&Shape::record(Vec::new()), rest, 0)
            };
            record.fields.push(Field { optional: true, ..Field::new(name, made) });
        }
        record
    }
}

fn with_all_optional(shape: &Arc<Shape>) -> Arc<Shape> {
    edit_fields(shape, |fields| fields.iter_mut().for_each(|field| field.optional = true))
}

fn edit_fields(shape: &Arc<Shape>, edit: impl FnOnce(&mut Vec<Field>)) -> Arc<Shape> {
    let Kind::Record(record) = &shape.resolved().kind else { return shape.clone() };
    let mut record = record.clone();
    edit(&mut record.fields);
    with_kind(shape, Kind::Record(record))
}

/// The field goes in the place of `replacing`, or of its namesake, or else at the end.
fn with_field(holder: &Arc<Shape>, field: Field, replacing: Option<&str>) -> Arc<Shape> {
    if let Kind::Map(values) = &holder.resolved().kind {
        return with_kind(holder, Kind::Map(either(values.clone(), field.shape)));
    }
    edit_fields(holder, |fields| {
        fields.retain(|other| replacing.is_none() || other.name != field.name);
        match fields.iter_mut().find(|other| other.name == replacing.unwrap_or(&field.name)) {
            Some(other) => *other = field,
            None => fields.push(field),
        }
    })
}

fn without(shape: &Arc<Shape>, path: &[Segment]) -> Arc<Shape> {
    let Some((last, holder)) = path.split_last() else { return shape.clone() };
    let change = |holder: &Arc<Shape>| {
        edit_fields(holder, |fields| {
            fields.retain(|field| last.name().is_some_and(|name| name != field.name))
        })
    };
    // An emptied list keeps its shape.
    Edit { spares_lists: *last == Segment::Each, ..Edit::new(&change, Creates::Never) }
        .at(shape, holder, 0)
}

fn renamed(shape: &Arc<Shape>, from: &Target, to: &FieldPath) -> Arc<Shape> {
    let shared = rename::shared_length(&from.path, to);
    let (old, new) = (&from.path.0[shared..], &to.0[shared..]);
    let change = |holder: &Arc<Shape>| {
        let in_place = holder.field(last_name(old)).filter(|_| old.len() == 1);
        let mut field = match (in_place, find_widest(holder, old)) {
            (Some(field), _) => Field { name: last_name(new).into(), ..field.clone() },
            (_, Found::Nothing) => return holder.clone(),
            (_, found) => Field { optional: true, ..Field::new(last_name(new), found.or_any()) },
        };
        // Where the old field is absent, what the new path held already stays.
        let existing = find_widest(holder, new);
        if field.optional && existing != Found::Nothing {
            field.shape = either(field.shape, existing.or_any());
        }
        if let ([_], [_]) = (old, new) {
            return with_field(holder, field, Some(last_name(old)));
        }
        let change = |parent: &Arc<Shape>| with_field(parent, field.clone(), None);
        let rest = without(holder, old).with_nullable(false);
        Edit::new(&change, Creates::Always)
            .at(&rest, &new[..new.len() - 1], 0)
            .with_nullable(holder.nullable)
    };
    Edit::new(&change, Creates::Never).at(shape, &from.path.0[..shared], 0)
}

/// `Null` for what is never kept but as null.
fn kept(shape: &Arc<Shape>, cursors: &[Cursor<'_>], lists: usize) -> Arc<Shape> {
    if cursors.iter().any(Cursor::has_arrived) {
        return shape.clone();
    }
    let kind = match &shape.resolved().kind {
        Kind::Union(branches) => {
            let union = Shape::union(branches.iter().map(|branch| kept(branch, cursors, lists)));
            return union.with_nullable(union.nullable || shape.nullable);
        }
        Kind::List(items) if lists < MAX_LIST_NESTING => Kind::List(kept(
            items,
            &cursors.iter().map(Cursor::past_list).collect::<Vec<_>>(),
            lists + 1,
        )),
        Kind::Map(_) if cursors.iter().all(|cursor| cursor.rest.len() == 1) => {
            return shape.clone();
        }
        Kind::Map(values) if cursors.iter().all(|cursor| cursor.rest[0] == Segment::Each) => {
            Kind::Map(kept(values, &below(cursors, ""), 0))
        }
        Kind::Record(record) => Kind::Record(kept_fields(record, cursors)),
        Kind::Any | Kind::List(_) | Kind::Map(_) => Kind::Any,
        _ => return Shape::of(Kind::Null),
    };
    with_kind(shape, kind)
}

fn below<'p>(cursors: &[Cursor<'p>], name: &str) -> Vec<Cursor<'p>> {
    let matching =
        cursors.iter().filter(|cursor| cursor.rest[0].name().is_none_or(|wanted| wanted == name));
    matching.map(|cursor| Cursor { rest: &cursor.rest[1..], ..*cursor }).collect()
}

fn kept_fields(record: &Record, cursors: &[Cursor<'_>]) -> Record {
    let mut fields = Vec::new();
    for field in &record.fields {
        let inner = below(cursors, &field.name);
        if !inner.is_empty() {
            let shape = kept(&field.shape, &inner, 0);
            let may_be_left_out = !inner.iter().any(Cursor::has_arrived) && shape.nullable;
            fields.push(Field {
                shape,
                optional: field.optional || may_be_left_out,
                ..field.clone()
            });
        }
    }
    let is_declared =
        |cursor: &Cursor<'_>| fields.iter().any(|field| cursor.rest[0].name() == Some(&field.name));
    Record {
        name: record.name.clone(),
        open: record.open && !cursors.iter().all(is_declared),
        fields,
    }
}

//! What apps may send to an Ingest. They declare nothing, so it is worked out from the schema by undoing the `map`.

use std::sync::Arc;

use penstock_crds::MapStep;
use penstock_rules::{FieldPath, Segment};
use penstock_schema::shape::{Field, Kind, Record, Shape};

pub(super) fn before_map(accepted: Arc<Shape>, map: &[MapStep]) -> Arc<Shape> {
    map.iter().rev().fold(accepted, undo)
}

fn undo(shape: Arc<Shape>, step: &MapStep) -> Arc<Shape> {
    match step {
        MapStep { remove: Some(paths), .. } => {
            paths.iter().fold(shape, |it, path| allow(&it, path))
        }
        MapStep { keep: Some(paths), .. } => {
            opened(&paths.iter().fold(shape, |it, path| allow(&it, path)))
        }
        // What an app puts there is overwritten, whatever its type.
        MapStep { set: Some(fields), .. } => fields.keys().fold(shape, |shape, path| {
            edit(&shape, &segments(path), false, &mut |field| field.map(|it| anything(&it.name)))
        }),
        MapStep { rename: Some(pairs), .. } => pairs.iter().fold(shape, |shape, (from, to)| {
            let mut moved = None;
            let shape = edit(&shape, &segments(to), false, &mut |field| {
                moved = field;
                None
            });
            let from = segments(from);
            let name = from.last().and_then(Segment::name).unwrap_or_default();
            let moved =
                moved.map_or_else(|| anything(name), |it| Field { name: name.into(), ..it });
            edit(&shape, &from, true, &mut |field| field.or(Some(moved.clone())))
        }),
        _ => Shape::of(Kind::Any),
    }
}

fn segments(path: &str) -> Vec<Segment> {
    path.strip_suffix('?').unwrap_or(path).parse::<FieldPath>().unwrap_or_default().0
}

fn anything(name: &str) -> Field {
    Field { optional: true, ..Field::new(name, Shape::of(Kind::Any)) }
}

/// Adds a field that the schema does not have.
fn allow(shape: &Arc<Shape>, path: &str) -> Arc<Shape> {
    let path = segments(path);
    let name = path.last().and_then(Segment::name).unwrap_or_default();
    edit(shape, &path, true, &mut |field| field.or_else(|| Some(anything(name))))
}

/// After `keep`, nothing shows what else a record had.
fn opened(shape: &Arc<Shape>) -> Arc<Shape> {
    let kind = match &shape.kind {
        Kind::Record(record) => {
            let fields =
                record.fields.iter().map(|it| Field { shape: opened(&it.shape), ..it.clone() });
            Kind::Record(Record { fields: fields.collect(), open: true, name: record.name.clone() })
        }
        Kind::List(items) => Kind::List(opened(items)),
        Kind::Union(branches) => Kind::Union(branches.iter().map(opened).collect()),
        _ => return shape.clone(),
    };
    Arc::new(Shape { kind, detail: None, ..Shape::clone(shape) })
}

/// Replaces the field at the path by what `change` makes of it. With `adds`, a parent that is missing becomes any JSON.
fn edit(
    shape: &Arc<Shape>,
    path: &[Segment],
    adds: bool,
    change: &mut dyn FnMut(Option<Field>) -> Option<Field>,
) -> Arc<Shape> {
    let kind = match (&shape.kind, path) {
        (Kind::Link(link), [Segment::Name(_), ..])
            if matches!(link.target().kind, Kind::Record(_)) =>
        {
            return edit(link.target(), path, adds, change).with_nullable(shape.nullable);
        }
        (Kind::Union(branches), _) => {
            Kind::Union(branches.iter().map(|it| edit(it, path, adds, change)).collect())
        }
        (Kind::List(items), [Segment::Each, rest @ ..] | rest) => {
            Kind::List(edit(items, rest, adds, change))
        }
        (Kind::Map(values), [_, rest @ ..]) => Kind::Map(edit(values, rest, adds, change)),
        (Kind::Record(record), [Segment::Name(name), rest @ ..]) => {
            let mut record = record.clone();
            let place = record.fields.iter().position(|field| field.name == *name);
            let changed = match (place.map(|place| record.fields.remove(place)), rest) {
                (field, []) => change(field),
                (Some(field), _) => {
                    Some(Field { shape: edit(&field.shape, rest, adds, change), ..field })
                }
                (None, _) => adds.then(|| anything(name)),
            };
            record.fields.extend(changed);
            Kind::Record(record)
        }
        _ => return shape.clone(),
    };
    Arc::new(Shape { kind, ..Shape::clone(shape) })
}

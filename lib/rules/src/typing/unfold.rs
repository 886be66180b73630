//! Spells out one level of a shape as cases.

use std::{collections::HashSet, rc::Rc, sync::Arc};

use penstock_schema::{
    SchemaType,
    shape::{Detail, Kind, Record, Shape},
};
use regex::Regex;

use super::{Case, Class, List, Member, Nesting, Object, Origin, Others, Presence, Ty, Type};
use crate::{FieldPath, Segment};

/// How a shape's values come to be JSON.
#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    pub format: SchemaType,
    /// Whether 64-bit integers and decimals are in quotes.
    pub quotes_big_numbers: bool,
}

#[derive(Clone)]
pub(super) struct Folded {
    shape: Arc<Shape>,
    optional: bool,
    origin: Rc<Origin>,
    encoding: Encoding,
}

impl Type {
    /// The type of a whole record.
    pub fn of_source(shape: &Arc<Shape>, encoding: Encoding) -> Self {
        let origin =
            Origin { path: FieldPath::default(), shape: Some(shape.clone()), optional: false };
        Self::folded(Folded {
            shape: shape.clone(),
            optional: false,
            origin: Rc::new(origin),
            encoding,
        })
    }
}

/// What a value that is not null may be, with unions and links spelled out; and whether it may be null.
pub(crate) fn branches(shape: &Shape) -> (Vec<(&Shape, Nesting)>, bool) {
    let (mut all, mut nullable) = (Vec::new(), false);
    let mut pending = vec![(shape, Nesting::Finite)];
    while let Some((shape, nesting)) = pending.pop() {
        nullable |= shape.nullable;
        match &shape.kind {
            Kind::Link(link) => pending.push((link.target(), Nesting::Link)),
            Kind::Union(inner) => pending.extend(inner.iter().rev().map(|it| (&**it, nesting))),
            Kind::Null => nullable = true,
            _ => all.push((shape, nesting)),
        }
    }
    (all, nullable)
}

impl Folded {
    pub fn unfold(&self) -> Vec<Case> {
        let (branches, nullable) = branches(&self.shape);
        let mut types = Vec::new();
        let labels = labels(&branches);
        for (&(shape, nesting), label) in branches.iter().zip(labels) {
            self.spell_out(shape, nesting, label, &mut types);
        }
        // The runtime cannot tell a quoted number from the other strings of its union.
        if types.iter().any(|ty| ty.class() != Some(Class::Number)) {
            for ty in types.iter_mut().filter(|ty| matches!(ty, Ty::Scalar { quoted: true, .. })) {
                *ty = Ty::scalar(Kind::String);
            }
        }
        types.extend(nullable.then_some(Ty::Null));
        types.extend(self.optional.then_some(Ty::Absent));
        types
            .into_iter()
            .map(|ty| Case { origin: Some(self.origin.clone()), ..ty.into() })
            .collect()
    }

    fn spell_out(&self, shape: &Shape, nesting: Nesting, label: Rc<str>, types: &mut Vec<Ty>) {
        let no_detail = Detail::default();
        let detail = shape.detail.as_deref().unwrap_or(&no_detail);
        let is_json = self.encoding.format == SchemaType::Json;
        match &shape.kind {
            _ if !detail.constants.is_empty() => {
                types.extend(detail.constants.iter().map(|value| {
                    value.as_bool().map_or_else(|| Ty::Digits(value.to_string().into()), Ty::Bool)
                }));
            }
            Kind::Any => {
                let (any, nesting) = (Shape::of(Kind::Any), Nesting::Any);
                let others = Others::Typed(self.member(Segment::Each, &any, false));
                types.extend([Ty::Bool(true), Ty::Bool(false)]);
                types.extend([Kind::Float64, Kind::String].map(Ty::scalar));
                types.push(Ty::Object(Rc::new(Object { others, nesting, ..Object::default() })));
                let others = Others::Typed(self.item(&any));
                types.push(Ty::List(Rc::new(List { others, nesting, ..List::default() })));
            }
            Kind::Boolean => types.extend([Ty::Bool(true), Ty::Bool(false)]),
            Kind::Enum(symbols) => {
                types.extend(symbols.iter().map(|it| Ty::Symbol(it.as_str().into())))
            }
            Kind::List(items) => {
                let others = match &detail.others {
                    _ if detail.positions.is_empty() => Others::Typed(self.item(items)),
                    others => Others::of(others.as_ref(), true, |shape| self.item(shape)),
                };
                let positions = detail.positions.iter().map(|shape| self.item(shape)).collect();
                let min_items = detail.min_items;
                types.push(Ty::List(Rc::new(List { positions, min_items, others, nesting })));
            }
            Kind::Record(_) | Kind::Map(_) => {
                let object = Object { label, nesting, ..self.object(shape, detail) };
                types.push(Ty::Object(Rc::new(object)));
            }
            // Marking a JSON string as base64 does not change it.
            Kind::Bytes if is_json => types.push(Ty::scalar(Kind::String)),
            kind => {
                let is_big = matches!(kind, Kind::Int64 | Kind::UInt64 | Kind::Decimal { .. });
                let quoted = is_big && self.encoding.quotes_big_numbers && !is_json;
                types.push(Ty::Scalar { kind: kind.clone(), quoted });
            }
        }
    }

    fn object(&self, shape: &Shape, detail: &Detail) -> Object {
        let any_name = |shape: &Arc<Shape>| self.member(Segment::Each, shape, false);
        let (fields, others) = match &shape.kind {
            Kind::Record(record) => {
                (&record.fields[..], Others::of(detail.others.as_ref(), record.open, any_name))
            }
            Kind::Map(values) if shape.detail.is_none() => {
                (&[][..], Others::Typed(any_name(values)))
            }
            _ => (&[][..], Others::of(detail.others.as_ref(), true, any_name)),
        };
        let members = fields.iter().map(|field| {
            let ty = self.member(Segment::Name(field.name.clone()), &field.shape, field.optional);
            (field.name.as_str(), Member { ty, presence: Presence::Declared })
        });
        // A pattern in a syntax that only JavaScript has may match any name.
        let patterns = detail.patterns.iter().filter_map(|(pattern, shape)| {
            Some((Regex::new(pattern).or_else(|_| Regex::new("")).ok()?, any_name(shape)))
        });
        Object {
            members: members.collect(),
            patterns: patterns.collect(),
            others,
            ..Object::default()
        }
    }

    fn member(&self, segment: Segment, shape: &Arc<Shape>, optional: bool) -> Type {
        let path = FieldPath(self.origin.path.0.iter().cloned().chain([segment]).collect());
        let origin = Rc::new(Origin { path, shape: Some(shape.clone()), optional });
        Type::folded(Self { shape: shape.clone(), optional, origin, encoding: self.encoding })
    }

    fn item(&self, shape: &Arc<Shape>) -> Type {
        Type::folded(Self { shape: shape.clone(), optional: false, ..self.clone() })
    }
}

impl Others {
    fn of(shape: Option<&Arc<Shape>>, open: bool, typed: impl Fn(&Arc<Shape>) -> Type) -> Self {
        match shape {
            Some(shape) if shape.is_nothing() => Self::None,
            Some(shape) => Self::Typed(typed(shape)),
            None if open => Self::Undeclared,
            None => Self::None,
        }
    }
}

/// A record is known by its name if no other branch has that, else by a field with one value, else by all its fields.
fn labels(branches: &[(&Shape, Nesting)]) -> Vec<Rc<str>> {
    let records = branches.iter().map(|(shape, _)| match &shape.kind {
        Kind::Record(record) => Some(record),
        _ => None,
    });
    let mut seen = HashSet::new();
    let are_distinct = records.clone().filter_map(|it| it?.name.as_ref()).all(|it| seen.insert(it));
    let label = |record: &Record| {
        let tag = || {
            record.fields.iter().find_map(|field| match &field.shape.kind {
                Kind::Enum(only) if only.len() == 1 => Some(format!("{}: {}", field.name, only[0])),
                _ => None,
            })
        };
        let fields = || Vec::from_iter(record.fields.iter().map(|it| it.name.as_str())).join(", ");
        let name = record.name.clone().filter(|_| are_distinct);
        name.unwrap_or_else(|| format!("{{{}}}", tag().unwrap_or_else(fields)))
    };
    records.map(|record| record.map(label).unwrap_or_default().into()).collect()
}

//! Whether the values of a type fit a schema: a Kafka sink's, or a quality rule's.

use std::collections::HashSet;

use penstock_schema::{
    SchemaType,
    shape::{Detail, Field, Kind, Shape},
};
use regex::Regex;

use crate::{
    FieldPath, Segment,
    typing::{Case, Class, List, Nesting, Object, Others, Presence, Ty, Type, branches},
};

/// Unions within unions multiply the work.
const MAX_VISITS: usize = 200_000;
/// How often a walk passes a link of the source. A recursive type shows all that it has by then.
const MAX_LINKS: usize = 1;

#[derive(Clone, Debug)]
pub(super) struct Misfit {
    /// As it is sent.
    pub path: FieldPath,
    /// What is there. It stays the same while the source does, whatever the schema wants.
    pub found: String,
    /// The whole problem, to follow the field's name.
    pub problem: String,
    /// Whether every value is refused, as opposed to some.
    pub is_certain: bool,
}

#[derive(Default)]
pub(super) struct Report<'s> {
    pub misfits: Vec<Misfit>,
    /// The schema's fields, each with the object that it is looked for in.
    pub visited: Vec<(Case, &'s Field)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Always,
    Sometimes,
    Never,
}

pub(super) fn check<'s>(ty: &Type, schema: &'s Shape, format: SchemaType) -> Report<'s> {
    Fitting { format, path: FieldPath::default(), links: 0, visits: 0 }.value(ty, schema)
}

struct Fitting {
    format: SchemaType,
    path: FieldPath,
    links: usize,
    visits: usize,
}

impl<'s> Report<'s> {
    fn add(&mut self, other: Self) {
        self.misfits.extend(other.misfits);
        self.visited.extend(other.visited);
    }

    fn is_certain(&self) -> bool {
        self.misfits.iter().any(|misfit| misfit.is_certain)
    }
}

impl Fitting {
    fn value<'s>(&mut self, ty: &Type, schema: &'s Shape) -> Report<'s> {
        let (wanted, nullable) = branches(schema);
        self.visits += ty.cases().len();
        if self.visits > MAX_VISITS || wanted.iter().any(|(shape, _)| shape.kind == Kind::Any) {
            return Report::default();
        }
        if ty.cases().iter().any(|case| case.ty.nesting() == Nesting::Any) {
            return self.mismatch("any JSON", schema, Fit::Sometimes);
        }
        let (mut report, mut is_certain) = (Report::default(), true);
        for case in ty.present() {
            let own = match &case.ty {
                Ty::Unknown => Report::default(),
                Ty::Null if nullable => continue,
                Ty::Null => {
                    report.add(self.mismatch("null", schema, Fit::Sometimes));
                    continue;
                }
                _ => self.best(case, &wanted, schema),
            };
            is_certain &= own.is_certain();
            report.add(own);
        }
        report.misfits.iter_mut().for_each(|misfit| misfit.is_certain &= is_certain);
        report
    }

    /// Against the branch that the case fits best.
    fn best<'s>(
        &mut self,
        case: &Case,
        wanted: &[(&'s Shape, Nesting)],
        schema: &Shape,
    ) -> Report<'s> {
        let is_link = usize::from(case.ty.nesting() == Nesting::Link);
        if self.links + is_link > MAX_LINKS {
            return Report::default();
        }
        self.links += is_link;
        let reports = wanted.iter().filter_map(|&(shape, _)| match (&case.ty, &shape.kind) {
            (Ty::Object(object), Kind::Record(_) | Kind::Map(_)) => {
                Some(self.object(case, object, shape))
            }
            (Ty::List(list), Kind::List(items)) => Some(self.list(case, list, items, shape)),
            (ty, _) => match self.scalar(ty, shape) {
                Fit::Never => None,
                fit => Some(self.mismatch(&found(ty), schema, fit)),
            },
        });
        let best = reports.min_by_key(|report| (report.is_certain(), report.misfits.len()));
        self.links -= is_link;
        best.unwrap_or_else(|| self.mismatch(&found(&case.ty), schema, Fit::Never))
    }

    fn object<'s>(&mut self, case: &Case, object: &Object, schema: &'s Shape) -> Report<'s> {
        let mut report = Report::default();
        let fields = if let Kind::Record(record) = &schema.kind { &record.fields[..] } else { &[] };
        for field in fields {
            let member = case.member(&field.name);
            report.visited.push((case.clone(), field));
            self.path.0.push(Segment::Name(field.name.clone()));
            if !field.optional && member.ty.may_be_absent() {
                let is_certain = member.presence == Presence::Nothing;
                let verb =
                    if member.presence < Presence::Open { "is missing" } else { "may be left out" };
                report.add(self.misfit(
                    "nothing",
                    format!("{verb}, and the schema requires it"),
                    is_certain,
                ));
            }
            report.add(self.member(&member.ty, Some(&field.shape)));
            self.path.0.pop();
        }
        let declared: HashSet<_> = fields.iter().map(|it| it.name.as_str()).collect();
        let others = object.members.iter().filter(|(name, _)| !declared.contains(&***name));
        let others = others.map(|(name, it)| (Segment::Name(name.to_string()), it.ty.clone()));
        for (segment, ty) in others.chain([(Segment::Each, case.items())]) {
            let Some(wanted) = other_member(schema, segment.name()) else { continue };
            self.path.0.push(segment);
            report.add(self.member(&ty, Some(wanted).filter(|it| !it.is_nothing())));
            self.path.0.pop();
        }
        report
    }

    /// With no schema, the member must not be there.
    fn member<'s>(&mut self, ty: &Type, schema: Option<&'s Shape>) -> Report<'s> {
        match schema {
            Some(schema) => self.value(ty, schema),
            None if ty
                .present()
                .all(|case| matches!(case.ty, Ty::Unknown) && case.origin.is_some()) =>
            {
                Report::default()
            }
            None => {
                let is_certain = !ty.may_be_absent() && self.path.0.last() != Some(&Segment::Each);
                self.misfit("a field", "is no field of the schema".into(), is_certain)
            }
        }
    }

    fn list<'s>(
        &mut self,
        case: &Case,
        list: &List,
        items: &'s Shape,
        schema: &'s Shape,
    ) -> Report<'s> {
        let Some(Detail { positions, others, .. }) =
            schema.detail.as_deref().filter(|it| !it.positions.is_empty())
        else {
            return self.value(&case.items(), items);
        };
        let rest = if let Others::Typed(rest) = &list.others { Some(rest) } else { None };
        let mut report = Report::default();
        for at in 0..=positions.len().max(list.positions.len()) {
            if let Some((item, wanted)) =
                list.positions.get(at).or(rest).zip(positions.get(at).or(others.as_ref()))
            {
                report.add(self.value(item, wanted));
            }
        }
        report
    }

    fn scalar(&self, ty: &Ty, schema: &Shape) -> Fit {
        let sometimes_if = |holds| if holds { Fit::Sometimes } else { Fit::Never };
        let always_if = |holds| if holds { Fit::Always } else { Fit::Never };
        let is_binary = self.format != SchemaType::Json;
        let constants = schema.detail.as_ref().map_or(&[][..], |detail| &detail.constants);
        match (ty, &schema.kind) {
            (Ty::Bool(_) | Ty::Digits(_), _) if !constants.is_empty() => {
                always_if(constants.iter().any(|it| Some(&*it.to_string()) == ty.constant()))
            }
            _ if !constants.is_empty() => {
                sometimes_if(ty.class() == Some(Class::Number) && constants[0].is_number())
            }
            (Ty::Bool(_), wanted) => always_if(*wanted == Kind::Boolean),
            (Ty::Symbol(symbol), Kind::Enum(symbols)) => {
                always_if(symbols.iter().any(|it| it == &**symbol))
            }
            (Ty::Symbol(_), wanted) => self.text(&Kind::String, wanted),
            (Ty::Digits(digits), wanted) => match self.number(&Kind::Int32, wanted) {
                _ if digits.contains('.') && is_whole(wanted) => Fit::Never,
                Fit::Never => Fit::Never,
                _ => Fit::Always,
            },
            (Ty::Scalar { quoted: true, .. }, wanted) if !is_binary || *wanted == Kind::String => {
                self.text(&Kind::String, wanted)
            }
            (Ty::Scalar { kind, .. }, wanted) if ty.class() == Some(Class::Number) => {
                self.number(kind, wanted)
            }
            (Ty::Scalar { kind, .. }, wanted) => self.text(kind, wanted),
            _ => Fit::Never,
        }
    }

    fn number(&self, kind: &Kind, wanted: &Kind) -> Fit {
        use Kind::{Decimal, Float32, Float64, Int32, Int64, UInt64};
        let always_if = |holds| if holds { Fit::Always } else { Fit::Sometimes };
        let is_json = self.format == SchemaType::Json;
        // The digits before the point and after it.
        let digits = match *kind {
            Int32 => Some((Some(10), 0)),
            Int64 | UInt64 => Some((Some(20), 0)),
            Decimal { precision, scale: Some(scale) } => {
                Some((precision.map(|it| it.saturating_sub(scale)), scale))
            }
            _ => None,
        };
        match (kind, wanted) {
            _ if kind == wanted => Fit::Always,
            (_, Float64) => always_if(is_json || matches!(kind, Int32 | Float32)),
            (_, Int32 | Int64 | UInt64) if is_json => {
                always_if(digits.is_some_and(|(_, after)| after == 0))
            }
            (_, Int32 | Int64 | UInt64 | Float32) => always_if((kind, wanted) == (&Int32, &Int64)),
            (_, Decimal { scale: None, .. }) => Fit::Always,
            (_, Decimal { precision, scale: Some(scale) }) => {
                always_if(digits.is_some_and(|(before, after)| {
                    after <= *scale
                        && precision.is_none_or(|all| before.is_some_and(|it| it + scale <= all))
                }))
            }
            (_, Kind::Date | Kind::Time(_) | Kind::Timestamp { .. })
                if self.format == SchemaType::Avro =>
            {
                always_if(is_whole(kind))
            }
            (_, Kind::Enum(_)) if self.format == SchemaType::Protobuf => Fit::Sometimes,
            _ => Fit::Never,
        }
    }

    fn text(&self, kind: &Kind, wanted: &Kind) -> Fit {
        let always_if = |holds| if holds { Fit::Always } else { Fit::Sometimes };
        match (kind, wanted) {
            (_, Kind::String) => Fit::Always,
            (_, Kind::Bytes) if self.format == SchemaType::Json => Fit::Always,
            (Kind::Time(unit), Kind::Time(kept)) => always_if(unit <= kept),
            (Kind::Timestamp { unit, utc }, Kind::Timestamp { unit: kept, utc: zoned })
                if utc == zoned =>
            {
                always_if(unit <= kept)
            }
            _ if kind == wanted => Fit::Always,
            (Kind::String, Kind::Boolean | Kind::Record(_) | Kind::List(_) | Kind::Map(_)) => {
                Fit::Never
            }
            (
                Kind::String,
                Kind::Enum(_)
                | Kind::Uuid
                | Kind::Bytes
                | Kind::Date
                | Kind::Time(_)
                | Kind::Timestamp { .. },
            ) => Fit::Sometimes,
            // The encoders take a number in quotes.
            (Kind::String, _) if self.format != SchemaType::Json => Fit::Sometimes,
            _ => Fit::Never,
        }
    }

    fn mismatch<'s>(&self, found: &str, schema: &Shape, fit: Fit) -> Report<'s> {
        match fit {
            Fit::Always => Report::default(),
            _ => self.misfit(
                found,
                format!("may be {found}, and the schema takes {}", schema.describe()),
                fit == Fit::Never,
            ),
        }
    }

    fn misfit<'s>(&self, found: &str, problem: String, is_certain: bool) -> Report<'s> {
        let misfit = Misfit { path: self.path.clone(), found: found.into(), problem, is_certain };
        Report { misfits: vec![misfit], visited: Vec::new() }
    }
}

/// The schema of a member that is no field, with no name that of any. `None` if anything will do.
fn other_member<'s>(schema: &'s Shape, name: Option<&str>) -> Option<&'s Shape> {
    static NOTHING: Shape = Shape::NOTHING;
    let detail = schema.detail.as_deref();
    let matches = |pattern: &str| {
        name.is_none_or(|name| Regex::new(pattern).is_ok_and(|it| it.is_match(name)))
    };
    let patterned = detail.and_then(|it| it.patterns.iter().find(|(pattern, _)| matches(pattern)));
    match (
        patterned.map(|(_, shape)| shape).or(detail.and_then(|it| it.others.as_ref())),
        &schema.kind,
    ) {
        (Some(shape), _) => Some(shape),
        (_, Kind::Map(values)) if detail.is_none() => Some(values),
        (_, Kind::Record(record)) if !record.open => Some(&NOTHING),
        _ => None,
    }
}

fn is_whole(kind: &Kind) -> bool {
    matches!(kind, Kind::Int32 | Kind::Int64 | Kind::UInt64)
}

fn found(ty: &Ty) -> String {
    match ty {
        Ty::Symbol(symbol) => format!("\"{symbol}\""),
        Ty::Digits(digits) => digits.to_string(),
        Ty::Scalar { kind, .. } => format!("any {}", Shape::of(kind.clone()).describe()),
        Ty::Object(_) => "an object".into(),
        other => other.class().map_or("anything", Class::described).into(),
    }
}

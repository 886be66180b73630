//! Whether one Avro schema reads another's data, by Avro's rules of resolution. Logical types play no part.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};

use super::solve::{Inquiry, Step, solve};
use super::{Break, Direction};
use crate::avro::{AvroSchema, Body, Field, NameId, Named, Type};

/// A type by its identity: every use of one named type is the same, and any other is itself alone.
#[derive(Clone, Copy)]
struct Site<'a>(&'a Type);

impl Site<'_> {
    fn identity(self) -> Result<NameId, *const Type> {
        match self.0 {
            Type::Named(id) => Ok(*id),
            other => Err(other),
        }
    }
}

impl PartialEq for Site<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Site<'_> {}

impl Hash for Site<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

/// A writer's type and a reader's.
type Pair<'a> = (Site<'a>, Site<'a>);

pub(super) fn breaks(writer: &AvroSchema, reader: &AvroSchema, direction: Direction) -> Vec<Break> {
    let judge = Judge { writer, reader, direction };
    solve((Site(&writer.root), Site(&reader.root)), |(written, read), inquiry| {
        judge.pair(written.0, read.0, inquiry)
    })
}

struct Judge<'a> {
    writer: &'a AvroSchema,
    reader: &'a AvroSchema,
    direction: Direction,
}

impl<'a> Judge<'a> {
    fn pair(&self, written: &'a Type, read: &'a Type, inquiry: &mut Inquiry<Pair<'a>>) {
        match (written, read) {
            (Type::Union(branches), _) => {
                branches.iter().for_each(|branch| self.branch(branch, read, inquiry))
            }
            (_, Type::Union(_)) => self.branch(written, read, inquiry),
            (Type::Array(a), Type::Array(b)) => inquiry.require(Step::Items, (Site(a), Site(b))),
            (Type::Map(a), Type::Map(b)) => inquiry.require(Step::Field("*"), (Site(a), Site(b))),
            (Type::Named(a), Type::Named(b)) => {
                self.named(&self.writer[*a], &self.reader[*b], inquiry)
            }
            _ if resolves(self.writer, written, self.reader, read) => {}
            _ => self.retyped(self.writer.type_name(written), self.reader.type_name(read), inquiry),
        }
    }

    /// One of the writer's possibilities, against any of the reader's.
    fn branch(&self, written: &'a Type, read: &'a Type, inquiry: &mut Inquiry<Pair<'a>>) {
        let candidates = || {
            let fitting = branches(read)
                .iter()
                .filter(|read| resolves(self.writer, written, self.reader, read));
            fitting.map(|read| (Site(written), Site(read)))
        };
        if candidates().any(|pair| inquiry.holds(pair)) {
            return;
        }
        if let Some(closest) = candidates().next() {
            return inquiry.require(Step::Here, closest);
        }
        let name = self.writer.type_name(written);
        let (problem, remedy) = self.direction.pick(
            (
                "is no longer allowed, and old data may hold it",
                format!("keep {name} as a branch of a union"),
            ),
            (
                "is now allowed, and old readers cannot read it",
                format!("add a new field for {name}"),
            ),
        );
        inquiry.fail(Step::Here, format!("{name} {problem}"), remedy);
    }

    fn named(&self, written: &'a Named, read: &'a Named, inquiry: &mut Inquiry<Pair<'a>>) {
        let (old, new) = self.direction.old_and_new(&written.full_name, &read.full_name);
        match (&written.body, &read.body) {
            (Body::Record(a), Body::Record(b)) => self.fields(a, b, inquiry),
            (Body::Enum { symbols: a, .. }, Body::Enum { symbols: b, default }) => {
                let known: HashSet<_> = b.iter().collect();
                let missing: Vec<_> =
                    a.iter().filter(|symbol| !known.contains(symbol)).map(String::as_str).collect();
                if !missing.is_empty()
                    && !default.as_ref().is_some_and(|default| known.contains(default))
                {
                    let (change, remedy) = self.direction.pick(
                        ("loses", "keep every symbol, or give the enum a `default`"),
                        ("gains", "first give the enum a `default`, in a version of its own"),
                    );
                    inquiry.fail(
                        Step::Here,
                        format!("enum {new} {change} {}", missing.join(", ")),
                        remedy,
                    );
                }
            }
            (Body::Fixed { size: a }, Body::Fixed { size: b }) if a == b => {}
            (Body::Fixed { size: a }, Body::Fixed { size: b }) => {
                let (was, is) = self.direction.old_and_new(a, b);
                inquiry.fail(
                    Step::Here,
                    format!("the size of {new} changes from {was} to {is}"),
                    "add a new field for the new size",
                );
            }
            _ => {
                let [written, read] = [written, read]
                    .map(|named| format!("{} {}", body_name(named), named.full_name));
                return self.retyped(&written, &read, inquiry);
            }
        }
        if !read.answers_to(written) {
            let alias = format!("keep the name, or add \"aliases\": [\"{old}\"]");
            inquiry.fail(
                Step::Here,
                format!("{old} is renamed to {new}"),
                self.direction.pick(alias, "keep the name".into()),
            );
        }
    }

    fn fields(&self, written: &'a [Field], read: &'a [Field], inquiry: &mut Inquiry<Pair<'a>>) {
        for field in read {
            let step = Step::Field(&field.name);
            let mut sources = sources(written, field);
            match (sources.next(), sources.next()) {
                (Some(source), None) => inquiry.require(step, (Site(&source.ty), Site(&field.ty))),
                (Some(a), Some(b)) => inquiry.fail(
                    step,
                    format!("by its aliases the field is both `{}` and `{}`", a.name, b.name),
                    "let no alias name another field",
                ),
                (None, _) if field.default.is_some() => {}
                (None, _) => {
                    let (problem, remedy) = self.direction.pick(
                        (
                            "the field is added without a default, and old data lacks it",
                            "give it a `default`",
                        ),
                        (
                            "the field is removed, and old readers have no default for it",
                            "keep it, or first give it a `default` in a version of its own",
                        ),
                    );
                    inquiry.fail(step, problem, remedy);
                }
            }
        }
    }

    fn retyped(&self, written: &str, read: &str, inquiry: &mut Inquiry<Pair<'a>>) {
        let (old, new) = self.direction.old_and_new(written, read);
        inquiry.fail(
            Step::Here,
            format!("the type changes from {old} to {new}"),
            "keep the type, and add a new field with a default for the new one",
        );
    }
}

/// The writer's fields that a reader's field takes, by its name or an alias.
pub(super) fn sources<'a>(
    written: &'a [Field],
    read: &'a Field,
) -> impl Iterator<Item = &'a Field> {
    written.iter().filter(|field| field.name == read.name || read.aliases.contains(&field.name))
}

pub(super) fn branches(ty: &Type) -> &[Type] {
    match ty {
        Type::Union(branches) => branches,
        other => std::slice::from_ref(other),
    }
}

/// Whether the reader's type takes the writer's, leaving aside what either contains.
pub(super) fn resolves(
    writer: &AvroSchema,
    written: &Type,
    reader: &AvroSchema,
    read: &Type,
) -> bool {
    match (written, read) {
        (Type::Named(a), Type::Named(b)) => reader[*b].answers_to(&writer[*a]),
        (Type::Int(_), Type::Long(_) | Type::Float | Type::Double)
        | (Type::Long(_), Type::Float | Type::Double)
        | (Type::Float, Type::Double)
        | (Type::String(_), Type::Bytes(_))
        | (Type::Bytes(_), Type::String(_)) => true,
        _ => std::mem::discriminant(written) == std::mem::discriminant(read),
    }
}

fn body_name(named: &Named) -> &'static str {
    match named.body {
        Body::Record(_) => "record",
        Body::Enum { .. } => "enum",
        Body::Fixed { .. } => "fixed",
    }
}

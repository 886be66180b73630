//! The kinds of value that an expression may meet.

use std::{cell::OnceCell, collections::HashSet, mem::discriminant, rc::Rc, sync::Arc};

use penstock_schema::shape::{Kind, Shape};
use regex::Regex;

use super::{members::Members, unfold::Folded};
use crate::{
    FieldPath, Segment,
    path::{declared, item_shape, member_shape},
};

/// How many cases, symbols aside, one type keeps apart. A chain of loops over conditionals doubles them at each step.
const MAX_CASES: usize = 2048;

/// Any one of its cases. One that comes from a shape is spelled out a level at a time, since a recursive type never ends.
#[derive(Clone)]
pub(crate) struct Type(Rc<(OnceCell<Vec<Case>>, Option<Folded>)>);

#[derive(Clone)]
pub(crate) struct Case {
    pub ty: Ty,
    /// `None` for what the expression itself supplies.
    pub origin: Option<Rc<Origin>>,
    /// Whether it is computed from its origin, and no copy of it.
    pub is_computed: bool,
    pub guide: Guide,
}

#[derive(Clone)]
pub(crate) enum Ty {
    /// A member that its object leaves out.
    Absent,
    Null,
    /// No schema speaks of it, so it is taken to meet every need.
    Unknown,
    Bool(bool),
    /// One string, such as a symbol of an enum.
    Symbol(Rc<str>),
    /// One number.
    Digits(Rc<str>),
    /// Any number or string of a kind.
    Scalar {
        kind: Kind,
        quoted: bool,
    },
    Bytes,
    Time,
    Duration,
    List(Rc<List>),
    Object(Rc<Object>),
}

/// A field of the source. The items of a list share the list's.
pub(crate) struct Origin {
    pub path: FieldPath,
    /// `None` if the schema does not declare it.
    pub shape: Option<Arc<Shape>>,
    pub optional: bool,
}

#[derive(Clone, Default)]
pub(crate) struct List {
    pub positions: Vec<Type>,
    pub min_items: usize,
    pub others: Others,
    pub nesting: Nesting,
}

#[derive(Clone, Default)]
pub(crate) struct Object {
    /// What tells it from the other branches of a union.
    pub label: Rc<str>,
    pub members: Members,
    pub patterns: Vec<(Regex, Type)>,
    pub others: Others,
    pub nesting: Nesting,
}

#[derive(Clone)]
pub(crate) struct Member {
    pub ty: Type,
    pub presence: Presence,
}

/// The members or items that are not listed.
#[derive(Clone, Default)]
pub(crate) enum Others {
    #[default]
    None,
    Undeclared,
    Typed(Type),
}

/// Why a walk into a list or an object might not end.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Nesting {
    #[default]
    Finite,
    Link,
    /// The schema allows any JSON here.
    Any,
}

/// What a schema says of a member, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Presence {
    #[default]
    Nothing,
    /// An open JSON Schema allows it, and promises nothing about it.
    Undeclared,
    /// A key of a map.
    Open,
    Declared,
}

/// The shape that the runtime has at hand for a value. It decides whether a member that is left out reads as null.
#[derive(Clone, Default)]
pub(crate) enum Guide {
    /// The expression built the value, so its parts keep their own.
    #[default]
    Own,
    Root(Arc<Shape>),
    /// A member, or with no name an item.
    Below(Rc<Guide>, Option<Rc<str>>),
}

/// The kinds of value that mean different things to an operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Class {
    Null,
    Bool,
    Number,
    Text,
    /// A string that a schema marks as a date or a time.
    TimeText,
    Base64,
    Bytes,
    Time,
    Duration,
    List,
    Object,
}

impl Type {
    pub(super) fn folded(folded: Folded) -> Self {
        Self(Rc::new((OnceCell::new(), Some(folded))))
    }

    pub fn of(cases: impl IntoIterator<Item = Case>) -> Self {
        let mut cases = Vec::from_iter(cases);
        if cases.len() > 1 {
            let mut seen = HashSet::new();
            cases.retain(|case| seen.insert(case.identity()));
        }
        if cases.iter().filter(|case| !case.ty.is_constant()).count() > MAX_CASES {
            cases = vec![Ty::Unknown.into()];
        }
        Self(Rc::new((cases.into(), None)))
    }

    pub fn just(ty: Ty) -> Self {
        Self::of([ty.into()])
    }

    pub fn boolean() -> Self {
        Self::of([true, false].map(|value| Ty::Bool(value).into()))
    }

    pub fn union<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::of(all.into_iter().flat_map(Self::cases).cloned())
    }

    pub fn cases(&self) -> &[Case] {
        let (cases, folded) = &*self.0;
        cases.get_or_init(|| folded.as_ref().map(Folded::unfold).unwrap_or_default())
    }

    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub fn may_be_absent(&self) -> bool {
        self.cases().iter().any(|case| matches!(case.ty, Ty::Absent))
    }

    pub fn present(&self) -> impl Iterator<Item = &Case> {
        self.cases().iter().filter(|case| !matches!(case.ty, Ty::Absent))
    }

    pub fn guided(&self, guide: &Guide) -> Self {
        if matches!(guide, Guide::Own) {
            return self.clone();
        }
        let cases = self.cases().iter().map(|case| Case { guide: guide.clone(), ..case.clone() });
        Self(Rc::new((Vec::from_iter(cases).into(), None)))
    }
}

impl From<Ty> for Case {
    fn from(ty: Ty) -> Self {
        Self { ty, origin: None, is_computed: false, guide: Guide::Own }
    }
}

impl Case {
    /// Another kind of value in the same place.
    pub fn with(&self, ty: Ty) -> Self {
        Self { ty, ..self.clone() }
    }

    pub fn path(&self) -> Option<&FieldPath> {
        self.origin.as_ref().map(|origin| &origin.path)
    }

    /// A member of this value that its schema does not declare.
    pub fn undeclared(&self, segment: Option<Segment>, ty: Ty) -> Self {
        let origin = self.path().map(|path| {
            let path = FieldPath(path.0.iter().cloned().chain(segment).collect());
            Rc::new(Origin { path, shape: None, optional: true })
        });
        Self { origin, ..ty.into() }
    }

    /// The member of that name, if this is an object. It includes [`Ty::Absent`] if it may be left out.
    pub fn member(&self, name: &str) -> Member {
        let undeclared = |ty| self.undeclared(Some(Segment::Name(name.into())), ty);
        let or_absent =
            |ty: &Type| Type::of(ty.cases().iter().cloned().chain([undeclared(Ty::Absent)]));
        let (ty, presence) = match &self.ty {
            Ty::Object(object) => {
                let matching =
                    || object.patterns.iter().find(|(pattern, _)| pattern.is_match(name));
                match (object.members.get(name), &object.others) {
                    (Some(member), _) => (member.ty.clone(), member.presence),
                    _ if let Some((_, ty)) = matching() => (or_absent(ty), Presence::Open),
                    (_, Others::Typed(ty)) => (or_absent(ty), Presence::Open),
                    (_, Others::Undeclared) => {
                        (Type::of([Ty::Absent, Ty::Unknown].map(undeclared)), Presence::Undeclared)
                    }
                    (_, Others::None) => (Type::of([undeclared(Ty::Absent)]), Presence::Nothing),
                }
            }
            Ty::Unknown => (Type::of([undeclared(Ty::Unknown)]), Presence::Open),
            _ => (Type::of([undeclared(Ty::Absent)]), Presence::Nothing),
        };
        Member { ty: ty.guided(&self.guide.below(Some(name))), presence }
    }

    /// Changes a copy of this object. Anything else stays as it is.
    pub fn edited(&self, edit: impl FnOnce(&mut Object)) -> Self {
        let Ty::Object(object) = &self.ty else { return self.clone() };
        let mut object = Object::clone(object);
        edit(&mut object);
        // It is no longer just another value of a recursive type.
        if object.nesting == Nesting::Link {
            object.nesting = Nesting::Finite;
        }
        self.with(Ty::Object(Rc::new(object)))
    }

    pub fn with_member(&self, name: &str, member: Member) -> Self {
        self.edited(|object| object.members.insert(name, member))
    }

    /// Every item of this list, or every member of this object whose name the schema leaves open.
    pub fn items(&self) -> Type {
        let (listed, others, segment): (Vec<_>, _, _) = match &self.ty {
            Ty::List(list) => (list.positions.iter().collect(), &list.others, None),
            Ty::Object(object) => (
                object.patterns.iter().map(|(_, ty)| ty).collect(),
                &object.others,
                Some(Segment::Each),
            ),
            _ => return Type::of([self.undeclared(None, Ty::Unknown)]),
        };
        // No member is named so, which makes the guide that of a map's values.
        let guide = self.guide.below(segment.as_ref().map(|_| ""));
        let others = match others {
            Others::None => None,
            Others::Undeclared => Some(Type::of([self.undeclared(segment, Ty::Unknown)])),
            Others::Typed(ty) => Some(ty.clone()),
        };
        Type::union(listed.into_iter().chain(&others)).guided(&guide)
    }

    fn identity(&self) -> impl std::hash::Hash + Eq + use<> {
        let (text, number, kind) = match &self.ty {
            Ty::Bool(value) => (None, usize::from(*value), None),
            Ty::Symbol(text) | Ty::Digits(text) => (Some(text.clone()), 0, None),
            Ty::Scalar { kind, quoted } => (None, usize::from(*quoted), Some(discriminant(kind))),
            Ty::List(list) => (None, Rc::as_ptr(list).addr(), None),
            Ty::Object(object) => (None, Rc::as_ptr(object).addr(), None),
            _ => (None, 0, None),
        };
        let origin = self.origin.as_ref().map(|origin| Rc::as_ptr(origin).addr());
        (discriminant(&self.ty), text, number, kind, origin, self.is_computed)
    }
}

impl Ty {
    pub fn scalar(kind: Kind) -> Self {
        Self::Scalar { kind, quoted: false }
    }

    pub fn list_of(items: Type) -> Self {
        Self::List(Rc::new(List { others: Others::Typed(items), ..List::default() }))
    }

    pub fn is_constant(&self) -> bool {
        self.constant().is_some()
    }

    /// The one value that it stands for, as text.
    pub fn constant(&self) -> Option<&str> {
        match self {
            Self::Bool(value) => Some(if *value { "true" } else { "false" }),
            Self::Symbol(text) | Self::Digits(text) => Some(text),
            _ => None,
        }
    }

    pub fn nesting(&self) -> Nesting {
        match self {
            Self::List(list) => list.nesting,
            Self::Object(object) => object.nesting,
            _ => Nesting::Finite,
        }
    }

    /// `None` if it is unknown.
    pub fn class(&self) -> Option<Class> {
        Some(match self {
            Self::Unknown => return None,
            Self::Absent | Self::Null => Class::Null,
            Self::Bool(_) => Class::Bool,
            Self::Symbol(_) => Class::Text,
            Self::Digits(_) => Class::Number,
            Self::Scalar { kind, .. } => match kind {
                Kind::String | Kind::Uuid => Class::Text,
                Kind::Date | Kind::Time(_) | Kind::Timestamp { .. } => Class::TimeText,
                Kind::Bytes => Class::Base64,
                _ => Class::Number,
            },
            Self::Bytes => Class::Bytes,
            Self::Time => Class::Time,
            Self::Duration => Class::Duration,
            Self::List(_) => Class::List,
            Self::Object(_) => Class::Object,
        })
    }
}

impl Class {
    /// As the runtime sees it, to which every string is alike.
    pub fn plain(self) -> Self {
        if matches!(self, Self::TimeText | Self::Base64) { Self::Text } else { self }
    }

    pub fn described(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::Text | Self::TimeText | Self::Base64 => "a string",
            Self::Bytes => "bytes",
            Self::Time => "a timestamp",
            Self::Duration => "a duration",
            Self::List => "a list",
            Self::Object => "a map",
        }
    }
}

impl Guide {
    pub fn below(&self, name: Option<&str>) -> Self {
        match self {
            Self::Own => Self::Own,
            _ => Self::Below(Rc::new(self.clone()), name.map(Into::into)),
        }
    }

    pub fn declares(&self, name: &str) -> bool {
        self.shape().and_then(|shape| declared(shape, name)).is_some()
    }

    pub fn is_list(&self) -> bool {
        self.shape().and_then(item_shape).is_some()
    }

    fn shape(&self) -> Option<&Shape> {
        match self {
            Self::Own => None,
            Self::Root(shape) => Some(shape),
            Self::Below(holder, Some(name)) => member_shape(holder.shape()?, name),
            Self::Below(list, None) => item_shape(list.shape()?),
        }
    }
}

//! What a decoded record's JSON looks like, whichever format it came from.
//!
//! A shape is an immutable tree shared by `Arc`: `Arc::ptr_eq` tells that two records have the same one, and an edit
//! copies only the nodes on its path. The tree is finite and of bounded size, so it is safe to walk recursively. Where a
//! type contains itself, a [`Kind::Link`] stands in for it, which [`Shape::resolved`] follows on demand.

mod builder;
mod describe;

use std::sync::Arc;

pub use builder::Link;
pub(crate) use builder::{Builder, Lower};

use crate::debezium::Debezium;

/// Departures from the default JSON mapping. The default is all `false`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct JsonStyle {
    /// Logical types come out as the type that carries them: a timestamp as a number, a decimal as base64.
    pub raw_logical_types: bool,
    /// An Avro union's value, unless null, is wrapped as `{"<branch>": value}`.
    pub tagged_unions: bool,
    /// 64-bit integers and decimals are quoted. Their [`Kind`] stays the same.
    pub big_numbers_as_strings: bool,
    /// Protobuf follows ProtoJSON to the letter: lowerCamelCase names, quoted 64-bit integers, no zero values.
    pub canonical_protobuf: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum TimeUnit {
    Millis,
    Micros,
    Nanos,
}

impl TimeUnit {
    /// How many digits follow the seconds' decimal point.
    pub const fn digits(self) -> u32 {
        match self {
            Self::Millis => 3,
            Self::Micros => 6,
            Self::Nanos => 9,
        }
    }

    pub const fn per_second(self) -> i64 {
        10_i64.pow(self.digits())
    }
}

/// `==` compares structure, and links by name.
#[derive(Debug, Clone, PartialEq)]
pub struct Shape {
    pub kind: Kind,
    /// Whether the value may be `null`.
    pub nullable: bool,
    /// The type's own documentation; a field's is in [`Field::doc`].
    pub doc: Option<String>,
    /// Only in a shape from [`crate::Schema::detailed_shape`] or [`crate::Schema::accepted_shape`].
    pub detail: Option<Arc<Detail>>,
    pub debezium: Option<Debezium>,
}

/// What a JSON Schema says of a value beyond its [`Kind`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Detail {
    /// The only values of a number or a boolean, if the schema lists them.
    pub constants: Vec<serde_json::Value>,
    /// The first items of a tuple.
    pub positions: Vec<Arc<Shape>>,
    /// How many items a list has at least.
    pub min_items: usize,
    /// The members whose name matches a regular expression.
    pub patterns: Vec<(String, Arc<Shape>)>,
    /// The other members or items, if the schema describes them.
    pub others: Option<Arc<Shape>>,
    /// The keywords that a shape cannot express, each with a digest that changes when it does.
    pub unknown: Vec<(&'static str, u64)>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    /// Any JSON.
    Any,
    Null,
    Boolean,
    Int32,
    /// Also Protobuf's unsigned 32-bit integers. Like `UInt64` and `Decimal`, quoted under some [`JsonStyle`]s.
    Int64,
    UInt64,
    /// A number, or `"NaN"`, `"Infinity"` or `"-Infinity"`.
    Float32,
    /// As `Float32`. Also JSON Schema's `number`.
    Float64,
    /// An exact number. With no `scale`, each value has its own.
    Decimal {
        precision: Option<u32>,
        scale: Option<u32>,
    },
    String,
    /// Padded base64.
    Bytes,
    /// One of these strings. Protobuf writes a value that its schema does not name as a number.
    Enum(Vec<String>),
    /// Hyphenated text, unless an Avro producer wrote other text.
    Uuid,
    /// `"2024-01-01"`. A year outside 0 to 9999 has a sign. It may also be `"infinity"` or `"-infinity"`.
    Date,
    /// `"09:47:25.000"`. A database's time may be negative or past 24 hours.
    Time(TimeUnit),
    /// RFC 3339 with at most `unit`'s digits, and no zone unless `utc`. JSON Schema's and Debezium's may
    /// have any offset. Like a date, it may be infinite.
    Timestamp {
        unit: TimeUnit,
        utc: bool,
    },
    Record(Record),
    List(Arc<Shape>),
    /// An object with any keys and these values.
    Map(Arc<Shape>),
    /// Any one of two or more shapes, untagged. `null` is not among them: see [`Shape::nullable`].
    Union(Vec<Arc<Shape>>),
    /// A named type that is not spelled out here, because it contains itself or the tree would grow too large.
    Link(Link),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Record {
    /// The type's full name, where it has one.
    pub name: Option<String>,
    /// In the order of the JSON for Avro (as declared) and Protobuf (by field number).
    pub fields: Vec<Field>,
    /// Whether the object may hold other members too, as JSON Schema allows by default.
    pub open: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    /// The member's name in the JSON.
    pub name: String,
    pub shape: Arc<Shape>,
    /// Whether the member may be left out of the object.
    pub optional: bool,
    pub doc: Option<String>,
}

impl Detail {
    /// The unknown keywords that only narrow the values of a type.
    pub const BOUNDS: [&'static str; 7] = [
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "exclusiveMaximum",
        "minLength",
        "maxLength",
        "pattern",
    ];
}

impl Shape {
    /// The shape that no value has, such as that of the JSON Schema `false`.
    pub const NOTHING: Self = Self {
        kind: Kind::Union(Vec::new()),
        nullable: false,
        doc: None,
        detail: None,
        debezium: None,
    };

    pub fn is_nothing(&self) -> bool {
        !self.nullable && matches!(&self.kind, Kind::Union(branches) if branches.is_empty())
    }

    /// A shape with no documentation, nullable only if `kind` is `Any` or `Null`.
    pub fn of(kind: Kind) -> Arc<Self> {
        Self::documented(kind, None)
    }

    /// Nullable only if `kind` is `Any` or `Null`.
    pub fn documented(kind: Kind, doc: Option<String>) -> Arc<Self> {
        let nullable = matches!(kind, Kind::Any | Kind::Null);
        Arc::new(Self { kind, nullable, doc, ..Self::NOTHING })
    }

    /// A closed record with no name.
    pub fn record(fields: Vec<Field>) -> Arc<Self> {
        Self::of(Kind::Record(Record { fields, ..Record::default() }))
    }

    /// The shape of a value that has any one of these shapes.
    pub fn union(branches: impl IntoIterator<Item = Arc<Self>>) -> Arc<Self> {
        let (mut nullable, mut others) = (false, Vec::new());
        for branch in branches {
            nullable |= branch.nullable;
            match &branch.kind {
                Kind::Null => {}
                Kind::Any => return branch,
                Kind::Union(inner) => others.extend(inner.iter().cloned()),
                _ => others.push(branch.with_nullable(false)),
            }
        }
        match others.as_slice() {
            [] => Self::of(Kind::Null),
            [only] => only.with_nullable(nullable),
            _ => Arc::new(Self { kind: Kind::Union(others), nullable, ..Self::NOTHING }),
        }
    }

    pub fn with_nullable(self: &Arc<Self>, nullable: bool) -> Arc<Self> {
        if self.nullable == nullable {
            self.clone()
        } else {
            Arc::new(Self { nullable, ..Self::clone(self) })
        }
    }

    /// The type behind a link, or else this shape. Read `nullable` before following the link.
    ///
    /// Follow links only as far as a path or a value leads: a recursive type never ends.
    pub fn resolved(&self) -> &Self {
        match &self.kind {
            Kind::Link(link) => link.target(),
            _ => self,
        }
    }

    /// The field of this record, or of the record behind this link.
    pub fn field(&self, name: &str) -> Option<&Field> {
        match &self.resolved().kind {
            Kind::Record(record) => record.fields.iter().find(|field| field.name == name),
            _ => None,
        }
    }
}

impl Field {
    /// A field that is always present, with no documentation.
    pub fn new(name: impl Into<String>, shape: Arc<Shape>) -> Self {
        Self { name: name.into(), shape, optional: false, doc: None }
    }
}

//! A table's columns, from a record's shape alone.

use std::fmt;

use penstock_schema::{
    Shape, TimeUnit,
    shape::{Field, Kind},
};

/// The digits of a [`Scalar::Decimal`]: what 128 bits hold, and the most that lakes and warehouses take.
pub const MAX_PRECISION: u32 = 38;

/// The columns that say which record a row is, in a table that has a row for each record.
pub const POSITION: [(&str, Scalar); 6] = [
    ("_key", Scalar::Text),
    ("_topic", Scalar::Text),
    ("_partition", Scalar::Int32),
    ("_offset", Scalar::Int64),
    ("_timestamp", Scalar::Timestamp { unit: TimeUnit::Millis, utc: true }),
    ("_deleted", Scalar::Boolean),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub columns: Vec<Column>,
    /// Whether the columns are the value's fields. Otherwise the only column holds the whole value.
    pub is_spread: bool,
    pub doc: Option<String>,
}

/// A column of a table, or a field of a struct.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: String,
    /// The member of the record's JSON that fills it.
    pub field: String,
    pub ty: Type,
    /// What the schema says. A batch takes a null in any column.
    pub nullable: bool,
    pub doc: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Scalar(Scalar),
    Struct(Vec<Column>),
    List(Box<Type>),
    /// Its keys are text.
    Map(Box<Type>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Boolean,
    Int32,
    Int64,
    UInt64,
    Float32,
    Float64,
    /// Of at most [`MAX_PRECISION`] digits.
    Decimal {
        precision: u32,
        scale: u32,
    },
    /// Any other exact number, which a batch holds as text.
    BigDecimal {
        precision: Option<u32>,
        scale: Option<u32>,
    },
    Text,
    /// Text, though Protobuf writes a number for a value that it cannot name.
    Enum,
    /// Text, which an Avro producer is not made to keep in a UUID's form.
    Uuid,
    Bytes,
    Date,
    Time(TimeUnit),
    Timestamp {
        unit: TimeUnit,
        utc: bool,
    },
    /// Any value, as JSON text.
    Json,
}

impl Table {
    pub fn of(shape: &Shape) -> Self {
        let (columns, is_spread) = match Type::of(shape) {
            Type::Struct(columns) => (columns, true),
            ty => (vec![Column { nullable: shape.nullable, ..Column::new("value", ty) }], false),
        };
        Self { columns, is_spread, doc: shape.doc.clone() }
    }
}

impl Column {
    /// A nullable column, filled by the member of its own name.
    pub fn new(name: impl Into<String>, ty: impl Into<Type>) -> Self {
        let name = name.into();
        Self { field: name.clone(), name, ty: ty.into(), nullable: true, doc: None }
    }

    fn of(field: &Field) -> Self {
        Self {
            nullable: field.optional || field.shape.nullable,
            doc: field.doc.clone(),
            ..Self::new(&field.name, Type::of(&field.shape))
        }
    }
}

impl Type {
    /// A union of several types, a recursive type and a record with no fields are JSON.
    pub fn of(shape: &Shape) -> Self {
        Self::Scalar(match shape.kind {
            Kind::Record(ref record) if !record.fields.is_empty() => {
                return Self::Struct(record.fields.iter().map(Column::of).collect());
            }
            Kind::List(ref item) => return Self::List(Self::of(item).into()),
            Kind::Map(ref value) => return Self::Map(Self::of(value).into()),
            Kind::Boolean => Scalar::Boolean,
            Kind::Int32 => Scalar::Int32,
            Kind::Int64 => Scalar::Int64,
            Kind::UInt64 => Scalar::UInt64,
            Kind::Float32 => Scalar::Float32,
            Kind::Float64 => Scalar::Float64,
            Kind::Decimal {
                precision: Some(precision @ 1..=MAX_PRECISION),
                scale: Some(scale),
            } if scale <= precision => Scalar::Decimal { precision, scale },
            Kind::Decimal { precision, scale } => Scalar::BigDecimal { precision, scale },
            Kind::String => Scalar::Text,
            Kind::Enum(_) => Scalar::Enum,
            Kind::Uuid => Scalar::Uuid,
            Kind::Bytes => Scalar::Bytes,
            Kind::Date => Scalar::Date,
            Kind::Time(unit) => Scalar::Time(unit),
            Kind::Timestamp { unit, .. } => Scalar::Timestamp { unit, utc: !shape.is_zoneless() },
            _ => Scalar::Json,
        })
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => scalar.fmt(out),
            Self::Struct(_) => out.write_str("struct"),
            Self::List(item) => write!(out, "list of {item}"),
            Self::Map(value) => write!(out, "map of {value}"),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Decimal { precision, scale }
            | Self::BigDecimal { precision: Some(precision), scale: Some(scale) } => {
                write!(out, "decimal({precision}, {scale})")
            }
            Self::BigDecimal { .. } => out.write_str("decimal"),
            Self::Time(unit) => write!(out, "time({})", unit.digits()),
            Self::Timestamp { unit, utc } => {
                write!(out, "{}timestamp({})", if utc { "" } else { "local " }, unit.digits())
            }
            plain => out.write_str(&format!("{plain:?}").to_lowercase()),
        }
    }
}

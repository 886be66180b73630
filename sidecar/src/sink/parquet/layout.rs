//! The columns of a file, from a record's shape alone.
//!
//! Every column is optional, so that files of two versions can be read together and a tombstone is a row like any other.

use std::{
    ops::Range,
    sync::{Arc, Weak},
};

use foldhash::HashMap;
use parquet::{
    basic::{self, LogicalType, Repetition, Type as Physical},
    schema::types::{SchemaDescriptor, Type, TypePtr},
};
use penstock_codec::read::FieldNames;
use penstock_schema::{
    Shape, TimeUnit,
    shape::{Field, Kind},
};

/// The columns that follow the record's own in every file.
pub(super) const BESIDE: [(&str, Leaf); 7] = [
    ("_key", Leaf::Text),
    ("_topic", Leaf::Text),
    ("_partition", Leaf::Int32),
    ("_offset", Leaf::Int64),
    ("_timestamp", Leaf::Timestamp { unit: TimeUnit::Millis, utc: true }),
    ("_deleted", Leaf::Boolean),
    ("_extra", Leaf::Json),
];
/// The most that readers take.
const MAX_PRECISION: u32 = 38;
const MAX_CACHED_SHAPES: usize = 1024;

#[derive(Debug, PartialEq)]
pub(super) struct Layout {
    pub schema: SchemaDescriptor,
    /// `None` in a file of nothing but tombstones.
    pub value: Option<Node>,
    /// Whether the value's fields are the file's columns. Otherwise it has one, `value`.
    pub is_spread: bool,
}

#[derive(Debug, PartialEq)]
pub(super) struct Node {
    /// The leaf columns at or below this node.
    pub columns: Range<usize>,
    pub form: Form,
}

#[derive(Debug, PartialEq)]
pub(super) enum Form {
    Leaf(Leaf),
    Struct(FieldNames, Vec<Node>),
    List(Box<Node>),
    /// The keys are the node's first column.
    Map(Box<Node>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Leaf {
    Boolean,
    Int32,
    Int64,
    UInt64,
    Float32,
    Float64,
    Decimal {
        precision: u32,
        scale: u32,
    },
    Text,
    /// Text, though Protobuf writes a number for a value that it cannot name.
    Symbol,
    Bytes,
    Date,
    Time(TimeUnit),
    Timestamp {
        unit: TimeUnit,
        utc: bool,
    },
    Json,
}

impl Layout {
    pub fn of(shape: Option<&Shape>) -> Self {
        let mut builder = Builder::default();
        let (value, mut types, is_spread) = match shape.map(|shape| (shape, &shape.kind)) {
            None => (None, Vec::new(), false),
            Some((_, Kind::Record(record))) if !record.fields.is_empty() => {
                let (node, types) =
                    builder.fields(&record.fields, |name| top_level_name(name, &record.fields));
                (Some(node), types, true)
            }
            Some((shape, _)) => {
                let (node, ty) = builder.node("value", shape);
                (Some(node), vec![ty], false)
            }
        };
        types.extend(BESIDE.map(|(name, leaf)| leaf.parquet_type(name, Repetition::OPTIONAL)));
        let root = Type::group_type_builder("record")
            .with_fields(types)
            .build()
            .expect("a group is always valid");
        Self { schema: SchemaDescriptor::new(Arc::new(root)), value, is_spread }
    }
}

/// A field that is named like one of the columns beside it gains an underscore.
fn top_level_name(name: &str, fields: &[Field]) -> String {
    let mut column = name.to_owned();
    if BESIDE.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(name)) {
        while fields.iter().any(|field| field.name == column) {
            column.push('_');
        }
    }
    column
}

#[derive(Default)]
struct Builder {
    columns: usize,
}

impl Builder {
    fn node(&mut self, name: &str, shape: &Shape) -> (Node, TypePtr) {
        let first = self.columns;
        let (form, logical, children) = match &shape.kind {
            Kind::Record(record) if !record.fields.is_empty() => {
                let (node, types) = self.fields(&record.fields, str::to_owned);
                (node.form, None, types)
            }
            Kind::List(item) => {
                let (item, ty) = self.node("element", item);
                let list = group("list", Repetition::REPEATED, None, vec![ty]);
                (Form::List(item.into()), Some(LogicalType::List), vec![list])
            }
            Kind::Map(value) => {
                self.columns += 1;
                let (value, ty) = self.node("value", value);
                let key = Leaf::Text.parquet_type("key", Repetition::REQUIRED);
                let entries = group("key_value", Repetition::REPEATED, None, vec![key, ty]);
                (Form::Map(value.into()), Some(LogicalType::Map), vec![entries])
            }
            kind => {
                self.columns += 1;
                let leaf = Leaf::of(kind);
                let node = Node { columns: first..self.columns, form: Form::Leaf(leaf) };
                return (node, leaf.parquet_type(name, Repetition::OPTIONAL));
            }
        };
        (
            Node { columns: first..self.columns, form },
            group(name, Repetition::OPTIONAL, logical, children),
        )
    }

    fn fields(
        &mut self,
        fields: &[Field],
        column_name: impl Fn(&str) -> String,
    ) -> (Node, Vec<TypePtr>) {
        let first = self.columns;
        let (nodes, types) =
            fields.iter().map(|field| self.node(&column_name(&field.name), &field.shape)).unzip();
        let names = FieldNames::new(fields.iter().map(|field| field.name.clone()));
        (Node { columns: first..self.columns, form: Form::Struct(names, nodes) }, types)
    }
}

fn group(
    name: &str,
    repetition: Repetition,
    logical: Option<LogicalType>,
    fields: Vec<TypePtr>,
) -> TypePtr {
    let builder =
        Type::group_type_builder(name).with_repetition(repetition).with_logical_type(logical);
    Arc::new(builder.with_fields(fields).build().expect("a group is always valid"))
}

impl Leaf {
    fn of(kind: &Kind) -> Self {
        match *kind {
            Kind::Boolean => Self::Boolean,
            Kind::Int32 => Self::Int32,
            Kind::Int64 => Self::Int64,
            Kind::UInt64 => Self::UInt64,
            Kind::Float32 => Self::Float32,
            Kind::Float64 => Self::Float64,
            Kind::Decimal { precision, scale: Some(scale) } => {
                match precision.unwrap_or(MAX_PRECISION) {
                    precision @ 1..=MAX_PRECISION if scale <= precision => {
                        Self::Decimal { precision, scale }
                    }
                    _ => Self::Json,
                }
            }
            // Few readers take Parquet's own UUID type.
            Kind::String | Kind::Uuid => Self::Text,
            Kind::Enum(_) => Self::Symbol,
            Kind::Bytes => Self::Bytes,
            Kind::Date => Self::Date,
            Kind::Time(unit) => Self::Time(unit),
            Kind::Timestamp { unit, utc } => Self::Timestamp { unit, utc },
            _ => Self::Json,
        }
    }

    fn parquet_type(self, name: &str, repetition: Repetition) -> TypePtr {
        let unit_of = |unit| match unit {
            TimeUnit::Millis => basic::TimeUnit::MILLIS,
            TimeUnit::Micros => basic::TimeUnit::MICROS,
            TimeUnit::Nanos => basic::TimeUnit::NANOS,
        };
        let plain = |physical| Type::primitive_type_builder(name, physical);
        let marked = |physical, logical| plain(physical).with_logical_type(Some(logical));
        let builder = match self {
            Self::Boolean => plain(Physical::BOOLEAN),
            Self::Int32 => plain(Physical::INT32),
            Self::Int64 => plain(Physical::INT64),
            Self::UInt64 => marked(Physical::INT64, LogicalType::integer(64, false)),
            Self::Float32 => plain(Physical::FLOAT),
            Self::Float64 => plain(Physical::DOUBLE),
            Self::Decimal { precision, scale } => {
                let (precision, scale) = (precision as i32, scale as i32);
                let carrier = match precision {
                    ..=9 => plain(Physical::INT32),
                    10..=18 => plain(Physical::INT64),
                    _ => {
                        plain(Physical::FIXED_LEN_BYTE_ARRAY).with_length(size_of::<i128>() as i32)
                    }
                };
                let logical = LogicalType::decimal(scale, precision);
                carrier.with_logical_type(Some(logical)).with_precision(precision).with_scale(scale)
            }
            Self::Text | Self::Symbol => marked(Physical::BYTE_ARRAY, LogicalType::String),
            Self::Bytes => plain(Physical::BYTE_ARRAY),
            Self::Date => marked(Physical::INT32, LogicalType::Date),
            Self::Time(unit) => {
                let physical =
                    if unit == TimeUnit::Millis { Physical::INT32 } else { Physical::INT64 };
                marked(physical, LogicalType::time(false, unit_of(unit)))
            }
            Self::Timestamp { unit, utc } => {
                marked(Physical::INT64, LogicalType::timestamp(utc, unit_of(unit)))
            }
            Self::Json => marked(Physical::BYTE_ARRAY, LogicalType::Json),
        };
        Arc::new(
            builder
                .with_repetition(repetition)
                .build()
                .expect("each leaf is a type that Parquet has"),
        )
    }
}

/// Gives shapes with the same columns the same `Arc`, so that they share a file.
#[derive(Default)]
pub(super) struct Layouts {
    /// By the shape's address, which holding the shape keeps from being reused.
    by_shape: HashMap<usize, (Arc<Shape>, Arc<Layout>)>,
    distinct: Vec<Weak<Layout>>,
}

impl Layouts {
    pub fn of(&mut self, shape: &Arc<Shape>) -> Arc<Layout> {
        let address = Arc::as_ptr(shape).addr();
        if let Some((_, layout)) = self.by_shape.get(&address) {
            return layout.clone();
        }
        if self.by_shape.len() == MAX_CACHED_SHAPES {
            self.by_shape.clear();
            self.distinct.retain(|layout| layout.strong_count() > 0);
        }
        let built = Layout::of(Some(shape));
        let known = self.distinct.iter().filter_map(Weak::upgrade).find(|known| **known == built);
        let layout = known.unwrap_or_else(|| {
            let layout = Arc::new(built);
            self.distinct.push(Arc::downgrade(&layout));
            layout
        });
        self.by_shape.insert(address, (shape.clone(), layout.clone()));
        layout
    }
}

//! The columns of a file: a shape's table, with the names and types that DuckDB, pyarrow and Spark all read rightly.
//!
//! Every column is optional, so that files of two versions can be read together and a tombstone is a row like any other.

use std::sync::Arc;

use parquet::{
    basic::{self, LogicalType, Repetition, Type as Physical},
    schema::types::{self, SchemaDescriptor, TypePtr},
};
use penstock_crds::TimestampUnit;
use penstock_schema::{Shape, TimeUnit};
use penstock_table::{
    Column, MAX_PRECISION, POSITION, Scalar, Table, Type, folded, name_apart, name_apart_from,
};

use super::existing::{Existing, Path};

/// It follows the position columns, which follow the record's own.
const EXTRA: (&str, Scalar) = ("_extra", Scalar::Json);
/// Columns that pyarrow and Spark add while they read.
const READERS_OWN: [&str; 5] = [
    "__filename",
    "__fragment_index",
    "__batch_index",
    "__last_in_fragment",
    "_tmp_metadata_row_index",
];
/// The scale of a decimal whose schema gives none, or too many digits. It is Spark's default too.
const DEFAULT_SCALE: u32 = 18;

pub(super) fn beside() -> impl Iterator<Item = (&'static str, Scalar)> {
    POSITION.into_iter().chain([EXTRA])
}

/// What the sink's settings say about columns.
#[derive(Default)]
pub(super) struct Settings {
    pub timestamps: Option<TimestampUnit>,
    /// Readers show a partition folder as a column. These names are in lower case.
    pub time_folders: &'static [&'static str],
    pub other_folders: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Layout {
    pub table: Table,
    pub schema: SchemaDescriptor,
    /// The columns that have their name or type only because the lake's earlier files do.
    pub inherited: Vec<Path>,
}

impl Layout {
    pub fn of(shape: &Shape, settings: &Settings, existing: &Existing) -> Self {
        let mut table = Table::of(shape);
        let mut builder = Builder { settings, existing, path: Vec::new(), inherited: Vec::new() };
        let fields = builder.fields(&mut table.columns);
        table.doc = None;
        Self { table, schema: with_beside(fields), inherited: builder.inherited }
    }

    /// For tombstones alone: the columns of another file, which no value can be put in.
    pub fn like(file: &SchemaDescriptor, inherited: Vec<Path>) -> Option<Self> {
        let is_own = |field: &&TypePtr| beside().all(|(name, _)| name != field.name());
        let fields: Vec<_> =
            file.root_schema().get_fields().iter().filter(is_own).cloned().collect();
        let takes_null = |field: &TypePtr| field.is_optional();
        (!fields.is_empty() && fields.iter().all(takes_null)).then(|| Self {
            table: Table::default(),
            schema: with_beside(fields),
            inherited,
        })
    }
}

fn with_beside(mut fields: Vec<TypePtr>) -> SchemaDescriptor {
    fields.extend(beside().map(|(name, scalar)| primitive(name, scalar, Repetition::OPTIONAL)));
    let root = types::Type::group_type_builder("record").with_fields(fields).build();
    SchemaDescriptor::new(Arc::new(root.expect("a group is always valid")))
}

struct Builder<'a> {
    settings: &'a Settings,
    existing: &'a Existing,
    /// Of the node at hand.
    path: Path,
    inherited: Vec<Path>,
}

impl Builder<'_> {
    fn fields(&mut self, columns: &mut [Column]) -> Vec<TypePtr> {
        self.rename(columns);
        // A file states neither, so versions that differ only in these can share one.
        columns.iter_mut().for_each(|column| (column.doc, column.nullable) = (None, true));
        columns.iter_mut().map(|column| self.node(&column.name, &mut column.ty)).collect()
    }

    fn rename(&mut self, columns: &mut [Column]) {
        let (settings, is_top) = (self.settings, self.path.is_empty());
        // No reader has ever been able to show a field of such a name.
        let is_unreadable = |name: &str| {
            let mut names = beside().map(|it| it.0).chain(READERS_OWN);
            is_top && (names.any(|it| it == name) || settings.time_folders.contains(&name))
        };
        let is_reserved = |name: &str| {
            let is_folder = is_top && settings.other_folders.iter().any(|it| it == name);
            name.is_empty() || is_folder || is_unreadable(name)
        };
        let path_of =
            |column: &Column| [&self.path[..], std::slice::from_ref(&column.field)].concat();
        let is_known = |column: &Column| {
            !is_unreadable(&folded(&column.field)) && self.existing.has(&path_of(column))
        };
        name_apart(columns, is_reserved);
        if columns.iter().any(|column| column.name != column.field && is_known(column)) {
            columns.iter_mut().for_each(|column| column.name.clone_from(&column.field));
            name_apart_from(columns, is_reserved, is_known);
            let known: Vec<_> = columns.iter().filter(|it| is_known(it)).map(path_of).collect();
            self.inherited.extend(known);
        }
    }

    fn node(&mut self, name: &str, ty: &mut Type) -> TypePtr {
        self.path.push(name.to_owned());
        let (logical, fields) = match ty {
            Type::Scalar(scalar) => {
                let stored = self.retype(scalar);
                self.path.pop();
                return primitive(name, stored, Repetition::OPTIONAL);
            }
            Type::Struct(fields) => (None, self.fields(fields)),
            Type::List(item) => {
                (Some(LogicalType::List), vec![self.repeated("list", None, "element", item)])
            }
            Type::Map(value) => {
                let key = primitive("key", Scalar::Text, Repetition::REQUIRED);
                (
                    Some(LogicalType::Map),
                    vec![self.repeated("key_value", Some(key), "value", value)],
                )
            }
        };
        self.path.pop();
        group(name, Repetition::OPTIONAL, logical, fields)
    }

    fn repeated(
        &mut self,
        name: &str,
        key: Option<TypePtr>,
        inner: &str,
        ty: &mut Type,
    ) -> TypePtr {
        self.path.push(name.to_owned());
        let fields = key.into_iter().chain([self.node(inner, ty)]).collect();
        self.path.pop();
        group(name, Repetition::REPEATED, None, fields)
    }

    /// Sets the type as which values are read, and returns the one that the file states.
    fn retype(&mut self, scalar: &mut Scalar) -> Scalar {
        let (own, timestamps) = (*scalar, self.settings.timestamps);
        let usual = readable(own, timestamps.unwrap_or_default());
        let earlier = self.existing.type_of(&self.path);
        let stored = earlier.and_then(|it| kept(own, usual, it, timestamps)).unwrap_or(usual);
        if stored != usual {
            self.inherited.push(self.path.clone());
        }
        *scalar = match (own, stored) {
            (Scalar::Timestamp { utc, .. }, Scalar::Timestamp { unit, .. }) => {
                Scalar::Timestamp { unit, utc }
            }
            _ => stored,
        };
        stored
    }
}

/// The nearest type that every engine has.
fn readable(own: Scalar, timestamps: TimestampUnit) -> Scalar {
    match own {
        Scalar::Timestamp { unit: TimeUnit::Nanos, utc } if timestamps == TimestampUnit::Micros => {
            Scalar::Timestamp { unit: TimeUnit::Micros, utc }
        }
        // Spark refuses a folder with Parquet's own types for these.
        Scalar::Time(_) | Scalar::Uuid => Scalar::Text,
        Scalar::BigDecimal { precision, scale } => {
            let scale = match (precision, scale) {
                (None, Some(scale)) if scale <= MAX_PRECISION => scale,
                _ => scale.map_or(DEFAULT_SCALE, |scale| scale.min(DEFAULT_SCALE)),
            };
            Scalar::Decimal { precision: MAX_PRECISION, scale }
        }
        _ => own,
    }
}

/// The type that a column keeps because release 0.1.0 wrote it as `earlier`: no reader merges two types of one column.
fn kept(
    own: Scalar,
    usual: Scalar,
    earlier: Scalar,
    timestamps: Option<TimestampUnit>,
) -> Option<Scalar> {
    match (own, usual, earlier) {
        (Scalar::Time(_), _, Scalar::Time(_))
        | (Scalar::BigDecimal { .. }, _, Scalar::Json)
        // Debezium's `ZonedTimestamp`.
        | (Scalar::Timestamp { utc: true, .. }, _, Scalar::Text) => Some(earlier),
        (
            Scalar::Timestamp { unit: own_unit, .. },
            Scalar::Timestamp { unit, utc },
            Scalar::Timestamp { unit: earlier_unit, utc: was_utc },
        ) => {
            let keeps_unit = timestamps.is_none() && earlier_unit == own_unit;
            // Debezium's zoneless timestamps were stated as UTC.
            Some(Scalar::Timestamp { unit: if keeps_unit { own_unit } else { unit }, utc: utc || was_utc })
        }
        _ => None,
    }
}

fn group(
    name: &str,
    repetition: Repetition,
    logical: Option<LogicalType>,
    fields: Vec<TypePtr>,
) -> TypePtr {
    let builder = types::Type::group_type_builder(name)
        .with_repetition(repetition)
        .with_logical_type(logical);
    Arc::new(builder.with_fields(fields).build().expect("a group is always valid"))
}

fn primitive(name: &str, scalar: Scalar, repetition: Repetition) -> TypePtr {
    let plain = |physical| types::Type::primitive_type_builder(name, physical);
    let builder = match scalar {
        Scalar::Boolean => plain(Physical::BOOLEAN),
        Scalar::Int32 | Scalar::Date | Scalar::Time(TimeUnit::Millis) => plain(Physical::INT32),
        Scalar::Int64 | Scalar::UInt64 | Scalar::Time(_) | Scalar::Timestamp { .. } => {
            plain(Physical::INT64)
        }
        Scalar::Float32 => plain(Physical::FLOAT),
        Scalar::Float64 => plain(Physical::DOUBLE),
        Scalar::Decimal { precision, scale } => {
            let carrier = match precision {
                ..=9 => plain(Physical::INT32),
                10..=18 => plain(Physical::INT64),
                _ => plain(Physical::FIXED_LEN_BYTE_ARRAY).with_length(size_of::<i128>() as i32),
            };
            carrier.with_precision(precision as i32).with_scale(scale as i32)
        }
        _ => plain(Physical::BYTE_ARRAY),
    };
    let built = builder.with_logical_type(logical_type(scalar)).with_repetition(repetition).build();
    Arc::new(built.expect("each scalar is a type that Parquet has"))
}

pub(super) fn logical_type(scalar: Scalar) -> Option<LogicalType> {
    let unit_of = |unit| match unit {
        TimeUnit::Millis => basic::TimeUnit::MILLIS,
        TimeUnit::Micros => basic::TimeUnit::MICROS,
        TimeUnit::Nanos => basic::TimeUnit::NANOS,
    };
    Some(match scalar {
        Scalar::UInt64 => LogicalType::integer(64, false),
        Scalar::Decimal { precision, scale } => {
            LogicalType::decimal(scale as i32, precision as i32)
        }
        Scalar::Text | Scalar::Enum => LogicalType::String,
        Scalar::Date => LogicalType::Date,
        Scalar::Time(unit) => LogicalType::time(false, unit_of(unit)),
        Scalar::Timestamp { unit, utc } => LogicalType::timestamp(utc, unit_of(unit)),
        Scalar::Json => LogicalType::Json,
        _ => return None,
    })
}

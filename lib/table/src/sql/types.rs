//! Columns' types: those that fields get, those that a catalog names, and how the two compare.

use std::fmt;

use super::Dialect;
use crate::{MAX_PRECISION, Scalar, Type};

/// The bytes of Redshift's longest `VARCHAR`.
pub(super) const REDSHIFT_TEXT_BYTES: u32 = 65_535;
const MAX_DECLARED_PRECISION: u32 = 1000;
/// A time's digits after the second, unless its type names fewer.
const MICROS: u32 = 6;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SqlType {
    pub base: Base,
    pub is_array: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Base {
    Boolean,
    SmallInt,
    Integer,
    BigInt,
    Real,
    Double,
    /// Its precision and scale, if it has them.
    Numeric(Option<(u32, i32)>),
    Text,
    Varchar(u32),
    Char(u32),
    Bytea,
    Uuid,
    Date,
    /// This and the next two have the digits that they keep after the second.
    Time(u32),
    Timestamp(u32),
    TimestampTz(u32),
    Jsonb,
    Json,
    /// Such as an enum or `inet`, as the catalog names it.
    Other(String),
}

/// How a column that exists suits a field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fit {
    /// It holds each of the field's values.
    Whole,
    /// It does once it has this type, which holds all that it holds now.
    Widen(SqlType),
    /// Some or all of the field's values do not fit, and no wider type would be the same column to its readers.
    Partly,
}

impl From<Base> for SqlType {
    fn from(base: Base) -> Self {
        Self { base, is_array: false }
    }
}

impl Dialect {
    /// What has no type of its own is JSON: `jsonb`, or in Redshift its text.
    pub fn type_of(self, ty: &Type) -> SqlType {
        match ty {
            Type::Scalar(scalar) => self.base_of(*scalar).into(),
            Type::List(item) if self == Self::Postgres => match **item {
                Type::Scalar(item) if item != Scalar::Json => {
                    SqlType { base: self.base_of(item), is_array: true }
                }
                _ => Base::Jsonb.into(),
            },
            _ => self.base_of(Scalar::Json).into(),
        }
    }

    fn base_of(self, scalar: Scalar) -> Base {
        let numeric = |precision, scale: u32| Base::Numeric(Some((precision, scale as i32)));
        match (scalar, self) {
            (Scalar::Boolean, _) => Base::Boolean,
            (Scalar::Int32, _) => Base::Integer,
            (Scalar::Int64, _) => Base::BigInt,
            (Scalar::UInt64, _) => numeric(20, 0),
            (Scalar::Float32, _) => Base::Real,
            (Scalar::Float64, _) => Base::Double,
            (Scalar::Date, _) => Base::Date,
            (Scalar::Time(_), _) => Base::Time(MICROS),
            (Scalar::Timestamp { utc: true, .. }, _) => Base::TimestampTz(MICROS),
            (Scalar::Timestamp { utc: false, .. }, _) => Base::Timestamp(MICROS),
            (Scalar::Decimal { precision, scale }, _)
                if self == Self::Postgres || scale < MAX_PRECISION =>
            {
                numeric(precision, scale)
            }
            (Scalar::BigDecimal { precision: None, scale: Some(scale) }, Self::Redshift)
                if scale < MAX_PRECISION =>
            {
                numeric(MAX_PRECISION, scale)
            }
            (_, Self::Redshift) => Base::Varchar(REDSHIFT_TEXT_BYTES),
            (Scalar::BigDecimal { precision: Some(precision), scale: Some(scale) }, _)
                if (scale.max(1)..=MAX_DECLARED_PRECISION).contains(&precision) =>
            {
                numeric(precision, scale)
            }
            (Scalar::Decimal { .. } | Scalar::BigDecimal { .. }, _) => Base::Numeric(None),
            (Scalar::Text | Scalar::Enum, _) => Base::Text,
            (Scalar::Uuid, _) => Base::Uuid,
            (Scalar::Bytes, _) => Base::Bytea,
            (Scalar::Json, _) => Base::Jsonb,
        }
    }

    /// Redshift cannot change a column's type.
    pub fn fit(self, column: &SqlType, field: &SqlType) -> Fit {
        let is_text = |base: &Base| matches!(base, Base::Text | Base::Varchar(REDSHIFT_TEXT_BYTES));
        let is_json = matches!(column.base, Base::Json | Base::Jsonb);
        // A string that goes into a JSON column must hold JSON.
        let takes_anything = is_text(&column.base) || (is_json && *field != Base::Text.into());
        if column == field || (takes_anything && (!column.is_array || field.is_array)) {
            return Fit::Whole;
        }
        match column.base.joined(&field.base).filter(|_| column.is_array == field.is_array) {
            Some(base) if base == column.base => Fit::Whole,
            Some(base) if self == Self::Postgres => {
                Fit::Widen(SqlType { base, is_array: column.is_array })
            }
            _ => Fit::Partly,
        }
    }
}

impl Base {
    /// The number type that holds both. No field gets a `smallint`, so a user chose it, and it stays.
    fn joined(&self, field: &Self) -> Option<Self> {
        use Base::{BigInt, Double, Integer, Numeric, Real};
        Some(match (self, field) {
            (Integer | BigInt, Integer | BigInt) => BigInt,
            (Integer | Real | Double, Integer | Real | Double) => Double,
            (BigInt, Real | Double) | (Numeric(None), Integer | BigInt | Real | Double) => {
                Numeric(None)
            }
            (Integer | BigInt | Numeric(_), Numeric(None)) | (Numeric(None), Numeric(_)) => {
                Numeric(None)
            }
            _ => {
                let ((own_whole, own_scale), (whole, scale)) = self.digits().zip(field.digits())?;
                // Not every number of 19 digits is a `bigint`.
                let room = own_whole - i32::from(!matches!(self, Numeric(_)));
                if whole <= room && scale <= own_scale {
                    return Some(self.clone());
                }
                let (whole, scale) = (whole.max(own_whole), scale.max(own_scale));
                let precision = u32::try_from(whole + scale).ok();
                Numeric(precision.filter(|it| *it <= MAX_DECLARED_PRECISION).map(|it| (it, scale)))
            }
        })
    }

    /// The most digits before the point, and after it.
    fn digits(&self) -> Option<(i32, i32)> {
        match *self {
            Self::Integer => Some((10, 0)),
            Self::BigInt => Some((19, 0)),
            Self::Numeric(Some((precision, scale))) => Some((precision as i32 - scale, scale)),
            _ => None,
        }
    }
}

impl SqlType {
    /// From the words of the catalog's `format_type`.
    pub fn parse(text: &str) -> Self {
        let item = text.strip_suffix("[]");
        let text = item.unwrap_or(text);
        let (before, rest) = text.split_once('(').unwrap_or((text, ")"));
        let (modifiers, after) = rest.split_once(')').unwrap_or(("", rest));
        let mut modifiers = modifiers.split(',').map_while(|it| it.trim().parse::<i32>().ok());
        let (first, second) = (modifiers.next().map(i32::unsigned_abs), modifiers.next());
        let digits = first.unwrap_or(MICROS);
        let base = match &*format!("{before}{after}") {
            "boolean" => Base::Boolean,
            "smallint" => Base::SmallInt,
            "integer" => Base::Integer,
            "bigint" => Base::BigInt,
            "real" => Base::Real,
            "double precision" => Base::Double,
            "numeric" => Base::Numeric(first.map(|precision| (precision, second.unwrap_or(0)))),
            "text" | "character varying" => first.map_or(Base::Text, Base::Varchar),
            "character" | "bpchar" => first.map_or(Base::Text, Base::Char),
            "bytea" => Base::Bytea,
            "uuid" => Base::Uuid,
            "date" => Base::Date,
            "time without time zone" => Base::Time(digits),
            "timestamp without time zone" => Base::Timestamp(digits),
            "timestamp with time zone" => Base::TimestampTz(digits),
            "jsonb" => Base::Jsonb,
            "json" => Base::Json,
            _ => Base::Other(text.to_owned()),
        };
        Self { base, is_array: item.is_some() }
    }
}

impl fmt::Display for SqlType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = |name: &str, digits: u32, zone: &str| match digits {
            MICROS => format!("{name} {zone} time zone"),
            _ => format!("{name}({digits}) {zone} time zone"),
        };
        let base = match self.base {
            Base::Double => "double precision".into(),
            Base::Numeric(None) => "numeric".into(),
            Base::Numeric(Some((precision, scale))) => format!("numeric({precision},{scale})"),
            Base::Varchar(length) => format!("character varying({length})"),
            Base::Char(length) => format!("character({length})"),
            Base::Time(digits) => time("time", digits, "without"),
            Base::Timestamp(digits) => time("timestamp", digits, "without"),
            Base::TimestampTz(digits) => time("timestamp", digits, "with"),
            Base::Other(ref name) => name.clone(),
            ref plain => format!("{plain:?}").to_lowercase(),
        };
        write!(out, "{base}{}", if self.is_array { "[]" } else { "" })
    }
}

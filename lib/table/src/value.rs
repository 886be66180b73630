//! One entry of an array, for destinations that take a row at a time.

use penstock_schema::TimeUnit;

use crate::{Array, Scalar, array::Form};

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    Int32(i32),
    Int64(i64),
    UInt64(u64),
    Float32(f32),
    Float64(f64),
    Decimal {
        unscaled: i128,
        scale: u32,
    },
    /// As it was written, perhaps with an exponent.
    BigDecimal(&'a str),
    /// Also an enum's symbol, or a UUID.
    Text(&'a str),
    Bytes(&'a [u8]),
    /// Days since 1970.
    Date(i32),
    /// Since midnight.
    Time(i64, TimeUnit),
    /// Since 1970.
    Timestamp(i64, TimeUnit),
    Json(&'a str),
    Struct(Vec<Self>),
    List(Vec<Self>),
    Map(Vec<(&'a str, Self)>),
}

impl Array {
    pub fn get(&self, at: usize) -> Value<'_> {
        let Some(span) = self.span(at) else { return Value::Null };
        match (&self.form, self.children()) {
            (Form::Scalar(scalar), _) => Value::of(*scalar, &self.bytes[span]),
            (Form::List, [items]) => Value::List(span.map(|at| items.get(at)).collect()),
            (Form::Map, [keys, values]) => {
                let key = |at| text(&keys.bytes[keys.span(at).unwrap_or_default()]);
                Value::Map(span.map(|at| (key(at), values.get(at))).collect())
            }
            (_, fields) => Value::Struct(fields.iter().map(|it| it.get(span.start)).collect()),
        }
    }
}

impl<'a> Value<'a> {
    fn of(scalar: Scalar, bytes: &'a [u8]) -> Self {
        match scalar {
            Scalar::Boolean => Self::Boolean(bytes != [0]),
            Scalar::Int32 => Self::Int32(i32::from_le_bytes(sized(bytes))),
            Scalar::Int64 => Self::Int64(i64::from_le_bytes(sized(bytes))),
            Scalar::UInt64 => Self::UInt64(u64::from_le_bytes(sized(bytes))),
            Scalar::Float32 => Self::Float32(f32::from_le_bytes(sized(bytes))),
            Scalar::Float64 => Self::Float64(f64::from_le_bytes(sized(bytes))),
            Scalar::Decimal { scale, .. } => {
                Self::Decimal { unscaled: i128::from_le_bytes(sized(bytes)), scale }
            }
            Scalar::BigDecimal { .. } => Self::BigDecimal(text(bytes)),
            Scalar::Text | Scalar::Enum | Scalar::Uuid => Self::Text(text(bytes)),
            Scalar::Bytes => Self::Bytes(bytes),
            Scalar::Date => Self::Date(i32::from_le_bytes(sized(bytes))),
            Scalar::Time(unit) => Self::Time(i64::from_le_bytes(sized(bytes)), unit),
            Scalar::Timestamp { unit, .. } => {
                Self::Timestamp(i64::from_le_bytes(sized(bytes)), unit)
            }
            Scalar::Json => Self::Json(text(bytes)),
        }
    }
}

fn sized<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.try_into().expect("a number is pushed at its type's width")
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).expect("text is checked before it is pushed")
}

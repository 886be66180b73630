//! How the columns of two versions differ.

use foldhash::HashMap;

use crate::{Column, Scalar, Type};

#[derive(Debug, PartialEq)]
pub struct Change<'a> {
    /// The column's name, and those of the struct fields below it. Lists and maps add no step.
    pub path: Vec<&'a str>,
    pub kind: ChangeKind<'a>,
}

#[derive(Debug, PartialEq)]
pub enum ChangeKind<'a> {
    Added(&'a Column),
    Removed(&'a Column),
    /// The new type holds every value of the old.
    Widened {
        from: &'a Type,
        to: &'a Type,
    },
    /// The old type holds every value of the new.
    Narrowed {
        from: &'a Type,
        to: &'a Type,
    },
    Incompatible {
        from: &'a Type,
        to: &'a Type,
    },
}

/// Columns are paired by name. Their order, documentation and nullability are no change.
pub fn changes<'a>(old: &'a [Column], new: &'a [Column]) -> Vec<Change<'a>> {
    let mut found = Vec::new();
    compare(old, new, &[], &mut found);
    found
}

fn compare<'a>(
    old: &'a [Column],
    new: &'a [Column],
    above: &[&'a str],
    found: &mut Vec<Change<'a>>,
) {
    let path = |column: &'a Column| [above, &[column.name.as_str()]].concat();
    let mut unpaired: HashMap<_, _> = old.iter().map(|it| (it.name.as_str(), &it.ty)).collect();
    for column in new {
        let to = &column.ty;
        let kind = match unpaired.remove(column.name.as_str()) {
            None => ChangeKind::Added(column),
            Some(from) => match innermost(from, to) {
                (Type::Struct(old), Type::Struct(new)) => {
                    compare(old, new, &path(column), found);
                    continue;
                }
                (&Type::Scalar(old), &Type::Scalar(new)) => {
                    match (new.holds(old), old.holds(new)) {
                        (true, true) => continue,
                        (true, false) => ChangeKind::Widened { from, to },
                        (false, true) => ChangeKind::Narrowed { from, to },
                        (false, false) => ChangeKind::Incompatible { from, to },
                    }
                }
                _ => ChangeKind::Incompatible { from, to },
            },
        };
        found.push(Change { path: path(column), kind });
    }
    let removed = old.iter().filter(|column| unpaired.contains_key(column.name.as_str()));
    found.extend(removed.map(|it| Change { path: path(it), kind: ChangeKind::Removed(it) }));
}

/// What two types have inside the lists and maps that they share.
fn innermost<'a>(old: &'a Type, new: &'a Type) -> (&'a Type, &'a Type) {
    match (old, new) {
        (Type::List(old), Type::List(new)) | (Type::Map(old), Type::Map(new)) => {
            innermost(old, new)
        }
        pair => pair,
    }
}

impl Scalar {
    /// Whether every value of `other` is one of this type too. A finer unit of time counts as wider.
    pub fn holds(self, other: Self) -> bool {
        match (self, other) {
            _ if self == other => true,
            (Self::Int64, Self::Int32)
            | (Self::Float64, Self::Int32 | Self::Float32)
            | (Self::Text | Self::Enum, Self::Text | Self::Enum | Self::Uuid) => true,
            (Self::Time(unit), Self::Time(other)) => unit >= other,
            (Self::Timestamp { unit, utc }, Self::Timestamp { unit: other, utc: other_utc }) => {
                unit >= other && utc == other_utc
            }
            (Self::Decimal { .. } | Self::BigDecimal { .. }, _) => self
                .digits()
                .zip(other.digits())
                .is_some_and(|(own, other)| own.0 >= other.0 && own.1 >= other.1),
            _ => false,
        }
    }

    /// The most digits that an exact number has before its point, and after it.
    fn digits(self) -> Option<(u32, u32)> {
        Some(match self {
            Self::Int32 => (10, 0),
            Self::Int64 => (19, 0),
            Self::UInt64 => (20, 0),
            Self::Decimal { precision, scale }
            | Self::BigDecimal { precision: Some(precision), scale: Some(scale) } => {
                (precision.saturating_sub(scale), scale)
            }
            Self::BigDecimal { scale, .. } => (u32::MAX, scale.unwrap_or(u32::MAX)),
            _ => return None,
        })
    }
}

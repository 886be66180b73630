//! The columns that one shape's records fill.

use foldhash::HashMap;
use penstock_schema::{Shape, shape::Kind};

use super::{Naming, Source, SqlType};
use crate::{Scalar, Table, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct SqlTable {
    pub columns: Vec<SqlColumn>,
    /// Whether the columns are the value's fields. Otherwise the only column holds the whole value.
    pub is_spread: bool,
    /// Whether a record may have members that the shape does not list.
    pub is_open: bool,
    pub doc: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SqlColumn {
    pub name: String,
    /// The member of the record's JSON that fills it.
    pub field: String,
    pub ty: SqlType,
    pub source: Source,
    pub doc: Option<String>,
}

impl SqlColumn {
    /// One that is no field's.
    pub fn new(name: &str, ty: SqlType) -> Self {
        Self { name: name.into(), field: String::new(), ty, source: Source::Any, doc: None }
    }
}

impl SqlTable {
    /// `None` for a shape that says nothing. `exists` tells whether the table has a column of some name already.
    pub fn of(shape: &Shape, naming: Naming, exists: impl Fn(&str) -> bool) -> Option<Self> {
        let shape = shape.resolved();
        if matches!(shape.kind, Kind::Any | Kind::Null) {
            return None;
        }
        let Table { mut columns, is_spread, doc } = Table::of(shape);
        let mut is_open = false;
        if let (Kind::Record(record), true) = (&shape.kind, is_spread) {
            is_open = record.open;
            // A field that is always null has no type yet, and a column that is made now could not be given one later.
            let mut fields = record.fields.iter();
            columns.retain(|_| fields.next().is_some_and(|field| field.shape.kind != Kind::Null));
        }
        // By name, how many fields have it, and whether the table has told any of them apart yet.
        let mut uses = HashMap::<String, (usize, bool)>::default();
        let digests = Vec::from_iter(columns.iter().map(|it| naming.with_digest(&it.field)));
        for (column, digest) in columns.iter_mut().zip(&digests) {
            column.name = naming.column(&column.field);
            let (count, is_told_apart) = uses.entry(column.name.clone()).or_default();
            *count += 1;
            *is_told_apart |= exists(digest);
        }
        let columns = columns.into_iter().zip(digests).map(|(column, digest)| {
            // Of fields that differ only in case, the one in lower case keeps the plain name, unless that column may
            // already hold another's values.
            let (count, is_told_apart) = uses[&column.name];
            let may_be_plain = naming.folded(&column.field) == column.field
                && (is_told_apart || !exists(&column.name));
            let apart = Some(digest).filter(|apart| exists(apart) || (count > 1 && !may_be_plain));
            SqlColumn {
                name: apart.unwrap_or(column.name),
                field: column.field,
                ty: naming.dialect.type_of(&column.ty),
                source: if is_text(&column.ty) { Source::Text } else { Source::Any },
                doc: column.doc.filter(|doc| !doc.is_empty()),
            }
        });
        Some(Self { columns: columns.collect(), is_spread, is_open, doc })
    }
}

fn is_text(ty: &Type) -> bool {
    match ty {
        Type::List(item) => **item == Scalar::Text.into(),
        _ => *ty == Scalar::Text.into(),
    }
}

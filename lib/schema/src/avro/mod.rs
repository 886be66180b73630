//! Avro schemas as registries really hold them: names are not checked, and defaults are kept as written, valid or not.

pub mod idl;
mod logical;
mod lower;
mod parse;

use std::ops::Index;

use indexmap::IndexMap;
use serde_json::Value;

pub use logical::Logical;
pub(crate) use parse::{outline, parse};

#[derive(Debug, Clone, PartialEq)]
pub struct AvroSchema {
    pub root: Type,
    /// Every record, enum and fixed by full name, those of references included.
    named: IndexMap<String, Named>,
}

/// A named type's place in its schema: `schema[id]` is its definition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NameId(usize);

/// A type carries a logical type only if that is known and valid for it.
#[derive(Debug, Clone, PartialEq)]
pub enum Type {
    Null,
    Boolean,
    Int(Option<Logical>),
    Long(Option<Logical>),
    Float,
    Double,
    Bytes(Option<Logical>),
    String(Option<Logical>),
    Array(Box<Type>),
    Map(Box<Type>),
    Union(Vec<Type>),
    Named(NameId),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Named {
    pub full_name: String,
    /// Full names.
    pub aliases: Vec<String>,
    pub doc: Option<String>,
    pub body: Body,
    pub logical: Option<Logical>,
    /// Whether a reference defines it, and not the schema's own text.
    pub imported: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Body {
    Record(Vec<Field>),
    Enum { symbols: Vec<String>, default: Option<String> },
    Fixed { size: usize },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    pub doc: Option<String>,
    pub ty: Type,
    /// As written: it may not fit `ty`.
    pub default: Option<Value>,
}

impl AvroSchema {
    pub fn named_types(&self) -> impl Iterator<Item = (NameId, &Named)> {
        self.named.values().enumerate().map(|(index, named)| (NameId(index), named))
    }

    pub fn logical(&self, ty: &Type) -> Option<Logical> {
        match ty {
            Type::Int(logical)
            | Type::Long(logical)
            | Type::Bytes(logical)
            | Type::String(logical) => *logical,
            Type::Named(id) => self[*id].logical,
            _ => None,
        }
    }

    /// The full name of a named type, else Avro's word for it, such as `long` or `array`.
    pub fn type_name(&self, ty: &Type) -> &str {
        match ty {
            Type::Null => "null",
            Type::Boolean => "boolean",
            Type::Int(_) => "int",
            Type::Long(_) => "long",
            Type::Float => "float",
            Type::Double => "double",
            Type::Bytes(_) => "bytes",
            Type::String(_) => "string",
            Type::Array(_) => "array",
            Type::Map(_) => "map",
            Type::Union(_) => "union",
            Type::Named(id) => &self[*id].full_name,
        }
    }
}

impl Index<NameId> for AvroSchema {
    type Output = Named;

    fn index(&self, id: NameId) -> &Named {
        &self.named[id.0]
    }
}

impl Named {
    /// The name without its namespace.
    pub fn name(&self) -> &str {
        self.full_name.rsplit('.').next().unwrap_or_default()
    }

    /// Whether this type, as a reader's, answers to the writer's name: unqualified, or by an alias.
    pub fn answers_to(&self, writer: &Named) -> bool {
        self.name() == writer.name() || self.aliases.contains(&writer.full_name)
    }
}

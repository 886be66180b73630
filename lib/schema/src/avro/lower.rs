//! The shape of an Avro schema's JSON.

use std::sync::Arc;

use super::{AvroSchema, Body, Logical, Type};
use crate::JsonStyle;
use crate::shape::{Builder, Field, Kind, Lower, Record, Shape};

impl AvroSchema {
    pub fn shape(self: &Arc<Self>, style: JsonStyle) -> Arc<Shape> {
        Types { schema: self.clone(), style, accepts: false }.root()
    }

    pub(crate) fn accepted_shape(self: &Arc<Self>) -> Arc<Shape> {
        Types { schema: self.clone(), style: JsonStyle::default(), accepts: true }.root()
    }
}

struct Types {
    schema: Arc<AvroSchema>,
    style: JsonStyle,
    /// Whether the shape is of what the encoder takes, rather than of what the decoder gives.
    accepts: bool,
}

impl Types {
    fn root(self) -> Arc<Shape> {
        let types = Arc::new(self);
        Builder::build(types.clone(), |builder| types.shape(&types.schema.root, builder))
    }

    fn shape(&self, ty: &Type, builder: &mut Builder) -> Arc<Shape> {
        // The encoder writes any text as a zoned timestamp, since that is a string to Avro.
        let logical = self.schema.logical(ty);
        let logical = logical.filter(|it| !(self.accepts && *it == Logical::ZonedTimestamp));
        if let Some(logical) = logical.filter(|_| !self.style.raw_logical_types) {
            return Arc::new(logical.shape());
        }
        Shape::of(match ty {
            Type::Null => Kind::Null,
            Type::Boolean => Kind::Boolean,
            Type::Int(_) => Kind::Int32,
            Type::Long(_) => Kind::Int64,
            Type::Float => Kind::Float32,
            Type::Double => Kind::Float64,
            Type::Bytes(_) => Kind::Bytes,
            Type::String(_) => Kind::String,
            Type::Array(items) => Kind::List(self.shape(items, builder)),
            Type::Map(values) => Kind::Map(self.shape(values, builder)),
            Type::Union(branches) => return self.union(branches, builder),
            Type::Named(id) => return builder.named(&self.schema[*id].full_name),
        })
    }

    fn union(&self, branches: &[Type], builder: &mut Builder) -> Arc<Shape> {
        builder.count(branches.len());
        if !self.style.tagged_unions {
            return Shape::union(branches.iter().map(|branch| self.shape(branch, builder)));
        }
        let tagged = branches.iter().filter(|branch| **branch != Type::Null).map(|branch| Field {
            optional: true,
            ..Field::new(self.schema.type_name(branch), self.shape(branch, builder))
        });
        Shape::record(tagged.collect()).with_nullable(branches.contains(&Type::Null))
    }
}

impl Lower for Types {
    fn lower(&self, name: &str, builder: &mut Builder) -> Arc<Shape> {
        let named = &self.schema.named[name];
        let kind = match &named.body {
            Body::Fixed { .. } => Kind::Bytes,
            Body::Enum { symbols, .. } => Kind::Enum(symbols.clone()),
            Body::Record(fields) => {
                builder.count(fields.len());
                let fields = fields.iter().flat_map(|field| {
                    let shape = self.shape(&field.ty, builder);
                    let aliases = if self.accepts { &field.aliases[..] } else { &[] };
                    let optional = self.accepts
                        && (field.default.is_some() || shape.nullable || !aliases.is_empty());
                    [&field.name].into_iter().chain(aliases).map(move |name| Field {
                        name: name.clone(),
                        shape: shape.clone(),
                        optional,
                        doc: field.doc.clone(),
                    })
                });
                Kind::Record(Record {
                    name: Some(name.to_owned()),
                    fields: fields.collect(),
                    open: false,
                })
            }
        };
        Shape::documented(kind, named.doc.clone())
    }
}

//! Parses Avro, Protobuf and JSON Schema, lowers each to a Shape, and judges compatibility.
//!
//! A [`SchemaSource`] is text with its references, as a registry or a folder holds it. [`Schema::parse`] turns it into
//! the format's own model, and [`Schema::shape`] into a [`Shape`]: what the decoded JSON looks like, in any format.

pub mod avro;
pub mod compat;
pub mod debezium;
mod error;
pub mod json;
pub mod protobuf;
pub mod shape;
mod source;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use error::ParseError;
pub use shape::{JsonStyle, Shape, TimeUnit};
pub use source::{
    MAX_REFERENCE_DEPTH, MAX_REFERENCES, MAX_SCHEMA_BYTES, Outline, Reference, SchemaSource,
    SchemaType, read_json,
};

/// A parsed schema with everything that it refers to. Cheap to clone.
#[derive(Debug, Clone)]
pub enum Schema {
    Avro(Arc<avro::AvroSchema>),
    Protobuf(Arc<protobuf::ProtobufSchema>),
    Json(Arc<json::JsonSchema>),
}

impl Schema {
    /// Parses as leniently as registries do, so that whatever one holds can be read.
    pub fn parse(source: &SchemaSource) -> Result<Self, ParseError> {
        let references = source.flatten()?;
        let text = source.text.as_str();
        Ok(match source.schema_type {
            SchemaType::Avro => Self::Avro(Arc::new(avro::parse(text, &references)?)),
            SchemaType::Protobuf => Self::Protobuf(Arc::new(protobuf::parse(text, &references)?)),
            SchemaType::Json => Self::Json(Arc::new(json::parse(text, &references)?)),
        })
    }

    pub fn schema_type(&self) -> SchemaType {
        match self {
            Self::Avro(_) => SchemaType::Avro,
            Self::Protobuf(_) => SchemaType::Protobuf,
            Self::Json(_) => SchemaType::Json,
        }
    }

    /// The shape of this schema's records; for Protobuf, of its first message. Each call builds a new one.
    pub fn shape(&self, style: JsonStyle) -> Arc<Shape> {
        match self {
            Self::Avro(schema) => schema.shape(style),
            Self::Protobuf(schema) => match schema.message_at(&[0]) {
                Some(message) => schema.shape(&message, style),
                None => Shape::of(shape::Kind::Any),
            },
            Self::Json(schema) => schema.shape(),
        }
    }

    /// As [`Self::shape`], with all that a JSON Schema says: see [`shape::Detail`]. It is for judging schemas, and never
    /// goes with a record.
    pub fn detailed_shape(&self, style: JsonStyle) -> Arc<Shape> {
        match self {
            Self::Json(schema) => schema.detailed_shape(false),
            _ => self.shape(style),
        }
    }

    /// The JSON that can be written with this schema: a field with a default may be left out, and may go by its
    /// other names. `None` if there is no such message.
    pub fn accepted_shape(&self, message_type: Option<&str>) -> Option<Arc<Shape>> {
        match (self, message_type) {
            (Self::Protobuf(schema), None) => {
                Some(schema.accepted_shape(&schema.message_at(&[0])?))
            }
            (Self::Protobuf(schema), Some(name)) => {
                Some(schema.accepted_shape(&schema.message_named(name)?))
            }
            (_, Some(_)) => None,
            (Self::Avro(schema), None) => Some(schema.accepted_shape()),
            (Self::Json(schema), None) => Some(schema.detailed_shape(true)),
        }
    }
}

//! The shape of a Protobuf message's JSON, and the messages that have a JSON form of their own.

use std::sync::Arc;

use prost_reflect::{Cardinality, FieldDescriptor, Kind as ProtoKind, MessageDescriptor};

use super::{ProtobufSchema, json_name};
use crate::shape::{Builder, Field, Kind, Lower, Record, Shape};
use crate::{JsonStyle, TimeUnit};

/// A message whose JSON is not an object of its fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WellKnown {
    Any,
    Timestamp,
    Duration,
    FieldMask,
    /// The wrappers, `Struct` and `ListValue`: the JSON is that of field 1.
    Wrapper,
    Value,
    /// `confluent.type.Decimal`.
    Decimal,
}

impl WellKnown {
    pub fn of(message: &MessageDescriptor, style: JsonStyle) -> Option<Self> {
        let logical = !style.raw_logical_types;
        // A file of the user's own could declare these names with other fields.
        if message.full_name() == "confluent.type.Decimal" {
            let fields =
                message.fields().map(|field| (field.number(), field.kind(), field.is_list()));
            let usual = fields.eq([
                (1, ProtoKind::Bytes, false),
                (2, ProtoKind::Uint32, false),
                (3, ProtoKind::Int32, false),
            ]);
            return (usual && logical && !style.canonical_protobuf).then_some(Self::Decimal);
        }
        let file = message.parent_file();
        let file = file.name().strip_prefix("google/protobuf/")?.strip_suffix(".proto")?;
        ["any", "duration", "field_mask", "struct", "timestamp", "wrappers"]
            .contains(&file)
            .then_some(())?;
        match message.full_name().strip_prefix("google.protobuf.")? {
            "Any" => Some(Self::Any),
            "Timestamp" if logical => Some(Self::Timestamp),
            "Duration" if logical => Some(Self::Duration),
            "FieldMask" => Some(Self::FieldMask),
            "Value" => Some(Self::Value),
            "Struct" | "ListValue" | "DoubleValue" | "FloatValue" | "Int64Value"
            | "UInt64Value" | "Int32Value" | "UInt32Value" | "BoolValue" | "StringValue"
            | "BytesValue" => Some(Self::Wrapper),
            _ => None,
        }
    }
}

impl ProtobufSchema {
    /// The shape of one of this schema's messages.
    pub fn shape(self: &Arc<Self>, message: &MessageDescriptor, style: JsonStyle) -> Arc<Shape> {
        Types { schema: self.clone(), style, accepts: false }.root(message)
    }

    pub(crate) fn accepted_shape(self: &Arc<Self>, message: &MessageDescriptor) -> Arc<Shape> {
        Types { schema: self.clone(), style: JsonStyle::default(), accepts: true }.root(message)
    }
}

struct Types {
    schema: Arc<ProtobufSchema>,
    style: JsonStyle,
    /// Whether the shape is of what the encoder takes, rather than of what the decoder gives.
    accepts: bool,
}

impl Types {
    fn root(self, message: &MessageDescriptor) -> Arc<Shape> {
        Builder::build(Arc::new(self), |builder| builder.named(message.full_name()))
    }

    /// To the encoder, a field has its ProtoJSON name too, and null leaves it unset.
    fn members(&self, field: &FieldDescriptor, builder: &mut Builder) -> Vec<Field> {
        let member = Field {
            name: json_name(field, self.style).to_owned(),
            shape: self.field(field, builder),
            optional: field.supports_presence() || self.style.canonical_protobuf,
            doc: self.doc(field.full_name()),
        };
        if !self.accepts {
            return vec![member];
        }
        let other_name = json_name(field, JsonStyle { canonical_protobuf: true, ..self.style });
        let may_be_unset = field.cardinality() != Cardinality::Required;
        let shape = member.shape.with_nullable(member.shape.nullable || may_be_unset);
        let member = Field { shape, optional: may_be_unset || other_name != member.name, ..member };
        let alias = (other_name != member.name)
            .then(|| Field { name: other_name.into(), ..member.clone() });
        [member].into_iter().chain(alias).collect()
    }

    fn doc(&self, full_name: &str) -> Option<String> {
        self.schema.doc(full_name).map(str::to_owned)
    }

    fn field(&self, field: &FieldDescriptor, builder: &mut Builder) -> Arc<Shape> {
        match field.kind() {
            ProtoKind::Message(entry) if field.is_map() => {
                let values = entry.get_field(2).map(|value| self.single(&value, builder));
                Shape::of(Kind::Map(values.unwrap_or_else(|| Shape::of(Kind::Any))))
            }
            _ if field.is_list() => Shape::of(Kind::List(self.single(field, builder))),
            _ => self.single(field, builder),
        }
    }

    fn single(&self, field: &FieldDescriptor, builder: &mut Builder) -> Arc<Shape> {
        Shape::of(match field.kind() {
            ProtoKind::Double => Kind::Float64,
            ProtoKind::Float => Kind::Float32,
            ProtoKind::Int32 | ProtoKind::Sint32 | ProtoKind::Sfixed32 => Kind::Int32,
            ProtoKind::Int64 | ProtoKind::Sint64 | ProtoKind::Sfixed64 => Kind::Int64,
            ProtoKind::Uint32 | ProtoKind::Fixed32 => Kind::Int64,
            ProtoKind::Uint64 | ProtoKind::Fixed64 => Kind::UInt64,
            ProtoKind::Bool => Kind::Boolean,
            ProtoKind::String => Kind::String,
            ProtoKind::Bytes => Kind::Bytes,
            ProtoKind::Enum(values) if values.full_name() == "google.protobuf.NullValue" => {
                Kind::Null
            }
            ProtoKind::Enum(values) => return builder.named(values.full_name()),
            ProtoKind::Message(message)
                if WellKnown::of(&message, self.style) == Some(WellKnown::Decimal) =>
            {
                let param = |name| self.schema.param(field, name)?.parse().ok();
                Kind::Decimal { precision: param("precision"), scale: param("scale") }
            }
            ProtoKind::Message(message) => return builder.named(message.full_name()),
        })
    }
}

impl Lower for Types {
    fn lower(&self, name: &str, builder: &mut Builder) -> Arc<Shape> {
        let pool = self.schema.file.parent_pool();
        let Some(message) = pool.get_message_by_name(name) else {
            let values = pool.get_enum_by_name(name).expect("a named type is a message or an enum");
            let kind = Kind::Enum(values.values().map(|value| value.name().to_owned()).collect());
            return Shape::documented(kind, self.doc(name));
        };
        Shape::of(match WellKnown::of(&message, self.style) {
            Some(WellKnown::Any | WellKnown::Value) => Kind::Any,
            Some(WellKnown::Timestamp) => Kind::Timestamp { unit: TimeUnit::Nanos, utc: true },
            Some(WellKnown::Duration | WellKnown::FieldMask) => Kind::String,
            Some(WellKnown::Decimal) => Kind::Decimal { precision: None, scale: None },
            Some(WellKnown::Wrapper) => {
                return self.field(&message.get_field(1).expect("a wrapper has one"), builder);
            }
            None => {
                builder.count(message.fields().len());
                let fields = message.fields().flat_map(|field| self.members(&field, builder));
                let open = message.extensions().len() > 0;
                let kind = Kind::Record(Record {
                    name: Some(name.to_owned()),
                    fields: fields.collect(),
                    open,
                });
                return Shape::documented(kind, self.doc(name));
            }
        })
    }
}

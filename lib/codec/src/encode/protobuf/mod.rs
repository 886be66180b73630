//! JSON to Protobuf's binary encoding. A field answers to its `.proto` name and to its ProtoJSON name.

mod well_known;

use std::sync::Arc;

use penstock_schema::JsonStyle;
use penstock_schema::protobuf::{ProtobufSchema, WellKnown, json_name};
use prost_reflect::{Cardinality, EnumDescriptor, FieldDescriptor, Kind, MessageDescriptor};
use smallvec::SmallVec;

use super::{prepend, varint, zigzag};
use crate::MAX_DEPTH;
use crate::read::{Problem, Reader, SchemaMismatch, Token};

#[derive(Clone, Copy, PartialEq)]
enum Wire {
    Varint = 0,
    Fixed64 = 1,
    Sized = 2,
    StartGroup = 3,
    EndGroup = 4,
    Fixed32 = 5,
}

pub(super) struct ProtobufEncoder {
    pub(super) schema: Arc<ProtobufSchema>,
    pub(super) message: MessageDescriptor,
}

impl ProtobufEncoder {
    pub(super) fn encode(
        &self,
        json: &mut Reader<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), SchemaMismatch> {
        Writer { schema: &self.schema, out, depth: 0 }.message(&self.message, None, json)
    }
}

struct Writer<'a> {
    schema: &'a ProtobufSchema,
    out: &'a mut Vec<u8>,
    depth: usize,
}

impl Writer<'_> {
    /// `holder` is the field that the message is the value of.
    fn message(
        &mut self,
        message: &MessageDescriptor,
        holder: Option<&FieldDescriptor>,
        json: &mut Reader<'_>,
    ) -> Result<(), SchemaMismatch> {
        if self.depth == MAX_DEPTH {
            return Err(Problem::TooDeep.into());
        }
        self.depth += 1;
        match WellKnown::of(message, JsonStyle::default()) {
            Some(known) => self.well_known(known, message, holder, json)?,
            None => self.members(message, None, json)?,
        }
        self.depth -= 1;
        Ok(())
    }

    fn members(
        &mut self,
        message: &MessageDescriptor,
        ignored: Option<&str>,
        json: &mut Reader<'_>,
    ) -> Result<(), SchemaMismatch> {
        let mut given = SmallVec::<[u32; 32]>::new();
        json.object(|json, name| {
            if ignored == Some(&name) {
                return json.raw().map(drop);
            }
            let field =
                field_named(message, &name).ok_or_else(|| SchemaMismatch::unknown_field(&name))?;
            if !holds_null(&field) && json.null()? {
                return Ok(());
            }
            let is_given = |field: &FieldDescriptor| given.contains(&field.number());
            let written = if is_given(&field) {
                Err(Problem::Repeated.into())
            } else if field
                .containing_oneof()
                .is_some_and(|all| all.fields().any(|it| is_given(&it)))
            {
                Err(Problem::SecondOfOneof.into())
            } else {
                self.field(&field, json)
            };
            given.push(field.number());
            written.map_err(|mismatch| mismatch.in_field(proto_name(&field)))
        })?;
        let mut required = message.fields().filter(|it| it.cardinality() == Cardinality::Required);
        match required.find(|field| !given.contains(&field.number())) {
            Some(field) => Err(SchemaMismatch::from(Problem::Missing).in_field(proto_name(&field))),
            None => Ok(()),
        }
    }

    fn field(
        &mut self,
        field: &FieldDescriptor,
        json: &mut Reader<'_>,
    ) -> Result<(), SchemaMismatch> {
        let (kind, start) = (field.kind(), self.out.len());
        match &kind {
            Kind::Message(entry) if field.is_map() => {
                json.object(|json, key| {
                    self.sized(field.number(), |this| this.entry(entry, &key, json))
                        .map_err(SchemaMismatch::in_map)
                })?;
            }
            _ if field.is_list() && field.is_packed() => {
                let mut count = 0;
                self.sized(field.number(), |this| {
                    count = json.array(|json, _| this.scalar(&kind, json))?;
                    Ok(())
                })?;
                if count == 0 {
                    self.out.truncate(start);
                }
            }
            _ if field.is_list() => {
                json.array(|json, _| self.single(field, &kind, json).map(drop))?;
            }
            _ => {
                let value = self.single(field, &kind, json)?;
                if !field.supports_presence() && self.out[value..].iter().all(|byte| *byte == 0) {
                    self.out.truncate(start);
                }
            }
        }
        Ok(())
    }

    fn entry(
        &mut self,
        entry: &MessageDescriptor,
        key: &str,
        json: &mut Reader<'_>,
    ) -> Result<(), SchemaMismatch> {
        let (key_field, value_field) = (entry.map_entry_key_field(), entry.map_entry_value_field());
        if key_field.kind() == Kind::String {
            self.bytes(key_field.number(), key.as_bytes());
        } else {
            // Any other key is a number or a boolean, and its text is JSON.
            let mut key = Reader::new(key.as_bytes())?;
            let written = self.single(&key_field, &key_field.kind(), &mut key);
            written
                .and(key.finish())
                .or(Err(Problem::Malformed("under a key of its map's type")))?;
        }
        self.single(&value_field, &value_field.kind(), json).map(drop)
    }

    /// Writes a tag and one value. Returns where the value starts.
    fn single(
        &mut self,
        field: &FieldDescriptor,
        kind: &Kind,
        json: &mut Reader<'_>,
    ) -> Result<usize, SchemaMismatch> {
        let wire = match kind {
            Kind::Message(_) if field.is_group() => Wire::StartGroup,
            Kind::Message(_) | Kind::String | Kind::Bytes => Wire::Sized,
            Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => Wire::Fixed64,
            Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => Wire::Fixed32,
            _ => Wire::Varint,
        };
        self.tag(field.number(), wire);
        let start = self.out.len();
        match kind {
            Kind::Message(message) => self.message(message, Some(field), json)?,
            _ => self.scalar(kind, json)?,
        }
        match wire {
            Wire::Sized => self.prepend_length(start),
            Wire::StartGroup => self.tag(field.number(), Wire::EndGroup),
            _ => {}
        }
        Ok(start)
    }

    /// Writes a value that is not a message, with neither tag nor length.
    fn scalar(&mut self, kind: &Kind, json: &mut Reader<'_>) -> Result<(), SchemaMismatch> {
        let out = &mut *self.out;
        match kind {
            Kind::Double => out.extend(json.float64()?.to_le_bytes()),
            Kind::Float => out.extend(json.float32()?.to_le_bytes()),
            Kind::Int32 => varint(i64::from(json.integer::<i32>()?) as u64, out),
            Kind::Int64 => varint(json.integer::<i64>()? as u64, out),
            Kind::Uint32 => varint(json.integer::<u32>()?.into(), out),
            Kind::Uint64 => varint(json.integer()?, out),
            Kind::Sint32 => zigzag(json.integer::<i32>()?.into(), out),
            Kind::Sint64 => zigzag(json.integer()?, out),
            Kind::Fixed32 => out.extend(json.integer::<u32>()?.to_le_bytes()),
            Kind::Fixed64 => out.extend(json.integer::<u64>()?.to_le_bytes()),
            Kind::Sfixed32 => out.extend(json.integer::<i32>()?.to_le_bytes()),
            Kind::Sfixed64 => out.extend(json.integer::<i64>()?.to_le_bytes()),
            Kind::Bool => out.push(json.boolean()?.into()),
            Kind::String => out.extend(json.string()?.as_bytes()),
            Kind::Bytes => out.extend(json.bytes()?),
            Kind::Enum(values) => varint(i64::from(enum_number(values, json)?) as u64, out),
            Kind::Message(message) => self.message(message, None, json)?,
        }
        Ok(())
    }

    fn tag(&mut self, number: u32, wire: Wire) {
        varint(u64::from(number) << 3 | wire as u64, self.out);
    }

    fn bytes(&mut self, number: u32, bytes: &[u8]) {
        self.tag(number, Wire::Sized);
        varint(bytes.len() as u64, self.out);
        self.out.extend(bytes);
    }

    fn sized(
        &mut self,
        number: u32,
        write: impl FnOnce(&mut Self) -> Result<(), SchemaMismatch>,
    ) -> Result<(), SchemaMismatch> {
        self.tag(number, Wire::Sized);
        let start = self.out.len();
        write(self)?;
        self.prepend_length(start);
        Ok(())
    }

    fn prepend_length(&mut self, start: usize) {
        let length = self.out.len() - start;
        prepend(start, self.out, |out| varint(length as u64, out));
    }
}

fn proto_name(field: &FieldDescriptor) -> &str {
    json_name(field, JsonStyle::default())
}

/// A `.proto` name goes before another field's ProtoJSON name, even if its field was linked under a marked one.
fn field_named(message: &MessageDescriptor, name: &str) -> Option<FieldDescriptor> {
    let is_marked =
        |field: &FieldDescriptor| field.name().starts_with(name) && proto_name(field) == name;
    message
        .get_field_by_name(name)
        .or_else(|| message.fields().find(is_marked))
        .or_else(|| message.get_field_by_json_name(name))
}

const NULL_VALUE: &str = "google.protobuf.NullValue";

/// For any other field, `null` means unset.
fn holds_null(field: &FieldDescriptor) -> bool {
    match field.kind() {
        _ if field.is_list() => false,
        Kind::Message(message) => message.full_name() == "google.protobuf.Value",
        Kind::Enum(values) => values.full_name() == NULL_VALUE,
        _ => false,
    }
}

fn enum_number(values: &EnumDescriptor, json: &mut Reader<'_>) -> Result<i32, SchemaMismatch> {
    let number = match json.peek()? {
        Token::Null if values.full_name() == NULL_VALUE => json.null()?.then_some(0),
        Token::Number => {
            // A proto2 reader would set a number that it cannot name aside.
            let is_open = values.parent_file().syntax() == prost_reflect::Syntax::Proto3;
            Some(json.integer()?).filter(|number| is_open || values.get_value(*number).is_some())
        }
        _ => values.get_value_by_name(&json.string()?).map(|value| value.number()),
    };
    Ok(number.ok_or(Problem::Malformed("a value of its enum"))?)
}

//! Pairs a writer's messages with a reader's, field by number, into a plan. With no reader, the writer is its own.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use penstock_schema::JsonStyle;
use penstock_schema::protobuf::{ProtobufSchema, WellKnown, json_name};
use prost_reflect::{DescriptorPool, EnumDescriptor, Kind, MessageDescriptor};

use super::root::Directory;
use super::{Field, Integer, Label, Message, Plan, Root, Value, WireType};
use crate::error::Result;
use crate::write::Literal;
use crate::{DecodeError, Options};

impl Plan {
    pub(crate) fn compile(
        writer: &ProtobufSchema,
        reader: &Arc<ProtobufSchema>,
        options: &Options,
    ) -> Self {
        let mut compiler = Compiler { style: options.style, ..Compiler::default() };
        let mut indexed = writer.indexed_messages();
        indexed.sort_by(|(first, _), (second, _)| first.cmp(second));
        let directory =
            Directory::new(&writer.file, &Vec::from_iter(indexed.iter().map(|(_, it)| it)));
        let mut root = |written: &MessageDescriptor, indexes: &[usize]| -> Result<Root> {
            let read = counterpart(writer, reader, written, indexes)?;
            let message = compiler.message_index(Some(written.clone()), read.clone());
            Ok(Root {
                message,
                reader: (reader.clone(), read, options.style),
                shape: OnceLock::new(),
            })
        };
        let roots: Vec<_> =
            indexed.iter().map(|(at, message)| (at.as_slice().into(), root(message, at))).collect();
        let named_root = options.message_type.as_ref().map(|name| {
            let missing = || {
                DecodeError::new(format!(
                    "messageType is {name}, which the record's schema does not declare"
                ))
            };
            let written = writer.message_named(name).ok_or_else(missing)?;
            root(
                &written,
                indexed.iter().find(|(_, message)| *message == written).map_or(&[], |(at, _)| at),
            )
        });
        compiler.finish();

        let mut by_name = HashMap::new();
        if compiler.messages.iter().any(|message| message.well_known == Some(WellKnown::Any)) {
            // Protobuf's own types are known whether or not the schema imports them.
            let own = DescriptorPool::global();
            let own = own
                .all_messages()
                .filter(|message| WellKnown::of(message, JsonStyle::default()).is_some());
            for read in own.chain(reader.file.parent_pool().all_messages()) {
                let written = writer.file.parent_pool().get_message_by_name(read.full_name());
                by_name.insert(
                    read.full_name().as_bytes().into(),
                    compiler.message_index(written, read),
                );
            }
            compiler.finish();
        }
        Self {
            messages: compiler.messages,
            roots,
            directory,
            named_root,
            by_name,
            style: options.style,
        }
    }
}

/// The reader's message of the same name. Failing that, the one in the same place, if it looks like a rename.
fn counterpart(
    writer: &ProtobufSchema,
    reader: &ProtobufSchema,
    written: &MessageDescriptor,
    indexes: &[usize],
) -> Result<MessageDescriptor> {
    let same_name = |schema: &ProtobufSchema, message: &MessageDescriptor| {
        let in_package =
            message.full_name()[message.package_name().len()..].trim_start_matches('.');
        schema.message_named(message.full_name()).or_else(|| schema.message_named(in_package))
    };
    same_name(reader, written)
        .or_else(|| reader.message_at(indexes).filter(|read| same_name(writer, read).is_none()))
        .ok_or_else(|| {
            DecodeError::new(format!("the reader schema has no message {}", written.full_name()))
        })
}

#[derive(Default)]
struct Compiler {
    style: JsonStyle,
    /// Each pair of messages that was met, by its index in the plan. Those past `messages` are still to be compiled.
    pairs: Vec<(Option<MessageDescriptor>, MessageDescriptor)>,
    indexes: HashMap<(Option<String>, String), usize>,
    messages: Vec<Message>,
    enums: HashMap<String, Arc<[(i32, Literal)]>>,
}

/// What fields and extensions have in common.
struct Declared {
    number: u32,
    name: String,
    kind: Kind,
    label: Label,
    group: bool,
    presence: bool,
    oneof: Option<usize>,
}

impl Compiler {
    fn message_index(
        &mut self,
        written: Option<MessageDescriptor>,
        read: MessageDescriptor,
    ) -> usize {
        let key = (
            written.as_ref().map(|written| written.full_name().to_owned()),
            read.full_name().to_owned(),
        );
        *self.indexes.entry(key).or_insert_with(|| {
            self.pairs.push((written, read));
            self.pairs.len() - 1
        })
    }

    fn finish(&mut self) {
        while let Some((written, read)) = self.pairs.get(self.messages.len()).cloned() {
            let fields = self.declared(&read).into_iter().map(|field| {
                let written = written.as_ref().and_then(|written| written.get_field(field.number));
                self.field(field, written.map(|written| written.kind()))
            });
            let fields: Vec<_> = fields.collect();
            let oneofs =
                fields.iter().filter_map(|field| field.oneof).max().map_or(0, |last| last + 1);
            self.messages.push(Message {
                fields,
                oneofs,
                well_known: WellKnown::of(&read, self.style),
            });
        }
    }

    fn declared(&self, message: &MessageDescriptor) -> Vec<Declared> {
        let label = |is_list| if is_list { Label::List } else { Label::Single };
        let fields = message.fields().map(|field| Declared {
            number: field.number(),
            name: json_name(&field, self.style).to_owned(),
            label: match field.kind() {
                Kind::Message(entry) if field.is_map() && is_map_entry(&entry) => Label::Map,
                _ => label(field.is_list() || field.is_map()),
            },
            kind: field.kind(),
            group: field.is_group(),
            presence: field.supports_presence(),
            oneof: field
                .containing_oneof()
                .filter(|oneof| oneof.fields().len() > 1)
                .and_then(|_| usize::try_from(field.field_descriptor_proto().oneof_index?).ok()),
        });
        let extensions = message.extensions().map(|extension| Declared {
            number: extension.number(),
            name: format!("[{}]", extension.full_name()),
            kind: extension.kind(),
            label: label(extension.is_list() || extension.is_map()),
            group: extension.is_group(),
            presence: true,
            oneof: None,
        });
        let mut all: Vec<_> = fields.chain(extensions).collect();
        all.sort_by_key(|field| field.number);
        all
    }

    fn field(&mut self, read: Declared, written: Option<Kind>) -> Field {
        let value = self.value(&read.kind, written.as_ref());
        let zero = (!read.presence).then(|| match (read.label, &value) {
            (Label::List, _) => Literal::new("[]"),
            (Label::Map, _) => Literal::new("{}"),
            (Label::Single, value) => super::run::zero(value),
        });
        Field {
            number: read.number,
            key: Literal::quoted("", &read.name, ":"),
            name: read.name,
            value: match written {
                Some(written) => retype(value, &written, &read.kind),
                None => value,
            },
            wire_type: if read.group { WireType::StartGroup } else { wire_type(&read.kind) },
            label: read.label,
            oneof: read.oneof,
            zero,
        }
    }

    fn value(&mut self, read: &Kind, written: Option<&Kind>) -> Value {
        match read {
            Kind::Bool => Value::Bool,
            Kind::Float => Value::Float,
            Kind::Double => Value::Double,
            Kind::String => Value::String,
            Kind::Bytes => Value::Bytes,
            Kind::Enum(values) if values.full_name() == "google.protobuf.NullValue" => Value::Null,
            Kind::Enum(values) => Value::Enum(
                self.enums
                    .entry(values.full_name().to_owned())
                    .or_insert_with(|| names(values))
                    .clone(),
            ),
            Kind::Message(read) => Value::Message(
                self.message_index(written.and_then(Kind::as_message).cloned(), read.clone()),
            ),
            _ => {
                let encoding = integer(read).expect("only integers are left");
                let wide = matches!(encoding, Integer::I64 | Integer::U64 | Integer::Zigzag64);
                let quoted =
                    wide && (self.style.big_numbers_as_strings || self.style.canonical_protobuf);
                Value::Integer { encoding, quoted }
            }
        }
    }
}

/// A schema can mark any message as a map's entry, but only a scalar key and a value make one.
fn is_map_entry(entry: &MessageDescriptor) -> bool {
    let single =
        |number| entry.get_field(number).filter(|field| !field.is_list() && !field.is_map());
    let is_key = |kind: Kind| {
        matches!(kind, Kind::String | Kind::Bool)
            || kind.as_enum().is_none() && integer(&kind).is_some()
    };
    entry.fields().len() == 2
        && single(1).is_some_and(|key| is_key(key.kind()))
        && single(2).is_some()
}

/// Guards a field whose type the reader changed: its values come out true, or not at all.
fn retype(value: Value, written: &Kind, read: &Kind) -> Value {
    let same_wire_type = wire_type(written) == wire_type(read);
    match (integer(written), integer(read)) {
        (Some(written), Some(read)) if same_wire_type && written == read => value,
        (Some(written), Some(read)) if same_wire_type => {
            Value::Retyped { written, read, value: Box::new(value) }
        }
        (None, None) if same_wire_type => value,
        _ => Value::Fail(DecodeError::new(
            "the reader schema gives this field number a type that cannot read the writer's",
        )),
    }
}

/// Of several names for one number, the first counts.
fn names(values: &EnumDescriptor) -> Arc<[(i32, Literal)]> {
    let declared = values.enum_descriptor_proto().value.iter();
    let mut names: Vec<_> =
        declared.map(|value| (value.number(), Literal::quoted("", value.name(), ""))).collect();
    names.sort_by_key(|(number, _)| *number);
    names.dedup_by_key(|(number, _)| *number);
    names.into()
}

fn integer(kind: &Kind) -> Option<Integer> {
    Some(match kind {
        Kind::Int32 | Kind::Sfixed32 | Kind::Enum(_) => Integer::I32,
        Kind::Uint32 | Kind::Fixed32 => Integer::U32,
        Kind::Int64 | Kind::Sfixed64 | Kind::Bool => Integer::I64,
        Kind::Uint64 | Kind::Fixed64 => Integer::U64,
        Kind::Sint32 => Integer::Zigzag32,
        Kind::Sint64 => Integer::Zigzag64,
        _ => return None,
    })
}

fn wire_type(kind: &Kind) -> WireType {
    match kind {
        Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => WireType::Fixed32,
        Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => WireType::Fixed64,
        Kind::String | Kind::Bytes | Kind::Message(_) => WireType::Delimited,
        _ => WireType::Varint,
    }
}

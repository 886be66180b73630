//! Whether one Protobuf schema reads another's data: fields go by number, and types by name.

use std::collections::HashSet;

use prost_reflect::{
    Cardinality, FieldDescriptor, FileDescriptor, Kind, MessageDescriptor, Syntax,
};

use super::{Break, Direction};

pub(super) fn breaks(
    writer: &FileDescriptor,
    reader: &FileDescriptor,
    direction: Direction,
) -> Vec<Break> {
    let mut check = Check { direction, breaks: vec![], pending: vec![] };
    if writer.package_name() != reader.package_name() {
        let (old, new) = direction.old_and_new(writer.package_name(), reader.package_name());
        check.fail(
            "",
            format!("the package changes from `{old}` to `{new}`"),
            "keep the package".into(),
        );
    }
    check.declarations(writer.messages().collect(), reader.messages().collect());

    let mut seen = HashSet::new();
    while let Some((writer, reader)) = check.pending.pop() {
        if seen.insert((writer.full_name().to_owned(), reader.full_name().to_owned())) {
            check.message(&writer, &reader);
        }
    }
    check.breaks
}

struct Check {
    direction: Direction,
    breaks: Vec<Break>,
    pending: Vec<(MessageDescriptor, MessageDescriptor)>,
}

impl Check {
    fn fail(&mut self, path: &str, problem: String, remedy: String) {
        self.breaks.push(Break { path: path.to_owned(), problem, remedy });
    }

    fn fail_either(&mut self, path: &str, backward: (&str, &str), forward: (&str, &str)) {
        let (problem, remedy) = self.direction.pick(backward, forward);
        self.fail(path, problem.into(), remedy.into());
    }

    fn declarations(&mut self, written: Vec<MessageDescriptor>, read: Vec<MessageDescriptor>) {
        for writer in written.into_iter().filter(|message| !message.is_map_entry()) {
            match read.iter().find(|reader| reader.name() == writer.name()) {
                Some(reader) => self.pending.push((writer, reader.clone())),
                None => self.fail_either(
                    local_name(&writer),
                    ("the message is removed", "keep it, with `option deprecated = true`"),
                    (
                        "the message is new",
                        "declare it in an imported file, or use a BACKWARD level",
                    ),
                ),
            }
        }
    }

    fn message(&mut self, writer: &MessageDescriptor, reader: &MessageDescriptor) {
        self.declarations(writer.child_messages().collect(), reader.child_messages().collect());
        const LOST: (&str, &str) = ("a required field is removed", "keep it");
        const GAINED: (&str, &str) = ("a required field is added", "make it `optional`");

        for written in writer.fields() {
            match reader.get_field(written.number()) {
                Some(read) => self.field(&written, &read),
                None if written.cardinality() == Cardinality::Required => {
                    self.fail_either(&field_path(&written), LOST, GAINED);
                }
                None if oneof_survives(&written, reader) => self.fail_either(
                    &field_path(&written),
                    ("the field is removed from a oneof", "keep it, with `[deprecated = true]`"),
                    ("the field is added to a oneof", "add it outside the oneof"),
                ),
                None => {}
            }
        }
        for read in reader.fields().filter(|read| read.cardinality() == Cardinality::Required) {
            if writer.get_field(read.number()).is_none() {
                self.fail_either(&field_path(&read), GAINED, LOST);
            }
        }
        for oneof in reader.oneofs() {
            let written = oneof.fields().filter_map(|read| writer.get_field(read.number()));
            let groups: HashSet<_> =
                written.map(|field| oneof_of(&field).ok_or(field.number())).collect();
            if groups.len() > 1 {
                self.fail_either(
                    &format!("{}.{}", local_name(reader), oneof.name()),
                    (
                        "the oneof joins fields that could be set together",
                        "move at most one existing field into a new oneof",
                    ),
                    ("the oneof's fields can now be set together", "keep them in one oneof"),
                );
            }
        }
    }

    fn field(&mut self, written: &FieldDescriptor, read: &FieldDescriptor) {
        let (old, new) = self.direction.old_and_new(written, read);
        let relabelled = matches!((label(written), label(read)), (Some(a), Some(b)) if a != b);
        let change = if !self.same_encoding(written, read) {
            format!("from {} to {}", type_name(old), type_name(new))
        } else if relabelled
            && !matches!(encoding(&read.kind()), Encoding::Text | Encoding::Message)
        {
            format!("from {} to {}", label(old).unwrap_or_default(), label(new).unwrap_or_default())
        } else {
            return;
        };
        let number = new.number();
        self.fail(
            &field_path(new),
            format!("field {number} changes {change}"),
            format!("reserve number {number} and add a field with a new name and number"),
        );
    }

    /// Messages of one name count as the same here, and are queued to be compared field by field.
    fn same_encoding(&mut self, written: &FieldDescriptor, read: &FieldDescriptor) -> bool {
        match (written.kind(), read.kind()) {
            (Kind::Message(writer), Kind::Message(reader))
                if writer.is_map_entry() && reader.is_map_entry() =>
            {
                self.same_encoding(&writer.map_entry_key_field(), &reader.map_entry_key_field())
                    && self.same_encoding(
                        &writer.map_entry_value_field(),
                        &reader.map_entry_value_field(),
                    )
            }
            (Kind::Message(writer), Kind::Message(reader)) => {
                let same = writer.is_map_entry() == reader.is_map_entry()
                    && local_name(&writer) == local_name(&reader);
                self.pending.extend(same.then_some((writer, reader)));
                same
            }
            (writer, reader) => encoding(&writer) == encoding(&reader),
        }
    }
}

/// Types of one encoding read each other's bytes.
#[derive(PartialEq)]
enum Encoding {
    Varint,
    Zigzag,
    Fixed32,
    Fixed64,
    Float,
    Double,
    Text,
    Message,
}

fn encoding(kind: &Kind) -> Encoding {
    match kind {
        Kind::Int32 | Kind::Int64 | Kind::Uint32 | Kind::Uint64 | Kind::Bool | Kind::Enum(_) => {
            Encoding::Varint
        }
        Kind::Sint32 | Kind::Sint64 => Encoding::Zigzag,
        Kind::Fixed32 | Kind::Sfixed32 => Encoding::Fixed32,
        Kind::Fixed64 | Kind::Sfixed64 => Encoding::Fixed64,
        Kind::Float => Encoding::Float,
        Kind::Double => Encoding::Double,
        Kind::String | Kind::Bytes => Encoding::Text,
        Kind::Message(_) => Encoding::Message,
    }
}

/// The label as written. The registry compares labels only where both sides write one.
fn label(field: &FieldDescriptor) -> Option<&'static str> {
    let writes_optional = field.field_descriptor_proto().proto3_optional()
        || (field.parent_file().syntax() == Syntax::Proto2 && field.containing_oneof().is_none());
    match field.cardinality() {
        Cardinality::Repeated => Some("repeated"),
        Cardinality::Required => Some("required"),
        Cardinality::Optional => writes_optional.then_some("optional"),
    }
}

/// The oneof as written: the one that stands behind a proto3 `optional` does not count.
fn oneof_of(field: &FieldDescriptor) -> Option<String> {
    let oneof =
        field.containing_oneof().filter(|_| !field.field_descriptor_proto().proto3_optional());
    oneof.map(|oneof| oneof.name().to_owned())
}

/// A oneof may go as a whole, but not lose a member.
fn oneof_survives(field: &FieldDescriptor, reader: &MessageDescriptor) -> bool {
    let (Some(name), Some(oneof)) = (oneof_of(field), field.containing_oneof()) else {
        return false;
    };
    reader.oneofs().any(|other| other.name() == name)
        || oneof.fields().any(|member| reader.get_field(member.number()).is_some())
}

/// The message's name less its package.
pub(super) fn local_name(message: &MessageDescriptor) -> &str {
    message.full_name()[message.package_name().len()..].trim_start_matches('.')
}

pub(super) fn field_path(field: &FieldDescriptor) -> String {
    format!("{}.{}", local_name(field.parent_message()), field.name())
}

pub(super) fn type_name(field: &FieldDescriptor) -> String {
    match field.kind() {
        Kind::Message(entry) if entry.is_map_entry() => {
            format!(
                "map<{}, {}>",
                type_name(&entry.map_entry_key_field()),
                type_name(&entry.map_entry_value_field())
            )
        }
        Kind::Message(message) => message.full_name().to_owned(),
        Kind::Enum(values) => values.full_name().to_owned(),
        scalar => format!("{scalar:?}"),
    }
}

//! Which Protobuf types a hazard can lie in, and which integers each kind of field holds.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use prost_reflect::{EnumDescriptor, FieldDescriptor, FileDescriptor, Kind, MessageDescriptor};

/// The messages that the file answers for, of those that its records are made of. An imported one is left to the
/// subject that declares it, unless that has no use for it. With no `records`, each top-level message may be one.
pub(super) fn messages(
    file: &FileDescriptor,
    records: Vec<MessageDescriptor>,
) -> Vec<MessageDescriptor> {
    let mut all = parts_of(if records.is_empty() { file.messages().collect() } else { records });
    all.retain(|it| {
        let is_used_at_home = || {
            it.parent_message().is_none()
                || parts_of(it.parent_file().messages().collect()).contains(it)
        };
        !it.is_map_entry() && (it.parent_file() == *file || !is_used_at_home())
    });
    all
}

/// The messages, and all that their fields lead to.
fn parts_of(mut all: Vec<MessageDescriptor>) -> Vec<MessageDescriptor> {
    let mut seen = HashSet::new();
    all.retain(|it| seen.insert(it.full_name().to_owned()));
    let mut next = 0;
    while let Some(message) = all.get(next).cloned() {
        let inner = message.fields().filter_map(|field| field.kind().as_message().cloned());
        all.extend(inner.filter(|it| seen.insert(it.full_name().to_owned())));
        next += 1;
    }
    all
}

/// The kind of the field, or those of a map's keys and values.
pub(super) fn kinds(field: &FieldDescriptor) -> Vec<Kind> {
    match field.kind() {
        Kind::Message(entry) if entry.is_map_entry() => {
            entry.fields().map(|it| it.kind()).collect()
        }
        kind => vec![kind],
    }
}

/// Whether the subject that declares the enum answers for it: a field of its own has it, or it only lends enums.
pub(super) fn is_judged_at_home(values: &EnumDescriptor) -> bool {
    let own = parts_of(values.parent_file().messages().collect());
    let mut used = own.iter().flat_map(|message| message.fields()).flat_map(|field| kinds(&field));
    own.is_empty() || used.any(|kind| kind.as_enum() == Some(values))
}

/// Whether some value of the old field is another number, or none, to the new one.
pub(super) fn cuts_values(old: &FieldDescriptor, new: &FieldDescriptor) -> bool {
    kinds(old).iter().zip(&kinds(new)).any(|(was, is)| {
        let had = match was {
            Kind::Enum(values) => {
                let numbers = || values.values().map(|value| i128::from(value.number()));
                numbers().min().zip(numbers().max()).map(|(least, most)| least..=most)
            }
            other => range(other),
        };
        had.zip(range(is))
            .is_some_and(|(had, has)| had.start() < has.start() || had.end() > has.end())
    })
}

fn range(kind: &Kind) -> Option<RangeInclusive<i128>> {
    Some(match kind {
        Kind::Bool => 0..=1,
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 | Kind::Enum(_) => {
            i32::MIN.into()..=i32::MAX.into()
        }
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => i64::MIN.into()..=i64::MAX.into(),
        Kind::Uint32 | Kind::Fixed32 => 0..=u32::MAX.into(),
        Kind::Uint64 | Kind::Fixed64 => 0..=u64::MAX.into(),
        _ => return None,
    })
}

//! Which Protobuf types a hazard can lie in, and which integers each kind of field holds.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use prost_reflect::{EnumDescriptor, FieldDescriptor, FileDescriptor, Kind, MessageDescriptor};

/// The file's own messages. Given the one that records are, only those that it is made of.
pub(super) fn messages(
    file: &FileDescriptor,
    root: Option<MessageDescriptor>,
) -> Vec<MessageDescriptor> {
    let is_own = |it: &MessageDescriptor| it.parent_file() == *file && !it.is_map_entry();
    let Some(root) = root else {
        return file.parent_pool().all_messages().filter(is_own).collect();
    };
    let (mut seen, mut all) = (HashSet::from([root.full_name().to_owned()]), vec![root]);
    let mut next = 0;
    while let Some(message) = all.get(next).cloned() {
        let inner = message.fields().filter_map(|field| field.kind().as_message().cloned());
        all.extend(inner.filter(|it| seen.insert(it.full_name().to_owned())));
        next += 1;
    }
    all.retain(is_own);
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
    let own = messages(&values.parent_file(), None);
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

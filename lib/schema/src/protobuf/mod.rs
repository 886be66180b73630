//! Protobuf schemas as descriptors, with the message indexes that Confluent's framing counts.

mod builtin;
mod file;
mod lower;
mod names;
mod parse;

use std::collections::{HashMap, HashSet};

use prost_reflect::{FieldDescriptor, FileDescriptor, MessageDescriptor};
use prost_types::FileDescriptorProto;

pub use lower::WellKnown;
pub use names::json_name;
pub(crate) use parse::{outline, parse};

#[derive(Debug, Clone)]
pub struct ProtobufSchema {
    /// The schema's own file. Its `parent_pool()` holds the imports too. Custom options are left out.
    pub file: FileDescriptor,
    annotations: Annotations,
}

/// What the files say that their descriptors do not keep, by full name.
#[derive(Debug, Clone, Default)]
struct Annotations {
    docs: HashMap<String, String>,
    /// The `params` of Confluent's `field_meta` option.
    params: HashMap<String, HashMap<String, String>>,
    /// Messages that the compiler made up for a `map<K, V>` or a group.
    undeclared: HashSet<String>,
}

impl ProtobufSchema {
    /// The message that a record's indexes pick: a top-level one, then nested ones, in the order of the text.
    pub fn message_at(&self, indexes: &[usize]) -> Option<MessageDescriptor> {
        let (first, nested) = indexes.split_first()?;
        let top = self.top_level().into_iter().nth(*first)?;
        nested
            .iter()
            .try_fold(top, |message, index| self.declared_in(&message).into_iter().nth(*index))
    }

    /// Every message that indexes can pick, with those indexes, outer messages first.
    pub fn indexed_messages(&self) -> Vec<(Vec<usize>, MessageDescriptor)> {
        let mut all: Vec<_> =
            self.top_level().into_iter().enumerate().map(|(at, top)| (vec![at], top)).collect();
        let mut next = 0;
        while let Some((path, message)) = all.get(next).cloned() {
            let nested = self.declared_in(&message).into_iter().enumerate();
            all.extend(nested.map(|(at, nested)| ([path.as_slice(), &[at]].concat(), nested)));
            next += 1;
        }
        all
    }

    /// A message by its full name, or by its name within the file's package.
    pub fn message_named(&self, name: &str) -> Option<MessageDescriptor> {
        let pool = self.file.parent_pool();
        pool.get_message_by_name(name)
            .or_else(|| pool.get_message_by_name(&format!("{}.{name}", self.file.package_name())))
    }

    /// The comment on a message, field or enum, or the `doc` of its Confluent option.
    pub fn doc(&self, full_name: &str) -> Option<&str> {
        self.annotations.docs.get(full_name).map(String::as_str)
    }

    /// A parameter of the field's Confluent option, such as a decimal's `scale`.
    pub fn param(&self, field: &FieldDescriptor, name: &str) -> Option<&str> {
        self.annotations.params.get(field.full_name())?.get(name).map(String::as_str)
    }

    /// Whether the two differ at most in comments, layout and custom options, also in what they import.
    pub fn declares_the_same_as(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|schema| {
            let files = schema.file.parent_pool().file_descriptor_protos().cloned();
            files
                .map(|file| FileDescriptorProto { source_code_info: None, ..file })
                .collect::<Vec<_>>()
        });
        ours == theirs && self.annotations.params == other.annotations.params
    }

    fn top_level(&self) -> Vec<MessageDescriptor> {
        let mut file = self.file.clone();
        // A file that only re-exports another stands for it.
        while file.messages().len() == 0 && file.public_dependencies().len() == 1 {
            let exported = file.public_dependencies().next();
            file = exported.expect("there is one");
        }
        file.messages().collect()
    }

    fn declared_in(&self, message: &MessageDescriptor) -> Vec<MessageDescriptor> {
        message
            .child_messages()
            .filter(|child| !self.annotations.undeclared.contains(child.full_name()))
            .collect()
    }
}

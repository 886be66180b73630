//! Fields whose names are nearly alike, such as `user_name` and `username`. Registries hold such messages, and the
//! linker refuses them, so all but one of each group are linked under a marked name.

use std::collections::HashSet;

use prost_reflect::FieldDescriptor;
use prost_types::FieldDescriptorProto;

use crate::JsonStyle;

/// No `.proto` name can hold it.
const MARK: char = '\'';

/// The name under which a field appears in the JSON.
pub fn json_name(field: &FieldDescriptor, style: JsonStyle) -> &str {
    let name = if style.canonical_protobuf { field.json_name() } else { field.name() };
    name.split(MARK).next().unwrap_or(name)
}

pub(super) fn tell_apart(fields: &mut [FieldDescriptorProto]) {
    let (mut names, mut alike) = (HashSet::new(), HashSet::new());
    // A name with no underscore is its own JSON name, by which an encoder still finds it once it is marked.
    let mut fields: Vec<_> = fields.iter_mut().collect();
    fields.sort_by_key(|field| !field.name().contains('_'));
    let mut json_names = HashSet::new();
    for field in fields {
        let (name, number) = (field.name().to_owned(), field.number());
        // The very same name twice is left for the linker to refuse.
        if !names.insert(name.clone()) {
            continue;
        }
        let mut json_name = field.json_name.clone().unwrap_or_else(|| lower_camel_case(&name));
        if !json_names.insert(json_name.clone()) {
            json_name = format!("{name}{MARK}{number}");
            field.json_name = Some(json_name.clone());
        }
        if !alike.insert(name.replace('_', "").to_ascii_lowercase()) {
            (field.name, field.json_name) =
                (Some(format!("{name}{MARK}{number}")), Some(json_name));
        }
    }
}

fn lower_camel_case(name: &str) -> String {
    let mut previous = ' ';
    let letters = name.chars().filter_map(|letter| {
        let starts_a_word = std::mem::replace(&mut previous, letter) == '_';
        (letter != '_').then(|| if starts_a_word { letter.to_ascii_uppercase() } else { letter })
    });
    letters.collect()
}

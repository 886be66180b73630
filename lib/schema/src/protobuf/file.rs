//! Reads one Protobuf file, from text or a base64 descriptor, and readies it for linking.
//!
//! Registries do not check custom options, so a registered file may use one that it never imports. They do not affect
//! the wire format, and are dropped once Confluent's `doc` and `params` have been taken from them.

use std::collections::HashMap;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};
use prost_types::field_descriptor_proto::Type;
use prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto,
    UninterpretedOption,
};

use super::{Annotations, builtin, names};
use crate::ParseError;
use crate::error::line_at;
use crate::source::without_bom;

const NO_EDITIONS: &str = "the syntax must be proto2 or proto3: editions are not supported";

/// Options that are kept, since they change how a file links or how its messages are written.
const KEPT_OPTIONS: [&str; 4] = ["allow_alias", "deprecated", "map_entry", "packed"];

pub(super) fn read(
    path: &str,
    text: &str,
    annotations: &mut Annotations,
) -> Result<FileDescriptorProto, ParseError> {
    // The parser ends a comment only at a line feed.
    let text = &without_bom(text).replace("\r\n", "\n").replace('\r', "\n");
    // Any `.proto` text that declares something holds characters that base64 lacks.
    let descriptor = BASE64_STANDARD.decode(text.trim()).ok().filter(|bytes| !bytes.is_empty());
    let mut file = match &descriptor {
        Some(bytes) => FileDescriptorProto::decode(bytes.as_slice())
            .map_err(|_| ParseError::new("neither .proto text nor a base64 file descriptor"))?,
        None => protox_parse::parse(path, text).map_err(|error| {
            let start = error.span().map(|span| span.start);
            let rest = start.and_then(|start| text.get(start..)?.strip_prefix("edition"));
            let is_edition = rest.is_some_and(|rest| rest.trim_start().starts_with('='));
            let message = if is_edition { NO_EDITIONS.into() } else { error.to_string() };
            ParseError::new(message).at(start.map(|start| line_at(text, start)))
        })?,
    };
    if !matches!(file.syntax.as_deref(), None | Some("proto2" | "proto3")) {
        return Err(ParseError::new(NO_EDITIONS));
    }
    file.name = Some(path.to_owned());
    file.options = None;
    file.service.clear();

    let locations = file.source_code_info.iter().flat_map(|info| &info.location);
    let comments = locations.filter_map(|location| {
        let comment = location.leading_comments.as_ref().or(location.trailing_comments.as_ref())?;
        Some((
            location.path.clone(),
            comment.lines().map(str::trim).collect::<Vec<_>>().join("\n").trim().to_owned(),
        ))
    });
    let mut walk =
        Walk { comments: comments.collect(), annotations, from_text: descriptor.is_none() };
    let package = file.package().to_owned();
    // Source locations are paths of descriptor.proto's field numbers and list positions.
    for (at, message) in (0..).zip(&mut file.message_type) {
        walk.message(message, &package, &[4, at]);
    }
    for (at, enumeration) in (0..).zip(&mut file.enum_type) {
        walk.enumeration(enumeration, &package, &[5, at]);
    }
    for (at, extension) in (0..).zip(&mut file.extension) {
        walk.field(extension, &package, &[7, at]);
    }
    Ok(file)
}

struct Walk<'a> {
    comments: HashMap<Vec<i32>, String>,
    annotations: &'a mut Annotations,
    from_text: bool,
}

impl Walk<'_> {
    fn message(&mut self, message: &mut DescriptorProto, scope: &str, path: &[i32]) {
        let name = full_name(scope, message.name());
        if let Some(options) = &mut message.options {
            // The parser sets the flag only on entries that it makes up. One that the text spells out is counted.
            if self.from_text && options.map_entry() {
                self.annotations.undeclared.insert(name.clone());
            }
            let is_flag = |option: &mut UninterpretedOption| option_name(option) == "map_entry";
            if let Some(flag) = options.uninterpreted_option.extract_if(.., is_flag).last() {
                options.map_entry = Some(flag.identifier_value() == "true");
            }
        }
        self.annotate(
            &name,
            path,
            message.options.as_mut().map(|options| &mut options.uninterpreted_option),
        );
        names::tell_apart(&mut message.field);
        for (at, field) in (0..).zip(&mut message.field) {
            if self.from_text && field.r#type == Some(Type::Group.into()) {
                self.annotations.undeclared.insert(full_name(&name, field.type_name()));
            }
            self.field(field, &name, &[path, &[2, at]].concat());
        }
        for (at, nested) in (0..).zip(&mut message.nested_type) {
            self.message(nested, &name, &[path, &[3, at]].concat());
        }
        for (at, enumeration) in (0..).zip(&mut message.enum_type) {
            self.enumeration(enumeration, &name, &[path, &[4, at]].concat());
        }
        for (at, extension) in (0..).zip(&mut message.extension) {
            self.field(extension, &name, &[path, &[6, at]].concat());
        }
        message.oneof_decl.iter_mut().for_each(|oneof| oneof.options = None);
        message.extension_range.iter_mut().for_each(|range| range.options = None);
    }

    fn field(&mut self, field: &mut FieldDescriptorProto, scope: &str, path: &[i32]) {
        let name = full_name(scope, field.name());
        self.annotate(
            &name,
            path,
            field.options.as_mut().map(|options| &mut options.uninterpreted_option),
        );
    }

    fn enumeration(&mut self, enumeration: &mut EnumDescriptorProto, scope: &str, path: &[i32]) {
        let name = full_name(scope, enumeration.name());
        self.annotate(
            &name,
            path,
            enumeration.options.as_mut().map(|options| &mut options.uninterpreted_option),
        );
        enumeration.value.iter_mut().for_each(|value| value.options = None);
    }

    fn annotate(
        &mut self,
        name: &str,
        path: &[i32],
        options: Option<&mut Vec<UninterpretedOption>>,
    ) {
        if let Some(comment) = self.comments.remove(path).filter(|comment| !comment.is_empty()) {
            self.annotations.docs.insert(name.to_owned(), comment);
        }
        let Some(options) = options else { return };
        for meta in options.iter().filter_map(confluent_meta) {
            if let Some(doc) = meta.get_field_by_name("doc").as_deref().and_then(|doc| doc.as_str())
                && !doc.is_empty()
            {
                self.annotations.docs.insert(name.to_owned(), doc.to_owned());
            }
            if let Some(params) =
                meta.get_field_by_name("params").as_deref().and_then(|params| params.as_map())
            {
                let pairs = params.iter().filter_map(|(key, value)| {
                    Some((key.as_str()?.into(), value.as_str()?.into()))
                });
                self.annotations.params.entry(name.to_owned()).or_default().extend(pairs);
            }
        }
        options.retain(|option| {
            KEPT_OPTIONS.contains(&option_name(option)) && option.aggregate_value.is_none()
        });
    }
}

fn full_name(scope: &str, name: &str) -> String {
    if scope.is_empty() { name.to_owned() } else { format!("{scope}.{name}") }
}

/// The name of one of Protobuf's own options; empty for a custom one.
fn option_name(option: &UninterpretedOption) -> &str {
    match option.name.as_slice() {
        [name] if !name.is_extension => &name.name_part,
        _ => "",
    }
}

/// The value of `(confluent.field_meta) = {...}` or `(confluent.field_meta).doc = "..."`, and of their siblings.
fn confluent_meta(option: &UninterpretedOption) -> Option<DynamicMessage> {
    static META: LazyLock<Option<MessageDescriptor>> = LazyLock::new(|| {
        let path = "confluent/meta.proto";
        let mut pool = DescriptorPool::new();
        pool.add_file_descriptor_proto(protox_parse::parse(path, &builtin::common(path)?).ok()?)
            .ok()?;
        pool.get_message_by_name("confluent.Meta")
    });
    let (extension, member) = option.name.split_first()?;
    extension
        .name_part
        .trim_start_matches('.')
        .strip_prefix("confluent.")?
        .strip_suffix("_meta")?;
    let text = match member.first() {
        None => option.aggregate_value.clone()?,
        Some(member) if member.name_part == "doc" => {
            format!("doc: \"{}\"", option.string_value().escape_ascii())
        }
        Some(member) => format!("{} {{ {} }}", member.name_part, option.aggregate_value()),
    };
    DynamicMessage::parse_text_format(META.clone()?, &text).ok()
}

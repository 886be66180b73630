//! A Pipe's `source.key` and `source.value`, as the codec takes them.

use penstock_codec::{Fallback, Format, JsonStyle, Options, Part, Unwrap};
use penstock_crds::{self as crds, Source};

/// Keys have a format of their own, and are unwrapped and styled as values are.
pub fn codec_options(part: Part, source: &Source) -> Options {
    let value = &source.value;
    let shared = Options {
        unwrap: value.unwrap.map(|unwrap| match unwrap {
            crds::Unwrap::ConnectJson => Unwrap::ConnectJson,
            crds::Unwrap::Debezium => Unwrap::Debezium,
        }),
        style: JsonStyle {
            raw_logical_types: value.json.raw_logical_types,
            tagged_unions: value.json.tagged_unions,
            big_numbers_as_strings: value.json.big_numbers_as_strings,
            canonical_protobuf: value.json.canonical_protobuf,
        },
        ..Options::default()
    };
    match part {
        Part::Key => Options { format: key_format(source.key.format), ..shared },
        Part::Value => Options {
            format: format(value.format),
            fallback: value.fallback.map(|fallback| match fallback {
                crds::Fallback::Text => Fallback::Text,
                crds::Fallback::Binary => Fallback::Binary,
            }),
            message_type: value.message_type.clone(),
            validate: value.validate,
            ..shared
        },
    }
}

fn key_format(format: crds::KeyFormat) -> Format {
    match format {
        crds::KeyFormat::Auto => Format::Auto,
        crds::KeyFormat::Avro => Format::Avro,
        crds::KeyFormat::Protobuf => Format::Protobuf,
        crds::KeyFormat::Json => Format::Json,
        crds::KeyFormat::Text => Format::Text,
        crds::KeyFormat::Binary => Format::Binary,
        crds::KeyFormat::Int => Format::Int,
        crds::KeyFormat::Long => Format::Long,
    }
}

fn format(format: crds::Format) -> Format {
    match format {
        crds::Format::Auto => Format::Auto,
        crds::Format::Avro => Format::Avro,
        crds::Format::Protobuf => Format::Protobuf,
        crds::Format::Json => Format::Json,
        crds::Format::Text => Format::Text,
        crds::Format::Binary => Format::Binary,
    }
}

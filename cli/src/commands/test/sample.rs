//! A case's record. With a schema it is encoded and decoded again, so the rules see just what they would in a topic.

use std::collections::BTreeMap;

use jiff::Timestamp;
use penstock_codec::{
    Codec, DecodeError, Decoded, Encoder, Format, Options, Part, read::SchemaMismatch,
};
use penstock_crds::{PipeSpec, Source};
use penstock_manifest::{Document, Problems, subscribes_to};
use penstock_rules::{Input, SchemaFacts};
use penstock_schema::Schema;
use penstock_sidecar::decode::codec_options;
use serde::{Deserialize, de::IgnoredAny};

/// As written. JSON is taken from the document's text instead, which has every digit.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordFields {
    #[serde(rename = "value")]
    _value: Option<IgnoredAny>,
    #[serde(rename = "key")]
    _key: Option<IgnoredAny>,
    pub schema_file: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, Option<String>>,
    topic: Option<String>,
    #[serde(default)]
    partition: i32,
    #[serde(default)]
    offset: i64,
    timestamp: Option<String>,
    schema: Option<SchemaFields>,
    format: Option<String>,
    // The rest is what `peek --pipe` adds to a line. It is a result, and so no part of a sample.
    sinks: Option<IgnoredAny>,
    dropped: Option<IgnoredAny>,
    error: Option<IgnoredAny>,
    #[serde(rename = "placement")]
    _placement: Option<IgnoredAny>,
    #[serde(rename = "failedQuality")]
    _failed_quality: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct SchemaFields {
    id: Option<i64>,
    #[serde(rename = "guid")]
    _guid: Option<IgnoredAny>,
    subject: Option<String>,
    version: Option<i64>,
}

/// How a sample's value is written, and how the Pipe reads it.
pub struct Reading<'a> {
    pub pipe: &'a PipeSpec,
    pub writer: Option<&'a Schema>,
    pub reader: Option<&'a Schema>,
}

pub struct Sample {
    fields: RecordFields,
    topic: String,
    timestamp: Option<i64>,
    key: Option<DecodedPart>,
    value: Option<DecodedPart>,
}

/// An error is the record's fault, as it would be in a topic.
type DecodedPart = Result<(Vec<u8>, Decoded), DecodeError>;

const FORMATS: [&str; 6] = ["avro", "protobuf", "json", "text", "binary", "tombstone"];

impl RecordFields {
    /// Whether it is a line of `peek` whose value the Pipe has unwrapped or mapped.
    fn has_been_through(&self, pipe: &PipeSpec) -> bool {
        let is_judged = self.sinks.is_some() || self.dropped.is_some() || self.error.is_some();
        (is_judged && pipe.source.value.unwrap.is_some())
            || (self.sinks.is_some() && !pipe.map.is_empty())
    }
}

impl Sample {
    /// `at` is the path of `record`.
    pub fn read(
        fields: RecordFields,
        document: &Document,
        at: &str,
        Reading { pipe, writer, reader }: Reading<'_>,
        problems: &mut Problems,
    ) -> Option<Self> {
        let (source, mut found) = (&pipe.source, Problems::new());
        if fields.has_been_through(pipe) {
            found.add(at, "this line is from `peek --pipe`, which has changed its value already; take it from `peek` without `--pipe`");
        }
        if fields.format.as_ref().is_some_and(|format| !FORMATS.contains(&format.as_str())) {
            found.add(format!("{at}.format"), format!("choose from {}", FORMATS.join(", ")));
        }
        let path = |name| format!("{at}.{name}");
        let value = document.json_text(&path("value"));
        if value.is_none() {
            found.add(at, "`value` is required; write `value: null` for a tombstone");
        }
        let key = document.json_text(&path("key")).filter(|json| json != "null");
        let key = key.map(|json| plain(Part::Key, source, &json));
        // `peek` tells a value that is JSON's null from a tombstone by its format.
        let is_json = fields.format.as_deref() == Some("json");
        let value = value.filter(|json| json != "null" || is_json).and_then(|json| match writer {
            Some(schema) => {
                found.check(path("value"), through_schema(source, schema, reader, &json))
            }
            None => Some(plain(Part::Value, source, &json)),
        });
        let topic = found.check(path("topic"), topic(fields.topic.as_ref(), source));
        let timestamp = fields.timestamp.as_ref().and_then(|text| {
            let time = text.parse().or(Err("write a time such as 2026-01-31T09:00:00Z"));
            found.check(path("timestamp"), time.map(Timestamp::as_millisecond))
        });
        problems.extend(document.locate(found));
        Some(Self { fields, topic: topic?, timestamp, key, value })
    }

    /// Hands `apply` what the rules see, unless the record cannot be decoded.
    pub fn with_input<T>(&self, apply: impl FnOnce(&Input<'_>) -> T) -> Result<T, String> {
        let (value, key) = (decoded("value", &self.value)?, decoded("key", &self.key)?);
        let RecordFields { headers, schema, partition, offset, format, .. } = &self.fields;
        let schema = schema.as_ref();
        let headers: Vec<_> = headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_deref().map(str::as_bytes)))
            .collect();
        Ok(apply(&Input {
            value: value.filter(|(_, decoded)| !decoded.tombstone).map(|(json, _)| &json[..]),
            shape: value.and_then(|(_, decoded)| decoded.shape.as_ref()),
            event: value.and_then(|(_, decoded)| decoded.event.as_deref()),
            key: key.map(|(json, _)| &json[..]),
            key_shape: key.and_then(|(_, decoded)| decoded.shape.as_ref()),
            headers: &headers,
            topic: &self.topic,
            partition: *partition,
            offset: *offset,
            timestamp: self.timestamp,
            schema: SchemaFacts {
                format: value
                    .map_or("tombstone", |(_, it)| format.as_deref().unwrap_or(it.format.as_str())),
                id: schema.and_then(|it| it.id),
                subject: schema.and_then(|it| it.subject.as_deref()),
                version: schema.and_then(|it| it.version),
            },
        }))
    }
}

fn decoded<'a>(
    name: &str,
    part: &'a Option<DecodedPart>,
) -> Result<Option<&'a (Vec<u8>, Decoded)>, String> {
    let part = part.as_ref().map(Result::as_ref).transpose();
    part.map_err(|error| format!("the {name} cannot be decoded: {error}"))
}

fn topic(given: Option<&String>, source: &Source) -> Result<String, &'static str> {
    let topic = given.or(source.topics.iter().find(|topic| !topic.starts_with('^')));
    let topic = topic.ok_or("is required, since the Pipe reads a pattern")?;
    let is_read = subscribes_to(&source.topics, topic);
    is_read.then(|| topic.clone()).ok_or("is not among the Pipe's `source.topics`")
}

/// A sample with no schema is JSON already, whichever format the Pipe asks for.
fn plain(part: Part, source: &Source, json: &str) -> DecodedPart {
    let options = codec_options(part, source);
    let format = if options.format == Format::Auto { Format::Json } else { options.format };
    let (codec, mut out) = (Codec::new(part, Options { format: Format::Json, ..options }), vec![]);
    let decoded = codec.decode_plain(json.as_bytes(), &mut out)?;
    Ok((out, Decoded { format, ..decoded }))
}

/// The outer error is the test's fault: no producer could have written this sample.
fn through_schema(
    source: &Source,
    schema: &Schema,
    reader: Option<&Schema>,
    json: &str,
) -> Result<DecodedPart, String> {
    let is_protobuf = matches!(schema, Schema::Protobuf(_));
    let message_type = source.value.message_type.as_deref().filter(|_| is_protobuf);
    let encoder = Encoder::new(schema, 1, message_type)
        .map_err(|error| format!("cannot be written with the schema: {error}"))?;
    let written = encoder.encode(json.as_bytes()).map_err(|mismatch| misfit(&mismatch))?;
    let codec = Codec::new(Part::Value, codec_options(Part::Value, source));
    let decode = || {
        let mut out = Vec::new();
        let decoded = match codec.detect(None, &written)? {
            Some(frame) => codec.compile(schema, reader)?.decode(&frame, &mut out)?,
            None => codec.decode_plain(&written, &mut out)?,
        };
        Ok((out, decoded))
    };
    Ok(decode())
}

pub fn misfit(mismatch: &SchemaMismatch) -> String {
    let detail = mismatch.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    format!("does not fit the schema: {mismatch}{detail}")
}

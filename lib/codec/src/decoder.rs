//! From a key's or value's bytes to JSON: chooses the format, decodes, unwraps, and falls back.

use std::sync::{Arc, LazyLock};

use penstock_schema::debezium::Event;
use penstock_schema::shape::Kind;
use penstock_schema::{Schema, Shape};

use crate::direct::{Check, Datum, Size, Tally, Target, require};
use crate::encode::AvroFromJson;
use crate::error::Result;
use crate::frame::{Framing, Packing};
use crate::guess::{self, AvroRoundTrip};
use crate::input::Input;
use crate::json::Validator;
use crate::unwrap::Unwrapper;
use crate::{
    DecodeError, Fallback, Format, Frame, Header, MAX_DECODED_BYTES, Options, Part, RegistryKind,
    avro, frame, json, protobuf, write,
};

static INT: LazyLock<Arc<Shape>> = LazyLock::new(|| Shape::of(Kind::Int32));
static LONG: LazyLock<Arc<Shape>> = LazyLock::new(|| Shape::of(Kind::Int64));

/// What was appended to the caller's buffer.
#[derive(Debug, Clone, PartialEq)]
pub struct Decoded {
    /// Never `Auto`.
    pub format: Format,
    /// `None` without a schema. One decoder gives the same `Arc` for every record of a type.
    pub shape: Option<Arc<Shape>>,
    /// Unwrapping found no value, as in a delete, and nothing was appended.
    pub tombstone: bool,
    /// Under `unwrap: Debezium`, what the record says besides its row.
    pub event: Option<Box<Event>>,
}

impl Decoded {
    pub(crate) fn new(format: Format, shape: Option<Arc<Shape>>) -> Self {
        Self { format, shape, tombstone: false, event: None }
    }
}

/// Decodes the keys, or the values, of one source.
///
/// Every method that takes a buffer appends one JSON value to it, or leaves it as it was and fails.
#[derive(Debug, Clone)]
pub struct Codec {
    part: Part,
    options: Options,
    unwrapper: Unwrapper,
}

impl Codec {
    pub fn new(part: Part, options: Options) -> Self {
        Self { part, unwrapper: Unwrapper::new(part, &options), options }
    }

    /// A key under `Auto` may be any bytes, so what looks like a frame need not be one.
    pub fn guesses_frames(&self) -> bool {
        self.part == Part::Key && self.options.format == Format::Auto
    }

    /// The schema that `bytes`, or their record's headers, name.
    #[inline]
    pub fn detect<'a>(
        &self,
        headers: impl IntoIterator<Item = Header<'a>>,
        bytes: &'a [u8],
    ) -> Result<Option<Frame<'a>>> {
        frame::detect(self.part, &self.options, headers.into_iter(), bytes)
    }

    /// Whether the record seems to have a framing of Apicurio's, which the registry rules out.
    pub fn overlooks_apicurio<'a>(
        &self,
        headers: impl IntoIterator<Item = Header<'a>>,
        bytes: &[u8],
    ) -> bool {
        !matches!(self.options.registry, RegistryKind::Apicurio(_))
            && frame::looks_like_apicurio(self.part, headers.into_iter(), bytes)
    }

    /// Decodes bytes in which [`Self::detect`] found no frame.
    pub fn decode_plain(&self, bytes: &[u8], out: &mut Vec<u8>) -> Result<Decoded> {
        append(bytes, out, |out| match self.options.format {
            Format::Auto if self.part == Part::Key => self.plain_key(bytes, out),
            Format::Auto | Format::Json => {
                let text =
                    json::check(bytes).map_err(|error| frame::explain(bytes).unwrap_or(error))?;
                self.unwrapper.json(text, None, out)
            }
            Format::Text => text(bytes, out),
            Format::Binary => Ok(binary(bytes, out)),
            Format::Int => {
                write::integer(out, i32::from_be_bytes(exactly(Format::Int, bytes)?));
                Ok(Decoded::new(Format::Int, Some(INT.clone())))
            }
            Format::Long => {
                let long = i64::from_be_bytes(exactly(Format::Long, bytes)?);
                write::integer_quoted_if(self.options.style.big_numbers_as_strings, out, long);
                Ok(Decoded::new(Format::Long, Some(LONG.clone())))
            }
            format @ (Format::Avro | Format::Protobuf) => Err(frame::explain(bytes)
                .unwrap_or_else(|| {
                    DecodeError::new(format!(
                        "the format is set to {format:?}, but the record has no schema id"
                    ))
                })),
        })
    }

    /// The shape of what comes out for records of the `written` shape, once they are unwrapped.
    pub fn shape(&self, written: Arc<Shape>, format: Format) -> Option<Arc<Shape>> {
        self.unwrapper.shape(written, format)
    }

    /// The shape that records of this schema are likely to have. Protobuf's may be of any of its messages.
    pub fn expected_shape(&self, schema: &Schema) -> Option<Arc<Shape>> {
        let Options { style, message_type, .. } = &self.options;
        let written = match (schema, message_type) {
            (Schema::Protobuf(schema), Some(name)) => {
                schema.shape(&schema.message_named(name)?, *style)
            }
            _ => schema.shape(*style),
        };
        self.shape(written, schema.schema_type().into())
    }

    /// Compiles the decoder for records written with `writer`, which come out as `reader` describes them.
    pub fn compile(&self, writer: &Schema, reader: Option<&Schema>) -> Result<Decoder> {
        let Options { format, style, validate, .. } = self.options;
        let written = Format::from(writer.schema_type());
        if format != Format::Auto && format != written {
            let problem =
                format!("the format is set to {format:?}, but the record's schema is {written:?}");
            return Err(DecodeError::new(problem));
        }
        let plan = match (writer, reader.unwrap_or(writer)) {
            (Schema::Avro(writer), Schema::Avro(reader)) => Plan::Avro {
                plan: avro::Plan::compile(writer, reader, style),
                shape: self.unwrapper.shape(reader.shape(style), written),
            },
            (Schema::Protobuf(writer), Schema::Protobuf(reader)) => {
                Plan::Protobuf(protobuf::Plan::compile(writer, reader, &self.options))
            }
            // A reader of another format says nothing about JSON.
            (Schema::Json(writer), Schema::Json(reader)) | (Schema::Json(writer @ reader), _) => {
                Plan::Json {
                    projection: (writer != reader).then(|| (writer.shape(), reader.shape())),
                    validator: validate.then(|| Validator::compile(reader)).transpose()?,
                    shape: self.unwrapper.shape(reader.shape(), written),
                }
            }
            (_, reader) => {
                let reader = Format::from(reader.schema_type());
                return Err(DecodeError::new(format!(
                    "the record is {written:?}, but the reader schema is {reader:?}"
                )));
            }
        };
        let is_guess = self.guesses_frames();
        let round_trip = is_guess.then(|| AvroRoundTrip::compile(writer)).flatten();
        let avro_writer = match writer {
            Schema::Avro(writer) => Some(AvroFromJson::new(writer.clone())),
            _ => None,
        };
        let is_auto = format == Format::Auto;
        Ok(Decoder {
            plan,
            unwrapper: self.unwrapper.clone(),
            is_auto,
            is_guess,
            round_trip,
            avro_writer,
        })
    }

    /// The last word on a failure at any step. Under `Auto`, a key is read as if it had no frame, and `fallback` takes
    /// a value whose format could not be named. A damaged record of a known schema stays bad.
    pub fn recover(&self, error: DecodeError, bytes: &[u8], out: &mut Vec<u8>) -> Result<Decoded> {
        if self.options.format != Format::Auto {
            return Err(error);
        }
        match (self.part, self.options.fallback.filter(|_| error.is_unrecognised())) {
            (Part::Key, _) => append(bytes, out, |out| Ok(opaque_key(bytes, out))),
            (Part::Value, Some(Fallback::Text)) => append(bytes, out, |out| text(bytes, out)),
            (Part::Value, Some(Fallback::Binary)) => {
                append(bytes, out, |out| Ok(binary(bytes, out)))
            }
            (Part::Value, None) => Err(error),
        }
    }

    /// Only an object or array counts as JSON, or the keys `12` and `12a` would differ in type.
    fn plain_key(&self, bytes: &[u8], out: &mut Vec<u8>) -> Result<Decoded> {
        let is_container = matches!(json::without_bom(bytes).trim_ascii_start(), [b'{' | b'[', ..]);
        match is_container.then(|| json::check(bytes)) {
            Some(Ok(text)) => self.unwrapper.json(text, None, out),
            _ => Ok(opaque_key(bytes, out)),
        }
    }
}

/// Decodes the records of one schema. Costly to make, so keep it.
#[derive(Debug)]
pub struct Decoder {
    plan: Plan,
    unwrapper: Unwrapper,
    is_auto: bool,
    is_guess: bool,
    round_trip: Option<AvroRoundTrip>,
    avro_writer: Option<AvroFromJson>,
}

#[derive(Debug)]
enum Plan {
    Avro {
        plan: avro::Plan,
        shape: Option<Arc<Shape>>,
    },
    Protobuf(protobuf::Plan),
    Json {
        /// The writer's shape and the reader's, if their schemas differ.
        projection: Option<(Arc<Shape>, Arc<Shape>)>,
        validator: Option<Validator>,
        shape: Option<Arc<Shape>>,
    },
}

impl Decoder {
    /// Appends the record's JSON to `out`, or leaves `out` as it was and fails.
    pub fn decode(&self, frame: &Frame<'_>, out: &mut Vec<u8>) -> Result<Decoded> {
        let start = out.len();
        let decoded = match self.needs_unpacking(frame) {
            false => self.run(frame, out),
            true => self
                .unpack(frame)
                .and_then(|payload| self.run(&Frame { payload: &payload, ..frame.clone() }, out)),
        };
        let decoded = decoded.or_else(|error| self.despite_headers(frame, out).ok_or(error))?;
        if self.is_guess && frame.may_be_chance() && !self.is_plausible_key(frame) {
            out.truncate(start);
            return Err(DecodeError::new("no serializer writes such a key with this schema"));
        }
        Ok(decoded)
    }

    /// Whether the payload is anything but what Confluent's serializers would have written for the record.
    #[inline]
    fn needs_unpacking(&self, frame: &Frame<'_>) -> bool {
        frame.is_packed()
            || (!matches!(frame.framing, Framing::Prefix | Framing::Header { .. })
                && self.avro_writer.as_ref().is_some_and(AvroFromJson::is_bare_bytes))
    }

    fn unpack(&self, frame: &Frame<'_>) -> Result<Vec<u8>> {
        let payload = match (frame.packing, &self.avro_writer) {
            (Packing::Zlib, _) => frame::inflate(frame.payload)?,
            (Packing::AvroJson, Some(writer)) => writer.to_binary(frame.payload)?,
            _ => frame.payload.to_vec(),
        };
        if !self.avro_writer.as_ref().is_some_and(AvroFromJson::is_bare_bytes) {
            return Ok(payload);
        }
        // Only Confluent's serializers leave out the length of top-level bytes, and the plan expects that.
        let mut input = Input { rest: &payload };
        match (input.bytes()?, input.rest) {
            (bytes, []) => Ok(bytes.to_vec()),
            _ => Err(DecodeError::new("bytes are left after the datum")),
        }
    }

    /// A program that turns records into JSON often passes their headers on, though these no longer describe them.
    #[cold]
    fn despite_headers(&self, frame: &Frame<'_>, out: &mut Vec<u8>) -> Option<Decoded> {
        let may_be_stale = matches!(frame.framing, Framing::ApicurioHeaders { .. })
            && !frame.is_packed()
            && !matches!(self.plan, Plan::Json { .. });
        if !(self.is_auto && may_be_stale && frame.payload.starts_with(b"{")) {
            return None;
        }
        append(frame.payload, out, |out| {
            self.unwrapper.json(json::check(frame.payload)?, None, out)
        })
        .ok()
    }

    /// Checks a value without decoding it. `None` unless [`Self::decode`] is sure to give JSON that is no tombstone.
    #[inline]
    pub fn check<'a>(self: &'a Arc<Self>, frame: &'a Frame<'_>) -> Option<(Datum<'a>, Decoded)> {
        if self.is_guess || self.unwrapper.reads_envelopes() || self.needs_unpacking(frame) {
            return None;
        }
        let (message, bytes, decoded) = match &self.plan {
            Plan::Avro { shape, .. } => {
                (0, frame.payload, Decoded::new(Format::Avro, shape.clone()))
            }
            Plan::Protobuf(plan) => {
                let (root, bytes) = plan.root(frame).ok()?;
                let shape = root.shape(|shape| self.unwrapper.shape(shape, Format::Protobuf));
                (root.message as u32, bytes, Decoded::new(Format::Protobuf, shape))
            }
            Plan::Json { .. } => return None,
        };
        let datum = Datum { decoder: self, message, bytes };
        (frame.payload.len() <= MAX_DECODED_BYTES).then_some(())?;
        datum.fill(&mut Check).map(|_| (datum, decoded))
    }

    fn is_plausible_key(&self, frame: &Frame<'_>) -> bool {
        match &self.plan {
            Plan::Protobuf(plan) => plan.is_plausible_key(frame),
            _ if !frame.may_be_a_long() => true,
            Plan::Avro { .. } => self.round_trip.as_ref().is_some_and(|trip| trip.holds(frame)),
            Plan::Json { .. } => guess::is_unpadded(frame.payload),
        }
    }

    fn run(&self, frame: &Frame<'_>, out: &mut Vec<u8>) -> Result<Decoded> {
        let start = out.len();
        append(frame.payload, out, |out| match &self.plan {
            Plan::Avro { plan, shape } => {
                plan.decode(frame.payload, out)?;
                self.unwrapper.in_place(Decoded::new(Format::Avro, shape.clone()), out, start)
            }
            Plan::Protobuf(plan) => {
                let shape = plan
                    .decode(frame, out)?
                    .shape(|shape| self.unwrapper.shape(shape, Format::Protobuf));
                self.unwrapper.in_place(Decoded::new(Format::Protobuf, shape), out, start)
            }
            Plan::Json { projection, validator, shape } => {
                // Not `unrecognised`: the schema has named the format.
                let mut text = json::check(frame.payload)
                    .map_err(|error| DecodeError::new(error.to_string()))?;
                let mut projected = Vec::new();
                if let Some((writer, reader)) = projection {
                    json::project(text, writer, reader, &mut projected)
                        .map_err(|error| DecodeError::new(error.to_string()))?;
                    text = &projected;
                }
                validator.iter().try_for_each(|validator| validator.check(text))?;
                self.unwrapper.json(text, shape.clone(), out)
            }
        })
    }
}

impl Datum<'_> {
    /// After `None`, the target may hold part of the value.
    #[inline]
    pub fn fill(self, to: &mut impl Target) -> Option<Size> {
        let mut tally = Tally::default();
        let filled = match &self.decoder.plan {
            Plan::Avro { plan, .. } => plan.fill(self.bytes, &mut tally, to),
            Plan::Protobuf(plan) => plan.fill(self.message as usize, self.bytes, &mut tally, to),
            Plan::Json { .. } => require(false),
        };
        filled.and_then(|()| tally.check()).ok().map(|()| tally.size(self.bytes.len()))
    }

    /// Appends what [`Decoder::decode`] would have.
    pub fn write_json(self, out: &mut Vec<u8>) {
        let written = match &self.decoder.plan {
            Plan::Avro { plan, .. } => plan.decode(self.bytes, out),
            Plan::Protobuf(plan) => plan.write(self.message as usize, self.bytes, out),
            Plan::Json { .. } => require(false),
        };
        written.expect("the datum has been checked");
    }
}

/// Runs `decode` within the size limit, and takes back what it appended if it fails.
fn append(
    input: &[u8],
    out: &mut Vec<u8>,
    decode: impl FnOnce(&mut Vec<u8>) -> Result<Decoded>,
) -> Result<Decoded> {
    if input.len() > MAX_DECODED_BYTES {
        return Err(DecodeError::too_large());
    }
    let start = out.len();
    let decoded = decode(out)
        .and_then(|decoded| write::check_size(out, start + MAX_DECODED_BYTES).map(|()| decoded));
    if decoded.is_err() {
        out.truncate(start);
    }
    decoded
}

fn exactly<const N: usize>(format: Format, bytes: &[u8]) -> Result<[u8; N]> {
    bytes.try_into().map_err(|_| {
        DecodeError::new(format!(
            "the format is set to {format:?}, which takes {N} bytes, but there are {}",
            bytes.len()
        ))
    })
}

fn text(bytes: &[u8], out: &mut Vec<u8>) -> Result<Decoded> {
    write::string(out, bytes)?;
    Ok(Decoded::new(Format::Text, None))
}

fn binary(bytes: &[u8], out: &mut Vec<u8>) -> Decoded {
    write::base64(out, bytes);
    Decoded::new(Format::Binary, None)
}

/// Text, else base64. Control characters mean binary: a small big-endian number is valid UTF-8 too.
fn opaque_key(bytes: &[u8], out: &mut Vec<u8>) -> Decoded {
    let printable =
        bytes.iter().all(|byte| !byte.is_ascii_control() || matches!(byte, b'\t' | b'\n' | b'\r'));
    printable.then(|| text(bytes, out).ok()).flatten().unwrap_or_else(|| binary(bytes, out))
}

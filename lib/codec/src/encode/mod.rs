//! Encodes JSON with a registered schema, in Confluent's framing. Nothing is dropped or rounded: see [`SchemaMismatch`].

mod avro;
mod protobuf;
#[cfg(test)]
mod tests;

use penstock_schema::Schema;

pub(crate) use self::avro::AvroFromJson;
use crate::json::Validator;
use crate::read::{Problem, Reader, SchemaMismatch};

pub struct Encoder {
    /// The magic byte, the id, and for Protobuf the message indexes.
    prefix: Vec<u8>,
    format: Format,
}

enum Format {
    Avro(avro::AvroEncoder),
    Protobuf(protobuf::ProtobufEncoder),
    Json(Validator),
}

/// No record can be encoded with the schema.
#[derive(Debug, thiserror::Error)]
pub enum UnusableSchema {
    #[error("it declares no such message")]
    NoSuchMessage,
    #[error("it is not a Protobuf schema, so it has no message to choose")]
    NotProtobuf,
    #[error("{0}")]
    Invalid(String),
}

impl Encoder {
    /// `message_type` picks a Protobuf message other than the first.
    pub fn new(
        schema: &Schema,
        id: u32,
        message_type: Option<&str>,
    ) -> Result<Self, UnusableSchema> {
        let mut prefix = vec![0];
        prefix.extend(id.to_be_bytes());
        let format = match (schema, message_type) {
            (Schema::Protobuf(schema), _) => {
                let named = message_type.map(|name| schema.message_named(name));
                let (indexes, message) = schema
                    .indexed_messages()
                    .into_iter()
                    .find(|(_, message)| {
                        named.as_ref().is_none_or(|it| it.as_ref() == Some(message))
                    })
                    .ok_or(UnusableSchema::NoSuchMessage)?;
                // The first message has a short form: a count of zero.
                let indexes = if indexes == [0] { Vec::new() } else { indexes };
                zigzag(indexes.len() as i64, &mut prefix);
                indexes.iter().for_each(|index| zigzag(*index as i64, &mut prefix));
                Format::Protobuf(protobuf::ProtobufEncoder { schema: schema.clone(), message })
            }
            (_, Some(_)) => return Err(UnusableSchema::NotProtobuf),
            (Schema::Avro(schema), None) => Format::Avro(avro::AvroEncoder::new(schema.clone())),
            (Schema::Json(schema), None) => Format::Json(
                Validator::compile(schema)
                    .map_err(|error| UnusableSchema::Invalid(error.to_string()))?,
            ),
        };
        Ok(Self { prefix, format })
    }

    pub fn encode(&self, json: &[u8]) -> Result<Vec<u8>, SchemaMismatch> {
        let mut out = Vec::with_capacity(self.prefix.len() + json.len());
        out.extend(&self.prefix);
        let mut reader = Reader::new(json)?;
        match &self.format {
            Format::Avro(encoder) => encoder.encode(&mut reader, json.len(), &mut out)?,
            Format::Protobuf(encoder) => encoder.encode(&mut reader, &mut out)?,
            Format::Json(Validator(validator)) => {
                let text = reader.raw()?;
                penstock_json::check(text).or(Err(Problem::NotJson))?;
                let text = text.as_bytes();
                if !validator.accepts(text).map_err(Problem::Unchecked)? {
                    // The rule's path names the field. The value's own path could show a map's keys.
                    let broken = validator.explain(text);
                    let problem = Problem::BreaksRule(format!("#{}", broken.way_to_keyword));
                    return Err(SchemaMismatch::from(problem).with_violation(broken.summary));
                }
                out.extend(text);
            }
        }
        reader.finish()?;
        Ok(out)
    }
}

fn varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn zigzag(value: i64, out: &mut Vec<u8>) {
    varint(((value << 1) ^ (value >> 63)) as u64, out);
}

/// Puts what `write` appends in front of the bytes from `start` on, for a length that is known only afterwards.
fn prepend(start: usize, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let end = out.len();
    write(out);
    let written = out.len() - end;
    out[start..].rotate_right(written);
}

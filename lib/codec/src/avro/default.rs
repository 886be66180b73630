//! Turns a field's default, which a schema gives as JSON, into the Avro datum that it stands for.

use penstock_schema::avro::{AvroSchema, Body, Type};
use serde_json::Value;

/// A record's default may leave fields to their own defaults, which may never end, or double at each level.
const MAX_DEPTH: usize = 64;
const MAX_STEPS: usize = 100_000;

/// `None` if `value` does not fit `ty`.
pub(super) fn encode(schema: &AvroSchema, ty: &Type, value: &Value) -> Option<Vec<u8>> {
    let mut encoder = Encoder { schema, out: Vec::new(), steps: 0 };
    encoder.value(ty, value, 0)?;
    Some(encoder.out)
}

struct Encoder<'a> {
    schema: &'a AvroSchema,
    out: Vec<u8>,
    steps: usize,
}

impl Encoder<'_> {
    fn value(&mut self, ty: &Type, value: &Value, depth: usize) -> Option<()> {
        self.steps += 1;
        if depth > MAX_DEPTH || self.steps > MAX_STEPS || self.out.len() > crate::MAX_DECODED_BYTES
        {
            return None;
        }
        match ty {
            Type::Null => value.as_null()?,
            Type::Boolean => self.out.push(value.as_bool()?.into()),
            Type::Int(_) => push_long(&mut self.out, i32::try_from(value.as_i64()?).ok()?.into()),
            Type::Long(_) => push_long(&mut self.out, value.as_i64()?),
            Type::Float => self.out.extend((float(value)? as f32).to_le_bytes()),
            Type::Double => self.out.extend(float(value)?.to_le_bytes()),
            Type::Bytes(_) => push_bytes(&mut self.out, &code_points(value)?),
            Type::String(_) => push_bytes(&mut self.out, value.as_str()?.as_bytes()),
            Type::Array(items) => {
                self.block(items, value.as_array()?.iter().map(|item| (None, item)), depth)?
            }
            Type::Map(values) => self.block(
                values,
                value.as_object()?.iter().map(|(key, item)| (Some(key), item)),
                depth,
            )?,
            Type::Union(branches) => {
                let start = self.out.len();
                (0..).zip(branches).find_map(|(index, branch)| {
                    self.out.truncate(start);
                    push_long(&mut self.out, index);
                    self.value(branch, value, depth + 1)
                })?;
            }
            Type::Named(id) => match &self.schema[*id].body {
                Body::Fixed { size } => {
                    self.out.extend(code_points(value).filter(|bytes| bytes.len() == *size)?)
                }
                Body::Enum { symbols, .. } => {
                    push_long(
                        &mut self.out,
                        symbols.iter().position(|symbol| value == symbol)? as i64,
                    );
                }
                Body::Record(fields) => {
                    let members = value.as_object()?;
                    for field in fields {
                        self.value(
                            &field.ty,
                            members.get(&field.name).or(field.default.as_ref())?,
                            depth + 1,
                        )?;
                    }
                }
            },
        }
        Some(())
    }

    fn block<'v>(
        &mut self,
        ty: &Type,
        items: impl ExactSizeIterator<Item = (Option<&'v String>, &'v Value)>,
        depth: usize,
    ) -> Option<()> {
        if items.len() > 0 {
            push_long(&mut self.out, items.len() as i64);
        }
        for (key, item) in items {
            key.inspect(|key| push_bytes(&mut self.out, key.as_bytes()));
            self.value(ty, item, depth + 1)?;
        }
        self.out.push(0);
        Some(())
    }
}

/// Java also takes a float as text, which is the only way to write `"NaN"`.
fn float(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| {
        value
            .as_str()
            .filter(|text| matches!(*text, "NaN" | "Infinity" | "-Infinity"))?
            .parse()
            .ok()
    })
}

/// Bytes are given as a string of code points from 0 to 255.
fn code_points(value: &Value) -> Option<Vec<u8>> {
    value.as_str()?.chars().map(|point| u8::try_from(point).ok()).collect()
}

fn push_long(out: &mut Vec<u8>, value: i64) {
    prost::encoding::encode_varint((value << 1 ^ value >> 63).cast_unsigned(), out);
}

pub(super) fn push_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    push_long(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}

//! Kafka Connect's `{"schema": ..., "payload": ...}`: the schema gives the payload its logical types and its shape.

use std::sync::{Arc, PoisonError, RwLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;
use jiter::{Jiter, Peek};
use penstock_schema::avro::Logical;
use penstock_schema::shape::{Field, Kind, Record};
use penstock_schema::{JsonStyle, MAX_SCHEMA_BYTES, Shape};
use serde_json::Value;

use crate::error::Result;
use crate::json::{self, invalid, raw_value};
use crate::write::{self, Decimal, Temporal};
use crate::{DecodeError, MAX_DECODED_BYTES};

/// How much schema text has its plans kept. Past it, all are forgotten and compiled again as they come.
const CACHED_SCHEMA_BYTES: usize = 2 << 20;
/// A schema is read into a tree, which takes hundreds of bytes for a value. A column takes about six.
const MAX_SCHEMA_VALUES: usize = 200_000;

/// Each value but the outermost follows one of these.
fn most_values(json: &[u8]) -> usize {
    1 + memchr::memchr3_iter(b',', b'[', b'{', json).count()
}

/// The schema and payload of `json`, if it is an envelope: an object with those two members and no other.
pub(super) fn split(json: &[u8]) -> Option<(&[u8], &[u8])> {
    let (mut schema, mut payload, mut others) = (None, None, false);
    json::members(json, |name, value| match (name, value) {
        (b"schema", [b'{', ..] | b"null") => schema = Some(value),
        (b"payload", _) => payload = Some(value),
        _ => others = true,
    });
    schema.zip(payload).filter(|_| !others)
}

/// Every record repeats its schema, so plans are kept by the schema's text.
#[derive(Debug, Default)]
pub(super) struct Schemas(RwLock<Cache>);

#[derive(Debug, Default)]
struct Cache {
    plans: HashMap<Box<[u8]>, Arc<Plan>>,
    bytes: usize,
}

impl Schemas {
    pub(super) fn plan(
        &self,
        text: &[u8],
        style: JsonStyle,
        finish: impl FnOnce(Arc<Shape>) -> Option<Arc<Shape>>,
    ) -> Result<Arc<Plan>> {
        if let Some(plan) = self.0.read().unwrap_or_else(PoisonError::into_inner).plans.get(text) {
            return Ok(plan.clone());
        }
        let schema = Some(text)
            .filter(|text| text.len() <= MAX_SCHEMA_BYTES && most_values(text) <= MAX_SCHEMA_VALUES)
            .and_then(|text| serde_json::from_slice(text).ok());
        let schema: Value = schema
            .ok_or_else(|| DecodeError::invalid_schema("it is too large or nested too deep"))?;
        let (root, shape) = compile(&schema, style);
        let plan =
            Plan { root, shape: Some(shape).filter(|_| !schema.is_null()).and_then(finish), style };
        let mut cache = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if cache.bytes > CACHED_SCHEMA_BYTES {
            *cache = Cache::default();
        }
        cache.bytes += text.len();
        Ok(cache.plans.entry(text.into()).or_insert_with(|| Arc::new(plan)).clone())
    }
}

#[derive(Debug)]
pub(super) struct Plan {
    root: Node,
    pub(super) shape: Option<Arc<Shape>>,
    style: JsonStyle,
}

#[derive(Debug)]
enum Node {
    /// Nothing in it changes.
    Copy,
    QuotedInteger,
    Temporal(Temporal),
    Decimal {
        scale: i32,
    },
    VariableScaleDecimal,
    /// The fields that change.
    Struct(HashMap<String, Node>),
    Array(Box<Node>),
    /// With string keys: an object.
    Map(Box<Node>),
    /// An entry of any other map: `[key, value]`.
    Pair(Box<[Node; 2]>),
}

fn compile(schema: &Value, style: JsonStyle) -> (Node, Arc<Shape>) {
    let (node, shape) = temporal(schema, style).unwrap_or_else(|| {
        let (node, kind) = decimal(schema, style).unwrap_or_else(|| plain(schema, style));
        (node, Shape { kind, ..Shape::NOTHING })
    });
    let nullable = schema["optional"] == true || shape.kind == Kind::Any;
    (node, Arc::new(Shape { nullable, ..shape }))
}

fn temporal(schema: &Value, style: JsonStyle) -> Option<(Node, Shape)> {
    let name = schema["name"].as_str().filter(|_| !style.raw_logical_types)?;
    let logical = Logical::of_connect_time(name)?;
    Some((Temporal::new(logical, logical).map_or(Node::Copy, Node::Temporal), logical.shape()))
}

fn decimal(schema: &Value, style: JsonStyle) -> Option<(Node, Kind)> {
    let parameter = |name: &str| schema["parameters"][name].as_str()?.parse::<i32>().ok();
    let name = schema["name"].as_str()?;
    Some(match name {
        // Connect writes a decimal as base64 or as a number, by a setting of the worker.
        "org.apache.kafka.connect.data.Decimal" if style.raw_logical_types => {
            (Node::Copy, Kind::Any)
        }
        _ if style.raw_logical_types => return None,
        "org.apache.kafka.connect.data.Decimal" => {
            let scale = parameter("scale")?;
            let precision = parameter("connect.decimal.precision")
                .and_then(|precision| precision.try_into().ok());
            (Node::Decimal { scale }, Kind::Decimal { precision, scale: scale.try_into().ok() })
        }
        "io.debezium.data.VariableScaleDecimal" => {
            (Node::VariableScaleDecimal, Logical::VariableScaleDecimal.kind())
        }
        _ => return None,
    })
}

fn plain(schema: &Value, style: JsonStyle) -> (Node, Kind) {
    let kind = match schema["type"].as_str().unwrap_or_default() {
        "boolean" => Kind::Boolean,
        "int8" | "int16" | "int32" => Kind::Int32,
        "int64" if style.big_numbers_as_strings => return (Node::QuotedInteger, Kind::Int64),
        "int64" => Kind::Int64,
        "float" | "float32" => Kind::Float32,
        "double" | "float64" => Kind::Float64,
        "string" => Kind::String,
        "bytes" => Kind::Bytes,
        "struct" => return record(schema, style),
        "array" => {
            let (items, shape) = compile(&schema["items"], style);
            return (Node::Array(Box::new(items)), Kind::List(shape));
        }
        "map" => {
            let ((keys, _), (values, shape)) =
                (compile(&schema["keys"], style), compile(&schema["values"], style));
            return match schema["keys"]["type"] == "string" {
                true => (Node::Map(Box::new(values)), Kind::Map(shape)),
                false => (Node::Array(Box::new(Node::Pair(Box::new([keys, values])))), Kind::Any),
            };
        }
        _ => Kind::Any,
    };
    (Node::Copy, kind)
}

fn record(schema: &Value, style: JsonStyle) -> (Node, Kind) {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let (mut changing, mut fields) = (HashMap::default(), Vec::new());
    for field in schema["fields"].as_array().into_iter().flatten() {
        let (name, (node, shape)) =
            (text(&field["field"]).unwrap_or_default(), compile(field, style));
        if !matches!(node, Node::Copy) {
            changing.insert(name.clone(), node);
        }
        fields.push(Field { name, optional: shape.nullable, shape, doc: text(&field["doc"]) });
    }
    let node = if changing.is_empty() { Node::Copy } else { Node::Struct(changing) };
    (node, Kind::Record(Record { name: text(&schema["name"]), fields, open: false }))
}

impl Plan {
    pub(super) fn convert(&self, payload: &[u8], out: &mut Vec<u8>) -> Result {
        let (quoted, limit) = (self.style.big_numbers_as_strings, out.len() + MAX_DECODED_BYTES);
        Conversion { parser: Jiter::new(payload), out, quoted, limit }.value(&self.root)
    }
}

struct Conversion<'a> {
    parser: Jiter<'a>,
    out: &'a mut Vec<u8>,
    quoted: bool,
    limit: usize,
}

impl Conversion<'_> {
    fn value(&mut self, node: &Node) -> Result {
        match (node, self.parser.peek().map_err(invalid)?) {
            (Node::Struct(_) | Node::Map(_), Peek::Object) => self.object(node)?,
            (Node::Array(_) | Node::Pair(_), Peek::Array) => self.array(node)?,
            _ => {
                let json = raw_value(&mut self.parser).map_err(invalid)?;
                let mismatch =
                    || DecodeError::new("the payload does not fit the Connect schema beside it");
                self.scalar(node, json).ok_or_else(mismatch)?;
            }
        }
        write::check_size(self.out, self.limit)
    }

    fn scalar(&mut self, node: &Node, json: &[u8]) -> Option<()> {
        match (node, json) {
            (Node::Copy, _) | (_, b"null") => self.out.extend_from_slice(json),
            (Node::QuotedInteger | Node::Decimal { .. }, [b'-' | b'0'..=b'9', ..]) => {
                write::quote_if(self.quoted, self.out, |out| out.extend_from_slice(json));
            }
            (Node::Temporal(temporal), _) => {
                temporal.write(self.out, serde_json::from_slice(json).ok()?)
            }
            (Node::Decimal { scale }, _) => self.decimal(json, *scale)?,
            (Node::VariableScaleDecimal, _) => {
                let (mut scale, mut unscaled) = (None, None);
                json::members(json, |name, value| match name {
                    b"scale" => scale = serde_json::from_slice(value).ok(),
                    b"value" => unscaled = Some(value),
                    _ => {}
                });
                self.decimal(unscaled?, scale?)?;
            }
            _ => return None,
        }
        Some(())
    }

    fn decimal(&mut self, base64_json: &[u8], scale: i32) -> Option<()> {
        let unscaled = BASE64_STANDARD.decode(Jiter::new(base64_json).next_str().ok()?).ok()?;
        Decimal::new(&unscaled, scale).ok()?.write(self.out, None, self.quoted);
        Some(())
    }

    fn object(&mut self, node: &Node) -> Result {
        self.out.push(b'{');
        let mut key = self.parser.known_object().map_err(invalid)?;
        while let Some(name) = key {
            write::string(self.out, name.as_bytes())?;
            self.out.push(b':');
            match node {
                Node::Struct(fields) if let Some((name, field)) = fields.get_key_value(name) => {
                    self.value(field).map_err(|error| error.in_field(name))?;
                }
                Node::Map(values) => self.value(values)?,
                _ => self.value(&Node::Copy)?,
            }
            self.out.push(b',');
            key = self.parser.next_key().map_err(invalid)?;
        }
        write::close(self.out, b'}');
        Ok(())
    }

    fn array(&mut self, node: &Node) -> Result {
        self.out.push(b'[');
        let (mut next, mut at) = (self.parser.known_array().map_err(invalid)?, 0);
        while next.is_some() {
            self.value(match node {
                Node::Array(items) => items,
                Node::Pair(pair) if at < pair.len() => &pair[at],
                _ => &Node::Copy,
            })?;
            self.out.push(b',');
            (next, at) = (self.parser.array_step().map_err(invalid)?, at + 1);
        }
        write::close(self.out, b']');
        Ok(())
    }
}

//! The shape that a JSON Schema promises. Whatever it leaves open, or says in a way that a shape cannot, is `Any`.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::{JsonSchema, Place};
use crate::TimeUnit;
use crate::shape::{Builder, Field, Kind, Lower, Record, Shape};

/// How deep subschemas nest, with no `$ref` between them, before the rest counts as any JSON.
const MAX_INLINE_DEPTH: usize = 16;

impl JsonSchema {
    pub fn shape(self: &Arc<Self>) -> Arc<Shape> {
        Builder::build(self.clone(), |builder| builder.named("#"))
    }
}

impl Lower for JsonSchema {
    fn lower(&self, name: &str, builder: &mut Builder) -> Arc<Shape> {
        let (document, pointer) = name.split_once('#').unwrap_or_default();
        match self.at(&Place { document: document.to_owned(), pointer: pointer.to_owned() }) {
            Some(node) => Lowering { schema: self, document, builder }.shape(node, 0),
            None => Shape::of(Kind::Any),
        }
    }
}

struct Lowering<'a> {
    schema: &'a JsonSchema,
    document: &'a str,
    builder: &'a mut Builder,
}

impl Lowering<'_> {
    fn shape(&mut self, node: &Value, depth: usize) -> Arc<Shape> {
        if depth > MAX_INLINE_DEPTH {
            return Shape::of(Kind::Any);
        }
        self.builder.count(1);
        let list = |keyword| node.get(keyword).and_then(Value::as_array);
        let mut shape = match type_names(node).as_slice() {
            [] => Shape::of(Kind::Any),
            names => Shape::union(names.iter().map(|name| Shape::of(self.kind(name, node, depth)))),
        };
        if let Some((place, _)) =
            text(node, "$ref").and_then(|target| self.schema.resolve(self.document, target))
        {
            shape =
                both(self.builder.named(&format!("{}#{}", place.document, place.pointer)), shape);
        }
        for part in list("allOf").into_iter().flatten() {
            shape = both(shape, self.shape(part, depth + 1));
        }
        if let Some(branches) = list("oneOf").or(list("anyOf")) {
            shape = both(
                shape,
                Shape::union(branches.iter().map(|branch| self.shape(branch, depth + 1))),
            );
        }
        match text(node, "description") {
            Some(doc) => Arc::new(Shape { doc: Some(doc.to_owned()), ..Shape::clone(&shape) }),
            None => shape,
        }
    }

    fn kind(&mut self, name: &str, node: &Value, depth: usize) -> Kind {
        match name {
            "null" => Kind::Null,
            "boolean" => Kind::Boolean,
            "integer" if matches!(text(node, "connect.type"), Some("int8" | "int16" | "int32")) => {
                Kind::Int32
            }
            "integer" => Kind::Int64,
            "number" => number_kind(node),
            "string" => string_kind(node),
            "object" => self.object(node, depth),
            "array" => {
                Kind::List(match node.get("items").filter(|_| node.get("prefixItems").is_none()) {
                    Some(items) => self.shape(items, depth + 1),
                    None => Shape::of(Kind::Any),
                })
            }
            _ => Kind::Any,
        }
    }

    fn object(&mut self, node: &Value, depth: usize) -> Kind {
        let has_patterns = node.get("patternProperties").is_some();
        let others = node.get("additionalProperties").filter(|_| !has_patterns);
        let properties =
            node.get("properties").and_then(Value::as_object).filter(|all| !all.is_empty());
        let Some(properties) = properties else {
            return Kind::Map(
                others.map_or_else(|| Shape::of(Kind::Any), |others| self.shape(others, depth + 1)),
            );
        };
        let required =
            node.get("required").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let fields = properties.iter().map(|(name, property)| Field {
            name: name.clone(),
            shape: self.shape(property, depth + 1),
            optional: !required.iter().any(|required| required == name),
            doc: text(property, "description").map(str::to_owned),
        });
        let open = others != Some(&Value::Bool(false));
        Kind::Record(Record {
            name: text(node, "title").map(str::to_owned),
            fields: fields.collect(),
            open,
        })
    }
}

fn text<'a>(node: &'a Value, keyword: &str) -> Option<&'a str> {
    node.get(keyword)?.as_str()
}

/// The JSON types that a schema allows, each once: as declared, or as its other keywords imply.
fn type_names(node: &Value) -> Vec<&str> {
    let declared = |name: &str| match node.get("type") {
        Some(Value::Array(names)) => names.iter().any(|declared| declared == name),
        Some(declared) => declared == name,
        None => match name {
            "object" => node.get("properties").is_some(),
            "array" => node.get("items").is_some(),
            "string" => symbols(node).is_some(),
            "null" => {
                symbols(node).is_some()
                    && node["enum"].as_array().is_some_and(|all| all.contains(&Value::Null))
            }
            _ => false,
        },
    };
    let all = ["null", "boolean", "integer", "number", "string", "object", "array"];
    all.into_iter()
        .filter(|name| declared(name) && !(*name == "integer" && declared("number")))
        .collect()
}

fn symbols(node: &Value) -> Option<Vec<String>> {
    let values = node.get("enum")?.as_array()?.iter().filter(|value| !value.is_null());
    values.map(|value| value.as_str().map(str::to_owned)).collect()
}

pub(super) fn string_kind(node: &Value) -> Kind {
    match (symbols(node), text(node, "format")) {
        (Some(symbols), _) => Kind::Enum(symbols),
        (_, Some("date-time")) => Kind::Timestamp { unit: TimeUnit::Nanos, utc: true },
        (_, Some("date")) => Kind::Date,
        (_, Some("uuid")) => Kind::Uuid,
        _ if text(node, "contentEncoding") == Some("base64")
            || text(node, "connect.type") == Some("bytes") =>
        {
            Kind::Bytes
        }
        _ => Kind::String,
    }
}

/// A decimal where Kafka Connect says so, or where `multipleOf` is 0.1, 0.01 and so on.
pub(super) fn number_kind(node: &Value) -> Kind {
    let parameter = |name| text(node.get("connect.parameters")?, name)?.parse().ok();
    if text(node, "title") == Some("org.apache.kafka.connect.data.Decimal") {
        return Kind::Decimal {
            precision: parameter("connect.decimal.precision"),
            scale: parameter("scale"),
        };
    }
    let step = node.get("multipleOf").and_then(Value::as_f64);
    match (1..=18).find(|&scale| step == Some(1.0 / 10_u64.pow(scale) as f64)) {
        Some(scale) => Kind::Decimal { precision: None, scale: Some(scale) },
        None => Kind::Float64,
    }
}

/// A shape for values that satisfy both. Either one alone would be true, so this keeps whichever says more.
fn both(first: Arc<Shape>, second: Arc<Shape>) -> Arc<Shape> {
    let nullable = first.nullable && second.nullable;
    match (&first.kind, &second.kind) {
        (_, Kind::Any) => first,
        (Kind::Any, _) => second,
        (Kind::Map(_), Kind::Record(_) | Kind::Union(_) | Kind::Link(_)) => second,
        (Kind::Record(one), Kind::Record(other)) => {
            let mut fields = IndexMap::<&str, Field>::new();
            for field in one.fields.iter().chain(&other.fields) {
                let merged = fields.entry(&field.name).or_insert_with(|| field.clone());
                merged.optional &= field.optional;
                if matches!(merged.shape.kind, Kind::Any) {
                    merged.shape = field.shape.clone();
                }
            }
            let (name, open) = (one.name.clone(), one.open && other.open);
            let kind = Kind::Record(Record { name, fields: fields.into_values().collect(), open });
            Arc::new(Shape { kind, nullable, doc: first.doc.clone(), ..Shape::NOTHING })
        }
        _ => first,
    }
}

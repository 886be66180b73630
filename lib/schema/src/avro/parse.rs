//! Reads Avro's JSON into the model. Names are declared in a first pass, so a type may be used before its definition.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value};

use super::logical::Base;
use super::{AvroSchema, Body, Field, Logical, NameId, Named, Type};
use crate::error::line_at;
use crate::source::read_json;
use crate::{Outline, ParseError, Reference};

/// How deep arrays, maps and unions may nest with no named type between them.
const MAX_ANONYMOUS_DEPTH: usize = 16;

type Object = Map<String, Value>;

pub(crate) fn parse(text: &str, references: &[&Reference]) -> Result<AvroSchema, ParseError> {
    let mut named = IndexMap::new();
    for Reference { name, source } in references {
        read_whole(&source.text, &mut named, true).map_err(|error| error.in_reference(name))?;
    }
    let root = read_whole(text, &mut named, false)?;
    Ok(AvroSchema { root, named })
}

pub(crate) fn outline(text: &str) -> Result<Outline, ParseError> {
    let mut named = IndexMap::new();
    let (_, missing) = read(text, &mut named, false)?;
    Ok(Outline { defines: named.into_keys().collect(), needs: missing.into_iter().collect() })
}

fn read_whole(
    text: &str,
    named: &mut IndexMap<String, Named>,
    imported: bool,
) -> Result<Type, ParseError> {
    let (root, missing) = read(text, named, imported)?;
    match missing.first() {
        None => Ok(root),
        Some(name) => {
            let line = line_of(text, name).or_else(|| line_of(text, name.rsplit('.').next()?));
            Err(ParseError::new(format!("the type {name} is not defined, here or in a reference"))
                .at(line))
        }
    }
}

/// Adds the text's named types to `named`. Returns its root, and the names that it uses and nothing defines.
fn read(
    text: &str,
    named: &mut IndexMap<String, Named>,
    imported: bool,
) -> Result<(Type, IndexSet<String>), ParseError> {
    let document = read_json(text)?;
    let mut parser =
        Parser { text, named, imported, declared: HashSet::new(), missing: IndexSet::new() };
    parser.declare(&document, "")?;
    let root = parser.read_type(&document, "", 0)?;
    Ok((root, parser.missing))
}

/// The first line on which a word stands in quotes. JSON values keep no position, and this is nearly always right.
fn line_of(text: &str, word: &str) -> Option<usize> {
    text.find(&format!("\"{word}\"")).map(|offset| line_at(text, offset))
}

struct Parser<'a> {
    text: &'a str,
    named: &'a mut IndexMap<String, Named>,
    imported: bool,
    declared: HashSet<String>,
    missing: IndexSet<String>,
}

impl Parser<'_> {
    fn error(&self, near: &str, message: String) -> ParseError {
        let line =
            line_of(self.text, near).or_else(|| line_of(self.text, near.rsplit('.').next()?));
        ParseError::new(message).at(line)
    }

    fn declare(&mut self, value: &Value, namespace: &str) -> Result<(), ParseError> {
        let object = match value {
            Value::Array(branches) => {
                return branches.iter().try_for_each(|branch| self.declare(branch, namespace));
            }
            Value::Object(object) => object,
            _ => return Ok(()),
        };
        let inner = match text_of(object, "type") {
            Some(kind @ ("record" | "error" | "enum" | "fixed")) => {
                let full_name = self.full_name(object, kind, namespace)?;
                if !self.declared.insert(full_name.clone()) {
                    return Err(
                        self.error(&full_name, format!("the type {full_name} is defined twice"))
                    );
                }
                let namespace = namespace_of(&full_name);
                let named = Named {
                    full_name: full_name.clone(),
                    aliases: aliases_of(object).map(|alias| qualify(alias, namespace)).collect(),
                    doc: text_of(object, "doc").map(str::to_owned),
                    body: Body::Record(Vec::new()),
                    logical: None,
                    imported: self.imported,
                };
                self.named.insert(full_name.clone(), named);
                let fields = object
                    .get("fields")
                    .and_then(Value::as_array)
                    .filter(|_| kind != "enum" && kind != "fixed");
                let mut types = fields.into_iter().flatten().filter_map(|field| field.get("type"));
                return types.try_for_each(|ty| self.declare(ty, namespace));
            }
            Some("array") => object.get("items"),
            Some("map") => object.get("values"),
            _ => object.get("type"),
        };
        inner.map_or(Ok(()), |inner| self.declare(inner, namespace))
    }

    fn full_name(
        &self,
        object: &Object,
        kind: &str,
        enclosing: &str,
    ) -> Result<String, ParseError> {
        let name = text_of(object, "name").filter(|name| !name.is_empty());
        let name =
            name.ok_or_else(|| self.error(kind, format!("a type of kind {kind} has no \"name\"")))?;
        Ok(qualify(name, text_of(object, "namespace").unwrap_or(enclosing)))
    }

    fn read_type(
        &mut self,
        value: &Value,
        namespace: &str,
        depth: usize,
    ) -> Result<Type, ParseError> {
        if depth > MAX_ANONYMOUS_DEPTH {
            return Err(ParseError::new(format!(
                "arrays, maps and unions nest more than {MAX_ANONYMOUS_DEPTH} deep"
            )));
        }
        let object = match value {
            Value::String(name) => return Ok(self.read_name(name, &Object::new(), namespace)),
            Value::Array(branches) => return self.read_union(branches, namespace, depth),
            Value::Object(object) => object,
            _ => {
                return Err(ParseError::new(format!(
                    "{value} is not a type: expected a name, an object or a list"
                )));
            }
        };
        let kind = object.get("type").ok_or_else(|| {
            self.error(
                text_of(object, "name").unwrap_or("type"),
                "a type's object has no \"type\"".to_owned(),
            )
        })?;
        let mut inner = |kind: &str, key: &str| match object.get(key) {
            Some(inner) => self.read_type(inner, namespace, depth + 1).map(Box::new),
            None => Err(self.error(kind, format!("a type of kind {kind} has no \"{key}\""))),
        };
        match kind.as_str() {
            Some("array") => inner("array", "items").map(Type::Array),
            Some("map") => inner("map", "values").map(Type::Map),
            Some(kind @ ("record" | "error" | "enum" | "fixed")) => {
                self.define(object, kind, namespace)
            }
            Some(name) => Ok(self.read_name(name, object, namespace)),
            None => self.read_type(kind, namespace, depth + 1),
        }
    }

    fn read_name(&mut self, name: &str, attributes: &Object, namespace: &str) -> Type {
        match name {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "int" => Type::Int(Logical::read(attributes, Base::Int)),
            "long" => Type::Long(Logical::read(attributes, Base::Long)),
            "float" => Type::Float,
            "double" => Type::Double,
            "bytes" => Type::Bytes(Logical::read(attributes, Base::Bytes)),
            "string" => Type::String(Logical::read(attributes, Base::String)),
            _ => {
                let full_name = qualify(name, namespace);
                match self.named.get_index_of(&full_name).or_else(|| self.named.get_index_of(name))
                {
                    Some(index) => Type::Named(NameId(index)),
                    // Never looked up: a schema with missing names is not handed out.
                    None => Type::Named(NameId(usize::MAX - self.missing.insert_full(full_name).0)),
                }
            }
        }
    }

    fn read_union(
        &mut self,
        branches: &[Value],
        namespace: &str,
        depth: usize,
    ) -> Result<Type, ParseError> {
        let branches =
            branches.iter().map(|branch| match self.read_type(branch, namespace, depth + 1)? {
                Type::Union(_) => Err(ParseError::new("a union holds another union")),
                branch => Ok(branch),
            });
        branches.collect::<Result<_, _>>().map(Type::Union)
    }

    fn define(&mut self, object: &Object, kind: &str, enclosing: &str) -> Result<Type, ParseError> {
        let full_name = self.full_name(object, kind, enclosing)?;
        let lacks =
            |what: &str| self.error(&full_name, format!("the {kind} {full_name} needs {what}"));
        let (body, logical) = match kind {
            "enum" => {
                let symbols = object.get("symbols").and_then(Value::as_array);
                let symbols = symbols.and_then(|all| {
                    all.iter().map(|one| one.as_str().map(str::to_owned)).collect()
                });
                let symbols = symbols.ok_or_else(|| lacks("\"symbols\", a list of strings"))?;
                (
                    Body::Enum { symbols, default: text_of(object, "default").map(str::to_owned) },
                    None,
                )
            }
            "fixed" => {
                let size = object
                    .get("size")
                    .and_then(Value::as_u64)
                    .and_then(|size| usize::try_from(size).ok());
                let size = size.ok_or_else(|| lacks("\"size\", a whole number"))?;
                (Body::Fixed { size }, Logical::read(object, Base::Fixed(size)))
            }
            _ => {
                let fields = object
                    .get("fields")
                    .and_then(Value::as_array)
                    .ok_or_else(|| lacks("\"fields\", a list"))?;
                let fields = self.read_fields(fields, &full_name)?;
                let is_decimal = is_variable_scale_decimal(
                    text_of(object, "connect.name").unwrap_or(&full_name),
                    &fields,
                );
                (Body::Record(fields), is_decimal.then_some(Logical::VariableScaleDecimal))
            }
        };
        let (index, _, named) =
            self.named.get_full_mut(&full_name).expect("the first pass declares every definition");
        (named.body, named.logical) = (body, logical);
        Ok(Type::Named(NameId(index)))
    }

    fn read_fields(&mut self, values: &[Value], record: &str) -> Result<Vec<Field>, ParseError> {
        let (mut fields, mut names) = (Vec::new(), HashSet::new());
        for value in values {
            let Some((object, name)) =
                value.as_object().and_then(|object| Some((object, text_of(object, "name")?)))
            else {
                return Err(self.error(record, format!("a field of {record} has no \"name\"")));
            };
            if !names.insert(name) {
                return Err(self.error(name, format!("{record} has two fields named {name}")));
            }
            let ty = object
                .get("type")
                .ok_or_else(|| self.error(name, format!("{record}.{name} has no \"type\"")))?;
            let ty =
                self.read_type(ty, namespace_of(record), 0).map_err(|error| match error.line {
                    Some(_) => error,
                    None => self.error(name, format!("{record}.{name}: {}", error.message)),
                })?;
            fields.push(Field {
                name: name.to_owned(),
                aliases: aliases_of(object).map(str::to_owned).collect(),
                doc: text_of(object, "doc").map(str::to_owned),
                ty,
                default: object.get("default").cloned(),
            });
        }
        Ok(fields)
    }
}

fn is_variable_scale_decimal(name: &str, fields: &[Field]) -> bool {
    name == "io.debezium.data.VariableScaleDecimal"
        && matches!(fields, [Field { ty: Type::Int(_), .. }, Field { ty: Type::Bytes(_), .. }])
}

fn text_of<'a>(object: &'a Object, key: &str) -> Option<&'a str> {
    object.get(key)?.as_str()
}

fn aliases_of(object: &Object) -> impl Iterator<Item = &str> {
    object.get("aliases").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

pub(super) fn namespace_of(full_name: &str) -> &str {
    full_name.rsplit_once('.').map_or("", |(namespace, _)| namespace)
}

pub(super) fn qualify(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.trim_start_matches('.').to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}

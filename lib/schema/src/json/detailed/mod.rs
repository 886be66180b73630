//! A JSON Schema's shape with all that can be said of it, for judging a change.
//!
//! The plain shape decides Parquet's columns, so it must stay as it is however much more is understood here.

mod alternatives;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use serde_json::Value;

use self::alternatives::{Alternative, Subschema};
use super::lower::{number_kind, string_kind};
use super::{JsonSchema, Place};
use crate::shape::{Builder, Detail, Field, Kind, Lower, Record, Shape};

/// Separates the subschemas in the name of a type that must satisfy several.
const AND: char = '\u{1f}';
/// Subschemas that combine can describe ever new types. Past this much work, the rest count as unknown.
const MAX_WORK: usize = 500_000;
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "object", "array"];
const OBJECT_KEYWORDS: [&str; 4] =
    ["properties", "patternProperties", "additionalProperties", "required"];
const ARRAY_KEYWORDS: [&str; 2] = ["items", "prefixItems"];
/// These can decide which fields and types a value has.
const UNKNOWN_KEYWORDS: [&str; 9] = [
    "not",
    "dependentRequired",
    "unevaluatedProperties",
    "unevaluatedItems",
    "propertyNames",
    "contains",
    "contentSchema",
    "$dynamicRef",
    "$recursiveRef",
];

impl JsonSchema {
    /// With `accepts`, the shape is what validation lets through: `properties` alone then does not rule out a string.
    pub(crate) fn detailed_shape(self: &Arc<Self>, accepts: bool) -> Arc<Shape> {
        let types = Types {
            schema: self.clone(),
            accepts,
            work: AtomicUsize::new(0),
            digest: OnceLock::new(),
        };
        Builder::build(Arc::new(types), |builder| builder.named("#"))
    }
}

struct Types {
    schema: Arc<JsonSchema>,
    accepts: bool,
    work: AtomicUsize,
    /// Of the whole schema, for what is not spelled out.
    digest: OnceLock<u64>,
}

impl Lower for Types {
    fn lower(&self, name: &str, builder: &mut Builder) -> Arc<Shape> {
        let all = name.split(AND).filter_map(|part| {
            let (document, pointer) = part.split_once('#')?;
            let place = Place { document: document.to_owned(), pointer: pointer.to_owned() };
            Some(Subschema { json: self.schema.at(&place)?, place })
        });
        let all: Vec<_> = all.collect();
        if self.work.load(Relaxed) > MAX_WORK {
            let whole = *self.digest.get_or_init(|| self.root().digest(None, &self.schema));
            let detail = Detail { unknown: vec![("allOf", whole)], ..Detail::default() };
            return Arc::new(Shape {
                detail: Some(Arc::new(detail)),
                ..Shape::clone(&Shape::of(Kind::Any))
            });
        }
        let (alternatives, work) = alternatives::of(&self.schema, &all);
        self.work.fetch_add(work, Relaxed);
        builder.count(alternatives.len());
        let mut shapes = Vec::new();
        for mut alternative in alternatives.iter().cloned() {
            // Among several, each is best known by what its own branch says.
            if alternatives.len() > 1 {
                alternative.parts.rotate_left(all.len().min(1));
            }
            shapes.extend(self.shapes(&alternative, builder));
        }
        let shape = if shapes.is_empty() { Arc::new(Shape::NOTHING) } else { Shape::union(shapes) };
        let only = alternatives.iter().filter(|_| alternatives.len() == 1);
        match text(all.iter().chain(only.flat_map(|it| &it.parts)), "description") {
            Some(doc) => Arc::new(Shape { doc: Some(doc), ..Shape::clone(&shape) }),
            None => shape,
        }
    }
}

impl Types {
    fn root(&self) -> Subschema<'_> {
        Subschema { place: Place::default(), json: &self.schema.document }
    }

    /// The shape of a value that satisfies all of these.
    fn all_of<'a>(&'a self, all: Vec<Subschema<'a>>, builder: &mut Builder) -> Arc<Shape> {
        let places = all.into_iter().map(|it| it.followed(&self.schema).place);
        let names: IndexSet<_> =
            places.map(|it| format!("{}#{}", it.document, it.pointer)).collect();
        builder.named(&Vec::from_iter(names).join(&AND.to_string()))
    }

    /// One for each JSON type that the alternative allows.
    fn shapes(&self, alternative: &Alternative<'_>, builder: &mut Builder) -> Vec<Arc<Shape>> {
        let parts = &alternative.parts[..];
        let mut unknown = alternative.unknown.clone();
        for keyword in UNKNOWN_KEYWORDS.into_iter().chain(Detail::BOUNDS) {
            let having = parts.iter().filter(|part| part.json.get(keyword).is_some());
            unknown.extend(having.map(|part| (keyword, part.digest(Some(keyword), &self.schema))));
        }
        let constants = constants(parts);
        let shapes = self.type_names(parts, constants.is_some()).into_iter().filter_map(|name| {
            let own = constants.as_ref().map(|all| {
                all.iter().filter(|it| is_of_type(it, name)).map(|&it| it.clone()).collect()
            });
            let mut detail = Detail { unknown: unknown.clone(), ..Detail::default() };
            let kind = self.kind(name, parts, own, &mut detail, builder)?;
            let detail = (detail != Detail::default()).then(|| Arc::new(detail));
            Some(Arc::new(Shape { detail, ..Shape::clone(&Shape::of(kind)) }))
        });
        shapes.collect()
    }

    fn type_names(&self, parts: &[Subschema<'_>], has_constants: bool) -> Vec<&'static str> {
        let declared: Vec<_> = parts.iter().filter_map(|part| part.json.get("type")).collect();
        let uses = |keywords: &[&str]| {
            parts.iter().any(|part| keywords.iter().any(|it| part.json.get(it).is_some()))
        };
        if declared.is_empty() && !has_constants {
            let tests_members =
                parts.iter().any(|part| part.json["if"].get("properties").is_some());
            let implied = [
                ("object", tests_members || uses(&OBJECT_KEYWORDS)),
                ("array", uses(&ARRAY_KEYWORDS)),
            ];
            let implied = Vec::from_iter(implied.into_iter().filter(|it| it.1).map(|it| it.0));
            if implied.is_empty() {
                return vec!["any"];
            } else if !self.accepts {
                return implied;
            }
        }
        let allows = |name: &str| {
            declared.iter().all(|&types| {
                let types = types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice);
                types.iter().any(|it| it == name || (name == "integer" && it == "number"))
            })
        };
        TYPES
            .into_iter()
            .filter(|it| allows(it) && !(*it == "integer" && allows("number")))
            .collect()
    }

    /// `None` if no value of the type satisfies the parts.
    fn kind(
        &self,
        name: &str,
        parts: &[Subschema<'_>],
        constants: Option<Vec<Value>>,
        detail: &mut Detail,
        builder: &mut Builder,
    ) -> Option<Kind> {
        let refined = |kind_of: fn(&Value) -> Kind, plain: Kind| {
            parts.iter().map(|part| kind_of(part.json)).find(|it| *it != plain).unwrap_or(plain)
        };
        Some(match (name, constants) {
            (_, Some(constants)) if constants.is_empty() => return None,
            ("null", _) => Kind::Null,
            ("object", _) => return self.object(parts, detail, builder),
            ("array", _) => self.array(parts, detail, builder),
            ("string", Some(symbols)) => {
                Kind::Enum(symbols.iter().filter_map(Value::as_str).map(Into::into).collect())
            }
            ("string", None) => refined(string_kind, Kind::String),
            ("any", _) => Kind::Any,
            (_, constants) => {
                detail.constants = constants.unwrap_or_default();
                let listed = &detail.constants;
                let is_whole =
                    !listed.is_empty() && listed.iter().all(|it| is_of_type(it, "integer"));
                match (name, text(parts, "connect.type").as_deref()) {
                    ("boolean", _) => Kind::Boolean,
                    ("integer", Some("int8" | "int16" | "int32")) => Kind::Int32,
                    _ if name == "integer" || is_whole => Kind::Int64,
                    _ => refined(number_kind, Kind::Float64),
                }
            }
        })
    }

    fn object(
        &self,
        parts: &[Subschema<'_>],
        detail: &mut Detail,
        builder: &mut Builder,
    ) -> Option<Kind> {
        let keys = |keyword: &str| -> IndexSet<&str> {
            let all = parts.iter().filter_map(|part| part.json[keyword].as_object());
            all.flat_map(|members| members.keys()).map(String::as_str).collect()
        };
        let required = parts.iter().filter_map(|part| part.json["required"].as_array()).flatten();
        let required: IndexSet<_> = required.filter_map(Value::as_str).collect();
        let mut fields = Vec::new();
        for &name in keys("properties").union(&required) {
            let schemas = parts.iter().filter_map(|part| {
                // `additionalProperties: false` beside a `oneOf` is seldom meant to forbid the branches' properties.
                let other = || {
                    part.at(&["additionalProperties"]).filter(|it| {
                        part.json.get("patternProperties").is_none()
                            && (self.accepts || it.json.is_object())
                    })
                };
                part.at(&["properties", name]).or_else(other)
            });
            let schemas: Vec<_> = schemas.collect();
            let (doc, optional) = (text(&schemas, "description"), !required.contains(name));
            match self.all_of(schemas, builder) {
                shape if !shape.is_nothing() => {
                    fields.push(Field { name: name.into(), shape, optional, doc });
                }
                _ if optional => {}
                _ => return None,
            }
        }
        builder.count(fields.len());
        for pattern in keys("patternProperties") {
            let schemas = parts.iter().filter_map(|part| part.at(&["patternProperties", pattern]));
            detail.patterns.push((pattern.into(), self.all_of(schemas.collect(), builder)));
        }
        let others = parts.iter().filter_map(|part| part.at(&["additionalProperties"]));
        let open = self.others(others.collect(), detail, builder);
        let values = detail.patterns.iter().map(|(_, shape)| shape).chain(&detail.others);
        let values: Vec<_> = values.filter(|it| !it.is_nothing()).cloned().collect();
        Some(if fields.is_empty() && !values.is_empty() {
            Kind::Map(Shape::union(values))
        } else {
            Kind::Record(Record { name: text(parts, "title"), fields, open })
        })
    }

    fn array(&self, parts: &[Subschema<'_>], detail: &mut Detail, builder: &mut Builder) -> Kind {
        let split = parts.iter().map(|part| match part.json["items"].is_array() {
            true => (part.each("items"), part.at(&["additionalItems"])),
            false => (part.each("prefixItems"), part.at(&["items"])),
        });
        let split: Vec<_> = split.collect();
        for index in 0..split.iter().map(|(first, _)| first.len()).max().unwrap_or(0) {
            let schemas =
                split.iter().filter_map(|(first, rest)| first.get(index).or(rest.as_ref()));
            detail.positions.push(self.all_of(schemas.cloned().collect(), builder));
        }
        let least = parts.iter().filter_map(|part| part.json["minItems"].as_u64()).max();
        detail.min_items = least.unwrap_or(0) as usize;
        self.others(split.into_iter().filter_map(|(_, rest)| rest).collect(), detail, builder);
        if detail.positions.is_empty() {
            return Kind::List(detail.others.take().unwrap_or_else(|| Shape::of(Kind::Any)));
        }
        Kind::List(Shape::union(detail.positions.iter().chain(&detail.others).cloned()))
    }

    /// Notes what the remaining members or items are, and says whether there may be any.
    fn others<'a>(
        &'a self,
        mut schemas: Vec<Subschema<'a>>,
        detail: &mut Detail,
        builder: &mut Builder,
    ) -> bool {
        let says_nothing =
            |json: &Value| *json == true || json.as_object().is_some_and(|it| it.is_empty());
        schemas.retain(|schema| !says_nothing(schema.json));
        detail.others = (!schemas.is_empty()).then(|| self.all_of(schemas, builder));
        detail.others.as_ref().is_none_or(|others| !others.is_nothing())
    }
}

fn text<'p, 'a: 'p>(
    parts: impl IntoIterator<Item = &'p Subschema<'a>>,
    keyword: &str,
) -> Option<String> {
    parts.into_iter().find_map(|part| part.json[keyword].as_str()).map(Into::into)
}

/// The values that every `enum` and `const` allows, if there is one.
fn constants<'a>(parts: &[Subschema<'a>]) -> Option<Vec<&'a Value>> {
    let lists = parts.iter().flat_map(|part| {
        let listed = part.json["enum"].as_array().map(|all| all.iter().collect::<Vec<_>>());
        listed.into_iter().chain(part.json.get("const").map(|only| vec![only]))
    });
    lists.reduce(|kept, next| kept.into_iter().filter(|it| next.contains(it)).collect())
}

fn is_of_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => {
            name == "number"
                || (name == "integer" && number.as_f64().is_some_and(|it| it.fract() == 0.0))
        }
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}

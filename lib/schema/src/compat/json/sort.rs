//! Sorts a JSON Schema's keywords into the kinds that the registry compares.
//!
//! One schema object can hold several kinds, such as `type` and `enum`. It then counts as an `allOf` of them.

use std::collections::{BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::graph::{Array, Combined, Entry, Graph, Id, Mode, Node, Object, Rest};
use crate::json::JsonSchema;

type Keywords = &'static [&'static str];

/// For each type, the keywords that imply it: in every draft, in the old ones, and in the modern ones.
const IMPLIED_BY: [(&str, Keywords, Keywords, Keywords); 4] = [
    (
        "array",
        &["items", "minItems", "maxItems", "uniqueItems", "contains"],
        &["additionalItems"],
        &["prefixItems", "unevaluatedItems"],
    ),
    (
        "object",
        &[
            "properties",
            "patternProperties",
            "additionalProperties",
            "required",
            "minProperties",
            "maxProperties",
            "propertyNames",
        ],
        &["dependencies"],
        &["dependentRequired", "dependentSchemas", "unevaluatedProperties"],
    ),
    (
        "number",
        &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
        &[],
        &[],
    ),
    ("string", &["minLength", "maxLength", "pattern"], &["format"], &[]),
];

impl<'a> Graph<'a> {
    pub(super) fn add(&mut self, schema: &'a JsonSchema) -> Id {
        let draft = schema.document["$schema"].as_str().unwrap_or_default();
        let mut sorter = Sorter {
            graph: self,
            document: String::new(),
            modern: draft.contains("2019-09") || draft.contains("2020-12"),
            knows_const: !draft.contains("draft-04"),
            references: vec![],
        };
        let root = sorter.schema(&schema.document);
        // Targets are sorted in turn, not in place, since a chain of references can be of any length.
        let mut targets = HashMap::from([(Default::default(), root)]);
        while let Some((id, document, reference)) = sorter.references.pop() {
            let Some((place, target)) = schema.resolve(&document, reference) else {
                if !reference.contains("://json-schema.org/") {
                    sorter.graph.flaws.push(format!("$ref `{reference}` points to nothing"));
                }
                continue;
            };
            sorter.document.clone_from(&place.document);
            let target = *targets.entry(place).or_insert_with(|| sorter.schema(target));
            sorter.graph.entries[id].node = Node::Ref(Some(target));
        }
        root
    }
}

struct Sorter<'a, 'g> {
    graph: &'g mut Graph<'a>,
    document: String,
    modern: bool,
    knows_const: bool,
    /// Each `$ref` that is yet to be followed, and the document that it stands in.
    references: Vec<(Id, String, &'a str)>,
}

impl<'a> Sorter<'a, '_> {
    fn push(&mut self, node: Node<'a>, source: &'a Value) -> Id {
        self.graph.entries.push(Entry { node, source, modern: self.modern, has_default: false });
        self.graph.entries.len() - 1
    }

    fn schema(&mut self, source: &'a Value) -> Id {
        let parts = self.parts(source);
        let id = match parts[..] {
            [] if source == false => self.push(Node::Never, source),
            [] => self.push(Node::Any, source),
            [only] => only,
            _ => self.push(
                Node::Combined(Combined {
                    mode: Mode::All,
                    branches: parts,
                    single: false,
                    implied: true,
                }),
                source,
            ),
        };
        self.graph.entries[id].has_default =
            source.get("default").is_some_and(|value| !(self.modern && value.is_null()));
        id
    }

    fn parts(&mut self, source: &'a Value) -> Vec<Id> {
        let mut parts = Vec::new();
        if let Some(reference) = source["$ref"].as_str() {
            let id = self.push(Node::Ref(None), source);
            self.references.push((id, self.document.clone(), reference));
            parts.push(id);
            if !self.modern {
                return parts;
            }
        }
        let has = |keyword: &str| source.get(keyword).is_some();
        for keyword in ["required", "enum", "allOf", "anyOf", "oneOf"] {
            if has(keyword) && !source[keyword].is_array() {
                self.graph.flaws.push(format!("`{keyword}` must be a list"));
            }
        }
        let mut nodes = Vec::new();
        nodes.extend(has("enum").then_some(Node::Enum));
        nodes.extend((has("const") && self.knows_const).then_some(Node::Const));
        nodes.extend(
            (has("if") || (!self.modern && (has("then") || has("else"))))
                .then_some(Node::Conditional),
        );
        nodes.extend(source.get("not").map(|excluded| Node::Not(self.schema(excluded))));
        for (keyword, mode) in [("allOf", Mode::All), ("anyOf", Mode::Any), ("oneOf", Mode::One)] {
            nodes.extend(source[keyword].as_array().map(|branches| self.combined(mode, branches)));
        }

        let types = match &source["type"] {
            Value::String(name) => {
                nodes.push(self.typed(name, source));
                BTreeSet::from([name.as_str()])
            }
            Value::Array(written) => {
                let types = strings(&source["type"]);
                let mut branch = |name| {
                    let node = self.typed(name, source);
                    self.push(node, source)
                };
                let branches = types.iter().copied().map(&mut branch).collect();
                nodes.push(Node::Combined(Combined {
                    mode: Mode::Any,
                    branches,
                    single: written.len() == 1,
                    implied: false,
                }));
                types
            }
            _ => BTreeSet::new(),
        };
        for (name, always, old, modern) in IMPLIED_BY {
            let stated = types.contains(name) || (name == "number" && types.contains("integer"));
            let says_nothing = |keyword: &str| {
                self.modern
                    && matches!(keyword, "properties" | "patternProperties")
                    && members(&source[keyword]).next().is_none()
            };
            let mut keywords = always.iter().chain(if self.modern { modern } else { old });
            if !stated && keywords.any(|keyword| has(keyword) && !says_nothing(keyword)) {
                nodes.push(self.typed(name, source));
            }
        }
        parts.extend(nodes.into_iter().map(|node| self.push(node, source)));
        parts
    }

    fn combined(&mut self, mode: Mode, written: &'a [Value]) -> Node<'a> {
        let mut branches = Vec::new();
        for source in written.iter().collect::<IndexSet<_>>() {
            let id = self.schema(source);
            match &self.graph[id].node {
                // In the modern drafts the registry takes each kind of a branch as a branch.
                Node::Combined(parts) if self.modern && parts.implied => {
                    branches.extend(&parts.branches)
                }
                _ => branches.push(id),
            }
        }
        let single = written.len() == 1 && branches.len() == 1;
        Node::Combined(Combined { mode, branches, single, implied: false })
    }

    fn typed(&mut self, name: &str, source: &'a Value) -> Node<'a> {
        match name {
            "null" => Node::Null,
            "boolean" => Node::Boolean,
            "string" => Node::Text,
            "integer" | "number" => Node::Number { integer: name == "integer" },
            "object" => Node::Object(Box::new(self.object(source))),
            "array" => Node::Array(self.array(source)),
            _ => {
                self.graph.flaws.push(format!("`{name}` is not a JSON Schema type"));
                Node::Any
            }
        }
    }

    fn object(&mut self, source: &'a Value) -> Object<'a> {
        let keywords: &[_] = if self.modern {
            &["dependentRequired", "dependentSchemas"]
        } else {
            &["dependencies"]
        };
        let (lists, schemas): (Vec<_>, Vec<_>) = keywords
            .iter()
            .flat_map(|keyword| members(&source[keyword]))
            .partition(|(_, needs)| needs.is_array());
        Object {
            properties: self.named(members(&source["properties"])),
            patterns: self.named(members(&source["patternProperties"])),
            required: strings(&source["required"]),
            needs_properties: lists
                .into_iter()
                .map(|(name, needs)| (name, strings(needs)))
                .collect(),
            needs_schema: self.named(schemas.into_iter()),
            additional: self.additional(source.get("additionalProperties")),
            unevaluated: self.unevaluated(source.get("unevaluatedProperties")),
        }
    }

    fn array(&mut self, source: &'a Value) -> Array {
        let items = source.get("items");
        let prefix = source.get("prefixItems").filter(|_| self.modern);
        let (every, positions, additional) = match items {
            Some(Value::Array(_)) => (None, items, source.get("additionalItems")),
            _ if !self.modern => (items, None, source.get("additionalItems")),
            Some(Value::Object(_)) if prefix.is_none() => (items, None, None),
            _ => (None, prefix, items),
        };
        Array {
            every: every.map_or(Rest::Unstated, |every| Rest::Schema(self.schema(every))),
            positions: positions
                .and_then(Value::as_array)
                .into_iter()
                .flatten()
                .map(|item| self.schema(item))
                .collect(),
            additional: self.additional(additional),
            unevaluated: self.unevaluated(source.get("unevaluatedItems")),
        }
    }

    fn named(
        &mut self,
        members: impl Iterator<Item = (&'a str, &'a Value)>,
    ) -> IndexMap<&'a str, Id> {
        members.map(|(name, source)| (name, self.schema(source))).collect()
    }

    fn additional(&mut self, source: Option<&'a Value>) -> Rest {
        self.rest(source.filter(|source| **source != true))
    }

    fn unevaluated(&mut self, source: Option<&'a Value>) -> Rest {
        self.rest(source.filter(|_| self.modern))
    }

    fn rest(&mut self, source: Option<&'a Value>) -> Rest {
        match source {
            None => Rest::Unstated,
            Some(Value::Bool(false)) => Rest::Forbidden,
            Some(source) => Rest::Schema(self.schema(source)),
        }
    }
}

fn members(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value))
}

fn strings(list: &Value) -> BTreeSet<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

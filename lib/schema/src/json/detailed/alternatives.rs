//! Spells `$ref`, `allOf`, `anyOf`, `oneOf` and `if` out as alternatives, each a list of subschemas that all apply.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::json::{JsonSchema, Place, pointer_step};

/// Keywords that combine multiply their alternatives. Past this many, a further keyword counts as unknown.
const MAX_ALTERNATIVES: usize = 256;
const MAX_DEPTH: usize = 32;
/// How many subschemas are copied into alternatives for one value. References can double them at every step.
const MAX_WORK: usize = 20_000;
const ANNOTATIONS: [&str; 4] = ["description", "title", "$comment", "examples"];

#[derive(Clone)]
pub(super) struct Subschema<'a> {
    pub place: Place,
    pub json: &'a Value,
}

/// One way to satisfy a schema: the plain keywords of every part hold.
#[derive(Clone, Default)]
pub(super) struct Alternative<'a> {
    pub parts: Vec<Subschema<'a>>,
    /// The keywords that were not spelled out, with their digests.
    pub unknown: Vec<(&'static str, u64)>,
}

impl<'a> Subschema<'a> {
    /// The subschema under these keywords, names or indexes.
    pub fn at(&self, steps: &[&str]) -> Option<Self> {
        let pointer: String = steps.iter().copied().map(pointer_step).collect();
        let json = self.json.pointer(&pointer)?;
        let document = self.place.document.clone();
        Some(Self {
            place: Place { document, pointer: self.place.pointer.clone() + &pointer },
            json,
        })
    }

    /// The subschemas in the list under a keyword.
    pub fn each(&self, keyword: &str) -> Vec<Self> {
        let count = self.json[keyword].as_array().map_or(0, Vec::len);
        (0..count).filter_map(|index| self.at(&[keyword, &index.to_string()])).collect()
    }

    fn referenced(&self, schema: &'a JsonSchema) -> Option<Self> {
        let (place, json) =
            schema.resolve(&self.place.document, self.json.get("$ref")?.as_str()?)?;
        Some(Self { place, json })
    }

    /// What it refers to, if it says nothing else. So each use of a type gets the same name.
    pub fn followed(self, schema: &'a JsonSchema) -> Self {
        let only_refers = (self.json.as_object()).is_some_and(|all| {
            all.keys().all(|key| key == "$ref" || ANNOTATIONS.contains(&&**key))
        });
        self.referenced(schema).filter(|_| only_refers).unwrap_or(self)
    }

    /// Changes when the keyword does, or with none the whole subschema, or anything that it refers to. Annotations and the order of keys do not count.
    pub fn digest(&self, keyword: Option<&str>, schema: &JsonSchema) -> u64 {
        let start = keyword.map_or(self.json, |keyword| &self.json[keyword]);
        let mut pending = vec![(self.place.document.clone(), start)];
        let (mut seen, mut sum) = (HashSet::new(), 0_u64);
        while let Some((document, json)) = pending.pop() {
            let mut references = Vec::from_iter(json.as_str().filter(|_| keyword == Some("$ref")));
            sum = sum.wrapping_add(digest(json, &mut references));
            let targets = references.into_iter().filter_map(|it| schema.resolve(&document, it));
            let fresh = targets.filter(|(place, _)| seen.insert(place.clone()));
            pending.extend(fresh.map(|(place, json)| (place.document, json)));
        }
        sum
    }
}

fn digest<'a>(json: &'a Value, references: &mut Vec<&'a str>) -> u64 {
    let mut hasher = DefaultHasher::new();
    match json {
        Value::Array(items) => items.iter().for_each(|it| digest(it, references).hash(&mut hasher)),
        Value::Object(members) => {
            references.extend(members.get("$ref").and_then(Value::as_str));
            // Under `properties`, such a name is a field's, and its value an object.
            let kept = (members.iter())
                .filter(|(key, value)| value.is_object() || !ANNOTATIONS.contains(&key.as_str()));
            let mut entries: Vec<_> = kept.map(|(key, it)| (key, digest(it, references))).collect();
            entries.sort();
            entries.hash(&mut hasher);
        }
        plain => plain.to_string().hash(&mut hasher),
    }
    hasher.finish()
}

/// The alternatives of a value that satisfies all of the subschemas. None if no value can.
/// Also says how much work that was.
pub(super) fn of<'a>(
    schema: &'a JsonSchema,
    all: &[Subschema<'a>],
) -> (Vec<Alternative<'a>>, usize) {
    let mut expansion = Expansion { schema, open: Vec::new(), work: 0 };
    let alternatives = all.iter().fold(anything(), |so_far, next| {
        let factor = expansion.expand(next);
        expansion
            .product(&so_far, &factor)
            .unwrap_or_else(|| with_unknown(so_far, ("allOf", next.digest(None, schema))))
    });
    (alternatives, expansion.work)
}

struct Expansion<'a> {
    schema: &'a JsonSchema,
    /// The subschemas that are being spelled out, outermost first.
    open: Vec<Place>,
    work: usize,
}

impl<'a> Expansion<'a> {
    fn expand(&mut self, node: &Subschema<'a>) -> Vec<Alternative<'a>> {
        if *node.json == Value::Bool(false) {
            return Vec::new();
        }
        // A schema that is defined by itself adds nothing the second time round.
        if self.open.contains(&node.place) {
            return anything();
        }
        self.work += 1;
        self.open.push(node.place.clone());
        let mut all = vec![Alternative { parts: vec![node.clone()], unknown: Vec::new() }];
        for keyword in ["$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas", "dependencies"]
        {
            if node.json.get(keyword).is_none() {
                continue;
            }
            let has_room = self.open.len() < MAX_DEPTH && self.work < MAX_WORK;
            let factors = has_room.then(|| self.factors(node, keyword)).flatten();
            let combined = factors.and_then(|factors| {
                factors.iter().try_fold(all.clone(), |so_far, factor| self.product(&so_far, factor))
            });
            all = combined.unwrap_or_else(|| {
                let related = if keyword == "if" { &["then", "else"][..] } else { &[] };
                let digests =
                    related.iter().chain([&keyword]).map(|&it| node.digest(Some(it), self.schema));
                with_unknown(all, (keyword, digests.fold(0, u64::wrapping_add)))
            });
        }
        self.open.pop();
        all
    }

    fn product(
        &mut self,
        left: &[Alternative<'a>],
        right: &[Alternative<'a>],
    ) -> Option<Vec<Alternative<'a>>> {
        let is_plain = left.len() == 1 || right.len() == 1;
        let all = (is_plain || self.work < MAX_WORK).then(|| product(left, right))?;
        self.work +=
            all.as_ref().map_or(MAX_WORK / 8, |all| all.iter().map(|it| it.parts.len()).sum());
        all
    }

    /// Lists of alternatives, of each of which one must hold. `None` if the keyword cannot be followed.
    fn factors(
        &mut self,
        node: &Subschema<'a>,
        keyword: &str,
    ) -> Option<Vec<Vec<Alternative<'a>>>> {
        Some(match keyword {
            "$ref" => vec![self.expand(&node.referenced(self.schema)?)],
            "allOf" => node.each(keyword).iter().map(|part| self.expand(part)).collect(),
            "anyOf" | "oneOf" => {
                vec![node.each(keyword).iter().flat_map(|branch| self.expand(branch)).collect()]
            }
            "if" => {
                let [test, then, otherwise] = ["if", "then", "else"]
                    .map(|name| node.at(&[name]).map_or_else(anything, |it| self.expand(&it)));
                vec![[self.product(&test, &then)?, otherwise].concat()]
            }
            _ => {
                let names = node.json[keyword].as_object()?.keys();
                let schemas =
                    names.map(|name| node.at(&[keyword, name]).filter(|it| !it.json.is_array()));
                let schemas = schemas.collect::<Option<Vec<_>>>()?;
                schemas.iter().map(|it| [self.expand(it), anything()].concat()).collect()
            }
        })
    }
}

fn anything<'a>() -> Vec<Alternative<'a>> {
    vec![Alternative::default()]
}

fn with_unknown<'a>(
    mut all: Vec<Alternative<'a>>,
    unknown: (&'static str, u64),
) -> Vec<Alternative<'a>> {
    all.iter_mut().for_each(|alternative| alternative.unknown.push(unknown));
    all
}

/// `None` if there would be too many.
fn product<'a>(
    left: &[Alternative<'a>],
    right: &[Alternative<'a>],
) -> Option<Vec<Alternative<'a>>> {
    let most = MAX_ALTERNATIVES.max(left.len()).max(right.len());
    let pairs = left.iter().flat_map(|one| right.iter().map(move |other| (one, other)));
    let joined =
        pairs.filter(|(one, other)| !exclude_each_other(one, other)).map(|(one, other)| {
            Alternative {
                parts: [&one.parts[..], &other.parts].concat(),
                unknown: [&one.unknown[..], &other.unknown].concat(),
            }
        });
    Some(joined.take(most + 1).collect::<Vec<_>>()).filter(|all| all.len() <= most)
}

/// Whether they give one property different constants. So a chain of `if`s on a type field adds up, and does not multiply.
fn exclude_each_other(one: &Alternative<'_>, other: &Alternative<'_>) -> bool {
    let properties = other.parts.iter().filter_map(|part| part.json["properties"].as_object());
    properties.flatten().any(|(name, property)| {
        property.get("const").is_some_and(|constant| {
            let mut theirs =
                one.parts.iter().filter_map(|it| it.json["properties"][name].get("const"));
            theirs.any(|it| it != constant)
        })
    })
}

//! Reads a tree as a Rust type, and finds every unknown field and wrong type on the way.
//!
//! Serde stops at its first error, so each failed field is noted and the reading starts again without it.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashSet},
};

use penstock_rules::{closest, did_you_mean};
use serde::{
    Deserializer,
    de::{
        DeserializeOwned, DeserializeSeed, Error, IntoDeserializer, MapAccess, SeqAccess,
        Unexpected, Visitor, value::MapAccessDeserializer,
    },
    forward_to_deserialize_any,
};

use super::{
    mistake::Mistake,
    tree::{Member, Node, Tree},
};
use crate::Problems;

const MAX_ATTEMPTS: usize = 200;

/// The value comes back if unknown fields are all that is wrong, so that later checks can add their findings.
pub(super) fn read<T: DeserializeOwned>(
    node: &Node,
    field: &str,
    problems: &mut Problems,
) -> Option<T> {
    let mut findings = Findings::default();
    let mut value = None;
    for _ in 0..MAX_ATTEMPTS {
        let mistake =
            match T::deserialize(Reader { node, field: field.into(), findings: &findings }) {
                Ok(read) => {
                    value = Some(read).filter(|_| findings.failed.is_empty());
                    break;
                }
                Err(mistake) => mistake,
            };
        let at = mistake.field.unwrap_or_else(|| field.into());
        if !mistake.missing.is_some_and(|name| findings.explain_absence_of(&child(&at, name))) {
            problems.add(&at, mistake.message);
        }
        if at == field {
            break;
        }
        findings.failed.insert(at);
    }
    for (field, message) in findings.unknown.into_inner() {
        problems.add(field, message);
    }
    value
}

#[derive(Default)]
struct Findings {
    failed: HashSet<String>,
    unknown: RefCell<BTreeMap<String, String>>,
    /// The fields that unknown ones were probably meant to be.
    meant: RefCell<HashSet<String>>,
}

impl Findings {
    fn explain_absence_of(&self, field: &str) -> bool {
        self.failed.contains(field) || self.meant.borrow().contains(field)
    }

    fn note_unknown(&self, parent: &str, name: &str, known: &[&str]) {
        let hint = match closest(name, known.iter().copied()) {
            Some(meant) => {
                self.meant.borrow_mut().insert(child(parent, meant));
                did_you_mean(name, [meant])
            }
            None if known.is_empty() => String::new(),
            None => format!("; the fields here are {}", known.join(", ")),
        };
        self.unknown.borrow_mut().insert(child(parent, name), format!("unknown field{hint}"));
    }
}

fn child(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.into() } else { format!("{parent}.{name}") }
}

struct Reader<'a> {
    node: &'a Node,
    field: String,
    findings: &'a Findings,
}

impl<'a> Reader<'a> {
    fn inner(&self, node: &'a Node, field: String) -> Option<Self> {
        (!self.findings.failed.contains(&field)).then_some(Self {
            node,
            field,
            findings: self.findings,
        })
    }

    fn members(&self, members: impl Iterator<Item = &'a Member>) -> Members<'a> {
        let readers = members.filter_map(|(key, node)| {
            Some((&*key.value, self.inner(node, child(&self.field, &key.value))?))
        });
        Members { rest: readers.collect::<Vec<_>>().into_iter(), value: None }
    }

    fn read<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Mistake> {
        let field = self.field.clone();
        seed.deserialize(self).map_err(|mistake| mistake.within(&field))
    }
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Mistake;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match &self.node.value {
            Tree::Null => visitor.visit_unit(),
            Tree::Bool(value) => visitor.visit_bool(*value),
            Tree::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(number), _) => visitor.visit_u64(number),
                (_, Some(number)) => visitor.visit_i64(number),
                _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
            },
            Tree::Text(text) => visitor.visit_str(text),
            Tree::List(items) => {
                let readers = items.iter().zip(0..).filter_map(|(node, index)| {
                    self.inner(node, format!("{}[{index}]", self.field))
                });
                visitor.visit_seq(Items(readers.collect::<Vec<_>>().into_iter()))
            }
            Tree::Map(members) => visitor.visit_map(self.members(members.iter())),
        }
    }

    /// `kubectl` reads YAML 1.1, where these words are booleans.
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        let Tree::Text(word) = &self.node.value else { return self.deserialize_any(visitor) };
        match &*word.to_ascii_lowercase() {
            "yes" | "on" => visitor.visit_bool(true),
            "no" | "off" => visitor.visit_bool(false),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match self.node.value {
            Tree::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        let members = match &self.node.value {
            Tree::Map(members) => members,
            // Serde would take a list's items for the fields, in order.
            Tree::List(_) => return Err(Mistake::invalid_type(Unexpected::Seq, &visitor)),
            _ => return self.deserialize_any(visitor),
        };
        let given = members.iter().filter(|(key, node)| {
            let name = key.value.as_str();
            let names_the_type = self.field.is_empty() && matches!(name, "apiVersion" | "kind");
            if !known.contains(&name) && !names_the_type {
                self.findings.note_unknown(&self.field, name, known);
            }
            // The API server drops a field that is null.
            known.contains(&name) && !matches!(node.value, Tree::Null)
        });
        visitor.visit_map(self.members(given))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        match &self.node.value {
            Tree::Text(text) => visitor.visit_enum(text.as_str().into_deserializer()),
            Tree::Map(members) if members.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(self.members(members.iter())))
            }
            _ => Err(Mistake::unknown_variant("", variants)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map identifier
    }
}

struct Items<'a>(std::vec::IntoIter<Reader<'a>>);

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = Mistake;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Mistake> {
        self.0.next().map(|item| item.read(seed)).transpose()
    }
}

struct Members<'a> {
    rest: std::vec::IntoIter<(&'a str, Reader<'a>)>,
    value: Option<Reader<'a>>,
}

impl<'de> MapAccess<'de> for Members<'_> {
    type Error = Mistake;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Mistake> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        let field = &self.value.insert(value).field;
        seed.deserialize(key.into_deserializer())
            .map(Some)
            .map_err(|mistake: Mistake| mistake.within(field))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Mistake> {
        self.value.take().ok_or_else(|| Mistake::custom("a value has no key"))?.read(seed)
    }
}

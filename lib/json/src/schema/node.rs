//! A [`Document`] as the `jsonschema` crate reads it.

use std::borrow::Cow;

use jsonschema::JsonType;
use jsonschema::json::{self as library, Array, Node as _, NodeIdentity, Object, cmp};
use serde_json::{Number, Value};

use super::Unchecked;
use super::document::Document;
use super::meter::{spend_on_error, spend_steps, stop};
use crate::write_text;

/// About what an error takes, with its way through the schema.
const BYTES_PER_ERROR: usize = 1024;
/// An error quotes no value that is longer.
const MAX_QUOTED_BYTES: usize = 1024;

/// JSON text with an index of its values.
pub struct Indexed;

#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document<'a>,
    token: usize,
}

/// An array's items, or an object's names and values in turn.
#[derive(Clone, Copy)]
pub struct Contents<'a> {
    next: Node<'a>,
    end: usize,
}

#[derive(Clone, Copy)]
pub struct Members<'a>(Contents<'a>);

impl Document<'_> {
    pub(super) fn root(&self) -> Node<'_> {
        Node { document: self, token: 0 }
    }
}

impl library::Json for Indexed {
    type Node<'a> = Node<'a>;
    type PreparedKey = String;
    type StringBuffer = Vec<u8>;

    // A look-up is itself a pass over the members, so one pass for all of them is always cheaper.
    const KEYS_PER_LOOKUP: usize = 1 << 16;
    const MEMBERS_PER_PROPERTY: usize = 1 << 16;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>(json: &mut Vec<u8>, text: &str, read: impl FnOnce(Node<'_>) -> T) -> T {
        json.clear();
        write_text(text, json);
        let document = Document::index(json).unwrap_or_else(|reason| stop(reason));
        read(document.root())
    }
}

impl<'a> Node<'a> {
    #[inline]
    fn json(self) -> &'a str {
        spend_steps(1);
        self.document.json(self.token)
    }

    #[inline]
    fn text(self) -> Cow<'a, str> {
        spend_steps(self.json().len() / 16);
        self.document.text(self.token)
    }

    #[inline]
    fn contents(self) -> Contents<'a> {
        let end = self.document.after(self.token);
        Contents { next: Self { token: self.token + 1, ..self }, end }
    }

    /// Appends bytes that are the same for two values if and only if JSON Schema holds them equal.
    fn write_canonical(self, out: &mut Vec<u8>) {
        if let Some(members) = self.as_object() {
            let mut members: Vec<_> = members.collect();
            members.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            out.push(b'{');
            for (name, value) in members {
                write_text(&name, out);
                value.write_canonical(out);
            }
            out.push(b'}');
        } else if let Some(items) = self.as_array() {
            out.push(b'[');
            items.for_each(|item| item.write_canonical(out));
            out.push(b']');
        } else if let Some(text) = self.as_string() {
            write_text(&text, out);
        } else if let Some(number) = self.as_number() {
            let is_whole = |float: &f64| float.fract() == 0.0 && float.abs() < 1e20;
            let whole = number.as_i128().or(number.as_f64().filter(is_whole).map(|it| it as i128));
            out.extend(whole.map_or_else(|| number.to_string(), |it| it.to_string()).bytes());
            out.push(b',');
        } else {
            out.extend(self.json().bytes());
        }
    }
}

impl<'a> library::Node<'a, Indexed> for Node<'a> {
    type Object = Members<'a>;
    type Array = Contents<'a>;
    type Number = Number;

    #[inline]
    fn json_type(&self) -> JsonType {
        match self.json().as_bytes().first() {
            Some(b'{') => JsonType::Object,
            Some(b'[') => JsonType::Array,
            Some(b'"') => JsonType::String,
            Some(b't' | b'f') => JsonType::Boolean,
            Some(b'n') | None => JsonType::Null,
            Some(_) => JsonType::Number,
        }
    }

    fn as_object(&self) -> Option<Members<'a>> {
        (self.json_type() == JsonType::Object).then(|| Members(self.contents()))
    }

    fn as_array(&self) -> Option<Contents<'a>> {
        (self.json_type() == JsonType::Array).then(|| self.contents())
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.is_string().then(|| self.text())
    }

    fn as_number(&self) -> Option<Number> {
        self.is_number().then(|| {
            spend_steps(self.json().len() / 16);
            self.json().parse().unwrap_or_else(|_| stop(Unchecked::HugeNumber))
        })
    }

    fn as_boolean(&self) -> Option<bool> {
        (self.json_type() == JsonType::Boolean).then(|| self.json() == "true")
    }

    fn is_null(&self) -> bool {
        self.json_type() == JsonType::Null
    }

    fn is_number(&self) -> bool {
        self.json_type() == JsonType::Number
    }

    fn equals_value(&self, expected: &Value) -> bool {
        match expected {
            Value::Null => self.is_null(),
            Value::Bool(expected) => self.as_boolean() == Some(*expected),
            Value::Number(_) => self.as_number().is_some_and(|it| cmp::equal(&it.into(), expected)),
            Value::String(expected) => self.as_string().is_some_and(|text| text == *expected),
            Value::Array(expected) => self.as_array().is_some_and(|items| {
                items.count() == expected.len()
                    && items.zip(expected).all(|(a, b)| a.equals_value(b))
            }),
            Value::Object(expected) => self.as_object().is_some_and(|mut members| {
                members.count() == expected.len()
                    && members
                        .all(|(name, a)| expected.get(&*name).is_some_and(|b| a.equals_value(b)))
            }),
        }
    }

    /// The library calls this once for each error, and for nothing else. An error also holds its place, and perhaps a
    /// copy of each of the object's names.
    fn to_value(&self) -> Cow<'a, Value> {
        let names = self.as_object().into_iter().flatten();
        let names: usize = names.map(|(name, _)| size_of::<String>() + name.len()).sum();
        let quoted = Some(self.json()).filter(|json| json.len() <= MAX_QUOTED_BYTES);
        let tree = quoted.map_or(0, |_| self.document.after(self.token) - self.token) * 128;
        spend_on_error(BYTES_PER_ERROR + self.document.longest_pointer + names + tree);
        let quoted = quoted.and_then(|json| serde_json::from_str(json).ok());
        Cow::Owned(quoted.unwrap_or_else(|| "...".into()))
    }

    fn identity(&self) -> Option<NodeIdentity> {
        spend_steps(1);
        Some(NodeIdentity::new(std::ptr::from_ref(&self.document.tokens[self.token]).addr()))
    }
}

impl<'a> Iterator for Contents<'a> {
    type Item = Node<'a>;

    #[inline]
    fn next(&mut self) -> Option<Node<'a>> {
        spend_steps(1);
        let node = Some(self.next).filter(|node| node.token < self.end)?;
        self.next.token = node.document.after(node.token);
        Some(node)
    }
}

impl<'a> Array<'a, Indexed> for Contents<'a> {
    type Node = Node<'a>;
    type ElementsIter = Self;

    fn len(&self) -> usize {
        self.count()
    }

    fn elements(&self) -> Self {
        *self
    }

    fn is_unique(&self) -> bool {
        let (mut bytes, mut items) = (Vec::new(), Vec::new());
        for item in *self {
            let start = bytes.len();
            item.write_canonical(&mut bytes);
            items.push(start..bytes.len());
        }
        items.sort_unstable_by_key(|item| &bytes[item.clone()]);
        items.windows(2).all(|pair| bytes[pair[0].clone()] != bytes[pair[1].clone()])
    }
}

impl<'a> Iterator for Members<'a> {
    type Item = (Cow<'a, str>, Node<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (name, value) = (self.0.next()?, self.0.next()?);
            if !name.json().is_empty() {
                return Some((name.text(), value));
            }
        }
    }
}

impl<'a> Object<'a, Indexed> for Members<'a> {
    type Node = Node<'a>;
    type MemberName = Cow<'a, str>;
    type MembersIter = Self;

    fn len(&self) -> usize {
        self.count()
    }

    fn get(&self, key: &String) -> Option<Node<'a>> {
        let Node { document, token: first } = self.0.next;
        let Some(names) = document.names_like(first - 1, key) else {
            return self.members().find(|(name, _)| name == key).map(|(_, value)| value);
        };
        let mut names = names.map(|token| Node { document, token });
        let name = names.find(|name| !name.json().is_empty() && name.text() == *key)?;
        Some(Node { document, token: document.after(name.token) })
    }

    fn members(&self) -> Self {
        *self
    }
}

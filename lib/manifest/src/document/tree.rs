//! YAML as a tree whose every node knows its line and column.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Number;
use serde_saphyr::{
    Location, NonFiniteFloatPolicy, Spanned, Tagged, UserMessageFormatter, budget, options,
};

#[derive(Clone)]
pub(crate) struct Node {
    pub value: Tree,
    /// Where it is used, which for an alias is not where it is `defined`.
    referenced: Location,
    defined: Location,
    /// It began with an unquoted `!`, which YAML takes for a tag and leaves out of the value.
    has_local_tag: bool,
}

pub(crate) type Member = (Spanned<String>, Node);

#[derive(Clone)]
pub(crate) enum Tree {
    Null,
    Bool(bool),
    Number(Number),
    Text(String),
    List(Vec<Node>),
    Map(Vec<Member>),
}

/// The documents of a text, or the place and cause of its syntax error.
pub(crate) fn parse(text: &str) -> Result<Vec<Node>, (Location, String)> {
    let options = options! {
        // The defaults are too tight for a rendered cluster or a registry's dump.
        budget: budget! { max_documents: 100_000, max_nodes: 4_000_000, max_events: 8_000_000 },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 200_000 },
        // Else the country code NO is false.
        strict_booleans: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        emit_comments: false,
        // A snippet could show a Secret.
        with_snippet: false,
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let message = error.render_with_formatter(&UserMessageFormatter);
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let location = error.location().unwrap_or(Location::UNKNOWN);
        (location, format!("invalid YAML: {cause}{}", syntax_hint(text, location.line() as usize)))
    })
}

/// The likely fix for a syntax error in a line, counted from 1.
fn syntax_hint(text: &str, number: usize) -> &'static str {
    let line = |number: usize| {
        number.checked_sub(1).and_then(|index| text.lines().nth(index)).unwrap_or_default()
    };
    let (before, line) = (line(number.saturating_sub(1)), line(number));
    let (key, value) = line.trim_start_matches([' ', '-']).split_once(':').unwrap_or_default();
    let is_expression =
        ["filter", "when", "expect", "expression"].contains(&key) || key.ends_with("Expression");
    let value = value.trim();
    // It comes with text that is copied from a web page, and looks like any other space.
    if before.contains('\u{a0}') || line.contains('\u{a0}') {
        "; replace the no-break space near here"
    } else if line.starts_with("apiVersion:") {
        "; put a line of `---` between resources"
    } else if is_expression && needs_quotes(value) {
        "; put the whole expression in quotes"
    } else {
        ""
    }
}

/// Whether YAML would take a part of this CEL for its own syntax.
fn needs_quotes(expression: &str) -> bool {
    match expression.chars().next() {
        Some(quote @ ('"' | '\'')) => !expression.ends_with(quote),
        Some('!' | '[') => true,
        // Under a PipeTest's `expect`, this is a map.
        Some('{') | None => false,
        Some(_) => expression.contains(": "),
    }
}

/// The field path of each value that began with an unquoted `!`.
pub(crate) fn local_tags(node: &Node, field: &str, found: &mut Vec<String>) {
    if node.has_local_tag {
        found.push(field.trim_start_matches('.').into());
    }
    match &node.value {
        Tree::List(items) => {
            for (index, item) in items.iter().enumerate() {
                local_tags(item, &format!("{field}[{index}]"), found);
            }
        }
        Tree::Map(members) => {
            for (key, value) in members {
                local_tags(value, &format!("{field}.{}", key.value), found);
            }
        }
        _ => {}
    }
}

/// Follows a field path as far as it leads. Gives the place reached, and the node if that is the path's end.
pub(crate) fn follow<'a>(root: &'a Node, field: &str) -> (Location, Option<&'a Node>) {
    let (mut place, mut node, mut rest) = (root.referenced, root, field);
    while !rest.is_empty() {
        let Some(step) = step(node, rest) else { return (place, None) };
        (place, node, rest) = step;
    }
    (place, Some(node))
}

fn step<'a, 'p>(node: &'a Node, path: &'p str) -> Option<(Location, &'a Node, &'p str)> {
    match &node.value {
        Tree::List(items) => {
            let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
            let item = items.get(index.parse::<usize>().ok()?)?;
            Some((item.referenced, item, rest))
        }
        // A key may hold dots itself, so the longest that fits is the one meant.
        Tree::Map(members) => {
            let path = path.strip_prefix('.').unwrap_or(path);
            members
                .iter()
                .filter_map(|(key, node)| {
                    Some((key.referenced, node, path.strip_prefix(&key.value)?))
                })
                .filter(|(_, _, rest)| rest.is_empty() || rest.starts_with(['.', '[']))
                .min_by_key(|(_, _, rest)| rest.len())
        }
        _ => None,
    }
}

/// Writes a node as JSON. A number keeps the digits that `source` has for it, which a double could not hold.
pub(crate) fn write_json(node: &Node, source: &str, out: &mut String) {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    match &node.value {
        Tree::Null => out.push_str("null"),
        Tree::Bool(value) => out.push_str(&value.to_string()),
        Tree::Number(number) => match typed(node, source) {
            Some(digits) if digits.parse::<Number>().is_ok() => out.push_str(digits),
            // A postcode or a phone number, which as a number would lose its start.
            Some(text) if matches!(text.as_bytes(), [b'0' | b'+', b'0'..=b'9', ..]) => {
                out.push_str(&quoted(text))
            }
            _ => out.push_str(&number.to_string()),
        },
        // The parser gives a number that is beyond a double's range as this text.
        Tree::Text(text)
            if text.ends_with(".inf")
                && let Some(digits) =
                    typed(node, source).filter(|it| it.parse::<f64>().is_ok()) =>
        {
            out.push_str(digits)
        }
        Tree::Text(text) => out.push_str(&quoted(text)),
        Tree::List(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index > 0 { "," } else { "" });
                write_json(item, source, out);
            }
            out.push(']');
        }
        Tree::Map(members) => {
            out.push('{');
            for (index, (key, value)) in members.iter().enumerate() {
                out.push_str(if index > 0 { "," } else { "" });
                out.push_str(&quoted(&key.value));
                out.push(':');
                write_json(value, source, out);
            }
            out.push('}');
        }
    }
}

fn typed<'a>(node: &Node, source: &'a str) -> Option<&'a str> {
    let span = node.defined.span();
    let start = span.byte_offset()? as usize;
    source.get(start..start + span.byte_len()? as usize)
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value: Tagged(value, tag), referenced, defined, .. } =
            Spanned::<Tagged<Tree>>::deserialize(deserializer)?;
        Ok(Self {
            value,
            referenced,
            defined,
            has_local_tag: tag.is_some_and(|tag| tag.starts_with('!')),
        })
    }
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TreeVisitor)
    }
}

struct TreeVisitor;

impl<'de> Visitor<'de> for TreeVisitor {
    type Value = Tree;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Tree, E> {
        Ok(Tree::Null)
    }

    fn visit_none<E>(self) -> Result<Tree, E> {
        Ok(Tree::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Tree, E> {
        Ok(Tree::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Tree, E> {
        Ok(Tree::Number(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Tree, E> {
        Ok(Tree::Number(value.into()))
    }

    fn visit_i128<E: serde::de::Error>(self, value: i128) -> Result<Tree, E> {
        self.visit_f64(value as f64)
    }

    fn visit_u128<E: serde::de::Error>(self, value: u128) -> Result<Tree, E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Tree, E> {
        Ok(Number::from_f64(value).map_or(Tree::Null, Tree::Number))
    }

    fn visit_str<E>(self, value: &str) -> Result<Tree, E> {
        Ok(Tree::Text(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Tree, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Tree::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Tree, A::Error> {
        std::iter::from_fn(|| members.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Tree::Map)
    }
}

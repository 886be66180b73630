//! Which of a Protobuf schema's messages a reader gets.

use std::sync::Arc;

use penstock_schema::{JsonStyle, Schema, Shape};

use super::Reader;
use crate::fields::outermost;

/// Full names. For another format, the one `None`.
pub(crate) struct Messages {
    pub likely: Vec<Option<String>>,
    /// Those that others contain, and that have as many of the reader's fields.
    pub possible: Vec<String>,
}

impl Reader<'_> {
    /// Without a `messageType`, those that no other contains; or the first, if that has more of the reader's fields.
    pub fn messages(&self, schema: &Schema) -> Messages {
        let only = |message| Messages { likely: vec![message], possible: Vec::new() };
        let Schema::Protobuf(protobuf) = schema else { return only(None) };
        if let Some(named) = self.message_type.and_then(|name| protobuf.message_named(name)) {
            return only(Some(named.full_name().into()));
        }
        let outermost = outermost(protobuf);
        let top_level = protobuf.indexed_messages().into_iter().filter(|(at, _)| at.len() == 1);
        let top_level: Vec<String> = top_level.map(|(_, it)| it.full_name().into()).collect();
        if top_level.len() == outermost.len() || !self.has_needs() {
            return Messages {
                likely: outermost.into_iter().map(Some).collect(),
                possible: Vec::new(),
            };
        }
        let fit = |name: &String| self.read_as(schema, Some(name.clone())).rules.fit();
        let best = outermost.iter().map(fit).max().unwrap_or(0);
        let contained = top_level.iter().filter(|name| !outermost.contains(name));
        let contained: Vec<_> = contained.map(|name| (name, fit(name))).collect();
        let (likely, best) = match contained.first() {
            Some(&(first, fit)) if *first == top_level[0] && fit > best => {
                (vec![first.clone()], fit)
            }
            _ => (outermost, best),
        };
        let possible =
            contained.iter().filter(|(name, fit)| *fit >= best.max(1) && !likely.contains(name));
        let possible = possible.map(|(name, _)| (*name).clone()).collect();
        Messages { likely: likely.into_iter().map(Some).collect(), possible }
    }
}

pub(super) fn successor(schema: &Schema, message: Option<String>) -> Option<String> {
    let Schema::Protobuf(protobuf) = schema else { return None };
    let same = message.and_then(|name| protobuf.message_named(&name));
    same.map(|it| it.full_name().into()).or_else(|| outermost(protobuf).into_iter().next())
}

/// As the decoder has it.
pub(super) fn shape(schema: &Schema, message: Option<&str>, style: JsonStyle) -> Arc<Shape> {
    match (schema, message) {
        (Schema::Protobuf(protobuf), Some(name)) if let Some(it) = protobuf.message_named(name) => {
            protobuf.shape(&it, style)
        }
        _ => schema.shape(style),
    }
}

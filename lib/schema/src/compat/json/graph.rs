//! JSON Schemas as the registry sees them: a graph in which each node is of one kind.

use std::collections::BTreeSet;
use std::ops::Index;

use indexmap::IndexMap;
use serde_json::Value;

pub(super) type Id = usize;

#[derive(Default)]
pub(super) struct Graph<'a> {
    pub(super) entries: Vec<Entry<'a>>,
    /// What a registry would refuse to parse.
    pub(super) flaws: Vec<String>,
}

pub(super) struct Entry<'a> {
    pub(super) node: Node<'a>,
    pub(super) source: &'a Value,
    /// Draft 2019-09 or later.
    pub(super) modern: bool,
    pub(super) has_default: bool,
}

pub(super) enum Node<'a> {
    Any,
    Never,
    Ref(Option<Id>),
    Null,
    Boolean,
    Text,
    Number { integer: bool },
    Enum,
    Const,
    Conditional,
    Not(Id),
    Combined(Combined),
    Object(Box<Object<'a>>),
    Array(Array),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    All,
    Any,
    One,
}

pub(super) struct Combined {
    pub(super) mode: Mode,
    /// Without repeats.
    pub(super) branches: Vec<Id>,
    /// Whether just one branch was written.
    pub(super) single: bool,
    /// Whether it stands for several kinds in one schema object.
    pub(super) implied: bool,
}

/// A keyword that governs members beyond the named ones.
#[derive(Clone, Copy)]
pub(super) enum Rest {
    Unstated,
    Forbidden,
    Schema(Id),
}

pub(super) struct Object<'a> {
    pub(super) properties: IndexMap<&'a str, Id>,
    pub(super) patterns: IndexMap<&'a str, Id>,
    pub(super) required: BTreeSet<&'a str>,
    pub(super) needs_properties: IndexMap<&'a str, BTreeSet<&'a str>>,
    pub(super) needs_schema: IndexMap<&'a str, Id>,
    pub(super) additional: Rest,
    pub(super) unevaluated: Rest,
}

pub(super) struct Array {
    pub(super) every: Rest,
    pub(super) positions: Vec<Id>,
    pub(super) additional: Rest,
    pub(super) unevaluated: Rest,
}

impl Graph<'_> {
    /// One step only, as in the registry.
    pub(super) fn follow(&self, id: Id) -> Id {
        match self[id].node {
            Node::Ref(Some(target)) => target,
            _ => id,
        }
    }

    pub(super) fn describe(&self, id: Id) -> String {
        let Node::Combined(combined) = &self[id].node else { return self[id].node.name().into() };
        let names: Vec<_> =
            combined.branches.iter().map(|&id| self[self.follow(id)].node.name()).collect();
        format!("{}({})", self[id].node.name(), names.join(", "))
    }
}

impl<'a> Index<Id> for Graph<'a> {
    type Output = Entry<'a>;

    fn index(&self, id: Id) -> &Entry<'a> {
        &self.entries[id]
    }
}

impl Entry<'_> {
    /// Kafka Connect has written bytes under more than one type, and the registry lets those pass.
    pub(super) fn holds_bytes(&self) -> bool {
        self.source["connect.type"] == "bytes"
    }
}

impl Node<'_> {
    pub(super) fn same_kind(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Any => "any value",
            Self::Never => "no value",
            Self::Ref(_) => "$ref",
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Text => "string",
            Self::Number { integer: true } => "integer",
            Self::Number { integer: false } => "number",
            Self::Enum => "enum",
            Self::Const => "const",
            Self::Conditional => "if",
            Self::Not(_) => "not",
            Self::Combined(Combined { mode: Mode::All, .. }) => "allOf",
            Self::Combined(Combined { mode: Mode::Any, .. }) => "anyOf",
            Self::Combined(Combined { mode: Mode::One, .. }) => "oneOf",
            Self::Object(_) => "object",
            Self::Array(_) => "array",
        }
    }
}

//! Lowers a graph of named types, which may have cycles, to a finite tree of shapes.
//!
//! A link never points back into its own tree, which would leak a cycle of `Arc`s. It points into the next
//! *generation*: the linked types lowered afresh, when one of them is first asked for.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::{Kind, Shape};

/// Named types nested deeper than this become links.
const MAX_NAMED_DEPTH: usize = 32;
/// Once a tree would show this many nodes to a walk, a type that was spelled out before becomes a link.
/// Without it, thirty types that each use the next one twice would make a walk of a billion nodes.
const MAX_NODES: usize = 50_000;
/// Text counts too, since each nullable use of a type copies it.
const TEXT_BYTES_PER_NODE: usize = 512;

/// A schema's named types.
pub(crate) trait Lower: Send + Sync {
    /// Spells out one type, calling [`Builder::named`] for each named type in it.
    fn lower(&self, name: &str, builder: &mut Builder) -> Arc<Shape>;
}

#[derive(Clone)]
pub struct Link {
    name: String,
    generation: Arc<Generation>,
}

struct Generation {
    types: Arc<dyn Lower>,
    linked: OnceLock<BTreeSet<String>>,
    shapes: OnceLock<HashMap<String, Arc<Shape>>>,
}

impl Link {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type that this link stands for, which is never a link itself.
    pub fn target(&self) -> &Arc<Shape> {
        let Generation { types, linked, shapes } = &*self.generation;
        let shapes = shapes.get_or_init(|| {
            Builder::build(types.clone(), |builder| {
                linked
                    .get()
                    .into_iter()
                    .flatten()
                    .map(|name| (name.clone(), builder.link_target(name)))
                    .collect()
            })
        });
        &shapes[&self.name]
    }
}

impl PartialEq for Link {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

pub(crate) struct Builder {
    next: Arc<Generation>,
    linked: BTreeSet<String>,
    open: HashSet<String>,
    done: HashMap<String, Lowered>,
    nodes: usize,
    deepest: usize,
}

struct Lowered {
    shape: Arc<Shape>,
    nodes: usize,
    height: usize,
}

impl Builder {
    pub(crate) fn build<T>(types: Arc<dyn Lower>, root: impl FnOnce(&mut Self) -> T) -> T {
        let next = Arc::new(Generation { types, linked: OnceLock::new(), shapes: OnceLock::new() });
        let mut builder = Self {
            next,
            linked: BTreeSet::new(),
            open: HashSet::new(),
            done: HashMap::new(),
            nodes: 0,
            deepest: 0,
        };
        let built = root(&mut builder);
        builder.next.linked.get_or_init(|| builder.linked);
        built
    }

    /// The shape of a named type: spelled out if that is finite and small enough, else a link.
    pub(crate) fn named(&mut self, name: &str) -> Arc<Shape> {
        let depth = self.open.len();
        match self.done.get(name) {
            Some(done)
                if self.nodes + done.nodes <= MAX_NODES
                    && depth + done.height <= MAX_NAMED_DEPTH =>
            {
                self.nodes += done.nodes;
                self.deepest = self.deepest.max(depth + done.height);
                done.shape.clone()
            }
            None if depth < MAX_NAMED_DEPTH && !self.open.contains(name) => self.spell_out(name),
            _ => {
                self.linked.insert(name.to_owned());
                Shape::of(Kind::Link(Link { name: name.to_owned(), generation: self.next.clone() }))
            }
        }
    }

    /// Counts the members of a record or union towards the size of the tree.
    pub(crate) fn count(&mut self, members: usize) {
        self.nodes += members;
    }

    fn spell_out(&mut self, name: &str) -> Arc<Shape> {
        let (depth, nodes_before) = (self.open.len(), self.nodes);
        let deepest_before = std::mem::replace(&mut self.deepest, depth + 1);
        self.open.insert(name.to_owned());
        let shape = self.next.types.clone().lower(name, self);
        self.open.remove(name);
        self.nodes += text_bytes(&shape) / TEXT_BYTES_PER_NODE;
        let lowered = Lowered {
            shape: shape.clone(),
            nodes: self.nodes - nodes_before,
            height: self.deepest - depth,
        };
        self.done.insert(name.to_owned(), lowered);
        self.deepest = self.deepest.max(deepest_before);
        shape
    }

    fn link_target(&mut self, name: &str) -> Arc<Shape> {
        self.nodes = 0;
        let shape = self
            .done
            .get(name)
            .map(|done| done.shape.clone())
            .unwrap_or_else(|| self.spell_out(name));
        // A JSON Schema can be defined as nothing but itself, or as one of its own alternatives.
        let is_link = |shape: &Shape| matches!(shape.kind, Kind::Link(_));
        match &shape.kind {
            Kind::Link(_) => Shape::of(Kind::Any),
            Kind::Union(branches) if branches.iter().any(|branch| is_link(branch)) => {
                Shape::of(Kind::Any)
            }
            _ => shape,
        }
    }
}

/// The memory that a shape's own text takes, without that of the shapes in it.
fn text_bytes(shape: &Shape) -> usize {
    let size = |text: &String| size_of::<String>() + text.len();
    let members: usize = match &shape.kind {
        Kind::Enum(symbols) => symbols.iter().map(size).sum(),
        Kind::Record(record) => record
            .fields
            .iter()
            .flat_map(|field| field.doc.iter().chain([&field.name]))
            .map(size)
            .sum(),
        _ => 0,
    };
    members + shape.doc.as_ref().map_or(0, size)
}

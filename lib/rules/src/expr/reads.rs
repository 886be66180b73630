//! Finds the fields that an expression reads, following them through loops and conditionals.

use super::node::{LoopKind, Node, Variable};
use crate::{FieldPath, Root, Segment};

/// How many fields one value is followed as. A chain of loops over conditionals doubles them at each step.
const MAX_ORIGINS: usize = 16;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Read {
    pub root: Root,
    pub path: FieldPath,
    pub optional: bool,
}

/// `holder` is the path of `self`.
pub(super) fn reads(node: &Node, holder: &[Segment]) -> Vec<Read> {
    let mut walk = Walk { holder, locals: Vec::new(), reads: Vec::new() };
    walk.consume(node);
    // In `has(value.a) && value.a.b > 0` the guard covers the second read too.
    let guards: Vec<_> = walk.reads.iter().filter(|read| read.optional).cloned().collect();
    let mut reads = Vec::new();
    for mut read in walk.reads {
        read.optional |=
            guards.iter().any(|guard| guard.root == read.root && read.path.is_within(&guard.path));
        if !reads.contains(&read) {
            reads.push(read);
        }
    }
    reads
}

/// `None` if what the node has at `below` is computed, or may come from several fields.
pub(super) fn copied_from(node: &Node, holder: &[Segment], below: &[Segment]) -> Option<FieldPath> {
    match node {
        Node::Variable(Variable::Value) => Some(FieldPath(below.to_vec())),
        Node::Variable(Variable::Holder) => Some(FieldPath([holder, below].concat())),
        Node::Select { from, name, .. } => {
            copied_from(from, holder, &[&[Segment::Name(name.clone())][..], below].concat())
        }
        Node::OrValue(operands) => copied_from(&operands[0], holder, below),
        Node::Map(entries) => {
            let (first, rest) = below.split_first()?;
            let is_first =
                |key: &Node| matches!(key, Node::Text(name) if first.name() == Some(name.as_str()));
            copied_from(&entries.iter().rfind(|(key, _)| is_first(key))?.1, holder, rest)
        }
        _ => None,
    }
}

struct Walk<'a> {
    holder: &'a [Segment],
    locals: Vec<Vec<Read>>,
    reads: Vec<Read>,
}

impl Walk<'_> {
    /// The node's value is put to use, so the fields that it stands for are read.
    fn consume(&mut self, node: &Node) {
        let origins = self.origins(node);
        self.reads.extend(origins);
    }

    /// The fields that a node's value may be, unchanged. What it computes from others is noted on the way.
    fn origins(&mut self, node: &Node) -> Vec<Read> {
        let whole = |root, path: &[Segment]| {
            vec![Read { root, path: FieldPath(path.to_vec()), optional: false }]
        };
        match node {
            Node::Variable(Variable::Value) => whole(Root::Value, &[]),
            Node::Variable(Variable::Holder) => whole(Root::Value, self.holder),
            Node::Variable(Variable::Key) => whole(Root::Key, &[]),
            Node::Local(depth) => self.locals[self.locals.len() - 1 - depth].clone(),
            Node::Select { from, name, lenient } => {
                self.extended(from, Some(Segment::Name(name.clone())), *lenient)
            }
            Node::Index { from, index, lenient } => {
                self.consume(index);
                self.extended(
                    from,
                    (!matches!(**index, Node::Number(_))).then_some(Segment::Each),
                    *lenient,
                )
            }
            Node::Conditional(parts) => {
                self.consume(&parts[0]);
                self.origins_of_all(&parts[1..])
            }
            Node::OrValue(operands) => self.origins_of_all(&operands[..]),
            Node::Loop(parts) => {
                let range = self.origins(&parts.range);
                self.reads.extend(range.clone());
                self.locals.push(range);
                self.consume(&parts.test);
                let results = if parts.kind == LoopKind::Collect {
                    self.origins(&parts.result)
                } else {
                    Vec::new()
                };
                self.locals.pop();
                results
            }
            _ => {
                node.children().into_iter().for_each(|child| self.consume(child));
                Vec::new()
            }
        }
    }

    fn origins_of_all(&mut self, nodes: &[Node]) -> Vec<Read> {
        let mut all = Vec::new();
        for origin in nodes.iter().flat_map(|node| self.origins(node)) {
            if !all.contains(&origin) {
                all.push(origin);
            }
        }
        if all.len() > MAX_ORIGINS {
            self.reads.append(&mut all);
        }
        all
    }

    fn extended(&mut self, from: &Node, segment: Option<Segment>, lenient: bool) -> Vec<Read> {
        let mut origins = self.origins(from);
        for origin in &mut origins {
            origin.path.0.extend(segment.clone());
            origin.optional |= lenient;
        }
        origins
    }
}

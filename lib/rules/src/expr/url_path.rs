//! Evaluates a `pathExpression` into segments. Only a slash typed in the expression separates two: one from the record is text.

use super::{
    eval::Scope,
    fault::{Result, fault},
    node::Node,
    number::Arithmetic,
    operators::Operator,
    value::ITEM_BYTES,
};

/// Whether a slash is among the literals that a node joins.
pub(crate) fn has_slash(node: &Node) -> bool {
    match node {
        Node::Text(text) => text.contains('/'),
        Node::Binary(Operator::Arithmetic(Arithmetic::Add), operands) => {
            operands.iter().any(has_slash)
        }
        Node::Conditional(parts) => parts[1..].iter().any(has_slash),
        _ => false,
    }
}

pub(super) fn segments<'a>(node: &'a Node, scope: &Scope<'a>) -> Result<Vec<String>> {
    let mut path = Path { segments: Vec::new(), is_open: false };
    path.add(node, scope)?;
    // A server would resolve these to some other resource, and some decode a path first.
    let climbs = |segment: &str| segment.split(['/', '\\']).any(|part| part == "..");
    if path.segments.iter().any(|segment| matches!(&**segment, "" | ".") || climbs(segment)) {
        return Err(fault("a path segment is empty or `.`, or climbs with `..`"));
    }
    Ok(path.segments)
}

struct Path {
    segments: Vec<String>,
    /// Whether more text belongs to the last segment.
    is_open: bool,
}

impl Path {
    fn add<'a>(&mut self, node: &'a Node, scope: &Scope<'a>) -> Result<()> {
        match node {
            Node::Text(text) => {
                for (index, part) in text.split('/').enumerate() {
                    self.is_open &= index == 0;
                    if !part.is_empty() {
                        self.push(part);
                    }
                }
            }
            Node::Binary(_, operands) if has_slash(node) => {
                operands.iter().try_for_each(|operand| self.add(operand, scope))?
            }
            Node::Conditional(parts) => self
                .add(&parts[if scope.eval(&parts[0], None)?.as_bool()? { 1 } else { 2 }], scope)?,
            _ => match scope.eval(node, None)? {
                list if list.is_list() => {
                    for item in list.items()? {
                        let item = item?;
                        let text = item.to_text()?;
                        scope.budget.spend(item.cost())?;
                        scope.budget.hold(ITEM_BYTES + text.len())?;
                        self.segments.push(text.into());
                    }
                    self.is_open = false;
                }
                value => self.push(&value.to_text()?),
            },
        }
        Ok(())
    }

    fn push(&mut self, text: &str) {
        match self.segments.last_mut().filter(|_| self.is_open) {
            Some(last) => last.push_str(text),
            None => self.segments.push(text.into()),
        }
        self.is_open = true;
    }
}

//! Refuses an expression that would copy a masked field out of a row which the `map` has not been applied to.
//!
//! Such rows are `change.before`, and the `value` that `onDelete.bodyExpression` sees. An expression that names a field
//! gets it, since it may be about to mask it in the same way. One that takes the whole object would send it unnoticed.

use crate::{
    RuleError, Segment,
    expr::{Expression, LoopKind, Node, Operator, Returns, Variable},
    map::{Step, Steps},
    rules::Compiled,
};

/// Names from the variable `change` on.
type Path<'a> = Vec<&'a str>;

const ROW: &str = "before";
const MAX_PATHS: usize = 2000;

pub(crate) fn refuse_unmasked(rules: &Compiled, errors: &mut Vec<RuleError>) {
    check_steps(&[], &rules.map, errors);
    for sink in &rules.sinks {
        check_steps(&rules.map.0, &sink.map, errors);
        if let Some(body) = &sink.placer.for_tombstones().body {
            check(body, true, rules.map.0.iter().chain(&sink.map.0), errors);
        }
    }
}

fn check_steps(before: &[Step], steps: &Steps, errors: &mut Vec<RuleError>) {
    for (index, step) in steps.0.iter().enumerate() {
        let expressions = match step {
            Step::Set(fields) => fields.iter().map(|(_, expression)| expression).collect(),
            Step::Replace(expression) => vec![expression],
            _ => Vec::new(),
        };
        for expression in expressions {
            check(expression, false, before.iter().chain(&steps.0[..index]), errors);
        }
    }
}

fn check<'a>(
    expression: &Expression,
    sees_decoded_value: bool,
    earlier: impl Iterator<Item = &'a Step> + Clone,
    errors: &mut Vec<RuleError>,
) {
    let copied = copied(&expression.node, sees_decoded_value, &mut Vec::new());
    let in_row = Vec::from_iter(copied.iter().filter_map(|path| match path.split_first() {
        Some((first, rest)) => (*first == ROW).then_some(rest),
        None => Some(&path[..]),
    }));
    if let Some(mask) = in_row.iter().find_map(|object| first_mask(earlier.clone(), object)) {
        let message = format!(
            "copies a whole object as it was before {mask}, which would send what that step masks; \
             name the fields to copy"
        );
        expression.written.refuse(message, errors);
    }
}

/// Where the first step is written that may hide a field of the object, wherever the steps before it have moved that.
fn first_mask<'a>(mut steps: impl Iterator<Item = &'a Step>, object: &[&str]) -> Option<&'a str> {
    let mut place =
        Place { names: object.iter().map(|&name| name.into()).collect(), separator: None };
    steps.find_map(|step| {
        place.follow(step);
        place.mask_within(step)
    })
}

/// Where an object's fields are in the mapped value. With no names, they may be anywhere.
#[derive(Default)]
struct Place<'a> {
    names: Vec<String>,
    /// After a `flatten`, what joins the object's one name to those of its fields.
    separator: Option<&'a str>,
}

impl<'a> Place<'a> {
    fn follow(&mut self, step: &'a Step) {
        match step {
            _ if self.names.is_empty() => {}
            Step::Flatten(separator, _) => {
                self.names = vec![self.names.join(&separator.text)];
                self.separator.get_or_insert(&separator.text);
            }
            Step::Rename(from, to) => {
                let (from, to) = (&from.path.0, &to.0);
                let names = names_of(from);
                let may_move_it = from.contains(&Segment::Each)
                    && names.last().is_some_and(|it| self.names.contains(it));
                if may_move_it || (self.holds(from) && !self.holds(to)) {
                    *self = Self::default();
                } else if let Some(below) = self.names.strip_prefix(&names[..]) {
                    self.names = [&names_of(to), below].concat();
                }
            }
            _ => {}
        }
    }

    /// Whether the path may lead to one of the object's fields.
    fn holds(&self, path: &[Segment]) -> bool {
        let is_flattened = match (path.first(), self.names.first(), self.separator) {
            (Some(Segment::Name(name)), Some(object), Some(separator)) => {
                name.strip_prefix(object).is_some_and(|rest| rest.starts_with(separator))
            }
            _ => false,
        };
        is_flattened || is_inside(path, &self.names)
    }

    /// Where the step is written, if it may hide one of the object's fields.
    fn mask_within(&self, step: &'a Step) -> Option<&'a str> {
        let written = match step {
            Step::Remove(targets) | Step::Keep(targets) => {
                &targets.iter().find(|target| self.holds(&target.path.0))?.written
            }
            Step::Set(fields) => {
                // A field that comes from `change` or the position is an addition.
                let may_mask = |it: &Expression| {
                    it.is_constant() || it.uses(Variable::Value) || it.uses(Variable::Holder)
                };
                let mut masks = fields.iter().filter(|(_, expression)| may_mask(expression));
                &masks.find(|(target, _)| self.holds(&target.path.0))?.0.written
            }
            Step::Replace(expression) if self.names.is_empty() => &expression.written,
            _ => return None,
        };
        Some(&written.at)
    }
}

/// A list's items have no name.
fn names_of(path: &[Segment]) -> Vec<String> {
    path.iter()
        .filter_map(|it| if let Segment::Name(name) = it { Some(name.clone()) } else { None })
        .collect()
}

fn is_inside(path: &[Segment], object: &[String]) -> bool {
    match (path, object) {
        ([], _) => false,
        (_, []) => true,
        ([Segment::Name(name), below @ ..], [first, rest @ ..]) => {
            name == first && is_inside(below, rest)
        }
        // `*` is a member of an object, or an item of a list, which has no name in `object`.
        ([Segment::Each, below @ ..], [_, rest @ ..]) => {
            is_inside(below, rest) || is_inside(below, object)
        }
    }
}

/// The parts of the event that may be in the node's result. `locals` has those of each enclosing loop's variable.
fn copied<'a>(node: &'a Node, has_value: bool, locals: &mut Vec<Vec<Path<'a>>>) -> Vec<Path<'a>> {
    let mut of = |node: &'a Node| copied(node, has_value, locals);
    let member = |mut paths: Vec<Path<'a>>, name: &'a str| {
        paths.iter_mut().for_each(|path| path.push(name));
        paths
    };
    let mut paths = match node {
        Node::Variable(Variable::Change) => vec![Vec::new()],
        Node::Variable(Variable::Value) if has_value => vec![vec![ROW]],
        Node::Local(depth) => locals[locals.len() - 1 - depth].clone(),
        Node::Select { from, name, .. } => member(of(from), name),
        Node::Index { from, index, .. } => match &**index {
            Node::Text(name) => member(of(from), name),
            _ => of(from),
        },
        Node::Conditional(parts) => parts[1..].iter().flat_map(of).collect(),
        Node::Loop(parts) if parts.kind == LoopKind::Collect => {
            let items = of(&parts.range);
            locals.push(items);
            let paths = copied(&parts.result, has_value, locals);
            locals.pop();
            paths
        }
        Node::Call { function, .. } if matches!(function.returns, Returns::Bool | Returns::Int) => {
            Vec::new()
        }
        Node::Binary(Operator::Arithmetic(_), _)
        | Node::List(_)
        | Node::Map(_)
        | Node::OrValue(_)
        | Node::Call { .. } => node.children().into_iter().flat_map(of).collect(),
        _ => Vec::new(),
    };
    paths.sort_unstable();
    paths.dedup();
    // Nested loops can multiply the paths without end, so past this many the whole event stands for them.
    if paths.len() > MAX_PATHS { vec![Vec::new()] } else { paths }
}

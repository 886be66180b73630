//! Takes away the cases that a condition rules out, so that `has(value.n) && value.n > 0` needs no `n` to be there.
//!
//! No test is known by name. Each field that a condition mentions is set to one case after another, and the condition tried.

use super::{Env, Member, Ty, Type, Walk};
use crate::expr::{Node, Operator, Variable};

/// How many cases the two sides of an `||` may leave a variable, before it is left as it was.
const MAX_JOINED_CASES: usize = 16;
/// The symbols of a larger enum are tried all at once.
const MAX_SYMBOLS: usize = 512;

#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Variable(Variable),
    /// Counted from the innermost loop.
    Local(usize),
}

/// A variable, and the names that lead from it to a field.
type Place<'n> = (Slot, Vec<&'n str>);

impl Env {
    fn slots(&self) -> Vec<Slot> {
        let variables =
            [Variable::Value, Variable::Key, Variable::Holder, Variable::Topic, Variable::Change];
        variables
            .map(Slot::Variable)
            .into_iter()
            .chain((0..self.locals.len()).map(Slot::Local))
            .collect()
    }

    fn slot(&mut self, slot: Slot) -> &mut Type {
        match slot {
            Slot::Variable(Variable::Key) => &mut self.key,
            Slot::Variable(Variable::Holder) => &mut self.holder,
            Slot::Variable(Variable::Topic) => &mut self.topic,
            Slot::Variable(Variable::Change) => &mut self.change,
            Slot::Variable(_) => &mut self.value,
            Slot::Local(depth) => {
                let index = self.locals.len() - 1 - depth;
                &mut self.locals[index]
            }
        }
    }

    /// For a record that is in one or the other, both narrowed from this.
    fn join(&self, one: Option<Self>, other: Option<Self>) -> Option<Self> {
        let (mut one, mut other) = match (one, other) {
            (Some(one), Some(other)) => (one, other),
            (one, other) => return one.or(other),
        };
        let mut joined = self.clone();
        for slot in self.slots() {
            let (was, sides) = (joined.slot(slot), [&*one.slot(slot), &*other.slot(slot)]);
            if !sides.iter().any(|side| side.is(was)) {
                let union = Type::union(sides);
                if union.cases().len() <= MAX_JOINED_CASES.max(was.cases().len()) {
                    *was = union;
                }
            }
        }
        Some(joined)
    }
}

impl Walk {
    /// The variables for the records on which the condition has this result, or fails. `None` if there are none.
    ///
    /// A record that fails stays in, so that what follows is still judged once that failure is mended.
    pub fn narrow(&mut self, env: &Env, condition: &Node, truth: bool) -> Option<Env> {
        match condition {
            _ if !self.narrows => Some(env.clone()),
            Node::Not(operand) => self.narrow(env, operand, !truth),
            Node::Logic { settled_by, operands } if *settled_by == truth => {
                let [one, other] = operands.each_ref().map(|it| self.narrow(env, it, truth));
                env.join(one, other)
            }
            Node::Logic { operands, .. } => {
                operands.iter().try_fold(env.clone(), |env, it| self.narrow(&env, it, truth))
            }
            Node::Conditional(parts) => {
                let [one, other] =
                    [(true, &parts[1]), (false, &parts[2])].map(|(taken, branch)| {
                        let env = self.narrow(env, &parts[0], taken)?;
                        self.narrow(&env, branch, truth)
                    });
                env.join(one, other)
            }
            _ => self.narrow_by(env, condition, &|ty| !matches!(ty, Ty::Bool(it) if *it != truth)),
        }
    }

    /// The variables for the records on which the node gives null.
    pub(super) fn narrow_to_null(&mut self, env: &Env, node: &Node) -> Option<Env> {
        if !self.narrows {
            return Some(env.clone());
        }
        self.narrow_by(env, node, &|ty| matches!(ty, Ty::Null | Ty::Unknown))
    }

    fn narrow_by(
        &mut self,
        env: &Env,
        node: &Node,
        is_wanted: &dyn Fn(&Ty) -> bool,
    ) -> Option<Env> {
        let outer = (std::mem::replace(&mut self.is_trying, true), self.has_failed);
        let mut passes = |env: &Env| {
            self.has_failed = false;
            !self.spend(1)
                || self.eval(node, env).cases().iter().any(|case| is_wanted(&case.ty))
                || self.has_failed
        };
        let mut found = Vec::new();
        places(node, &mut found);
        let narrowed = passes(env).then(|| env.clone()).and_then(|env| {
            found.iter().try_fold(env, |mut env, (slot, names)| {
                let (whole, mut trial) = (env.slot(*slot).clone(), env.clone());
                *env.slot(*slot) = kept(&whole, names, &mut |part| {
                    *trial.slot(*slot) = part;
                    passes(&trial)
                });
                Some(env).filter(|env| !env.clone().slot(*slot).cases().is_empty())
            })
        });
        (self.is_trying, self.has_failed) = outer;
        narrowed
    }
}

/// The type without the cases, along the names, that do not pass. The very same type if all do.
fn kept(ty: &Type, names: &[&str], passes: &mut dyn FnMut(Type) -> bool) -> Type {
    let (mut cases, mut is_same) = (Vec::new(), true);
    let symbols = ty.cases().iter().filter(|case| case.ty.is_constant());
    let together =
        (symbols.clone().count() > MAX_SYMBOLS).then(|| passes(Type::of(symbols.cloned())));
    for case in ty.cases() {
        match (&case.ty, names.split_first()) {
            (Ty::Object(_), Some((name, rest))) => {
                let Member { ty, presence } = case.member(name);
                let with = |ty| case.with_member(name, Member { ty, presence });
                let left = kept(&ty, rest, &mut |inner| passes(Type::of([with(inner)])));
                is_same &= left.is(&ty);
                if left.is(&ty) {
                    cases.push(case.clone());
                } else if !left.cases().is_empty() {
                    cases.push(with(left));
                }
            }
            _ if together
                .filter(|_| case.ty.is_constant())
                .unwrap_or_else(|| passes(Type::of([case.clone()]))) =>
            {
                cases.push(case.clone())
            }
            _ => is_same = false,
        }
    }
    if is_same { ty.clone() } else { Type::of(cases) }
}

/// The fields that the node mentions, outside the bodies of its loops.
fn places<'n>(node: &'n Node, found: &mut Vec<Place<'n>>) {
    let tested = match node {
        Node::Binary(Operator::In, operands) if let Node::Text(name) = &operands[0] => {
            place(&operands[1]).map(|(slot, names)| (slot, [names, vec![name.as_str()]].concat()))
        }
        _ => place(node),
    };
    match (tested, node) {
        (Some(place), _) if found.contains(&place) => {}
        (Some(place), _) => found.push(place),
        (None, Node::Loop(parts)) => places(&parts.range, found),
        (None, _) => node.children().into_iter().for_each(|child| places(child, found)),
    }
}

/// The variable that a chain such as `value.a.b` starts at, and its names.
pub(super) fn field_of(node: &Node) -> Option<(Variable, Vec<&str>)> {
    if let (Slot::Variable(variable), names) = place(node)? {
        Some((variable, names))
    } else {
        None
    }
}

fn place(node: &Node) -> Option<Place<'_>> {
    match node {
        Node::Variable(
            it @ (Variable::Value
            | Variable::Key
            | Variable::Holder
            | Variable::Topic
            | Variable::Change),
        ) => Some((Slot::Variable(*it), Vec::new())),
        Node::Local(depth) => Some((Slot::Local(*depth), Vec::new())),
        Node::Select { from, name, .. } => {
            let (slot, mut names) = place(from)?;
            names.push(name);
            Some((slot, names))
        }
        _ => None,
    }
}

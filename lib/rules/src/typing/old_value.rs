//! What the expression of a `set` makes of the field that it replaces. It takes no schema to tell.

use std::rc::Rc;

use super::{
    Case, Env, Member, Object, Origin, Others, Presence, Ty, Type, Walk, narrow::field_of,
};
use crate::{
    FieldPath, Segment,
    expr::{Expression, Node, Variable},
};

/// Whether it fails where the field is missing, as `sha256(value.email)` does.
pub(crate) fn needs_field(expression: &Expression, path: &FieldPath) -> bool {
    let last = &path.0[path.0.len().saturating_sub(1)..];
    let env = Env { value: without(&path.0), holder: without(last), ..Env::unknown() };
    let mut walk = Walk::new(true);
    walk.eval(&expression.node, &env);
    walk.notes.failures.keys().any(|(site, _)| site.path.is_some())
}

/// Whether it gives the field as it is, or a default in its place.
pub(crate) fn copies_field(expression: &Expression, path: &FieldPath) -> bool {
    let mut node = &expression.node;
    while let Node::OrValue(operands) = node {
        node = &operands[0];
    }
    let (start, names) = match field_of(node) {
        Some((Variable::Value, names)) => (0, names),
        Some((Variable::Holder, names)) => (path.0.len() - 1, names),
        _ => return false,
    };
    path.0[start..].iter().map(Segment::name).eq(names.into_iter().map(Some))
}

/// Any record that lacks the field at the path. Only that field has an origin, so only it is ever blamed.
fn without(path: &[Segment]) -> Type {
    let Some((first, rest)) = path.split_first() else {
        let origin = Origin { path: FieldPath::default(), shape: None, optional: true };
        return Type::of([Case { origin: Some(Rc::new(origin)), ..Ty::Absent.into() }]);
    };
    let ty = without(rest);
    let (object, items) = match first {
        Segment::Each => {
            (Object { others: Others::Typed(ty.clone()), ..Object::default() }, Some(ty))
        }
        Segment::Name(name) => {
            let members = [(name.as_str(), Member { ty, presence: Presence::Declared })]
                .into_iter()
                .collect();
            (Object { members, others: Others::Undeclared, ..Object::default() }, None)
        }
    };
    // A name passes through a list.
    let object = Ty::Object(Rc::new(object));
    let list = Ty::list_of(items.unwrap_or_else(|| Type::just(object.clone())));
    Type::of([object.into(), list.into()])
}

//! `replace`: the whole value becomes an expression's result.

use crate::{
    BadRecord,
    expr::{Expression, Scope, fault},
};

pub(super) fn replace(
    expression: &Expression,
    scope: &Scope<'_>,
    out: &mut Vec<u8>,
) -> Result<(), BadRecord> {
    expression.evaluate(scope, |value| {
        // A receiver would take a body of `null` for a tombstone, and delete a row that still exists.
        if value.is_null() {
            return Err(fault(
                "the value cannot become null; leave such records out with `filter`",
            ));
        }
        value.write_json(out, scope.budget)
    })
}

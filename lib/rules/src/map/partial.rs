//! Finds the masks that only some branches of a schema satisfy, so that the records of the others will be bad.

use std::sync::Arc;

use penstock_schema::shape::{Kind, Shape};

use super::{Step, Steps, compile::as_typed, presence::may_hold_fields, source_of};
use crate::{
    FieldPath, Found, Segment,
    path::{MAX_LIST_NESTING, find},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartialMask {
    /// Such as `spec.map[0].remove[1]`.
    pub manifest_path: String,
    /// The path as the step spells it.
    pub text: String,
    /// As the source has it, where earlier steps can be followed back.
    pub path: FieldPath,
}

impl Steps {
    /// Empty if the steps refuse the shape altogether.
    pub fn partial_masks(&self, decoded: &Arc<Shape>) -> Vec<PartialMask> {
        let Ok(plan) = self.plan(Some(decoded)) else { return Vec::new() };
        let mut found = Vec::new();
        for (index, (step, plan)) in self.0.iter().zip(&plan.steps).enumerate() {
            let Some(shape) = &plan.input else { continue };
            let fields = if let Step::Set(fields) = step { &fields[..] } else { &[] };
            let in_place = plan.masks.iter().map(|&at| (&fields[at].0, &fields[at].0.path.0[..]));
            let partial = step.required().chain(in_place).filter(|(target, start)| {
                !target.optional
                    && matches!(find(shape, start), Found::Field(_))
                    && some_branch_lacks(shape, start, 0)
            });
            for (target, _) in partial {
                let source = source_of(&self.0[..index], &target.path);
                let mask = PartialMask {
                    manifest_path: target.written.at.clone(),
                    text: as_typed(&target.path),
                    path: source.unwrap_or_else(|| target.path.clone()),
                };
                if !found.contains(&mask) {
                    found.push(mask);
                }
            }
        }
        found
    }
}

fn some_branch_lacks(shape: &Shape, path: &[Segment], lists: usize) -> bool {
    let Some((first, rest)) = path.split_first() else { return false };
    match (&shape.resolved().kind, first) {
        (Kind::Union(branches), _) => branches.iter().any(|it| some_branch_lacks(it, path, lists)),
        (Kind::Record(_), Segment::Name(name)) => {
            shape.field(name).is_none_or(|field| some_branch_lacks(&field.shape, rest, 0))
        }
        (Kind::Record(record), Segment::Each) => (record.fields.iter())
            .any(|it| may_hold_fields(&it.shape, 0) && some_branch_lacks(&it.shape, rest, 0)),
        (Kind::List(items), Segment::Name(_)) => {
            lists < MAX_LIST_NESTING && some_branch_lacks(items, path, lists + 1)
        }
        (Kind::List(inner) | Kind::Map(inner), _) => some_branch_lacks(inner, rest, 0),
        (Kind::Any | Kind::Null, _) => false,
        _ => true,
    }
}

//! Parses the paths and expressions of map steps.

use super::{Step, Steps, Target, put, rename};
use crate::{
    FieldPath, RuleError, Segment, Stage, StepSpec, Written,
    expr::{Expression, Variable},
    typing::needs_field,
};

const MAX_SEPARATOR_BYTES: usize = 8;

impl Steps {
    pub fn compile(specs: &[StepSpec], errors: &mut Vec<RuleError>) -> Self {
        let mut steps = Vec::new();
        for spec in specs {
            match spec {
                StepSpec::Remove(paths) => steps.push(Step::Remove(
                    paths.iter().filter_map(|path| target(path, errors)).collect(),
                )),
                StepSpec::Keep(paths) => steps.push(Step::Keep(
                    paths.iter().filter_map(|path| target(path, errors)).collect(),
                )),
                StepSpec::Replace(written) => {
                    steps.extend(replacement(written, errors).map(Step::Replace))
                }
                StepSpec::Flatten(separator) => {
                    if !(1..=MAX_SEPARATOR_BYTES).contains(&separator.text.len()) {
                        separator
                            .refuse(format!("must have 1 to {MAX_SEPARATOR_BYTES} bytes"), errors);
                    }
                    steps.push(Step::Flatten(separator.clone(), Vec::new()));
                }
                StepSpec::Set(fields) => {
                    let fields: Vec<_> = fields
                        .iter()
                        .filter_map(|(path, expression)| set_field(path, expression, errors))
                        .collect();
                    refuse_overlaps(
                        fields
                            .iter()
                            .map(|(target, _)| (&target.written, vec![&target.path]))
                            .collect(),
                        errors,
                    );
                    steps.push(Step::Set(fields));
                }
                StepSpec::Rename(pairs) => {
                    let pairs: Vec<_> = pairs
                        .iter()
                        .filter_map(|(from, to)| rename_pair(from, to, errors))
                        .collect();
                    refuse_overlaps(
                        pairs
                            .iter()
                            .map(|(from, to)| (&from.written, vec![&from.path, to]))
                            .collect(),
                        errors,
                    );
                    steps.extend(pairs.into_iter().map(|(from, to)| Step::Rename(from, to)));
                }
            }
        }
        Self(steps)
    }

    /// Tells each `flatten` of the masks that follow it and do not fail for a missing field, here and among the `later`
    /// ones. Returns those of all.
    pub fn link_masks(&mut self, mut later: Vec<Target>) -> Vec<Target> {
        for step in self.0.iter_mut().rev() {
            match step {
                Step::Flatten(_, masks) => masks.clone_from(&later),
                Step::Remove(targets) => {
                    later.extend(targets.iter().filter(|it| it.optional).cloned())
                }
                Step::Set(fields) => later.extend(fields.iter().map(|(target, _)| target.clone())),
                Step::Rename(from, _) => later.extend(from.optional.then(|| from.clone())),
                Step::Replace(_) => later.clear(),
                Step::Keep(_) => {}
            }
        }
        later
    }
}

fn target(written: &Written, errors: &mut Vec<RuleError>) -> Option<Target> {
    written.check(starts_inside_the_value(&written.text), errors)?;
    let without_mark = written.text.strip_suffix('?').and_then(|path| path.parse().ok());
    let optional = without_mark.is_some();
    let path = written.check(without_mark.map_or_else(|| written.text.parse(), Ok), errors)?;
    Some(Target { written: written.clone(), path, optional })
}

/// A path that is written like an expression would name another field, and so mask nothing.
fn starts_inside_the_value(path: &str) -> Result<(), String> {
    path.strip_prefix("value.").map_or(Ok(()), |rest| {
        Err(format!(
            "a path starts inside the value, so write `{rest}`; for a field named `value`, write '\\{path}'"
        ))
    })
}

/// The path as a step must spell it.
pub(super) fn as_typed(path: &FieldPath) -> String {
    let text = path.to_string();
    if starts_inside_the_value(&text).is_ok() { text } else { format!("\\{text}") }
}

fn ends_in_a_name(path: &FieldPath) -> Result<(), &'static str> {
    if path.0.last() == Some(&Segment::Each) {
        Err("the path must end in a field's name")
    } else {
        Ok(())
    }
}

fn set_field(
    path: &str,
    written: &Written,
    errors: &mut Vec<RuleError>,
) -> Option<(Target, Expression)> {
    let target = target(&Written::new(&written.at, path), errors);
    let expression = Expression::compile(written, Stage::Map, errors)?;
    let target = Target { written: written.clone(), ..target? };
    written.check(ends_in_a_name(&target.path), errors)?;
    if target.optional
        && put::found_length(&target, &expression) == 0
        && !needs_field(&expression, &target.path)
    {
        written.refuse("`?` has no effect here, since `set` makes what is missing", errors);
    }
    Some((target, expression))
}

fn replacement(written: &Written, errors: &mut Vec<RuleError>) -> Option<Expression> {
    let expression = Expression::compile(written, Stage::Map, errors)?;
    if expression.uses(Variable::Holder) {
        written.refuse("`self` exists only in `set`", errors);
    }
    Some(expression)
}

fn rename_pair(
    from: &str,
    written: &Written,
    errors: &mut Vec<RuleError>,
) -> Option<(Target, FieldPath)> {
    let from = target(&Written::new(&written.at, from), errors)?;
    written.check(starts_inside_the_value(&written.text), errors)?;
    let to = written.check(FieldPath::parse(&written.text), errors)?;
    written.check(ends_in_a_name(&to), errors)?;
    let shared = rename::shared_length(&from.path, &to);
    if from.path == to {
        written.refuse("the new path is the old one", errors);
    } else if from.path.0[shared..]
        .iter()
        .chain(&to.0[shared..])
        .any(|segment| *segment == Segment::Each)
    {
        written.refuse("a field cannot move into or out of a list; both paths must start alike, as in items.a: items.b", errors);
    }
    Some((from, to))
}

/// Kubernetes sorts a map's keys, so the entries of one step must not depend on their order.
fn refuse_overlaps(entries: Vec<(&Written, Vec<&FieldPath>)>, errors: &mut Vec<RuleError>) {
    for (index, (written, paths)) in entries.iter().enumerate() {
        let mut earlier = entries[..index].iter().flat_map(|(_, paths)| paths);
        if let Some(other) = earlier
            .find(|other| paths.iter().any(|path| path.is_within(other) || other.is_within(path)))
        {
            written.refuse(
                format!(
                    "overlaps `{}` in the same step; give it a step of its own",
                    as_typed(other)
                ),
                errors,
            );
        }
    }
}

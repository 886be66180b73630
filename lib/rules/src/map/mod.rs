//! Map steps. Each rewrites the JSON by copying byte ranges, and turns the record's shape into the output's.

mod compile;
mod embedded;
mod flatten;
#[cfg(test)]
mod leak_tests;
mod of_sinks;
mod presence;
mod prune;
mod put;
mod rename;
mod replace;
mod reshape;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, sync::Arc};

use penstock_schema::shape::{Kind, Shape};
use smallvec::SmallVec;

pub(crate) use self::{of_sinks::SinkMappers, rename::shared_length};
use crate::{
    BadRecord, FieldPath, Found, Mapped, Segment, Stage, Written,
    expr::{Expression, Scope},
    json::{Json, Member, Span},
    path::find,
};

/// Far more schemas than one Pipe meets, short of a fault.
const MAX_PLANS: usize = 1024;
/// One large record must not hold its memory for ever.
const KEPT_BUFFER_BYTES: usize = 1 << 20;
/// Bounds the stack. No decoder gives a record this deep.
const MAX_DEPTH: usize = 512;

pub(crate) struct Steps(pub Vec<Step>);

pub(crate) enum Step {
    Set(Vec<(Target, Expression)>),
    Remove(Vec<Target>),
    Rename(Target, FieldPath),
    Keep(Vec<Target>),
    Replace(Expression),
    /// With its separator, and the paths of later steps that may find nothing.
    Flatten(Written, Vec<Target>),
}

/// A path that a step names.
#[derive(Clone)]
pub(crate) struct Target {
    pub written: Written,
    pub path: FieldPath,
    /// It ends in `?`.
    pub optional: bool,
}

/// What the steps make of one shape, or of having none.
pub(crate) struct Plan {
    steps: Vec<StepPlan>,
    pub output: Option<Arc<Shape>>,
}

struct StepPlan {
    input: Option<Arc<Shape>>,
    /// Which of a `set`'s fields mask their own old value.
    masks: Vec<usize>,
}

/// How far a walk has come along one of a step's paths.
#[derive(Clone, Copy)]
struct Cursor<'p> {
    target: usize,
    rest: &'p [Segment],
}

type Cursors<'p> = SmallVec<[Cursor<'p>; 4]>;

impl<'p> Cursor<'p> {
    fn start(targets: impl IntoIterator<Item = &'p Target>) -> Cursors<'p> {
        targets
            .into_iter()
            .enumerate()
            .map(|(target, Target { path, .. })| Self { target, rest: &path.0 })
            .collect()
    }

    #[inline]
    fn past_member(&self, member: &Member<'_>) -> Option<Self> {
        let (first, rest) = self.rest.split_first()?;
        first.name().is_none_or(|name| member.is(name)).then_some(Self { rest, ..*self })
    }

    /// A name passes through a list.
    fn past_list(&self) -> Self {
        Self { rest: self.rest.strip_prefix(&[Segment::Each]).unwrap_or(self.rest), ..*self }
    }

    fn has_arrived(&self) -> bool {
        self.rest.is_empty()
    }
}

impl Target {
    fn bad(&self, reason: &str) -> BadRecord {
        BadRecord::new(Stage::Map, self.blame(reason), None)
    }

    fn blame(&self, reason: &str) -> String {
        format!("{} `{}`: {reason}", self.written.at, compile::as_typed(&self.path))
    }

    fn lacking_in(&self, whole: &str) -> String {
        let path = compile::as_typed(&self.path);
        self.blame(&format!("the {whole} has no such field; if it may be absent, write `{path}?`"))
    }

    fn missing(&self) -> BadRecord {
        BadRecord::new(Stage::Map, self.lacking_in("record"), None)
    }

    fn maybe_renamed(&self) -> String {
        self.blame(&format!(
            "the record has no such field, but has one that its schema does not declare, which may be the same one renamed; declare that one, or if this one may be absent, write `{}?`",
            compile::as_typed(&self.path)
        ))
    }

    /// A path that the schema lacks fails, so that a renamed field cannot leak. Only `start` must exist.
    pub fn check_schema(&self, start: &[Segment], shape: &Arc<Shape>) -> Result<(), String> {
        if self.optional || find(shape, start) != Found::Nothing {
            return Ok(());
        }
        let is_string = |&length: &usize| {
            matches!(find(shape, &start[..length]).or_any().kind, Kind::String | Kind::Bytes)
        };
        Err(match (0..start.len()).find(is_string) {
            Some(length) => self.blame(&format!(
                "the schema has a string where the path needs an object; if it holds JSON, {}",
                embedded::remedy(length == 0)
            )),
            None => self.lacking_in("schema"),
        })
    }

    pub fn as_typed(&self) -> String {
        compile::as_typed(&self.path)
    }

    /// The path of the object that holds the field.
    pub fn holder(&self) -> &[Segment] {
        &self.path.0[..self.path.0.len() - 1]
    }
}

impl Step {
    /// The shape that goes with the step's output.
    pub fn reshape(&self, shape: &Arc<Shape>) -> Arc<Shape> {
        let output = reshape::apply(self, shape);
        match shape.change() {
            // The next step's expressions find the shape of `change` there.
            Some(_) => {
                Arc::new(Shape { debezium: shape.debezium.clone(), ..Shape::clone(&output) })
            }
            None => output,
        }
    }

    /// The paths that the step must find, each with the start of it that must exist.
    pub fn required(&self) -> impl Iterator<Item = (&Target, &[Segment])> {
        let (whole, fields): (&[Target], &[(Target, Expression)]) = match self {
            Self::Remove(targets) => (targets, &[]),
            Self::Rename(from, _) => (std::slice::from_ref(from), &[]),
            Self::Set(fields) => (&[], fields),
            Self::Keep(_) | Self::Replace(_) | Self::Flatten(..) => (&[], &[]),
        };
        whole.iter().map(|target| (target, &target.path.0[..])).chain(fields.iter().map(
            |(target, expression)| {
                (target, &target.path.0[..put::found_length(target, expression)])
            },
        ))
    }
}

impl Steps {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.0.iter().flat_map(|step| match step {
            Step::Set(fields) => fields.iter().map(|(_, expression)| expression).collect(),
            Step::Replace(expression) => vec![expression],
            Step::Remove(_) | Step::Rename(..) | Step::Keep(_) | Step::Flatten(..) => Vec::new(),
        })
    }

    /// Which fields of a `set` step mask their own old value.
    pub fn masks(&self, index: usize) -> impl Iterator<Item = usize> {
        let fields = if let Step::Set(fields) = &self.0[index] { &fields[..] } else { &[] };
        (0..fields.len()).filter(move |&at| put::is_mask(&fields[at], &self.0[index + 1..]))
    }

    pub fn plan(&self, decoded: Option<&Arc<Shape>>) -> Result<Plan, String> {
        let mut plan = Plan { steps: Vec::new(), output: decoded.cloned() };
        for (index, step) in self.0.iter().enumerate() {
            let (input, mut masks) = (plan.output.take(), Vec::new());
            if let Some(shape) = &input {
                step.required()
                    .try_for_each(|(target, start)| target.check_schema(start, shape))?;
                plan.output = Some(step.reshape(shape));
                masks.extend(self.masks(index));
            }
            plan.steps.push(StepPlan { input, masks });
        }
        Ok(plan)
    }
}

/// The buffers and plans that one thread reuses from record to record.
#[derive(Default)]
pub(crate) struct Mapper {
    /// By the shape's address, which stays its own while the entry holds on to it.
    plans: HashMap<Option<usize>, Planned>,
    output: Vec<u8>,
    previous: Vec<u8>,
    index: Vec<Span>,
}

struct Planned {
    _shape: Option<Arc<Shape>>,
    plan: Result<Plan, String>,
}

impl Mapper {
    pub fn apply(
        &mut self,
        steps: &Steps,
        decoded: Json<'_>,
        shape: Option<&Arc<Shape>>,
        scope: &Scope<'_>,
    ) -> Result<Mapped<'_>, BadRecord> {
        if self.plans.len() > MAX_PLANS {
            self.plans.clear();
        }
        for buffer in [&mut self.output, &mut self.previous] {
            buffer.clear();
            buffer.shrink_to(KEPT_BUFFER_BYTES);
        }

        let planned = self.plans.entry(shape.map(|shape| Arc::as_ptr(shape).addr()));
        let planned =
            planned.or_insert_with(|| Planned { _shape: shape.cloned(), plan: steps.plan(shape) });
        let plan = planned
            .plan
            .as_ref()
            .map_err(|message| BadRecord::new(Stage::Map, message.clone(), None))?;

        for (index, (step, plan)) in steps.0.iter().zip(&plan.steps).enumerate() {
            std::mem::swap(&mut self.output, &mut self.previous);
            self.output.clear();
            let json =
                if index == 0 { decoded } else { Json::indexed(&self.previous, &mut self.index) };
            let out = &mut self.output;
            let scope = Scope { value: Some((json, plan.input.as_deref())), ..*scope };
            presence::check(json, plan.input.as_deref(), step.required())?;
            match step {
                Step::Set(fields) => {
                    plan.masks.iter().try_for_each(|&at| put::check_mask(&fields[at], &scope))?;
                    put::set(fields, &scope, out)?
                }
                Step::Remove(targets) => prune::remove(json, &Cursor::start(targets), 0, out)?,
                Step::Rename(from, to) => rename::rename(json, from, to, out)?,
                Step::Keep(targets) => prune::keep(json, targets, out)?,
                Step::Replace(expression) => replace::replace(expression, &scope, out)?,
                Step::Flatten(separator, later) => {
                    flatten::flatten(separator, later, json, plan.input.as_deref(), out)?
                }
            }
        }
        Ok(Mapped { json: &self.output, shape: plan.output.as_ref() })
    }
}

fn deeper(depth: usize) -> Result<usize, BadRecord> {
    let too_deep = || {
        BadRecord::new(Stage::Map, format!("the record is nested more than {MAX_DEPTH} deep"), None)
    };
    Some(depth + 1).filter(|depth| *depth <= MAX_DEPTH).ok_or_else(too_deep)
}

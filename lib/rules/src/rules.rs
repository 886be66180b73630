//! A Pipe's compiled rules, and what can be said of them without a record.

use std::sync::Arc;

use penstock_schema::Shape;

use crate::{
    Evaluator, FieldPath, RuleError, SinkSpec, Spec, Stage, Written,
    expr::{Expression, Variable},
    map::{PartialMask, Steps},
    placement::Placer,
    quality::QualityRule,
};

const MAX_QUALITY_RULES: usize = u64::BITS as usize;
const MAX_SINKS: usize = u32::BITS as usize;

/// Cheap to clone.
#[derive(Clone)]
pub struct Rules(pub(crate) Arc<Compiled>);

pub(crate) struct Compiled {
    pub filter: Option<Expression>,
    pub quality: Vec<QualityRule>,
    pub sinks: Vec<SinkRules>,
    pub map: Steps,
}

pub(crate) struct SinkRules {
    pub when: Option<Expression>,
    pub sends_tombstones: bool,
    pub placer: Placer,
}

/// A field of the source's records that a rule depends on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldRead {
    /// Such as `spec.sinks[0].when`.
    pub manifest_path: String,
    /// The expression, or the path in a map step, as written.
    pub text: String,
    pub root: Root,
    /// As the source has it, whatever earlier map steps have renamed it to.
    pub path: FieldPath,
    /// Whether the rule allows for its absence, by `has()` or `?`.
    pub optional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    Value,
    Key,
}

impl FieldRead {
    pub(crate) fn new(written: &Written, root: Root, path: FieldPath, optional: bool) -> Self {
        Self { manifest_path: written.at.clone(), text: written.text.clone(), root, path, optional }
    }
}

impl Rules {
    pub fn compile(spec: &Spec) -> Result<Self, Vec<RuleError>> {
        let mut errors = Vec::new();
        for (at, count, most) in [
            ("spec.quality", spec.quality.len(), MAX_QUALITY_RULES),
            ("spec.sinks", spec.sinks.len(), MAX_SINKS),
        ] {
            if count > most {
                return Err(vec![RuleError {
                    at: at.into(),
                    message: format!("there can be at most {most}"),
                }]);
            }
        }
        let filter = spec
            .filter
            .as_ref()
            .and_then(|filter| Expression::compile(filter, Stage::Filter, &mut errors));
        let quality = spec
            .quality
            .iter()
            .filter_map(|rule| QualityRule::compile(rule, &mut errors))
            .collect();
        let sinks = spec
            .sinks
            .iter()
            .map(|sink| SinkRules::compile(sink, filter.as_ref(), &mut errors))
            .collect();
        let map = Steps::compile(&spec.map, &mut errors);
        errors.dedup();
        if errors.is_empty() {
            Ok(Self(Arc::new(Compiled { filter, quality, sinks, map })))
        } else {
            Err(errors)
        }
    }

    pub fn evaluator(&self) -> Evaluator {
        Evaluator::new(self.0.clone())
    }

    pub fn reads_key(&self) -> bool {
        self.0.uses(Variable::Key)
    }

    pub fn reads_headers(&self) -> bool {
        self.0.uses(Variable::Headers)
    }

    pub fn quality_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.quality.iter().map(|rule| &*rule.name)
    }

    /// Every field that an expression reads, a quality rule's JSON Schema requires, or a map step names.
    pub fn reads(&self) -> Vec<FieldRead> {
        self.0
            .before_map()
            .flat_map(|expression| expression.reads(&[]))
            .chain(self.0.quality.iter().flat_map(|rule| rule.required.clone()))
            .chain(self.0.map.reads())
            .collect()
    }

    /// The field of the source that a field of the output is. `None` if a `set` or `replace` computes it.
    pub fn source_of(&self, sent: &FieldPath) -> Option<FieldPath> {
        self.0.map.source_of(sent)
    }

    /// The masks that some branches of this shape satisfy and others do not.
    pub fn partial_masks(&self, decoded: &Arc<Shape>) -> Vec<PartialMask> {
        self.0.map.partial_masks(decoded)
    }

    /// The shape of what is sent, or why the map refuses every record of this shape.
    pub fn output_shape(&self, decoded: &Arc<Shape>) -> Result<Arc<Shape>, String> {
        Ok(self.0.map.plan(Some(decoded))?.output.unwrap_or_else(|| decoded.clone()))
    }
}

impl Compiled {
    /// The expressions that see the record as decoded.
    pub fn before_map(&self) -> impl Iterator<Item = &Expression> {
        let of_sinks =
            self.sinks.iter().flat_map(|sink| sink.when.iter().chain(sink.placer.expressions()));
        self.filter
            .iter()
            .chain(self.quality.iter().filter_map(QualityRule::expression))
            .chain(of_sinks)
    }

    fn uses(&self, variable: Variable) -> bool {
        self.before_map().chain(self.map.expressions()).any(|expression| expression.uses(variable))
    }
}

impl SinkRules {
    fn compile(sink: &SinkSpec, filter: Option<&Expression>, errors: &mut Vec<RuleError>) -> Self {
        let when =
            sink.when.as_ref().and_then(|when| Expression::compile(when, Stage::When, errors));
        let placer = Placer::compile(sink, errors);
        let placed_by_value = placer.expressions().find(|expression| expression.needs_value());
        let chosen_by_value =
            filter.into_iter().chain(&when).find(|expression| expression.needs_value());
        match (placed_by_value, chosen_by_value, sink.tombstones) {
            (Some(placement), _, None | Some(true)) => {
                placement.written.refuse("reads the value, which a tombstone lacks; set `tombstones: Skip`, or use `key` instead", errors);
            }
            (_, Some(choice), None) => choice.written.refuse(
                "reads the value, which a tombstone lacks; set `tombstones: Skip`, or `Send` to pass on every key's delete whatever this says",
                errors,
            ),
            _ => {}
        }
        Self { when, sends_tombstones: sink.tombstones.unwrap_or(true), placer }
    }
}

//! A Pipe's compiled rules, and what can be said of them without a record.

use std::sync::Arc;

use penstock_schema::Shape;

use crate::{
    Evaluator, RuleError, SinkSpec, Spec, Stage,
    expr::{Expression, Variable},
    map::Steps,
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

    /// Whether any rule looks at the value or its schema.
    pub fn reads_value(&self) -> bool {
        let Compiled { quality, map, .. } = &*self.0;
        !map.is_empty()
            || quality.iter().any(|rule| rule.expression().is_none())
            || self.0.before_map().any(Expression::needs_value)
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

//! A Pipe's compiled rules, and what can be said of them without a record.

use std::{collections::HashSet, sync::Arc};

use penstock_schema::Shape;

use crate::{
    Evaluator, RuleError, SinkKeeps, SinkSpec, Spec, Stage,
    expr::{BatchBody, Expression, ReplyRule, Variable},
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
    pub delete_when: Option<Expression>,
    pub has_changes: bool,
    pub quality: Vec<QualityRule>,
    pub sinks: Vec<SinkRules>,
    pub map: Steps,
}

pub(crate) struct SinkRules {
    pub when: Option<Expression>,
    pub sends_tombstones: bool,
    pub keeps: SinkKeeps,
    pub placer: Placer,
    pub map: Steps,
    pub body: Option<Arc<BatchBody>>,
    pub reply: Option<Arc<ReplyRule>>,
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
        let delete_when = (spec.delete_when.as_ref())
            .and_then(|condition| Expression::compile(condition, Stage::Filter, &mut errors));
        let quality = spec
            .quality
            .iter()
            .filter_map(|rule| QualityRule::compile(rule, &mut errors))
            .collect();
        let mut sinks: Vec<_> = spec
            .sinks
            .iter()
            .map(|sink| {
                SinkRules::compile(sink, filter.as_ref(), delete_when.is_some(), &mut errors)
            })
            .collect();
        let mut map = Steps::compile(&spec.map, &mut errors);
        map.link_masks(sinks.iter_mut().flat_map(|sink| sink.map.link_masks(Vec::new())).collect());
        let has_changes = spec.has_changes;
        let compiled = Compiled { filter, delete_when, has_changes, quality, sinks, map };
        for expression in
            compiled.expressions().filter(|it| it.uses(Variable::Change) && !has_changes)
        {
            let why = "`change` exists only under `source.value.unwrap: Debezium`";
            expression.written.refuse(why, &mut errors);
        }
        compiled.expressions().for_each(|it| it.check_hmac_keys(&spec.hmac_keys, &mut errors));
        crate::copies::refuse_unmasked(&compiled, &mut errors);
        // An expression that tombstones share with other records is compiled for each.
        let mut seen = HashSet::new();
        errors.retain(|error| seen.insert((error.at.clone(), error.message.clone())));
        if errors.is_empty() { Ok(Self(Arc::new(compiled))) } else { Err(errors) }
    }

    /// Whether the name of the table, index or topic that a sink's expression gives may hold a record's contents.
    pub fn name_quotes_record(&self, sink: usize) -> bool {
        let contents = [Variable::Value, Variable::Key, Variable::Headers, Variable::Change];
        self.0.sinks[sink]
            .placer
            .name
            .as_ref()
            .is_some_and(|name| contents.into_iter().any(|it| name.uses(it)))
    }

    /// A sink's `bodyExpression`.
    pub fn batch_body(&self, sink: usize) -> Option<Arc<BatchBody>> {
        self.0.sinks[sink].body.clone()
    }

    /// A sink's `replyExpression`.
    pub fn reply_rule(&self, sink: usize) -> Option<Arc<ReplyRule>> {
        self.0.sinks[sink].reply.clone()
    }

    pub fn evaluator(&self) -> Evaluator {
        Evaluator::new(self.0.clone())
    }

    pub fn reads_key(&self) -> bool {
        self.0.uses(Variable::Key)
    }

    /// Whether a record with a value may become a delete, which needs the key.
    pub fn makes_deletes(&self) -> bool {
        self.0.delete_when.is_some()
    }

    pub fn reads_change(&self) -> bool {
        self.0.uses(Variable::Change)
    }

    /// Whether a sink may be handed a record with a [`crate::Placement::refusal`].
    pub fn may_refuse_for_one_sink(&self) -> bool {
        let Compiled { sinks, has_changes, delete_when, .. } = &*self.0;
        let has_rows = sinks.iter().any(|sink| sink.rows().is_some());
        sinks.len() > 1 && (*has_changes || delete_when.is_some() || has_rows)
    }

    pub fn reads_headers(&self) -> bool {
        self.0.uses(Variable::Headers)
    }

    pub fn quality_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.quality.iter().map(|rule| &*rule.name)
    }

    /// Whether any rule looks at the value or its schema.
    pub fn reads_value(&self) -> bool {
        self.0.maps().any(|map| !map.is_empty())
            || self.0.quality.iter().any(|rule| rule.expression().is_none())
            || self.0.before_map().any(Expression::needs_value)
    }

    /// The shape of what is sent, or why the map refuses every record of this shape.
    pub fn output_shape(&self, decoded: &Arc<Shape>) -> Result<Arc<Shape>, String> {
        Ok(self.0.map.plan(Some(decoded))?.output.unwrap_or_else(|| decoded.clone()))
    }

    /// The same, after one sink's own `map` too.
    pub fn sink_shape(&self, sink: usize, decoded: &Arc<Shape>) -> Result<Arc<Shape>, String> {
        let shared = self.output_shape(decoded)?;
        Ok(self.0.sinks[sink].map.plan(Some(&shared))?.output.unwrap_or(shared))
    }
}

impl Compiled {
    /// The expressions that see the record as decoded.
    pub fn before_map(&self) -> impl Iterator<Item = &Expression> {
        let of_sinks =
            self.sinks.iter().flat_map(|sink| sink.when.iter().chain(sink.placer.expressions()));
        (self.delete_when.iter().chain(&self.filter))
            .chain(self.quality.iter().filter_map(QualityRule::expression))
            .chain(of_sinks)
    }

    /// The Pipe's, and each sink's.
    pub fn maps(&self) -> impl Iterator<Item = &Steps> {
        [&self.map].into_iter().chain(self.sinks.iter().map(|sink| &sink.map))
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.before_map().chain(self.maps().flat_map(Steps::expressions))
    }

    fn uses(&self, variable: Variable) -> bool {
        self.expressions().any(|expression| expression.uses(variable))
    }
}

impl SinkRules {
    fn compile(
        sink: &SinkSpec,
        filter: Option<&Expression>,
        has_delete_when: bool,
        errors: &mut Vec<RuleError>,
    ) -> Self {
        let when =
            sink.when.as_ref().and_then(|when| Expression::compile(when, Stage::When, errors));
        let placer = Placer::compile(sink, errors);
        // A delete event has its `before` to be placed by, and a record that `deleteWhen` picks has its value.
        let placed_by_value = placer.for_tombstones().expressions().find(|expression| {
            expression.needs_value() && !expression.uses(Variable::Change) && !has_delete_when
        });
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
        if let (Some(delete), Some(false)) = (&sink.on_delete, sink.tombstones) {
            let message =
                "has no effect under `tombstones: Skip`; set `tombstones: Send` on the sink";
            errors.push(RuleError { at: delete.at.clone(), message: message.into() });
        }
        Self {
            when,
            sends_tombstones: sink.tombstones.unwrap_or(true),
            keeps: sink.keeps.clone(),
            placer,
            map: Steps::compile(&sink.map, errors),
            body: sink.body.as_ref().and_then(|it| BatchBody::compile(it, errors)).map(Arc::new),
            reply: sink.reply.as_ref().and_then(|it| ReplyRule::compile(it, errors)).map(Arc::new),
        }
    }
}

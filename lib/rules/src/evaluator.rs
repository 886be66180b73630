//! Applies a Pipe's rules to one record after another: filter, quality, `when`, placement, map, then each sink's map.

use std::sync::Arc;

use penstock_schema::Shape;

use crate::{
    BadRecord, Delivery, HmacKeys, Input, Mapped, Outcome, Placement, QualityResults, SinkKeeps,
    Verdict,
    choice::{self, Choice, sinks_in},
    expr::{Budget, Hidden, Scope, Variable},
    json::{Json, Span},
    logged,
    map::{Mapper, SinkMappers},
    rules::Compiled,
    unchanged,
};

/// The rules with the buffers that they reuse.
pub struct Evaluator {
    rules: Arc<Compiled>,
    /// Whether any expression or step looks into the value. If none does, it is never scanned.
    scans_value: bool,
    has_placement: bool,
    /// The sinks that log every change, and whose `map` computes fields from `change`.
    logs_of_changes: u32,
    /// The last value that had placeholders, without them, and its shape.
    available: Option<(Vec<u8>, Option<Arc<Shape>>)>,
    index: Vec<Span>,
    mapper: Mapper,
    sink_mappers: SinkMappers,
    hmac_keys: Arc<HmacKeys>,
}

impl Evaluator {
    pub(crate) fn new(rules: Arc<Compiled>) -> Self {
        let scans_value = rules.maps().any(|map| !map.is_empty())
            || rules.before_map().any(|expression| expression.uses(Variable::Value));
        let has_placement =
            rules.sinks.iter().any(|sink| sink.placer.expressions().next().is_some());
        let logs_of_changes = rules.sinks.iter().enumerate().filter(|(_, sink)| {
            let mut expressions = rules.map.expressions().chain(sink.map.expressions());
            matches!(sink.keeps, SinkKeeps::Log) && expressions.any(|it| it.uses(Variable::Change))
        });
        Self {
            logs_of_changes: logs_of_changes.fold(0, |sinks, (index, _)| sinks | 1 << index),
            available: None,
            sink_mappers: SinkMappers::new(rules.sinks.iter().map(|sink| &sink.map)),
            rules,
            scans_value,
            has_placement,
            index: Vec::new(),
            mapper: Mapper::default(),
            hmac_keys: Arc::default(),
        }
    }

    /// Until it has its key, `hmac` makes a bad record.
    pub fn set_hmac_keys(&mut self, keys: Arc<HmacKeys>) {
        self.hmac_keys = keys;
    }

    pub fn apply(&mut self, input: &Input<'_>) -> Outcome<'_> {
        let mut quality = QualityResults::default();
        self.available = None;
        let verdict = self.decide(input, &mut quality).unwrap_or_else(Verdict::Bad);
        Outcome { quality, verdict }
    }

    fn decide(
        &mut self,
        input: &Input<'_>,
        results: &mut QualityResults,
    ) -> Result<Verdict<'_>, BadRecord> {
        let rules = &*self.rules;
        let json = input.value.map(|bytes| {
            if self.scans_value { Json::indexed(bytes, &mut self.index) } else { Json::new(bytes) }
        });
        let budget = Budget::for_record(input.value.map_or(0, <[u8]>::len));
        let scope = Scope {
            input,
            value: json.map(|json| (json, input.shape.map(|shape| &**shape))),
            holder: None,
            hidden: Hidden::Nothing,
            budget: &budget,
            hmac_keys: Some(&self.hmac_keys),
        };
        let choice = choice::choose(rules, &scope, self.has_placement, results)?;
        let Choice { writers, deleters, mut placements } = match choice {
            Ok(choice) => choice,
            Err(cause) => return Ok(Verdict::Drop(cause)),
        };
        let sinks = writers | deleters;
        let Some(json) = json.filter(|_| writers != 0) else {
            let logs = deleters & self.logs_of_changes;
            if logs != 0 {
                let row = logged::row_of_nulls(input);
                let scope = Scope {
                    value: Some((Json::new(&row), input.shape.map(|shape| &**shape))),
                    hidden: Hidden::Row,
                    ..scope
                };
                let mappers = (&mut self.mapper, &mut self.sink_mappers);
                logged::add_fields(rules, mappers, logs, &scope, &mut placements);
            }
            refuse_if_all_do(sinks, &placements)?;
            return Ok(Verdict::Send(Delivery {
                sinks,
                is_delete: true,
                placements,
                mapped: None,
            }));
        };
        let mut mapped = (!rules.map.is_empty())
            .then(|| self.mapper.apply(&rules.map, json, input.shape, &scope))
            .transpose()?;
        let maps = rules.sinks.iter().map(|sink| &sink.map);
        self.sink_mappers.apply(maps, writers, mapped.as_ref(), &scope, &mut placements)?;
        if let Some(event) = input.event.filter(|event| event.has_placeholders) {
            let (json, shape) =
                mapped.map_or((json, input.shape), |it| (Json::new(it.json), it.shape));
            let (json, shape) = self.available.insert((
                unchanged::take_out(rules, json, event.operation, writers, &mut placements),
                shape.cloned(),
            ));
            refuse_if_all_do(sinks, &placements)?;
            mapped = Some(Mapped { json, shape: shape.as_ref() });
        }
        Ok(Verdict::Send(Delivery { sinks, is_delete: false, placements, mapped }))
    }
}

fn refuse_if_all_do(sinks: u32, placements: &[Placement]) -> Result<(), BadRecord> {
    let refusal = |sink: usize| placements.get(sink)?.refusal.as_deref();
    let first = sinks_in(sinks).next().and_then(refusal);
    match first.filter(|_| sinks_in(sinks).all(|sink| refusal(sink).is_some())) {
        Some(bad) => Err(bad.clone()),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests;

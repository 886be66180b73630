//! Applies a Pipe's rules to one record after another: filter, quality, `when`, placement, map, then each sink's map.

use std::sync::Arc;

use crate::{
    BadRecord, Delivery, DropCause, HmacKeys, Input, Outcome, Placement, QualityResults, Verdict,
    expr::{Budget, Expression, Scope, Variable},
    json::{Json, Span},
    map::{Mapper, SinkMappers},
    quality,
    rules::Compiled,
};

/// The rules with the buffers that they reuse.
pub struct Evaluator {
    rules: Arc<Compiled>,
    /// Whether any expression or step looks into the value. If none does, it is never scanned.
    scans_value: bool,
    has_placement: bool,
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
        Self {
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
            budget: &budget,
            hmac_keys: Some(&self.hmac_keys),
        };
        let is_tombstone = json.is_none();
        let admits = |condition: &Option<Expression>| match condition {
            Some(condition) if !(is_tombstone && condition.needs_value()) => {
                condition.holds(&scope)
            }
            _ => Ok(true),
        };

        if is_tombstone && !rules.sinks.iter().any(|sink| sink.sends_tombstones) {
            return Ok(Verdict::Drop(DropCause::Tombstone));
        }
        if !admits(&rules.filter)? {
            return Ok(Verdict::Drop(DropCause::Filter));
        }
        if !quality::judge(&rules.quality, &scope, results)? {
            return Ok(Verdict::Drop(DropCause::Quality));
        }
        let (mut sinks, mut placements) = (0, Vec::new());
        for (index, sink) in rules.sinks.iter().enumerate() {
            let is_chosen = (sink.sends_tombstones || !is_tombstone) && admits(&sink.when)?;
            sinks |= u32::from(is_chosen) << index;
            if self.has_placement {
                let placer = if is_tombstone { sink.placer.for_tombstones() } else { &sink.placer };
                placements.push(if is_chosen {
                    placer.place(&scope)?
                } else {
                    Placement::default()
                });
            }
        }
        if sinks == 0 {
            return Ok(Verdict::Drop(DropCause::NoSink));
        }
        let mapped = json
            .filter(|_| !rules.map.is_empty())
            .map(|json| self.mapper.apply(&rules.map, json, input.shape, &scope))
            .transpose()?;
        let maps = rules.sinks.iter().map(|sink| &sink.map);
        self.sink_mappers.apply(maps, sinks, mapped.as_ref(), &scope, &mut placements)?;
        Ok(Verdict::Send(Delivery { sinks, placements, mapped }))
    }
}

#[cfg(test)]
mod tests;

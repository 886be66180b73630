//! Which sinks get a record, which get a delete, and where each puts it.

use penstock_schema::debezium::Operation;

use crate::{
    BadRecord, DropCause, Placement, QualityResults, Rows, SinkKeeps, Stage,
    expr::{Expression, Hidden, Scope, Variable},
    json::Json,
    quality,
    rules::{Compiled, SinkRules},
};

pub(crate) struct Choice {
    /// A bit for each sink that gets the value.
    pub writers: u32,
    /// A bit for each sink that gets a delete.
    pub deleters: u32,
    /// By sink, or empty if they would all be empty.
    pub placements: Vec<Placement>,
}

type Chosen = Result<Result<Choice, DropCause>, BadRecord>;

pub(crate) fn sinks_in(sinks: u32) -> impl Iterator<Item = usize> {
    (0..(u32::BITS - sinks.leading_zeros()) as usize).filter(move |sink| sinks >> sink & 1 == 1)
}

/// `places` says whether any sink has a placement expression.
#[inline]
pub(crate) fn choose(
    rules: &Compiled,
    scope: &Scope<'_>,
    places: bool,
    results: &mut QualityResults,
) -> Chosen {
    match scope.input.event.map(|event| event.operation) {
        Some(Operation::Heartbeat) => Ok(Err(DropCause::Heartbeat)),
        Some(Operation::Transaction) => Ok(Err(DropCause::Transaction)),
        Some(Operation::Truncate) => unsendable(
            rules,
            scope,
            "the Debezium event truncates its table, which no row or tombstone can express: empty the \
             sink's copy by hand, and drop the event with `filter: change.op != 't'`",
        ),
        Some(Operation::Message) => unsendable(
            rules,
            scope,
            "the Debezium event is a message, and not a change to a row: drop it with `filter: change.op != 'm'`",
        ),
        _ if scope.value.is_none() || is_to_be_deleted(rules, scope)? => {
            choose_for_delete(rules, scope, places, results)
        }
        _ => choose_for_value(rules, scope, places, results),
    }
}

#[inline]
fn holds(condition: &Option<Expression>, scope: &Scope<'_>) -> Result<bool, BadRecord> {
    condition.as_ref().map_or(Ok(true), |condition| condition.holds(scope))
}

/// Since `false && x` is false even where `x` fails, this tells whether the hidden part has any say.
fn is_false_without(hidden: Hidden, condition: &Option<Expression>, scope: &Scope<'_>) -> bool {
    holds(condition, &Scope { hidden, ..*scope }) == Ok(false)
}

/// The record is bad, unless the conditions keep it from every sink.
#[cold]
fn unsendable(rules: &Compiled, scope: &Scope<'_>, why: &str) -> Chosen {
    if is_false_without(Hidden::Value, &rules.filter, scope) {
        Ok(Err(DropCause::Filter))
    } else if rules.sinks.iter().all(|sink| is_false_without(Hidden::Value, &sink.when, scope)) {
        Ok(Err(DropCause::NoSink))
    } else {
        Err(BadRecord::new(Stage::Decode, why.into(), None))
    }
}

/// A record that the filter drops need not have the fields that `deleteWhen` reads.
#[inline]
fn is_to_be_deleted(rules: &Compiled, scope: &Scope<'_>) -> Result<bool, BadRecord> {
    let Some(condition) = &rules.delete_when else { return Ok(false) };
    condition
        .holds(scope)
        .or_else(|bad| if holds(&rules.filter, scope) == Ok(false) { Ok(false) } else { Err(bad) })
}

#[inline]
fn choose_for_value(
    rules: &Compiled,
    scope: &Scope<'_>,
    places: bool,
    results: &mut QualityResults,
) -> Chosen {
    let mut choice = Choice { writers: 0, deleters: 0, placements: Vec::new() };
    let passes = holds(&rules.filter, scope)?;
    if passes && !quality::judge(&rules.quality, scope, results)? {
        return Ok(Err(DropCause::Quality));
    }
    for (index, sink) in rules.sinks.iter().enumerate() {
        let is_chosen = passes && holds(&sink.when, scope)?;
        choice.writers |= u32::from(is_chosen) << index;
        if places {
            let placement = is_chosen.then(|| sink.placer.place(scope)).transpose()?;
            choice.placements.push(placement.unwrap_or_default());
        }
    }
    // A snapshot may be taken again, of rows that have changed meanwhile.
    if let Some(Operation::Update | Operation::Read) = scope.input.event.map(|it| it.operation) {
        delete_where_it_has_left(rules, scope, passes, &mut choice)?;
    }
    Ok(match choice.writers | choice.deleters {
        0 if passes => Err(DropCause::NoSink),
        0 => Err(DropCause::Filter),
        _ => Ok(choice),
    })
}

/// Adds the sinks that may hold an earlier state of the row, and are not sent this one.
fn delete_where_it_has_left(
    rules: &Compiled,
    scope: &Scope<'_>,
    passes_filter: bool,
    choice: &mut Choice,
) -> Result<(), BadRecord> {
    for (index, sink) in rules.sinks.iter().enumerate() {
        let has_key = scope.input.key.is_some() || sink.placer.key.is_some();
        if choice.writers >> index & 1 == 1
            || !sink.sends_tombstones
            || sink.rows().is_none()
            || !has_key
        {
            continue;
        }
        // A row of another table never was in this sink, and its key may be that of a row which is.
        let never_passes = |condition| is_false_without(Hidden::Value, condition, scope);
        // A condition that compares the row with `change.before` picks events, and says nothing against the row.
        let failed = if passes_filter { &sink.when } else { &rules.filter };
        if never_passes(&rules.filter)
            || never_passes(&sink.when)
            || !is_false_without(Hidden::Before, failed, scope)
        {
            continue;
        }
        let placement = former_place(sink, scope)?;
        let puts_it_there = |other: usize| {
            let other = &rules.sinks[other];
            let place = other.rows().and_then(|_| other.placer.for_tombstones().place(scope).ok());
            place.is_some_and(|place| other.row(&place, scope) == sink.row(&placement, scope))
        };
        if !sinks_in(choice.writers).any(puts_it_there) {
            choice.deleters |= 1 << index;
            choice.placements.resize_with(rules.sinks.len(), Placement::default);
            choice.placements[index] = Placement { deletes: true, ..placement };
        }
    }
    Ok(())
}

/// Where the row is stored: by its old values, if the event has them.
fn former_place(sink: &SinkRules, scope: &Scope<'_>) -> Result<Placement, BadRecord> {
    let placer = sink.placer.for_tombstones();
    let before = scope.input.event.map(|event| &event.before).filter(|it| !it.is_empty());
    let value = before.zip(scope.value).map(|(before, (_, shape))| (Json::new(before), shape));
    let former = value.and_then(|value| placer.place(&Scope { value: Some(value), ..*scope }).ok());
    former.map_or_else(|| placer.place(scope), Ok)
}

/// Only the placement expressions see the value of a record that `deleteWhen` has picked.
fn choose_for_delete(
    rules: &Compiled,
    with_value: &Scope<'_>,
    places: bool,
    results: &mut QualityResults,
) -> Chosen {
    let scope = &Scope { value: None, ..*with_value };
    let admitted =
        |sinks: u32,
         condition: for<'r> fn(&'r Compiled, &'r SinkRules) -> &'r Option<Expression>| {
            sinks_in(sinks).try_fold(0, |admitted, index| {
                let sink = &rules.sinks[index];
                Ok::<_, BadRecord>(
                    admitted
                        | u32::from(sink.admits_delete(condition(rules, sink), scope)?) << index,
                )
            })
        };
    let senders = rules.sinks.iter().enumerate().filter(|(_, sink)| sink.sends_tombstones);
    let senders = senders.fold(0, |sinks, (index, _)| sinks | 1 << index);
    if senders == 0 {
        return Ok(Err(DropCause::Tombstone));
    }
    let passed = admitted(senders, |rules, _| &rules.filter)?;
    if passed == 0 {
        return Ok(Err(DropCause::Filter));
    }
    if !quality::judge(&rules.quality, scope, results)? {
        return Ok(Err(DropCause::Quality));
    }
    let deleters = admitted(passed, |_, sink| &sink.when)?;
    if deleters == 0 {
        return Ok(Err(DropCause::NoSink));
    }
    let mut placements = Vec::new();
    if places || scope.input.key.is_none() {
        placements.resize_with(rules.sinks.len(), Placement::default);
        for index in sinks_in(deleters) {
            placements[index] = rules.sinks[index].place_delete(with_value)?;
        }
    }
    Ok(Ok(Choice { writers: 0, deleters, placements }))
}

impl SinkRules {
    pub fn rows(&self) -> Option<&Rows> {
        if let SinkKeeps::Rows(rows) = &self.keeps { Some(rows) } else { None }
    }

    /// What tells the row that a delete with this placement removes from all others.
    fn row<'a>(
        &'a self,
        place: &'a Placement,
        scope: &Scope<'a>,
    ) -> Option<impl PartialEq + use<'a>> {
        let Rows { server, name, .. } = self.rows()?;
        let table = if name.is_some() { name.as_slice() } else { &place.target[..] };
        Some((
            server,
            table,
            place.key.as_deref().or(scope.input.key),
            &place.headers,
            &place.value,
        ))
    }

    /// A condition that a delete cannot answer lets it through, unless it would be false whatever the row held. That
    /// is asked only where a stray delete removes another row, or where the condition is about the change.
    fn admits_delete(
        &self,
        condition: &Option<Expression>,
        scope: &Scope<'_>,
    ) -> Result<bool, BadRecord> {
        match condition {
            Some(it) if it.lacks_input(scope) => {
                let is_asked = self.rows().is_some() || it.uses(Variable::Change);
                Ok(!(is_asked && is_false_without(Hidden::Value, condition, scope)))
            }
            _ => holds(condition, scope),
        }
    }

    fn place_delete(&self, scope: &Scope<'_>) -> Result<Placement, BadRecord> {
        let (input, placer) = (scope.input, self.placer.for_tombstones());
        let needs_key = match self.keeps {
            SinkKeeps::Log => false,
            // A record with neither key nor value is passed on as it is, since it never stood for a row.
            SinkKeeps::Unknown => input.event.is_some() || input.value.is_some(),
            SinkKeeps::Rows(_) => true,
        };
        // A receiver can also be told the row in a path, a header or a body.
        let mut others = placer.path.iter().chain(&placer.headers).chain(&placer.body);
        let is_named = others.any(|it| !it.is_constant() && !it.uses(Variable::Key));
        if needs_key && input.key.is_none() && placer.key.is_none() && !is_named {
            let why = "the delete has no key, so it can delete nothing: give the table a primary key, \
                       or the sink a `keyExpression` or `tombstones: Skip`";
            let refusal = BadRecord::new(Stage::Placement, why.into(), None);
            return Ok(Placement { refusal: Some(refusal.into()), ..Placement::default() });
        }
        placer.place(scope)
    }
}

#[cfg(test)]
mod tests;

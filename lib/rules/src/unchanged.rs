//! Columns that Debezium left out of an event.
//!
//! Their placeholders go through `map` like any other string, so a column that is removed is gone and one that is
//! renamed is followed. No expression may read one. Those that are left at the end are taken out here.

use penstock_schema::debezium::{Operation, PLACEHOLDER_JSON};

use crate::{
    BadRecord, Placement, Stage,
    choice::sinks_in,
    expr::holds_placeholder,
    json::{Json, JsonType, Writer},
    rules::{Compiled, SinkRules},
};

/// Returns what the Pipe's `map` left, without its placeholders. Those of each sink's own value are taken out in its
/// placement, which also gets the fields that are unchanged, or the reason why the sink cannot do without them.
pub(crate) fn take_out(
    rules: &Compiled,
    mapped: Json<'_>,
    operation: Operation,
    sinks: u32,
    placements: &mut Vec<Placement>,
) -> Vec<u8> {
    let mut available = Vec::with_capacity(mapped.bytes().len());
    let shared = Placeholders::take_out(mapped, &mut available);
    placements.resize_with(rules.sinks.len(), Placement::default);
    for sink in sinks_in(sinks) {
        let placement = &mut placements[sink];
        let own = placement.value.as_mut().map(|value| {
            let json = std::mem::take(&mut value.json);
            Placeholders::take_out(Json::new(&json), &mut value.json)
        });
        match own.as_ref().unwrap_or(&shared).for_sink(&rules.sinks[sink], operation) {
            Ok(fields) => placement.unchanged = fields,
            Err(bad) => placement.refusal = Some(bad.into()),
        }
    }
    available
}

/// Where the placeholders of a mapped value are.
#[derive(Default)]
struct Placeholders {
    /// The top-level fields that are nothing else.
    fields: Vec<String>,
    /// A top-level field that has one further down, where no sink can keep a stored value.
    within: Option<String>,
}

impl Placeholders {
    /// Writes the value without the top-level fields that are placeholders.
    fn take_out(value: Json<'_>, out: &mut Vec<u8>) -> Self {
        let mut found = Self::default();
        if value.type_of() != JsonType::Object {
            out.extend_from_slice(value.bytes());
            return Self { within: holds_placeholder(value).then(|| "value".into()), ..found };
        }
        let mut object = Writer::object(out);
        for member in value.members() {
            let name = || member.text().unwrap_or_default().into_owned();
            if member.value.bytes() == PLACEHOLDER_JSON {
                found.fields.push(name());
                continue;
            }
            if found.within.is_none() && holds_placeholder(member.value) {
                found.within = Some(name());
            }
            object.copy(&member);
        }
        object.finish();
        found
    }

    /// The fields that the sink is to leave as they are.
    fn for_sink(&self, sink: &SinkRules, operation: Operation) -> Result<Vec<String>, BadRecord> {
        let Some(field) = self.within.as_ref().or(self.fields.first()) else {
            return Ok(Vec::new());
        };
        // A change of a row's key comes as an insert, and no row is stored under the new key.
        let can_be_kept = self.within.is_none() && operation == Operation::Update;
        if can_be_kept && sink.rows().is_some_and(|rows| rows.keeps_unchanged) {
            return Ok(self.fields.clone());
        }
        let or_keep = if can_be_kept { ", or use a sink that keeps the stored value" } else { "" };
        let message = format!(
            "field {field:.64}: Debezium marks the value as unavailable, and its placeholder would overwrite real \
             data: set the table's REPLICA IDENTITY to FULL, or remove the field with `map`{or_keep}"
        );
        Err(BadRecord::new(Stage::Decode, message, None))
    }
}

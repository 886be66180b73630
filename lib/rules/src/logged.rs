//! What a sink that logs every change is told of a delete: the fields that `map` computes from `change`.
//!
//! A delete has no row, so the steps are run on one whose columns are all null. What is not null afterwards is logged.

use crate::{
    Input, Placement, SinkValue,
    choice::sinks_in,
    expr::Scope,
    json::{Json, JsonType, Writer},
    map::{Mapper, SinkMappers},
    rules::Compiled,
};

/// Only the names of the columns come from the record, for the steps that must find one.
pub(crate) fn row_of_nulls(input: &Input<'_>) -> Vec<u8> {
    let row = input.value.or(input.event.map(|event| &event.before[..])).map(Json::new);
    let mut out = Vec::new();
    let mut object = Writer::object(&mut out);
    for column in
        row.filter(|row| row.type_of() == JsonType::Object).into_iter().flat_map(Json::members)
    {
        object.like(&column).extend_from_slice(b"null");
    }
    object.finish();
    out
}

/// Where the steps cannot do without a row, the delete goes without any fields, as any other tombstone does.
pub(crate) fn add_fields(
    rules: &Compiled,
    (mapper, sink_mappers): (&mut Mapper, &mut SinkMappers),
    logs: u32,
    scope: &Scope<'_>,
    placements: &mut Vec<Placement>,
) -> Option<()> {
    let (row, shape) = (scope.value?.0, scope.input.shape);
    let shared = (!rules.map.is_empty()).then(|| mapper.apply(&rules.map, row, shape, scope));
    let shared = shared.transpose().ok()?;
    placements.resize_with(rules.sinks.len(), Placement::default);
    for sink in sinks_in(logs) {
        let maps = rules.sinks.iter().map(|sink| &sink.map);
        if sink_mappers.apply(maps, 1 << sink, shared.as_ref(), scope, placements).is_err() {
            continue;
        }
        let placement = &mut placements[sink];
        let (fields, shape) = match placement.value.take() {
            Some(own) => (without_nulls(&own.json), own.shape),
            None => shared.as_ref().map(|it| (without_nulls(it.json), it.shape.cloned()))?,
        };
        placement.value = fields.is_some().then(|| SinkValue { json: Vec::new(), shape });
        placement.delete_fields = fields;
    }
    Some(())
}

fn without_nulls(value: &[u8]) -> Option<Vec<u8>> {
    let value = Some(Json::new(value)).filter(|value| value.type_of() == JsonType::Object)?;
    let mut out = Vec::new();
    let mut object = Writer::object(&mut out);
    value
        .members()
        .filter(|it| it.value.type_of() != JsonType::Null)
        .for_each(|it| object.copy(&it));
    object.finish();
    Some(out)
}

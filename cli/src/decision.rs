//! What a Pipe's rules decide about one record, in the Pipe's own names. `peek` prints it and `test` compares it.

use std::collections::BTreeMap;

use penstock_crds::{PipeSpec, Sink, Target};
use penstock_rules::{BadRecord, Input, Outcome, Placement, Verdict};
use serde::Serialize;
use serde_json::value::RawValue;

#[derive(Default)]
pub struct Decision<'a> {
    /// Empty unless the record is sent.
    pub sinks: Vec<&'a str>,
    /// For each of those sinks that has a placement expression.
    pub placement: BTreeMap<&'a str, Placed<'a>>,
    pub dropped: Option<&'static str>,
    pub bad: Option<String>,
    pub failed_quality: Vec<&'a str>,
    /// After the Pipe's `map` if the record is sent, and else as decoded. `None` is a tombstone.
    pub value: Option<Vec<u8>>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Placed<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    topic: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<&'a str, Option<String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    query: BTreeMap<&'a str, Option<String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    partition_by: BTreeMap<&'a str, Option<String>>,
    /// After the sink's own `map`.
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Box<RawValue>>,
    /// This sink gets a delete, and others the value.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    deletes: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unchanged: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delete_fields: Option<Box<RawValue>>,
    /// The record is bad for this sink alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl<'a> Decision<'a> {
    pub fn of(spec: &'a PipeSpec, input: &Input<'_>, outcome: Outcome<'_>) -> Self {
        let failed = chosen(spec.quality.iter(), outcome.quality.failed);
        let mut decision =
            Self { failed_quality: failed.map(|rule| &*rule.name).collect(), ..Self::default() };
        let mut value = input.value;
        match outcome.verdict {
            Verdict::Send(delivery) => {
                value = delivery
                    .mapped
                    .map(|mapped| mapped.json)
                    .or(value)
                    .filter(|_| !delivery.is_delete);
                let sinks = chosen(spec.sinks.iter(), delivery.sinks.into());
                decision.sinks = sinks.map(|sink| &*sink.name).collect();
                decision.placement = (spec.sinks.iter().zip(delivery.placements))
                    .filter(|(_, placement)| *placement != Placement::default())
                    .map(|(sink, placement)| {
                        (&*sink.name, Placed::new(sink, placement, value.is_none()))
                    })
                    .collect();
            }
            Verdict::Drop(cause) => decision.dropped = Some(cause.as_str()),
            Verdict::Bad(BadRecord { message, detail: Some(detail), .. }) => {
                decision.bad = Some(format!("{message} ({detail})"))
            }
            Verdict::Bad(BadRecord { message, .. }) => decision.bad = Some(message),
        }
        Self { value: value.map(Vec::from), ..decision }
    }

    /// What one of `sinks` gets. `None` is a tombstone.
    pub fn value_for(&self, sink: &str) -> Option<&[u8]> {
        let own = self.placement.get(sink).and_then(|placed| placed.value.as_ref());
        own.map(|json| json.get().as_bytes())
            .or(self.value.as_deref())
            .filter(|_| !self.placement.get(sink).is_some_and(|it| it.deletes))
    }

    pub fn placement_json(&self) -> String {
        serde_json::to_string(&self.placement).expect("its keys are strings")
    }
}

impl<'a> Placed<'a> {
    fn new(sink: &'a Sink, placement: Placement, is_tombstone: bool) -> Self {
        let Placement {
            mut target, key, headers, value, unchanged, delete_fields, refusal, ..
        } = placement;
        let deletes = placement.deletes && !is_tombstone;
        let is_tombstone = is_tombstone || deletes;
        let raw = |json: Vec<u8>| serde_json::from_slice(&json).ok();
        let value = value.filter(|_| !is_tombstone).and_then(|value| raw(value.json));
        let mut placed = Self {
            key: key.and_then(raw),
            value,
            deletes,
            unchanged,
            delete_fields: delete_fields.and_then(raw),
            error: refusal.map(|bad| bad.message),
            ..Self::default()
        };
        let description = sink.describe();
        let on_delete = description.on_delete.filter(|_| is_tombstone);
        match description.target {
            Some((Target::Index, _)) => placed.index = target.pop(),
            Some((Target::Topic, _)) => placed.topic = target.pop(),
            Some((Target::Table, _)) => placed.table = target.pop(),
            None if target.is_empty() => {}
            Some((Target::Path, _)) | None => placed.path = Some(target),
        }
        for (named, value) in on_delete.map_or(description.named, |it| it.named).iter().zip(headers)
        {
            let list = match named.list {
                "headers" => &mut placed.headers,
                "query" | "onDelete.query" => &mut placed.query,
                _ => &mut placed.partition_by,
            };
            list.insert(named.name, value);
        }
        placed
    }
}

fn chosen<T>(items: impl Iterator<Item = T>, bits: u64) -> impl Iterator<Item = T> {
    items.enumerate().filter(move |(index, _)| bits >> index & 1 == 1).map(|(_, item)| item)
}

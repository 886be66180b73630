//! What a case expects of its record, and how a decision differs from that.

use std::collections::BTreeMap;

use penstock_crds::PipeSpec;
use penstock_manifest::{Document, Problems};
use penstock_rules::{DropCause, Meaning, did_you_mean};
use penstock_sidecar::preview::Preview;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{
    diff::{Difference, Extent, compare, members},
    exchange::RequestFields,
};
use crate::decision::Decision;

/// As written. JSON is taken from the document's text instead, which has every digit.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExpectFields {
    sinks: Option<Vec<String>>,
    #[serde(rename = "value")]
    _value: Option<IgnoredAny>,
    #[serde(rename = "valueContains")]
    _value_contains: Option<IgnoredAny>,
    id: Option<IgnoredAny>,
    request: Option<RequestFields>,
    outcome: Option<String>,
    #[serde(default)]
    placement: BTreeMap<String, PlacementFields>,
    failed_quality: Option<Vec<String>>,
    dropped: Option<String>,
    bad: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "read only so that a wrong name or type is refused")]
struct PlacementFields {
    path: Option<Vec<String>>,
    index: Option<String>,
    topic: Option<String>,
    table: Option<String>,
    key: Option<IgnoredAny>,
    headers: Option<BTreeMap<String, Option<String>>>,
    query: Option<BTreeMap<String, Option<String>>>,
    partition_by: Option<BTreeMap<String, Option<String>>>,
    value: Option<IgnoredAny>,
    deletes: Option<bool>,
    unchanged: Option<Vec<String>>,
    delete_fields: Option<IgnoredAny>,
    error: Option<String>,
}

pub struct Expectation {
    fields: ExpectFields,
    value: Option<String>,
    value_contains: Option<String>,
    placement: Option<String>,
    id: Option<String>,
    request_body: Option<String>,
}

/// What a case says beside its `record` and its `expect`.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub pipe: &'a PipeSpec,
    pub has_reply: bool,
}

impl Expectation {
    /// `at` is the path of `expect`.
    pub fn read(
        fields: ExpectFields,
        document: &Document,
        at: &str,
        setting: Setting<'_>,
        problems: &mut Problems,
    ) -> Self {
        let json = |name: &str| document.json_text(&format!("{at}.{name}"));
        let expectation = Self {
            fields,
            value: json("value"),
            value_contains: json("valueContains"),
            placement: json("placement"),
            // An id is text, but one of digits alone is usually typed without quotes.
            id: document.text(&format!("{at}.id")).map(Into::into).or(json("id")),
            request_body: json("request.body"),
        };
        // Left blank, each of these would compare nothing.
        let blank = ["sinks", "placement", "failedQuality", "dropped", "bad", "id", "outcome"]
            .into_iter()
            .filter(|name| matches!(json(name).as_deref(), Some("null" | "\"\"")))
            .chain(
                ["valueContains", "request"]
                    .into_iter()
                    .filter(|name| matches!(json(name).as_deref(), Some("null" | "{}"))),
            )
            .map(|name| (name, "has no value; give it one, or leave it out".into()));
        let mistakes = expectation.mistakes(setting).into_iter().chain(blank);
        problems
            .extend(mistakes.map(|(field, why)| document.problem(&format!("{at}.{field}"), why)));
        expectation
    }

    /// What no record could live up to, each with its field.
    fn mistakes(&self, Setting { pipe, has_reply }: Setting<'_>) -> Vec<(&'static str, String)> {
        let ExpectFields { sinks, placement, failed_quality, dropped, bad, outcome, .. } =
            &self.fields;
        let mut mistakes = Vec::new();
        let mut check = |field, what, given: Vec<&String>, known: &[&str]| {
            for name in given.into_iter().filter(|name| !known.contains(&name.as_str())) {
                let hint = match did_you_mean(name, known.iter().copied()) {
                    hint if !hint.is_empty() || known.is_empty() => hint,
                    _ => format!("; choose from {}", known.join(", ")),
                };
                mistakes.push((field, format!("`{name}` is not {what}{hint}")));
            }
        };
        let sink_names: Vec<_> = pipe.sinks.iter().map(|sink| &*sink.name).collect();
        let rule_names: Vec<_> = pipe.quality.iter().map(|rule| &*rule.name).collect();
        check("sinks", "a sink of the Pipe", sinks.iter().flatten().collect(), &sink_names);
        check("placement", "a sink of the Pipe", placement.keys().collect(), &sink_names);
        let failed = failed_quality.iter().flatten().collect();
        check("failedQuality", "a quality rule of the Pipe", failed, &rule_names);
        let causes = DropCause::ALL.map(DropCause::as_str);
        check("dropped", "a reason to drop a record", dropped.iter().collect(), &causes);

        check("outcome", "an outcome", outcome.iter().collect(), &Meaning::ALL.map(Meaning::name));

        if outcome.is_some() != has_reply {
            mistakes.push((
                "outcome",
                "a case has both a `reply` and an expected `outcome`, or neither".into(),
            ));
        }
        let of_value = self.value.is_some() || self.value_contains.is_some();
        let of_sink =
            self.fields.id.is_some() || self.fields.request.is_some() || outcome.is_some();
        let is_sent = sinks.is_some() || of_value || of_sink || !placement.is_empty();
        let fates = [is_sent, dropped.is_some(), bad.is_some()];
        if fates.into_iter().filter(|given| *given).count() > 1 {
            let why = "a record is `dropped`, or `bad`, or sent with `sinks`, `value` and `placement`: expect only one";
            mistakes.push((if bad.is_some() { "bad" } else { "dropped" }, why.into()));
        }
        if sinks.as_ref().is_some_and(Vec::is_empty) {
            mistakes
                .push(("sinks", "for a record that no sink gets, write `dropped: when`".into()));
        }
        mistakes
    }

    /// `previews` are those of the sinks that the case is about and that get its record.
    pub fn differences(
        &self,
        decision: &Decision<'_>,
        previews: &[(&str, Preview)],
    ) -> Vec<Difference> {
        let mut found = Vec::from_iter(self.other_fate(decision));
        if !found.is_empty() {
            return found;
        }
        found.extend(other_names("sinks", &self.fields.sinks, &decision.sinks));
        let failed = &decision.failed_quality;
        found.extend(other_names("failedQuality", &self.fields.failed_quality, failed));

        let placed = decision.placement_json();
        let placed = members(&placed).unwrap_or_default();
        for (sink, expected) in self.placement.as_deref().and_then(members).unwrap_or_default() {
            let actual = placed.get(&sink).and_then(|json| members(json)).unwrap_or_default();
            for (name, expected) in members(expected).unwrap_or_default() {
                let field = format!("placement.{sink}.{name}");
                compare(
                    Extent::Whole,
                    &field,
                    Some(expected),
                    actual.get(&name).copied(),
                    &mut found,
                );
            }
        }
        self.compare_values(decision, previews, &mut found);
        self.compare_previews(previews, &mut found);
        found
    }

    fn compare_values(
        &self,
        decision: &Decision<'_>,
        previews: &[(&str, Preview)],
        found: &mut Vec<Difference>,
    ) {
        let mut values: Vec<_> =
            previews.iter().map(|(it, _)| (it, decision.value_for(it))).collect();
        values.dedup_by_key(|(_, value)| *value);
        for (sink, actual) in &values {
            let field =
                if values.len() > 1 { format!("value (for {sink})") } else { "value".into() };
            let actual = String::from_utf8_lossy(actual.unwrap_or(b"null"));
            for (extent, expected) in
                [(Extent::Whole, &self.value), (Extent::Part, &self.value_contains)]
            {
                if expected.is_some() {
                    compare(extent, &field, expected.as_deref(), Some(&actual), found);
                }
            }
        }
    }

    fn compare_previews(&self, previews: &[(&str, Preview)], found: &mut Vec<Difference>) {
        let previews = || previews.iter().map(|(_, preview)| preview);
        let differs = |field: &str, expected: &str, actual: &str| Difference {
            field: field.into(),
            expected: expected.into(),
            actual: actual.into(),
        };
        if let Some(expected) = &self.id {
            let ids = previews().filter_map(|it| it.document_id.as_deref());
            let others = or_none(ids).filter(|id| *id != Some(expected));
            found.extend(
                others.map(|id| differs("id", expected, id.unwrap_or("no Elasticsearch sink"))),
            );
        }
        if let Some(expected) = &self.fields.request {
            for request in or_none(previews().filter_map(|it| it.request.as_ref())) {
                match request {
                    Some(request) => expected.compare(self.request_body.as_deref(), request, found),
                    None => found.push(differs("request", "a request", "no HTTP sink")),
                }
            }
        }
        if let Some(expected) = &self.fields.outcome {
            for outcome in or_none(previews().filter_map(|it| it.outcome.as_ref())) {
                let actual = match outcome {
                    Some((meaning, _)) if meaning.name() == expected => continue,
                    Some((meaning, Some(why))) => format!("{}: {}", meaning.name(), why.message),
                    Some((meaning, None)) => meaning.name().into(),
                    None => "no HTTP sink".into(),
                };
                found.push(differs("outcome", expected, &actual));
            }
        }
    }

    fn other_fate(&self, decision: &Decision<'_>) -> Option<Difference> {
        let (expected, is_met) = match (&self.fields.dropped, &self.fields.bad) {
            (Some(cause), _) => (format!("dropped: {cause}"), decision.dropped == Some(&**cause)),
            (_, Some(part)) => (
                format!("bad: ...{part}..."),
                decision.bad.as_ref().is_some_and(|message| message.contains(part)),
            ),
            _ => ("sent".into(), !decision.sinks.is_empty()),
        };
        let actual = match (decision.dropped, &decision.bad) {
            (Some(cause), _) => format!("dropped: {cause}"),
            (_, Some(message)) => format!("bad: {message}"),
            _ => format!("sent to {}", decision.sinks.join(", ")),
        };
        (!is_met).then(|| Difference { field: "the record".into(), expected, actual })
    }
}

/// Each item, or one `None` if there are none, so that an expectation never passes for want of a sink to compare.
fn or_none<T>(mut items: impl Iterator<Item = T>) -> impl Iterator<Item = Option<T>> {
    [items.next()].into_iter().chain(items.map(Some))
}

/// The order of names does not count.
fn other_names(field: &str, expected: &Option<Vec<String>>, actual: &[&str]) -> Option<Difference> {
    let expected = expected.as_ref()?;
    let is_same = expected.iter().all(|name| actual.contains(&name.as_str()))
        && actual.iter().all(|name| expected.iter().any(|other| other == name));
    (!is_same).then(|| Difference {
        field: field.into(),
        expected: json!(expected).to_string(),
        actual: json!(actual).to_string(),
    })
}

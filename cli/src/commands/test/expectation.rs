//! What a case expects of its record, and how a decision differs from that.

use std::collections::BTreeMap;

use penstock_crds::PipeSpec;
use penstock_manifest::{Document, Problems};
use penstock_rules::{DropCause, did_you_mean};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::diff::{Difference, compare, members};
use crate::decision::Decision;

/// As written. JSON is taken from the document's text instead, which has every digit.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExpectFields {
    sinks: Option<Vec<String>>,
    #[serde(rename = "value")]
    _value: Option<IgnoredAny>,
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
    key: Option<IgnoredAny>,
    headers: Option<BTreeMap<String, Option<String>>>,
    partition_by: Option<BTreeMap<String, Option<String>>>,
}

pub struct Expectation {
    fields: ExpectFields,
    value: Option<String>,
    placement: Option<String>,
}

impl Expectation {
    /// `at` is the path of `expect`.
    pub fn read(
        fields: ExpectFields,
        document: &Document,
        at: &str,
        pipe: &PipeSpec,
        problems: &mut Problems,
    ) -> Self {
        let json = |name: &str| document.json_text(&format!("{at}.{name}"));
        let expectation = Self { fields, value: json("value"), placement: json("placement") };
        // Left blank, each of these would compare nothing.
        let blank = ["sinks", "placement", "failedQuality", "dropped", "bad"]
            .into_iter()
            .filter(|name| matches!(json(name).as_deref(), Some("null" | "\"\"")))
            .map(|name| (name, "has no value; give it one, or leave it out".into()));
        let mistakes = expectation.mistakes(pipe).into_iter().chain(blank);
        problems
            .extend(mistakes.map(|(field, why)| document.problem(&format!("{at}.{field}"), why)));
        expectation
    }

    /// What no record could live up to, each with its field.
    fn mistakes(&self, pipe: &PipeSpec) -> Vec<(&'static str, String)> {
        let ExpectFields { sinks, placement, failed_quality, dropped, bad, .. } = &self.fields;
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

        let is_sent = sinks.is_some() || self.value.is_some() || !placement.is_empty();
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

    pub fn differences(&self, decision: &Decision<'_>) -> Vec<Difference> {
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
                compare(&field, Some(expected), actual.get(&name).copied(), &mut found);
            }
        }
        if let Some(expected) = &self.value {
            let actual = String::from_utf8_lossy(decision.value.as_deref().unwrap_or(b"null"));
            compare("value", Some(expected), Some(&actual), &mut found);
        }
        found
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

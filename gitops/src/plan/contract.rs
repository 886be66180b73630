//! How a change to a subject's rules and metadata shows in the plan.

use indexmap::IndexMap;
use penstock_registry::Contract;
use serde_json::Value;

use crate::fields::FieldChange;
use crate::history::History;
use crate::resolve::Resolved;

pub(super) fn changes(subject: &Resolved, history: &History) -> Vec<FieldChange> {
    let Some(latest) = history.latest(subject.declared.name()) else { return Vec::new() };
    let previous = &latest.body.contract;
    let (old, new) = (parts(previous), parts(&subject.body.contract.after(previous)));
    let paths = old.keys().chain(new.keys().filter(|path| !old.contains_key(*path)));
    let changed = paths.filter(|path| old.get(*path) != new.get(*path));
    changed
        .map(|path| {
            let [from, to] = [&old, &new].map(|parts| parts.get(path).map(summary));
            let to = if from == to { Some("other settings".into()) } else { to };
            FieldChange { path: path.clone(), from, to }
        })
        .collect()
}

fn parts(contract: &Contract) -> IndexMap<String, Value> {
    let contract = contract.canonical();
    let rules = contract.rules().map(|(list, rule)| {
        (format!("ruleSet.{list}.{}", rule["name"].as_str().unwrap_or_default()), rule.clone())
    });
    let place = contract.rule_set.as_ref().and_then(|rules| rules.get("enableAt"));
    rules
        .chain(place.map(|place| ("ruleSet.enableAt".into(), place.clone())))
        .chain(contract.metadata.clone().map(|metadata| ("metadata".into(), metadata)))
        .collect()
}

/// A rule's parameters and the metadata's properties may be secrets, and a plan is printed in CI logs.
fn summary(part: &Value) -> String {
    let name = part.as_str().or(part["type"].as_str()).unwrap_or("tags and properties");
    if part["disabled"] == true { format!("{name}, disabled") } else { name.into() }
}

//! A data contract: the rules and metadata that Confluent's registry keeps with a version of a schema.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The registry numbers versions in this property by itself.
const VERSION_PROPERTY: &str = "confluent:version";

/// Both parts stay JSON, so that what a later registry adds to them is not dropped unseen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Contract {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule_set: Option<Value>,
    /// It may hold the tags by which a rule finds its fields.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Value>,
}

impl Contract {
    /// Each rule, with the name of its list, such as `domainRules`.
    pub fn rules(&self) -> impl Iterator<Item = (&str, &Value)> {
        let lists = self.rule_set.iter().filter_map(Value::as_object).flatten();
        lists.flat_map(|(list, rules)| {
            rules.as_array().into_iter().flatten().map(move |rule| (list.as_str(), rule))
        })
    }

    /// The rules that a producer must carry out on each record, as `name (TYPE)`.
    pub fn write_rules(&self) -> Vec<String> {
        let place = self.rule_set.as_ref().and_then(|rules| rules["enableAt"].as_str());
        if matches!(place, Some("NONE" | "SERVER" | "GATEWAY")) {
            return Vec::new();
        }
        let applies = |(list, rule): &(&str, &Value)| {
            *list != "migrationRules" && rule["disabled"] != true && rule["mode"] != "READ"
        };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let rules = self.rules().filter(applies);
        rules
            .map(|(_, rule)| format!("{} ({})", text(&rule["name"]), text(&rule["type"])))
            .collect()
    }

    /// What a registry makes of this after `previous`: a part that is left out is carried over.
    pub fn after(&self, previous: &Self) -> Self {
        let previous = previous.plain();
        Self {
            rule_set: self.rule_set.clone().or(previous.rule_set),
            metadata: self.metadata.clone().or(previous.metadata),
        }
    }

    /// Whether a registry that was sent this has kept it. It may add its own defaults and overrides.
    pub fn is_kept_in(&self, stored: &Self) -> bool {
        let is_kept = |(list, rule): (&str, &Value)| {
            stored.rules().any(|(other, kept)| other == list && kept["name"] == rule["name"])
        };
        self.rules().all(is_kept) && (self.plain().metadata.is_none() || stored.metadata.is_some())
    }

    /// As a person would declare it: without empty members, or the registry's version number.
    pub fn plain(&self) -> Self {
        let mut metadata = self.metadata.clone();
        if let Some(Value::Object(properties)) =
            metadata.as_mut().and_then(|metadata| metadata.get_mut("properties"))
        {
            properties.shift_remove(VERSION_PROPERTY);
        }
        Self {
            rule_set: self.rule_set.clone().and_then(pruned),
            metadata: metadata.and_then(pruned),
        }
    }

    /// The same for any two that mean the same: with a rule's defaults filled in, and sets in order.
    pub fn canonical(&self) -> Self {
        let mut contract = self.plain();
        let lists = contract.rule_set.iter_mut().filter_map(Value::as_object_mut).flatten();
        let rules = lists.filter_map(|(_, rules)| rules.as_array_mut()).flatten();
        for rule in rules.filter_map(Value::as_object_mut) {
            rule.entry("kind").or_insert("TRANSFORM".into());
            rule.entry("mode").or_insert("WRITEREAD".into());
        }
        contract.rule_set.iter_mut().chain(&mut contract.metadata).for_each(sort_sets);
        contract
    }
}

fn pruned(value: Value) -> Option<Value> {
    match value {
        Value::Null | Value::Bool(false) => None,
        Value::Array(items) => {
            let items: Vec<_> = items.into_iter().filter_map(pruned).collect();
            (!items.is_empty()).then_some(Value::Array(items))
        }
        Value::Object(members) => {
            let members: serde_json::Map<_, _> = members
                .into_iter()
                .filter_map(|(key, value)| Some((key, pruned(value)?)))
                .collect();
            (!members.is_empty()).then_some(Value::Object(members))
        }
        other => Some(other),
    }
}

/// Every list of strings in a contract is a set. Rules run in the order of their list.
fn sort_sets(value: &mut Value) {
    match value {
        Value::Array(items) if items.iter().all(Value::is_string) => {
            items.sort_by(|one, other| one.as_str().cmp(&other.as_str()));
            items.dedup();
        }
        Value::Array(items) => items.iter_mut().for_each(sort_sets),
        Value::Object(members) => members.values_mut().for_each(sort_sets),
        _ => {}
    }
}

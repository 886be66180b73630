//! Gathers a Pipe's expressions and steps, each with its field path, and has them compiled.

use std::collections::BTreeMap;

use penstock_crds::{
    Description, MapStep, OnFailure, PipeSpec, QualityRule, Sink, Target, Tombstones,
};
use penstock_rules::{CheckSpec, FieldPath, QualitySpec, Rules, SinkSpec, Spec, StepSpec, Written};

use super::sink;
use crate::{Problems, checks};

const MAX_STEPS: usize = 64;
const MAX_PATHS_IN_A_STEP: usize = 1000;

pub(super) fn compile(pipe: &PipeSpec, problems: &mut Problems) -> Option<Rules> {
    if pipe.map.len() > MAX_STEPS {
        problems.add("spec.map", format!("there can be at most {MAX_STEPS} steps"));
        return None;
    }
    checks::distinct(
        pipe.quality.iter().map(|rule| &rule.name),
        |index| format!("spec.quality[{index}].name"),
        problems,
    );
    let spec = Spec {
        filter: written("spec", "filter", &pipe.filter),
        quality: pipe
            .quality
            .iter()
            .zip(0..)
            .filter_map(|(rule, index)| quality(rule, &format!("spec.quality[{index}]"), problems))
            .collect(),
        sinks: pipe
            .sinks
            .iter()
            .zip(0..)
            .map(|(sink, index)| sink_rules(sink, pipe, &sink::at(index), problems))
            .collect(),
        map: pipe
            .map
            .iter()
            .zip(0..)
            .filter_map(|(step, index)| map_step(step, &format!("spec.map[{index}]"), problems))
            .collect(),
    };
    Rules::compile(&spec)
        .map_err(|errors| {
            errors.into_iter().for_each(|error| problems.add(error.at, error.message))
        })
        .ok()
}

fn written(at: &str, field: &str, text: &Option<String>) -> Option<Written> {
    text.as_ref().map(|text| Written::new(format!("{at}.{field}"), text))
}

fn quality(rule: &QualityRule, at: &str, problems: &mut Problems) -> Option<QualitySpec> {
    problems.check(format!("{at}.name"), checks::identifier(&rule.name));
    problems.check(
        at,
        checks::exactly_one(&[
            ("expect", rule.expect.is_some()),
            ("jsonSchema", rule.json_schema.is_some()),
        ]),
    );
    let expect = written(at, "expect", &rule.expect).map(CheckSpec::Expect);
    Some(QualitySpec {
        name: rule.name.clone(),
        check: expect.or(written(at, "jsonSchema", &rule.json_schema).map(CheckSpec::JsonSchema))?,
        on_failure: match rule.on_failure {
            OnFailure::Count => penstock_rules::OnFailure::Count,
            OnFailure::DeadLetter => penstock_rules::OnFailure::DeadLetter,
            OnFailure::Drop => penstock_rules::OnFailure::Drop,
        },
    })
}

fn sink_rules(sink: &Sink, pipe: &PipeSpec, at: &str, problems: &mut Problems) -> SinkSpec {
    for (index, field) in sink.required_fields.iter().enumerate() {
        problems.check(format!("{at}.requiredFields[{index}]"), FieldPath::parse(field));
    }
    let mut rules = SinkSpec {
        when: written(at, "when", &sink.when),
        tombstones: sink.tombstones.or(pipe.tombstones).map(|choice| choice == Tombstones::Send),
        key: written(at, "keyExpression", &sink.key_expression),
        ..SinkSpec::default()
    };
    let Description { field, target, named, .. } = sink.describe();
    if let Some((target, expression)) = target {
        let choice = if target == Target::Path { &mut rules.path } else { &mut rules.name };
        *choice = Some(Written::new(format!("{at}.{field}.{}", target.field()), expression));
    }
    let named = named.into_iter().map(|it| {
        Written::new(format!("{at}.{field}.{}[{}].expression", it.list, it.index), it.expression)
    });
    SinkSpec { headers: named.collect(), ..rules }
}

fn map_step(step: &MapStep, at: &str, problems: &mut Problems) -> Option<StepSpec> {
    let list = |field: &str, paths: &[String]| {
        paths
            .iter()
            .zip(0..)
            .map(|(path, index)| Written::new(format!("{at}.{field}[{index}]"), path))
            .collect()
    };
    let pairs = |field: &str, entries: &BTreeMap<String, String>| {
        entries
            .iter()
            .map(|(path, text)| (path.clone(), Written::new(format!("{at}.{field}.{path}"), text)))
            .collect()
    };
    let MapStep { set, remove, rename, keep, replace } = step;
    let (size, spec) = match (set, remove, rename, keep, written(at, "replace", replace)) {
        (Some(set), None, None, None, None) => (set.len(), StepSpec::Set(pairs("set", set))),
        (None, Some(remove), None, None, None) => {
            (remove.len(), StepSpec::Remove(list("remove", remove)))
        }
        (None, None, Some(rename), None, None) => {
            (rename.len(), StepSpec::Rename(pairs("rename", rename)))
        }
        (None, None, None, Some(keep), None) => (keep.len(), StepSpec::Keep(list("keep", keep))),
        (None, None, None, None, Some(expression)) => return Some(StepSpec::Replace(expression)),
        _ => {
            problems.add(at, "a step is exactly one of `set`, `remove`, `rename`, `keep`, `replace`; start each with `-`, so that their order is plain");
            return None;
        }
    };
    let sized = Some(spec).filter(|_| (1..=MAX_PATHS_IN_A_STEP).contains(&size));
    problems.check(at, sized.ok_or(format!("a step names 1 to {MAX_PATHS_IN_A_STEP} fields")))
}

//! Gathers a Pipe's expressions and steps, each with its field path, and has them compiled.

use std::collections::BTreeMap;

use penstock_crds::{
    Address, Description, Keeps, MapStep, NamedExpression, OnFailure, PipeSpec, QualityRule,
    SecretRef, Sink, Target, Tombstones, Unwrap,
};
use penstock_rules::{
    CheckSpec, DeleteSpec, FieldPath, QualitySpec, Rows, RuleError, Rules, SinkKeeps, SinkSpec,
    Spec, StepSpec, Written,
};

use super::sink;
use crate::{Problems, checks};

const MAX_STEPS: usize = 64;
const MAX_PATHS_IN_A_STEP: usize = 1000;

pub(super) fn compile(pipe: &PipeSpec, problems: &mut Problems) -> Option<Rules> {
    let spec = Spec {
        filter: written("spec", "filter", &pipe.filter),
        delete_when: written("spec", "deleteWhen", &pipe.delete_when),
        has_changes: pipe.source.value.unwrap == Some(Unwrap::Debezium),
        quality: quality_rules(&pipe.quality, "spec", problems),
        sinks: pipe
            .sinks
            .iter()
            .zip(0..)
            .map(|(sink, index)| sink_rules(sink, pipe, &sink::at(index), problems))
            .collect(),
        map: map_steps(&pipe.map, "spec", problems),
        hmac_keys: hmac_names(&pipe.hmac_keys, problems),
    };
    compile_spec(&spec, problems)
}

pub(crate) fn compile_spec(spec: &Spec, problems: &mut Problems) -> Option<Rules> {
    let note =
        |errors: Vec<RuleError>| errors.into_iter().for_each(|it| problems.add(it.at, it.message));
    Rules::compile(spec).map_err(note).ok()
}

pub(crate) fn hmac_names(
    keys: &BTreeMap<String, SecretRef>,
    problems: &mut Problems,
) -> Vec<String> {
    for name in keys.keys() {
        problems.check(format!("spec.hmacKeys.{name}"), checks::identifier(name));
    }
    keys.keys().cloned().collect()
}

/// The `quality` under `at`.
pub(crate) fn quality_rules(
    rules: &[QualityRule],
    at: &str,
    problems: &mut Problems,
) -> Vec<QualitySpec> {
    let at = |index| format!("{at}.quality[{index}]");
    checks::distinct(rules.iter().map(|rule| &rule.name), |index| at(index) + ".name", problems);
    rules.iter().zip(0..).filter_map(|(rule, index)| quality(rule, &at(index), problems)).collect()
}

pub(crate) fn written(at: &str, field: &str, text: &Option<String>) -> Option<Written> {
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
        map: map_steps(&sink.map, at, problems),
        keeps: keeps(&sink.name, &sink.describe()),
        ..SinkSpec::default()
    };
    let Description { field, target, named, on_delete, body, reply, .. } = sink.describe();
    if let Some((target, expression)) = target {
        let choice = if target == Target::Path { &mut rules.path } else { &mut rules.name };
        *choice = Some(Written::new(format!("{at}.{field}.{}", target.field()), expression));
    }
    let own = |name: &str, text: &str| Written::new(format!("{at}.{field}.{name}"), text);
    let each = |named: Vec<NamedExpression<'_>>| {
        let name = |it: &NamedExpression<'_>| format!("{}[{}].expression", it.list, it.index);
        named.iter().map(|it| own(&name(it), it.expression)).collect()
    };
    let on_delete = on_delete.map(|delete| DeleteSpec {
        at: format!("{at}.{field}.onDelete"),
        path: delete.path.map(|text| own("onDelete.pathExpression", text)).or(rules.path.clone()),
        headers: each(delete.named),
        body: delete.body.map(|text| own("onDelete.bodyExpression", text)),
    });
    SinkSpec {
        headers: each(named),
        on_delete,
        body: body.map(|text| own("bodyExpression", text)),
        reply: reply.map(|text| own("replyExpression", text)),
        ..rules
    }
}

/// The `map` under `at`.
pub(crate) fn map_steps(steps: &[MapStep], at: &str, problems: &mut Problems) -> Vec<StepSpec> {
    if steps.len() > MAX_STEPS {
        problems.add(format!("{at}.map"), format!("there can be at most {MAX_STEPS} steps"));
        return Vec::new();
    }
    let steps = steps.iter().enumerate();
    steps
        .filter_map(|(index, step)| map_step(step, &format!("{at}.map[{index}]"), problems))
        .collect()
}

fn keeps(own_name: &str, sink: &Description<'_>) -> SinkKeeps {
    let (server, name) = match sink.address {
        Address::Name(name) => (sink.server, Some(name.to_owned())),
        Address::Endpoint(url) => (url, None),
        // Its URL is not known here, so it is taken to be no other sink's.
        Address::Secret => (own_name, None),
        _ => (sink.server, None),
    };
    match sink.keeps {
        Keeps::EveryRecord | Keeps::EveryRecordOnce => SinkKeeps::Log,
        Keeps::UpToTheTopic | Keeps::UpToTheReceiver => SinkKeeps::Unknown,
        Keeps::OneRowForEachKey => SinkKeeps::Rows(Rows {
            server: format!("{} {}", sink.field, server.trim_end_matches('/')),
            name,
            keeps_unchanged: sink.keeps_unchanged,
        }),
    }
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
    let MapStep { set, remove, rename, keep, replace, flatten } = step;
    let separator = flatten.as_ref().map(|it| it.separator.clone());
    let operations = [
        set.as_ref().map(|set| (set.len(), StepSpec::Set(pairs("set", set)))),
        remove.as_ref().map(|remove| (remove.len(), StepSpec::Remove(list("remove", remove)))),
        rename.as_ref().map(|rename| (rename.len(), StepSpec::Rename(pairs("rename", rename)))),
        keep.as_ref().map(|keep| (keep.len(), StepSpec::Keep(list("keep", keep)))),
        written(at, "replace", replace).map(|expression| (1, StepSpec::Replace(expression))),
        written(at, "flatten.separator", &separator).map(|text| (1, StepSpec::Flatten(text))),
    ];
    let mut operations = operations.into_iter().flatten();
    let (Some((size, spec)), None) = (operations.next(), operations.next()) else {
        problems.add(at, "a step is exactly one of `set`, `remove`, `rename`, `keep`, `replace`, `flatten`; start each with `-`, so that their order is plain");
        return None;
    };
    let sized = Some(spec).filter(|_| (1..=MAX_PATHS_IN_A_STEP).contains(&size));
    problems.check(at, sized.ok_or(format!("a step names 1 to {MAX_PATHS_IN_A_STEP} fields")))
}

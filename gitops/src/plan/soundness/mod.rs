//! If `check` passes a change, no record of the new schema fails rules that no record of the old one could.
//!
//! The judge is the runtime's own evaluator. `PENSTOCK_FUZZ=100` runs a hundred times as many cases.

mod pipes;
mod schemas;

use std::io;

use fastrand::Rng;
use penstock_manifest::{Problems, load_text};
use penstock_rules::{Input, Rules, Verdict};
use penstock_schema::{JsonStyle, Schema, SchemaSource, SchemaType};
use serde_json::{Value, from_value, json};

use self::schemas::Type;
use super::{Options, plan};
use crate::history::History;
use crate::project::Project;
use crate::readers::PipeReader;

const PIPES: u64 = 250;
const CHANGES_FOR_EACH: usize = 8;

/// What `check` is shown of a type, which is how a gap is planted in it.
type View = fn(Type) -> Type;

#[derive(Debug, Default)]
struct Tally {
    /// Changes under which the Pipe went on working.
    passed: usize,
    /// Changes that were refused, and under which a record did fail.
    caught: usize,
}

struct Trial {
    pipe: Project,
    is_json: bool,
    view: View,
}

impl Trial {
    fn schema(&self, ty: &Type) -> (SchemaType, Value) {
        if self.is_json {
            (SchemaType::Json, ty.json_schema())
        } else {
            (SchemaType::Avro, ty.avro())
        }
    }

    fn project(&self, ty: &Type) -> Project {
        let (schema_type, schema) = self.schema(&ty.throughout(self.view));
        let subject = json!({"name": "orders-value", "type": schema_type.to_string(), "schema": schema.to_string()});
        let spec = json!({"owner": {"team": "a"}, "compatibility": "NONE", "subjects": [subject]});
        let policy = from_value(json!({"metadata": {"name": "orders"}, "spec": spec})).unwrap();
        let (mut project, mut problems) = (self.pipe.clone(), Problems::new());
        project.add_policy(
            &policy,
            None,
            &mut |_| Err(io::ErrorKind::NotFound.into()),
            &mut problems,
        );
        assert!(problems.is_empty(), "{problems}");
        project
    }

    fn passes(&self, old: &Type, new: &Type) -> bool {
        let mut history = History::default();
        history.record(&self.project(old));
        let plan = plan(&self.project(new), &history, &Options::default());
        plan.unwrap_or_else(|problems| panic!("{problems}")).passes()
    }

    /// The first of some random records that is bad, and why.
    fn failure(&self, ty: &Type, records: usize, rng: &mut Rng) -> Option<String> {
        let (schema_type, schema) = self.schema(ty);
        let schema = Schema::parse(&SchemaSource::new(schema_type, schema.to_string())).unwrap();
        let (shape, rules): (_, &Rules) =
            (schema.shape(JsonStyle::default()), &self.pipe.pipes[0].rules);
        let mut evaluator = rules.evaluator();
        (0..records).find_map(|_| {
            let json = ty.random_value(rng, self.is_json).to_string();
            let input = Input {
                value: Some(json.as_bytes()),
                shape: Some(&shape),
                timestamp: Some(0),
                ..Input::default()
            };
            match evaluator.apply(&input).verdict {
                // An `expect` that is false has worked: it is there to judge values.
                Verdict::Bad(bad) if !bad.message.ends_with("is false") => {
                    Some(format!("{json}: {}", bad.message))
                }
                _ => None,
            }
        })
    }
}

/// The error describes a change that passes and breaks its Pipe.
fn search(pipes: u64, view: View) -> Result<Tally, String> {
    let mut tally = Tally::default();
    for seed in 0..pipes {
        let rng = &mut Rng::with_seed(seed);
        let old = Type::random_record(rng, 2);
        let spec = pipes::random_pipe(rng, &old);
        let manifest = json!({"metadata": {"name": "feed"}, "spec": spec});
        let document = load_text("pipe.yaml", &manifest.to_string(), &mut Problems::new()).pop();
        let Ok(pipe) = PipeReader::new(&from_value(manifest).unwrap(), document) else { continue };
        let project = Project { pipes: vec![pipe], ..Project::default() };
        let trial = Trial { pipe: project, is_json: seed % 2 == 0, view };
        if trial.failure(&old, 40, rng).is_some() || !trial.passes(&old, &old) {
            continue;
        }
        for _ in 0..CHANGES_FOR_EACH {
            let new = old.changed(rng, true);
            match (trial.passes(&old, &new), trial.failure(&new, 40, rng)) {
                (true, None) => tally.passed += 1,
                (false, failure) => tally.caught += usize::from(failure.is_some()),
                (true, Some(_)) if trial.failure(&old, 5000, rng).is_some() => break,
                (true, Some(failure)) => {
                    let [old, new] = [&old, &new].map(|ty| trial.schema(ty).1);
                    return Err(format!(
                        "seed {seed}\n{spec}\nfrom {old}\nto {new}\npasses, and fails on {failure}"
                    ));
                }
            }
        }
    }
    Ok(tally)
}

#[test]
fn a_change_that_passes_fails_no_rule_that_never_failed() {
    let times = std::env::var("PENSTOCK_FUZZ").map_or(1, |times| times.parse().unwrap());
    let tally = search(PIPES * times, |ty| ty).unwrap_or_else(|found| panic!("{found}"));
    assert!(tally.passed > 300 && tally.caught > 150, "too few cases to tell: {tally:?}");
}

#[test]
fn a_planted_gap_is_found() {
    let gaps: [(&str, View); 4] = [
        ("nulls are overlooked", |ty| match ty {
            Type::Union(all) if all.len() == 2 && matches!(all[1], Type::Null) => all[0].clone(),
            ty => ty,
        }),
        ("only a union's first branch is looked at, and null", |ty| match ty {
            Type::Union(all) if !all.iter().any(|it| matches!(it, Type::Null)) => all[0].clone(),
            ty => ty,
        }),
        ("a list is taken for its items", |ty| match ty {
            Type::List(items) if matches!(*items, Type::Record(..)) => *items,
            ty => ty,
        }),
        ("every enum has the same symbols", |ty| match ty {
            Type::Enum(id, _) => Type::Enum(id, vec!["A", "B"]),
            ty => ty,
        }),
    ];
    for (gap, view) in gaps {
        assert!(search(PIPES * 8, view).is_err(), "nothing is found when {gap}");
    }
}

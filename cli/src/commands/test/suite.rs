//! A `PipeTest`: its Pipe, and its cases, each checked before any is run.

use std::{path::Path, sync::Arc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use penstock_crds::Pipe;
use penstock_gitops::parse_file;
use penstock_manifest::{Document, Place, Problems, check_pipe, namespace_of};
use penstock_net::Response;
use penstock_rules::{Evaluator, HmacKeys, Input, Rules, Verdict, did_you_mean};
use penstock_schema::Schema;
use penstock_sidecar::preview::{Declared, Preview};
use serde::Deserialize;

use super::{
    diff::Difference,
    exchange::ReplyFields,
    expectation::{ExpectFields, Expectation, Setting},
    sample::{Reading, RecordFields, Sample},
};
use crate::decision::Decision;

#[derive(Deserialize)]
struct PipeTest {
    metadata: ObjectMeta,
    spec: SpecFields,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SpecFields {
    schema_file: Option<String>,
    cases: Vec<CaseFields>,
}

#[derive(Deserialize)]
struct CaseFields {
    name: String,
    record: RecordFields,
    sink: Option<String>,
    reply: Option<ReplyFields>,
    expect: ExpectFields,
}

pub struct TestedPipe {
    pipe: Pipe,
    rules: Rules,
    place: Place,
}

pub struct Suite<'a> {
    pub pipe: &'a TestedPipe,
    cases: Vec<Case>,
}

pub struct Case {
    pub name: String,
    pub place: Place,
    sample: Sample,
    /// The one sink that the case is about, if it is not about all.
    sink: Option<String>,
    reply: Option<Response>,
    expectation: Expectation,
}

pub struct Report<'a> {
    /// A case with none has passed.
    pub differences: Vec<Difference>,

    pub previews: Previews<'a>,
}

/// Each with its sink's name.
type Previews<'a> = Vec<(&'a str, Preview)>;

impl TestedPipe {
    pub fn read(document: &Document, problems: &mut Problems) -> Option<Self> {
        let pipe = document.read::<Pipe>("", problems)?;
        let rules = problems.absorb(check_pipe(&pipe).map_err(|found| document.locate(found)))?;
        Some(Self { pipe, rules, place: document.place("") })
    }

    pub fn id(&self) -> String {
        format!("{}/{}", namespace_of(&self.pipe.metadata), self.name())
    }

    fn name(&self) -> &str {
        self.pipe.metadata.name.as_deref().unwrap_or_default()
    }
}

impl<'a> Suite<'a> {
    pub fn read(
        document: &Document,
        pipes: &'a [TestedPipe],
        problems: &mut Problems,
    ) -> Option<Self> {
        let PipeTest { metadata, spec } = document.read("", problems)?;
        let pipe = pipe_named(&metadata, pipes)
            .map_err(|why| problems.push(document.problem("metadata.name", why)))
            .ok()?;
        if spec.cases.is_empty() {
            problems.push(document.problem("spec.cases", "list at least one case"));
        }
        let shared = match &spec.schema_file {
            Some(file) => Some(schema(document, "spec.schemaFile", file, problems)?),
            None => None,
        };
        let has_reader = pipe.pipe.spec.source.value.reader_schema.is_some();
        if has_reader && shared.is_none() {
            let why = "the Pipe has a `readerSchema`, which is not fetched; name a copy of it in `schemaFile`";
            problems.push(document.problem("spec", why));
        }
        let case = |(index, CaseFields { name, record, sink, reply, expect })| {
            let at = format!("spec.cases[{index}]");
            let schema = match &record.schema_file {
                Some(file) => {
                    Some(schema(document, &format!("{at}.record.schemaFile"), file, problems)?)
                }
                None => shared.clone(),
            };
            let spec = &pipe.pipe.spec;
            let names = || spec.sinks.iter().map(|sink| &*sink.name);
            if let Some(name) = sink.as_ref().filter(|name| names().all(|it| it != *name)) {
                let why =
                    format!("`{name}` is not a sink of the Pipe{}", did_you_mean(name, names()));
                problems.push(document.problem(&format!("{at}.sink"), why));
            }
            let setting = Setting { pipe: spec, has_reply: reply.is_some() };
            let expectation =
                Expectation::read(expect, document, &format!("{at}.expect"), setting, problems);
            let reply = reply.and_then(|it| it.read(document, &format!("{at}.reply"), problems));
            let reader = shared.as_ref().filter(|_| has_reader);
            let reading = Reading { pipe: spec, writer: schema.as_ref(), reader };
            let sample =
                Sample::read(record, document, &format!("{at}.record"), reading, problems)?;
            Some(Case { name, place: document.place(&at), sample, sink, reply, expectation })
        };
        Some(Self { pipe, cases: spec.cases.into_iter().enumerate().filter_map(case).collect() })
    }

    pub fn run(&self) -> impl Iterator<Item = (&Case, Report<'a>)> {
        let (mut evaluator, mut keys) = (self.pipe.rules.evaluator(), HmacKeys::default());
        // No Secret is read, so each key is its own name.
        self.pipe.pipe.spec.hmac_keys.keys().for_each(|name| keys.insert(name, name.as_bytes()));
        evaluator.set_hmac_keys(Arc::new(keys));
        self.cases.iter().map(move |case| {
            let decided = case.sample.with_input(|input| self.decide(case, &mut evaluator, input));
            let (decision, previews) = decided.flatten().unwrap_or_else(|message| {
                (Decision { bad: Some(message), ..Decision::default() }, Vec::new())
            });
            let mut differences = case.expectation.differences(&decision, &previews);
            if let Some(sink) =
                case.sink.clone().filter(|_| previews.is_empty() && !decision.sinks.is_empty())
            {
                let actual = decision.sinks.join(", ");
                differences.insert(0, Difference { field: "sink".into(), expected: sink, actual });
            }
            (case, Report { differences, previews })
        })
    }

    /// The error says why a sink would refuse the record without sending it.
    fn decide(
        &self,
        case: &Case,
        evaluator: &mut Evaluator,
        input: &Input<'_>,
    ) -> Result<(Decision<'a>, Previews<'a>), String> {
        let (TestedPipe { pipe, rules, .. }, id) = (self.pipe, self.pipe.id());
        let (outcome, mut previews) = (evaluator.apply(input), Vec::new());
        for (index, spec) in pipe.spec.sinks.iter().enumerate() {
            if let Verdict::Send(delivery) = &outcome.verdict
                && delivery.sinks >> index & 1 == 1
                && case.sink.as_ref().is_none_or(|name| *name == spec.name)
            {
                let sink = Declared { pipe: &id, spec, index, rules };
                let preview = Preview::of(&sink, input, delivery, case.reply.as_ref());
                previews.push((&*spec.name, preview.map_err(|failure| failure.to_string())?));
            }
        }
        Ok((Decision::of(&pipe.spec, input, outcome), previews))
    }
}

fn pipe_named<'a>(test: &ObjectMeta, pipes: &'a [TestedPipe]) -> Result<&'a TestedPipe, String> {
    let name = test.name.as_deref().ok_or("is required: the name of the Pipe to test")?;
    let namespace = test.namespace.as_deref();
    let is_meant = |pipe: &&TestedPipe| {
        pipe.name() == name && namespace.is_none_or(|own| own == namespace_of(&pipe.pipe.metadata))
    };
    match &pipes.iter().filter(is_meant).collect::<Vec<_>>()[..] {
        [pipe] => Ok(pipe),
        [] => {
            let others = pipes.iter().map(TestedPipe::name).filter(|other| *other != name);
            let hint = Some(did_you_mean(name, others)).filter(|hint| !hint.is_empty());
            Err(format!(
                "the given paths hold no Pipe `{name}`{}{}",
                namespace.map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default(),
                hint.as_deref().unwrap_or("; pass the Pipe's file too")
            ))
        }
        several => {
            let places: Vec<_> = several.iter().map(|pipe| pipe.place.to_string()).collect();
            Err(format!(
                "several Pipes have this name ({}); set `metadata.namespace`, or pass only one",
                places.join(", ")
            ))
        }
    }
}

/// `file` is relative to the document's own.
fn schema(document: &Document, field: &str, file: &str, problems: &mut Problems) -> Option<Schema> {
    let folder = document.path().and_then(Path::parent).unwrap_or(Path::new(""));
    parse_file(&folder.join(file)).map_err(|why| problems.push(document.problem(field, why))).ok()
}

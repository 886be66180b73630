//! A `PipeTest`: its Pipe, and its cases, each checked before any is run.

use std::{path::Path, sync::Arc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use penstock_codec::Encoder;
use penstock_crds::PipeSpec;
use penstock_gitops::parse_file;
use penstock_manifest::{Document, Kind, Place, Problems};
use penstock_net::Response;
use penstock_rules::{Evaluator, HmacKeys, Input, Verdict, did_you_mean};
use penstock_schema::Schema;
use penstock_sidecar::preview::{Declared, Preview};
use serde::Deserialize;

use super::{
    diff::Difference,
    exchange::ReplyFields,
    expectation::{ExpectFields, Expectation, Setting},
    sample::{Reading, RecordFields, Sample, misfit},
    tested::{Tested, TestedPipe, named},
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

pub struct Suite<'a> {
    pub tested: &'a Tested,
    cases: Vec<Case<'a>>,
}

pub struct Case<'a> {
    pub name: String,
    pub place: Place,
    pipe: &'a TestedPipe,
    sample: Sample,
    /// The schema that an Ingest writes the record with.
    target: Option<Encoder>,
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

impl<'a> Suite<'a> {
    pub fn read(document: &Document, all: &'a [Tested], problems: &mut Problems) -> Option<Self> {
        let PipeTest { metadata, spec } = document.read("", problems)?;
        let tested = named(&metadata, all)
            .map_err(|why| problems.push(document.problem("metadata.name", why)))
            .ok()?;
        if spec.cases.is_empty() {
            problems.push(document.problem("spec.cases", "list at least one case"));
        }
        let shared = match &spec.schema_file {
            Some(file) => Some(schema(document, "spec.schemaFile", file, problems)?),
            None => None,
        };
        let has_reader = tested.pipe(None).spec.source.value.reader_schema.is_some();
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
            let pipe = tested.pipe(document.text(&format!("{at}.record.topic")));
            let spec = &pipe.spec;
            // A Pipe's records come with their schema. An Ingest's come as plain JSON, and are given it at the end.
            let (schema, target) = match schema {
                Some(schema) if tested.kind == Kind::Ingest => {
                    let target = encoder(&schema, spec)
                        .map_err(|why| problems.push(document.problem(&at, why)));
                    (None, target.ok()?)
                }
                schema => (schema, None),
            };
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
            Some(Case {
                name,
                place: document.place(&at),
                pipe,
                sample,
                target,
                sink,
                reply,
                expectation,
            })
        };
        Some(Self { tested, cases: spec.cases.into_iter().enumerate().filter_map(case).collect() })
    }

    pub fn run(&self) -> impl Iterator<Item = (&Case<'a>, Report<'a>)> {
        self.cases.iter().map(move |case| {
            let (mut evaluator, mut keys) = (case.pipe.rules.evaluator(), HmacKeys::default());
            // No Secret is read, so each key is its own name.
            case.pipe.spec.hmac_keys.keys().for_each(|name| keys.insert(name, name.as_bytes()));
            evaluator.set_hmac_keys(Arc::new(keys));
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
        case: &Case<'a>,
        evaluator: &mut Evaluator,
        input: &Input<'_>,
    ) -> Result<(Decision<'a>, Previews<'a>), String> {
        let (TestedPipe { spec: pipe, rules }, id) = (case.pipe, self.tested.id());
        let (outcome, mut previews) = (evaluator.apply(input), Vec::new());
        for (index, spec) in pipe.sinks.iter().enumerate() {
            if let Verdict::Send(delivery) = &outcome.verdict
                && delivery.sinks >> index & 1 == 1
                && case.sink.as_ref().is_none_or(|name| *name == spec.name)
            {
                let sink = Declared { pipe: &id, spec, index, rules };
                let preview = Preview::of(&sink, input, delivery, case.reply.as_ref());
                previews.push((&*spec.name, preview.map_err(|failure| failure.to_string())?));
            }
        }
        let decision = Decision::of(pipe, input, outcome);
        if let (Some(target), Some(value), false) =
            (&case.target, &decision.value, decision.sinks.is_empty())
        {
            target.encode(value).map_err(|mismatch| misfit(&mismatch))?;
        }
        Ok((decision, previews))
    }
}

/// `None` for a topic that is written as plain JSON.
fn encoder(schema: &Schema, pipe: &PipeSpec) -> Result<Option<Encoder>, String> {
    let targets = pipe.sinks.iter().find_map(|sink| sink.kafka.as_ref()?.schema.as_ref());
    let encoder = targets.map(|it| Encoder::new(schema, 1, it.message_type.as_deref()));
    encoder.transpose().map_err(|error| format!("cannot be written with the schema: {error}"))
}

/// `file` is relative to the document's own.
fn schema(document: &Document, field: &str, file: &str, problems: &mut Problems) -> Option<Schema> {
    let folder = document.path().and_then(Path::parent).unwrap_or(Path::new(""));
    parse_file(&folder.join(file)).map_err(|why| problems.push(document.problem(field, why))).ok()
}

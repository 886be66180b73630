//! What a `PipeTest` is about: a Pipe, or an Ingest.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use penstock_crds::{Ingest, IngestSpec, IngestTopic, KafkaSink, Pipe, PipeSpec, Sink, Source};
use penstock_manifest::{Document, Kind, Place, Problems, check_ingest, check_pipe, namespace_of};
use penstock_rules::{Rules, did_you_mean};

pub struct Tested {
    pub kind: Kind,
    metadata: ObjectMeta,
    place: Place,
    /// A Pipe has one. Each topic of an Ingest is tested as a Pipe whose one sink is that topic.
    pipes: Vec<TestedPipe>,
}

pub struct TestedPipe {
    pub spec: PipeSpec,
    pub rules: Rules,
}

impl Tested {
    /// `None` for a document of another kind too.
    pub fn read(document: &Document, problems: &mut Problems) -> Option<Self> {
        let (metadata, pipes) = match document.kind() {
            Kind::Pipe => {
                let pipe = document.read::<Pipe>("", problems)?;
                let rules = problems.absorb(check_pipe(&pipe).map_err(|it| document.locate(it)))?;
                (pipe.metadata, vec![TestedPipe { spec: pipe.spec, rules }])
            }
            Kind::Ingest => {
                let ingest = document.read::<Ingest>("", problems)?;
                let rules =
                    problems.absorb(check_ingest(&ingest).map_err(|it| document.locate(it)))?;
                let topics = ingest.spec.topics.iter().zip(rules);
                let pipes = topics
                    .map(|(topic, rules)| TestedPipe { spec: as_pipe(topic, &ingest.spec), rules });
                (ingest.metadata.clone(), pipes.collect())
            }
            _ => return None,
        };
        Some(Self { kind: document.kind(), metadata, place: document.place(""), pipes })
    }

    pub fn id(&self) -> String {
        format!("{}/{}", namespace_of(&self.metadata), self.name())
    }

    fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// The one that takes a record of this topic, or else the first.
    pub fn pipe(&self, topic: Option<&str>) -> &TestedPipe {
        let lists =
            |pipe: &&TestedPipe| pipe.spec.source.topics.iter().any(|it| Some(&**it) == topic);
        self.pipes.iter().find(lists).unwrap_or(&self.pipes[0])
    }
}

/// Its rules are compiled already, so this holds only the names that a case may use.
fn as_pipe(topic: &IngestTopic, ingest: &IngestSpec) -> PipeSpec {
    let kafka = KafkaSink {
        topic: Some(topic.name.clone()),
        schema: topic.schema.clone(),
        ..KafkaSink::default()
    };
    PipeSpec {
        source: Source { topics: vec![topic.name.clone()], ..Source::default() },
        quality: topic.quality.clone(),
        hmac_keys: ingest.hmac_keys.clone(),
        sinks: vec![Sink { name: topic.name.clone(), kafka: Some(kafka), ..Sink::default() }],
        ..PipeSpec::default()
    }
}

pub fn named<'a>(test: &ObjectMeta, pipes: &'a [Tested]) -> Result<&'a Tested, String> {
    let name = test.name.as_deref().ok_or("is required: the name of the Pipe to test")?;
    let namespace = test.namespace.as_deref();
    let is_meant = |pipe: &&Tested| {
        pipe.name() == name && namespace.is_none_or(|own| own == namespace_of(&pipe.metadata))
    };
    match &pipes.iter().filter(is_meant).collect::<Vec<_>>()[..] {
        [pipe] => Ok(pipe),
        [] => {
            let others = pipes.iter().map(Tested::name).filter(|other| *other != name);
            let hint = Some(did_you_mean(name, others)).filter(|hint| !hint.is_empty());
            Err(format!(
                "the given paths hold no Pipe or Ingest `{name}`{}{}",
                namespace.map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default(),
                hint.as_deref().unwrap_or("; pass the Pipe's file too")
            ))
        }
        several => {
            let places: Vec<_> = several.iter().map(|pipe| pipe.place.to_string()).collect();
            Err(format!(
                "several Pipes or Ingests have this name ({}); set `metadata.namespace`, or pass only one",
                places.join(", ")
            ))
        }
    }
}

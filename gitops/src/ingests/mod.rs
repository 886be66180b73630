//! An Ingest, as far as schemas bear on it: a producer of each topic that it lists.

mod sent;

use penstock_crds::{Ingest, IngestSpec, IngestTopic, TargetSchema};
use penstock_manifest::{Document, Problems, check_ingest};
use penstock_rules::{Analysis, Encoding, Receiver, Root, Rules, Source, Target, Written};
use penstock_schema::{Schema, SchemaType, Shape, shape::Kind};

use crate::project::Project;
use crate::readers::{contact_of, id_of};

#[derive(Clone)]
pub(crate) struct IngestWriter {
    /// `namespace/name`.
    pub id: String,
    pub spec: IngestSpec,
    pub contact: Option<String>,
    /// `None` for one from a cluster.
    pub document: Option<Document>,
    /// By topic.
    rules: Vec<Rules>,
}

/// One topic of an Ingest.
pub(crate) struct Listed<'a> {
    pub ingest: &'a IngestWriter,
    pub topic: &'a IngestTopic,
    index: usize,
}

impl IngestWriter {
    pub fn read(document: &Document, problems: &mut Problems) -> Option<Self> {
        let ingest = document.read::<Ingest>("", problems)?;
        let writer = problems.absorb(Self::new(&ingest).map_err(|found| document.locate(found)))?;
        Some(Self { document: Some(document.clone()), ..writer })
    }

    fn new(ingest: &Ingest) -> Result<Self, Problems> {
        Ok(Self {
            rules: check_ingest(ingest)?,
            id: id_of(&ingest.metadata),
            contact: contact_of(&ingest.metadata),
            spec: ingest.spec.clone(),
            document: None,
        })
    }
}

impl Project {
    /// Adds Ingests from a cluster, as `add_pipes` adds Pipes.
    pub fn add_ingests(&mut self, ingests: &[Ingest]) -> Vec<(String, Problems)> {
        let given: Vec<_> = self.ingests.iter().map(|it| it.id.clone()).collect();
        let mut invalid = Vec::new();
        for ingest in ingests.iter().filter(|it| !given.contains(&id_of(&it.metadata))) {
            match IngestWriter::new(ingest) {
                Ok(writer) => self.ingests.push(writer),
                Err(problems) => invalid.push((id_of(&ingest.metadata), problems)),
            }
        }
        invalid
    }

    pub(crate) fn ingested_topics(&self) -> impl Iterator<Item = Listed<'_>> {
        self.ingests.iter().flat_map(|ingest| {
            let topics = ingest.spec.topics.iter().enumerate();
            topics.map(move |(index, topic)| Listed { ingest, topic, index })
        })
    }

    pub(crate) fn ingested_schemas(&self) -> impl Iterator<Item = (Listed<'_>, &TargetSchema)> {
        self.ingested_topics().filter_map(|it| it.topic.schema.as_ref().map(|schema| (it, schema)))
    }
}

impl Listed<'_> {
    /// The path of one of its fields in the Ingest.
    pub fn at(&self, field: &str) -> String {
        format!("spec.topics[{}].{field}", self.index)
    }

    /// Its rules on what apps send if they were written for one schema, when it encodes with another.
    /// `None` if either lacks the Protobuf message.
    pub fn analyse(&self, sent_for: &Schema, encoded_with: &Schema) -> Option<Analysis> {
        let target = self.topic.schema.as_ref()?;
        let accepted = |schema: &Schema| schema.accepted_shape(target.message_type.as_deref());
        let source = Source {
            root: Root::Value,
            shape: sent::before_map(accepted(sent_for)?, &self.topic.map),
            decoded: Shape::of(Kind::Any),
            encoding: Encoding { format: SchemaType::Json, quotes_big_numbers: false },
            topics: vec![self.topic.name.clone()],
        };
        let target = Target {
            written: Written::new(self.at("schema"), &target.subject),
            shape: accepted(encoded_with)?,
            format: encoded_with.schema_type(),
        };
        let receiver = Receiver { target: Some(target), ..Receiver::default() };
        Some(self.ingest.rules[self.index].analyse(&source, &[receiver]))
    }
}

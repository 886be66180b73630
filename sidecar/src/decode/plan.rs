//! Fetches a writer's schema, and the reader's if there is one, and compiles the two into a plan.

use std::{
    convert::Infallible,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use foldhash::HashMap;
use penstock_codec::{Codec, DecodeError, Options, Part, SchemaId};
use penstock_crds::{ReaderSchema, Source};
use penstock_net::{Class, Failure};
use penstock_registry::{Registry, Resolved, Version};
use penstock_schema::{Schema, Shape};
use tokio::{runtime::Handle, sync::Mutex};

use super::{codec_options, shared::Shared};

const FOLLOW_EVERY: Duration = Duration::from_secs(30);
/// How long another Pipe's lookup of the same schema is waited for. After that, only its own says why it fails.
const WAIT_FOR_OTHERS: Duration = Duration::from_secs(1);

/// By the address of the registry's client, which the planner keeps alive, and by all that a plan depends on.
static PLANNERS: Shared<(usize, Part, Options, Option<ReaderSchema>), Planner> = Shared::new();

/// A plan that some Pipe may still hold, its weight, and `reader_changes` from before it was made.
type Made = Arc<Mutex<(Weak<Plan>, usize, u64)>>;

/// What the registry says of a record's schema. Not every registry says it all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct WriterSchema {
    pub id: Option<u32>,
    /// Confluent's GUID or Glue's version id, if the record named its schema by it.
    pub guid: Option<String>,
    pub subject: Option<String>,
    pub version: Option<u32>,
}

pub(super) struct Plan {
    pub writer: WriterSchema,
    /// The error is kept too, since the same schemas would fail in the same way.
    pub decoder: Result<Arc<penstock_codec::Decoder>, DecodeError>,
}

pub(super) struct Planner {
    registry: Arc<Registry>,
    codec: Codec,
    made: Mutex<HashMap<(SchemaId, String), Made>>,
    wanted_reader: Option<(String, Version)>,
    reader: Mutex<Option<(Option<u32>, Schema)>>,
    reader_changes: AtomicU64,
}

impl Planner {
    /// Pipes that read alike from one registry have the same planner, and so fetch and compile each schema once.
    pub fn shared(
        registry: Arc<Registry>,
        part: Part,
        source: &Source,
        codec: &Codec,
        runtime: &Handle,
    ) -> Arc<Self> {
        let reader = source.value.reader_schema.as_ref().filter(|_| part == Part::Value);
        let key =
            (Arc::as_ptr(&registry).addr(), part, codec_options(part, source), reader.cloned());
        let make = || Ok::<_, Infallible>(Self::new(registry, codec.clone(), reader, runtime));
        let Ok(planner) = PLANNERS.get(key, make);
        planner
    }

    fn new(
        registry: Arc<Registry>,
        codec: Codec,
        reader: Option<&ReaderSchema>,
        runtime: &Handle,
    ) -> Arc<Self> {
        let wanted_reader = reader
            .map(|it| (it.subject.clone(), it.version.map_or(Version::Latest, Version::Number)));
        let planner = Arc::new(Self {
            registry,
            codec,
            made: Mutex::default(),
            wanted_reader,
            reader: Mutex::default(),
            reader_changes: 0.into(),
        });
        if reader.is_some_and(|reader| reader.version.is_none()) {
            runtime.spawn(follow_reader(Arc::downgrade(&planner)));
        }
        planner
    }

    /// When this moves, the plans made before are out of date.
    pub fn reader_changes(&self) -> u64 {
        self.reader_changes.load(Ordering::Relaxed)
    }

    /// Also gives the length of the schemas' text, by which the cache weighs a plan.
    pub async fn plan(
        self: Arc<Self>,
        id: SchemaId,
        subject: String,
    ) -> Result<(Arc<Plan>, usize), Failure> {
        let made = {
            let mut all = self.made.lock().await;
            let is_held = |it: &Made| it.try_lock().is_ok_and(|it| it.0.strong_count() > 0);
            all.retain(|_, it| Arc::strong_count(it) > 1 || is_held(it));
            all.entry((id.clone(), subject.clone())).or_default().clone()
        };
        let Ok(mut made) = tokio::time::timeout(WAIT_FOR_OTHERS, made.lock()).await else {
            return self.make_plan(id, subject).await;
        };
        let reader_changes = self.reader_changes();
        if let Some(plan) = made.0.upgrade().filter(|_| made.2 == reader_changes) {
            return Ok((plan, made.1));
        }
        let (plan, bytes) = self.make_plan(id, subject).await?;
        *made = (Arc::downgrade(&plan), bytes, reader_changes);
        Ok((plan, bytes))
    }

    async fn make_plan(
        self: Arc<Self>,
        id: SchemaId,
        subject: String,
    ) -> Result<(Arc<Plan>, usize), Failure> {
        let guid = matches!(id, SchemaId::Guid(_) | SchemaId::Glue(_)).then(|| id.to_string());
        let Resolved { source, bytes, id, subject, version, .. } =
            self.registry.resolve_id(&id, &subject).await?;
        // A new writer schema is often the reader's next version, whose new fields must not be dropped meanwhile.
        let reader = self.current_reader().await?;
        let decoder = apart(move || {
            let writer = Schema::parse(&source).map_err(DecodeError::invalid_schema)?;
            self.codec.compile(&writer, reader.as_ref()).map(Arc::new)
        });
        Ok((
            Arc::new(Plan {
                writer: WriterSchema { id, guid, subject, version },
                decoder: decoder.await?,
            }),
            bytes,
        ))
    }

    /// The shape of the reader schema, or else of the subject's latest version, with the length of its text.
    pub async fn expected_shape(
        self: Arc<Self>,
        subject: String,
    ) -> Result<(Option<Arc<Shape>>, usize), Failure> {
        if let Some(reader) = self.current_reader().await? {
            return Ok((apart(move || self.codec.expected_shape(&reader)).await?, 0));
        }
        match self.registry.resolve_version(&subject, Version::Latest).await {
            Ok(Some(Resolved { source, bytes, .. })) => {
                let shape = move || self.codec.expected_shape(&Schema::parse(&source).ok()?);
                Ok((apart(shape).await?, bytes))
            }
            Err(failure) if failure.class == Class::Outage => Err(failure),
            // A topic needs no subject of its own name, and credentials need not allow reading one.
            _ => Ok((None, 0)),
        }
    }

    /// Whatever is wrong with the reader schema is wrong for every record, so it is never a record's fault.
    async fn current_reader(&self) -> Result<Option<Schema>, Failure> {
        let Some((subject, version)) = &self.wanted_reader else { return Ok(None) };
        let mut reader = self.reader.lock().await;
        if reader.is_none() || *version == Version::Latest {
            let unusable = |why: &str| {
                let message =
                    format!("version {version} of {subject} cannot be the reader schema: {why}");
                Failure::misconfiguration(
                    "ReaderSchemaUnusable",
                    message,
                    "check source.value.readerSchema",
                )
            };
            let found = match self.registry.resolve_version(subject, *version).await {
                Err(failure) if failure.class == Class::BadRecord => {
                    return Err(unusable(&failure.message));
                }
                found => found?.ok_or_else(|| unusable("the registry does not have it"))?,
            };
            if reader.as_ref().is_none_or(|(id, _)| *id != found.id) {
                let parsed = apart(move || Schema::parse(&found.source))
                    .await
                    .map_err(|it| unusable(&it.message))?;
                let schema = parsed.map_err(|error| unusable(&error.to_string()))?;
                if reader.replace((found.id, schema)).is_some() {
                    tracing::info!(
                        subject,
                        version = found.version,
                        "following a new reader schema"
                    );
                    self.reader_changes.fetch_add(1, Ordering::Relaxed);
                }
            }
        }
        Ok(reader.as_ref().map(|(_, schema)| schema.clone()))
    }
}

async fn follow_reader(planner: Weak<Planner>) {
    loop {
        tokio::time::sleep(FOLLOW_EVERY).await;
        let Some(planner) = planner.upgrade() else { return };
        // Records go on with the version that they have.
        if let Err(failure) = planner.current_reader().await {
            tracing::debug!("cannot look for a newer reader schema: {failure}");
        }
    }
}

/// A large schema takes long enough to hold up the requests that share the runtime.
async fn apart<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
    let broken = |_| Failure::bad_record("UnusableSchema", "the schema could not be compiled");
    tokio::task::spawn_blocking(work).await.map_err(broken)
}

//! Judges an Ingest offline, and yields one that is fit to run.

use std::sync::Arc;

use penstock_crds::{
    Connection, Ingest, IngestSpec, IngestTopic, KafkaConnection, MAX_INGEST_TOPICS,
};
use penstock_rules::{Rules, SinkSpec, Spec};

use crate::{Environment, Problems, check_references, checks, namespace_of, pipe::rules};

const MIN_MEMORY_BUDGET: usize = 4 << 20;
/// Rows are placed with 32-bit offsets.
const MAX_MEMORY_BUDGET: usize = 4 << 30;

/// An Ingest that has passed every check that needs no network, with its connection resolved.
#[derive(Clone)]
pub struct ValidatedIngest {
    pub name: String,
    pub namespace: String,
    pub kafka: KafkaConnection,
    /// Its `kafka` block is filled in, and its `registry` block if a topic has a schema.
    pub spec: Arc<IngestSpec>,
    /// By topic.
    pub rules: Vec<Rules>,
}

impl ValidatedIngest {
    /// `namespace/name`.
    pub fn id(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

/// Every check that needs nothing but the Ingest. Each topic's rules are compiled on the way.
pub fn check_ingest(ingest: &Ingest) -> Result<Vec<Rules>, Problems> {
    let (spec, mut problems) = (&ingest.spec, Problems::new());
    let name = ingest.metadata.name.as_deref().unwrap_or_default();
    problems.check("metadata.name", checks::service_name(name));
    problems.check("metadata.namespace", checks::namespace(namespace_of(&ingest.metadata)));
    checks::blocks(spec.kafka.as_ref(), spec.registry.as_ref(), "spec", &mut problems);
    check_references(spec, &mut problems);
    let ways = [("tokens", !spec.auth.tokens.is_empty()), ("anonymous: true", spec.auth.anonymous)];
    problems.check("spec.auth", checks::exactly_one(&ways));
    for (index, origin) in spec.http.cors_origins.iter().enumerate() {
        problems.check(format!("spec.http.corsOrigins[{index}]"), check_origin(origin));
    }
    if spec.replicas.is_some_and(i32::is_negative) {
        problems.add("spec.replicas", "must be 0 or more");
    }
    if !(MIN_MEMORY_BUDGET..=MAX_MEMORY_BUDGET).contains(&spec.memory_budget()) {
        problems.add("spec.memoryBudget", "must be from 4Mi to 4Gi");
    }
    if !(1..=MAX_INGEST_TOPICS).contains(&spec.topics.len()) {
        problems.add("spec.topics", format!("list 1 to {MAX_INGEST_TOPICS} topics"));
        return Err(problems);
    }
    let at = |index| format!("spec.topics[{index}]");
    checks::distinct(
        spec.topics.iter().map(|it| &it.name),
        |index| at(index) + ".name",
        &mut problems,
    );
    let (topics, hmac_keys) =
        (spec.topics.iter().enumerate(), rules::hmac_names(&spec.hmac_keys, &mut problems));
    let rules = Vec::from_iter(
        topics.map(|(index, it)| check_topic(it, &at(index), &hmac_keys, &mut problems)),
    );
    problems.finish(rules.into_iter().collect())
}

fn check_topic(
    topic: &IngestTopic,
    at: &str,
    hmac_keys: &[String],
    problems: &mut Problems,
) -> Option<Rules> {
    problems.check(format!("{at}.name"), checks::topic(&topic.name));
    if let Some(schema) = &topic.schema {
        checks::target_schema(schema, &format!("{at}.schema"), problems);
    }
    let key = rules::written(at, "keyExpression", &topic.key_expression);
    let spec = Spec {
        filter: rules::written(at, "filter", &topic.filter),
        quality: rules::quality_rules(&topic.quality, at, problems),
        sinks: vec![SinkSpec { key, tombstones: Some(false), ..SinkSpec::default() }],
        map: rules::map_steps(&topic.map, at, problems),
        hmac_keys: hmac_keys.into(),
        ..Spec::default()
    };
    let rules = rules::compile_spec(&spec, problems)?;
    rules.check_before_kafka().into_iter().for_each(|error| problems.add(error.at, error.message));
    Some(rules)
}

/// A browser's `Origin` is compared as text, so it must be written as a browser writes it.
fn check_origin(text: &str) -> Result<(), String> {
    if text == "*" {
        return Ok(());
    }
    let url = url::Url::parse(text).ok().filter(|url| url.has_host() && !text.contains('*'));
    let url = url.ok_or("write a whole origin, such as https://shop.example, or `*` for any")?;
    match format!(
        "{}://{}",
        url.scheme(),
        &url[url::Position::BeforeHost..url::Position::AfterPort]
    ) {
        origin if origin == text => Ok(()),
        origin => Err(format!("a browser writes this origin as {origin}")),
    }
}

/// Checks an Ingest, and settles its connection.
pub fn validate_ingest(
    ingest: &Ingest,
    environment: &Environment,
) -> Result<ValidatedIngest, Problems> {
    let mut problems = Problems::new();
    environment.addresses.check(&mut problems);
    let rules = problems.absorb(check_ingest(ingest));
    let mut spec = ingest.spec.clone();
    let own = Connection { kafka: spec.kafka.take(), registry: spec.registry.take() };
    let Some(configured) =
        environment.configured(spec.connection.as_deref(), own, "spec", &mut problems)
    else {
        return Err(problems);
    };
    let Connection { kafka, registry } = environment.addresses.apply(configured);
    let first_schema = spec.topics.iter().position(|topic| topic.schema.is_some());
    if let Some(index) =
        first_schema.filter(|_| registry.as_ref().is_none_or(|it| it.glue.is_some()))
    {
        let message = "needs a registry with Confluent's API: set `registry` here or in the connection, or pass --registry";
        problems.add(format!("spec.topics[{index}].schema"), message);
    }
    (spec.kafka, spec.registry) = (kafka.clone(), registry.filter(|_| first_schema.is_some()));
    let validated = kafka.zip(rules).map(|(kafka, rules)| ValidatedIngest {
        name: ingest.metadata.name.clone().unwrap_or_default(),
        namespace: namespace_of(&ingest.metadata).into(),
        kafka,
        spec: Arc::new(spec),
        rules,
    });
    problems.finish(validated)
}

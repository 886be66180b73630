//! Answers librdkafka's calls: gives it tokens, and turns its many complaints into one current failure.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    time::{Duration, Instant, SystemTime},
};

use penstock_aws::Aws;
use penstock_crds::KafkaConnection;
use penstock_manifest::Secrets;
use penstock_net::{Class, Failure, TokenSource};
use rdkafka::{
    ClientContext,
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, Consumer, ConsumerContext},
    error::{KafkaError, RDKafkaErrorCode as Code},
};
use tokio::runtime::Handle;

use super::{
    acl,
    admin::describe_topics,
    classify::{classify, diagnose},
};

/// A failure that lasts is logged again this often.
const REMIND_EVERY: Duration = Duration::from_secs(60);
const REVIEW_TIMEOUT: Duration = Duration::from_secs(5);

/// What a client shows a broker under OAUTHBEARER.
pub struct Token {
    pub text: String,
    pub ends: SystemTime,
    pub extensions: BTreeMap<String, String>,
}

/// A consumer gets its first token while it is polled, so poll it before any call that blocks.
pub struct Context {
    servers: String,
    group: Option<String>,
    tokens: Option<Tokens>,
    sasl_extensions: BTreeMap<String, String>,
    runtime: Handle,
    is_silent: bool,
    has_failure: AtomicBool,
    failures: Mutex<Failures>,
}

#[derive(Clone)]
enum Tokens {
    OAuth(Arc<TokenSource>),
    Aws(Aws),
}

#[derive(Default)]
struct Failures {
    current: Option<Failure>,
    /// Kafka has denied a topic, and has not since said that all may be read.
    suspects_denial: bool,
    /// Kept apart, since records from other topics say nothing about it, and librdkafka reports it only once.
    denial: Option<Failure>,
    logged_at: HashMap<&'static str, Instant>,
}

impl Context {
    /// A producer must not be polled on one of `runtime`'s workers: its poll waits for that runtime to fetch a token.
    pub fn new(
        connection: &KafkaConnection,
        secrets: &Secrets,
        runtime: Handle,
    ) -> Result<Self, Failure> {
        let auth = connection.auth.clone().unwrap_or_default();
        let tokens = match &auth.oauth {
            Some(oauth) => Some(Tokens::OAuth(Arc::new(TokenSource::new(
                "kafka",
                oauth,
                connection.tls.as_ref(),
                secrets,
            )?))),
            None => auth.aws.map(|aws| Tokens::Aws(Aws::new(&aws.region))),
        };
        let servers = connection.bootstrap_servers.clone();
        Ok(Self {
            servers,
            group: None,
            tokens,
            sasl_extensions: auth.oauth.map(|oauth| oauth.extensions).unwrap_or_default(),
            runtime,
            is_silent: false,
            has_failure: AtomicBool::new(false),
            failures: Mutex::default(),
        })
    }

    /// Logs no failure, for an owner that gives up and reports it instead.
    pub fn silent(self) -> Self {
        Self { is_silent: true, ..self }
    }

    /// For a consumer, so that a denial can name its group.
    pub fn in_group(self, group: &str) -> Self {
        Self { group: Some(group.into()), ..self }
    }

    /// For the failure of a call on this client: names a denied group, and has a denied topic looked into.
    pub fn explain(&self, failure: Failure) -> Failure {
        if acl::is_about_a_topic(&failure) {
            self.failures().suspects_denial = true;
        }
        match &self.group {
            Some(group) => acl::name_group(failure, group),
            None => failure,
        }
    }

    /// After a denial, asks which of the `named` and the assigned topics may not be read, until none is left.
    /// It blocks only then.
    pub fn review_denial<'a, C: ConsumerContext>(
        &self,
        consumer: &BaseConsumer<C>,
        named: impl Iterator<Item = &'a str>,
    ) {
        if !self.failures().suspects_denial {
            return;
        }
        let assignment = consumer.assignment().unwrap_or_default();
        let assigned = assignment.elements();
        let mut topics: BTreeSet<_> = assigned.iter().map(|partition| partition.topic()).collect();
        for name in named {
            topics.insert(name);
        }
        let topics = Vec::from_iter(topics);
        let Ok(topics) = describe_topics(consumer.client(), None, &topics, true, REVIEW_TIMEOUT)
        else {
            return;
        };
        let is_mended = !topics.is_empty() && topics.iter().all(|it| it.may_read == Some(true));
        let denied = topics.into_iter().filter(|topic| topic.may_read == Some(false));
        let denial = acl::denied_reading(&Vec::from_iter(denied.map(|topic| topic.name)));
        let mut failures = self.failures();
        if is_mended {
            failures.current.take_if(|failure| acl::is_about_a_topic(failure));
        }
        if let Some(failure) = denial.as_ref().filter(|_| denial != failures.denial) {
            log(failure);
        }
        (failures.suspects_denial, failures.denial) = (denial.is_some(), denial);
    }

    /// What last went wrong with the connection. librdkafka never says that a failure is over: see `clear`.
    pub fn failure(&self) -> Option<Failure> {
        let failures = self.failures();
        let is_vaguer = |failure: &&Failure| acl::is_about_a_topic(failure);
        let other = failures.current.as_ref().filter(|failure| !is_vaguer(failure));
        other.or(failures.denial.as_ref()).or(failures.current.as_ref()).cloned()
    }

    /// For when a broker has answered. It is cheap enough to call for each record.
    pub fn clear(&self) {
        if self.has_failure.load(Ordering::Relaxed) {
            let mut failures = self.failures();
            failures.current = None;
            self.has_failure.store(false, Ordering::Relaxed);
        }
    }

    fn failures(&self) -> MutexGuard<'_, Failures> {
        self.failures.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note(&self, failure: Failure) {
        let failure = self.explain(failure);
        let mut failures = self.failures();
        if !self.is_silent
            && failures.logged_at.get(failure.reason).is_none_or(|at| at.elapsed() >= REMIND_EVERY)
        {
            failures.logged_at.insert(failure.reason, Instant::now());
            log(&failure);
        }
        failures.current = Some(failure);
        self.has_failure.store(true, Ordering::Relaxed);
    }

    pub fn fetch_token(&self, then: impl FnOnce(Result<Token, Failure>) + Send + 'static) {
        let Some(tokens) = self.tokens.clone() else { return };
        let extensions = self.sasl_extensions.clone();
        self.runtime.spawn(async move {
            let fetched = match tokens {
                Tokens::Aws(aws) => aws.msk_token().await,
                Tokens::OAuth(source) => source
                    .token()
                    .await
                    .map(|token| (token.expose().into(), SystemTime::now() + token.time_left())),
            };
            then(fetched.map(|(text, ends)| Token { text, ends, extensions }))
        });
    }

    /// `None` if this client uses no tokens, or the runtime has ended.
    pub fn wait_for_token(&self) -> Option<Result<Token, Failure>> {
        // Not `block_on`, which panics on a thread that has entered the runtime.
        let (sender, fetched) = mpsc::channel();
        self.fetch_token(move |token| _ = sender.send(token));
        Some(fetched.recv().ok()?.inspect_err(|failure| self.note(failure.clone())))
    }
}

fn log(failure: &Failure) {
    tracing::warn!(class = failure.class.name(), reason = failure.reason, "{failure}");
}

/// The topic in librdkafka's "Subscribed topic not available: NAME: ..." or "NAME [0]: ...".
fn topic_named_in(words: &str) -> Option<&str> {
    match words.strip_prefix("Subscribed topic not available: ") {
        Some(rest) => rest.split(':').next(),
        None => words.split_once(" [").map(|(name, _)| name).filter(|name| !name.contains(' ')),
    }
}

impl ConsumerContext for Context {}

impl ClientContext for Context {
    /// A broker that hangs up is only ever logged, never reported as an error.
    fn log(&self, _level: RDKafkaLogLevel, facility: &str, words: &str) {
        let words = words
            .strip_prefix("[thrd:")
            .and_then(|rest| rest.split_once("]: "))
            .map_or(words, |it| it.1);
        match facility {
            "FAIL" => {
                diagnose(words, &self.servers).into_iter().for_each(|failure| self.note(failure))
            }
            _ => tracing::debug!(facility, "librdkafka: {words}"),
        }
    }

    fn error(&self, error: KafkaError, words: &str) {
        let failure = diagnose(words, &self.servers).unwrap_or_else(|| classify(&error));
        match error.rdkafka_error_code() {
            // These concern a position, which the consumer's owner hears of from `poll`.
            Some(Code::PartitionEOF | Code::AutoOffsetReset) => {}
            // These follow a cause that has been noted, and say less.
            Some(Code::AllBrokersDown) if self.failure().is_some() => {}
            Some(Code::Authentication)
                if words.starts_with("Failed to acquire") && self.failure().is_some() => {}
            Some(Code::UnknownTopicOrPartition | Code::TopicAuthorizationFailed) => {
                let topic = topic_named_in(words).unwrap_or("a source topic");
                let message = format!("cannot read {topic}: {}", failure.message);
                self.note(Failure { message, ..failure });
            }
            // Only a producer hears this, and the write that it fails can name the topic.
            Some(Code::ClusterAuthorizationFailed) => {}
            _ if failure.class == Class::Outage && !failure.message.contains(" at ") => {
                self.note(Failure {
                    message: format!("{} at {}", failure.message, self.servers),
                    ..failure
                });
            }
            _ => self.note(failure),
        }
    }
}

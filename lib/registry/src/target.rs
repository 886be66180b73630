//! Fetches the schema that values are encoded with, and follows its latest version.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use penstock_codec::Encoder;
use penstock_crds::{RegistryConnection, TargetSchema};
use penstock_manifest::Secrets;
use penstock_net::Failure;

use penstock_schema::Schema;
use tokio::sync::Mutex;

use crate::{Registry, Version};

const REFRESH_EVERY: Duration = Duration::from_secs(30);
/// However many records do not fit, the registry is asked no more often than this.
const PAUSE: Duration = Duration::from_millis(100);
const UNSUPPORTED_RULES: &str = "UnsupportedRules";

pub struct Target {
    pub encoder: Encoder,
    /// Its subject and version, for messages.
    pub name: String,
    id: u32,
}

pub struct TargetSource {
    registry: Registry,
    settings: TargetSchema,
    /// The field that holds the settings, for messages.
    field: String,
    latest: Mutex<Option<Known>>,
}

struct Known {
    target: Arc<Target>,
    asked_at: Instant,
    refresh_at: Instant,
}

impl TargetSource {
    pub fn new(
        field: &str,
        settings: &TargetSchema,
        registry: Option<&RegistryConnection>,
        secrets: &Secrets,
    ) -> Result<Self, Failure> {
        let none = || {
            Failure::misconfiguration(
                "NoRegistry",
                format!("{field} needs a registry"),
                "set `registry` beside it",
            )
        };
        let registry = Registry::new(registry.ok_or_else(none)?, secrets)?;
        Ok(Self {
            registry,
            settings: settings.clone(),
            field: field.into(),
            latest: Mutex::default(),
        })
    }

    /// A version that is known goes on serving while the registry is down.
    pub async fn current(&self) -> Result<Arc<Target>, Failure> {
        let mut latest = self.latest.lock().await;
        let Some(known) = latest.as_mut() else { return self.fetch(&mut latest).await };
        let target = known.target.clone();
        if self.settings.version.is_some() || Instant::now() < known.refresh_at {
            return Ok(target);
        }
        known.refresh_at = Instant::now() + REFRESH_EVERY;
        match self.fetch(&mut latest).await {
            Err(failure) if failure.reason == UNSUPPORTED_RULES => Err(failure),
            fetched => Ok(fetched.unwrap_or(target)),
        }
    }

    /// What the registry says after this call began, which is what it takes to call a record bad.
    pub async fn newest(&self) -> Result<Arc<Target>, Failure> {
        let called_at = Instant::now();
        let mut latest = self.latest.lock().await;
        if let Some(known) = latest.as_ref() {
            if self.settings.version.is_some() || known.asked_at >= called_at {
                return Ok(known.target.clone());
            }
            tokio::time::sleep_until((known.asked_at + PAUSE).into()).await;
        }
        self.fetch(&mut latest).await
    }

    async fn fetch(&self, latest: &mut Option<Known>) -> Result<Arc<Target>, Failure> {
        let TargetSchema { subject, version, message_type } = &self.settings;
        let asked_at = Instant::now();
        let found = self
            .registry
            .resolve_version(subject, version.map_or(Version::Latest, Version::Number))
            .await;
        // Whatever is wrong with this schema, it is no record's fault.
        let found = found.map_err(|failure| match failure.class {
            penstock_net::Class::BadRecord => self.unusable(subject, &failure.message),
            _ => failure,
        })?;
        let Some((id, version, source, contract)) =
            found.and_then(|it| Some((it.id?, it.version?, it.source, it.contract)))
        else {
            let wanted =
                version.map_or_else(String::new, |version| format!("version {version} of "));
            let message = format!("the registry has no {wanted}subject {subject}");
            return Err(Failure::misconfiguration(
                "SubjectMissing",
                message,
                format!("register it, or correct {}", self.field),
            ));
        };
        let name = format!("version {version} of {subject}");
        let rules = contract.write_rules();
        if !rules.is_empty() {
            // Going on with the earlier version would write in plain text what the subject now encrypts.
            *latest = None;
            return Err(self.unsupported_rules(&name, &rules));
        }
        let target = match latest.as_ref().filter(|known| known.target.id == id) {
            Some(known) => known.target.clone(),
            None => {
                let schema =
                    Schema::parse(&source).map_err(|error| self.unusable(&name, &error))?;
                let encoder = Encoder::new(&schema, id, message_type.as_deref())
                    .map_err(|error| self.unusable(&name, &error))?;
                Arc::new(Target { encoder, name, id })
            }
        };
        *latest =
            Some(Known { target: target.clone(), asked_at, refresh_at: asked_at + REFRESH_EVERY });
        Ok(target)
    }
    fn unsupported_rules(&self, schema: &str, rules: &[String]) -> Failure {
        Failure::misconfiguration(
            UNSUPPORTED_RULES,
            format!("{schema} has rules that Penstock does not carry out: {}", rules.join(", ")),
            format!("set {} to a subject or version that has no rules for writing", self.field),
        )
    }

    fn unusable(&self, schema: &str, why: &dyn std::fmt::Display) -> Failure {
        Failure::misconfiguration(
            "UnusableSchema",
            format!("cannot encode with {schema}: {why}"),
            format!("check {}", self.field),
        )
    }
}

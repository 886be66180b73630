//! What the operator does with one SchemaPolicy, through the same plan as `penstock check` and `apply`.

use std::io;

use penstock_crds::{Ingest, Pipe, SchemaPolicy, SubjectStatus};
use penstock_manifest::{Problems, Subscription};
use penstock_net::Failure;
use penstock_registry::Registry;

use crate::history::History;
use crate::plan::{Code, Finding, Options, Plan, Severity, plan_resolved};
use crate::project::Project;
use crate::readers::{follows, writes};
use crate::resolve::resolve;

const MAX_FINDINGS_SHOWN: usize = 5;

/// What a cluster has on a policy's registry that may depend on its subjects.
#[derive(Clone, Debug, Default)]
pub struct Readers {
    pub pipes: Vec<Pipe>,
    pub ingests: Vec<Ingest>,
    /// The other policies that have `consumes`.
    pub policies: Vec<SchemaPolicy>,
}

/// The status of a policy, and the webhook's answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub reason: Reason,
    pub message: String,
    pub subjects: Vec<SubjectStatus>,
    pub warnings: Vec<String>,
}

/// The most serious first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Invalid,
    Incompatible,
    PolicyViolation,
    /// The declared schema is registered, and somebody has registered a later one.
    Drifted,
    WaitingForReferences,
    WaitingForReaders,
    /// From [`review`]: it would be.
    Registered,
}

impl Reason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Invalid => "Invalid",
            Self::Incompatible => "Incompatible",
            Self::PolicyViolation => "PolicyViolation",
            Self::Drifted => "Drifted",
            Self::WaitingForReferences => "WaitingForReferences",
            Self::WaitingForReaders => "WaitingForReaders",
            Self::Registered => "Registered",
        }
    }

    /// Whether the policy itself must change. Otherwise it is held until something else does.
    pub fn is_refusal(self) -> bool {
        self <= Self::PolicyViolation
    }

    fn of(finding: &Finding) -> Self {
        match finding.code {
            _ if finding.pipe.is_some() || finding.policy.is_some() || finding.ingest.is_some() => {
                Self::WaitingForReaders
            }
            Code::Invalid | Code::WriteFailed => Self::Invalid,
            Code::OlderSchema => Self::Drifted,
            Code::NoOwner | Code::Undocumented | Code::FieldMissing | Code::NoSuchMessage => {
                Self::PolicyViolation
            }
            _ => Self::Incompatible,
        }
    }
}

/// Judges a policy against the registry and the readers on that registry, and writes nothing.
pub async fn review(
    policy: &SchemaPolicy,
    readers: &Readers,
    registry: &Registry,
) -> Result<Outcome, Failure> {
    Ok(plan_policy(policy, readers, registry)
        .await?
        .map_or_else(|outcome| outcome, |plan| Outcome::of(&plan)))
}

/// Brings the registry to what the policy declares, unless any part of that is refused or held.
pub async fn reconcile(
    policy: &SchemaPolicy,
    readers: &Readers,
    registry: &Registry,
) -> Result<Outcome, Failure> {
    match plan_policy(policy, readers, registry).await? {
        Ok(mut plan) => plan.apply(registry).await.map(|()| Outcome::of(&plan)),
        Err(outcome) => Ok(outcome),
    }
}

async fn plan_policy(
    policy: &SchemaPolicy,
    readers: &Readers,
    registry: &Registry,
) -> Result<Result<Plan, Outcome>, Failure> {
    let (mut project, mut problems) = (Project::default(), Problems::new());
    let mut no_files = |_: &_| {
        Err(io::Error::other("the cluster has no files; apply the output of `penstock render`"))
    };
    project.add_policy(policy, None, &mut no_files, &mut problems);
    if !problems.is_empty() {
        return Ok(Err(Outcome::unplanned(
            Reason::Invalid,
            &problems,
            policy,
            &History::default(),
        )));
    }
    let topics: Vec<_> = project.subjects.iter().flat_map(|subject| subject.topics()).collect();
    let is_reader = |pipe: &&Pipe| {
        let subscription = Subscription::new(&pipe.spec.source.topics);
        topics.iter().any(|topic| subscription.includes(topic))
            || project
                .subjects
                .iter()
                .any(|it| follows(&pipe.spec, it.name()) || writes(&pipe.spec, it.name()))
    };
    let pipes: Vec<_> = readers.pipes.iter().filter(is_reader).collect();
    project.add_pipes(pipes);
    project.add_ingests(&readers.ingests);
    project.add_consumers(&readers.policies);

    let options = Options::default();
    let history = History::for_plan(&project, registry, &options).await?;
    let resolution = resolve(&project, &history);
    if resolution.invalid.is_empty() && !resolution.missing.is_empty() {
        return Ok(Err(Outcome::unplanned(
            Reason::WaitingForReferences,
            &resolution.missing,
            policy,
            &history,
        )));
    }
    let mut plan = match plan_resolved(&project, &history, &options, resolution) {
        Ok(plan) => plan,
        Err(problems) => {
            return Ok(Err(Outcome::unplanned(Reason::Invalid, &problems, policy, &history)));
        }
    };
    // A Pipe or an entry of `consumes` that is wrong already is no reason to hold a schema.
    for finding in &mut plan.findings {
        let is_a_readers = finding.pipe.is_some() || finding.policy.is_some();
        if is_a_readers && matches!(finding.code, Code::FieldMissing | Code::NoSuchMessage) {
            finding.severity = Severity::Warning;
        }
    }
    plan.ask(registry).await?;
    Ok(Ok(plan))
}

impl Outcome {
    fn of(plan: &Plan) -> Self {
        let refusal = |subject: Option<&str>| {
            let mut errors: Vec<_> = plan
                .errors()
                .filter(|error| subject.is_none() || error.subject.as_deref() == subject)
                .collect();
            errors.sort_by_key(|error| Reason::of(error));
            Some((
                Reason::of(errors.first()?),
                summary(errors.iter().map(|error| error.sentence()).collect()),
            ))
        };
        let subjects = plan.subjects.iter().map(|subject| {
            let (reason, message) = refusal(Some(&subject.name))
                .map(|(reason, message)| (reason.as_str().into(), message))
                .unzip();
            SubjectStatus {
                name: subject.name.clone(),
                id: subject.id,
                version: subject.version,
                readers: subject.readers.clone(),
                reason,
                message,
            }
        });
        let (reason, message) = refusal(None).unwrap_or_else(|| {
            (Reason::Registered, "every subject is registered as declared".into())
        });
        let warnings = plan.findings.iter().filter(|finding| finding.severity == Severity::Warning);
        Self {
            reason,
            message,
            subjects: subjects.collect(),
            warnings: warnings.take(MAX_FINDINGS_SHOWN).map(Finding::headline).collect(),
        }
    }

    fn unplanned(
        reason: Reason,
        problems: &Problems,
        policy: &SchemaPolicy,
        history: &History,
    ) -> Self {
        let subjects = policy.spec.subjects.iter().enumerate().map(|(index, subject)| {
            let own = problems
                .iter()
                .filter(|problem| problem.field.starts_with(&format!("spec.subjects[{index}]")));
            let message = Some(summary(own.map(ToString::to_string).collect()))
                .filter(|message| !message.is_empty());
            let latest = history.latest(&subject.name);
            SubjectStatus {
                name: subject.name.clone(),
                id: latest.and_then(|latest| latest.id),
                version: latest.map(|latest| latest.version),
                readers: Vec::new(),
                reason: message.as_ref().map(|_| reason.as_str().into()),
                message,
            }
        });
        Self {
            reason,
            message: summary(problems.iter().map(ToString::to_string).collect()),
            subjects: subjects.collect(),
            warnings: Vec::new(),
        }
    }
}

/// A condition's message has a limit, and a reader's patience a lower one.
fn summary(mut sentences: Vec<String>) -> String {
    if sentences.len() > MAX_FINDINGS_SHOWN {
        let rest = sentences.split_off(MAX_FINDINGS_SHOWN).len();
        sentences.push(format!("And {rest} more: run `penstock check`"));
    }
    sentences.join(". ").chars().take(4096).collect()
}

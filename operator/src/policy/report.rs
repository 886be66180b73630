//! Turns what was found of a policy into its status, and says which Events the change deserves.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use jiff::Timestamp;
use penstock_crds::{SchemaPolicyStatus, SubjectStatus};
use penstock_gitops::{Outcome, Reason};

use super::registries::Task;
use crate::{
    resources::StoredPolicy,
    status::{Phase, Verdict, clipped},
};

const DRIFT_INTERVAL: Duration = Duration::from_secs(60);
/// For a registry that gave no answer, a missing Secret, or a subject that another policy is about to register.
const RETRY: Duration = Duration::from_secs(5);
/// Status must fit into one object of the API server's, beside the schemas.
const MAX_READERS: usize = 50;
const MAX_MESSAGES: usize = 50;
const CONFLICT: &str = "Conflict";

#[derive(Clone, Debug)]
pub struct PolicyResult {
    pub verdict: Verdict,
    subjects: Subjects,
}

#[derive(Clone, Debug)]
enum Subjects {
    /// As the registry has just shown them.
    Seen(Vec<SubjectStatus>),
    /// The registry was not heard. These have a message of their own, by name.
    Unseen(HashMap<String, String>),
}

impl PolicyResult {
    /// Each claim is a subject and the older policy that declares it.
    pub fn conflict(claims: Vec<(String, String)>) -> Self {
        let explained = claims.into_iter().map(|(subject, rival)| {
            let message = format!(
                "the older SchemaPolicy {rival} declares {subject} too; remove it from one of the two"
            );
            (subject, message)
        });
        let explained: Vec<_> = explained.collect();
        let all: Vec<_> = explained.iter().map(|(_, message)| message.as_str()).collect();
        Self {
            verdict: Verdict::failing(CONFLICT, all.join(". ")),
            subjects: Subjects::Unseen(explained.into_iter().collect()),
        }
    }

    /// What the registry is asked next if nothing in the cluster changes, and after how long.
    pub fn next_check(&self) -> (Task, Duration) {
        let awaits_references = self.verdict.reason == Reason::WaitingForReferences.as_str();
        match self.subjects {
            Subjects::Seen(_) if !awaits_references => (Task::Drift, DRIFT_INTERVAL),
            _ => (Task::Retry, RETRY),
        }
    }
}

/// The first check of a policy by a new leader. Those that are applied already take turns, or they would flood the registry.
pub fn first_check(policy: &StoredPolicy) -> Task {
    let is_ready =
        policy.status.conditions.iter().any(|it| it.type_ == "Ready" && it.status == "True");
    let is_current = policy.status.observed_generation == policy.metadata.generation;
    if is_ready && is_current { Task::Drift } else { Task::Apply }
}

impl From<Verdict> for PolicyResult {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, subjects: Subjects::Unseen(HashMap::new()) }
    }
}

impl From<Outcome> for PolicyResult {
    fn from(outcome: Outcome) -> Self {
        let phase = match outcome.reason {
            Reason::Registered => Phase::Ready,
            Reason::WaitingForReaders | Reason::WaitingForReferences => Phase::Reconciling,
            reason if reason.is_refusal() => Phase::Stalled,
            _ => Phase::Failing,
        };
        Self {
            verdict: Verdict::new(phase, outcome.reason.as_str(), outcome.message),
            subjects: Subjects::Seen(outcome.subjects),
        }
    }
}

pub fn status(
    policy: &StoredPolicy,
    result: &PolicyResult,
    now: Timestamp,
) -> (SchemaPolicyStatus, Vec<Verdict>) {
    let (earlier, generation) = (&policy.status, policy.metadata.generation);
    let known: HashMap<_, _> =
        earlier.subjects.iter().map(|subject| (&subject.name, subject)).collect();
    let mut subjects: Vec<_> = match &result.subjects {
        Subjects::Seen(subjects) => subjects.iter().cloned().map(with_few_readers).collect(),
        Subjects::Unseen(messages) => {
            let declared = policy.spec.get().into_iter().flat_map(|spec| &spec.subjects);
            let last_seen = |name: &String| SubjectStatus {
                name: name.clone(),
                reason: messages.contains_key(name).then(|| result.verdict.reason.clone()),
                message: messages.get(name).cloned(),
                ..known.get(name).copied().cloned().unwrap_or_default()
            };
            declared.map(|subject| last_seen(&subject.name)).collect()
        }
    };
    let explained = subjects.iter_mut().filter(|subject| subject.message.is_some());
    for (index, subject) in explained.enumerate() {
        subject.message = subject.message.as_deref().filter(|_| index < MAX_MESSAGES).map(clipped);
    }
    let has_new_version = subjects
        .iter()
        .any(|subject| known.get(&subject.name).and_then(|known| known.version) != subject.version);
    let is_news = has_new_version || result.verdict.is_news(&earlier.conditions);
    let status = SchemaPolicyStatus {
        observed_generation: generation,
        conditions: result.verdict.conditions(&earlier.conditions, generation, now),
        subjects,
    };
    (status, Vec::from_iter(is_news.then(|| result.verdict.clone())))
}

fn with_few_readers(mut subject: SubjectStatus) -> SubjectStatus {
    let mut listed = HashSet::new();
    subject.readers.retain(|reader| listed.insert(reader.clone()));
    if subject.readers.len() > MAX_READERS {
        let rest = subject.readers.split_off(MAX_READERS).len();
        subject.readers.push(format!("and {rest} more"));
    }
    subject
}

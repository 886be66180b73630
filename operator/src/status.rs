//! Turns a verdict on a resource into conditions, and writes status and Events.
//!
//! The conditions are those that Flux reads: `Ready` always; `Reconciling` and `Stalled` only while true.

use jiff::Timestamp;
use k8s_openapi::{
    api::events::v1::Event,
    apimachinery::pkg::apis::meta::v1::{Condition, MicroTime, Time},
};
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams, PostParams},
    core::ObjectMeta,
};
use serde::Serialize;
use serde_json::json;

use crate::{Operator, cache::Namespaced, names};

/// The API server's limit on an Event's note.
const MAX_MESSAGE_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Ready,
    /// On its way, with no help needed.
    Reconciling,
    /// Stopped on purpose.
    Suspended,
    /// Something outside the resource is wrong. It clears by itself once that is mended.
    Failing,
    /// The resource itself needs an edit.
    Stalled,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub phase: Phase,
    pub reason: String,
    pub message: String,
}

impl Verdict {
    pub fn new(phase: Phase, reason: &str, message: impl AsRef<str>) -> Self {
        Self { phase, reason: reason.to_owned(), message: clipped(message.as_ref()) }
    }

    pub fn reconciling(reason: &str, message: impl AsRef<str>) -> Self {
        Self::new(Phase::Reconciling, reason, message)
    }

    pub fn failing(reason: &str, message: impl AsRef<str>) -> Self {
        Self::new(Phase::Failing, reason, message)
    }

    pub fn invalid(message: impl AsRef<str>) -> Self {
        Self::new(Phase::Stalled, "InvalidSpec", message)
    }

    pub fn api_error(action: &str, error: &kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.is_invalid() => Self::invalid(&status.message),
            kube::Error::Api(status) => {
                Self::failing("ApiError", format!("could not {action}: {}", status.message))
            }
            // A parsing error may quote the object, which may be a Secret.
            _ => Self::failing(
                "ApiError",
                format!("could not {action}: the API server gave no usable answer"),
            ),
        }
    }

    pub fn conditions(
        &self,
        earlier: &[Condition],
        generation: Option<i64>,
        now: Timestamp,
    ) -> Vec<Condition> {
        let (ready, also) = match self.phase {
            Phase::Ready => ("True", None),
            Phase::Reconciling => ("False", Some("Reconciling")),
            Phase::Stalled => ("False", Some("Stalled")),
            Phase::Suspended | Phase::Failing => ("False", None),
            Phase::Unknown => ("Unknown", None),
        };
        let kinds = [("Ready", ready)].into_iter().chain(also.map(|kind| (kind, "True")));
        kinds.map(|kind| condition(self, kind, earlier, generation, now)).collect()
    }

    /// Adds to the message, unless there is nothing to add.
    pub fn and(self, more: &str) -> Self {
        match more {
            "" => self,
            _ => Self { message: clipped(&format!("{}; {more}", self.message)), ..self },
        }
    }

    /// Whether it deserves an Event.
    pub fn is_news(&self, earlier: &[Condition]) -> bool {
        ready(earlier).is_none_or(|ready| ready.reason != self.reason)
    }
}

pub fn condition(
    verdict: &Verdict,
    (kind, status): (&str, &str),
    earlier: &[Condition],
    generation: Option<i64>,
    now: Timestamp,
) -> Condition {
    let unchanged = earlier.iter().find(|it| it.type_ == kind && it.status == status);
    Condition {
        type_: kind.to_owned(),
        status: status.to_owned(),
        reason: verdict.reason.clone(),
        message: verdict.message.clone(),
        observed_generation: generation,
        last_transition_time: unchanged.map_or(time(now), |it| it.last_transition_time.clone()),
    }
}

/// A reason that a pod has reported, made fit for a condition and for a metric's label.
pub fn reason(reported: &str) -> &str {
    let is_word =
        (1..=64).contains(&reported.len()) && reported.chars().all(|c| c.is_ascii_alphanumeric());
    if is_word { reported } else { "Stuck" }
}

pub fn ready(conditions: &[Condition]) -> Option<&Condition> {
    conditions.iter().find(|condition| condition.type_ == "Ready")
}

/// In whole seconds, as the API server keeps it, so that status compares equal once it is read back.
pub fn time(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

/// One line of bounded length.
pub fn clipped(message: &str) -> String {
    let line = message.replace('\n', "; ");
    if line.len() <= MAX_MESSAGE_BYTES {
        return line;
    }
    format!("{}...", &line[..line.floor_char_boundary(MAX_MESSAGE_BYTES - 3)])
}

/// Replaces the status, and then raises the Events. Does neither if `resource` is out of date: its newer
/// version is then about to be reconciled, and may list finished requests that this one does not.
pub async fn write<K: Namespaced>(
    operator: &Operator,
    resource: &K,
    status: &impl Serialize,
    events: &[Verdict],
) -> Result<(), kube::Error> {
    let api =
        Api::<K>::namespaced(operator.client.clone(), &resource.namespace().unwrap_or_default());
    let patch = serde_json::from_value(json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": resource.resource_version()},
        {"op": "add", "path": "/status", "value": status},
    ]));
    let patch = Patch::<()>::Json(patch.map_err(kube::Error::SerdeError)?);
    operator.metrics.wrote(&K::kind(&()));
    match api.patch_status(&resource.name_any(), &own_patch(), &patch).await {
        Err(kube::Error::Api(refusal)) if refusal.is_conflict() || refusal.is_not_found() => {
            return Ok(());
        }
        result => result?,
    };
    for event in events {
        raise(operator, resource, event).await;
    }
    Ok(())
}

pub fn own_patch() -> PatchParams {
    PatchParams { field_manager: Some(names::MANAGER.to_owned()), ..Default::default() }
}

/// Not through kube's `Recorder`, which repeats an earlier Event's message for a later one of the same reason.
pub async fn raise<K: Namespaced>(operator: &Operator, resource: &K, verdict: &Verdict) {
    let (namespace, name) = (resource.namespace().unwrap_or_default(), resource.name_any());
    tracing::info!(kind = %K::kind(&()), namespace, name, reason = verdict.reason, "{}", verdict.message);
    let is_normal = matches!(verdict.phase, Phase::Ready | Phase::Reconciling | Phase::Suspended);
    let event = Event {
        metadata: ObjectMeta {
            generate_name: Some(format!("{}-", names::short_name(&name))),
            ..Default::default()
        },
        regarding: Some(resource.object_ref(&())),
        type_: Some(if is_normal { "Normal" } else { "Warning" }.to_owned()),
        reason: Some(verdict.reason.clone()),
        note: Some(verdict.message.clone()),
        action: Some("Reconcile".to_owned()),
        event_time: Some(MicroTime(Timestamp::now())),
        reporting_controller: Some(names::MANAGER.to_owned()),
        reporting_instance: Some(operator.settings.identity.clone()),
        ..Default::default()
    };
    operator.metrics.wrote("Event");
    if let Err(error) = Api::namespaced(operator.client.clone(), &namespace)
        .create(&PostParams::default(), &event)
        .await
    {
        tracing::debug!(%error, "could not raise an Event");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transition_time_moves_only_when_the_status_flips() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let starting = Verdict::reconciling("RollingOut", "").conditions(&[], Some(1), at(1));
        let invalid = Verdict::invalid("").conditions(&starting, Some(2), at(2));
        let running =
            Verdict::new(Phase::Ready, "Running", "").conditions(&invalid, Some(3), at(3));
        let summary = |conditions: &[Condition]| -> Vec<_> {
            conditions
                .iter()
                .map(|c| {
                    format!("{}={}@{}", c.type_, c.status, c.last_transition_time.0.as_second())
                })
                .collect()
        };
        assert_eq!(summary(&starting), ["Ready=False@1", "Reconciling=True@1"]);
        assert_eq!(summary(&invalid), ["Ready=False@1", "Stalled=True@2"]);
        assert_eq!(summary(&running), ["Ready=True@3"]);
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let message = clipped(&"é".repeat(2000));
        assert!(message.len() <= MAX_MESSAGE_BYTES && message.ends_with("é..."));
    }
}

//! The webhook's answer: a policy that must itself change is refused, and one that only has to wait is admitted.

use std::time::Duration;

use penstock_gitops::{Outcome, Reason};

use super::{inputs::PolicyInputs, registries::Task};
use crate::{
    Operator,
    resources::StoredPolicy,
    status::{Phase, Verdict, clipped},
};

/// Well within the ten seconds that the API server waits.
const TIMEOUT: Duration = Duration::from_secs(6);

/// Gives warnings, or the reason for a refusal.
pub async fn admit(operator: &Operator, policy: &StoredPolicy) -> Result<Vec<String>, String> {
    let inputs = match PolicyInputs::gather(operator, policy).map_err(|result| result.verdict) {
        Ok(inputs) => inputs,
        Err(invalid) if invalid.phase == Phase::Stalled => return Err(invalid.message),
        Err(Verdict { reason, message, .. }) => return Ok(vec![held(&reason, &message)]),
    };
    let answer = operator.registries.ask(&operator.client, inputs, Task::Review);
    match tokio::time::timeout(TIMEOUT, answer).await {
        Ok(Ok(outcome)) => decide(outcome),
        Ok(Err(failure)) => Ok(vec![unchecked(&failure.message)]),
        Err(_) => Ok(vec![unchecked("the registry did not answer in time")]),
    }
}

fn decide(Outcome { reason, message, warnings, .. }: Outcome) -> Result<Vec<String>, String> {
    if reason.is_refusal() {
        return Err(format!("{}: {message}", reason.as_str()));
    }
    let hold = (reason != Reason::Registered).then(|| held(reason.as_str(), &message));
    Ok(hold.into_iter().chain(warnings).map(|warning| clipped(&warning)).collect())
}

fn held(reason: &str, message: &str) -> String {
    format!("the policy will be held as {reason}: {message}")
}

fn unchecked(why: &str) -> String {
    format!("the policy is not checked yet, and will be before anything is registered: {why}")
}

//! The requests that this process has seen end. They have no further effect, and status reports them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use penstock_crds::report::RequestOutcome;

#[derive(Clone, Default)]
pub struct Outcomes(Arc<Mutex<Vec<RequestOutcome>>>);

impl Outcomes {
    /// A request's first outcome stands.
    pub fn add(&self, outcome: RequestOutcome) {
        let mut outcomes = self.lock();
        if outcomes.iter().all(|earlier| earlier.id != outcome.id) {
            tracing::info!(
                succeeded = outcome.succeeded,
                "request {}: {}",
                outcome.id,
                outcome.message
            );
            outcomes.push(outcome);
        }
    }

    pub fn has_ended(&self, request: &str) -> bool {
        self.lock().iter().any(|outcome| outcome.id == request)
    }

    pub fn has_failed(&self, request: &str) -> bool {
        self.lock().iter().any(|outcome| outcome.id == request && !outcome.succeeded)
    }

    pub fn all(&self) -> Vec<RequestOutcome> {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<RequestOutcome>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

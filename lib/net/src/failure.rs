//! The three ways in which anything can fail, told apart by what should happen next.

use std::{fmt, time::Duration};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// This record can never succeed: it becomes a dead letter, or its partition waits.
    BadRecord,
    /// The service may answer later: retried for ever, with backoff.
    Outage,
    /// Somebody must change a setting: held and retried slowly.
    Misconfiguration,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::BadRecord, Self::Outage, Self::Misconfiguration];

    pub fn name(self) -> &'static str {
        match self {
            Self::BadRecord => "BadRecord",
            Self::Outage => "Outage",
            Self::Misconfiguration => "Misconfiguration",
        }
    }
}

/// What became of a request that failed. It tells a record that always fails from a service that is down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Symptom {
    /// None of the others, such as 408, 425 or 429.
    #[default]
    Other,
    /// The request was certainly not sent: no connection could be made, or no token could be had for it.
    NoConnection,
    /// The request may have been carried out: a timeout, a connection that ended before a whole reply, 502 or 504.
    NoAnswer,
    /// The service answered with any other 5xx.
    Error,
}

impl Symptom {
    pub fn of_status(status: u16) -> Self {
        match status {
            502 | 504 => Self::NoAnswer,
            500..=599 => Self::Error,
            _ => Self::Other,
        }
    }
}

/// Everything but `detail` reaches logs and status, so it never quotes a credential, key, value or response body.
#[derive(Clone, PartialEq, Eq)]
pub struct Failure {
    pub class: Class,
    /// One CamelCase word that names the cause, such as `SinkUnauthorized`.
    pub reason: &'static str,
    /// What happened, in one plain line.
    pub message: String,
    /// What to change. Empty when waiting is all there is to do.
    pub fix: String,
    /// The service's or the decoder's own words. Only a dead letter carries them.
    pub detail: Option<String>,
    pub retry_after: Option<Duration>,
    pub symptom: Symptom,
}

impl Failure {
    pub fn bad_record(reason: &'static str, message: impl Into<String>) -> Self {
        Self::new(Class::BadRecord, reason, message)
    }

    pub fn outage(reason: &'static str, message: impl Into<String>) -> Self {
        Self::new(Class::Outage, reason, message)
    }

    pub fn misconfiguration(
        reason: &'static str,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self::new(Class::Misconfiguration, reason, message).with_fix(fix)
    }

    pub fn new(class: Class, reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            class,
            reason,
            message: message.into(),
            fix: String::new(),
            detail: None,
            retry_after: None,
            symptom: Symptom::Other,
        }
    }

    pub fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: fix.into(), ..self }
    }

    /// The fix as status shows it, which is never empty.
    pub fn advice(&self) -> &str {
        match self.fix.as_str() {
            "" => "it is retried until it works; if this lasts, look at that service",
            fix => fix,
        }
    }

    pub fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }

    pub fn with_symptom(self, symptom: Symptom) -> Self {
        Self { symptom, ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)?;
        if !self.fix.is_empty() {
            write!(out, "; {}", self.fix)?;
        }
        Ok(())
    }
}

/// Leaves `detail` out, so that no `{:?}` can leak it.
impl fmt::Debug for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?} {}: {self}", self.class, self.reason)
    }
}

impl std::error::Error for Failure {}

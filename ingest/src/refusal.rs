//! Why records were not taken.

use http::StatusCode;
use penstock_net::Failure;
use penstock_rules::QualityResults;

/// Its message may quote the client's record, so it goes to that client alone. It has no `Debug` outside tests.
#[cfg_attr(test, derive(Debug))]
pub struct Refusal {
    pub reason: Reason,
    pub message: String,
    /// The index of the record at fault, from 0.
    pub record: Option<u64>,
    /// How that record fared against the quality rules.
    pub quality: QualityResults,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Unreadable,
    RuleFailed,
    SchemaMismatch,
    RecordRefused,
    Unauthorized,
    OriginNotAllowed,
    UnknownTopic,
    MethodNotAllowed,
    TooSlow,
    TooLarge,
    UnsupportedType,
    Busy,
    Unavailable,
}

impl Reason {
    pub const ALL: [(Self, &str, StatusCode); 13] = [
        (Self::Unreadable, "Unreadable", StatusCode::BAD_REQUEST),
        (Self::RuleFailed, "RuleFailed", StatusCode::BAD_REQUEST),
        (Self::SchemaMismatch, "SchemaMismatch", StatusCode::BAD_REQUEST),
        (Self::RecordRefused, "RecordRefused", StatusCode::BAD_REQUEST),
        (Self::Unauthorized, "Unauthorized", StatusCode::UNAUTHORIZED),
        (Self::OriginNotAllowed, "OriginNotAllowed", StatusCode::FORBIDDEN),
        (Self::UnknownTopic, "UnknownTopic", StatusCode::NOT_FOUND),
        (Self::MethodNotAllowed, "MethodNotAllowed", StatusCode::METHOD_NOT_ALLOWED),
        (Self::TooSlow, "TooSlow", StatusCode::REQUEST_TIMEOUT),
        (Self::TooLarge, "TooLarge", StatusCode::PAYLOAD_TOO_LARGE),
        (Self::UnsupportedType, "UnsupportedType", StatusCode::UNSUPPORTED_MEDIA_TYPE),
        (Self::Busy, "Busy", StatusCode::SERVICE_UNAVAILABLE),
        (Self::Unavailable, "Unavailable", StatusCode::SERVICE_UNAVAILABLE),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub fn status(self) -> StatusCode {
        Self::ALL[self as usize].2
    }

    /// Whether the same records may be taken later.
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::Busy | Self::Unavailable)
    }

    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { reason: self, message: message.into(), record: None, quality: Default::default() }
    }
}

impl Refusal {
    /// Gives only the failure's reason, since its message names brokers and Secrets.
    pub fn unavailable(failure: &Failure) -> Self {
        let message =
            format!("records cannot be written now ({}); send them again", failure.reason);
        Reason::Unavailable.because(message)
    }

    pub fn too_large(what: &str, limit: usize) -> Self {
        Reason::TooLarge.because(format!("{what} is larger than {} MiB", limit >> 20))
    }

    pub fn at(self, record: u64) -> Self {
        Self { record: Some(record), ..self }
    }

    pub fn to_json(&self) -> String {
        let mut answer = serde_json::json!({"error": self.message, "reason": self.reason.name()});
        if let Some(record) = self.record {
            answer["record"] = record.into();
        }
        format!("{answer}\n")
    }
}

#[cfg(test)]
mod tests {
    use super::Reason;

    #[test]
    fn each_reason_has_its_own_row() {
        for (reason, ..) in Reason::ALL {
            assert_eq!(reason.name(), format!("{reason:?}"));
        }
    }
}

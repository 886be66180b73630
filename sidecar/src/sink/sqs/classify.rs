//! What SQS's errors mean, for a whole request or for one entry.

use aws_sdk_sqs::{
    error::{ProvideErrorMetadata, SdkError},
    operation::send_message_batch::{SendMessageBatchError, SendMessageBatchOutput},
};
use penstock_net::{Class, Failure, Symptom};

use crate::sink::{Verdict, error_code};

pub fn request(sink: &str, error: &SdkError<SendMessageBatchError>) -> Failure {
    match error {
        // Escaping makes a request larger than its messages, so this can meet a batch that is within SQS's limits.
        SdkError::ServiceError(refused) if refused.raw().status().as_u16() == 413 => {
            Failure::bad_record(
                "SinkRefusedRecord",
                format!("sink {sink} answered 413 Payload Too Large"),
            )
        }
        SdkError::ServiceError(refused) => {
            let is_senders_fault = is_senders_fault(refused.raw().status().as_u16());
            refusal(sink, error.code().unwrap_or_default(), error.message(), is_senders_fault)
        }
        SdkError::ResponseError(unread) if unread.raw().body().bytes().is_some() => {
            refusal(sink, "", None, is_senders_fault(unread.raw().status().as_u16()))
        }
        SdkError::TimeoutError(_) => {
            Failure::outage("SinkTimedOut", format!("sink {sink} did not answer in time"))
                .with_fix("if it needs longer, raise sqs.timeout")
                .with_symptom(Symptom::NoAnswer)
        }
        SdkError::ConstructionFailure(_) => {
            let message = format!("no request can be made for sink {sink}");
            Failure::misconfiguration("InvalidSink", message, "check sqs.endpoint and sqs.region")
        }
        _ => Failure::outage("SinkUnreachable", format!("cannot reach sink {sink}"))
            .with_fix("if that lasts, check the host in sqs.queueUrl or sqs.endpoint"),
    }
}

fn is_senders_fault(status: u16) -> bool {
    !matches!(status, 408 | 425 | 429 | 500..)
}

/// An entry is accepted only if the reply says so.
pub fn entry(sink: &str, place: usize, reply: Option<&SendMessageBatchOutput>) -> Verdict {
    let id = place.to_string();
    if let Some(failed) =
        reply.and_then(|reply| reply.failed().iter().find(|entry| entry.id() == id))
    {
        Verdict::Failed(refusal(sink, failed.code(), failed.message(), failed.sender_fault()))
    } else if reply.is_some_and(|reply| reply.successful().iter().any(|entry| entry.id() == id)) {
        Verdict::Accepted
    } else {
        let message = format!("sink {sink} left a message out of its reply");
        Verdict::Failed(Failure::misconfiguration(
            "SinkUnexpectedReply",
            message,
            "check sqs.queueUrl and sqs.endpoint",
        ))
    }
}

/// Goes by the code, since an entry's error has no type. Most errors have a present code and a legacy one.
fn refusal(sink: &str, code: &str, words: Option<&str>, is_senders_fault: bool) -> Failure {
    let wrong = |reason, fix| (Class::Misconfiguration, reason, fix);
    let (class, reason, fix) = match code.trim_start_matches("AWS.SimpleQueueService.") {
        code if code.contains("Throttl") => (
            Class::Outage,
            "SinkThrottled",
            "if that lasts, lower the sink's maxInFlight or maxRequestsPerSecond",
        ),
        code if code.to_ascii_lowercase().starts_with("kms") => wrong(
            "SinkKeyUnusable",
            "check the queue's KMS key, and allow kms:GenerateDataKey and kms:Decrypt on it",
        ),
        _ if !is_senders_fault => (Class::Outage, "SinkUnavailable", ""),
        // A queue's own size limit may be below the service's, and shows as an invalid value.
        "InvalidMessageContents"
        | "InvalidParameterValue"
        | "InvalidAttributeValue"
        | "BatchRequestTooLong" => (Class::BadRecord, "SinkRefusedRecord", ""),
        "QueueDoesNotExist" | "NonExistentQueue" | "InvalidAddress" => {
            wrong("SinkNotFound", "create the queue, or check sqs.queueUrl and sqs.region")
        }
        "AccessDenied" | "AccessDeniedException" => wrong(
            "SinkForbidden",
            "allow sqs:SendMessage on sqs.queueUrl to the identity of pod.serviceAccountName",
        ),
        code if ["Token", "Signature", "Security", "UnrecognizedClient"]
            .iter()
            .any(|word| code.contains(word)) =>
        {
            wrong(
                "SinkUnauthorized",
                "check the AWS credentials of pod.serviceAccountName, and sqs.region",
            )
        }
        _ => wrong("SinkUnexpectedReply", "check sqs.queueUrl and sqs.endpoint"),
    };
    let failure = Failure::new(
        class,
        reason,
        format!("sink {sink} answered with {}", error_code::shown(code)),
    );
    let symptom = if reason == "SinkUnavailable" { Symptom::Error } else { Symptom::Other };
    Failure { detail: words.map(Into::into), symptom, ..failure.with_fix(fix) }
}

#[cfg(test)]
mod tests {
    use aws_sdk_sqs::types::{BatchResultErrorEntry, SendMessageBatchResultEntry};

    use super::*;

    #[test]
    fn only_codes_about_the_message_blame_the_record() {
        for (code, is_senders_fault, class, reason) in [
            ("InvalidMessageContents", true, Class::BadRecord, "SinkRefusedRecord"),
            (
                "AWS.SimpleQueueService.BatchRequestTooLong",
                true,
                Class::BadRecord,
                "SinkRefusedRecord",
            ),
            ("InvalidParameterValue", false, Class::Outage, "SinkUnavailable"),
            ("InternalError", false, Class::Outage, "SinkUnavailable"),
            ("RequestThrottled", true, Class::Outage, "SinkThrottled"),
            ("KMS.ThrottlingException", true, Class::Outage, "SinkThrottled"),
            ("KmsDisabled", true, Class::Misconfiguration, "SinkKeyUnusable"),
            (
                "AWS.SimpleQueueService.NonExistentQueue",
                true,
                Class::Misconfiguration,
                "SinkNotFound",
            ),
            ("QueueDoesNotExist", true, Class::Misconfiguration, "SinkNotFound"),
            ("AccessDenied", true, Class::Misconfiguration, "SinkForbidden"),
            ("InvalidClientTokenId", true, Class::Misconfiguration, "SinkUnauthorized"),
            ("NeverSeenBefore", true, Class::Misconfiguration, "SinkUnexpectedReply"),
        ] {
            let failure = refusal("out", code, None, is_senders_fault);
            assert_eq!((failure.class, failure.reason), (class, reason), "{code}");
        }
    }

    #[test]
    fn the_services_words_reach_only_the_detail() {
        let failure = refusal("out", "card 4111", Some("card 4111"), true);
        assert!(!failure.to_string().contains("4111"));
        assert_eq!(failure.detail.unwrap(), "card 4111");
    }

    #[test]
    fn entries_are_matched_by_id_and_one_left_out_is_not_accepted() {
        let taken =
            SendMessageBatchResultEntry::builder().id("2").message_id("m").md5_of_message_body("");
        let failed =
            BatchResultErrorEntry::builder().id("0").code("InternalError").sender_fault(false);
        let reply = SendMessageBatchOutput::builder()
            .successful(taken.build().unwrap())
            .failed(failed.build().unwrap());
        let reply = reply.build().unwrap();
        let classes = [0, 1, 2].map(|place| match entry("out", place, Some(&reply)) {
            Verdict::Failed(failure) => Some(failure.class),
            _ => None,
        });
        assert_eq!(classes, [Some(Class::Outage), Some(Class::Misconfiguration), None]);
    }
}

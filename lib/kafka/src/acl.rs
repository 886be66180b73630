//! Words a denial by Kafka's authorizer, whose error codes name neither the resource nor the operation.

use penstock_net::Failure;

pub(super) const FORBIDDEN: &str = "KafkaForbidden";
/// For a resource whose name is not known where the error arises.
pub(super) const SOME_GROUP: &str = "the consumer group";
pub(super) const SOME_TOPIC: &str = "the topic";

pub(super) fn denied(operation: &str, resource: &str) -> Failure {
    Failure::misconfiguration(
        FORBIDDEN,
        format!("Kafka denies {operation} on {resource}"),
        format!("add an ACL that allows {operation} on it for the Pipe's Kafka user"),
    )
}

/// A user who may write to no topic at all is refused a producer id, which Kafka reports as a denial on the cluster.
pub(super) fn denied_producer_id() -> Failure {
    let failure = denied("Write", SOME_TOPIC);
    let fix = format!("{} (before Kafka 2.8, also IdempotentWrite on the cluster)", failure.fix);
    failure.with_fix(fix)
}

/// `None` if there is no such topic.
pub(super) fn denied_reading(topics: &[String]) -> Option<Failure> {
    let resource = match topics {
        [] => return None,
        [topic] => format!("topic {topic}"),
        [topic, others @ ..] => format!("topic {topic} (and on {} more)", others.len()),
    };
    Some(denied("Read", &resource))
}

pub(super) fn is_about_a_topic(failure: &Failure) -> bool {
    failure.reason == FORBIDDEN && failure.message.ends_with(SOME_TOPIC)
}

pub(super) fn name_group(mut failure: Failure, group: &str) -> Failure {
    if failure.reason == FORBIDDEN
        && let Some(start) = failure.message.strip_suffix(SOME_GROUP)
    {
        failure.message = format!("{start}consumer group {group}");
    }
    failure
}

/// For a reader that never uses its group, and so needs no right to it.
pub fn denies_group(failure: &Failure) -> bool {
    failure.reason == FORBIDDEN && failure.message.ends_with(SOME_GROUP)
}

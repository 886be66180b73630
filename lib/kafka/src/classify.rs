//! Classes Kafka's errors, and words them.

use penstock_net::Failure;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};

use super::acl::{SOME_GROUP, SOME_TOPIC, denied, denied_producer_id};

/// An error that is not known to need a person, or to be a written record's fault, is an outage.
pub fn classify(error: &KafkaError) -> Failure {
    let invalid = |message| {
        Failure::misconfiguration("InvalidKafkaSetting", message, "check the kafka block")
    };
    let code = match error {
        // Both of the other fields can quote the value, which may be a credential.
        KafkaError::ClientConfig(_, _, name, _) => {
            return invalid(format!(
                "librdkafka has no property {name}, or does not take its value"
            ));
        }
        KafkaError::ClientCreation(why) => {
            let failure = invalid(format!("no Kafka client can be made: {why}"));
            let is_named = |field: &&str| why.contains(&format!("ssl.{field}.pem"));
            return match ["ca", "certificate", "key"].into_iter().find(is_named) {
                Some(field) => {
                    failure.with_fix(format!("kafka.tls.{field} must hold unencrypted PEM"))
                }
                None => failure,
            };
        }
        KafkaError::Nul(_) => return invalid("a Kafka setting holds a zero byte".into()),
        KafkaError::AdminOp(code) => Some(*code),
        _ => error.rdkafka_error_code(),
    };
    let Some(code) = code else { return Failure::outage("KafkaUnavailable", error.to_string()) };
    let of_write =
        matches!(error, KafkaError::MessageProduction(_)).then(|| classify_write(code)).flatten();
    of_write.unwrap_or_else(|| classify_code(code))
}

/// The codes that mean something else, or something more, when they answer a write.
fn classify_write(code: Code) -> Option<Failure> {
    let (reason, message, fix) = match code {
        Code::TopicAuthorizationFailed => return Some(denied("Write", SOME_TOPIC)),
        Code::MessageSizeTooLarge | Code::MessageBatchTooLarge | Code::InvalidMessageSize => (
            "RecordTooLarge",
            "the record is larger than the topic takes",
            "raise the topic's max.message.bytes",
        ),
        Code::InvalidTimestamp => (
            "RecordRefused",
            "the topic refuses the record's timestamp",
            "set kafka.timestamp to Send, or widen the topic's message.timestamp limits",
        ),
        Code::InvalidRecord | Code::InvalidDifferentRecord => (
            "RecordRefused",
            "the topic refuses the record, as a compacted one does if it has no key",
            "give it a key with the sink's keyExpression",
        ),
        _ => return None,
    };
    Some(Failure::bad_record(reason, message).with_fix(fix))
}

pub fn classified<T>(result: KafkaResult<T>) -> Result<T, Failure> {
    result.map_err(|error| classify(&error))
}

pub fn timed_out() -> Failure {
    classify_code(Code::OperationTimedOut)
}

/// For an error that a fetch of one partition met. `None` if it is the connection's or the topic's to report.
pub fn unreadable(code: Code) -> Option<Failure> {
    let (why, fix) = match code {
        Code::BadMessage | Code::InvalidMessage => (
            "its checksum is wrong, so it was damaged on the broker's disk or on the way",
            "move the partition's leadership to a replica that has it intact",
        ),
        Code::BadCompression | Code::MessageSizeTooLarge => (
            "it cannot be decompressed, or is too large once it is",
            "if it is intact, raise receive.message.max.bytes (100 MB) in kafka.properties, and the pod's memory with it",
        ),
        Code::NotImplemented => ("its format or its compression is unknown", ""),
        Code::TopicAuthorizationFailed
        | Code::UnknownTopicOrPartition
        | Code::UnknownTopic
        | Code::AutoOffsetReset => {
            return None;
        }
        code => return Some(classify_code(code)),
    };
    let message = format!("the record batch at this offset cannot be read: {why}");
    Some(Failure::bad_record("BatchUnreadable", message).with_fix(fix))
}

fn classify_code(code: Code) -> Failure {
    let (reason, message, fix) = match code {
        Code::Authentication | Code::SaslAuthenticationFailed => {
            ("KafkaUnauthorized", "Kafka refused the credentials", "check kafka.auth")
        }
        Code::UnsupportedSASLMechanism | Code::IllegalSASLState => (
            "KafkaUnauthorized",
            "Kafka does not offer this SASL mechanism",
            "check kafka.auth and the port",
        ),
        Code::SSL => (
            "KafkaTlsFailed",
            "the TLS handshake with Kafka failed",
            "check kafka.tls and the port",
        ),
        Code::TopicAuthorizationFailed => return denied("Read", SOME_TOPIC),
        Code::GroupAuthorizationFailed => return denied("Read", SOME_GROUP),
        Code::ClusterAuthorizationFailed => return denied_producer_id(),
        Code::UnknownTopic | Code::UnknownTopicOrPartition => {
            ("TopicMissing", "the topic does not exist", "create it, or correct its name")
        }
        Code::InvalidTopic => {
            ("TopicInvalid", "Kafka does not take the topic's name", "correct it")
        }
        Code::InconsistentGroupProtocol | Code::UnsupportedAssignor => (
            "GroupProtocolMismatch",
            "the group's other members assign partitions in another way",
            "give the Pipe a group of its own, and use startFromGroup to take over from another",
        ),
        Code::InvalidSessionTimeout
        | Code::InvalidGroupId
        | Code::InvalidRegularExpression
        | Code::GroupMaxSizeReached
        | Code::UnsupportedVersion
        | Code::UnsupportedFeature
        | Code::UnsupportedCompressionType
        | Code::PolicyViolation => {
            let message = format!("Kafka refused a setting: {code}");
            return Failure::misconfiguration(
                "InvalidKafkaSetting",
                message,
                "check source and kafka.properties",
            );
        }
        Code::BrokerTransportFailure | Code::AllBrokersDown | Code::Resolve => {
            let fix = "if that lasts, check the brokers and kafka.bootstrapServers";
            return Failure::outage("KafkaUnreachable", "cannot reach Kafka").with_fix(fix);
        }
        Code::NotEnoughReplicas | Code::NotEnoughReplicasAfterAppend => {
            let message = "a partition has fewer in-sync replicas than min.insync.replicas";
            return Failure::outage("KafkaUnavailable", message);
        }
        Code::MessageTimedOut
        | Code::OperationTimedOut
        | Code::RequestTimedOut
        | Code::TimedOutQueue => {
            return Failure::outage("KafkaTimedOut", "Kafka did not answer in time");
        }
        _ => return Failure::outage("KafkaUnavailable", format!("Kafka reports {code}")),
    };
    Failure::misconfiguration(reason, message, fix)
}

/// What librdkafka's account of a failed connection means. Only its words tell these causes apart, and they are never
/// passed on, since a broker's part in them can quote a credential.
pub(super) fn diagnose(words: &str, servers: &str) -> Option<Failure> {
    const WRONG: [(&str, &str, &str, &str); 6] = [
        (
            "certificate verify failed",
            "KafkaTlsFailed",
            "its certificate is not trusted, or is for another name",
            "check kafka.tls.ca and kafka.bootstrapServers",
        ),
        (
            "alert certificate",
            "KafkaTlsFailed",
            "it refused the client certificate, or wants one",
            "check kafka.tls.certificate and kafka.tls.key",
        ),
        (
            "alert bad certificate",
            "KafkaTlsFailed",
            "it refused the client certificate, or wants one",
            "check kafka.tls.certificate and kafka.tls.key",
        ),
        (
            "connecting to a PLAINTEXT",
            "KafkaTlsFailed",
            "it hung up on TLS",
            "check the port, or set kafka.tls.enabled to false",
        ),
        (
            "Invalid response size 352",
            "KafkaTlsFailed",
            "it expects TLS",
            "check the port, or set kafka.tls",
        ),
        (
            "mechanism handshake failed",
            "KafkaUnauthorized",
            "it does not offer this SASL mechanism",
            "check kafka.auth and the port",
        ),
    ];
    const DOWN: [(&str, &str); 4] = [
        ("Connection refused", "connection refused"),
        ("Failed to resolve", "its name does not resolve"),
        ("Connection setup timed out", "connecting timed out"),
        ("unreachable", "no route to it"),
    ];
    // A broker's advertised address is often the cause, and differs from the one that the user gave.
    let broker = broker_named_in(words).unwrap_or(servers);
    if let Some((_, reason, why, fix)) = WRONG.iter().find(|(sign, ..)| words.contains(sign)) {
        return Some(Failure::misconfiguration(
            reason,
            format!("cannot talk to Kafka at {broker}: {why}"),
            *fix,
        ));
    }
    let unreachable =
        |why| Failure::outage("KafkaUnreachable", format!("cannot reach Kafka at {broker}: {why}"));
    if let Some(setting) = hung_up_for_lack_of(words) {
        let fix = format!("if that lasts, check the port, or set kafka.{setting}");
        return Some(unreachable("it hung up at once").with_fix(fix));
    }
    let (_, why) = DOWN.iter().find(|(sign, _)| words.contains(sign))?;
    let fix = match (servers.contains(broker), words.contains("Failed to resolve")) {
        (false, _) => {
            "if that lasts, check the broker's advertised.listeners, which gave this address"
        }
        (true, true) => "check the host name in kafka.bootstrapServers (or --kafka)",
        (true, false) => "",
    };
    Some(unreachable(*why).with_fix(fix))
}

/// A listener that wants TLS hangs up on the first request, and one that wants SASL on the second. So does a broker
/// that is going down, which is why neither is called a misconfiguration.
fn hung_up_for_lack_of(words: &str) -> Option<&'static str> {
    broker_named_in(words).filter(|_| words.contains(": Disconnected"))?;
    let (millis, state) = words.rsplit_once("(after ")?.1.split_once("ms in state ")?;
    let protocol = words.split_once("://").map_or("", |(protocol, _)| protocol);
    if state.starts_with("APIVERSION_QUERY") && !protocol.ends_with("ssl") {
        return Some("tls");
    }
    let is_new = state.starts_with("UP") && millis.parse::<u32>().is_ok_and(|millis| millis < 2000);
    (is_new && !protocol.starts_with("sasl")).then_some("auth")
}

/// The `host:port` of the `[ssl://]host:port/id:` by which librdkafka names a broker.
fn broker_named_in(words: &str) -> Option<&str> {
    let address = words.split(' ').next()?.rsplit('/').nth(1)?;
    address.rsplit_once(':')?.1.parse::<u16>().is_ok().then_some(address)
}

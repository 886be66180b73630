//! The librdkafka properties that a manifest may not set.

/// Each reason with its properties, aliases included. A `*` at either end stands for any text.
const REFUSED: &[(&str, &[&str])] = &[
    (
        "it loads a library or runs a command",
        &[
            "plugin.*",
            "interceptors",
            "*_cb",
            "opaque",
            "default_topic_conf",
            "sasl.kerberos.*",
            "ssl.engine.*",
            "ssl.providers",
        ],
    ),
    ("set `bootstrapServers` instead", &["bootstrap.servers", "metadata.broker.list"]),
    (
        "`tls` and `auth` decide how a connection is secured",
        &["security.protocol", "sasl.*", "ssl*", "https.*", "enable.ssl.*", "enable.sasl.*"],
    ),
    (
        "the Pipe decides its group, and its replicas cannot share one identity",
        &["group.id", "group.instance.id"],
    ),
    (
        "Penstock commits an offset only once its record is settled",
        &[
            "enable.auto.commit",
            "auto.commit.*",
            "enable.auto.offset.store",
            "offset.store.*",
            "enable.partition.eof",
        ],
    ),
    ("set `source.startAt` instead", &["auto.offset.reset"]),
    (
        "a record could be lost or written out of order",
        &[
            "acks",
            "request.required.acks",
            "enable.idempotence",
            "enable.gapless.guarantee",
            "retries",
            "message.send.max.retries",
            "transactional.id",
            "delivery.report.only.error",
            "queuing.strategy",
            "partitioner",
        ],
    ),
    (
        "`memoryBudget` sizes fetches and queues",
        &[
            "queued.*",
            "fetch.max.bytes",
            "fetch.message.max.bytes",
            "max.partition.fetch.bytes",
            "queue.buffering.max.kbytes",
            "queue.buffering.max.messages",
        ],
    ),
    ("it replaces the brokers with a mock", &["test.*"]),
];

/// These only narrow what TLS may negotiate.
const ALLOWED: &[&str] = &["ssl.cipher.suites", "ssl.curves.list", "ssl.sigalgs.list"];

/// librdkafka's second name for a property, and its first.
const ALIASES: [(&str, &str); 4] = [
    ("compression.type", "compression.codec"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("linger.ms", "queue.buffering.max.ms"),
    ("max.in.flight", "max.in.flight.requests.per.connection"),
];

/// Of two names for one property, librdkafka would take whichever it happened to be given last.
pub(crate) fn same_property(one: &str, other: &str) -> bool {
    fn first_name(name: &str) -> &str {
        let name =
            name.strip_prefix("topic.").filter(|it| !it.starts_with("metadata.")).unwrap_or(name);
        ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, first)| first)
    }
    first_name(one) == first_name(other)
}

/// Whether it bears on how the brokers prove who they are.
pub(super) fn bears_on_trust(name: &str) -> bool {
    ALLOWED.contains(&name) || name == "client.dns.lookup"
}

pub(super) fn check(name: &str) -> Result<(), String> {
    if name.is_empty()
        || !name
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '.' | '_'))
    {
        return Err("a property's name is lowercase letters, digits, `.` and `_`".into());
    }
    // librdkafka also takes a topic property under this prefix.
    let name = name.strip_prefix("topic.").unwrap_or(name);
    let fits = |pattern: &&str| match (pattern.strip_suffix('*'), pattern.strip_prefix('*')) {
        (Some(start), _) => name.starts_with(start),
        (_, Some(end)) => name.ends_with(end),
        _ => name == *pattern,
    };
    match REFUSED.iter().find(|(_, patterns)| patterns.iter().any(fits)) {
        Some((reason, _)) if !ALLOWED.contains(&name) => Err(format!("cannot be set: {reason}")),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn dangerous_properties_are_refused_under_every_spelling() {
        for name in [
            "plugin.library.paths",
            "sasl.kerberos.kinit.cmd",
            "ssl.engine.location",
            "ssl.providers",
            "ssl.key.location",
            "ssl_key",
            "metadata.broker.list",
            "enable.auto.commit",
            "auto.commit.enable",
            "topic.auto.offset.reset",
            "topic.acks",
            "log_cb",
            "enable.ssl.certificate.verification",
            "ACKS",
            "acks ",
            "acks\0",
        ] {
            assert!(check(name).is_err(), "{name}");
        }
    }

    #[test]
    fn tuning_passes_through() {
        for name in [
            "client.rack",
            "group.protocol",
            "session.timeout.ms",
            "compression.type",
            "topic.metadata.refresh.interval.ms",
            "ssl.cipher.suites",
        ] {
            assert_eq!(check(name), Ok(()), "{name}");
        }
    }
}

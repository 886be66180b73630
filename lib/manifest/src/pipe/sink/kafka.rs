//! Checks a Kafka sink.

use penstock_crds::{KafkaSink, PipeSpec, TargetSchema};

use crate::{Problems, checks, same_cluster, subscribes_to};

pub(super) fn check(sink: &KafkaSink, spec: &PipeSpec, at: &str, problems: &mut Problems) {
    problems.check(
        at,
        checks::exactly_one(&[
            ("topic", sink.topic.is_some()),
            ("topicExpression", sink.topic_expression.is_some()),
        ]),
    );
    problems.check(format!("{at}.topic"), sink.topic.as_deref().map_or(Ok(()), checks::topic));
    for (index, name) in sink.keep_headers.iter().flatten().enumerate() {
        if name.is_empty() || name.contains('*') {
            problems.add(
                format!("{at}.keepHeaders[{index}]"),
                "write a header's whole name; patterns are not matched",
            );
        }
    }
    checks::blocks(sink.kafka.as_ref(), sink.registry.as_ref(), at, problems);
    if let Some(schema) = &sink.schema {
        check_schema(schema, spec, &format!("{at}.schema"), problems);
    }
    let shares_cluster = match (sink.own_cluster(), spec.source.own_cluster()) {
        (Some(own), Some(source)) => same_cluster(own, source),
        (Some(_), None) => false,
        (None, source) => {
            sink.connection.is_none()
                || (source.is_none() && sink.connection == spec.source.connection)
        }
    };
    if shares_cluster {
        check_no_loop(sink, spec, at, problems);
    }
}

fn check_schema(schema: &TargetSchema, spec: &PipeSpec, at: &str, problems: &mut Problems) {
    checks::target_schema(schema, at, problems);
    // A raw decimal's base64 can look like a number, and a raw timestamp does not say its unit.
    let json = &spec.source.value.json;
    if json.raw_logical_types || json.tagged_unions {
        problems.add(at, "cannot encode from `rawLogicalTypes` or `taggedUnions`: turn them off in `source.value.json`");
    }
}

/// For a sink on the source's cluster.
pub(in crate::pipe) fn check_no_loop(
    sink: &KafkaSink,
    spec: &PipeSpec,
    at: &str,
    problems: &mut Problems,
) {
    let Some(topic) = &sink.topic else { return };
    if subscribes_to(&spec.source.topics, topic) {
        problems.add(
            format!("{at}.topic"),
            "is among `source.topics` on the same cluster, so the Pipe would feed itself for ever",
        );
    } else if spec.dead_letter.as_ref().is_some_and(|dead_letter| dead_letter.topic == *topic) {
        problems.add(format!("{at}.topic"), "is the dead-letter topic");
    }
}

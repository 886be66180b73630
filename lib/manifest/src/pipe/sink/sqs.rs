//! Checks an SQS sink.

use penstock_crds::{Sink, SqsSink};

use crate::{Problems, checks};

/// SQS takes ten, and the sink's own are five.
const MAX_ATTRIBUTES: usize = 5;

pub(super) fn check(sink: &SqsSink, shared: &Sink, at: &str, problems: &mut Problems) {
    let queue = problems.check(format!("{at}.queueUrl"), checks::base_url(&sink.queue_url));
    if queue.is_some_and(|url| url.path().ends_with('/')) {
        problems.add(format!("{at}.queueUrl"), "must end in the queue's name");
    }
    if let Some(endpoint) = &sink.endpoint {
        problems.check(format!("{at}.endpoint"), checks::base_url(endpoint));
    }
    let address = sink.endpoint.as_ref().unwrap_or(&sink.queue_url);
    checks::http_security(address, sink.tls.as_ref(), None, at, problems);
    let is_region = |name: &str| {
        !name.is_empty()
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    if sink.region.as_deref().is_some_and(|region| !is_region(region)) {
        problems.add(format!("{at}.region"), "must be a region's name, such as eu-west-1");
    }
    problems
        .check(format!("{at}.timeout"), checks::not_zero(sink.timeout.map(|timeout| timeout.0)));
    if shared.batch.as_ref().is_some_and(|batch| batch.max_records > Some(10)) {
        problems.add(
            format!("{}.batch.maxRecords", at.trim_end_matches(".sqs")),
            "SQS takes at most 10 in a request",
        );
    }
    if sink.attributes.len() > MAX_ATTRIBUTES {
        problems.add(
            format!("{at}.attributes"),
            format!("at most {MAX_ATTRIBUTES} fit beside Penstock's own"),
        );
    }
    for (name, value) in &sink.attributes {
        problems.check(format!("{at}.attributes.{name}"), attribute(name, value));
    }
}

fn attribute(name: &str, value: &str) -> Result<(), &'static str> {
    let is_word = |word: &str| {
        !word.is_empty()
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    let is_refused = |c| {
        matches!(c, '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}') && !matches!(c, '\t' | '\n' | '\r')
    };
    if name.len() > 256 || !name.split('.').all(is_word) {
        Err("a name is up to 256 letters, digits, _ and -, with single dots between them")
    } else if ["aws.", "amazon.", "kafka-"]
        .iter()
        .any(|start| name.to_ascii_lowercase().starts_with(start))
    {
        Err("names that start with AWS., Amazon. or Kafka- are reserved")
    } else if value.is_empty() || value.contains(is_refused) {
        Err("must not be empty, nor hold control characters")
    } else {
        Ok(())
    }
}

//! Checks an SQS sink.

use penstock_crds::SqsSink;

use crate::{Problems, checks};

pub(super) fn check(sink: &SqsSink, at: &str, problems: &mut Problems) {
    let queue = problems.check(format!("{at}.queueUrl"), checks::base_url(&sink.queue_url));
    if queue.is_some_and(|url| url.path().ends_with('/')) {
        problems.add(format!("{at}.queueUrl"), "must end in the queue's name");
    }
    if let Some(endpoint) = &sink.endpoint {
        problems.check(format!("{at}.endpoint"), checks::base_url(endpoint));
    }
}

//! Checks a Pipe's one-off operations.

use penstock_crds::PipeSpec;

use super::subscribes_to;
use crate::{Problems, checks};

/// Fewer than a commit remembers. One that it had forgotten would be carried out again at each start.
const MAX_REPLAYS_AND_REDRIVES: usize = 64;

pub(super) fn check(spec: &PipeSpec, problems: &mut Problems) {
    let request_at = |index| format!("spec.requests[{index}]");
    checks::distinct(
        spec.requests.iter().map(|request| &request.id),
        |index| request_at(index) + ".id",
        problems,
    );
    let remembered = spec.requests.iter().filter(|request| request.skip.is_none());
    if remembered.count() > MAX_REPLAYS_AND_REDRIVES {
        let message = format!(
            "lists more than {MAX_REPLAYS_AND_REDRIVES} replays and redrives; remove those that have ended"
        );
        problems.add("spec.requests", message);
    }
    for (index, request) in spec.requests.iter().enumerate() {
        let at = request_at(index);
        problems.check(format!("{at}.id"), checks::identifier(&request.id));
        let operations = [
            ("skip", request.skip.is_some()),
            ("replay", request.replay.is_some()),
            ("redrive", request.redrive.is_some()),
        ];
        problems.check(&at, checks::exactly_one(&operations));
        if request.redrive.is_some() && spec.dead_letter.is_none() {
            problems.add(format!("{at}.redrive"), "needs `deadLetter`");
        }
        let Some(skip) = &request.skip else { continue };
        let is_a_letter = spec.dead_letter.as_ref().is_some_and(|it| it.topic == skip.topic);
        if !is_a_letter && !subscribes_to(&spec.source.topics, &skip.topic) {
            problems.add(format!("{at}.skip.topic"), "is not among `source.topics`");
        }
        for (field, number) in [("partition", skip.partition.into()), ("offset", skip.offset)] {
            if number < 0 {
                problems.add(format!("{at}.skip.{field}"), "must be 0 or more");
            }
        }
    }
}

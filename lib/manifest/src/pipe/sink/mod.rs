//! Checks what all sinks share, and hands each destination to its own module.

mod elasticsearch;
mod http;
pub(super) mod kafka;
mod lake;
mod sqs;
mod table;
#[cfg(test)]
mod tests;

use penstock_crds::{Destination, MAX_SINKS, PipeSpec, Sink};

use crate::{Problems, checks};

const MIN_REQUESTS_PER_SECOND: f64 = 0.001;

pub(super) fn at(index: usize) -> String {
    format!("spec.sinks[{index}]")
}

pub(super) fn check_all(spec: &PipeSpec, problems: &mut Problems) {
    if !(1..=MAX_SINKS).contains(&spec.sinks.len()) {
        problems.add("spec.sinks", format!("a Pipe has 1 to {MAX_SINKS} sinks"));
    }
    checks::distinct(
        spec.sinks.iter().map(|sink| &sink.name),
        |index| at(index) + ".name",
        problems,
    );
    for (index, sink) in spec.sinks.iter().enumerate() {
        let at = at(index);
        check_shared(sink, spec, &at, problems);
        match sink.destination() {
            Some(Destination::Http(http)) => {
                http::check(http, sink, &format!("{at}.http"), problems)
            }
            Some(Destination::Sqs(sqs)) => sqs::check(sqs, sink, &format!("{at}.sqs"), problems),
            Some(Destination::Elasticsearch(search)) => {
                elasticsearch::check(search, sink, &format!("{at}.elasticsearch"), problems)
            }
            Some(Destination::Table(database, table)) => {
                table::check(database, table, sink, &at, problems)
            }
            Some(Destination::Kafka(kafka)) => {
                kafka::check(kafka, spec, &format!("{at}.kafka"), problems)
            }
            Some(Destination::Parquet(files)) => lake::check(files.lake(), sink, &at, problems),
            Some(Destination::JsonLines(files)) => lake::check(files.lake(), sink, &at, problems),
            None => problems
                .add(at, format!("set exactly one of `{}`", Sink::DESTINATIONS.join("`, `"))),
        }
    }
}

fn check_shared(sink: &Sink, spec: &PipeSpec, at: &str, problems: &mut Problems) {
    problems.check(format!("{at}.name"), checks::identifier(&sink.name));
    problems.check(format!("{at}.maxInFlight"), checks::not_zero(sink.max_in_flight));
    if sink.max_requests_per_second.is_some_and(|rate| rate < MIN_REQUESTS_PER_SECOND) {
        problems.add(
            format!("{at}.maxRequestsPerSecond"),
            format!("must be more than zero, and at least {MIN_REQUESTS_PER_SECOND}"),
        );
    }
    problems.check(
        format!("{at}.deadLetterAfter"),
        checks::not_zero(sink.dead_letter_after.map(|after| after.0)),
    );
    if sink.dead_letter_after.is_some() && spec.dead_letter.is_none() {
        problems.add(format!("{at}.deadLetterAfter"), "needs `deadLetter`");
    }
    if let Some(batch) = &sink.batch {
        problems.check(format!("{at}.batch.maxRecords"), checks::not_zero(batch.max_records));
        problems.check(
            format!("{at}.batch.maxBytes"),
            checks::not_zero(batch.max_bytes.map(|size| size.0)),
        );
    }
}

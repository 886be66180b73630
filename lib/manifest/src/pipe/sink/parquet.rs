//! Checks a Parquet sink.

use penstock_crds::{ParquetSink, Sink, TimeFolders};
use url::Url;

use crate::{Problems, checks};

pub(super) fn check(sink: &ParquetSink, at: &str, problems: &mut Problems) {
    let url =
        problems.check(format!("{at}.url"), checks::url_with_scheme(&sink.url, &["s3", "file"]));
    if url.as_ref().is_some_and(|url| !names_a_place(url, &sink.url)) {
        problems.add(format!("{at}.url"), "write s3://bucket/prefix or file:///folder");
    }
    if url.is_some_and(|url| url.scheme() == "file")
        && (sink.endpoint.is_some() || sink.region.is_some())
    {
        problems.add(at, "`endpoint` and `region` are for an s3:// URL");
    }
    problems.check(
        format!("{at}.endpoint"),
        sink.endpoint.as_deref().map(checks::base_url).transpose(),
    );
    problems
        .check(format!("{at}.region"), sink.region.as_deref().map_or(Ok(()), checks::aws_region));
    problems.check(
        format!("{at}.maxFileSize"),
        checks::not_zero(sink.max_file_size.map(|size| size.0)),
    );
    problems
        .check(format!("{at}.maxFileAge"), checks::not_zero(sink.max_file_age.map(|age| age.0)));
    let name_at = |index| format!("{at}.partitionBy[{index}].name");
    checks::distinct(
        sink.partition_by.iter().map(|field| field.name.to_lowercase()),
        name_at,
        problems,
    );
    for (index, field) in sink.partition_by.iter().enumerate() {
        problems.check(name_at(index), folder_name(&field.name, sink.partition_by_time));
    }
}

/// Settings that are about requests would be ignored, since files are uploaded long after their records are taken.
pub(super) fn check_no_request_settings(sink: &Sink, at: &str, problems: &mut Problems) {
    let settings = [
        ("batch", sink.batch.is_some()),
        ("maxInFlight", sink.max_in_flight.is_some()),
        ("maxRequestsPerSecond", sink.max_requests_per_second.is_some()),
        ("deadLetterAfter", sink.dead_letter_after.is_some()),
    ];
    for (field, _) in settings.iter().filter(|(_, is_set)| *is_set) {
        problems.add(
            format!("{at}.{field}"),
            "has no effect on a Parquet sink, which has `maxFileSize` and `maxFileAge`",
        );
    }
}

/// A parser takes `file:lake` for `/lake`, which is not what it looks like.
fn names_a_place(url: &Url, written: &str) -> bool {
    let has_root =
        if url.scheme() == "s3" { url.has_host() } else { written.starts_with("file:///") };
    has_root
        && url.port().is_none()
        && url.query().is_none()
        && url.fragment().is_none()
        && !url.path().contains("//")
}

/// Readers skip a folder whose name starts with `_` or `.`.
fn folder_name(name: &str, by_time: TimeFolders) -> Result<(), &'static str> {
    let is_word = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    match (by_time, name) {
        _ if !is_word
            || name.len() > 64
            || !name.starts_with(|first: char| first.is_ascii_alphabetic()) =>
        {
            Err("write a letter, then up to 63 letters, digits and `_`")
        }
        (TimeFolders::Day | TimeFolders::Hour, "dt") | (TimeFolders::Hour, "hr") => {
            Err("is the name of a folder of `partitionByTime`, which can be set to None")
        }
        _ => Ok(()),
    }
}

//! Checks a sink that writes files.

use penstock_crds::{LakeSettings, Sink, StoreKind, TimeFolders};
use url::Url;

use crate::{Problems, checks};

/// `at` is the sink's place, above its `parquet` or `jsonLines`.
pub(super) fn check(lake: LakeSettings<'_>, sink: &Sink, at: &str, problems: &mut Problems) {
    check_no_request_settings(sink, at, problems);
    let at = format!("{at}.{}", lake.field);
    check_store(lake, &at, problems);
    check_files(lake, &at, problems);
}

fn check_store(sink: LakeSettings<'_>, at: &str, problems: &mut Problems) {
    problems.check(format!("{at}.url"), url(sink.url));
    problems.check(format!("{at}.endpoint"), sink.endpoint.map(checks::base_url).transpose());
    problems.check(format!("{at}.region"), sink.region.map_or(Ok(()), checks::aws_region));
    problems.check(format!("{at}.kmsKey"), sink.kms_key.map_or(Ok(()), kms_key));
    problems.check(format!("{at}.account"), sink.account.map_or(Ok(()), account));
    match sink.endpoint {
        Some(endpoint) => checks::http_security(endpoint, sink.tls, None, at, problems),
        None if sink.tls.is_some() => {
            problems.add(format!("{at}.tls"), "needs an https:// `endpoint`")
        }
        None => {}
    }
    let Some(store) = sink.store() else { return };
    for (field, is_set, applies, url) in [
        (
            "endpoint",
            sink.endpoint.is_some(),
            store != StoreKind::Folder,
            "an s3://, gs:// or az://",
        ),
        ("region", sink.region.is_some(), store == StoreKind::S3, "an s3://"),
        ("kmsKey", sink.kms_key.is_some(), store == StoreKind::S3, "an s3://"),
        ("account", sink.account.is_some(), store == StoreKind::Azure, "an az://"),
    ] {
        if is_set && !applies {
            problems.add(format!("{at}.{field}"), format!("is for {url} URL"));
        }
    }
}

fn url(text: &str) -> Result<(), String> {
    // Hadoop's `abfss://container@account.dfs.core.windows.net/prefix` is how most Azure users know their lake.
    if text.starts_with("abfs")
        || text.starts_with("wasb")
        || (text.starts_with("az://") && text.contains(".core.windows.net"))
    {
        return Err("write az://container/prefix, and name the storage account in `account`".into());
    }
    let url = checks::url_with_scheme(text, &StoreKind::SCHEMES.map(|(scheme, _)| scheme))?;
    if !names_a_place(&url, text) {
        return Err(
            "write s3://bucket/prefix, gs://bucket/prefix, az://container/prefix or file:///folder"
                .into(),
        );
    }
    Ok(())
}

/// It becomes a header.
fn kms_key(key: &str) -> Result<(), &'static str> {
    let is_key = (1..=2048).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_graphic());
    is_key.then_some(()).ok_or("must be a key's id, ARN or alias")
}

/// It becomes part of a host's name.
fn account(name: &str) -> Result<(), &'static str> {
    let is_name = (3..=24).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    is_name
        .then_some(())
        .ok_or("must be a storage account's name: 3 to 24 lower-case letters and digits")
}

fn check_files(sink: LakeSettings<'_>, at: &str, problems: &mut Problems) {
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
fn check_no_request_settings(sink: &Sink, at: &str, problems: &mut Problems) {
    let settings = [
        ("batch", sink.batch.is_some()),
        ("maxInFlight", sink.max_in_flight.is_some()),
        ("maxRequestsPerSecond", sink.max_requests_per_second.is_some()),
        ("deadLetterAfter", sink.dead_letter_after.is_some()),
    ];
    for (field, _) in settings.iter().filter(|(_, is_set)| *is_set) {
        problems.add(
            format!("{at}.{field}"),
            "has no effect on a sink that writes files, which has `maxFileSize` and `maxFileAge`",
        );
    }
}

/// A parser takes `file:lake` for `/lake`, which is not what it looks like.
fn names_a_place(url: &Url, written: &str) -> bool {
    let has_root =
        if url.scheme() == "file" { written.starts_with("file:///") } else { url.has_host() };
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

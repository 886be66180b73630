//! Checks a Parquet sink.

use penstock_crds::ParquetSink;

use crate::{Problems, checks};

pub(super) fn check(sink: &ParquetSink, at: &str, problems: &mut Problems) {
    let url =
        problems.check(format!("{at}.url"), checks::url_with_scheme(&sink.url, &["s3", "file"]));
    if url.is_some_and(|url| url.has_host() != (url.scheme() == "s3") || url.query().is_some()) {
        problems.add(format!("{at}.url"), "write s3://bucket/prefix or file:///folder");
    }
}

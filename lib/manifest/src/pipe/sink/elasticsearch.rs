//! Checks an Elasticsearch sink.

use penstock_crds::ElasticsearchSink;

use crate::{Problems, checks};

pub(super) fn check(sink: &ElasticsearchSink, at: &str, problems: &mut Problems) {
    problems.check(format!("{at}.url"), checks::base_url(&sink.url));
    checks::http_security(&sink.url, sink.tls.as_ref(), sink.auth.as_ref(), at, problems);
    problems.check(
        at,
        checks::exactly_one(&[
            ("index", sink.index.is_some()),
            ("indexExpression", sink.index_expression.is_some()),
        ]),
    );
    if sink.index.as_deref().is_some_and(|index| !is_index_name(index)) {
        let rule = r#"an index's name is 1 to 255 lowercase bytes, with no space, none of \ / * ? " < > | , # : and no leading - _ +"#;
        problems.add(format!("{at}.index"), rule);
    }
}

fn is_index_name(name: &str) -> bool {
    (1..=255).contains(&name.len())
        && !name.contains(|c: char| c.is_uppercase() || r#"\/*?"<>|,#: "#.contains(c))
        && !name.starts_with(['-', '_', '+'])
        && !matches!(name, "." | "..")
}

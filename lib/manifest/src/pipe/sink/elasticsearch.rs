//! Checks an Elasticsearch sink.

use penstock_crds::{DocumentId, DocumentWrite, ElasticsearchSink, Sink, Tombstones};

use crate::{Problems, checks};

pub(super) fn check(sink: &ElasticsearchSink, shared: &Sink, at: &str, problems: &mut Problems) {
    problems.check(format!("{at}.url"), checks::base_url(&sink.url));
    checks::http_security(&sink.url, sink.tls.as_ref(), sink.auth.as_ref(), at, problems);
    problems.check(
        at,
        checks::exactly_one(&[
            ("index", sink.index.is_some()),
            ("indexExpression", sink.index_expression.is_some()),
        ]),
    );
    if let Some(fault) = sink.index.as_deref().and_then(ElasticsearchSink::index_name_fault) {
        problems.add(format!("{at}.index"), format!("an index's name {fault}"));
    }
    problems
        .check(format!("{at}.timeout"), checks::not_zero(sink.timeout.map(|timeout| timeout.0)));
    if sink.data_stream && sink.versioning.is_some() {
        problems.add(format!("{at}.versioning"), "a data stream has no versions");
    }
    if sink.data_stream && sink.document_id == Some(DocumentId::Key) {
        problems.add(
            format!("{at}.documentId"),
            "a data stream would drop every record of a key but the first",
        );
    }
    if sink.data_stream || sink.document_id == Some(DocumentId::Position) {
        let field = format!("{at}.{}", if sink.data_stream { "dataStream" } else { "documentId" });
        if shared.key_expression.is_some() {
            problems.add(
                &field,
                "ids come from the position, so the sink's `keyExpression` would do nothing",
            );
        }
        if sink.write == DocumentWrite::Merge {
            problems.add(
                format!("{at}.write"),
                "each record is a document of its own here, so there is nothing to merge it with",
            );
        }
        if shared.tombstones == Some(Tombstones::Send) {
            problems.add(
                &field,
                "a tombstone has nothing to delete here: set the sink's `tombstones` to Skip",
            );
        }
    } else if !shared.sends_key() {
        problems.add(
            format!("{at}.documentId"),
            "the key is the document's id, so `sendKey: false` cannot hold it back: set `documentId: Position`, or send a pseudonym instead with `keyExpression: sha256(toJson(key))`",
        );
    }
}

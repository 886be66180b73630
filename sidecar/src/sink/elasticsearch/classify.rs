//! What a bulk reply means, as a whole and item by item.

use penstock_crds::Versioning;
use penstock_net::{Class, Failure, Service, StatusCode};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    encode::Mode,
    order::{self, Unplaced},
};
use crate::sink::error_code;

const MAX_DETAIL_CHARACTERS: usize = 1024;
const CHECK_INDEX: &str = "create the index, or check elasticsearch.index";

const USE_AN_INDEX_WITH_IDS: &str = "point the sink at an index that takes document ids: a time-series data stream, \
    and a serverless collection for time series or vectors, do not";
const NO_IDS: &str = "Document ID is not supported";

/// An ingest pipeline's errors that come as an item's 500, although the document brings them about each time: from
/// `fail`, from `dissect`, and from processors such as `sort` and `join` that meet a value of another type, or null.
const THE_DOCUMENTS_FAULT: [&str; 4] =
    ["fail_processor_exception", "find_match", "class_cast_exception", "null_pointer_exception"];

/// An item's errors, or their causes, that no document would avoid: their type, the start of their reason, the fix.
const NOT_THE_DOCUMENTS_FAULT: &[(&str, &str, &str)] = &[
    ("illegal_argument_exception", NO_IDS, USE_AN_INDEX_WITH_IDS),
    ("illegal_argument_exception", "_id must be unset", USE_AN_INDEX_WITH_IDS),
    (
        "validation_exception",
        "Validation Failed: 1: Operation [",
        "the index is append-only: set elasticsearch.dataStream, or use another index",
    ),
    (
        "illegal_state_exception",
        "Pipeline processor configured for non-existent pipeline",
        "create the ingest pipeline that the index's pipeline calls",
    ),
    (
        "illegal_state_exception",
        "Cycle detected for pipeline",
        "mend the index's ingest pipeline, which calls itself",
    ),
    (
        "illegal_state_exception",
        "pipeline with id",
        "mend the index's ingest pipeline, which cannot be loaded",
    ),
    ("index_closed_exception", "", "open the index, or check elasticsearch.index"),
    ("routing_missing_exception", "", "use an index whose mapping does not require `_routing`"),
    ("invalid_index_name_exception", "", CHECK_INDEX),
    (
        "validation_exception",
        "",
        "the index cannot be created: check the cluster's limit of shards",
    ),
    (
        "illegal_argument_exception",
        "only write ops with an op_type of create",
        "set elasticsearch.dataStream",
    ),
    (
        "illegal_argument_exception",
        "no write index is defined",
        "give the alias in elasticsearch.index a write index",
    ),
    (
        "illegal_argument_exception",
        "pipeline with id",
        "create the ingest pipeline that the index names",
    ),
    (
        "illegal_argument_exception",
        "Validation Failed",
        "the index cannot be created: check the cluster's limit of shards",
    ),
];

#[derive(Debug)]
pub enum Outcome {
    Applied,
    /// Offsets are the versions, and a higher one is stored.
    Superseded,
    Failed(Failure),
}

#[derive(Deserialize)]
struct BulkReply<'a> {
    #[serde(borrow)]
    items: Vec<Item<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Item<'a> {
    #[serde(borrow)]
    Index(Answer<'a>),
    Create(Answer<'a>),
    Delete(Answer<'a>),
}

#[derive(Deserialize)]
struct Answer<'a> {
    #[serde(borrow)]
    _id: Option<&'a RawValue>,
    result: Option<&'a str>,
    status: u16,
    error: Option<Box<ItemError>>,
    failure_store: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ItemError {
    r#type: String,
    reason: Option<String>,
    caused_by: Option<Box<ItemError>>,
}

/// Corrects the usual class of a status, for a request that was refused whole.
pub fn request(status: StatusCode, usual: Failure) -> Failure {
    let says = |words| usual.detail.as_ref().is_some_and(|body| body.contains(words));
    // Documents are judged item by item. Only a request's size, an invalid action, or a document that Elasticsearch
    // cannot parse for its ingest pipeline can be a record's fault.
    let blames_a_record = status == StatusCode::PAYLOAD_TOO_LARGE
        || says("action_request_validation_exception")
        || says("Duplicate field");
    match usual.class {
        Class::BadRecord if says(NO_IDS) => {
            Failure::misconfiguration("IndexUnusable", usual.message, USE_AN_INDEX_WITH_IDS)
        }
        Class::BadRecord if !blames_a_record => Failure::misconfiguration(
            "SinkUnexpectedReply",
            usual.message,
            "check elasticsearch.url",
        ),
        _ => usual,
    }
}

/// For a reply that broke off, or passed its limit. Many items' errors can fill one, so such a batch is halved, as it
/// is for a bad record. The reply to a single item has no reason to be that long.
pub fn incomplete(failure: Failure, sent: usize) -> Failure {
    match failure.class {
        Class::Misconfiguration if sent > 1 => Failure { class: Class::BadRecord, ..failure },
        _ => failure,
    }
}

/// One outcome for each of the `sent` items, in order.
pub fn items(
    service: &Service,
    mode: Mode,
    body: &[u8],
    sent: usize,
    id_sent_at: impl Fn(usize) -> String,
) -> Result<Vec<Outcome>, Failure> {
    let reply =
        serde_json::from_slice::<BulkReply>(body).ok().filter(|reply| reply.items.len() == sent);
    let reply = reply
        .ok_or_else(|| service.unexpected("a body that is not the reply to a bulk request"))?;
    let unplaced = reply.items.iter().enumerate().filter_map(|(place, item)| {
        let (Item::Index(answer) | Item::Create(answer) | Item::Delete(answer)) = item;
        let id = answer._id.filter(|_| answer.error.is_some() || answer.result == Some("noop"))?;
        Some(Unplaced { place, id: serde_json::from_str(id.get()).ok()? })
    });
    let unplaced = unplaced.collect();
    let outcomes = reply.items.into_iter().map(|it| item(service, mode, it)).collect();
    // The batch is halved until each answer is sure to be its own document's.
    order::restored(outcomes, unplaced, id_sent_at).ok_or_else(|| {
        Failure::bad_record("SinkRefusedRecord", "the reply does not show which document failed")
    })
}

fn item(service: &Service, mode: Mode, item: Item<'_>) -> Outcome {
    let is_delete = matches!(item, Item::Delete(_));
    let (Item::Index(answer) | Item::Create(answer) | Item::Delete(answer)) = item;
    match (answer.status, mode) {
        _ if answer.failure_store.as_deref() == Some("used") => {
            let message = "the data stream put the document in its failure store";
            Outcome::Failed(Failure::bad_record("SinkRefusedRecord", message))
        }
        (200..300, _) if answer.error.is_none() => Outcome::Applied,
        (404, _) if is_delete && answer.error.is_none() => Outcome::Applied,
        // The id is the record's position, so this very record is there already.
        (409, Mode::DataStream) => Outcome::Applied,
        (409, Mode::Versioned(Versioning::Offset)) => Outcome::Superseded,
        (409, Mode::Versioned(Versioning::SendTime)) => {
            let failure = Failure::outage(
                "VersionConflict",
                "a document has a version later than this sidecar's clock",
            );
            Outcome::Failed(
                failure.with_fix(
                    "if it lasts, check the nodes' clocks and what else writes to the index",
                ),
            )
        }
        (status, _) => Outcome::Failed(refusal(service, status, *answer.error.unwrap_or_default())),
    }
}

/// Why `_mget` could not read a document. `None` if its index is yet to be created.
pub fn unread(service: &Service, error: ItemError) -> Option<Failure> {
    let status = match error.r#type.as_str() {
        "index_not_found_exception" => return None,
        "security_exception" | "cluster_block_exception" => 403,
        "index_closed_exception" | "routing_missing_exception" | "invalid_index_name_exception" => {
            400
        }
        "illegal_argument_exception" => {
            return Some(Failure::misconfiguration(
                "IndexUnusable",
                "a document cannot be read, and so cannot be merged into",
                "name one index, or an alias of only one",
            ));
        }
        _ => 503,
    };
    Some(refusal(service, status, error))
}

fn refusal(service: &Service, status: u16, error: ItemError) -> Failure {
    let mut failure =
        service.refusal(StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY));
    failure.message = format!("{} ({})", failure.message, error_code::shown(&error.r#type));
    let causes = || std::iter::successors(Some(&error), |error| error.caused_by.as_deref());
    let known = NOT_THE_DOCUMENTS_FAULT.iter().find(|(kind, start, _)| {
        causes()
            .any(|it| it.r#type == *kind && it.reason.as_deref().unwrap_or("").starts_with(start))
    });
    let detail = || {
        let reasons = causes().filter_map(|error| error.reason.as_deref()).collect::<Vec<_>>();
        reasons.join(": ").chars().take(MAX_DETAIL_CHARACTERS).collect::<String>()
    };
    match (status, known) {
        (400 | 500, Some((.., fix))) => {
            Failure::misconfiguration("IndexUnusable", failure.message, *fix)
        }
        (500, _) if THE_DOCUMENTS_FAULT.contains(&error.r#type.as_str()) => {
            Failure::bad_record("SinkRefusedRecord", failure.message).with_detail(detail())
        }
        (403, _) if error.r#type == "cluster_block_exception" => Failure::misconfiguration(
            "IndexUnusable",
            failure.message,
            "lift the write block on the index",
        ),
        (404, _) => failure.with_fix(CHECK_INDEX),
        _ => failure.with_detail(detail()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const SEND_TIME: Mode = Mode::Versioned(Versioning::SendTime);

    fn service() -> Service {
        Service::sink("out", "elasticsearch")
    }

    fn outcome(mode: Mode, item: Value) -> Outcome {
        items(&service(), mode, json!({"items": [item]}).to_string().as_bytes(), 1, |_| {
            String::new()
        })
        .unwrap()
        .remove(0)
    }

    fn failure(status: u16, kind: &str, reason: &str) -> Failure {
        match outcome(
            SEND_TIME,
            json!({"index": {"status": status, "error": {"type": kind, "reason": reason}}}),
        ) {
            Outcome::Failed(failure) => failure,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_write_and_a_delete_of_nothing_are_applied() {
        assert!(matches!(outcome(SEND_TIME, json!({"index": {"status": 201}})), Outcome::Applied));
        assert!(matches!(outcome(SEND_TIME, json!({"delete": {"status": 404}})), Outcome::Applied));
        let no_index =
            json!({"delete": {"status": 404, "error": {"type": "index_not_found_exception"}}});
        assert!(matches!(outcome(SEND_TIME, no_index), Outcome::Failed(_)));
    }

    #[test]
    fn a_conflict_is_retried_counted_or_a_duplicate_by_mode() {
        let conflict = || json!({"index": {"status": 409, "error": {"type": "version_conflict_engine_exception"}}});
        assert!(matches!(
            outcome(SEND_TIME, conflict()),
            Outcome::Failed(Failure { class: Class::Outage, .. })
        ));
        assert!(matches!(
            outcome(Mode::Versioned(Versioning::Offset), conflict()),
            Outcome::Superseded
        ));
        assert!(matches!(outcome(Mode::DataStream, conflict()), Outcome::Applied));
    }

    #[test]
    fn a_document_in_the_failure_store_is_a_bad_record() {
        let diverted =
            outcome(Mode::DataStream, json!({"create": {"status": 201, "failure_store": "used"}}));
        assert!(matches!(diverted, Outcome::Failed(Failure { class: Class::BadRecord, .. })));
    }

    #[test]
    fn an_items_error_is_classed_by_its_cause_before_its_status() {
        for (status, kind, reason, class) in [
            (400, "mapper_parsing_exception", "failed to parse", Class::BadRecord),
            (400, "illegal_argument_exception", "Limit of total fields", Class::BadRecord),
            (
                400,
                "illegal_argument_exception",
                "no write index is defined for alias [a]",
                Class::Misconfiguration,
            ),
            (400, "index_closed_exception", "closed", Class::Misconfiguration),
            (403, "security_exception", "", Class::Misconfiguration),
            (404, "index_not_found_exception", "", Class::Misconfiguration),
            (429, "es_rejected_execution_exception", "", Class::Outage),
            (500, "fail_processor_exception", "pipeline with id 7 is full", Class::BadRecord),
            (
                500,
                "illegal_state_exception",
                "Cycle detected for pipeline: a",
                Class::Misconfiguration,
            ),
            (500, "illegal_state_exception", "shard is not started", Class::Outage),
            (500, "i_o_exception", "No space left on device", Class::Outage),
            (503, "unavailable_shards_exception", "", Class::Outage),
        ] {
            assert_eq!(failure(status, kind, reason).class, class, "{kind}: {reason}");
        }
    }

    #[test]
    fn a_reason_reaches_only_the_detail() {
        let failure = failure(400, "mapper_parsing_exception", "value: '4111'");
        assert!(
            failure.message.contains("mapper_parsing_exception")
                && !failure.to_string().contains("4111")
        );
        assert_eq!(failure.detail.unwrap(), "value: '4111'");
    }

    #[test]
    fn a_200_without_an_answer_for_each_item_accepts_nothing() {
        for body in ["", "<html>", "{}", r#"{"items":[]}"#, r#"{"items":[{"index":{}}]}"#] {
            assert_eq!(
                items(&service(), SEND_TIME, body.as_bytes(), 1, |_| String::new())
                    .unwrap_err()
                    .class,
                Class::Misconfiguration
            );
        }
    }

    #[test]
    fn a_whole_request_blames_a_record_only_for_its_size_or_an_invalid_action() {
        let class =
            |status, body: &str| request(status, service().refusal(status).with_detail(body)).class;
        assert_eq!(class(StatusCode::PAYLOAD_TOO_LARGE, ""), Class::BadRecord);
        assert_eq!(
            class(StatusCode::BAD_REQUEST, r#""type":"action_request_validation_exception""#),
            Class::BadRecord
        );
        assert_eq!(
            class(StatusCode::BAD_REQUEST, "no handler found for uri"),
            Class::Misconfiguration
        );
        assert_eq!(class(StatusCode::BAD_REQUEST, "Duplicate field 'a'"), Class::BadRecord);
        assert_eq!(class(StatusCode::TOO_MANY_REQUESTS, ""), Class::Outage);
    }
}

"""An item's error is judged by its cause, where its status would mislead."""

import pytest
import requests
from targets.elasticsearch import Index

from harness import Record, Reply, pipe


def with_pipeline(opensearch, *processors):
    index = Index(opensearch).create()
    url = f"{opensearch}/_ingest/pipeline/{index.name}"
    requests.put(url, json={"processors": processors}, timeout=120).raise_for_status()
    index.call("PUT", "/_settings", {"default_pipeline": index.name})
    return index


@pytest.fixture
def sending(kafka):
    """Writes records, and returns a Pipe that takes them to an index."""

    def manifest(records, url, index="orders", **settings):
        topic, sink = kafka.topic(), {"name": "out", "elasticsearch": {"url": url, "index": index, **settings}}
        kafka.produce(topic, records)
        return pipe(topic, sink, deadLetter={"topic": kafka.topic()})

    return manifest


def letters(kafka, manifest):
    return {it.key.decode(): it.header("penstock.error") for it in kafka.read(manifest["spec"]["deadLetter"]["topic"])}


def test_a_document_that_an_ingest_pipeline_fails_on_is_a_dead_letter(penstock, kafka, opensearch, sending):
    index = with_pipeline(
        opensearch,
        {"fail": {"if": "ctx.refused != null", "message": "refused by policy"}},
        {"dissect": {"field": "line", "pattern": "%{a} - %{b}", "ignore_missing": True}},
        {"sort": {"if": "ctx.sorted != null", "field": "sorted"}},
        {"join": {"if": "ctx.joined != null", "field": "joined", "separator": "-"}},
    )
    bad = {
        "refused by policy": {"refused": 1},
        "find_match": {"line": "no dash"},
        "class_cast_exception": {"sorted": [1, "a"]},
        "null_pointer_exception": {"joined": [1, None]},
    }
    records = [Record(value, key=key) for key, value in {**bad, "good": {"n": 1}}.items()]
    manifest = sending(records, opensearch, index.name)

    penstock.run_to_end(manifest)

    assert index.documents() == {"good": {"n": 1}}
    assert {key: key in error for key, error in letters(kafka, manifest).items()} == dict.fromkeys(bad, True)


@pytest.mark.parametrize("keys", ["abc", "aac"], ids=["distinct", "repeated"])
def test_a_failed_document_is_not_taken_for_one_that_the_pipeline_dropped(penstock, kafka, opensearch, sending, keys):
    """OpenSearch answers for the dropped document first, in the failed one's place."""
    index = with_pipeline(opensearch, {"drop": {"if": "ctx.n == 1"}}, {"convert": {"field": "n", "type": "long"}})
    values = [{"n": "not a number"}, {"n": 1}, {"n": 2}]
    records = [Record(value, key=key) for key, value in zip(keys, values, strict=True)]
    manifest = sending(records, opensearch, index.name)
    manifest["spec"]["sinks"][0]["batch"] = {"maxRecords": 3, "maxWait": "5s"}

    penstock.run_to_end(manifest)

    assert [letter.json() for letter in kafka.read(manifest["spec"]["deadLetter"]["topic"])] == values[:1]
    assert index.documents() == {"c": {"n": 2}}


def test_a_pipeline_that_calls_a_missing_one_is_a_misconfiguration(penstock, opensearch, sending):
    index = with_pipeline(opensearch, {"pipeline": {"name": "missing"}})
    sidecar = penstock.run(sending([{}], opensearch, index.name))
    assert "create the ingest pipeline" in sidecar.stuck("Misconfiguration")["fix"]


def test_an_append_only_index_is_a_misconfiguration_whose_fix_works(penstock, opensearch, sending):
    index = Index(opensearch)
    index.call("PUT", body={"settings": {"index.append_only.enabled": True}})
    sidecar = penstock.run(sending([{}], opensearch, index.name))
    assert "elasticsearch.dataStream" in sidecar.stuck("Misconfiguration")["fix"]
    penstock.run_to_end(sending([{}], opensearch, index.name, dataStream=True))
    assert len(index.documents()) == 1


SERVERLESS = {
    "type": "illegal_argument_exception",
    "reason": "Document ID is not supported in create/index operation request",
}
TIME_SERIES = {
    "type": "document_parsing_exception",
    "reason": "[1:2] failed to parse",
    "caused_by": {
        "type": "illegal_argument_exception",
        "reason": "_id must be unset or set to [a] but was [b] because [orders] is in time_series mode",
    },
}


@pytest.mark.parametrize(
    "reply",
    [
        Reply(body={"items": [{"create": {"status": 400, "error": SERVERLESS}}]}),
        Reply(body={"items": [{"create": {"status": 400, "error": TIME_SERIES}}]}),
        Reply(400, {"error": SERVERLESS}),
    ],
    ids=["serverless", "time-series", "whole-request"],
)
def test_an_index_that_takes_no_ids_is_a_misconfiguration(penstock, kafka, serve, sending, reply):
    manifest = sending([Record({}, key="k")], serve(lambda _: reply).url, dataStream=True)
    sidecar = penstock.run(manifest)
    assert "takes document ids" in sidecar.stuck("Misconfiguration")["fix"]
    assert letters(kafka, manifest) == {}


def test_errors_that_are_far_longer_than_their_documents_are_still_read(penstock, kafka, opensearch, sending):
    index = with_pipeline(opensearch, {"fail": {"if": "ctx.n != 0", "message": "long " * 4000}})
    manifest = sending([Record({"n": n}, key=str(n)) for n in range(60)], opensearch, index.name)
    manifest["spec"]["sinks"][0]["batch"] = {"maxRecords": 60, "maxWait": "5s"}
    penstock.run_to_end(manifest)
    assert index.documents() == {"0": {"n": 0}}
    assert len(letters(kafka, manifest)) == 59

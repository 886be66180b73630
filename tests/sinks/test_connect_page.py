"""The settings that the page on Kafka Connect gives lead to the ids and index names that the connector uses."""

import re
from pathlib import Path

import pytest
import requests
import yaml
from targets.elasticsearch import Index

from harness import Record, pipe, unique

PAGE = (Path(__file__).parents[2] / "docs/from-kafka-connect.md").read_text()
KEY_ROWS = re.findall(r"^\| (`\w+Converter`[^|]*) \| `source\.(\w+)\.(\w+): (\w+)` \| `(.+)` \| `(.+)` \|$", PAGE, re.M)
ENVELOPE = {"schema": {"type": "struct", "fields": [{"field": "n", "type": "int32"}]}, "payload": {"n": 1}}


def setting(name):
    """As the page writes it."""
    return yaml.safe_load(re.search(f"`({name}: [^`]+)`", PAGE)[1])


def search(index, **settings):
    return {"name": "out", "elasticsearch": {"url": index.cluster, **(settings or {"index": index.name})}}


def test_every_converter_of_keys_has_its_row():
    assert len(KEY_ROWS) == 5


@pytest.mark.parametrize("row", KEY_ROWS, ids=lambda row: row[3])
def test_a_key_updates_and_deletes_the_connectors_document(penstock, kafka, opensearch, row):
    _, part, name, choice, key, document_id = row
    topic, index = kafka.topic(), Index(opensearch).create()
    key = bytes.fromhex(key[2:]) if key.startswith("0x") else key
    index.call("PUT", f"/_doc/{requests.utils.quote(document_id)}", {"n": 0})
    manifest = pipe(topic, search(index), source={part: {name: choice}})

    for value, documents in [(ENVELOPE if name == "unwrap" else {"n": 1}, {document_id: {"n": 1}}), (None, {})]:
        kafka.produce(topic, [Record(value, key=key)])
        penstock.run_to_end(manifest)
        assert index.documents() == documents


def test_an_envelope_on_the_key_alone_is_opened_by_an_expression(penstock, kafka, opensearch):
    topic, index = kafka.topic(), Index(opensearch).create()
    kafka.produce(topic, [Record({"n": 1}, key={"schema": {"type": "string"}, "payload": "a"})])
    penstock.run_to_end(pipe(topic, {**search(index), **setting("keyExpression")}))
    assert index.documents() == {"a": {"n": 1}}


def test_a_topic_names_its_index_as_the_connector_has_it(penstock, kafka, opensearch):
    index = Index(opensearch).create()
    topics = [kafka.topic(name=name) for name in (index.name.upper(), f"_{index.name}")]
    for topic in topics:
        kafka.produce(topic, [Record({}, key=topic)])
    penstock.run_to_end(pipe(topics, search(index, **setting("indexExpression"))))
    assert set(index.documents()) == set(topics)


def test_a_records_time_routes_it_and_becomes_its_timestamp(penstock, kafka, opensearch):
    topic, index = kafka.topic(name=unique("orders")), Index(opensearch)
    index.name = f"{topic}-20231114"
    kafka.produce(topic, [Record({}, key="k", timestamp=1_700_000_000_000)])
    router = re.search("`TimestampRouter`'s default is `([^`]+)`", PAGE)[1]
    penstock.run_to_end(pipe(topic, search(index, indexExpression=router), map=[setting("set")]))
    assert index.documents()["k"]["@timestamp"].startswith("2023-11-14T22:13:20")


@pytest.mark.parametrize(
    ("row", "body"),
    [
        ("ExtractField$Value", [{"n": 1}]),
        ("HoistField$Value", [{"line": {"payload": {"n": 1}}}]),
        ("Flatten$Value", [{"payload.n": 1}]),
        ("batch.prefix", {"events": [{"payload": {"n": 1}}]}),
    ],
)
def test_a_row_gives_the_body_that_the_connector_sends(penstock, kafka, receiver, row, body):
    topic, sink = kafka.topic(), {"name": "out", "batch": {}, "http": {"url": receiver.url}}
    written = yaml.safe_load(re.search(rf"^\| `{re.escape(row)}`.*`(\w+: [^`]+)`", PAGE, re.M)[1])
    if "bodyExpression" in written:
        sink["http"] |= written
    else:
        sink["map"] = [written]
    kafka.produce(topic, [{"payload": {"n": 1}}])
    penstock.run_to_end(pipe(topic, sink))
    assert [request.json() for request in receiver.requests] == [body]

"""`sendKey: false` and `keepHeaders`: what a sink holds back, and that order still follows the key."""

import json
import re
from collections import defaultdict
from pathlib import Path

import pytest
import yaml
from lakes import Folder
from targets.sqs import Queue, attributes

from harness import Record, pipe, unique

# Every length modulo four, and bytes with the high bit set, since the partitioner's hash treats each apart.
KEYS = [f"{'añ' * n}{n}@shop.example" + "x" * (n % 3) for n in range(12)]
RECORDS = [Record({"who": n % len(KEYS), "n": n}, key=KEYS[n % len(KEYS)]) for n in range(60)]


def keyless(**destination):
    return {"name": "out", "sendKey": False, **destination}


def by_key(values):
    found = defaultdict(list)
    for value in values:
        found[value["who"]].append(value["n"])
    return found


def assert_in_order(values):
    assert by_key(values) == by_key(record.value for record in RECORDS)


@pytest.fixture
def topic(kafka):
    topic = kafka.topic()
    kafka.produce(topic, RECORDS)
    return topic


def test_http_gets_no_key_while_another_sink_does(penstock, topic, serve):
    hidden, shown = serve(), serve()
    penstock.run_to_end(pipe(topic, keyless(http={"url": hidden.url}), {"name": "all", "http": {"url": shown.url}}))
    assert_in_order(hidden.records())
    assert not any("Kafka-Key" in request.headers for request in hidden.accepted)
    assert ["Kafka-Key" in request.headers for request in shown.accepted] == [True] * len(RECORDS)


@pytest.mark.parametrize("rekeyed", [{}, {"keyExpression": "key + ''"}], ids=["own key", "keyExpression"])
def test_kafka_gets_no_key_but_the_keys_partition(penstock, kafka, topic, rekeyed):
    hidden, shown = kafka.topic(7), kafka.topic(7)
    sinks = [keyless(kafka={"topic": hidden}, **rekeyed), {"name": "all", "kafka": {"topic": shown}}]
    penstock.run_to_end(pipe(topic, *sinks))
    written = kafka.read(hidden)
    assert {record.key for record in written} == {None}
    assert_in_order(record.json() for record in written)
    partitions = {(record.json()["who"], record.partition) for record in written}
    assert partitions == {(record.json()["who"], record.partition) for record in kafka.read(shown)}


def test_a_missing_topic_is_named_and_waited_for(penstock, kafka, topic):
    target = unique("later")
    sidecar = penstock.run(pipe(topic, keyless(kafka={"topic": target})), until_end=True)
    sidecar.stuck("Misconfiguration", about="correct kafka.topic")
    kafka.topic(3, name=target)
    sidecar.finish()
    assert_in_order(record.json() for record in kafka.read(target))


def test_a_fifo_queue_gets_a_group_for_each_key_and_no_key(penstock, topic, elasticmq):
    queue = Queue(elasticmq, fifo=True)
    penstock.run_to_end(pipe(topic, keyless(sqs={"queueUrl": queue.url, "timeout": "5m"})))
    messages = queue.messages()
    assert "shop.example" not in json.dumps(messages)
    assert not any("Kafka-Key" in attributes(message) for message in messages)
    assert_in_order(json.loads(message["Body"]) for message in messages)
    groups = {(json.loads(it["Body"])["who"], it["Attributes"]["MessageGroupId"]) for it in messages}
    assert len(groups) == len({group for _, group in groups}) == len(KEYS)


def test_parquet_gets_no_key(penstock, topic, tmp_path):
    folder = Folder(tmp_path / "lake")
    penstock.run_to_end(pipe(topic, keyless(parquet={"url": folder.url})))
    assert folder.query("select count(*), count(_key) from lake") == [(len(RECORDS), 0)]


HEADERS = [("trace-id", b"1"), ("email", b"ana@shop.example"), ("trace-id", b"2"), ("Trace-Id", b"3")]
KEY_SCHEMA = ("apicurio.key.globalId", b"7")


@pytest.mark.parametrize(
    ("kept", "sends_key", "expected"),
    [
        (["trace-id", "absent"], True, [HEADERS[0], HEADERS[2]]),
        ([], True, []),
        ([KEY_SCHEMA[0]], True, [KEY_SCHEMA]),
        (None, False, HEADERS),
    ],
)
def test_only_the_kept_headers_are_written(penstock, kafka, kept, sends_key, expected):
    source, target = kafka.topic(), kafka.topic()
    kafka.produce(source, [Record(value, key="k", headers=[*HEADERS, KEY_SCHEMA]) for value in ({"n": 1}, None)])
    settings = {"topic": target} | ({} if kept is None else {"keepHeaders": kept})
    penstock.run_to_end(pipe(source, {"name": "out", "sendKey": sends_key, "kafka": settings}))
    assert [list(record.headers) for record in kafka.read(target)] == [expected, expected]


@pytest.mark.parametrize(
    ("sink", "expected"),
    [
        (keyless(elasticsearch={"url": "https://search.example", "index": "a"}), "the key is the document's id"),
        ({"name": "out", "kafka": {"topic": "b", "keepHeaders": ["trace-*"]}}, "patterns are not matched"),
    ],
)
def test_what_could_not_be_held_back_is_refused(penstock, sink, expected):
    result = penstock.call("test", penstock.write(pipe("a", sink)))
    assert result.returncode == 2
    assert expected in result.stderr


def test_the_manuals_pipe_sends_only_what_it_lists(penstock, kafka):
    page = (Path(__file__).parents[2] / "docs/rules.md").read_text()
    [manifest] = [yaml.safe_load(it) for it in re.findall(r"```yaml\n(.*?)```", page, re.S) if "sendKey" in it]
    source, target = kafka.topic(), kafka.topic()
    manifest["metadata"]["name"], manifest["spec"]["source"]["topics"] = unique("pipe"), [source]
    manifest["spec"]["sinks"][0]["kafka"]["topic"] = target
    kafka.produce(source, [Record({"email": KEYS[0], "country": "ES", "total": 3}, key=KEYS[0], headers=HEADERS[:2])])
    penstock.run_to_end(manifest)
    [record] = kafka.read(target)
    assert (record.key, list(record.headers), record.json()) == (None, HEADERS[:1], {"country": "ES", "total": 3})

"""`penstock peek`, on real Kafka and a real registry."""

import base64
import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from harness import Record, pipe, unique

NOON = 1_767_268_800_000  # 2026-01-01T12:00:00Z
PAGE = (Path(__file__).parent.parent / "docs/peek.md").read_text()


@pytest.fixture
def peek(penstock, kafka, registry):
    def peek(*arguments):
        result = penstock.call("peek", *arguments, "--kafka", kafka.address, "--registry", registry.url)
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    return peek


@pytest.fixture(scope="module")
def numbers(kafka):
    """0 to 9, a minute apart from noon: the even ones in partition 0, the odd in 1, and none in 2."""
    topic = kafka.topic(3)
    kafka.produce(topic, [Record(n, partition=n % 2, timestamp=NOON + n * 60_000) for n in range(10)])
    return topic


def test_a_line_holds_the_position_key_format_schema_and_value(peek, kafka, registry):
    topic = kafka.topic()
    schema = {"type": "record", "name": unique().replace("-", "_"), "fields": [{"name": "id", "type": "long"}]}
    value = registry.avro(schema, f"{topic}-value")({"id": 2**62 + 1})
    headers = [("trace", "abc"), ("binary", b"\xff"), ("null", None)]
    kafka.produce(topic, [Record(value, key=value, headers=headers, timestamp=NOON)])
    assert peek(topic) == [
        {
            "topic": topic,
            "partition": 0,
            "offset": 0,
            "timestamp": "2026-01-01T12:00:00.000Z",
            "headers": {"trace": "abc", "binary": "/w==", "null": None},
            "key": {"id": 2**62 + 1},
            "format": "avro",
            "schema": {"id": int.from_bytes(value[1:5], "big"), "subject": f"{topic}-value", "version": 1},
            "value": {"id": 2**62 + 1},
        }
    ]


def test_each_record_is_one_line_whatever_it_holds(peek, kafka):
    topic, unknown = kafka.topic(), b"\0\x7f\0\0\1"
    values = [b'{\r\n "a": "x\\ny"\n}\n', None, b"\xff", unknown]
    kafka.produce(topic, [Record(value, key="k", timestamp=NOON) for value in values])
    pretty, tombstone, *bad = peek(topic)
    assert pretty["value"] == {"a": "x\ny"}
    assert (tombstone["format"], tombstone["value"]) == ("tombstone", None)
    assert [(line["key"], base64.b64decode(line["rawValue"])) for line in bad] == [("k", b"\xff"), ("k", unknown)]
    assert "the registry has no schema 2130706433" in bad[1]["error"]
    assert (
        peek(topic, "--format", "binary", "--key-format", "Binary")[2].items()
        >= {"key": "aw==", "value": "/w=="}.items()
    )


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", range(10)),
        ("--from 2026-01-01T13:07:00+01:00", [7, 8, 9]),
        ("--from 2030-01-01T00:00:00Z", []),
        ("--last 2", [6, 7, 8, 9]),
        ("--last 100 -p 1", [1, 3, 5, 7, 9]),
        ("-p 0 --offset 3 -n 1", [6]),
        ("-p 0 --offset 99", []),
        ("-p 2", []),
        ("-n 0", []),
    ],
)
def test_the_flags_choose_the_records(peek, numbers, arguments, expected):
    assert sorted(line["value"] for line in peek(numbers, *arguments.split())) == list(expected)


def test_from_the_end_it_prints_each_new_record_as_it_comes(binary, kafka):
    topic = kafka.topic()
    kafka.produce(topic, [1])
    command = [binary, "peek", topic, "--kafka", kafka.address, "--from", "end", "-n", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "following" in process.stderr.readline()
            for number in (2, 3):
                kafka.produce(topic, [number])
                assert json.loads(process.stdout.readline())["value"] == number
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_it_ends_past_a_transactions_marker_and_hides_what_was_aborted(peek, kafka):
    topic, producer = kafka.topic(), kafka.producer({"transactional.id": unique()})
    producer.init_transactions(60)
    for number, end in enumerate([producer.commit_transaction, producer.abort_transaction]):
        producer.begin_transaction()
        kafka.produce(topic, [number], producer)
        end(60)
    kafka.wait_for(topic, 4)
    assert [line["value"] for line in peek(topic)] == [0]


def test_a_closed_pipe_ends_it_quietly(binary, kafka):
    topic = kafka.topic()
    kafka.produce(topic, [{"text": "x" * 1000}] * 1000)
    command = [binary, "peek", topic, "--kafka", kafka.address, "--follow"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            process.stdout.close()
            assert (process.wait(60), process.stderr.read()) == (0, f"following {topic}; Ctrl-C stops\n")
        finally:
            process.kill()


def test_a_pipes_rules_are_shown_and_nothing_is_sent_or_committed(peek, penstock, kafka, receiver):
    topic, group = kafka.topic(), unique("group")
    kafka.produce(topic, [{"n": 0}, {"n": 1, "email": "a"}, {"n": 2, "email": "b"}, {"n": 3}])
    sinks = [
        {"name": "all", "http": {"url": receiver.url}},
        {"name": "large", "when": "value.n > 1", "http": {"url": receiver.url, "pathExpression": "string(value.n)"}},
    ]
    rules = {"filter": "value.n > 0", "quality": [{"name": "even", "expect": "value.n % 2 == 0"}]}
    manifest = pipe(topic, *sinks, source={"group": group}, tombstones="Skip", map=[{"remove": ["email"]}], **rules)
    dropped, odd, large, bad = peek("--pipe", penstock.write(manifest))
    assert (dropped["dropped"], dropped["value"]) == ("filter", {"n": 0})
    assert (odd["sinks"], odd["failedQuality"], odd["value"]) == (["all"], ["even"], {"n": 1})
    assert (large["sinks"], large["placement"]) == (["all", "large"], {"large": {"path": ["2"]}})
    assert "email" in bad["error"]
    assert receiver.requests == []
    assert kafka.committed(group, topic) == kafka.committed("penstock.peek", topic) == {}


def test_what_is_not_there_is_exit_2_and_one_line(penstock, kafka, numbers):
    for arguments, words in [
        ([unique(), "--kafka", kafka.address], "the topic does not exist"),
        ([f"^{unique()}.*", "--kafka", kafka.address], "no topic matches"),
        ([numbers, "-p", "3", "--kafka", kafka.address], "has no such partition; it has 3"),
        ([numbers], "pass --kafka"),
    ]:
        result = penstock.call("peek", *arguments)
        assert (result.returncode, len(result.stderr.splitlines())) == (2, 1) and words in result.stderr, result.stderr


def test_the_pages_commands_run(penstock, kafka, registry, numbers, receiver):
    given = {
        "orders": numbers,
        "kafka:9092": kafka.address,
        "http://registry:8081": registry.url,
        "values.yaml": penstock.write({"connections": {"default": {"kafka": {"bootstrapServers": kafka.address}}}}),
        "secrets.yaml": penstock.write({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "kafka"}}),
        "pipe.yaml": penstock.write(pipe(numbers, receiver.url)),
    }
    commands = re.findall(r"^penstock (peek .*)", PAGE, re.M)
    assert commands
    for command in commands:
        result = penstock.call(*(given.get(word, word) for word in shlex.split(command, comments=True)))
        assert result.returncode == 0 and result.stdout, (command, result.stderr)

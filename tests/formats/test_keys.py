"""Keys from Kafka's number serializers, and framed keys that look like them."""

import base64
import json
from urllib.parse import unquote

import pytest

from harness import Record, pipe, unique

DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def one_field(name):
    return {"type": "record", "name": unique("Key").replace("-", "_"), "fields": [{"name": name, "type": "int"}]}


def long_key(schema_id, low_bytes):
    """The number whose first five bytes happen to name the schema."""
    return (schema_id << 24 | low_bytes).to_bytes(8, "big")


def keys_sent(receiver):
    by_offset = sorted(receiver.accepted, key=lambda request: int(request.headers["Kafka-Offset"]))
    return [unquote(request.headers["Kafka-Key"]) for request in by_offset]


@pytest.mark.parametrize(
    ("kind", "schema", "low_bytes"),
    [
        ("PROTOBUF", 'syntax = "proto3"; message Order { string id = 1; }', range(0x7800, 0x7880)),
        ("PROTOBUF", 'syntax = "proto3"; message Flag { bool is_set = 1; }', range(0x0800, 0x0880)),
        ("AVRO", ["int", "long"], [0x008001, 0x028001]),
        ("JSON", {"$schema": DRAFT_7, "type": "integer"}, [int.from_bytes(text) for text in (b"12 ", b" 12", b"12\t")]),
    ],
    ids=["unknown field", "boolean", "union", "white space"],
)
def test_numbers_that_name_a_schema_stay_distinct(penstock, kafka, registry, receiver, kind, schema, low_bytes):
    topic, schema_id = kafka.topic(), registry.register(unique("other") + "-value", schema, kind)
    kafka.produce(topic, [Record({}, key=long_key(schema_id, low)) for low in low_bytes])

    penstock.run_to_end(pipe(topic, receiver.url))

    assert len(set(keys_sent(receiver))) == len(low_bytes)


@pytest.mark.parametrize("subject", ["{topic}-key", "com.shop.{other}", "{other}-key"])
def test_framed_keys_of_eight_bytes_are_read_under_any_subject(penstock, kafka, registry, receiver, subject):
    topic = kafka.topic()
    names = [subject.format(topic=topic, other=unique("other"))] + [unique("com.shop.Other")]
    writers = [registry.avro(one_field("id"), name) for name in names]
    keys = [write({"id": number}) for write in writers for number in (1, 10_000, 2**30)]
    assert len(keys[1]) == 8
    kafka.produce(topic, [Record({}, key=key) for key in keys])

    penstock.run_to_end(pipe(topic, receiver.url))

    assert [json.loads(key)["id"] for key in keys_sent(receiver)] == [1, 10_000, 2**30] * 2


def test_numbers_that_two_schemas_would_merge_wait_for_a_format(penstock, kafka, registry, receiver):
    topic, ids = kafka.topic(), [registry.register(unique("table") + "-key", one_field("id")) for _ in range(2)]
    keys = [long_key(ids[0], 1), long_key(ids[0], 0xA09C01), long_key(ids[1], 0xA09C01)]
    kafka.produce(topic, [Record({}, key=key) for key in keys])
    manifest = pipe(topic, receiver.url)

    sidecar = penstock.run(manifest)
    sidecar.stuck("Misconfiguration", "set source.key.format to Long", reason="KeyFormatAmbiguous")
    receiver.wait_for(2)
    sidecar.stop()
    manifest["spec"]["source"]["key"] = {"format": "Binary"}
    penstock.run_to_end(manifest)

    assert keys_sent(receiver)[::2] == [base64.b64encode(key).decode() for key in keys[::2]]


@pytest.mark.parametrize(("key_format", "width"), [("Int", 4), ("Long", 8)])
def test_int_and_long_keys_are_numbers(penstock, kafka, receiver, key_format, width):
    topic, letters, numbers = kafka.topic(), kafka.topic(), [0, -1, 0x01007800, 2 ** (8 * width - 1) - 1]
    keys = [number.to_bytes(width, "big", signed=True) for number in numbers]
    kafka.produce(topic, [Record({}, key=key) for key in [*keys, "no number"]])
    rules = {"map": [{"set": {"id": "key"}}], "deadLetter": {"topic": letters}}

    penstock.run_to_end(pipe(topic, receiver.url, source={"key": {"format": key_format}}, **rules))
    peeked = penstock.call("peek", topic, "--kafka", kafka.address, "--key-format", key_format.lower(), "-n", 4)

    assert keys_sent(receiver) == [str(number) for number in numbers]
    assert sorted(record["id"] for record in receiver.records()) == sorted(numbers)
    assert [json.loads(line)["key"] for line in peeked.stdout.splitlines()] == numbers
    (letter,) = kafka.read(letters)
    assert f"takes {width} bytes, but there are 9" in letter.header("penstock.error")

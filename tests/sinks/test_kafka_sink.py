"""What a Kafka sink writes, as Java's producer would place it and Confluent's deserializers read it."""

import re
import subprocess
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest
import yaml
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from harness import Record, installed, pipe, unique
from harness.process import java

ORDER = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "total", "type": {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2}},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "note", "type": ["null", "string"], "default": None},
    ],
}
GOOD_ORDER = b'{"at": "2026-01-31T13:00:00.5+01:00", "total": 123456789012345678.9, "id": 9007199254740993}'


def sink(**settings):
    return {"name": "copy", "kafka": settings}


def deserialize(deserializer, topic, record):
    return deserializer(record.value, SerializationContext(topic, MessageField.VALUE))


@pytest.fixture
def client(registry):
    return SchemaRegistryClient({"url": registry.url})


def test_the_raw_key_the_timestamp_and_the_headers_are_kept_less_the_values_schema_id(penstock, kafka, registry):
    source, target = kafka.topic(), kafka.topic()
    framed = registry.avro({"type": "record", "name": "N", "fields": [{"name": "n", "type": "int"}]})({"n": 1})
    kept = [("trace", b"a"), ("trace", b"\xff"), ("empty", None), ("__key_schema_id", b"\0\0\0\0\1")]
    headers = [*kept, ("__value_schema_id", framed[:5])]
    kafka.produce(source, [Record(framed[5:], key=b"\0\xff", headers=headers, timestamp=1234)])

    penstock.run_to_end(pipe(source, sink(topic=target)))

    [record] = kafka.read(target)
    assert (record.key, record.value, record.timestamp, record.headers) == (b"\0\xff", b'{"n":1}', 1234, kept)


def test_keys_land_in_the_partitions_that_java_gives_them(penstock, kafka):
    source, ours, theirs = kafka.topic(), kafka.topic(7), kafka.topic(7)
    keys = ["", *(f"{'é' * (n % 5)}{n}" for n in range(60))]
    tool = ["org.apache.kafka.tools.ConsoleProducer", "--bootstrap-server", kafka.address, "--topic", theirs]
    command = java(
        "128m",
        "-Dfile.encoding=UTF-8",
        "-cp",
        installed("kafka") / "lib/*",
        *tool,
        "--reader-property",
        "parse.key=true",
    )
    subprocess.run(command, input="".join(f"{key}\t1\n" for key in keys).encode(), check=True, capture_output=True)
    kafka.produce(source, [Record(1, key=key) for key in keys])

    penstock.run_to_end(pipe(source, sink(topic=ours)))

    placed, expected = ({it.key: it.partition for it in kafka.read(topic)} for topic in (ours, theirs))
    assert placed == expected and len(placed) == len(keys)


def test_the_manuals_example_encodes_avro_and_a_record_that_does_not_fit_is_bad(penstock, kafka, registry, client):
    page = (Path(__file__).parents[2] / "docs/sinks/kafka.md").read_text()
    manifest = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    source, target, dead, spec = kafka.topic(), kafka.topic(), kafka.topic(), manifest["spec"]
    spec["source"]["topics"], spec["deadLetter"]["topic"] = [source], dead
    spec["sinks"][0]["kafka"]["topic"], spec["sinks"][0]["kafka"]["schema"]["subject"] = target, f"{target}-value"
    registry.register(f"{target}-value", ORDER)
    misfits = [GOOD_ORDER.replace(b"678.9", b"678.987"), GOOD_ORDER.replace(b"{", b'{"private": 1, ')]
    kafka.produce(source, [Record(value, key="k") for value in [*misfits, GOOD_ORDER, None]])

    sidecar = penstock.run_to_end(manifest, group=unique("group"))

    order, tombstone = kafka.read(target)
    assert deserialize(AvroDeserializer(client), target, order) == {
        "id": 9007199254740993,
        "total": Decimal("123456789012345678.90"),
        "at": datetime(2026, 1, 31, 12, 0, 0, 500_000, UTC),
        "note": None,
    }
    assert tombstone.value is None
    inexact, unknown = (letter.header("penstock.error") for letter in kafka.read(dead))
    assert "value.total has more digits than its type keeps" in inexact
    assert "private" in unknown and "private" not in sidecar.log and "678.987" not in sidecar.log


def test_protobuf_is_framed_for_the_chosen_message(penstock, kafka, registry):
    source, target = kafka.topic(), kafka.topic()
    text = (
        'syntax = "proto3"; package shop; message Other {} message Hit { uint64 count = 1; repeated string tags = 2; }'
    )
    registry.register(f"{target}-value", text, "PROTOBUF")
    file = descriptor_pb2.FileDescriptorProto(name="hit.proto", package="shop", syntax="proto3")
    file.message_type.add(name="Other")
    fields = file.message_type.add(name="Hit").field
    fields.add(name="count", number=1, type="TYPE_UINT64", label="LABEL_OPTIONAL")
    fields.add(name="tags", number=2, type="TYPE_STRING", label="LABEL_REPEATED")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    hit = message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Hit"))
    kafka.produce(source, [{"count": 2**64 - 1, "tags": ["é", ""]}])

    penstock.run_to_end(
        pipe(source, sink(topic=target, schema={"subject": f"{target}-value", "messageType": "shop.Hit"}))
    )

    [record] = kafka.read(target)
    assert record.value[5:7] == b"\x02\x02"
    assert deserialize(ProtobufDeserializer(hit), target, record) == hit(count=2**64 - 1, tags=["é", ""])


def test_a_missing_subject_holds_and_a_new_version_frees_a_waiting_record(penstock, kafka, registry, client):
    source, target = kafka.topic(), kafka.topic()
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "maxProperties": 1}
    values = [{"a": 1}, {"a": 2, "b": 2}, {"a": 3}]
    kafka.produce(source, [Record(value, key="k") for value in values])

    sidecar = penstock.run(pipe(source, sink(topic=target, schema={"subject": f"{target}-value"})))
    assert "kafka.schema" in sidecar.stuck("Misconfiguration")["fix"]
    first = registry.register(f"{target}-value", schema, "JSON")
    assert "maxProperties" in sidecar.stuck("BadRecord")["message"]
    assert kafka.ends(target) == {0: 1}
    second = registry.register(f"{target}-value", schema | {"maxProperties": 2}, "JSON")
    kafka.wait_until_committed(sidecar.group, source)

    records = kafka.read(target)
    assert [int.from_bytes(record.value[1:5]) for record in records] == [first, second, second]
    assert [deserialize(JSONDeserializer(None, schema_registry_client=client), target, it) for it in records] == values


def test_expressions_pick_the_topic_and_key_but_never_a_source_topic(penstock, kafka):
    source, dead, left, right = (kafka.topic() for _ in range(4))
    routes = [(left, "a"), (source, "b"), (right, 7), ("not a name", "c"), (dead, "d")]
    headers = [("__key_schema_id", b"\0\0\0\0\1")]
    kafka.produce(source, [Record({"to": to, "id": key}, key="old", headers=headers) for to, key in routes])
    routed = sink(topicExpression="value.to") | {"keyExpression": "value.id"}

    penstock.run_to_end(pipe(source, routed, tombstones="Skip", deadLetter={"topic": dead}))

    assert [(it.key, it.headers) for it in kafka.read(left) + kafka.read(right)] == [(b"a", ()), (b"7", ())]
    assert sorted(letter.header("penstock.offset") for letter in kafka.read(dead)) == ["1", "3", "4"]
    assert kafka.ends(source) == {0: len(routes)}


def test_a_missing_topic_that_a_record_named_is_not_quoted(penstock, kafka):
    source, target = kafka.topic(), unique("private")
    kafka.produce(source, [Record({"to": target})])
    sidecar = penstock.run(pipe(source, sink(topicExpression="value.to"), tombstones="Skip"))

    cause = sidecar.stuck("Misconfiguration", reason="TopicMissing")
    assert cause["record"]["offset"] == 0 and "topicExpression" in cause["message"]
    assert target not in str(cause) + sidecar.log


def test_a_pipe_that_would_feed_its_own_source_is_refused(penstock, kafka):
    sidecar = penstock.run(pipe("^orders.*", sink(topic="orders.json")))
    assert sidecar.wait() == 2 and "feed itself" in sidecar.log

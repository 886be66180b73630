"""No one record takes a sidecar's memory or time. It passes or becomes a dead letter, and the next one follows."""

import io
import json

import fastavro
import psutil
import pytest

from harness import Record, Reply, eventually, pipe, unique
from harness.process import peak_memory_mib

# A pod's limit under the default budget.
POD_LIMIT_MIB = 288
SMALL = {"items": [], "text": ""}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"

# Each level fails in both of the first two branches, so the errors double.
TREE = {
    "$schema": DRAFT_7,
    "anyOf": [
        *(
            {"type": "object", "properties": {"args": {"items": {"$ref": "#"}}, "op": {"enum": names}}}
            for names in (["and", "or"], ["not", "neg"])
        ),
        {"type": "string"},
    ],
}


def avro_record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": name, "type": it} for name, it in fields.items()]}


def frame(schema_id):
    return b"\0" + schema_id.to_bytes(4, "big")


def empty_items(registry, count):
    """Ten bytes or so of Avro, since an empty record takes none."""
    schema, out = avro_record("R", items={"type": "array", "items": avro_record("E")}), io.BytesIO()
    fastavro.schemaless_writer(out, "long", count)
    return frame(registry.register(unique("subject"), schema)) + out.getvalue() + b"\0"


def with_items(item, count):
    return b'{"items":[' + b",".join([item] * count) + b"]}"


@pytest.fixture
def error_of(penstock, kafka, receiver):
    """Runs a record, then a harmless one, within the pod's limit. Gives the first one's error, if it has one."""

    def run(value, *sinks, key=None, then=SMALL, **spec):
        topic, letters = (kafka.topic(config={"max.message.bytes": str(64 << 20)}) for _ in range(2))
        kafka.produce(topic, [Record(value, key), Record(then)], kafka.producer({"compression.type": "zstd"}))
        sidecar = penstock.run(pipe(topic, *(sinks or [receiver.url]), deadLetter={"topic": letters}, **spec))

        def is_done():
            is_committed = kafka.committed(sidecar.group, topic) == {0: 2}
            if (peak := peak_memory_mib(sidecar.process.pid)) > POD_LIMIT_MIB:
                pytest.fail(f"the sidecar took {peak:.0f} MiB")
            return is_committed

        eventually(is_done, "both records are committed")
        errors = {letter.header("penstock.offset"): letter.header("penstock.error") for letter in kafka.read(letters)}
        assert errors.keys() <= {"0"}
        return errors.get("0")

    return run


@pytest.mark.parametrize("place", ["validate", "quality", "sink"])
def test_a_recursive_schema_makes_one_dead_letter(error_of, kafka, registry, place):
    subject, value = unique("tree"), 1
    schema_id = registry.register(subject, TREE, "JSON")
    for _ in range(18):
        value = {"args": [value], "op": "not"}
    rule = {"name": "tree", "onFailure": "DeadLetter", "jsonSchema": json.dumps(TREE)}
    spec = {"validate": {"source": {"value": {"validate": True}}}, "quality": {"quality": [rule]}}.get(place, {})
    sinks = [{"name": "out", "kafka": {"topic": kafka.topic(), "schema": {"subject": subject}}}] * (place == "sink")

    assert "at #" in error_of(frame(schema_id) + json.dumps(value).encode(), *sinks, **spec)


def test_a_loop_over_millions_of_items_holds_one_at_a_time(error_of, registry):
    rules = {"filter": "!value.items.exists(i, true)", "tombstones": "Skip"}
    assert error_of(empty_items(registry, 5_000_000), **rules) is None


def test_a_json_schema_checks_a_million_objects(error_of):
    rule = {"name": "items", "onFailure": "DeadLetter", "jsonSchema": '{"required": ["items"]}'}
    assert error_of(with_items(b'{"a":1}', 1_000_000), quality=[rule]) is None


def test_a_json_schema_refuses_more_values_than_its_limit(error_of, registry):
    rule = {"name": "items", "jsonSchema": '{"required": ["items"]}'}
    assert "more than 4000000 values" in error_of(empty_items(registry, 4_500_000), quality=[rule])


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        ("size(value.items.map(i, {'a': i, 'b': [i]}))", "more than 96 MiB of values"),
        ("size(value.items + value.items + value.items)", "more than 96 MiB of values"),
        ("size(fromJson(toJson(value)).items)", "more than 96 MiB of values"),
        (f"size(value.items.map(i, topic + '{'x' * 200}'))", "more than 96 MiB of values"),
    ],
    ids=["map", "plus", "fromJson", "strings"],
)
def test_an_expression_builds_only_so_much(error_of, registry, expression, error):
    assert error in error_of(empty_items(registry, 3_000_000), map=[{"set": {"count": expression}}])


def test_set_writes_only_so_much(error_of, registry):
    steps = [{"set": {"items.source": f"'{'x' * 60}'"}}]
    assert "larger than 40 MiB" in error_of(empty_items(registry, 10_000_000), map=steps)


def test_rename_writes_only_so_much(error_of):
    steps = [{"rename": {"items.a?": "items." + "b" * 200}}]
    assert "larger than 40 MiB" in error_of(with_items(b'{"a":1}', 1_000_000), map=steps)


def test_defaults_fill_only_so_much(error_of, kafka, registry):
    subject, note = unique("subject"), {"name": "note", "type": "string", "default": "x" * 4000}
    item = {"type": "record", "name": "E", "fields": [note]}
    registry.register(subject, avro_record("R", items={"type": "array", "items": item}))
    sink = {"name": "out", "kafka": {"topic": kafka.topic(), "schema": {"subject": subject}}}

    assert "64 MiB with its defaults" in error_of(with_items(b"{}", 100_000), sink, then={"items": []})


def test_a_protobuf_field_repeats_only_so_often(error_of, registry):
    schema_id = registry.register(unique("subject"), 'syntax = "proto3"; message M { int32 n = 1; }', "PROTOBUF")
    assert "more than 2000000 fields" in error_of(frame(schema_id) + b"\0" + b"\x08\x01" * 16_000_000)


def test_a_connect_envelope_has_only_so_large_a_schema(error_of):
    envelope = b'{"schema":' + with_items(b'{"a":1}', 1_000_000) + b',"payload":1}'
    assert "too large" in error_of(envelope, source={"value": {"unwrap": "ConnectJson"}})


@pytest.mark.parametrize(
    ("value", "error"),
    [
        (with_items(b"{}", 300_000), "4000000 cells"),
        (
            b'{"by":{"' + b"n" * 100_000 + b'":{' + b",".join(b'"%d":0' % n for n in range(5000)) + b"}}}",
            "32 MiB for the names of what no column holds",
        ),
    ],
    ids=["cells", "pointers"],
)
def test_a_parquet_row_takes_only_so_much(error_of, registry, tmp_path, value, error):
    wide = {"type": "object", "properties": {f"c{n}": {"type": "integer"} for n in range(300)}}
    members = {"items": {"type": "array", "items": wide}, "by": {"type": "object", "additionalProperties": wide}}
    schema_id = registry.register(unique("s"), {"$schema": DRAFT_7, "type": "object", "properties": members}, "JSON")
    sink = {"name": "out", "parquet": {"url": (tmp_path / "lake").as_uri(), "maxFileAge": "1s"}}

    assert error in error_of(frame(schema_id) + value, sink)


def test_a_key_is_not_taken_apart_to_make_an_id(error_of, receiver):
    key = b"{" + b",".join(b'"%x":0' % n for n in range(2_800_000)) + b"}"
    receiver.answer = lambda _: Reply(200, {"errors": False, "items": [{"index": {"status": 201}}]})
    sink = {"name": "out", "elasticsearch": {"url": receiver.url, "index": "a"}, "batch": {"maxRecords": 1}}

    assert "a document id may have 512" in error_of({}, sink, key=key)


def test_regex_replace_does_not_read_its_text_again_for_each_match(penstock, kafka, receiver):
    """Reading it again takes a thousand times as long as reading it once, so no machine's speed decides this."""
    topic = kafka.topic()
    kafka.produce(topic, [{"note": "7" * 200_000 + " zoe@shop.example"}])
    steps = [{"set": {"note": r"regex.replace(value.note, r'[\w.]+@[\w.]+|\d', '*')"}}]

    sidecar = penstock.run(pipe(topic, receiver.url, map=steps))

    def is_delivered():
        if psutil.Process(sidecar.process.pid).cpu_times().user > 20:
            pytest.fail("the sidecar is still at it")
        return receiver.records()

    assert eventually(is_delivered) == [{"note": "*" * 200_000 + " *"}]

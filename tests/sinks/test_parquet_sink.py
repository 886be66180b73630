"""What readers find in a Parquet sink's files."""

import json
import re
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet
import pytest
import yaml

from harness import Record, eventually, pipe, unique

NOON = datetime(2026, 1, 31, 12, tzinfo=UTC)
NOON_MS = int(NOON.timestamp() * 1000)


def avro(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": it, "type": kind} for it, kind in fields.items()]}


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def framed(schema_id, payload):
    return b"\0" + schema_id.to_bytes(4) + payload


def test_avro_keeps_its_types_and_values_across_a_schema_change(penstock, kafka, registry, bucket):
    item = avro("Item", sku="string", price=logical("bytes", "decimal", precision=9, scale=2))
    columns = {
        "id": ("long", -(2**63), pa.int64(), "BIGINT"),
        "ratio": ("float", 0.5, pa.float32(), "FLOAT"),
        "paid": ("boolean", True, pa.bool_(), "BOOLEAN"),
        "note": (["null", "string"], 'é "😀"\n', pa.string(), "VARCHAR"),
        "blob": ("bytes", b"\0\xff", pa.binary(), "BLOB"),
        "fee": (
            logical("bytes", "decimal", precision=18, scale=3),
            Decimal("-0.001"),
            pa.decimal128(18, 3),
            "DECIMAL(18,3)",
        ),
        "total": (
            logical("bytes", "decimal", precision=38, scale=10),
            Decimal("-1234567890123456789012345678.0123456789"),
            pa.decimal128(38, 10),
            "DECIMAL(38,10)",
        ),
        "day": (logical("int", "date"), date(1969, 12, 31), pa.date32(), "DATE"),
        "seen": (
            logical("long", "local-timestamp-micros"),
            datetime(2026, 1, 1, 1, 2, 3, 4),
            pa.timestamp("us"),
            "TIMESTAMP",
        ),
        "items": (
            {"type": "array", "items": item},
            [{"sku": "a", "price": Decimal("9.99")}, {"sku": "b", "price": Decimal("0.00")}],
            pa.list_(pa.struct({"sku": pa.string(), "price": pa.decimal128(9, 2)})),
            "STRUCT(sku VARCHAR, price DECIMAL(9,2))[]",
        ),
    }
    types = {name: column[0] for name, column in columns.items()}
    values = {name: column[1] for name, column in columns.items()}
    added = {
        "placed": logical("long", "timestamp-millis"),
        "tags": {"type": "map", "values": "int"},
        "either": ["int", "string"],
        "uuid": logical("string", "uuid"),
    }
    old, new = registry.avro(avro("Order", **types)), registry.avro(avro("Order", **types, **added))
    topic, more = kafka.topic(), {"placed": NOON, "tags": {"a": 1}, "either": "x", "uuid": UUID(int=7)}
    payloads = [old(values), new(values | more), None]
    kafka.produce(topic, [Record(payload, key="k", timestamp=NOON_MS) for payload in payloads])

    penstock.run_to_end(pipe(topic, bucket.sink()))

    assert [name.split("/")[0] for name in bucket.files()] == ["dt=2026-01-31"] * 2
    schema = pa.unify_schemas([fragment.physical_schema for fragment in bucket.dataset().get_fragments()])
    assert {name: schema.field(name).type for name in columns} == {name: it[2] for name, it in columns.items()}
    first, second, deleted = sorted(bucket.dataset(schema=schema).to_table().to_pylist(), key=lambda it: it["_offset"])
    beside = {"_key": "k", "_topic": topic, "_partition": 0, "_timestamp": NOON, "_deleted": False, "_extra": None}
    assert first == values | dict.fromkeys(added) | beside | {"_offset": 0}
    assert second == first | {
        "placed": NOON,
        "tags": [("a", 1)],
        "either": '"x"',
        "uuid": str(UUID(int=7)),
        "_offset": 1,
    }
    assert deleted == dict.fromkeys([*types, *added]) | beside | {"_offset": 2, "_deleted": True}

    described = {row[0]: row[1] for row in bucket.query("describe lake")}
    expected = {name: it[3] for name, it in columns.items()}
    expected |= {"placed": "TIMESTAMP WITH TIME ZONE", "tags": "MAP(VARCHAR, INTEGER)", "either": "JSON", "dt": "DATE"}
    assert expected.items() <= described.items()
    rows = bucket.query(
        f"select {', '.join(columns)}, epoch_ms(placed), tags from lake where not _deleted order by _offset"
    )
    assert rows == [(*values.values(), None, None), (*values.values(), NOON_MS, {"a": 1})]


def test_protobuf_and_json_schema_are_typed_and_plain_json_is_text(penstock, kafka, registry, folder):
    proto = """syntax = "proto3"; import "google/protobuf/timestamp.proto";
        message Hit { uint64 count = 1; google.protobuf.Timestamp at = 2; repeated sint32 steps = 3; }"""
    hit = b"\0" + b"\x08" + b"\xff" * 9 + b"\x01" + b"\x12\x04\x08\x01\x10\x07" + b"\x1a\x02\x01\x04"
    properties = {"when": {"type": "string", "format": "date-time"}, "cost": {"type": "number", "multipleOf": 0.01}}
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": properties}
    topic, json_id = kafka.topic(), registry.register(unique("subject"), schema, "JSON")
    payloads = [
        framed(registry.register(unique("subject"), proto, "PROTOBUF"), hit),
        framed(json_id, b'{"when": "1970-01-01T01:00:02+01:00", "cost": 1.5}'),
        framed(json_id, b'{"when": "9999-12-31T00:00:00Z", "unlisted": [1.10]}'),
        b'{"n": 12345678901234567890.10}',
    ]
    kafka.produce(topic, payloads)

    penstock.run_to_end(pipe(topic, folder.sink(timestamps="Nanos")))

    assert folder.query('select count, epoch_ns("at"), steps from lake where _offset = 0') == [
        (2**64 - 1, 10**9 + 7, [-1, 2])
    ]
    [hits] = [it.to_table() for it in folder.dataset().get_fragments() if "at" in it.physical_schema.names]
    assert (hits["at"].type, hits["at"].cast(pa.int64()).to_pylist()) == (pa.timestamp("ns", "UTC"), [10**9 + 7])
    assert folder.query('select epoch("when"), cost, _extra, value from lake where _offset > 0 order by _offset') == [
        (2, Decimal("1.50"), None, None),
        (None, None, '{"/when":"9999-12-31T00:00:00Z","/unlisted":[1.10]}', None),
        (None, None, None, '{"n": 12345678901234567890.10}'),
    ]


def test_rules_apply_and_a_reader_schema_gives_every_file_one_shape(penstock, kafka, registry, folder):
    subject, topic = unique("subject"), kafka.topic(partitions=2)
    old = registry.avro(avro("User", id="int", email="string"), subject)
    new = registry.avro(avro("User", id="int", email="string", age="int"), subject)
    values = [
        None,
        *(write({"id": n, "email": "a@secret.example", "age": 9}) for n, write in enumerate([old, new] * 3)),
    ]
    kafka.produce(topic, [Record(value, key="k", partition=n % 2) for n, value in enumerate(values)])
    rules = {
        "filter": "value.id != 2",
        "tombstones": "Send",
        "map": [{"remove": ["email"]}, {"set": {"box": "[value.id, 'x']"}}],
    }

    reader = {"value": {"readerSchema": {"subject": subject, "version": 1}}}
    penstock.run_to_end(pipe(topic, folder.sink(), source=reader, **rules))

    files = [pyarrow.parquet.ParquetFile(folder.path / name) for name in folder.files()]
    assert [[name for name in file.schema_arrow.names if name[0] != "_"] for file in files] == [["id", "box"]] * 2
    assert {file.metadata.row_group(0).column(0).compression for file in files} == {"ZSTD"}
    assert folder.query("select id from lake order by all") == [(0,), (1,), (3,), (4,), (5,), (None,)]
    assert "secret" not in str(folder.dataset().to_table().to_pylist())


@pytest.mark.parametrize("place", ["folder", "bucket"])
def test_a_value_in_a_path_stays_one_folder_and_reads_back(penstock, kafka, request, tmp_path, place):
    lake, topic, dead = request.getfixturevalue(place), kafka.topic(), kafka.topic()
    countries = ["ES", "../../../up", "..", "a b/c\\d%2F#1?=", "España", "\x85\uffff", None]
    kafka.produce(topic, [Record({"country": it}, timestamp=NOON_MS) for it in [*countries, "x" * 300, "ES"]])

    sink = lake.sink(partitionByTime="Hour", partitionBy=[{"name": "country", "expression": "value.country"}])
    penstock.run_to_end(pipe(topic, sink, tombstones="Skip", deadLetter={"topic": dead}))

    assert all(re.fullmatch(r"dt=2026-01-31/hr=12/country=[^/]+/[^/]+\.parquet", name) for name in lake.files())
    assert [row[0] for row in lake.query("select country from lake order by _offset")] == [*countries, "ES"]
    assert lake.dataset().to_table(["country", "_offset"]).sort_by("_offset")["country"].to_pylist() == [
        *countries,
        "ES",
    ]
    assert not any(file for file in tmp_path.rglob("*.parquet") if lake.path not in file.parents)
    [letter] = kafka.read(dead)
    assert "partitionBy country is too long" in letter.header("penstock.error")


def test_alternating_versions_give_two_files_for_each_path_and_roll(penstock, kafka, registry, folder):
    old, new = registry.avro(avro("Tick", n="int")), registry.avro(avro("Tick", n="int", note="string"))
    payloads, topic, producer = [old({"n": 1}), new({"n": 2, "note": "x"})], kafka.topic(), kafka.producer()
    for n in range(100_000):
        producer.produce(topic, payloads[n % 2], timestamp=NOON_MS + n // 2 % 2 * 86_400_000)
    assert producer.flush(120) == 0

    penstock.run_to_end(pipe(topic, folder.sink()))

    assert Counter(name.split("/")[0] for name in folder.files()) == {"dt=2026-01-31": 2, "dt=2026-02-01": 2}
    assert folder.query("select count(distinct _offset), count(*), sum(n), count(note) from lake") == [
        (100_000, 100_000, 150_000, 50_000)
    ]


def test_many_open_paths_are_published_early_to_stay_within_the_budget(penstock, kafka, folder):
    topic = kafka.topic()
    records = kafka.produce(topic, [{"n": n} for n in range(400)])
    sink = folder.sink(partitionBy=[{"name": "n", "expression": "value.n"}])

    sidecar = penstock.run(pipe(topic, sink, tombstones="Skip", memoryBudget="4Mi"))
    eventually(lambda: kafka.committed(sidecar.group, topic).get(0), "a commit, long before maxFileAge")
    sidecar.stop()
    penstock.run_to_end(pipe(topic, sink, tombstones="Skip"), group=sidecar.group)

    folder.assert_holds_once(records)


def test_the_example_of_the_manual(penstock, kafka, bucket):
    page = (Path(__file__).parents[2] / "docs/sinks/parquet.md").read_text()
    manifest, topic = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.S)[1]), kafka.topic()
    manifest["spec"]["source"]["topics"] = [topic]
    manifest["spec"]["sinks"][0]["parquet"] |= bucket.sink()["parquet"]
    kafka.produce(topic, [Record({"country": "ES"}, timestamp=NOON_MS)])

    penstock.run_to_end(manifest, group=unique("group"))

    [name] = bucket.files()
    assert name.startswith("dt=2026-01-31/hr=12/market=ES/part-0-000000000000-") and name[:50] in page
    [row] = bucket.dataset().to_table(["value", "market"]).to_pylist()
    assert (json.loads(row["value"]), row["market"]) == ({"country": "ES"}, "ES")

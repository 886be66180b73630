"""With default settings, DuckDB, pyarrow and Spark open a lake with their plainest call, and give what went in."""

import json
import os
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
import random_lakes
from random_lakes import RESERVED, Avro, JsonSchema, Protobuf, Struct, comparable
from test_parquet_sink import NOON, NOON_MS, avro, framed, logical

from harness import Record, pipe, unique

DAY_MS = 86_400_000
SEEDS = range(int(os.environ.get("PENSTOCK_TEST_SEEDS", 2)))


def assert_read(engines, folder, expected, **options):
    for engine, rows in engines.read(folder.path, **options):
        assert [{name: row[name] for name in expected[0]} for row in rows] == expected, engine


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("notation", [Avro(), Protobuf(), JsonSchema()], ids=lambda it: it.kind)
def test_random_schemas_names_and_values(penstock, kafka, registry, folder, engines, notation, seed):
    chance, topic = random.Random(seed), kafka.topic()
    newest = random_lakes.random_struct(chance, notation, len(notation.names) - 4)
    versions = [newest]
    if seed % 2:
        # The first version lacks the last fields. A field that a version adds must not take another's column.
        names = random_lakes.column_names(newest.fields, RESERVED)
        fields = list(newest.fields.items())
        while names.items() >= random_lakes.column_names(dict(fields[:-1]), RESERVED).items() and len(fields) > 20:
            fields.pop()
        versions.append(Struct(dict(fields)))
    ids = [registry.register(unique("subject"), notation.schema(it), notation.kind) for it in versions]
    nulls = dict.fromkeys(random_lakes.column_names(newest.fields, RESERVED).values())
    records = [Record(None, key="gone", timestamp=NOON_MS - DAY_MS)]
    expected = [nulls | {"_extra": {}, "_deleted": True, "market": "ES"}]
    for n in range(40):
        version, extra = versions[n % len(versions)], {}
        value = random_lakes.random_value(chance, notation, version)
        payload = framed(ids[n % len(versions)], notation.encode(version, value))
        records.append(Record(payload, timestamp=NOON_MS + chance.randrange(2) * DAY_MS))
        row = random_lakes.expected(newest, value, extra, reserved=RESERVED)
        expected.append(row | {"_extra": extra, "_deleted": False, "market": "ES"})
    kafka.produce(topic, records)

    sink = folder.sink(partitionByTime="Hour", partitionBy=[{"name": "market", "expression": "'ES'"}])
    penstock.run_to_end(pipe(topic, sink))

    for engine, rows in engines.read(folder.path, merge=len(versions) > 1):
        for offset, (row, wanted) in enumerate(zip(rows, expected, strict=True)):
            row["_extra"] = json.loads(row["_extra"] or "{}", parse_float=Decimal)
            assert row.keys() == wanted.keys() | {"dt", "hr", *random_lakes.BESIDE}, engine
            for name, value in wanted.items():
                assert comparable(row[name]) == comparable(value), (engine, offset, name)


def test_fields_named_like_a_folder_or_like_each_other(penstock, kafka, registry, folder, engines):
    write = registry.avro(avro("Row", dt="string", hr="long", e="int", E="int", inner=avro("In", x="int", X="int")))
    topic, value = kafka.topic(), {"dt": "mine", "hr": 99, "e": 1, "E": 2, "inner": {"x": 3, "X": 4}}
    kafka.produce(topic, [Record(write(value), timestamp=NOON_MS)])

    penstock.run_to_end(pipe(topic, folder.sink(partitionByTime="Hour")))

    assert_read(engines, folder, [{"dt_": "mine", "hr_": 99, "hr": 12, "e": 1, "E_": 2, "inner": {"x": 3, "X_": 4}}])


def test_a_field_keeps_the_name_of_a_folder_that_is_not_in_use(penstock, kafka, registry, folder, engines):
    topic = kafka.topic()
    kafka.produce(topic, [registry.avro(avro("Row", dt="string", hr="long"))({"dt": "mine", "hr": 99})])

    penstock.run_to_end(pipe(topic, folder.sink(partitionByTime="None")))

    assert_read(engines, folder, [{"dt": "mine", "hr": 99}])


def times(registry):
    schema = avro("Row", at=logical("long", "timestamp-nanos"), opens=logical("int", "time-millis"))
    return registry.avro(schema)({"at": NOON_MS * 10**6 + 1999, "opens": time(9, 47, 25)})


def test_nanoseconds_are_cut_and_kept_in_extra_and_a_time_of_day_is_text(penstock, kafka, registry, folder, engines):
    topic = kafka.topic()
    kafka.produce(topic, [times(registry)])

    penstock.run_to_end(pipe(topic, folder.sink()))

    exact = '{"/at":"2026-01-31T12:00:00.000001999Z"}'
    assert_read(engines, folder, [{"at": NOON.replace(microsecond=1), "opens": "09:47:25.000", "_extra": exact}])


def test_timestamps_in_nanoseconds_if_asked_for(penstock, kafka, registry, folder):
    topic = kafka.topic()
    kafka.produce(topic, [times(registry)])

    penstock.run_to_end(pipe(topic, folder.sink(timestamps="Nanos")))

    table = folder.dataset().to_table()
    assert table["at"].type == pa.timestamp("ns", "UTC")
    assert (table["at"].cast(pa.int64()).to_pylist(), table["_extra"].to_pylist()) == ([NOON_MS * 10**6 + 1999], [None])


@pytest.mark.parametrize("known_from", ["a reader schema", "the topic's subject", "the lake", "a later record"])
def test_a_file_of_tombstones_has_the_columns_of_values(penstock, kafka, registry, folder, engines, known_from):
    topic = kafka.topic()
    subject = f"{topic}-value" if known_from == "the topic's subject" else unique("subject")
    write = registry.avro(avro("User", id="int", email="string"), subject)
    tombstone = Record(None, key="gone", timestamp=NOON_MS - DAY_MS)
    value = Record(write({"id": 7, "email": "a@secret.example"}), key="here", timestamp=NOON_MS)
    source = {"value": {"readerSchema": {"subject": subject}}} if known_from == "a reader schema" else {}
    manifest = pipe(topic, folder.sink(), source=source, map=[{"remove": ["email"]}])

    runs = {"the lake": [[value], [tombstone]], "a later record": [[tombstone, value]]}
    for records in runs.get(known_from, [[tombstone], [value]]):
        kafka.produce(topic, records)
        penstock.run_to_end(manifest)

    for engine, rows in engines.read(folder.path):
        assert {row["_key"]: row["id"] for row in rows} == {"gone": None, "here": 7}, engine
        assert "email" not in rows[0], engine


def test_kafka_timestamps_beyond_the_calendar(penstock, kafka, folder, engines):
    topic, stamps = (
        kafka.topic(config={"message.timestamp.after.max.ms": str(2**63 - 1)}),
        [NOON_MS * 1000, NOON_MS * 10**6],
    )
    kafka.produce(topic, [Record({}, timestamp=it) for it in stamps])
    before = datetime.now(UTC).date()

    penstock.run_to_end(pipe(topic, folder.sink()))

    assert_read(engines, folder, [{"_timestamp": None, "_extra": f'{{"_timestamp":{it}}}'} for it in stamps])
    assert all(before <= day <= datetime.now(UTC).date() for (day,) in folder.query("select dt from lake"))


def test_wide_unscaled_and_computed_decimals_can_be_summed(penstock, kafka, registry, folder, engines):
    wide = logical("bytes", "decimal", precision=60, scale=2)
    write, topic = registry.avro(avro("Row", wide=wide, free=logical("bytes", "big-decimal"))), kafka.topic()
    # The digits 1234, and the scale 3.
    kafka.produce(topic, [write({"wide": Decimal("10.25"), "free": b"\x04\x04\xd2\x06"})] * 2)

    penstock.run_to_end(pipe(topic, folder.sink(), map=[{"set": {"twice": "value.wide * 2"}}]))

    row = {"wide": Decimal("10.25"), "free": Decimal("1.234"), "twice": Decimal("20.5"), "_extra": None}
    assert_read(engines, folder, [row] * 2)
    sums = folder.query("select sum(wide), sum(free), sum(twice) from lake")
    assert sums == [(Decimal("20.5"), Decimal("2.468"), Decimal(41))]


def test_debeziums_timestamps(penstock, kafka, folder, engines):
    fields = [
        {"field": "zoned", "type": "string", "name": "io.debezium.time.ZonedTimestamp"},
        {"field": "local", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
        {"field": "day", "type": "int32", "name": "io.debezium.time.Date"},
    ]
    schema = {"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": fields}]}
    rows = [{"zoned": "2026-01-31T13:00:00+01:00", "local": NOON_MS * 1000, "day": 1}]
    rows.append({"zoned": "infinity", "local": 9223372036825200000, "day": 1})
    topic = kafka.topic()
    kafka.produce(topic, [{"schema": schema, "payload": {"op": "c", "after": row}} for row in rows])

    penstock.run_to_end(pipe(topic, folder.sink(), source={"value": {"unwrap": "Debezium"}}))

    finite = {"zoned": datetime(2026, 1, 31, 12, tzinfo=UTC), "local": datetime(2026, 1, 31, 12), "_extra": None}
    infinite = {"zoned": None, "local": None, "_extra": '{"/zoned":"infinity","/local":"infinity"}'}
    assert_read(engines, folder, [it | {"day": date(1970, 1, 2)} for it in [finite, infinite]])


def test_columns_of_many_pages_are_read_and_filtered_rightly(penstock, kafka, registry, folder, engines):
    """Pages of nulls, then of a few values in a dictionary, then of too many for one."""
    cents = logical("bytes", "decimal", precision=20, scale=2)
    kinds = {"n": "long", "text": "string", "real": "double", "cents": cents, "flag": "boolean"}
    kinds["list"] = {"type": "array", "items": "string"}
    write = registry.avro(avro("Row", **{name: ["null", kind] for name, kind in kinds.items()}))

    def row(n):
        text = f"{'é/' * 30}{n}"
        return {"n": n, "text": text, "real": n / 4, "cents": Decimal(n), "flag": n > 0, "list": [text] * (n % 3)}

    rows = [dict.fromkeys(kinds)] * 4200 + [row(n % 5) for n in range(4200)] + [row(n) for n in range(-3000, 3000)]
    topic = kafka.topic()
    kafka.produce(topic, [Record(write(it), timestamp=NOON_MS) for it in rows])

    penstock.run_to_end(pipe(topic, folder.sink()))

    assert_read(engines, folder, rows)
    for name, value in [(name, it[name]) for it in [row(-3000), row(2999), row(999)] for name in list(kinds)[:4]]:
        assert folder.query(f"select count(*) from lake where {name} = '{value}'") == [(1,)], name
        assert folder.dataset().count_rows(pc.field(name) == value) == 1, name


@pytest.mark.parametrize("logs_changes", [True, False])
def test_a_delete_event_alone_has_the_columns_that_the_sink_gets(penstock, kafka, folder, engines, logs_changes):
    fields = [{"field": "id", "type": "int32"}, {"field": "email", "type": "string"}]
    images = [{"field": name, "type": "struct", "fields": fields, "optional": True} for name in ["before", "after"]]
    payload = {"op": "d", "before": {"id": 7, "email": "a@secret.example"}, "after": None}
    topic = kafka.topic()
    kafka.produce(topic, [Record({"schema": {"type": "struct", "fields": images}, "payload": payload}, key="7")])
    sink = folder.sink() | {"map": [{"remove": ["email"]}]}
    rules = {"map": [{"set": {"op": "change.op"}}]} if logs_changes else {}

    penstock.run_to_end(pipe(topic, sink, source={"value": {"unwrap": "Debezium"}}, **rules))

    assert_read(engines, folder, [{"id": None, "_deleted": True} | ({"op": "d"} if logs_changes else {})])
    assert "email" not in folder.dataset().schema.names

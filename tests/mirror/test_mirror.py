"""Real PostgreSQL through real Debezium, into tables and indexes that must then equal the source."""

import base64
import json
import random
import re
import time
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest
from change_events import SearchIndex, letters

from harness import STEADY_MEMBER, eventually, pipe
from harness.debezium import JSON, avro
from harness.postgres import Database

TABLES = ["members", "seats", "samples", "archives", "by_number", "by_token", "by_time", "journal", "newcomers"]
ODD_RECORDS = {"heartbeat.interval.ms": "500", "provide.transaction.metadata": "true", "skipped.operations": "none"}

# What Debezium sends for the types that it does not pass on as they are, as docs/mirror.md lists them.
AS_SENT = {
    "money": "{0}::numeric",
    "numeric": "nullif({0}, 'NaN')",
    "interval": "(extract(epoch FROM {0}) * 1000000)::bigint",
    "time with time zone": "({0} AT TIME ZONE 'UTC')::time || 'Z'",
    "json": "{0}::text",
    "jsonb": "{0}::text",
    "bit(12)": "reverse(substring(int4send({0}::int) FROM 3))",
}

OTHER_CHANGES = """
    INSERT INTO samples SELECT (jsonb_populate_record(samples, jsonb_build_object('id', id + 100))).* FROM samples;
    INSERT INTO samples (id, instant, clock, clock_ms, day)
        VALUES (6, '0001-01-01 00:00:00+00', '0001-01-01', '0001-01-01', '0001-01-01');
    UPDATE samples SET words = 'changed' WHERE id IN (2, 3, 107);
    UPDATE archives SET revision = 1;
    UPDATE archives SET revision = 2, body = 'short' WHERE id IN (1, 2);
    UPDATE by_number SET label = 'cinco' WHERE id = 5;
    DELETE FROM by_number WHERE id = 5000;
    DELETE FROM by_token WHERE label = 'gone';
    DELETE FROM by_time WHERE label = 'gone';
    UPDATE journal SET op = 't';
"""
SCHEMA_CHANGES = """
    ALTER TABLE members ADD COLUMN badge text, DROP COLUMN legacy;
    ALTER TABLE members ALTER credit TYPE numeric(16,4), ALTER visits TYPE bigint;
    INSERT INTO members (id, handle, credit, visits, listed, badge)
        VALUES (9007199254740993, 'wide', 123456789012.3456, 6000000000, true, 'gold');
    CREATE TABLE newcomers (id int PRIMARY KEY, label text);
    INSERT INTO newcomers VALUES (1, 'late');
"""


def make_changes(source, rng, count):
    """Inserts, updates, key changes and deletes on few keys, so that each row has a long history."""
    with source.connect() as connection:
        for _ in range(count):
            id, other, n = rng.randrange(40), rng.randrange(40), rng.randrange(100_000)
            essay = f"repeat('{n} ', {rng.choice([1, 900])})"
            statement = rng.choice(
                [
                    f"INSERT INTO members (id, handle, listed, essay) VALUES ({id}, 'h{n}', {n % 2 == 0}, {essay})",
                    f"INSERT INTO members (id, handle, listed, essay) VALUES ({other}, 'h', true, {essay})",
                    f"UPDATE members SET visits = {n}, credit = {n} / 100.0, plan = 'team' WHERE id % 20 = {id}",
                    f"UPDATE members SET seen = to_timestamp({n}.25), listed = NOT listed WHERE id = {id}",
                    f"UPDATE members SET essay = {rng.choice([essay, 'NULL'])} WHERE id = {id}",
                    # The log lacks a long value that did not change, and the new key has none stored.
                    f"UPDATE members SET id = {other}, essay = {essay} WHERE id = {id}",
                    f"DELETE FROM members WHERE id = {id}",
                    f"INSERT INTO seats VALUES ({id % 5}, {other % 8}, 'h{n}', {n} / 100.0)",
                    f"UPDATE seats SET seat = {other % 8}, holder = NULL WHERE (room, seat) = ({id % 5}, {n % 8})",
                    f"DELETE FROM seats WHERE (room, seat) = ({id % 5}, {n % 16})",
                ]
            )
            try:
                connection.execute(statement)
            except psycopg.errors.UniqueViolation:
                continue


def json_rows(database, query):
    texts = database.query(f"SELECT to_jsonb(it)::text AS row FROM ({query}) it")
    return [json.loads(text["row"], parse_float=Decimal) for text in texts]


def expected_rows(source, table):
    columns = source.columns(table)
    shown = ", ".join(f'{AS_SENT.get(type, "{0}").format(name)} AS "{name}"' for name, type in columns.items())
    return json_rows(source, f"SELECT {shown} FROM {table}")


def as_in_a_table(value):
    """Debezium's point has its geometry beside `x` and `y`."""
    return f"({float(value['x']):g},{float(value['y']):g})" if isinstance(value, dict) else value


def as_in_json(value):
    """One spelling of bytes and times, where PostgreSQL's JSON and Penstock's differ."""
    if isinstance(value, list):
        return [as_in_json(item) for item in value]
    if isinstance(value, str) and value.startswith("\\x"):
        return base64.b64encode(bytes.fromhex(value[2:])).decode()
    if isinstance(value, str) and (moment := re.fullmatch(r"(.*\d\d:\d\d:\d\d)(\.\d+)?(Z|\+00:00)?", value)):
        return moment[1] + (moment[2] or "").rstrip("0").rstrip(".")
    return as_in_a_table(value)


def assert_equal(expected, actual, spelling, what):
    """A sink keeps a column that the source has dropped, and an old row lacks one that was added."""
    names = list(expected[0])
    wanted, found = ([[spelling(row.get(name)) for name in names] for row in rows] for rows in (expected, actual))
    for rows, others, verb in [(wanted, found, "lacks"), (found, wanted, "has too")]:
        odd = [dict(zip(names, row, strict=True)) for row in rows if row not in others]
        assert not odd, f"{what} {verb} {str(odd)[:1500]}, beside {str([it for it in others if it not in rows])[:1500]}"
    assert len(found) == len(wanted), what


@pytest.mark.parametrize("format", ["json", "avro"])
def test_tables_and_indexes_equal_the_source_after_kills_a_freeze_and_a_restart(
    penstock, kafka, registry, opensearch, postgres, start_postgres, debezium, dead, format
):
    source, server, rng = postgres, start_postgres(), random.Random(format)
    target = Database(server.url)
    source.execute(Path(__file__).with_name("source.sql").read_text())
    make_changes(source, rng, 100)
    prefix = debezium.connect(source, JSON if format == "json" else avro(registry.url), ODD_RECORDS)
    indexes = {table: SearchIndex(opensearch, f"{prefix}-{table}") for table in TABLES}
    listed = SearchIndex(opensearch)
    table = "topic.split('.')[2]"
    manifest = pipe(
        [rf"^{prefix}\..*", rf"^__debezium-heartbeat\.{prefix}"],
        {"name": "tables", "postgres": {"url": target.url, "tls": {"enabled": False}, "tableExpression": table}},
        {
            "name": "indexes",
            "elasticsearch": {"url": opensearch, "indexExpression": f"'{prefix}-' + {table}", "write": "Merge"},
        },
        listed.sink("listed", when="topic.endsWith('.members') && value.listed") | {"map": [{"remove": ["essay"]}]},
        source={
            "value": {"unwrap": "Debezium"},
            "kafka": {
                "bootstrapServers": kafka.address,
                "properties": {
                    **STEADY_MEMBER,
                    "group.protocol": "classic",
                    "topic.metadata.refresh.interval.ms": "500",
                },
            },
        },
        tombstones="Send",
        deadLetter={"topic": dead},
    )

    def at_work(sidecar):
        """Returns once it has delivered some of a burst of changes."""
        delivered = sidecar.metric("penstock_records_total", outcome="delivered")
        make_changes(source, rng, 200)
        eventually(lambda: sidecar.metric("penstock_records_total", outcome="delivered") > delivered)
        make_changes(source, rng, 50)
        return sidecar

    def all_are_equal():
        debezium.check(prefix)
        for name, index in indexes.items():
            expected = expected_rows(source, name)
            assert target.columns(name), f"there is no table {name}"
            # The sink reserves the name `_key`, and gives such a column another.
            rows = [row | {"_key": row.get("_key_")} for row in json_rows(target, f"TABLE {name}")]
            assert_equal(expected, rows, as_in_a_table, f"table {name}")
            assert_equal(expected, index.documents().values(), as_in_json, f"index {name}")
        expected = json_rows(source, "SELECT id, handle, credit, seen FROM members WHERE listed")
        assert_equal(expected, listed.documents().values(), as_in_json, "the index of listed members")
        return True

    for changes in (OTHER_CHANGES, SCHEMA_CHANGES):
        sidecar = penstock.run(manifest, kafka="")
        source.execute(changes)
        at_work(sidecar).kill()
        kafka.evict(sidecar.group)

    frozen = at_work(penstock.run(manifest, kafka=""))
    frozen.freeze()
    # An eviction stands in for the session timeout, which always outlasts the 5 s in which a sidecar may still send.
    lease_ends = time.monotonic() + 5.5
    kafka.evict(frozen.group)
    successor = at_work(penstock.run(manifest, kafka=""))
    server.stop(crash=True)
    make_changes(source, rng, 100)
    successor.stuck("Outage", sink="tables")
    server.start()
    eventually(all_are_equal)

    time.sleep(max(0, lease_ends - time.monotonic()))
    frozen.thaw()
    eventually(lambda: len(kafka.members(frozen.group)) == 2)
    source.execute("UPDATE archives SET revision = 3")
    make_changes(source, rng, 100)
    eventually(all_are_equal)
    for sidecar in (frozen, successor):
        sidecar.stop()
    penstock.run_to_end(manifest, kafka="")
    assert all_are_equal()

    # An update that is read again may find its document deleted already. Nothing else may have failed.
    assert [it for it in letters(kafka, dead) if it[1] != "indexes" or "no row to keep" not in it[2]] == []
    types = target.columns("samples")
    assert [types[name] for name in ("instant", "clock", "day", "fixed")] == [
        source.columns("samples")[name] for name in ("instant", "clock", "day", "fixed")
    ]


def test_a_topic_that_was_flattened_at_the_source_is_a_mirror_too(penstock, kafka, postgres, debezium, index):
    postgres.execute("""
        CREATE TABLE notes (id int PRIMARY KEY, op text, body text);
        ALTER TABLE notes ALTER body SET STORAGE EXTERNAL;
        INSERT INTO notes SELECT id, 'd', repeat('x', 5000) FROM generate_series(1, 3) id""")
    flatten = {
        "transforms": "flat",
        "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState",
        "transforms.flat.delete.tombstone.handling.mode": "rewrite",
    }
    topic = debezium.connect(postgres, JSON, flatten) + ".public.notes"
    postgres.execute("UPDATE notes SET op = 't' WHERE id = 1; DELETE FROM notes WHERE id = 2")
    kafka.wait_for(topic, 5)
    penstock.run_to_end(pipe(topic, index.sink(write="Merge"), source={"value": {"unwrap": "Debezium"}}))
    assert index.documents() == {str(row["id"]): row for row in postgres.rows("notes")}

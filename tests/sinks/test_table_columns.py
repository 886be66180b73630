"""What the table sinks make of a record: its columns, its values, and the changes of the table."""

import datetime
import json
import uuid
from decimal import Decimal

import pytest
from table_pipes import TABLE, avro_record, column, dialects, keyed, letters, logical, table_pipe

from harness import Record, eventually, unique

UTC = datetime.UTC
NOON = datetime.datetime(2026, 1, 31, 12, 0, 0, 123456)
ID = uuid.UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
TEXT = 'é "😀" \\ \' {a,b}\n\t$1'
VARCHAR = "character varying(65535)"
# An Avro type and a value; then the column's type in PostgreSQL, and in Redshift with the value if that differs.
TYPES = {
    "id": ("long", 2**63 - 1, "bigint", "bigint"),
    "small": ("int", -(2**31), "integer", "integer"),
    "flag": ("boolean", True, "boolean", "boolean"),
    "single": ("float", 0.5, "real", "real"),
    "double": ("double", 0.1 + 0.2, "double precision", "double precision"),
    "text": ("string", TEXT, "text", VARCHAR),
    "none": (["null", "string"], None, "text", VARCHAR),
    "symbol": ({"type": "enum", "name": "E", "symbols": ["A"]}, "A", "text", VARCHAR),
    "bytes": ("bytes", b"\0\xff", "bytea", VARCHAR, "AP8="),
    "uuid": (logical("uuid", "string"), ID, "uuid", VARCHAR, str(ID)),
    "money": (logical("decimal", "bytes", precision=9, scale=2), Decimal("-1.50"), "numeric(9,2)", "numeric(9,2)"),
    "huge": (
        logical("decimal", "bytes", precision=50, scale=0),
        Decimal(10**45),
        "numeric(50,0)",
        VARCHAR,
        str(10**45),
    ),
    "day": (logical("date", "int"), NOON.date(), "date", "date"),
    "time": (logical("time-micros", "long"), NOON.time(), *["time without time zone"] * 2),
    "at": (logical("timestamp-micros", "long"), NOON.replace(tzinfo=UTC), *["timestamp with time zone"] * 2),
    "local": (logical("local-timestamp-micros", "long"), NOON, *["timestamp without time zone"] * 2),
    "tags": (
        {"type": "array", "items": ["null", "string"]},
        ['"\\', None, "NULL", ""],
        "text[]",
        VARCHAR,
        r'["\"\\",null,"NULL",""]',
    ),
    "nested": ({"type": "map", "values": "long"}, {"a": 2**62}, "jsonb", VARCHAR, f'{{"a":{2**62}}}'),
}


@pytest.fixture
def topic(kafka):
    return kafka.topic()


@pytest.fixture
def dead(kafka):
    return kafka.topic()


@dialects
def test_each_type_has_its_column_and_keeps_its_value(penstock, kafka, registry, postgres, topic, dialect):
    fields = {name: case[0] for name, case in TYPES.items()} | {"small": {"type": "int", "doc": "It's \\ $$ small"}}
    value = {name: case[1] for name, case in TYPES.items()}
    kafka.produce(topic, keyed(value, encode=registry.avro(avro_record(**fields))))
    penstock.run_to_end(table_pipe(topic, postgres, dialect, table="new.t"))

    is_redshift = dialect == "redshift"
    assert postgres.columns("new.t") == {name: case[2 + is_redshift] for name, case in TYPES.items()}
    as_text = {name: case[4] for name, case in TYPES.items() if is_redshift and len(case) > 4}
    assert postgres.rows("new.t") == [value | as_text]
    assert postgres.query("SELECT col_description('new.t'::regclass, 2) AS doc") == [{"doc": "It's \\ $$ small"}]


def test_a_value_that_would_be_rounded_cut_or_guessed_is_a_dead_letter(penstock, kafka, postgres, topic, dead):
    postgres.execute(
        f"""CREATE DOMAIN cents AS numeric(5,2); CREATE TYPE mood AS ENUM ('ok');
        CREATE TABLE {TABLE} (id int PRIMARY KEY, n numeric(5,2), s varchar(3), ss varchar(3)[], d cents, ds cents[],
          at timestamptz, second timestamp(0), day date, f real, j jsonb, mood mood, t text UNIQUE, c char(2))"""
    )
    good = {"n": 1.5, "s": "äöü", "ss": ["abc"], "d": 2, "ds": [1.25], "mood": "ok", "c": "ab", "unknown": None}
    good |= {"at": "infinity", "second": "2026-01-31T09:00:00+02:00", "day": "-0043-03-15"}
    bad = [
        {"n": 1.005},
        {"n": 1000},
        {"s": "abc "},
        {"ss": ["abcd"]},
        {"d": 1.005},
        {"ds": [1.005]},
        {"c": "abc"},
        {"at": "2026-01-31T23:59:59.999999999Z"},
        {"at": "2026-01-31T09:00:00"},
        {"at": 1769850000},
        {"second": "2026-01-31T09:00:00.5"},
        {"day": "yesterday"},
        {"f": 16777217},
        {"j": {"a": "\0"}},
        {"mood": "hunter2"},
        {"t": "a\0b"},
        {"t": "\ud800"},
        {"t": "".join(uuid.uuid5(ID, str(n)).hex for n in range(400))},
        {"hunter2": 1},
    ]
    values = [value for case in bad for value in (good, case)]
    kafka.produce(topic, keyed(*({"id": id, **value} for id, value in enumerate(values))))
    sidecar = penstock.run_to_end(table_pipe(topic, postgres, dead=dead))

    assert sorted(letters(kafka, dead)) == list(range(1, len(values), 2))
    assert 'column "n" (numeric(5,2))' in letters(kafka, dead)[1]
    assert postgres.query(
        f"SELECT count(*), n, s, ds::text, at::text, second::text, day::text FROM {TABLE} GROUP BY 2,3,4,5,6,7"
    ) == [
        {"count": len(bad), "n": Decimal("1.5"), "s": "äöü", "ds": "{1.25}", "at": "infinity"}
        | {"second": "2026-01-31 07:00:00", "day": "0044-03-15 BC"}
    ]
    assert "hunter2" not in sidecar.log


def test_a_column_that_is_narrowed_while_the_pipe_runs_rounds_nothing(penstock, kafka, postgres, topic, dead):
    postgres.execute(f"CREATE TABLE {TABLE} (id int PRIMARY KEY, n numeric)")
    kafka.produce(topic, keyed({"id": 1, "n": 1.5}))
    sidecar = penstock.run(table_pipe(topic, postgres, dead=dead))
    kafka.wait_until_committed(sidecar.group, topic)
    postgres.execute(f"ALTER TABLE {TABLE} ALTER n TYPE numeric(5,1)")
    kafka.produce(topic, keyed({"id": 2, "n": 1.55}))
    kafka.wait_until_committed(sidecar.group, topic)
    assert (column(postgres, "id"), list(letters(kafka, dead))) == ([1], [1])


@dialects
def test_a_record_replaces_its_row_but_for_columns_with_a_default(penstock, kafka, postgres, topic, dialect):
    postgres.execute(
        f"""CREATE TABLE {TABLE} (id int PRIMARY KEY, a int, b int, own varchar(9) DEFAULT 'new', _extra varchar(99));
        INSERT INTO {TABLE} VALUES (1, 1, 1, 'kept', NULL)"""
    )
    kafka.produce(topic, keyed({"id": 1, "a": 2}, {"id": 2, "b": 3, "x/y": [4]}))
    penstock.run_to_end(table_pipe(topic, postgres, dialect))
    assert [list(row.values()) for row in postgres.rows(TABLE)] == [
        [1, 2, None, "kept", None],
        [2, None, 3, "new", '{"/x~1y":[4]}'],
    ]


@dialects
def test_a_key_that_names_no_one_row_is_a_dead_letter(penstock, kafka, postgres, topic, dead, dialect):
    postgres.execute(f"CREATE TABLE {TABLE} (a int, b varchar(9), n int, PRIMARY KEY (a, b))")
    good = [Record({"n": 1}, key={"a": 1, "b": "x"}), Record({"a": 1, "n": 2}, key={"b": "y", "a": 1})]
    keys = [None, "text", {"a": 1}, {"a": 1, "b": None}, {"a": "one", "b": "x"}, {}]
    bad = [Record(value, key=key) for key in keys for value in ({"n": 3}, None)]
    bad.append(Record({"a": 2, "n": 4}, key={"a": 1, "b": "x"}))
    kafka.produce(topic, good + bad)
    penstock.run_to_end(table_pipe(topic, postgres, dialect, dead))
    assert postgres.rows(TABLE, "n") == [{"a": 1, "b": "x", "n": 1}, {"a": 1, "b": "y", "n": 2}]
    assert len(letters(kafka, dead)) == len(bad)


def test_changes_that_only_fit_a_second_unique_constraint_in_order_all_arrive(penstock, kafka, postgres, topic):
    postgres.execute(
        f"CREATE TABLE {TABLE} (id int PRIMARY KEY, mail text UNIQUE); INSERT INTO {TABLE} VALUES (1, 'a'), (2, 'b')"
    )
    kafka.produce(topic, keyed({"id": 1, "mail": "c"}, {"id": 2, "mail": "a"}, {"id": 1, "mail": "b"}))
    penstock.run_to_end(table_pipe(topic, postgres))
    assert column(postgres, "mail") == ["b", "a"]


@dialects
def test_any_name_is_quoted_and_no_two_collide(penstock, kafka, registry, postgres, topic, dialect):
    long = "é" * 70
    names = ['a"; DROP TABLE x; --', "select", "xmin", "xmin_", "_offset", "Id", "id", long + "1", long + "2", "", "$1"]
    schema = {
        "type": "object",
        "properties": {name: {"type": "integer"} for name in names},
        "additionalProperties": False,
    }
    frame = b"\0" + registry.register(unique("subject"), schema, "JSON").to_bytes(4)
    value = frame + json.dumps({name: place for place, name in enumerate(names)}).encode()
    tables = ["Odd\"; --\\'", "t" * 200 + "1", "t" * 200 + "2"]
    kafka.produce(topic, [Record(value, key=table) for table in tables])
    penstock.run_to_end(table_pipe(topic, postgres, dialect, mode="Append", tableExpression="'odd.' + key"))

    found = postgres.query("SELECT format('odd.%I', tablename) AS name FROM pg_tables WHERE schemaname = 'odd'")
    rows = [row for it in found if "_penstock" not in it["name"] for row in postgres.rows(it["name"])]
    assert sorted(row["_key"] for row in rows) == tables
    assert all(list(row.values())[: len(names)] == list(range(len(names))) for row in rows)


@pytest.mark.parametrize("ddl", ["Evolve", "None"])
def test_a_table_that_is_named_after_a_record_is_not_named_in_logs_or_status(
    penstock, kafka, registry, postgres, topic, ddl
):
    encode = registry.avro(avro_record(id="int", who="string", at="string"))
    kafka.produce(topic, keyed({"id": 1, "who": "alice", "at": "\0"}, encode=encode))
    table, spec = "value.who + '.of_' + value.who", {"tombstones": "Skip"}
    sidecar = penstock.run(table_pipe(topic, postgres, spec=spec, ddl=ddl, tableExpression=table))
    sidecar.stuck(about="SCHEMA.TABLE")
    assert "alice" not in sidecar.log + sidecar.get("/status").text


def test_an_expression_cannot_name_the_databases_own_tables(penstock, kafka, postgres, topic, dead):
    names = ["pg_catalog.pg_authid", "_penstock_offsets", ".", "public.t"]
    postgres.execute(f"CREATE TABLE {TABLE} (_key text PRIMARY KEY, n int)")
    kafka.produce(topic, [Record({"n": 1}, key=name) for name in names])
    penstock.run_to_end(table_pipe(topic, postgres, dead=dead, tableExpression="key"))
    assert (sorted(letters(kafka, dead)), column(postgres, "_key")) == ([0, 1, 2], ["public.t"])


def test_several_pipes_at_once_add_and_widen_columns_and_narrow_none(penstock, kafka, registry, postgres):
    def money(precision, scale):
        return logical("decimal", "bytes", precision=precision, scale=scale)

    versions = [
        (
            avro_record(id="int", n="int", f="float", d=money(5, 2), old="string"),
            {"n": 1, "f": 0.1, "d": Decimal("999.99"), "old": "x"},
        ),
        (
            avro_record(id="int", n="long", f="float", d=money(6, 5), new="string"),
            {"n": 2**40, "f": 0.1, "d": Decimal("1.00001"), "new": "y"},
        ),
        (avro_record(id="int", n="int", f="double", d=money(9, 0)), {"n": 3, "f": 1e300, "d": Decimal(10**8)}),
    ]
    topics = [kafka.topic() for _ in versions]
    for id, (topic, (schema, value)) in enumerate(zip(topics, versions, strict=True)):
        kafka.produce(topic, keyed({"id": id, **value}, encode=registry.avro(schema)))
    for sidecar in [penstock.run(table_pipe(topic, postgres, table="s.t"), until_end=True) for topic in topics]:
        sidecar.finish()

    types = {
        "id": "integer",
        "n": "bigint",
        "f": "double precision",
        "d": "numeric(14,5)",
        "old": "text",
        "new": "text",
    }
    assert postgres.columns("s.t") == types
    assert postgres.rows("s.t", "id") == [
        {"id": id, "old": None, "new": None, **value} for id, (_, value) in enumerate(versions)
    ]


@dialects
def test_without_ddl_status_gives_the_statements_to_run(penstock, kafka, registry, postgres, topic, dead, dialect):
    kafka.produce(topic, keyed({"id": 1}, encode=registry.avro(avro_record(id="int"))))
    sidecar = penstock.run(table_pipe(topic, postgres, dialect, dead, ddl="None", table="s.t"))
    fix = sidecar.stuck("Misconfiguration", reason="TableMissing")["fix"]
    assert postgres.query("SELECT 1 FROM pg_namespace WHERE nspname = 's'") == []
    postgres.execute(fix.removeprefix("run: "))
    eventually(lambda: postgres.rows("s.t"))

    kafka.produce(topic, keyed({"id": 2, "n": 7}, encode=registry.avro(avro_record(id="int", n="int"))))
    fix = sidecar.stuck("Misconfiguration", reason="TableOutdated")["fix"]
    assert list(postgres.columns("s.t")) == ["id"]
    postgres.execute(fix.removeprefix("run: "))
    kafka.wait_until_committed(sidecar.group, topic)
    assert (column(postgres, "n", "s.t"), letters(kafka, dead)) == ([None, 7], {})


def test_a_view_that_blocks_a_wider_column_holds_the_pipe(penstock, kafka, registry, postgres, topic, dead):
    postgres.execute(f"CREATE TABLE {TABLE} (id int PRIMARY KEY, n int); CREATE VIEW v AS SELECT n FROM {TABLE}")
    kafka.produce(topic, keyed({"id": 1, "n": 2**40}, encode=registry.avro(avro_record(id="int", n="long"))))
    sidecar = penstock.run(table_pipe(topic, postgres, dead=dead))
    cause = sidecar.stuck("Misconfiguration", about="view")
    assert 'ALTER COLUMN "n" TYPE bigint' in cause["fix"]
    postgres.execute("DROP VIEW v")
    kafka.wait_until_committed(sidecar.group, topic)
    assert column(postgres, "n") == [2**40]


def test_a_table_with_no_primary_key_holds_an_upsert(penstock, kafka, postgres, topic, dead):
    postgres.execute(f"CREATE TABLE {TABLE} (id int)")
    kafka.produce(topic, keyed({"id": 1}, {"id": 1}))
    sidecar = penstock.run(table_pipe(topic, postgres, dead=dead))
    postgres.execute(sidecar.stuck("Misconfiguration", about="no primary key")["fix"].split("run: ")[1])
    kafka.wait_until_committed(sidecar.group, topic)
    assert column(postgres, "id") == [1]


def test_deletes_before_the_first_row_need_no_table(penstock, kafka, postgres, topic):
    kafka.produce(topic, [Record(None, key={"id": 1})])
    penstock.run_to_end(table_pipe(topic, postgres))
    assert postgres.columns(TABLE) == {}


@dialects
def test_an_append_has_the_position_of_each_record(penstock, kafka, registry, postgres, topic, dialect):
    encode, time = registry.avro(avro_record(n="int")), 1_769_850_000_123
    kafka.produce(
        topic, [Record(encode({"n": 1}), key="a", timestamp=time), Record(None, key={"id": 1}, timestamp=time)]
    )
    penstock.run_to_end(table_pipe(topic, postgres, dialect, mode="Append"))
    shared = {"_topic": topic, "_partition": 0, "_timestamp": datetime.datetime(2026, 1, 31, 9, 0, 0, 123000, UTC)}
    rows = postgres.rows(TABLE, "_offset")
    assert json.loads(rows[1].pop("_key")) == {"id": 1}
    assert rows == [
        {"n": 1, "_key": "a", "_offset": 0, "_deleted": False, **shared},
        {"n": None, "_offset": 1, "_deleted": True, **shared},
    ]

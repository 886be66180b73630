"""With `pathExpression`, one Pipe lands many tables, each under a root of its own."""

import json
from collections import Counter
from urllib.parse import unquote

import pyarrow.parquet
import pytest
from lake_runs import COPY, Run
from lakes import Folder

from harness import Record, eventually, pipe
from harness.commits import last_bookmark

HOSTILE = [
    "_staging",
    "_manifest",
    "manifest",
    ".hidden",
    "a/b",
    "/etc",
    "a\\b",
    "dt=1",
    "end.",
    "%2E%2E",
    "a\0b",
    "ñ #1",
]


def enveloped(**fields):
    """As Connect's JsonConverter writes it, with its schema."""
    types = [{"field": name, "type": "int64" if isinstance(value, int) else "string"} for name, value in fields.items()]
    return {"schema": {"type": "struct", "fields": types}, "payload": fields}


def test_each_table_has_its_own_columns_and_so_have_its_tombstones(penstock, kafka, folder):
    topic = kafka.topic()
    orders, people = enveloped(total=5), enveloped(name="Ann")
    days = [("orders", orders, 1), ("people", people, 1), ("orders", None, 2), ("people", None, 3)]
    kafka.produce(topic, [Record(value, key=key, timestamp=day * 86_400_000) for key, value, day in days])
    source = {"value": {"unwrap": "ConnectJson"}}

    penstock.run_to_end(pipe(topic, folder.sink(pathExpression="'shop/' + key"), source=source))

    for table, column, value in [("orders", "total", 5), ("people", "name", "Ann")]:
        root = Folder(folder.path / "shop" / table)
        assert len(root.files()) == 2 and all(name.startswith("dt=1970-01-0") for name in root.files())
        for name in root.files():
            assert [it for it in pyarrow.parquet.read_schema(root.path / name).names if it[0] != "_"] == [column]
        assert root.query(f"select {column}, _deleted from lake order by _offset") == [(value, False), (None, True)]


def land_hostile_names(penstock, kafka, lake):
    topic, dead = kafka.topic(), kafka.topic()
    bad = ["..", "../../outside", ".", "", None, "x" * 300]
    kafka.produce(topic, [{"table": table} for table in HOSTILE + bad])
    sink = lake.sink(pathExpression="value.table", partitionByTime="None")

    penstock.run_to_end(pipe(topic, sink, deadLetter={"topic": dead}, tombstones="Skip"))

    assert Counter(json.loads(letter.value)["table"] for letter in kafka.read(dead)) == Counter(bad)
    roots = [name.rpartition("/")[0] for name in lake.files()]
    assert sorted(map(unquote, roots)) == sorted(HOSTILE)
    assert not any(root[0] in "_." or "/" in root for root in roots)
    assert lake.query("select count(*) from lake") == [(len(HOSTILE),)]
    assert lake.dataset().count_rows() == len(HOSTILE)


def test_a_name_from_a_record_is_one_visible_folder_of_the_bucket(penstock, kafka, any_bucket):
    land_hostile_names(penstock, kafka, any_bucket)


def test_a_name_from_a_record_never_leaves_a_mounted_folder(penstock, kafka, folder, tmp_path):
    land_hostile_names(penstock, kafka, folder)
    assert all(folder.path in file.parents for file in tmp_path.rglob("*.parquet"))
    assert not (tmp_path.parent / "outside").exists()


def test_a_kill_between_two_tables_of_one_publication_repeats_nothing(penstock, kafka, bucket, stall_at):
    run, link = Run(penstock, kafka, bucket), stall_at(COPY + b": [^\r]*/table-2/")
    bucket.block = "jsonLines"
    settings = {"pathExpression": "'table-' + string(value.n % 3)", "spec": {"tombstones": "Skip"}}
    run.produce(30)
    sidecar = run.start(endpoint=link.url, **settings)
    eventually(lambda: link.stalled.is_set() and bucket.published())
    run.kill(sidecar)

    run.start(until_end=True, **settings).finish()

    bucket.assert_holds_once(run.records)
    assert {name.split("/")[0] for name in bucket.files()} == {"table-0", "table-1", "table-2"}


@pytest.mark.parametrize("block", ["parquet", "jsonLines"])
def test_hundreds_of_tables_fit_the_budget_and_the_commit(penstock, kafka, bucket, link_to, block):
    """While the store is down, the sidecar must stop taking records, however small its files are."""
    tables, bucket.block = 300, block
    link = link_to(bucket.settings["endpoint"].removeprefix("http://"))
    link.cut()
    topic = kafka.topic()
    kafka.produce(topic, [{"n": n} for n in range(tables)])
    expression = "'table-' + string(value.n)"
    sink = bucket.sink(endpoint=f"http://{link.address}", pathExpression=expression, partitionByTime="None")

    sidecar = penstock.run(pipe(topic, sink, tombstones="Skip", memoryBudget="1Mi"), until_end=True)
    sidecar.stuck("Outage", sink="lake")
    taken = eventually(lambda: sidecar.metric("penstock_delivery_seconds_count", sink="lake"))
    assert taken < tables
    link.mend()
    sidecar.finish()

    assert len({name.split("/")[0] for name in bucket.files()}) == tables
    assert bucket.query("select count(*) from lake") == [(tables,)]
    assert len(json.dumps(last_bookmark(kafka, sidecar.group, topic))) < 400

"""What readers find in the files of a `jsonLines` sink."""

import json
import random
import subprocess
import zlib

import duckdb
import pyarrow
import pyarrow.json
import pytest

from harness import Record, pipe

DAY_MS = 86_400_000


@pytest.fixture
def lake(folder):
    folder.block = "jsonLines"
    return folder


def lines(lake):
    return [
        line
        for name in lake.files()
        for line in pyarrow.input_stream(lake.path / name).read().decode().split("\n")[:-1]
    ]


@pytest.mark.parametrize(("compression", "ending"), [(None, "jsonl.gz"), ("Zstd", "jsonl.zst"), ("None", "jsonl")])
def test_a_file_of_several_pieces_is_read_whole(penstock, kafka, lake, compression, ending):
    topic, chance = kafka.topic(), random.Random(1)
    values = [{"n": n, "text": f"é\n{chance.random()}" * 500} for n in range(250)]
    kafka.produce(topic, [Record(value, timestamp=DAY_MS) for value in values])

    penstock.run_to_end(pipe(topic, lake.sink(**({"compression": compression} if compression else {}))))

    [name] = lake.files()
    file = lake.path / name
    assert name.startswith("dt=1970-01-02/part-0-000000000000-") and name.endswith(f"-0.{ending}")
    assert pyarrow.json.read_json(file).to_pylist() == values
    assert duckdb.sql(f"select n, text from '{lake.path}/**/*.{ending}'").fetchall() == [
        tuple(it.values()) for it in values
    ]
    if not compression:
        subprocess.run(["gzip", "--test", file], check=True)
        first_member = zlib.decompress(file.read_bytes(), 31)
        assert [json.loads(line) for line in first_member.splitlines()] == values


def test_every_record_is_one_line_and_one_object(penstock, kafka, lake):
    topic = kafka.topic()
    pretty = b'{\r\n  "price": 1.10,\n  "big": 12345678901234567890123\n}\n'
    kafka.produce(topic, [Record(value, key="k", timestamp=DAY_MS) for value in (pretty, b"[1, 2]", None)])

    penstock.run_to_end(pipe(topic, lake.sink()))

    expected = ['{"price":1.10,"big":12345678901234567890123}', '{"value":[1,2]}', '{"_key":"k","_deleted":true}']
    assert [line.replace(" ", "") for line in lines(lake)] == expected
    assert lake.query("select count(*), count(_deleted) from lake") == [(3, 1)]


def test_a_withheld_key_is_not_in_a_tombstones_line(penstock, kafka, lake):
    topic = kafka.topic()
    kafka.produce(topic, [Record(None, key="ann@example.com")])
    penstock.run_to_end(pipe(topic, {**lake.sink(), "sendKey": False}))
    assert lines(lake) == ['{"_key":null,"_deleted":true}']


def test_no_folder_hides_a_members_value(penstock, kafka, lake):
    topic = kafka.topic()
    kafka.produce(topic, [Record({"dt": "mine", "country": "ES"}, timestamp=DAY_MS)])
    sink = lake.sink(partitionBy=[{"name": "country", "expression": "value.country"}])

    penstock.run_to_end(pipe(topic, sink, tombstones="Skip"))

    assert lake.query("select dt::text, dt_, country from lake") == [("1970-01-02", "mine", "ES")]
    assert lake.dataset().to_table().to_pylist() == [{"dt": "1970-01-02", "dt_": "mine", "country": "ES"}]


def test_files_roll_by_size(penstock, kafka, lake):
    topic, chance = kafka.topic(), random.Random(1)
    records = kafka.produce(topic, [{"n": n, "noise": chance.randbytes(2000).hex()} for n in range(200)])

    penstock.run_to_end(pipe(topic, lake.sink(maxFileSize="64Ki", partitionByTime="None")))

    sizes = [(lake.path / name).stat().st_size for name in lake.files()]
    assert len(sizes) > 2 and all(64 << 10 <= size < 128 << 10 for size in sizes[:-1])
    lake.assert_holds_once(records)

"""A lake that an engine read rightly under release 0.1.0 is still read rightly, with old and new files together."""

import shutil

import pyarrow as pa
import pyarrow.parquet
import pytest
from old_lakes import OLD_LAKES
from orders import DAY, NOON
from stored import HERE

from sinks.lakes import Bucket, Folder

RECORDED = HERE / "0.1.0/columns"


def schemas(lake):
    return [pyarrow.parquet.read_schema(lake.path / name) for name in lake.published()]


@pytest.mark.parametrize("case", OLD_LAKES)
def test_new_files_have_the_columns_of_the_old(penstock, kafka, engines, tmp_path, case):
    old, lake = OLD_LAKES[case], Folder(tmp_path / "lake")
    shutil.copytree(RECORDED / case, lake.path)

    # Readers take the first file's columns, so a new file comes before the old one and another after it.
    old.write(penstock, kafka, lake, NOON - DAY, NOON + DAY)

    first, recorded, last = schemas(lake)
    assert first == recorded == last
    for engine, rows in engines.read(lake.path, only=old.engines):
        assert [{name: row[name] for name in old.row()} for row in rows] == [old.row()] * 3, engine


@pytest.mark.parametrize("case", ["times", "case"])
def test_the_columns_outlast_the_old_files(penstock, kafka, minio, tmp_path, case):
    old, lake = OLD_LAKES[case], Bucket(minio, tmp_path)
    [name] = (recorded := Folder(RECORDED / case)).files()
    lake.put(name, (recorded.path / name).read_bytes())
    old.write(penstock, kafka, lake, NOON + DAY)
    lake.remove([name])

    old.write(penstock, kafka, lake, NOON + 2 * DAY)

    assert [pyarrow.parquet.read_schema(pa.BufferReader(lake.read(it))) for it in lake.files()] == schemas(recorded) * 2


def test_a_stated_unit_wins_and_a_damaged_file_is_passed_over(penstock, kafka, tmp_path):
    lake = Folder(tmp_path / "lake")
    shutil.copytree(RECORDED / "times", lake.path)
    damaged = {"short": b"PAR1", "long": b"\xff" * 12 + b"PAR1", "garbled": b"\xff" * 9 + b"\x08\0\0\0PAR1"}
    for name, contents in damaged.items():
        (lake.path / f"dt=2026-01-01/{name}.parquet").write_bytes(contents)

    OLD_LAKES["times"].write(penstock, kafka, lake, NOON + DAY, timestamps="Micros")

    new = pyarrow.parquet.read_schema(lake.path / lake.published()[-1])
    assert (new.field("nanos").type, new.field("opens").type) == (pa.timestamp("us", "UTC"), pa.time32("ms"))

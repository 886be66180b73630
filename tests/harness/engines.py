"""DuckDB, pyarrow and Spark, each opening a folder of Parquet files with its plainest call."""

import json
import os
import pickle
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
import pyarrow
import pyarrow.dataset
import pyarrow.parquet

from harness.process import installed

Rows = list[dict[str, Any]]


class Engines:
    """With `merge`, an engine merges the files' schemas in its own way. Spark starts when it is first needed."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._spark: subprocess.Popen[str] | None = None

    def read(
        self, folder: Path, merge: bool = False, only: Sequence[str] = ("duckdb", "pyarrow", "spark")
    ) -> Iterator[tuple[str, Rows]]:
        """Each engine's name and rows, in the order of topic and offset."""
        for name in only:
            yield name, sorted(getattr(self, name)(folder, merge), key=lambda row: (row["_topic"], row["_offset"]))

    def duckdb(self, folder: Path, merge: bool) -> Rows:
        with duckdb.connect() as database:
            options = ", union_by_name = true" if merge else ""
            return _rows(database.sql(f"from read_parquet('{folder}/**/*.parquet'{options})").to_arrow_table())

    def pyarrow(self, folder: Path, merge: bool) -> Rows:
        if not merge:
            return _rows(pyarrow.parquet.read_table(folder))
        dataset = pyarrow.dataset.dataset(folder, partitioning="hive")
        schema = pyarrow.unify_schemas([dataset.schema, *(file.physical_schema for file in dataset.get_fragments())])
        return _rows(pyarrow.dataset.dataset(folder, schema, partitioning="hive").to_table())

    def spark(self, folder: Path, merge: bool) -> Rows:
        if not self._spark:
            python = os.environ.get("PENSTOCK_TEST_SPARK_PYTHON") or installed("spark") / "bin/python"
            local = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_DIRS": str(self._scratch), "TZ": "UTC"}
            with (self._scratch / "log").open("w") as log:
                self._spark = subprocess.Popen(
                    [python, "-I", Path(__file__).with_name("spark_reader.py")],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    text=True,
                    cwd=self._scratch,
                    env={**os.environ, **local, "PYSPARK_PYTHON": str(python)},
                )
        assert self._spark.stdin and self._spark.stdout
        answer = self._scratch / "answer"
        request = json.dumps([str(folder), merge, str(answer)])
        print(request, file=self._spark.stdin, flush=True)
        # Spark repeats each request when it is done, so the answer to a test that timed out is passed over.
        assert f"{request}\n" in self._spark.stdout, (self._scratch / "log").read_text()[-3000:]
        rows: Rows | str = pickle.loads(answer.read_bytes())
        assert not isinstance(rows, str), f"Spark refused the folder: {rows[:2000]}"
        return rows

    def close(self) -> None:
        if self._spark:
            self._spark.communicate(timeout=120)


def _rows(table: Any) -> Rows:
    rows: Rows = table.to_pylist(maps_as_pydicts="strict")
    return rows

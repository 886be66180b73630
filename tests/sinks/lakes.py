"""A lake's folder or bucket, as DuckDB and pyarrow read it."""

import json
import re
import shutil
import threading
from urllib.parse import urlsplit

import duckdb
import pyarrow.dataset
import pyarrow.fs

from harness import Link, unique


class Folder:
    block = "parquet"  # Or `jsonLines`.

    def __init__(self, path):
        self.path, self.url, self.settings = path, f"file://{path}", {}

    def sink(self, **settings):
        return {"name": "lake", self.block: {"url": self.url, **self.settings, **settings}}

    def files(self):
        """Every file, staged or not."""
        return sorted(str(file.relative_to(self.path)) for file in self.path.rglob("*") if file.is_file())

    def published(self):
        return [name for name in self.files() if name.endswith((".parquet", ".jsonl", ".jsonl.gz", ".jsonl.zst"))]

    def remove(self, names):
        for name in names:
            (self.path / name).unlink()

    def dataset(self, **options):
        kind = "parquet" if self.block == "parquet" else "json"
        return pyarrow.dataset.dataset(self.path, format=kind, partitioning="hive", **options)

    def query(self, sql):
        """Runs SQL in DuckDB, where `lake` is all that is published."""
        if not self.published():
            return []
        with duckdb.connect() as database:
            database.sql("set timezone = 'UTC'")
            read, ending = ("read_parquet", "parquet") if self.block == "parquet" else ("read_json", "jsonl.gz")
            database.sql(f"create view lake as from {read}('{self.path}/**/*.{ending}', union_by_name = true)")
            return database.sql(sql).fetchall()

    def assert_holds_once(self, records):
        """Both readers see exactly these records, and nothing is left staged."""
        if self.block == "parquet":
            columns, expected = ["_partition", "_offset"], [(record.partition, record.offset) for record in records]
        else:  # A line has only the record's value.
            columns, expected = ["n"], [(json.loads(record.value)["n"],) for record in records]
        assert self.query(f"select {', '.join(columns)} from lake order by all") == sorted(expected)
        rows = self.dataset().to_table(columns).to_pylist()
        assert sorted(tuple(row.values()) for row in rows) == sorted(expected)
        assert self.files() == self.published()


class Remote(Folder):
    """DuckDB's extensions for the clouds are not in its package, so it reads a fresh download."""

    def download(self):
        shutil.rmtree(self.path, ignore_errors=True)
        self.path.mkdir()
        for name in self.files():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(self.read(name))
        return Folder(self.path)

    def dataset(self, **options):
        self.download()
        return super().dataset(**options)

    def query(self, sql):
        self.download()
        return super().query(sql)


class Bucket(Remote):
    """On S3, where pyarrow reads Parquet in place."""

    def __init__(self, minio, scratch, name="", **options):
        super().__init__(scratch / "download")
        self.client, self.name = minio.client, name or unique("lake")
        self.url, self.settings = f"s3://{self.name}/a/prefix", {"endpoint": minio.url}
        self.client.create_bucket(Bucket=self.name, **options)
        self._s3 = pyarrow.fs.S3FileSystem(endpoint_override=minio.url, region="us-east-1")

    def files(self):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name)
        return sorted(it["Key"].removeprefix("a/prefix/") for page in pages for it in page.get("Contents", []))

    def read(self, name):
        return self.client.get_object(Bucket=self.name, Key=f"a/prefix/{name}")["Body"].read()

    def put(self, name, contents):
        self.client.put_object(Bucket=self.name, Key=f"a/prefix/{name}", Body=contents)

    def remove(self, names):
        for name in names:
            self.client.delete_object(Bucket=self.name, Key=f"a/prefix/{name}")

    def dataset(self, **options):
        if self.block != "parquet":
            return super().dataset(**options)
        return pyarrow.dataset.dataset(f"{self.name}/a/prefix", filesystem=self._s3, partitioning="hive", **options)


class StallingLink(Link):
    """Lets a request in which the pattern `sign` is found through but for its last byte, until `release`."""

    def __init__(self, url, host, sign):
        self.sign, self.stalled, self._released = sign, threading.Event(), threading.Event()
        super().__init__(urlsplit(url).netloc, host)
        self.url = f"http://{self.address}{urlsplit(url).path}"

    def release(self):
        self._released.set()

    def _requests(self, client):
        for piece in super()._requests(client):
            if re.search(self.sign, piece) and not self._released.is_set():
                yield piece[:-1]
                self.stalled.set()
                self._released.wait()
                piece = piece[-1:]
            yield piece

"""A Parquet sink's folder or bucket, as DuckDB and pyarrow read it."""

import shutil
import threading

import duckdb
import pyarrow.dataset
import pyarrow.fs

from harness import Link, unique


class Folder:
    def __init__(self, path):
        self.path, self.url, self.settings = path, f"file://{path}", {}

    def sink(self, **settings):
        return {"name": "lake", "parquet": {"url": self.url, **self.settings, **settings}}

    def files(self):
        """Every file, staged or not."""
        return sorted(str(file.relative_to(self.path)) for file in self.path.rglob("*") if file.is_file())

    def published(self):
        return [name for name in self.files() if name.endswith(".parquet")]

    def remove(self, names):
        for name in names:
            (self.path / name).unlink()

    def dataset(self, **options):
        return pyarrow.dataset.dataset(self.path, partitioning="hive", **options)

    def query(self, sql):
        """Runs SQL in DuckDB, where `lake` is all that is published."""
        if not self.published():
            return []
        with duckdb.connect() as database:
            database.sql("set timezone = 'UTC'")
            database.sql(f"create view lake as from read_parquet('{self.path}/**/*.parquet', union_by_name = true)")
            return database.sql(sql).fetchall()

    def assert_holds_once(self, records):
        """Both readers see exactly these records, and nothing is left staged."""
        expected = sorted((record.partition, record.offset) for record in records)
        assert self.query("select _partition, _offset from lake order by all") == expected
        rows = self.dataset().to_table(["_partition", "_offset"]).to_pylist()
        assert sorted((row["_partition"], row["_offset"]) for row in rows) == expected
        assert self.files() == self.published()


class Bucket(Folder):
    """pyarrow reads it in place. DuckDB's S3 extension is not in its package, so it reads a fresh download."""

    def __init__(self, minio, scratch, name=""):
        super().__init__(scratch / "download")
        self.client, self.name = minio.client, name or unique("lake")
        self.url, self.settings = f"s3://{self.name}/a/prefix", {"endpoint": minio.url}
        self.client.create_bucket(Bucket=self.name)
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
        return pyarrow.dataset.dataset(f"{self.name}/a/prefix", filesystem=self._s3, partitioning="hive", **options)

    def query(self, sql):
        shutil.rmtree(self.path, ignore_errors=True)
        for name in self.files():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(self.read(name))
        return super().query(sql)


class StallingLink(Link):
    """Lets a request that holds `sign` through but for its last byte, until `release`."""

    def __init__(self, url, host, sign):
        self.sign, self.stalled, self._released = sign, threading.Event(), threading.Event()
        super().__init__(url.removeprefix("http://"), host)
        self.url = f"http://{self.address}"

    def release(self):
        self._released.set()

    def _requests(self, client):
        for piece in super()._requests(client):
            if self.sign in piece and not self._released.is_set():
                yield piece[:-1]
                self.stalled.set()
                self._released.wait()
                piece = piece[-1:]
            yield piece

import json

from lakes import Bucket

from harness import unique
from targets.base import Delivery, Target


class ParquetOnMinio(Target):
    def __init__(self, request):
        super().__init__(request)
        minio = self.fixture("minio")
        self.bucket, self.endpoint = Bucket(minio, self.fixture("tmp_path")), self.linked(minio.url)
        self.registry = self.fixture("registry")
        self.fixture("penstock").registry = self.registry.url

    def sink(self):
        return {"parquet": {"url": self.bucket.url, "endpoint": self.endpoint, "maxFileAge": "200ms"}}

    def delivered(self):
        rows = self.bucket.query("select _key, value from lake order by _partition, _offset")
        return [Delivery(key, value and json.loads(value)) for key, value in rows]

    def untakeable(self):
        """Its schema promises an integer."""
        schema = {"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"n": {"type": "integer"}}}
        return b"\0" + self.registry.register(unique("subject"), schema, "JSON").to_bytes(4) + b'{"n": true}'

    def spoil(self):
        self.bucket.client.delete_bucket(Bucket=self.bucket.name)
        return "parquet.url"

    def repair(self):
        self.bucket.client.create_bucket(Bucket=self.bucket.name)

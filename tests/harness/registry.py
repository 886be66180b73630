"""A test's view of a schema registry, through Confluent's API."""

import io
import json
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import quote

import fastavro
import requests

from harness.process import unique


class Registry:
    def __init__(self, url: str) -> None:
        self.url = url

    def call(self, method: str, path: str, body: Any = None) -> Any:
        response = requests.request(method, self.url + path, json=body, timeout=60)
        assert response.ok, f"{method} {path}: {response.status_code} {response.text}"
        return response.json()

    def register(self, subject: str, schema: Any, kind: str = "AVRO", references: Sequence[Any] = ()) -> int:
        """Returns the id of a schema, given as text or as parsed JSON."""
        text = schema if isinstance(schema, str) else json.dumps(schema)
        body = {"schema": text, "schemaType": kind, "references": list(references)}
        return int(self.call("POST", f"/subjects/{quote(subject, safe='')}/versions", body)["id"])

    def avro(self, schema: Any, subject: str = "") -> Callable[[Any], bytes]:
        """Registers an Avro schema, and returns a function that writes a framed value with it."""
        frame = b"\0" + self.register(subject or unique("subject"), schema).to_bytes(4, "big")
        parsed = fastavro.parse_schema(schema)

        def encode(value: Any) -> bytes:
            out = io.BytesIO()
            fastavro.schemaless_writer(out, parsed, value)
            return frame + out.getvalue()

        return encode

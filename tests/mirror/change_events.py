"""Debezium's records in plain JSON, and an OpenSearch index to send them to."""

import json
from decimal import Decimal

import requests

from harness import Record, pipe, unique

UNCHANGED = "__debezium_unavailable_value"
SOURCE = {"table": "users", "ts_ms": 1_769_850_000_123, "lsn": 42}


def event(op, row, before=None):
    key = {"id": (row or before)["id"]}
    return Record({"before": before, "after": row, "source": SOURCE, "op": op, "ts_ms": 1}, key=key)


def insert(id, **columns):
    return event("c", {"id": id, **columns})


def update(id, **columns):
    return event("u", {"id": id, **columns})


def delete(id, **before):
    """The event, and the tombstone that follows it."""
    return [event("d", None, {"id": id, **before}), Record(None, key={"id": id})]


def of_changes(topics, *sinks, **spec):
    return pipe(topics, *sinks, source={"value": {"unwrap": "Debezium"}}, **spec)


def letters(kafka, topic):
    """The offset that each dead letter had, the sinks that missed it, and why."""
    fields = ("penstock.offset", "penstock.sinks", "penstock.error")
    return sorted((int(offset), *rest) for offset, *rest in (map(it.header, fields) for it in kafka.read(topic)))


class SearchIndex:
    """It takes any document, unless its field `n` is not a number."""

    def __init__(self, cluster, name=""):
        self.cluster, self.name = cluster, name or unique("index")
        mappings = {"dynamic": False, "properties": {"n": {"type": "long"}}}
        self.call("PUT", "", {"settings": {"number_of_replicas": 0}, "mappings": mappings})

    def call(self, method, path, body=None):
        response = requests.request(method, f"{self.cluster}/{self.name}{path}", json=body, timeout=120)
        assert response.ok, response.text
        return json.loads(response.text, parse_float=Decimal)

    def sink(self, name="search", when=None, **settings):
        sink = {"name": name, "elasticsearch": {"url": self.cluster, "index": self.name, **settings}}
        return sink | ({"when": when} if when else {})

    def documents(self):
        """By id, with every digit of each number."""
        hits = self.call("POST", "/_refresh") and self.call("GET", "/_search?size=10000")["hits"]["hits"]
        return {hit["_id"]: hit["_source"] for hit in hits}

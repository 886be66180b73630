"""The records of every case. They carry their schema, so that Parquet has typed columns with no registry."""

from harness import Record

NOON, DAY = 1_767_268_800_000, 86_400_000  # 2026-01-01T12:00:00Z
FIELDS = [
    {"field": "n", "type": "int32"},
    {"field": "country", "type": "string"},
    {"field": "placed", "type": "int64", "name": "org.apache.kafka.connect.data.Timestamp"},
    {"field": "tags", "type": "array", "items": {"type": "string"}},
]


def order(n):
    """Even and odd orders are a day apart, so that a publication has two files."""
    payload = {"n": n, "country": "ES", "placed": NOON, "tags": ["new"]}
    value = {"schema": {"type": "struct", "fields": FIELDS}, "payload": payload}
    return Record(value, key=f"order-{n}", headers=[("trace", str(n))], timestamp=NOON + n % 2 * DAY)

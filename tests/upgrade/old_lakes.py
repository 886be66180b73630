"""Lakes with the columns that release 0.1.0 gave another name or type, and the engines that read each rightly then."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, time
from decimal import Decimal

from orders import NOON

from harness import Record, pipe, unique

AT = datetime(2026, 1, 1, 12, tzinfo=UTC)


@dataclass
class OldLake:
    engines: list
    # Each column's Connect type, its value in a record, and its value for a reader.
    columns: dict
    unwrap: str = "ConnectJson"
    parquet: dict = field(default_factory=dict)
    rules: dict = field(default_factory=dict)
    computed: dict = field(default_factory=dict)

    def row(self):
        return {name: column[2] for name, column in self.columns.items()} | self.computed

    def write(self, penstock, kafka, lake, *timestamps, **settings):
        """Adds a record at each timestamp, through a new Pipe."""
        fields = [{"field": name, **column[0]} for name, column in self.columns.items()]
        schema = {"type": "struct", "fields": fields}
        payload = {name: column[1] for name, column in self.columns.items()}
        if self.unwrap == "Debezium":
            schema = {"type": "struct", "fields": [{"field": "after", **schema}]}
            payload = {"op": "c", "after": payload}
        topic = kafka.topic(name=unique("old-lake"), config={"retention.ms": "-1"})
        kafka.produce(topic, [Record({"schema": schema, "payload": payload}, timestamp=it) for it in timestamps])
        sink, source = lake.sink(**self.parquet, **settings), {"value": {"unwrap": self.unwrap}}
        penstock.run_to_end(pipe(topic, sink, source=source, tombstones="Skip", **self.rules))


def debezium(kind, name):
    return {"type": kind, "name": f"io.debezium.time.{name}"}


def decimal(**parameters):
    return {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": parameters}


OLD_LAKES = {
    "debezium": OldLake(
        ["duckdb", "pyarrow", "spark"],
        {
            "zoned": (debezium("string", "ZonedTimestamp"), "2026-01-01T12:00:00Z", "2026-01-01T12:00:00Z"),
            "millis": (debezium("int64", "Timestamp"), NOON, AT),
            "micros": (debezium("int64", "MicroTimestamp"), NOON * 1000, AT),
            "log": ({"type": "array", "items": debezium("int64", "MicroTimestamp")}, [NOON * 1000], [AT]),
        },
        unwrap="Debezium",
    ),
    "decimals": OldLake(
        ["duckdb", "pyarrow", "spark"],
        {
            "price": (decimal(scale="2"), "BNI=", Decimal("12.34")),
            "wide": (decimal(scale="2", **{"connect.decimal.precision": "60"}), "BNI=", "12.34"),
        },
        rules={"map": [{"set": {"twice": "value.price * 2"}}]},
        computed={"twice": "24.68"},
    ),
    "times": OldLake(
        ["duckdb", "pyarrow"],
        {
            "nanos": (debezium("int64", "NanoTimestamp"), NOON * 10**6, AT),
            "opens": (debezium("int32", "Time"), 1000, time(0, 0, 1)),
            "closes": (debezium("int64", "MicroTime"), 1, time(0, 0, 0, 1)),
        },
    ),
    "case": OldLake(["pyarrow"], {"e": ({"type": "int32"}, 1, 1), "E": ({"type": "int32"}, 2, 2)}),
    "folder": OldLake(
        ["duckdb", "spark"],
        {"country": ({"type": "string"}, "ES", "ES")},
        parquet={"partitionBy": [{"name": "country", "expression": "value.country"}]},
    ),
}

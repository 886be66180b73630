"""The benchmark for tables: flat rows with distinct keys, a PostgreSQL server of its own, and Debezium's JDBC sink."""

import itertools
import random
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import Registry, free_port, unique
from harness.debezium import avro
from harness.postgres import Database, PostgresServer
from harness.process import CACHE
from workload import Workload, events

JDBC = CACHE / "jdbc"
# Each partition has a range of ids, so the highest in each range says how many rows have arrived.
IDS_OF_A_PARTITION = 10**9
TEXT = ["null", "string"]
FIELDS: dict[str, Any] = {
    "id": "long",
    "occurred_at": {"type": "long", "logicalType": "timestamp-millis"},
    "kind": "string",
    "user_id": ["null", "long"],
    "session": "string",
    "url": "string",
    "referrer": TEXT,
    "city": TEXT,
    "mobile": "boolean",
    "width": "int",
    "lat": "double",
    "cents": "long",
}


def _schema(name: str, fields: dict[str, Any]) -> Any:
    return {"type": "record", "name": name, "fields": [{"name": it, "type": kind} for it, kind in fields.items()]}


@dataclass(frozen=True)
class Rows(Workload):
    """The page events with their nesting left out, since the peer takes none. No key comes twice."""

    @property
    def topic(self) -> str:
        return f"bench-rows-{self.records}"

    def placed_messages(self, registry: Registry) -> Iterator[tuple[Any, bytes, int]]:
        key = registry.avro(_schema("Key", {"id": "long"}), f"{self.topic}-key")
        value = registry.avro(_schema("Row", FIELDS), f"{self.topic}-value")
        chance = random.Random(3)
        for number, event in enumerate(itertools.islice(itertools.cycle(events()), self.records)):
            place, partition = divmod(number, self.partitions)
            row = {**event, **event["device"], **event["place"], "cents": chance.randrange(100_000)}
            row["id"] = partition * IDS_OF_A_PARTITION + place + 1
            yield key(row), value(row), partition


class Table:
    """On a server that syncs its commits, as one in production does."""

    def __init__(self, parent: Path, rows: Rows) -> None:
        parent.chmod(0o711)  # The server may run as another user.
        settings = {"fsync": "on", "shared_buffers": "256MB", "max_wal_size": "4GB"}
        self._server, self._rows = PostgresServer(parent / unique("postgres"), "127.0.0.1", settings), rows
        self.database = Database(self._server.url)
        self._connection = self.database.connect()

    def arrived(self) -> int:
        if not self._one("SELECT to_regclass('events') AS it"):
            return 0
        highest = "SELECT max(id) - first FROM events WHERE id > first AND id < first + {0}"
        statement = f"SELECT sum(({highest})) AS it FROM generate_series(0::bigint, {{1}}, {{0}}) AS first"
        last = (self._rows.partitions - 1) * IDS_OF_A_PARTITION
        return int(self._one(statement.format(IDS_OF_A_PARTITION, last)) or 0)

    def close(self) -> None:
        count = self._one("SELECT count(session) AS it FROM events")
        self._connection.close()
        self._server.stop(crash=True)
        shutil.rmtree(self._server.folder)
        if count != self._rows.records:
            raise SystemExit(f"{count:,} rows arrived, of {self._rows.records:,}")

    def _one(self, statement: str) -> Any:
        return self._connection.execute(statement.encode()).fetchall()[0]["it"]


def jdbc_command(folder: Path, kafka: str, registry: Registry, topic: str, table: Table) -> list[str | Path]:
    """One task, with ten times its default batch, and the driver's rewriting of batches, which is off by default."""
    converters = {
        f"{part}.converter.{setting}".rstrip("."): value
        for part in ("key", "value")
        for setting, value in avro(registry.url).items()
    }
    worker = {
        "bootstrap.servers": kafka,
        "listeners": f"http://127.0.0.1:{free_port()}",
        "offset.storage.file.filename": folder / unique("offsets"),
        "plugin.discovery": "service_load",
        "consumer.max.poll.records": 5000,
        **converters,
    }
    connector = {
        "name": unique("jdbc"),
        "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
        "topics": topic,
        "connection.url": f"jdbc:postgresql://{table.database.address}/postgres?reWriteBatchedInserts=true",
        "connection.username": "postgres",
        "connection.password": "unused",
        "collection.name.format": "events",
        "insert.mode": "upsert",
        "primary.key.mode": "record_key",
        "delete.enabled": "true",
        "schema.evolution": "basic",
        "batch.size": 5000,
    }
    files = [folder / unique(name) for name in ("worker", "connector")]
    for file, settings in zip(files, (worker, connector), strict=True):
        file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    main = ["-cp", f"{JDBC}/lib/*", "org.apache.kafka.connect.cli.ConnectStandalone"]
    return ["java", "-Xmx512m", "-XX:+UseParallelGC", *main, *files]

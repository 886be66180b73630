"""Real Debezium on a Kafka Connect worker, which reads the log of a PostgreSQL server."""

from collections.abc import Mapping
from pathlib import Path

import requests

from harness.postgres import Database
from harness.process import Server, free_port, installed, java, unique
from harness.waiting import eventually

JSON = {"": "org.apache.kafka.connect.json.JsonConverter", "replace.null.with.default": "false"}
BARE_JSON = {**JSON, "schemas.enable": "false"}


def avro(registry: str) -> dict[str, str]:
    """Apicurio's converter, in Confluent's framing. `registry` is the URL of that server's Confluent API."""
    settings = {
        "url": registry.split("/apis/")[0] + "/apis/registry/v2",
        "auto-register": "true",
        "headers.enabled": "false",
        "as-confluent": "true",
        "use-id": "contentId",
    }
    return {
        "": "io.apicurio.registry.utils.converter.AvroConverter",
        **{f"apicurio.registry.{name}": value for name, value in settings.items()},
    }


class Debezium:
    """A worker, to which tests add connectors."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._connectors: list[str] = []

    @staticmethod
    def start(folder: Path, host: str, kafka: str) -> str:
        url = f"http://{host}:{free_port(host)}"
        settings = {
            "bootstrap.servers": kafka,
            "listeners": url,
            "key.converter": JSON[""],
            "value.converter": JSON[""],
            "offset.storage.file.filename": folder / "offsets",
            "plugin.discovery": "service_load",
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "worker.properties").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        options = ["-Duser.timezone=UTC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        main = ["-cp", f"{installed('debezium')}/lib/*", "org.apache.kafka.connect.cli.ConnectStandalone"]
        server = Server(folder, java("512m", *options, *main, "worker.properties"))
        server.wait_until(lambda: requests.get(f"{url}/connectors", timeout=60).ok)
        return url

    def connect(
        self, database: Database, converter: Mapping[str, str], settings: Mapping[str, str] | None = None
    ) -> str:
        """Takes a snapshot of every table, and then follows the log. Returns the prefix of the topics."""
        name = unique("source").replace("-", "_")
        config = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": database.host,
            "database.port": str(database.port),
            "database.user": "postgres",
            "database.dbname": database.name,
            "plugin.name": "pgoutput",
            "slot.name": name,
            "slot.drop.on.stop": "true",
            "publication.name": name,
            "topic.prefix": name,
            "topic.creation.default.partitions": "2",
            "topic.creation.default.replication.factor": "1",
            "poll.interval.ms": "50",
            **{
                f"{part}.converter.{setting}".rstrip("."): value
                for part in ("key", "value")
                for setting, value in converter.items()
            },
            **(settings or {}),
        }
        reply = requests.put(f"{self.url}/connectors/{name}/config", json=config, timeout=120)
        assert reply.ok, reply.text
        self._connectors.append(name)

        def is_streaming() -> bool:
            self.check(name)
            # A slot is also active while it is being made, which is before the snapshot.
            statement = """SELECT 1 FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid
                           WHERE slot_name = %s AND state IN ('catchup', 'streaming')"""
            return bool(database.query(statement, [name]))

        eventually(is_streaming, "Debezium follows the log")
        return name

    def check(self, name: str) -> None:
        """Fails at once, with Java's stack trace, if the connector has."""
        status = requests.get(f"{self.url}/connectors/{name}/status", timeout=60).json()
        for task in status.get("tasks", []):
            if task["state"] == "FAILED":
                raise RuntimeError(task["trace"][:4000])

    def disconnect(self) -> None:
        for name in self._connectors:
            requests.delete(f"{self.url}/connectors/{name}", timeout=120)

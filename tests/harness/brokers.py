"""Starts Apache Kafka: one broker, three, or one with every kind of authentication."""

import base64
import socket
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.certificates import Authority
from harness.kafka import Kafka
from harness.process import Server, free_port, installed, java
from harness.waiting import eventually

# Small and quick to react, so that tests wait for little.
SETTINGS = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "broker.heartbeat.interval.ms": 1000,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "group.consumer.heartbeat.interval.ms": 500,
    "group.consumer.min.heartbeat.interval.ms": 500,
    "group.consumer.min.session.timeout.ms": 10_000,
    "leader.imbalance.check.interval.seconds": 1,
    "log.cleaner.backoff.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.index.size.max.bytes": 1 << 20,
    "log.retention.ms": -1,
    "num.io.threads": 2,
    "num.network.threads": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.min.isr": 1,
}


class Brokers(Kafka):
    """A cluster of this test run's own. Its brokers are numbered from 1, and can be killed and started again."""

    def __init__(
        self,
        folder: Path,
        host: str = "127.0.0.1",
        count: int = 1,
        listeners: Mapping[str, tuple[str, str]] | None = None,
        settings: Mapping[str, object] | None = None,
        format_arguments: Sequence[str] = (),
    ) -> None:
        """`listeners` gives a single broker more of them: the protocol and address of each, by name."""
        self._folder, self._host, self._jars = folder, host, installed("kafka") / "lib/*"
        self._ports = {node: free_port(host) for node in range(1, count + 1)}
        controllers = {node: f"{host}:{free_port(host)}" for node in self._ports}
        cluster_id = "A" + base64.urlsafe_b64encode(uuid.uuid4().bytes).decode()[1:22]
        for node, port in self._ports.items():
            own = {"PLAINTEXT": ("PLAINTEXT", f"{host}:{port}"), "CONTROLLER": ("PLAINTEXT", controllers[node])}
            own.update(listeners or {})
            properties = {
                **SETTINGS,
                "node.id": node,
                "log.dirs": folder / f"{node}/data",
                "listeners": ",".join(f"{name}://{address}" for name, (_, address) in own.items()),
                "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, (kind, _) in own.items()),
                "controller.quorum.voters": ",".join(f"{n}@{address}" for n, address in controllers.items()),
                # A broker that is killed is soon given up on. A lone one that is merely slow never is.
                "broker.session.timeout.ms": 6000 if count > 1 else 600_000,
                "offsets.topic.replication.factor": count,
                "transaction.state.log.replication.factor": count,
                "share.coordinator.state.topic.replication.factor": count,
                **(settings or {}),
            }
            file = folder / f"{node}/server.properties"
            file.parent.mkdir(parents=True)
            file.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
            storage = self._java("kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", file, *format_arguments)
            formatted = subprocess.run(storage, capture_output=True, text=True)
            assert formatted.returncode == 0, formatted.stdout + formatted.stderr
        super().__init__(",".join(f"{host}:{port}" for port in self._ports.values()))
        self._servers: dict[int, Server] = {}
        self.start()

    def kill(self, node: int) -> None:
        self._servers.pop(node).kill()

    def start(self) -> None:
        """Starts every broker that is not running, and waits until all of them serve."""
        for node in self._ports.keys() - self._servers.keys():
            self._servers[node] = Server(self._folder / str(node), self._java("kafka.Kafka", "server.properties"))
        for node, server in self._servers.items():
            server.wait_until(lambda node=node: self._listens(node))  # type: ignore[misc]
        eventually(lambda: len(self.admin.list_topics(timeout=120).brokers) == len(self._ports))

    def stop(self) -> None:
        for node in list(self._servers):
            self.kill(node)

    def _listens(self, node: int) -> bool:
        with socket.create_connection((self._host, self._ports[node])):
            return True

    def _java(self, *arguments: str | Path) -> list[str | Path]:
        return java("512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", self._jars, *arguments)


class SecureBroker(Brokers):
    """One broker. `address` is its open listener, for the test's own use; the others need `authority`'s trust.

    `tls`, `mutual_tls`, `sasl_tls` and `sasl_plaintext` are addresses. Both SASL listeners take PLAIN and SCRAM
    with `username` and `password`, and OAUTHBEARER with an unsigned JWT that has `sub` and `exp`.
    """

    username = "penstock"
    password = "correct-horse-battery"

    def __init__(self, folder: Path, host: str = "127.0.0.1") -> None:
        self.authority = Authority(folder)
        self.tls, self.mutual_tls, self.sasl_tls, self.sasl_plaintext = (f"{host}:{free_port(host)}" for _ in range(4))
        identity, keystore = self.authority.issue("broker", host), folder / "keystore.pem"
        keystore.write_text(identity.key.read_text() + identity.certificate.read_text())
        logins = {
            "PLAIN": f'plain.PlainLoginModule required user_{self.username}="{self.password}"',
            "SCRAM-SHA-256": "scram.ScramLoginModule required",
            "SCRAM-SHA-512": "scram.ScramLoginModule required",
            "OAUTHBEARER": 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"',
        }
        settings: dict[str, object] = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.authority.certificate,
            "listener.name.mutual.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": ",".join(logins),
        }
        for listener in ("sasl_ssl", "sasl_plaintext"):
            for mechanism, login in logins.items():
                name = f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config"
                settings[name] = f"org.apache.kafka.common.security.{login};"
        listeners = {
            "SSL": ("SSL", self.tls),
            "MUTUAL": ("SSL", self.mutual_tls),
            "SASL_SSL": ("SASL_SSL", self.sasl_tls),
            "SASL_PLAINTEXT": ("SASL_PLAINTEXT", self.sasl_plaintext),
        }
        users = [f"--add-scram=SCRAM-SHA-{bits}=[name={self.username},password={self.password}]" for bits in (256, 512)]
        super().__init__(folder, host, 1, listeners, settings, users)

"""Runs an Ingest, and talks to it as apps do."""

import json
import socket
import ssl
from collections.abc import Iterator
from typing import Any

import requests

from harness.penstock import Manifest, Penstock
from harness.process import free_port, unique
from harness.waiting import PATIENCE, eventually


def ingest(*topics: Any, name: str = "", **spec: Any) -> Manifest:
    """An anonymous Ingest with a unique name, which serves TCP too. A topic may be given by its name alone."""
    listed = [{"name": topic} if isinstance(topic, str) else topic for topic in topics]
    return {
        "apiVersion": "penstock.dev/v1alpha1",
        "kind": "Ingest",
        "metadata": {"name": name or unique("ingest"), "namespace": "test"},
        "spec": {"auth": {"anonymous": True}, "tcp": {}, "topics": listed, **spec},
    }


def connect(address: str, timeout: float = PATIENCE) -> socket.socket:
    host, port = address.rsplit(":", 1)
    return socket.create_connection((host, int(port)), timeout)


def ndjson(records: Any) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()


class Lines:
    """One connection to an Ingest's TCP port."""

    def __init__(
        self, address: str, first: Any = None, tls: ssl.SSLContext | None = None, timeout: float = PATIENCE
    ) -> None:
        self.socket = connect(address, timeout)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname=address.rsplit(":", 1)[0])
        self._answers = self.socket.makefile("rb")
        if first:
            self.send(first)

    def send(self, *records: Any) -> None:
        self.socket.sendall(ndjson(records))

    def answers(self) -> Iterator[Any]:
        return (json.loads(line) for line in self._answers)

    def wait_for_ack(self, count: int) -> None:
        for answer in self.answers():
            assert answer.keys() == {"ack"} and answer["ack"] <= count, answer
            if answer["ack"] == count:
                return
        raise AssertionError(f"the connection ended before record {count} was acknowledged")

    def finish(self) -> list[Any]:
        """Ends the stream, and returns the answers that were still to come."""
        self.socket.shutdown(socket.SHUT_WR)
        return list(self.answers())

    def close(self) -> None:
        self._answers.close()
        self.socket.close()


class Ingest:
    """One `penstock run` of an Ingest. `process` has its status, metrics and log."""

    def __init__(self, penstock: Penstock, manifest: Manifest, *beside: Manifest, **options: Any) -> None:
        self.http, self.tcp = (f"127.0.0.1:{free_port()}" for _ in range(2))
        self.url = f"{'https' if 'tls' in manifest['spec'] else 'http'}://{self.http}"
        flags = ["--ingest-http", self.http, *(["--ingest-tcp", self.tcp] if "tcp" in manifest["spec"] else [])]
        self.process = penstock.run(manifest, *beside, arguments=[*flags, *options.pop("arguments", [])], **options)
        self.process.get("/healthz")

    def try_post(self, topic: str, body: Any, **options: Any) -> requests.Response:
        """Bytes and iterators are sent as they are, and anything else as JSON."""
        content = {"data" if isinstance(body, bytes | Iterator) else "json": body}
        return requests.post(f"{self.url}/topics/{topic}", timeout=PATIENCE, **content, **options)

    def post(self, topic: str, body: Any, **options: Any) -> requests.Response:
        """Posts again after a 503, which a slow machine may cause at any time."""

        def answer() -> list[requests.Response]:
            response = self.try_post(topic, body, **options)
            assert response.status_code != 503, response.text
            return [response]

        return eventually(answer, "the Ingest takes or refuses the request")[0]

    def lines(self, topic: str, tls: ssl.SSLContext | None = None, **first: str) -> Lines:
        return Lines(self.tcp, {"topic": topic, **first}, tls)

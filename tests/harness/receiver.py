"""An HTTP server that notes every request and answers as the test says."""

import contextlib
import gzip
import json
import socket
import socketserver
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from requests.structures import CaseInsensitiveDict

from harness.waiting import PATIENCE, eventually


@dataclass(frozen=True)
class Reply:
    """A body that is not bytes is sent as JSON. With `lost`, the status stands but the client never hears it."""

    status: int = 200
    body: Any = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    lost: bool = False


HANG_UP = Reply(0, lost=True)


@dataclass(eq=False)
class Request:
    """`arrived` and `answered` are `time.monotonic()`. Until it is answered, `status` is 0."""

    method: str
    path: str
    headers: CaseInsensitiveDict[str]
    body: bytes
    client_certificate: Any
    arrived: float
    answered: float = 0
    status: int = 0

    @cached_property
    def text(self) -> str:
        return (gzip.decompress(self.body) if self.headers.get("Content-Encoding") == "gzip" else self.body).decode()

    def json(self) -> Any:
        return json.loads(self.text)

    @cached_property
    def records(self) -> list[Any]:
        """The records in a Pipe's request: one, a JSON array of them, or one a line."""
        if "Kafka-Offset" in self.headers:
            return [self.json()]
        if "ndjson" in self.headers.get("Content-Type", ""):
            return [json.loads(line) for line in self.text.split("\n") if line]
        return list(self.json())


Answer = Callable[[Request], int | Reply]


class Receiver:
    """Set `answer` at any time. It runs on the connection's own thread, so it may sleep or wait."""

    def __init__(
        self, answer: Answer | None = None, host: str = "127.0.0.1", tls: ssl.SSLContext | None = None
    ) -> None:
        self.answer: Answer = answer or (lambda _: 200)
        self.requests: list[Request] = []
        self.accepted: list[Request] = []  # Those answered with 2xx, in the order of their answers.
        self._serving: set[threading.Thread] = set()
        self._tls, self._closed = tls, threading.Event()
        self._server = _Server((host, 0), lambda connection, *_: self._serve(connection))  # type: ignore[arg-type]
        self.port = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=[0.1], daemon=True).start()

    def records(self) -> list[Any]:
        """Every record accepted so far."""
        return [record for request in self.accepted[:] for record in request.records]

    def count(self) -> int:
        return sum(len(request.records) for request in self.accepted[:])

    def wait_for(self, count: int, timeout: float = PATIENCE) -> list[Any]:
        """Waits until at least `count` records are accepted, and returns them all."""

        def enough() -> bool:
            assert self.count() >= count, f"{self.count()} accepted, in {len(self.requests)} requests"
            return True

        eventually(enough, f"the receiver accepts {count} records", timeout)
        return self.records()

    def wait_until_abandoned(self) -> None:
        """Waits until every client has gone, and all that it sent is answered or hangs."""
        eventually(lambda: not any(thread.is_alive() for thread in self._serving.copy()))

    def hang(self, _request: Request) -> Reply:
        """An answer that never comes."""
        self._serving.discard(threading.current_thread())
        self._closed.wait()
        return HANG_UP

    def close(self) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, connection: socket.socket) -> None:
        self._serving.add(threading.current_thread())
        # Clients are killed, and fail handshakes, on purpose.
        with contextlib.suppress(OSError, EOFError), contextlib.ExitStack() as opened:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            certificate = None
            if self._tls:
                connection = opened.enter_context(self._tls.wrap_socket(connection, server_side=True))
                certificate = connection.getpeercert()
            stream = opened.enter_context(connection.makefile("rb"))
            while (request := _read(stream, certificate)) and not self._closed.is_set():
                reply = self._decide(request)
                if reply.lost:
                    return
                connection.sendall(_encode(reply))

    def _decide(self, request: Request) -> Reply:
        self.requests.append(request)
        answer = self.answer(request)
        reply = Reply(answer) if isinstance(answer, int) else answer
        request.answered, request.status = time.monotonic(), reply.status
        if 200 <= reply.status < 300:
            self.accepted.append(request)
        return reply


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024


def _read(stream: Any, certificate: Any) -> Request:
    """Reads a request of known length. `http.server` would take several times as long."""
    head = []
    while (line := stream.readline()) != b"\r\n":
        if not line:
            raise EOFError
        head.append(line.decode("latin-1"))
    method, path, _ = head[0].split(" ")
    fields = (line.partition(":") for line in head[1:])
    headers = CaseInsensitiveDict({name: value.strip() for name, _, value in fields})
    length = int(headers.get("Content-Length", 0))
    if len(body := stream.read(length)) < length:
        raise EOFError
    return Request(method, path, headers, body, certificate, time.monotonic())


def _encode(reply: Reply) -> bytes:
    body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
    headers = {"Content-Type": "application/json", "Content-Length": len(body), **reply.headers}
    fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {reply.status} Status\r\n{fields}\r\n".encode() + body

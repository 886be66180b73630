"""A TCP link to a real service, which a test can cut."""

import contextlib
import itertools
import socket
import threading
from collections.abc import Callable, Iterator

from harness.process import free_port


class Link:
    """Forwards `address` to `target`, both `host:port`. While it is cut, nothing listens at `address`."""

    def __init__(self, target: str, host: str = "127.0.0.1") -> None:
        target_host, target_port = target.rsplit(":", 1)
        self._target, self._own = (target_host, int(target_port)), (host, free_port(host))
        self.address = f"{host}:{self._own[1]}"
        self._sockets: list[socket.socket] = []
        self._lock = threading.Lock()
        self.mend()

    def cut(self) -> None:
        with self._lock:
            while self._sockets:
                _end(self._sockets.pop())

    def mend(self) -> None:
        listener = socket.create_server(self._own)
        self._sockets.append(listener)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.create_connection(self._target)
                with self._lock:
                    if listener not in self._sockets:
                        _end(near, far)
                        return
                    self._sockets += [near, far]
                threading.Thread(target=_forward, args=[self._requests(near), near, far], daemon=True).start()
                threading.Thread(target=_forward, args=[self._replies(far), far, near], daemon=True).start()

    def _requests(self, client: socket.socket) -> Iterator[bytes]:
        return iter(lambda: client.recv(1 << 16), b"")

    def _replies(self, server: socket.socket) -> Iterator[bytes]:
        return iter(lambda: server.recv(1 << 16), b"")


class KafkaLink(Link):
    """A link to a single broker on this host, which keeps clients from learning the broker's own address.

    `allow` is asked with each request's API key and bytes. If it says no, the request is lost with its connection.
    """

    PRODUCE, OFFSET_COMMIT = 0, 8

    def __init__(self, target: str, host: str = "127.0.0.1") -> None:
        self.allow: Callable[[int, bytes], bool] = lambda *_: True
        super().__init__(target, host)

    def _requests(self, client: socket.socket) -> Iterator[bytes]:
        return itertools.takewhile(lambda frame: self.allow(int.from_bytes(frame[4:6]), frame), _frames(client))

    def _replies(self, server: socket.socket) -> Iterator[bytes]:
        # Wherever the protocol names a broker, its port follows its host.
        broker, link = (host.encode() + port.to_bytes(4) for host, port in (self._target, self._own))
        return (frame.replace(broker, link) for frame in _frames(server))


def _frames(source: socket.socket) -> Iterator[bytes]:
    with source.makefile("rb") as stream:
        while length := stream.read(4):
            yield length + stream.read(int.from_bytes(length))


def _forward(pieces: Iterator[bytes], source: socket.socket, destination: socket.socket) -> None:
    with contextlib.suppress(OSError):
        destination.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in pieces:
            destination.sendall(piece)
    _end(source, destination)


def _end(*sockets: socket.socket) -> None:
    for each in sockets:
        # Closing alone would not wake a thread that waits on the socket.
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()

"""A TCP link to a real service, which a test can cut."""

import contextlib
import socket
import threading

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
                for source, destination in ((near, far), (far, near)):
                    threading.Thread(target=_forward, args=[source, destination], daemon=True).start()


def _forward(source: socket.socket, destination: socket.socket) -> None:
    with contextlib.suppress(OSError):
        destination.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            destination.sendall(data)
    _end(source, destination)


def _end(*sockets: socket.socket) -> None:
    for each in sockets:
        # Closing alone would not wake a thread that waits on the socket.
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()

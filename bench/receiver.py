"""An HTTP receiver in a process of its own, which does no more than tally the events that arrive."""

import asyncio
import ctypes
import multiprocessing
import re
import socket
import time
from collections import Counter
from multiprocessing.connection import Connection
from typing import cast

# Each event has a session of its own, and whatever sends to HTTP writes this field alike.
SESSION = b'"session":"'
CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
OK = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n"
# What Salesforce answers for each record.
ITEM = b'{"id":"003xx000004TmiQAAS","success":true,"errors":[],"created":false}'


class Tally:
    """By session: how many times its event arrived, and when it first did."""

    def __init__(self) -> None:
        self.counts: Counter[bytes] = Counter()
        self.first_arrivals: dict[bytes, float] = {}


class TallyingReceiver:
    def __init__(self, delay: float = 0, timed: bool = False, itemised: bool = False) -> None:
        """Each request is answered after `delay` seconds. Arrival times are kept only if `timed`.

        An `itemised` reply has a result for each record.
        """
        processes = multiprocessing.get_context("spawn")
        self._received = processes.RawValue(ctypes.c_int64)
        self._pipe, theirs = processes.Pipe()
        with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
            arguments = (listener, self._received, theirs, delay, timed, itemised)
            processes.Process(target=_serve, args=arguments, daemon=True).start()
            self._pipe.recv()

    def received(self) -> int:
        return int(self._received.value)

    def close(self) -> Tally:
        self._pipe.send("stop")
        return cast(Tally, self._pipe.recv())


def _itemised(records: int) -> bytes:
    body = b"[%b]" % b",".join([ITEM] * records)
    return b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body)


def _serve(
    listener: socket.socket, received: ctypes.c_int64, pipe: Connection, delay: float, timed: bool, itemised: bool
) -> None:
    loop, tally = asyncio.new_event_loop(), Tally()

    class Peer(asyncio.Protocol):
        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            self.transport, self.buffer = cast(asyncio.Transport, transport), bytearray()

        def data_received(self, data: bytes) -> None:
            self.buffer += data
            start = self.buffer.find(b"\r\n\r\n")
            length = CONTENT_LENGTH.search(self.buffer, 0, max(start, 0))
            if not length or len(self.buffer) < start + 4 + int(length[1]):
                return
            sessions = [rest[:32] for rest in bytes(self.buffer).split(SESSION)[1:]]
            self.buffer.clear()
            tally.counts.update(sessions)
            if timed:
                for session in sessions:
                    tally.first_arrivals.setdefault(session, time.monotonic())
            received.value += len(sessions)
            reply = _itemised(len(sessions)) if itemised else OK
            if delay:
                loop.call_later(delay, self.transport.write, reply)
            else:
                self.transport.write(reply)

    loop.run_until_complete(loop.create_server(Peer, sock=listener, backlog=1024))
    loop.add_reader(pipe.fileno(), loop.stop)
    pipe.send("ready")
    loop.run_forever()
    pipe.send(tally)

"""Finds the installed services, and starts and stops their processes."""

import collections
import os
import random
import re
import shutil
import socket
import subprocess
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

import psutil
import pytest

from harness.waiting import eventually

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "penstock"

# These servers live for minutes, so starting quickly matters more than peak speed.
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true"]
OFFLINE_CHROMIUM = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]

_claimed_ports: collections.deque[socket.socket] = collections.deque()


def missing(what: str) -> NoReturn:
    """Skips a test that cannot run on this machine. In CI it fails instead."""
    if os.environ.get("CI") == "true":
        pytest.fail(what, pytrace=False)
    pytest.skip(what)


def installed(part: str) -> Path:
    """The folder that `tests/install` made for a service."""
    if not (CACHE / part / ".installed").exists():
        missing(f"{part} is not installed: run tests/install {part}")
    return CACHE / part


def unique(prefix: str = "test") -> str:
    """A name for a topic, group, Pipe, index, queue or bucket that no other test uses."""
    return f"{prefix}-{uuid.uuid4().hex[:10]}"


def free_port(host: str = "127.0.0.1") -> int:
    """A port that stays free until its server binds it, even with tests running side by side."""
    if len(_claimed_ports) > 200:
        _claimed_ports.popleft().close()
    while True:
        # Below the range that the kernel gives to outgoing connections.
        port = random.SystemRandom().randrange(20_000, 32_000)
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0penstock-test-port-{port}")
            socket.create_server((host, port)).close()
        except OSError:
            claim.close()
            continue
        _claimed_ports.append(claim)
        return port


def peak_memory_mib(pid: int) -> float:
    """The most that a process has had resident. Zero once it has ended, until it is reaped."""
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(peak[1]) / 1024 if peak else 0


def link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def java(heap: str, *arguments: str | Path) -> list[str | Path]:
    return ["java", f"-Xmx{heap}", *QUICK_JVM, *arguments]


class Server:
    """A service's process. Its log and its process id are kept in its folder."""

    def __init__(self, folder: Path, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.log = folder / "server.log"
        with self.log.open("a") as log:
            self.process = psutil.Popen(
                command,
                cwd=folder,
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        (folder / "server.pid").write_text(f"{self.process.pid} {self.process.create_time()}")

    def wait_until(self, ready: Callable[[], object]) -> None:
        def running_and_ready() -> object:
            if self.process.poll() is not None:
                raise RuntimeError(f"the server ended:\n{self.log.read_text()[-3000:]}")
            return ready()

        eventually(running_and_ready, f"the server is ready (see {self.log})", timeout=300)

    def kill(self) -> None:
        if self.process.poll() is None:
            self.process.kill()
            self.process.wait()


def stop_servers(folder: Path) -> None:
    """Ends the servers that were started under this folder, by whichever pytest worker."""
    for file in folder.glob("*/**/server.pid"):
        pid, started = file.read_text().split()
        try:
            process = psutil.Process(int(pid))
            # The id of a server that a test killed may have passed to another process.
            if abs(process.create_time() - float(started)) < 2:
                process.kill()
        except psutil.NoSuchProcess:
            pass

"""What each measurement needs: its options, real services, a filled topic, and a receiver that only counts."""

import argparse
import contextlib
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

import workload
from harness import Kafka, Penstock, Receiver, Registry, Request, eventually, pipe, services
from harness.brokers import Brokers
from harness.process import stop_servers


def parser(description: str | None, records: int) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("binary", type=Path, help="a release build of penstock")
    options.add_argument("--records", type=int, default=records, help="how many to write (default: %(default)s)")
    options.add_argument("--kafka", help="use this Kafka instead of starting one")
    options.add_argument("--registry", help="use this registry instead of starting one")
    options.add_argument("--topic", help="read this filled topic, whose records have event_id, kind and session")
    return options


@dataclass(frozen=True)
class Run:
    """The rates are those of the second half, which leaves out starting up and joining the group."""

    records_per_second: float
    records_per_cpu_second: float
    peak_mib: float


@dataclass(frozen=True)
class Rig:
    penstock: Penstock
    kafka: Kafka
    topic: str
    records: int

    def deliver(self, sink: dict[str, object], delay: float = 0, **spec: Any) -> Run:
        """Sends the whole topic to an HTTP receiver that takes `delay` seconds a request."""
        received, lock = 0, threading.Lock()
        samples: list[tuple[int, float, float]] = []

        def count(request: Request) -> int:
            nonlocal received
            time.sleep(delay)
            with lock:
                received += request.body.count(workload.MARKER)
                if received >= (self.records if samples else self.records / 2):
                    cpu = psutil.Process(sidecar.process.pid).cpu_times()
                    samples.append((received, time.monotonic(), cpu.user + cpu.system))
            request.body = b""
            return 200

        with contextlib.closing(Receiver(count)) as receiver:
            with lock:
                sidecar = self.penstock.run(
                    pipe(self.topic, {"name": "out", "http": {"url": receiver.url}, **sink}, **spec)
                )
            eventually(lambda: len(samples) > 1 or sidecar.process.poll() is not None, timeout=1800)
            if sidecar.process.poll() is not None:
                raise SystemExit(sidecar.log)
            peak = sidecar.peak_memory_mib()
            sidecar.stop()
        if received != self.records:
            raise SystemExit(f"{received} records arrived instead of {self.records}")
        records, seconds, cpu_seconds = (end - half for half, end in zip(*samples, strict=True))
        return Run(records / seconds, records / cpu_seconds, peak)


@contextlib.contextmanager
def rig(
    options: argparse.Namespace, partitions: int, compression: str, brokers: int = 1, keys: int = 0
) -> Iterator[Rig]:
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="penstock-bench-")))
        cleanup.callback(stop_servers, folder)
        kafka = Kafka(options.kafka) if options.kafka else Brokers(folder / "kafka", count=brokers)
        registry = Registry(options.registry or services.registry(folder / "registry", "127.0.0.1"))
        topic = options.topic or kafka.topic(partitions)
        if not options.topic:
            cleanup.callback(kafka.delete, topic)
            workload.fill(kafka, registry, topic, options.records, compression, keys)
        penstock = Penstock(options.binary.resolve(), folder, kafka.address, registry.url)
        cleanup.callback(penstock.close)
        yield Rig(penstock, kafka, topic, sum(kafka.ends(topic).values()))

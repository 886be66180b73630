"""What each measurement needs: its options, real services, and a way to watch a process deliver a workload."""

import argparse
import contextlib
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml

from destinations import Destination
from harness import Kafka, Registry, services, unique
from harness.brokers import Brokers
from harness.process import peak_memory_mib, stop_servers
from workload import DISTINCT_EVENTS, Workload

Command = Sequence[str | Path]

STALL_SECONDS = 300


def binary_parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("binary", type=lambda path: Path(path).resolve(), help="a release build of penstock")
    return options


def parser(description: str | None, records: int) -> argparse.ArgumentParser:
    options = binary_parser(description)
    options.add_argument("--records", type=int, default=records, help="how many to write (default: %(default)s)")
    options.add_argument("--kafka", help="use this Kafka instead of starting one; its filled topics are used again")
    options.add_argument("--registry", help="use this registry instead of starting one")
    return options


@dataclass(frozen=True)
class Run:
    records_per_second: float
    records_per_cpu_second: float
    peak_mib: float


@dataclass(frozen=True)
class Sample:
    arrived: int
    time: float
    cpu: float
    peak_mib: float


@dataclass(frozen=True)
class Rig:
    binary: Path
    folder: Path
    kafka: Kafka
    registry: Registry

    def write(self, settings: object) -> Path:
        file = self.folder / f"{unique()}.yaml"
        file.write_text(yaml.safe_dump(settings))
        return file

    def run_command(self, manifest: object) -> Command:
        addresses = ["--kafka", self.kafka.address, "--registry", self.registry.url]
        return [self.binary, "run", self.write(manifest), *addresses]

    @contextlib.contextmanager
    def start(self, command: Command) -> Iterator[psutil.Popen]:
        log = self.folder / f"{unique()}.log"
        with log.open("w") as output:
            process = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=self.folder)
        try:
            yield process
        except Exception as error:
            raise SystemExit(f"{command[0]}: {error}\n{log.read_text()[-3000:]}") from error
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                for member in _family(process):
                    member.kill()
            process.wait()

    def measure(self, command: Command, workload: Workload, destination: Destination, warm_up: float = 0.5) -> Run:
        """Runs a command until the workload has arrived. The rates leave out the first `warm_up` of the records."""
        workload.fill(self.kafka, self.registry)
        with self.start(command) as process:
            first = _sample_at(workload.records * warm_up, process, destination)
            last = _sample_at(workload.records, process, destination)
        if (counts := destination.close()) is not None:
            _require_each_once(counts, workload)
        records = last.arrived - first.arrived
        return Run(records / (last.time - first.time), records / (last.cpu - first.cpu), last.peak_mib)


def cpu_seconds(process: psutil.Process) -> float:
    return sum(sum(member.cpu_times()[:2]) for member in _family(process))


def _family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def _sample_at(goal: float, process: psutil.Process, destination: Destination) -> Sample:
    deadline, peak = time.monotonic() + STALL_SECONDS, 0.0
    while True:
        # An ended process is left unreaped, so that its CPU time can still be read.
        has_ended, peak = process.status() == psutil.STATUS_ZOMBIE, max(peak, peak_memory_mib(process.pid))
        if (arrived := destination.arrived()) >= goal:
            peak += sum(peak_memory_mib(child.pid) for child in process.children(recursive=True))
            return Sample(arrived, time.monotonic(), cpu_seconds(process), peak)
        if has_ended or time.monotonic() > deadline:
            raise RuntimeError(f"only {arrived:,} records arrived")
        time.sleep(0.05)


def _require_each_once(counts: Counter[bytes], workload: Workload) -> None:
    """The workload goes round its distinct events, so each must have arrived as often as it was written."""
    rounds, rest = divmod(workload.records, DISTINCT_EVENTS)
    written = [rounds] * (DISTINCT_EVENTS - rest) * bool(rounds) + [rounds + 1] * rest
    if sorted(counts.values()) != written:
        raise SystemExit(f"{counts.total():,} records of {len(counts):,} events arrived, which is not what was written")


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """A folder that is removed afterwards, along with the servers that were started under it."""
    with tempfile.TemporaryDirectory(prefix="penstock-bench-") as name:
        try:
            yield Path(name)
        finally:
            stop_servers(Path(name))


def registry_for(options: argparse.Namespace, folder: Path) -> Registry:
    return Registry(options.registry or services.registry(folder / "registry", "127.0.0.1"))


@contextlib.contextmanager
def rig(options: argparse.Namespace, brokers: int = 1) -> Iterator[Rig]:
    with scratch() as folder:
        kafka = Kafka(options.kafka) if options.kafka else Brokers(folder / "kafka", count=brokers)
        yield Rig(options.binary, folder, kafka, registry_for(options, folder))

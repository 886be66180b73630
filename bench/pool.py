"""Many Pipes in one process: a quiet fleet beside a Kafka Connect worker, and a fleet that is all behind a backlog."""

import contextlib
import itertools
import os
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import psutil
from confluent_kafka.cimpl import NewTopic

from harness import eventually, free_port, pipe, unique
from harness.process import CACHE, peak_memory_mib
from receiver import TallyingReceiver
from rig import Command, Rig, cpu_seconds, parser, rig
from workload import Workload

# A command, and how many records it has delivered so far.
Contender = tuple[Command, Callable[[], int]]
SetUp = Callable[[Rig, list[str], contextlib.ExitStack], Contender]


@dataclass(frozen=True)
class Cost:
    mib: float
    cores: float
    threads: int

    def __str__(self) -> str:
        return f"{self.mib:.0f} MiB resident, {self.cores:.3f} cores, {self.threads} threads"


def main() -> None:
    arguments = parser(__doc__, records=20_000)
    arguments.add_argument("--pipes", type=int, nargs="*", default=[30, 100, 300], help="sizes of the quiet fleet")
    arguments.add_argument("--connect", type=int, default=100, help="the size that Connect runs too; 0 for none")
    arguments.add_argument("--backlog", type=int, default=100, help="Pipes that are each --records behind; 0 for none")
    arguments.add_argument("--warm-up", type=int, default=120, help="seconds, for the JVM (default: %(default)s)")
    arguments.add_argument("--seconds", type=int, default=60, help="how long to measure (default: %(default)s)")
    options = arguments.parse_args()
    print(f"{os.cpu_count()} cores; load average before: {os.getloadavg()[0]:.1f}")
    with rig(options) as bench:
        for size in options.pipes:
            contenders: dict[str, SetUp] = {"Penstock": penstock}
            if size == options.connect:
                contenders["Connect"] = connect
            costs = quiet(bench, size, contenders, options.warm_up, options.seconds)
            for name, cost in costs.items():
                print(f"{size} quiet Pipes, {name}: {cost}", flush=True)
            if peer := costs.get("Connect"):
                own = costs["Penstock"]
                print(f"  {own.mib / peer.mib:.2f} of Connect's memory, {own.cores / peer.cores:.2f} of its CPU")
        if options.backlog:
            behind_a_backlog(bench, options.backlog, options.records)


def quiet(bench: Rig, size: int, contenders: dict[str, SetUp], warm_up: int, seconds: int) -> dict[str, Cost]:
    """The contenders run at the same time and read the same topics, each of which gets one record a second."""
    topics = [unique("quiet") for _ in range(size)]
    for created in bench.kafka.admin.create_topics([NewTopic(topic, 1, 1) for topic in topics]).values():
        created.result()
    with contextlib.ExitStack() as stack:
        running = {}
        for name, contender in contenders.items():
            command, delivered = contender(bench, topics, stack)
            running[name] = stack.enter_context(bench.start(command)), delivered
        written = stack.enter_context(trickle(bench, topics))

        def keep_up() -> bool:
            goal = written()
            time.sleep(2)
            return goal >= size and all(delivered() >= goal for _, delivered in running.values())

        eventually(keep_up, timeout=900)
        time.sleep(warm_up)
        began, before = time.monotonic(), {name: cpu_seconds(process) for name, (process, _) in running.items()}
        time.sleep(seconds)
        took = time.monotonic() - began
        costs = {name: cost_of(process, before[name], took) for name, (process, _) in running.items()}
        eventually(keep_up, timeout=30)
    for deleted in bench.kafka.admin.delete_topics(topics).values():
        deleted.result()
    return costs


def cost_of(process: psutil.Process, cpu_before: float, seconds: float) -> Cost:
    cores = (cpu_seconds(process) - cpu_before) / seconds
    return Cost(process.memory_info().rss / 2**20, cores, process.num_threads())


@contextlib.contextmanager
def trickle(bench: Rig, topics: list[str]) -> Iterator[Callable[[], int]]:
    """Writes to the topics in turn, evenly over each second. Yields a count of what it has written."""
    messages = itertools.cycle(list(Workload(1000, "json").messages(bench.registry)))
    producer, is_over, written = bench.kafka.producer({"linger.ms": 0, "max.in.flight": 5}), threading.Event(), 0

    def write() -> None:
        nonlocal written
        start = time.monotonic()
        for topic, (key, value) in zip(itertools.cycle(topics), messages):
            if is_over.wait(max(0, start + written / len(topics) - time.monotonic())):
                return
            producer.produce(topic, value, key)
            producer.poll(0)
            written += 1

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield lambda: written
    finally:
        is_over.set()
        writer.join()
        producer.flush()


def pool_command(bench: Rig, manifests: list[object]) -> Command:
    folder = bench.folder / unique("pipes")
    folder.mkdir()
    for number, manifest in enumerate(manifests):
        bench.write(manifest).rename(folder / f"{number}.yaml")
    return [bench.binary, "run", folder, "--kafka", bench.kafka.address]


def penstock(bench: Rig, topics: list[str], stack: contextlib.ExitStack) -> Contender:
    receiver = TallyingReceiver()
    stack.callback(receiver.close)
    return pool_command(bench, [pipe(topic, receiver.url) for topic in topics]), receiver.received


def connect(bench: Rig, topics: list[str], _: contextlib.ExitStack) -> Contender:
    """The least that Connect can cost: one standalone worker with a small heap, whose sinks only append to files."""
    folder = bench.folder / unique("connect")
    folder.mkdir()

    def write(name: str, settings: dict[str, object]) -> str:
        (folder / name).write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        return str(folder / name)

    worker: dict[str, object] = {
        "bootstrap.servers": bench.kafka.address,
        "listeners": f"http://127.0.0.1:{free_port()}",
        "key.converter": "org.apache.kafka.connect.storage.StringConverter",
        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter.schemas.enable": "false",
        "offset.storage.file.filename": folder / "offsets",
        "plugin.discovery": "service_load",
    }
    sink = {"connector.class": "org.apache.kafka.connect.file.FileStreamSinkConnector"}
    sinks = [write(it, {**sink, "name": it, "topics": it, "file": folder / f"{it}.out"}) for it in topics]
    java = ["java", "-Xmx256m", "-XX:+UseG1GC", "-cp", f"{CACHE}/connect/lib/*"]
    command = [*java, "org.apache.kafka.connect.cli.ConnectStandalone", write("worker", worker), *sinks]
    return command, lambda: sum(file.read_bytes().count(b"\n") for file in folder.glob("*.out"))


def behind_a_backlog(bench: Rig, size: int, records: int) -> None:
    """Every Pipe reads the whole topic, whose record batches are a megabyte each. Half the sinks are dead."""
    topic, producer = bench.kafka.topic(3), bench.kafka.producer({"compression.type": "lz4", "linger.ms": 1000})
    for key, value in Workload(records, "json").messages(bench.registry):
        producer.produce(topic, value, key)
    producer.flush()
    receiver, healthy = TallyingReceiver(), (size + 1) // 2
    urls = itertools.cycle([receiver.url, f"http://127.0.0.1:{free_port()}/"])
    sinks = [{"name": "out", "http": {"url": url}, "batch": {}} for url in itertools.islice(urls, size)]
    began = time.monotonic()
    with bench.start(pool_command(bench, [pipe(topic, sink) for sink in sinks])) as process:
        eventually(lambda: receiver.received() >= healthy * records, timeout=900)
        took, cpu, peak = time.monotonic() - began, cpu_seconds(process), peak_memory_mib(process.pid)
    if (arrived := receiver.close().counts.total()) != healthy * records:
        raise SystemExit(f"{arrived:,} records arrived instead of {healthy * records:,}")
    print(f"{size} Pipes, each {records:,} records behind: the healthy half caught up in {took:.0f} s")
    print(f"  {cpu:.1f} CPU seconds; at most {peak:.0f} MiB resident")


if __name__ == "__main__":
    main()

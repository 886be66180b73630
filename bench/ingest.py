"""Takes page events as JSON over HTTP and writes them to Kafka as Avro, beside Bento. Both answer after the write."""

import contextlib
import itertools
import json
import selectors
import socket
import sys
import time
from collections.abc import Iterator

import psutil

from contenders import BENTO
from harness import eventually, free_port, unique
from harness.ingests import connect, ingest
from harness.process import peak_memory_mib
from report import Results, describe, table
from rig import Command, Rig, Run, cpu_seconds, parser, rig
from workload import AVRO_FILE, events

# Records in a request, and clients that each wait for their answer.
SCENARIOS = {"JSON to Avro, 100 a request": (100, 8), "JSON to Avro, 1 a request": (1, 64)}


def penstock(bench: Rig, topic: str, address: str, _batch: int) -> Command:
    listed = {"name": topic, "schema": {"subject": f"{topic}-value"}, "keyExpression": "value.session"}
    manifest = ingest(listed)
    del manifest["spec"]["tcp"]
    return [*bench.run_command(manifest), "--ingest-http", address]


def bento(bench: Rig, topic: str, address: str, batch: int) -> Command:
    encode = {"url": bench.registry.url, "subject": f"{topic}-value", "avro_raw_json": True}
    split = [{"unarchive": {"format": "lines"}}] if batch > 1 else []
    output = {"seed_brokers": [bench.kafka.address], "topic": topic, "key": '${! metadata("key") }'}
    settings = {
        "http": {"enabled": False},
        "metrics": {"none": {}},
        "input": {"http_server": {"address": address, "path": f"/topics/{topic}", "timeout": "30s"}},
        "pipeline": {
            "processors": [*split, {"mutation": "meta key = this.session"}, {"schema_registry_encode": encode}]
        },
        "output": {"kafka_franz": {**output, "compression": "lz4", "max_in_flight": 64}},
    }
    return [str(BENTO), "--config", bench.write(settings)]


def requests_of(topic: str, batch: int) -> Iterator[bytes]:
    """Times are in milliseconds, the only form that Bento's encoder takes."""
    as_sent = ({**event, "occurred_at": int(event["occurred_at"].timestamp() * 1000)} for event in events())
    lines = [json.dumps(event, separators=(",", ":"), ensure_ascii=False).encode() for event in as_sent]
    bodies = (b"\n".join(lines[first : first + batch]) for first in range(0, len(lines), batch))
    head = f"POST /topics/{topic} HTTP/1.1\r\nHost: bench\r\nContent-Type: application/x-ndjson\r\n"
    return itertools.cycle([f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body for body in bodies])


def post(clients: list[socket.socket], requests: Iterator[bytes], count: int) -> None:
    """Both servers write their short answers in one piece."""
    with selectors.DefaultSelector() as selector:
        for client in clients:
            selector.register(client, selectors.EVENT_READ, client)
            client.sendall(next(requests))
        sent, answered = len(clients), 0
        while answered < count:
            for key, _ in selector.select():
                if not (answer := key.data.recv(4096)).startswith(b"HTTP/1.1 200"):
                    raise RuntimeError(f"it answered {answer!r}")
                answered += 1
                if sent < count:
                    key.data.sendall(next(requests))
                    sent += 1


def measure(bench: Rig, name: str, batch: int, clients: int, records: int) -> Run:
    """The first half of the records warms up."""
    topic, address = bench.kafka.topic(6, name=unique("ingest")), f"127.0.0.1:{free_port()}"
    bench.registry.register(f"{topic}-value", AVRO_FILE.read_text())
    requests, count = requests_of(topic, batch), max(clients, records // batch // 2)
    command = (penstock if name == "Penstock" else bento)(bench, topic, address, batch)
    process: psutil.Process
    with bench.start(command) as process, contextlib.ExitStack() as stack:
        connections = [stack.enter_context(eventually(lambda: connect(address))) for _ in range(clients)]
        post(connections, requests, count)
        began, cpu = time.monotonic(), cpu_seconds(process)
        post(connections, requests, count)
        took, cpu, peak = time.monotonic() - began, cpu_seconds(process) - cpu, peak_memory_mib(process.pid)
    if (written := sum(bench.kafka.ends(topic).values())) != 2 * count * batch:
        raise SystemExit(f"{name} acknowledged {2 * count * batch:,} records, and Kafka has {written:,}")
    bench.kafka.delete(topic)
    return Run(count * batch / took, count * batch / cpu, peak)


def main() -> None:
    arguments = parser(__doc__, records=600_000)
    arguments.add_argument("--rounds", type=int, default=3, help="runs of each (default: %(default)s)")
    options = arguments.parse_args()
    names = ["Penstock", "Bento"] if BENTO else ["Penstock"]
    results: Results = {title: {name: [] for name in names} for title in SCENARIOS}
    with rig(options) as bench:
        for (title, (batch, clients)), _, name in itertools.product(SCENARIOS.items(), range(options.rounds), names):
            run = measure(bench, name, batch, clients, options.records // (1 if batch > 1 else 4))
            results[title][name].append(run)
            print(f"{title}, {name}: {describe([run])}", file=sys.stderr)
    print(table(results))


if __name__ == "__main__":
    main()

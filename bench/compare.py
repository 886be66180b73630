"""Penstock beside each peer that is installed, in turns, on the same records."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import contenders
import report
from destinations import Destination, Http, Lake, Nowhere, Topic
from rig import Command, Rig, Run, parser, rig
from tables import JDBC, Rows, Table
from workload import Workload

CONTENDERS: dict[str, Callable[[Rig, Workload, Destination], Command]] = {
    "Penstock": contenders.penstock,
    "Bento": contenders.bento,
    "Kafka Streams": contenders.streams,
    "Spark": contenders.spark,
    "Debezium JDBC": contenders.jdbc,
    "Bare consumer": contenders.floor,
}


@dataclass(frozen=True)
class Scenario:
    title: str
    workload: Workload
    destination: Callable[[Rig], Destination]
    peers: tuple[str, ...]


def scenarios(records: int) -> dict[str, Scenario]:
    avro = Workload(records)
    protobuf, json = replace(avro, format="protobuf"), replace(avro, format="json")
    rows = Rows(records)
    return {
        "batches": Scenario("Avro to HTTP, batches of 500", avro, lambda _: Http(500), ("Bento", "Bare consumer")),
        "protobuf": Scenario("Protobuf to HTTP, batches of 500", protobuf, lambda _: Http(500), ("Bento",)),
        "json": Scenario("JSON to HTTP, batches of 500", json, lambda _: Http(500), ("Bento", "Bare consumer")),
        "kafka": Scenario("Avro to Kafka, lz4", avro, lambda rig: Topic(rig.kafka), ("Bento", "Kafka Streams")),
        # A request for each record is so much slower that a twentieth of the records runs as long.
        "single": Scenario("Avro to HTTP, one record a request", Workload(records // 20), lambda _: Http(), ("Bento",)),
        "parquet": Scenario("Avro to Parquet, zstd", avro, lambda rig: Lake(rig.folder), ("Spark",)),
        "postgres": Scenario(
            "Avro to PostgreSQL, upserts", rows, lambda rig: Table(rig.folder, rows), ("Debezium JDBC",)
        ),
    }


def missing_peers(binary: Path) -> dict[str, str]:
    """How to get each peer that is not installed."""
    checks = {
        "Bento": (contenders.BENTO, "put bento on the PATH, or set $BENTO"),
        "Kafka Streams": ((contenders.STREAMS / ".installed").exists(), "run tests/install streams"),
        "Spark": ((contenders.SPARK / ".installed").exists(), "run tests/install spark"),
        "Debezium JDBC": ((JDBC / ".installed").exists(), "run tests/install jdbc"),
        "Bare consumer": ((binary.parent / "examples/floor").exists(), "build with --examples"),
    }
    return {name: remedy for name, (present, remedy) in checks.items() if not present}


def run_once(bench: Rig, scenario: Scenario, name: str) -> Run:
    destination = Nowhere(bench.folder) if name == "Bare consumer" else scenario.destination(bench)
    # Penstock's files appear long after the work on them, so only a whole run shows what they cost.
    warm_up = 0 if name == "Penstock" and isinstance(destination, Lake) else 0.5
    command = CONTENDERS[name](bench, scenario.workload, destination)
    return bench.measure(command, scenario.workload, destination, warm_up)


def main() -> None:
    arguments = parser(__doc__, records=3_000_000)
    arguments.add_argument("--rounds", type=int, default=3, help="runs of each contender (default: %(default)s)")
    arguments.add_argument("--scenario", action="append", choices=scenarios(0), help="only this one; may be repeated")
    arguments.add_argument("--contender", action="append", choices=CONTENDERS, help="only this one; may be repeated")
    arguments.add_argument("--chart", type=Path, default=Path("benchmark.svg"), help="default: %(default)s")
    options = arguments.parse_args()

    missing = missing_peers(options.binary)
    for name, remedy in missing.items():
        print(f"left out: {name} ({remedy})", file=sys.stderr)
    wanted = set(options.contender or CONTENDERS) - missing.keys()
    chosen = [scenario for name, scenario in scenarios(options.records).items() if name in (options.scenario or [name])]
    results: report.Results = {}
    with rig(options) as bench:
        for _ in range(options.rounds):
            for scenario in chosen:
                for name in filter(wanted.__contains__, ("Penstock", *scenario.peers)):
                    run = run_once(bench, scenario, name)
                    print(f"{scenario.title}; {name}: {report.describe([run])}", file=sys.stderr)
                    results.setdefault(scenario.title, {}).setdefault(name, []).append(run)
    print(report.table(results))
    options.chart.write_text(report.chart(results))


if __name__ == "__main__":
    main()

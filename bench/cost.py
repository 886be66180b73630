"""Records per CPU-second and peak memory for Avro to HTTP in batches of 500, with and without rules."""

from statistics import median
from typing import Any

from rig import Run, parser, rig

# The filter passes every record, so both Pipes deliver the same number.
PIPES: dict[str, dict[str, Any]] = {
    "no rules": {},
    "filter and remove": {"filter": 'value.kind != "NONE"', "map": [{"remove": ["session"]}]},
}


def main() -> None:
    arguments = parser(__doc__, records=1_000_000)
    arguments.add_argument("--rounds", type=int, default=3, help="runs of each Pipe, in turns (default: %(default)s)")
    options = arguments.parse_args()

    runs: dict[str, list[Run]] = {name: [] for name in PIPES}
    with rig(options, partitions=6, compression="lz4") as bench:
        for _ in range(options.rounds):
            for name, spec in PIPES.items():
                runs[name].append(bench.deliver({"batch": {"maxRecords": 500}}, **spec))

    print(f"{bench.records:,} records; the median of {options.rounds} runs, with the range")
    typical = []
    for name, results in runs.items():
        rates = [run.records_per_cpu_second for run in results]
        typical.append(median(rates))
        print(
            f"{name}: {median(rates):,.0f} records per CPU-second ({min(rates):,.0f} to {max(rates):,.0f}),",
            f"{median(run.records_per_second for run in results):,.0f} records/s,",
            f"at most {max(run.peak_mib for run in results):.0f} MiB",
        )
    print(f"with the rules, a record costs {typical[0] / typical[1]:.2f} times as much CPU")


if __name__ == "__main__":
    main()

"""What a record costs with ten times the records, partitions, keys or schema versions, and on a second core."""

import os
from dataclasses import replace

import report
from contenders import penstock
from destinations import Http
from rig import Command, Rig, Run, parser, rig
from workload import Workload


def three_runs(bench: Rig, workload: Workload, prefix: Command = ()) -> list[Run]:
    receivers = (Http(500) for _ in range(3))
    return [bench.measure([*prefix, *penstock(bench, workload, each)], workload, each) for each in receivers]


def main() -> None:
    options = parser(__doc__, records=600_000).parse_args()
    base = Workload(options.records)
    with rig(options) as bench:
        usual = three_runs(bench, base)
        print(f"{base}: {report.describe(usual)}")
        for name in ("records", "partitions", "keys", "schema_versions"):
            runs = three_runs(bench, replace(base, **{name: 10 * getattr(base, name)}))
            cost = report.rate(usual) / report.rate(runs)
            print(f"ten times the {name}: {cost:.2f} times the cost; {report.describe(runs)}")
        cores = sorted(os.sched_getaffinity(0))
        for count in (1, 2):
            pinned = ["taskset", "--cpu-list", ",".join(map(str, cores[:count]))]
            runs = three_runs(bench, replace(base, records=2 * base.records, partitions=1), pinned)
            busy = max(run.records_per_second / run.records_per_cpu_second for run in runs)
            print(f"one partition, given {count} of the cores: up to {busy:.2f} busy; {report.describe(runs)}")


if __name__ == "__main__":
    main()

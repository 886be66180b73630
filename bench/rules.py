"""What a filter on one field and one `remove` add to the cost of Avro to HTTP in batches of 500."""

from typing import Any

import report
from contenders import penstock
from destinations import Http
from rig import Run, parser, rig
from workload import Workload

# The filter passes every record, so both Pipes deliver the same number.
PIPES: dict[str, dict[str, Any]] = {
    "no rules": {},
    "filter and remove": {"filter": 'value.kind != "NONE"', "tombstones": "Skip", "map": [{"remove": ["user_id"]}]},
}


def main() -> None:
    options = parser(__doc__, records=3_000_000).parse_args()
    workload = Workload(options.records)
    runs: dict[str, list[Run]] = {name: [] for name in PIPES}
    with rig(options) as bench:
        for name, spec in [*PIPES.items()] * 3:
            receiver = Http(500)
            runs[name].append(bench.measure(penstock(bench, workload, receiver, **spec), workload, receiver))
    for name, results in runs.items():
        print(f"{name}: {report.describe(results)}")
    plain, ruled = map(report.rate, runs.values())
    print(f"with the rules, a record costs {plain / ruled:.2f} times as much CPU")


if __name__ == "__main__":
    main()

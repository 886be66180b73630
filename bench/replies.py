"""What a wrapper around each batch and a result for each record add to the cost of Avro to HTTP in batches of 200."""

from statistics import median

import report
from destinations import Http
from harness import pipe
from rig import Rig, Run, parser, rig
from workload import Workload

BATCH = 200
API = {
    "bodyExpression": '{"allOrNone": false, "records": records}',
    "replyExpression": 'status != 200 ? null : body.map(r, r.success ? "Delivered" : "BadRecord")',
}


def run_once(bench: Rig, workload: Workload, is_api: bool) -> Run:
    receiver = Http(BATCH, itemised=is_api)
    batch = {"maxRecords": BATCH, "uniqueKeys": is_api}
    sink = {"name": "out", "batch": batch, "http": {"url": receiver.url, **(API if is_api else {})}}
    return bench.measure(bench.run_command(pipe(workload.topic, sink)), workload, receiver)


def main() -> None:
    arguments = parser(__doc__, records=1_000_000)
    arguments.add_argument("--rounds", type=int, default=9, help="runs of each Pipe (default: %(default)s)")
    options = arguments.parse_args()
    workload = Workload(options.records)
    with rig(options) as bench:
        # Each goes first in turn, in case one run warms the machine up for the next.
        turns = [(True, False) if number % 2 else (False, True) for number in range(options.rounds)]
        rounds = [{is_api: run_once(bench, workload, is_api) for is_api in turn} for turn in turns]
    for name, is_api in [("plain", False), ("wrapper and item replies", True)]:
        print(f"{name}: {report.describe([runs[is_api] for runs in rounds])}")
    costs = [runs[False].records_per_cpu_second / runs[True].records_per_cpu_second for runs in rounds]
    print(f"with them, a record costs {median(costs):.2f} times as much CPU ({min(costs):.2f} to {max(costs):.2f})")


if __name__ == "__main__":
    main()

"""Records per second from one partition with 1,000 keys, to a receiver that takes 50 ms, under default settings."""

import report
from contenders import penstock
from destinations import Http
from rig import parser, rig
from workload import Workload


def main() -> None:
    options = parser(__doc__, records=30_000).parse_args()
    workload, receiver = Workload(options.records, partitions=1, keys=1000), Http(delay=0.05)
    with rig(options) as bench:
        print(report.describe([bench.measure(penstock(bench, workload, receiver), workload, receiver)]))


if __name__ == "__main__":
    main()

"""Memory and group membership with a zstd backlog on 64 partitions over three brokers, and a dead sink."""

import time
from contextlib import closing

from harness import Penstock, eventually, free_port, pipe
from rig import parser, rig
from workload import Workload

DEFAULT_POLL_INTERVAL = 300


def main() -> None:
    arguments = parser(__doc__, records=5_000_000)
    arguments.add_argument("--seconds", type=int, default=45, help="how long to watch (default: %(default)s)")
    options = arguments.parse_args()
    # Staying in the group shows something only if the watch outlasts the poll interval.
    interval = min(DEFAULT_POLL_INTERVAL, options.seconds // 2)
    properties = {"max.poll.interval.ms": f"{interval}000", "session.timeout.ms": f"{min(interval, 45)}000"}

    workload = Workload(options.records, partitions=64, compression="zstd")
    with rig(options, brokers=3) as bench, closing(Penstock(bench.binary, bench.folder)) as penstock:
        workload.fill(bench.kafka, bench.registry)
        source = {"kafka": {"bootstrapServers": bench.kafka.address, "properties": properties}}
        manifest = pipe(workload.topic, f"http://127.0.0.1:{free_port()}", source=source)
        sidecar = penstock.run(manifest, registry=bench.registry.url)
        eventually(lambda: any(bench.kafka.members(sidecar.group).values()))
        members = bench.kafka.members(sidecar.group)
        time.sleep(options.seconds)
        # A member that leaves and comes back has a new id.
        stayed = bench.kafka.members(sidecar.group) == members
        brokers = len(set(bench.kafka.leaders(workload.topic).values()))
        print(f"{workload.records:,} records on {workload.partitions} partitions and {brokers} brokers")
        print(f"reported lag: {sidecar.status()['lag']:,}; peak resident memory: {sidecar.peak_memory_mib():.0f} MiB")
        print(
            f"{'stayed in' if stayed else 'LEFT'} its group for {options.seconds} s; the poll interval is {interval} s"
        )
    raise SystemExit(0 if stayed else 1)


if __name__ == "__main__":
    main()

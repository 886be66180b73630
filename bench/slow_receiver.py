"""Records per second from one partition with 1,000 keys, to a receiver that takes 50 ms, under default settings."""

from rig import parser, rig


def main() -> None:
    options = parser(__doc__, records=30_000).parse_args()
    with rig(options, partitions=1, compression="lz4", keys=1000) as bench:
        run = bench.deliver({}, delay=0.05)
    print(f"{bench.records:,} records: {run.records_per_second:,.0f} records/s, at most {run.peak_mib:.0f} MiB")


if __name__ == "__main__":
    main()

"""A Pipe with little to do: the time to its first record, memory and CPU when idle, and latency at 1,000 records/s."""

import time
from statistics import quantiles

from harness import pipe, unique
from receiver import TallyingReceiver
from rig import cpu_seconds, parser, rig
from workload import Workload, events

RECORDS_PER_SECOND = 1000
IDLE_SECONDS = 60


def main() -> None:
    options = parser(__doc__, records=30_000).parse_args()
    receiver = TallyingReceiver(timed=True)
    with rig(options) as bench:
        topic, producer = bench.kafka.topic(6), bench.kafka.producer({"linger.ms": 0, "max.in.flight": 5})
        sessions = [event["session"].encode() for event in events()]
        (first_key, first_value), *messages = Workload(options.records).messages(bench.registry)
        producer.produce(topic, first_value, first_key)
        producer.flush()
        # A new broker takes seconds to set up its first group, whichever client asks.
        bench.kafka.commit(unique("group"), topic, {0: 0})
        command = bench.run_command(pipe(topic, receiver.url))

        produced_at = {sessions[0]: time.monotonic()}
        with bench.start(command) as sidecar:
            time.sleep(5)
            before = cpu_seconds(sidecar)
            time.sleep(IDLE_SECONDS)
            share, memory = (cpu_seconds(sidecar) - before) / IDLE_SECONDS, sidecar.memory_info().rss / 2**20
            print(f"idle: {memory:.1f} MiB resident, {share:.2%} of a core")

            start = time.monotonic()
            for number, (key, value) in enumerate(messages, 1):
                time.sleep(max(0, start + number / RECORDS_PER_SECOND - time.monotonic()))
                produced_at[sessions[number]] = time.monotonic()
                producer.produce(topic, value, key)
            producer.flush()
            time.sleep(2)
    arrivals = receiver.close().first_arrivals
    first, *latencies = (arrivals[session] - at for session, at in produced_at.items())
    cuts = quantiles((1000 * latency for latency in latencies), n=100)
    print(f"the first record arrived {first:.2f} s after the start")
    print(f"latency of {len(latencies):,} records: p50 {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms")


if __name__ == "__main__":
    main()

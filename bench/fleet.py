"""The operator with 1,000 Pipes on the test cluster: time until all have their status, memory, and writes when idle."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import Kafka, Receiver, eventually, pipe, services
from harness.cluster import Cluster, Namespace, condition
from harness.process import peak_memory_mib
from rig import binary_parser

CHILDREN = ("deployments", "configmaps")


def main() -> None:
    arguments = binary_parser(__doc__)
    arguments.add_argument("--pipes", type=int, default=1000, help="how many in all (default: %(default)s)")
    arguments.add_argument("--running", type=int, default=30, help="how many have a pod (default: %(default)s)")
    arguments.add_argument("--idle", type=int, default=60, help="seconds to watch for writes (default: %(default)s)")
    options = arguments.parse_args()

    cluster = Cluster()
    kafka = Kafka(services.kafka(Path(tempfile.mkdtemp()) / "kafka", cluster.node))
    receiver, topic = Receiver(host=cluster.node), kafka.topic()
    kafka.produce(topic, [{"n": 1}])
    cluster.install({"connections": {"default": {"kafka": {"bootstrapServers": kafka.address}}}})
    namespace, leader = cluster.namespace("fleet"), cluster.leader()
    print(f"{os.cpu_count()} cores; load average before: {os.getloadavg()[0]:.1f}")

    manifests = [
        pipe(topic, receiver.url, name=f"pipe-{number}", replicas=int(number < options.running))
        for number in range(options.pipes)
    ]
    start = time.monotonic()
    namespace.create_together("pipes", manifests)
    print(f"{options.pipes:,} Pipes were created in {time.monotonic() - start:.0f} s")
    wait_for_all(namespace, condition)
    print(f"all had their status {time.monotonic() - start:.0f} s after the first was created")
    assert [len(namespace.all(kind, "penstock.dev/pipe")) for kind in CHILDREN] == [options.pipes] * len(CHILDREN)
    wait_for_all(namespace, lambda resource: condition(resource)["status"] == "True")
    print(f"all were ready, {options.running} of them running, after {time.monotonic() - start:.0f} s")
    print(f"load average: {os.getloadavg()[0]:.1f}")

    wait_for_all(namespace, is_idle)
    before = versions(namespace), cluster.metric(leader, "penstock_operator_writes_total")
    time.sleep(options.idle)
    changed = len(versions(namespace) - before[0])
    writes = cluster.metric(leader, "penstock_operator_writes_total") - before[1]
    print(f"in {options.idle} idle seconds: {writes:.0f} writes besides the Lease, and {changed} objects changed")
    print(f"the leader's peak resident memory: {peak_memory_mib(cluster.process_id(leader)):.0f} MiB")


def wait_for_all(namespace: Namespace, holds: Callable[[Any], object]) -> None:
    def look() -> bool:
        # Listing a thousand Pipes is work for the API server, which shares the machine.
        time.sleep(2)
        return all(map(holds, namespace.all("pipes")))

    eventually(look, timeout=900)


def is_idle(resource: Any) -> bool:
    status = resource["status"]
    return not resource["spec"]["replicas"] or [status.get(name) for name in ("delivered", "lag", "rate")] == [1, 0, 0]


def versions(namespace: Namespace) -> set[str]:
    """A Deployment's status is not the operator's, so its generation stands for it."""
    written = {each["metadata"]["resourceVersion"] for kind in ("pipes", "configmaps") for each in namespace.all(kind)}
    deployments = (each["metadata"] for each in namespace.all("deployments"))
    return written | {f"{each['uid']}/{each['generation']}" for each in deployments}


if __name__ == "__main__":
    main()

"""A test's view of the cluster that `tests/cluster/cluster.sh` runs.

Changes go through `kubectl` and `helm`, as a user's do. Reads go straight to the API, since tests poll them.
"""

import contextlib
import fcntl
import json
import os
import signal
import socket
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import requests
import yaml
from prometheus_client.parser import text_string_to_metric_families

from harness.penstock import pipe
from harness.waiting import PATIENCE, eventually

CHART = Path(__file__).parents[2] / "charts/penstock"
OPERATOR_NAMESPACE = "penstock-system"
# Renewal begins halfway and takes 10 s, which leaves 35 s for an operator that is kept from running.
CERTIFICATE_SECONDS = 90

GROUPS = {
    "pipes": "apis/penstock.dev/v1alpha1",
    "pipepools": "apis/penstock.dev/v1alpha1",
    "ingests": "apis/penstock.dev/v1alpha1",
    "schemapolicies": "apis/penstock.dev/v1alpha1",
    "deployments": "apis/apps/v1",
    "replicasets": "apis/apps/v1",
    "poddisruptionbudgets": "apis/policy/v1",
    "leases": "apis/coordination.k8s.io/v1",
    "validatingwebhookconfigurations": "apis/admissionregistration.k8s.io/v1",
}


def run(*command: object, stdin: str = "", check: bool = True) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, text=True, timeout=300)
    assert not check or done.returncode == 0, f"{' '.join(done.args)}:\n{done.stdout}{done.stderr}"
    return done


def pool(name: str, **spec: Any) -> Any:
    return {"apiVersion": "penstock.dev/v1alpha1", "kind": "PipePool", "metadata": {"name": name}, "spec": spec}


def condition(resource: Any, kind: str = "Ready") -> Any:
    return next((each for each in resource["status"].get("conditions", []) if each["type"] == kind), {})


def sidecar_of(pod: Any) -> Any:
    statuses = pod["status"].get("containerStatuses", []) + pod["status"].get("initContainerStatuses", [])
    return next(status for status in statuses if status["name"] in ("penstock", "operator"))


class Cluster:
    def __init__(self) -> None:
        self.folder = Path(os.environ["PENSTOCK_TEST_CLUSTER"])
        self.node = os.environ["PENSTOCK_TEST_HOST"]
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.verify = str(self.folder / "certs/apiserver.crt")
        self._session.headers["Authorization"] = f"Bearer {(self.folder / 'token').read_text().strip()}"
        self.system = Namespace(self, OPERATOR_NAMESPACE)

    def call(self, method: str, path: str, **options: Any) -> Any:
        return self.request(method, path, **options).json()

    def request(self, method: str, path: str, **options: Any) -> requests.Response:
        response = self.attempt(method, path, **options)
        assert response.ok, f"{method} {path}: {response.text}"
        return response

    def attempt(self, method: str, path: str, **options: Any) -> requests.Response:
        return self._session.request(method, f"https://{self.node}:6443/{path}", timeout=60, **options)

    def namespace(self, name: str) -> "Namespace":
        """A new namespace that enforces the restricted Pod Security profile."""
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.call("POST", "api/v1/namespaces", json={"metadata": {"name": name, "labels": labels}})
        eventually(lambda: self.call("GET", f"api/v1/namespaces/{name}/serviceaccounts/default"))
        return Namespace(self, name)

    def helm(self, *arguments: object, values: Any = None) -> str:
        with_values = ["--values", "-"] if values else []
        return run("helm", "--namespace", OPERATOR_NAMESPACE, *arguments, *with_values, stdin=json.dumps(values)).stdout

    def install(self, values: Any, tag: str = "1", chart: Path = CHART) -> None:
        """Installs or upgrades the chart, and waits until a replica leads and the webhooks answer."""
        if OPERATOR_NAMESPACE not in [
            each["metadata"]["name"] for each in self.call("GET", "api/v1/namespaces")["items"]
        ]:
            self.namespace(OPERATOR_NAMESPACE)
        image = {"repository": "localhost/penstock", "tag": tag}
        self.helm("upgrade", "--install", "penstock", chart, "--wait", values={**values, "image": image})
        # Helm does not wait for the old pods to end, and until then they may answer a webhook by the old values.
        eventually(lambda: not any("deletionTimestamp" in pod["metadata"] for pod in self.system.all("pods")))
        self.leader()
        wrong = pipe("orders", "http://receiver", filter="offset >")
        served = values.get("namespaces", ["default"])[0]
        Namespace(self, served).refusal(wrong, "spec.filter")

    def leader(self) -> Any:
        """Waits until an operator pod holds the Lease, and returns it."""

        def holder() -> Any:
            name = self.system.get("leases", "penstock")["spec"].get("holderIdentity")
            pod = next((pod for pod in self.system.pods() if pod["metadata"]["name"] == name), None)
            return pod if pod and self.metric(pod, "penstock_operator_leader") else None

        return eventually(holder, "an operator leads")

    def metrics(self, pod: Any) -> str:
        port = pod["metadata"]["annotations"].get("penstock.dev/port", 8080)
        return requests.get(f"http://{pod['status']['podIP']}:{port}/metrics", timeout=30).text

    def metric(self, pod: Any, name: str) -> float:
        families = text_string_to_metric_families(self.metrics(pod))
        return sum(sample.value for family in families for sample in family.samples if sample.name == name)

    def kill(self, pod: Any) -> None:
        """Sends SIGKILL to Penstock's container in a pod. kubelet then starts it again."""
        run("ctr", "--namespace", "k8s.io", "tasks", "kill", "--signal", "KILL", _container_id(pod))

    def process_id(self, pod: Any) -> int:
        tasks = (line.split() for line in run("ctr", "--namespace", "k8s.io", "tasks", "list").stdout.splitlines())
        return next(int(task[1]) for task in tasks if task[0] == _container_id(pod))

    def expose(self, name: str, port: int) -> None:
        """Makes a port of the node answer as NAME.default.svc.cluster.local."""
        service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": {"ports": [{"port": 80}]}}
        endpoints = {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}},
            "addressType": "IPv4",
            "ports": [{"name": "", "port": port}],
            "endpoints": [{"addresses": [self.node]}],
        }
        default = Namespace(self, "default")
        default.apply(service, endpoints)
        address = default.get("services", name)["spec"]["clusterIP"], 80
        eventually(lambda: socket.create_connection(address, timeout=1), "kube-proxy serves it").close()

    @contextlib.contextmanager
    def api_server_down(self) -> Iterator[None]:
        with (self.folder / "api-server.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            os.kill(int((self.folder / "api-server.pid").read_text()), signal.SIGKILL)
            yield
        eventually(lambda: self.request("GET", "readyz"), "the API server is back")


class Namespace:
    def __init__(self, cluster: Cluster, name: str) -> None:
        self.cluster, self.name = cluster, name

    def kubectl(self, *arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
        return run("kubectl", "--namespace", self.name, *arguments, **options)

    def apply(
        self, *manifests: Any, flags: tuple[str, ...] = (), check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        items = [{**each, "metadata": {**each["metadata"], "namespace": self.name}} for each in manifests]
        everything = yaml.safe_dump_all(items)
        return self.kubectl("apply", "--filename", "-", *flags, stdin=everything, check=check)

    def create_together(self, kind: str, manifests: list[Any], at_once: int = 10, **params: str) -> list[str]:
        """Creates many resources side by side, where kubectl would take them in turn. Returns their warnings."""

        def create(manifest: Any) -> str:
            body = {**manifest, "metadata": {**manifest["metadata"], "namespace": self.name}}
            return self.cluster.request("POST", self.path(kind), json=body, params=params).headers.get("Warning", "")

        with ThreadPoolExecutor(at_once) as pool:
            return list(pool.map(create, manifests))

    def refusal(self, manifest: Any, cause: str) -> str:
        """Waits until `kubectl apply --dry-run=server` refuses the manifest for this cause, and returns its words.

        A webhook that is slow to answer admits a resource unchecked, or refuses a pod for being slow.
        """

        def refused() -> str:
            done = self.apply(manifest, flags=("--dry-run=server",), check=False)
            assert done.returncode != 0, f"it was admitted: {done.stdout}{done.stderr}"
            assert cause in done.stderr, done.stderr
            return done.stderr

        return eventually(refused)

    def apply_warned(self, manifest: Any, words: str) -> str:
        """Applies a policy of which the webhook warns in these words, and returns the warning."""

        def warning() -> str:
            said = self.apply(manifest, flags=("--dry-run=server",)).stderr
            assert words in said, said
            return said

        said = eventually(warning)
        self.apply(manifest)
        return said

    def path(self, kind: str) -> str:
        return f"{GROUPS.get(kind, 'api/v1')}/namespaces/{self.name}/{kind}"

    def get(self, kind: str, name: str) -> Any:
        return self.cluster.call("GET", f"{self.path(kind)}/{name}")

    def all(self, kind: str, labels: str = "") -> Any:
        return self.cluster.call("GET", self.path(kind), params={"labelSelector": labels})["items"]

    def pods(self, labels: str = "") -> Any:
        """The pods that are not being deleted."""
        return [pod for pod in self.all("pods", labels) if "deletionTimestamp" not in pod["metadata"]]

    def pod_ids(self, labels: str = "") -> set[str]:
        return {pod["metadata"]["uid"] for pod in self.pods(labels)}

    def table(self, kind: str) -> list[list[str]]:
        """The words in each line of `kubectl get`."""
        return [line.split() for line in self.kubectl("get", kind).stdout.splitlines()]

    def status(self, name: str) -> Any:
        return self.get("pipes", name)["status"]

    def wait_for(self, name: str, reason: str = "Running", kind: str = "pipes", timeout: float = PATIENCE) -> Any:
        """Waits until the resource's newest generation has this reason on its Ready condition, and returns it."""

        def reached() -> Any:
            resource = self.get(kind, name)
            ready = condition(resource)
            assert (ready.get("reason"), ready.get("observedGeneration")) == (
                reason,
                resource["metadata"]["generation"],
            ), ready
            return resource

        return eventually(reached, f"{name} is {reason}", timeout)

    def events(self, name: str) -> list[tuple[str, str]]:
        """The type and reason of each Event about the resource."""
        return [(each["type"], each["reason"]) for each in self.all("events") if each["involvedObject"]["name"] == name]

    def describe(self) -> str:
        """What helps to explain a failure."""
        views = [("get", "pipes,pipepools,ingests,schemapolicies,pods", "--output=wide"), ("events",)]
        views += [("logs", pod["metadata"]["name"], "--all-containers", "--tail=25") for pod in self.all("pods")]
        return "\n".join(self.kubectl(*view, check=False).stdout for view in views)


def _container_id(pod: Any) -> str:
    return str(sidecar_of(pod)["containerID"]).removeprefix("containerd://")

"""Runs the binary under test, and watches a running sidecar from outside."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil
import requests
import yaml
from prometheus_client.parser import text_string_to_metric_families

from harness.process import free_port, peak_memory_mib, unique
from harness.waiting import PATIENCE, eventually

Manifest = dict[str, Any]


def pipe(topics: str | Sequence[str], *sinks: Any, name: str = "", source: Any = None, **spec: Any) -> Manifest:
    """A Pipe with a unique name. A sink given as a URL is an HTTP sink named `out`."""
    return {
        "apiVersion": "penstock.dev/v1alpha1",
        "kind": "Pipe",
        "metadata": {"name": name or unique("pipe"), "namespace": "test"},
        "spec": {
            "source": {"topics": [topics] if isinstance(topics, str) else list(topics), **(source or {})},
            "sinks": [{"name": "out", "http": {"url": sink}} if isinstance(sink, str) else sink for sink in sinks],
            **spec,
        },
    }


def secret(name: str, **values: str) -> Manifest:
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": "test"}, "stringData": values}


def secret_ref(name: str, key: str) -> Manifest:
    return {"secretKeyRef": {"name": name, "key": key}}


class Sidecar:
    """One `penstock run`."""

    def __init__(self, command: Sequence[str], group: str, log: Path, env: Mapping[str, str]) -> None:
        address = f"127.0.0.1:{free_port()}"
        self.url, self.group, self._log = f"http://{address}", group, log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [*command, "--listen", address],
                env={**os.environ, **env},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def wait_for_log(self, pattern: str) -> str:
        """Waits for a line that matches the regular expression, and returns it."""
        return eventually(lambda: re.search(f"^.*(?:{pattern}).*$", self.log, re.M), f"a log line with {pattern}")[0]

    def get(self, path: str) -> requests.Response:
        def answer() -> list[requests.Response]:
            if self.process.poll() is not None:
                raise RuntimeError(f"the sidecar ended with {self.process.returncode}:\n{self.log[-3000:]}")
            return [requests.get(self.url + path, timeout=30)]

        return eventually(answer, f"the sidecar serves {path}")[0]

    def status(self) -> Any:
        return self.get("/status").json()

    def stuck(self, kind: str = "", about: str = "", **fields: Any) -> Any:
        """Waits until status gives a cause of this class, with these words and fields, and returns it.

        A slow broker is an `Outage` too, and may be listed first, so say which one is meant.
        """
        wanted = fields | ({"class": kind} if kind else {})

        def cause() -> Any:
            causes = self.status()["stuck"]
            found = [it for it in causes if wanted.items() <= it.items() and about in it["message"] + it["fix"]]
            assert found, causes
            return found[0]

        return eventually(cause, f"status gives a cause with {wanted} {about}")

    def metric(self, name: str, /, **labels: str) -> float:
        """The sum of the samples that have this name and these labels."""
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def peak_memory_mib(self) -> float:
        return peak_memory_mib(self.process.pid)

    def signal(self, number: signal.Signals) -> None:
        self.process.send_signal(number)

    def freeze(self) -> None:
        self.signal(signal.SIGSTOP)
        eventually(lambda: psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED)

    def thaw(self) -> None:
        self.signal(signal.SIGCONT)

    def wait(self, timeout: float = PATIENCE) -> int:
        """Waits for the sidecar to end, and returns its exit code."""
        return self.process.wait(timeout)

    def finish(self, timeout: float = PATIENCE) -> None:
        """Waits for the sidecar to end, which must be with success."""
        assert self.wait(timeout) == 0, f"the sidecar ended with {self.process.returncode}:\n{self.log[-3000:]}"

    def stop(self) -> None:
        """Stops it as Kubernetes does, and requires a clean exit."""
        self.get("/healthz")  # Until it serves, it may have no handler for the signal.
        self.signal(signal.SIGTERM)
        self.finish()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Penstock:
    """The binary. Its manifests and logs go in `folder`; `kafka` and `registry` are the default addresses."""

    def __init__(self, binary: Path, folder: Path, kafka: str = "", registry: str = "") -> None:
        self.binary, self.folder, self.kafka, self.registry = binary, folder, kafka, registry
        self.sidecars: list[Sidecar] = []

    def call(
        self, *arguments: object, env: Mapping[str, str] | None = None, timeout: float = PATIENCE, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Runs any command to its end. The options are those of `subprocess.run`, such as `input` and `cwd`."""
        command = [str(self.binary), *map(str, arguments)]
        env = {**os.environ, **(env or {})}
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=timeout, **options)

    def write(self, *manifests: Manifest) -> Path:
        file = self.folder / f"{unique('manifests')}.yaml"
        file.write_text(yaml.safe_dump_all(manifests, sort_keys=False))
        return file

    def run(
        self,
        manifest: Manifest,
        *beside: Manifest,
        group: str = "",
        until_end: bool = False,
        kafka: str | None = None,
        registry: str | None = None,
        arguments: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> Sidecar:
        """Starts a Pipe, with any Secrets beside it. An address of "" leaves out its flag, so the Pipe's own holds."""
        flags = {
            "--kafka": self.kafka if kafka is None else kafka,
            "--registry": self.registry if registry is None else registry,
            "--group": group,
        }
        command = [str(self.binary), "run", str(self.write(manifest, *beside)), *arguments]
        command += [word for flag, value in flags.items() if value for word in (flag, value)]
        command += ["--until-end"] if until_end else []
        group = group or "penstock.local.{namespace}.{name}".format(**manifest["metadata"])
        self.sidecars.append(Sidecar(command, group, self.folder / f"sidecar-{len(self.sidecars)}.log", env or {}))
        return self.sidecars[-1]

    def run_to_end(self, manifest: Manifest, *beside: Manifest, **options: Any) -> Sidecar:
        """Runs a Pipe with `--until-end`, and requires success."""
        sidecar = self.run(manifest, *beside, until_end=True, **options)
        sidecar.finish()
        return sidecar

    def close(self) -> None:
        for sidecar in self.sidecars:
            sidecar.kill()

"""A folder of manifests, and the one process that runs them."""

import yaml

from harness import Sidecar, eventually, unique


def name_of(manifest):
    return manifest["metadata"]["name"]


def group_of(manifest):
    return f"penstock.local.test.{name_of(manifest)}"


class PoolFolder:
    def __init__(self, penstock):
        self.penstock, self.folder = penstock, penstock.folder / unique("pool")
        self.folder.mkdir()

    def file(self, manifest):
        return self.folder / f"{name_of(manifest)}.yaml"

    def save(self, *manifests):
        for manifest in manifests:
            self.file(manifest).write_text(yaml.safe_dump(manifest))

    def start(self, *manifests, arguments=(), kafka=None):
        self.save(*manifests)
        penstock = self.penstock
        flags = {"--kafka": penstock.kafka if kafka is None else kafka, "--registry": penstock.registry}
        command = [str(penstock.binary), "run", str(self.folder), *map(str, arguments)]
        command += [word for flag, value in flags.items() if value for word in (flag, value)]
        self.process = Sidecar(command, "", penstock.folder / f"{unique('pool')}.log", {})
        penstock.sidecars.append(self.process)
        return self.process

    def reports(self):
        """By the Pipe's name."""
        return {report["pipe"].split("/")[1]: report for report in self.process.get("/pipes").json()["pipes"]}

    def report(self, manifest):
        return eventually(lambda: self.reports().get(name_of(manifest)))

    def stuck(self, manifest, reason):
        def cause():
            causes = self.report(manifest)["stuck"]
            assert (found := [it for it in causes if it["reason"] == reason]), causes
            return found[0]

        return eventually(cause, f"{name_of(manifest)} is stuck with {reason}")

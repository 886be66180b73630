"""A release is installed outside the checkout, backed up and restored, by the manual's own commands."""

import fcntl
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from harness import eventually, unique
from harness.cluster import Namespace, run

ROOT = Path(__file__).parents[2]


def block(page, language, words):
    """The first block of code on the page that has these words."""
    blocks = re.findall(f"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
    return next(text for text in blocks if words in text)


@pytest.fixture
def without_penstock(cluster):
    """The cluster to this test alone, with neither the chart nor its CRDs. The next test installs them again."""
    with (cluster.folder / "release.lock").open("a") as use:
        fcntl.flock(use, fcntl.LOCK_EX)
        (cluster.folder / "installed").unlink(missing_ok=True)
        cluster.helm("uninstall", "penstock", "--ignore-not-found", "--wait")
        run("kubectl", "delete", "--ignore-not-found", "--filename", ROOT / "charts/penstock/files/crds")
        yield


@pytest.mark.timeout(1500)  # It may first have to wait for other tests to end.
@pytest.mark.xdist_group("alone")
def test_a_release_is_installed_and_restored_from_a_backup(cluster, without_penstock, binary, kafka, traffic, tmp_path):
    folder, name, default = tmp_path / "download", unique("orders"), Namespace(cluster, "default")
    run("strip", "-o", tmp_path / "stripped", binary)  # A debug build's symbols are slow to compress.
    run(ROOT / ".ci/release", "--binary", tmp_path / "stripped", "--image", "localhost/penstock", folder)

    def follow(page, words):
        commands = block(page, "sh", words).replace("pipe/orders", f"pipe/{name}")
        done = subprocess.run(["bash", "-ec", commands], cwd=folder, capture_output=True, text=True, timeout=400)
        assert done.returncode == 0, "\n".join([done.stdout, done.stderr, default.describe()])
        return done.stdout

    version = follow("install.md", "sha256sum").split()[-1]
    image = f"localhost/penstock:{version}"
    run("ctr", "--namespace", "k8s.io", "images", "tag", "--force", "localhost/penstock:1", image)
    values = yaml.safe_load(block("install.md", "yaml", "# values.yaml"))
    values["connections"]["default"]["kafka"]["bootstrapServers"] = kafka.address
    del values["connections"]["default"]["registry"]
    (folder / "values.yaml").write_text(yaml.safe_dump(values))
    manifest = yaml.safe_load(block("install.md", "yaml", "# pipe.yaml"))
    manifest["metadata"]["name"], manifest["spec"]["source"]["topics"] = name, [traffic.topic]
    manifest["spec"]["sinks"][0]["http"] = {"url": traffic.receiver.url, "timeout": "5m"}
    (folder / "pipe.yaml").write_text(yaml.safe_dump(manifest))

    follow("install.md", "helm install penstock penstock-")
    follow("install.md", "kubectl apply")
    traffic.flows()
    assert [pod["spec"]["containers"][0]["image"] for pod in default.pods()] == [image]

    (folder / "values.yaml").unlink()
    follow("backup.md", "helm get values")
    follow("install.md", "helm uninstall")
    eventually(lambda: not default.all("pods"))
    follow("backup.md", "kubectl create")

    group = default.wait_for(name)["status"]["group"]
    traffic.flows()
    traffic.verify(group)
    default.kubectl("delete", "pipe", name)
    cluster.helm("uninstall", "penstock", "--wait")

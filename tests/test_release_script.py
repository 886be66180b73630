"""What `.ci/release` makes, and what it refuses. tests/cluster/test_release.py installs a real one."""

import os
import subprocess
import tarfile
from pathlib import Path

import pytest
import yaml

from harness import installed

ROOT = Path(__file__).parents[1]
VERSION = yaml.safe_load((ROOT / "charts/penstock/Chart.yaml").read_text())["version"]


@pytest.fixture
def release(tmp_path):
    """Packages a script that only tells its version, since compressing the real binary takes a while."""

    def release(*options, version=VERSION, folder="out"):
        binary = tmp_path / "binary"
        binary.write_text(f"#!/bin/sh\necho penstock {version}\n")
        binary.chmod(0o755)
        env = os.environ | {"PATH": f"{installed('kubernetes')}/bin:{os.environ['PATH']}"}
        command = [ROOT / ".ci/release", "--binary", "binary", *options, folder]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return release


def test_the_chart_has_the_binarys_version(penstock):
    assert penstock.call("--version").stdout.split() == ["penstock", VERSION]


def test_a_release_is_a_tarball_a_chart_that_knows_its_image_and_their_checksums(release, tmp_path):
    for folder in ("out", "again"):
        done = release("--image", "registry.example:5000/team/penstock", "--tag", f"v{VERSION}", folder=folder)
        assert done.returncode == 0, done.stderr

    out, tarball, chart = (
        tmp_path / "out",
        f"penstock-{VERSION}-linux-{os.uname().machine}.tar.gz",
        f"penstock-{VERSION}.tgz",
    )
    checked = subprocess.run(
        ["sha256sum", "--check", "SHA256SUMS"], cwd=out, capture_output=True, text=True, check=True
    )
    assert set(checked.stdout.splitlines()) == {f"{tarball}: OK", f"{chart}: OK"}
    assert (out / tarball).read_bytes() == (tmp_path / "again" / tarball).read_bytes()
    with tarfile.open(out / tarball) as binary, tarfile.open(out / chart) as packaged:
        assert {(member.name, member.mode) for member in binary} == {("penstock", 0o755), ("LICENSE", 0o644)}
        values = yaml.safe_load(packaged.extractfile("penstock/values.yaml"))
    assert values["image"]["repository"] == "registry.example:5000/team/penstock"
    assert "is not empty" in release().stderr


@pytest.mark.parametrize(
    ("options", "version", "problem"),
    [
        (["--tag", "v99.0.0"], VERSION, "the tag is v99.0.0"),
        ([], "99.0.0", "the chart's version is not the binary's"),
        (["--image", "registry.example/penstock:1"], VERSION, "with no tag"),
        (["--imag", "registry.example/penstock"], VERSION, "no option --imag"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(release, tmp_path, options, version, problem):
    done = release(*options, version=version)
    assert done.returncode == 2 and problem in done.stderr
    assert not (tmp_path / "out").exists()

"""The cluster takes the manifests that the manual and the examples show."""

import re
from pathlib import Path

import yaml

from harness import PATIENCE, pipe
from harness.cluster import CHART, run

ROOT = Path(__file__).parents[2]


def blocks(page):
    text = (ROOT / "docs" / page).read_text()
    return [
        each for block in re.findall(r"^```yaml\n(.*?)^```", text, re.M | re.S) for each in yaml.safe_load_all(block)
    ]


def test_the_manuals_values_and_pipes_are_accepted(namespace):
    values, first = blocks("install.md")
    image = ["--set", "image.repository=registry.example/penstock"]
    values |= blocks("upgrades.md")[0]
    rendered = run("helm", "template", "penstock", CHART, *image, "--values", "-", stdin=yaml.safe_dump(values)).stdout
    assert "registry.example/penstock:" in rendered

    parts = [block["spec"] for block in blocks("operations.md") if "spec" in block]
    assert len(parts) == 2
    edited = [pipe("orders", "http://receiver", deadLetter={"topic": "orders.dead"}, **part) for part in parts]
    namespace.apply(first, blocks("injected-sidecar.md")[0], *edited, flags=("--dry-run=server",))
    namespace.apply(*blocks("pools.md"), flags=("--dry-run=server",))


def test_the_examples_are_admitted_and_their_policies_register_together(namespace, binary):
    manifests = list(yaml.safe_load_all(run(binary, "render", ROOT / "examples").stdout))
    pipes, policies = ([each for each in manifests if each["kind"] == kind] for kind in ("Pipe", "SchemaPolicy"))
    namespace.apply(*pipes, flags=("--dry-run=server",))
    namespace.apply(*reversed(policies))
    namespace.kubectl("wait", "--for=condition=Ready", "schemapolicies", "--all", f"--timeout={PATIENCE}s")

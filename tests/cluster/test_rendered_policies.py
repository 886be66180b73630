"""The manual's command puts a whole repository's schemas in the cluster."""

import json
import re
from pathlib import Path

from harness import PATIENCE, unique
from harness.cluster import run

PAGE = (Path(__file__).parents[2] / "docs/schemas.md").read_text()
SUBJECTS = 230


def test_a_policy_too_large_for_client_side_apply_is_registered(namespace, binary, registry, tmp_path):
    prefix = unique("large")
    fields = [{"name": f"field{n}", "type": "long", "doc": "What the sensor measured. " * 4} for n in range(8)]
    for n in range(SUBJECTS):
        schema = {"type": "record", "name": f"Reading{n}", "fields": fields}
        (tmp_path / f"{prefix}-{n}.avsc").write_text(json.dumps(schema, indent=2))
    (tmp_path / "vendor").mkdir()
    (tmp_path / f"vendor/{prefix}-unit.proto").write_text('syntax = "proto3";\nmessage Unit { string name = 1; }')
    scale = f'syntax = "proto3";\nimport "{prefix}-unit.proto";\nmessage Scale {{ Unit unit = 1; }}'
    (tmp_path / f"{prefix}-scale.proto").write_text(scale)
    run(binary, "init", tmp_path)
    rendered = run(binary, "render", tmp_path).stdout
    assert "Too long" in namespace.kubectl("apply", "--filename", "-", stdin=rendered, check=False).stderr

    [arguments] = re.findall(r"penstock render shop \| kubectl ([^`\n]*)", PAGE)
    namespace.kubectl(*arguments.split(), stdin=rendered)

    namespace.kubectl("wait", "--for=condition=Ready", "schemapolicies", "--all", f"--timeout={PATIENCE}s")
    [policy] = namespace.all("schemapolicies")
    assert [subject["version"] for subject in policy["status"]["subjects"]] == [1] * (SUBJECTS + 2)
    [reference] = registry.call("GET", f"/subjects/{prefix}-scale-value/versions/1")["references"]
    assert reference["subject"] == f"{prefix}-unit.proto"

"""How long `penstock check` takes on many subjects with long histories, under FULL_TRANSITIVE."""

import json
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

import yaml

from harness import Registry, pipe, unique
from rig import Command, binary_parser, registry_for, scratch

LEVEL = "FULL_TRANSITIVE"
SUBJECTS_PER_POLICY = 10


def schema(topic: int, version: int) -> dict[str, Any]:
    """Ten fields, and one more with each version. No two subjects share a schema."""
    fields: list[dict[str, Any]] = [{"name": f"base{n}", "type": "string"} for n in range(10)]
    fields += [{"name": f"added{n}", "type": ["null", "long"], "default": None} for n in range(1, version)]
    return {"type": "record", "name": f"Event{topic}", "namespace": "bench", "fields": fields}


def fill(registry: Registry, topics: Sequence[str], versions: int) -> None:
    for number, topic in enumerate(topics):
        for version in range(1, versions + 1):
            registry.register(f"{topic}-value", schema(number, version))
        registry.call("PUT", f"/config/{topic}-value", {"compatibility": LEVEL})


def declare(folder: Path, topics: Sequence[str], versions: int, changed: int) -> None:
    """A schema file and a filtering Pipe for each topic. The first `changed` schemas gain a field."""
    folder.mkdir(exist_ok=True)
    for number, topic in enumerate(topics):
        (folder / f"{topic}.avsc").write_text(json.dumps(schema(number, versions + (number < changed)), indent=2))
    for start in range(0, len(topics), SUBJECTS_PER_POLICY):
        own = topics[start : start + SUBJECTS_PER_POLICY]
        subjects = [{"name": f"{topic}-value", "schemaFile": f"{topic}.avsc"} for topic in own]
        policy = {
            "apiVersion": "penstock.dev/v1alpha1",
            "kind": "SchemaPolicy",
            "metadata": {"name": f"team-{start}"},
            "spec": {"owner": {"team": "bench"}, "compatibility": LEVEL, "subjects": subjects},
        }
        pipes = [pipe(topic, "https://partner.example", filter="value.base0 != ''", tombstones="Skip") for topic in own]
        (folder / f"team-{start}.yaml").write_text(yaml.safe_dump_all([policy, *pipes]))


def seconds_to_check(command: Command, subjects: int, changed: int) -> float:
    start = time.monotonic()
    done = subprocess.run([*command, "--output", "json"], capture_output=True, text=True)
    seconds = time.monotonic() - start
    if done.returncode != 0:
        raise SystemExit(done.stderr or done.stdout)
    actions = sorted(subject["action"] for subject in json.loads(done.stdout)["subjects"])
    if actions != ["keep"] * (subjects - changed) + ["update"] * changed:
        raise SystemExit(f"the plan does not update {changed} of {subjects} subjects")
    return seconds


def main() -> None:
    arguments = binary_parser(__doc__)
    arguments.add_argument("--subjects", type=int, default=400, help="default: %(default)s")
    arguments.add_argument("--versions", type=int, default=20, help="of each subject (default: %(default)s)")
    arguments.add_argument("--rounds", type=int, default=5, help="runs of each check (default: %(default)s)")
    arguments.add_argument("--registry", help="use this registry instead of starting one; the subjects stay in it")
    options = arguments.parse_args()

    with scratch() as folder:
        registry = registry_for(options, folder)
        prefix, manifests, history = unique("bench"), folder / "manifests", folder / "history.json"
        topics = [f"{prefix}.{number}" for number in range(options.subjects)]
        fill(registry, topics, options.versions)
        live = ["--registry", registry.url]
        subprocess.run([options.binary, "dump", history, "--format", "history", "--prefix", prefix, *live], check=True)

        print(
            f"{len(topics)} subjects of {options.versions} versions, each with a Pipe; median of {options.rounds} runs"
        )
        for changed in sorted({1, len(topics) // 10 or 1, len(topics)}):
            declare(manifests, topics, options.versions, changed)
            for name, source in [("the registry", live), ("a dump", ["--history", str(history)])]:
                command = [options.binary, "check", manifests, *source]
                runs = [seconds_to_check(command, len(topics), changed) for _ in range(options.rounds)]
                print(f"{changed} changed, against {name}: {median(runs):.2f} s ({min(runs):.2f} to {max(runs):.2f})")


if __name__ == "__main__":
    main()

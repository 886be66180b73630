"""How long the catalog of many subjects takes to build, and to search in Chromium."""

import json
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import yaml
from playwright.sync_api import sync_playwright

from harness import pipe
from harness.process import OFFLINE_CHROMIUM
from rig import binary_parser

FIELDS, RUNS = 30, 5
# Reading a height makes the browser lay the hits out.
KEYSTROKE = """text => {
    const search = document.getElementById("search"), start = performance.now();
    search.value = text;
    search.dispatchEvent(new Event("input"));
    return document.body.offsetHeight && performance.now() - start;
}"""


def manifests(subjects: int) -> list[object]:
    """Each subject has a Pipe of its own."""
    fields = [{"name": f"field_{number}", "type": "long", "doc": f"Fact number {number}."} for number in range(FIELDS)]
    schema = json.dumps({"type": "record", "name": "Event", "fields": fields})
    topics = [f"events-{number}" for number in range(subjects)]
    policy = {
        "apiVersion": "penstock.dev/v1alpha1",
        "kind": "SchemaPolicy",
        "metadata": {"name": "events"},
        "spec": {
            "owner": {"team": "data"},
            "subjects": [{"name": f"{name}-value", "schema": schema} for name in topics],
        },
    }
    pipes = [pipe(name, "https://receiver.example", filter="value.field_1 > 0", tombstones="Skip") for name in topics]
    return [policy, *pipes]


def slowest_keystroke_ms(site: Path) -> float:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE_CHROMIUM).new_page()
        page.goto((site / "index.html").as_uri())
        page.fill("#search", "events")
        page.wait_for_selector("#hits li")
        query = "fact number 7"
        return max(float(page.evaluate(KEYSTROKE, query[: end + 1])) for end in range(len(query)))


def main() -> None:
    options = binary_parser(__doc__)
    options.add_argument("--subjects", type=int, default=400, help="default: %(default)s")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        file, site = Path(folder, "manifests.yaml"), Path(folder, "site")
        file.write_text(yaml.safe_dump_all(manifests(arguments.subjects)))
        seconds = []
        for _ in range(RUNS):
            start = time.perf_counter()
            subprocess.run([arguments.binary, "catalog", file, "--out", site], check=True, stdout=subprocess.DEVNULL)
            seconds.append(time.perf_counter() - start)
        print(f"{arguments.subjects} subjects of {FIELDS} fields, and as many Pipes")
        print(f"build: {statistics.median(seconds):.2f} s, the median of {RUNS}")
        print(f"search: {slowest_keystroke_ms(site):.0f} ms for the slowest keystroke")


if __name__ == "__main__":
    main()

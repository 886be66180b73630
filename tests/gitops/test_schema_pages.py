"""The examples in the pages on schemas do what the pages say."""

import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from checkout import GIT_ENVIRONMENT, Checkout, order, subjects

DOCS = Path(__file__).parents[2] / "docs"


def files(page):
    return dict(re.findall(r'```\w+ title="([^"]*)"\n(.*?)```', (DOCS / page).read_text(), re.S))


@pytest.fixture
def shell(binary, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/penstock").symlink_to(binary)
    path = f"{tmp_path / 'bin'}:{os.environ['PATH']}"

    def shell(lines, folder, *flags, **variables):
        env = {**os.environ, **GIT_ENVIRONMENT, "GIT_CONFIG_GLOBAL": str(tmp_path / "git"), "PATH": path, **variables}
        command = ["bash", *flags, "-c", "\n".join(lines)]
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)

    return shell


@pytest.mark.parametrize(
    "page", ["schemas.md", "schema-files.md", "readers.md", "compatibility.md", "from-schema-registry-gitops.md"]
)
def test_the_commands_print_what_the_page_shows(checkout, empty_registry, shell, page):
    for name, text in files(page).items():
        checkout.write(name, text)
    lines = "".join(re.findall(r"```console\n(.*?)```", (DOCS / page).read_text(), re.S)).splitlines()
    commands = [line[2:] for line in lines if line.startswith("$ ")]

    done = shell(commands, checkout.folder, REGISTRY=empty_registry.url)

    assert (done.returncode, done.stderr) == (0, "")
    printed = re.sub(r", id \d+", ", id 1", done.stdout).splitlines()
    assert commands and printed == [line for line in lines if not line.startswith("$ ")]


def test_the_readmes_two_commands_guard_a_folder_of_schemas(checkout, shell):
    init, check = re.findall("^penstock (?:init|check) schemas .*", (DOCS.parent / "README.md").read_text(), re.M)
    checkout.write("schemas/orders.avsc", order(id="long"))
    assert shell([init], checkout.folder).returncode == 0
    checkout.commit()
    assert shell([check], checkout.folder).returncode == 0
    checkout.write("schemas/orders.avsc", order(id="int"))
    assert shell([check], checkout.folder).returncode == 1


def test_the_ci_jobs_refuse_a_bad_branch_and_apply_a_good_one(checkout, empty_registry, shell, tmp_path):
    for name, text in files("schemas.md").items():
        checkout.write(name, text)
    checkout.commit()
    clone = Checkout(checkout.penstock, tmp_path / "clone", "")
    clone.git("clone", "--quiet", str(checkout.folder), ".")
    github, gitlab = map(yaml.safe_load, files("ci.md").values())
    steps = {name: [step["run"] for step in job["steps"] if "run" in step] for name, job in github["jobs"].items()}

    def job(lines):
        variables = {
            "GITHUB_WORKSPACE": str(clone.folder),
            "GITHUB_BASE_REF": "main",
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
            "SCHEMA_REGISTRY_GITOPS_SCHEMA_REGISTRY_URL": empty_registry.url,
        }
        return shell(lines, clone.folder, "-e", **variables)

    for lines in (steps["check"], gitlab["check-schemas"]["script"], steps["apply"], gitlab["apply-schemas"]["script"]):
        assert job(lines).returncode == 0
    assert subjects(empty_registry) == ["orders-value"]

    clone.write("shop/order.avsc", order(id="long"))
    refused = job(steps["check"])
    assert refused.returncode == 1 and "::error file=shop/order.avsc," in refused.stdout
    assert job(gitlab["check-schemas"]["script"]).returncode == 1
    job(gitlab["check-schemas"]["after_script"])
    report = ElementTree.parse(clone.folder / gitlab["check-schemas"]["artifacts"]["reports"]["junit"])
    assert report.find(".//failure").get("type") == "FieldRemoved"

"""The README's commands work as typed, and no link in the docs is broken."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from harness import unique

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text()
COMMANDS = [shlex.split(line, comments=True)[1:] for line in re.findall("^penstock .*", README, re.M)]


@pytest.mark.parametrize("command", [each for each in COMMANDS if "examples" in each], ids=lambda each: each[0])
def test_a_command_on_the_examples_succeeds(penstock, tmp_path, command):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    result = penstock.call(*command, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_pipe_can_be_peeked_and_run(penstock, kafka, registry, receiver, tmp_path):
    topic = kafka.topic()
    kafka.produce(topic, [{"total": total, "customer": {"id": 7, "email": "a@b.example"}} for total in (0, 5)])
    manifest = re.search("```yaml\n(.*?)```", README, re.S)[1].replace("[orders]", f"[{topic}]")
    manifest = manifest.replace("name: orders", f"name: {unique()}").replace("https://partner.example", receiver.url)
    (tmp_path / "pipe.yaml").write_text(manifest)
    local = {"orders": topic, "localhost:9092": kafka.address, "http://localhost:8081": registry.url}
    peek, run = ([local.get(word, word) for word in command] for command in COMMANDS if "--kafka" in command)

    assert len(penstock.call(*peek).stdout.splitlines()) == 2
    assert penstock.call(*run, "--until-end", cwd=tmp_path).returncode == 0
    assert receiver.records() == [{"total": 5, "customer": {"id": 7}}]


def test_every_link_between_pages_has_its_file_and_heading():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")]:
        prose = re.sub("```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall("^#+ (.*)", target.read_text().lower(), re.M)
                slugs = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name} links to {path}#{anchor}"

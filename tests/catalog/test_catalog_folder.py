"""What `penstock catalog` writes, and what it leaves alone."""

import html
import re
import shlex
import shutil
from urllib.parse import unquote

import pytest
from catalog_manifests import EXAMPLES, files_in, policy, subject

from harness import free_port, pipe, secret, secret_ref


def test_the_commands_in_the_docs_work(penstock, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    for page in [EXAMPLES / "README.md", EXAMPLES.parent / "docs/catalog.md"]:
        for command in re.search(r"```sh\n(.*?)```", page.read_text(), re.S)[1].splitlines():
            result = penstock.call(*shlex.split(command)[1:], cwd=tmp_path)
            assert result.returncode == 0, result.stdout + result.stderr
        assert result.stdout == "site/index.html\n"

    orders = tmp_path / "examples/schemas/orders.avsc"
    orders.write_text(re.sub(r'.*"name": "country".*\n', "", orders.read_text()))
    result = penstock.call("check", "examples", "--no-history", cwd=tmp_path)
    assert result.returncode == 1 and "Pipe shop/route-by-country" in result.stdout


def test_every_link_leads_to_a_file_and_an_anchor_of_the_site(examples):
    pages = {name: text for name, text in files_in(examples).items() if name.endswith(".html")}
    links = [(name, link) for name, text in pages.items() for link in re.findall(r'(?:href|src)="(.*?)"', text)]
    assert len(links) > 100
    for name, link in links:
        if not link.startswith(("mailto:", "data:")):
            path, _, anchor = html.unescape(link).partition("#")
            target = (examples / name).parent / path if path else examples / name
            assert not anchor or f'id="{unquote(anchor)}"' in target.read_text()
            assert target.is_file(), f"{name} links to {link}"


def test_a_second_run_removes_its_old_pages_and_nothing_else(build):
    site = build(policy(subject("old-value", producers=[{"name": "old"}]), subject("kept-value")))
    kept = (site / "subjects/kept-value.html").read_text()
    theirs = {"CNAME": "docs.example", "subjects/notes.html": "", "subjects/copy.html": kept}
    for name, text in theirs.items():
        (site / name).write_text(text)

    files = files_in(build(policy(subject("kept-value"))))

    assert "subjects/old-value.html" not in files and "old-value" not in files["search-index.js"]
    assert "applications/old.html" not in files
    assert files["subjects/kept-value.html"] == kept
    assert theirs.items() <= files.items()


@pytest.mark.parametrize("link", [False, True])
def test_a_file_in_the_way_stops_the_whole_run(penstock, tmp_path, link):
    site = tmp_path / "site"
    site.mkdir()
    if link:
        (site / "index.html").symlink_to(tmp_path / "elsewhere")
    else:
        (site / "index.html").write_text("mine")

    result = penstock.call("catalog", EXAMPLES, "--out", site)

    assert result.returncode == 2 and "index.html" in result.stderr
    assert [file.name for file in site.iterdir()] == ["index.html"]
    assert files_in(tmp_path) == ({} if link else {"site/index.html": "mine"})


def test_bad_input_is_reported_at_once_and_leaves_the_last_site_standing(penstock, build):
    site = build(policy(subject("orders-value")))
    before = files_in(site)
    twice = pipe("orders", "https://a.example", name="twice")
    manifests = penstock.write(policy(subject("orders-value", '{"type": "recor"}')), twice, twice)

    result = penstock.call("catalog", manifests, "--out", site)
    unreachable = penstock.call("catalog", EXAMPLES, "--out", site, "--registry", f"http://127.0.0.1:{free_port()}")

    assert result.returncode == unreachable.returncode == 2
    assert "recor" in result.stderr and "test/twice is declared already" in result.stderr
    assert re.search(rf"{manifests.name}:\d+", result.stderr)
    assert files_in(site) == before


def test_no_credential_is_written(build):
    http = {
        "url": "https://hooks.example/services/HIDDEN?token=HIDDEN",
        "pathExpression": "'/HIDDEN/' + value.id",
        "headers": [{"name": "X-Key", "value": "HIDDEN"}],
        "auth": {"bearer": {"token": secret_ref("hook", "token")}},
    }
    sinks = [
        {"name": "hook", "http": http, "when": "value.id != 'HIDDEN'"},
        {"name": "queue", "sqs": {"queueUrl": "https://sqs.eu-west-1.amazonaws.com/HIDDEN/jobs"}},
        {"name": "search", "elasticsearch": {"url": "https://search.example/HIDDEN", "index": "found"}},
    ]
    salted = [{"set": {"id": "sha256('HIDDEN' + value.id)"}}]
    contact = "https://HIDDEN:HIDDEN@wiki.example/team?key=HIDDEN#HIDDEN"
    reader = pipe("orders", *sinks, name="p", map=salted, filter="value.id != 'HIDDEN'", tombstones="Skip")
    reader["metadata"]["annotations"] = {"penstock.dev/contact": contact}
    parties = [{"name": "app", "contact": contact}]
    schema = {"type": "record", "name": "Order", "fields": [{"name": "id", "type": "string"}]}
    orders = subject("orders-value", schema, producers=parties, consumers=parties)

    site = build(policy(orders, owner={"team": "t", "contact": contact}), reader, secret("hook", token="HIDDEN"))

    files = files_in(site)
    assert [name for name, text in files.items() if "HIDDEN" in text] == []
    for shown in ["hooks.example", "jobs", "found", "https://wiki.example/team"]:
        assert shown in html.unescape(files["pipes/test.p.html"].replace("<wbr>", ""))

"""What `check` and `render` read, and what they write for CI systems and clusters."""

import json
import subprocess
from xml.etree import ElementTree

import pytest
import yaml
from checkout import inline, order, partner, policy, record

from harness import installed, secret

OFFLINE = ("check", ".", "--against", "main")


@pytest.fixture
def refused(checkout):
    """A change with one error, one warning, and a subject that is fine."""
    declared = [{"name": "orders-value", "schemaFile": "a, b/order.avsc"}, inline("<fine> & well", record(id="int"))]
    checkout.write("policy.yaml", policy(*declared))
    checkout.write("pipe.yaml", partner("orders"))
    checkout.write("a, b/order.avsc", order(number="long", email="string"))
    checkout.commit()
    checkout.write("a, b/order.avsc", order(number="int"))
    return checkout.line("a, b/order.avsc", '"number"')


def test_json_output(checkout, refused):
    report = checkout.report(*OFFLINE, code=1)

    assert (report["passed"], report["changed"], report["applied"]) == (False, True, False)
    assert report["findings"][0] == {
        "severity": "error",
        "code": "Incompatible",
        "subject": "orders-value",
        "field": "customer.number",
        "pipe": None,
        "policy": None,
        "message": "`customer.number`: the type changes from long to int (BACKWARD, against version 1)",
        "fix": "keep the type, and add a new field with a default for the new one",
        "registryMessage": None,
        "file": "a, b/order.avsc",
        "line": refused,
    }


def test_junit_output(checkout, refused):
    [suite] = ElementTree.fromstring(checkout.run(*OFFLINE, "--output", "junit", code=1).stdout)

    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    failed, fine = suite
    assert (failed.get("file"), failed.get("line")) == ("a, b/order.avsc", str(refused))
    assert "from long to int" in failed.find("failure").get("message")
    assert "Pipe shop/partner forwards" in failed.find("system-out").text
    assert (fine.get("name"), list(fine)) == ("<fine> & well", [])


def test_github_output(checkout, refused):
    lines = checkout.run(*OFFLINE, "--output", "github", code=1).stdout.splitlines()

    commands = [line for line in lines if line.startswith("::")]
    assert commands[0].startswith(f"::error file=a%2C b/order.avsc,line={refused},title=Incompatible::orders-value: ")
    assert [command.split()[0] for command in commands] == ["::error", "::warning", "::notice"]


def test_all_bad_input_is_reported_in_one_run_with_file_and_line(checkout, registry, topic):
    checkout.write("syntax.avsc", '{"type": "record",\n "name": "A",\n "fields": [,]}')
    checkout.write("type.proto", 'syntax = "proto3";\nmessage A {\n  Absent a = 1;\n}')
    checkout.write("import.proto", 'syntax = "proto3";\nimport "absent.proto";')
    checkout.write("name.avsc", record(**{"order-id": "int"}))
    files = ["syntax.avsc", "type.proto", "import.proto", "name.avsc", "absent.avsc"]
    declared = [{"name": f"{topic}-{index}", "schemaFile": file} for index, file in enumerate(files)]
    declared += [
        inline(f"{topic}-hen", record("Hen", egg="Egg")),
        inline(f"{topic}-egg", record("Egg", hen="Hen")),
        inline(f"{topic}-user", record(x="X"), references=[{"name": "X", "subject": f"{topic}-nowhere"}]),
        inline(f"{topic}-typo", record(id="int"), compatability="FULL"),
    ]
    checkout.write("policy.yaml", policy(*declared))
    checkout.write("pipe.yaml", partner(topic, filter="value.total >"))
    expected = {
        ("syntax.avsc", 3): "JSON",
        ("type.proto", 3): "Absent",
        ("import.proto", 2): "absent.proto",
        ("name.avsc", checkout.line("name.avsc", "order-id")): "no Avro name",
        ("policy.yaml", checkout.line("policy.yaml", "absent.avsc")): "cannot be read",
        ("policy.yaml", checkout.line("policy.yaml", "-hen")): "cycle",
        ("policy.yaml", checkout.line("policy.yaml", "name: X")): "neither declared nor registered",
        ("policy.yaml", checkout.line("policy.yaml", "compatability")): "did you mean `compatibility`?",
        ("pipe.yaml", checkout.line("pipe.yaml", "filter")): "filter",
    }

    done = checkout.run("apply", "policy.yaml", "pipe.yaml", "--output", "json", code=2)

    found = {(each["file"], each["line"]): each["message"] for each in json.loads(done.stdout)["findings"]}
    assert found.keys() == expected.keys()
    for (file, line), words in expected.items():
        assert words in found[file, line] and f"{file}:{line}:" in done.stderr


@pytest.mark.parametrize("content", ["", "# soon\n", {"apiVersion": "v1", "kind": "ConfigMap"}, secret("a", b="c")])
def test_nothing_to_check_is_an_error(checkout, content):
    checkout.write("only.yaml", content)
    for path in (".", "only.yaml", "-", "absent"):
        checkout.run("check", path, "--no-history", input=(checkout.folder / "only.yaml").read_text(), code=2)


def test_line_endings_and_byte_order_marks_make_no_new_version(checkout, registry, subject):
    checkout.write("policy.yaml", policy({"name": subject, "schemaFile": "order.proto"}))
    checkout.write("order.proto", 'syntax = "proto3";\n// An order.\nmessage Order {\n  string id = 1;\n}\n')
    checkout.run("apply", ".")

    for newline in ("\r\n", "\r"):
        for file in checkout.folder.iterdir():
            file.write_text(file.read_text("utf-8-sig"), "utf-8-sig", newline=newline)
        assert not checkout.report("check", ".")["changed"]


def test_a_schema_in_place_of_its_policy_is_explained(checkout):
    checkout.write("order.avsc", order(id="int"))
    assert "pass the SchemaPolicy that names it" in checkout.run("check", "order.avsc", code=2).stderr


def test_a_file_name_in_place_of_a_schema_is_explained(checkout):
    checkout.write("policy.yaml", policy({"name": "orders-value", "schema": "order.avsc"}))
    assert "name a file with `schemaFile`" in checkout.run("check", ".", "--no-history", code=2).stderr


def test_render_inlines_files_and_inferred_references(checkout):
    texts = {
        "order.avsc": json.dumps(record(total="shop.Money") | {"doc": "long " * 40 + " # no: 'comment'"}),
        "money.avsc": "  " + json.dumps(record("shop.Money", cents="long"), indent="\t") + " \n\n",
        "review.json": '{"properties": {"by": {"$ref": "author.json"}}}',
        "author.json": '{"type": "string"}\n',
    }
    for name, text in texts.items():
        checkout.write(name, text)
    checkout.write("policy.yaml", policy(*[{"name": name.split(".")[0], "schemaFile": name} for name in texts]))
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"on": "no", "code": "0123", "at": "12:30"}}
    checkout.write("settings.yaml", settings)

    rendered = checkout.run("render", ".").stdout

    manifest, other = yaml.safe_load_all(rendered)
    assert other == settings and "schemaFile" not in rendered
    assert [(each["type"], each["schema"], each.get("references")) for each in manifest["spec"]["subjects"]] == [
        ("AVRO", texts["order.avsc"], [{"name": "shop.Money", "subject": "money"}]),
        ("AVRO", texts["money.avsc"], None),
        ("JSON", texts["review.json"], [{"name": "author.json", "subject": "author"}]),
        ("JSON", texts["author.json"], None),
    ]
    assert checkout.run("render", "-", input=rendered).stdout == rendered


def test_the_output_of_kustomize_and_helm_is_checked(checkout):
    checkout.write("order.avsc", order(id="int"))
    checkout.write("templates/policy.yaml", policy({"name": "orders-value", "schemaFile": "order.avsc"}))
    checkout.write("templates/pipe.yaml", partner("orders", filter="value.customer.email != ''"))
    checkout.write("Chart.yaml", {"apiVersion": "v2", "name": "orders", "version": "1.0.0"})
    checkout.write("kustomization.yaml", {"resources": ["templates/policy.yaml", "templates/pipe.yaml"]})
    tools = installed("kubernetes") / "bin"

    for command in ([tools / "kubectl", "kustomize"], [tools / "helm", "template", "."]):
        built = subprocess.run(command, cwd=checkout.folder, check=True, capture_output=True, text=True).stdout
        assert checkout.errors("check", "-", "--no-history", input=built) == [("FieldMissing", "customer.email")]

"""Check, apply and dump against a real registry."""

import json

import pytest
import yaml
from checkout import inline, latest, order, policy, record, subjects, writes

from harness import Reply, free_port

PAYMENT = 'syntax = "proto3";\npackage shop;\n\n// One payment.\nmessage Payment {\n  string id = 1;\n%s}\n'


def review(**properties):
    draft = "http://json-schema.org/draft-07/schema#"
    return {"$schema": draft, "type": "object", "properties": properties, "additionalProperties": False}


def test_check_apply_check_and_dump_in_all_three_formats(checkout, registry, proxy, topic):
    files = {f"{topic}.a-value": "order.avsc", f"{topic}.b-value": "payment.proto", f"{topic}.c-value": "review.json"}
    declared = [{"name": name, "schemaFile": f"schemas/{file}"} for name, file in files.items()]
    checkout.write("policy.yaml", policy(*declared, compatibility="BACKWARD_TRANSITIVE"))
    first = [order(id="int", name="string"), PAYMENT % "", review(stars={"type": "integer"})]
    second = [order(id="long"), PAYMENT % "  int64 cents = 2;\n", review(stars={"type": "number"})]

    for version, (action, schemas) in enumerate([("create", first), ("update", second)], 1):
        for file, schema in zip(files.values(), schemas, strict=True):
            checkout.write(f"schemas/{file}", schema)
        plan = checkout.report("check", ".", registry=proxy.url)
        assert [subject["action"] for subject in plan["subjects"]] == [action] * 3

        for subject in checkout.report("apply", ".")["subjects"]:
            held = latest(registry, subject["name"])
            assert (subject["version"], subject["id"]) == (version, held["id"]) and held["version"] == version
            assert registry.call("GET", f"/config/{subject['name']}")["compatibilityLevel"] == "BACKWARD_TRANSITIVE"
        for command in ("check", "apply"):
            assert checkout.run(command, ".", registry=proxy.url).stdout == "No changes: 3 up to date.\n"
    assert writes(proxy) == []
    assert [subject["changes"] for subject in plan["subjects"]] == [
        [{"path": "customer.id", "from": "int", "to": "long"}, {"path": "customer.name", "from": "string", "to": None}],
        [{"path": "cents", "from": None, "to": "long"}],
        [{"path": "stars", "from": "long or null", "to": "double or null"}],
    ]

    for format in ("state", "manifests"):
        dump = checkout.run("dump", "--format", format, "--prefix", topic).stdout
        assert checkout.run("check", "-", input=dump).stdout == "No changes: 3 up to date.\n"
        for document in yaml.safe_load_all(dump):
            for subject in document.get("spec", document)["subjects"]:
                assert subject["compatibility"] == "BACKWARD_TRANSITIVE"
                if subject["type"] == "AVRO":
                    assert json.loads(subject["schema"]) == second[0]


def test_one_refused_subject_keeps_every_other_from_being_written(checkout, registry, proxy, topic, subject):
    registry.register(subject, order(id="long"))
    new, broken = inline(f"{topic}-new", record(id="int")), inline(subject, order(id="int"))
    checkout.write("policy.yaml", policy(new, broken, compatibility="FULL"))

    assert checkout.errors("apply", ".", registry=proxy.url) == [("Incompatible", "customer.id")]

    assert writes(proxy) == [] and subjects(registry, topic) == [subject]


def test_a_shared_type_and_its_user_change_in_one_apply(checkout, registry, topic, subject):
    def declare(money, user):
        checkout.write("proto/shop/money.proto", f'syntax = "proto3"; package shop; message Money {{ {money} }}')
        header = f'// {topic}\nsyntax = "proto3"; package shop; import "shop/money.proto";'
        checkout.write("proto/order.proto", f"{header} message Order {{ Money total = 1; {user} }}")

    shared = {"name": f"{topic}/money.proto", "schemaFile": "proto/shop/money.proto"}
    checkout.write("policy.yaml", policy({"name": subject, "schemaFile": "proto/order.proto"}, shared))
    versions = [("int64 cents = 1;", ""), ("int64 cents = 1; string currency = 2;", "string note = 2;")]
    for version, texts in enumerate(versions, 1):
        declare(*texts)
        assert [each["name"] for each in checkout.report("apply", ".")["subjects"]] == [shared["name"], subject]
        reference = {"name": "shop/money.proto", "subject": shared["name"], "version": version}
        assert latest(registry, subject)["references"] == [reference]
        assert not checkout.report("check", ".")["changed"]
    for format in ("state", "manifests"):
        dump = checkout.run("dump", "--format", format, "--prefix", topic).stdout
        assert not checkout.report("check", "-", input=dump)["changed"]

    # Only the shared type changes. Apicurio 2.3 tells schemas apart by their text alone, and cannot follow.
    declare(versions[1][0] + " bool gross = 3;", versions[1][1])
    done = checkout.run("apply", ".", code=None)
    if latest(registry, subject)["references"][0]["version"] == 3:
        assert done.returncode == 0 and not checkout.report("check", ".")["changed"]
    else:
        assert done.returncode == 2 and "the same text with other references" in done.stdout


def test_a_no_from_the_registry_stands(checkout, registry, proxy, subject):
    checkout.write("policy.yaml", policy(inline(subject, order(id="int")), compatibility="BACKWARD"))
    checkout.run("apply", ".")
    no = Reply(200, {"is_compatible": False, "messages": ["a rule of this registry"]})
    proxy.answer = lambda request: no if "/compatibility/" in request.path else proxy.forward(request)

    checkout.write("policy.yaml", policy(inline(subject, order(id="long")), compatibility="BACKWARD"))
    assert "the registry says: a rule of this registry" in checkout.run("apply", ".", registry=proxy.url, code=1).stdout
    assert writes(proxy) == []

    # It would judge by the old level, so it is not asked.
    checkout.write("policy.yaml", policy(inline(subject, order(id="long")), compatibility="BACKWARD_TRANSITIVE"))
    checkout.run("check", ".", registry=proxy.url)


def test_a_read_only_registry_is_an_error_and_a_later_apply_finishes(checkout, registry, proxy, topic):
    names = [f"{topic}-a", f"{topic}-b"]
    checkout.write("policy.yaml", policy(*[inline(name, record(id="int")) for name in names]))
    read_only = Reply(422, {"error_code": 42205, "message": "Subject is in read-only mode"})

    def refuse_the_second(request):
        is_write = request.method == "POST" and request.path.endswith(f"/subjects/{names[1]}/versions")
        return read_only if is_write and "/compatibility/" not in request.path else proxy.forward(request)

    proxy.answer = refuse_the_second
    output = checkout.run("apply", ".", registry=proxy.url, code=2).stdout
    assert "read-only mode" in output and f"{names[0]} (registered as version 1" in output
    assert subjects(registry, topic) == names[:1]

    assert [each["action"] for each in checkout.report("apply", ".")["subjects"]] == ["keep", "create"]


@pytest.mark.parametrize("command", [["check", "."], ["apply", "."], ["dump"]], ids=lambda command: command[0])
def test_a_registry_that_is_down_or_not_named_is_an_error(checkout, subject, command):
    checkout.write("policy.yaml", policy(inline(subject, order(id="int"))))
    assert "registry" in checkout.run(*command, registry=f"http://127.0.0.1:{free_port()}", code=2).stderr
    assert "no registry is named" in checkout.run(*command, code=2).stderr


def test_the_charts_connections_name_the_registry_and_its_credentials(checkout, proxy, subject):
    token = {"secretKeyRef": {"name": "registry", "key": "token"}}
    connections = {"staging": {"registry": {"url": proxy.url, "auth": {"bearer": {"token": token}}}}}
    checkout.write("values.yaml", {"connections": connections})
    checkout.write("secrets/registry/token", "sesame")
    checkout.write("policy.yaml", policy(inline(subject, order(id="int")), connection="staging"))

    checkout.run("apply", "policy.yaml", "--connections", "values.yaml", "--secrets-dir", "secrets", registry="")

    assert {request.headers["Authorization"] for request in proxy.requests} == {"Bearer sesame"}
    assert len(writes(proxy)) == 1


def test_a_listing_of_versions_saves_calls_and_never_changes_the_verdict(checkout, registry, proxy, topic):
    names, held = [f"{topic}-a", f"{topic}-b"], []
    for name in names:
        for schema in (record(id="long"), record(id="int"), record(id="int", note="string")):
            registry.register(name, schema)
            held.append(latest(registry, name))
    declared = [inline(name, record(id="int", note="bytes")) for name in names]
    checkout.write("policy.yaml", policy(*declared, compatibility="BACKWARD_TRANSITIVE"))

    def calls(listing):
        """How many listings and single versions a check asks for, if the registry lists so. Apicurio 2 lists none."""

        def answer(request):
            _, is_listing, prefix = request.path.partition("/schemas?subjectPrefix=")
            if is_listing and listing:
                return Reply(200, listing([each for each in held if each["subject"] == prefix]))
            return proxy.forward(request)

        proxy.answer, before = answer, len(proxy.requests)
        assert checkout.run("check", ".", registry=proxy.url, code=1).stdout.count("against version 1") == 2
        paths = [request.path for request in proxy.requests[before:]]
        return sum("/schemas?" in path for path in paths), sum(path.endswith(("/1", "/2")) for path in paths)

    assert calls(lambda own: own) == (2, 0)
    assert calls(lambda own: own[1:]) == (2, 2)
    assert calls(lambda own: [{**each, "schema": '"int"'} for each in own]) == (1, 4)
    assert calls(lambda _: held) == (1, 4)
    assert calls(None) == (1, 4)


def test_deletes_never_empty_a_registry_for_which_only_a_level_is_declared(checkout, subject):
    urls = {name: f"http://127.0.0.1:{free_port()}/{name}" for name in ("default", "staging")}
    checkout.write("values.yaml", {"connections": {name: {"registry": {"url": url}} for name, url in urls.items()}})
    checkout.write("shop/state.yaml", {"compatibility": "FULL"})
    checkout.write("shop/policy.yaml", policy(inline(subject, order(id="int")), connection="staging"))

    done = checkout.run("check", "shop", "-d", "--connections", "values.yaml", "--no-history", code=2)

    assert "would delete every one" in done.stderr


def test_the_flags_are_those_of_a_registry(checkout, registry):
    assert "--kafka" not in checkout.run("dump", "--help").stdout
    assert "--registry" in checkout.run("dump", registry=f"{registry.url}/wrong", code=2).stderr

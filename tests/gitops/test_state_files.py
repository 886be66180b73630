"""The state files and flags of schema-registry-gitops, and each fault of that tool that Penstock leaves out."""

import json

import yaml
from checkout import inline, latest, record, subjects, writes

INT, LONG, TEXT = (record(id=type) for type in ("int", "long", "string"))


def test_files_merge_from_left_to_right(checkout, registry, topic):
    a, b, c = (f"{topic}-{letter}" for letter in "abc")
    checkout.write("base/long.avsc", LONG)
    checkout.write("prod/own.txt", 'syntax = "proto3"; message Own {}')
    checkout.write("base/state.yaml", {"subjects": [inline(a, INT, compatibility="FULL"), inline(b, INT)]})
    replaced = inline(a, TEXT, file="long.avsc")
    checkout.write("prod/state.yaml", {"subjects": [{"name": c, "file": "own.txt", "type": "PROTOBUF"}, replaced]})

    # That tool takes its flags before the command too.
    done = checkout.run("-v", "-r", registry.url, "apply", "base/state.yaml", "prod/state.yaml", "-ojson", registry="")

    applied = json.loads(done.stdout)["subjects"]
    assert [(each["name"], each["setsLevel"]) for each in applied] == [(a, False), (b, False), (c, False)]
    assert json.loads(latest(registry, a)["schema"]) == LONG
    assert latest(registry, c)["schemaType"] == "PROTOBUF"
    assert not checkout.report("plan", "base/state.yaml", "prod/state.yaml")["changed"]


def test_a_transitive_level_covers_every_version(checkout, registry, subject):
    for schema in (record(id="int", note="string"), INT):
        registry.register(subject, schema)
    registry.call("PUT", f"/config/{subject}", {"compatibility": "BACKWARD_TRANSITIVE"})
    reuse = record(id="int", note="int")
    reuse["fields"][1]["default"] = 0
    checkout.write("state.yaml", {"subjects": [inline(subject, reuse)]})

    assert "against version 1" in checkout.run("plan", "state.yaml", code=1).stdout


def test_a_change_is_judged_and_applied_under_the_level_that_it_asks_for(checkout, registry, subject):
    def declare(schema, level):
        checkout.write("state.yaml", {"subjects": [inline(subject, schema, compatibility=level)]})

    declare(INT, "FULL")
    checkout.run("apply", "state.yaml")
    declare(LONG, "BACKWARD")
    checkout.run("apply", "state.yaml")
    declare(record(id="double"), "FULL")
    assert checkout.errors("plan", "state.yaml") == [("Incompatible", "id")]
    assert latest(registry, subject)["version"] == 2


def test_apply_tells_the_version_from_the_id_and_going_back_is_explained(checkout, registry, proxy, subject):
    registry.register(subject, INT)
    checkout.write("state.yaml", {"subjects": [inline(subject, LONG)]})
    output = checkout.run("apply", "state.yaml").stdout
    assert f"registered as version 2, id {latest(registry, subject)['id']}" in output

    checkout.write("state.yaml", {"subjects": [inline(subject, INT)]})
    output = checkout.run("apply", "state.yaml", registry=proxy.url, code=1).stdout
    assert "this schema is version 1, and the latest is 2" in output and writes(proxy) == []


def test_a_subject_that_inherits_its_level_keeps_being_checked(checkout, empty_registry):
    empty_registry.register("orders-value", INT)

    state = yaml.safe_load(checkout.run("dump").stdout)
    assert state["compatibility"] == "BACKWARD" and "compatibility" not in state["subjects"][0]

    checkout.write("state.yaml", {"subjects": [inline("orders-value", TEXT)]})
    assert checkout.errors("plan", "state.yaml") == [("Incompatible", "id")]

    # As that tool dumps it.
    state["subjects"][0] |= {"file": None, "compatibility": "NONE", "references": []}
    checkout.write("state.yaml", state)
    assert checkout.errors("apply", "state.yaml") == [("ChecksOff", None)]
    assert "~ compatibility BACKWARD -> NONE" in checkout.run("plan", "state.yaml", "--allow-none").stdout


def test_global_settings_are_planned_and_applied(checkout, empty_registry):
    checkout.write("normalize.yaml", {"normalize": True})
    assert "~ global normalize false -> true" in checkout.run("plan", "normalize.yaml").stdout

    empty_registry.register("orders-value", INT)
    checkout.write("state.yaml", {"compatibility": "NONE", "subjects": [inline("orders-value", TEXT)]})
    checkout.write("off.yaml", {"subjects": [inline("new-value", INT, compatibility="NONE")]})
    assert "~ global compatibility BACKWARD -> NONE" in checkout.run("apply", "state.yaml", "off.yaml").stdout
    assert empty_registry.call("GET", "/config")["compatibilityLevel"] == "NONE"
    assert not checkout.report("plan", "state.yaml", "off.yaml")["changed"]


def test_deletes_are_opt_in_scoped_soft_and_follow_references(checkout, registry, proxy, topic):
    money, user, stranger, kept = (f"{topic}.{name}" for name in ("old.a", "old.b", "other", "old.kept"))
    registry.register(money, 'syntax = "proto3"; message Money {}', "PROTOBUF")
    for name, message in [(user, "Order"), (stranger, "Refund")]:
        schema = f'syntax = "proto3"; import "money.proto"; message {message} {{ Money total = 1; }} // {topic}'
        registry.register(name, schema, "PROTOBUF", [{"name": "money.proto", "subject": money, "version": 1}])
    checkout.write("state.yaml", {"subjects": [inline(kept, INT)]})

    checkout.run("apply", "state.yaml")
    scoped = ("apply", "state.yaml", "--enable-deletes", "--delete-prefix")
    assert f"is used by subject {stranger}" in checkout.run(*scoped, f"{topic}.old.", code=1).stdout
    assert len(subjects(registry, topic)) == 4

    checkout.run(*scoped, stranger)
    checkout.run(*scoped, f"{topic}.old.", registry=proxy.url)
    assert [call.rpartition("/")[2] for call in writes(proxy)] == [user, money]
    assert subjects(registry, topic) == [kept]


def test_a_misspelled_key_deletes_nothing(checkout, empty_registry):
    for name in ("orders-value", "stale-value"):
        empty_registry.register(name, INT)
    checkout.write("state.yaml", {"subjcts": [inline("orders-value", INT)]})
    assert "did you mean `subjects`?" in checkout.run("apply", "-d", "state.yaml", code=2).stderr
    checkout.write("state.yaml", {"subjects": []})
    assert "would delete every one" in checkout.run("apply", "-d", "state.yaml", code=2).stderr
    assert len(subjects(empty_registry)) == 2

    checkout.write("state.yaml", {"subjects": [inline("orders-value", INT)]})
    checkout.run("apply", "-d", "state.yaml")
    assert subjects(empty_registry) == ["orders-value"]

"""`check`, `apply` and `dump` keep to the schema context that they are given."""

import json

import pytest
import yaml
from checkout import inline, partner, policy, record

ORDER, WIDER = record(id="string"), record(id="string", total="long")
MONEY, PRICED = record("Money", cents="long"), record(total="Money")


@pytest.fixture
def staging(confluent):
    return f"{confluent.url}/contexts/.staging"


@pytest.fixture
def three_contexts(confluent):
    for context in ("", ":.staging:", ":.eu:"):
        for name in ("orders-value", "old-value"):
            confluent.register(context + name, ORDER)
    return set(confluent.subjects)


@pytest.mark.parametrize(
    ("path", "declared", "flags", "deleted"),
    [
        ("", "orders-value", [], {"old-value"}),
        ("", ":.:orders-value", [], {"old-value"}),
        ("/contexts/.staging", "orders-value", [], {":.staging:old-value"}),
        ("/contexts/staging/", "orders-value", ["--delete-prefix", "o"], {":.staging:old-value"}),
        ("/contexts/:.staging:", ":.staging:orders-value", [], {":.staging:old-value"}),
        ("/contexts/.staging", "orders-value", ["--delete-prefix", ":.staging:"], {":.staging:old-value"}),
    ],
)
def test_deletes_take_only_the_undeclared_subjects_of_the_urls_context(
    checkout, confluent, three_contexts, path, declared, flags, deleted
):
    checkout.write("policy.yaml", policy(inline(declared, ORDER)))
    checkout.run("apply", ".", "--enable-deletes", *flags, registry=confluent.url + path)
    assert three_contexts - set(confluent.subjects) == deleted


def test_deletes_reach_another_context_only_by_its_name(checkout, confluent, three_contexts):
    checkout.write("policy.yaml", policy(inline(":.eu:orders-value", ORDER)))
    assert "--delete-prefix" in checkout.run("apply", ".", "--enable-deletes", code=2).stderr
    checkout.run("apply", ".", "--enable-deletes", "--delete-prefix", ":.eu:")
    assert three_contexts - set(confluent.subjects) == {":.eu:old-value"}


def test_a_subject_in_use_within_a_context_is_kept(checkout, confluent, staging):
    confluent.register(":.staging:money", MONEY)
    confluent.register(":.staging:other", PRICED, references=[{"name": "Money", "subject": "money", "version": 1}])
    checkout.write("policy.yaml", policy(inline("orders-value", ORDER)))
    assert checkout.errors("check", ".", "-d", "--delete-prefix", "mon", registry=staging) == [("StillInUse", None)]


@pytest.mark.parametrize("registered", [[], [record(id="string", total="long", note="string")]], ids=["new", "changed"])
def test_a_namesake_in_another_context_is_not_taken_for_the_subject(checkout, confluent, registered):
    confluent.register(":.staging:orders-value", WIDER)
    for schema in registered:
        confluent.register("orders-value", schema)
    checkout.write("policy.yaml", policy(inline("orders-value", WIDER)))

    checkout.run("apply", ".")

    assert [json.loads(held["schema"]) for held in confluent.subjects.get("orders-value", [])] == [*registered, WIDER]
    assert not checkout.report("check", ".")["changed"]


def test_a_namesake_does_not_stand_in_for_a_missing_reference(checkout, confluent):
    confluent.register(":.staging:money", MONEY)
    references = [{"name": "Money", "subject": "money", "version": 1}]
    checkout.write("policy.yaml", policy(inline("orders-value", PRICED, references=references)))
    assert "version 1 of money is neither declared nor registered" in checkout.run("check", ".", code=2).stderr


def test_an_alias_of_a_subject_in_another_context_is_that_subject(checkout, confluent):
    confluent.register(":.staging:orders-value", ORDER)
    confluent.configs["orders-value"] = {"alias": ":.staging:orders-value"}
    checkout.write("policy.yaml", policy(inline("orders-value", ORDER)))
    assert not checkout.report("check", ".")["changed"]


@pytest.mark.parametrize(
    ("path", "name", "level_at"),
    [
        ("", ":.staging:orders-value", ":.staging:"),
        ("/contexts/.staging", "orders-value", ":.__GLOBAL:"),
        ("", "orders-value", ":.__GLOBAL:"),
    ],
)
def test_a_change_is_judged_under_the_level_that_it_inherits(checkout, confluent, path, name, level_at):
    checkout.registry += path
    confluent.configs[level_at] = {"compatibilityLevel": "FORWARD"}
    for subject in ("orders-value", ":.staging:orders-value"):
        confluent.register(subject, WIDER)
    checkout.run("dump", "history.json", "--format", "history")
    checkout.write("policy.yaml", policy(inline(name, ORDER)))

    assert checkout.errors("check", "policy.yaml") == [("Incompatible", "total")]
    offline = checkout.errors("check", "policy.yaml", "--history", "history.json", registry="")
    assert offline == [("Incompatible", "total")]


def test_each_context_refers_to_its_own_copy_of_a_shared_type(checkout, confluent):
    subjects = [(context + name, schema) for context in ("", ":.eu:") for name, schema in [("a", PRICED), ("m", MONEY)]]
    checkout.write("policy.yaml", policy(*(inline(*subject) for subject in subjects)))
    checkout.run("apply", ".")
    assert [confluent.subjects[name][0]["references"][0]["subject"] for name in ("a", ":.eu:a")] == ["m", ":.eu:m"]


@pytest.mark.parametrize("format", ["state", "manifests"])
def test_a_dump_of_one_context_can_be_applied_to_another(checkout, confluent, staging, format):
    confluent.register(":.staging:shop.money", MONEY)
    references = [{"name": "Money", "subject": ":.staging:shop.money", "version": 1}]
    confluent.register(":.staging:shop.order", PRICED, references=references)
    dump = checkout.run("dump", "--format", format, "--prefix", "shop.", registry=staging).stdout

    assert not checkout.report("check", "-", input=dump, registry=staging)["changed"]
    checkout.run("apply", "-", input=dump, registry=f"{confluent.url}/contexts/.eu")
    assert confluent.subjects[":.eu:shop.order"][0]["references"][0]["subject"] == "shop.money"


def test_a_pipe_is_protected_within_a_context(checkout, confluent, staging):
    confluent.register(":.staging:orders-value", WIDER)
    checkout.run("dump", "history.json", "--format", "history", registry=staging)
    checkout.write("shop/policy.yaml", policy(inline("orders-value", ORDER)))
    checkout.write("shop/pipe.yaml", partner("orders", filter="value.total > 0"))
    assert checkout.errors("check", "shop", "--history", "history.json", registry="") == [("FieldRemoved", "total")]


def test_dump_replaces_a_file_only_when_told_to(checkout, confluent):
    confluent.register("orders-value", ORDER)
    checkout.write("state.yaml", "# A week's work\n")
    assert "state.yaml exists; pass --force" in checkout.run("dump", "state.yaml", code=2).stderr
    assert (checkout.folder / "state.yaml").read_text() == "# A week's work\n"

    checkout.write("empty.yaml", "")
    for arguments in (["state.yaml", "--force"], ["empty.yaml"]):
        checkout.run("dump", *arguments)
        assert yaml.safe_load((checkout.folder / arguments[0]).read_text())["subjects"][0]["name"] == "orders-value"

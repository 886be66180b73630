"""A schema's `ruleSet` survives `dump` and `apply`, and the Kafka sink never writes without carrying it out."""

import pytest
from checkout import inline, policy, record
from confluent_fake import ConfluentFake

from harness import Record, eventually, pipe

ORDER = record(email="string")
ENCRYPT = {"name": "hide", "type": "ENCRYPT", "tags": ["PII", "EU"], "params": {"encrypt.kek.name": "shop-key"}}
CHECK = {"name": "has-at", "kind": "CONDITION", "mode": "WRITE", "type": "CEL", "expr": "message.email.contains('@')"}
RULES = {"domainRules": [ENCRYPT, CHECK]}
METADATA = {"tags": {"Order.email": ["PII"]}, "properties": {"owner": "checkout"}}


def rule_names(version):
    return [rule["name"] for rule in (version["ruleSet"] or {}).get("domainRules", [])]


@pytest.mark.parametrize("format", ["state", "manifests"])
def test_rules_and_tags_survive_a_move_to_another_registry(checkout, confluent, serve, format):
    numbered = METADATA | {"properties": {"owner": "checkout", "confluent:version": "7"}}
    confluent.register("orders-value", ORDER, ruleSet=RULES, metadata=numbered)
    other = ConfluentFake(serve)
    dump = checkout.run("dump", "--format", format).stdout
    if format == "manifests":
        dump = checkout.run("render", "-", input=dump, registry="").stdout

    checkout.run("apply", "-", input=dump, registry=other.url)

    [moved] = other.subjects["orders-value"]
    assert (moved["ruleSet"], moved["metadata"]) == (confluent.subjects["orders-value"][0]["ruleSet"], METADATA)
    for registry in (confluent, other):
        assert not checkout.report("check", "-", input=dump, registry=registry.url)["changed"]


def test_a_change_of_rules_alone_is_a_new_version_and_shows_in_the_plan(checkout, confluent):
    def apply(**contract):
        checkout.write("shop/policy.yaml", policy(inline("orders-value", ORDER, **contract)))
        printed = checkout.run("apply", "shop").stdout
        checkout.run("dump", "history.json", "--format", "history", "--force")
        assert not checkout.report("check", "shop", "--history", "history.json", registry="")["changed"]
        return printed

    apply(ruleSet={"domainRules": [CHECK]})
    added = apply(ruleSet=RULES)
    assert "+ ruleSet.domainRules.hide: ENCRYPT" in added and "shop-key" not in added
    assert apply().startswith("No changes")
    assert "- ruleSet.domainRules.hide: ENCRYPT" in apply(ruleSet={})
    assert list(map(rule_names, confluent.subjects["orders-value"])) == [["has-at"], ["hide", "has-at"], []]


def test_a_schema_that_gained_rules_elsewhere_is_still_the_latest(checkout, confluent):
    proto = 'syntax = "proto3";message Order{string email = 1;}'
    for contract in ({}, {"ruleSet": RULES}):
        confluent.register("orders-value", proto, schemaType="PROTOBUF", **contract)
    checkout.write("policy.yaml", policy(inline("orders-value", proto, type="PROTOBUF")))
    assert checkout.run("check", ".").stdout == "No changes: 1 up to date.\n"


def test_a_registry_that_drops_rules_fails_every_apply(checkout, confluent):
    confluent.keeps_rules = False
    checkout.write("policy.yaml", policy(inline("orders-value", ORDER, ruleSet=RULES)))
    for _ in range(2):
        assert "dropped its `ruleSet`" in checkout.run("apply", ".", code=2).stdout


def test_a_misspelled_rule_is_an_error_with_its_line(checkout, confluent):
    rules = {"domainRules": [{"name": "hide", "type": "ENCRYPT", "tag": ["PII"]}]}
    checkout.write("policy.yaml", policy(inline("orders-value", ORDER, ruleSet=rules)))
    assert f"policy.yaml:{checkout.line('policy.yaml', 'tag:')}:" in checkout.run("apply", ".", code=2).stderr


def copy(source, target):
    return pipe(source, {"name": "copy", "kafka": {"topic": target, "schema": {"subject": "orders-value"}}})


@pytest.mark.parametrize(
    "rules",
    [{"domainRules": [ENCRYPT]}, {"domainRules": [CHECK]}, {"encodingRules": [ENCRYPT | {"type": "ENCRYPT_PAYLOAD"}]}],
    ids=["field", "condition", "payload"],
)
def test_the_kafka_sink_holds_records_while_its_schema_has_rules_for_writing(penstock, kafka, confluent, rules):
    source, target = kafka.topic(), kafka.topic()
    confluent.register("orders-value", ORDER, ruleSet=rules)
    kafka.produce(source, [Record({"email": "ann@shop.example"})])
    sidecar = penstock.run(copy(source, target), registry=confluent.url)

    cause = sidecar.stuck("Misconfiguration", reason="UnsupportedRules")

    [[rule]] = rules.values()
    assert f"{rule['name']} ({rule['type']})" in cause["message"] and kafka.read(target) == []


def test_the_kafka_sink_stops_when_its_subject_gains_a_rule(penstock, kafka, confluent):
    source, target = kafka.topic(), kafka.topic()
    not_for_writers = {
        "domainRules": [ENCRYPT | {"disabled": True}, CHECK | {"mode": "READ"}],
        "migrationRules": [{"name": "up", "mode": "UPGRADE", "type": "JSONATA", "expr": "$"}],
    }
    confluent.register("orders-value", ORDER, ruleSet=not_for_writers)
    kafka.produce(source, [Record({"email": "a"})])
    sidecar = penstock.run(copy(source, target), registry=confluent.url)
    eventually(lambda: kafka.read(target))

    # A record that does not fit the known version makes the sink ask for the latest.
    confluent.register("orders-value", record(email="string", phone="string"), ruleSet=RULES)
    kafka.produce(source, [Record({"email": "b", "phone": "c"})])

    sidecar.stuck("Misconfiguration", "version 2 of orders-value", reason="UnsupportedRules")
    assert len(kafka.read(target)) == 1

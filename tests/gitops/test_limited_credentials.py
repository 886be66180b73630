"""Credentials that cover only a team's own subjects are enough."""

import pytest
from checkout import inline, partner, policy, record

ORDER, WIDER = record(id="string"), record(id="string", total="long")


@pytest.fixture(autouse=True)
def only_orders(confluent):
    confluent.register("orders-value", WIDER)
    confluent.register("payroll-value", record("Pay", amount="long"))
    confluent.allows = lambda subject: subject.startswith("orders")


def test_the_inherited_level_is_found_without_the_global_one(checkout, confluent):
    confluent.configs[""] = {"compatibilityLevel": "FORWARD"}
    checkout.run("dump", "history.json", "--format", "history")
    checkout.write("policy.yaml", policy(inline("orders-value", ORDER)))
    for flags, registry in [([], None), (["--history", "history.json"], "")]:
        assert checkout.errors("check", "policy.yaml", *flags, registry=registry) == [("Incompatible", "total")]

    checkout.write("policy.yaml", policy(inline("orders-value", record(id="string", total="long", note="string"))))
    checkout.run("apply", "policy.yaml")
    assert len(confluent.subjects["orders-value"]) == 2


def test_another_teams_subject_in_a_pipe_is_a_warning_and_the_pipe_is_still_protected(checkout):
    checkout.write("pipe.yaml", partner(["orders", "payroll"], filter="value.total > 0"))
    checkout.write("policy.yaml", policy(inline("orders-value", WIDER)))
    [finding] = checkout.report("check", ".")["findings"]
    assert (finding["severity"], finding["code"]) == ("warning", "NoAccess") and "payroll-value" in finding["message"]

    checkout.write("policy.yaml", policy(inline("orders-value", ORDER)))
    assert checkout.errors("check", ".") == [("FieldRemoved", "total")]


def test_a_shared_type_needs_only_to_be_readable(checkout, confluent):
    confluent.allows = lambda subject: subject != ""
    references = [{"name": "Pay", "subject": "payroll-value"}]
    checkout.write("policy.yaml", policy(inline("orders.paid-value", record(pay="Pay"), references=references)))
    checkout.run("apply", ".")
    assert not [request for request in confluent.server.requests if request.path.startswith("/config/payroll")]


@pytest.mark.parametrize(
    ("manifest", "call"),
    [
        (policy(inline("payroll-value", ORDER)), "GET /subjects/payroll-value/versions/latest"),
        (
            policy(inline("orders-value", record(pay="Pay"), references=[{"name": "Pay", "subject": "payroll-value"}])),
            "GET /subjects/payroll-value/versions/latest",
        ),
        ({"compatibility": "FULL"}, "GET /config"),
    ],
    ids=["declared", "reference", "global"],
)
def test_a_refusal_of_what_the_plan_needs_names_the_call(checkout, manifest, call):
    checkout.write("manifest.yaml", manifest)
    assert f"403 Forbidden to {call};" in checkout.run("check", "manifest.yaml", code=2).stderr

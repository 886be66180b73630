"""`check` refuses a schema change on which a mask would hold its Pipe."""

import pytest
from checkout import inline, order, partner, policy, record

CREATED, UPDATED = record("Created", email="string"), record("Updated", mail="string")


def test_a_mask_is_followed_back_through_replace(checkout, registry, topic, subject):
    registry.register(subject, order(id="long", email="string"))
    checkout.write("pipe.yaml", partner(topic, map=[{"replace": "value.customer"}, {"remove": ["email"]}]))
    checkout.run("check", ".")

    checkout.write("policy.yaml", policy(inline(subject, order(id="long")), compatibility="BACKWARD"))
    assert checkout.errors("check", ".") == [("FieldRemoved", "customer.email")]


def test_the_fields_of_parsed_json_are_not_looked_for_in_the_schema(checkout, registry, topic, subject):
    registry.register(subject, record(payload="string"))
    checkout.write("pipe.yaml", partner(topic, map=[{"replace": "fromJson(value.payload)"}, {"remove": ["email"]}]))
    assert checkout.report("check", ".")["findings"] == []


@pytest.mark.parametrize(
    ("step", "is_refused"),
    [
        ({"remove": ["event.email"]}, True),
        ({"set": {"event.email": "sha256(self.email)"}}, True),
        ({"remove": ["event.email?"]}, False),
        ({"keep": ["event.email"]}, False),
        ({"set": {"buyer": "sha256(value.event.email)"}}, False),
    ],
)
def test_a_new_branch_must_have_the_masked_field(checkout, registry, topic, subject, step, is_refused):
    registry.register(subject, record(event=["null", CREATED]))
    checkout.write("pipe.yaml", partner(topic, map=[step]))
    wider = record(event=["null", CREATED, UPDATED])
    checkout.write("policy.yaml", policy(inline(subject, wider), compatibility="BACKWARD"))
    output = checkout.run("check", ".", code=int(is_refused)).stdout
    assert ("write `event.email?`" in output) == is_refused


def test_a_branch_that_lacks_the_masked_field_already_is_a_warning(checkout, registry, topic, subject):
    registry.register(subject, record(event=[CREATED, UPDATED]))
    checkout.write("pipe.yaml", partner(topic, map=[{"remove": ["event.email"]}]))
    [finding] = checkout.report("check", ".")["findings"]
    assert (finding["severity"], finding["code"], finding["field"]) == ("warning", "FieldMissing", "event.email")

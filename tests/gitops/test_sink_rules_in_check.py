"""`check` follows a sink's own `map`, `flatten` and `bodyExpression` back to the schema's fields."""

import pytest
from checkout import inline, order, partner, policy

FLATTEN = {"flatten": {"separator": "_"}}


def with_sink(topic, body="", **sink):
    manifest = partner(topic)
    manifest["spec"]["sinks"][0].update(sink, batch={})
    manifest["spec"]["sinks"][0]["http"].update({"bodyExpression": body} if body else {})
    return manifest


@pytest.fixture
def without_email(checkout, registry, subject):
    registry.register(subject, order(id="long", email="string"))
    checkout.write("policy.yaml", policy(inline(subject, order(id="long")), compatibility="BACKWARD"))


@pytest.mark.parametrize(
    ("sink", "field"),
    [
        ({"map": [{"remove": ["customer.email"]}]}, "customer.email"),
        ({"map": [FLATTEN, {"set": {"to": "value.customer_email"}}]}, "customer.email"),
        ({"map": [FLATTEN], "requiredFields": ["customer_email"]}, "customer_email"),
        ({"body": "records.map(r, r.customer.email)"}, "customer.email"),
        ({"map": [{"replace": "value.customer"}], "body": '{"to": records.map(r, r.email)}'}, "customer.email"),
    ],
)
def test_a_field_that_a_sink_needs_cannot_be_removed(checkout, without_email, topic, sink, field):
    checkout.write("pipe.yaml", with_sink(topic, **sink))
    assert checkout.errors("check", ".")[0] == ("FieldRemoved", field)


@pytest.mark.parametrize(
    ("sink", "is_forwarded"),
    [
        ({"body": '{"rows": records}'}, True),
        ({"body": 'records.map(r, {"fields": r})'}, True),
        ({"map": [FLATTEN]}, True),
        ({"map": [{"keep": ["id"]}]}, False),
        ({"body": "records.map(r, r.id)"}, False),
    ],
)
def test_only_a_field_that_the_sink_sends_is_missed(checkout, without_email, topic, sink, is_forwarded):
    checkout.write("pipe.yaml", with_sink(topic, **sink))
    codes = [finding["code"] for finding in checkout.report("check", ".")["findings"]]
    assert ("ForwardedFieldRemoved" in codes) == is_forwarded, codes


@pytest.mark.parametrize("sink", [{"map": [{"set": {"to": "value.customer"}}]}, {"body": "records.map(r, r.customer)"}])
def test_a_sink_cannot_read_what_the_pipe_has_masked(checkout, registry, topic, subject, sink):
    registry.register(subject, order(id="long", email="string"))
    manifest = with_sink(topic, **sink)
    manifest["spec"]["map"] = [{"remove": ["customer"]}]
    checkout.write("pipe.yaml", manifest)
    assert [it["code"] for it in checkout.report("check", ".", code=None)["findings"]] == ["FieldMissing"]

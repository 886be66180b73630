"""The catalog shows what a sink's own rules read and send."""

from catalog_browser import open_subject, readers_by_field, texts
from catalog_manifests import SINK, policy, record, subject

from harness import pipe, secret_ref


def test_a_field_is_forwarded_only_where_a_sinks_rules_send_it(page, build):
    order = record("Order", id="string", note="string", buyer=record("Buyer", email="string", city="string"))
    steps = [{"flatten": {"separator": "_"}}, {"remove": ["buyer_email", "note"]}]
    flat = {"name": "out", "map": steps, "http": {"urlFrom": secret_ref("hook", "url")}}
    ids = {"name": "out", "batch": {}, "http": {"url": SINK, "bodyExpression": "records.map(r, r.id)"}}
    pipes = [pipe("orders", flat, name="flat"), pipe("orders", ids, name="ids")]

    open_subject(page, build(policy(subject("orders-value", order)), *pipes), "orders-value")

    readers = {field: " ".join(lines) for field, lines in readers_by_field(page).items()}
    assert readers["buyer.email"] == readers["note"] == "test/flat removes"
    assert readers["buyer.city"] == "Forwarded by test/flat"
    assert "test/ids" in readers["id"]
    page.click("#readers a:has-text('test/flat')")
    page.wait_for_url("**/*flat.html")
    assert texts(page, "#sinks :is(.badge, .about)") == ["shaped for it", "an address from a Secret"]

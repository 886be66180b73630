"""Getting from one thing in the catalog to the next, by its links and by search."""

import pytest
from catalog_browser import assert_readable, open_subject, search, texts
from catalog_manifests import SINK, policy, record, subject
from playwright.sync_api import expect

from harness import pipe


def follow(page, selector, title):
    page.click(selector)
    expect(page.locator("h1")).to_have_text(title)
    page.wait_for_load_state()


def kafka(topic, **more):
    return {"name": f"to-{topic}", "kafka": {"topic": topic, **more}}


def test_producers_and_consumers_lead_to_what_else_they_write_and_read(page, examples):
    open_subject(page, examples, "orders-value")
    follow(page, ".canvas .producer:has-text('checkout-api')", "checkout-api Application")
    assert texts(page, "#writes .name") == ["orders-value", "payments-value"]

    for selector in [".canvas .consumer", "#field-total .consumer", "#readers .consumer"]:
        open_subject(page, examples, "orders-value")
        follow(page, selector, "billing Application")
    assert texts(page, "#contact dd") == ["billing@shop.example"]
    assert texts(page, "#reads .about") == ["id, total, currency", "order_id, amount, outcome"]
    follow(page, "#reads a:text-is('amount')", "payments-value Protobuf")
    expect(page.locator(":target")).to_have_id("field-amount")

    page.goto((examples / "flow.html").as_uri())
    assert page.locator(".box:not([href])").count() == 0


def test_a_consumer_under_consumes_is_in_the_flow_and_has_a_page(page, build):
    odd = "a%20b #1+"
    consumes = [{"subject": name, "name": "app", "fields": [odd]} for name in ("orders-value", "theirs-value")]
    orders = subject("orders-value", {"type": "object", "properties": {odd: {}}}, type="JSON")
    site = build(policy(orders), policy(name="guard", consumes=consumes))

    page.goto((site / "flow.html").as_uri())
    follow(page, ".canvas .consumer", "app Application")

    assert texts(page, "#reads li") == [f"orders-value {odd} policy", f"theirs-value {odd} not declared here"]
    follow(page, "#reads .about a", "orders-value JSON Schema")
    expect(page.locator(":target th")).to_have_text(odd)


def test_a_pipe_and_its_reader_schema_lead_to_each_other(page, build):
    def reading(name, **version):
        return pipe("raw", SINK, name=name, source={"value": {"readerSchema": {"subject": "view", **version}}})

    site = build(policy(subject("view", record("View", id="long"))), reading("latest"), reading("first", version=1))

    open_subject(page, site, "view")
    assert texts(page, "#pinners dd") == ["test/first (version 1)"]
    follow(page, "#readers .chip", "test/latest Pipe")
    follow(page, "#reads .subject", "view Avro")


def test_a_kafka_sink_leads_to_its_topic(page, build):
    mixed = [subject(name, topics=["mixed"]) for name in ("shop.Paid", "shop.Refund")]
    far = kafka("clean", connection="eu") | {"name": "far"}
    site = build(
        policy(subject("raw-value"), subject("clean-key"), subject("clean-value"), *mixed),
        pipe("raw", kafka("clean"), kafka("plain"), far, kafka("mixed"), SINK, name="first"),
        pipe("^pl.*", SINK, name="second"),
    )

    for sink, title, boxes in [
        ("to-clean", "clean-value Avro", ["clean", "test/first"]),
        ("to-plain", "plain Topic", ["plain", "test/first", "test/second", "out"]),
        ("far", "clean Topic", ["clean", "test/first"]),
        ("to-mixed", "mixed Topic", ["mixed", "test/first"]),
    ]:
        for selector in [f".canvas .sink:has(b:text-is('{sink}'))", f"#sink-{sink} a"]:
            page.goto((site / "pipes/test.first.html").as_uri())
            follow(page, selector, title)
        assert texts(page, ".canvas b") == boxes
    assert texts(page, "#subjects a") == ["shop.Paid", "shop.Refund"]

    open_subject(page, site, "raw-value")
    follow(page, ".canvas .sink:has-text('HTTP')", "test/first Pipe")
    expect(page.locator(":target")).to_have_id("sink-out")


def test_long_labels_are_shown_whole(page, build):
    topic = "com.example.logistics.warehouse.inventory_level_adjustments.compacted.v2"
    lake = {"name": "lake", "parquet": {"url": "s3://analytics-landing-zone-eu-west-1/raw/logistics/inventory"}}
    parties = [{"name": f"warehouse-management-system-inventory-adjustment-service-{number}"} for number in range(3)]
    declared = [subject(f"{topic}{n}-value", producers=parties[n:], consumers=parties[: n + 1]) for n in range(3)]
    site = build(policy(*declared), pipe("^com.*", lake, SINK, name="inventory-adjustments-to-the-analytics-lake"))

    page.goto((site / "flow.html").as_uri())
    for width in (390, 840, 1024, 1440):
        page.set_viewport_size({"width": width, "height": 800})
        assert_readable(page)


def test_topics_that_nobody_reads_or_writes_are_listed_below_the_flow(page, build):
    idle = [subject(f"idle-{number}-value") for number in range(30)]
    site = build(
        policy(*idle, subject("read-value"), subject("written-value", producers=[{"name": "app"}])), pipe("read", SINK)
    )

    page.goto((site / "flow.html").as_uri())

    assert texts(page, ".canvas .topic b") == ["read", "written"]
    assert texts(page, "#idle summary") == ["policy 30 topics"]
    page.click("#idle summary")
    follow(page, "#idle a:text-is('idle-7')", "idle-7-value Avro")


@pytest.mark.parametrize("width", [390, 1024])
def test_a_hit_opens_with_its_subject_and_owner_in_view(page, build, width):
    fields = {f"field_{number}": "long" for number in range(100)}
    site = build(policy(subject("orders-value", record("Order", **fields)), owner={"team": "shop", "contact": "#ask"}))
    page.set_viewport_size({"width": width, "height": 700})
    page.goto((site / "index.html").as_uri())

    assert search(page, "field_60") == [("field_60", "orders-value")]
    assert texts(page, "#hits .owner") == ["shop"]
    follow(page, "#hits a", "orders-value Avro")

    expect(page.locator(":target")).to_be_in_viewport()
    uncovered = page.locator(".context > *, :target th").evaluate_all(
        """parts => parts.filter(part => {
            const {x, y} = part.getBoundingClientRect();
            return part.contains(document.elementFromPoint(x + 2, y + 2));
        }).map(part => part.innerText)"""
    )
    assert uncovered == ["Fields of orders-value", "Owned by shop · #ask", "field_60"]


@pytest.mark.parametrize("start", ["index.html", "subjects/customers-value.html"])
def test_back_returns_to_the_query_and_its_hits(page, examples, start):
    page.goto((examples / start).as_uri())
    hits = search(page, "birth date")
    page.click("#hits a")
    expect(page.locator(":target")).to_have_id("field-birthDate")
    page.wait_for_load_state()
    expect(page.locator("#results")).to_be_hidden()

    page.go_back()

    expect(page.locator("#search")).to_have_value("birth date")
    expect(page.locator("#hits .name")).to_have_text([name for name, _ in hits])
    page.keyboard.press("Escape")
    assert page.url == (examples / start).as_uri()


def test_a_query_in_the_address_stays_text(page, examples):
    page.goto((examples / "index.html").as_uri() + "?q=%3Ci%3E%26%23%25")

    expect(page.locator("#count")).to_have_text("No matches")
    expect(page.locator("#search")).to_have_value("<i>&#%")
    assert page.locator("i").count() == 0


def test_search_finds_sinks_their_targets_and_contacts(page, examples):
    page.goto((examples / "index.html").as_uri())

    assert search(page, "iberia") == search(page, "warehouse.example") == [("iberia", "shop/route-by-country")]
    assert search(page, "shop-lake") == [("lake", "shop/events-to-lake")]
    assert search(page, "customers.masked") == [("customers.masked", "Topic"), ("analytics", "shop/mask-personal-data")]
    assert search(page, "data@shop") == [("shop/events-to-lake", "Pipe")]
    assert search(page, "storefront@") == [
        ("clicks-value", "Subject"),
        ("page-views-value", "Subject"),
        ("shop/page-views", "Application"),
    ]
    assert search(page, "marketing@") == [("newsletter", "Application")]
    assert texts(page, "#hits .about") == ["marketing@shop.example · Reads customers-value"]

"""The catalog in Chromium, opened from disk."""

import pytest
from catalog_browser import assert_readable, open_subject, readers_by_field, search, texts
from catalog_manifests import SINK, files_in, policy, record, subject
from playwright.sync_api import expect

from harness import pipe, unique


def test_a_subject_shows_its_fields_owner_producers_and_readers(page, examples):
    page.goto((examples / "index.html").as_uri())
    page.get_by_role("link", name="payments-value").click()
    page.wait_for_url("**/payments-value.html")

    assert texts(page, "#owner dd") == ["checkout checkout@shop.example"]
    assert texts(page, "#producers li") == ["checkout-api"]
    assert texts(page, "#readers li") == ["shop/events-to-lake data@shop.example", "billing billing@shop.example"]
    assert texts(page, "#field-amount :is(th, .type, .doc)") == [
        "amount",
        "long",
        "In the currency's smallest unit, such as cents.",
    ]
    readers = readers_by_field(page)
    assert readers["amount"] == ["billing reads", "Forwarded by shop/events-to-lake"]
    assert readers["ip_address"] == ["shop/events-to-lake removes"]
    assert texts(page, ".canvas .box b") == ["payments", "checkout-api", "shop/events-to-lake", "lake", "billing"]
    assert page.locator("#history").count() == 0


def test_subjects_link_to_shared_types_and_successors(page, examples):
    open_subject(page, examples, "orders-value")
    page.click("#references a")
    expect(page.locator("h1")).to_contain_text("shop.Address")
    page.wait_for_load_state()
    assert sorted(texts(page, "#referrers a")) == ["customers-value", "orders-value"]

    open_subject(page, examples, "clicks-value")
    assert texts(page, ".notice") == ["Deprecated. Move to page-views-value."]


def test_search_finds_subjects_fields_and_docs(page, examples):
    open_subject(page, examples, "orders-value")

    assert search(page, "orders")[0] == ("orders-value", "Subject")
    assert search(page, "birth_date") == [("birthDate", "customers-value")]
    assert search(page, "idle minutes") == [("session", "page-views-value")]
    assert search(page, "payments currency")[0] == ("currency", "payments-value")
    assert search(page, "to-lake") == [("shop/events-to-lake", "Pipe")]
    assert search(page, "(no.such*[") == []


def test_search_works_by_keyboard_also_within_a_page(page, examples):
    page.goto((examples / "index.html").as_uri())
    for query, keys in [("items.sku", ["Enter"]), ("items.quantity", ["ArrowDown", "Enter"])]:
        page.keyboard.type(f"/{query}")
        expect(page.locator("#hits .name")).to_have_text(query)
        for key in keys:
            page.keyboard.press(key)
        expect(page.locator(":target")).to_have_id(f"field-{query}")
        expect(page.locator(":target")).to_be_in_viewport()
        page.wait_for_load_state()

    page.keyboard.type("/total")
    expect(page.locator("main")).to_be_hidden()
    page.keyboard.press("Escape")
    expect(page.locator("main")).to_be_visible()


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (840, "light"), (360, "dark")])
def test_every_page_fits_a_laptop_and_a_phone(page, examples, width, scheme):
    page.set_viewport_size({"width": width, "height": 740})
    page.emulate_media(color_scheme=scheme)
    for file in examples.rglob("*.html"):
        page.goto(file.as_uri())
        assert_readable(page)
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(background.removeprefix("rgb(").split(",")[0]) < 128) == (scheme == "dark")


def test_the_flow_follows_a_pipe_into_the_next_topic_and_traces_a_path(page, build):
    site = build(
        policy(subject("raw-value", producers=[{"name": "app"}]), subject("clean-value")),
        pipe("raw", {"name": "next", "kafka": {"topic": "clean"}}, name="first"),
        pipe(["^cl.*", "logs"], SINK, name="second"),
    )
    open_subject(page, site, "clean-value")
    assert (texts(page, "#producers li"), texts(page, "#readers li")) == (["test/first"], ["test/second"])

    page.goto((site / "flow.html").as_uri())
    assert texts(page, ".canvas .topic") == ["clean Avro", "raw Avro", "logs no declared schema"]
    page.hover(".canvas .producer")
    assert texts(page, ".canvas .box:not(.faded) b") == ["raw", "app", "test/first", "next"]
    assert page.locator(".canvas path:not(.faded)").count() == 3


def test_a_field_is_credited_through_renames_maps_and_whole_records(page, build):
    schema = record(
        "Order",
        total="long",
        buyer=record("Buyer", id="long", email="string"),
        prices={"type": "map", "values": record("Price", net="long", tax="long")},
        unread="string",
    )
    steps = [{"rename": {"buyer": "who"}}, {"keep": ["who.id", "total"]}]
    sink = {"name": "out", "http": {"url": SINK}, "requiredFields": ["who"]}
    site = build(
        policy(subject("orders-value", schema, consumers=[{"name": "crm", "fields": ["buyer"]}])),
        pipe("orders", sink, name="p", filter="value.prices.eur.net > 0", tombstones="Skip", map=steps),
    )
    open_subject(page, site, "orders-value")

    assert readers_by_field(page) == {
        "total": ["test/p keeps, forwards"],
        "buyer": ["test/p renames, required by out, forwards", "crm reads"],
        "buyer.id": ["test/p keeps, required by out, forwards", "crm reads"],
        "buyer.email": ["crm reads"],
        "prices.*.net": ["test/p filters"],
    }


def test_a_field_is_credited_however_a_pipe_sees_the_record(page, build):
    row = record("Row", name="string", cost="long")
    event = record("Event", before=["null", row], after=["null", "Row"], op="string")
    proto = 'syntax = "proto3"; message Paid { string order_id = 1; } message Refund { string order_id = 1; }'
    camel_case = {"value": {"messageType": "Refund", "json": {"canonicalProtobuf": True}}}
    debezium = {"value": {"unwrap": "Debezium", "json": {"taggedUnions": True}}}
    tagged = {"value": {"json": {"taggedUnions": True}}}
    site = build(
        policy(subject("rows-value", event), subject("money-value", proto, type="PROTOBUF")),
        pipe("rows", SINK, name="cdc", source=debezium, map=[{"remove": ["cost"]}]),
        pipe("rows", SINK, name="tags", source=tagged, map=[{"keep": ["before.Row.cost"]}]),
        pipe("money", SINK, name="camel", source=camel_case, filter="value.orderId != ''", tombstones="Skip"),
    )

    open_subject(page, site, "rows-value")
    assert readers_by_field(page) == {
        "before": ["Forwarded by test/tags"],
        "before.cost": ["test/tags keeps, forwards"],
        "after": ["Forwarded by test/cdc"],
        "after.name": ["Forwarded by test/cdc"],
        "after.cost": ["test/cdc removes"],
        "op": ["test/cdc unwraps"],
    }
    open_subject(page, site, "money-value")
    assert readers_by_field(page) == {"Refund.order_id": ["test/camel filters, forwards"]}


def test_what_a_pipe_reads_of_a_change_is_credited(page, build):
    row, source = record("Row", sku="string"), record("Source", table="string", lsn="long")
    event = record("Event", before=["null", row], after=["null", "Row"], source=source, op="string")
    rules = {"filter": "change.source.table == 'a' && change.before.sku != 'x'"}
    reader = pipe("rows", SINK, name="cdc", source={"value": {"unwrap": "Debezium"}}, **rules)

    open_subject(page, build(policy(subject("rows-value", event)), reader), "rows-value")
    readers = readers_by_field(page)
    assert (readers["source.table"], readers["after.sku"]) == (["test/cdc filters"], ["test/cdc filters, forwards"])
    assert "source.lsn" not in readers


def test_a_registry_adds_the_history_and_what_a_pinned_reader_sees(page, build, registry):
    topic = unique("orders")
    name = f"{topic}-value"
    registry.register(name, record("Order", id="int", note="string"))
    declared = record("Order", id="long", total="double")
    declared["fields"][1]["default"] = 0
    second = registry.register(name, declared)
    declared["fields"][1]["doc"] = "With tax."
    pinned = pipe(topic, SINK, name="old", source={"value": {"readerSchema": {"subject": name, "version": 1}}})

    open_subject(page, build(policy(subject(name, declared)), pinned, arguments=["--registry", registry.url]), name)

    assert texts(page, ".history h3")[:2] == ["Not registered yet shown above", f"Version 2 id {second}"]
    assert texts(page, ".history p") == [
        "No field was added, removed or retyped.",
        "changed id int → long",
        "removed note string",
        "added total double",
        "The earliest version.",
    ]
    page.locator(".history summary").first.click()
    assert '+ "doc": "With tax."' in texts(page, ".history li:first-child ins")
    assert readers_by_field(page) == {"id": ["test/old decodes, forwards"]}


def test_a_json_reader_schema_hides_what_it_does_not_declare(page, build):
    written = subject("orders-value", {"type": "object", "properties": {"id": {}, "email": {}}}, type="JSON")
    view = subject("view", {"type": "object", "properties": {"id": {}}}, type="JSON")
    narrow = pipe("orders", SINK, name="narrow", source={"value": {"readerSchema": {"subject": "view"}}})

    open_subject(page, build(policy(written, view), narrow), "orders-value")

    assert readers_by_field(page) == {"id": ["test/narrow decodes, forwards"]}


def test_markup_shows_as_text(page, build):
    markup = "</script></title><i id='planted' title=\"x\">{{ 1 + 1 }}</i> &amp;"
    party = [{"name": markup, "contact": markup}]
    schema = {"description": markup, "type": "object", "properties": {markup: {"description": markup}}}
    declared = subject(markup, schema, type="JSON", topics=["t"], producers=party, consumers=party)
    site = build(policy(declared, owner={"team": markup, "contact": markup}), arguments=["--title", markup])

    for file in site.rglob("*.html"):
        page.goto(file.as_uri())
        assert page.locator("i, [title=x]").count() == 0
    assert search(page, "planted") == [(markup, "Subject"), (markup, "Application"), (markup, markup)]
    assert page.locator("i").count() == 0
    page.locator("#hits a").last.click()
    expect(page.locator(":target .doc")).to_have_text(markup)
    page.wait_for_load_state()
    assert texts(page, ".lead, #producers .chip, .canvas .producer") == [markup] * 3


def test_any_subject_name_gets_a_page_of_its_own(page, build, tmp_path):
    names = ["orders", "Orders", "../../up", "a/b.proto", ":.eu:orders", "what? #1 100%", "注文", "x" * 255, "index"]
    site = build(policy(*map(subject, names)), policy(subject("orders"), name="eu", connection="eu"))

    assert len({file.lower() for file in files_in(site / "subjects")}) == len(names) + 1
    assert not list(tmp_path.glob("*.html"))
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto((site / "index.html").as_uri())
    titles = []
    for link in page.locator("main .list a").evaluate_all("links => links.map(link => link.href)"):
        page.goto(link)
        titles += texts(page, "h1")
        assert_readable(page)
    assert sorted(titles) == sorted(f"{name} Avro" for name in [*names, "orders"])


def test_four_hundred_subjects_stay_searchable_and_readable(page, build):
    def declared(number):
        fields = {f"field_{field}": ("string", f"Fact {field} of event {number}.") for field in range(20)}
        parties = {"producers": [{"name": f"service-{number % 7}"}], "consumers": [{"name": f"job-{number % 30}"}]}
        return subject(f"com.example.a-rather-long-domain.events-{number}-value", record("Event", **fields), **parties)

    policies = [policy(*map(declared, range(team, 400, 8)), name=f"team-{team}") for team in range(8)]
    sinks = [{"name": f"sink-{number}", "http": {"url": SINK}} for number in range(3)]
    site = build(*policies, pipe("^com.*", *sinks, name="everything"))

    page.goto((site / "flow.html").as_uri())
    topics = page.locator(".canvas").evaluate_all("all => all.map(one => one.querySelectorAll('.topic').length)")
    assert (sum(topics), max(topics)) == (400, 10)
    assert_readable(page)

    page.goto((site / "pipes/test.everything.html").as_uri())
    assert texts(page, "figcaption")[0].startswith("The first 10 of 400 topics.")
    assert len(search(page, "field")) == 50
    assert texts(page, "#count") == ["The best 50 of 8000 matches"]
    assert search(page, "events-399 field_19") == [("field_19", "com.example.a-rather-long-domain.events-399-value")]

"""A column that the database left out of its log matters only where it is read or sent, and `Merge` keeps it."""

import threading

import pytest
import requests
from change_events import UNCHANGED, delete, insert, letters, of_changes, update

from harness import Record, Reply, eventually, pipe

# A row with this column is a dead letter until the rule is taken away.
FAULTY_RULE = [{"name": "faulty", "expect": "!has(value.late)", "onFailure": "DeadLetter"}]


def forward(cluster, request):
    headers = {"Content-Type": request.headers["Content-Type"]}
    reply = requests.post(cluster + request.path, data=request.body, headers=headers, timeout=120)
    return Reply(reply.status_code, reply.json())


def test_each_sink_gets_what_it_can_take(penstock, kafka, topic, dead, index, serve):
    whole, short = serve(), serve()
    kafka.produce(topic, [insert(1, n=1, bio="long"), update(1, n=2, bio=UNCHANGED), insert(2, n=3, bio="b")])
    sinks = [
        index.sink(write="Merge"),
        {"name": "whole", "batch": {"maxRecords": 10}, "http": {"url": whole.url}},
        {"name": "short", "map": [{"remove": ["about"]}], "http": {"url": short.url}},
    ]
    penstock.run_to_end(of_changes(topic, *sinks, map=[{"rename": {"bio": "about"}}], deadLetter={"topic": dead}))
    assert index.documents()["1"] == {"id": 1, "n": 2, "about": "long"}
    assert [sorted(row["n"] for row in it.records()) for it in (whole, short)] == [[1, 3], [1, 2, 3]]
    [(offset, missed, error)] = letters(kafka, dead)
    assert (offset, missed, "REPLICA IDENTITY" in error) == (1, "whole", True)


@pytest.mark.parametrize("max_records", [1, 1000])
def test_a_merge_keeps_what_the_record_lacks_and_a_delete_forgets_it(penstock, kafka, topic, index, max_records):
    index.call("PUT", "/_doc/a", {"other": "writer", "nested": {"x": 1}})
    values = [("a", {"n": 1, "nested": {"y": 2}}), ("b", {"n": 1}), ("b", None), ("b", {"m": 2}), ("a", {"n": None})]
    kafka.produce(topic, [Record(value, key=key) for key, value in values])
    penstock.run_to_end(pipe(topic, index.sink(write="Merge") | {"batch": {"maxRecords": max_records}}))
    assert index.documents() == {"a": {"other": "writer", "nested": {"y": 2}, "n": None}, "b": {"m": 2}}


def test_a_merge_creates_its_index_and_a_bad_field_spoils_no_later_record(penstock, kafka, topic, dead, index):
    index.call("DELETE", "")
    kafka.produce(topic, [Record(value, key="a") for value in ({"n": 1}, {"n": "text"}, {"m": 2})])
    penstock.run_to_end(pipe(topic, index.sink(write="Merge"), deadLetter={"topic": dead}))
    assert index.documents() == {"a": {"n": 1, "m": 2}}
    assert [letter[0] for letter in letters(kafka, dead)] == [1]


def test_a_value_that_is_stored_nowhere_is_never_made_up(penstock, kafka, topic, dead, index):
    key_change = insert(2, bio=UNCHANGED)
    kafka.produce(topic, [update(1, bio=UNCHANGED), key_change, update(3, bio=UNCHANGED), *delete(3)])
    sink = index.sink(write="Merge") | {"batch": {"maxWait": "1m"}}
    penstock.run_to_end(of_changes(topic, sink, deadLetter={"topic": dead}))
    assert index.documents() == {}
    assert [letter[0] for letter in letters(kafka, dead)] == [0, 1]


@pytest.mark.parametrize("versioning", ["SendTime", "Offset"])
@pytest.mark.parametrize("deletes", [False, True], ids=["update", "delete"])
def test_a_merge_that_lands_late_loses(penstock, kafka, topic, index, serve, versioning, deletes):
    def writes():
        return [request for request in proxy.requests if "_bulk" in request.path]

    proxy = serve(lambda it: proxy.hang(it) if writes()[1:2] == [it] else forward(index.cluster, it))
    successor = delete(1) if deletes else [update(1, n=3, bio=UNCHANGED)]
    kafka.produce(topic, [insert(1, n=1, bio="long"), update(1, n=2, bio=UNCHANGED), *successor])
    sink = index.sink(write="Merge", url=proxy.url, timeout="3s", versioning=versioning)
    penstock.run_to_end(of_changes(topic, sink | {"batch": {"maxRecords": 1}}))
    [late] = forward(index.cluster, writes()[1]).body["items"]
    assert late["index"]["status"] == 409
    assert index.documents() == ({} if deletes else {"1": {"id": 1, "n": 3, "bio": "long"}})


@pytest.mark.parametrize("target", ["SendTime", "Offset", "postgres"])
def test_a_redrive_sends_just_the_values_that_no_newer_record_carries(
    penstock, kafka, topic, dead, redrive, request, target
):
    if target == "postgres":
        database = request.getfixturevalue("postgres")
        database.execute("CREATE TABLE users (id int PRIMARY KEY, n int, bio text)")
        sink = {"name": "db", "postgres": {"url": database.url, "tls": {"enabled": False}, "table": "public.users"}}
    else:
        index = request.getfixturevalue("index")
        sink = index.sink(write="Merge", versioning=target)
    kafka.produce(
        topic,
        [
            *[insert(1, n=1, bio="old"), update(1, n=2, bio="new", late=True), update(1, n=3, bio=UNCHANGED)],
            *[insert(2, n=1, bio="old", late=True), update(2, n=2, bio=UNCHANGED)],
            *[insert(3, n=1, bio="old", late=True), update(3, n=2, bio="new")],
        ],
    )
    rules = {"quality": FAULTY_RULE, "map": [{"remove": ["late?"]}]}
    manifest = of_changes(topic, sink | {"batch": {"maxRecords": 1}}, deadLetter={"topic": dead}, **rules)
    penstock.run_to_end(manifest)
    assert [letter[0] for letter in letters(kafka, dead)] == [1, 3, 4, 5]

    del manifest["spec"]["quality"]
    assert redrive(manifest)[0] == "3 delivered, 0 failed again, 1 left out"
    rows = database.rows("users") if target == "postgres" else [row for _, row in sorted(index.documents().items())]
    assert rows == [{"id": 1, "n": 3, "bio": "new"}, {"id": 2, "n": 2, "bio": "old"}, {"id": 3, "n": 2, "bio": "new"}]


@pytest.fixture
def with_a_partial_letter(penstock, kafka, topic, dead, index, serve):
    """A Pipe, mended since, whose dead letter alone has the row's `bio`; and the proxy in front of its index."""
    proxy = serve(lambda it: forward(index.cluster, it))
    changes = [insert(1, n=1, bio="old"), update(1, n=2, bio="lost", late=True), update(1, n=3, bio=UNCHANGED)]
    kafka.produce(topic, changes)
    rules = {"quality": FAULTY_RULE, "map": [{"remove": ["late?"]}], "deadLetter": {"topic": dead}}
    manifest = of_changes(topic, index.sink(write="Merge", url=proxy.url), **rules)
    penstock.run_to_end(manifest)
    del manifest["spec"]["quality"]
    return manifest, proxy


def test_a_letter_yields_to_a_record_that_is_merged_just_before_its_read(
    penstock, kafka, topic, index, redrive, with_a_partial_letter
):
    manifest, proxy = with_a_partial_letter

    def overtake(request):
        proxy.answer = lambda it: forward(index.cluster, it)
        kafka.produce(topic, [update(1, n=4, bio="newest")])
        penstock.run_to_end(manifest)
        return forward(index.cluster, request)

    proxy.answer = overtake
    assert redrive(manifest)[0] == "0 delivered, 0 failed again, 1 left out"
    assert index.documents() == {"1": {"id": 1, "n": 4, "bio": "newest"}}


def test_a_redrive_and_the_source_do_not_merge_into_one_document_at_once(
    penstock, kafka, topic, index, with_a_partial_letter
):
    manifest, proxy = with_a_partial_letter
    source_has_read, letter_is_written = threading.Event(), threading.Event()

    def interleave(request):
        """Lets the source read before the letter's write, and write after it, unless it waits for its turn."""
        is_letter = '"lost"' in request.text and '"n":3' in request.text
        if is_letter:
            kafka.produce(topic, [update(1, n=4, bio=UNCHANGED)])
            source_has_read.wait(5)
        elif "_bulk" in request.path:
            source_has_read.set()
            letter_is_written.wait()
        reply = forward(index.cluster, request)
        if is_letter:
            letter_is_written.set()
        return reply

    proxy.answer = interleave
    manifest["spec"]["requests"] = [{"id": "mended", "redrive": {}}]
    sidecar = penstock.run(manifest)
    eventually(lambda: sidecar.status()["requests"])
    kafka.wait_until_committed(sidecar.group, topic)
    assert index.documents() == {"1": {"id": 1, "n": 4, "bio": "lost"}}


@pytest.mark.parametrize("max_records", [1, 1000])
@pytest.mark.parametrize("target", ["index", "postgres", "redshift"])
def test_a_value_whose_column_was_renamed_is_not_erased(penstock, kafka, topic, dead, request, target, max_records):
    if target == "index":
        index = request.getfixturevalue("index")
        sink = index.sink(write="Merge")
    else:
        database = request.getfixturevalue("postgres")
        database.execute("CREATE TABLE users (id int PRIMARY KEY, n int, bio text, about text)")
        sink = {"name": "db", target: {"url": database.url, "tls": {"enabled": False}, "table": "public.users"}}
    renamed = [insert(1, n=1, bio="long"), update(1, n=2, about=UNCHANGED)]
    written_since = [insert(2, n=1, bio="long"), update(2, n=2, about="new"), update(2, n=3, about=UNCHANGED)]
    kafka.produce(topic, renamed + written_since)
    penstock.run_to_end(of_changes(topic, sink | {"batch": {"maxRecords": max_records}}, deadLetter={"topic": dead}))
    first, second = (
        [row for _, row in sorted(index.documents().items())] if target == "index" else database.rows("users")
    )
    assert (first["n"], first["bio"], second["n"], second["about"]) == (1, "long", 3, "new")
    assert [letter[0] for letter in letters(kafka, dead)] == [1]

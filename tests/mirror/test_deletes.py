"""What makes a delete, which sinks get it, and the records that change no row."""

import json

from change_events import SOURCE, UNCHANGED, SearchIndex, delete, insert, letters, of_changes, update

from harness import Record, pipe


def hook(receiver, **settings):
    return {"name": "hook", "http": {"url": receiver.url}, **settings}


def test_a_row_that_turns_private_leaves_the_index_and_other_sinks_see_nothing(penstock, kafka, topic, index, receiver):
    rows = [insert(1, public=True), insert(2, public=True), insert(3, public=False)]
    kafka.produce(topic, [*rows, update(1, public=False, bio=UNCHANGED), update(3, public=True)])
    penstock.run_to_end(of_changes(topic, index.sink(), hook(receiver), filter="value.public", tombstones="Send"))
    assert index.documents() == {"2": {"id": 2, "public": True}, "3": {"id": 3, "public": True}}
    assert sorted(row["id"] for row in receiver.records()) == [1, 2, 3]


def test_a_row_moves_between_indexes_and_stays_in_one_that_two_sinks_share(penstock, kafka, topic, opensearch):
    free, paid, shared = (SearchIndex(opensearch) for _ in range(3))
    sinks = [
        index.sink(f"sink-{number}", when=f"value.plan == '{plan}'")
        for number, (index, plan) in enumerate([(free, "free"), (paid, "paid"), (shared, "free"), (shared, "paid")])
    ]
    manifest = of_changes(topic, *sinks, tombstones="Send")
    for change in (insert(1, plan="free"), update(1, plan="paid")):
        kafka.produce(topic, [change])
        penstock.run_to_end(manifest)
    row = {"1": {"id": 1, "plan": "paid"}}
    assert (free.documents(), paid.documents(), shared.documents()) == ({}, row, row)


def test_another_tables_changes_delete_nothing(penstock, kafka, index):
    users, orders = kafka.topic(), kafka.topic()
    manifest = of_changes([users, orders], index.sink(when=f"topic == '{users}' && value.public"), tombstones="Send")
    for topic, changes in [(users, [insert(1, public=True)]), (orders, [update(1, total=5), *delete(1)])]:
        kafka.produce(topic, changes)
        penstock.run_to_end(manifest)
    assert list(index.documents()) == ["1"]


def test_delete_when_makes_a_delete_on_a_plain_topic(penstock, kafka, topic, index):
    copy = kafka.topic()
    rows = [{"deleted_at": None}, {"deleted_at": None}, {"deleted_at": "2026-01-31"}]
    kafka.produce(topic, [Record(row, key=key) for key, row in zip("aba", rows, strict=True)])
    sinks = [index.sink(), {"name": "copy", "kafka": {"topic": copy}}]
    penstock.run_to_end(pipe(topic, *sinks, deleteWhen="value.deleted_at != null"))
    assert list(index.documents()) == ["b"]
    assert [it.value is None for it in kafka.read(copy) if it.key == b"a"] == [False, True]


def test_a_delete_and_its_tombstone_are_one_and_a_tombstone_alone_still_deletes(penstock, kafka, topic):
    copy = kafka.topic()
    kafka.produce(topic, [*delete(1), delete(2)[1], delete(3)[0], insert(3), delete(3)[1]])
    penstock.run_to_end(of_changes(topic, {"name": "copy", "kafka": {"topic": copy}}, ordering="Partition"))
    sent = [(json.loads(it.key)["id"], it.value is None) for it in kafka.read(copy)]
    assert sent == [(1, True), (2, True), (3, True), (3, False), (3, True)]


def test_a_redriven_delete_is_not_superseded_by_its_own_tombstone(penstock, kafka, topic, dead, index, redrive):
    kafka.produce(topic, [insert(1), *delete(1)])
    faulty = [{"name": "faulty", "expect": "change.op != 'd'", "onFailure": "DeadLetter"}]
    manifest = of_changes(topic, index.sink(), deadLetter={"topic": dead}, quality=faulty)
    penstock.run_to_end(manifest)
    assert ([letter[0] for letter in letters(kafka, dead)], list(index.documents())) == ([1], ["1"])
    del manifest["spec"]["quality"]
    redrive(manifest)
    assert index.documents() == {}


def test_a_key_expression_serves_a_delete_from_the_row_before(penstock, kafka, topic, index):
    kafka.produce(topic, [insert(1, sku="a"), insert(2, sku="b"), *delete(1, sku="a")])
    by_sku = {"keyExpression": "(change.op == 'd' ? change.before : value).sku"}
    penstock.run_to_end(of_changes(topic, index.sink() | by_sku))
    assert list(index.documents()) == ["b"]


def test_a_delete_without_a_key_is_bad_where_it_can_delete_nothing(penstock, kafka, topic, dead, index, tmp_path):
    keyless = [Record(record.value) for record in delete(1)]
    kafka.produce(topic, [*keyless, Record(None, key={"id": None}), insert(2)])
    lake = {"name": "lake", "parquet": {"url": f"file://{tmp_path}/lake"}}
    penstock.run_to_end(of_changes(topic, index.sink(), lake, deadLetter={"topic": dead}))
    found = letters(kafka, dead)
    assert [letter[:2] for letter in found] == [(0, "search"), (2, "search")]
    assert all("can delete nothing" in letter[2] for letter in found)
    assert list(index.documents()) == ["2"]


def test_heartbeats_are_counted_and_a_truncate_is_bad_until_a_rule_drops_it(penstock, kafka, topic, dead, receiver):
    begin = {"status": "BEGIN", "id": "7:1", "event_count": None, "data_collections": None, "ts_ms": 1}
    truncate = {"before": None, "after": None, "source": SOURCE, "op": "t"}
    kafka.produce(topic, [{"ts_ms": 1}, begin, truncate, insert(1)])
    for rules, filtered in [({}, 2), ({"filter": "change.op != 't'"}, 3)]:
        sidecar = penstock.run(of_changes(topic, hook(receiver), deadLetter={"topic": dead}, **rules))
        kafka.wait_until_committed(sidecar.group, topic)
        assert sidecar.metric("penstock_records_total", outcome="filtered") == filtered
    [(offset, _, error)] = letters(kafka, dead)
    assert (offset, "truncates" in error) == (2, True)
    assert receiver.records() == [{"id": 1}] * 2

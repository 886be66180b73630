"""A redrive never undoes a newer record where a sink keeps one thing for each key, and withholds nothing elsewhere."""

import threading

import pytest
import requests
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource
from lakes import Folder
from targets.elasticsearch import Index

from harness import Record, Reply, eventually, pipe

# A record with this field is a dead letter until the rule is taken away.
FAULTY_RULE = [{"name": "faulty", "expect": "!has(value.late)", "onFailure": "DeadLetter"}]
COMPACTED = {"cleanup.policy": "compact"}
QUICKLY_COMPACTED = {**COMPACTED, "segment.ms": "100", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"}


def late(key, partition=-1, **fields):
    return Record({"late": True, **fields}, key=key, partition=partition)


def search(index, name="search", sink=None, **settings):
    target = {} if "indexExpression" in settings else {"index": index.name}
    return {"name": name, "elasticsearch": {"url": index.cluster, **target, **settings}, **(sink or {})}


class Mended:
    """A Pipe that has read its topics under the faulty rule, and no longer has it."""

    def __init__(self, penstock, kafka, topics, *sinks, **spec):
        self.penstock, self.kafka, self.dead = penstock, kafka, kafka.topic()
        self.manifest = pipe(topics, *sinks, deadLetter={"topic": self.dead}, quality=FAULTY_RULE, **spec)
        penstock.run_to_end(self.manifest)
        del self.manifest["spec"]["quality"]

    def call(self, *flags):
        return self.penstock.call("redrive", self.penstock.write(self.manifest), "--kafka", self.kafka.address, *flags)

    def redrive(self, *flags):
        """The lines that it prints."""
        result = self.call(*flags)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.splitlines()

    def start(self, request_id="mended", **redrive):
        self.manifest["spec"]["requests"] = [{"id": request_id, "redrive": redrive}]
        return self.penstock.run(self.manifest)


def outcome(sidecar):
    return eventually(lambda: sidecar.status()["requests"], "the request ends")[0]


def remove_before(kafka, topic, offset):
    for deletion in kafka.admin.delete_records([TopicPartition(topic, 0, offset)]).values():
        deletion.result()


def compact_until_gone(kafka, topic, offsets):
    """The cleaner leaves the newest segment alone, so records are added until it has dealt with these."""

    def are_gone():
        kafka.produce(topic, [Record({}, key="filler")])
        return not {record.offset for record in kafka.read(topic)} & set(offsets)

    eventually(are_gone, f"compaction removes offsets {offsets}")


@pytest.fixture
def mended(penstock, kafka):
    return lambda *arguments, **spec: Mended(penstock, kafka, *arguments, **spec)


@pytest.fixture
def index(opensearch):
    return Index(opensearch).create()


@pytest.mark.parametrize("config", [{}, COMPACTED], ids=["delete", "compact"])
def test_an_index_keeps_newer_rows_while_sinks_that_append_get_every_letter(mended, kafka, index, tmp_path, config):
    topic, lake, log = kafka.topic(config=config), Folder(tmp_path / "lake"), Index(index.cluster).create()
    letters = [late("updated"), late("deleted"), late("untouched")]
    records = kafka.produce(topic, [*letters, Record({"n": 2}, key="updated"), Record(None, key="deleted")])
    appending = [lake.sink(), search(log, "log", documentId="Position")]
    run = mended(topic, search(index), *({**sink, "tombstones": "Skip"} for sink in appending))
    kafka.produce(run.dead, [Record({"of": "another Pipe"})])

    printed = run.redrive()

    assert index.documents() == {"updated": {"n": 2}, "untouched": {"late": True}}
    lake.assert_holds_once(records[:4])
    assert len(log.documents()) == 4
    assert printed == [
        "3 delivered, 0 failed again, 1 left out",
        "left out of sink search: 2 superseded, 0 unverifiable",
        "left out as not this Pipe's: 1",
    ]


def test_a_data_stream_gets_a_letter_of_a_compacted_topic(mended, kafka, opensearch):
    topic, stream, time = kafka.topic(config=COMPACTED), Index(opensearch), {"@timestamp": "2024-01-01T00:00:00Z"}
    template = {"index_patterns": [stream.name], "data_stream": {}}
    requests.put(f"{opensearch}/_index_template/{stream.name}", json=template, timeout=120).raise_for_status()
    kafka.produce(topic, [late("k", **time), Record(time, key="k")])
    mended(topic, search(stream, dataStream=True)).redrive()
    assert len(stream.documents()) == 2


def test_the_id_is_the_sinks_and_not_the_kafka_key(mended, kafka, index):
    topic, other = kafka.topic(config=COMPACTED), Index(index.cluster).create()
    here, there = {"index": index.name}, {"index": other.name}
    letters = [late("a", id=1, **here), late("b", id=2, **here), late("c", id=3, **here)]
    newer = {"x": {"id": 1, **here}, "b": {"id": 4, **here}, "c": {"id": 3, **there}}
    kafka.produce(topic, [*letters, *(Record(value, key=key) for key, value in newer.items())])
    sink = search(index, sink={"keyExpression": "value.id"}, indexExpression="value.index")

    mended(topic, sink, tombstones="Skip").redrive()

    assert index.documents() == {"1": newer["x"], "2": letters[1].value, "3": letters[2].value, "4": newer["b"]}


def test_a_newer_record_supersedes_from_another_partition_or_topic_and_in_another_spelling(mended, kafka, index):
    topics = [kafka.topic(2), kafka.topic()]

    def at(timestamp, value, key, partition=0):
        return Record(value, key=key, partition=partition, timestamp=1_700_000_000_000 + timestamp)

    kafka.produce(topics[0], [at(5, {"late": True}, key) for key in ("moved", "elsewhere", "7", "newest")])
    kafka.produce(topics[0], [at(4, {"n": 0}, "newest", 1), at(6, {"n": 1}, "moved", 1), at(6, {"n": 2}, {"id": 7})])
    kafka.produce(topics[1], [at(6, {"n": 3}, "elsewhere")])

    mended(topics, search(index)).redrive()

    assert index.documents() == {"moved": {"n": 1}, "7": {"n": 2}, "elsewhere": {"n": 3}, "newest": {"late": True}}


def test_a_newer_record_that_never_reaches_the_sink_supersedes_nothing(mended, kafka, index):
    topic = kafka.topic(config=COMPACTED)
    newer = {"filtered": {"hidden": 1}, "not-chosen": {"private": 1}, "tombstone": None, "bad": b"not JSON"}
    kafka.produce(topic, [*map(late, newer), *(Record(value, key=key) for key, value in newer.items())])
    sink = search(index, sink={"when": "!has(value.private)"})

    result = mended(topic, sink, filter="!has(value.hidden)", tombstones="Skip").call()

    assert index.documents() == {key: {"late": True} for key in newer}
    assert result.stdout == "4 delivered, 1 failed again, 0 left out\n"


def test_a_letter_that_is_still_bad_is_not_kept_once_its_row_has_been_replaced(mended, kafka, index):
    topic = kafka.topic()
    kafka.produce(topic, [Record(b"not JSON", key="k"), Record({"n": 1}, key="k")])
    assert mended(topic, search(index)).redrive()[1] == "left out of sink search: 1 superseded, 0 unverifiable"


@pytest.mark.parametrize(("unwrap", "resent"), [({"unwrap": "Debezium"}, 1), ({}, 2)], ids=["rows", "events"])
def test_other_sinks_are_guarded_under_debezium_and_get_every_plain_event(mended, kafka, receiver, unwrap, resent):
    topics, copy = [kafka.topic(), kafka.topic()], kafka.topic()

    def change(key, op, row):
        return Record({"op": op, "after": row} if unwrap else row or {}, key={"id": key})

    kafka.produce(topics[0], [change(1, "c", {"late": 1}), change(2, "c", {"late": 2}), change(1, "d", None)])
    kafka.produce(topics[1], [change(2, "c", {"of": "another table"})])
    to_kafka = {"name": "copy", "when": f"topic == '{topics[0]}'", "kafka": {"topic": copy}}
    run = mended(topics, receiver.url, to_kafka, source={"value": unwrap})
    before = len(receiver.requests)

    run.redrive()

    expected = [{"late": 2}, {"late": 1}][:resent]
    assert sorted((it.json() for it in receiver.requests[before:]), key=str, reverse=True) == expected
    assert sorted((it.json() for it in kafka.read(copy)[1:]), key=str, reverse=True) == expected


def test_records_that_arrive_while_letters_are_on_their_way_to_an_index_win(mended, kafka, index, serve):
    topic, released = kafka.topic(), threading.Event()

    def forward(request):
        if "late" in request.text:
            released.wait()
        headers = {"Content-Type": request.headers["Content-Type"]}
        reply = requests.post(index.cluster + request.path, data=request.body, headers=headers, timeout=60)
        return Reply(reply.status_code, reply.json())

    proxy = serve(forward)
    kafka.produce(topic, map(late, ["updated", "deleted", "untouched", "queued"]))
    sink = search(index, sink={"batch": {"maxRecords": 3}}, url=proxy.url, timeout="5m")
    sidecar = mended(topic, sink, ordering="Partition").start()  # So that the last letter waits for the first three.
    try:
        eventually(lambda: proxy.requests)
        newer = {"updated": {"n": 1}, "deleted": None, "queued": {"n": 2}}
        kafka.produce(topic, [Record(value, key=key) for key, value in newer.items()])
        kafka.wait_until_committed(sidecar.group, topic)
    finally:
        released.set()

    ended = outcome(sidecar)
    assert index.documents() == {"updated": {"n": 1}, "untouched": {"late": True}, "queued": {"n": 2}}
    assert ended["succeeded"] and "3 superseded" in ended["message"]
    assert sidecar.metric("penstock_redrive_left_out_total", sink="search", reason="superseded") == 3


def test_a_letter_that_is_superseded_between_two_attempts_is_not_sent_again(mended, kafka, receiver):
    topic = kafka.topic(config=COMPACTED)
    kafka.produce(topic, [late("k")])
    run = mended(topic, receiver.url)

    def refuse_and_update(_):
        receiver.answer = lambda _: 200
        kafka.produce(topic, [Record({"n": 1}, key="k")])
        return 503

    receiver.answer = refuse_and_update
    printed = run.redrive()

    assert receiver.records() == []
    assert printed == ["0 delivered, 0 failed again, 1 left out", "left out of sink out: 1 superseded, 0 unverifiable"]


def test_a_row_stays_deleted_after_compaction_has_removed_its_tombstone(mended, kafka, index):
    topic = kafka.topic(config={**QUICKLY_COMPACTED, "min.compaction.lag.ms": "3600000"})
    kafka.produce(topic, [late("deleted"), late("untouched"), Record(None, key="deleted")])
    run = mended(topic, search(index))
    no_lag = ConfigEntry("min.compaction.lag.ms", "0", incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", topic, incremental_configs=[no_lag])
    kafka.admin.incremental_alter_configs([resource])[resource].result(60)
    compact_until_gone(kafka, topic, [0, 2])

    printed = run.redrive()

    assert index.documents() == {"untouched": {"late": True}}
    assert printed[1] == "left out of sink search: 1 superseded, 0 unverifiable"


@pytest.fixture
def expired(mended, kafka, index, tmp_path):
    """Retention has removed two letters' records and the one after them. One key has been updated since."""
    topic, lake = kafka.topic(), Folder(tmp_path / "lake")
    records = [late("unknown"), late("updated"), Record({"n": 0}, key="unknown"), late("recent")]
    kafka.produce(topic, [*records, Record({"n": 1}, key="updated")])
    run = mended(topic, search(index), lake.sink())
    remove_before(kafka, topic, 3)
    return run, topic, lake


@pytest.mark.parametrize(("choice", "unknown", "skipped"), [("skip", {"n": 0}, 1), ("send", {"late": True}, 0)])
def test_where_retention_has_removed_the_evidence_the_user_must_choose(expired, index, choice, unknown, skipped):
    run, topic, lake = expired

    refused = run.call()

    assert index.documents() == {"unknown": {"n": 0}, "updated": {"n": 1}}
    assert refused.returncode == 2
    assert f"{topic} partition 0 offset 0" in refused.stderr and "--unverifiable" in refused.stderr

    printed = run.redrive("--unverifiable", choice)

    assert index.documents() == {"unknown": unknown, "updated": {"n": 1}, "recent": {"late": True}}
    assert printed[1] == f"left out of sink search: 1 superseded, {skipped} unverifiable"
    assert lake.query("select _offset from lake order by all") == [(offset,) for offset in range(5)]


def test_a_request_that_needs_the_choice_fails_and_one_that_makes_it_succeeds(expired, index):
    run, *_ = expired
    sidecar = run.start()
    refused = outcome(sidecar)
    assert not refused["succeeded"] and "unverifiable: Send" in refused["message"]
    sidecar.stop()

    sidecar = run.start("chosen", unverifiable="Skip")
    assert outcome(sidecar)["succeeded"]
    assert index.documents() == {"unknown": {"n": 0}, "updated": {"n": 1}, "recent": {"late": True}}
    assert sidecar.metric("penstock_redrive_left_out_total", reason="unverifiable") == 1


def test_a_finished_request_is_not_failed_by_later_letters(mended, kafka, index):
    topic = kafka.topic()
    kafka.produce(topic, [late("first")])
    run = mended(topic, search(index))
    sidecar = run.start()
    assert outcome(sidecar)["succeeded"]
    kafka.produce(topic, [Record({"n": "not a number"}, key="second"), Record({}, key="third")])
    kafka.wait_until_committed(sidecar.group, topic)
    sidecar.stop()
    remove_before(kafka, topic, 3)
    assert outcome(run.start())["succeeded"]


def test_letters_of_a_topic_that_is_gone_are_unverifiable(mended, kafka, index):
    topic = kafka.topic()
    kafka.produce(topic, [late("k")])
    run = mended(topic, search(index))
    kafka.delete(topic)
    assert run.call().returncode == 2
    run.redrive("--unverifiable", "send")
    assert index.documents() == {"k": {"late": True}}

"""The offsets that are stored with the rows: what is written once, what is written again, and by whom."""

import random
import threading

import pytest
from table_pipes import TABLE, column, dialects, keyed, letters, table_pipe

from harness import STEADY_MEMBER, Link, Record, eventually, throughout
from harness.commits import commits


class DatabaseLink(Link):
    """Holds back the first request that has `hold_at` in it until `release`, and with it any hanging up. With
    `loses_commits`, the answers to that many commits of rows are lost with their connections."""

    def __init__(self, target, host):
        self.hold_at, self.loses_commits = None, 0
        self.is_holding, self._released = threading.Event(), threading.Event()
        super().__init__(target, host)

    def release(self):
        self._released.set()

    def _requests(self, client):
        for piece in super()._requests(client):
            if self.hold_at and self.hold_at in piece:
                self.hold_at = None
                self.is_holding.set()
                self._released.wait()
            yield piece

    def _replies(self, server):
        for piece in super()._replies(server):
            if self.loses_commits and b"COMMIT\0" in piece and (b"INSERT 0 1\0" in piece or b"UPDATE 1\0" in piece):
                self.loses_commits -= 1
                return
            yield piece


@pytest.fixture
def link(postgres, host):
    link = DatabaseLink(postgres.address, host)
    yield link
    link.release()
    link.cut()


@pytest.fixture
def topic(kafka):
    return kafka.topic()


@pytest.fixture
def member(kafka):
    return {"source": {"kafka": {"bootstrapServers": kafka.address, "properties": STEADY_MEMBER}}}


@pytest.fixture
def log(postgres):
    """A table for appends, which refuses a negative `id`."""
    postgres.execute(f"CREATE TABLE {TABLE} (id int CONSTRAINT sign CHECK (id >= 0), n int)")
    return lambda: column(postgres, "id")


def numbered(*ids):
    return keyed(*({"id": id} for id in ids))


def move_commit_back(kafka, group, topic):
    """Leaves the group as a kill before its next commit would."""
    kafka.commit(group, topic, {0: 0}, commits(kafka, group, topic)[-1].metadata)


@dialects
def test_records_that_are_read_again_are_appended_once(penstock, kafka, postgres, topic, log, dialect):
    dead = kafka.topic()
    manifest = table_pipe(topic, postgres, dialect, dead, mode="Append")
    kafka.produce(topic, numbered(0, -1, 2))
    group = penstock.run_to_end(manifest).group
    move_commit_back(kafka, group, topic)
    kafka.produce(topic, numbered(3))
    # A record that is in the table needs no dead letter either, though a new rule now fails on it.
    manifest["spec"]["quality"] = [{"name": "new", "expect": "value.id != 2", "onFailure": "DeadLetter"}]
    manifest["spec"]["tombstones"] = "Skip"
    penstock.run_to_end(manifest)
    assert log() == [0, 2, 3]
    assert [letter.offset for letter in kafka.read(dead)] == [0]


@dialects
def test_a_commit_whose_answer_is_lost_repeats_nothing(penstock, kafka, postgres, topic, log, link, dialect):
    link.loses_commits = 3
    kafka.produce(topic, numbered(*range(20)))
    manifest = table_pipe(topic, postgres, dialect, mode="Append", address=link.address)
    manifest["spec"]["sinks"][0]["batch"]["maxRecords"] = 4
    penstock.run_to_end(manifest)
    assert (log(), link.loses_commits) == (list(range(20)), 0)


def test_no_offset_passes_a_bad_record_before_its_dead_letter_is_written(penstock, kafka, postgres, topic, log, member):
    dead = f"{topic}-dead"
    manifest = table_pipe(topic, postgres, dead=dead, mode="Append", spec=member)
    kafka.produce(topic, numbered(0, -1, 2) + [Record({"id": "three"})] + numbered(4))
    first = penstock.run(manifest)
    first.stuck(about=dead, record={"topic": topic, "partition": 0, "offset": 1})
    throughout(0.5, lambda: log() == [0])
    first.kill()
    kafka.evict(first.group)

    kafka.topic(name=dead)
    penstock.run_to_end(manifest)
    assert (log(), sorted(letters(kafka, dead))) == ([0, 2, 4], [1, 3])


@pytest.mark.parametrize("replays", [False, True], ids=["same pass", "after a replay"])
@dialects
def test_a_former_owner_that_wakes_up_changes_nothing(penstock, kafka, postgres, topic, link, member, dialect, replays):
    postgres.execute(f"CREATE TABLE {TABLE} (id int PRIMARY KEY, n int)")
    manifest = table_pipe(topic, postgres, dialect, address=link.address, timeout="10m", spec=member)
    kafka.produce(topic, keyed({"id": 1, "n": 0}))
    former = penstock.run(manifest)
    kafka.wait_until_committed(former.group, topic)
    link.hold_at = b"BEGIN"
    kafka.produce(topic, keyed({"id": 1, "n": 1}, {"id": 2, "n": 1}))
    eventually(link.is_holding.is_set)
    former.freeze()
    kafka.evict(former.group)

    kafka.produce(topic, [*keyed({"id": 1, "n": 2}), Record(None, key={"id": 2})])
    requests = [{"id": "again", "replay": {"from": "Earliest"}}] if replays else []
    penstock.run_to_end({**manifest, "spec": {**manifest["spec"], "requests": requests}})
    link.release()
    former.thaw()
    open_transactions = "SELECT 1 FROM pg_stat_activity WHERE datname = %s AND state = 'idle in transaction'"
    former.wait_for_log("lost")
    eventually(lambda: not postgres.query(open_transactions, [postgres.name]))
    former.stop()
    assert postgres.rows(TABLE) == [{"id": 1, "n": 2}]


def test_the_server_ends_the_transaction_of_a_frozen_owner(penstock, kafka, postgres, topic, log, link, member):
    manifest = table_pipe(topic, postgres, mode="Append", address=link.address, timeout="3s", spec=member)
    kafka.produce(topic, numbered(0))
    former = penstock.run(manifest)
    kafka.wait_until_committed(former.group, topic)
    link.hold_at = b"COMMIT\0"
    kafka.produce(topic, numbered(1))
    eventually(link.is_holding.is_set)
    former.freeze()
    kafka.evict(former.group)
    penstock.run_to_end(manifest)
    assert log() == [0, 1]


@dialects
@pytest.mark.parametrize("how", ["replay", "reset", "new topic"])
def test_a_truncated_table_is_filled_again(penstock, kafka, postgres, topic, log, dialect, how):
    manifest = table_pipe(topic, postgres, dialect, mode="Append")
    kafka.produce(topic, numbered(0, 1))
    group = penstock.run_to_end(manifest).group
    postgres.execute(f"TRUNCATE {TABLE}")
    if how == "replay":
        manifest["spec"]["requests"] = [{"id": "again", "replay": {"from": "Earliest"}}]
    elif how == "reset":
        kafka.commit(group, topic, {0: 0})
    else:
        kafka.delete(topic)
        kafka.topic(name=topic)
        kafka.produce(topic, numbered(0, 1))
    penstock.run_to_end(manifest)
    move_commit_back(kafka, group, topic)
    penstock.run_to_end(manifest)
    assert log() == [0, 1]


def test_kills_among_bad_records_lose_and_repeat_nothing(penstock, kafka, postgres, log, member):
    topic, dead, chance = kafka.topic(partitions=3), kafka.topic(), random.Random(17)
    manifest = table_pipe(topic, postgres, dead=dead, mode="Append", spec=member)
    manifest["spec"]["sinks"][0]["batch"]["maxRecords"] = 25
    good, bad = [], set()
    for start in range(0, 1800, 600):
        ids = range(start, start + 600)
        # One kind is refused by the server, one by the sink, and one cannot be decoded.
        values = [chance.choices([{"id": id}, {"id": -1}, {"id": "x"}, b"\xff"], [97, 1, 1, 1])[0] for id in ids]
        written = kafka.produce(topic, [Record(value, partition=chance.randrange(3)) for value in values])
        for id, value, record in zip(ids, values, written, strict=True):
            good.append(id) if value == {"id": id} else bad.add((record.partition, record.offset))
        sidecar = penstock.run(manifest)
        eventually(lambda start=start: len(log()) > start + 100)
        sidecar.kill()
        kafka.evict(sidecar.group)
    penstock.run_to_end(manifest)
    assert log() == good
    assert {(int(it.header("penstock.partition")), int(it.header("penstock.offset"))) for it in kafka.read(dead)} == bad


def test_two_pipes_and_two_sinks_on_one_table_each_write_all(penstock, kafka, postgres, topic, log):
    kafka.produce(topic, numbered(0, 1))
    one, other = (table_pipe(topic, postgres, mode="Append") for _ in range(2))
    other["spec"]["sinks"].append({**other["spec"]["sinks"][0], "name": "second"})
    for sidecar in [penstock.run(manifest, until_end=True) for manifest in (one, other)]:
        sidecar.finish()
    assert log() == [0, 0, 0, 1, 1, 1]


def test_each_table_of_an_expression_has_its_records_once(penstock, kafka, postgres, topic, link):
    postgres.execute("CREATE TABLE t0 (id int); CREATE TABLE t1 (id int CHECK (id <> 3))")
    dead, link.loses_commits = kafka.topic(), 2
    kafka.produce(topic, numbered(*range(8)))
    settings = {"mode": "Append", "tableExpression": "'t' + string(key.id % 2)", "address": link.address}
    penstock.run_to_end(table_pipe(topic, postgres, dead=dead, **settings))
    assert (column(postgres, "id", "t0"), column(postgres, "id", "t1")) == ([0, 2, 4, 6], [1, 5, 7])
    assert list(letters(kafka, dead)) == [3]


def test_a_database_that_has_lost_committed_rows_holds_the_pipe(penstock, kafka, postgres, topic, log):
    kafka.produce(topic, numbered(0, 1, 2))
    sidecar = penstock.run(table_pipe(topic, postgres, mode="Append"))
    kafka.wait_until_committed(sidecar.group, topic)
    postgres.execute(f"DELETE FROM {TABLE} WHERE id > 0; UPDATE _penstock_offsets SET next_offset = 1")
    kafka.produce(topic, numbered(3))
    assert "offsets 1 to 2" in sidecar.stuck("Misconfiguration", reason="RowsLost")["message"]
    assert log() == [0]


def redrive(penstock, kafka, manifest):
    return penstock.call("redrive", penstock.write(manifest), "--kafka", kafka.address)


@dialects
def test_a_redrive_appends_each_letter_once(penstock, kafka, postgres, topic, log, link, dialect):
    manifest = table_pipe(topic, postgres, dialect, kafka.topic(), mode="Append", address=link.address)
    kafka.produce(topic, numbered(-2, 0, -1, 1))
    penstock.run_to_end(manifest)
    postgres.execute(f"ALTER TABLE {TABLE} DROP CONSTRAINT sign")
    link.loses_commits = 1
    assert redrive(penstock, kafka, manifest).returncode == 0
    assert (log(), column(postgres, "_offset"), link.loses_commits) == ([-2, -1, 0, 1], [0, 2, 1, 3], 0)


@dialects
def test_a_letter_that_is_overtaken_on_its_way_replaces_nothing(penstock, kafka, postgres, topic, link, dialect):
    postgres.execute(f"CREATE TABLE {TABLE} (id int PRIMARY KEY, n int CONSTRAINT sign CHECK (n > 0))")
    manifest = table_pipe(topic, postgres, dialect, kafka.topic(), address=link.address, timeout="10m")
    kafka.produce(topic, keyed({"id": 1, "n": -1}, {"id": 2, "n": -1}))
    live = penstock.run(manifest)
    kafka.wait_until_committed(live.group, topic)
    postgres.execute(f"ALTER TABLE {TABLE} DROP CONSTRAINT sign")

    link.hold_at, results = b"BEGIN", []
    redriving = threading.Thread(target=lambda: results.append(redrive(penstock, kafka, manifest)))
    redriving.start()
    eventually(link.is_holding.is_set)
    kafka.produce(topic, keyed({"id": 1, "n": 5}))
    kafka.wait_until_committed(live.group, topic)
    link.release()
    redriving.join()
    assert (results[0].returncode, column(postgres, "n")) == (0, [5, -1])

"""Whatever happens to the sidecar or to storage, a reader sees each record exactly once."""

import json
import random
from pathlib import Path

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource
from lake_runs import COPY, DELETE, UPLOAD, Run
from lakes import Folder

from harness import FLEETING_MEMBER, Record, eventually, pipe, unique
from harness.commits import last_bookmark


@pytest.mark.parametrize(
    ("step", "is_visible"),
    [(UPLOAD, False), (COPY, False), (DELETE, True)],
    ids=["during an upload", "between the checkpoint and the move", "between publishing and committing"],
)
def test_a_kill(penstock, kafka, any_bucket, stall_at, step, is_visible):
    run, link = Run(penstock, kafka, any_bucket), stall_at(step)
    run.produce(50)
    sidecar = run.start(endpoint=link.url)
    eventually(link.stalled.is_set)
    run.kill(sidecar)
    assert (bool(any_bucket.published()), run.committed()) == (is_visible, 0)

    run.produce(10)
    run.start(until_end=True).finish()

    any_bucket.assert_holds_once(run.records)
    assert run.committed() == 60


def test_records_published_ahead_of_a_lagging_sink_are_not_written_again(penstock, kafka, any_folder, serve):
    run, receiver = Run(penstock, kafka, any_folder), serve(lambda _: 503)
    other = {"name": "slow", "batch": {}, "http": {"url": receiver.url}}
    run.produce(20)
    sidecar = run.start(other)
    eventually(lambda: any_folder.query("select count(*) from lake") == [(20,)])
    run.kill(sidecar)
    receiver.wait_until_abandoned()
    assert run.committed() == 0

    receiver.answer = lambda _: 200
    run.produce(10)
    run.start(other, until_end=True).finish()

    any_folder.assert_holds_once(run.records)
    assert receiver.count() == 30


def test_a_rebalance_with_files_open(penstock, kafka, any_bucket):
    run = Run(penstock, kafka, any_bucket, partitions=4)
    run.produce(200)
    first = run.start(maxFileAge="1h")
    run.wait_for_members(1)
    eventually(lambda: first.metric("penstock_records_total") == 200)
    assert not any_bucket.files()
    second = run.start(maxFileAge="1h")
    run.wait_for_members(2)
    assert any_bucket.published()
    run.produce(200)
    first.stop()
    run.produce(200)
    second.stop()
    run.start(until_end=True).finish()

    any_bucket.assert_holds_once(run.records)


@pytest.mark.parametrize("any_bucket", ["parquet in bucket", "jsonLines in container"], indirect=True)
def test_replicas_that_are_killed_stopped_and_started_under_traffic(penstock, kafka, any_bucket):
    run, chance = Run(penstock, kafka, any_bucket, partitions=4, member=FLEETING_MEMBER), random.Random(1)
    replicas = [run.start(maxFileAge="20ms") for _ in range(2)]
    for ending in ["kill", "stop", "kill"]:
        goal = len(any_bucket.published()) + chance.randint(10, 30)
        eventually(lambda goal=goal: run.produce(40) or len(any_bucket.published()) > goal)
        run.produce(40)
        getattr(replicas.pop(0), ending)()
        replicas.append(run.start(maxFileAge="20ms"))
    run.produce(40)
    run.wait_until_committed()

    eventually(lambda: any_bucket.files() == any_bucket.published())
    any_bucket.assert_holds_once(run.records)


@pytest.mark.parametrize(
    ("any_bucket", "step", "protocol"),
    [
        pytest.param("parquet in bucket", UPLOAD, "classic", id="before its checkpoint"),
        pytest.param("jsonLines in bucket", UPLOAD, "consumer", id="before its checkpoint, in the newer protocol"),
        pytest.param("parquet in bucket", COPY, "classic", id="after its checkpoint"),
        pytest.param("jsonLines in container", UPLOAD, "classic", id="before its checkpoint, on Azure"),
        pytest.param("parquet in container", COPY, "classic", id="after its checkpoint, on Azure"),
        pytest.param("jsonLines in google_bucket", COPY, "classic", id="after its checkpoint, on Google"),
    ],
    indirect=["any_bucket"],
)
def test_a_frozen_owner_that_wakes_after_its_successor_has_published(
    penstock, kafka, any_bucket, stall_at, step, protocol
):
    member = FLEETING_MEMBER if protocol == "classic" else {"group.protocol": protocol}
    run, link = Run(penstock, kafka, any_bucket, member=member), stall_at(step)
    # In the newer protocol, the session is a setting of the group's.
    session = ConfigEntry("consumer.session.timeout.ms", "10000", incremental_operation=AlterConfigOpType.SET)
    change = ConfigResource("group", run.group, incremental_configs=[session])
    kafka.admin.incremental_alter_configs([change])[change].result()
    run.produce(50)
    frozen = run.start(endpoint=link.url)
    eventually(link.stalled.is_set)
    frozen.freeze()
    run.produce(10)
    run.start(until_end=True).finish()

    link.release()
    frozen.thaw()
    run.produce(10)
    run.wait_until_committed()
    eventually(lambda: any_bucket.files() == any_bucket.published())
    frozen.stop()

    any_bucket.assert_holds_once(run.records)


@pytest.mark.parametrize("dead_letters", [False, True], ids=["it waits", "its dead letter cannot be written"])
def test_a_checkpoint_never_covers_a_bad_record_that_is_mended_later(penstock, kafka, folder, dead_letters):
    run = Run(penstock, kafka, folder)
    run.produce(5)
    run.records += kafka.produce(run.topic, [Record("not JSON", partition=0)])
    run.produce(5)
    sidecar = run.start(spec={"deadLetter": {"topic": unique("missing")}} if dead_letters else {})
    eventually(lambda: sidecar.status()["stuck"] and run.committed() == 5)
    sidecar.stop()

    run.source["value"] = {"fallback": "Text"}
    run.start(until_end=True).finish()

    folder.assert_holds_once(run.records)


def test_a_recreated_topic_is_not_taken_for_what_was_published(penstock, kafka, any_folder):
    run = Run(penstock, kafka, any_folder)
    run.produce(20)
    run.start(until_end=True).finish()
    sidecar = run.start()
    eventually(lambda: sidecar.status()["partitions"])

    kafka.delete(run.topic)
    kafka.topic(name=run.topic)
    run.produce(5)
    eventually(lambda: any_folder.query("select count(*) from lake") == [(25,)])
    sidecar.stop()

    any_folder.assert_holds_once(run.records)


def test_a_checkpoint_covers_no_offset_of_a_mirror_cluster(penstock, kafka, folder):
    run = Run(penstock, kafka, folder)
    run.produce(20)
    sidecar = run.start()
    run.wait_until_committed()
    eventually(lambda: last_bookmark(kafka, run.group, run.topic)["log"])
    sidecar.stop()

    # The mirror holds the last five records and ten new ones. Its commit is translated, and its metadata is not.
    mirror = Run(penstock, kafka, folder)
    mirror.produce(15)
    bookmark = {**last_bookmark(kafka, run.group, run.topic), "log": ["another cluster", "another topic"]}
    kafka.commit(mirror.group, mirror.topic, {0: 5}, json.dumps(bookmark))
    mirror.start(until_end=True).finish()

    written = folder.query(f"select _offset from lake where _topic = '{mirror.topic}' order by _offset")
    assert written == [(offset,) for offset in range(5, 15)]


def test_a_publication_that_was_checkpointed_is_finished_though_its_topic_is_gone(penstock, kafka, bucket, stall_at):
    run, link = Run(penstock, kafka, bucket), stall_at(COPY)
    run.produce(20)
    sidecar = run.start(endpoint=link.url)
    eventually(link.stalled.is_set)
    eventually(lambda: last_bookmark(kafka, run.group, run.topic)["log"])
    run.kill(sidecar)

    bookmark = last_bookmark(kafka, run.group, run.topic)
    bookmark["log"][1] = "an earlier topic"
    kafka.commit(run.group, run.topic, {0: 0}, json.dumps(bookmark))
    run.start(until_end=True).finish()

    # To the sidecar these are other records, so the lake has both.
    assert bucket.query("select count(*) from lake where _offset = 0") == [(2,)]


def test_a_replay_writes_its_records_again_and_only_once(penstock, kafka, any_folder):
    run = Run(penstock, kafka, any_folder)
    run.produce(10)
    run.start(until_end=True).finish()
    for _ in range(2):
        run.start(until_end=True, spec={"requests": [{"id": "again", "replay": {"from": "Earliest"}}]}).finish()

    any_folder.assert_holds_once(run.records * 2)


def test_a_redrive_adds_a_dead_letter_once_under_its_own_position(penstock, kafka, folder):
    topic, dead = kafka.topic(), kafka.topic()
    records = kafka.produce(topic, [{"n": 0}, {"n": 1}, b"not JSON", {"n": 3}])
    manifest = pipe(topic, folder.sink(), deadLetter={"topic": dead})
    penstock.run_to_end(manifest)
    manifest["spec"]["source"]["value"] = {"fallback": "Text"}

    for _ in range(2):
        result = penstock.call("redrive", penstock.write(manifest), "--kafka", kafka.address)
        assert result.returncode == 0, result.stderr

    folder.assert_holds_once(records)
    assert folder.query("select _topic, value from lake where _offset = 2") == [(topic, '"not JSON"')]


def test_a_full_disk_holds_the_pipe_and_loses_nothing(penstock, kafka, any_folder, tmp_path):
    any_folder.path.mkdir()
    fill_and_run = (
        f'mount -t tmpfs -o size=1m none {any_folder.path} && fallocate -l 1M {any_folder.path}/full && exec "$@"'
    )
    wrapper = tmp_path / "on-a-full-disk"
    wrapper.write_text(
        f"#!/bin/sh\nexec unshare --map-root-user --mount sh -c '{fill_and_run}' - {penstock.binary} \"$@\"\n"
    )
    wrapper.chmod(0o755)
    penstock.binary, run = wrapper, Run(penstock, kafka, any_folder)
    run.produce(50)

    sidecar = run.start()
    sidecar.stuck("Outage", reason="StorageFull")
    disk = Folder(Path(f"/proc/{sidecar.process.pid}/root{any_folder.path}"))
    disk.block = any_folder.block
    assert (disk.published(), run.committed()) == ([], 0)
    (disk.path / "full").unlink()
    run.wait_until_committed()

    disk.assert_holds_once(run.records)

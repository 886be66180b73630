"""A checkpoint is believed only as far as storage bears it out, and editing a Pipe repeats no row."""

import json
import re
import signal

import pytest
from lake_runs import COPY, Run
from lakes import Bucket, Folder

from harness import Record, eventually, throughout, unique
from harness.commits import last_bookmark
from harness.services import AwsService


@pytest.fixture
def down(serve):
    """A receiver that keeps the commit back until the test changes its answer."""
    receiver = serve(lambda _: 503)
    receiver.sink = {"name": "slow", "batch": {}, "http": {"url": receiver.url}}
    return receiver


@pytest.fixture
def second_store(moto):
    return AwsService("s3", moto.url)


def staged(lake):
    return [name for name in lake.files() if name.startswith("_staging/")]


def publish_ahead(run, *others, rows, **options):
    """Publishes while another sink keeps the commit at 0, and kills the sidecar once staging is clean."""
    sidecar = run.start(*others, **options)
    eventually(lambda: run.lake.dataset().count_rows() == rows and not staged(run.lake))
    run.kill(sidecar)
    assert run.committed() == 0


def kill_before_the_move(run, link, *others):
    sidecar = run.start(*others, endpoint=link.url)
    eventually(link.stalled.is_set)
    run.kill(sidecar)


def held(run, sidecar):
    cause = sidecar.stuck("Misconfiguration", reason="PublicationMissing", sink="lake")
    assert f"{run.topic} partition 0" in cause["message"]
    throughout(1.5, lambda: run.committed() == 0)
    return cause


def test_records_whose_staged_files_are_gone_are_written_again(penstock, kafka, any_bucket, stall_at):
    run = Run(penstock, kafka, any_bucket)
    run.produce(20)
    kill_before_the_move(run, stall_at(COPY))
    any_bucket.remove(staged(any_bucket))

    run.start(until_end=True).finish()

    any_bucket.assert_holds_once(run.records)


def test_only_the_lost_publication_is_written_again(penstock, kafka, bucket, stall_at, down):
    run, link = Run(penstock, kafka, bucket), stall_at(COPY)
    run.produce(10)
    publish_ahead(run, down.sink, rows=10)
    run.produce(10)
    kill_before_the_move(run, link, down.sink)
    bucket.remove(staged(bucket))
    link.cut()
    link.release()
    link.mend()

    down.answer = lambda _: 200
    run.start(down.sink, until_end=True, endpoint=link.url).finish()

    bucket.assert_holds_once(run.records)


@pytest.mark.parametrize("trace", ["half of it is staged", "the lake was compacted"])
def test_a_publication_in_doubt_is_held_until_the_sink_is_renamed(penstock, kafka, bucket, stall_at, trace):
    run = Run(penstock, kafka, bucket)
    run.produce(20)
    kill_before_the_move(run, stall_at(COPY))
    if trace == "half of it is staged":
        bucket.remove([name for name in staged(bucket) if "1970-01-02" in name])
    else:
        bucket.remove(staged(bucket))
        bucket.put("compacted.orc", b"rows")

    sidecar = run.start()
    assert "rename the sink" in held(run, sidecar)["fix"]
    assert not bucket.published()
    run.kill(sidecar)
    run.name = "renamed"
    run.start(until_end=True).finish()

    assert bucket.query("select count(distinct _offset), count(*) from lake") == [(20, 20)]


def test_files_that_were_moved_and_then_consumed_are_held_until_the_user_confirms(
    penstock, kafka, any_bucket, stall_at
):
    run = Run(penstock, kafka, any_bucket)
    run.produce(20)
    kill_before_the_move(run, stall_at(COPY))
    # This is what is left if the kill comes just after the move, and a loader then deletes the files.
    any_bucket.remove([name for name in staged(any_bucket) if name.endswith(".staged")])

    sidecar = run.start()
    any_bucket.put(re.search(f"create the empty file {any_bucket.url}/(\\S+)", held(run, sidecar)["fix"])[1], b"")
    run.produce(4)
    run.wait_until_committed()

    eventually(lambda: not sidecar.status()["stuck"])
    any_bucket.assert_holds_once(run.records[20:])


def test_a_publication_that_was_moved_is_found_after_staging_was_emptied(penstock, kafka, any_bucket, stall_at):
    run = Run(penstock, kafka, any_bucket)
    run.produce(20)
    kill_before_the_move(run, stall_at(COPY))
    for name in staged(any_bucket):
        if name.endswith(".staged"):
            any_bucket.put(name[name.index("dt=") :].removesuffix(".staged"), any_bucket.read(name))
    any_bucket.remove(staged(any_bucket))

    run.start(until_end=True).finish()

    any_bucket.assert_holds_once(run.records)


def test_published_files_may_be_consumed_while_another_sink_lags(penstock, kafka, folder, down):
    run = Run(penstock, kafka, folder)
    run.produce(20)
    publish_ahead(run, down.sink, rows=20)
    folder.remove(folder.published())

    down.answer = lambda _: 200
    run.produce(4)
    run.start(down.sink, until_end=True).finish()

    folder.assert_holds_once(run.records[20:])


def test_a_folder_is_searched_if_the_checkpoint_does_not_say_that_its_files_were_moved(penstock, kafka, folder, down):
    run, away = Run(penstock, kafka, folder), folder.path.with_name("away")
    run.produce(20)
    publish_ahead(run, down.sink, rows=20)
    bookmark = last_bookmark(kafka, run.group, run.topic)
    bookmark["notes"] = {"lake": bookmark["notes"]["lake"]}  # All that release 0.1.0 stored.
    kafka.commit(run.group, run.topic, {0: 0}, json.dumps(bookmark))
    folder.path.rename(away)

    down.answer = lambda _: 200
    sidecar = run.start(down.sink)
    held(run, sidecar)
    run.kill(sidecar)
    away.rename(folder.path)
    run.start(down.sink, until_end=True).finish()

    folder.assert_holds_once(run.records)


def test_a_new_endpoint_of_the_same_store_repeats_nothing(penstock, kafka, minio, bucket, down, link_to):
    run = Run(penstock, kafka, bucket)
    run.produce(20)
    publish_ahead(run, down.sink, rows=20)

    down.answer = lambda _: 200
    link = link_to(minio.url.removeprefix("http://"))
    run.start(down.sink, until_end=True, endpoint=f"http://{link.address}").finish()

    bucket.assert_holds_once(run.records)


def test_a_new_endpoint_of_another_store_is_not_taken_to_have_the_records(penstock, kafka, bucket, down, second_store):
    run = Run(penstock, kafka, bucket)
    run.produce(20)
    publish_ahead(run, down.sink, rows=20)
    run.lake = Bucket(second_store, bucket.path.parent, name=bucket.name)

    down.answer = lambda _: 200
    sidecar = run.start(down.sink)
    assert "another store" in held(run, sidecar)["message"]
    run.kill(sidecar)
    run.name = "renamed"
    run.start(down.sink, until_end=True).finish()

    run.lake.assert_holds_once(run.records)


def test_an_object_that_stands_for_a_staging_folder_does_no_harm(penstock, kafka, second_store, tmp_path):
    """Consoles and Hadoop create such objects."""
    run = Run(penstock, kafka, Bucket(second_store, tmp_path))
    run.produce(10)
    run.start(until_end=True).finish()
    _, staging, publication, *_ = last_bookmark(kafka, run.group, run.topic)["notes"]["lake"].split()
    run.lake.put(f"_staging/{staging}/{publication}/", b"")

    run.produce(10)
    run.start(until_end=True).finish()

    assert run.committed() == 20 and run.lake.dataset().count_rows() == 20


def test_the_checkpoints_of_renamed_sinks_do_not_pile_up(penstock, kafka, folder):
    run = Run(penstock, kafka, folder)
    run.produce(10)
    run.start(until_end=True).finish()
    bookmark = last_bookmark(kafka, run.group, run.topic)
    # As many earlier names as the broker's limit of 4 KiB has room for.
    while len(metadata := json.dumps(bookmark, separators=(",", ":"))) < 3970:
        bookmark["notes"][unique("x" * 50)] = bookmark["notes"]["lake"]
    kafka.commit(run.group, run.topic, {0: 10}, metadata)

    run.name = "y" * 63
    run.produce(10)
    run.start(until_end=True).finish()

    folder.assert_holds_once(run.records)
    assert [name for name in last_bookmark(kafka, run.group, run.topic)["notes"] if name[0] != "#"] == [run.name]


def test_a_sink_that_is_removed_and_put_back_repeats_nothing(penstock, kafka, folder, down):
    run = Run(penstock, kafka, folder)
    run.produce(20)
    publish_ahead(run, down.sink, rows=20)
    run.name, run.lake = "elsewhere", Folder(folder.path.with_name("elsewhere"))
    publish_ahead(run, down.sink, rows=20)

    run.name, run.lake, down.answer = "lake", folder, lambda _: 200
    run.start(down.sink, until_end=True).finish()

    folder.assert_holds_once(run.records)


def produce_with_a_bad_record(run, at):
    """Returns the Pipe's settings with and without a filter that fails on it."""
    values = [{"n": n} if n != at else {} for n in range(10)]
    run.records += run.kafka.produce(run.topic, [Record(value) for value in values])
    mended = {"deadLetter": {"topic": run.kafka.topic()}, "tombstones": "Skip"}
    return {**mended, "filter": "value.n >= 0"}, mended


@pytest.mark.parametrize(
    ("was_bad", "is_bad", "at"),
    [(False, True, 5), (True, True, 5), (True, False, 5), (True, True, 9)],
    ids=["a rule broken later", "a second dead letter", "a rule mended", "a second dead letter past the checkpoint"],
)
def test_a_record_that_is_read_again_and_redriven_is_written_once(penstock, kafka, folder, down, was_bad, is_bad, at):
    run = Run(penstock, kafka, folder)
    broken, mended = produce_with_a_bad_record(run, at)
    sidecar = run.start(down.sink, spec=broken if was_bad else mended)
    eventually(lambda: folder.query("select count(*) from lake") == [(10 - was_bad,)])
    kafka.wait_for(mended["deadLetter"]["topic"], was_bad)
    run.kill(sidecar)

    down.answer = lambda _: 200
    run.start(down.sink, until_end=True, spec=broken if is_bad else mended).finish()
    run.redrive(down.sink, spec=mended)

    folder.assert_holds_once(run.records)
    assert {} in down.records()


def test_no_dead_letter_is_written_for_a_record_that_every_sink_has(penstock, kafka, folder, down):
    run = Run(penstock, kafka, folder)
    broken, mended = produce_with_a_bad_record(run, at=5)
    publish_ahead(run, down.sink, rows=10, spec=mended)

    run.start(until_end=True, spec=broken).finish()

    assert (kafka.read(mended["deadLetter"]["topic"]), run.committed()) == ([], 10)


def test_a_stop_publishes_open_files_though_another_sink_is_down(penstock, kafka, folder, down):
    run = Run(penstock, kafka, folder)
    broken, mended = produce_with_a_bad_record(run, at=5)
    sidecar = run.start(down.sink, spec=broken, maxFileAge="1h")
    eventually(lambda: sidecar.metric("penstock_delivery_seconds_count", sink="lake") and down.requests)
    kafka.wait_for(mended["deadLetter"]["topic"], 1)

    sidecar.signal(signal.SIGTERM)
    eventually(lambda: folder.published() or sidecar.process.poll() is not None)
    run.kill(sidecar)

    assert folder.query("select min(_offset) from lake") == [(0,)]

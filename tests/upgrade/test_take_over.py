"""The binary under test goes on from what an earlier release stored. `record.py` says how each case came about."""

from datetime import UTC, datetime

import pyarrow.parquet
import pytest
from orders import order
from stored import BUCKET

from harness import eventually, throughout
from sinks.lakes import Folder

RELEASE = "0.1.0"
# For tests that restore the same case, and so use the same topic and prefix.
ONE_AT_A_TIME = pytest.mark.xdist_group("upgrade")


def sent(receiver):
    return [(request.path, int(request.headers["Kafka-Offset"])) for request in receiver.requests]


def has_succeeded(sidecar, request_id):
    return eventually(lambda: [it for it in sidecar.status()["requests"] if it["id"] == request_id])[0]["succeeded"]


def assert_lake_holds_once(stored, count, tmp_path):
    lake = Folder(tmp_path / "download")
    stored.download(lake.path)
    assert lake.files() == lake.published()
    rows = lake.query("select _offset, _key, n, country, placed, tags from lake order by _offset")
    assert rows == [(n, f"order-{n}", n, "ES", datetime(2026, 1, 1, 12, tzinfo=UTC), ["new"]) for n in range(count)]
    old, *others = (pyarrow.parquet.read_schema(lake.path / name) for name in lake.files())
    assert all(schema == old for schema in others), "the columns have changed"


def test_a_replay_goes_on_where_it_was_and_with_the_same_ids(stored_for, receiver):
    stored = stored_for("replay")
    observed = stored.restore(RELEASE)

    sidecar = stored.start()

    assert has_succeeded(sidecar, "again")
    eventually(lambda: stored.committed(stored.topic) == 6)
    assert sent(receiver) == [("/partner", 3), ("/partner", 4), ("/partner", 5)]
    assert receiver.requests[0].headers["Idempotency-Key"] == observed["in_flight"]


def test_a_redrive_goes_on_to_the_end_that_it_had_and_the_next_one_takes_the_rest(stored_for, receiver):
    stored = stored_for("redrive")
    observed = stored.restore(RELEASE)
    stored.manifest["spec"]["source"]["value"]["fallback"] = "Text"

    sidecar = stored.start()
    assert has_succeeded(sidecar, "mended")
    sidecar.stop()

    assert sent(receiver) == [("/partner", 2), ("/partner", 4)]
    first = receiver.requests[0]
    assert first.json() == {"n": 2, "country": "ES", "placed": "2026-01-01T12:00:00.000Z", "tags": ["new"]}
    names = ["Idempotency-Key", "Kafka-Topic", "Kafka-Key"]
    assert [first.headers[name] for name in names] == [observed["in_flight"], stored.topic, "order-2"]

    stored.redrive()

    assert sorted(sent(receiver)[2:]) == [("/audit", 6), ("/partner", 6)]


@pytest.mark.parametrize(
    ("case", "files_kept"),
    [("half-staged", 0), pytest.param("staged", 2, marks=ONE_AT_A_TIME), ("copied", 2), ("published", 2)],
)
def test_a_publication_is_finished_or_undone(stored_for, kafka, tmp_path, case, files_kept):
    stored = stored_for(case)
    stored.restore(RELEASE)
    recorded = {path[path.index("dt=") :].removesuffix(".staged") for path in stored.paths()}
    kafka.produce(stored.topic, [order(6), order(7)])

    stored.run_to_end()

    assert_lake_holds_once(stored, 8, tmp_path)
    assert len(recorded & set(stored.paths())) == files_kept
    assert stored.committed(stored.topic) == 8


@ONE_AT_A_TIME
def test_a_publication_whose_staged_files_are_gone_is_held(stored_for, minio):
    """This release's checkpoint does not say whether the files were moved, so they may have been, and consumed."""
    stored = stored_for("staged")
    stored.restore(RELEASE)
    for path in stored.paths():
        minio.client.delete_object(Bucket=BUCKET, Key=f"staged/{path}")

    stored.start().stuck("Misconfiguration", reason="PublicationMissing")

    throughout(1.5, lambda: stored.committed(stored.topic) == 0 and not stored.paths())

"""The checker must fail when a promise is broken, or its silence proves nothing."""

import json
import time

import pytest

from harness import Record
from harness.checker import CLOCK_STEP, Delivery, Evidence, violations
from harness.commits import Commit, commits

KEYS = [b"a", b"b", b"a", None, None]
PRODUCED = [Record(json.dumps({"id": n, "x": 1}), key, partition=0, offset=n) for n, key in enumerate(KEYS)]


def broken(arrivals, commits=(), dead_letters=None, owed=PRODUCED, **allowed):
    """The kinds of violation found when ids or values arrive one a second, from second 1."""
    values = [{"id": each, "x": 1} if isinstance(each, int) else each for each in arrivals]
    deliveries = [Delivery(value, second, second) for second, value in enumerate(values, 1)]
    evidence = Evidence(owed, deliveries, commits, dead_letters or {})
    return {violation.split(":")[0] for violation in violations(evidence, **allowed)}


def test_a_faithful_run_passes_however_its_keys_interleave():
    assert broken([4, 1, 0, 3, 2], [Commit(0, 2, at=3.5), Commit(0, 5, at=6)]) == set()


@pytest.mark.parametrize(
    ("arrivals", "kind"),
    [
        ([0, 1, 3, 4], "lost"),
        ([0, 1, 2, 3, 4, 9], "invented"),
        ([0, {"id": 1, "x": 2}, 2, 3, 4], "altered"),
        ([0, 1, 1, 2, 3, 4], "duplicated"),
        ([2, 1, 0, 3, 4], "out of order"),
    ],
)
def test_each_kind_of_bad_delivery_is_found(arrivals, kind):
    assert broken(arrivals) == {kind}


def test_a_commit_is_early_if_any_record_below_it_comes_later_or_never():
    assert broken([0, 2, 1, 3, 4], [Commit(0, 3, at=2.5)]) == {"committed early"}
    assert broken([0, 2, 3, 4], [Commit(0, 5, at=9)]) == {"committed early", "lost"}


def test_a_commit_is_early_if_a_dead_letter_below_it_comes_later():
    assert broken([0, 1, 2, 3], [Commit(0, 5, at=6)], {(0, 4): 5}, PRODUCED[:4]) == set()
    assert broken([0, 1, 2, 3], [Commit(0, 5, at=6)], {(0, 4): 7}, PRODUCED[:4]) == {"committed early"}


def test_a_resend_must_be_uncommitted_and_leave_each_key_at_its_latest():
    assert broken([0, 1, 2, 0, 1, 2, 3, 4], duplicates=True) == set()
    assert broken([0, 1, 2, 0, 3, 4], duplicates=True) == {"out of order"}
    assert broken([0, 1, 2, 1, 3, 4], [Commit(0, 2, at=2.5)], duplicates=True) == {"resent after its commit"}


def test_partition_ordering_covers_every_record():
    assert broken([0, 1, 2, 4, 3], ordering="Partition") == {"out of order"}


def test_a_commit_that_was_overwritten_is_still_seen(kafka):
    topic, before = kafka.topic(2), time.time()
    kafka.commit(topic, topic, {1: 7})
    kafka.commit(topic, topic, {1: 0})

    found = commits(kafka, topic, topic)
    assert [(commit.partition, commit.offset) for commit in found] == [(1, 7), (1, 0)]
    assert all(before - CLOCK_STEP <= commit.at <= time.time() for commit in found)


def test_a_planted_early_commit_fails_a_run_that_delivers_everything(trial):
    trial.produce(10)
    trial.kafka.commit(trial.group, trial.topic, {0: 1})
    trial.kafka.commit(trial.group, trial.topic, {0: 0})
    trial.start()

    with pytest.raises(AssertionError, match="1 broken promises at sink out:\n *committed early"):
        trial.verify()
    assert sorted(trial.ids()) == list(range(11))

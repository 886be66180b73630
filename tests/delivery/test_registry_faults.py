"""A registry that is down or refuses is waited for. Only a schema that it disowns makes a bad record."""

import time
from dataclasses import replace

import pytest
import requests

from delivery.trial import NUMBERED
from harness import Record, Reply, throughout

UNKNOWN_ID = Reply(404, {"error_code": 40403, "message": "Schema not found"})


@pytest.fixture
def front(serve, registry):
    """A server in front of the real registry, which gives its `trouble` as the answer while it has one."""

    def answer(request):
        if front.trouble:
            return front.trouble
        response = requests.get(registry.url + request.path, timeout=60)
        return Reply(response.status_code, response.content)

    front = serve(answer)
    front.trouble = None
    return front


def produce_avro(trial, encode, ids, age=60):
    """Writes Avro records, and owes the receiver their JSON."""
    timestamp = int((time.time() - age) * 1000)
    written = trial.kafka.produce(trial.topic, [Record(encode({"id": n}), "one", timestamp=timestamp) for n in ids])
    owed = [replace(record, value=f'{{"id": {n}}}') for record, n in zip(written, ids, strict=True)]
    trial.produced += owed
    return owed


@pytest.mark.parametrize(
    ("trouble", "kind"),
    [(503, "Outage"), (401, "Misconfiguration"), (Reply(404, b"<html>Not here</html>"), "Misconfiguration")],
    ids=["down", "unauthorized", "not-a-registry"],
)
def test_a_failing_registry_makes_no_dead_letters(trial, registry, front, trouble, kind):
    trial.produce(3)
    produce_avro(trial, registry.avro(NUMBERED), range(100, 110))
    front.trouble = trouble
    trial.penstock.registry = front.url
    sidecar = trial.start(deadLetter=trial.dead_letter())

    sidecar.stuck(kind, about="registry")
    assert trial.committed() <= 3
    front.trouble = None
    trial.verify()


def test_a_wrong_registry_holds_at_max_consecutive_until_it_is_fixed(trial, registry, front):
    records = produce_avro(trial, registry.avro(NUMBERED), range(100, 130))
    front.trouble = UNKNOWN_ID
    trial.penstock.registry = front.url
    sidecar = trial.start(deadLetter=trial.dead_letter(maxConsecutive=5))

    sidecar.stuck("Misconfiguration")
    trial.kafka.wait_for(trial.dead_topic, 5)
    throughout(2, lambda: trial.kafka.ends(trial.dead_topic) == {0: 5})
    front.trouble = None
    trial.verify(dead=records[:5])


def test_a_fresh_record_waits_for_a_registry_replica_that_lags(trial, registry, front):
    front.trouble = UNKNOWN_ID
    trial.penstock.registry = front.url
    trial.start(deadLetter=trial.dead_letter())
    trial.produce(1)
    trial.wait_until_committed()

    def unknown_once(_request):
        front.answer, front.trouble = healthy, None
        return UNKNOWN_ID

    healthy, front.answer = front.answer, unknown_once
    # From a clock that runs ahead, so that it is still fresh however late the sidecar reads it.
    produce_avro(trial, registry.avro(NUMBERED), [100], age=-600)

    trial.verify()
    assert front.requests[0].status == 404


def test_unknown_and_incompatible_schemas_are_dead_letters_and_the_rest_arrives(trial, registry):
    subject = f"{trial.topic}-value"
    good = registry.avro(NUMBERED, subject)
    other = registry.avro({"type": "record", "name": "Numbered", "fields": [{"name": "id", "type": "string"}]})
    produce_avro(trial, good, [100])
    dead = [trial.produce_raw(value, timestamp=1) for value in (b"\0\x7f\xff\xff\xf0\2", other({"id": "text"}))]
    produce_avro(trial, good, [101])

    reader = {"value": {"readerSchema": {"subject": subject, "version": 1}}}
    trial.start(source=reader, deadLetter=trial.dead_letter())
    trial.verify(dead=dead)

"""A request's id stands for what it first asked for."""

import pytest

from harness import pipe, unique

REFUSAL = "its id was used before for another request"


@pytest.mark.parametrize("first", ["replay", "skip"])
@pytest.mark.parametrize("second", ["replay", "skip"])
def test_an_id_that_comes_back_with_another_body_is_refused(penstock, kafka, receiver, first, second):
    topic, name = kafka.topic(), unique("pipe")

    def run(kind, start, offset):
        body = {"from": start} if kind == "replay" else {"topic": topic, "partition": 0, "offset": offset}
        return penstock.run_to_end(pipe(topic, receiver.url, name=name, requests=[{"id": "fix", kind: body}])).log

    kafka.produce(topic, [0, 1])
    run(first, "Earliest", 0)
    assert REFUSAL not in run(first, "Earliest", 0)

    kafka.produce(topic, [2])
    assert REFUSAL in run(second, "Latest", 2)
    assert sorted(receiver.records()) == ([0, 1, 2] if first == "replay" else [1, 2])

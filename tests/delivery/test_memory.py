"""A sidecar's memory follows its budget, whatever the backlog. Each test looks at growth over an idle sidecar."""

import random

import pytest

from harness import Record, eventually, pipe, throughout

# Eight times the budget of these tests, which leaves room for one fetch and for what the allocator keeps.
ALLOWED_GROWTH_MIB = 32
SMALL_BUDGET = "4Mi"


@pytest.fixture
def start_idle(penstock, kafka, receiver):
    """Starts a sidecar and lets it deliver one record. Returns it, with a function that gives its growth since."""

    def start_idle(topic, budget=SMALL_BUDGET, registry=""):
        sink = {"name": "out", "http": {"url": receiver.url}, "batch": {}}
        sidecar = penstock.run(pipe(topic, sink, memoryBudget=budget), registry=registry)
        kafka.produce(topic, [{"first": True}])
        receiver.wait_for(1)
        idle = sidecar.peak_memory_mib()
        return sidecar, lambda: sidecar.peak_memory_mib() - idle

    return start_idle


def test_a_backlog_behind_a_dead_sink_takes_no_more_than_the_budget_allows(start_idle, kafka, receiver):
    topic = kafka.topic(4)
    _, growth = start_idle(topic)
    receiver.answer = lambda _: 503
    kafka.produce(topic, [{"padding": "x" * 20_000}] * 4000)  # 80 MB.

    throughout(3, lambda: growth() < ALLOWED_GROWTH_MIB)
    receiver.answer = lambda _: 200
    eventually(lambda: sum(len(request.body) for request in receiver.accepted[:]) > 80_000_000)
    assert growth() < ALLOWED_GROWTH_MIB


def test_that_backlog_would_pass_the_limit_if_the_budget_let_it(start_idle, kafka, receiver):
    topic = kafka.topic(4)
    _, growth = start_idle(topic, budget="1Gi")
    receiver.answer = lambda _: 503
    kafka.produce(topic, [{"padding": "x" * 20_000}] * 4000)

    eventually(lambda: growth() > ALLOWED_GROWTH_MIB)


@pytest.mark.parametrize("codec", ["zstd", "gzip"])
def test_a_backlog_that_compresses_a_thousandfold_is_fetched_a_little_at_a_time(start_idle, kafka, receiver, codec):
    topic = kafka.topic()
    sidecar, growth = start_idle(topic)
    sidecar.freeze()
    kafka.produce(topic, [{"padding": "x" * 100_000}] * 1000, kafka.producer({"compression.type": codec}))
    sidecar.thaw()

    kafka.wait_until_committed(sidecar.group, topic)
    assert growth() < ALLOWED_GROWTH_MIB


@pytest.mark.parametrize("waits_for", ["the registry", "a request"])
def test_partitions_that_each_wait_at_a_large_record_do_not_each_keep_it(start_idle, kafka, serve, waits_for):
    topic, partitions = kafka.topic(80), 80
    sidecar, growth = start_idle(topic, registry=serve(lambda _: 503).url)
    start = b"\0\0\0\0\1" if waits_for == "the registry" else b"\xff"
    value = start + random.Random(1).randbytes(600_000)
    kafka.produce(topic, [Record(value, partition=partition) for partition in range(partitions)])

    eventually(lambda: sum("record" in cause for cause in sidecar.status()["stuck"]) == partitions)
    assert growth() < ALLOWED_GROWTH_MIB
    assert sidecar.metric("penstock_buffered_bytes") < 4 << 20

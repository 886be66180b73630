"""Many Pipes in one process, each with a group, a status, metrics and requests of its own."""

import json

from pool_folder import group_of, name_of

from harness import eventually, pipe


def test_each_pipe_has_its_own_group_status_metrics_and_client_id(pool, kafka, serve):
    topic, (everything, large) = kafka.topic(), (serve(), serve())
    kafka.produce(topic, [{"total": 5}, {"total": 50}])
    one, other = pipe(topic, everything.url), pipe(topic, large.url, filter="value.total > 10", tombstones="Skip")
    process = pool.start(one, other, arguments=["--log-format=json"])

    for manifest, delivered in [(one, 2), (other, 1)]:
        name = name_of(manifest)
        kafka.wait_until_committed(group_of(manifest), topic)
        assert pool.report(manifest)["delivered"] == delivered
        assert process.metric("penstock_records_total", namespace="test", pipe=name, outcome="delivered") == delivered
        assert (
            eventually(lambda name=name: process.get(f"/pipes/test/{name}").json()["partitions"])[0]["topic"] == topic
        )
        assert [member.client_id for member in kafka.group(group_of(manifest)).members] == [f"penstock.test.{name}"]
    assert (everything.count(), large.records()) == (2, [{"total": 50}])
    assert process.get("/metrics").text.count("# TYPE penstock_records_total") == 1
    assert process.get("/pipes/test/absent").status_code == 404
    process.stop()
    lines = map(json.loads, process.log.splitlines())
    assigned = {line["span"]["id"] for line in lines if line["message"].startswith("assigned")}
    assert assigned == {f"test/{name_of(one)}", f"test/{name_of(other)}"}


def test_until_end_runs_the_valid_pipes_and_then_fails_for_the_invalid_one(pool, kafka, receiver):
    topic = kafka.topic()
    kafka.produce(topic, [1, 2])
    invalid = pipe(topic, receiver.url, filter="value >")
    process = pool.start(pipe(topic, receiver.url), pipe(topic, receiver.url), invalid, arguments=["--until-end"])

    assert process.wait() == 2 and sorted(receiver.records()) == [1, 1, 2, 2]
    assert f"error: test/{name_of(invalid)}: it is not started: {pool.file(invalid)}:" in process.log


def test_a_request_concerns_only_its_own_pipe(pool, kafka, serve):
    topic, (replayed, other) = kafka.topic(), (serve(), serve())
    kafka.produce(topic, [1])
    manifest, neighbour = pipe(topic, replayed.url), pipe(topic, other.url)
    pool.start(manifest, neighbour)
    kafka.wait_until_committed(group_of(manifest), topic)

    manifest["spec"]["requests"] = [{"id": "again", "replay": {"from": "Earliest"}}]
    pool.save(manifest)

    assert eventually(lambda: pool.report(manifest)["requests"])[0]["succeeded"]
    assert (replayed.wait_for(2), other.wait_for(1), pool.report(neighbour)["requests"]) == ([1, 1], [1], [])


def test_one_group_or_one_name_cannot_serve_two_pipes(penstock, kafka, receiver):
    manifest = pipe("topic", receiver.url)
    run = ["run", "--kafka", kafka.address]
    shared = penstock.call(*run, penstock.write(manifest, pipe("topic", receiver.url)), "--group", "one")
    assert shared.returncode == 2 and "--group: is for one Pipe" in shared.stderr
    twice = penstock.call(*run, penstock.write(manifest, manifest))
    assert twice.returncode == 2 and f"test/{name_of(manifest)} is also at" in twice.stderr


def test_a_pipe_that_does_not_fit_is_told_so_and_starts_when_another_leaves(pool, kafka, receiver):
    topic = kafka.topic()
    kafka.produce(topic, [1])
    first, second, late = (pipe(topic, receiver.url, name=f"{letter}-{topic}") for letter in "bca")
    pool.start(first, second, arguments=["--memory-budget=512Ki"])
    receiver.wait_for(2)

    pool.save(late)
    cause = pool.stuck(late, "PoolFull")
    assert "768Ki" in cause["message"] and "--memory-budget" in cause["fix"]

    first["spec"]["filter"], first["spec"]["tombstones"] = "value < 0", "Skip"
    started_at = pool.report(first)["startedAt"]
    pool.save(first)
    eventually(lambda: (it := pool.report(first))["startedAt"] != started_at and it["joined"])
    assert pool.stuck(late, "PoolFull") and receiver.count() == 2

    pool.file(second).unlink()
    receiver.wait_for(3)
    assert pool.report(late)["stuck"] == []

"""What only the operator knows: what a Pipe was created with, that it has run before, and who else has its group."""

from harness import Record, eventually, pipe, throughout, unique
from harness.cluster import condition

NOON = 1_767_268_800_000  # 2026-01-01T12:00:00Z


def outcomes(namespace, name, count):
    def ended():
        requests = {each["id"]: each for each in namespace.status(name).get("requests", []) if "endedAt" in each}
        return len(requests) == count and requests

    return eventually(ended)


def suspend(namespace, name):
    namespace.kubectl("annotate", f"pipe/{name}", "penstock.dev/suspend=true")
    namespace.wait_for(name, "Suspended")


def test_requests_that_a_pipe_is_created_with_are_not_carried_out_and_later_ones_are(namespace, kafka, receiver):
    topic, dead = kafka.topic(), kafka.topic()
    kafka.produce(topic, [Record({"n": n}, key="one") for n in range(3)])
    requests = [
        {"id": "forward", "replay": {"from": "Latest"}},
        {"id": "drop", "skip": {"topic": topic, "partition": 0, "offset": 1}},
        {"id": "mended", "redrive": {}},
    ]
    manifest = pipe(topic, receiver.url, name="orders", requests=requests, deadLetter={"topic": dead})
    namespace.apply(manifest)

    for each in outcomes(namespace, "orders", 3).values():
        assert each["state"] == "Failed" and "the Pipe was created with it" in each["message"]
    assert receiver.wait_for(3) == [{"n": n} for n in range(3)]
    kafka.wait_until_committed(namespace.wait_for("orders")["status"]["group"], topic)

    requests.append({"id": "again", "replay": {"from": "Earliest"}})
    namespace.apply(manifest)
    assert outcomes(namespace, "orders", 4)["again"]["message"].endswith("0 records passed over, 3 to be repeated")
    receiver.wait_for(6)

    # As from a backup, to a group that remembers the replay.
    namespace.kubectl("delete", "pipe/orders", "--cascade=foreground")
    namespace.apply(manifest)
    assert outcomes(namespace, "orders", 4)["again"]["state"] == "Succeeded"
    kafka.produce(topic, [Record({"n": 3}, key="one")])
    eventually(lambda: {"n": 3} in receiver.records())
    assert receiver.count() == 7


def test_a_pipe_whose_offsets_have_expired_waits_for_a_replay(namespace, kafka, receiver):
    topic = kafka.topic()
    kafka.produce(topic, [Record({"n": 0}, timestamp=NOON - 1)])
    manifest = pipe(topic, receiver.url, name="orders", source={"startAt": "Latest"})
    namespace.apply(manifest)
    group = namespace.wait_for("orders")["status"]["group"]
    eventually(lambda: namespace.status("orders").get("history", {}).get("topics", {}).get(topic))
    suspend(namespace, "orders")
    eventually(lambda: not kafka.members(group))
    kafka.admin.delete_consumer_groups([group])[group].result()
    kafka.produce(topic, [Record({"n": 1}, timestamp=NOON)])

    namespace.kubectl("annotate", "pipe/orders", "penstock.dev/suspend-")
    held = namespace.wait_for("orders", "OffsetsExpired")
    assert "replay" in condition(held)["message"] and "lag" not in held["status"]
    assert kafka.committed(group, topic) == {}

    manifest["spec"]["requests"] = [{"id": "go-on", "replay": {"from": "2026-01-01T12:00:00Z"}}]
    namespace.apply(manifest)
    namespace.wait_for("orders")
    assert receiver.wait_for(1) == [{"n": 1}]


def test_latest_passes_over_nothing_in_a_topic_that_is_created_while_the_pipe_is_suspended(namespace, kafka, receiver):
    topic = unique("later")
    namespace.apply(pipe(topic, receiver.url, name="orders", source={"startAt": "Latest"}))
    namespace.wait_for("orders", "TopicMissing")
    eventually(lambda: namespace.status("orders").get("history", {}).get("started"))
    suspend(namespace, "orders")
    kafka.produce(kafka.topic(name=topic), [{"n": 1}])

    namespace.kubectl("annotate", "pipe/orders", "penstock.dev/suspend-")

    assert receiver.wait_for(1) == [{"n": 1}]


def test_the_younger_of_two_pipes_with_one_group_waits_and_names_the_older(namespace, kafka, serve):
    topic, source, older, younger = kafka.topic(partitions=2), {"group": unique("shared")}, serve(), serve()
    namespace.apply(pipe(topic, older.url, name="first", source=source))
    namespace.wait_for("first")

    namespace.apply(pipe(topic, younger.url, name="second", source=source))
    assert f"{namespace.name}/first" in condition(namespace.wait_for("second", "GroupInUse"))["message"]
    kafka.produce(topic, [Record({"n": n}, partition=n) for n in range(2)])
    older.wait_for(2)
    throughout(2, lambda: not namespace.pods("penstock.dev/pipe=second"))

    suspend(namespace, "first")
    namespace.wait_for("second")
    kafka.produce(topic, [{"n": 2}])
    assert younger.wait_for(1) == [{"n": 2}]

    namespace.kubectl("annotate", "pipe/first", "penstock.dev/suspend-")
    namespace.wait_for("second", "GroupInUse")
    eventually(lambda: not namespace.pods("penstock.dev/pipe=second"))

"""What is particular to the SQS sink."""

import json
import re

import pytest
import requests
from targets.sqs import Queue, attributes

from harness import HANG_UP, Record, Reply, pipe

# For a test that needs the first request to be full.
FULL_BATCHES = {"batch": {"maxWait": "30s"}}


def sqs(queue, **settings):
    return {"name": "out", "sqs": {"queueUrl": queue.url, "timeout": "5m", **settings}}


def forward(service, request, entries=None):
    """The service's own reply, to the request or to only some of its entries."""
    body = request.json() | ({} if entries is None else {"Entries": entries})
    headers = {name: request.headers[name] for name in ("Authorization", "Content-Type", "X-Amz-Target")}
    reply = requests.post(service.url, data=json.dumps(body), headers=headers, timeout=60)
    return Reply(reply.status_code, reply.json())


def bodies(queue):
    return [json.loads(message["Body"]) for message in queue.messages()]


@pytest.fixture
def topic(kafka):
    return kafka.topic(config={"max.message.bytes": str(4 << 20)})


def test_a_message_has_the_records_bytes_position_and_attributes(penstock, kafka, topic, elasticmq):
    queue = Queue(elasticmq, fifo=False)
    kafka.produce(topic, [Record('{"price": 1.10, "odd": "\ufffe\uffff"}', key="a b")])
    penstock.run_to_end(pipe(topic, sqs(queue, attributes={"team": "shop"})))
    [message] = queue.messages()
    assert message["Body"] == r'{"price": 1.10, "odd": "\ufffe\uffff"}'
    position = {"Kafka-Topic": topic, "Kafka-Partition": "0", "Kafka-Offset": "0"}
    assert attributes(message) == {**position, "Kafka-Key": "a%20b", "team": "shop"}


def test_any_key_makes_a_valid_group_of_its_own(penstock, kafka, topic, elasticmq):
    queue, keys = Queue(elasticmq, fifo=True), ["plain", {"id": 7}, None, "a b", "é", "k" * 200, b"\xff\xfe\x00"]
    kafka.produce(topic, [Record({"n": n}, key=key) for n, key in enumerate(keys)])
    penstock.run_to_end(pipe(topic, sqs(queue)))
    messages = sorted(queue.messages(), key=lambda message: message["Body"])
    groups = [message["Attributes"]["MessageGroupId"] for message in messages]
    assert groups[:3] == ["plain", "7", f"{topic}+0"]
    assert len(set(groups)) == len(keys)
    assert all(re.fullmatch("[!-~]{1,128}", group) for group in groups)


def test_batches_are_split_by_count_and_by_bytes(penstock, kafka, topic, moto, serve):
    queue, proxy = Queue(moto, fifo=False), serve(lambda request: forward(moto, request))
    kafka.produce(topic, [{"n": n, "pad": "x" * (400_000 if n >= 25 else 0)} for n in range(30)])
    penstock.run_to_end(pipe(topic, sqs(queue, endpoint=proxy.url) | FULL_BATCHES))
    assert sorted(body["n"] for body in bodies(queue)) == list(range(30))
    assert max(len(request.json()["Entries"]) for request in proxy.requests) == 10
    assert {request.status for request in proxy.requests} == {200}


def test_a_200_with_failed_entries_retries_some_and_keeps_each_groups_order(penstock, kafka, topic, elasticmq, serve):
    queue, dead, failing_once = Queue(elasticmq, fifo=True), kafka.topic(), {0, 4}

    def answer(request):
        passed, failed = [], []
        for entry in request.json()["Entries"]:
            if (n := json.loads(entry["MessageBody"])) == 2:
                failed.append({"Id": entry["Id"], "SenderFault": True, "Code": "InvalidMessageContents"})
            elif n in failing_once:
                failing_once.remove(n)
                failed.append({"Id": entry["Id"], "SenderFault": False, "Code": "InternalError"})
            else:
                passed.append(entry)
        taken = forward(elasticmq, request, passed).body["Successful"] if passed else []
        return Reply(body={"Successful": taken[::-1], "Failed": failed})

    kafka.produce(topic, [Record(str(n), key=f"k{n % 3}") for n in range(9)])
    penstock.run_to_end(pipe(topic, sqs(queue, endpoint=serve(answer).url), deadLetter={"topic": dead}))
    assert [[n for n in bodies(queue) if n % 3 == key] for key in range(3)] == [[0, 3, 6], [1, 4, 7], [5, 8]]
    assert not failing_once
    assert [letter.json() for letter in kafka.read(dead)] == [2]


@pytest.mark.parametrize("service", ["elasticmq", "moto"])
def test_a_fifo_queue_drops_the_resending_after_a_lost_reply(penstock, kafka, topic, serve, request, service):
    service = request.getfixturevalue(service)
    queue = Queue(service, fifo=True)

    def answer(request):
        reply = forward(service, request)
        return HANG_UP if request is proxy.requests[0] else reply

    proxy = serve(answer)
    kafka.produce(topic, [Record({"same": "body"}, key="k")] * 2)
    penstock.run_to_end(pipe(topic, sqs(queue, endpoint=proxy.url)))
    assert len(proxy.requests) == 3
    assert [attributes(message)["Kafka-Offset"] for message in queue.messages()] == ["0", "1"]


def test_a_fifo_queue_takes_a_replay_but_not_a_second_reading(penstock, kafka, topic, elasticmq):
    queue = Queue(elasticmq, fifo=True)
    manifest = pipe(topic, sqs(queue))
    kafka.produce(topic, [Record({"n": 1}, key="k")])
    penstock.run_to_end(manifest)
    penstock.run_to_end(manifest, group=f"{topic}-again")
    assert len(queue.messages()) == 1

    manifest["spec"]["requests"] = [{"id": "again", "replay": {"from": "Earliest"}}]
    penstock.run_to_end(manifest)
    assert len(queue.messages()) == 2


def test_a_request_that_is_too_large_is_halved(penstock, kafka, topic, elasticmq, serve):
    queue = Queue(elasticmq, fifo=False)
    proxy = serve(lambda it: 413 if len(it.json()["Entries"]) > 2 else forward(elasticmq, it))
    kafka.produce(topic, [str(n) for n in range(10)])
    penstock.run_to_end(pipe(topic, sqs(queue, endpoint=proxy.url) | FULL_BATCHES))
    assert sorted(bodies(queue)) == list(range(10))
    assert proxy.requests[0].status == 413


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b"{}"], ids=["html", "empty"])
def test_a_200_from_something_else_is_not_a_message_sent(penstock, kafka, topic, serve, body):
    service = serve(lambda _: Reply(body=body))
    kafka.produce(topic, [{}])
    sidecar = penstock.run(pipe(topic, {"name": "out", "sqs": {"queueUrl": f"{service.url}/1/orders"}}))
    cause = sidecar.stuck("Misconfiguration")
    assert service.url in cause["message"]
    assert "sqs.queueUrl" in cause["fix"]
    assert not any(kafka.committed(sidecar.group, topic).values())


def test_the_region_comes_from_the_queues_url_and_a_denial_holds(penstock, kafka, topic, serve):
    denial = {"__type": "com.amazon.coral.service#AccessDeniedException", "message": "user 4111 may not"}
    service, dead = serve(lambda _: Reply(400, denial)), kafka.topic()
    kafka.produce(topic, [{}])
    settings = {"queueUrl": "https://sqs.eu-west-1.amazonaws.com/111122223333/orders", "endpoint": service.url}
    sidecar = penstock.run(pipe(topic, {"name": "out", "sqs": settings}, deadLetter={"topic": dead}))
    assert "sqs:SendMessage" in sidecar.stuck("Misconfiguration")["fix"]
    assert "/eu-west-1/sqs/aws4_request" in service.requests[0].headers["Authorization"]
    assert kafka.ends(dead) == {0: 0}
    assert "may not" not in sidecar.log + str(sidecar.status())

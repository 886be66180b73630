"""Pipes share what they have fetched from a registry, but never across credentials."""

import requests

from harness import Reply, pipe, secret, secret_ref

SCHEMA = {"type": "record", "name": "Order", "fields": [{"name": "total", "type": "int"}]}


def test_a_schema_is_fetched_once_for_each_credential(pool, penstock, kafka, registry, receiver, serve):
    def guard(request):
        if request.headers["Authorization"] != "Bearer right":
            return 401
        answer = requests.get(registry.url + request.path, timeout=60)
        return Reply(answer.status_code, answer.content)

    def reader(token):
        auth = {"bearer": {"token": secret_ref("tokens", token)}}
        return pipe(topic, receiver.url, source={"registry": {"url": guarded.url, "auth": auth}})

    topic, guarded, penstock.registry = kafka.topic(), serve(guard), ""
    kafka.produce(topic, [registry.avro(SCHEMA)({"total": 5})])
    pool.start(reader("right"), secret("tokens", right="right", wrong="wrong"))
    receiver.wait_for(1)
    lookups = len(guarded.accepted)

    refused = reader("wrong")
    pool.save(reader("right"), refused)

    pool.stuck(refused, "RegistryUnauthorized")
    assert receiver.wait_for(2) == [{"total": 5}] * 2 and len(guarded.accepted) == lookups

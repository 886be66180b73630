"""The clients for AWS are other libraries' own, and must follow the proxy variables as Penstock's does."""

import pytest

from harness import eventually, pipe


@pytest.mark.parametrize("kind", ["sqs", "parquet"])
def test_aws_sinks_go_through_the_proxy(penstock, kafka, serve, kind):
    topic, service, proxy = kafka.topic(), serve(lambda _: 503), serve(lambda _: 503)
    place = {"sqs": {"queueUrl": f"{service.url}/111122223333/orders"}, "parquet": {"url": "s3://lake/orders"}}[kind]
    kafka.produce(topic, [{"n": 1}])
    env = {"HTTP_PROXY": proxy.url, "http_proxy": proxy.url, "NO_PROXY": "", "no_proxy": ""}
    penstock.run(pipe(topic, {"name": "out", kind: {**place, "endpoint": service.url}}), env=env)
    assert eventually(lambda: proxy.requests)[0].path.startswith(service.url)
    assert service.requests == []

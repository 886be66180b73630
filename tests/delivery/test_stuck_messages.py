"""Status joins a cause's message and its fix into one sentence, which must make sense and name what to look at."""

import pytest

from harness import Reply, free_port, pipe

# A label this long is no name at all, so the resolver fails without asking any server.
NO_SUCH_HOST = "x" * 70 + ".invalid"


def sentence(cause):
    return f"{cause['message']}; {cause['fix']}"


@pytest.mark.parametrize(
    ("block", "setting"),
    [
        ({"http": {"url": f"http://{NO_SUCH_HOST}:1/in"}}, "http.url"),
        ({"elasticsearch": {"url": f"http://{NO_SUCH_HOST}:1", "index": "i"}}, "elasticsearch.url"),
        ({"kafka": {"topic": "t", "kafka": {"bootstrapServers": f"{NO_SUCH_HOST}:1"}}}, "kafka.bootstrapServers"),
        ({"parquet": {"url": "s3://lake/t", "endpoint": f"http://{NO_SUCH_HOST}:1"}}, "parquet.endpoint"),
    ],
    ids=["http", "elasticsearch", "kafka", "parquet"],
)
def test_a_host_that_does_not_resolve_names_its_setting(penstock, kafka, block, setting):
    topic = kafka.topic()
    kafka.produce(topic, [{"n": 1}])
    sidecar = penstock.run(pipe(topic, {"name": "out", **block}))
    assert setting in sidecar.stuck("Outage", "its name does not resolve", sink="out")["fix"]


def test_a_closed_port_names_its_setting(penstock, kafka, host):
    topic, address = kafka.topic(), f"http://{host}:{free_port(host)}"
    kafka.produce(topic, [1])
    sqs = {"name": "queue", "sqs": {"queueUrl": f"{address}/1/q", "region": "eu-west-1", "endpoint": address}}
    sidecar = penstock.run(pipe(topic, address, sqs))
    assert "http.url" in sidecar.stuck(reason="SinkUnreachable", sink="out")["fix"]
    assert "sqs.queueUrl" in sidecar.stuck(reason="SinkUnreachable", sink="queue")["fix"]


@pytest.mark.parametrize(
    ("status", "ending"),
    [
        (503, "answered 503 Service Unavailable; it is retried until it works; if this lasts, look at that service"),
        (429, "answered 429 Too Many Requests; if that lasts, lower the sink's maxInFlight or maxRequestsPerSecond"),
    ],
)
def test_an_outage_reads_as_one_sentence(penstock, kafka, serve, status, ending):
    topic = kafka.topic()
    kafka.produce(topic, [1])
    sidecar = penstock.run(pipe(topic, serve(lambda _: Reply(status)).url))
    assert sentence(sidecar.stuck("Outage", sink="out")).endswith(ending)

"""One Pipe's trouble neither stops nor starves another."""

from pool_folder import group_of, name_of

from harness import Record, eventually, free_port, pipe, secret_ref

# The default limit of a pod with a budget of 128Mi is higher.
LIMIT_MIB = 448


def test_a_healthy_pipe_goes_on_beside_every_kind_of_broken_one(pool, penstock, kafka, receiver, serve):
    topic, heavy, nowhere = kafka.topic(), kafka.topic(), f"127.0.0.1:{free_port()}"
    kafka.produce(topic, [1])
    kafka.produce(heavy, [list(range(20))] * 20_000)
    own = {"kafka": {"bootstrapServers": kafka.address}}
    token = {"url": receiver.url, "headers": [{"name": "X-Key", "valueFrom": secret_ref("absent", "key")}]}
    silent, rule = serve(), "value.all(a, value.all(b, a + b >= 0)) == false"
    silent.answer = silent.hang
    broken = {
        "InvalidSpec": pipe(topic, receiver.url, source=own, filter="value >"),
        "SecretMissing": pipe(topic, {"name": "out", "http": token}, source=own),
        "SinkUnreachable": pipe(topic, f"http://{nowhere}", source=own),
        "KafkaUnreachable": pipe(topic, receiver.url, source={"kafka": {"bootstrapServers": nowhere}}),
        "InvalidKafkaSetting": pipe(
            topic, receiver.url, source={"kafka": own["kafka"] | {"properties": {"fetch.min.bytes": "x"}}}
        ),
    }
    costly = pipe(heavy, receiver.url, source=own, filter=rule, tombstones="Skip")
    healthy = pipe(topic, receiver.url, source=own)
    (pool.folder / "scrap.yaml").write_text("a: [")
    others = [costly, pipe(heavy, silent.url, source=own), *broken.values()]
    process = pool.start(healthy, *others, arguments=["--secrets-dir", penstock.folder], kafka="")

    for reason, manifest in broken.items():
        pool.stuck(manifest, reason)
    eventually(lambda: pool.report(costly)["dropped"] and silent.requests)
    kafka.produce(topic, [2])

    assert receiver.wait_for(2) == [1, 2]
    eventually(lambda: pool.report(healthy)["stuck"] == [])
    assert process.get("/healthz").ok and process.get("/readyz").ok
    assert "scrap.yaml:1" in process.get("/pipes").json()["problems"][0]
    assert process.metric("penstock_stuck", pipe=name_of(broken["InvalidSpec"])) == 1


def test_a_hundred_pipes_behind_a_backlog_stay_within_the_limit_and_the_healthy_half_catches_up(pool, kafka, receiver):
    topic, values = kafka.topic(), list(range(600))
    # Each record batch is 8 MB once it is decompressed, so one for each Pipe would be far beyond the limit.
    producer = kafka.producer({"compression.type": "lz4", "batch.size": 8 << 20, "linger.ms": 1000})
    kafka.produce(topic, [Record(value, headers=[("padding", "x" * 16_000)]) for value in values], producer)
    urls = (receiver.url, f"http://127.0.0.1:{free_port()}")
    healthy, dead = (
        [pipe(topic, {"name": "out", "http": {"url": url}, "batch": {}}) for _ in range(50)] for url in urls
    )
    process = pool.start(*healthy, *dead)

    assert sorted(receiver.wait_for(50 * len(values))) == sorted(values * 50)
    kafka.wait_until_committed(group_of(healthy[-1]), topic)
    pool.stuck(dead[-1], "SinkUnreachable")
    assert process.peak_memory_mib() < LIMIT_MIB

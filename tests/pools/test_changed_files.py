"""A changed file takes effect in a running process, and disturbs no other Pipe."""

import json

import pytest
import yaml
from pool_folder import group_of, name_of

from harness import STEADY_MEMBER, Record, eventually, pipe, secret, secret_ref, unique


def test_pipes_are_added_edited_suspended_and_removed_beside_one_that_never_notices(pool, kafka, serve):
    topic, (steady_sink, first_sink, second_sink) = kafka.topic(2), (serve(), serve(), serve())
    steady, changing, written = pipe(topic, steady_sink.url), pipe(topic, first_sink.url), []

    def write_until(condition):
        def write():
            written.append(len(written))
            kafka.produce(topic, [Record(written[-1], partition=written[-1] % 2)], producer)
            return condition()

        eventually(write)

    producer = kafka.producer()
    pool.start(steady)
    write_until(steady_sink.count)
    members = kafka.members(group_of(steady))

    pool.save(changing)
    write_until(first_sink.count)
    changing["spec"]["sinks"][0]["http"]["url"] = second_sink.url
    pool.save(changing)
    write_until(second_sink.count)
    for suspend in (True, False):
        changing["spec"]["suspend"] = suspend
        pool.save(changing)
        write_until(lambda suspend=suspend: (name_of(changing) not in pool.reports()) == suspend)
    kafka.wait_until_committed(group_of(changing), topic)
    pool.file(changing).unlink()
    eventually(lambda: list(pool.reports()) == [name_of(steady)] and not kafka.members(group_of(changing)))

    assert sorted(first_sink.records() + second_sink.records()) == written
    assert sorted(steady_sink.wait_for(len(written))) == written
    assert kafka.members(group_of(steady)) == members


BREAKS = {
    "cut short": (lambda text: text[: text.index("url:") + 4] + " [", ".yaml:"),
    "empty": (lambda _: "", "is empty"),
    "misspelt": (lambda text: text.replace("topics:", "topcs:"), "topcs"),
    "tagged": (lambda text: text + "  filter: !has(value.x)\n", "quotes"),
}


@pytest.mark.parametrize("how", BREAKS)
def test_a_broken_file_leaves_its_pipe_running_and_says_so(pool, kafka, receiver, how):
    topic, (damage, words) = kafka.topic(), BREAKS[how]
    manifest = pipe(topic, receiver.url)
    process = pool.start(manifest)
    started_at = pool.report(manifest)["startedAt"]

    pool.file(manifest).write_text(damage(yaml.safe_dump(manifest)))
    cause = pool.stuck(manifest, "InvalidSpec")
    assert "goes on as it was" in cause["message"] and words in cause["message"]
    process.wait_for_log("goes on as it was")
    kafka.produce(topic, [1])
    assert receiver.wait_for(1) == [1]

    pool.save(manifest)
    eventually(lambda: pool.report(manifest)["stuck"] == [])
    assert pool.report(manifest)["startedAt"] == started_at


def test_a_single_pipe_outlives_the_file_that_it_was_named_by(penstock, kafka, receiver):
    topic = kafka.topic()
    sidecar = penstock.run(pipe(topic, receiver.url, suspend=True))
    sidecar.get("/healthz")
    [file] = penstock.folder.glob("manifests-*.yaml")
    file.unlink()

    sidecar.stuck(reason="InvalidSpec", about="cannot be read")
    kafka.produce(topic, [1])
    assert receiver.wait_for(1) == [1]


def test_a_changed_secret_restarts_only_the_pipe_that_names_it(pool, kafka, serve):
    topic, guarded = kafka.topic(), serve(lambda request: 200 if request.headers["X-Key"] == "new" else 401)
    kafka.produce(topic, [1])
    http = {"url": guarded.url, "headers": [{"name": "X-Key", "valueFrom": secret_ref("key", "value")}]}
    manifest, neighbour = pipe(topic, {"name": "out", "http": http}), pipe(topic, serve().url)
    pool.start(manifest, neighbour, secret("key", value="old"))
    pool.stuck(manifest, "SinkUnauthorized")
    started_at = pool.report(neighbour)["startedAt"]

    pool.save(secret("key", value="new"))

    assert guarded.wait_for(1) == [1] and pool.report(neighbour)["startedAt"] == started_at


def mount(folder, members):
    """Writes a ConfigMap's keys as the kubelet does: into a new hidden folder, to which one link is then turned."""
    data = folder / unique("..data")
    data.mkdir()
    for member in members:
        (data / f"{member['name']}.json").write_text(json.dumps(member))
    (folder / "..new").symlink_to(data.name)
    (folder / "..new").replace(folder / "..data")
    wanted = {file.name for file in data.iterdir()}
    present = {link.name for link in folder.glob("*.json")}
    for name in wanted - present:
        (folder / name).symlink_to(f"..data/{name}")
    for name in present - wanted:
        (folder / name).unlink()


def test_a_pools_pod_follows_its_config_map_by_revision(pool, penstock, kafka, receiver):
    topic = kafka.topic()
    kafka.produce(topic, [1])
    values = penstock.folder / "connections.json"
    connection = {"kafka": {"bootstrapServers": kafka.address, "properties": STEADY_MEMBER}}
    values.write_text(json.dumps({"connections": {"default": connection}, "groupPrefix": "fleet"}))
    spec = pipe(topic, receiver.url)["spec"]
    one, other = ({"name": unique(), "namespace": "test", "revision": "1", "spec": spec} for _ in range(2))
    mount(pool.folder, [])
    process = pool.start(arguments=["--members", "--connections", values], kafka="")
    assert process.get("/readyz").ok and pool.reports() == {}

    mount(pool.folder, [one])
    kafka.wait_until_committed(f"fleet.test.{one['name']}", topic)
    before = pool.reports()[one["name"]]
    assert before["revision"] == "1" and before["reachedKafka"]

    # A field that this release does not know might have been a mask.
    mount(pool.folder, [one | {"past": {"inherited": ["x"]}}, other | {"spec": spec | {"unknown": 1}}])
    refused = eventually(lambda: pool.reports().get(other["name"]))
    assert (refused["revision"], [it["reason"] for it in refused["stuck"]]) == ("1", ["InvalidSpec"])
    assert pool.reports()[one["name"]]["startedAt"] == before["startedAt"]

    mount(pool.folder, [one | {"revision": "2"}])
    eventually(lambda: [(it["revision"], it["joined"]) for it in pool.reports().values()] == [("2", True)])
    assert receiver.records() == [1]

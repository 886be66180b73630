"""Each job in docs/acls.md runs with exactly the ACLs of its row, and is denied without any one of them."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import Record, pipe, unique
from harness.ingests import Ingest, ingest

pytestmark = pytest.mark.xdist_group("acls")

PAGE = (Path(__file__).parents[2] / "docs/acls.md").read_text()
ROWS = re.findall(r"^\| (.+?) \| (.+?) \|$", PAGE.split("| job | ACLs |")[1].split("\n\n")[0], re.M)
ACLS = {job: re.findall(r"`(\w+)` on (topic|group) `(.+?)`", cell) for job, cell in ROWS}


class Job:
    """The source holds a good record, a bad one, and a good one."""

    def __init__(self, user, receiver):
        self.user, self.broker, self.penstock, self.receiver = user, user.broker, user.penstock, receiver
        self.source, self.dead, self.target = (self.broker.topic() for _ in range(3))
        self.old_group = unique("old")
        self.broker.produce(self.source, [Record(value, key=str(n)) for n, value in enumerate([1, b"bad", 3])])

    def grant(self, acls):
        names = {"SOURCE": self.source, "DEAD": self.dead, "TARGET": self.target, "OLD_GROUP": self.old_group}
        names |= {"GROUP": self.user.group, "GROUP.redrive": f"{self.user.group}.redrive"}
        for operation, kind, name in acls:
            self.user.grant(operation, kind, names[name])

    def pipe(self, sink=None, source=None, **spec):
        lenient = {"kafka": self.user.block(), "value": {"fallback": "Text"}}
        return pipe(self.source, sink or self.receiver.url, source=lenient | (source or {}), **spec)

    def run(self, manifest):
        return self.penstock.run(manifest, self.user.credentials, group=self.user.group, until_end=True)


def peek(job):
    result = job.penstock.call("peek", "--pipe", job.penstock.write(job.pipe(), job.user.credentials))
    return result, lambda: [json.loads(line)["value"] for line in result.stdout.splitlines()] == [1, "bad", 3]


def an_ingest(job):
    server = Ingest(job.penstock, ingest(job.target, kafka=job.user.block()), job.user.credentials)

    def is_written():
        accepted = server.post(job.target, 1).ok
        server.process.stop()
        return accepted and job.broker.ends(job.target)[0] > 0

    return SimpleNamespace(stuck=server.process.stuck), is_written


def plain_pipe(job):
    return job.run(job.pipe()), lambda: sorted(map(str, job.receiver.records())) == ["1", "3", "bad"]


def requests(job):
    job.broker.commit(job.user.group, job.source, {0: 3})
    skip = {"topic": job.source, "partition": 0, "offset": 1}
    asked = [{"id": "again", "replay": {"from": "Earliest"}}, {"id": "drop", "skip": skip}]
    return job.run(job.pipe(source={"value": {}}, requests=asked)), lambda: sorted(job.receiver.records()) == [1, 3]


def dead_letters(job):
    sidecar = job.run(job.pipe(source={"value": {}}, deadLetter={"topic": job.dead}))
    return sidecar, lambda: job.broker.ends(job.dead) == {0: 1}


def kafka_sink(job):
    sidecar = job.run(job.pipe({"name": "copy", "kafka": {"topic": job.target}}))
    return sidecar, lambda: job.broker.ends(job.target) == {0: 3}


def take_over(job):
    job.broker.commit(job.old_group, job.source, {0: 2})
    return job.run(job.pipe(source={"startFromGroup": job.old_group})), lambda: job.receiver.records() == [3]


def redrive(job):
    """The letter comes from a run with every right. It is refused again, and so written again."""
    first = pipe(job.source, job.receiver.url, deadLetter={"topic": job.dead})
    job.penstock.run_to_end(first, kafka=job.broker.address, group=job.user.group)
    job.receiver.answer = lambda _: 400
    again = job.pipe(
        name=first["metadata"]["name"], deadLetter={"topic": job.dead}, requests=[{"id": "a", "redrive": {}}]
    )
    return job.run(again), lambda: job.broker.ends(job.dead) == {0: 2}


JOBS = {
    "`penstock peek`": peek,
    "an Ingest": an_ingest,
    "a Pipe": plain_pipe,
    "with a replay or a skip": requests,
    "with dead letters": dead_letters,
    "with a Kafka sink": kafka_sink,
    "with `startFromGroup`": take_over,
    "with a redrive": redrive,
}


def start(name, user, receiver, without=None):
    job = Job(user, receiver)
    acls = ACLS[name] + (ACLS["a Pipe"] if name.startswith("with ") else [])
    job.grant(acl for acl in acls if acl != without)
    return JOBS[name](job)


@pytest.mark.parametrize("name", ACLS)
def test_the_listed_acls_are_enough(user, receiver, name):
    running, is_done = start(name, user, receiver)
    if hasattr(running, "finish"):
        running.finish()
    assert is_done()


@pytest.mark.parametrize(("name", "acl"), [(name, acl) for name, acls in ACLS.items() for acl in acls], ids=str)
def test_each_listed_acl_is_needed(user, receiver, name, acl):
    running, _ = start(name, user, receiver, without=acl)
    if hasattr(running, "stuck"):
        running.stuck(about="Kafka denies")
    else:
        assert running.returncode == 2 and "Kafka denies" in running.stderr

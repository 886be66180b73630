"""Runs a lake's sink again and again on one topic."""

from harness import STEADY_MEMBER, Record, eventually, pipe, unique

# What a `StallingLink` finds in each step of a publication.
UPLOAD, COPY, DELETE = b"PAR1|\x1f\x8b\x08", b"-copy-source", b"DELETE /"
DAY_MS = 86_400_000


class Run:
    """One topic and one group."""

    def __init__(self, penstock, kafka, lake, partitions=1, member=STEADY_MEMBER):
        self.penstock, self.kafka, self.lake, self.records = penstock, kafka, lake, []
        self.topic, self.group, self.partitions = kafka.topic(partitions), unique("group"), partitions
        self.source = {"kafka": {"bootstrapServers": kafka.address, "properties": member}}
        self.name = "lake"

    def produce(self, count):
        """Over two days, so that a publication has several files."""
        first = len(self.records)
        days = (
            Record({"n": first + n}, partition=n // 2 % self.partitions, timestamp=DAY_MS * (1 + n % 2))
            for n in range(count)
        )
        self.records += self.kafka.produce(self.topic, days)

    def start(self, *others, until_end=False, spec=None, **settings):
        return self.penstock.run(self._pipe(others, spec, settings), group=self.group, kafka="", until_end=until_end)

    def redrive(self, *others, spec):
        result = self.penstock.call("redrive", self.penstock.write(self._pipe(others, spec, {})), "--group", self.group)
        assert result.returncode == 0, result.stderr

    def _pipe(self, others, spec, settings):
        sink = {**self.lake.sink(**{"maxFileAge": "200ms", **settings}), "name": self.name}
        return pipe(self.topic, sink, *others, name="lake", source=self.source, **(spec or {}))

    def kill(self, sidecar):
        """Kills the only sidecar, and frees its partitions at once."""
        sidecar.kill()
        self.kafka.evict(self.group)

    def committed(self):
        return sum(self.kafka.committed(self.group, self.topic).values())

    def wait_until_committed(self):
        self.kafka.wait_until_committed(self.group, self.topic)

    def wait_for_members(self, count):
        eventually(lambda: len([share for share in self.kafka.members(self.group).values() if share]) == count)
